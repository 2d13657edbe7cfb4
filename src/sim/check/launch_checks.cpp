#include "sim/check/launch_checks.hpp"

#include "sim/check/barriers.hpp"
#include "sim/check/loans.hpp"
#include "sim/check/locks.hpp"
#include "sim/check/permissions.hpp"
#include "sim/check/races.hpp"
#include "sim/check/races_between_threads.hpp"
#include "sim/core/observers.hpp"

namespace warpsmith::sim {

class LaunchChecks::OfThread final : public Observers {
 public:
  OfThread() : Observers(std::vector<Observer*>()) {}

  template <class Check>
  Check* keep(std::unique_ptr<Check> check) {
    Check* kept = check.get();
    add(*kept);
    owned_.push_back(std::move(check));
    return kept;
  }
  bool empty() const { return owned_.empty(); }

  // These are frequent, and concern one check each.
  void on_warp_barrier(Warp& warp, Lanes lanes) override {
    if (races != nullptr) races->on_warp_barrier(warp, lanes);
  }
  void on_pass(Warp& warp, Lanes lanes, const void* barrier) override {
    if (races != nullptr) races->on_pass(warp, lanes, barrier);
  }
  void on_join(const Actor& actor) override {
    if (barriers != nullptr) barriers->on_join(actor);
  }

  RaceObserver* races = nullptr;
  Observer* barriers = nullptr;

 private:
  std::vector<std::unique_ptr<Observer>> owned_;
};

LaunchChecks::LaunchChecks(Grid& grid, InitializationCheck* initialization, StreamCheck& streams,
                           StreamId stream)
    : grid_(grid),
      initialization_(initialization),
      streams_(streams),
      stream_(stream),
      piece_(streams.begin(stream)),
      streams_take_history_(grid.options.checks.streams &&
                            (grid.options.checks.global_races || grid.options.checks.async) &&
                            streams.follows_all_earlier_work(grid.starts_early)) {
  if (initialization != nullptr) initialization->forget_freed();
  grid.observer = add_thread();
  if (grid.observer != nullptr && grid.program.has_independent_clusters() &&
      (streams_take_history_ || !grid.options.checks.streams)) {
    grid.observer_for_thread = [this] {
      const std::lock_guard lock(mutex_);
      return add_thread();
    };
  }
}

LaunchChecks::~LaunchChecks() = default;

Observer* LaunchChecks::add_thread() {
  const Checks& checks = grid_.options.checks;
  auto thread = std::make_unique<OfThread>();
  if (checks.shared_races || checks.global_races || checks.async) {
    thread->races =
        thread->keep(make_race_check(grid_, [this](std::shared_ptr<const History> full) {
          const std::lock_guard lock(mutex_);
          if (streams_take_history_) streams_.note_history(grid_, std::move(full));
        }));
  }
  if (checks.global_races && !grid_.program.has_independent_clusters())
    thread->keep(make_lock_check());
  if (initialization_ != nullptr) thread->keep(initialization_->observe_launch());
  if (has_restrictions()) thread->keep(make_permission_check());
  if (checks.barriers) thread->barriers = thread->keep(make_barrier_check());
  if (checks.streams && !streams_take_history_) thread->keep(streams_.observe_launch(grid_));
  const auto is_lendable = [](const Region& region) { return can_be_lent(*region.allocation); };
  if (checks.streams && std::ranges::any_of(grid_.regions, is_lendable)) {
    thread->keep(observe_loans(
        {.stream = stream_,
         .piece = piece_,
         .site = {.kernel = demangle(grid_.program.kernel().name), .launch = grid_.number}}));
  }
  return thread->empty() ? nullptr : threads_.emplace_back(std::move(thread)).get();
}

void LaunchChecks::finish() {
  std::vector<const History*> histories;
  for (const auto& thread : threads_) {
    thread->on_launch_end(grid_);
    if (thread->races != nullptr) histories.push_back(thread->races->global_history().get());
  }
  if (histories.size() > 1) find_races_between(histories, grid_);
  for (const auto& thread : threads_) {
    if (streams_take_history_) streams_.note_history(grid_, thread->races->global_history());
  }
}

}  // namespace warpsmith::sim
