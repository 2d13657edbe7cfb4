// Narrow 1x1 and unpadded 1-D layers, whose time is their bytes. Both tensors move as they lie, in
// aligned vectors however ragged their rows or planes are, and single elements are picked out of
// shared memory and put back there. The filter stays there while a block walks over tiles.
// Example options: -DELEMENT=fp16 -DSTRICT=0 -DEPILOGUE=5 -DSHAPE=.channels=64,.pairs=0
#include "kernel/nvidia/async_copy.cuh"
#include "matmul/epilogue.h"
#include "matmul/mma/warp_product.cuh"
#include "ops/conv/solvers/few_channels/gather.cuh"
#include "ops/conv/solvers/few_channels/stream_params.h"

namespace warpsmith::conv::few_channels {

using namespace mm;

constexpr StreamShape kShape{SHAPE};
constexpr int kSlots = kShape.channels / 8;
constexpr u32 kVector = 16 / ELEMENT_BYTES, kPerWord = 4 / ELEMENT_BYTES;
constexpr u32 kFragmentBytes = 512;  // 16 channels by one step, in the order of the lanes.

using WarpTile = Accumulators<kSlots, 4>;

WS_FUNCTION u32 rounded_up(u32 value, u32 unit) { return (value + unit - 1) / unit * unit; }

struct Tile {
  __device__ __forceinline__ Tile(const StreamParams& p, u32 number, u32 first_channel) {
    const u32 index = divmod(&number, p.image_tiles), first = index * p.advance;
    pixels = min(p.advance + p.overlap, p.pixels - first);
    follows = p.overlap > 0 && index > 0;
    leads = p.overlap > 0 && index + 1 < p.image_tiles.value;
    source = number * p.source.image_stride + first * p.source.pixel_stride;
    result = number * p.result.image_stride + first * p.result.pixel_stride +
             first_channel * p.result.line_stride;
  }

  u32 source, result;  // Its first elements.
  u32 pixels;
  bool follows, leads;  // Another tile that overlaps it.
};

// Vectors at a line's ends bring some of its neighbours' elements, which no term reads.
WS_FUNCTION void copy_source(u32 to, const Element* source, const StreamParams& p, u32 first) {
  const Lines& lines = p.source;
#pragma unroll 2
  for (u32 i = thread_id(); i < lines.count * lines.vectors.value; i += kStreamThreads) {
    u32 line = i;
    const u32 vector = divmod(&line, lines.vectors);
    const u32 element = ((first + line * lines.line_stride) / kVector + vector) * kVector;
    const u32 place = (first % kVector * ELEMENT_BYTES + line * lines.line_bytes) / 16 + vector;
    const u32 left = p.source_elements - min(element, p.source_elements);
    copy_async_partial<16>(to + 16 * place, source + element, min(left, kVector) * ELEMENT_BYTES);
  }
  commit_copies();
}

// A warp stages whole fragments, and a lane the four words that it will read of each: two channels
// by two runs of terms.
WS_FUNCTION void stage_filter(u32 to, const Element* filter, const StreamParams& p,
                              u32 first_channel) {
  constexpr u32 kAtOnce = 2, kWarps = kStreamThreads / 32;
  const u32 count = p.channel_blocks.value * kShape.channels / 16 * p.steps.value;
#pragma unroll 1
  for (u32 start = thread_id() / 32; start < count; start += kAtOnce * kWarps) {
    Element weights[kAtOnce][4][kPerWord];
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      u32 block = min(start + i * kWarps, count - 1);
      const u32 step = divmod(&block, p.steps), row = first_channel + 16 * block + lane_group();
      WS_UNROLL for (u32 j = 0; j < 2 * kPerWord; ++j) {
        const u32 run = j / kPerWord;
        const u32 term = step * kStepK + (4 * run + lane_in_group()) * kPerWord + j % kPerWord;
        u32 channel = term;
        const u32 tap = divmod(&channel, p.taps);
        const i32 offset =
            p.origin + row * p.result_stride + channel * p.source_stride + tap * p.tap_stride;
        WS_UNROLL for (int half = 0; half < 2; ++half) {
          const bool exists = term < p.terms && row + 8 * half < p.result.channels;
          weights[i][2 * run + half][j % kPerWord] =
              exists ? filter[offset + 8 * half * p.result_stride] : 0;
        }
      }
    }
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      u32 words[4];
      WS_UNROLL for (int j = 0; j < 4; ++j) {
#if ELEMENT_IS_FP32
        words[j] = as_operand(float_bits(weights[i][j][0]));
#else
        words[j] = weights[i][j][0] | static_cast<u32>(weights[i][j][1]) << 16;
#endif
      }
      if (const u32 fragment = start + i * kWarps; fragment < count) {
        store_shared(to + fragment * kFragmentBytes + thread_id() % 32 * 16, words[0], words[1],
                     words[2], words[3]);
      }
    }
  }
}

