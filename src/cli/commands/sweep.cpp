#include <cmath>
#include <cstdio>

#include "cli/output.hpp"
#include "cli/search_options.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "device/sim/sim_device.hpp"

namespace warpsmith::cli {
namespace {

VerifyScope parse_scope(const std::string& text) {
  const std::string word = to_lower(text);
  // 0 and 1 come with a pasted driver line, whose flag of this name is about its own run.
  if (word == "all" || word == "0" || word == "1") return VerifyScope::kAll;
  if (word == "fastest") return VerifyScope::kFastest;
  if (word == "none") return VerifyScope::kNone;
  throw bad_input("--verify is '{:.64}'; it must be all, fastest or none", text);
}

bool was_judged(const Row& row) {
  return row.outcome == Outcome::kOk || row.outcome == Outcome::kWrong;
}

class SweepReport final : public CampaignListener {
 public:
  SweepReport(const Problems& problems, bool json, ExitStatus& status)
      : problems_(problems), json_(json), status_(status) {}

  void started(const WorkerInfo& worker) override {
    device_ = worker.device;
    is_modelled_ = worker.simulated && models_time({.backend = Backend::kSim});
    if (json_) return;
    fmt::print("Device: {}\n", device_);
    if (!worker.simulated) return;
    fmt::print("{}\n",
               is_modelled_
                   ? "The times are the timing model's, from empty caches."
                   : "The simulator verifies configs, and does not time them without --timing.");
  }

  void measured(const Row& row) override {
    ++rows_;
    verified_ += row.outcome == Outcome::kOk;
    if (is_failure(row.outcome)) {
      ++failures_;
      status_.note(row.outcome == Outcome::kError ? ErrorKind::kUnavailable
                                                  : ErrorKind::kCheckFailed);
    }
    json_ ? print_json(row) : print_text(row);
  }

  void finished(const ProblemResult& result) override {
    ++finished_;
    if (result.ending == Ending::kNoSolver) {
      if (refused_++ == 0) first_refusal_ = result.message;
      log(LogLevel::kInfo, "{}", result.message);
    } else if (result.ending == Ending::kFailed) {
      write_log(LogLevel::kError, problems_[result.problem]->text() + ": " + result.message);
      status_.note(result.kind);
    }
  }

  void conclude() const {
    if (refused_ > 0 && refused_ == problems_.size()) throw bad_input("{}", first_refusal_);
    std::string summary = fmt::format("{} configs in {:.1f} s: {} verified, {} failed", rows_,
                                      clock_.seconds(), verified_, failures_);
    if (refused_ > 0) summary += fmt::format("; no solver took {} of the problems", refused_);
    if (finished_ < problems_.size()) {
      summary += fmt::format("; the budget ran out with {} of {} problems left",
                             problems_.size() - finished_, problems_.size());
    }
    fmt::print(json_ ? stderr : stdout, "{}{}\n", json_ ? "" : "\n", summary);
  }

 private:
  void print_json(const Row& row) const {
    Json line{{"problem", problems_[row.problem]->text()},
              {"solver", row.solver},
              {"config", row.config},
              {"estimate_us", std::round(row.estimate_us * 100) / 100},
              {is_modelled_ ? "simulated_time_us" : "time_us",
               std::round(row.time_us.value_or(NAN) * 100) / 100},
              {"verdict", name_of(row.outcome)},
              {"error", was_judged(row) ? row.error : NAN},
              {"workspace_bytes", row.workspace_bytes},
              {"device", device_}};
    if (row.is_rough) line["rough"] = true;
    if (!row.detail.empty()) line["detail"] = row.detail;
    print_json_line(line);
  }

  void print_text(const Row& row) {
    if (std::exchange(headed_problem_, row.problem) != row.problem) {
      fmt::print("\n{}\n{:<9} {:>8} {:>10} {:>11}  solver:config\n", problems_[row.problem]->text(),
                 "verdict", "error", is_modelled_ ? "sim_us" : "time_us", "estimate_us");
    }
    fmt::print("{:<9} {:>8} {:>10} {:>11.1f}  {}:{}\n", name_of(row.outcome),
               was_judged(row) ? fmt::format("{:.2g}", row.error) : "-",
               row.time_us ? fmt::format("{}{:.2f}", row.is_rough ? "~" : "", *row.time_us) : "-",
               row.estimate_us, row.solver, row.config);
    if (!row.detail.empty()) {
      for (const std::string_view line : split(row.detail, '\n')) fmt::print("    {}\n", line);
    }
    std::fflush(stdout);
  }

  const Problems& problems_;
  bool json_;
  ExitStatus& status_;
  Stopwatch clock_;
  std::string device_;
  bool is_modelled_ = false;
  std::optional<std::size_t> headed_problem_;
  std::size_t rows_ = 0, verified_ = 0, failures_ = 0, finished_ = 0, refused_ = 0;
  std::string first_refusal_;
};

}  // namespace

int sweep_command(const Invocation& invocation) {
  CommonOptions common;
  SearchFlags flags;
  std::vector<std::string> words;
  std::vector<std::string> lists;
  std::string verify = "all";
  double budget = 0;
  parse(
      invocation,
      {.summary = "Verify and time every config of a problem, one row each. Stores nothing.",
       .options = flags.after(
           {{"--list", &lists, "A list or log of problems, in place of one problem's flags"},
            {"--verify", &verify, "all, fastest (each solver's fastest config) or none"},
            {"--budget", &budget, "Seconds for the whole run; 0 for no limit"}}),
       .common = &common,
       .takes_timing = true,
       .rest = &words,
       .footer = "The error is a share of its bound. A time marked ~ is from one call of a "
                 "plainly slow config.\nExample: warpsmith sweep convfp16 -n 8 -c 64 -k 64 -F 1"});
  if (words.empty() == lists.empty()) {
    throw bad_input("sweep takes either one problem, such as `conv -n 8 -F 1`, or --list FILE");
  }
  require_not_negative(budget, "--budget");
  CampaignOptions options = flags.campaign(common);
  options.search.verify = parse_scope(verify);
  if (budget > 0) options.seconds = budget;

  ExitStatus status;
  const Problems problems = words.empty()       ? read_problems(lists, status)
                            : words.size() == 1 ? parse_problems(words[0])
                                                : parse_problems(words);
  SweepReport report(problems, common.json, status);
  run_campaign(problems, options, report);
  report.conclude();
  return status.value();
}

}  // namespace warpsmith::cli
