#include "sim/ptx/exec/instructions/shared_load.hpp"

#include "sim/core/simd.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/warp.hpp"

#if defined(__x86_64__)
// GCC 12 warns about the undefined vectors in its own header.
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#endif

namespace warpsmith::sim::ptx {

#if defined(__x86_64__)
namespace {

// Each half of the warp's distances from the start of an array.
struct Offsets {
  const std::byte* array;
  __m512i half[2];
};

[[WARPSMITH_AVX512, gnu::noinline]] void tell_observer(Warp& warp, const Instruction& in,
                                                       u64 origin, u32 bytes) {
  const u32* base = warp.values<u32>(in.op[0]);
  alignas(64) u64 host[kLanes];
  for (int lane = 0; lane < kLanes; ++lane)
    host[lane] = origin + static_cast<u32>(base[lane] + in.offset);
  warp.observer->on_access(
      {warp.actor(in), AccessKind::kRead, {Space::kShared, &warp.block}, host, bytes});
}

// False unless the whole warp reads, aligned, within the array that the instruction last touched.
template <u32 kBytes>
[[WARPSMITH_AVX512, gnu::always_inline]] inline bool find_offsets(Warp& warp, const Instruction& in,
                                                                  Offsets& offsets) {
  const Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(in)];
  if (warp.active != kAllLanes || array.bytes < kBytes || array.address % kBytes != 0) return false;
  const u32* base = warp.values<u32>(in.op[0]);
  const __m512i shift = _mm512_set1_epi32(
      static_cast<int>(in.offset - array.address - warp.fixed_values().shared_window[0]));
  offsets.array = warp.shared + array.packed;
  offsets.half[0] = _mm512_add_epi32(_mm512_load_si512(base), shift);
  offsets.half[1] = _mm512_add_epi32(_mm512_load_si512(base + 16), shift);
  // Rotating the low bits to the top makes a misaligned offset a huge one.
  constexpr int kLowBits = std::countr_zero(kBytes);
  const __m512i farthest = _mm512_max_epu32(_mm512_ror_epi32(offsets.half[0], kLowBits),
                                            _mm512_ror_epi32(offsets.half[1], kLowBits));
  return _mm512_cmpge_epu32_mask(farthest,
                                 _mm512_set1_epi32(static_cast<int>(array.bytes / kBytes))) == 0;
}

// Out of line, which keeps a call out of the unobserved path.
template <u32 kBytes, Handler kLoad, const Handler& kGeneral>
[[WARPSMITH_AVX512, gnu::noinline]] void load_observed(Warp& warp, const Instruction& in) {
  Offsets offsets;
  if (!find_offsets<kBytes>(warp, in, offsets)) return kGeneral(warp, in);
  const Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(in)];
  tell_observer(
      warp, in,
      reinterpret_cast<u64>(offsets.array) - array.address - warp.fixed_values().shared_window[0],
      kBytes);
  kLoad(warp, in);
}

template <u32 kBytes, Handler kLoad, const Handler& kGeneral>
[[WARPSMITH_AVX512]] void load(Warp& warp, const Instruction& in) {
  if (warp.observer != nullptr) return load_observed<kBytes, kLoad, kGeneral>(warp, in);
  kLoad(warp, in);
}

const Handler kGeneralWord = load_handler(Type::kB32, 1);
const Handler kGeneralFourWords = load_handler(Type::kB32, 4);

[[WARPSMITH_AVX512]] void load_word(Warp& warp, const Instruction& in) {
  Offsets offsets;
  if (!find_offsets<4>(warp, in, offsets)) return kGeneralWord(warp, in);
  u32* to = warp.values<u32>(in.op[1]);
  // Lanes that stay within 128 bytes of the first need only a permutation.
  const __m128i first = _mm512_castsi512_si128(offsets.half[0]);
  const __m512i low = _mm512_sub_epi32(offsets.half[0], _mm512_broadcastd_epi32(first));
  const __m512i high = _mm512_sub_epi32(offsets.half[1], _mm512_broadcastd_epi32(first));
  if (_mm512_test_epi32_mask(_mm512_or_si512(low, high), _mm512_set1_epi32(~127)) == 0) {
    const std::byte* line = offsets.array + _mm_cvtsi128_si32(first);
    const __m512i front = _mm512_loadu_si512(line);
    const __m512i back = _mm512_loadu_si512(line + 64);
    _mm512_store_si512(to, _mm512_permutex2var_epi32(front, _mm512_srli_epi32(low, 2), back));
    _mm512_store_si512(to + 16, _mm512_permutex2var_epi32(front, _mm512_srli_epi32(high, 2), back));
    return;
  }
  for (int h = 0; h < 2; ++h)
    _mm512_store_si512(to + 16 * h, _mm512_i32gather_epi32(offsets.half[h], offsets.array, 1));
}

