// Copies one or two tensors of any strides into the workspace, in layouts that TMA can read.
// Example options: -DELEMENT=bf16 -DCUTS=0
// Example options: -DELEMENT=fp32 -DCUTS=1
#include "kernel/warp.cuh"
#include "matmul/wgmma/gather.cuh"
#include "matmul/wgmma/params.h"

using namespace warpsmith::mm::wgmma;

constexpr bool kCuts = CUTS;  // Into the pieces of strict fp32.
constexpr int kThreads = 2 * kRepackRows;
constexpr int kTileChannels = 128 / ELEMENT_BYTES;
constexpr int kThreadChannels = kTileChannels / 2;

#if ELEMENT_IS_FP32
using ElementBits = u32;
#else
using ElementBits = u16;
#endif

// The pieces of pieces.cuh, as floats.
struct Pieces {
  float high, middle, low;

  // They are whole multiples of a unit, the value's eighth bit. Rounded to 16 bits the value is
  // 257 high - difference, and one high leaves a difference from -1 to 255. Neither high nor middle
  // is then above 256, and high is zero only if the value is.
  __device__ explicit Pieces(float value) {
    const u32 bits = float_bits(value), exponent = bits & 0x7F800000, sign = bits & 0x80000000;
    const i32 digits = (bits & 0x7FFFFF) | (exponent != 0 ? 0x800000 : 0);
    const float unit = bits_float(sign | max(exponent, 0x800000u)) * 0x1p-7f;
    const i32 least = digits != 0;
    const i32 rounded = min(max((digits + 0x7F + (digits >> 8 & 1)) >> 8, least), 0xFFFF);
    const i32 leading = max((rounded + 255) * 0xFF01u >> 24, u32(least));  // Over 257.
    high = unit * leading, middle = unit * (rounded - 256 * leading);
    low = unit * (digits - 256 * rounded);
    // Low meets only the other factor's high, so an infinity gives what it would in fp32.
    if (exponent == 0x7F800000) high = sign != 0 ? -1.0f : 1.0f, middle = 0, low = value + value;
  }

  __device__ float of_stage(int stage, bool of_rows) const {
    return stage == 3 ? high - middle : stage == 2 ? middle : (stage == 0) == of_rows ? high : low;
  }
};

// Four channels from `channel` on, into a row of the copy.
WS_FUNCTION void store_pieces(u16* row, const RepackParams& p, u32 channel, const u32 (&words)[4]) {
  const Pieces cut[]{Pieces(bits_float(words[0])), Pieces(bits_float(words[1])),
                     Pieces(bits_float(words[2])), Pieces(bits_float(words[3]))};
  const u32 within = divmod(&channel, p.piece_channels);
  const bool of_rows = p.pieces == kRowPieces;
  WS_UNROLL for (int stage = 0; stage < kColumnPieces; ++stage) {
    if (stage == kRowPieces && of_rows) break;
    const auto pair = [&](int i) {
      return __byte_perm(float_bits(cut[i].of_stage(stage, of_rows)),
                         float_bits(cut[i + 1].of_stage(stage, of_rows)), 0x7632);
    };
    *reinterpret_cast<uint2*>(row + (p.pieces * channel + stage) * p.piece_channels.value +
                              within) = {pair(0), pair(2)};
  }
}

// Of a row of the copy, in the source.
WS_FUNCTION i64 row_offset(const RepackParams& p, u32 row) {
  i64 offset = 0;
  for (u32 d = 0; d < p.dims; ++d) offset += divmod(&row, p.sizes[d]) * p.strides[d];
  return offset;
}

// A channel of the copy, in the source.
struct Channel {
  i64 offset;
  i32 present;  // Its group's, from this one on.

  __device__ Channel(const RepackParams& p, u32 channel) {
    u32 group = channel;
    const u32 within = divmod(&group, p.group_pitch);
    offset = (group * p.channels + within) * p.channel_stride;
    present = channel < p.padded_channels ? p.channels - within : 0;
  }
};

