// The functions that are CUDA's under another name, and those that are not implemented.
#include <utility>

#include "compat/hip/exports/export.hpp"

namespace warpsmith::hip_runtime {

Status as_own_call(const std::function<Status()>& call, const char* name) {
  const char* const outer = std::exchange(call_alias(), name);
  const Status status = call();
  call_alias() = outer;
  return status;
}

// The two are called alike, so neither's parameters are needed here.
#define RENAMED(hip, cuda)                                                         \
  extern "C" {                                                                     \
  void cuda();                                                                     \
  __attribute__((used)) static auto resolve_##hip() -> void (*)() { return cuda; } \
  void hip() __attribute__((ifunc("resolve_" #hip)));                              \
  }
#define TWIN(name) RENAMED(hip##name, cuda##name)
#include "compat/hip/exports/twins.def"

// The caller's arguments are never read, so one signature serves all.
#define MISSING(name) \
  HIP_EXPORT Status name() { return not_implemented(#name); }
#include "compat/hip/exports/missing.def"

}  // namespace warpsmith::hip_runtime
