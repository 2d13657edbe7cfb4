// From the thin tensor to the wide one. The filter stays in shared memory while a block walks over
// tiles; a warp multiplies a block of filters by 32 pixels, whose terms it reads straight from the
// patch, and stores the result from its registers.
// Example options: -DELEMENT=fp16 -DSTRICT=0 -DEPILOGUE=5 -DSTATISTICS=1 -DPATCH=1,12
//   -DSHAPE=.channels=64,.channels_last=1,.steps=11,.pairs=1,.stores=kVectors
#include "matmul/epilogue.h"
#include "matmul/mma/warp_product.cuh"
#include "matmul/running_statistics.h"
#include "ops/conv/solvers/few_channels/patch.cuh"

namespace warpsmith::conv::few_channels {

using namespace mm;

constexpr ExpandShape kShape{SHAPE};
constexpr bool kTransposes = kShape.stores == kTransposed;
constexpr int kSlots = kShape.channels / 8;
constexpr int kK = kShape.steps * kStepK;
constexpr int kPerWord = 4 / ELEMENT_BYTES;
constexpr TileShape kFilter{kShape.channels, kK, ELEMENT_BYTES, true, 0};
constexpr int kFilterBytes = kFilter.bytes(), kFilterPitch = kFilter.pitch();
// Channels and pixels are dealt to lanes so that each lane's sums make vectors of this length.
constexpr int kVector =
    kShape.channels_last && kSlots < 16 / ELEMENT_BYTES ? kSlots : 16 / ELEMENT_BYTES;

using WarpTile = Accumulators<kSlots, 4>;
using FilterReader = TileReader<kFilter, kSlots, Side::kLeft>;

WS_FUNCTION u32 channel_of(u32 slot, u32 g) {
  return kShape.channels_last ? slot / kVector * 8 * kVector + g * kVector + slot % kVector
                              : 8 * slot + g;
}

// The pixel of column 2 q + i of a slot, as an octet of the warp's four and a place in that.
WS_FUNCTION u32 octet_of(int slot, u32 q) {
  return kShape.channels_last ? slot : ELEMENT_IS_FP32 ? slot / 2 * 2 + q / 2 : q;
}
WS_FUNCTION u32 pixel_of(int slot, u32 q, u32 i) {
  return kShape.channels_last ? 4 * i + q
         : ELEMENT_IS_FP32    ? q % 2 * 4 + slot % 2 * 2 + i
                              : 2 * slot + i;
}

// One word of the depth: its terms' offsets in the patch, 16 bits each, and the bits to keep.
struct __align__(8) Word {
  u32 offsets;
  u32 keep;
};

WS_FUNCTION Word make_word(const KTable& terms, u32 first) {
  Word word{terms.patch[first], terms.filter[first] == kPadding ? 0 : ~0u};
  if constexpr (!ELEMENT_IS_FP32) {
    if (!kShape.pairs) word.offsets |= terms.patch[first + 1] << 16;
    word.keep = (word.keep & 0xFFFF) | (terms.filter[first + 1] == kPadding ? 0 : 0xFFFF0000);
  }
  return word;
}

constexpr int kOffsetsPerLane = (kK + 31) / 32;

// As many loads as the registers hold go out before the first store.
WS_FUNCTION void copy_filter(Element* to, const Element* filter, const PatchKernelParams& p,
                             const i32 (&offsets)[kOffsetsPerLane], u32 first_channel,
                             const Element* bias) {
  constexpr int kAtOnce = kOffsetsPerLane > 8 ? 4 : kSlots;
  const u32 lane = thread_id() % 32, g = thread_id() / 32;
#pragma unroll 1
  for (int first = 0; first < kSlots; first += kAtOnce) {
    Element held[kAtOnce][kOffsetsPerLane];
    WS_UNROLL for (int slot = 0; slot < kAtOnce; ++slot) {
      const u32 channel = first_channel + channel_of(first + slot, g);
      WS_UNROLL for (int i = 0; i < kOffsetsPerLane; ++i) {
        const bool is_bias = kShape.bias_is_term && 32 * i + lane == kK - 1;
        const Element* from =
            is_bias ? bias + channel : filter + (channel * p.k_table.channel_stride + offsets[i]);
        held[slot][i] =
            channel < p.wide.channels && (is_bias || offsets[i] != kPadding) ? *from : 0;
      }
    }
    WS_UNROLL for (int slot = 0; slot < kAtOnce; ++slot) {
      Element* row = to + (8 * (first + slot) + g) * (kFilterPitch / ELEMENT_BYTES);
      WS_UNROLL for (int i = 0; i < kOffsetsPerLane; ++i) {
        if (32 * i + lane < kK) row[32 * i + lane] = held[slot][i];
      }
    }
  }
}

WS_FUNCTION void multiply(WarpTile& accumulators, const FilterReader& filter, const Word* words,
                          u32 patch, const PatchKernelParams& p, u32 first_octet) {
  const u32 q = STRICT ? lane_in_group() : lane_group() / 2;
  u32 pixels[4];
  WS_UNROLL for (int n = 0; n < 4; ++n) {
    pixels[n] = patch + Octet(p, first_octet + octet_of(n, q)).patch +
                pixel_of(n, q, STRICT ? 0 : lane_group() % 2) * kPatch.pixel_bytes;
  }
  if constexpr (STRICT) {
    const auto add_four = [&](u32 depth, bool is_last) {
      float a[kSlots][4], b[4][4];
      filter.advanced(depth).load_floats(a);
      Word four[4];
      WS_UNROLL for (int d = 0; d < 4; ++d) four[d] = words[depth + d];
      WS_UNROLL for (int i = 0; i < 2; ++i) {
        WS_UNROLL for (int n = 0; n < 4; ++n) {
          WS_UNROLL for (int d = 0; d < 4; ++d) {
            const u32 bits = load_shared_element(pixels[n] + four[d].offsets +
                                                 pixel_of(0, 0, i) * kPatch.pixel_bytes);
            b[n][d] = bits_float(is_last ? bits & four[d].keep : bits);
          }
        }
        accumulators.add_floats(a, b, i);
      }
    };
    const u32 last = (p.k_table.count - 1) / 4 * 4;
#pragma unroll 1
    for (u32 depth = 0; depth < last; depth += 4) add_four(depth, false);
    add_four(last, true);
  } else {
    WS_UNROLL for (int step = 0; step < kShape.steps; ++step) {
      u32 a[kSlots][2], b[4][2];
      WS_UNROLL for (int h = 0; h < 2; ++h) {
        const Word word = words[8 * step + 4 * h + lane_in_group()];
        WS_UNROLL for (int n = 0; n < 4; ++n) {
          u32 bits[1];
          if constexpr (kShape.pairs || ELEMENT_IS_FP32) {
            load_shared(bits, pixels[n] + word.offsets);
          } else {
            bits[0] =
                gather_word(pixels[n] + (word.offsets & 0xFFFF), pixels[n] + (word.offsets >> 16));
          }
          b[n][h] =
              as_operand(kShape.pairs || step == kShape.steps - 1 ? bits[0] & word.keep : bits[0]);
          if (kShape.bias_is_term && step == kShape.steps - 1 && h == 1) {
            b[n][h] |= lane_in_group() == 3 ? (ELEMENT_IS_BF16 ? 0x3F80 : 0x3C00) << 16 : 0;
          }
        }
      }
      filter.advanced(step * kStepK).load_words(a);
      accumulators.add_words(a, b);
    }
  }
}

// The moments of a lane's channels, of which each warp keeps to one block.
struct LaneMoments {
  RunningStatistics of_slot[kSlots];
  u32 count;
};

// Where rows are not whole vectors, a lane's own stores would each touch a sector of their own. So
// a slot's sums pass through the warp's scratch, and each lane then has one pixel of every channel.
WS_FUNCTION void store_by_pixel(WarpTile& accumulators, Element* wide, const PatchKernelParams& p,
                                const PixelTile& tile, u32 first_octet, u32 first_channel,
                                Epilogue epilogue, float* scratch) {
  const u32 lane = thread_id() % 32, q = lane_in_group();
  const Octet octet(p, first_octet + lane / 8);
  const bool inside = static_cast<i32>(lane % 8) < octet.inside(tile);
  const i32 offset = tile.wide_offset + octet.wide + lane % 8 * p.wide.column_stride;
  WS_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
    __syncwarp();
    WS_UNROLL for (int column = 0; column < 8; ++column) {
      const u32 pixel = 8 * octet_of(column / 2, q) + pixel_of(column / 2, q, column % 2);
      scratch[lane_group() * kScratchPitch + pixel] = accumulators.at(slot, column / 2, column % 2);
    }
    __syncwarp();
    WS_UNROLL for (int g = 0; g < 8; ++g) {
      const u32 channel = first_channel + channel_of(slot, g);
      float value = scratch[g * kScratchPitch + lane];
      if (inside && channel < p.wide.channels) {
        finish_scaled_vector(epilogue, wide, offset + channel * p.wide.channel_stride, channel, 0,
                             &value, 1);
      }
    }
  }
}

