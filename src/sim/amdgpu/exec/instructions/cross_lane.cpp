// Moves between lanes, and between a lane and the scalar registers. DPP is in vector_unit.cpp.
#include "core/error.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/instructions/vector_unit.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

void read_first_lane(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], wave.vector(in.sources[0])[first_lane(wave.exec()) % kLanes]);
}

void read_lane(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], wave.vector(in.sources[0])[wave.scalar(in.sources[1]) % kLanes]);
}

void write_lane(Wave& wave, const Instruction& in) {
  wave.vector(in.results[0])[wave.scalar(in.sources[1]) % kLanes] = wave.scalar(in.sources[0]);
}

void swap(Wave& wave, const Instruction& in) {
  u32* first = wave.vector(in.results[0]);
  u32* second = wave.vector(in.sources[0]);
  for (const int lane : each_lane(wave.exec())) std::swap(first[lane], second[lane]);
}

// These go through LDS's crossbar and count as its instructions, but touch no memory.
void finish(Wave& wave, const Instruction& in, const VectorRegister& values) {
  write_lanes(wave.vector(in.results[0]), values.lanes, 1, wave.exec());
  wave.counters.start(wave, kLdsQueue, {&in, wave.exec() != 0});
}

// A lane that is off gives zero.
template <class Source>
void gather(Wave& wave, const Instruction& in, const Operand& data, const Source& source_of) {
  const u32* values = wave.vector(data);
  const Lanes exec = wave.exec();
  VectorRegister gathered;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const u32 from = source_of(lane);
    gathered.lanes[lane] = (exec >> from & 1) != 0 ? values[from] : 0;
  }
  finish(wave, in, gathered);
}

void permute_backward(Wave& wave, const Instruction& in) {
  const u32* addresses = wave.vector(in.sources[kAddress]);
  gather(wave, in, in.sources[kData],
         [&](u32 lane) { return (addresses[lane] + in.immediate) / 4 % kLanes; });
}

void permute_forward(Wave& wave, const Instruction& in) {
  const u32* addresses = wave.vector(in.sources[kAddress]);
  VectorRegister scattered{};
  for (const int lane : each_lane(wave.exec())) {
    scattered.lanes[(addresses[lane] + in.immediate) / 4 % kLanes] =
        wave.vector(in.sources[kData])[lane];
  }
  finish(wave, in, scattered);
}

// Within each four lanes, or else each 32 by masks for and, or and xor.
void swizzle(Wave& wave, const Instruction& in) {
  const auto pattern = static_cast<u32>(in.immediate);
  if (pattern >= 0xC000) {
    throw bad_input("ds_swizzle_b32 at {:#x} rotates or does an FFT's step, which is not supported",
                    in.statement);
  }
  gather(wave, in, in.sources[kAddress], [&](u32 lane) {
    if (pattern >= 0x8000) return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

}  // namespace

void add_cross_lane_opcodes(Opcodes& opcodes) {
  using enum Table;
  using enum Type;
  opcodes.add(
      {kVector, kVop1Base + 2, "v_readfirstlane_b32", read_first_lane, kI32, {kI32}, kReadsLane});
  opcodes.add({kVector, 649, "v_readlane_b32", read_lane, kI32, {kI32, kI32}, kReadsLane});
  opcodes.add({kVector, 650, "v_writelane_b32", write_lane, kI32, {kI32, kI32}, kAccumulates});
  opcodes.add({kVector, kVop1Base + 81, "v_swap_b32", swap, kI32, {kI32}});
  opcodes.add({kVector, kVop1Base, "v_nop", [](Wave&, const Instruction&) {}});
  const auto add = [&](int number, const char* name, Handler run, u8 data_words) {
    Opcode& opcode = opcodes.add(kDs, number, name, run);
    opcode.result_words = 1;
    opcode.source_words = {1, data_words};
  };
  add(61, "ds_swizzle_b32", swizzle, 0);
  add(62, "ds_permute_b32", permute_forward, 1);
  add(63, "ds_bpermute_b32", permute_backward, 1);
}

}  // namespace warpsmith::sim::amdgpu
