// The weight gradient straight from NCHW planes, where x and dy have one size. TMA cannot shift a
// plane by a pixel, but a read of shared memory can: x comes as plain runs of Stage::kBoxWords
// words, and each consumer reads them into registers at the shift of its own tap along the width.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=64 -DSLABS=3 -DCONSUMERS=3 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=32 -DCONSUMER_REGISTERS=160
//   -DSTAGES=3 -DCHUNK_BUFFERS=0 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DSTAGE_STEPS=2 -DBOX_WORDS=76
// clang-format on
#include "matmul/wgmma/feed.cuh"
#include "ops/conv/solvers/hopper/kernels/wgrad_tile.cuh"

struct Stage {
  static constexpr int kCount = STAGES;
  static constexpr int kSteps = STAGE_STEPS;
  static constexpr int kBoxWords = BOX_WORDS;
};
static_assert(Stage::kBoxWords % 8 == 4, "eight lines of four words must meet all the banks");

constexpr int kWordPixels = 4 / ELEMENT_BYTES;
constexpr int kAlignedPixels = 16 / ELEMENT_BYTES;  // Where TMA can start a run.
constexpr int kStagePixels = Stage::kSteps * kStepK;
constexpr int kLineBytes = 4 * Stage::kBoxWords;
constexpr int kDyBytes = Stage::kSteps * kColumnOperandBytes;
constexpr int kLoadedBytes = kDyBytes + kConsumerRows * kLineBytes;
static_assert(kLoadedBytes % 1024 == 0);

// A line is one channel under one row of the filter. All consumers share a tile's lines.
struct Line {
  u32 channel;
  u32 tap[2];

  // Lines past the last are the first again.
  __device__ Line(const ShiftedWgradParams& p, u32 line) {
    line = line < p.lines ? line : 0;
    channel = divmod(&line, p.tap_lines);
    tap[1] = divmod(&line, p.taps_down);
    tap[0] = line;
  }

  __device__ i32 offset(const ShiftedWgradParams& p, int axis) const {
    return p.lower[axis] + tap[axis] * p.dilation[axis];
  }
};

struct ShiftedTile {
  const ShiftedWgradParams& p;
  BlockShare share;
  u32 group = share.tile;
  u32 column = divmod(&group, p.column_tiles) * Block::kColumns;
  u32 first_tap = divmod(&group, p.tap_tiles) * Block::kConsumers;  // Along the width.
  u32 first_line = divmod(&group, p.line_tiles) * kConsumerRows;

  __device__ explicit ShiftedTile(const ShiftedWgradParams& params)
      : p(params), share(params.result) {}

  __device__ i32 offset_across(u32 consumer) const {
    return p.lower[2] + (first_tap + consumer) * p.dilation[2];
  }

  // From a pixel of dy to the pixel of x that the first consumer wants, within a plane.
  __device__ i32 shift(const Line& line) const {
    return (line.offset(p, 0) * p.sizes[1].value + line.offset(p, 1)) * p.sizes[2].value +
           offset_across(0);
  }

  __device__ i64 row_offset(u32 row) const {
    const u32 number = first_line + row % kConsumerRows, tap = first_tap + row / kConsumerRows;
    const Line line(p, number);
    const i64 offset = line.channel * p.result.channel_stride + line.tap[0] * p.tap_strides[0] +
                       line.tap[1] * p.tap_strides[1] + tap * p.tap_strides[2];
    return number < p.lines && line.channel < p.channels && tap < p.taps_across ? offset : kNoRow;
  }
};

// Calls load(pixel, image) with the start of each of the block's stages.
template <class Load>
WS_FUNCTION void feed_stages(const ShiftedTile& tile, Feed<kLoadedBytes>& feed, u32 announced_bytes,
                             const Load& load) {
  _Pragma("unroll 1") for (u32 i = 0; i < tile.share.count; ++i) {
    u32 image = tile.share.step(i);
    const u32 pixel = divmod(&image, tile.p.plane_stages) * kStagePixels;
    feed.begin_step(announced_bytes);
    load(pixel, image);
    feed.end_step();
  }
}

WS_FUNCTION void load_dy(const ShiftedTile& tile, const TensorMap& map, Feed<kLoadedBytes> feed) {
  const u32 filter = tile.group * tile.p.result.columns + tile.column;
  feed_stages(tile, feed, kLoadedBytes, [&](u32 pixel, u32 image) {
    WS_UNROLL for (int step = 0; step < Stage::kSteps; ++step) {
      feed.box(step * kColumnOperandBytes, map, pixel + step * kStepK, filter, image);
    }
  });
  let_later_kernels_start();
}

// Each slab has a loader of its own.
WS_FUNCTION void load_x(const ShiftedTile& tile, const TensorMap& map, Feed<kLoadedBytes> feed,
                        u32 slab) {
  constexpr int kBoxes = kSlabRows / kShiftedBoxLines;
  i32 starts[kBoxes], channels[kBoxes];
  WS_UNROLL for (int box = 0; box < kBoxes; ++box) {
    const Line line(tile.p, tile.first_line + slab * kSlabRows + box * kShiftedBoxLines);
    starts[box] = tile.shift(line) & -kAlignedPixels;
    channels[box] = tile.group * tile.p.channels + line.channel;
  }
  feed_stages(tile, feed, 0, [&](u32 pixel, u32 image) {
    WS_UNROLL for (int box = 0; box < kBoxes; ++box) {
      feed.box(kDyBytes + (slab * kSlabRows + box * kShiftedBoxLines) * kLineBytes, map,
               pixel + starts[box], channels[box], image);
    }
  });
}

