#include "sim/ptx/exec/instructions/vector_access.hpp"

#include <algorithm>
#include <utility>

#include "sim/core/lane_masks.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {

#if defined(__x86_64__)
namespace {

#define WARPSMITH_INLINE_AVX512 WARPSMITH_AVX512, gnu::always_inline

constexpr Type bits_of(u32 bytes) {
  return bytes == 1 ? Type::kB8 : bytes == 2 ? Type::kB16 : bytes == 4 ? Type::kB32 : Type::kB64;
}

template <u32 kSize, int kCount>
[[gnu::noinline]] void load_generally(Warp& warp, const Instruction& in) {
  static const Handler kRun = load_handler(bits_of(kSize), kCount);
  kRun(warp, in);
}

template <u32 kSize, int kCount>
[[gnu::noinline]] void store_generally(Warp& warp, const Instruction& in) {
  static const Handler kRun = store_handler(bits_of(kSize), kCount);
  kRun(warp, in);
}

constexpr u64 kPlenty = ~u64{0};

// Where the lanes point: each half of the warp's distances from a host address.
struct Reach {
  __m512i half[2];
  std::byte* start;
  u64 readable;  // Bytes from `start` on.
};

[[WARPSMITH_INLINE_AVX512]] inline __m512i lane_numbers() {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

// Words 0, 2, 4, ... of a and b, or words 1, 3, 5, ...
[[WARPSMITH_INLINE_AVX512]] inline __m512i every_other(__m512i a, __m512i b, int first) {
  const __m512i even = _mm512_add_epi32(lane_numbers(), lane_numbers());
  return _mm512_permutex2var_epi32(a, _mm512_add_epi32(even, _mm512_set1_epi32(first)), b);
}

// The first eight words of a and b by turns, or the last eight.
[[WARPSMITH_INLINE_AVX512]] inline __m512i interleave(__m512i a, __m512i b, int half) {
  const __m512i front = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  return _mm512_permutex2var_epi32(a, _mm512_add_epi32(front, _mm512_set1_epi32(8 * half)), b);
}

// An instruction mostly moves on as it last did: to the next warp's rows, or the next trip's. The
// processor cannot see that, since one handler serves all instructions.
template <u32 kBytes>
[[WARPSMITH_INLINE_AVX512]] inline void prefetch_ahead(const Warp& warp, const Instruction& in,
                                                       const Reach& reach) {
  constexpr s64 kStepsAhead = 3;
  const s32 firsts[] = {_mm512_cvtsi512_si32(reach.half[0]), _mm512_cvtsi512_si32(reach.half[1])};
  const s64 step =
      s64{firsts[0]} - std::exchange(warp.worker->offsets[Worker::slot_of(in)], firsts[0]);
  for (const s32 first : firsts) {
    const u64 next = reinterpret_cast<u64>(reach.start) + first + kStepsAhead * step;
    for (u32 line = 0; line < std::max(kBytes / 4, 1U); ++line)
      __builtin_prefetch(reinterpret_cast<const void*>(next + line * sizeof(CacheLine)));
  }
}

template <Space kSpace, u32 kBytes>
[[WARPSMITH_INLINE_AVX512]] inline bool find_reach(const Warp& warp, const Instruction& in,
                                                   u32 active, Reach& reach) {
  constexpr u64 kFarthest = u64{1} << 31;  // A gather's offsets are signed words.
  u64 begin = 0;
  u64 bytes = 0;
  if constexpr (kSpace == Space::kShared) {
    const Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(in)];
    begin = array.address + warp.fixed_values().shared_window[0];
    bytes = array.bytes;
    reach.start = warp.shared + array.packed;
    reach.readable = kPlenty;  // A block's storage has room to spare.
  } else if constexpr (kSpace == Space::kLocal) {
    bytes = warp.frame->local_top;
    reach.start = warp.local;
    reach.readable = 0;
  } else {
    const Region* region = warp.worker->regions[Worker::slot_of(in)];
    if (region == nullptr) return false;
    begin = region->begin;
    reach.readable = bytes = std::min(region->end - begin, kFarthest);
    reach.start = reinterpret_cast<std::byte*>(begin);
  }
  if (begin % std::max(kBytes, 4U) != 0) return false;
  // Rotating the low bits to the top makes a misaligned offset a huge one.
  constexpr int kLowBits = std::countr_zero(kBytes);
  const __m512i elements = _mm512_set1_epi32(static_cast<int>(bytes / kBytes));
  const auto* base = warp.values<__m512i>(in.op[0]);
  __mmask16 strays[2];
  for (int h = 0; h < 2; ++h) {
    __m512i beyond = _mm512_setzero_si512();
    if constexpr (kSpace == Space::kShared) {
      reach.half[h] =
          _mm512_add_epi32(base[h], _mm512_set1_epi32(static_cast<int>(in.offset - begin)));
    } else {
      const __m512i shift = _mm512_set1_epi64(static_cast<s64>(in.offset - begin));
      const __m512i a = _mm512_add_epi64(base[2 * h], shift);
      const __m512i b = _mm512_add_epi64(base[2 * h + 1], shift);
      reach.half[h] = every_other(a, b, 0);
      beyond = every_other(a, b, 1);
    }
    strays[h] = _mm512_cmpge_epu32_mask(_mm512_ror_epi32(reach.half[h], kLowBits), elements);
    if constexpr (kSpace != Space::kShared) strays[h] |= _mm512_test_epi32_mask(beyond, beyond);
    if constexpr (kSpace == Space::kLocal) {
      const __m512i lanes = _mm512_add_epi32(lane_numbers(), _mm512_set1_epi32(16 * h));
      const __m512i stride = _mm512_set1_epi32(static_cast<int>(warp.local_stride));
      reach.half[h] = _mm512_add_epi32(reach.half[h], _mm512_mullo_epi32(lanes, stride));
    }
  }
  if constexpr (kSpace == Space::kGlobal) prefetch_ahead<kBytes>(warp, in, reach);
  if (active == kAllLanes) return _kortestz_mask16_u8(strays[0], strays[1]) != 0;
  return (_mm512_kunpackw(strays[1], strays[0]) & active) == 0;
}

template <Space kSpace>
[[WARPSMITH_INLINE_AVX512]] inline void tell_observer(Warp& warp, const Instruction& in,
                                                      const Reach& reach, AccessKind kind,
                                                      u32 bytes, const void* data = nullptr) {
  const __m512i start = _mm512_set1_epi64(reinterpret_cast<s64>(reach.start));
  __m512i host[4];
  for (int q = 0; q < 4; ++q) {
    host[q] = _mm512_add_epi64(start, interleave(reach.half[q / 2], _mm512_setzero_si512(), q % 2));
  }
  const Target target{
      kSpace, kSpace == Space::kShared ? &warp.block : nullptr,
      kSpace == Space::kGlobal ? warp.worker->regions[Worker::slot_of(in)] : nullptr};
  warp.observer->on_access({warp.actor(in), kind, target, reinterpret_cast<const u64*>(host), bytes,
                            0, static_cast<const std::byte*>(data)});
}

// The offset of the first of `lanes`, in every lane.
[[WARPSMITH_INLINE_AVX512]] inline __m512i first_of(__m512i offsets, __mmask16 lanes) {
  if (__builtin_constant_p(lanes) != 0 && lanes == 0xFFFF)
    return _mm512_broadcastd_epi32(_mm512_castsi512_si128(offsets));
  return _mm512_permutexvar_epi32(_mm512_set1_epi32(std::countr_zero(lanes)), offsets);
}

// 16 words. Lanes that stay within 128 bytes of the first need only a permutation.
[[WARPSMITH_INLINE_AVX512]] inline __m512i read_words(const Reach& reach, __m512i offsets,
                                                      __mmask16 lanes) {
  const __m512i first = first_of(offsets, lanes);
  const __m512i apart = _mm512_sub_epi32(offsets, first);
  const u64 at = static_cast<u32>(_mm512_cvtsi512_si32(first));
  if (_mm512_mask_test_epi32_mask(lanes, apart, _mm512_set1_epi32(~127)) != 0 ||
      (reach.readable != kPlenty && at + 128 > reach.readable)) {
    return _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), lanes, offsets, reach.start, 1);
  }
  return _mm512_permutex2var_epi32(_mm512_loadu_si512(reach.start + at),
                                   _mm512_srli_epi32(apart, 2),
                                   _mm512_loadu_si512(reach.start + at + 64));
}

