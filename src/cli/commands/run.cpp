// `warpsmith run`: plan, verify and time every problem of some lists.
#include "cli/exit_status.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/timing.hpp"
#include "cli/workload.hpp"
#include "core/log.hpp"
#include "device/sim/sim_device.hpp"
#include "tune/precompiler.hpp"

namespace warpsmith::cli {
namespace {

struct RunOptions {
  CommonOptions common;
  bool skips_verification = false;
  bool only_chooses = false;
};

struct Result {
  std::string_view outcome = "failed";
  std::optional<Choice> choice;
  std::optional<double> time_us;
  std::string detail;
  std::optional<ErrorKind> failure;
  std::optional<SimulatedTiming> timing;
};

void run_problem(Device& device, const std::shared_ptr<const Problem>& problem,
                 const RunOptions& options, Result& result) {
  if (options.only_chooses) {
    result = {"chosen", list_solutions(device, *problem).front()};
    return;
  }
  const Routine routine(device, problem, {.plan = {.find_mode = default_find_mode(device.info())}});
  result.choice = routine.choice();
  if (!options.skips_verification) {
    const Verdict verdict = Verifier(device, *problem).check(routine.executable());
    if (!verdict.passed) {
      result = {"WRONG", result.choice, std::nullopt, verdict.detail, ErrorKind::kCheckFailed};
      return;
    }
  }
  if (options.skips_verification || models_time(device.info())) {
    const Workload workload(device, routine);
    result.timing = run_with_timing(device, [&] { workload.run(1); });
  }
  result.time_us = gpu_time_us(device, routine);
  result.outcome = options.skips_verification ? "ran" : "ok";
}

void print(const miopen::ListedProblem& listed, const Result& result, const DeviceInfo& device,
           bool json) {
  if (!result.detail.empty()) log(LogLevel::kError, "{}: {}", listed.where, result.detail);
  if (!json) {
    const std::optional<double> us = result.timing ? result.timing->microseconds : result.time_us;
    print_line("{:<7}{:>10}  {}  # {}", result.outcome, us ? fmt::format("{:.2f}", *us) : "-",
               listed.problem->text(),
               result.choice ? result.choice->candidate.text() : listed.where);
    return;
  }
  Json line{{"where", listed.where}, {"problem", listed.problem->text()}};
  line["device"] = describe(device);
  line["outcome"] = result.outcome;
  if (result.choice) {
    line.update({{"solver", result.choice->candidate.solver->identity().name},
                 {"config", result.choice->candidate.config.text()},
                 {"basis", name_of(result.choice->basis)}});
  }
  if (result.time_us) line["time_us"] = *result.time_us;
  if (result.timing) result.timing->add_to(line);
  if (!result.detail.empty()) line["detail"] = result.detail;
  print_json_line(line);
}

std::vector<KernelSpec> kernels_of_default_choice(Device& device, const Problem& problem) {
  const Candidate chosen = list_solutions(device, problem).front().candidate;
  std::vector<KernelSpec> kernels;
  for (Launch& launch : chosen.solver->recipe(problem, device.info(), chosen.config).launches) {
    kernels.push_back(std::move(launch.kernel));
  }
  return kernels;
}

}  // namespace

int run_command(const Invocation& invocation) {
  RunOptions options;
  std::vector<std::string> files;
  parse(invocation,
        {.summary = "Run and verify every problem in lists or logs, each once; time it on a GPU.",
         .options = {{"FILE", &files, "Lists or logs; - is standard input", kRequired},
                     {"--no-verify", &options.skips_verification, "Do not check the results"},
                     {"--dry-run", &options.only_chooses, "Only choose each problem's solver"}},
         .common = &options.common,
         .takes_timing = true});
  ExitStatus status;
  const miopen::ProblemList list = read_lists(files, status);
  Device& device = open_device(options.common.device);
  if (!options.common.json) {
    fmt::print("# {}\n# {:<5}{:>10}  problem\n", describe(device.info()), "",
               models_time(device.info()) ? "sim us" : "GPU us");
  }
  const Precompiler precompiler(
      device, options.only_chooses ? 0 : list.problems.size(),
      [&](std::size_t i) { return kernels_of_default_choice(device, *list.problems[i].problem); });

  std::size_t good_count = 0;
  for (const miopen::ListedProblem& listed : list.problems) {
    Result result;
    try {
      run_problem(device, listed.problem, options, result);
    } catch (const Error& error) {
      result.detail = error.what();
      result.failure = error.kind();
    }
    print(listed, result, device.info(), options.common.json);
    good_count += !result.failure;
    if (result.failure) status.note(*result.failure);
    if (!device.is_lost()) continue;
    log(LogLevel::kError, "{}: a fault has ruined the device, so the rest is not run",
        listed.where);
    break;
  }
  if (!options.common.json) {
    fmt::print("# {} of {} problems are fine; {} bad lines\n", good_count, list.problems.size(),
               list.bad_lines.size());
  }
  return status.value();
}

}  // namespace warpsmith::cli
