#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <set>

#include "cli/db/source.hpp"
#include "cli/db/staleness.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "cli/search_options.hpp"
#include "cli/slurm.hpp"
#include "cli/timing.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "tune/database.hpp"
#include "tune/warm_start.hpp"

namespace warpsmith::cli {
namespace {

// The timing model takes seconds for each config, so it gets only the likeliest.
constexpr std::int64_t kTimedConfigsOfSolver = 3;
constexpr double kTimedWithin = 2;

// Every Nth problem, so that each shard gets its share of a network's large and small layers.
Problems shard_of(const Problems& problems, const std::string& shard) {
  const std::vector<std::int64_t> parts = parse_integers(shard, '/', "--shard");
  if (parts.size() != 2 || parts[0] < 1 || parts[0] > parts[1]) {
    throw bad_input("--shard is '{:.64}'; it must be I/N, with I from 1 to N", shard);
  }
  Problems mine;
  for (std::int64_t i = 0; i < std::ssize(problems); ++i) {
    if (i % parts[1] == parts[0] - 1) mine.push_back(problems[i]);
  }
  return mine;
}

class TuneReport final : public CampaignListener {
 public:
  TuneReport(const Problems& problems, std::string device, bool json, ExitStatus& status)
      : problems_(problems), device_(std::move(device)), json_(json), status_(status) {}

  void started(const WorkerInfo& worker) override {
    device_keys_.insert(worker.device_key);
    simulated_ = worker.simulated;
    if (simulated_)
      clock_mhz_ = timed_clock_mhz(device_.empty() && settings().device.empty() ? "sim" : device_);
    progress_.add_to_total(worker.problems);
    progress_.clear();
    if (json_) return;
    fmt::print("Device: {}\n", worker.device);
    if (simulated_) {
      fmt::print("The simulator ranks by {}; a GPU will not use these records.\n",
                 clock_mhz_ ? "simulated cycles" : "the cost model");
    }
  }

  void measured(const Row& row) override {
    Tally& tally = tallies_[row.problem];
    ++tally.configs;
    if (clock_mhz_ && row.time_us && !is_failure(row.outcome)) tally.ranking.push_back(row);
    const auto time_of = [](const Row& each) { return each.time_us.value_or(each.estimate_us); };
    if (row.outcome == Outcome::kOk && (!tally.best || time_of(row) < time_of(*tally.best))) {
      tally.best = row;
    }
    if (!is_failure(row.outcome)) return;
    progress_.clear();
    warn("{}:{} on {}: {}: {}", row.solver, row.config, problems_[row.problem]->text(),
         name_of(row.outcome), row.detail);
    if (row.outcome != Outcome::kError) status_.note(ErrorKind::kCheckFailed);
  }

  void finished(const ProblemResult& result) override {
    Tally tally = tallies_[result.problem];
    std::ranges::stable_sort(tally.ranking, {}, &Row::time_us);
    tallies_.erase(result.problem);
    const std::string problem = problems_[result.problem]->text();
    const bool is_tuned = result.ending == Ending::kSearched;
    const bool is_current = result.ending == Ending::kAlreadyTuned;
    ++(is_tuned ? tuned_ : is_current ? current_ : failed_);
    progress_.advance(!is_current);
    progress_.clear();
    if (!is_tuned && !is_current) {
      write_log(LogLevel::kError, result.ending == Ending::kNoSolver
                                      ? result.message
                                      : problem + ": " + result.message);
      status_.note(result.kind);
    }
    if (json_) {
      Json line{{"problem", problem}, {"device", result.device}};
      line["status"] = is_tuned ? "tuned" : is_current ? "already tuned" : "failed";
      if (is_tuned) {
        line["solver"] = tally.best->solver;
        line["config"] = tally.best->config;
        line[clock_mhz_ ? "simulated_time_us" : "time_us"] = tally.best->time_us.value_or(NAN);
        line["estimate_us"] = tally.best->estimate_us;
        line["configs"] = tally.configs;
        if (clock_mhz_) line["ranking"] = ranking_json(tally);
      }
      print_json_line(line);
    } else if (is_tuned) {
      fmt::print("{}\n  {}:{}, {}{:.1f} us, best of {}\n", problem, tally.best->solver,
                 tally.best->config,
                 clock_mhz_   ? "simulated "
                 : simulated_ ? "estimated "
                              : "",
                 tally.best->time_us.value_or(tally.best->estimate_us), tally.configs);
      for (const Row& row : tally.ranking) {
        fmt::print("  {:>10} cycles  {}:{}\n", cycles_of(row), row.solver, row.config);
      }
      std::fflush(stdout);
    }
  }

  void tick() override { progress_.show(); }

  void conclude() {
    progress_.clear();
    fmt::print(json_ ? stderr : stdout, "{} tuned, {} already tuned, {} failed, in {:.1f} s\n",
               tuned_, current_, failed_, clock_.seconds());
  }

  // What the database now holds for these problems, on the devices that took part.
  std::vector<RecordLine> records() const {
    std::vector<RecordLine> lines;
    for (const std::string& device : device_keys_) {
      for (const auto& problem : problems_) {
        auto record = Database::standard().find(device, problem->text(), currency_on(device_));
        if (record) lines.push_back({.record = std::move(record)});
      }
    }
    return lines;
  }

 private:
  struct Tally {
    std::int64_t configs = 0;
    std::optional<Row> best;
    std::vector<Row> ranking;  // With the timing model.
  };

  std::int64_t cycles_of(const Row& row) const {
    return std::llround(row.time_us.value_or(0) * clock_mhz_.value_or(0));
  }

