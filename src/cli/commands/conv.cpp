// MIOpenDriver's conv: run each pass that the line asks for, then verify it.
#include <cstdio>

#include "cli/driver/driver_flags.hpp"
#include "cli/driver/raw_files.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/timing.hpp"
#include "compat/miopen/output_lines.hpp"
#include "core/log.hpp"
#include "core/printable.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "ops/operations.hpp"

namespace warpsmith::cli {
namespace {

using miopen::OutputLines;
using miopen::Stage;

struct Job {
  Stage stage;
  std::shared_ptr<const Problem> problem;
  std::unique_ptr<Routine> routine;
  Json json = Json::object();
};

class Driver {
 public:
  Driver(const conv::Line& line, const CommonOptions& common)
      : line_(line),
        flags_(line),
        files_(line),
        json_(common.json),
        device_(open_device(common.device)) {
    // The simulator is slow, and its time says nothing that repeats could sharpen.
    if (device_.info().simulated() && !line.flags.is_given("iter")) flags_.iterations = 1;
  }

  int run_all() {
    say(fmt::format("PRNG seed: {}\nDevice: {}", flags_.seed, describe(device_.info())));
    if (flags_.wall != 0 && !flags_.times) {
      say(fmt::format("Info: '--wall {}' is ignored because '--time' is not set", flags_.wall));
    } else if (flags_.wall == 2) {
      warm_up();
    }
    if (flags_.verifies && !files_.paths().empty()) {
      say(fmt::format(
          "Info: '--verify' runs the kernels on its own data; it does not judge the results on {}",
          printable_line(files_.paths())));
    }
    std::vector<Job> jobs;
    for (auto& problem : conv::problems_of(line_)) {
      const std::size_t index = jobs.size();
      const bool is_pass = index < line_.steps.size();
      jobs.push_back(
          {is_pass ? static_cast<Stage>(line_.steps[index].written) : Stage::kBackwardBias,
           std::move(problem)});
    }
    const std::size_t forward_count = jobs.front().stage == Stage::kForward ? 1 : 0;
    bool all_right = true;
    for (const auto group :
         {std::span(jobs).first(forward_count), std::span(jobs).subspan(forward_count)}) {
      for (Job& job : group) run_or_report(job);
      for (Job& job : group) all_right &= finish(job);
    }
    return all_right ? kExitOk : kExitCheckFailed;
  }

 private:
  void say(const std::string& text) const {
    if (json_) return;
    fmt::print("{}\n", text);
    std::fflush(stdout);
  }

  // Loads the compiler and wakes the device, so that the first pass's auxiliary time lacks those.
  void warm_up() {
    const Stopwatch watch;
    // As a fallback it is free of the settings that force a solver, which may refuse it.
    const Routine routine(device_, parse_problems("conv -n 1 -c 1 -H 16 -W 16 -k 1 -F 1").front(),
                          {.is_fallback = true});
    Workload(device_, routine).run(1);
    say(fmt::format("Warm-up: Wall-clock Total Time: {:g} ms, Find Algorithm: {}",
                    watch.seconds() * 1000,
                    static_cast<int>(routine.choice().candidate.solver->identity().family)));
  }

  void run_or_report(Job& job) {
    const OutputLines lines(job.stage, device_.info());
    try {
      run(job, lines);
    } catch (const Error& error) {
      say(lines.run_failure(error.kind()));
      throw;
    }
  }

  void plan(Job& job, const OutputLines& lines) {
    PlanOptions options{.find_mode = flags_.searches ? FindMode::kNormal
                                                     : default_find_mode(device_.info())};
    if (flags_.is_immediate) options.find_mode = FindMode::kFast;
    if (flags_.is_immediate && job.stage != Stage::kBackwardBias) {
      say(lines.solutions(list_solutions(device_, *job.problem)));
      options.solver = flags_.solver;
    }
    job.routine = std::make_unique<Routine>(device_, job.problem, ChooseOptions{options});
  }

  void run(Job& job, const OutputLines& lines) {
    const Stopwatch auxiliary;
    plan(job, lines);
    const Stopwatch workspace_query;
    const std::int64_t workspace_bytes = job.routine->workspace_bytes();
    const double query_ms = workspace_query.seconds() * 1000;
    const double auxiliary_ms = auxiliary.seconds() * 1000;
    const Choice& choice = job.routine->choice();
    const Work work = job.problem->work();
    job.json.update({{"problem", job.problem->text()},
                     {"device", describe(device_.info())},
                     {"solver", choice.candidate.solver->identity().name},
                     {"id", choice.candidate.solver->identity().id},
                     {"config", choice.candidate.config.text()},
                     {"basis", name_of(choice.basis)},
                     {"workspace_bytes", workspace_bytes},
                     {"flops", work.flops},
                     {"bytes_read", work.bytes_read},
                     {"bytes_written", work.bytes_written}});

    const Workload workload(device_, *job.routine, flags_.seed);
    files_.prepare_inputs(device_, *job.problem, workload);
    double first_call_us = 0;
    if (const auto timing = run_with_timing(device_, [&] { first_call_us = workload.run(1); })) {
      timing->add_to(job.json);
      say(timing->text);
    }
    files_.dump_result(device_, *job.problem, workload);
    // Like MIOpen's, the averages leave the first call out if there are others.
    const std::int64_t repeats = flags_.iterations - 1;
    const double wall_us = repeats > 0 ? workload.run(repeats) : first_call_us;
    if (!flags_.times) return;

    const bool on_host = device_.info().simulated();
    const double ms = (on_host ? wall_us : workload.device_time_us(std::max(repeats, 1L))) / 1000;
    job.json[on_host ? "host_time_us" : "time_us"] = ms * 1000;
    if (flags_.wall != 0)
      job.json.update({{"wall_us", wall_us}, {"auxiliary_us", auxiliary_ms * 1000}});
    if (job.stage == Stage::kBackwardBias) return say(lines.time(ms));
    if (flags_.wall != 0) say(lines.wall_time(wall_us / 1000, auxiliary_ms, query_ms));
    say(lines.algorithm(choice));
    say(lines.time(ms));
    say(lines.stats(line_, work, ms));
    if (job.stage == Stage::kForward && line_.bias) say(lines.fused_bias_time());
  }

  // Returns false if the job is found to be wrong.
  bool finish(Job& job) {
    Verdict verdict;
    if (flags_.verifies) {
      verdict = Verifier(device_, *job.problem, flags_.seed).check(job.routine->executable());
      say(OutputLines(job.stage, device_.info()).verdict(verdict));
      job.json["verified"] = verdict.passed;
      job.json["error"] = verdict.error;
      if (!files_.paths().empty()) job.json["files_not_judged"] = files_.paths();
    }
    if (!verdict.passed) {
      job.json["detail"] = verdict.detail;
      log(LogLevel::kError, "{} is wrong on '{}': {}", job.routine->choice().candidate.text(),
          job.problem->text(), verdict.detail);
    }
    if (json_) print_json_line(job.json);
    return verdict.passed;
  }

  const conv::Line& line_;
  DriverFlags flags_;
  RawFiles files_;
  bool json_;
  Device& device_;
};

}  // namespace

int conv_command(const Invocation& invocation) {
  const auto [common, words] = start_driver(
      invocation, "Run, time and verify a convolution, as MIOpenDriver does.", conv::line_flags());
  const conv::Line line = conv::parse_line(words);
  return Driver(line, common).run_all();
}

}  // namespace warpsmith::cli