// For a source whose channels are adjacent. A warp takes 16 rows, and a lane one word of each.
WS_FUNCTION void load_along_channels(const Element* source, const RepackParams& p, u32 first_row,
                                     u32 first_channel, u32 tile) {
  constexpr int kRows = kRepackRows / (kThreads / 32), kInWord = 4 / ELEMENT_BYTES;
  const u32 top = warp_id() * kRows;
  const Channel channel(p, first_channel + lane_id() * kInWord);
  const i64 own_offset = row_offset(p, first_row + top + lane_id() % kRows);
  u32 elements[kRows][kInWord] = {};
  wait_for_earlier_kernels();
  let_later_kernels_start();
  WS_UNROLL for (int row = 0; row < kRows; ++row) {
    const Element* from =
        source + static_cast<i64>(from_lane<u64>(own_offset, row)) + channel.offset;
    WS_UNROLL for (int i = 0; i < kInWord; ++i) {
      load_if<ELEMENT_BYTES>(elements[row][i], from + i,
                             first_row + top + row < p.rows && i < channel.present);
    }
  }
  WS_UNROLL for (int row = 0; row < kRows; ++row) {
    const u32 first = elements[row][0], last = elements[row][kInWord - 1];
    const u32 word = !ELEMENT_IS_FP32 ? __byte_perm(first, last, 0x5410)
                     : kCuts          ? first
                                      : round_to_tf32(first);
    store_shared(tile + swizzle<128>((top + row) * 128 + 4 * lane_id()), word);
  }
}

WS_FUNCTION void repack_tile(const Element* source, Element* copy, const RepackParams& p, u32 block,
                             u32 tile) {
  const u32 first_channel = divmod(&block, p.channel_tiles) * kTileChannels;
  const u32 first_row = block * kRepackRows;
  if (p.channels_last && p.channel_stride == 1) {
    load_along_channels(source, p, first_row, first_channel, tile);
  } else {
    const u32 row = thread_id() % kRepackRows, half = thread_id() / kRepackRows;
    const u32 own_channel = first_channel + half * kThreadChannels;
    const Channel channel(p, own_channel);
    const i32 present = first_row + row < p.rows ? channel.present : 0;
    const Element* from = source + channel.offset + row_offset(p, first_row + row);
    Gathered<kThreadChannels, 1> gathered;
    wait_for_earlier_kernels();
    let_later_kernels_start();
    gathered.load(from, p.channel_stride, present);
    if (!p.channels_last) {
      auto* to = reinterpret_cast<ElementBits*>(copy) + own_channel * p.pitch + first_row + row;
      WS_UNROLL for (int i = 0; i < kThreadChannels; ++i) {
        if (i < present) to[i * p.pitch] = gathered.words[i];
      }
      return;
    }
    gathered.store<128, !kCuts>(tile, row * 128 + half * 64);
  }
  block_barrier();
  WS_UNROLL for (u32 piece = thread_id(); piece < kRepackRows * 8; piece += kThreads) {
    u32 words[4];
    load_shared(words, tile + swizzle<128>(piece * 16));
    const u32 to_row = first_row + piece / 8;
    const u32 to_channel = first_channel + piece % 8 * kPieceChannels;
    if (to_row >= p.rows || to_channel >= p.padded_channels) continue;
    if constexpr (kCuts) {
      store_pieces(reinterpret_cast<u16*>(copy) + to_row * p.pitch, p, to_channel, words);
    } else {
      *reinterpret_cast<uint4*>(copy + to_row * p.pitch + to_channel) = {words[0], words[1],
                                                                         words[2], words[3]};
    }
  }
}

WS_KERNEL(kThreads, 4)
hopper_repack(const Element* first_source, Element* first_copy,
              const __grid_constant__ RepackParams first, const Element* second_source,
              Element* second_copy, const __grid_constant__ RepackParams second) {
  __shared__ __align__(1024) u8 tile[kRepackRows * 128];
  const bool is_first = block_x() < first.blocks;
  repack_tile(is_first ? first_source : second_source, is_first ? first_copy : second_copy,
              is_first ? first : second, block_x() - (is_first ? 0 : first.blocks),
              shared_address(tile));
}
