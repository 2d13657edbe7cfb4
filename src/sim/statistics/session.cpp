#include "sim/statistics/session.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"
#include "sim/amdgpu/counts/counts.hpp"
#include "sim/journal.hpp"
#include "sim/journal_format.hpp"
#include "sim/machines/description.hpp"
#include "sim/machines/foreign.hpp"
#include "sim/statistics/table.hpp"
#include "sim/statistics/timeline.hpp"
#include "sim/submission.hpp"

namespace warpsmith::sim {
namespace {

constexpr double kProgressSeconds = 10;

thread_local TimedWork* requested = nullptr;

bool has_journal() { return std::getenv(kJournalVariable) != nullptr; }

bool read_switch(const char* variable) {
  const char* text = std::getenv(variable);
  const std::string word = to_lower(trim(text != nullptr ? text : ""));
  if (word == "1" || word == "on" || word == "true" || word == "yes") return true;
  if (word.empty() || word == "0" || word == "off" || word == "false" || word == "no") return false;
  throw bad_input("{} is '{}'; it must be 0 or 1", variable, excerpt(word));
}

void note(const std::string& message) {
  if (is_logged(LogLevel::kWarning)) fmt::print(stderr, "warpsmith: note: {}\n", message);
}

class Session {
 public:
  static Session& instance() {
    static Session& session = *new Session;
    return session;
  }

  LaunchResult launch(const Kernel& kernel, const Launch& launch) {
    const std::lock_guard lock(mutex);
    if (requested == nullptr && options.scope != TimingScope::kEverything) {
      stop();
      return machine().launch(kernel, launch);
    }
    const GpuModel gpu = launch.gpu != nullptr ? *launch.gpu : machine().gpu();
    const bool is_first = requested != nullptr && requested->launches.empty();
    start(gpu, is_first || options.cold_caches);
    LaunchResult result = machine().launch(kernel, launch);
    warn_if_too_large(kernel, launch, gpu.description->hardware);
    if (result.timing) {
      report({kernel.name, stand_in_call() != nullptr ? stand_in_call() : "", gpu.name, getpid(),
              result.launch, launch.grid, launch.block, *result.timing});
    }
    return result;
  }

  void start(const GpuModel& gpu, bool empties_caches) {
    if (gpu.is_amd())
      throw bad_input(
          "the timing model is of NVIDIA's GPUs; the {} cannot be timed, but --counts counts its "
          "work",
          gpu.name);
    const timing::Hardware& hardware = gpu.description->hardware;
    if (settings_ && !empties_caches && settings_->hardware == hardware) return;
    if (!clock_) clock_.emplace();
    settings_ = std::make_shared<timing::Settings>(
        timing::Settings{.hardware = hardware,
                         .sample_instructions = options.sample_instructions,
                         .records_blocks = !options.timeline.empty(),
                         .on_progress = [this](const timing::Progress& now) { show(now); }});
    machine().set_timing(settings_);
  }

  void stop() {
    if (std::exchange(settings_, nullptr)) machine().set_timing(nullptr);
  }

  std::mutex mutex;
  TimingOptions options = timing_options_from_environment();
  std::set<std::string> announced;

 private:
  // Under a config of GPGPU-Sim's, such a kernel runs all the same.
  static void warn_if_too_large(const Kernel& kernel, const Launch& launch,
                                const timing::Hardware& hardware) {
    const std::int64_t bytes =
        std::int64_t{kernel.static_shared_bytes} + launch.dynamic_shared_bytes;
    const std::int64_t threads = std::int64_t{launch.block.x} * launch.block.y * launch.block.z;
    if (bytes <= hardware.shared_bytes_per_sm && threads <= hardware.threads_per_sm) return;
    warn_once(fmt::format(
        "a block of {} has {} threads and {} bytes of shared memory, which an SM of {} cannot "
        "hold; it is timed as if one did",
        demangle(kernel.name), threads, bytes, hardware.name));
  }

  void show(const timing::Progress& now) {
    if (clock_->seconds() < last_shown_ + kProgressSeconds) return;
    last_shown_ = clock_->seconds();
    note(fmt::format("after {:.0f} s, launch {} has done {} of {} blocks in {} cycles: {:.80}",
                     last_shown_, now.launch, now.finished_blocks, now.blocks, now.cycles,
                     demangle(now.kernel)));
  }

