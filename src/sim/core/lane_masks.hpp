// Vector code that depends on the extension, since compilers find no good form for it themselves.
#pragma once

#include "sim/core/simd.hpp"

#if defined(__x86_64__)
// GCC 12 warns about the undefined vectors in its own header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

namespace warpsmith::sim {

// As vectorized(), for a template: for_host([]<HostIsa kIsa>() { return &body<kIsa>; })
template <class Instantiate>
auto for_host(Instantiate instantiate) {
#if defined(__x86_64__)
  if (host_isa() == HostIsa::kAvx512) {
    return &Vectorized<Instantiate().template operator()<HostIsa::kAvx512>()>::avx512;
  }
  if (host_isa() == HostIsa::kAvx2) {
    return &Vectorized<Instantiate().template operator()<HostIsa::kAvx2>()>::avx2;
  }
#endif
  return instantiate.template operator()<HostIsa::kBaseline>();
}

// The signs of 32 words.
template <HostIsa>
u32 sign_bits(const s32* words) {
  u32 bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= kLaneBit<u32>[lane] & words[lane] >> 31;
  return bits;
}

// Each of 32 lanes takes the value of lane `sources[lane]`.
template <HostIsa>
void permute_lanes(u32* __restrict to, const u32* values, const s32* sources) {
  for (int lane = 0; lane < 32; ++lane) to[lane] = values[sources[lane]];
}

#if defined(__x86_64__)
template <>
[[WARPSMITH_AVX2]] inline u32 sign_bits<HostIsa::kAvx2>(const s32* words) {
  u32 bits = 0;
  for (int lane = 0; lane < 32; lane += 8) {
    const __m256 eight = _mm256_load_ps(reinterpret_cast<const float*>(words + lane));
    bits |= static_cast<u32>(_mm256_movemask_ps(eight)) << lane;
  }
  return bits;
}

template <>
[[WARPSMITH_AVX512]] inline u32 sign_bits<HostIsa::kAvx512>(const s32* words) {
  return _mm512_kunpackw(_mm512_movepi32_mask(_mm512_load_si512(words + 16)),
                         _mm512_movepi32_mask(_mm512_load_si512(words)));
}

template <>
[[WARPSMITH_AVX512]] inline void permute_lanes<HostIsa::kAvx512>(u32* __restrict to,
                                                                 const u32* values,
                                                                 const s32* sources) {
  const __m512i low = _mm512_load_si512(values);
  const __m512i high = _mm512_load_si512(values + 16);
  for (int lane = 0; lane < 32; lane += 16) {
    _mm512_store_si512(to + lane,
                       _mm512_permutex2var_epi32(low, _mm512_load_si512(sources + lane), high));
  }
}
#endif

// A bit for each of 32 lanes for which test(lane) holds.
template <HostIsa kIsa, class Test>
u32 lanes_where(const Test& test) {
  alignas(64) s32 outcomes[32];
  for (int lane = 0; lane < 32; ++lane) outcomes[lane] = test(lane) ? -1 : 0;
  return sign_bits<kIsa>(outcomes);
}

}  // namespace warpsmith::sim