// `pixel` is the address of the lane's first. Terms past the last read real data, and a zero weight
// would not cancel a NaN there.
WS_FUNCTION void multiply(WarpTile& accumulators, u32 fragments, const u16* offsets, u32 pixel,
                          const StreamParams& p) {
  const auto add_step = [&](u32 step, bool is_last) {
    u32 a[kSlots][2], b[4][2];
    WS_UNROLL for (int h = 0; h < 2; ++h) {
      const u32 term = step * kStepK + (4 * h + lane_in_group()) * kPerWord;
      const u32 low = offsets[term], high = offsets[term + kPerWord - 1];
      const u32 keep = term + kPerWord <= p.terms ? ~0u : term < p.terms ? 0xFFFF : 0;
      WS_UNROLL for (int n = 0; n < 4; ++n) {
        const u32 own = pixel + 8 * n * p.source.pixel_bytes;
        u32 bits[1];
        if constexpr (kShape.pairs) {
          load_shared(bits, own + low);
        } else {
          bits[0] = gather_word(own + low, own + high);
        }
        b[n][h] = as_operand(is_last ? bits[0] & keep : bits[0]);
      }
    }
    WS_UNROLL for (int m = 0; m < kSlots; m += 2) {
      u32 four[4];
      load_shared(four, fragments + (m / 2 * p.steps.value + step) * kFragmentBytes);
      WS_UNROLL for (int j = 0; j < 4; ++j) a[m + j % 2][j / 2] = four[j];
    }
    accumulators.add_words(a, b);
  };
#pragma unroll 2
  for (u32 step = 0; step + 1 < p.steps.value; ++step) add_step(step, false);
  add_step(p.steps.value - 1, true);
}

// `to` is the place of the job's first pixel and channel, and `channels` are left from there.
template <bool kInPairs>
WS_FUNCTION void stage_results(WarpTile& accumulators, char* to, const float2* terms, i32 channels,
                               const StreamParams& p, Epilogue epilogue) {
  to += 2 * lane_in_group() * p.result.pixel_bytes + lane_group() * p.result.channel_bytes;
  WS_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
    if (static_cast<i32>(8 * slot + lane_group()) >= channels) break;
    const float2 pair = EPILOGUE ? terms[8 * slot + lane_group()] : float2{};
    const ChannelTerms own{pair.x, pair.y};
    WS_UNROLL for (int n = 0; n < 4; ++n) {
      float values[2];
      WS_UNROLL for (int i = 0; i < 2; ++i) {
        values[i] = finished(epilogue, own, scaled(own, accumulators.at(slot, n, i)), 0, 0, true);
      }
      char* pixel = to + 8 * slot * p.result.channel_bytes + 8 * n * p.result.pixel_bytes;
      store_elements(reinterpret_cast<Element*>(pixel), values, kInPairs ? 2 : 1);
      if (!kInPairs)
        store_element(reinterpret_cast<Element*>(pixel + p.result.pixel_bytes), values[1]);
    }
  }
}

// `from` is the place of the tile's first element. A sector written in parts costs as much as
// several whole ones, so tiles that overlap share each line out by sectors.
WS_FUNCTION void write_results(Element* result, const char* from, const StreamParams& p,
                               const Tile& tile, u32 channels) {
  const Lines& lines = p.result;
  const u32 count = lines.kind == kLineIsPlane   ? channels
                    : lines.kind == kLineIsPixel ? tile.pixels
                                                 : 1;
  const u32 length = lines.kind == kLineIsPixel ? channels : tile.pixels * lines.pixel_stride;
  // A line starts at `start` of the result, and the tile writes it from `begin` to `end`.
  const auto for_each = [&](u32 total, auto split, auto move) {
#pragma unroll 2
    for (u32 i = thread_id(); i < total; i += kStreamThreads) {
      u32 line = i;
      const u32 index = split(line), start = tile.result + line * lines.line_stride;
      const auto* own = reinterpret_cast<const Element*>(from + line * lines.line_bytes);
      move(own, start, tile.follows ? rounded_up(start, 2 * kVector) : start,
           tile.leads ? rounded_up(start + p.advance, 2 * kVector) : start + length, index);
    }
  };
  for_each(
      count * lines.vectors.value, [&](u32& i) { return divmod(&i, lines.vectors); },
      [&](const Element* own, u32 start, u32 begin, u32 end, u32 vector) {
        const u32 at = rounded_up(begin, kVector) + vector * kVector;
        if (at + kVector > end) return;
        *reinterpret_cast<uint4*>(result + at) =
            *reinterpret_cast<const uint4*>(own + (at - start));
      });
  if (!p.has_ragged_lines || (tile.follows && tile.leads)) return;
  for_each(
      count * 2 * kVector,
      [](u32& i) {
        const u32 index = i % (2 * kVector);
        i /= 2 * kVector;
        return index;
      },
      [&](const Element* own, u32 start, u32 begin, u32 end, u32 index) {
        const u32 head = min(rounded_up(begin, kVector), end);
        const u32 tail = max(end / kVector * kVector, head);
        const u32 at = index < kVector ? begin + index : tail + index - kVector;
        if (at < (index < kVector ? head : end)) result[at] = own[at - start];
      });
}

