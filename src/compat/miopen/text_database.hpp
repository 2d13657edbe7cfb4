// MIOpen's find-db and perf-db text files: one "KEY=ID:VALUES;ID:VALUES" on each line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compat/miopen/key.hpp"

namespace warpsmith::miopen {

inline constexpr std::size_t kMaxDatabaseLineBytes = 65536;
inline constexpr std::size_t kMaxDatabaseRemarks = 100'000;

struct TextDatabase {
  struct Entry {
    std::string solver;
    double time_ms = 0;      // In a find-db.
    std::string parameters;  // In a perf-db.
  };
  struct Record {
    std::int64_t line = 0;
    std::string key_text;
    Key key;
    std::vector<Entry> entries;  // The sound ones: at least one, and in a find-db fastest first.
  };
  struct Remark {
    enum class Kind { kMalformed, kDuplicate, kOddity };  // An oddity is no fault of the file.
    Kind kind;
    std::int64_t line;
    std::string key;
    std::string message;
  };

  bool has_times = false;       // A find-db. Otherwise a perf-db, whichever grammar its keys have.
  std::vector<Record> records;  // Of two with one key the first, as MIOpen would read it.
  std::vector<Remark> remarks;  // In the order of their lines.
};

// Whether MIOpen gives its find-db or perf-db files such names, the SQLite ones included.
bool is_named_like_database(std::string_view path);

// Of decoded text. Throws kBadInput only past kMaxDatabaseRemarks.
TextDatabase parse_text_database(std::string_view text);

}  // namespace warpsmith::miopen