// The offsets of the two words of each of eight lanes, and those words' mask.
[[WARPSMITH_INLINE_AVX512]] inline __m512i word_pairs(__m512i offsets, int half) {
  return interleave(offsets, _mm512_add_epi32(offsets, _mm512_set1_epi32(4)), half);
}
[[WARPSMITH_INLINE_AVX512]] inline __mmask16 doubled(u32 lanes) {
  return _pdep_u32(lanes & 0xFF, 0x5555) * 3;
}

// Half a warp's quadruples of words, as a vector for each word.
[[WARPSMITH_INLINE_AVX512]] inline void read_quadruples(const Reach& reach, __m512i offsets,
                                                        __mmask16 lanes, __m512i* words) {
  const __m512i first = first_of(offsets, lanes);
  if (_mm512_mask_cmpneq_epi32_mask(lanes, offsets, first) == 0) {
    const std::byte* all = reach.start + _mm512_cvtsi512_si32(first);
    for (int i = 0; i < 4; ++i) words[i] = _mm512_set1_epi32(read_as<int>(all + 4 * i));
    return;
  }
  alignas(64) u32 within[16];
  _mm512_store_si512(within, _mm512_mask_mov_epi32(first, lanes, offsets));
  asm("" : "+m"(within));  // Loads are quicker than taking the vector apart.
  // rows[j] holds lanes j, 4 + j, 8 + j and 12 + j, so a 4x4 transpose in each quarter ends it.
  __m512i rows[4];
  for (int j = 0; j < 4; ++j) {
    const auto at = [&](int quarter) {
      return reinterpret_cast<const __m128i*>(reach.start + within[4 * quarter + j]);
    };
    rows[j] = _mm512_broadcast_i32x4(_mm_loadu_si128(at(0)));
    for (int q = 1; q < 4; ++q)
      rows[j] = _mm512_mask_broadcast_i32x4(rows[j], 0xF << 4 * q, _mm_loadu_si128(at(q)));
  }
  const __m512i low[] = {_mm512_unpacklo_epi32(rows[0], rows[1]),
                         _mm512_unpacklo_epi32(rows[2], rows[3])};
  const __m512i high[] = {_mm512_unpackhi_epi32(rows[0], rows[1]),
                          _mm512_unpackhi_epi32(rows[2], rows[3])};
  words[0] = _mm512_unpacklo_epi64(low[0], low[1]);
  words[1] = _mm512_unpackhi_epi64(low[0], low[1]);
  words[2] = _mm512_unpacklo_epi64(high[0], high[1]);
  words[3] = _mm512_unpackhi_epi64(high[0], high[1]);
}

