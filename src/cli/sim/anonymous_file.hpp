#pragma once

#include <string>
#include <string_view>

namespace warpsmith::cli {

// A file with no name, so that nothing is left behind however the run ends. Other processes reach
// it by path() while it lasts.
class AnonymousFile {
 public:
  explicit AnonymousFile(std::string_view text = {});
  ~AnonymousFile();
  AnonymousFile(const AnonymousFile&) = delete;
  AnonymousFile& operator=(const AnonymousFile&) = delete;

  std::string path() const;

 private:
  int file_;
};

}  // namespace warpsmith::cli