WS_FUNCTION void load_shared_if(u32& word, u32 address, bool wanted) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.shared.b32 %0, [%1]; }"
               : "+r"(word)
               : "r"(address), "r"(u32{wanted})
               : "memory");
}

// One warp's 16 lines of a slab.
struct SlabReader {
  u32 place;  // Of the lane's first element in a stage. A 16-bit pair may straddle two words.
  i32 offsets[2];
  u32 inside[kWordPixels];  // A bit for each word of a step, from the lane's first on.

  SlabReader() = default;
  __device__ SlabReader(const ShiftedTile& tile, u32 warp, int slab) {
    const u32 first = slab * kSlabRows + warp % 4 * 16;
    const Line line(tile.p, tile.first_line + first);
    const u32 skipped = (tile.shift(line) & (kAlignedPixels - 1)) + warp / 4 * tile.p.dilation[2];
    place = kDyBytes + (first + lane_id() / 4) * kLineBytes + lane_id() % 4 * 4 +
            skipped * ELEMENT_BYTES;
    WS_UNROLL for (int axis = 0; axis < 2; ++axis) offsets[axis] = line.offset(tile.p, axis);
  }

  // Padding is selected and not multiplied away, since a neighbouring image's NaN may lie there.
  __device__ void read(u32 (&fragment)[4], u32 step_address, int slice) const {
    const bool straddles = kWordPixels == 2 && place % 4 != 0;
    WS_UNROLL for (int i = 0; i < 4; ++i) {
      const int word = 8 * slice + i / 2 * 4;
      const u32 address = step_address + place / 4 * 4 + i % 2 * 8 * kLineBytes + 4 * word;
      u32 first[1];
      load_shared(first, address);
      if constexpr (kWordPixels == 1) {
        fragment[i] = (inside[0] >> word & 1) != 0 ? first[0] : 0;
      } else {
        u32 second = 0;
        load_shared_if(second, address + 4, straddles);
        const u32 mask = ((inside[0] >> word & 1) != 0 ? 0xFFFFu : 0) |
                         ((inside[kWordPixels - 1] >> word & 1) != 0 ? 0xFFFF0000u : 0);
        fragment[i] = __byte_perm(first[0], second, straddles ? 0x5432 : 0x3210) & mask;
      }
    }
  }
};

// Each lane judges one word of the step that starts at `first_pixel`.
WS_FUNCTION void find_padding(SlabReader (&readers)[Block::kSlabs], const ShiftedWgradParams& p,
                              u32 first_pixel, i32 offset_across) {
  WS_UNROLL for (int half = 0; half < kWordPixels; ++half) {
    u32 rest = first_pixel + lane_id() * kWordPixels + half;
    bool exists = rest < p.plane_pixels;
    exists &= divmod(&rest, p.sizes[2]) + offset_across < p.sizes[2].value;
    u32 position[2] = {0, 0};
    WS_UNROLL for (int axis = 1; axis >= 3 - kSpatial; --axis) {
      position[axis] = divmod(&rest, p.sizes[axis]);
    }
    WS_UNROLL for (SlabReader& reader : readers) {
      bool inside = exists;
      WS_UNROLL for (int axis = 1; axis >= 3 - kSpatial; --axis) {
        inside &= position[axis] + reader.offsets[axis] < p.sizes[axis].value;
      }
      reader.inside[half] = __ballot_sync(~0u, inside) >> lane_id() % 4;
    }
  }
}

WS_FUNCTION void multiply_shifted(Accumulators& accumulators, const ShiftedTile& tile, Ring<> ring,
                                  u32 warp) {
  SlabReader readers[Block::kSlabs];
  WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) readers[slab] = {tile, warp, slab};
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < tile.share.count * Stage::kSteps; ++step) {
    const u32 in_stage = step % Stage::kSteps, stage = stages_address() + ring.stage * kLoadedBytes;
    u32 image = tile.share.step(step / Stage::kSteps);
    find_padding(readers, tile.p,
                 divmod(&image, tile.p.plane_stages) * kStagePixels + in_stage * kStepK,
                 tile.offset_across(warp / 4));
    if (in_stage == 0) ring.wait_until_full();
    multiply_fragments(
        accumulators, DyOperand<false>(stage + in_stage * kColumnOperandBytes),
        [&](u32(&fragment)[4], int slab, int slice) {
          readers[slab].read(fragment, stage + in_stage * Block::kStepBytes, slice);
        },
        [&] {
          if (in_stage == 0 && step > 0) ring.release_previous();
        },
        [] {});
    if (in_stage == Stage::kSteps - 1) ring.advance();
  }
  accumulators.wait();
}

HOPPER_KERNEL hopper_shifted_wgrad(KERNEL_CONSTANT TensorMap x, KERNEL_CONSTANT TensorMap dy,
                                   Output* dw, float* partials,
                                   KERNEL_CONSTANT ShiftedWgradParams p, EPILOGUE_PARAMETERS) {
  const u32 warp = uniform_warp_id();
  Ring<> ring{barriers_address(), Stage::kCount};
  make_ring(ring, warp);
  if (warp == kConsumerWarps && elect_one()) prefetch_map(x), prefetch_map(dy);
  const ShiftedTile tile(p);
  const auto load = [&](u32 loader) {
    if (loader == 3 && elect_one()) load_dy(tile, dy, {ring});
    if (loader < Block::kSlabs && elect_one()) load_x(tile, x, {ring}, loader);
  };
  const auto multiply = [&](Accumulators& accumulators) {
    multiply_shifted(accumulators, tile, ring, warp);
  };
  compute_tile<ShiftedTile>({tile, p.result, dw, partials, EPILOGUE_OF_KERNEL}, warp, load,
                            multiply);
}