// The commonest case has a function of its own, with no mask and no call, and so no frame.
enum class Case { kCommon, kSomeLanes, kObserved };

template <Space kSpace, u32 kSize, int kCount, Case kCase = Case::kCommon>
[[WARPSMITH_AVX512, gnu::noinline]] void load(Warp& warp, const Instruction& in) {
  constexpr u32 kBytes = kSize * kCount;
  if constexpr (kCase == Case::kCommon) {
    if (warp.observer != nullptr) return load<kSpace, kSize, kCount, Case::kObserved>(warp, in);
    if (warp.active != kAllLanes) return load<kSpace, kSize, kCount, Case::kSomeLanes>(warp, in);
  }
  const u32 active = kCase == Case::kCommon ? kAllLanes : warp.active;
  Reach reach;
  if (!find_reach<kSpace, kBytes>(warp, in, active, reach))
    return load_generally<kSize, kCount>(warp, in);
  // Lanes that have exited may be overwritten, and a whole store is quicker to read back.
  const bool is_whole = kCase == Case::kCommon || active == warp.live;
  __m512i* to[kCount];
  for (int i = 0; i < kCount; ++i) to[i] = warp.values<__m512i>(in.op[1 + i]);
#pragma GCC unroll 2
  for (int h = 0; h < 2; ++h) {
    const __mmask16 lanes = active >> 16 * h;
    if (lanes == 0) continue;
    const __m512i offsets = reach.half[h];
    __m512i words[std::max(kBytes / 4, 1U)];
    if constexpr (kBytes < 4) {
      const __m512i within = _mm512_and_si512(offsets, _mm512_set1_epi32(3));
      const __m512i whole = read_words(reach, _mm512_sub_epi32(offsets, within), lanes);
      words[0] = _mm512_and_si512(_mm512_srlv_epi32(whole, _mm512_slli_epi32(within, 3)),
                                  _mm512_set1_epi32((1 << 8 * kBytes) - 1));
    } else if constexpr (kBytes == 4) {
      words[0] = read_words(reach, offsets, lanes);
    } else if constexpr (kBytes == 8) {
      for (int q = 0; q < 2; ++q) {
        const __mmask16 pairs = doubled(lanes >> 8 * q);
        words[q] = pairs != 0 ? read_words(reach, word_pairs(offsets, q), pairs) : offsets;
      }
    } else {
      read_quadruples(reach, offsets, lanes, words);
    }
    if constexpr (kSize == 8) {
      for (int q = 0; q < 2; ++q) {
        __m512i& held = to[0][2 * h + q];
        held = is_whole ? words[q] : _mm512_mask_mov_epi64(held, lanes >> 8 * q, words[q]);
      }
    } else {
      for (int i = 0; i < kCount; ++i) {
        __m512i value = words[kBytes == 16 ? i : 0];
        if constexpr (kBytes == 8) value = every_other(words[0], words[1], i);
        if constexpr (kSize == 2 && kCount == 2) {
          value = _mm512_and_si512(_mm512_srli_epi32(value, 16 * i), _mm512_set1_epi32(0xFFFF));
        }
        to[i][h] = is_whole ? value : _mm512_mask_mov_epi32(to[i][h], lanes, value);
      }
    }
  }
  // Last, so that no vector has to outlive the call. A read changes nothing that observers see.
  if constexpr (kCase == Case::kObserved)
    tell_observer<kSpace>(warp, in, reach, AccessKind::kRead, kBytes);
}

