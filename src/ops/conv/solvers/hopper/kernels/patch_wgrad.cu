// The weight gradient from patches of x (patch_source.cuh), for 16-bit types. A stage holds one
// patch and Stage::kSteps steps of dy, and serves all the taps of a segment: x is loaded once, not
// per tap.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=64 -DSLABS=3 -DCONSUMERS=3 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=56 -DCONSUMER_REGISTERS=152
//   -DCHUNK_BUFFERS=0 -DINPUT_BYTES=24576 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DSOURCE=2 -DGATHER_PIXELS=2
//   -DPATCH_ROW_BYTES=128 -DSTAGE_STEPS=4
// clang-format on
#include "matmul/wgmma/feed.cuh"
#include "matmul/wgmma/pieces.cuh"
#include "ops/conv/solvers/hopper/kernels/patch_source.cuh"
#include "ops/conv/solvers/hopper/kernels/wgrad_tile.cuh"

struct Stage {
  static constexpr int kSteps = STAGE_STEPS;
};

constexpr int kStagePixels = Stage::kSteps * kStepK;
constexpr int kDyBoxes = Stage::kSteps * Block::kPieces;
constexpr int kDyBytes = kDyBoxes * kColumnOperandBytes;

// The patches follow dy's stages.
WS_FUNCTION u32 patch_address(const PatchWgradParams& p, u32 stage) {
  return stages_address() + p.stages * kDyBytes + stage * Patch::bytes(p.source);
}

struct PatchTile {
  const PatchWgradParams& p;
  BlockShare share;
  u32 group = share.tile;
  u32 column = divmod(&group, p.column_tiles) * Block::kColumns;
  u32 chunk = divmod(&group, p.chunks);
  const PatchSegment& segment = p.source.segments[divmod(&group, p.segments)];

  __device__ explicit PatchTile(const PatchWgradParams& params) : p(params), share(params.result) {}

  __device__ u32 first_pixel(u32 i) const { return share.step(i) * kStagePixels; }

  __device__ PatchOrder patch(u32 i, u32 stage) const {
    const GridPixel first(p.source, Pixel(p.pixels, first_pixel(i)));
    return {segment, group, chunk, first.patch_start(segment.lead), patch_address(p, stage)};
  }

  // Rows past the last tap repeat it.
  __device__ const PatchTap& tap_of(u32 row) const {
    return p.source.taps[min(segment.first_tap + row / Patch::kChannels, segment.end_tap - 1)];
  }

  __device__ i64 row_offset(u32 row) const {
    const u32 channel = chunk * Patch::kChannels + row % Patch::kChannels;
    const bool exists =
        segment.first_tap + row / Patch::kChannels < segment.end_tap && channel < p.channels;
    return exists ? channel * p.result.channel_stride + tap_of(row).filter_tap * p.tap_stride
                  : kNoRow;
  }
};

WS_FUNCTION void load_dy(const PatchTile& tile, const TensorMap& map, Ring<> ring) {
  Feed<kDyBytes> feed{ring};
  const u32 filter = tile.group * tile.p.result.columns + tile.column;
  _Pragma("unroll 1") for (u32 i = 0; i < tile.share.count; ++i) {
    feed.begin_step(kDyBytes);
    WS_UNROLL for (int box = 0; box < kDyBoxes; ++box) {
      u32 row = tile.first_pixel(i) + box / Block::kPieces * kStepK;
      const u32 pixel = Patch::kIsGathered ? divmod(&row, tile.p.dy_pitch) : row;
      feed_dy<!Patch::kIsGathered>(feed, box * kColumnOperandBytes, map,
                                   filter + box % Block::kPieces * tile.p.dy_piece_channels, pixel,
                                   row);
    }
    feed.end_step();
  }
  let_later_kernels_start();
}

// A warp's 16 rows of each slab are 16 channels of one tap, and warps with the same taps form a
// team. Finding a pixel's rows costs more than multiplying it, so a team does that once for each
// stage, and keeps them in a table: for each pixel and slab, the row's place in shared memory in
// 16-byte units.
constexpr int kTeamWarps = Patch::kChannels / 16;
constexpr int kTableBytes = 8 * kStagePixels;
static_assert(Block::kSlabs <= 4 &&
              2 * kTableBytes * (kConsumerWarps / kTeamWarps) <= Block::kInputBytes);

WS_FUNCTION void fill_table(u32 table, const PatchTile& tile, u32 i, u32 stage, u32 warp) {
  const PatchWgradParams& p = tile.p;
  const PatchOrder patch = tile.patch(i, stage);
  const u32 first_row = warp / 4 * kConsumerRows + warp % 4 * 16;
  WS_UNROLL for (u32 first = 0; first < kStagePixels; first += 32 * kTeamWarps) {
    const u32 in_stage = first + warp % kTeamWarps * 32 + lane_id();
    const u32 row = tile.first_pixel(i) + in_stage;
    const Pixel pixel(p.pixels, row);
    const bool exists = row < p.pixels.count && pixel.position[0] < p.pixels.positions[0].value;
    const GridPixel place(p.source, pixel);
    u32 entries[2] = {0, 0};
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      const u32 address = place.address(p.source, tile.tap_of(first_row + slab * kSlabRows),
                                        patch.to, patch.start, 0, exists);
      entries[slab / 2] |= (address - barriers_address()) / 16 << slab % 2 * 16;
    }
    store_shared(table + 8 * in_stage, entries[0], entries[1]);
  }
}

// The rows that a lane gives to ldmatrix in one step. That transposes: its rows are pixels, and its
// four matrices two halves of the channels each.
class StepRows {
 public:
  __device__ StepRows(const PatchTile& tile, u32 warp) : tile_(tile), warp_(warp) {}

