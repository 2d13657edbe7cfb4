// GEMM on gemm.cu, for sm_80 and later: any type, strides and alignment.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/conv/solvers/mma/common.hpp"
#include "ops/conv/solvers/mma/igemm_params.h"
#include "ops/gemm/solvers/product.hpp"

namespace warpsmith::gemm {
namespace {

namespace parts = conv::mma;

// No tile has more than 128 lines or terms, so offsets within one stay below 2^31.
constexpr std::int64_t kMaxStride = std::int64_t{1} << 23;

struct Tiling {
  BlockShape block;
  int depth_bytes;  // Of one round.
  int stages;
};

constexpr std::array<Tiling, 6> kTilings{{{{128, 128, 64}, 64, 4},
                                          {{128, 64, 64}, 128, 3},
                                          {{64, 128, 64}, 128, 3},
                                          {{64, 64, 32}, 128, 4},
                                          {{64, 32, 32}, 128, 6},
                                          {{32, 64, 32}, 128, 6}}};

// One config of one problem.
struct Plan {
  Plan(const GemmProblem& problem, const Config& config)
      : tiling(*std::ranges::find_if(kTilings,
                                     [&](const Tiling& each) {
                                       return each.block.m == config["tile_m"] &&
                                              each.block.n == config["tile_n"];
                                     })),
        size(size_of(problem.spec().dtype)),
        depth(tiling.depth_bytes / size),
        product(Product(problem.spec()).split(config["splits"], depth)),
        left(tile_of(product.left(), tiling.block.m)),
        right(tile_of(product.right(), tiling.block.n)) {}

  TileShape tile_of(const Factor& factor, int lines) const {
    const Reading reading = product.reading(factor, 16 / size);
    return {lines, depth, size, reading.along_terms, reading.vector * size};
  }
  std::int64_t blocks() const { return product.tile_count(tiling.block.m, tiling.block.n); }
  int shared_bytes() const {
    return tiling.block.scratch_bytes(tiling.stages * (left.bytes() + right.bytes()));
  }
  std::int64_t resident(const DeviceInfo& device) const {
    return parts::resident_blocks(device, shared_bytes(), 2);
  }
  int result_vector() const { return product.result_vector(false, 4) == 4 ? 4 : 1; }

  Tiling tiling;
  int size, depth;
  Product product;
  TileShape left, right;
};

// What the load-store unit spends on bringing one tile to shared memory.
double copy_clocks(const TileShape& tile) {
  const double copies = tile.rows * tile.k * tile.element_bytes / (32.0 * tile.copy_bytes);
  return copies * (2 + std::max(tile.copy_bytes / 4, 1));
}

class MmaGemm final : public GemmSolver {
 public:
  SolverIdentity identity() const override { return {"mma_gemm", 1304, Family::kOther}; }

  Refusal refuse(const GemmProblem& problem, const DeviceInfo& device) const override {
    if (device.compute_capability < 80) {
      return fmt::format("the device is {}; it must be an NVIDIA GPU of sm_80 or later",
                         device.model);
    }
    if (Refusal refusal = require_terms(problem.spec())) return refusal;
    const Product product(problem.spec());
    const GemmParams& p = product.params();
    const std::int64_t stride = std::max({p.left.line, p.left.term, p.right.line, p.right.term});
    if (stride > kMaxStride)
      return fmt::format("a or b has a stride of {}; the most is 2^23", stride);
    if (const std::int64_t tiles = product.tile_count(32, 32); tiles > kMaxSize) {
      return fmt::format("the result has {} tiles; the most is 2^31 - 1", tiles);
    }
    return {};
  }

