// The local data share, which CUDA calls shared memory.
#include "core/error.hpp"
#include "sim/amdgpu/exec/access.hpp"
#include "sim/amdgpu/exec/instructions/atomics.hpp"
#include "sim/amdgpu/exec/instructions/lds_window.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using enum Table;

int places_of(const Instruction& in) { return in.opcode->has(kTwoAddresses) ? 2 : 1; }

// With two addresses, each has an offset in elements, or in 64 of them.
u32 offset_of(const Instruction& in, int place) {
  const Opcode& opcode = *in.opcode;
  if (!opcode.has(kTwoAddresses)) return in.immediate;
  return in.field(8 * place, 8) * opcode.mode * (opcode.has(kStrides) ? 64 : 1);
}

void find_addresses(const Wave& wave, const Instruction& in, int place, u64* __restrict address) {
  const u32 offset = offset_of(in, place);
  const u32* base = wave.vector(in.sources[kAddress]);
  for (int lane = 0; lane < kLanes; ++lane) address[lane] = base[lane] + offset;
}

const auto kFindAddresses = vectorized<find_addresses>();

void locate_in_lds(Wave& wave, const Instruction& in, int place, AccessKind kind, Located& located,
                   const std::byte* data = nullptr) {
  kFindAddresses(wave, in, place, located.host);
  locate(wave, in, {Space::kShared, in.opcode->mode, kind, wave.exec(), data}, located);
}

void start(Wave& wave, const Instruction& in) {
  wave.counters.start(wave, kLdsQueue, {&in, wave.exec() != 0 && in.results[0].words != 0});
}

void read(Wave& wave, const Instruction& in) {
  const u32 bytes = in.opcode->mode;
  // The result may overwrite the address.
  Located located[2];
  for (int place = 0; place < places_of(in); ++place)
    locate_in_lds(wave, in, place, AccessKind::kRead, located[place]);
  for (int place = 0; place < places_of(in); ++place) {
    load_lanes(*in.opcode, located[place], bytes,
               wave.vector(in.results[0].code + place * bytes / 4), wave.exec());
  }
  note_read(wave, in, located[0]);
  start(wave, in);
}

const std::array<WindowRead, 4> kWindowReads{window_read(1), window_read(2), window_read(3),
                                             window_read(4)};

// The usual case: a whole wave reads whole words, and nothing watches.
void read_words(Wave& wave, const Instruction& in) {
  const u32 words = in.opcode->mode / 4;
  const WindowRead read_window = kWindowReads[words - 1];
  if (wave.exec() != kEveryLane || wave.observer != nullptr || wave.tally ||
      in.order != Order::kWeak || read_window == nullptr)
    return read(wave, in);
  const Operand& address = in.sources[kAddress];
  const auto read_place = [&](int place) {
    return read_window(wave.shared, wave.block.cluster.grid.shared_bytes, wave.vector(address),
                       offset_of(in, place), wave.vector(in.results[0].code + place * words));
  };
  // The place whose result overwrites the address goes last.
  const int last = places_of(in) == 2 && address.code >= in.results[0].code + words ? 1 : 0;
  if ((places_of(in) == 2 && !read_place(1 - last)) || !read_place(last)) return read(wave, in);
  start(wave, in);
}

void write(Wave& wave, const Instruction& in) {
  for (int place = 0; place < places_of(in); ++place) {
    const StoreData data(*in.opcode, wave.vector(in.sources[kData + place]), in.opcode->mode);
    Located located;
    locate_in_lds(wave, in, place, AccessKind::kWrite, located, data.bytes);
    store_lanes(data, in.opcode->mode, located);
  }
  start(wave, in);
}

void update(Wave& wave, const Instruction& in) {
  const auto lanes_of = [&](const Operand& operand) {
    return operand.words != 0 ? wave.vector(operand) : nullptr;
  };
  Located located;
  locate_in_lds(wave, in, 0, AccessKind::kAtomic, located);
  update_lanes(wave, in, located, lanes_of(in.sources[kData]), lanes_of(in.sources[kSecondData]),
               lanes_of(in.results[0]));
  start(wave, in);
}

void add_transfers(Opcodes& opcodes) {
  const auto add = [&](int number, std::string_view name, u32 bytes, u32 traits) {
    const bool loads = (traits & kLoads) != 0;
    Opcode& opcode = opcodes
                         .add(kDs, number, fmt::format("ds_{}{}", loads ? "read" : "write", name),
                              !loads      ? write
                              : bytes < 4 ? read
                                          : read_words)
                         .with(traits);
    const auto words = static_cast<u8>((bytes + 3) / 4);
    const u8 more = opcode.has(kTwoAddresses) ? words : 0;
    opcode.mode = bytes;
    opcode.result_words = loads ? words + more : 0;
    opcode.source_words = loads ? std::array<u8, 3>{1} : std::array<u8, 3>{1, words, more};
  };
  for (const u32 bytes : {4, 8}) {
    for (const auto& [first, traits] : {std::pair(13, kStores), std::pair(54, kLoads)}) {
      const int number = first + (bytes == 8 ? 64 : 0);
      add(number, fmt::format("_b{}", 8 * bytes), bytes, traits);
      add(number + 1, fmt::format("2_b{}", 8 * bytes), bytes, traits | kTwoAddresses);
      add(number + 2, fmt::format("2st64_b{}", 8 * bytes), bytes,
          traits | kTwoAddresses | kStrides);
    }
  }
  add(30, "_b8", 1, kStores);
  add(31, "_b16", 2, kStores);
  add(84, "_b8_d16_hi", 1, kStores | kHighHalf);
  add(85, "_b16_d16_hi", 2, kStores | kHighHalf);
  add(222, "_b96", 12, kStores);
  add(223, "_b128", 16, kStores);
  add(57, "_i8", 1, kLoads | kSigned);
  add(58, "_u8", 1, kLoads);
  add(59, "_i16", 2, kLoads | kSigned);
  add(60, "_u16", 2, kLoads);
  add(86, "_u8_d16", 1, kLoads | kKeepsHalf);
  add(87, "_u8_d16_hi", 1, kLoads | kKeepsHalf | kHighHalf);
  add(88, "_i8_d16", 1, kLoads | kKeepsHalf | kSigned);
  add(89, "_i8_d16_hi", 1, kLoads | kKeepsHalf | kSigned | kHighHalf);
  add(90, "_u16_d16", 2, kLoads | kKeepsHalf);
  add(91, "_u16_d16_hi", 2, kLoads | kKeepsHalf | kHighHalf);
  add(254, "_b96", 12, kLoads);
  add(255, "_b128", 16, kLoads);
}