  std::vector<Json> ranking_json(const Tally& tally) const {
    std::vector<Json> lines;
    for (const Row& row : tally.ranking) {
      Json& line = lines.emplace_back(Json::object());
      line.update({{"solver", row.solver}, {"config", row.config}, {"cycles", cycles_of(row)}});
      line["estimate_us"] = row.estimate_us;
      line["verdict"] = name_of(row.outcome);
    }
    return lines;
  }

  const Problems& problems_;
  std::string device_;
  bool json_;
  ExitStatus& status_;
  Stopwatch clock_;
  Progress progress_;
  bool simulated_ = false;
  std::optional<double> clock_mhz_;
  std::set<std::string> device_keys_;
  std::map<std::size_t, Tally> tallies_;  // Of the problems in hand.
  std::size_t tuned_ = 0, current_ = 0, failed_ = 0;
};

void compile_only(const Problems& problems, const CampaignOptions& options, bool json,
                  ExitStatus& status) {
  for (const auto& [device, kernels, failures] :
       warm_kernel_cache(open_device(options.device), problems, options.search)) {
    for (const Error& failure : failures) {
      write_log(LogLevel::kError, failure.what());
      status.note(failure.kind());
    }
    if (json) {
      print_json_line({{"device", device}, {"problems", problems.size()}, {"kernels", kernels}});
    } else {
      fmt::print("{} kernels for {} problems on {} are in {}\n", kernels, problems.size(), device,
                 settings().cache_dir);
    }
  }
}

// The tasks have stored these already, unless the nodes do not share the database's folder.
void merge_into_database(const std::vector<RecordLine>& lines, const std::string& device,
                         bool json) {
  const std::size_t merged = merge_into_user_database(lines, currency_on(device));
  if (json) return print_json_line({{"merged", merged}, {"database", settings().db_dir}});
  fmt::print("{} records merged into {}\n", merged, settings().db_dir);
}

}  // namespace

int tune_command(const Invocation& invocation) {
  CommonOptions common;
  SearchFlags flags;
  SlurmCampaign slurm;
  std::vector<std::string> files;
  double budget = settings().search_seconds;
  std::string shard;
  std::string output;
  bool force = false;
  bool only_compiles = false;
  bool uses_slurm = false;
  parse(
      invocation,
      {.summary = "Find and record each problem's fastest verified configs, on every GPU.",
       .options = flags.after(
           {{"FILE", &files, "Lists or logs of problems; - is standard input", kRequired},
            {"--budget", &budget, "Seconds for each problem; the first config always finishes"},
            {"--force", &force, "Search again for problems that are already tuned"},
            {"--shard", &shard, "I/N: only every Nth problem, from the Ith"},
            {"-o,--output", &output, "Also write these problems' records to a JSON Lines file"},
            {"--compile-only", &only_compiles, "Only fill the kernel cache; needs no GPU"},
            {"--slurm", &uses_slurm, "Submit a job array, wait for it and merge its results"},
            {"--slurm-tasks", &slurm.tasks, "The size of that array"},
            {"--sbatch", &slurm.sbatch_options, "An option for sbatch, as --sbatch=--time=60"}}),
       .common = &common,
       .takes_timing = true,
       .footer = "Each problem is stored as it finishes. To resume, run the same command again."});
  require_not_negative(budget, "--budget");
  if (slurm.tasks < 1) throw bad_input("--slurm-tasks is {}; it must be at least 1", slurm.tasks);
  if (only_compiles && (uses_slurm || !output.empty())) {
    throw bad_input("--compile-only makes no records, so it takes neither --slurm nor --output");
  }
  if (settings().db_disabled && !only_compiles) {
    throw bad_input("tune has nowhere to store its records: the database is disabled");
  }
  const FindEnforce enforce = settings().find_enforce;
  force |= enforce == FindEnforce::kDbUpdate || enforce == FindEnforce::kSearchDbUpdate;
  CampaignOptions options = flags.campaign(common);
  const bool is_modelled = timed_clock_mhz(common.device).has_value();
  // A record does not say what ranked it, or on which version of a description.
  force |= is_modelled;
  if (is_modelled && options.search.top == 0 && options.search.within == 0) {
    options.search.top = kTimedConfigsOfSolver;
    options.search.within = kTimedWithin;
  }
  options.uses_every_gpu = true;
  options.needs_named_simulator = true;
  options.stores = true;
  options.skips_tuned = !force;
  options.search.seconds = budget;

  const OutputFile output_file(output, OutputFile::Content::kRecords, files);
  if (!only_compiles) Database::standard().require_writable();
  ExitStatus status;
  Problems problems = read_problems(files, status);
  if (!shard.empty()) problems = shard_of(problems, shard);
  std::vector<RecordLine> records;
  if (only_compiles) {
    compile_only(problems, options, common.json, status);
  } else if (uses_slurm) {
    slurm.tune_words = flags.words();
    slurm.tune_words.push_back(fmt::format("--budget={}", budget));
    if (is_modelled) slurm.tune_words.emplace_back("--timing");
    if (force) slurm.tune_words.emplace_back("--force");
    if (!common.device.empty()) slurm.tune_words.push_back("--device=" + common.device);
    slurm.wants_gpu =
        !to_lower(common.device.empty() ? settings().device : common.device).starts_with("sim");
    records = tune_on_slurm(problems, slurm, status);
    merge_into_database(records, common.device, common.json);
  } else {
    TuneReport report(problems, common.device, common.json, status);
    run_campaign(problems, options, report);
    report.conclude();
    if (!output.empty()) records = report.records();
  }
  if (!output.empty()) output_file.write(format_database(records));
  return status.value();
}

}  // namespace warpsmith::cli
