// What the warps of a cluster did, as far as their time depends on it.
#pragma once

#include <vector>

#include "sim/timing/listing.hpp"

namespace warpsmith::sim::timing {

constexpr u32 kSectorBytes = 32;
constexpr u32 kLineSectors = 4;
constexpr u32 kLineBytes = kSectorBytes * kLineSectors;
constexpr u32 kAllSectors = (1 << kLineSectors) - 1;

// A line's number, then a bit for each sector of it that is touched.
using Touch = u32;
constexpr u32 kLineCount = 1U << (32 - kLineSectors);
constexpr u32 line_of(Touch touch) { return touch >> kLineSectors; }
constexpr u32 sectors_of(Touch touch) { return touch & kAllSectors; }
// The lines from here up hold local memory.
constexpr u32 kFirstLocalLine = kLineCount - kLineCount / 8;

// An instruction's kFootprint word. 0: no lane ran it.
struct Footprint {
  u32 is_shared : 1;
  u32 is_remote : 1;  // In another block's shared memory.
  // For shared memory, its passes through the banks; else one more than the place of its Transfer.
  u32 value : 30;
};

// The kFootprint word of a shared atomic that retries.
struct RetriedUpdate {
  u32 flags : 2;  // A Footprint's.
  u32 passes : 14;
  u32 word : 16;  // Of its block's shared memory: the first lane's.
};

// The kFootprint word of a load from constant memory.
struct ConstantRead {
  u32 addresses : 6;  // That differ.
  u32 line : 26;      // The first lane's.
};

// The word of an Action::kSlowPath: what the routine adds. 0: no lane called it.
struct SlowPath {
  u32 instructions : 8;
  u32 issue_cycles : 12;  // Of its scheduler.
  u32 latency : 12;
};

// In WarpTrace::transfers, and followed there by its touches. For an atomic, each touch is followed
// by its number of turns at L2.
struct Transfer {
  u32 touches : 30;
  u32 is_local : 1;    // Its lines count from the start of the warp's local memory.
  u32 is_partial : 1;  // It does not fill its sectors.
  u32 bytes;           // That pass through the SM's data path.
  u32 passes : 31;     // Through the banks of L1, if they conflict. A bulk copy's rows.
  u32 is_store : 1;
};
constexpr u32 kTransferWords = sizeof(Transfer) / sizeof(u32);

// One of a list of arrivals. Phases and signals are numbered from 1.
struct Signal {
  u32 phase : 31;
  u32 is_remote : 1;
  u32 next;
};

// Beside the number of a stretch: other lanes run it than ran the one before.
constexpr u32 kOtherLanes = 1U << 31;

struct WarpTrace {
  std::vector<u32>
      steps;  // For each stretch that it ran: its number, then its instructions' words.
  std::vector<u32> transfers;
  std::vector<Signal> signals;
};

struct ClusterTrace {
  u64 number = 0;
  std::vector<u64> blocks;       // As BlockSpan::block.
  std::vector<WarpTrace> warps;  // Block after block.
  std::vector<u32> phases;       // How many signals end each phase of its barriers.
  u64 instructions = 0;          // Of PTX.
  u64 traced_instructions = 0;   // Fewer, if it ran out of room.
};

}  // namespace warpsmith::sim::timing
