#include <map>

#include "cli/db/source.hpp"
#include "cli/db/staleness.hpp"
#include "cli/db/subcommands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"
#include "core/text_file.hpp"
#include "tune/record_migration.hpp"

namespace warpsmith::cli {
namespace {

// A note is no fault.
constexpr std::string_view kNote = "note";

struct Place {
  std::string_view file;
  std::int64_t line;
  std::string_view key;
};

// As the line spells it, which is what a bisection compares.
std::string stored_problem(const RecordLine& line) {
  return former_problem(line.record->problem) ? key_of_line(line.text).second
                                              : line.record->problem;
}

class Checker {
 public:
  explicit Checker(const CommonOptions& common) : common_(common) {}

  // Returns whether the source is free of faults.
  bool check(const Source& source) {
    counts_.clear();
    const std::size_t records = source.miopen ? check_miopen(source) : check_ours(source);
    std::string summary = fmt::format("{}: {} records", source.path, records);
    for (const auto& [kind, count] : counts_) summary += fmt::format(", {} {}", count, kind);
    counts_.erase(std::string(kNote));
    counts_.erase(std::string(kUnchecked));
    if (!common_.json) print_line("{}{}", summary, counts_.empty() ? "; no faults" : "");
    return counts_.empty();
  }

 private:
  static constexpr std::string_view kUnchecked = "of other devices, not checked for staleness";

  void report(const Place& place, std::string_view kind, std::string_view message) {
    ++counts_[std::string(kind)];
    if (!common_.json) {
      return print_line("{}:{}: {}: {}: {}", place.file, place.line, kind, place.key, message);
    }
    print_json_line({{"file", place.file},
                     {"line", place.line},
                     {"kind", kind},
                     {"key", place.key},
                     {"message", message}});
  }

  std::size_t check_miopen(const Source& source) {
    constexpr std::string_view kKinds[] = {"malformed", "duplicate", kNote};
    for (const auto& remark : source.miopen->remarks) {
      report({source.path, remark.line, remark.key}, kKinds[static_cast<int>(remark.kind)],
             remark.message);
    }
    return source.miopen->records.size();
  }

  std::size_t check_ours(const Source& source) {
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::int64_t> seen;
    for (const RecordLine& line : source.lines) {
      if (!line.record) {
        report({line.file, line.number, excerpt(line.text)}, line.is_newer() ? kNote : "malformed",
               line.is_newer() ? "it has a newer format, and is passed over" : line.complaint);
        continue;
      }
      const Place place{line.file, line.number, line.record->problem};
      const auto [first, is_new] =
          seen.try_emplace({line.file, line.record->device, line.record->problem}, line.number);
      if (!is_new)
        report(place, "duplicate", fmt::format("line {} has this key too", first->second));
      check_record(place, *line.record);
    }
    check_order(source.lines);
    return seen.size();
  }

  void check_record(const Place& place, const Record& record) {
    std::shared_ptr<const Problem> problem;
    try {
      problem = problem_of(record);
    } catch (const Error& error) {
      return report(place, "malformed", error.what());
    }
    Device& device = open_device(common_.device);
    if (record.device != device_key(device.info())) {
      ++counts_[std::string(kUnchecked)];
      return;
    }
    for (const Entry& entry : record.entries) {
      const std::string why = standing_of(device, *problem, entry).why_stale;
      if (!why.empty()) report(place, "stale", entry.solver + ": " + why);
    }
  }

  // Lookups bisect a large file, and so miss what is out of order.
  void check_order(const std::vector<RecordLine>& lines) {
    std::map<std::string_view, std::int64_t> bytes;
    for (const RecordLine& line : lines) bytes[line.file] += std::ssize(line.text) + 1;
    for (std::size_t i = 1; i < lines.size(); ++i) {
      const RecordLine& line = lines[i];
      if (bytes[line.file] <= kSmallDatabaseFileBytes || !line.record) continue;
      const std::string prefix = record_prefix(line.record->device, stored_problem(line));
      const RecordLine& before = lines[i - 1];
      const bool follows =
          before.file != line.file || before.text < prefix || before.text.starts_with(prefix);
      if (follows && line.text.starts_with(prefix)) continue;
      report({line.file, line.number, line.record->problem}, "unsorted",
             "lookups may miss records; `warpsmith db merge FILE -o FILE` sorts the file");
      bytes[line.file] = 0;  // Once for each file is enough.
    }
  }

  const CommonOptions& common_;
  std::map<std::string, std::int64_t> counts_;
};

}  // namespace

int db_check(const Invocation& invocation) {
  CommonOptions common;
  std::vector<std::string> paths;
  parse(invocation, {.summary = "Find malformed and duplicate records, and in ours stale ones too.",
                     .options = {{"DATABASE", &paths, "Ours or MIOpen's; the user's by default"}},
                     .common = &common});
  Checker checker(common);
  bool is_sound = true;
  for (const Source& source : load_sources(paths)) is_sound &= checker.check(source);
  return is_sound ? kExitOk : kExitCheckFailed;
}

}  // namespace warpsmith::cli
