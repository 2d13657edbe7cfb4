// Whole files, read and published with no locks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith {

// Empty if there is no such file. Throws kBadInput if it cannot be read or passes `max_bytes`.
std::optional<std::string> read_file_if_present(const std::string& path, std::int64_t max_bytes);
std::string read_file(const std::string& path, std::int64_t max_bytes);

enum class Durability {
  kSynced,    // On the disk before it has its name.
  kUnsynced,  // Quicker. A power cut may leave it damaged, so its reader must be able to tell.
};

// Writes aside, then renames, so a reader sees the old file or the new and never a part. Creates
// missing folders. Throws kUnavailable, leaving what was there.
void publish_file(const std::string& path, std::string_view content,
                  Durability durability = Durability::kSynced);

// Throws now what publish_file() would throw later, as far as that can be known. Changes nothing.
void require_writable(const std::string& path);

// The paths that match a shell pattern, sorted.
std::vector<std::string> matching_paths(const std::string& pattern);
// `path` as a pattern that matches only itself.
std::string literal_pattern(std::string_view path);

// The folder that holds this shared library.
const std::string& library_dir();

}  // namespace warpsmith
