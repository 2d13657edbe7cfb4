// The weight gradient: a block of wide channels by all the terms, summed over a block's tiles of
// pixels. Some warps share the terms, and the rest share the pixels.
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DPATCH=1,4
//   -DSHAPE=.channels=64,.copy_bytes=16,.pixels=256,.parts=4,.slots=5
#include "matmul/mma/accumulators.cuh"
#include "matmul/mma/tile_loader.cuh"
#include "ops/conv/solvers/few_channels/patch.cuh"

namespace warpsmith::conv::few_channels {

using namespace mm;

constexpr CorrelateShape kShape{SHAPE};
constexpr int kSlots = kShape.channels / 8;
constexpr int kSlices = kWarps / kShape.parts;
constexpr int kStepOctets = kStepK / 8;
constexpr TileShape kWide{kShape.channels, kShape.pixels, ELEMENT_BYTES, !kShape.channels_last,
                          kShape.copy_bytes};
constexpr int kWideBytes = kWide.bytes();

using WarpTile = Accumulators<kSlots, kShape.slots>;
using WideReader = TileReader<kWide, kSlots, Side::kLeft>;

// The offsets in the patch of the terms that this lane reads, with its pixel's share.
struct LaneOffsets {
  __device__ __forceinline__ LaneOffsets(const KTable& terms, u32 first) {
    WS_UNROLL for (int n = 0; n < kShape.slots; ++n) {
      WS_UNROLL for (int i = 0; i <= STRICT; ++i) {
        const u32 term = first + 8 * n + (STRICT ? 2 * lane_in_group() + i : lane_group());
        offset[n][i] = opaque(terms.patch[min(term, terms.count - 1)] +
                              (STRICT ? 0 : pixel() * kPatch.pixel_bytes));
      }
    }
  }
  static __device__ i32 pixel() { return lane_in_group() * (4 / ELEMENT_BYTES); }

