#include "sim/amdgpu/load/elfutils.hpp"

#include <dlfcn.h>

#include "core/error.hpp"

namespace warpsmith::sim::amdgpu {

const Elfutils& elfutils() {
  static const Elfutils api = [] {
    void* library = dlopen("libdw.so.1", RTLD_NOW);  // It brings libelf.
    if (library == nullptr)
      throw unavailable("reading AMD code needs elfutils (libdw1): {}", dlerror());
    Elfutils found{};
#define WARPSMITH_BIND(name)                                                  \
  found.name = reinterpret_cast<decltype(found.name)>(dlsym(library, #name)); \
  if (found.name == nullptr) throw unavailable("libdw.so.1 is too old: it lacks " #name);
    WARPSMITH_ELFUTILS(WARPSMITH_BIND)
#undef WARPSMITH_BIND
    found.elf_version(EV_CURRENT);
    return found;
  }();
  return api;
}

}  // namespace warpsmith::sim::amdgpu
