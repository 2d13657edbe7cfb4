// Both gradients of a narrow 1x1 layer from a dy that a prologue makes, and that never leaves
// shared memory. A stage also holds the tile's rows of x. dy has WEIGHT_STEPS steps of channels,
// which the consumers take in turn for the weight gradient; a block keeps all of that in registers.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=64 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=3 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=1 -DSPREAD=0 -DPHASES=0 -DPROLOGUE_BYTES=33792
//   -DPROLOGUE_ADDEND=2 -DPROLOGUE_ACTIVATION=0 -DPROLOGUE_MASK=0 -DWEIGHT_STEPS=4
// clang-format on
#include "ops/conv/solvers/hopper/kernels/prologue_tile.cuh"

static_assert(kPrologueEnd + kTileRows * kColumnAtomBytes == kStageBytes &&
              Block::kColumns * ELEMENT_BYTES == kColumnAtomBytes);

// This block's part of dw: filters down the rows, and x's channels across.
struct WeightGradient {
  static constexpr int kOwnSteps = (WEIGHT_STEPS + Block::kConsumers - 1) / Block::kConsumers;

  float* partials;  // Dense, and one for each block.
  u32 filters;
  u32 channels;
  Accumulator slabs[kOwnSteps] = {};

  // The sum runs over the stage's pixels, so both operands are MN-major.
  __device__ void add(u32 stage, u32 step, u32 consumer) {
    const SharedOperand<128, 128> dy(stage);
    const SharedOperand<128, kColumnAtomBytes> x(stage + kPrologueEnd);
    WS_UNROLL for (int own = 0; own < kOwnSteps; ++own) {
      if (step != own * Block::kConsumers + consumer) continue;
      fence_registers(slabs[own]);
      wgmma_fence();
      WS_UNROLL for (int slice = 0; slice < kTileRows / 16; ++slice) {
        wgmma_multiply<true, true>(slabs[own], dy.descriptor(0, slice), x.descriptor(0, slice));
      }
      wgmma_commit();
      wgmma_wait<0>();
      fence_registers(slabs[own]);
    }
  }

  __device__ void finish(u32 consumer) const {
    float* to = partials + u64{block_x()} * filters * channels;
    WS_UNROLL for (int own = 0; own < kOwnSteps; ++own) {
      const u32 first = (own * Block::kConsumers + consumer) * kSlabRows + first_row_of_warp();
      WS_UNROLL for (int i = 0; i < Block::kColumns / 2; i += 2) {
        const u32 filter = first + lane_id() / 4 + i / 2 % 2 * 8;
        const u32 channel = i / 4 * 8 + lane_id() % 4 * 2;
        if (filter < filters && channel < channels) {
          store_floats(to + filter * channels + channel, slabs[own] + i, 2);
        }
      }
    }
  }
};

struct BothTile : PrologueTile {
  const TensorMap& x;

  // Rows of x past the end are zeros, so those of dy add nothing.
  __device__ void load_columns(StageFeed& feed, const TensorMap& map) const {
    PrologueTile::load_columns(feed, map,
                               [&](const StageFeed& own) { own.box(kPrologueEnd, x, 0, row, 0); });
  }

  __device__ void prologue(u32 stage, u32 step, u32 consumer, WeightGradient& dw) const {
    maker.apply(stage, consumer, row, 0, step * kStepK);
    sync_consumers();
    dw.add(stage, step, consumer);
  }
};

HOPPER_KERNEL hopper_both_gradients(KERNEL_CONSTANT TensorMap input,
                                    KERNEL_CONSTANT TensorMap addend,
                                    KERNEL_CONSTANT TensorMap coefficients, PROLOGUE_PARAMETERS,
                                    KERNEL_CONSTANT TensorMap x, float* dw_partials,
                                    KERNEL_CONSTANT TensorMap filter,
                                    KERNEL_CONSTANT ImageTiles tiles, STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  const auto tile_at = [&](u32 index) {
    return BothTile{
        {{tiles, out, index}, addend, coefficients, {made, prologue_mask, channels, slope}}, x};
  };
  multiply_tiles<SharedOperand<128, 0>, FilterOperand>(
      input, filter, out, tile_at, WeightGradient{dw_partials, channels, tiles.columns});
}
