#include "cli/db/source.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cli/db/staleness.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace warpsmith::cli {
namespace {

namespace fs = std::filesystem;

Source load_file(const std::string& path) {
  const std::string text = read_text(path, kMaxDatabaseFileBytes);
  const std::string_view content = trim(text);
  if (content.empty() || content.starts_with('{') || content.ends_with('}') ||
      path.ends_with(".jsonl")) {
    return {path, parse_record_lines(text, path)};
  }
  try {
    return {.path = path, .miopen = miopen::parse_text_database(text)};
  } catch (const Error& error) {
    throw bad_input("{}: {}", path, error.what());
  }
}

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// Our records, unless it has only MIOpen's; then each of MIOpen's files.
std::vector<Source> load_folder(const std::string& path) {
  std::vector<Source> sources{{path, read_record_lines(path)}};
  std::vector<std::string> files;
  for (const auto& item : fs::recursive_directory_iterator(path)) {
    if (miopen::is_named_like_database(item.path().native())) files.push_back(item.path());
  }
  std::ranges::sort(files);
  if (!files.empty() && sources[0].lines.empty()) sources.clear();
  for (const std::string& file : files) {
    try {
      sources.push_back(load_file(file));
    } catch (const Error& error) {
      if (files.size() == 1 && sources.empty()) throw;
      warn("{}", error.what());
    }
  }
  if (sources.empty()) throw bad_input("no database in {} can be read", path);
  return sources;
}

}  // namespace

std::vector<std::string> Source::faults() const {
  std::vector<std::string> found;
  for (const RecordLine& line : lines) {
    if (line.complaint.empty()) continue;
    found.push_back(fmt::format("{}:{}: {}", line.file, line.number, line.complaint));
  }
  if (!miopen) return found;
  for (const auto& remark : miopen->remarks) {
    if (remark.kind == miopen::TextDatabase::Remark::Kind::kOddity) continue;
    found.push_back(fmt::format("{}:{}: {}: {}", path, remark.line, remark.key, remark.message));
  }
  return found;
}

std::vector<Record> Source::records() const {
  std::vector<Record> merged = merged_records(lines, currency_on());
  std::erase_if(merged, [](const Record& record) { return record.entries.empty(); });
  return merged;
}

Source load_source(const std::string& path) {
  if (!is_folder(path)) return load_file(path);
  std::vector<Source> sources = load_folder(path);
  if (sources.size() == 1 || !sources[0].miopen) return std::move(sources[0]);
  throw bad_input("{} holds {} of MIOpen's databases; name one, such as {}", path, sources.size(),
                  sources[0].path);
}

Source load_our_source(const std::string& path) {
  Source source = load_source(path);
  if (!source.miopen) return source;
  throw bad_input("{} is not a database of ours; if it is MIOpen's, see `warpsmith db import`",
                  path);
}

Source load_user_source() {
  const std::string& folder = settings().db_dir;
  if (folder.empty()) throw unavailable("there is no home folder; set WARPSMITH_DB_DIR");
  std::error_code absent;
  if (is_folder(folder)) return {folder, read_record_lines(folder)};
  return fs::exists(folder, absent) ? load_our_source(folder) : Source{folder};
}

std::vector<Source> load_sources(const std::vector<std::string>& paths) {
  std::vector<Source> sources;
  for (const std::string& path : paths) {
    if (is_folder(path)) {
      std::ranges::move(load_folder(path), std::back_inserter(sources));
    } else {
      sources.push_back(load_file(path));
    }
  }
  if (paths.empty()) sources.push_back(load_user_source());
  return sources;
}

void warn_of_faults(const Source& source) {
  const std::vector<std::string> faults = source.faults();
  if (faults.empty()) return;
  warn("passing over {} faults, which `warpsmith db check` lists; the first is {}", faults.size(),
       faults.front());
}

std::size_t merge_into_user_database(const std::vector<RecordLine>& lines,
                                     const CurrencyOf& currency_of) {
  const Database database({settings().db_dir});
  const std::vector<Record> records = merged_records(lines, currency_of);
  for (const Record& record : records) {
    const std::optional<Record> old = database.find(record.device, record.problem, currency_of);
    database.store(old ? merge_records(*old, record, currency_of) : record);
  }
  for (const RecordLine& line : lines) {
    if (line.is_newer()) database.store_newer(line);
  }
  return records.size() + std::ranges::count_if(lines, &RecordLine::is_newer);
}

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "warpsmith-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw unavailable("cannot create the folder {}", path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace warpsmith::cli
