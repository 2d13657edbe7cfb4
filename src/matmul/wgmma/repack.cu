// Copies one or two tensors of any strides into the workspace, in layouts that TMA can read.
// Example options: -DELEMENT=bf16 -DCUTS=0
// Example options: -DELEMENT=fp32 -DCUTS=1
#include "matmul/wgmma/gather.cuh"
#include "matmul/wgmma/params.h"

using namespace warpsmith::mm::wgmma;

constexpr int kThreads = 2 * kRepackRows;
constexpr int kTileChannels = 128 / ELEMENT_BYTES;
constexpr int kThreadChannels = kTileChannels / 2;

#if ELEMENT_IS_FP32
using ElementBits = u32;
#else
using ElementBits = u16;
#endif

// The bf16 nearest to a finite value, as a float. It is never infinite, nor zero unless that is.
WS_FUNCTION float nearest_piece(float value) {
  const u32 bits = float_bits(value), size = bits & 0x7FFFFFFF;
  const u32 rounded = min(size + 0x8000, 0x7F7F0000u) & 0xFFFF0000;
  return bits_float((bits ^ size) | (size != 0 ? max(rounded, 0x10000u) : 0));
}

// The low, middle and high pieces of pieces.cuh. What is not finite goes into the low one, which
// meets only the other factor's high piece, so that an infinity gives what it would in fp32.
WS_FUNCTION void cut(float value, u32 (&pieces)[kFp32Pieces]) {
  const bool is_finite = fabsf(value) <= 0x1.FFFFFEp127f;
  const float high = is_finite ? nearest_piece(value) : value < 0 ? -1.0f : 1.0f;
  const float rest = (value - high) * 0x1p8f;
  const float middle = is_finite ? nearest_piece(rest) : 0;
  pieces[0] = float_bits((rest - middle) * 0x1p8f);
  pieces[1] = float_bits(middle);
  pieces[2] = float_bits(high);
}

// Four channels from `channel` on, into a row of the copy.
WS_FUNCTION void store_pieces(u16* row, const RepackParams& p, u32 channel, const u32 (&words)[4]) {
  u32 pieces[4][kFp32Pieces];
  WS_UNROLL for (int i = 0; i < 4; ++i) cut(bits_float(words[i]), pieces[i]);
  const u32 within = divmod(&channel, p.piece_channels);
  WS_UNROLL for (int i = 0; i < kFp32Pieces; ++i) {
    *reinterpret_cast<uint2*>(row + (kFp32Pieces * channel + i) * p.piece_channels.value +
                              within) = {__byte_perm(pieces[0][i], pieces[1][i], 0x7632),
                                         __byte_perm(pieces[2][i], pieces[3][i], 0x7632)};
  }
}

WS_FUNCTION void repack_tile(const Element* source, Element* copy, const RepackParams& p, u32 block,
                             u32 tile) {
  const u32 first_channel = divmod(&block, p.channel_tiles) * kTileChannels;
  const u32 first_row = block * kRepackRows;
  const u32 row = thread_id() % kRepackRows, half = thread_id() / kRepackRows;
  const u32 channel = first_channel + half * kThreadChannels;

  u32 group = channel;
  const u32 within = divmod(&group, p.group_pitch);
  i64 offset = (group * p.channels + within) * p.channel_stride;
  u32 rest = first_row + row;
  const i32 present = rest < p.rows && channel < p.padded_channels ? p.channels - within : 0;
  for (u32 d = 0; d < p.dims; ++d) offset += divmod(&rest, p.sizes[d]) * p.strides[d];
  Gathered<kThreadChannels, 1> gathered;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  gathered.load(source + offset, p.channel_stride, present);

  if (!p.channels_last) {
    auto* to = reinterpret_cast<ElementBits*>(copy) + channel * p.pitch + first_row + row;
    WS_UNROLL for (int i = 0; i < kThreadChannels; ++i) {
      if (i < present) to[i * p.pitch] = gathered.words[i];
    }
    return;
  }
  gathered.store<128, !CUTS>(tile, row * 128 + half * 64);
  block_barrier();
  WS_UNROLL for (u32 piece = thread_id(); piece < kRepackRows * 8; piece += kThreads) {
    u32 words[4];
    load_shared(words, tile + swizzle<128>(piece * 16));
    const u32 to_row = first_row + piece / 8;
    const u32 to_channel = first_channel + piece % 8 * kPieceChannels;
    if (to_row >= p.rows || to_channel >= p.padded_channels) continue;
    if constexpr (CUTS) {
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
