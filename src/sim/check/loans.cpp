#include "sim/check/loans.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "sim/check/lane_runs.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

// Disjoint ranges that do not touch: the end of each, by its start.
using Ranges = std::map<u64, u64>;

void add(Ranges& ranges, u64 begin, u64 end) {
  auto next = ranges.upper_bound(begin);
  const bool joins_earlier = next != ranges.begin() && std::prev(next)->second >= begin;
  u64& joint_end = joins_earlier ? std::prev(next)->second : ranges[begin];
  for (; next != ranges.end() && next->first <= end; next = ranges.erase(next)) {
    end = std::max(end, next->second);
  }
  joint_end = std::max(joint_end, end);
}

class LoanObserver final : public Observer {
 public:
  explicit LoanObserver(Loan work) : work_(std::move(work)) {}

  void on_access(const Access& access) override {
    Ranges* ranges = ranges_of(access.target, access.kind);
    if (ranges == nullptr) return;
    const Instruction& instruction = access.actor.instruction;
    // Its own atomic sums aside, only a kernel that talks to the host has need of strong accesses.
    const bool is_own_sum = access.kind == AccessKind::kAtomic && !has_fenced_ &&
                            instruction.order == Order::kRelaxed && !instruction.is_system_wide;
    signals_host_ |= instruction.order != Order::kWeak && !is_own_sum;
    LaneRuns(access, access.actor.lanes).for_each([&](int lane, int count) {
      add(*ranges, access.host[lane], access.host[lane] + count * access.bytes);
    });
  }

  void on_bulk_access(const BulkAccess& access) override {
    Ranges* ranges = ranges_of(access.target, access.kind);
    if (ranges == nullptr) return;
    for (const HostRange& range : access.ranges) {
      add(*ranges, range.address, range.address + range.bytes);
    }
  }

  void on_fence(const Actor& actor, FenceKind kind) override {
    has_fenced_ |= kind == FenceKind::kMemory && actor.instruction.scope == Scope::kDevice;
  }

  void on_launch_end(Grid& grid) override {
    if (grid.stopped || signals_host_) return;
    for (const auto& [buffer, uses] : used_) {
      work_.buffer = buffer;
      for (const bool is_written : {true, false}) {
        work_.is_written = is_written;
        work_.site.action = is_written ? "written" : "read";
        for (const auto& [begin, end] : uses[is_written]) {
          work_.begin = begin;
          work_.end = end;
          host_guard().lend(work_);
        }
      }
    }
  }

 private:
  Ranges* ranges_of(const Target& target, AccessKind kind) {
    if (target.space != Space::kGlobal || !can_be_lent(*target.region->allocation)) return nullptr;
    return &used_[target.region->allocation][kind != AccessKind::kRead];
  }

  Loan work_;
  std::map<BufferPtr, std::array<Ranges, 2>> used_;  // What was read, and what was written.
  bool has_fenced_ = false;
  bool signals_host_ = false;  // The host may then rightly poll while the kernel runs.
};

}  // namespace

bool can_be_lent(const Buffer& buffer) {
  return buffer.kind == MemoryKind::kManaged || buffer.kind == MemoryKind::kPinned;
}

std::unique_ptr<Observer> observe_loans(Loan work) {
  return std::make_unique<LoanObserver>(std::move(work));
}

}  // namespace warpsmith::sim