  std::vector<Config> list_configs(const GemmProblem& problem,
                                   const DeviceInfo& device) const override {
    std::vector<std::pair<double, Config>> all;
    for (const Tiling& tiling : kTilings) {
      const Config whole{{"tile_m", tiling.block.m}, {"tile_n", tiling.block.n}, {"splits", 1}};
      const Plan plan(problem, whole);
      if (plan.resident(device) == 0) continue;
      all.emplace_back(estimate(problem, device, whole), whole);
      for (const int per_sm : {1, 2}) {
        const std::int64_t splits =
            std::min(per_sm * device.sm_count / plan.blocks(), problem.spec().k / (2 * plan.depth));
        if (splits < 2 || !plan.product.can_split()) continue;
        const Config cut = whole.with("splits", splits);
        all.emplace_back(estimate(problem, device, cut), cut);
      }
    }
    return shortlist(all, 3);
  }

  // The convolution's model (conv/solvers/mma/igemm_cost.cpp), whose kernel has the same parts.
  double estimate(const GemmProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Plan plan(problem, config);
    const BlockShape& block = plan.tiling.block;
    const double area = block.m * block.n;
    const double math = area * plan.depth * (problem.spec().tf32 ? 1.3 : 1) /
                        parts::multiply_adds_per_clock(as_convolution(problem.spec()), device);
    const double reads =
        (block.warp_rows + 32) * block.slice_warps() * plan.tiling.depth_bytes / 128.0;
    const double moves = 0.75 * (reads + copy_clocks(plan.left) + copy_clocks(plan.right));
    const double round = std::max(math, moves) + 0.8 * std::min(math, moves);
    const double rounds = ceil_div(plan.product.params().terms_per_split, plan.depth);
    const double ending = area * (0.08 * block.slices() + (plan.result_vector() > 1 ? 0.01 : 0.16));
    const std::int64_t per_sm = ceil_div(plan.blocks(), device.sm_count);
    // What comes through registers is waited for in the round that asks for it.
    const bool gathers = plan.left.through_registers() || plan.right.through_registers();
    const double latency = 1300 + rounds * (gathers ? 700 : 270);
    const double busy_us =
        (per_sm * (rounds * round + ending) + ceil_div(per_sm, plan.resident(device)) * latency) /
        parts::clocks_per_us(device);
    return 1.5 + plan.product.split_sum_us(device) +
           std::cbrt(std::pow(busy_us, 3) + std::pow(plan.product.memory_us(device), 3));
  }

  Recipe build(const GemmProblem& problem, const DeviceInfo& device,
               const Config& config) const override {
    const Plan plan(problem, config);
    const Product& product = plan.product;
    const BlockShape& block = plan.tiling.block;
    const bool strict = parts::is_strict(as_convolution(problem.spec()));
    Recipe recipe{.arithmetic = {.truncates = !strict}};
    const TileOrder order =
        product.tile_order(block.m, block.n, device.sm_count * plan.resident(device));
    const Launch launch{{"ops/gemm/solvers/mma/gemm.cu",
                         "mma_gemm",
                         {{"STRICT", strict},
                          {"TILE_M", block.m},
                          {"TILE_N", block.n},
                          {"WARP_ROWS", block.warp_rows},
                          {"DEPTH", plan.depth},
                          {"STAGES", plan.tiling.stages},
                          {"LEFT_ALONG_TERMS", plan.left.along_k},
                          {"LEFT_COPY_BYTES", plan.left.copy_bytes},
                          {"RIGHT_ALONG_TERMS", plan.right.along_k},
                          {"RIGHT_COPY_BYTES", plan.right.copy_bytes},
                          {"RESULT_VECTOR", plan.result_vector()}}},
                        {.grid = {order.count},
                         .block = {kIgemmThreads},
                         .shared_bytes = static_cast<u32>(plan.shared_bytes()),
                         .starts_early = true},
                        {argument_of(product.left().operand),
                         argument_of(product.right().operand),
                         {"order", Value(order)}}};
    const BufferRef result = product.reserve_result(recipe);
    product.append(recipe, launch, result);
    return recipe;
  }
};

}  // namespace

const Solver& mma_solver() {
  static const MmaGemm kSolver;
  return kSolver;
}

}  // namespace warpsmith::gemm
