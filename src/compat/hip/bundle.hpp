// The container in which clang embeds a HIP program's code: one code object for each target.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith::hip_runtime {

inline constexpr std::uint64_t kMaxBundleBytes = std::uint64_t{1} << 32;  // Also when unpacked.
inline constexpr std::size_t kMaxBundleEntries = 256;

// Each of these throws kBadInput for a bundle that is damaged or past a limit.

bool is_bundle(std::string_view first_bytes);
// One in the program's memory, for as long as its headers say that it is.
std::string_view bundle_at(const void* start);
// Such as "gfx90a", without the features that follow. It unpacks only the headers.
std::vector<std::string> targets_of_bundle(std::string_view bundle);
// Nothing if it has none for the target.
std::optional<std::string> unpack_code_object(std::string_view bundle, std::string_view target);

}  // namespace warpsmith::hip_runtime
