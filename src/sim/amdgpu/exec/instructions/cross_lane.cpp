// Moves between lanes, and between a lane and the scalar registers. DPP is in vector_unit.cpp.
#include "sim/amdgpu/exec/instructions/cross_lane.hpp"

#include "core/error.hpp"
#include "sim/amdgpu/decode/opcodes.hpp"
#include "sim/amdgpu/exec/instructions/vector_unit.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr int kSwizzle = 61, kPermuteForward = 62, kPermuteBackward = 63;

void read_lane(Wave& wave, const Instruction& in) {
  wave.set_scalar(in.results[0], wave.vector(in.sources[0])[lane_read_by(wave, in)]);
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
void gather(Wave& wave, const Instruction& in) {
  const auto [data, sources] = gather_of(wave, in).value_or(Gather{});
  const u32* values = wave.vector(data);
  const Lanes exec = wave.exec();
  VectorRegister gathered;
  for (u32 lane = 0; lane < kLanes; ++lane)
    gathered.lanes[lane] = (exec >> sources[lane] & 1) != 0 ? values[sources[lane]] : 0;
  finish(wave, in, gathered);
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
u32 swizzled(const Instruction& in, u32 lane) {
  const auto pattern = static_cast<u32>(in.immediate);
  if (pattern >= 0xC000) {
    throw bad_input("ds_swizzle_b32 at {:#x} rotates or does an FFT's step, which is not supported",
                    in.statement);
  }
  if (pattern >= 0x8000) return (lane & ~3U) | (pattern >> 2 * (lane & 3) & 3);
  return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
}

}  // namespace

int lane_read_by(const Wave& wave, const Instruction& in) {
  const u64 lane = in.sources[1].words != 0 ? wave.scalar(in.sources[1]) : first_lane(wave.exec());
  return static_cast<int>(lane % kLanes);
}

std::optional<Gather> gather_of(const Wave& wave, const Instruction& in) {
  const int number = in.encoding == Encoding::kDs ? in.opcode->number : 0;
  if (number != kSwizzle && number != kPermuteBackward) return std::nullopt;
  Gather gather{in.sources[number == kSwizzle ? kAddress : kData], {}};
  const u32* addresses = wave.vector(in.sources[kAddress]);
  for (u32 lane = 0; lane < kLanes; ++lane) {
    gather.sources[lane] =
        number == kSwizzle ? swizzled(in, lane) : (addresses[lane] + in.immediate) / 4 % kLanes;
  }
  return gather;
}

void add_cross_lane_opcodes(Opcodes& opcodes) {
  using enum Table;
  using enum Type;
  opcodes.add({kVector, kVop1Base + 2, "v_readfirstlane_b32", read_lane, kI32, {kI32}, kReadsLane});
  opcodes.add({kVector, 649, "v_readlane_b32", read_lane, kI32, {kI32, kI32}, kReadsLane});
  opcodes.add({kVector, 650, "v_writelane_b32", write_lane, kI32, {kI32, kI32}, kAccumulates});
  opcodes.add({kVector, kVop1Base + 81, "v_swap_b32", swap, kI32, {kI32}});
  opcodes.add({kVector, kVop1Base, "v_nop", [](Wave&, const Instruction&) {}});
  const auto add = [&](int number, const char* name, Handler run, u8 data_words) {
    Opcode& opcode = opcodes.add(kDs, number, name, run);
    opcode.result_words = 1;
    opcode.source_words = {1, data_words};
  };
  add(kSwizzle, "ds_swizzle_b32", gather, 0);
  add(kPermuteForward, "ds_permute_b32", permute_forward, 1);
  add(kPermuteBackward, "ds_bpermute_b32", gather, 1);
}

}  // namespace warpsmith::sim::amdgpu
