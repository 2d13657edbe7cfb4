// A small file is parsed whole, and a larger one is bisected. Both stay in memory while unchanged.
#include "tune/record_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <tuple>

#include "core/files.hpp"
#include "core/log.hpp"
#include "tune/record_migration.hpp"

namespace warpsmith {
namespace {

// One key's own file is smaller, and is seldom asked for twice.
constexpr std::int64_t kFewestKeptBytes = 4096;
constexpr std::int64_t kMostKeptBytes = std::int64_t{4} << 20;
constexpr std::size_t kMostKeptFiles = 16;
// A file system's clock is coarse, so a file this new could change again and look the same.
constexpr std::time_t kSettlingSeconds = 2;

// The next line that is not blank; empty at the end of the file, or at a line past the limit.
std::string next_line(std::istream& file) {
  std::string line;
  std::array<char, 4096> piece;
  while (file.good() && std::ssize(line) <= kMaxRecordBytes) {
    const bool has_ended = file.getline(piece.data(), piece.size()).good();
    line.append(piece.data(), file.gcount() - (has_ended ? 1 : 0));
    if (has_ended && !record_text(line).empty()) break;
    if (has_ended) line.clear();
    file.clear(file.rdstate() & ~std::ios::failbit);  // Which a full piece sets.
  }
  return std::ssize(line) > kMaxRecordBytes ? "" : std::string(record_text(line));
}

// The lines of a sorted file that start with `prefix`.
std::string bisect(std::istream& file, std::int64_t bytes, const std::string& prefix,
                   const std::string& path) {
  const auto first_line_after = [&](std::int64_t offset) {
    file.clear();
    file.seekg(offset);
    if (offset > 0) file.ignore(kMaxRecordBytes, '\n');
    return next_line(file);
  };
  std::int64_t low = 0;
  std::string low_line;
  std::string high_line;
  for (std::int64_t high = bytes; high - low > 256;) {
    const std::int64_t middle = low + (high - low) / 2;
    const std::string line = first_line_after(middle);
    const bool is_before = !line.empty() && line < prefix;
    (is_before ? low : high) = middle;
    if (line.empty()) continue;
    if (!line.starts_with(R"({"device":")") || line < low_line ||
        (!high_line.empty() && line > high_line)) {
      warn_once(
          fmt::format("{} is not sorted and spelt as `warpsmith db merge` writes it, so its "
                      "records may be missed",
                      path));
    }
    (is_before ? low_line : high_line) = line;
  }
  std::string line = first_line_after(low);
  while (!line.empty() && line < prefix) line = next_line(file);
  std::string found;
  for (; line.starts_with(prefix); line = next_line(file)) found += line + '\n';
  return found;
}

auto version_of(const struct stat& file) {
  return std::tuple(file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                    file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

class LoadedFile {
 public:
  LoadedFile(std::string path, const struct stat& status)
      : path_(std::move(path)), status_(status) {
    std::string text = read_file_if_present(path_, kMostKeptBytes).value_or("");
    bytes_ = std::ssize(text);
    if (bytes_ <= kSmallDatabaseFileBytes) parsed_ = parse_record_lines(text, path_);
    text_.str(std::move(text));
  }

  bool is(const struct stat& status) const { return version_of(status) == version_of(status_); }

  std::vector<RecordLine> lines_for(const std::string& device, const std::string& problem) {
    if (bytes_ > kSmallDatabaseFileBytes) {
      return parse_record_lines(bisect(text_, bytes_, record_prefix(device, problem), path_),
                                path_);
    }
    const std::string migrated = migrated_problem(problem);
    std::vector<RecordLine> lines;
    std::ranges::copy_if(parsed_, std::back_inserter(lines), [&](const RecordLine& line) {
      return !line.complaint.empty() || (line.record && line.record->problem == migrated);
    });
    return lines;
  }

 private:
  std::string path_;
  struct stat status_;
  std::int64_t bytes_ = 0;
  std::istringstream text_;
  std::vector<RecordLine> parsed_;
};

}  // namespace

std::vector<RecordLine> lines_for(const std::string& path, const std::string& device,
                                  const std::string& problem) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  if (status.st_size < kFewestKeptBytes || status.st_size > kMostKeptBytes ||
      std::time(nullptr) - status.st_mtime <= kSettlingSeconds) {
    if (status.st_size <= kSmallDatabaseFileBytes) {
      return LoadedFile(path, status).lines_for(device, problem);
    }
    std::ifstream file(path, std::ios::binary);
    return parse_record_lines(bisect(file, status.st_size, record_prefix(device, problem), path),
                              path);
  }

  static std::mutex mutex;
  static auto* const kept = new std::map<std::string, LoadedFile>;
  const std::lock_guard lock(mutex);
  if (const auto old = kept->find(path); old != kept->end() && !old->second.is(status)) {
    kept->erase(old);
  }
  if (kept->size() == kMostKeptFiles && !kept->contains(path)) kept->clear();
  return kept->try_emplace(path, path, status).first->second.lines_for(device, problem);
}

}  // namespace warpsmith
