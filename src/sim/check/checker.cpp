#include "sim/check/checker.hpp"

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
  streams_.begin(stream);
  std::vector<std::unique_ptr<Observer>> all;
  if (checks_.shared_races || checks_.global_races || checks_.async)
    all.push_back(make_race_check(checks_, grid.program.model));
  if (initialization_) all.push_back(initialization_->observe_launch());
  if (checks_.streams) all.push_back(streams_.observe_launch(grid));
  if (all.empty()) return nullptr;
  return std::make_unique<OwnedObservers>(std::move(all));
}

std::vector<Report> Checker::note_copy(const void* to, const void* from, u64 bytes,
                                       StreamId stream) {
  streams_.begin(stream);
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
