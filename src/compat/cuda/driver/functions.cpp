// Every function by name. One that no other file defines says that it is not implemented.
#include <string>
#include <string_view>

#include "compat/cuda/driver/forwarding.hpp"

namespace warpsmith::cudart {
namespace {

using Forwarded = Status (*)(WORD_PARAMETERS);

Status missing(const char* name) {
  return as_driver([&] { return not_implemented(name); }, name);
}

}  // namespace

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
#define FUNCTION(name, version) \
  DRIVER_EXPORT __attribute__((weak)) Status name(WORD_PARAMETERS) { return missing(#name); }
#define PER_THREAD(name, suffix)                       \
  DRIVER_EXPORT Status name##suffix(WORD_PARAMETERS) { \
    return call_per_thread<name>(WORD_ARGUMENTS);      \
  }
#include "compat/cuda/driver/functions.def"
#undef FUNCTION
#undef PER_THREAD
// NOLINTEND(misc-unused-parameters)

void* find_driver_function(std::string_view wanted, int version, bool is_per_thread) {
  struct Entry {
    std::string_view name;  // For a twin, that of the function whose twin it is.
    int version;
    Forwarded function;
  };
  constexpr int kTwin = -1;
  static constexpr Entry kEntries[] = {
#define FUNCTION(name, version) {#name, version, name},
#define PER_THREAD(name, suffix) {#name, kTwin, name##suffix},
#include "compat/cuda/driver/functions.def"  // NOLINT(readability-duplicate-include)
  };
  const std::string later_form = std::string(wanted) + "_v";
  const Entry* best = nullptr;
  for (const Entry& entry : kEntries) {
    const bool is_form = entry.name == wanted || entry.name.starts_with(later_form);
    if (is_form && entry.version != kTwin && entry.version <= version) best = &entry;
  }
  if (best == nullptr) return nullptr;
  for (const Entry& entry : kEntries) {
    if (is_per_thread && entry.version == kTwin && entry.name == best->name) best = &entry;
  }
  return reinterpret_cast<void*>(best->function);
}

}  // namespace warpsmith::cudart
