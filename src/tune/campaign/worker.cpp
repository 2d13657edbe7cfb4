#include "tune/campaign/worker.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/hip/hip_device.hpp"
#include "tune/campaign/messages.hpp"
#include "tune/database.hpp"
#include "tune/precompiler.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith {
namespace {

void send(int pipe, Message message) {
  const std::string bytes = encode(std::move(message));
  for (std::size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = write(pipe, bytes.data() + sent, bytes.size() - sent);
    if (count < 0 && errno != EINTR) _exit(1);
    if (count > 0) sent += count;
  }
}

// A worker takes every `stride`th problem from `first`.
struct Share {
  std::string device;
  std::size_t first = 0;
  std::size_t stride = 1;
  std::size_t workers = 1;
};

// Records are kept by model, so each model of GPU needs the whole list.
Share share_of(const CampaignOptions& options, std::size_t gpu) {
  const bool is_named = !options.device.empty() || !settings().device.empty();
  if (options.needs_named_simulator && !is_named && gpu_names().empty()) {
    throw unavailable(
        "there is no GPU, and `warpsmith devices` says why; for the simulator, give --device sim "
        "or "
        "set WARPSMITH_DEVICE=sim");
  }
  if (!options.uses_every_gpu || is_named || gpu_names().size() < 2) return {options.device};
  const std::vector<std::string> names = gpu_names();
  const auto key = [](std::size_t i) {
    const auto query = cuda::driver().device_count > 0 ? cuda::query_device : hip::query_device;
    return device_key(query(static_cast<int>(i)));
  };
  Share share{.device = names.at(gpu), .stride = 0, .workers = names.size()};
  for (std::size_t other = 0; other < names.size(); ++other) {
    if (key(other) != key(gpu)) continue;
    ++share.stride;
    if (other < gpu) ++share.first;
  }
  return share;
}

class Worker final : SearchObserver {
 public:
  Worker(std::span<const std::shared_ptr<const Problem>> problems, const CampaignOptions& options,
         const Assignment& assignment, int pipe)
      : problems_(problems),
        options_(options),
        assignment_(assignment),
        pipe_(pipe),
        share_(share_of(options, assignment.gpu)),
        device_(open_device(share_.device)),
        reuse_(device_) {}

  // Leaves by _exit, since the compiler's threads and the driver would take seconds to wind down.
  [[noreturn]] void run(const Stopwatch& clock) {
    WorkerInfo info{describe(device_.info()), device_key(device_.info()),
                    device_.info().simulated(), 0, share_.workers};
    std::vector<std::size_t> mine;
    for (std::size_t i = share_.first; i < problems_.size(); i += share_.stride, ++info.problems) {
      if (i >= assignment_.first_problem) mine.push_back(i);
    }
    send(pipe_, info);
    const auto kernels_of = [&](std::size_t batch) -> std::vector<KernelSpec> {
      const Problem& problem = *problems_[mine[batch]];
      if (is_tuned(problem)) return {};
      return kernels_to_search(problem, device_.info(), candidates_of(mine[batch]),
                               options_.search);
    };
    const Precompiler precompiler(device_, mine.size(), kernels_of,
                                  static_cast<int>(share_.workers));
    for (const std::size_t index : mine) {
      if (clock.seconds() >= options_.seconds) break;
      current_ = index;
      send(pipe_, ProblemBegun{index});
      send(pipe_, search_current(options_.seconds - clock.seconds()));
    }
    send(pipe_, WorkerDone{});
    _exit(0);
  }

 private:
  bool is_tuned(const Problem& problem) const {
    return options_.skips_tuned && !needs_search(device_, problem, {.plan = options_.search.plan});
  }

  std::vector<Candidate> candidates_of(std::size_t index) const {
    std::vector<Candidate> candidates = search_order(device_, *problems_[index], options_.search,
                                                     options_.stores ? &database_ : nullptr);
    std::erase_if(candidates, [&](const Candidate& candidate) {
      const std::string solver(candidate.solver->identity().name);
      return index == assignment_.first_problem && !assignment_.reported.empty()
                 ? assignment_.reported.contains({solver, candidate.config.text()})
                 : assignment_.abandoned_solvers.contains(solver);
    });
    return candidates;
  }

