#include <algorithm>

#include "cli/db/source.hpp"
#include "cli/db/staleness.hpp"
#include "cli/db/subcommands.hpp"
#include "cli/exit_status.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "tune/precompiler.hpp"
#include "tune/search.hpp"

namespace warpsmith::cli {
namespace {

// So that an interruption loses little, while a large file is not rewritten for each record.
constexpr double kSaveSeconds = 2;

struct StaleRecord {
  std::size_t line;  // An index into the source's.
  std::shared_ptr<const Problem> problem;
  std::vector<Candidate> candidates;  // The entries to verify again.
  std::vector<std::string> gone;      // The solvers whose entries cannot be run any more.
};

class Refresher {
 public:
  Refresher(Source source, const CommonOptions& common)
      : source_(std::move(source)), device_(open_device(common.device)), json_(common.json) {}

  int run() {
    const std::vector<StaleRecord> stale = find_stale();
    if (!stale.empty() && source_.path != "-") require_writable(source_.lines[stale[0].line].file);
    const SearchOptions options{.verify = VerifyScope::kAll};
    const Precompiler precompiler(device_, stale.size(), [&](std::size_t i) {
      return kernels_to_search(*stale[i].problem, device_.info(), stale[i].candidates, options);
    });
    try {
      for (const StaleRecord& record : stale) refresh(record, options);
    } catch (const Error&) {
      save();
      throw;
    }
    save();
    if (!json_) {
      print_line("{}: {} records of {} were stale", source_.path, stale.size(),
                 device_key(device_.info()));
    }
    return status_.value();
  }

 private:
  std::vector<StaleRecord> find_stale() {
    std::vector<StaleRecord> found;
    for (std::size_t i = 0; i < source_.lines.size(); ++i) {
      const RecordLine& line = source_.lines[i];
      if (!line.record || line.record->device != device_key(device_.info())) continue;
      StaleRecord stale{.line = i};
      try {
        stale.problem = problem_of(*line.record);
      } catch (const Error& error) {
        warn("passing over {}:{}: {}", line.file, line.number, error.what());
        continue;
      }
      for (const Entry& entry : line.record->entries) {
        const Standing standing = standing_of(device_, *stale.problem, entry);
        if (!standing.candidate) stale.gone.push_back(entry.solver);
        if (standing.candidate && !standing.why_stale.empty()) {
          stale.candidates.push_back(*standing.candidate);
        }
      }
      if (!stale.candidates.empty() || !stale.gone.empty()) found.push_back(std::move(stale));
    }
    return found;
  }

  void refresh(const StaleRecord& stale, const SearchOptions& options) {
    RecordLine& line = source_.lines[stale.line];
    if (line.file != unsaved_file_ || since_save_.seconds() > kSaveSeconds) save();
    Record record = *line.record;
    if (stale.gone.size() == record.entries.size()) {
      // They may be another release's, and they still say which problem is to be tuned.
      for (const std::string& solver : stale.gone) report(record, solver, "kept");
      warn_once(
          "a record none of whose configs is offered is kept; `warpsmith db list | warpsmith tune "
          "-` replaces it");
      return;
    }
    for (const std::string& solver : stale.gone) {
      std::erase_if(record.entries, [&](const Entry& entry) { return entry.solver == solver; });
      report(record, solver, "removed");
    }
    SearchObserver observer;
    const auto measurements =
        stale.candidates.empty()
            ? std::vector<Measurement>()
            : search(device_, *stale.problem, stale.candidates, options, observer);
    for (const Measurement& measurement : measurements) {
      report(record, measurement.candidate.solver->identity().name, name_of(measurement.outcome));
      if (measurement.outcome == Outcome::kOk) continue;
      status_.note(measurement.outcome == Outcome::kError ? ErrorKind::kUnavailable
                                                          : ErrorKind::kCheckFailed);
    }
    // The search's own rules update the record, wherever it is kept.
    const Database scratch({scratch_.path()});
    scratch.store(record);
    store_search(scratch, device_, *stale.problem, measurements, options);
    line.text = format_record(scratch.find(record.device, record.problem).value_or(record));
    unsaved_file_ = line.file;
  }

  // The file's other lines, sound or not, stay as they are, but sorted: a migrated key may move.
  void save() {
    if (unsaved_file_.empty()) return;
    std::vector<std::string> texts;
    for (const RecordLine& line : source_.lines) {
      if (line.file == unsaved_file_) texts.push_back(line.text + '\n');
    }
    std::ranges::sort(texts);
    OutputFile(unsaved_file_, OutputFile::Content::kRecords).write(join(texts, ""));
    unsaved_file_.clear();
    since_save_ = {};
  }

  void report(const Record& record, std::string_view solver, std::string_view outcome) const {
    if (!json_) return print_line("{:<8}{}: {}", outcome, record.problem, solver);
    print_json_line({{"problem", record.problem}, {"solver", solver}, {"outcome", outcome}});
  }

  Source source_;
  Device& device_;
  bool json_;
  ScratchFolder scratch_;
  std::string unsaved_file_;
  Stopwatch since_save_;
  ExitStatus status_;
};

}  // namespace

int db_refresh(const Invocation& invocation) {
  CommonOptions common;
  std::string path;
  parse(invocation,
        {.summary = "Verify and time stale entries again, with no search. Those that fail, or that "
                    "no solver offers any more, are removed, unless that would leave nothing of "
                    "their record.",
         .options = {{"DATABASE", &path, "A file or folder of ours; the user's by default"}},
         .common = &common});
  Source source = path.empty() ? load_user_source() : load_our_source(path);
  warn_of_faults(source);
  return Refresher(std::move(source), common).run();
}

}  // namespace warpsmith::cli
