// Compiled with floating-point contraction, so that the product's loop uses fused multiply-adds.
#include "sim/ptx/exec/tensor_core.hpp"

#include <algorithm>
#include <utility>

#include "sim/core/lane_masks.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr int kPanel = 8;  // Columns.

// Register 2h + e of a panel holds, in lane 4g + q, row g + 8h of column 2q + e.
template <int kWidth>
void multiply_fast(const Warp& warp, const TileProduct& p) {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef float Vector __attribute__((vector_size(kWidth * sizeof(float))));
  for (int panel = 0; panel < p.columns / kPanel; ++panel) {
    alignas(64) float sums[kPanel][kTileRows];
    for (int row = 0; row < kTileRows; row += kWidth) {
      Vector partial[kPanel] = {};
      const float* b = p.b + panel * kPanel * p.column_stride;
      for (int k = 0; k < p.depth; ++k, b += p.depth_stride) {
        Vector a;
        std::memcpy(&a, p.a + k * kTileRows + row, sizeof(a));
        for (int n = 0; n < kPanel; ++n) partial[n] += a * b[n * p.column_stride];
      }
      for (int n = 0; n < kPanel; ++n) std::memcpy(&sums[n][row], &partial[n], sizeof(Vector));
    }
    alignas(64) float fragments[2][2 * kLanes];
    for (int e = 0; e < 2; ++e) {
#pragma GCC unroll 1
      for (int row = 0; row < kTileRows; ++row) {
        for (int q = 0; q < 4; ++q) fragments[e][4 * row + q] = sums[2 * q + e][row];
      }
    }
    alignas(64) float results[4][kLanes];
    for (int i = 0; i < 4; ++i) {
      const float* c = warp.values<float>(p.c != nullptr ? p.c[4 * panel + i] : Operand{});
      for (int lane = 0; lane < kLanes; ++lane) {
        results[i][lane] = canonical(c[lane] + fragments[i % 2][i / 2 * kLanes + lane]);
      }
    }
    for (int i = 0; i < 4; ++i)
      std::memcpy(warp.values<float>(p.d[4 * panel + i]), results[i], sizeof(results[i]));
  }
}

// Every term is cut to two bits below the last place of the largest, and the sum is cut again.
float sum_exactly(const TileProduct& p, int row, int column, float c) {
  constexpr int kLowestExponent = -133;
  const auto exponent = [](float value, int least) { return std::max(std::ilogb(value), least); };
  const int least = p.input == Type::kF16 ? -14 : -126;
  double terms[kMaxTileDepth + 1];
  double plain = terms[p.depth] = c;
  int top = c != 0 && std::isfinite(c) ? exponent(c, -126) : kLowestExponent;
  for (int k = 0; k < p.depth; ++k) {
    const float a = p.a[k * kTileRows + row];
    const float b = p.b[column * p.column_stride + k * p.depth_stride];
    terms[k] = double{a} * b;
    plain += terms[k];
    if (terms[k] != 0 && std::isfinite(terms[k]))
      top = std::max(top, exponent(a, least) + exponent(b, least));
  }
  if (!std::isfinite(plain)) return canonical(static_cast<float>(plain));
  const double scale = std::ldexp(1.0, 25 - top);
  s64 units = 0;
  for (int k = 0; k <= p.depth; ++k) units += static_cast<s64>(terms[k] * scale);
  const double sum = static_cast<double>(units) / scale;
  auto result = static_cast<float>(sum);
  if (std::abs(sum) < 0x1p128 && std::abs(double{result}) > std::abs(sum))
    result = std::nextafter(result, 0.0F);
  return result == 0 ? 0.0F : result;
}

void multiply_exactly(const Warp& warp, const TileProduct& p) {
  for (int panel = 0; panel < p.columns / kPanel; ++panel) {
    float results[4][kLanes];
    for (int i = 0; i < 4; ++i) {
      const float* c = warp.values<float>(p.c != nullptr ? p.c[4 * panel + i] : Operand{});
      for (int lane = 0; lane < kLanes; ++lane) {
        results[i][lane] =
            sum_exactly(p, lane / 4 + i / 2 * 8, panel * kPanel + lane % 4 * 2 + i % 2, c[lane]);
      }
    }
    for (int i = 0; i < 4; ++i)
      std::memcpy(warp.values<float>(p.d[4 * panel + i]), results[i], sizeof(results[i]));
  }
}

