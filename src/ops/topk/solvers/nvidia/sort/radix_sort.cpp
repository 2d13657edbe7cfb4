// The solver of radix_sort.cu.
#include <algorithm>
#include <array>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/nvidia/sort/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kRadixPassUs{5};        // Its three launches.
const Fitted kRadixTileUs{4};        // A tile's chain of dependent steps.
const Fitted kRadixElementUs{6e-4};  // In one SM.
const Fitted kRadixByteCost{1.2};

// Indices and ranks are 32-bit until they are written.
constexpr std::int64_t kMostLength = std::int64_t{1} << 32;
constexpr std::int64_t kResidentBlocks = 3;

std::int64_t tile_of(const TopkProblem& problem) {
  return RADIX_SORT_DIGITS * RADIX_SORT_SLOTS(size_of(problem.dtype()));
}

// Whole tiles, as many as make the blocks fill the device up to `waves` times.
sorting::RadixPass chunks_of(const TopkProblem& problem, const DeviceInfo& device,
                             std::int64_t waves) {
  const Layout& layout = problem.layout();
  const std::int64_t wanted = std::max(waves * kResidentBlocks * device.sm_count / layout.rows,
                                       ceil_div(layout.n, 1 << 30));
  const std::int64_t length = round_up(ceil_div(layout.n, wanted), tile_of(problem));
  return {.chunks = static_cast<u32>(ceil_div(layout.n, length)),
          .chunk_length = static_cast<u32>(length)};
}

class RadixSort final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"radix_sort", 1114, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_sm80(device)) return refusal;
    if (Refusal refusal = require_at_most("the number of rows", problem.layout().rows, 1 << 20))
      return refusal;
    return require_at_most("the row's length", problem.layout().n, kMostLength);
  }

  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<Config> configs{{{"waves", 1}}};
    if (chunks_of(problem, device, 4).chunks > chunks_of(problem, device, 1).chunks)
      configs.push_back({{"waves", 4}});
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const sorting::RadixPass pass = chunks_of(problem, device, config["waves"]);
    const double passes = size_of(problem.dtype()), size = passes;
    const std::int64_t per_sm = cost::blocks_per_sm(device, layout.rows * pass.chunks);
    const double tiles = pass.chunk_length / tile_of(problem);
    const double between_bytes =
        (passes - 1) * layout.rows * layout.n * (3 * size + 2 * sizeof(u32));
    const double memory = memory_us(problem, device) +
                          cost::memory_us(device, problem.work().bytes_read + between_bytes);
    return passes * kRadixPassUs +
           cost::overlapped(passes * ceil_div(per_sm, kResidentBlocks) * tiles * kRadixTileUs,
                            passes * per_sm * pass.chunk_length * kRadixElementUs,
                            kRadixByteCost * memory);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const Layout& layout = problem.layout();
    sorting::RadixPass pass = chunks_of(problem, device, config["waves"]);
    const int passes = size_of(problem.dtype());
    Recipe recipe;
    const BufferRef counts =
        recipe.reserve_workspace(layout.rows * RADIX_SORT_DIGITS * (pass.chunks + 1) * sizeof(u32));
    // The passes write to these two in turn. The first pass reads x, and the last writes the
    // outputs.
    std::array<BufferRef, 2> elements{counts, counts}, indices{counts, counts};
    for (int i = 0; i < std::min(passes - 1, 2); ++i) {
      elements.at(i) = recipe.reserve_workspace(problem.work().bytes_read);
      indices.at(i) = recipe.reserve_workspace(layout.rows * layout.n * sizeof(u32));
    }
    const auto append = [&](const char* entry, std::int64_t row_blocks,
                            std::initializer_list<Argument> last) {
      Launch& launch =
          recipe.launches.emplace_back(start_launch(problem, "nvidia/sort/radix_sort.cu", entry,
                                                    layout.rows * row_blocks, RADIX_SORT_DIGITS));
      launch.arguments.insert(launch.arguments.end(), {{"pass", Value(pass)}, {"counts", counts}});
      launch.arguments.insert(launch.arguments.end(), last);
    };
    for (int i = 0; i < passes; ++i, pass.shift += 8) {
      const int from = (i + 1) % 2, to = i % 2;
      append("topk_count_chunks", pass.chunks, {{"from", elements.at(from)}});
      append("topk_sum_counts", 32, {});  // A warp for each digit.
      append("topk_move_chunks", pass.chunks,
             {{"from", elements.at(from)},
              {"from_indices", indices.at(from)},
              {"to", elements.at(to)},
              {"to_indices", indices.at(to)}});
    }
    return recipe;
  }
};

}  // namespace

const Solver& radix_sort_solver() {
  static const RadixSort kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