// 16 words. Of lanes that write one place, the lowest wins, as on an H100.
[[WARPSMITH_INLINE_AVX512]] inline void write_words(const Reach& reach, __m512i offsets,
                                                    __mmask16 lanes, const __m512i& words) {
  if (lanes == 0) return;
  const __m512i origins = _mm512_sub_epi32(offsets, _mm512_slli_epi32(lane_numbers(), 2));
  const __m512i origin = first_of(origins, lanes);
  if (_mm512_mask_cmpneq_epi32_mask(lanes, origins, origin) == 0) {
    return _mm512_mask_storeu_epi32(reach.start + _mm512_cvtsi512_si32(origin), lanes, words);
  }
  alignas(64) u32 within[16];
  _mm512_store_si512(within, offsets);
  for (u32 rest = lanes; rest != 0;) {
    const int lane = 31 - std::countl_zero(rest);
    rest ^= 1U << lane;
    std::memcpy(reach.start + within[lane], reinterpret_cast<const u32*>(&words) + lane, 4);
  }
}

template <Space kSpace, u32 kSize, int kCount>
[[WARPSMITH_AVX512]] void store(Warp& warp, const Instruction& in) {
  constexpr u32 kBytes = kSize * kCount;
  Reach reach;
  if (!find_reach<kSpace, kBytes>(warp, in, warp.active, reach) ||
      (kSpace == Space::kGlobal &&
       warp.worker->regions[Worker::slot_of(in)]->buffer->kind == MemoryKind::kConstant)) {
    return store_generally<kSize, kCount>(warp, in);
  }
  const auto* data = warp.values<__m512i>(in.op[1]);
  __m512i pairs[4];
  if constexpr (kCount == 2) {
    const auto* second = warp.values<__m512i>(in.op[2]);
    for (int q = 0; q < 4; ++q) pairs[q] = interleave(data[q / 2], second[q / 2], q % 2);
    data = pairs;
  }
  if (warp.observer != nullptr)
    tell_observer<kSpace>(warp, in, reach, AccessKind::kWrite, kBytes, data);
  const u32 active = warp.active;
#pragma GCC unroll 4
  for (int part = kBytes / 2 - 1; part >= 0; --part) {
    if constexpr (kBytes == 4) {
      write_words(reach, reach.half[part], active >> 16 * part, data[part]);
    } else {
      write_words(reach, word_pairs(reach.half[part / 2], part % 2), doubled(active >> 8 * part),
                  data[part]);
    }
  }
  if constexpr (kSpace == Space::kGlobal) ++warp.worker->effects;
}

