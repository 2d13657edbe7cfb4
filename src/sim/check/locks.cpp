#include "sim/check/locks.hpp"

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim {
namespace {

// From a warp's compare-and-swap to its next strong write of the same place.
struct Section {
  u64 lock = 0;
  std::optional<Scope> fence;  // The widest before the first access.
  // The first access to anything else.
  u64 data = 0;
  bool writes = false;
  bool is_shared = false;
  StatementId place;
  Dim3 block;
  Dim3 thread;
  int warp = 0;
};

class LockCheck final : public Observer {
 public:
  void on_access(const Access& access) override {
    if ((open_.empty() && access.kind != AccessKind::kAtomic) ||
        access.target.space == Space::kLocal)
      return;
    const Warp& warp = access.actor.warp;
    const Instruction& instruction = access.actor.instruction;
    const int lane = first_lane(access.actor.lanes);
    const u64 address = access.host[lane];
    const auto found = open_.find(&warp);
    const bool is_open = found != open_.end();
    if (is_open && found->second.lock == address && found->second.data != 0) {
      if (access.kind == AccessKind::kRead) return;
      if (instruction.order != Order::kWeak) close(found->second, warp);
      open_.erase(found);
    } else if (access.kind == AccessKind::kAtomic) {
      if (!is_swap(access.actor)) return;
      open_[&warp] = {
          address, acquires(instruction.order) ? std::optional(instruction.scope) : std::nullopt};
    } else if (is_open && found->second.data == 0 && found->second.lock != address) {
      Section& section = found->second;
      section = {section.lock,
                 section.fence,
                 address,
                 access.kind == AccessKind::kWrite,
                 access.target.space == Space::kShared,
                 {warp.code, instruction.statement},
                 warp.block.index,
                 warp.thread_index(lane),
                 warp.index};
    }
  }

  void on_fence(const Actor& actor, FenceKind kind) override {
    const auto found = open_.find(&actor.warp);
    if (found == open_.end() || found->second.data != 0 || kind != FenceKind::kMemory) return;
    found->second.fence = std::max(found->second.fence, std::optional(actor.instruction.scope));
  }

  void on_exit(Warp& warp) override { open_.erase(&warp); }

 private:
  bool is_swap(const Actor& actor) {
    const auto [known, is_new] = swaps_.try_emplace(&actor.instruction);
    if (is_new) {
      Site site;
      actor.warp.code->locate(actor.instruction.statement, site);
      known->second = site.instruction.find(".cas.") != std::string::npos;
    }
    return known->second;
  }

  // Shared memory has no cache to be stale, and its addresses serve block after block.
  void close(const Section& own, const Warp& warp) {
    if (own.is_shared) return;
    const auto [latest, is_first] = closed_.try_emplace({own.lock, own.data}, own);
    const Section other = std::exchange(latest->second, own);
    const bool is_one_block = other.block == own.block;
    if (is_first || (is_one_block && other.warp == own.warp) || !(own.writes || other.writes))
      return;
    const auto lacks_fence = [&](const Section& section) {
      return !section.fence || (!is_one_block && section.fence == Scope::kBlock);
    };
    if (lacks_fence(own)) report(own, other, warp);
    if (lacks_fence(other)) report(other, own, warp);
  }

  static void report(const Section& unfenced, const Section& other, const Warp& warp) {
    Grid& grid = warp.grid();
    const auto site = [&](const Section& section, const char* remark) {
      Site made = site_of(section.place, grid, section.block, section.thread);
      made.action = fmt::format("{} {}", section.writes ? "write" : "read", remark);
      return made;
    };
    const auto describe = [&] {
      return Report{
          .defect = Defect::kGlobalRace,
          .message = fmt::format(
              "a lock guards {}, but no {} that reaches the other thread comes between taking the "
              "lock and the access",
              describe_place(warp.block.cluster, unfenced.data), grid.program.model.acquire_fence),
          .sites = {site(unfenced, "with no fence"), site(other, "under the same lock")},
          .buffer = buffer_at(warp.block.cluster, unfenced.data)};
    };
    grid.report(Defect::kGlobalRace, unfenced.place, describe, other.place);
  }

  std::unordered_map<const Instruction*, bool> swaps_;
  std::unordered_map<const Warp*, Section> open_;
  std::map<std::pair<u64, u64>, Section> closed_;  // The latest, by lock and data.
};

}  // namespace

std::unique_ptr<Observer> make_lock_check() { return std::make_unique<LockCheck>(); }

}  // namespace warpsmith::sim
