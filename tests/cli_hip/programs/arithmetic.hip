// Runs the same C++ on the host and on the device, over seeded values and corner cases. The
// compiler chooses the instructions, so this tests their meanings against the language's.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;
using f16 = _Float16;
template <class T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

constexpr int kCases = 4096;
int failures = 0, passes = 0;

// With `kUniform`, a wave takes one case, so that the scalar unit does the work.
template <bool kUniform, class T, class Function>
__global__ void apply(const T* __restrict__ in, T* __restrict__ out, Function function) {
  const int i = kUniform ? blockIdx.x : blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
}

template <class T>
constexpr bool kIsReal = std::is_floating_point_v<T> || std::is_same_v<T, f16>;

template <class T>
T draw(std::mt19937_64& random) {
  const u64 kind = random() % 8, shifted = random() >> random() % 64;
  const u64 bits = kind < 2 ? shifted : kind == 2 ? ~shifted : random();
  T value;
  std::memcpy(&value, &bits, sizeof value);
  if constexpr (kIsReal<T>) {
    constexpr double kCorners[] = {0.0,      -0.0,      1,   -1,  0.5,  2.5,
                                   INFINITY, -INFINITY, NAN, 3e9, 1e-40};
    if (kind == 3) return static_cast<T>(kCorners[random() % std::size(kCorners)]);
    if (value != value) return static_cast<T>(NAN);  // C leaves signalling ones open.
    if (kind >= 6) return static_cast<T>(std::normal_distribution<>(0, 10)(random));
  }
  return value;
}

template <class T>
bool agrees(T got, T want, double tolerance) {
  if constexpr (kIsReal<T>) {
    const double a = got, b = want, least = sizeof(T) == 4 ? 1e-37 : 1e-307;
    if (a != a || b != b) return a != a && b != b;
    if (tolerance > 0) return a == b || std::abs(a - b) <= tolerance * std::max(std::abs(b), least);
  }
  return std::memcmp(&got, &want, sizeof got) == 0;
}

template <class T, class Function>
void check(const char* text, Function function, double tolerance = 0) {
  std::mt19937_64 random(passes + failures);
  T *in, *out;
  hipMallocManaged(&in, 3 * kCases * sizeof(T));
  hipMallocManaged(&out, kCases * sizeof(T));
  for (int i = 0; i < 3 * kCases; ++i) in[i] = draw<T>(random);
  bool passed = true;
  const auto compare = [&](int count) {
    passed &= hipDeviceSynchronize() == hipSuccess;
    for (int i = 0; i < count && passed; ++i) {
      const T want = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
      if (agrees(out[i], want, tolerance)) continue;
      const auto bits = [](T value) {
        unsigned long long wide = 0;
        return std::memcpy(&wide, &value, sizeof value), wide;
      };
      std::printf("%s of %llx %llx %llx is %llx, not %llx\n", text, bits(in[3 * i]),
                  bits(in[3 * i + 1]), bits(in[3 * i + 2]), bits(out[i]), bits(want));
      passed = false;
    }
  };
  apply<false><<<kCases / 128, 128>>>(in, out, function);
  compare(kCases);
  if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    apply<true><<<256, 1>>>(in, out, function);
    compare(256);
  }
  ++(passed ? passes : failures);
  hipFree(in);
  hipFree(out);
}

#define NEAR(T, tolerance, ...)                                                                 \
  check<T>(                                                                                     \
      #T ": " #__VA_ARGS__, [] __host__ __device__(T a, T b, T c) -> T { return __VA_ARGS__; }, \
      tolerance)
#define SAME(T, ...) NEAR(T, 0, __VA_ARGS__)

template <class To, class From>
__host__ __device__ To as(From value) {
  return __builtin_bit_cast(To, value);
}
template <class T>
__host__ __device__ T least(T a, T b) {
  return __builtin_elementwise_min(a, b);
}
template <class T>
__host__ __device__ T most(T a, T b) {
  return __builtin_elementwise_max(a, b);
}

__host__ __device__ __attribute__((noinline)) u32 recurse(u32 depth, u32 seed) {
  u32 kept[5];
  for (u32 i = 0; i < 5; ++i) kept[(seed % 5 + i) % 5] = seed * i;
  return depth == 0 ? seed : recurse(depth - 1, seed * 3 + 1) ^ kept[seed / 8 % 5];
}