void widen_plainly(Type input, const void* from, float* to, int count) {
  const auto* halves = static_cast<const u16*>(from);
  const auto* words = static_cast<const u32*>(from);
  if (input == Type::kTf32) {
    for (int i = 0; i < count; ++i) to[i] = std::bit_cast<float>(words[i] & 0xFFFFE000);
  } else if (input == Type::kBf16) {
    for (int i = 0; i < count; ++i) to[i] = Bf16::widen(halves[i]);
  } else {
    for (int i = 0; i < count; ++i) to[i] = Fp16::widen(halves[i]);
  }
}

// Each riffle rotates the bits of an element's index by one.
template <int kCount>
void riffle_four_times(float* tile) {
  alignas(64) float spare[kCount];
  const auto riffle = [](const float* __restrict from, float* __restrict to) {
    for (int i = 0; i < kCount / 2; ++i) {
      to[2 * i] = from[i];
      to[2 * i + 1] = from[kCount / 2 + i];
    }
  };
  for (int pass = 0; pass < 2; ++pass) {
    riffle(tile, spare);
    riffle(spare, tile);
  }
}

void transpose_plainly(float* tile, int depth) {
  if (depth == 16) return riffle_four_times<kTileRows * 16>(tile);
  return depth == 8 ? riffle_four_times<kTileRows * 8>(tile)
                    : riffle_four_times<kTileRows * 4>(tile);
}

#if defined(__x86_64__)
[[WARPSMITH_AVX2]] void widen_fp16_avx2(const void* from, float* to, int count) {
  for (int i = 0; i < count; i += 8) {
    _mm256_storeu_ps(to + i,
                     _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from) + i / 8)));
  }
}

[[WARPSMITH_AVX512]] void widen_fp16_avx512(const void* from, float* to, int count) {
  for (int i = 0; i < count; i += 16) {
    const __m256i halves = _mm256_loadu_si256(static_cast<const __m256i*>(from) + i / 16);
    _mm512_storeu_ps(to + i, _mm512_maskz_cvtph_ps(0xFFFF, halves));
  }
}

// The low or high element of each of 16 lanes.
template <Type kInput>
[[WARPSMITH_AVX512, gnu::always_inline]] inline __m512 widen_lanes(__m512i words, int high) {
  if constexpr (kInput == Type::kF16) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(_mm512_srli_epi32(words, 16 * high)));
  }
  const u32 kept = kInput == Type::kTf32 ? 0xFFFFE000 : 0xFFFF0000;
  if (kInput == Type::kBf16 && high == 0) return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
  return _mm512_castsi512_ps(_mm512_and_si512(words, _mm512_set1_epi32(static_cast<int>(kept))));
}

// The sums stay as the fragments lie: a vector is four rows by every other column. They are those
// of multiply_fast(), in the same order.
template <Type kInput>
[[WARPSMITH_AVX512]] void multiply_in_place(const Warp& warp, const FragmentProduct& p) {
  constexpr int kPerLane = kInput == Type::kTf32 ? 1 : 2;
  __m512 sums[4][2] = {};  // By fours of rows, and by the parity of columns.
  for (int chunk = 0; chunk < p.chunks; ++chunk) {
    __m512 a[kPerLane][4];
    __m512 b[kPerLane][2];
    for (int e = 0; e < kPerLane; ++e) {
      for (int rows = 0; rows < 4; ++rows) {
        const auto* held = warp.values<__m512i>(p.a[2 * chunk + rows / 2]);
        a[e][rows] = widen_lanes<kInput>(held[rows % 2], e);
      }
      for (int half = 0; half < 2; ++half)
        b[e][half] = widen_lanes<kInput>(warp.values<__m512i>(p.b[chunk])[half], e);
    }
#pragma GCC unroll 8
    for (int k = 0; k < 4 * kPerLane; ++k) {
      const int q = k / kPerLane;
      const int e = k % kPerLane;
      __m512 columns[2];
      for (int odd = 0; odd < 2; ++odd) {
        const int lane = 4 * odd + q;
        const __m512i lanes = _mm512_setr4_epi32(lane, lane + 8, lane + 16, lane + 24);
        columns[odd] = _mm512_permutex2var_ps(b[e][0], lanes, b[e][1]);
      }
      for (int rows = 0; rows < 4; ++rows) {
        const __m512 row = _mm512_permutevar_ps(a[e][rows], _mm512_set1_epi32(q));
        for (int odd = 0; odd < 2; ++odd)
          sums[rows][odd] = _mm512_fmadd_ps(row, columns[odd], sums[rows][odd]);
      }
    }
  }
  __m512 results[4][2];
  for (int i = 0; i < 4; ++i) {
    for (int half = 0; half < 2; ++half) {
      const __m512 total = warp.values<__m512>(p.c[i])[half] + sums[i / 2 * 2 + half][i % 2];
      results[i][half] = _mm512_mask_mov_ps(total, _mm512_cmpunord_ps_mask(total, total),
                                            _mm512_set1_ps(canonical(NAN)));
    }
  }
  for (int i = 0; i < 4; ++i) {
    for (int half = 0; half < 2; ++half) warp.values<__m512>(p.d[i])[half] = results[i][half];
  }
}
#endif

