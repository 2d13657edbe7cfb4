// Tuning records, in folders of small files and in sorted JSON Lines. docs/tuning.md has the
// format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "device/device_info.hpp"

namespace warpsmith {

inline constexpr int kRecordFormat = 1;
inline constexpr std::int64_t kMaxRecordBytes = 1 << 20;
inline constexpr std::int64_t kMaxDatabaseFileBytes = std::int64_t{1} << 30;
// A file up to this size is read whole, so that one written by hand need not be sorted.
inline constexpr std::int64_t kSmallDatabaseFileBytes = 64 << 10;

// One solver's best config, which was verified on the record's problem.
struct Entry {
  std::string solver;
  std::string config;
  double time_us = 0;  // In a simulated device's record, the cost model's.
  std::int64_t workspace_bytes = 0;
  std::vector<std::string> trials;  // Those that it passed.
  double error = 0;                 // The worst, as a share of its bound.
  std::string fingerprint;          // recipe_fingerprint() of what was verified.

  bool operator==(const Entry&) const = default;
};

struct Record {
  std::string device;          // device_key()
  std::string problem;         // Problem::text()
  std::vector<Entry> entries;  // One for each solver, fastest first.
  // Solvers that were searched and had no config that verified.
  std::vector<std::string> rejected;
  // Solvers that were timed, lost, and were not verified.
  std::vector<std::string> outpaced;

  // Null if the solver has none.
  const Entry* entry_of(std::string_view solver) const;
  // Whether it has an entry, or is rejected or outpaced.
  bool mentions(std::string_view solver) const;
  // Sorts the lists, and leaves each solver in only the first that has it.
  void normalize();
  bool operator==(const Record&) const = default;
};

// "NVIDIA H100 80GB HBM3, 132 SMs". A simulator's starts with "simulated ".
std::string device_key(const DeviceInfo& device);

// One line, with no line break. Such lines sort, as bytes, into the order that lookups rely on.
std::string format_record(const Record& record);
// How that line starts, in this format and every later one.
std::string record_prefix(const std::string& device, const std::string& problem);
// A line without the byte order mark and the white space that an editor may have added.
std::string_view record_text(std::string_view line);
// Empty for a record of a newer format. Throws kBadInput for a malformed one.
std::optional<Record> parse_record(std::string_view line);
// The device and the problem of a line of any format; empty where it has none.
std::pair<std::string, std::string> key_of_line(std::string_view line);

// Whether an entry's fingerprint is today's. Only the device of its record can tell.
enum class Currency { kStale, kUnknown, kCurrent };
// Asked only where records disagree. An empty one says kUnknown.
using CurrencyOf = std::function<Currency(const Record&, const Entry&)>;

// The entries of both. Of two for one solver a current one beats a stale one, and otherwise the
// faster is kept, unless they are one config with different fingerprints: then `later`'s is. A
// rejection removes an entry that is not known to be current.
Record merge_records(const Record& earlier, const Record& later,
                     const CurrencyOf& currency_of = {});
// What `first` says of each solver, and what `second` says of the others. A stale entry of `first`
// gives way to a current one, or to a rejection.
Record overlay_records(Record first, const Record& second, const CurrencyOf& currency_of = {});

// One line of a database, whatever it holds.
struct RecordLine {
  std::string file;
  std::int64_t number = 0;  // From 1.
  std::string text;
  std::optional<Record> record;  // Empty if it is malformed or of a newer format.
  std::string complaint;         // Why it is malformed; empty if it is not.

  bool is_newer() const { return !record && complaint.empty(); }
};

// Every line that is not blank. A BOM and CRLF are accepted.
std::vector<RecordLine> parse_record_lines(std::string_view text, const std::string& file);
// Of one file, or of every *.jsonl under a folder, with the folder's own records last. Throws
// kBadInput if there is no such path.
std::vector<RecordLine> read_record_lines(const std::string& path);
// One record for each key (merge_records, in the order given), in the order of their keys.
std::vector<Record> merged_records(const std::vector<RecordLine>& lines,
                                   const CurrencyOf& currency_of = {});
// Those as sorted JSON Lines. Lines of a newer format are kept as they are, and malformed ones are
// left out.
std::string format_database(const std::vector<RecordLine>& lines,
                            const CurrencyOf& currency_of = {});

// Looks records up without loading them, so its size costs nothing at start-up.
class Database {
 public:
  // Each path is a folder or a JSON Lines file, and need not exist. The earlier path's record
  // comes first. Only the first path is written to, and only if it is not a file.
  explicit Database(std::vector<std::string> paths) : paths_(std::move(paths)) {}
  // The user's folder, then the shipped records; nothing under WARPSMITH_DISABLE_DB.
  static Database standard();
  // Empty if the library was installed without them.
  static std::string shipped_dir();

  // The records of all paths, joined by overlay_records().
  std::optional<Record> find(const std::string& device, const std::string& problem,
                             const CurrencyOf& currency_of = {}) const;
  // Replaces the first path's record of that key; one with no entries removes it. These three throw
  // kUnavailable, leaving what was there.
  void store(const Record& record) const;
  // Keeps a line of a newer format, for the release that can read it.
  void store_newer(const RecordLine& newer) const;
  // Finds out now whether a later store() could work.
  void require_writable() const;

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
};

}  // namespace warpsmith
