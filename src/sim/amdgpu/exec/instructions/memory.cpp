// Flat, global, scratch and buffer instructions, which differ only in how they find addresses.
#include <algorithm>

#include "core/error.hpp"
#include "sim/amdgpu/exec/access.hpp"
#include "sim/amdgpu/exec/instructions/atomics.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr VectorRegister kZeroLanes{};

// What the lanes of an instruction reach.
struct Reach {
  Space space = Space::kGlobal;
  // For each word of the access, the lanes that are within their buffer. The others read zero and
  // store nothing, which kernels rely on.
  std::array<Lanes, 4> in_range{kEveryLane, kEveryLane, kEveryLane, kEveryLane};
};

struct BufferDescriptor {
  BufferDescriptor(const Wave& wave, const Operand& operand)
      : base(wave.pair(operand.code) << 16 >> 16),
        stride(wave.scalars[operand.code + 1] >> 16 & 0x3FFF),
        records(wave.scalars[operand.code + 2]),
        swizzles(wave.scalars[operand.code + 1] >> 31 != 0),
        adds_lane((wave.scalars[operand.code + 3] >> 23 & 1) != 0) {}

  u64 base;
  u32 stride;
  u32 records;
  bool swizzles;
  bool adds_lane;
};

Reach reach_through_buffer(const Wave& wave, const Instruction& in, u64* __restrict address) {
  const BufferDescriptor buffer(wave, in.sources[kBase]);
  const bool has_index = in.field(13, 1) != 0;
  const u32* indices = has_index ? wave.vector(in.sources[kAddress]) : kZeroLanes.lanes;
  const u32* offsets = in.field(12, 1) != 0
                           ? wave.vector(in.sources[kAddress].code + (has_index ? 1 : 0))
                           : kZeroLanes.lanes;
  const u64 scalar_offset = wave.scalar(in.sources[kScalarOffset]);
  const auto immediate = static_cast<u32>(in.immediate);
  if (buffer.swizzles && (buffer.base - kScratchBuffer) >> 32 == 0) {
    // The scalar parts count the bytes of all lanes.
    const auto start =
        static_cast<u32>((buffer.base - kScratchBuffer + scalar_offset) / kLanes + immediate);
    for (int lane = 0; lane < kLanes; ++lane) address[lane] = start + offsets[lane];
    return {Space::kLocal};
  }
  if (buffer.swizzles || buffer.adds_lane) {
    throw bad_input(
        "the buffer of the access at {:#x} is swizzled or indexed by lane, which is not supported",
        in.statement);
  }
  Reach reach;
  const u32 piece =
      std::min<u32>(in.opcode->mode, in.opcode->has(kLoads) && in.opcode->has(kStores) ? 8 : 4);
  for (u32 word = 0; word * piece < in.opcode->mode; ++word) {
    // A buffer with a stride counts its records, and any other its bytes.
    const bool by_index = has_index && buffer.stride != 0;
    const u32* tested = by_index ? indices : offsets;
    const u64 added = by_index ? 1 : scalar_offset + immediate + (word + 1) * piece;
    Lanes within = 0;
    for (int lane = 0; lane < kLanes; ++lane)
      within |= tested[lane] + added <= buffer.records ? kLaneBit<u64>[lane] : 0;
    std::fill(reach.in_range.begin() + word, reach.in_range.end(), within);
  }
  const u64 start = buffer.base + scalar_offset + immediate;
  for (int lane = 0; lane < kLanes; ++lane)
    address[lane] = start + offsets[lane] + u64{indices[lane]} * buffer.stride;
  return reach;
}

Reach find_reach(const Wave& wave, const Instruction& in, u64* __restrict address) {
  if (in.encoding == Encoding::kBuffer) return reach_through_buffer(wave, in, address);
  const Operand& given = in.sources[kAddress];
  const u32* low = given.words > 0 ? wave.vector(given) : kZeroLanes.lanes;
  const u32* high = given.words > 1 ? low + kLanes : kZeroLanes.lanes;
  const u64 start = wave.scalar(in.sources[kBase]) + in.immediate;
  const u64 kept = in.encoding == Encoding::kScratch ? 0xFFFFFFFF : ~u64{0};
  for (int lane = 0; lane < kLanes; ++lane)
    address[lane] = (start + (u64{high[lane]} << 32 | low[lane])) & kept;
  return {in.encoding == Encoding::kFlat      ? Space::kGeneric
          : in.encoding == Encoding::kScratch ? Space::kLocal
                                              : Space::kGlobal};
}

const auto kFindReach = vectorized<find_reach>();

// Calls transfer(request, located, word) for the whole access or, if a buffer ends within it for
// some lane, for each of its words.
template <class Transfer>
void access(Wave& wave, const Instruction& in, AccessKind kind, const Transfer& transfer,
            Ticket ticket = 0) {
  const Lanes exec = wave.exec();
  Located located;
  if (exec != 0) {
    const Reach reach = kFindReach(wave, in, located.host);
    if (((reach.in_range[0] ^ reach.in_range[3]) & exec) == 0) {
      transfer(Request{reach.space, in.opcode->mode, kind, exec & reach.in_range[0]}, located, 0);
    } else {
      const Located start = located;
      for (u32 word = 0; word < in.opcode->mode / 4; ++word) {
        for (int lane = 0; lane < kLanes; ++lane) located.host[lane] = start.host[lane] + 4 * word;
        transfer(Request{reach.space, 4, kind, exec & reach.in_range[word]}, located, word);
      }
    }
  }
  // A flat access counts in both, but only the one that it went through says when it is done.
  const bool has_result = exec != 0 && in.results[0].words != 0;
  const bool is_in_lds = in.encoding == Encoding::kFlat && located.in_lds;
  if (is_in_lds) wave.counters.start(wave, kLdsQueue, {&in, has_result});
  if (is_in_lds && !located.in_global && !located.in_scratch) return;
  wave.counters.start(wave, kVectorQueue,
                      {&in, has_result, located.in_global && kind != AccessKind::kRead, ticket});
}

