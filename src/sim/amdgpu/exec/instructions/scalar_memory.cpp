// The scalar unit's loads, stores and atomics. To the checks, they are the first lane's.
#include <algorithm>

#include "core/error.hpp"
#include "sim/amdgpu/exec/access.hpp"
#include "sim/amdgpu/exec/instructions/atomics.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

struct Range {
  u64 address;
  u32 bytes;  // Less than the instruction's where a buffer ends first.
};

Range range_of(const Wave& wave, const Instruction& in) {
  const Operand& base = in.sources[kBase];
  const u64 offset = wave.scalar(in.sources[kScalarOffset]) + in.immediate;
  if (base.words == 2) return {(wave.pair(base.code) + offset) & ~u64{3}, in.opcode->mode};
  const u64 end =
      u64{wave.scalars[base.code + 2]} * std::max(wave.scalars[base.code + 1] >> 16 & 0x3FFF, 1U);
  const u64 left = (end - std::min(end, offset)) & ~u64{3};
  return {((wave.pair(base.code) << 16 >> 16) + offset) & ~u64{3},
          static_cast<u32>(std::min<u64>(in.opcode->mode, left))};
}

int acting_lane(const Wave& wave) { return wave.exec() != 0 ? first_lane(wave.exec()) : 0; }

// Returns the host's address.
void* locate_range(Wave& wave, const Instruction& in, Range range, AccessKind kind,
                   Located& located) {
  const int lane = acting_lane(wave);
  std::fill_n(located.host, kLanes, range.address);
  locate(wave, in,
         {Space::kGlobal, std::max(range.bytes, 1U), kind, range.bytes != 0 ? lane_bit(lane) : 0},
         located);
  return reinterpret_cast<void*>(located.host[lane]);
}

void load(Wave& wave, const Instruction& in) {
  Range range = range_of(wave, in);
  const Region* region = region_at(wave, in, range.address);
  // Compilers round a load up to a word, or to the next size, where alignment makes that harmless.
  if (region != nullptr && region->end - range.address < range.bytes) {
    const u64 left = region->end - range.address;
    if (range.bytes == 4 || (left > range.bytes / 2 && range.bytes > 8 && range.address % 8 == 0))
      range.bytes = left;
  }
  const void* from = reinterpret_cast<const void*>(range.address);
  const bool is_parameter = region != nullptr && region->buffer->kind == MemoryKind::kConstant &&
                            range.address + range.bytes <= region->end;
  if (!is_parameter) {
    Located located;
    from = locate_range(wave, in, range, AccessKind::kRead, located);
    note_read(wave, in, located);
  }
  u32* to = &wave.scalars[in.results[0].code];
  if (range.bytes != in.opcode->mode) std::memset(to, 0, in.opcode->mode);
  std::memcpy(to, from, range.bytes);
  wave.counters.start(wave, kScalarQueue, {&in, true});
}

void store(Wave& wave, const Instruction& in) {
  const Range range = range_of(wave, in);
  Located located;
  std::memcpy(locate_range(wave, in, range, AccessKind::kWrite, located),
              &wave.scalars[in.sources[kData].code], range.bytes);
  ++wave.worker->effects;
  wave.counters.start(wave, kScalarQueue, {.instruction = &in, .stores = true});
}

void update(Wave& wave, const Instruction& in) {
  Located located;
  locate_range(wave, in, range_of(wave, in), AccessKind::kAtomic, located);
  const int lane = acting_lane(wave);
  const u32 words = in.opcode->result_words;
  std::array<u32, 4 * kLanes> data{};
  for (int word = 0; word < in.sources[kData].words; ++word)
    data[word * kLanes + lane] = wave.scalars[in.sources[kData].code + word];
  update_lanes(wave, in, located, data.data(), &data[words * kLanes], data.data());
  wave.set_scalar(in.results[0], u64{data[kLanes + lane]} << 32 | data[lane]);
  wave.counters.start(wave, kScalarQueue, {&in, in.results[0].words != 0, true});
}

void read_clock(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], (static_cast<u64>(wave.grid().number) << 32) +
                                     4 * (wave.clock + wave.idle_states));
  wave.counters.start(wave, kScalarQueue, {&in, true});
}

}  // namespace

void add_scalar_memory_opcodes(Opcodes& opcodes) {
  using enum Table;
  for (const u8 base_words : {2, 4}) {
    const char* buffer = base_words == 4 ? "buffer_" : "";
    for (int size = 0; size < 5; ++size) {
      const int number = size + (base_words == 4 ? 8 : 0);
      const auto words = static_cast<u8>(1 << size);
      const std::string suffix = size == 0 ? "" : fmt::format("x{}", words);
      opcodes.add({kSmem,
                   number,
                   fmt::format("s_{}load_dword{}", buffer, suffix),
                   load,
                   {},
                   {},
                   kLoads,
                   4U * words,
                   kEveryTarget,
                   words,
                   {0, 0, base_words}});
      if (words > 4) continue;
      opcodes.add({kSmem,
                   number + 16,
                   fmt::format("s_{}store_dword{}", buffer, suffix),
                   store,
                   {},
                   {},
                   kStores,
                   4U * words,
                   kEveryTarget,
                   0,
                   {0, words, base_words}});
    }
    Opcode atomic{kSmem, base_words == 4 ? 64 : 128, fmt::format("s_{}atomic_", buffer), update};
    atomic.source_words[kBase] = base_words;
    add_integer_atomics(opcodes, atomic);
  }
  for (int number = 32;
       const char* name : {"s_dcache_inv", "s_dcache_wb", "s_dcache_inv_vol", "s_dcache_wb_vol"}) {
    opcodes.add(kSmem, number++, name, [](Wave&, const Instruction&) {});
  }
  opcodes.add(kSmem, 36, "s_memtime", read_clock).result_words = 2;
  opcodes.add(kSmem, 37, "s_memrealtime", read_clock).result_words = 2;
}

}  // namespace warpsmith::sim::amdgpu
