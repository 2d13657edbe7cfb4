#include "core/files.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/error.hpp"

namespace warpsmith {
namespace {

namespace fs = std::filesystem;

// These return 0 or the errno.
int read_all(int file, std::int64_t max_bytes, std::string& content) {
  struct stat status{};
  if (fstat(file, &status) != 0) return errno;
  if (status.st_size > max_bytes) return EFBIG;
  content.reserve(status.st_size);
  std::array<char, 1 << 16> piece;
  for (;;) {
    const ssize_t count = read(file, piece.data(), piece.size());
    if (count == 0) return 0;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) content.append(piece.data(), count);
    if (std::ssize(content) > max_bytes) return EFBIG;
  }
}

int write_and_close(int file, std::string_view content, Durability durability) {
  int error = 0;
  while (!content.empty() && error == 0) {
    const ssize_t count = write(file, content.data(), content.size());
    if (count >= 0) content.remove_prefix(count);
    if (count < 0 && errno != EINTR) error = errno;
  }
  if (error == 0 && durability == Durability::kSynced && fsync(file) != 0) error = errno;
  // NFS reports a full disk only here.
  if (close(file) != 0 && error == 0) error = errno;
  return error;
}

// Returns the new file, or -1 with errno set.
int create_aside(const fs::path& folder, fs::path& aside) {
  // Random, since hosts that share a folder may have equal process ids.
  std::uint64_t unique = 0;
  if (getrandom(&unique, sizeof(unique), 0) < 0) return -1;
  aside = folder / fmt::format(".warpsmith-{:016x}.tmp", unique);
  return open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

// Through a symbolic link, rather than over it.
fs::path target_of(const std::string& path) {
  std::error_code ignored;
  const fs::path target = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : "";
  return target.empty() ? fs::path(path) : target;
}

int write_aside_and_rename(const fs::path& path, std::string_view content, Durability durability) {
  std::error_code failure;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), failure);
  if (failure) return failure.value();
  fs::path aside;
  const int file = create_aside(path.parent_path(), aside);
  if (file < 0) return errno;
  if (struct stat old{}; stat(path.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777);
  int error = write_and_close(file, content, durability);
  if (error == 0 && rename(aside.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(aside.c_str());
  return error;
}

}  // namespace

std::optional<std::string> read_file_if_present(const std::string& path, std::int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0 && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  std::string content;
  const int error = file < 0 ? errno : read_all(file, max_bytes, content);
  if (file >= 0) close(file);
  if (error == EFBIG) throw bad_input("{} is larger than the limit of {} bytes", path, max_bytes);
  if (error != 0) throw bad_input("cannot read {}: {}", path, std::strerror(error));
  return content;
}

std::string read_file(const std::string& path, std::int64_t max_bytes) {
  if (auto content = read_file_if_present(path, max_bytes)) return std::move(*content);
  throw bad_input("cannot read {}: there is no such file", path);
}

void publish_file(const std::string& path, std::string_view content, Durability durability) {
  std::error_code ignored;
  int error = 0;
  if (fs::is_other(fs::status(path, ignored))) {
    // A rename would replace a device or a pipe, such as /dev/stdout, with a plain file.
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    error = file < 0 ? errno : write_and_close(file, content, Durability::kUnsynced);
  } else {
    error = write_aside_and_rename(target_of(path), content, durability);
  }
  if (error != 0) throw unavailable("cannot write {}: {}", path, std::strerror(error));
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_other(fs::status(path, ignored))) {
    if (access(path.c_str(), W_OK) == 0) return;
    throw unavailable("cannot write {}: {}", path, std::strerror(errno));
  }
  // Missing folders will be created, in the last that exists.
  fs::path folder = fs::absolute(target_of(path)).parent_path();
  while (fs::symlink_status(folder, ignored).type() == fs::file_type::not_found) {
    folder = folder.parent_path();
  }
  fs::path aside;
  const int file = create_aside(folder, aside);
  const int error = file < 0 ? errno : write_and_close(file, "\n", Durability::kUnsynced);
  if (file >= 0) unlink(aside.c_str());
  if (error != 0)
    throw unavailable("cannot write in {}: {}", folder.string(), std::strerror(error));
}

std::vector<std::string> matching_paths(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

std::string literal_pattern(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

const std::string& library_dir() {
  static const auto* const dir = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&read_all), &library);
    std::error_code ignored;
    return new std::string(fs::weakly_canonical(library.dli_fname, ignored).parent_path());
  }();
  return *dir;
}

}  // namespace warpsmith