// Each eight lanes that stay within 32 bytes of their first need only a permutation.
[[WARPSMITH_AVX2]] void load_shared_word_avx2(Warp& warp, const Instruction& in) {
  const Worker::Array& array = warp.worker->shared_arrays[Worker::slot_of(in)];
  if (warp.active != kAllLanes || warp.observer != nullptr || array.bytes < 4 ||
      array.address % 4 != 0)
    return load_generally<4, 1>(warp, in);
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
  if (_mm256_testz_si256(bad, bad) == 0) return load_generally<4, 1>(warp, in);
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

// A generic address is most often a global one.
template <class Pick>
Handler by_space(Space space, Pick pick) {
  if (host_isa() != HostIsa::kAvx512) return nullptr;
  if (is_shared(space)) return pick.template operator()<Space::kShared>();
  if (space == Space::kLocal) return pick.template operator()<Space::kLocal>();
  return pick.template operator()<Space::kGlobal>();
}

}  // namespace

Handler vector_load_handler(Space space, u32 bytes, int count) {
  const auto is = [&](u32 size, int elements) { return bytes == size && count == elements; };
  if (host_isa() == HostIsa::kAvx2 && is_shared(space) && is(4, 1)) return load_shared_word_avx2;
  return by_space(space, [&]<Space kSpace>() -> Handler {
    if (is(1, 1)) return load<kSpace, 1, 1>;
    if (is(2, 1)) return load<kSpace, 2, 1>;
    if (is(2, 2)) return load<kSpace, 2, 2>;
    if (is(4, 1)) return load<kSpace, 4, 1>;
    if (is(4, 2)) return load<kSpace, 4, 2>;
    if (is(4, 4)) return load<kSpace, 4, 4>;
    return is(8, 1) ? load<kSpace, 8, 1> : Handler{};
  });
}

Handler vector_store_handler(Space space, u32 bytes, int count) {
  return by_space(space, [&]<Space kSpace>() -> Handler {
    if (bytes == 4 && count <= 2) return count == 1 ? store<kSpace, 4, 1> : store<kSpace, 4, 2>;
    return bytes == 8 && count == 1 ? store<kSpace, 8, 1> : Handler{};
  });
}
#else
Handler vector_load_handler(Space /*space*/, u32 /*bytes*/, int /*count*/) { return nullptr; }
Handler vector_store_handler(Space /*space*/, u32 /*bytes*/, int /*count*/) { return nullptr; }
#endif

}  // namespace warpsmith::sim::ptx