// `terms` has the scale and the shift of each of the block's channels.
WS_FUNCTION void apply_terms(WarpTile& accumulators, const float2* terms) {
  WS_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
    const float2 own = terms[channel_of(slot, lane_group())];
    WS_UNROLL for (int column = 0; column < 8; ++column) {
      float& sum = accumulators.at(slot, column / 2, column % 2);
      sum = scaled({own.x, own.y}, sum);
    }
  }
}

WS_FUNCTION void store(WarpTile& accumulators, Element* wide, const PatchKernelParams& p,
                       const PixelTile& tile, u32 first_octet, u32 first_channel, Epilogue epilogue,
                       const float2* terms, LaneMoments& moments, float* scratch) {
  constexpr int kCount = kShape.stores == kVectors ? kVector : 1;
  constexpr int kChannels = kShape.channels_last ? kCount : 1, kPixels = kCount / kChannels;
  const u32 q = lane_in_group();
  if constexpr (EPILOGUE && !kShape.bias_is_term) apply_terms(accumulators, terms);
  if constexpr (kTransposes) {
    return store_by_pixel(accumulators, wide, p, tile, first_octet, first_channel, epilogue,
                          scratch);
  }
  WS_UNROLL for (int column = 0; column < 8; column += kPixels) {
    const Octet octet(p, first_octet + octet_of(column / 2, q));
    const i32 pixel = pixel_of(column / 2, q, column % 2);
    if (pixel >= octet.inside(tile)) continue;
    const i32 offset = tile.wide_offset + octet.wide + pixel * p.wide.column_stride;
    WS_UNROLL for (int slot = 0; slot < kSlots; slot += kChannels) {
      const u32 channel = first_channel + channel_of(slot, lane_group());
      if (channel >= p.wide.channels) continue;
      float values[kCount];
      WS_UNROLL for (int v = 0; v < kCount; ++v) {
        values[v] = kShape.channels_last
                        ? accumulators.at(slot + v, column / 2, column % 2)
                        : accumulators.at(slot, (column + v) / 2, (column + v) % 2);
      }
      finish_scaled_vector(epilogue, wide, offset + channel * p.wide.channel_stride, channel,
                           kShape.channels_last, values, kCount);
      if constexpr (STATISTICS_ARE_MOMENTS) {
        round_elements(values, kCount);
        WS_UNROLL for (int v = 0; v < kCount; ++v) {
          RunningStatistics& own = moments.of_slot[slot + v % kChannels];
          if (v < kChannels && moments.count == 0) own.origin = values[v];
          add_element(&own, values[v], 0);
        }
      }
    }
    moments.count += kPixels;
  }
}

