#include "sim/amdgpu/exec/instructions/atomics.hpp"

#include "sim/amdgpu/exec/instructions/numbers.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

template <class T, class Word, T (*kChoose)(T, T)>
u64 as(u64 old, u64 data, u64 /*second*/) {
  return std::bit_cast<Word>(
      kChoose(std::bit_cast<T>(static_cast<Word>(old)), std::bit_cast<T>(static_cast<Word>(data))));
}

template <class T>
T sum(T a, T b) {
  return a + b;
}

template <class Word, class Real>
constexpr Atomics kAtomics{
    .swap = [](u64, u64 data, u64) { return data; },
    .compare_swap = [](u64 old, u64 data, u64 expected) { return old == expected ? data : old; },
    .add = [](u64 old, u64 data, u64) { return old + data; },
    .subtract = [](u64 old, u64 data, u64) { return old - data; },
    .signed_min = as<std::make_signed_t<Word>, Word, smaller>,
    .min = as<Word, Word, smaller>,
    .signed_max = as<std::make_signed_t<Word>, Word, larger>,
    .max = as<Word, Word, larger>,
    .bit_and = [](u64 old, u64 data, u64) { return old & data; },
    .bit_or = [](u64 old, u64 data, u64) { return old | data; },
    .bit_xor = [](u64 old, u64 data, u64) { return old ^ data; },
    .increment = [](u64 old, u64 limit, u64) { return old >= limit ? 0 : old + 1; },
    .decrement = [](u64 old, u64 limit, u64) { return old == 0 || old > limit ? limit : old - 1; },
    .real_add = as<Real, Word, sum>,
    .real_min = as<Real, Word, smaller>,
    .real_max = as<Real, Word, larger>};

template <float (*kWiden)(u16), u16 (*kNarrow)(float)>
u64 add_pair(u64 old, u64 data) {
  const auto half = [&](int shift) {
    return u64{kNarrow(kWiden(old >> shift) + kWiden(data >> shift))} << shift;
  };
  return half(0) | half(16);
}

}  // namespace

const Atomics& atomics_of(u32 bytes) {
  return bytes == 4 ? kAtomics<u32, float> : kAtomics<u64, double>;
}

u64 add_fp16_pair(u64 old, u64 data, u64 /*unused*/) {
  return add_pair<fp16_to_float, float_to_fp16>(old, data);
}
u64 add_bf16_pair(u64 old, u64 data, u64 /*unused*/) {
  return add_pair<bf16_to_float, float_to_bf16>(old, data);
}

Opcode atomic_opcode(Opcode opcode, u32 bytes, AtomicKernel kernel) {
  opcode.traits = kLoads | kStores;
  opcode.mode = bytes;
  opcode.result_words = opcode.source_words[kData] = bytes / 4;
  opcode.atomic = kernel;
  return opcode;
}

void add_integer_atomics(Opcodes& opcodes, const Opcode& first) {
  constexpr int kToWide = 32;
  for (const u32 bytes : {4, 8}) {
    const Atomics& all = atomics_of(bytes);
    const std::pair<const char*, AtomicKernel> named[] = {
        {"swap", all.swap},       {"cmpswap", all.compare_swap},
        {"add", all.add},         {"sub", all.subtract},
        {"smin", all.signed_min}, {"umin", all.min},
        {"smax", all.signed_max}, {"umax", all.max},
        {"and", all.bit_and},     {"or", all.bit_or},
        {"xor", all.bit_xor},     {"inc", all.increment},
        {"dec", all.decrement}};
    for (int i = 0; const auto& [name, kernel] : named) {
      Opcode& opcode = opcodes.add(atomic_opcode(first, bytes, kernel));
      opcode.number += i++ + (bytes == 8 ? kToWide : 0);
      opcode.name.append(name).append(bytes == 8 ? "_x2" : "");
      if (kernel == all.compare_swap) opcode.with(kCompares).source_words[kData] *= 2;
    }
  }
}

}  // namespace warpsmith::sim::amdgpu
