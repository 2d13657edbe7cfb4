#include "ops/nn/common/launch.hpp"

#include <bit>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::nn {
namespace {

// The largest power of two that divides `bits` and that the pointers' alignment allows.
int widest_vector(const LayerProblem& problem, std::int64_t bits) {
  return 1 << std::countr_zero(
             static_cast<std::uint64_t>(bits | problem.alignment() / size_of(problem.dtype())));
}

}  // namespace

KernelSpec kernel_of(const LayerProblem& problem, std::string file, std::string entry) {
  KernelSpec kernel{std::move(file), std::move(entry)};
  kernel.defines = {{"ELEMENT", name_of(problem.dtype())},
                    {"BACKWARD", problem.is_backward() ? 1 : 0}};
  const auto is_wide = [&](Role role) {
    const TensorDesc& tensor = problem.tensor(role);
    return problem.uses(role) &&
           std::max(element_count(tensor), span_bytes(tensor) / size_of(tensor.dtype)) >= kWideFrom;
  };
  if (std::ranges::any_of(std::array{kX, kY, kDy, kDx}, is_wide)) {
    kernel.defines.emplace_back("WIDE", 1);
  }
  return kernel;
}

Launch launch_for(KernelSpec kernel, std::int64_t count, int each) {
  const auto blocks = static_cast<u32>(ceil_div(count, std::int64_t{each} * kLayerThreads));
  return {std::move(kernel), {.grid = {blocks}, .block = {kLayerThreads}}};
}

int vector_along(const LayerProblem& problem, Axis axis, std::initializer_list<Role> roles) {
  std::int64_t bits = 0;
  for (const Role role : roles) {
    if (!problem.uses(role)) continue;
    const TensorDesc& tensor = problem.tensor(role);
    if (tensor.strides[axis] != 1) return 1;
    for (int d = 0; d < kRank; ++d) bits |= d == axis ? tensor.shape[d] : tensor.strides[d];
  }
  return widest_vector(problem, bits);
}

Grid grid_of(const LayerProblem& problem, std::span<const std::int64_t> shape, const Place& tile) {
  Grid grid{.count = 1, .channels_innermost = problem.tensor(problem.result()).strides[kC] == 1};
  for (const Role role : {kX, kY, kDy, kDx}) {
    if (problem.uses(role)) std::ranges::copy(problem.tensor(role).strides, grid.strides[role]);
  }
  for (int d = 0; d < kRank; ++d) {
    grid.sizes[d] = make_divisor(ceil_div(shape[d], tile[d]));
    grid.count *= grid.sizes[d].value;
  }
  return grid;
}

WalkStrides strides_of(const LayerProblem& problem, Role input) {
  return {problem.tensor(input).strides,
          problem.tensor(problem.is_backward() ? kDy : input).strides,
          problem.tensor(problem.result()).strides, std::vector<std::int64_t>(kRank)};
}

std::vector<Argument> tensor_arguments(const LayerProblem& problem, Role input) {
  return {{"first", problem.buffer(input)},
          {"second", problem.buffer(problem.is_backward() ? kDy : input)},
          {"result", problem.buffer(problem.result())}};
}

Dims dims_of(const LayerProblem& problem, const WalkStrides& strides, const AxisSet& axes,
             bool chosen) {
  const std::vector<std::int64_t>& shape = problem.tensor(kX).shape;
  Dims dims;
  for (int d = kRank - 1; d >= 0; --d) {
    if (axes[d] != chosen || shape[d] == 1) continue;
    dims.push_back({shape[d], {strides[0][d], strides[1][d], strides[2][d], strides[3][d]}});
  }
  std::ranges::sort(dims, {}, [](const Dim& dim) { return dim.strides[kResult]; });
  Dims joined;
  for (const Dim& dim : dims) {
    const auto follows = [&](std::int64_t inner, std::int64_t outer) {
      return outer == inner * joined.back().size;
    };
    if (!joined.empty() && joined.back().size * dim.size >> 31 == 0 &&
        std::ranges::equal(joined.back().strides, dim.strides, follows)) {
      joined.back().size *= dim.size;
    } else {
      joined.push_back(dim);
    }
  }
  return joined;
}

bool has_stride(const Dim& dim, std::int64_t stride) {
  return std::ranges::count(std::span(dim.strides).first(kParameter), stride) == kParameter;
}

int vectorize(const LayerProblem& problem, Dims& dims, const Dims& others, int most_bytes) {
  if (dims.empty()) return 1;
  std::int64_t bits = dims[0].size | most_bytes / size_of(problem.dtype());
  for (const int tensor : {kFirst, kSecond, kResult}) {
    if (dims[0].strides[tensor] != 1) return 1;
    for (const Dim& dim : std::span(dims).subspan(1)) bits |= dim.strides[tensor];
    for (const Dim& dim : others) bits |= dim.strides[tensor];
  }
  const int vector = widest_vector(problem, bits);
  dims[0].size /= vector;
  for (std::int64_t& stride : dims[0].strides) stride *= vector;
  return vector;
}

Walk walk_of(const Dims& dims) {
  Walk walk{.count = 1};
  for (const Dim& dim : dims) {
    std::ranges::copy(dim.strides, walk.strides[walk.rank]);
    walk.sizes[walk.rank++] = make_divisor(dim.size);
    walk.count *= dim.size;
  }
  return walk;
}

Launch elementwise_launch(const LayerProblem& problem, KernelSpec kernel) {
  Dims dims = dims_of(problem, strides_of(problem, kX), {}, false);
  const int vector = vectorize(problem, dims, {});
  // With 32 bytes for each thread, the device has enough in flight to cover its memory's latency.
  const int held = std::min(32 / (vector * size_of(problem.dtype())), 8);
  const Walk walk = walk_of(dims);
  kernel.defines.insert(kernel.defines.end(),
                        {{"VECTOR", vector}, {"HELD", held}, {"FLAT", walk.rank <= 1 ? 1 : 0}});
  Launch launch = launch_for(std::move(kernel), static_cast<std::int64_t>(walk.count), held);
  launch.arguments = tensor_arguments(problem, kX);
  launch.arguments.push_back({"walk", Value(walk)});
  return launch;
}

}  // namespace warpsmith::nn
