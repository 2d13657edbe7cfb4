// The solver of radix_sort.cu.
#include <algorithm>
#include <array>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/sort/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kRadixPassUs{2.66};  // Its three launches.
const Fitted kRadixRowUs{0.0108};
const Fitted kRadixTileUs{0.998};  // These two in one SM.
const Fitted kRadixSlotUs{0.104};
const Fitted kRadixChainUs{0.2};  // Of a slot, in a block by itself.
const Fitted kRadixByteCost{1.67};

// Indices and ranks are 32-bit until they are written.
constexpr std::int64_t kMostLength = std::int64_t{1} << 32;

std::int64_t row_tiles(const TopkProblem& problem, std::int64_t slots) {
  return ceil_div(problem.layout().n, RADIX_SORT_DIGITS * slots);
}

class RadixSort final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"radix_sort", 1114, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal = require_at_most("the number of rows", problem.layout().rows, 1 << 20))
      return refusal;
    if (Refusal refusal = require_at_most(
            "the number of tiles", problem.layout().rows * row_tiles(problem, 8), kMaxBlocks))
      return refusal;
    return require_at_most("the row's length", problem.layout().n, kMostLength);
  }

  // slots: a thread's elements. A larger tile writes longer runs, and so fewer parts of sectors.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& /*device*/) const override {
    const int size = size_of(problem.dtype());
    if (size <= 2) return {{{"slots", 16}}, {{"slots", 32}}};
    return {{{"slots", size == 4 ? 16 : 8}}};
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const double passes = size_of(problem.dtype()), size = passes;
    const double per_sm =
        cost::blocks_per_sm(device, layout.rows * row_tiles(problem, config["slots"]));
    const double between_bytes =
        (passes - 1) * layout.rows * layout.n * (3 * size + 2 * sizeof(u32));
    const double memory = memory_us(problem, device) +
                          cost::memory_us(device, problem.work().bytes_read + between_bytes);
    return passes * (kRadixPassUs + kRadixChainUs * config["slots"] + kRadixRowUs * layout.rows) +
           cost::overlapped(passes * per_sm * (kRadixTileUs + kRadixSlotUs * config["slots"]),
                            kRadixByteCost * memory);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& config) const override {
    const Layout& layout = problem.layout();
    sorting::RadixPass pass{.tiles = static_cast<u32>(row_tiles(problem, config["slots"]))};
    const int passes = size_of(problem.dtype());
    Recipe recipe;
    const BufferRef counts =
        recipe.reserve_workspace(layout.rows * RADIX_SORT_DIGITS * (pass.tiles + 1) * sizeof(u32));
    // The passes write to these two in turn. The first pass reads x, and the last writes the
    // outputs.
    std::array<BufferRef, 2> elements{counts, counts}, indices{counts, counts};
    for (int i = 0; i < std::min(passes - 1, 2); ++i) {
      elements.at(i) = recipe.reserve_workspace(problem.work().bytes_read);
      indices.at(i) = recipe.reserve_workspace(layout.rows * layout.n * sizeof(u32));
    }
    const auto append = [&](const char* entry, std::int64_t row_blocks,
                            std::initializer_list<Argument> last) {
      Launch& launch = recipe.launches.emplace_back(start_launch(
          problem, "warp/sort/radix_sort.cu", entry, layout.rows * row_blocks, RADIX_SORT_DIGITS));
      launch.kernel.defines.emplace_back("SLOTS", config["slots"]);
      launch.arguments.insert(launch.arguments.end(), {{"pass", Value(pass)}, {"counts", counts}});
      launch.arguments.insert(launch.arguments.end(), last);
    };
    for (int i = 0; i < passes; ++i, pass.shift += 8) {
      const int from = (i + 1) % 2, to = i % 2;
      append("topk_count_tiles", pass.tiles, {{"from", elements.at(from)}});
      append("topk_sum_counts", RADIX_SORT_DIGITS / RADIX_SORT_SUMMED_DIGITS, {});
      Launch& sum = recipe.launches.back();
      sum.shape.block.x = std::clamp<std::int64_t>(power_of_two_from(pass.tiles / 2), 32, 1024);
      sum.arguments.erase(sum.arguments.begin(), sum.arguments.end() - 2);  // It needs no tensor.
      append("topk_move_tiles", pass.tiles,
             {{"from", elements.at(from)},
              {"from_indices", indices.at(from)},
              {"to", elements.at(to)},
              {"to_indices", indices.at(to)}});
      recipe.launches.back().shape.shared_bytes =
          RADIX_SORT_SHARED_BYTES(config["slots"], size_of(problem.dtype()));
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
