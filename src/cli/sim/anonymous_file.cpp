#include "cli/sim/anonymous_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/error.hpp"

namespace warpsmith::cli {

AnonymousFile::AnonymousFile(std::string_view text)
    : file_(memfd_create("warpsmith-sim", MFD_CLOEXEC)) {
  if (file_ < 0 || access(path().c_str(), W_OK) != 0 ||
      write(file_, text.data(), text.size()) != std::ssize(text)) {
    throw unavailable("cannot make a file for the run in /proc: {}", std::strerror(errno));
  }
}

AnonymousFile::~AnonymousFile() { close(file_); }

std::string AnonymousFile::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_); }

}  // namespace warpsmith::cli
