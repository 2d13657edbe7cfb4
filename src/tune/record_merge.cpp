// Which of two records of one key is believed, solver by solver.
#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "tune/database.hpp"

namespace warpsmith {
namespace {

Currency currency(const CurrencyOf& currency_of, const Record& record, const Entry& entry) {
  return currency_of ? currency_of(record, entry) : Currency::kUnknown;
}

bool rejects(const Record& record, const Entry& entry) {
  return std::ranges::count(record.rejected, entry.solver) > 0;
}

void add_verdicts(Record& total, const Record& more) {
  total.rejected.insert(total.rejected.end(), more.rejected.begin(), more.rejected.end());
  total.outpaced.insert(total.outpaced.end(), more.outpaced.begin(), more.outpaced.end());
  total.normalize();
}

bool supersedes(const Entry& later, const Entry& earlier, const Record& record,
                const CurrencyOf& currency_of) {
  if (later.fingerprint != earlier.fingerprint) {
    const Currency of_later = currency(currency_of, record, later);
    const Currency of_earlier = currency(currency_of, record, earlier);
    if (of_later != of_earlier) return of_later > of_earlier;
    if (later.config == earlier.config) return true;  // Its code has changed.
  }
  return later.time_us < earlier.time_us;
}

}  // namespace

Record merge_records(const Record& earlier, const Record& later, const CurrencyOf& currency_of) {
  Record merged = earlier;
  for (const Entry& entry : later.entries) {
    const auto old = std::ranges::find(merged.entries, entry.solver, &Entry::solver);
    if (old == merged.entries.end()) {
      merged.entries.push_back(entry);
    } else if (supersedes(entry, *old, earlier, currency_of)) {
      *old = entry;
    }
  }
  // A rejection has no date. Only an entry that today's code verified is surely no older.
  std::erase_if(merged.entries, [&](const Entry& entry) {
    return (rejects(earlier, entry) || rejects(later, entry)) &&
           currency(currency_of, earlier, entry) != Currency::kCurrent;
  });
  add_verdicts(merged, later);
  return merged;
}

Record overlay_records(Record first, const Record& second, const CurrencyOf& currency_of) {
  std::erase_if(first.entries, [&](const Entry& entry) {
    const Entry* rival = second.entry_of(entry.solver);
    if (rival == nullptr ? !rejects(second, entry) : rival->fingerprint == entry.fingerprint) {
      return false;
    }
    return currency(currency_of, second, entry) == Currency::kStale &&
           (rival == nullptr || currency(currency_of, second, *rival) == Currency::kCurrent);
  });
  for (const Entry& entry : second.entries) {
    if (!first.mentions(entry.solver)) first.entries.push_back(entry);
  }
  add_verdicts(first, second);
  return first;
}

std::vector<Record> merged_records(const std::vector<RecordLine>& lines,
                                   const CurrencyOf& currency_of) {
  std::map<std::pair<std::string, std::string>, Record> by_key;
  for (const RecordLine& line : lines) {
    if (!line.record) continue;
    const auto [place, is_first] =
        by_key.try_emplace({line.record->device, line.record->problem}, *line.record);
    if (!is_first) place->second = merge_records(place->second, *line.record, currency_of);
  }
  std::vector<Record> records;
  records.reserve(by_key.size());
  for (auto& [key, record] : by_key) records.push_back(std::move(record));
  return records;
}

std::string format_database(const std::vector<RecordLine>& lines, const CurrencyOf& currency_of) {
  std::vector<std::string> texts;
  for (const RecordLine& line : lines) {
    if (line.is_newer()) texts.push_back(line.text + '\n');
  }
  for (const Record& record : merged_records(lines, currency_of)) {
    texts.push_back(format_record(record) + '\n');
  }
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return join(texts, "");
}

}  // namespace warpsmith
