#include "cli/driver/problem_driver.hpp"

#include <cmath>
#include <cstdio>

#include "cli/driver/driver_flags.hpp"
#include "cli/output.hpp"
#include "cli/timing.hpp"
#include "cli/workload.hpp"
#include "core/log.hpp"
#include "ops/operations.hpp"

namespace warpsmith::cli {

ProblemDriver::ProblemDriver(const FlagValues& flags, const CommonOptions& common)
    : iterations_(flags.integer("iter", 1)),
      times_(flags.integer("time") != 0),
      wall_(flags.integer("wall") != 0),
      verifies_(flags.integer("verify") != 0),
      json_(common.json),
      seed_(read_seed()),
      device_(open_device(common.device)) {
  if (device_.info().simulated() && !flags.is_given("iter")) iterations_ = 1;
  say(fmt::format("PRNG seed: {}\nDevice: {}", seed_, describe(device_.info())));
}

bool ProblemDriver::run(const std::shared_ptr<const Problem>& problem, const Titles& titles) const {
  const Routine routine(device_, problem,
                        ChooseOptions{{.find_mode = default_find_mode(device_.info())}});
  const Candidate& chosen = routine.choice().candidate;
  Json json{{"problem", problem->text()},
            {"device", describe(device_.info())},
            {"solver", chosen.solver->identity().name},
            {"id", chosen.solver->identity().id},
            {"config", chosen.config.text()},
            {"workspace_bytes", routine.workspace_bytes()},
            {"bytes_read", problem->work().bytes_read},
            {"bytes_written", problem->work().bytes_written}};
  time(routine, titles, json);
  const bool is_right = !verifies_ || verify(routine, titles.verified, json);
  if (json_) print_json_line(json);
  return is_right;
}

void ProblemDriver::say(const std::string& text) const {
  if (json_) return;
  fmt::print("{}\n", text);
  std::fflush(stdout);
}

void ProblemDriver::time(const Routine& routine, const Titles& titles, Json& json) const {
  const Workload workload(device_, routine, seed_);
  double first_call_us = 0;
  if (const auto timing = run_with_timing(device_, [&] { first_call_us = workload.run(1); })) {
    timing->add_to(json);
    say(timing->text);
  }
  const std::int64_t repeats = iterations_ - 1;
  const double wall_us = repeats > 0 ? workload.run(repeats) : first_call_us;
  if (!times_) return;
  const bool on_host = device_.info().simulated();
  const double us = on_host ? wall_us : workload.device_time_us(std::max(repeats, 1L));
  json[on_host ? "host_time_us" : "time_us"] = us;
  if (wall_) {
    json["wall_us"] = wall_us;
    say(fmt::format("Wall-clock Time {} Elapsed: {:f} ms", titles.timed, wall_us / 1000));
  }
  say(fmt::format("{} {}Time {} Elapsed: {:f} ms", on_host ? "Simulator Host" : "GPU Kernel",
                  titles.says_average ? "Avg " : "", titles.timed, us / 1000));
}

bool ProblemDriver::verify(const Routine& routine, const std::string& title, Json& json) const {
  const Verdict verdict = Verifier(device_, routine.problem(), seed_).check(routine.executable());
  json["verified"] = verdict.passed;
  json["error"] = verdict.error;
  if (verdict.passed) {
    say(fmt::format("{} Verifies on CPU and {} ({:g} < 1)", title,
                    device_.info().simulated() ? "the simulator" : "GPU", verdict.error));
    return true;
  }
  // Some faults, such as a write past the end, have no size.
  say(fmt::format("{} FAILED: {:g} > 1", title, verdict.error > 1 ? verdict.error : HUGE_VAL));
  json["detail"] = verdict.detail;
  log(LogLevel::kError, "{} is wrong on '{}': {}", routine.choice().candidate.text(),
      routine.problem().text(), verdict.detail);
  return false;
}

int drive_line(const Invocation& invocation, std::string summary, const std::vector<Flag>& flags,
               const ProblemDriver::Titles& titles) {
  const auto [common, words] = start_driver(invocation, std::move(summary), flags);
  const Problems problems = parse_problems(words);
  const ProblemDriver driver(FlagValues(invocation.name, flags, words), common);
  bool all_right = true;
  for (const auto& problem : problems) all_right &= driver.run(problem, titles);
  return all_right ? kExitOk : kExitCheckFailed;
}

}  // namespace warpsmith::cli
