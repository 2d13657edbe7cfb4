#include "sim/amdgpu/counts/tally.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "sim/amdgpu/counts/prices.hpp"
#include "sim/amdgpu/load/program.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using Instructions = std::unordered_set<const Instruction*>;
using Edges = std::unordered_map<const Instruction*, std::vector<const Instruction*>>;

u32 waves_of_block(const Grid& grid) { return align_up(grid.block_size.count(), kLanes) / kLanes; }

Occupancy occupancy_of(const Program& program, const Grid& grid) {
  constexpr u32 kSimds = 4, kLdsBytes = 64 << 10, kLdsGranule = 512;
  // gfx908 has 256 registers of each kind, and gives a wave as many of one as of the other.
  const u32 registers = program.vector_registers() + program.accumulator_registers();
  const u32 on_simd = std::min(512 / registers, program.image().target() == kGfx908 ? 10U : 8U);
  const u32 by_lds = kLdsBytes / std::max<u32>(align_up(grid.shared_bytes, kLdsGranule), 1);
  const u32 waves = waves_of_block(grid), blocks = std::min(on_simd * kSimds / waves, by_lds);
  return {registers, grid.shared_bytes, program.spilled_registers(), blocks,
          1.0 * blocks * waves / kSimds};
}

// In one step or more.
Instructions reached_from(const Instruction* start, Edges& edges) {
  Instructions reached;
  for (std::vector<const Instruction*> open = edges[start]; !open.empty();) {
    const Instruction* in = open.back();
    open.pop_back();
    if (reached.insert(in).second) open.insert(open.end(), edges[in].begin(), edges[in].end());
  }
  return reached;
}

// The executed instructions that lie on a cycle with this one.
Instructions loop_around(const Instruction* start, const CountsByInstruction& executed) {
  Edges forward, backward;
  for (const auto& entry : executed) {
    for_each_successor(*entry.first, [&](const Instruction& next) {
      forward[entry.first].push_back(&next);
      backward[&next].push_back(entry.first);
    });
  }
  Instructions loop = reached_from(start, forward);
  const Instructions before = reached_from(start, backward);
  std::erase_if(loop, [&](const Instruction* in) { return !before.contains(in); });
  return loop;
}

WorkCounts total_of(const Instruction& in, const InstructionCounts& counts, Target target) {
  WorkCounts total = price_of(in, target);
  for (u64& count : total.instructions) count *= counts.executions;
  total.mfma_cycles *= counts.executions;
  total.issue_cycles *= counts.executions;
  return total += counts.accesses;
}

}  // namespace

LaunchTally::LaunchTally(const Program& program, const Grid& grid)
    : target_(program.image().target()),
      kernel_{.name = program.kernel().name,
              .waves = grid.size.count() * waves_of_block(grid),
              .occupancy = occupancy_of(program, grid)} {}

LaunchTally::~LaunchTally() {
  std::erase_if(counts_, [](const auto& entry) {
    return entry.first->opcode == nullptr || !is_supported(*entry.first);
  });
  if (counts_.empty()) return;
  const auto hottest = std::ranges::max_element(counts_, {}, [](const auto& entry) {
    return std::tuple(entry.first->opcode->has(kMatrix), entry.second.executions,
                      entry.first->statement);
  });
  const Instructions loop = loop_around(hottest->first, counts_);
  for (const auto& [in, counts] : counts_) {
    const WorkCounts total = total_of(*in, counts, target_);
    kernel_.whole += total;
    if (loop.contains(in)) kernel_.main_loop += total;
  }
  record(std::move(kernel_));
}

void LaunchTally::add(const CountsByInstruction& counts) {
  const std::lock_guard lock(mutex_);
  for (const auto& [in, own] : counts) {
    counts_[in].executions += own.executions;
    counts_[in].accesses += own.accesses;
  }
}

void WaveTally::note_access(const Instruction& in, Space space, AccessKind kind, u32 bytes,
                            Lanes lanes, const u64* addresses) {
  WorkCounts& counts = counts_[&in].accesses;
  const u64 total = u64{bytes} * std::popcount(lanes);
  if (space == Space::kShared) {
    counts += price_of_lds_access(addresses, lanes, bytes, kind == AccessKind::kRead);
  } else if (space == Space::kLocal) {
    counts.scratch_bytes += total;
  } else {
    if (kind != AccessKind::kWrite) counts.global_bytes_read += total;
    if (kind != AccessKind::kRead) counts.global_bytes_written += total;
  }
}

}  // namespace warpsmith::sim::amdgpu
