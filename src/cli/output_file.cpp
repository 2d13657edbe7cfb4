#include "cli/output_file.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "compat/miopen/text_database.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text_file.hpp"
#include "tune/database.hpp"

namespace warpsmith::cli {
namespace {

namespace fs = std::filesystem;

enum class Held { kNoDatabase, kOurs, kMiopens };

bool is_standard_output(const std::string& path) { return path.empty() || path == "-"; }

// By the file's start, since a database may be large.
Held database_in(const std::string& path) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return Held::kNoDatabase;
  std::string start(kSmallDatabaseFileBytes, '\0');
  start.resize(
      std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  try {
    const std::string text = decode_text(start, path);
    const auto is_record = [](const RecordLine& line) { return line.complaint.empty(); };
    if (std::ranges::any_of(parse_record_lines(text, path), is_record)) return Held::kOurs;
    return miopen::parse_text_database(text).records.empty() ? Held::kNoDatabase : Held::kMiopens;
  } catch (const Error&) {
    return miopen::is_named_like_database(path) ? Held::kMiopens : Held::kNoDatabase;
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, Content content, std::span<const std::string> inputs)
    : path_(std::move(path)) {
  if (is_standard_output(path_)) return;
  std::error_code absent;
  if (path_.ends_with('/') || fs::is_directory(path_, absent)) {
    throw bad_input("{} is a folder; name a file", path_);
  }
  for (const std::string& input : inputs) {
    if (fs::equivalent(path_, input == "-" ? "/dev/stdin" : input, absent)) {
      throw bad_input("{} is an input too, and the output would overwrite it", path_);
    }
  }
  const Held held = database_in(path_);
  if (held == Held::kMiopens || (held == Held::kOurs && content != Content::kRecords)) {
    throw bad_input("{} is a database{}, and the output would overwrite it with another format",
                    path_, held == Held::kMiopens ? " of MIOpen's" : "");
  }
  holds_records_ = held == Held::kOurs;
  require_writable(path_);
}

void OutputFile::write(std::string_view text) const {
  if (is_standard_output(path_)) return fmt::print("{}", text);
  if (holds_records_ && text.empty()) {
    throw bad_input("there are no records to write, so {} keeps those that it has", path_);
  }
  publish_file(path_, text);
}

void require_different(const std::string& a, const std::string& b, std::string_view flags) {
  const auto resolved = [](const std::string& path) {
    std::error_code error;
    const auto whole = fs::weakly_canonical(fs::absolute(path), error);
    return error ? fs::path(path) : whole;
  };
  if (!is_standard_output(a) && !is_standard_output(b) && resolved(a) == resolved(b)) {
    throw bad_input("{} both name {}; one would overwrite the other", flags, a);
  }
}

}  // namespace warpsmith::cli
