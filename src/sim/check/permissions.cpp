#include "sim/check/permissions.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim {
namespace {

struct State {
  std::vector<Restriction> restrictions;
  std::mutex mutex;
  std::map<StatementId, Report> violations;
};

State& state() {
  static State& instance = *new State;
  return instance;
}

class PermissionCheck final : public Observer {
 public:
  void on_access(const Access& access) override {
    if (access.target.space != Space::kGlobal) return;
    for (const int lane : each_lane(access.actor.lanes)) {
      examine(access.actor, lane, access.kind, {access.host[lane], access.bytes});
    }
  }

  void on_bulk_access(const BulkAccess& access) override {
    if (access.target.space != Space::kGlobal) return;
    for (const HostRange& range : access.ranges) {
      examine(access.actor, first_lane(access.actor.lanes), access.kind, range);
    }
  }

  bool sees_matrices() const override { return false; }

 private:
  void examine(const Actor& actor, int lane, AccessKind kind, HostRange range) const {
    auto met = std::ranges::upper_bound(restrictions_, range.address, {}, &Restriction::end);
    for (; met != restrictions_.end() && met->begin < range.address + range.bytes; ++met) {
      if ((met->permitted >> static_cast<int>(kind) & 1) != 0) continue;
      const Warp& warp = actor.warp;
      const StatementId place{warp.code, actor.instruction.statement};
      const std::lock_guard lock(state().mutex);
      const auto [known, is_new] = state().violations.try_emplace(place);
      if (!is_new) {
        ++known->second.count;
        return;
      }
      Site site = site_of(warp, place, lane);
      site.action = describe_access(kind, range.bytes);
      known->second = {.defect = Defect::kOutOfBounds,
                       .message = fmt::format("a {}, {}", site.action, met->reason),
                       .sites = {site},
                       .buffer = buffer_at(warp.block.cluster, range.address)};
      return;
    }
  }

  const std::vector<Restriction>& restrictions_ = state().restrictions;
};

}  // namespace

void set_restrictions(std::vector<Restriction> restrictions) {
  state().restrictions = std::move(restrictions);
}

bool has_restrictions() { return !state().restrictions.empty(); }

std::unique_ptr<Observer> make_permission_check() { return std::make_unique<PermissionCheck>(); }

std::vector<Report> take_violations() {
  std::vector<Report> reports;
  for (auto& [place, report] : std::exchange(state().violations, {}))
    merge_report(reports, std::move(report));
  return reports;
}

}  // namespace warpsmith::sim
