// Compiled kernels on disk, one file for each key, shared by any number of processes. Past its size
// bound, the entries that were used longest ago are deleted.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "device/kernel_source.hpp"
#include "device/runtime_compiler.hpp"

namespace warpsmith {

std::string cache_key(const KernelSpec& spec, const std::string& fingerprint);

// Empty for an entry that is missing or damaged.
std::optional<Compilation> load_cached(const std::string& key);
// A cache that cannot be written costs one warning.
void store_cached(const std::string& key, const Compilation& compilation);

// The code of a kernel with this fingerprint, from the cache or else from `compile`. Throws
// kUnavailable, with the compiler's messages. Those of a success are logged at level 6.
std::string compile_through_cache(const KernelSpec& spec, const std::string& fingerprint,
                                  const std::function<Compilation()>& compile);

}  // namespace warpsmith
