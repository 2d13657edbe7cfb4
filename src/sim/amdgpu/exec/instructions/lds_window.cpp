#include "sim/amdgpu/exec/instructions/lds_window.hpp"

#include "sim/amdgpu/decode/instruction.hpp"
#include "sim/core/simd.hpp"

#if defined(__x86_64__)
// GCC 12 warns about the undefined vectors in its own header.
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#endif

namespace warpsmith::sim::amdgpu {

#if defined(__x86_64__)
namespace {

constexpr int kGroup = 16;  // Lanes to a vector.

// A block's storage has room past its end for these loads.
[[WARPSMITH_AVX512, gnu::always_inline]] inline __m512i pick(const std::byte* window,
                                                             __m512i places) {
  return _mm512_permutex2var_epi32(_mm512_loadu_si512(window), places,
                                   _mm512_loadu_si512(window + 64));
}

template <int kWords>
[[WARPSMITH_AVX512, gnu::always_inline]] inline void read_group(const std::byte* lds,
                                                                __m512i offsets, u32* to) {
  const __m512i first = _mm512_broadcastd_epi32(_mm512_castsi512_si128(offsets));
  const __m512i places = _mm512_srli_epi32(_mm512_sub_epi32(offsets, first), 2);
  const std::byte* window = lds + _mm512_cvtsi512_si32(offsets);
  if (_mm512_test_epi32_mask(places, places) == 0) {
    for (int word = 0; word < kWords; ++word)
      _mm512_store_si512(to + word * kLanes, _mm512_set1_epi32(read_as<int>(window + 4 * word)));
  } else if (_mm512_cmpge_epu32_mask(places, _mm512_set1_epi32(64)) == 0) {
    const __mmask16 is_far = _mm512_test_epi32_mask(places, _mm512_set1_epi32(32));
    for (int word = 0; word < kWords; ++word) {
      __m512i values = pick(window + 4 * word, places);
      if (is_far != 0)
        values = _mm512_mask_mov_epi32(values, is_far, pick(window + 4 * word + 128, places));
      _mm512_store_si512(to + word * kLanes, values);
    }
  } else {
    alignas(64) u32 each[kGroup];
    _mm512_store_si512(each, offsets);
    for (int lane = 0; lane < kGroup; ++lane) {
      for (int word = 0; word < kWords; ++word)
        to[word * kLanes + lane] = read_as<u32>(lds + each[lane] + 4 * word);
    }
  }
}

template <int kWords>
[[WARPSMITH_AVX512]] bool read(const std::byte* lds, u32 bytes, const u32* addresses, u32 offset,
                               u32* to) {
  __m512i offsets[kLanes / kGroup];
  __m512i farthest = _mm512_setzero_si512();
  for (int group = 0; group < kLanes / kGroup; ++group) {
    offsets[group] = _mm512_add_epi32(_mm512_load_si512(addresses + group * kGroup),
                                      _mm512_set1_epi32(static_cast<int>(offset)));
    // Rotating the low bits to the top makes a misaligned offset a huge one.
    farthest = _mm512_max_epu32(farthest, _mm512_ror_epi32(offsets[group], 2));
  }
  if (bytes < 4 * kWords ||
      _mm512_cmpgt_epu32_mask(farthest, _mm512_set1_epi32(static_cast<int>(bytes / 4 - kWords))) !=
          0)
    return false;
  for (int group = 0; group < kLanes / kGroup; ++group)
    read_group<kWords>(lds, offsets[group], to + group * kGroup);
  return true;
}

}  // namespace
#endif

WindowRead window_read([[maybe_unused]] u32 words) {
#if defined(__x86_64__)
  constexpr WindowRead kReads[] = {read<1>, read<2>, read<3>, read<4>};
  if (host_isa() == HostIsa::kAvx512) return kReads[words - 1];
#endif
  return nullptr;
}

}  // namespace warpsmith::sim::amdgpu
