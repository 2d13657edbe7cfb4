#include "sim/machine.hpp"

#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "sim/check/checker.hpp"
#include "sim/core/grid.hpp"
#include "sim/core/host_guard.hpp"
#include "sim/journal.hpp"
#include "sim/ptx/timing/model.hpp"
#include "sim/selection.hpp"

namespace warpsmith::sim {

namespace {

// A range must lie within one allocation, which is then opened, or else be plain host memory.
void open_range(const Memory& memory, const void* pointer, s64 bytes, std::string_view role,
                std::vector<Report>& reports) {
  const auto address = reinterpret_cast<u64>(pointer);
  const BufferPtr buffer = memory.find(pointer);
  if (buffer ? buffer->holds(address, bytes) || buffer->kind == MemoryKind::kHost
             : pointer != nullptr && !memory.is_device_address(pointer)) {
    if (buffer) host_guard().open(*buffer);
    return;
  }
  Report report{.defect = Defect::kBadCopy};
  std::string reason = fmt::format("at {:#x} is in no allocation", address);
  if (const BufferPtr near = buffer ? buffer : memory.nearest(address)) {
    report.buffer = near->note(address);
    if (buffer) {
      reason = fmt::format("runs {} bytes past the end of {}",
                           report.buffer->offset + bytes - near->bytes, report.buffer->label);
    } else if (near->freed && near->holds(address, 1)) {
      report.defect = Defect::kUseAfterFree;
      reason = "has been freed";
    }
  }
  report.message = fmt::format("the {} of {} bytes {}", role, bytes, reason);
  reports.push_back(std::move(report));
}

}  // namespace

Machine::Machine()
    : gpu_(find_gpu_model("")),
      options_(options_from_environment()),
      checker_(std::make_unique<Checker>(memory_)) {
  checker_->enable(options_.checks);
}

Machine::~Machine() = default;

GpuModel Machine::gpu() const {
  const std::lock_guard lock(gpu_mutex_);
  return gpu_;
}

void Machine::set_gpu(GpuModel gpu) {
  const std::scoped_lock lock(mutex_, gpu_mutex_);
  gpu_ = std::move(gpu);
}

Options Machine::options() const {
  const std::lock_guard lock(mutex_);
  return options_;
}

void Machine::set_options(const Options& options) {
  const std::lock_guard lock(mutex_);
  options_ = options;
  checker_->enable(options.checks);
}

Machine::TimingSettings Machine::set_timing(TimingSettings settings) {
  const std::lock_guard lock(mutex_);
  timing_model_ = settings ? std::make_shared<ptx::timing::Model>(settings) : nullptr;
  return std::exchange(timing_settings_, std::move(settings));
}

Machine::TimingSettings Machine::timing() const {
  const std::lock_guard lock(mutex_);
  return timing_settings_;
}

double Machine::simulated_seconds() const {
  const std::lock_guard lock(mutex_);
  return simulated_seconds_;
}

LaunchResult Machine::launch(const Kernel& kernel, const Launch& launch) {
  const std::lock_guard lock(mutex_);
  const bool is_examined = is_selected(kernel.name);
  Options options = options_;
  if (!is_examined) options.checks = {};
  Grid grid(memory_, kernel, launch, launch.gpu != nullptr ? *launch.gpu : gpu_, options,
            launches_ + 1);
  LaunchResult result{.launch = ++launches_};
  const std::unique_ptr<LaunchChecks> checks =
      is_examined ? checker_->observe_launch(grid, launch.stream) : nullptr;
  if (timing_model_ && is_examined) {
    timing::LaunchTiming timing = timing_model_->run(grid, result);
    timing.start_seconds = simulated_seconds_;
    simulated_seconds_ += timing.seconds;
    result.timing = std::make_shared<const timing::LaunchTiming>(std::move(timing));
  } else {
    run_grid(grid, result);
  }
  if (is_examined) checks->finish();
  if (!is_examined) checker_->note_unchecked_launch(grid, launch.stream);
  journal_launch(result.thread_instructions);
  if (!is_examined) journal(Record::kPassedOver);
  result.reports = grid.take_reports();
  return result;
}

std::vector<Report> Machine::copy(void* to, const void* from, s64 bytes, StreamId stream) {
  std::vector<Report> reports;
  if (bytes <= 0) return reports;
  const std::lock_guard lock(mutex_);
  open_range(memory_, to, bytes, "destination of a copy", reports);
  open_range(memory_, from, bytes, "source of a copy", reports);
  if (!reports.empty()) return reports;
  std::memmove(to, from, bytes);
  if (timing_model_) simulated_seconds_ += timing_model_->copy(memory_, to, from, bytes);
  return checker_->note_copy(to, from, bytes, stream);
}

std::vector<Report> Machine::fill(void* to, u8 byte, s64 bytes, StreamId stream) {
  std::vector<Report> reports;
  if (bytes <= 0) return reports;
  const std::lock_guard lock(mutex_);
  open_range(memory_, to, bytes, "destination of a fill", reports);
  if (!reports.empty()) return reports;
  std::memset(to, byte, bytes);
  if (timing_model_) simulated_seconds_ += timing_model_->copy(memory_, to, nullptr, bytes);
  return checker_->note_copy(to, nullptr, bytes, stream);
}

std::vector<Report> Machine::check_result(const void* from, s64 bytes) {
  const std::lock_guard lock(mutex_);
  return checker_->check_result(from, bytes);
}

Mark Machine::record(StreamId stream) {
  const std::lock_guard lock(mutex_);
  return checker_->streams().record(stream);
}

void Machine::wait(StreamId stream, const Mark& mark) {
  const std::lock_guard lock(mutex_);
  checker_->streams().wait(stream, mark);
}

void Machine::synchronize(const Mark& mark) {
  const std::lock_guard lock(mutex_);
  checker_->streams().synchronize(mark);
}

void Machine::synchronize() {
  const std::lock_guard lock(mutex_);
  checker_->streams().synchronize();
}

std::vector<Report> Machine::leaks() const {
  std::vector<Report> reports;
  if (!options().checks.leaks) return reports;
  for (const BufferPtr& buffer : memory_.live_buffers()) {
    if (buffer->kind > MemoryKind::kPinned) continue;
    const BufferNote note = buffer->note(buffer->address);
    merge_report(reports, {.defect = Defect::kLeak,
                           .message = fmt::format("{} was never freed", note.label),
                           .buffer = note});
  }
  return reports;
}

Machine& machine() {
  static Machine& instance = *new Machine;
  return instance;
}

}  // namespace warpsmith::sim