__host__ __device__ u32 pick(u32 a, u32 b, u32 c) {
  Vector<u32, 32> values;
#pragma unroll
  for (int i = 0; i < 32; ++i) values[i] = a * (i + 1);
  values[b % 32] = c;
  return values[c % 32] + values[(b + 1) % 32];
}

template <class U, class S>
void integers() {
  constexpr int kBits = 8 * sizeof(U);
  SAME(U, a + b - c);
  SAME(U, u64{a} * b + c);
  SAME(U, b != 0 ? a / b + c % b : 0);
  SAME(U, S(b) > 0 || S(b) < -1 ? U(S(a) / S(b)) + U(S(c) % S(b)) : 0);
  SAME(U, (u64{a} << b % kBits) ^ (a >> c % kBits) ^ (S(c) >> a % kBits));
  SAME(U, (a & b) | (~a & c));
  SAME(U, least(a, b) + U(most(S(b), S(c))));
  SAME(U, most(least(a, b), least(most(a, b), c)));
  SAME(U, (a < b) + 2 * (S(a) <= S(c)) + 4 * (b == c) + 8 * (S(b) > 5));
  SAME(U,
       __builtin_popcountg(a) + 100 * __builtin_clzg(b, kBits) + 10000 * __builtin_ctzg(c, kBits));
  SAME(U, U(a + b) < a ? ~U{0} : a + b);
  SAME(U, (a >> 3 & 0x1F) + (S(u64{b} << 2) >> 7));
}

template <class T>
void reals() {
  SAME(T, a + b);
  SAME(T, T(a * b) - c);
  SAME(T, a / b);
  SAME(T, -__builtin_elementwise_abs(a) * b);
  SAME(T, (a < b) + 2 * (a >= c) + 4 * !(b > c) + 8 * (a == c) + 16 * (b != b));
  SAME(T, __builtin_isinf(a) + 2 * __builtin_isnormal(b) + 4 * __builtin_isfinite(c));
  SAME(T, __builtin_elementwise_floor(a));
  SAME(T, __builtin_elementwise_ceil(a) - __builtin_elementwise_trunc(b));
  SAME(T, __builtin_elementwise_rint(a));
  SAME(T, a != a || b != b ? c : T(most(a, b) + T{0}));
  SAME(T, __builtin_elementwise_abs(a) < 30000 ? T(s32(a)) : b);
}

template <class T>
void functions() {
  constexpr double kUlps = sizeof(T) == 4 ? 5e-7 : 1e-15;
  SAME(T, std::fma(a, b, c));
  SAME(T, std::fmod(a, b));
  SAME(T, std::ldexp(a, std::abs(b) < 300 ? s32(b) : 3));
  SAME(T, std::abs(a) < 1e18 ? T(s64(a)) : T(u32(as<Vector<u8, sizeof(T)>>(b)[1])));
  NEAR(T, kUlps, std::sqrt(a));
  NEAR(T, kUlps, std::exp(a));
  NEAR(T, kUlps, std::log(a));
  NEAR(T, kUlps, std::sin(a));
  NEAR(T, kUlps, std::tanh(a));
  NEAR(T, kUlps, std::atan2(a, b));
  NEAR(T, kUlps, std::pow(a, b));
  NEAR(T, 2 * kUlps, std::erf(a));
}

