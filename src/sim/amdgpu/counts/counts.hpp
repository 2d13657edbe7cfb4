// What AMD kernels execute. There is no timing model of these GPUs, so counts stand in for times.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sim/core/integers.hpp"

namespace warpsmith::sim::amdgpu {

// kControl has branches, waits, barriers and s_nop.
enum class Unit : u8 { kMatrix, kVector, kScalar, kLds, kVectorMemory, kScalarMemory, kControl };
constexpr int kUnits = static_cast<int>(Unit::kControl) + 1;

// Summed over waves. docs/programs.md defines each.
struct WorkCounts {
  std::array<u64, kUnits> instructions{};
  u64 mfma_cycles = 0;
  u64 issue_cycles = 0;  // Of all instructions but MFMA.
  u64 lds_cycles = 0;    // With the conflicts.
  u64 lds_conflict_cycles = 0;
  u64 lds_bytes = 0;
  u64 global_bytes_read = 0;
  u64 global_bytes_written = 0;
  u64 scratch_bytes = 0;

  WorkCounts& operator+=(const WorkCounts& other);
};

// What limits the waves that a compute unit holds.
struct Occupancy {
  u32 registers = 0;  // A lane's vector and accumulator registers, as they are allotted.
  u32 lds_bytes = 0;
  u32 spilled_registers = 0;  // Vector and scalar, as the compiler says.
  u32 blocks_per_cu = 0;
  double waves_per_simd = 0;

  bool operator==(const Occupancy&) const = default;
};

struct KernelCounts {
  std::string name;
  u64 launches = 1;
  u64 waves = 0;
  Occupancy occupancy;
  WorkCounts whole;
  // The loop, with any inside or around it, of the MFMA that ran most often, or else of the
  // instruction that did.
  WorkCounts main_loop;
};

// One for each launch that ends while `work` runs, from any thread.
std::vector<KernelCounts> count_work(const std::function<void()>& work);
std::string to_text(std::span<const KernelCounts> kernels);

// If it is 1, all launches are counted, and a table goes to standard error at exit.
inline constexpr const char* kCountsVariable = "WARPSMITH_SIM_COUNTS";

// For the interpreter.
bool is_counting();
void record(KernelCounts launch);

}  // namespace warpsmith::sim::amdgpu