WS_KERNEL(kStreamThreads, kSlots > 4 ? 2 : 3)
stream(const Element* __restrict__ source, const Element* __restrict__ filter, Element* result,
       const __grid_constant__ StreamParams p, EPILOGUE_PARAMETERS) {
  // Two stages of the source, the result, the filter, the channels' terms, and the terms' offsets.
  extern __shared__ __align__(128) char shared[];
  const u32 blocks = p.channel_blocks.value, first_channel = block_y() * blocks * kShape.channels;
  const u32 channels = min(blocks * kShape.channels, p.result.channels - first_channel);
  const u32 block_bytes = kSlots / 2 * p.steps.value * kFragmentBytes;
  char* results = shared + 2 * p.source.bytes;
  char* fragments = results + p.result.bytes;
  auto* terms = reinterpret_cast<float2*>(fragments + blocks * block_bytes);
  auto* offsets = reinterpret_cast<u16*>(terms + blocks * kShape.channels);
  if (thread_id() == 0 && block_y() == 0) {
    prefetch_piece(filter, p.filter_prefetch);
    prefetch_piece(source, p.source_prefetch);
  }
  for (u32 term = thread_id(); term < p.steps.value * kStepK; term += kStreamThreads) {
    u32 channel = term < p.terms ? term : 0;
    const u32 tap = divmod(&channel, p.taps);
    offsets[term] = channel * p.source.channel_bytes + tap * p.tap_bytes;
  }

  wait_for_earlier_kernels();
  let_later_kernels_start();
  copy_source(shared_address(shared), source, p, Tile(p, block_x(), 0).source);
  const Epilogue epilogue = EPILOGUE_OF_KERNEL;
  for (u32 i = thread_id(); EPILOGUE && i < channels; i += kStreamThreads) {
    const ChannelTerms own = channel_terms(epilogue, first_channel + i, 0);
    terms[i] = {own.scale, own.shift};
  }
  stage_filter(shared_address(fragments), filter, p, first_channel);

  u32 stage = 0;
  for (u32 number = block_x(); number < p.tiles; number += grid_x(), stage ^= p.source.bytes) {
    wait_for_copies();
    block_barrier();
    if (number + grid_x() < p.tiles) {
      copy_source(shared_address(shared) + (stage ^ p.source.bytes), source, p,
                  Tile(p, number + grid_x(), 0).source);
    }
    const Tile tile(p, number, first_channel);
    const u32 first_pixel = shared_address(shared) + stage + tile.source % kVector * ELEMENT_BYTES;
    char* first_result = results + tile.result % kVector * ELEMENT_BYTES;
    for (u32 job = thread_id() / 32; job < (tile.pixels + 31) / 32 * blocks;
         job += kStreamThreads / 32) {
      u32 strip = job;
      const u32 block = divmod(&strip, p.channel_blocks), channel = block * kShape.channels;
      WarpTile accumulators;
      multiply(accumulators,
               shared_address(fragments) + block * block_bytes + thread_id() % 32 * 16, offsets,
               first_pixel + (32 * strip + lane_group()) * p.source.pixel_bytes, p);
      char* to =
          first_result + 32 * strip * p.result.pixel_bytes + channel * p.result.channel_bytes;
      if (p.stores_pairs) {
        stage_results<true>(accumulators, to, terms + channel, channels - channel, p, epilogue);
      } else {
        stage_results<false>(accumulators, to, terms + channel, channels - channel, p, epilogue);
      }
    }
    block_barrier();
    write_results(result, first_result, p, tile, channels);
  }
}

}  // namespace warpsmith::conv::few_channels
