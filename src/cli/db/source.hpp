// A database as the `db` commands read it: ours or MIOpen's, told apart by content.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compat/miopen/text_database.hpp"
#include "tune/database.hpp"

namespace warpsmith::cli {

struct Source {
  std::string path;
  std::vector<RecordLine> lines;  // If it is ours.
  std::optional<miopen::TextDatabase> miopen;

  // Of malformed lines, and of MIOpen's duplicates: "file:line: what".
  std::vector<std::string> faults() const;
  // Ours that have a winner, with the lines of one key merged, in the order of their keys.
  std::vector<Record> records() const;
};

// A file, a folder with one database, or "-". Throws kBadInput.
Source load_source(const std::string& path);
// The same, refusing MIOpen's files.
Source load_our_source(const std::string& path);
// Empty until something has been tuned.
Source load_user_source();
// The user's database if there are no paths. Each of MIOpen's files in a folder is one more.
std::vector<Source> load_sources(const std::vector<std::string>& paths);

// For commands that pass over what `db check` would report.
void warn_of_faults(const Source& source);

// Adds the lines' records to the user's database, one by one. Returns how many keys they have.
std::size_t merge_into_user_database(const std::vector<RecordLine>& lines,
                                     const CurrencyOf& currency_of);

// An empty database that is removed at the end of its scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace warpsmith::cli
