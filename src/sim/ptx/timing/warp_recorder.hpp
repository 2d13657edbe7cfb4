// Writes one warp's trace while it runs.
#pragma once

#include <memory>
#include <unordered_map>

#include "sim/ptx/exec/warp.hpp"
#include "sim/ptx/timing/compiler/compile.hpp"
#include "sim/timing/trace/catalog.hpp"
#include "sim/timing/trace/footprints.hpp"

namespace warpsmith::sim::ptx::timing {

// A place in memory that warps poll. Flags are numbered from 1.
struct FlagRecord {
  u32 number = 0;
  u32 writes = 0;
  bool is_atomic = false;
};
using FlagRecords = std::unordered_map<u64, FlagRecord>;  // By host address.

// What all the warps of a launch share.
struct LaunchRecord {
  Catalog& catalog;
  AddressMap& addresses;
  Banks banks;
  std::size_t words = 0;               // Recorded so far.
  std::size_t free_words = 0;          // Until so many are, these limits do not apply:
  std::size_t most_warp_words = 0;     // Of steps.
  std::size_t most_cluster_words = 0;  // Of transfers.
  FlagRecords flags;
  u32 flag_count = 0;
  u64 turns_given = 0;
  u32 retrying_warps = 0;  // That have given way before they try a swap again.

  // Of threads.
  u64 guarded_off = 0;
  u64 loads = 0;
  u64 stores = 0;
  u64 shared_accesses = 0;
  u64 bank_conflicts = 0;
};

// What those of a cluster share.
struct ClusterRecord {
  struct Barrier {
    u32 open = 0;  // Phases; 0 for none.
    u32 ended = 0;
  };

  std::unique_ptr<ClusterTrace> trace;
  std::unordered_map<const void*, Barrier> barriers;
  FlagRecords flags;
  std::size_t transfer_words = 0;
};

class WarpRecorder final : public Tracer {
 public:
  void start(LaunchRecord& launch, ClusterRecord& cluster, Warp& warp, WarpTrace& trace);

  void on_step(const Instruction& instruction, u32 lanes) override;
  bool gives_way(const Instruction& instruction) override;
  void on_division(const Instruction& instruction) override;
  void on_signal(const Instruction& instruction, const void* barrier) override;
  void on_phase_seen(const Instruction& instruction, const void* barrier) override;
  void on_poll(const Instruction& instruction, const void* host) override;
  void on_sleep(const Instruction& instruction, u32 nanoseconds) override;
  void on_access(const Access& access);
  void on_bulk_access(const BulkAccess& access);
  void on_cluster_pass();

  u64 traced_instructions() const;

 private:
  // A poll that may turn out to have been in vain.
  struct Spin {
    const Instruction* instruction = nullptr;
    u64 address = 0;
    std::size_t visit = 0;
    u32 loop = kNone;
    u64 effects = 0;
  };

  void enter(const Code& code);
  void open(u32 stretch, u32 lanes);
  // Null unless the instruction has words in the stretch that is running.
  const TracePlace* place_of(const sim::Instruction& instruction) const;
  u32& word(const TracePlace& place, TraceWord which) {
    return trace_->steps[visit_ + place.word + which];
  }
  bool drop_vain_poll(const Instruction& instruction, u64 address);
  void note_flag(const Access& access, const TracePlace& place, bool has_spun);
  void note_shared(const Access& access, const TracePlace& place);
  void note_lines(const Access& access, const TracePlace& place);
  // Has `add` append touches to the instruction's transfer, and change its header.
  template <class Add>
  void extend_transfer(const TracePlace& place, const Add& add);
  u64 shift_of(const Region& region);

  LaunchRecord* launch_ = nullptr;
  ClusterRecord* cluster_ = nullptr;
  Warp* warp_ = nullptr;
  WarpTrace* trace_ = nullptr;
  const Code* code_ = nullptr;
  const Listing* listing_ = nullptr;
  u32 first_stretch_ = 0;
  u32 stretch_ = kNone;
  u32 lanes_ = 0;  // That entered it.
  const Instruction* last_ = nullptr;
  std::size_t visit_ = 0;  // Where the running stretch begins in the trace.
  u64 effects_ = 0;        // Events that a spin has none of,
  u64 effects_before_visit_ = 0;
  bool has_given_way_ = false;  // Since its last swap.
  bool is_retrying_ = false;
  u32 swapping_loop_ = kNone;  // The loop that it is in, if it has tried a swap there.
  Spin spin_;
  FlagRecord* written_flag_ = nullptr;
  const Region* region_ = nullptr;  // The last that it touched,
  u64 shift_ = 0;                   // and AddressMap's answer.
  std::optional<u64> filled_at_;    // The warp's clock when the trace had no more room.
};

}  // namespace warpsmith::sim::ptx::timing
