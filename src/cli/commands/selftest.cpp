#include <cstdio>
#include <map>

#include "cli/back_ends.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "cli/search_options.hpp"
#include "core/error.hpp"
#include "core/printable.hpp"
#include "core/settings.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "ops/selftest_lines.hpp"
#include "tune/solver_filter.hpp"
#include "warpsmith/version.hpp"

namespace warpsmith::cli {
namespace {

// The file is written after each problem, since a faulty driver may take the machine down.
class Selftest final : public CampaignListener {
 public:
  Selftest(const Problems& problems, std::string path, bool json)
      : problems_(problems),
        path_(std::move(path)),
        file_(path_, OutputFile::Content::kOther),
        json_(json) {}

  void started(const WorkerInfo& worker) override {
    device_ = worker.device;
    save("Unfinished.\n");
    if (!json_) fmt::print("Device: {}\n", device_);
  }

  void measured(const Row& row) override {
    Tally& tally = tallies_[row.solver];
    ++(row.outcome == Outcome::kOk ? tally.verified : tally.failed);
    std::string text = fmt::format("  {:<6} {}:{}", name_of(row.outcome), row.solver, row.config);
    if (row.outcome == Outcome::kOk) text += fmt::format(", error {:.2g} of its bound", row.error);
    if (row.time_us) text += fmt::format(", {:.1f} us", *row.time_us);
    if (!row.detail.empty()) text += "\n         " + row.detail;
    rows_ += text + '\n';
    if (row.outcome != Outcome::kOk) {
      fail(row.outcome == Outcome::kError ? ErrorKind::kUnavailable : ErrorKind::kCheckFailed);
    }
  }

  void finished(const ProblemResult& result) override {
    if (result.ending != Ending::kSearched) rows_ += fmt::format("  {}\n", result.message);
    if (result.ending == Ending::kFailed) fail(result.kind);
    const std::string line = problems_[result.problem]->text();
    const char* verdict = problem_failed_                      ? "FAILED"
                          : result.ending == Ending::kNoSolver ? "skipped"
                                                               : "ok";
    if (json_) {
      print_json_line({{"problem", line},
                       {"verdict", to_lower(verdict)},
                       {"detail", rows_},
                       {"device", device_}});
    } else {
      fmt::print("{:<7} {}\n{}", verdict, line, problem_failed_ ? rows_ : "");
      std::fflush(stdout);
    }
    details_ += fmt::format("\n{}\n{}", line, std::exchange(rows_, {}));
    failed_problems_ += std::exchange(problem_failed_, false);
    save("Unfinished.\n");
  }

  int conclude() {
    if (tallies_.empty() && failed_problems_ == 0) {
      throw bad_input("no allowed solver takes any of the problems on {}", device_);
    }
    std::string summary = fmt::format("{:<28} {:>8} {:>6}\n", "solver", "verified", "failed");
    for (const auto& [solver, tally] : tallies_) {
      summary += fmt::format("{:<28} {:>8} {:>6}\n", solver, tally.verified, tally.failed);
    }
    summary += fmt::format("\n{}: {} of {} problems failed, in {:.0f} s.\n",
                           failed_problems_ == 0 ? "Passed" : "FAILED", failed_problems_,
                           problems_.size(), clock_.seconds());
    save(summary);
    fmt::print(json_ ? stderr : stdout, "\n{}The report is {}.\n", summary, path_);
    std::fflush(stdout);
    // This starts the drivers in our own process, so it comes when all else is safe.
    save(summary + '\n' + describe(list_back_ends()));
    return status_.value();
  }

 private:
  struct Tally {
    int verified = 0;
    int failed = 0;
  };

  void fail(ErrorKind kind) {
    status_.note(kind);
    problem_failed_ = true;
  }

  void save(const std::string& summary) const {
    file_.write(printable(fmt::format("Warpsmith {} self-test on {}\n\n{}{}", version(), device_,
                                      summary, details_)));
  }

  const Problems& problems_;
  std::string path_;
  OutputFile file_;
  bool json_;
  Stopwatch clock_;
  ExitStatus status_;
  std::string device_;
  std::map<std::string, Tally> tallies_;  // By solver.
  std::string rows_;                      // Of the current problem.
  bool problem_failed_ = false;
  std::string details_;  // Of the finished ones.
  int failed_problems_ = 0;
};

}  // namespace

int selftest_command(const Invocation& invocation) {
  CommonOptions common;
  std::string path = "warpsmith-selftest.txt";
  bool quick = false;
  bool lists = false;
  std::optional<std::int64_t> top;
  std::string solver;
  parse(invocation,
        {.summary = "Verify every operation's solvers on a device, and write a report to send us.",
         .options = {{"-o,--output", &path, "The report's file"},
                     {"--quick", &quick, "A few problems, and one config of each solver"},
                     {"--top", &top, "So many configs of each solver, in place of two; 0 for all"},
                     {"--list", &lists, "Print the problems, one to a line, and run nothing"},
                     {"--solver", &solver, "Only these solvers, as for `sweep`"}},
         .common = &common,
         .footer = "Stores no tuning records. The report names the devices, their drivers and the "
                   "results.\nExample: warpsmith selftest --device opencl"});
  if (trim(path).empty() || path == "-")
    throw bad_input("--output is '{}'; it must name a file", path);
  CampaignOptions options{.device = common.device, .needs_named_simulator = true};
  options.search.top = top.value_or(quick ? 1 : 2);
  require_not_negative(static_cast<double>(options.search.top), "--top");
  if (solver.empty() && settings().solver.text.empty() && settings().only_solvers.text.empty()) {
    solver = every_solver();
  }
  options.search.plan.solver = solver;
  options.search.verify = VerifyScope::kAll;

  const Problems problems = selftest_problems(quick);
  if (lists) {
    for (const auto& problem : problems) fmt::print("{}\n", problem->text());
    return 0;
  }
  Selftest selftest(problems, path, common.json);
  run_campaign(problems, options, selftest);
  return selftest.conclude();
}

}  // namespace warpsmith::cli
