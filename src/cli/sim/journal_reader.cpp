#include "cli/sim/journal_reader.hpp"

#include <cstdlib>
#include <fstream>
#include <map>

#include "sim/journal_format.hpp"

namespace warpsmith::cli {
namespace {

std::pair<std::string, std::string> cut(const std::string& text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), text.substr(at + 1)};
}

}  // namespace

RunSummary read_journal(const std::string& path) {
  using sim::Record;
  RunSummary run;
  std::map<std::string, std::size_t> report_places;
  std::ifstream file(path, std::ios::binary);
  for (std::string line; std::getline(file, line, '\0');) {
    if (line.empty()) continue;
    const auto record = static_cast<Record>(line.front());
    std::string text = line.substr(1);
    switch (record) {
      case Record::kLaunch:
        ++run.launches;
        run.thread_instructions += std::strtoull(text.c_str(), nullptr, 10);
        break;
      case Record::kTiming: run.timed.push_back(sim::parse_timed_launch(text)); break;
      case Record::kErrorReport:
      case Record::kWarningReport: {
        auto [key, json] = cut(text, ' ');
        const auto [place, is_new] = report_places.try_emplace(key, run.reports.size());
        if (is_new) run.reports.emplace_back();
        if (is_new && record == Record::kErrorReport) ++run.errors;
        run.reports[place->second] = std::move(json);
        break;
      }
      case Record::kWarning: run.warnings.push_back(std::move(text)); break;
      case Record::kPassedOver: ++run.passed_over; break;
      case Record::kSuppression: ++run.suppressed; break;
      case Record::kCutShort: run.is_cut_short = true; break;
      case Record::kExhaustion: run.is_exhausted = true; [[fallthrough]];
      case Record::kRefusal: run.refusals.push_back(std::move(text)); break;
      case Record::kWithheldLibrary: run.withheld.insert(cut(text, '/')); break;
    }
  }
  return run;
}

}  // namespace warpsmith::cli
