// Moves data between registers, which hold one word of every lane together, and memory.
#include <atomic>

#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/access.hpp"
#include "sim/amdgpu/exec/instructions/vector_unit.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using Quad = u32 __attribute__((vector_size(16)));
using Quads = std::array<Quad, 4>;

[[gnu::always_inline]] inline Quads transposed(const Quads& rows) {
  const Quad low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Quad low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Quad high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  return {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
          __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
          __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
          __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
}

template <class T>
T read_at(u64 host) {
  return read_as<T>(reinterpret_cast<const void*>(host));
}

template <class T>
void load_narrow(const u64* __restrict host, u32* __restrict to) {
  for (int lane = 0; lane < kLanes; ++lane)
    to[lane] = read_at<T>(host[lane]);  // NOLINT(bugprone-signed-char-misuse)
}

// Each lane is read in one piece, as an atomic load of 8 bytes must be.
template <int kWords>
void load_wide(const u64* __restrict host, u32* __restrict to) {
  for (int lane = 0; lane < kLanes; lane += 4) {
    Quads rows{};
    for (int i = 0; i < 4; ++i) {
      if constexpr (kWords == 2) {
        using Doubles = u64 __attribute__((vector_size(16)));
        rows[i] = std::bit_cast<Quad>(Doubles{read_at<u64>(host[lane + i]), 0});
      } else {
        std::memcpy(&rows[i], reinterpret_cast<const void*>(host[lane + i]), 4 * kWords);
      }
    }
    const Quads words = transposed(rows);
    for (int word = 0; word < kWords; ++word)
      std::memcpy(to + word * kLanes + lane, &words[word], sizeof(Quad));
  }
}

void load_all(const u64* host, u32 bytes, bool is_signed, u32* to) {
  switch (bytes) {
    case 1: return is_signed ? load_narrow<s8>(host, to) : load_narrow<u8>(host, to);
    case 2: return is_signed ? load_narrow<s16>(host, to) : load_narrow<u16>(host, to);
    case 4: return load_narrow<u32>(host, to);
    case 8: return load_wide<2>(host, to);
    case 12: return load_wide<3>(host, to);
    default: return load_wide<4>(host, to);
  }
}

const auto kLoadAll = vectorized<load_all>();

template <class T>
void pack_narrow(const u32* from, u32 shift, std::byte* to) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto value = static_cast<T>(from[lane] >> shift);
    std::memcpy(to + lane * sizeof(T), &value, sizeof(T));
  }
}

template <int kWords>
void pack_wide(const u32* from, std::byte* to) {
  for (int lane = 0; lane < kLanes; lane += 4) {
    Quads words{};
    for (int word = 0; word < kWords; ++word)
      words[word] = read_as<Quad>(from + word * kLanes + lane);
    const Quads rows = transposed(words);
    for (int i = 0; i < 4; ++i) std::memcpy(to + (lane + i) * 4 * kWords, &rows[i], 4 * kWords);
  }
}

template <int kBytes>
void store_all(const std::byte* data, const u64* host) {
  for (int lane = 0; lane < kLanes; ++lane)
    std::memcpy(reinterpret_cast<void*>(host[lane]), data + lane * kBytes, kBytes);
}

// Returns whether any value changed.
template <class T>
bool update_each(AtomicKernel kernel, const Located& located, const u32* data, const u32* second,
                 u32* old) {
  const auto value_of = [](const u32* words, int lane) -> u64 {
    return words == nullptr ? 0
           : sizeof(T) == 4 ? words[lane]
                            : u64{words[kLanes + lane]} << 32 | words[lane];
  };
  bool changed = false;
  for (const int lane : each_lane(located.lanes)) {
    const std::atomic_ref<T> place(*reinterpret_cast<T*>(located.host[lane]));
    T before = place.load();
    T after = 0;
    do {
      after = static_cast<T>(kernel(before, value_of(data, lane), value_of(second, lane)));
      // No other thread of the host touches a block's LDS.
      if (located.in_lds && !located.in_global) {
        place.store(after, std::memory_order_relaxed);
        break;
      }
    } while (!place.compare_exchange_weak(before, after));
    changed |= after != before;
    if (old == nullptr) continue;
    old[lane] = static_cast<u32>(before);
    if constexpr (sizeof(T) == 8) old[kLanes + lane] = before >> 32;
  }
  return changed;
}

}  // namespace

void load_lanes(const Opcode& opcode, const Located& located, u32 bytes, u32* to, Lanes lanes) {
  const bool is_half = opcode.has(kKeepsHalf);
  if (lanes == kEveryLane && !is_half)
    return kLoadAll(located.host, bytes, opcode.has(kSigned), to);
  alignas(64) u32 loaded[4 * kLanes];
  kLoadAll(located.host, bytes, opcode.has(kSigned), loaded);
  if (is_half) {
    const u32 shift = opcode.has(kHighHalf) ? 16 : 0;
    for (int lane = 0; lane < kLanes; ++lane)
      loaded[lane] = (loaded[lane] & 0xFFFF) << shift | (to[lane] & 0xFFFF0000U >> shift);
  }
  write_lanes(to, loaded, static_cast<int>(bytes + 3) / 4, lanes);
}

StoreData::StoreData(const Opcode& opcode, const u32* from, u32 lane_bytes) {
  const u32 shift = opcode.has(kHighHalf) ? 16 : 0;
  switch (lane_bytes) {
    case 1: pack_narrow<u8>(from, shift, bytes); break;
    case 2: pack_narrow<u16>(from, shift, bytes); break;
    case 4: pack_narrow<u32>(from, 0, bytes); break;
    case 8: pack_wide<2>(from, bytes); break;
    case 12: pack_wide<3>(from, bytes); break;
    default: pack_wide<4>(from, bytes);
  }
}

void store_lanes(const StoreData& data, u32 bytes, const Located& located) {
  switch (bytes) {
    case 1: return store_all<1>(data.bytes, located.host);
    case 2: return store_all<2>(data.bytes, located.host);
    case 4: return store_all<4>(data.bytes, located.host);
    case 8: return store_all<8>(data.bytes, located.host);
    case 12: return store_all<12>(data.bytes, located.host);
    default: return store_all<16>(data.bytes, located.host);
  }
}

void update_lanes(Wave& wave, const Instruction& in, const Located& located, const u32* data,
                  const u32* second, u32* old) {
  const auto update = in.opcode->mode == 4 ? update_each<u32> : update_each<u64>;
  if (update(in.opcode->atomic, located, data, second, old)) {
    wave.worker->effects += located.in_global;
  } else {
    note_read(wave, in, located);
  }
}

}  // namespace warpsmith::sim::amdgpu
