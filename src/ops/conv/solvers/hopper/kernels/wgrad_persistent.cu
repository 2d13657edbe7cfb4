// The weight gradient of a wide layer, with everything channels-last. Its result has many tiles, so
// blocks are persistent, and TMA stores one tile while the next is summed.
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DMULTICAST=0
// clang-format on
#include "matmul/wgmma/tma_kernel.cuh"
#include "ops/conv/solvers/hopper/kernels/wgrad_rows.cuh"

using XOperand = SharedOperand<Block::kStepBytes, 128>;
using DyOperand = SharedOperand<Block::kStepBytes, kColumnAtomBytes>;

// A slab is 64 channels of one tap.
struct WeightTile {
  const WgradParams& p;
  const StoreOperands& out;
  u32 index;
  u32 row;
  u32 channel;  // The first filter.
  u32 columns;

  __device__ WeightTile(const WgradParams& p, const StoreOperands& out, u32 index)
      : p(p), out(out), index(index), row(index) {
    const ClusterPlace place(out.schedule);
    channel = place.first_column(divmod(&row, p.column_tiles));
    columns = p.result.columns - channel;
    row = place.first_row(row);
  }

  __device__ u32 steps() const { return p.result.steps; }

  __device__ void load_rows(StageFeed& feed, const TensorMap& map) const {
    _Pragma("unroll 1") for (u32 step = 0; step < steps(); ++step) {
      const StepWindows windows(p, step);
      feed.begin_step(kStageBytes);
      WS_UNROLL for (int own = 0; own < kTileRows; own += kSlabRows) {
        windows.load(feed, own * Block::kStepBytes, map, row_to_load(p, row + own), 0);
      }
      feed.end_step();
    }
  }

  __device__ void load_columns(StageFeed& feed, const TensorMap& map) const {
    _Pragma("unroll 1") for (u32 step = 0; step < steps(); ++step) {
      feed.begin_step();
      WS_UNROLL for (int own = 0; own < Block::kColumns; own += kColumnAtomBytes / ELEMENT_BYTES) {
        feed.box(kRowOperandBytes + own * Block::kStepBytes, map, channel + own, step * kStepK, 0);
      }
      feed.end_step();
    }
  }

  __device__ i64 row_offset(u32 own) const { return offset_of_row(p, row + own); }

  __device__ void write(i64 row_offset, u32 column, float* values) const {
    if (column >= columns) return;
    finish_vector(out.epilogue, out.result,
                  row_offset + (channel + column) * p.result.column_stride, 0, 0, values,
                  Writes::kVector);
  }

  // The map is (channel, tap, filter).
  __device__ void copy_out(const TensorMap& map, u32 from, u32 own_row, u32 column) const {
    u32 tap = row + own_row;
    if (tap >= p.rows) return;
    const u32 first = divmod(&tap, p.tap_rows);
    tma_store(map, from, first, tap, channel + column);
  }

  // A weight gradient's epilogue reads no tensor, and the threads copy out no rows.
  __device__ i64 row_start(u32 /*row*/) const { return kNoRow; }
  __device__ void copy_in(const TensorMap&, u32, Mbarrier, u32, u32) const {}
};

HOPPER_KERNEL hopper_wgrad_persistent(KERNEL_CONSTANT TensorMap x, KERNEL_CONSTANT TensorMap dy,
                                      KERNEL_CONSTANT WgradParams p, STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  multiply_tiles<XOperand, DyOperand>(x, dy, out,
                                      [&](u32 index) { return WeightTile(p, out, index); });
}