  // Before the first step of the `i`th stage.
  __device__ void begin_stage(u32 i, u32 stage) {
    table_ = inputs_address() + (warp_ / kTeamWarps * 2 + i % 2) * kTableBytes;
    fill_table(table_, tile_, i, stage, warp_);
    sync_warpgroup(warp_ / 4);
  }

  __device__ void begin_step(u32 in_stage) {
    const u32 pixel = in_stage * kStepK + lane_id() % 8 + lane_id() / 16 * 8;
    WS_UNROLL for (int slice = 0; slice < kSlices; ++slice)
        load_shared(entries_[slice], table_ + 8 * (pixel + 16 * slice));
  }

  __device__ u32 address(int slab, int slice) const {
    const u32 lane_piece = (warp_ % kTeamWarps * 2 + lane_id() / 8 % 2) * 0x10001;
    const u32 entry = (entries_[slice][slab / 2] ^ lane_piece) >> slab % 2 * 16 & 0xFFFF;
    return barriers_address() + 16 * entry;
  }

 private:
  const PatchTile& tile_;
  u32 warp_;
  u32 table_ = 0;
  u32 entries_[kSlices][2];
};

WS_FUNCTION void multiply_patches(Accumulators& accumulators, const PatchTile& tile, Ring<> ring,
                                  u32 warp) {
  StepRows rows(tile, warp);
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < tile.share.count * Stage::kSteps; ++step) {
    const u32 in_stage = step % Stage::kSteps;
    if (in_stage == 0) {
      rows.begin_stage(step / Stage::kSteps, ring.stage);
      ring.wait_until_full();
    }
    const DyOperand<!Patch::kIsGathered> dy(stages_address() + ring.stage * kDyBytes +
                                            in_stage * kColumnOperandBytes);
    rows.begin_step(in_stage);
    WS_UNROLL for (int slice = 0; slice < kSlices; ++slice) {
      u32 fragments[Block::kSlabs][4];
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
        load_matrices<true>(fragments[slab], rows.address(slab, slice));
      }
      wgmma_fence();
      WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
        wgmma_multiply<!Patch::kIsGathered>(accumulators.slabs[slab], fragments[slab],
                                            dy.descriptor(0, slice));
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (slice == 0 && in_stage == 0 && step > 0) ring.release_previous();
    }
    if (in_stage == Stage::kSteps - 1) ring.advance();
  }
  accumulators.wait();
}

// The operands of multiply_pieces(). A place is a box of dy, counted over all the stages.
struct PatchPieces {
  const PatchSource& source;
  StepRows rows;
  Ring<> ring;
  u32 step = 0;

  __device__ u32 take(Piece piece) {
    const u32 in_stage = step % Stage::kSteps;
    const u32 place = ring.stage * kDyBoxes + in_stage * Block::kPieces + piece;
    if (piece == kHigh && in_stage == 0) {
      rows.begin_stage(step / Stage::kSteps, ring.stage);
      ring.wait_until_full();
    }
    if (piece == kDifference && ++step % Stage::kSteps == 0) ring.advance();
    return place;
  }
  __device__ DyOperand<true> columns(u32 place) const {
    return DyOperand<true>(stages_address() + place * kColumnOperandBytes);
  }
  __device__ void release(u32 place) const {
    if (place % kDyBoxes == kDyBoxes - 1) ring.release(place / kDyBoxes);
  }
  __device__ void load(RowPiece& fragments, Piece piece, u32 place) {
    if (piece == kHigh) rows.begin_step(place % kDyBoxes / Block::kPieces);
    fragments.load<true>(
        [&](int slab, int slice) { return in_plane(source, rows.address(slab, slice), piece); });
  }
  __device__ void finish_rows() const {}
};

HOPPER_KERNEL hopper_patch_wgrad(KERNEL_CONSTANT TensorMap x_map, KERNEL_CONSTANT TensorMap dy,
                                 const Element* x, Output* dw, float* partials,
                                 KERNEL_CONSTANT PatchWgradParams p, EPILOGUE_PARAMETERS) {
  const u32 warp = uniform_warp_id();
  Ring<> ring{barriers_address(), p.stages};
  make_ring(ring, warp, 1 + (Patch::kIsGathered ? kGatherWarps : 1));
  if (warp == kConsumerWarps + 1) write_zeros();
  if (warp == kConsumerWarps && elect_one()) {
    if constexpr (!Patch::kIsGathered) prefetch_map(x_map);
    prefetch_map(dy);
  }
  const PatchTile tile(p);
  const auto load = [&](u32 loader) {
    if (loader == kGatherWarps) {
      if (elect_one()) load_dy(tile, dy, ring);
    } else if constexpr (Patch::kIsGathered) {
      PatchGatherer gatherer{p.source, x, loader};
      for (u32 i = 0; i < tile.share.count; ++i) gatherer.gather(tile.patch(i, ring.stage), ring);
    } else if (loader == 0 && elect_one()) {
      for (u32 i = 0; i < tile.share.count; ++i)
        load_patch(p.source, x_map, tile.patch(i, ring.stage), ring);
    }
  };
  const auto multiply = [&](Accumulators& accumulators) {
    if constexpr (Block::kPieces > 1) {
      multiply_pieces(accumulators, PatchPieces{p.source, {tile, warp}, ring},
                      tile.share.count * Stage::kSteps);
    } else {
      multiply_patches(accumulators, tile, ring, warp);
    }
  };
  compute_tile<PatchTile>({tile, p.result, dw, partials, EPILOGUE_OF_KERNEL}, warp, load, multiply);
}
