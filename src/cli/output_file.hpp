// A file that a command will write. It is checked before the work, so that no work is wasted and
// no input or database is lost.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warpsmith::cli {

class OutputFile {
 public:
  enum class Content { kRecords, kOther };

  // An empty `path`, or "-", is standard output. `inputs` are the command's files of other formats.
  // Throws kBadInput if the file is one of them, or a database that this content would destroy, and
  // kUnavailable if it cannot be written.
  OutputFile(std::string path, Content content, std::span<const std::string> inputs = {});

  // Whole or not at all. Throws kBadInput rather than leave a database with no records.
  void write(std::string_view text) const;

 private:
  std::string path_;
  bool holds_records_ = false;
};

// Throws kBadInput if two outputs are one file. `flags` names them.
void require_different(const std::string& a, const std::string& b, std::string_view flags);

}  // namespace warpsmith::cli