// Merges the lanes' moments into the block's one partial for each channel.
WS_FUNCTION void write_moments(const LaneMoments& moments, Partial* of_warps, float* partials,
                               const PatchKernelParams& p, u32 first_channel) {
  block_barrier();
  WS_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
    // Over the two bits of a lane's number that make lane_in_group().
    const Partial own = merged_with_lane(
        merged_with_lane(partial_of(moments.of_slot[slot], moments.count), 1), STRICT ? 4 : 2);
    if (lane_in_group() == 0)
      of_warps[thread_id() / 32 * kShape.channels + channel_of(slot, lane_group())] = own;
  }
  block_barrier();
  const u32 channels = p.channel_blocks.value * kShape.channels;
  for (u32 i = thread_id(); i < min(channels, p.wide.channels - first_channel);
       i += kPatchThreads) {
    Partial total{};
    for (u32 at = i; at < kWarps * kShape.channels; at += channels)
      total = merged(total, of_warps[at]);
    store_partial(partials, block_z() * grid_x() + block_x(), p.wide.channels, first_channel + i,
                  total);
  }
}

// A layer of the grid has all the tiles, or one image's if the moments are kept for each.
WS_KERNEL(kPatchThreads, 2)
expand(MADE_OPERAND_PARAMETERS const Element* thin, const Element* filter, Element* wide,
       float* partials, const __grid_constant__ PatchKernelParams p, EPILOGUE_PARAMETERS) {
  // The words, the channels' terms, the warps' scratch, the filter's blocks, then two patches.
  extern __shared__ __align__(16) Word words[];
  const u32 blocks = p.channel_blocks.value;
  auto* terms = reinterpret_cast<float2*>(words + 8 * kShape.steps);
  auto* scratches = reinterpret_cast<float*>(terms + blocks * kShape.channels);
  float* scratch = scratches + thread_id() / 32 * 8 * kScratchPitch;
  auto* filters = reinterpret_cast<Element*>(scratches + kTransposes * kWarps * 8 * kScratchPitch);
  const u32 patches = shared_address(filters) + blocks * kFilterBytes;
  const u32 first_tile = block_z() * p.tiles.count + block_x(),
            end_tile = (block_z() + 1) * p.tiles.count;
  const u32 first_channel = block_y() * blocks * kShape.channels;
  if (thread_id() == 0 && block_y() + block_z() == 0) {
    prefetch_piece(thin, p.thin_prefetch);
    prefetch_piece(filter, p.other_prefetch);
  }
  for (u32 i = thread_id(); i < 8 * kShape.steps; i += kPatchThreads)
    words[i] = make_word(p.k_table, i * kPerWord);
  i32 offsets[kOffsetsPerLane];
  WS_UNROLL for (int i = 0; i < kOffsetsPerLane; ++i) offsets[i] =
      p.k_table.filter[32 * i + thread_id() % 32];

  const Maker maker = MADE_OPERAND_FIELDS;
  if (block_y() + block_z() == 0) write_made_operand(&maker, kPatchThreads);
  wait_for_earlier_kernels();
  let_later_kernels_start();
  copy_patch(patches, thin, p, PixelTile(p, first_tile), maker);
  commit_copies();
  const Epilogue epilogue = EPILOGUE_OF_KERNEL;
  for (u32 i = thread_id(); EPILOGUE && !kShape.bias_is_term && i < blocks * kShape.channels;
       i += kPatchThreads) {
    const ChannelTerms own =
        channel_terms(epilogue, min(first_channel + i, p.wide.channels - 1), 0);
    terms[i] = {own.scale, own.shift};
  }
#pragma unroll 1
  for (u32 block = 0; block < blocks; ++block) {
    copy_filter(filters + block * (kFilterBytes / ELEMENT_BYTES), filter, p, offsets,
                first_channel + block * kShape.channels,
                static_cast<const Element*>(epilogue.bias));
  }

  const FilterReader reader(shared_address(filters), 0);
  const u32 warps = STATISTICS_ARE_MOMENTS ? kWarps / blocks * blocks : kWarps;
  LaneMoments moments{};
  u32 stage = 0;
  for (u32 number = first_tile; number < end_tile; number += grid_x(), stage ^= 1) {
    wait_for_copies();
    block_barrier();
    if (number + grid_x() < end_tile) {
      copy_patch(patches + (stage ^ 1) * p.patch.bytes, thin, p, PixelTile(p, number + grid_x()),
                 maker);
      commit_copies();
    }
    const PixelTile tile(p, number);
    const u32 strips = (tile.rows * p.tiles.octets.value + 3) / 4, jobs = strips * blocks;
    for (u32 job = thread_id() / 32; thread_id() / 32 < warps && job < jobs; job += warps) {
      // Where strips share sectors, neighbouring warps write them at about the same time.
      const u32 block = kTransposes ? job / strips : job - divide(job, p.channel_blocks) * blocks;
      const u32 strip = kTransposes ? job % strips : divide(job, p.channel_blocks);
      WarpTile accumulators;

      multiply(accumulators, reader.moved(block * kFilterBytes), words,
               patches + stage * p.patch.bytes, p, 4 * strip);
      store(accumulators, wide, p, tile, 4 * strip, first_channel + block * kShape.channels,
            epilogue, terms + block * kShape.channels, moments, scratch);
    }
  }
  if constexpr (STATISTICS_ARE_MOMENTS)
    write_moments(moments, reinterpret_cast<Partial*>(words), partials, p, first_channel);
}

}  // namespace warpsmith::conv::few_channels
