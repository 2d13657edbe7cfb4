#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compat/runtime/loader/elf_view.hpp"

namespace warpsmith::loader {

// Empty if the file cannot be read.
class MappedFile {
 public:
  explicit MappedFile(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    struct stat status{};
    void* data = fstat(file, &status) == 0
                     ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                     : MAP_FAILED;
    if (data != MAP_FAILED)
      bytes_ = {static_cast<char*>(data), static_cast<size_t>(status.st_size)};
    close(file);
  }
  ~MappedFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }
  runtime::ElfView elf() const { return runtime::ElfView(bytes_); }

 private:
  std::string_view bytes_;
};

}  // namespace warpsmith::loader
