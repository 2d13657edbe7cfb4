// An estimate of the machine code of a function: what it costs, and not what
// it computes. As in the real thing, short latencies are covered by fixed delays, and long ones by
// scoreboards.
#pragma once

#include <optional>
#include <vector>

#include "sim/core/code.hpp"
#include "sim/timing/result.hpp"

namespace warpsmith::sim::timing {

// The model is of NVIDIA's SMs.
constexpr int kLanes = 32;
constexpr u32 kAllLanes = ~0U;

constexpr u32 kNone = ~0U;
// What it takes lanes to meet again after a branch, even if they did not part.
constexpr float kRejoinCycles = 10;
constexpr int kScoreboards = 64;
constexpr u8 kNoScoreboard = kScoreboards;

// Each scheduler has its own, but for kMemory.
enum class Pipe : u8 {
  kControl,
  kFp32,
  kInteger,
  kMultiply,
  kUniform,
  kFp16,
  kFp64,
  kSpecial,
  kTensor,
  kMemory,
};
constexpr int kPipes = static_cast<int>(Pipe::kMemory) + 1;

enum class Action : u8 {
  kCompute,
  kShuffle,
  kFence,
  kCommitCopies,
  kWaitCopies,  // For these three, the argument is the number of groups that may be pending.
  kWaitBulk,
  kWaitWgmma,
  kCommitBulk,
  kCommitWgmma,
  kWgmma,
  kEnd,  // Follows a warp's last instruction.
  // The rest have words in the trace.
  kLoad,
  kStore,
  kAtomic,
  kConstantLoad,
  kAsyncCopy,
  kBulkCopy,
  kAsyncStore,
  kArriveAfterCopies,
  kBarrier,  // Arrives and waits.
  kArrive,
  kWait,
  kSleep,
  kSlowPath,  // The branch of a division or root, which some operands take.
};
constexpr bool is_traced(Action action) { return action >= Action::kLoad; }

struct Traits {
  bool skips_l1 : 1 = false;
  bool may_spin : 1 = false;    // It polls, in a loop that does little else.
  bool has_flag : 1 = false;    // It may read or write a flag that some warp waits on.
  bool draws_work : 1 = false;  // Its result, which other blocks change, keeps its loop going.
  bool swaps : 1 = false;    // A compare and swap, in a loop that tries again with what it finds.
  bool rejoins : 1 = false;  // A branch that may part lanes, which then wait for each other.
  bool rejoins_after_loop : 1 = false;  // One that lanes may leave a loop by, each in its time.
  bool aggregates : 1 = false;          // An atomic that combines its lanes at each address first.
  bool retries : 1 = false;             // A shared atomic that is a loop of compare and swap.
  bool on_floats : 1 = false;           // An atomic.
  bool on_doubles : 1 = false;
  bool multicasts : 1 = false;    // A bulk copy.
  bool on_cluster : 1 = false;    // The cluster's barrier.
  bool sources_only : 1 = false;  // A wait for bulk stores to have read shared memory.
  bool is_fragment : 1 = false;   // Of wmma: a load or store for each 128 bytes.
  bool samples : 1 = false;       // A fetch from a texture by coordinates, and not by index.
  bool in_pieces : 1 = false;     // The interpreter makes several accesses of this one.
};

// The words of a traced instruction, from its first.
enum TraceWord : u32 { kFootprint, kSignals, kAwaitedFlag, kAwaitedWrites, kWrittenFlag };

constexpr u32 trace_words(Action action, Traits traits) {
  if (!is_traced(action)) return 0;
  if (traits.has_flag) return kWrittenFlag + 1;
  return action >= Action::kBulkCopy && action <= Action::kArrive ? kSignals + 1 : 1;
}

// One machine instruction.
struct Op {
  u64 waits = 0;  // A bit for each scoreboard.
  float latency = 0;
  float interval = 0;
  float dispatch = 1;  // Until its scheduler can issue any other.
  u32 statement = 0;
  u32 word = 0;     // Its first in the trace, counted from its region's.
  float delay = 1;  // From the instruction before it.
  u16 argument = 0;
  Traits traits;
  Pipe pipe = Pipe::kControl;
  Action action = Action::kCompute;
  u8 scoreboard = kNoScoreboard;
  u8 operand_words = 0;  // That it reads,
  u8 reused_words = 0;   // of which the instructions just before have read so many.
  bool is_branch = false;
};

// Instructions that are scheduled together: a basic block, or several, where short branches have
// become predicates.
struct Stretch {
  u32 first_instruction = 0;
  u32 loop = kNone;             // The innermost.
  u32 words = 1;                // In the trace: its number, then those of its instructions.
  u32 address = 0;              // In instructions, from the function's start.
  bool outgrows_cache = false;  // It is in a loop that is too long to stay in the SM's.
  bool has_swap = false;        // Traits::swaps, in global memory.
  std::vector<Op> ops;
  // For a loop of this stretch alone, `trips` of it at once.
  u32 trips = 1;
  std::vector<Op> unrolled;
};

// Where the trace holds what a statement did.
struct TracePlace {
  u32 stretch = kNone;  // kNone: it is not traced.
  u32 word = 0;
  Action action = Action::kCompute;
  Traits traits;
  u8 merged_bytes = 0;  // Of each lane, where it stands for neighbouring accesses too.
};

struct Listing {
  std::vector<Stretch> stretches;
  std::vector<u32> stretch_of;     // By instruction of the Code.
  std::vector<TracePlace> places;  // By statement.
  int registers = 0;
  bool draws_work = false;  // Some instruction does.
  bool has_swaps = false;
  // For CodeCache: which one it belongs to, and when that last fetched it.
  u64 cache = 0;
  std::optional<u64> fetched;
};

}  // namespace warpsmith::sim::timing
