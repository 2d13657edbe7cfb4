#include "sim/check/checker.hpp"

#include "core/error.hpp"
#include "sim/check/loans.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {

void Checker::enable(const Checks& checks) {
  checks_ = checks;
  if (!checks.uninitialized) initialization_.reset();
  if (checks.uninitialized && !initialization_) initialization_.emplace(memory_);
}

std::unique_ptr<LaunchChecks> Checker::observe_launch(Grid& grid, StreamId stream) {
  return std::make_unique<LaunchChecks>(grid, initialization_ ? &*initialization_ : nullptr,
                                        streams_, stream);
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
