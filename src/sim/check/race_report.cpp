#include "sim/check/race_report.hpp"

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim {
namespace {

std::string action_of(const AccessRecord& record) {
  const char* name = record.kind == AccessKind::kAtomic ? "atomic update"
                     : record.writes()                  ? "write"
                                                        : "read";
  return fmt::format("{}{}", record.is_async ? "asynchronous " : "", name);
}

// Whether both threads are within one update of the place, such as `*p += 1`.
bool is_lost_update(const Race& race) {
  const bool is_later_store = race.later.writes();
  const StatementId store = (is_later_store ? race.later : race.earlier).place();
  const StatementId other = (is_later_store ? race.earlier : race.later).place();
  const std::optional<u32> load = store.code->load_updated_by(store.statement);
  return load && (other == store || other == StatementId{store.code, *load});
}

std::string explain(const Race& race) {
  const AccessRecord& earlier = race.earlier;
  const MemoryModel& model = race.warp.grid().program.model;
  switch (race.lack) {
    case Lack::kWait:
      return fmt::format(
          "the first may still be in flight; {} must come between, and a barrier after that if "
          "another thread waits",
          earlier.code->wait_for(earlier.instruction->statement));
    case Lack::kProxyFence: return "fence.proxy.async must come between them";
    case Lack::kWriteBack:
      return fmt::format(
          "the second thread may see stale data: no {} comes between the first access and the "
          "signal, to write it back from a cache that the blocks may not share",
          model.write_back);
    case Lack::kReleaseFence:
      return fmt::format(
          "the threads signal through memory, but no {} comes between the first access and the "
          "signal",
          model.release_fence);
    case Lack::kAcquireFence:
      return fmt::format(
          "the second thread saw the signal, but may use a stale copy: no {} follows the signal",
          model.acquire_fence);
    case Lack::kWiderScope: return "the scope of one of them does not include the other thread";
    default: break;
  }
  if (is_lost_update(race)) {
    return "both threads update the place by a read and then a write, so one update can be lost; "
           "use an atomic, such as atomicAdd";
  }
  if (earlier.cluster != race.later.cluster) return "nothing orders the two blocks";
  if (earlier.rank != race.later.rank) return "no barrier of the cluster comes between them";
  return earlier.warp == race.later.warp
             ? "no __syncwarp() comes between these lanes of one warp; if other warps share the "
               "data too, it takes __syncthreads()"
             : "no barrier, such as __syncthreads(), comes between them";
}

}  // namespace

void report_race(const Race& race, s64 count) {
  Grid& grid = race.warp.grid();
  const Checks& checks = grid.options.checks;
  const bool seeks_races = race.is_shared ? checks.shared_races : checks.global_races;
  // A read that does not wait may also come before the copy is even started.
  const bool is_async = race.lack == Lack::kWait || race.lack == Lack::kProxyFence ||
                        (race.later.is_async && !seeks_races);
  if (!(is_async ? checks.async : seeks_races)) return;
  const Defect defect = is_async         ? Defect::kAsyncHazard
                        : race.is_shared ? Defect::kSharedRace
                                         : Defect::kGlobalRace;
  const AccessRecord& earlier = race.earlier;
  const auto describe = [&] {
    const auto& warps = race.warp.block.warps;
    Site first = site_of(earlier.place(), grid, grid.block_index(earlier.cluster, earlier.rank),
                         warps[earlier.warp % warps.size()]->thread_index(race.earlier_lane));
    first.action = "earlier " + action_of(earlier);
    Site second = site_of(race.warp, race.later.place(), race.lane);
    second.action = action_of(race.later);
    const Cluster& cluster = race.warp.block.cluster;
    return Report{.defect = defect,
                  .message = fmt::format("{} after {} at {}: {}", second.action, action_of(earlier),
                                         describe_place(cluster, race.host), explain(race)),
                  .sites = {second, first},
                  .buffer = buffer_at(cluster, race.host)};
  };
  grid.report(defect, race.later.place(), describe, earlier.place(), count);
}

void report_exit_under(const AccessRecord& access, int lane, const Warp& warp) {
  Grid& grid = warp.grid();
  grid.report(Defect::kSharedRace, access.place(), [&] {
    const auto& warps = warp.block.warps;
    Site site = site_of(access.place(), grid, grid.block_index(access.cluster, access.rank),
                        warps[access.warp % warps.size()]->thread_index(lane));
    site.action = action_of(access);
    return Report{
        .defect = Defect::kSharedRace,
        .message = fmt::format(
            "block {} of the cluster exits while another block's {} of its shared memory may "
            "still be on its way; it must first wait at a barrier of the cluster, where {}",
            warp.block.rank, site.action,
            access.writes() ? "the writer arrives with .release"
                            : "the reader arrives with .release, or after it has used the value"),
        .sites = {site}};
  });
}

}  // namespace warpsmith::sim
