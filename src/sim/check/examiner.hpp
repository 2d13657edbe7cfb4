#pragma once

#include <optional>

#include "sim/check/precedence.hpp"
#include "sim/check/race_report.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim {

// Compares one instruction's access, by lanes that know the same, with what cells remember, and
// enters it in them.
class Examiner {
 public:
  // `signals` is null for shared memory.
  Examiner(const MemoryModel& model, History& history, Signals* signals, const Warp& warp,
           const Knowledge& knowledge, const AccessRecord& own, u32 stamp)
      : precedence_(model, history, signals, knowledge, own),
        history_(history),
        warp_(warp),
        is_shared_(signals == nullptr),
        stamp_(stamp),
        own_(own),
        settled_(own.is_bulk ? 1 : history.settled()) {}

  void examine(const Access& access, Lanes lanes);
  // For a read that is known to follow every write.
  void enter_read(const Access& access) {
    settled_ = Cell::kWasRead;
    examine(access, access.actor.lanes);
  }
  void examine(const BulkAccess& access);
  // After examine(), where the model has lines: notes those of which a cache may hold an old copy.
  void note_lines(const Access& access, u32 line_bytes);

 private:
  using Page = Shadow::Page;
  // The cells from one on whose values in a plane mean the same for this access.
  struct Alike {
    bool holds(u32 value, u32 steps) const { return value - (steps & step_mask) - low < width; }

    u32 low;
    u32 width;
    u32 step_mask;  // All ones if the value must grow with the lane.
  };

  template <auto kMethod, class... Arguments>
  static void call(Examiner& examiner, Arguments... arguments) {
    (examiner.*kMethod)(arguments...);
  }
  template <HostIsa kIsa>
  void examine_runs(Lanes lanes);
  template <HostIsa kIsa>
  void examine_ranges(std::span<const HostRange> ranges, int lane);
  template <HostIsa kIsa>
  u32 examine_alike(Page& page, u32 index, u32 cells, int lane, int lane_shift);
  template <HostIsa kIsa>
  u32 examine_reads(Page& page, u32 index, u32 cells, int lane, int lane_shift, u32 foreign);
  int examine_steps(Page& page, u64 address, int lane, int count);
  Lanes examine_plainly(Lanes lanes);
  std::optional<Alike> find_ordered(u32 earlier, int lane, bool is_one_lane);
  void enter_plain_write(Page& page, u32 index, int lane);
  bool examine_cell(Page& page, int lane, u64 address, bool reported);
  void examine_range(int lane, u64 host, u64 bytes);
  bool is_harmless_to_all(u32 earlier) const;
  bool is_harmless(u32 earlier, int lane);
  void judge_record(u32 earlier);
  bool stores_the_same(u32 earlier, int lane) const;
  bool judge(const Page& page, int lane, u64 address);

  Precedence precedence_;
  History& history_;
  const Warp& warp_;
  const bool is_shared_;
  const u32 stamp_;
  const AccessRecord& own_;
  u32 settled_;  // A barrier does not reach the async proxy.
  const Access* access_ = nullptr;
  u32 judged_ = 0;  // The record that the next describes.
  OrderedLanes ordered_;
};

}  // namespace warpsmith::sim
