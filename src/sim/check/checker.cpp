#include "sim/check/checker.hpp"

#include "core/error.hpp"
#include "sim/check/barriers.hpp"
#include "sim/check/loans.hpp"
#include "sim/check/locks.hpp"
#include "sim/check/races.hpp"
#include "sim/core/grid.hpp"
#include "sim/core/observers.hpp"

namespace warpsmith::sim {
namespace {

class OwnedObservers final : public Observers {
 public:
  explicit OwnedObservers(std::vector<std::unique_ptr<Observer>> all)
      : Observers(std::vector<Observer*>()), owned_(std::move(all)) {
    for (const auto& observer : owned_) add(*observer);
  }

 private:
  std::vector<std::unique_ptr<Observer>> owned_;
};

}  // namespace

void Checker::enable(const Checks& checks) {
  checks_ = checks;
  if (!checks.uninitialized) initialization_.reset();
  if (checks.uninitialized && !initialization_) initialization_.emplace(memory_);
}

std::unique_ptr<Observer> Checker::observe_launch(Grid& grid, StreamId stream) {
  const u64 piece = streams_.begin(stream);
  std::vector<std::unique_ptr<Observer>> all;
  if (checks_.shared_races || checks_.global_races || checks_.async)
    all.push_back(make_race_check(checks_, grid.program.model));
  if (checks_.global_races) all.push_back(make_lock_check());
  if (initialization_) all.push_back(initialization_->observe_launch());
  if (checks_.barriers) all.push_back(make_barrier_check());
  if (checks_.streams) {
    all.push_back(streams_.observe_launch(grid));
    all.push_back(observe_loans(
        {.stream = stream,
         .piece = piece,
         .site = {.kernel = demangle(grid.program.kernel().name), .launch = grid.number}}));
  }
  if (all.empty()) return nullptr;
  return std::make_unique<OwnedObservers>(std::move(all));
}

void Checker::note_unchecked_launch(const Grid& grid, StreamId stream) {
  streams_.begin(stream);
  if (!initialization_) return;
  for (const BufferPtr& buffer : grid.touched_allocations()) {
    if (WrittenBytes* written = initialization_->find(buffer)) written->set(0, buffer->bytes);
  }
}

std::vector<Report> Checker::check_result(const void* from, u64 bytes) {
  return initialization_ ? initialization_->check_result(from, bytes) : std::vector<Report>{};
}

std::vector<Report> Checker::note_copy(const void* to, const void* from, u64 bytes,
                                       StreamId stream) {
  const u64 piece = streams_.begin(stream);
  for (const bool is_written : {false, true}) {
    const void* side = is_written ? to : from;
    const BufferPtr buffer = memory_.find(side);
    // With plain host memory on its other side, a copy is over when its call returns.
    const void* other = is_written ? from : to;
    if (!buffer || !can_be_lent(*buffer) || (other != nullptr && !memory_.find(other))) continue;
    const auto begin = reinterpret_cast<u64>(side);
    const std::string action =
        fmt::format("{} by a {} on stream {:#x}", is_written ? "written" : "read",
                    from != nullptr ? "copy" : "fill", stream);
    host_guard().lend(
        {buffer, begin, begin + bytes, is_written, stream, piece, {.action = action}});
  }
  if (initialization_) initialization_->note_copy(to, from, bytes);
  std::vector<Report> reports;
  if (checks_.streams) {
    streams_.note_host_access(memory_, from, bytes, false, "read by a copy", reports);
    streams_.note_host_access(memory_, to, bytes, true,
                              from != nullptr ? "write by a copy" : "write by a fill", reports);
  }
  return reports;
}

}  // namespace warpsmith::sim
