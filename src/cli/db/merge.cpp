// `db export` and `db merge`, which publish their output whole or not at all.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "cli/db/source.hpp"
#include "cli/db/staleness.hpp"
#include "cli/db/subcommands.hpp"
#include "cli/options.hpp"
#include "cli/output_file.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/printable.hpp"

namespace warpsmith::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxShardDigits = 5;

// The shards that the paths' names promise and lack: "a-1-of-3" and "a-3-of-3" lack "a-2-of-3".
std::vector<std::string> missing_shards(const std::set<std::string>& paths) {
  // By the text before the index, the count, and the text after the index.
  std::map<std::tuple<std::string, std::int64_t, std::string>, std::set<std::int64_t>> campaigns;
  for (const std::string& path : paths) {
    const std::size_t middle = path.rfind("-of-");
    if (middle == path.npos || middle == 0) continue;
    const std::size_t start = path.find_last_not_of(kDigits, middle - 1) + 1;
    const std::size_t end = std::min(path.find_first_not_of(kDigits, middle + 4), path.size());
    const std::string index = path.substr(start, middle - start);
    const std::string count = path.substr(middle + 4, end - middle - 4);
    if (index.empty() || count.empty() || std::max(index.size(), count.size()) > kMaxShardDigits) {
      continue;
    }
    // Shards may come from different folders, and may be folders themselves.
    const std::size_t name = path.rfind('/', start) + 1;
    campaigns[{path.substr(name, start - name), std::stoi(count),
               path.substr(middle, path.find('/', middle) - middle)}]
        .insert(std::stoi(index));
  }
  std::vector<std::string> missing;
  for (const auto& [campaign, present] : campaigns) {
    const auto& [before, count, after] = campaign;
    const std::int64_t first = present.contains(0) ? 0 : 1;
    for (std::int64_t index = first; index < first + count; ++index) {
      if (!present.contains(index)) missing.push_back(fmt::format("{}{}{}", before, index, after));
    }
  }
  return missing;
}

// The paths as given, and what lies at the top of those that are folders of shards.
std::set<std::string> names_in(const std::vector<std::string>& paths) {
  std::set<std::string> names(paths.begin(), paths.end());
  for (const std::string& path : paths) {
    std::error_code not_a_folder;
    for (const auto& item : std::filesystem::directory_iterator(path, not_a_folder)) {
      names.insert(item.path());
    }
  }
  return names;
}

// What is left out of an output that replaces its own input is lost, so the user must ask for that.
void refuse_unless_forced(const std::vector<std::string>& faults, bool force) {
  for (const std::string& fault : faults) {
    log(force ? LogLevel::kWarning : LogLevel::kError, "{}", fault);
  }
  if (faults.empty() || force) return;
  throw check_failed("nothing is written; --force goes on without what is named above");
}

// `db export DB` reads like `db list DB`, so it must not cost that database a record.
void refuse_to_lose_records(const std::string& path, const Source& exported) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return;
  const auto key_of = [](const RecordLine& line) {
    return line.record ? std::pair(line.record->device, line.record->problem)
                       : key_of_line(line.text);
  };
  std::set<std::pair<std::string, std::string>> keys;
  for (const RecordLine& line : exported.lines) keys.insert(key_of(line));
  const auto lost = std::ranges::count_if(load_source(path).lines, [&](const RecordLine& line) {
    return line.complaint.empty() && !keys.contains(key_of(line));
  });
  if (lost == 0) return;
  throw bad_input(
      "{0} has {1} records that your database, {2}, lacks; `db export -o {0}` replaces the file "
      "all "
      "the same, and `db merge {0}` adds them to yours",
      path, lost, exported.path);
}

constexpr const char* kDeviceHelp = "The device whose stale entries give way to current ones";

}  // namespace

int db_export(const Invocation& invocation) {
  std::string file, output, device;
  bool force = false;
  parse(
      invocation,
      {.summary = "Write the user's database as sorted JSON Lines.",
       .options = {{"FILE", &file, "Standard output by default; it must not lose a record"},
                   {"-o,--output", &output, "In place of FILE, one whose records may be replaced"},
                   {"--device", &device, kDeviceHelp},
                   {"--force", &force, "Leave malformed records out, rather than stop"}}});
  if (!file.empty() && !output.empty()) {
    throw bad_input(
        "export writes your database to one file, but {} and {} are named; `db merge {} -o {}` "
        "copies another",
        file, output, file, output);
  }
  const OutputFile target(file.empty() ? output : file, OutputFile::Content::kRecords);
  const Source source = load_user_source();
  refuse_unless_forced(source.faults(), force);
  refuse_to_lose_records(file, source);
  if (source.lines.empty()) warn("your database, {}, has no records", source.path);
  target.write(format_database(source.lines, currency_on(device)));
  return kExitOk;
}

int db_merge(const Invocation& invocation) {
  std::vector<std::string> paths;
  std::string output, device;
  bool force = false;
  parse(invocation,
        {.summary = "Join databases. Of two entries for one solver the current one is kept, else "
                    "the faster.",
         .options = {{"DATABASE", &paths, "Files or folders; shards are named *I-of-N*", kRequired},
                     {"-o,--output", &output,
                      "A file, which may be an input, or -; by default, into the user's database"},
                     {"--device", &device, kDeviceHelp},
                     {"--force", &force, "Go on without missing shards and malformed records"}}});
  const OutputFile target(output, OutputFile::Content::kRecords);
  if (output.empty()) Database({settings().db_dir}).require_writable();
  Source merged;
  for (const std::string& path : paths) {
    std::ranges::move(load_our_source(path).lines, std::back_inserter(merged.lines));
  }
  std::vector<std::string> faults = merged.faults();
  for (const std::string& shard : missing_shards(names_in(paths))) {
    faults.push_back("the shard " + shard + " is missing");
  }
  refuse_unless_forced(faults, force);
  std::size_t count = 0;
  if (output.empty()) {
    count = merge_into_user_database(merged.lines, currency_on(device));
  } else {
    const std::string text = format_database(merged.lines, currency_on(device));
    target.write(text);
    count = std::ranges::count(text, '\n');
  }
  std::fflush(stdout);
  fmt::print(stderr, "merged {} records into {}\n", count,
             printable_line(output.empty() ? settings().db_dir : output));
  return kExitOk;
}

}  // namespace warpsmith::cli
