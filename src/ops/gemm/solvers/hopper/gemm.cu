// GEMM on wgmma, with TMA loading boxes of plain matrices. Each map is (along the lines in memory,
// across them, batch).
// clang-format off
// Example options: -DELEMENT=fp16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2
//   -DDEPTH_BYTES=128 -DBLOCKS_PER_SM=1 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40
//   -DCONSUMER_REGISTERS=232 -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0
//   -DSTORE_VECTOR=4 -DMULTICAST=1 -DLEFT_K_MAJOR=1 -DRIGHT_K_MAJOR=0
// clang-format on
#include "matmul/wgmma/tma_kernel.cuh"
#include "ops/gemm/solvers/hopper/params.h"

using warpsmith::gemm::GemmParams;

using LeftOperand = SharedOperand<Block::kStepBytes, LEFT_K_MAJOR ? 0 : 128>;
using RightOperand = SharedOperand<Block::kStepBytes, RIGHT_K_MAJOR ? 0 : kColumnAtomBytes>;

constexpr int kLineElements = 128 / ELEMENT_BYTES;  // In one swizzled line of a box.

struct Tile {
  const GemmParams& p;
  const StoreOperands& out;
  i64 origin;
  u32 index;
  u32 batch;
  u32 row;  // May be past the end, in the lower blocks of a cluster.
  u32 channel;
  u32 columns;
  u32 first_k;
  StepShare share{0};

  __device__ Tile(const GemmParams& p, const StoreOperands& out, u32 index)
      : p(p), out(out), index(index), batch(index) {
    u32 band = divmod(&batch, p.matrix_tiles);
    const u32 split = divmod(&batch, p.splits);
    u32 across = divmod(&band, p.band_tiles);
    const u32 down = band * p.band_rows.value +
                     divmod(&across, band == p.last_band ? p.last_band_rows : p.band_rows);
    const ClusterPlace place(out.schedule);
    row = place.first_row(down);
    channel = place.first_column(across);
    columns = p.columns - channel;
    first_k = split * p.k_per_split;
    share = StepShare((min(p.k_per_split, p.k - first_k) + kStepK - 1) / kStepK);
    origin = split * p.split_stride + batch * p.batch_stride;
  }

  __device__ u32 steps() const { return share.count; }

  // One factor's part of every step: kLines lines from `first_line` on, as
  // boxes of kBoxLines.
  template <bool kKMajor, int kLines, int kBoxLines, bool kOfRows>
  __device__ void load(StageFeed& feed, const TensorMap& map, bool is_shared,
                       u32 first_line) const {
    _Pragma("unroll 1") for (u32 step = 0; step < share.count; ++step) {
      const u32 k = first_k + (share.first + step) * kStepK;
      feed.begin_step(kOfRows ? kStageBytes : 0);
      const u32 offset = kOfRows ? 0 : feed.columns_offset();
      WS_UNROLL for (int skipped = 0; skipped < kLines; skipped += kBoxLines) {
        const u32 line = first_line + skipped;
        feed.box(offset + skipped * Block::kStepBytes, map, kKMajor ? k : line, kKMajor ? line : k,
                 is_shared ? 0 : batch);
      }
      feed.end_step();
    }
  }

  __device__ void load_rows(StageFeed& feed, const TensorMap& map) const {
    constexpr int kBoxLines = LeftOperand::kMnMajor ? kLineElements : kTileRows;
    load<!LeftOperand::kMnMajor, kTileRows, kBoxLines, true>(feed, map, p.left_is_shared, row);
  }

  __device__ void load_columns(StageFeed& feed, const TensorMap& map) const {
    constexpr int kBoxLines =
        RightOperand::kMnMajor ? kColumnAtomBytes / ELEMENT_BYTES : Block::kColumns;
    if (!feed.lacks_columns()) return;
    load<!RightOperand::kMnMajor, Block::kColumns, kBoxLines, false>(feed, map, p.right_is_shared,
                                                                     channel);
  }

  // For write(), an offset is the row itself, which may be a channel.
  __device__ i64 row_offset(u32 own) const { return row + own < p.rows ? i64{row + own} : kNoRow; }

  __device__ i64 row_start(u32 own) const {
    return row + own < p.rows ? origin + (row + own) * p.row_stride + channel : kNoRow;
  }

  __device__ void write(i64 own_row, u32 column, float* values) const {
    if (column >= columns) return;
    const u32 down = own_row, across = channel + column;
    finish_vector(out.epilogue, out.result, origin + down * p.row_stride + across * p.column_stride,
                  p.rows_are_channels ? down : across, Writes::kDown == p.rows_are_channels, values,
                  Writes::kVector);
  }

  __device__ void copy_out(const TensorMap& map, u32 from, u32 own_row, u32 column) const {
    WS_UNROLL for (int skipped = 0; skipped < kSlabRows;
                   skipped += Writes::kDown ? kLineElements : kSlabRows) {
      const u32 down = row + own_row + skipped, across = channel + column;
      if (down >= p.rows) break;
      tma_store(map, from + skipped * 128, Writes::kDown ? down : across,
                Writes::kDown ? across : down, batch);
    }
  }

  __device__ void copy_in(const TensorMap& map, u32 into, Mbarrier done, u32 own_row,
                          u32 column) const {
    tma_load(into, map, done, channel + column, row + own_row, batch);
  }
};

HOPPER_KERNEL hopper_gemm(KERNEL_CONSTANT TensorMap left, KERNEL_CONSTANT TensorMap right,
                          KERNEL_CONSTANT GemmParams p, STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  multiply_tiles<LeftOperand, RightOperand>(left, right, out,
                                            [&](u32 index) { return Tile(p, out, index); });
}
