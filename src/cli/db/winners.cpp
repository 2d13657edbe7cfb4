#include "cli/db/winners.hpp"

#include <algorithm>

#include "cli/db/subcommands.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"

namespace warpsmith::cli {
namespace {

Winner winner_of(const miopen::TextDatabase::Record& record, bool has_times,
                 std::optional<miopen::KeyGrammar> grammar) {
  Winner winner{.key =
                    format_key(record.key, grammar.value_or(miopen::grammar_of(record.key_text)))};
  if (has_times) {
    winner.choice = record.entries.front().solver;
    winner.time_us = record.entries.front().time_ms * 1000;
    return winner;
  }
  for (const auto& entry : record.entries) {
    winner.choice += (winner.choice.empty() ? "" : ";") + entry.solver + ':' + entry.parameters;
  }
  return winner;
}

}  // namespace

std::vector<Winner> winners_of(const Source& source, std::optional<miopen::KeyGrammar> grammar) {
  std::vector<Winner> winners;
  for (const Record& record : source.records()) {
    const Entry& best = record.entries.front();
    winners.push_back({record.device, record.problem,
                       best.config.empty() ? best.solver : best.solver + ':' + best.config,
                       best.time_us});
  }
  if (!source.miopen) return winners;
  for (const auto& record : source.miopen->records) {
    winners.push_back(winner_of(record, source.miopen->has_times, grammar));
  }
  std::ranges::stable_sort(winners, {}, &Winner::key);
  const auto repeats = std::ranges::unique(winners, {}, &Winner::key);
  winners.erase(repeats.begin(), repeats.end());
  return winners;
}

int db_list(const Invocation& invocation) {
  std::vector<std::string> paths;
  bool shipped = false;
  bool json = false;
  parse(invocation, {.summary = "Print each record's problem, winner and recorded time.",
                     .options = {{"DATABASE", &paths, "Ours or MIOpen's; the user's by default"},
                                 {"--shipped", &shipped, "The records shipped with the library"},
                                 {"--json", &json, "Print JSON, one object on each line"}}});
  if (shipped && Database::shipped_dir().empty()) throw unavailable("no records are shipped");
  if (shipped) paths.push_back(Database::shipped_dir());
  for (const Source& source : load_sources(paths)) {
    warn_of_faults(source);
    const std::vector<Winner> winners = winners_of(source);
    if (!json) print_line("# {}: {} records", source.path, winners.size());
    std::string_view device;
    for (const Winner& winner : winners) {
      if (json) {
        Json line{{"device", winner.device}, {"key", winner.key}, {"winner", winner.choice}};
        if (winner.time_us) line["time_us"] = *winner.time_us;
        print_json_line(line);
        continue;
      }
      if (winner.device != device) print_line("# {}", device = winner.device);
      // As comments, so that the listing is itself a list of problems.
      print_line("{}  # {}{}", winner.key, winner.choice,
                 winner.time_us ? fmt::format(", {:.2f} us", *winner.time_us) : "");
    }
  }
  return kExitOk;
}

}  // namespace warpsmith::cli
