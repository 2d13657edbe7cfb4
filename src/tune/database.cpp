// Where records lie. A folder holds one small file for each key, under records/, and may hold
// sorted files at its top, which are searched by bisection.
#include "tune/database.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "tune/record_file.hpp"
#include "tune/record_migration.hpp"

namespace warpsmith {
namespace {

namespace fs = std::filesystem;

// A key as a file spells it, which may be as an earlier release did.
struct Key {
  std::string device;
  std::string problem;

  bool names(const RecordLine& line) const {
    return line.record && line.record->device == device &&
           line.record->problem == migrated_problem(problem);
  }
  std::string file_in(const std::string& folder) const {
    const std::string hash = hash_hex(device + '\n' + problem);
    return fmt::format("{}/records/{}/{}.jsonl", folder, hash.substr(0, 2), hash.substr(2));
  }
};

// Today's first.
std::vector<Key> spellings_of(const std::string& device, const std::string& problem) {
  std::vector<Key> keys{{device, problem}};
  if (auto former = former_problem(problem)) keys.push_back({device, std::move(*former)});
  return keys;
}

// A damaged database must not stop a program, so faults are warnings here.
void look_in_file(const std::string& path, const Key& key, const CurrencyOf& currency_of,
                  std::optional<Record>& total) {
  try {
    for (const RecordLine& line : lines_for(path, key.device, key.problem)) {
      if (key.names(line)) {
        total = total ? overlay_records(*total, *line.record, currency_of) : *line.record;
      }
      if (!line.complaint.empty()) {
        warn_once(fmt::format("passing over a record in {}: {}", path, line.complaint));
      }
    }
  } catch (const Error& error) {
    warn_once(error.what());
  }
}

const std::string& folder_to_write(const std::vector<std::string>& paths) {
  if (!paths.at(0).empty()) return paths[0];
  throw unavailable("there is no home folder for the database; set WARPSMITH_DB_DIR");
}

// Of a key's own file, which is removed once it has no lines.
void edit_lines(const std::string& path,
                const std::function<void(std::vector<RecordLine>&)>& edit) {
  std::vector<RecordLine> lines =
      parse_record_lines(read_file_if_present(path, kMaxDatabaseFileBytes).value_or(""), path);
  edit(lines);
  if (const std::string text = format_database(lines); !text.empty()) {
    return publish_file(path, text);
  }
  std::error_code error;
  fs::remove(path, error);
  if (error) throw unavailable("cannot remove {}: {}", path, error.message());
}

}  // namespace

std::vector<RecordLine> read_record_lines(const std::string& path) {
  std::error_code error;
  std::vector<std::string> files;
  if (!fs::is_directory(path, error)) {
    files.push_back(path);
  } else {
    for (fs::recursive_directory_iterator item(path, error), end; !error && item != end;
         item.increment(error)) {
      if (item->path().extension() == ".jsonl") files.push_back(item->path());
    }
    if (error) throw bad_input("cannot read {}: {}", path, error.message());
    std::ranges::sort(files);
    const std::string own = fs::path(path) / "records/";
    std::ranges::stable_partition(files, [&](const auto& file) { return !file.starts_with(own); });
  }
  std::vector<RecordLine> lines;
  for (const std::string& file : files) {
    // Another process may remove a record while the folder is being read.
    const std::string text = file == path
                                 ? read_file(file, kMaxDatabaseFileBytes)
                                 : read_file_if_present(file, kMaxDatabaseFileBytes).value_or("");
    std::ranges::move(parse_record_lines(text, file), std::back_inserter(lines));
  }
  return lines;
}

Database Database::standard() {
  if (settings().db_disabled) return Database({});
  return Database({settings().db_dir, shipped_dir()});
}

std::string Database::shipped_dir() {
  if (!settings().system_db_dir.empty()) return settings().system_db_dir;
  static const auto* const found = new std::string([]() -> std::string {
    // The library is in lib/ or lib/<triplet>/ of a prefix, a build tree or a wheel's package.
    for (const char* prefix : {"..", "../..", "."}) {
      std::error_code absent;
      const fs::path dir =
          fs::canonical(fs::path(library_dir()) / prefix / "share/warpsmith/db", absent);
      if (!absent) return dir;
    }
    return {};
  }());
  return *found;
}

std::optional<Record> Database::find(const std::string& device, const std::string& problem,
                                     const CurrencyOf& currency_of) const {
  const std::vector<Key> keys = spellings_of(device, problem);
  std::optional<Record> total;
  const auto look_in_sorted = [&](const std::string& file) {
    for (const Key& key : keys) look_in_file(file, key, currency_of, total);
  };
  for (const std::string& path : paths_) {
    std::error_code absent;
    const fs::file_status status = path.empty() ? fs::file_status() : fs::status(path, absent);
    if (!fs::is_directory(status)) {
      if (fs::exists(status)) look_in_sorted(path);
      continue;
    }
    for (const Key& key : keys) look_in_file(key.file_in(path), key, currency_of, total);
    std::ranges::for_each(matching_paths(literal_pattern(path) + "/*.jsonl"), look_in_sorted);
  }
  return total;
}

void Database::store(const Record& record) const {
  if (paths_.empty()) return;
  for (const Key& key : spellings_of(record.device, record.problem)) {
    edit_lines(key.file_in(folder_to_write(paths_)), [&](std::vector<RecordLine>& lines) {
      std::erase_if(lines, [&](const RecordLine& line) { return key.names(line); });
      if (key.problem != record.problem || (record.entries.empty() && record.rejected.empty())) {
        return;
      }
      lines.push_back({.record = record});
      lines.back().record->normalize();
    });
  }
}

void Database::store_newer(const RecordLine& newer) const {
  if (paths_.empty()) return;
  auto [device, problem] = key_of_line(newer.text);
  edit_lines(Key{std::move(device), std::move(problem)}.file_in(folder_to_write(paths_)),
             [&](std::vector<RecordLine>& lines) { lines.push_back(newer); });
}

void Database::require_writable() const {
  if (paths_.empty()) return;
  try {
    warpsmith::require_writable(folder_to_write(paths_) + "/records/any");
  } catch (const Error& error) {
    throw unavailable("no record can be stored: {}; WARPSMITH_DB_DIR chooses the folder",
                      error.what());
  }
}

}  // namespace warpsmith
