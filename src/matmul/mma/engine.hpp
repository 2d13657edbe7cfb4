// The engine on mma.sync, or for strict fp32 on FFMA with the same tiles: sm_80 and later.
#pragma once

#include "matmul/engine.hpp"
#include "matmul/l2_prefetch.h"
#include "matmul/mma/block_shape.h"

namespace warpsmith::mm {

Refusal require_mma(const DeviceInfo& device);
// For a grid of `blocks`. Empty for a tensor that would crowd the cache.
L2Prefetch plan_prefetch(std::int64_t bytes, int alignment, const DeviceInfo& device,
                         std::int64_t blocks);
// Of one SM, through warp_product.cuh.
double multiply_adds_per_clock(DataType dtype, bool tf32, const DeviceInfo& device);

// What the kernels over block.cuh share, however they fill their tiles.
class WarpEngine : public Engine {
 protected:
  struct Tiling {
    BlockShape block;
    int k_bytes;  // Of one step.
    int stages;
  };
  // What a kernel makes of a tiling.
  struct Step {
    std::int64_t shared_bytes;
    int most_resident;    // 0 if the kernel cannot take it.
    double move_clocks;   // Of the load-store unit.
    bool gathers = true;  // Through registers.
    double l2_bytes = 0;
  };

  WarpEngine(Contraction product, const DeviceInfo& device);

  // In the order of their `variant`.
  void add_tile(const Tiling& tiling, const Step& step);
  double kernel_us(const Grid& grid) const final;
  // With the defines of block.cuh, and the prefetches of a and b as its arguments.
  Launch launch_for(const Grid& grid, KernelSpec kernel) const;

 private:
  std::vector<std::pair<Tiling, Step>> variants_;
};

class MmaEngine : public WarpEngine {
 public:
  MmaEngine(Contraction product, const DeviceInfo& device);

 private:
  // The cheapest way to read an operand.
  struct Reading {
    bool along_k;
    int copy_bytes;
    double lines_per_copy, sectors_per_copy;  // That one instruction of a warp touches.
  };

  // Each leaves room on an H100's SM for a block of the next kernel.
  static constexpr std::array<Tiling, 12> kTilings{{{{128, 128, 64}, 64, 4},
                                                    {{128, 128, 64}, 128, 3},
                                                    {{128, 64, 64}, 128, 3},
                                                    {{64, 128, 64}, 128, 3},
                                                    {{64, 64, 32}, 128, 4},
                                                    {{64, 64, 32}, 256, 3},
                                                    {{64, 32, 32}, 128, 6},
                                                    {{32, 64, 32}, 128, 6},
                                                    {{32, 32, 32}, 256, 4},
                                                    {{256, 32, 32}, 64, 4},
                                                    {{128, 32, 32}, 128, 4},
                                                    {{32, 128, 32}, 128, 4}}};

  Reading reading_of(int tensor) const;
  Launch launch_of(const Grid& grid) const final;

  Reading a_{}, b_{};
};

}  // namespace warpsmith::mm
