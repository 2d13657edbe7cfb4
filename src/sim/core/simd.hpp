// Whole-warp loops are plain C++, compiled once for each vector extension and chosen at run time.
#pragma once

#include <array>
#include <cstring>

#include "sim/core/integers.hpp"

#if defined(__x86_64__)
#define WARPSMITH_AVX2 gnu::target("avx2,fma,f16c,bmi,bmi2,popcnt")
#define WARPSMITH_AVX512 \
  gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,f16c,bmi,bmi2,popcnt")
#endif

// A handler's result may be one of its sources, but only lane for lane.
#if defined(__clang__)
#define WARPSMITH_LANES_ARE_INDEPENDENT _Pragma("clang loop unroll(disable)")
#else
#define WARPSMITH_LANES_ARE_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace warpsmith::sim {

enum class HostIsa { kBaseline, kAvx2, kAvx512 };
// The best that this processor has, unless WARPSMITH_SIM_ISA asks for less.
HostIsa host_isa();

template <auto Body, class Signature = decltype(Body)>
struct Vectorized;

template <auto Body, class Result, class... Arguments>
struct Vectorized<Body, Result (*)(Arguments...)> {
#if defined(__x86_64__)
  [[WARPSMITH_AVX2, gnu::flatten]] static Result avx2(Arguments... arguments) {
    return Body(arguments...);
  }
  [[WARPSMITH_AVX512, gnu::flatten]] static Result avx512(Arguments... arguments) {
    return Body(arguments...);
  }
#endif
};

// `Body`, compiled for this processor.
template <auto Body>
decltype(Body) vectorized([[maybe_unused]] decltype(Body) baseline = Body) {
#if defined(__x86_64__)
  if (host_isa() == HostIsa::kAvx512) return &Vectorized<Body>::avx512;
  if (host_isa() == HostIsa::kAvx2) return &Vectorized<Body>::avx2;
#endif
  return baseline;
}

// A table, since vector code tests a mask faster against it than by shifting.
template <class T>
alignas(64) inline constexpr auto kLaneBit = [] {
  std::array<T, 8 * sizeof(T)> bits{};
  for (std::size_t lane = 0; lane < bits.size(); ++lane) bits[lane] = T{1} << lane;
  return bits;
}();

// As many lanes as the mask has bits.
template <class T>
inline void blend(T* __restrict to, const T* __restrict from, u32 lanes) {
  for (int lane = 0; lane < 32; ++lane) {
    const T kept = to[lane];
    const T fresh = from[lane];
    to[lane] = (lanes & kLaneBit<T>[lane]) != 0 ? fresh : kept;
  }
}

template <class T>
inline T read_as(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

}  // namespace warpsmith::sim
