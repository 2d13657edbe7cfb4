#include <algorithm>
#include <unordered_set>

#include "cli/db/source.hpp"
#include "cli/db/subcommands.hpp"
#include "cli/exit_status.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "compat/miopen/line_keys.hpp"
#include "core/log.hpp"
#include "device/device.hpp"

namespace warpsmith::cli {
namespace {

using miopen::KeyGrammar;

struct Wanted {
  std::string problem;
  std::string where;
  std::string key;  // MIOpen's, if its database is asked.
  bool is_present = false;
};

std::vector<Wanted> look_in_standard(const miopen::ProblemList& list, const std::string& device) {
  const Database database = Database::standard();
  std::vector<Wanted> wanted;
  for (const auto& [where, problem] : list.problems) {
    const std::optional<Record> record = database.find(device, problem->text());
    wanted.push_back({problem->text(), where, "", record && !record->entries.empty()});
  }
  return wanted;
}

// An empty `device` is any.
std::vector<Wanted> look_in_ours(const miopen::ProblemList& list,
                                 const std::vector<Source>& sources, const std::string& device) {
  std::unordered_set<std::string> recorded;
  for (const Source& source : sources) {
    for (const Record& record : source.records()) {
      if (device.empty() || record.device == device) recorded.insert(record.problem);
    }
  }
  std::vector<Wanted> wanted;
  wanted.reserve(list.problems.size());
  for (const auto& [where, problem] : list.problems) {
    wanted.push_back({problem->text(), where, "", recorded.contains(problem->text())});
  }
  return wanted;
}

// By MIOpen's own keys, which tell apart some lines that are one problem to us.
std::vector<Wanted> look_in_miopen(const miopen::ProblemList& list,
                                   const std::vector<Source>& sources, ExitStatus& status) {
  std::unordered_set<std::string> recorded;
  KeyGrammar shown = KeyGrammar::kFind;
  for (const Source& source : sources) {
    if (!source.miopen) continue;
    for (const auto& record : source.miopen->records) {
      shown = miopen::grammar_of(record.key_text);
      recorded.insert(format_key(record.key, shown));
    }
  }
  std::vector<Wanted> wanted;
  std::unordered_set<std::string> seen;
  for (const auto& [where, words] : list.lines) {
    try {
      if (!conv::is_conv_command(words[0])) throw bad_input("MIOpen has no key for {}", words[0]);
      const conv::Line line = conv::parse_line(words);
      const std::vector<miopen::Key> keys = miopen::keys_of(line);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (!seen.insert(format_key(keys[i], shown)).second) continue;
        wanted.push_back({conv::canonical_line(line.steps[i].spec), where,
                          format_key(keys[i], shown),
                          recorded.contains(format_key(keys[i], KeyGrammar::kFind)) ||
                              recorded.contains(format_key(keys[i], KeyGrammar::kPerf))});
      }
    } catch (const Error& error) {
      log(LogLevel::kError, "{}: {}", where, error.what());
      status.note(error.kind());
    }
  }
  return wanted;
}

}  // namespace

int db_missing(const Invocation& invocation) {
  CommonOptions common;
  std::vector<std::string> lists;
  std::vector<std::string> databases;
  parse(invocation,
        {.summary = "Print the problems that have no record, as a list that `tune` takes.",
         .options = {{"FILE", &lists, "Lists or logs", kRequired},
                     {"--db", &databases,
                      "Ours or MIOpen's, in place of the user's and the shipped records"}},
         .common = &common});
  std::ranges::copy_if(lists, std::back_inserter(databases), miopen::is_named_like_database);
  std::erase_if(lists, miopen::is_named_like_database);
  if (lists.empty()) throw bad_input("only databases are named; name a list of problems too");
  ExitStatus status;
  const miopen::ProblemList list = read_lists(lists, status);

  const auto device = [&] { return device_key(open_device(common.device).info()); };
  std::vector<Wanted> wanted;
  if (databases.empty()) {
    wanted = look_in_standard(list, device());
  } else {
    const std::vector<Source> sources = load_sources(databases);
    std::ranges::for_each(sources, warn_of_faults);
    const bool has_miopen =
        std::ranges::any_of(sources, [](auto& s) { return s.miopen.has_value(); });
    if (has_miopen && std::ranges::any_of(sources, [](auto& s) { return !s.lines.empty(); })) {
      throw bad_input("the databases must be all ours or all MIOpen's");
    }
    wanted = has_miopen ? look_in_miopen(list, sources, status)
                        : look_in_ours(list, sources, common.device.empty() ? "" : device());
  }

  const std::size_t total = wanted.size();
  std::erase_if(wanted, [](const Wanted& item) { return item.is_present; });
  for (const Wanted& item : wanted) {
    if (common.json) {
      print_json_line({{"problem", item.problem}, {"where", item.where}, {"key", item.key}});
    } else {
      print_line("{}  # {}{}{}", item.problem, item.where, item.key.empty() ? "" : ", ", item.key);
    }
  }
  std::fflush(stdout);
  fmt::print(stderr, "{} of {} problems have no record\n", wanted.size(), total);
  if (!wanted.empty()) status.note(ErrorKind::kCheckFailed);
  return status.value();
}

}  // namespace warpsmith::cli
