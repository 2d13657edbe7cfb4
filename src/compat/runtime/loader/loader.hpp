// The parts of the audit library. It runs apart from the program, on libc alone.
#pragma once

#include <link.h>

#include <climits>
#include <cstdint>
#include <cstring>

namespace warpsmith::loader {

inline const char* base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

inline const char* path_of(const link_map& object) {
  return object.l_name[0] != '\0' ? object.l_name : "/proc/self/exe";
}

// The path of a newer copy of the library at `found`, if an object that was loaded before
// `requester` would find one.
bool find_newer_copy(const char* found, const link_map& requester, char (&path)[PATH_MAX]);

// The path of the stand-in for a library, if there is one.
bool find_stand_in(const char* library, char (&path)[PATH_MAX]);

// If CUDA's runtime is linked into the object and its symbols have not been stripped, makes each
// of its functions jump to the stand-in's. The object's code must not have run yet.
void redirect_static_runtime(const link_map& object);

// What to call for a function of NVRTC or nvJitLink, so that the cubins that they make hold PTX.
std::uintptr_t with_ptx_kept(const char* name, std::uintptr_t function);

}  // namespace warpsmith::loader
