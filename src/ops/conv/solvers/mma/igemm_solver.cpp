// The implicit GEMM on mma.sync: any pass, layout, alignment and number of groups.
#include "core/tensor.hpp"
#include "ops/conv/solvers/mma/igemm_plan.hpp"

namespace warpsmith::conv {
namespace mma {
namespace {

// What the load-store unit spends on bringing one tile to shared memory.
double copy_clocks(const TileShape& tile, const Reading& reading) {
  const double copies = tile.rows * tile.k * tile.element_bytes / (32.0 * tile.copy_bytes);
  return copies * (2.0 + reading.lines_per_copy);
}

class IgemmSolver final : public ContractionSolver {
 public:
  SolverIdentity identity() const override { return {"mma_igemm", 1060, Family::kImplicitGemm}; }

  // Each leaves room on an H100's SM for a block of the next kernel.
  std::span<const Tiling> tilings() const override {
    static constexpr std::array<Tiling, 8> kTilings{{{{128, 128, 64}, 64, 4},
                                                     {{128, 128, 64}, 128, 3},
                                                     {{128, 64, 64}, 128, 3},
                                                     {{64, 128, 64}, 128, 3},
                                                     {{64, 64, 32}, 128, 4},
                                                     {{64, 64, 32}, 256, 3},
                                                     {{64, 32, 32}, 128, 6},
                                                     {{32, 64, 32}, 128, 6}}};
    return kTilings;
  }

  std::optional<BlockPlan> plan(const Spec& spec, const DeviceInfo& device, const Product& product,
                                const Tiling& tiling) const override {
    const BlockShape& block = tiling.block;
    const int size = size_of(spec.dtype), depth = tiling.depth_bytes / size;
    const IgemmShape shape{block,
                           {block.m, depth, size, product.a.along_k, product.a.copy_bytes},
                           {block.n, depth, size, product.b.along_k, product.b.copy_bytes},
                           tiling.stages};
    const double reads = (block.warp_rows + 32) * block.slice_warps() * tiling.depth_bytes / 128.0;
    return BlockPlan{
        .kernel = product_kernel(spec, "mma", "igemm",
                                 {{"DEPTH", depth},
                                  {"STAGES", tiling.stages},
                                  {"A_ALONG_DEPTH", shape.a.along_k},
                                  {"A_COPY_BYTES", shape.a.copy_bytes},
                                  {"B_ALONG_DEPTH", shape.b.along_k},
                                  {"B_COPY_BYTES", shape.b.copy_bytes}}),
        .shared_bytes = shape.shared_bytes(),
        .depth = product.contraction.k.size(),
        .round_depth = depth,
        .math_clocks = block.m * block.n * depth / multiply_adds_per_clock(spec, device),
        .move_clocks = reads + copy_clocks(shape.a, product.a) + copy_clocks(shape.b, product.b)};
  }

  std::vector<Argument> arguments(const Spec&, const Product&, const Tiling&,
                                  IgemmParams params) const override {
    return {{"params", Value(params)}};
  }
};

}  // namespace
}  // namespace mma

const Solver& mma_igemm_solver() {
  static const mma::IgemmSolver kSolver;
  return kSolver;
}

}  // namespace warpsmith::conv
