#include "matmul/split_sum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "matmul/split_sum_params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

const Fitted kLatencyUs{0.597};
const Fitted kCachedRate{1.65};  // Times the copy rate.
const Fitted kUncachedRate{0.781};

struct Dim : SplitResult::Dim {
  std::int64_t partial_stride = 0;
};

// Innermost first, with neighbours joined where the result allows it.
std::vector<Dim> merged_dims(const SplitResult& result) {
  std::vector<Dim> dims;
  std::int64_t elements = 1;
  for (const SplitResult::Dim& dim : std::views::reverse(result.dims)) {
    if (dim.size == 1) continue;
    if (!dims.empty() && dim.stride == dims.back().stride * dims.back().size &&
        dim.channel_step == dims.back().channel_step * dims.back().size) {
      dims.back().size *= dim.size;
    } else {
      dims.push_back({dim, elements});
    }
    elements *= dim.size;
  }
  if (dims.empty()) dims.push_back({{1, 0}});
  return dims;
}

void set_dims(SplitSumParams& params, const std::vector<Dim>& dims) {
  params.rank = dims.size();
  for (std::size_t d = 0; d < dims.size(); ++d) {
    params.dims[d] = {dims[d].stride, make_divisor(dims[d].size),
                      static_cast<u32>(dims[d].partial_stride),
                      static_cast<u32>(dims[d].channel_step), 0};
  }
}

// Each of these two completes `params` and returns the number of blocks.
std::int64_t plan_transposed(SplitSumParams& params, std::vector<Dim> dims) {
  const std::int64_t reads = dims[0].size;
  const std::int64_t writes =
      std::min<std::int64_t>(dims[1].size, kSplitSumTile / std::min<std::int64_t>(reads, 32));
  // Equal runs of whole lines, as long as the tile has room for.
  const std::int64_t room = kSplitSumTile / writes / 32 * 32;
  const std::int64_t run = room == 0 ? reads : round_up(ceil_div(reads, ceil_div(reads, room)), 32);
  const std::array tile{std::min(reads, run), writes};
  for (int d = 0; d < 2; ++d) {
    params.extent[d] = dims[d].size;
    params.tile[d] = make_divisor(tile[d]);
    dims[d].size = ceil_div(dims[d].size, tile[d]);
  }
  set_dims(params, dims);
  std::int64_t blocks = 1;
  for (const Dim& dim : dims) blocks *= dim.size;
  return blocks;
}

std::int64_t plan_in_order(SplitSumParams& params, const std::vector<Dim>& dims,
                           const SplitResult& result, int width) {
  // Threads share an element's splits while the device has room for more of them, and each would
  // still have a full batch of loads.
  constexpr std::int64_t kEnoughThreads = 1 << 17;
  const std::int64_t vectors = params.elements / width;
  std::int64_t rows = 1;
  while (rows < 32 && vectors * rows < kEnoughThreads && rows * 4 < params.splits) rows *= 2;
  const std::int64_t columns = kSplitSumThreads / rows;
  params.column_bits = std::countr_zero(static_cast<std::uint64_t>(columns));
  params.stores_vector =
      dims[0].stride == 1 && dims[0].size % 4 == 0 &&
      result.alignment >= 4 * size_of(result.dtype) &&
      std::all_of(dims.begin() + 1, dims.end(), [](const Dim& dim) { return dim.stride % 4 == 0; });
  set_dims(params, dims);
  return ceil_div(vectors, columns);
}

}  // namespace

BufferRef reserve_partials(Recipe& recipe, std::int64_t elements, std::int64_t splits) {
  return recipe.reserve_workspace(splits * elements * 4);
}

void append_split_sum(Recipe& recipe, const SplitResult& result, BufferRef partials,
                      std::int64_t splits, const SplitHead& head) {
  std::vector<Dim> dims = merged_dims(result);
  SplitSumParams params{.elements = 1,
                        .splits = static_cast<u32>(splits),
                        .period = make_divisor(head.period),
                        .head_elements = static_cast<u32>(head.elements),
                        .head_splits = static_cast<u32>(head.splits)};
  const std::int64_t usual_splits = 2 * head.elements > head.period ? head.splits : splits;
  for (const Dim& dim : dims) params.elements *= dim.size;
  const auto written_innermost = std::ranges::min_element(dims, {}, &Dim::stride);

  Launch launch{.kernel = {"matmul/split_sum.cu", "", {element_define(result.dtype)}}};
  std::int64_t blocks = 0;
  // With many splits the reads outweigh scattered writes, and need more threads than tiles give.
  if (written_innermost != dims.begin() &&
      (usual_splits <= 4 || params.elements >= usual_splits * 16384)) {
    std::iter_swap(dims.begin() + 1, written_innermost);
    launch.kernel.entry = "split_sum_transposed";
    blocks = plan_transposed(params, dims);
  } else {
    const bool vector = params.elements % 4 == 0 && head.elements % 4 == 0 &&
                        (head.elements == 0 || head.period % 4 == 0) &&
                        partials.byte_offset % 16 == 0;
    launch.kernel.entry = vector ? "split_sum_vector" : "split_sum_scalar";
    blocks = plan_in_order(params, dims, result, vector ? 4 : 1);
  }
  launch.shape = {
      .grid = {static_cast<u32>(blocks)}, .block = {kSplitSumThreads}, .starts_early = true};
  launch.arguments = {{"partials", partials}, {"result", result.buffer}, {"params", Value(params)}};
  Epilogue epilogue = result.epilogue;
  epilogue.fp32_result = false;  // ELEMENT says so.
  add_epilogue(launch, epilogue);
  recipe.launches.push_back(std::move(launch));
}

double split_sum_us(const DeviceInfo& device, std::int64_t elements, DataType dtype,
                    std::int64_t splits) {
  const auto bytes =
      static_cast<double>(elements) * static_cast<double>(4 * splits + size_of(dtype));
  const bool cached = bytes < 0.5 * static_cast<double>(device.l2_bytes);
  return kLatencyUs + bytes / (device.memory_bytes_per_us * (cached ? kCachedRate : kUncachedRate));
}

}  // namespace warpsmith::mm