// Each lane's word goes to its own place after m0.
void load_to_lds(Wave& wave, const Instruction& in) {
  const Ticket ticket = wave.observer != nullptr ? ++wave.worker->tickets : 0;
  access(
      wave, in, AccessKind::kRead,
      [&](const Request& request, Located& from, u32) {
        locate(wave, in, request, from);
        VectorRegister loaded;
        load_lanes(*in.opcode, from, request.bytes, loaded.lanes, kEveryLane);
        Located to;
        for (u32 lane = 0; lane < kLanes; ++lane)
          to.host[lane] = wave.scalars[kM0] + in.immediate + 4 * lane;
        locate(wave, in, {Space::kShared, 4, AccessKind::kWrite, wave.exec(), nullptr, ticket}, to);
        store_lanes(StoreData(*in.opcode, loaded.lanes, 4), 4, to);
      },
      ticket);
}

void load(Wave& wave, const Instruction& in) {
  if (in.to_lds) return load_to_lds(wave, in);
  access(wave, in, AccessKind::kRead, [&](const Request& request, Located& located, u32 word) {
    locate(wave, in, request, located);
    load_lanes(*in.opcode, located, request.bytes, wave.vector(in.results[0].code + word),
               wave.exec());
    note_read(wave, in, located);
  });
}

void store(Wave& wave, const Instruction& in) {
  access(wave, in, AccessKind::kWrite, [&](Request request, Located& located, u32 word) {
    const StoreData data(*in.opcode, wave.vector(in.sources[kData].code + word), request.bytes);
    request.data = data.bytes;
    locate(wave, in, request, located);
    store_lanes(data, request.bytes, located);
    wave.worker->effects += located.in_global;
  });
}

void update(Wave& wave, const Instruction& in) {
  access(wave, in, AccessKind::kAtomic, [&](const Request& request, Located& located, u32) {
    locate(wave, in, request, located);
    const u32* data = wave.vector(in.sources[kData]);
    const u32 words = in.opcode->result_words;
    u32* old = in.results[0].words != 0 ? wave.vector(in.results[0]) : nullptr;
    update_lanes(wave, in, located, data,
                 in.sources[kData].words > words ? data + words * kLanes : nullptr, old);
    for (const int lane : each_lane(old != nullptr ? wave.exec() & ~located.lanes : 0)) {
      for (u32 word = 0; word < words; ++word) old[word * kLanes + lane] = 0;
    }
  });
}

}  // namespace

void add_memory_opcodes(Opcodes& opcodes) {
  using enum Table;
  const auto add = [&](int number, const std::string& name, u32 bytes, u32 traits) {
    const bool loads = (traits & kLoads) != 0;
    Opcode& opcode =
        opcodes.add(kMemory, number, (loads ? "load_" : "store_") + name, loads ? load : store)
            .with(traits);
    opcode.mode = bytes;
    (loads ? opcode.result_words : opcode.source_words[kData]) = (bytes + 3) / 4;
  };
  add(16, "ubyte", 1, kLoads);
  add(17, "sbyte", 1, kLoads | kSigned);
  add(18, "ushort", 2, kLoads);
  add(19, "sshort", 2, kLoads | kSigned);
  for (const u32 words : {1, 2, 3, 4}) {
    const std::string name = words == 1 ? "dword" : fmt::format("dwordx{}", words);
    add(19 + words, name, 4 * words, kLoads);
    add(27 + words, name, 4 * words, kStores);
  }
  for (const int high : {0, 1}) {
    const u32 half = high != 0 ? u32{kHighHalf} : 0;
    const std::string suffix = high != 0 ? "_d16_hi" : "_d16";
    add(24 + high, high != 0 ? "byte" + suffix : "byte", 1, kStores | half);
    add(26 + high, high != 0 ? "short" + suffix : "short", 2, kStores | half);
    add(32 + high, "ubyte" + suffix, 1, kLoads | kKeepsHalf | half);
    add(34 + high, "sbyte" + suffix, 1, kLoads | kKeepsHalf | kSigned | half);
    add(36 + high, "short" + suffix, 2, kLoads | kKeepsHalf | half);
  }
  add_integer_atomics(opcodes, {kMemory, 64, "atomic_", update});
  opcodes.add(atomic_opcode({kMemory, 77, "atomic_add_f32", update}, 4, atomics_of(4).real_add));
  opcodes.add(atomic_opcode({kMemory, 78, "atomic_pk_add_f16", update}, 4, add_fp16_pair));
  opcodes.add(atomic_opcode({kMemory, 79, "atomic_add_f64", update}, 8, atomics_of(8).real_add))
      .on(kFromGfx90a);
  opcodes.add(atomic_opcode({kMemory, 80, "atomic_min_f64", update}, 8, atomics_of(8).real_min))
      .on(kFromGfx90a);
  opcodes.add(atomic_opcode({kMemory, 81, "atomic_max_f64", update}, 8, atomics_of(8).real_max))
      .on(kFromGfx90a);
  opcodes.add(atomic_opcode({kMemory, 82, "atomic_pk_add_bf16", update}, 4, add_bf16_pair))
      .on(kGfx942);
  for (int number = 0; const char* kind :
                       {"load_format_", "store_format_", "load_format_d16_", "store_format_d16_"}) {
    for (const char* channels : {"x", "xy", "xyz", "xyzw"})
      opcodes.add(kMemory, number++, std::string(kind) + channels);
  }
}

}  // namespace warpsmith::sim::amdgpu