  void report(TimedLaunch launch) {
    if (options.statistics) {
      std::fputs(statistics_(launch, clock_->seconds()).c_str(), stdout);
      std::fflush(stdout);
    }
    if (has_journal()) {
      journal_timing(to_json(launch, !options.timeline.empty()));
    } else {
      if (std::exchange(reporter_, getpid()) == 0) std::atexit([] { instance().conclude(); });
      if (requested == nullptr) table_.add(launch);
      if (!options.timeline.empty()) timeline_.add(launch);
    }
    if (requested == nullptr) return;
    requested->microseconds += 1e6 * launch.timing.seconds;
    requested->cycles += launch.timing.cycles;
    requested->launches.push_back(std::move(launch));
  }

  void conclude() noexcept {
    // A forked child would repeat its parent's report.
    if (getpid() != reporter_) return;
    try {
      const std::lock_guard lock(mutex);
      std::fflush(stdout);
      std::fputs(table_.text().c_str(), stderr);
      if (!options.timeline.empty()) timeline_.write(options.timeline);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "warpsmith: error: %s\n", error.what());
    }
  }

  std::shared_ptr<const timing::Settings> settings_;
  std::optional<Stopwatch> clock_;
  double last_shown_ = 0;
  pid_t reporter_ = 0;
  ForeignStatistics statistics_ = start_foreign_statistics();
  TimingTable table_;
  Timeline timeline_;
};

}  // namespace

TimingOptions timing_options_from_environment() {
  TimingOptions options;
  if (read_switch("WARPSMITH_SIM_TIMING")) options.scope = TimingScope::kEverything;
  options.statistics = read_switch("WARPSMITH_SIM_STATISTICS");
  options.cold_caches = read_switch("WARPSMITH_SIM_COLD_CACHES");
  constexpr const char* kSample = "WARPSMITH_SIM_SAMPLE";
  if (const char* text = std::getenv(kSample); text != nullptr && !trim(text).empty()) {
    const std::int64_t count = parse_integer(trim(text), kSample);
    if (count < 0) throw bad_input("{} is {}; it must not be negative", kSample, count);
    options.sample_instructions = count;
  }
  if (const char* path = std::getenv("WARPSMITH_SIM_TIMELINE")) options.timeline = trim(path);
  return options;
}

TimingOptions timing_options() {
  Session& session = Session::instance();
  const std::lock_guard lock(session.mutex);
  return session.options;
}

void set_timing_options(const TimingOptions& options) {
  Session& session = Session::instance();
  const std::lock_guard lock(session.mutex);
  session.options = options;
  session.stop();
}

std::string default_gpu_name(bool is_timing) {
  const std::string config = fmt::format("./{}", foreign_config_name());
  std::error_code ignored;
  return is_timing && std::filesystem::exists(config, ignored) ? config : "h100";
}

GpuModel open_gpu_model(std::string_view name) {
  if (is_shipped_gpu(name)) return find_gpu_model(name);
  GpuFile file = read_gpu_file(std::string(name));
  Session& session = Session::instance();
  const std::lock_guard lock(session.mutex);
  // Under `warpsmith sim`, the command has said it.
  if (!file.ignored.empty() && !has_journal() && session.announced.emplace(name).second) {
    for (std::string& option : file.ignored) option = excerpt(option);
    note(fmt::format("these options of {} are ignored: {}", name, join(file.ignored, " ")));
  }
  return std::move(file.model);
}

void begin_timing(const GpuModel& gpu) {
  Session& session = Session::instance();
  const std::lock_guard lock(session.mutex);
  if (session.options.scope == TimingScope::kEverything) session.start(gpu, false);
}

LaunchResult launch_and_report(const Kernel& kernel, const Launch& launch) {
  if (amdgpu::is_counting() && !(launch.gpu != nullptr ? *launch.gpu : machine().gpu()).is_amd())
    throw bad_input("counts are of AMD's GPUs; on NVIDIA's, --timing gives statistics");
  return Session::instance().launch(kernel, launch);
}

TimedWork time_work(const std::function<void()>& work) {
  TimedWork timed;
  struct Request {
    TimedWork* outer;
    ~Request() { requested = outer; }
  } const request{std::exchange(requested, &timed)};
  work();
  return timed;
}

}  // namespace warpsmith::sim