  ProblemResult search_current(double seconds_left) {
    const Problem& problem = *problems_[current_];
    bool has_candidates = false;
    try {
      if (is_tuned(problem)) return {current_, Ending::kAlreadyTuned};
      const std::vector<Candidate> candidates = candidates_of(current_);
      has_candidates = true;
      SearchOptions limited = options_.search;
      limited.seconds = std::min(limited.seconds, seconds_left);
      std::vector<Measurement> measurements = search(device_, problem, candidates, limited, *this);
      if (options_.stores) store(problem, std::move(measurements));
      return {current_};
    } catch (const Error& error) {
      if (device_.is_lost()) {
        send(pipe_, WorkerFailed{ErrorKind::kCheckFailed, error.what()});
        _exit(1);
      }
      const bool is_refused = !has_candidates && error.kind() == ErrorKind::kBadInput;
      return {current_, is_refused ? Ending::kNoSolver : Ending::kFailed, error.kind(),
              error.what()};
    }
  }

  void store(const Problem& problem, std::vector<Measurement> measurements) const {
    if (current_ == assignment_.first_problem) {
      for (const Row& row : assignment_.failures) {
        const Solver* solver = parse_selectors(row.solver, "a row", problem.solvers())[0].solver;
        measurements.push_back({{solver, Config::parse(row.config)}, row.outcome});
      }
    }
    store_search(database_, device_, problem, measurements, options_.search);
    if (!winners(measurements).empty()) return;
    const bool could_not_run = std::ranges::all_of(
        measurements, [](const Measurement& each) { return each.outcome == Outcome::kError; });
    throw could_not_run ? unavailable("no config could be run")
                        : check_failed("no config verified");
  }

  Row row_of(const Candidate& candidate) const {
    return {current_, std::string(candidate.solver->identity().name), candidate.config.text(),
            candidate.estimate_us};
  }

  void running(const Candidate* candidate) override {
    if (candidate == nullptr) return send(pipe_, ConfigStopped{});
    // A GPU is allowed 1,000 times the estimate, and the simulator ten million times.
    // An OpenCL driver may finish compiling at the first launch.
    const double least = device_.info().backend == Backend::kOpenCl ? 300 : 5;
    const double scaled = device_.info().simulated() ? 120 + 10 * candidate->estimate_us
                                                     : least + candidate->estimate_us / 1000;
    send(pipe_, ConfigRunning{row_of(*candidate),
                              options_.hang_seconds > 0 ? options_.hang_seconds : scaled});
  }

  void settled(const Problem& /*problem*/, const Measurement& measurement) override {
    Row row = row_of(measurement.candidate);
    row.outcome = measurement.outcome;
    row.time_us = measurement.time_us;
    row.is_rough = measurement.is_rough;
    row.error = measurement.verdict.error;
    row.workspace_bytes = measurement.workspace_bytes;
    row.detail = measurement.verdict.detail;
    send(pipe_, std::move(row));
  }

  std::span<const std::shared_ptr<const Problem>> problems_;
  const CampaignOptions& options_;
  const Assignment& assignment_;
  int pipe_;
  Share share_;
  Device& device_;
  MemoryReuse reuse_;
  Database database_ = Database::standard();
  std::size_t current_ = 0;
};

}  // namespace

void run_worker(std::span<const std::shared_ptr<const Problem>> problems,
                const CampaignOptions& options, const Assignment& assignment,
                const Stopwatch& campaign_clock, int pipe) {
  try {
    Worker(problems, options, assignment, pipe).run(campaign_clock);
  } catch (const Error& error) {
    send(pipe, WorkerFailed{error.kind(), error.what()});
  } catch (const std::exception& error) {
    send(pipe, WorkerFailed{ErrorKind::kUnavailable, error.what()});
  }
  _exit(1);
}

}  // namespace warpsmith