// What has no twin on the host, against what it must give.
__global__ void across_lanes(int* wrong, int* counters) {
  __shared__ int local[4];
  __shared__ float real;
  const int lane = threadIdx.x % 64, value = 3 * lane + 1;
  const auto expect = [&](int line, bool holds) {
    if (!holds) atomicMax(wrong, line);
  };
#define EXPECT(...) expect(__LINE__, __VA_ARGS__)
  const auto of = [](int other) { return 3 * other + 1; };
  EXPECT(__shfl(value, 5) == of(5));
  EXPECT(__shfl_xor(value, 33) == of(lane ^ 33));
  EXPECT(__shfl_up(value, 2, 16) == of(lane % 16 < 2 ? lane : lane - 2));
  EXPECT(__ballot(lane % 3 == 0) == 0x9249249249249249);
  EXPECT(__lane_id() == lane && __builtin_amdgcn_readlane(value, 63) == of(63));
  EXPECT(__builtin_amdgcn_ds_permute(4 * (lane + 1), value) == of((lane + 63) % 64));
  EXPECT(__builtin_amdgcn_ds_swizzle(value, 0x041F) == of(lane ^ 1));
  EXPECT(__builtin_amdgcn_ds_swizzle(value, 0x801B) == of(lane ^ 3));
  EXPECT(__builtin_amdgcn_update_dpp(-1, value, 0x112, 0xF, 0xF, false) ==
         (lane % 16 < 2 ? -1 : of(lane - 2)));
  EXPECT(__builtin_amdgcn_update_dpp(-1, value, 0x101, 0xF, 0xF, true) ==
         (lane % 16 == 15 ? 0 : of(lane + 1)));
  EXPECT(__builtin_amdgcn_update_dpp(-1, value, 0x142, 0xA, 0xF, false) ==
         (lane / 16 % 2 == 1 ? of(lane / 16 * 16 - 1) : -1));
  EXPECT(__builtin_amdgcn_update_dpp(-1, value, 0x143, 0xC, 0x5, false) ==
         (lane >= 32 && lane / 4 % 2 == 0 ? of(31) : -1));
  if (lane >= 10) EXPECT(__builtin_amdgcn_readfirstlane(value) == of(10));
  if (threadIdx.x < 4) local[threadIdx.x] = real = 0;
  EXPECT(__syncthreads_count(lane < 7) == 14);
  atomicAdd(&local[0], value);
  atomicMax(&local[1], value);
  atomicAdd(&real, 0.5F);
  if (atomicCAS(&local[2], 0, 7) == 0) atomicAdd(&local[3], 1);
  __syncthreads();
  EXPECT(local[0] == 2 * 6112 && local[1] == of(63) && local[2] == 7 && local[3] == 1 &&
         real == 64);
  // A flat address, which is of LDS in some lanes only.
  int* volatile either = lane % 2 == 0 ? &local[2] : &counters[3];
  EXPECT(*either == (lane % 2 == 0 ? 7 : 0));
  atomicAdd(&counters[0], value);
  atomicInc(reinterpret_cast<unsigned*>(&counters[1]), 99);
  atomicAdd(reinterpret_cast<float*>(&counters[2]), 0.25F);
  atomicAdd(reinterpret_cast<double*>(&counters[4]), 1.5);
}

void check_across_lanes() {
  int* words;
  hipMallocManaged(&words, 8 * sizeof(int));
  std::memset(words, 0, 8 * sizeof(int));
  across_lanes<<<3, 128>>>(words + 7, words);
  const bool passed = hipDeviceSynchronize() == hipSuccess && words[7] == 0 &&
                      words[0] == 6 * 6112 && words[1] == 84 && as<float>(words[2]) == 96 &&
                      *reinterpret_cast<double*>(words + 4) == 576;
  if (!passed) std::printf("across lanes, at line %d\n", words[7]);
  ++(passed ? passes : failures);
  hipFree(words);
}

int main() {
  integers<u16, s16>();
  integers<u32, s32>();
  integers<u64, s64>();
  reals<f16>();
  reals<float>();
  reals<double>();
  functions<float>();
  functions<double>();
  using Shorts = Vector<s16, 2>;
  using Halves = Vector<f16, 2>;
  using Floats = Vector<float, 2>;
  SAME(u32, as<u32>(most(as<Shorts>(a), as<Shorts>(b).yx) - (as<Shorts>(c) >> 3)));
  SAME(u32, as<u32>(as<Vector<u8, 4>>(a).wxzy + as<Vector<u8, 4>>(b)));
  SAME(u32, __builtin_bswap32(a) + __builtin_bitreverse32(b) + __builtin_rotateleft32(c, a));
  SAME(u32, (a & 0xFFFFFF) * (b & 0xFFFFFF) + u32(s64{s32(a)} * s32(c) >> 32));
  SAME(u32, recurse(a % 6, b));
  SAME(u32, pick(a, b, c));
  SAME(float, [&] {
    const Halves pair = as<Halves>(a).yx * -as<Halves>(b);
    return float{pair.x} + 2.0F * pair.y;
  }());
  SAME(float, std::fma(float{as<Halves>(a).y}, float{as<Halves>(b).x}, c));
  SAME(float, f16(a));
  SAME(double, [&] {
    const Floats pair = as<Floats>(a).yx * as<Floats>(b) - as<Floats>(c);
    return double{pair.x} + 2.0 * pair.y;
  }());
  SAME(double, float(a));
  check_across_lanes();
  std::printf("%d passed, %d failed\n", passes, failures);
  return failures != 0;
}
