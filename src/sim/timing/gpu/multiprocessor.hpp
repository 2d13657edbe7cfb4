// One SM: its schedulers issue the instructions of its warps.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "sim/timing/gpu/load_store_unit.hpp"
#include "sim/timing/gpu/warp_state.hpp"

namespace warpsmith::sim::timing {

// What the SMs of a launch share.
struct Surroundings {
  const Hardware& hardware;
  MemorySystem& memory;
  const Catalog& catalog;
  Flags flags;
  std::map<u32, double> first_fetches;  // By stretch.
  std::vector<BlockState*> finished;    // Since the dispatcher last looked.
};

struct Activity {
  u64 issued = 0;
  std::array<double, kPipes> pipe_cycles{};  // Summed over schedulers.
  double warp_cycles = 0;                    // Summed over resident warps.
  double cycles = 0;                         // With any warp resident.
  double start_cycles = 0;                   // Spent on starting warps.
};

class Multiprocessor {
 public:
  Multiprocessor(Surroundings& surroundings, int number, s64 l1_bytes);

  // Sets the block's start, which is no earlier than `time`.
  void start(BlockState& block, std::span<const WarpTrace> traces, double time);
  // Issues what can be issued before `end`.
  void run(double end);
  double next_event() const { return next_event_; }

  void wake(WarpState& warp, double time);
  // Lets every blocked warp go on.
  void wake_all(double time);

  int number() const { return number_; }
  const Activity& activity() const { return activity_; }
  const LoadStoreUnit& load_store_unit() const { return memory_; }

 private:
  struct Candidate {
    double ready;
    WarpState* warp;
    Pipe pipe;
  };
  struct Scheduler {
    double next = kNever;  // No warp can issue earlier.
    double free = 0;       // After its last instruction.
    std::array<double, kPipes> pipes{};
    Queue addresses;
    double operands_read = 0;  // When the register file has given all that was asked for.
    std::size_t last = 0;
    std::vector<Candidate> warps;  // The oldest first.
  };

  void step(Scheduler& scheduler);
  void issue(Scheduler& scheduler, std::size_t index, double now);
  // Moves on to the next instruction, and returns when that has its operands.
  double advance(WarpState& warp, double now);
  double enter_stretch(WarpState& warp, double now);
  // When the stretch's first instruction is in the cache.
  double fetch(u32 number, double time);
  void retire(Scheduler& scheduler, std::size_t index, double now);

  // In actions.cpp. These return when the result is there.
  double act(Scheduler& scheduler, WarpState& warp, const Op& op, double now);
  double access(WarpState& warp, const Op& op, double now);
  void synchronize(WarpState& warp, const Op& op, double now);
  void start_product(Scheduler& scheduler, WarpState& warp, const Op& op, double now);
  void signal(WarpState& warp, const Op& op, double time) const;

  Surroundings& surroundings_;
  const Hardware& hardware_;
  int number_;
  double next_event_ = kNever;
  std::vector<Scheduler> schedulers_;
  LoadStoreUnit memory_;
  Queue starter_, barriers_;
  std::vector<double> tensor_cores_;  // When each scheduler's has done its wgmmas.
  std::vector<double> fetch_starts_;  // By stretch.
  double active_until_ = 0;
  Activity activity_;
};

}  // namespace warpsmith::sim::timing
