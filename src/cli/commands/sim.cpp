// warpsmith sim: runs a CUDA or HIP program on the simulator.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "cli/command.hpp"
#include "cli/output_file.hpp"
#include "cli/sim/anonymous_file.hpp"
#include "cli/sim/environment.hpp"
#include "cli/sim/journal_reader.hpp"
#include "cli/sim/request.hpp"
#include "cli/sim/study.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "sim/journal_format.hpp"
#include "sim/machines/catalog.hpp"
#include "sim/machines/description.hpp"
#include "sim/statistics/session.hpp"
#include "sim/statistics/table.hpp"
#include "sim/statistics/timeline.hpp"

namespace warpsmith::cli {
namespace {

// The latest run of the program.
struct Outcome {
  RunSummary run;
  FinishedProcess ending;
  int status = kExitOk;
};

void refuse(RunSummary& run, const std::string& message) {
  fmt::print(stderr, "warpsmith: error: {}\n", message);
  run.refusals.push_back(message);
}

// Its kernels may have been missed, even if the program went on without it.
void refuse_withheld_libraries(RunSummary& run) {
  for (const auto& [library, requester] : run.withheld) {
    // It only looks for a GPU, and works without one.
    if (requester.substr(requester.rfind('/') + 1).starts_with("libwarpsmith")) continue;
    refuse(run, fmt::format("{} needs {}; only {} are simulated", requester, library,
                            library.starts_with("libamdhip64") ? "ROCm 5 to 7" : "CUDA 12 and 13"));
  }
}

std::string counted(std::int64_t count, std::string_view noun, std::string_view plural = "s") {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

void print_summary(const RunSummary& run, const FinishedProcess& ending) {
  if (ending.signal != 0) {
    fmt::print(stderr, "warpsmith: the program ended on signal {} ({})\n", ending.signal,
               strsignal(ending.signal));
  }
  if (run.launches == 0) fmt::print(stderr, "warpsmith: warning: no kernel was simulated\n");
  if (run.is_cut_short) {
    fmt::print(stderr, "warpsmith: --max-launches ended the program after {}\n",
               counted(run.launches, "launch", "es"));
  }
  if (run.suppressed > 0) {
    fmt::print(stderr, "warpsmith: --suppress hid {}\n", counted(run.suppressed, "report"));
  }
  if (run.reports.empty() && !run.is_cut_short) return;
  fmt::print(stderr, "warpsmith: {} and {} in {}\n", counted(run.errors, "error"),
             counted(std::ssize(run.reports) - run.errors, "warning"),
             counted(run.launches, "launch", "es"));
}

void print_timing(const RunSummary& run) {
  sim::TimingTable table;
  for (const sim::TimedLaunch& launch : run.timed) table.add(launch);
  fmt::print(stderr, "{}", table.text());
}

void write_timeline(const RunSummary& run, const std::string& path) {
  sim::Timeline timeline;
  for (const sim::TimedLaunch& launch : run.timed) timeline.add(launch);
  timeline.write(path);
}

void print_json(const Outcome& outcome, bool times) {
  const RunSummary& run = outcome.run;
  const auto strings = [](std::vector<std::string> texts) {
    for (std::string& text : texts) text = json_string(text);
    return join(texts, ",");
  };
  // The program's own output may have stopped within a line.
  fmt::print(
      "\n"
      R"({{"status":{},"program_status":{},"launches":{},"thread_instructions":{},)"
      R"("reports":[{}],"refusals":[{}],"warnings":[{}],"suppressed":{},"cut_short":{}{}}})"
      "\n",
      outcome.status, outcome.ending.status, run.launches, run.thread_instructions,
      join(run.reports, ","), strings(run.refusals), strings(run.warnings), run.suppressed,
      run.is_cut_short, times ? R"(,"timing":)" + sim::to_json(run.timed) : "");
  std::fflush(stdout);
}

// 0 promises that the whole program was simulated, and that nothing was found.
int status_of(const RunSummary& run, const FinishedProcess& ending) {
  if (run.errors > 0) return kExitCheckFailed;
  if (run.is_exhausted) return static_cast<int>(ErrorKind::kUnavailable);
  return !run.refusals.empty() || run.is_cut_short ? kExitBadInput : ending.status;
}

void simulate(const SimRequest& request, const std::string& gpu, Outcome& outcome) {
  const AnonymousFile journal;
  setenv("WARPSMITH_DEVICE", ("sim:" + gpu).c_str(), 1);
  setenv(sim::kJournalVariable, journal.path().c_str(), 1);
  outcome.ending = run_process(
      request.program, {.path = find_program(request.program.front()), .relays_signals = true});
  RunSummary& run = outcome.run = read_journal(journal.path());
  refuse_withheld_libraries(run);
  if (!request.kernel.empty() && run.launches == run.passed_over) {
    refuse(run, fmt::format("--kernel '{}' matches none of the {}", request.kernel,
                            counted(run.launches, "launch", "es")));
  }
  print_timing(run);
  print_summary(run, outcome.ending);
  outcome.status = status_of(run, outcome.ending);
  if (request.times && !request.timeline.empty()) write_timeline(run, request.timeline);
  if (request.json) print_json(outcome, request.times);
}

// What a config lets a program use is not among the values, so the config stays the base.
void describe(const std::string& gpu, const std::string& base) {
  if (!sim::is_shipped_gpu(gpu) && sim::read_gpu_file(gpu).is_foreign) {
    fmt::print("base = {}\n", base);
  }
  fmt::print("{}", sim::to_text(*sim::open_gpu_model(gpu).description));
}

// Returns the status of the first run that failed.
int run_study(const SimRequest& request, Outcome& outcome) {
  Study study(request.settings);
  if (study.size() > 1 && (request.describes || !request.timeline.empty())) {
    throw bad_input("--describe and --timeline show one GPU, but --set gives {}", study.size());
  }
  for (std::size_t i = 0; i < study.size(); ++i) {
    const AnonymousFile gpu(study.description(i, request.gpu));
    try {
      sim::read_gpu_file(gpu.path());
    } catch (const Error& error) {
      const std::string_view reason = error.what();  // After the file and line.
      throw bad_input("--set {}{}", study.title(i), reason.substr(reason.find(": ")));
    }
    if (request.describes) {
      describe(gpu.path(), request.gpu);
      return kExitOk;
    }
  }
  const std::vector<std::string> inputs{request.gpu, find_program(request.program.front())};
  const OutputFile csv(request.csv, OutputFile::Content::kOther, inputs);
  const OutputFile plot(request.plot, OutputFile::Content::kOther, inputs);
  require_different(request.csv, request.plot, "--csv and --plot");
  set_environment(request);
  unsetenv(sim::kUnnamedGpuVariable);
  int status = kExitOk;
  for (std::size_t i = 0; i < study.size(); ++i) {
    fmt::print(stderr, "warpsmith: run {} of {}: {}\n", i + 1, study.size(), study.title(i));
    const AnonymousFile gpu(study.description(i, request.gpu));
    simulate(request, gpu.path(), outcome);
    if (outcome.ending.signal != 0) return outcome.status;
    std::uint64_t cycles = 0;
    double seconds = 0;
    for (const sim::TimedLaunch& launch : outcome.run.timed) {
      cycles += launch.timing.cycles;
      seconds += launch.timing.seconds;
    }
    study.record(i, cycles, seconds, outcome.status);
    if (status == kExitOk) status = outcome.status;
  }
  fmt::print(stderr, "{}", study.table());
  if (!request.csv.empty()) csv.write(study.csv());
  if (!request.plot.empty()) plot.write(study.svg());
  return status;
}

}  // namespace

int sim_command(const Invocation& invocation) {
  SimRequest request;
  Outcome outcome;
  try {
    parse_request(invocation, request);
    resolve_timing(request);
    sim::open_gpu_model(request.gpu);
    if (!request.settings.empty()) return run_study(request, outcome);
    if (request.describes) {
      describe(request.gpu, request.gpu);
      return kExitOk;
    }
    set_environment(request);
    simulate(request, request.gpu, outcome);
    return outcome.status;
  } catch (const Error& error) {
    outcome.status = static_cast<int>(error.kind());
    outcome.run.refusals.emplace_back(error.what());
    if (request.json) print_json(outcome, request.times);
    throw;
  }
}

}  // namespace warpsmith::cli