  u32 offset[kShape.slots][1 + STRICT];
};

// Pixels past the image's edge still have terms inside it, which must not meet even a zero.
WS_FUNCTION void add_step(WarpTile& accumulators, const WideReader& wide, const LaneOffsets& terms,
                          u32 patch, const Octet* octets, const PixelTile& tile) {
  if constexpr (STRICT) {
    const Octet octet = octets[0];
    const i32 inside = octet.inside(tile);
    WS_UNROLL for (int first = 0; first < 8; first += 4) {
      float a[kSlots][4], b[2][kShape.slots][4];
      wide.advanced(first).load_floats(a);
      const auto for_each = [&](auto action) {
        WS_UNROLL for (int i = 0; i < 2; ++i) {
          WS_UNROLL for (int n = 0; n < kShape.slots; ++n) {
            WS_UNROLL for (int d = 0; d < 4; ++d)
                action(b[i][n][d], terms.offset[n][i * STRICT], first + d);
          }
        }
      };
      for_each([&](float& value, u32 offset, i32 pixel) {
        value = bits_float(
            load_shared_element(patch + octet.patch + offset + pixel * kPatch.pixel_bytes));
      });
      if (inside < 8)
        for_each([&](float& value, u32, i32 pixel) { value = pixel < inside ? value : 0; });
      WS_UNROLL for (int i = 0; i < 2; ++i) accumulators.add_floats(a, b[i], i);
    }
  } else {
    u32 a[kSlots][2], b[kShape.slots][2];
    WS_UNROLL for (int h = 0; h < 2; ++h) {
      const Octet octet = octets[ELEMENT_IS_FP32 ? 0 : h];
      const int first = ELEMENT_IS_FP32 ? 4 * h : 0;
      const i32 left = octet.inside(tile) - first - terms.pixel();
      const u32 keep = left <= 0 ? 0 : left == 1 && !ELEMENT_IS_FP32 ? 0xFFFF : ~0u;
      WS_UNROLL for (int n = 0; n < kShape.slots; ++n) {
        const u32 address = patch + octet.patch + terms.offset[n][0] + first * kPatch.pixel_bytes;
        b[n][h] = as_operand(gather_word(address, address + kPatch.pixel_bytes) & keep);
      }
    }
    wide.load_words(a);
    accumulators.add_words(a, b);
  }
}

// One sum over the block's tiles, straight from global memory and with the padding left out. Where
// the thin tensor is dy, its padding is no part of any window, yet would turn an infinity of x into
// a NaN. A NaN that does belong ends the sum at once.
WS_FUNCTION float direct_sum(const Element* thin, const Element* wide, const PatchKernelParams& p,
                             const Maker& maker, u32 channel, u32 term) {
  const PatchParams& patch = p.patch;
  const u32 top = p.k_table.patch[term] / patch.pitch;
  const u32 left = p.k_table.patch[term] % patch.pitch / ELEMENT_BYTES + patch.first_element;
  float sum = 0;
#pragma unroll 1
  for (u32 number = block_x(); number < p.tiles.count && sum == sum; number += grid_x()) {
    const PixelTile tile(p, number);
#pragma unroll 1
    for (u32 i = 0; i < tile.rows * tile.columns && sum == sum; ++i) {
      const u32 y = i / tile.columns, x = i % tile.columns;
      const PatchRow row(p, tile, top + y * patch.row_step);
      const u32 element = left + (tile.x + x) * patch.element_step;
      if (!row.exists || element >= patch.row_elements) continue;
      const i32 in_thin = row.offset + element;
      const i32 in_wide = tile.wide_offset + channel * p.wide.channel_stride +
                          y * p.wide.row_stride + x * p.wide.column_stride;
      float factors[2];
      load_operand(&maker, kThinSide, thin + in_thin, factors, 1);
      load_operand(&maker, kWideSide, wide + in_wide, factors + 1, 1);
      sum = multiply_add(factors[0], factors[1], sum);
    }
  }
  return sum;
}

WS_KERNEL(kPatchThreads, STRICT ? 1 : 2)
correlate(MADE_OPERAND_PARAMETERS const Element* thin, const Element* wide, float* partials,
          const __grid_constant__ PatchKernelParams p) {
  // The octets, then two stages of a wide tile and a patch.
  extern __shared__ __align__(128) Octet octets[];
  const u32 stages = shared_address(octets + kShape.pixels / 8);
  const u32 stage_bytes = kWideBytes + p.patch.bytes;
  const u32 first_channel = block_y() * kShape.channels;
  const u32 slice = thread_id() / 32 / kShape.parts,
            first_k = thread_id() / 32 % kShape.parts * 8 * kShape.slots;
  if (thread_id() == 0 && block_y() == 0) {
    prefetch_piece(thin, p.thin_prefetch);
    prefetch_piece(wide, p.other_prefetch);
  }
  if (thread_id() < kShape.pixels / 8) octets[thread_id()] = Octet(p, thread_id());
  const LaneOffsets terms(p.k_table, first_k);
  const Maker maker = MADE_OPERAND_FIELDS;
  if (block_y() == 0) write_made_operand(&maker, kPatchThreads);

  const auto copy_tile = [&](u32 to, u32 number) {
    const PixelTile tile(p, number);
    TileLoader<kWide, kPatchThreads, MADE_SIDE == kWideSide> loader;
    loader.start(
        to, wide + tile.wide_offset,
        [&](u32 row) {
          const u32 channel = first_channel + row;
          return MaskedOffset{static_cast<i32>(channel * p.wide.channel_stride),
                              channel < p.wide.channels ? kInsideRow : kOutside};
        },
        [&](u32 depth) {
          const Octet octet = octets[depth / 8];
          const i32 pixel = depth % 8;
          return MaskedOffset{octet.wide + pixel * p.wide.column_stride,
                              pixel < octet.inside(tile) ? kInsideK : kOutside};
        },
        maker);
    copy_patch(to + kWideBytes, thin, p, tile, maker);
    commit_copies();
    loader.finish(to);
  };
  block_barrier();
  wait_for_earlier_kernels();
  let_later_kernels_start();
  copy_tile(stages, block_x());

  WarpTile accumulators;
  const WideReader reader(stages, 0);
  u32 stage = 0;
  for (u32 number = block_x(); number < p.tiles.count; number += grid_x(), stage ^= 1) {
    wait_for_copies();
    block_barrier();
    if (number + grid_x() < p.tiles.count)
      copy_tile(stages + (stage ^ 1) * stage_bytes, number + grid_x());
    const PixelTile tile(p, number);
    const u32 patch = stages + stage * stage_bytes + kWideBytes;
#pragma unroll 1
    for (u32 octet = slice * kStepOctets; octet < tile.rows * p.tiles.octets.value;
         octet += kSlices * kStepOctets) {
      add_step(accumulators, reader.moved(stage * stage_bytes).advanced(8 * octet), terms, patch,
               octets + octet, tile);
    }
  }

  block_barrier();
  add_slices(accumulators, stages, kSlices, 32 * kShape.parts);
  if (slice != 0) return;
  float* partial = partials + u64{block_x()} * p.partial_elements;
  // Calls visit(the sum's place, channel, term) if the lane's sum (m, n) is one of dw's.
  const auto at = [&](int m, int n, auto visit) {
    const u32 term = first_k + n / 2 * 8 + 2 * lane_in_group() + n % 2;
    const u32 channel = first_channel + WideReader::row(m, lane_group());
    if (term >= p.k_table.count || channel >= p.wide.channels) return;
    visit(partial[channel * p.k_table.channel_stride + p.k_table.filter[term]], channel, term);
  };
  float total = 0;
  WS_UNROLL for (int i = 0; i < 2 * kShape.slots * kSlots; ++i) {
    const int m = i % kSlots, n = i / kSlots;
    at(m, n, [&](float& to, u32, u32) { total += to = accumulators.at(m, n / 2, n % 2); });
  }
#pragma unroll 1
  for (int i = 0; total != total && i < 2 * kShape.slots * kSlots; ++i) {
    at(i % kSlots, i / kSlots, [&](float& sum, u32 channel, u32 term) {
      if (sum != sum) sum = direct_sum(thin, wide, p, maker, channel, term);
    });
  }
}

}  // namespace warpsmith::conv::few_channels