struct Atomic {
  int number;  // Of the form that returns nothing; -1 if it has none.
  int returning;
  const char* name;
  std::string type;
  AtomicKernel kernel;
  bool takes_two = false;
  u8 targets = kEveryTarget;
};

void add_atomic(Opcodes& opcodes, const Atomic& atomic, u32 bytes) {
  for (const bool returns : {false, true}) {
    if (!returns && atomic.number < 0) continue;
    const std::string name =
        fmt::format("ds_{}{}_{}", atomic.name, returns ? "_rtn" : "", atomic.type);
    Opcode& opcode =
        opcodes
            .add(atomic_opcode({kDs, returns ? atomic.returning : atomic.number, name, update},
                               bytes, atomic.kernel))
            .on(atomic.targets);
    opcode.source_words[kAddress] = 1;
    if (atomic.takes_two) opcode.source_words[kSecondData] = opcode.result_words;
    if (std::string_view(atomic.name) == "cmpst") opcode.with(kCompares);
    if (!returns) opcode.result_words = 0;
  }
}

void add_atomics(Opcodes& opcodes, u32 bytes) {
  const Atomics& all = atomics_of(bytes);
  const int first = bytes == 8 ? 64 : 0;
  const auto add = [&](int number, const char* name, char kind, AtomicKernel kernel,
                       bool takes_two = false) {
    add_atomic(opcodes,
               {kernel == all.swap ? -1 : first + number, first + number + 32, name,
                fmt::format("{}{}", kind, 8 * bytes), kernel, takes_two},
               bytes);
  };
  add(0, "add", 'u', all.add);
  add(1, "sub", 'u', all.subtract);
  add(2, "rsub", 'u', [](u64 old, u64 data, u64) { return data - old; });
  add(3, "inc", 'u', all.increment);
  add(4, "dec", 'u', all.decrement);
  add(5, "min", 'i', all.signed_min);
  add(6, "max", 'i', all.signed_max);
  add(7, "min", 'u', all.min);
  add(8, "max", 'u', all.max);
  add(9, "and", 'b', all.bit_and);
  add(10, "or", 'b', all.bit_or);
  add(11, "xor", 'b', all.bit_xor);
  add(12, "mskor", 'b', [](u64 old, u64 mask, u64 data) { return (old & ~mask) | data; }, true);
  add(13, "wrxchg", 'b', all.swap);
  add(
      16, "cmpst", 'b',
      [](u64 old, u64 expected, u64 data) { return old == expected ? data : old; }, true);
  add(18, "min", 'f', all.real_min);
  add(19, "max", 'f', all.real_max);
}

}  // namespace

void add_lds_opcodes(Opcodes& opcodes) {
  add_transfers(opcodes);
  add_atomics(opcodes, 4);
  add_atomics(opcodes, 8);
  add_atomic(opcodes, {21, 53, "add", "f32", atomics_of(4).real_add}, 4);
  add_atomic(opcodes, {92, 124, "add", "f64", atomics_of(8).real_add, false, kFromGfx90a}, 8);
  add_atomic(opcodes, {23, 183, "pk_add", "f16", add_fp16_pair, false, kGfx942}, 4);
  add_atomic(opcodes, {24, 184, "pk_add", "bf16", add_bf16_pair, false, kGfx942}, 4);
  opcodes.add(kDs, 20, "ds_nop", start);
  constexpr std::pair<int, const char*> kUnsupported[] = {{17, "cmpst_f32"},
                                                          {29, "write_addtid_b32"},
                                                          {46, "wrxchg2_rtn_b32"},
                                                          {47, "wrxchg2st64_rtn_b32"},
                                                          {49, "cmpst_rtn_f32"},
                                                          {52, "wrap_rtn_b32"},
                                                          {81, "cmpst_f64"},
                                                          {110, "wrxchg2_rtn_b64"},
                                                          {111, "wrxchg2st64_rtn_b64"},
                                                          {113, "cmpst_rtn_f64"},
                                                          {126, "condxchg32_rtn_b64"},
                                                          {152, "gws_sema_release_all"},
                                                          {153, "gws_init"},
                                                          {154, "gws_sema_v"},
                                                          {155, "gws_sema_br"},
                                                          {156, "gws_sema_p"},
                                                          {157, "gws_barrier"},
                                                          {182, "read_addtid_b32"},
                                                          {189, "consume"},
                                                          {190, "append"}};
  for (const auto& [number, name] : kUnsupported)
    opcodes.add(kDs, number, fmt::format("ds_{}", name));
}

}  // namespace warpsmith::sim::amdgpu