[[WARPSMITH_AVX512]] void load_four_words(Warp& warp, const Instruction& in) {
  Offsets offsets;
  if (!find_offsets<16>(warp, in, offsets)) return kGeneralFourWords(warp, in);
  alignas(64) u32 within[kLanes];
  std::memcpy(within, offsets.half, sizeof(within));
  __m512 words[2][4];
  for (int h = 0; h < 2; ++h) {
    // rows[j] holds lanes j, 4 + j, 8 + j and 12 + j, so a 4x4 transpose in each quarter ends it.
    __m512 rows[4];
    for (int j = 0; j < 4; ++j) {
      const auto at = [&](int quarter) {
        return reinterpret_cast<const float*>(offsets.array + within[16 * h + 4 * quarter + j]);
      };
      rows[j] = _mm512_broadcast_f32x4(_mm_loadu_ps(at(0)));
      for (int q = 1; q < 4; ++q)
        rows[j] = _mm512_mask_broadcast_f32x4(rows[j], 0xF << 4 * q, _mm_loadu_ps(at(q)));
    }
    const __m512 low[] = {_mm512_unpacklo_ps(rows[0], rows[1]),
                          _mm512_unpacklo_ps(rows[2], rows[3])};
    const __m512 high[] = {_mm512_unpackhi_ps(rows[0], rows[1]),
                           _mm512_unpackhi_ps(rows[2], rows[3])};
    words[h][0] = _mm512_shuffle_ps(low[0], low[1], 0x44);
    words[h][1] = _mm512_shuffle_ps(low[0], low[1], 0xEE);
    words[h][2] = _mm512_shuffle_ps(high[0], high[1], 0x44);
    words[h][3] = _mm512_shuffle_ps(high[0], high[1], 0xEE);
  }
  for (int i = 0; i < 4; ++i) {
    float* to = warp.values<float>(in.op[1 + i]);
    _mm512_store_ps(to, words[0][i]);
    _mm512_store_ps(to + 16, words[1][i]);
  }
}

// Each eight lanes that stay within 32 bytes of their first need only a permutation.
[[WARPSMITH_AVX2]] void load_word_avx2(Warp& warp, const Instruction& in) {
  const Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(in)];
  if (warp.active != kAllLanes || warp.observer != nullptr || array.bytes < 4 ||
      array.address % 4 != 0)
    return kGeneralWord(warp, in);
  const auto* base = warp.values<__m256i>(in.op[0]);
  const __m256i shift = _mm256_set1_epi32(
      static_cast<int>(in.offset - array.address - warp.fixed_values().shared_window[0]));
  const __m256i last = _mm256_set1_epi32(static_cast<int>(array.bytes - 4));
  __m256i offsets[4];
  __m256i bad = _mm256_setzero_si256();
  for (int q = 0; q < 4; ++q) {
    offsets[q] = _mm256_add_epi32(base[q], shift);
    const __m256i beyond = _mm256_xor_si256(_mm256_max_epu32(offsets[q], last), last);
    bad = _mm256_or_si256(bad, _mm256_or_si256(beyond, _mm256_slli_epi32(offsets[q], 30)));
  }
  if (_mm256_testz_si256(bad, bad) == 0) return kGeneralWord(warp, in);
  const std::byte* start = warp.shared + array.packed;
  auto* to = warp.values<__m256i>(in.op[1]);
  for (int q = 0; q < 4; ++q) {
    const __m128i first = _mm256_castsi256_si128(offsets[q]);
    const __m256i apart = _mm256_sub_epi32(offsets[q], _mm256_broadcastd_epi32(first));
    if (_mm256_testz_si256(apart, _mm256_set1_epi32(~31)) != 0) {
      const auto* line = reinterpret_cast<const __m256i*>(start + _mm_cvtsi128_si32(first));
      to[q] = _mm256_permutevar8x32_epi32(_mm256_loadu_si256(line), _mm256_srli_epi32(apart, 2));
    } else {
      to[q] = _mm256_i32gather_epi32(reinterpret_cast<const int*>(start), offsets[q], 1);
    }
  }
}

}  // namespace
#endif

Handler shared_load_handler([[maybe_unused]] int count) {
#if defined(__x86_64__)
  if (host_isa() == HostIsa::kAvx2 && count == 1) return load_word_avx2;
  if (host_isa() == HostIsa::kAvx512) {
    if (count == 1) return load<4, load_word, kGeneralWord>;
    if (count == 4) return load<16, load_four_words, kGeneralFourWords>;
  }
#endif
  return nullptr;
}

}  // namespace warpsmith::sim::ptx
