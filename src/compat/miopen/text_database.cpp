#include "compat/miopen/text_database.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace warpsmith::miopen {
namespace {

using Entry = TextDatabase::Entry;
using Kind = TextDatabase::Remark::Kind;

constexpr std::string_view kAlgorithmPrefix = "miopenConvolution";

// The two kinds share a key grammar and go by many file names, but only a find-db names algorithms.
bool is_find_database(std::string_view text) {
  std::int64_t balance = 0;
  for (LineReader reader(text); reader.next();) {
    const std::string_view line = reader.line();
    if (line.find('=') != line.npos) balance += line.find(kAlgorithmPrefix) != line.npos ? 1 : -1;
  }
  return balance >= 0;
}

void check_algorithm(std::string_view name, char direction) {
  const char* pass = direction == 'F' ? "Fwd" : (direction == 'B' ? "BwdData" : "BwdWeights");
  const std::string prefix = fmt::format("{}{}Algo", kAlgorithmPrefix, pass);
  for (const char* family : {"GEMM", "Direct", "FFT", "Winograd", "ImplicitGEMM"}) {
    if (name.starts_with(prefix) && name.substr(prefix.size()) == family) return;
  }
  throw bad_input("'{}' is not an algorithm of direction {}", excerpt(name), direction);
}

// "Solver:time,workspace,Algorithm", or before 2023 "Algorithm:Solver,time,workspace,two,more".
Entry parse_find_entry(std::string_view id, std::string_view values, char direction) {
  const std::vector<std::string_view> fields = split(values, ',');
  const bool by_algorithm = id.starts_with(kAlgorithmPrefix);
  if (by_algorithm ? fields.size() < 5 : fields.size() != 3) {
    throw bad_input("it has {} values; it must have {}", fields.size(), by_algorithm ? 5 : 3);
  }
  check_algorithm(by_algorithm ? id : trim(fields[2]), direction);
  const Entry entry{.solver = std::string(by_algorithm ? trim(fields[0]) : id),
                    .time_ms = parse_real(trim(fields[by_algorithm ? 1 : 0]), "the time")};
  const std::int64_t workspace = parse_integer(trim(fields[by_algorithm ? 2 : 1]), "the workspace");
  if (entry.solver.empty()) throw bad_input("it names no solver");
  if (entry.time_ms < 0) throw bad_input("the time is {}; it must not be negative", entry.time_ms);
  if (workspace < 0) throw bad_input("the workspace is {}; it must not be negative", workspace);
  return entry;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : reader_(text) {
    database_.has_times = is_find_database(text);
  }

  TextDatabase parse() && {
    while (reader_.next()) {
      if (!reader_.line().empty()) parse_line(reader_.line());
    }
    return std::move(database_);
  }

 private:
  void remark(Kind kind, std::string message) {
    if (database_.remarks.size() == kMaxDatabaseRemarks) {
      throw bad_input("more than {} faults by line {}; is this a database?", kMaxDatabaseRemarks,
                      reader_.number());
    }
    database_.remarks.push_back({kind, reader_.number(), excerpt(key_), std::move(message)});
  }

  void parse_line(std::string_view line) {
    const std::size_t equals = line.find('=');
    key_ = trim(line.substr(0, equals));
    if (line.size() > kMaxDatabaseLineBytes) {
      return remark(Kind::kMalformed,
                    fmt::format("the line is longer than {} bytes", kMaxDatabaseLineBytes));
    }
    if (equals == line.npos) return remark(Kind::kMalformed, "the line has no '='");

    TextDatabase::Record record{.line = reader_.number(), .key_text = std::string(key_)};
    try {
      record.key = parse_key(key_);
    } catch (const Error& error) {
      return remark(Kind::kMalformed, error.what());
    }
    const auto [first, is_new] = lines_by_key_.emplace(key_, record.line);
    if (!is_new) remark(Kind::kDuplicate, fmt::format("line {} has this key too", first->second));
    if (std::ranges::any_of(record.key.axes, [](const auto& axis) { return axis.slack() < 0; })) {
      remark(Kind::kOddity, "the filter is larger than the padded input");
    }
    record.entries = parse_entries(trim(line.substr(equals + 1)), record.key.direction);
    if (is_new && !record.entries.empty()) database_.records.push_back(std::move(record));
  }

  std::vector<Entry> parse_entries(std::string_view text, char direction) {
    if (text.ends_with(';')) text.remove_suffix(1);
    std::vector<Entry> entries;
    std::unordered_set<std::string_view> ids;
    for (const std::string_view entry : split(text, ';')) {
      const std::size_t colon = entry.find(':');
      const std::string_view id = trim(entry.substr(0, colon));
      const std::string_view values = colon == entry.npos ? "" : trim(entry.substr(colon + 1));
      if (id.empty() || values.empty()) {
        remark(Kind::kMalformed, fmt::format("the entry '{}' is not ID:VALUES", excerpt(entry)));
      } else if (!ids.insert(id).second) {
        remark(Kind::kDuplicate, fmt::format("{} has more than one entry", excerpt(id)));
      } else if (!database_.has_times) {
        entries.push_back({.solver = std::string(id), .parameters = std::string(values)});
      } else if (const auto parsed = try_find_entry(id, values, direction)) {
        entries.push_back(*parsed);
      }
    }
    std::ranges::sort(entries, {}, [](const Entry& e) { return std::tie(e.time_ms, e.solver); });
    return entries;
  }

  std::optional<Entry> try_find_entry(std::string_view id, std::string_view values,
                                      char direction) {
    std::string complaint;
    try {
      return parse_find_entry(id, values, direction);
    } catch (const Error& error) {
      complaint = error.what();
    }
    remark(Kind::kMalformed, fmt::format("the entry of {}: {}", excerpt(id), complaint));
    return std::nullopt;
  }

  LineReader reader_;
  std::string_view key_;  // Of the current line.
  std::unordered_map<std::string_view, std::int64_t> lines_by_key_;
  TextDatabase database_;
};

}  // namespace

bool is_named_like_database(std::string_view path) {
  constexpr std::string_view kEndings[] = {"fdb.txt", ".pdb.txt", ".updb.txt",
                                           ".db.txt", ".udb.txt", ".udb"};
  return std::ranges::any_of(kEndings, [&](auto ending) { return path.ends_with(ending); });
}

TextDatabase parse_text_database(std::string_view text) { return Parser(text).parse(); }

}  // namespace warpsmith::miopen
