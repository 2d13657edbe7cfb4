// One launch of igemm.cu or halo.cu: a contraction, and how it is cut into blocks.
#pragma once

#include <span>

#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/mma/common.hpp"
#include "ops/conv/solvers/mma/contraction.hpp"
#include "ops/conv/solvers/mma/igemm_params.h"

namespace warpsmith::conv::mma {

// The cheapest way for igemm.cu to read an operand.
struct Reading {
  bool along_k = true;
  int copy_bytes = 16;
  double lines_per_copy = 4;  // The cache lines that one instruction of a warp touches.
};

struct Product {
  Product(const Spec& spec, Contraction contraction);

  Contraction contraction;
  Reading a, b;
  IgemmStore store = kStoreSingles;
};

struct Tiling {
  BlockShape block;
  int depth_bytes;  // Of one round.
  int stages;
  std::int64_t cluster = 1;  // The sum is cut into cluster * splits parts.
  std::int64_t splits = 1;
};

// What a kernel makes of a product, whichever way its sum is cut.
struct BlockPlan {
  KernelSpec kernel;
  std::int64_t shared_bytes = 0;
  int most_resident = 2;
  std::int64_t depth = 0;  // As the kernel counts it,
  int round_depth = 1;     // and the part of that which one round takes.
  // The clocks of one round: of the multipliers, and of the load-store unit.
  double math_clocks = 0;
  double move_clocks = 0;
};

std::int64_t tile_count(const Spec& spec, const Product& product, const Tiling& tiling);
std::int64_t depth_per_block(const BlockPlan& plan, const Tiling& tiling);

// With splits, `spec` has the strides of the partial results, and no epilogue.
IgemmParams igemm_params(const Spec& spec, const DeviceInfo& device, const Product& product,
                         const Tiling& tiling, const BlockPlan& plan);

double launch_us(const Spec& spec, const DeviceInfo& device, const Product& product,
                 const Tiling& tiling, const BlockPlan& plan);

// What the two kernels' solvers share: the phases, the cuts of the sum, and the choice of configs.
class ContractionSolver : public ConvSolver {
 public:
  Refusal refuse(const ConvProblem& problem, const DeviceInfo& device) const final;
  std::vector<Config> list_configs(const ConvProblem& problem,
                                   const DeviceInfo& device) const final;
  double estimate(const ConvProblem& problem, const DeviceInfo& device,
                  const Config& config) const final;
  Recipe build(const ConvProblem& problem, const DeviceInfo& device,
               const Config& config) const final;

  virtual Refusal own_refusal(const Spec& /*spec*/) const { return {}; }
  virtual std::span<const Tiling> tilings() const = 0;
  // Empty if the kernel cannot take this tiling of this product.
  virtual std::optional<BlockPlan> plan(const Spec& spec, const DeviceInfo& device,
                                        const Product& product, const Tiling& tiling) const = 0;
  // Those between the pointers and the epilogue.
  virtual std::vector<Argument> arguments(const Spec& spec, const Product& product,
                                          const Tiling& tiling, IgemmParams params) const = 0;
};

}  // namespace warpsmith::conv::mma