const HostIsa kIsa = host_isa();
const auto kWiden = vectorized<widen_plainly>();
const auto kTranspose = vectorized<transpose_plainly>();

}  // namespace

void multiply_tile(const Warp& warp, const TileProduct& product) {
  if (warp.grid().options.exact_tensor_cores) return multiply_exactly(warp, product);
#if defined(__x86_64__)
  if (kIsa == HostIsa::kAvx512) return Vectorized<multiply_fast<16>>::avx512(warp, product);
  if (kIsa == HostIsa::kAvx2) return Vectorized<multiply_fast<8>>::avx2(warp, product);
#endif
  multiply_fast<4>(warp, product);
}

void multiply_fragments(const Warp& warp, const FragmentProduct& product) {
  const auto& [input, chunks, a_registers, b_registers, c, d] = product;
#if defined(__x86_64__)
  if (kIsa == HostIsa::kAvx512 && !warp.grid().options.exact_tensor_cores) {
    if (input == Type::kF16) return multiply_in_place<Type::kF16>(warp, product);
    if (input == Type::kBf16) return multiply_in_place<Type::kBf16>(warp, product);
    return multiply_in_place<Type::kTf32>(warp, product);
  }
#endif
  const int depth = chunks * (input == Type::kTf32 ? 4 : 8);
  alignas(64) float a[kTileRows * kMaxTileDepth];
  alignas(64) std::byte rows[kTileRows * 32];
  gather_a_fragment(warp, chunks, a_registers, rows);
  widen_elements(input, rows, a, kTileRows * depth);
  transpose_tile(a, depth);
  // Register j of B holds 16 bytes of each column.
  alignas(64) u32 columns[2 * kLanes];
  for (int j = 0; j < chunks; ++j) {
    const u32* from = warp.values<u32>(b_registers[j]);
    for (int n = 0; n < 8; ++n) std::memcpy(&columns[(n * chunks + j) * 4], from + 4 * n, 16);
  }
  alignas(64) float b[8 * kMaxTileDepth];
  widen_elements(input, columns, b, 8 * depth);
  multiply_tile(warp, {input, depth, 8, a, b, depth, 1, c, d});
}

void widen_elements(Type input, const void* from, float* to, int count) {
#if defined(__x86_64__)
  if (input == Type::kF16 && kIsa == HostIsa::kAvx512) return widen_fp16_avx512(from, to, count);
  if (input == Type::kF16 && kIsa == HostIsa::kAvx2) return widen_fp16_avx2(from, to, count);
#endif
  kWiden(input, from, to, count);
}

void transpose_tile(float* tile, int depth) { kTranspose(tile, depth); }

// Register j holds 16 bytes of each of rows 8 (j % 2) on, from byte 16 (j / 2) of the row.
void gather_a_fragment(const Warp& warp, int chunks, const Operand* registers, std::byte* rows) {
  for (int j = 0; j < 2 * chunks; ++j) {
    const u32* from = warp.values<u32>(registers[j]);
    for (int g = 0; g < 8; ++g)
      std::memcpy(rows + ((j % 2 * 8 + g) * chunks + j / 2) * 16, from + 4 * g, 16);
  }
}

}  // namespace warpsmith::sim::ptx
