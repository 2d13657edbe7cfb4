// An entry is a hash of all that follows it, the compiler's log, a zero byte, and the code.
#include "device/kernel_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "core/math.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace warpsmith {
namespace {

constexpr std::int64_t kMaxEntryBytes = std::int64_t{1} << 30;
constexpr std::size_t kHashDigits = 32;
constexpr std::int64_t kDiskBlockBytes = 4096;
constexpr std::int64_t kTrimsPerBound = 8;

bool cache_is_on() { return !settings().cache_disabled && !settings().cache_dir.empty(); }

std::string entry_path(const std::string& key) {
  return fmt::format("{}/kernels/{}", settings().cache_dir, key);
}

// Deletes the entries that were used longest ago, down to three quarters of the bound.
void trim_folder(std::int64_t bound) {
  struct File {
    std::pair<std::time_t, long> used;
    std::int64_t bytes;
    std::string path;
  };
  std::vector<File> files;
  std::int64_t total = 0;
  const std::string pattern = fmt::format("{}/kernels/{}", literal_pattern(settings().cache_dir),
                                          std::string(kHashDigits, '?'));
  for (std::string& path : matching_paths(pattern)) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) continue;
    const std::int64_t bytes = round_up(std::int64_t{status.st_size}, kDiskBlockBytes);
    files.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, bytes, std::move(path)});
    total += bytes;
  }
  if (total <= bound - bound / kTrimsPerBound) return;
  std::ranges::sort(files, {}, &File::used);
  for (const File& file : files) {
    if (total <= bound / 4 * 3) break;
    unlink(file.path.c_str());
    total -= file.bytes;
  }
}

// Lists the folder at a process's first write, and then only after each share of the bound.
void make_room(std::int64_t bytes) {
  static std::mutex mutex;
  static auto* const allowances = new std::map<std::string, std::int64_t>;
  const std::int64_t bound = settings().cache_megabytes << 20;
  {
    const std::lock_guard lock(mutex);
    std::int64_t& allowance = (*allowances)[settings().cache_dir];
    allowance -= round_up(bytes, kDiskBlockBytes);
    if (allowance >= 0) return;
    allowance = bound / kTrimsPerBound - bytes;
  }
  trim_folder(bound);
}

}  // namespace

std::string cache_key(const KernelSpec& spec, const std::string& fingerprint) {
  return hash_hex(fingerprint + source_of(spec).text_hash);
}

std::optional<Compilation> load_cached(const std::string& key) {
  if (!cache_is_on()) return std::nullopt;
  const std::string path = entry_path(key);
  try {
    const std::optional<std::string> entry = read_file_if_present(path, kMaxEntryBytes);
    if (!entry) return std::nullopt;
    const std::size_t log_end = entry->find('\0', kHashDigits);
    if (log_end != std::string::npos &&
        entry->starts_with(hash_hex(key + entry->substr(kHashDigits)))) {
      utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
      return Compilation{.succeeded = true,
                         .code = entry->substr(log_end + 1),
                         .log = entry->substr(kHashDigits, log_end - kHashDigits)};
    }
    log(LogLevel::kInfo, "{} is damaged; compiling it again", path);
  } catch (const Error& error) {
    log(LogLevel::kInfo, "{}; compiling it again", error.what());
  }
  return std::nullopt;
}

void store_cached(const std::string& key, const Compilation& compilation) {
  if (!cache_is_on()) return;
  const std::string body = compilation.log + '\0' + compilation.code;
  make_room(std::ssize(body));
  try {
    publish_file(entry_path(key), hash_hex(key + body) + body, Durability::kUnsynced);
  } catch (const Error& error) {
    log(LogLevel::kInfo, "{}", error.what());
    warn_once(
        fmt::format("cannot write the kernel cache in {}, so each process will compile anew; set "
                    "WARPSMITH_CACHE_DIR to a writable folder",
                    settings().cache_dir));
  }
}

std::string compile_through_cache(const KernelSpec& spec, const std::string& fingerprint,
                                  const std::function<Compilation()>& compile) {
  std::string name = spec.file;
  for (const std::string& macro : macro_options(spec)) name += ' ' + macro;
  const std::string key = cache_key(spec, fingerprint);
  std::optional<Compilation> compilation = load_cached(key);
  if (!compilation) {
    const Stopwatch clock;
    compilation = compile();
    if (!compilation->succeeded) {
      throw unavailable("cannot compile {}:\n{}", name, trim(compilation->log));
    }
    log(LogLevel::kInfo, "compiled {} in {:.2f} s", name, clock.seconds());
    store_cached(key, *compilation);
  }
  if (!trim(compilation->log).empty()) {
    log(LogLevel::kDetail, "the compiler's notes on {}:\n{}", name, trim(compilation->log));
  }
  return std::move(compilation->code);
}

}  // namespace warpsmith
