#include <algorithm>

#include "core/error.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

constexpr std::size_t kMostSites = 32;

struct Kind {
  const Warp* warp;
  Stuck stuck;
  int others = 0;
};

}  // namespace

Report describe_deadlock(const std::vector<const Cluster*>& clusters, u64 unstarted_blocks) {
  std::vector<Kind> kinds;
  const auto add = [&](const Warp& warp, Stuck& stuck) {
    const auto same = std::ranges::find_if(kinds, [&](const Kind& other) {
      return other.stuck.place == stuck.place && other.stuck.reason == stuck.reason;
    });
    if (same != kinds.end()) {
      same->others += same->warp != &warp;
    } else if (kinds.size() < kMostSites) {
      kinds.push_back({&warp, std::move(stuck)});
    }
  };
  for (const Cluster* cluster : clusters) {
    for (const Block& block : cluster->blocks) {
      for (const auto& warp : block.warps) {
        for (Stuck& stuck : warp->diagnose()) add(*warp, stuck);
      }
    }
  }
  Report report{.defect = Defect::kDeadlock, .message = "no warp can make progress"};
  if (unstarted_blocks != 0) {
    report.message +=
        fmt::format(", and the GPU has no room for the other {} blocks", unstarted_blocks);
  }
  for (const auto& [warp, stuck, others] : kinds) {
    Site& site = report.sites.emplace_back(site_of(*warp, stuck.place, stuck.lane));
    site.action = fmt::format("warp {} {}", warp->index, stuck.reason);
    if (others != 0) site.action += fmt::format(" (as do {} more warps)", others);
  }
  return report;
}

}  // namespace warpsmith::sim
