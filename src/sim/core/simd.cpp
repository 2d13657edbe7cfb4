#include "sim/core/simd.hpp"

#include <cstdlib>
#include <string_view>

namespace warpsmith::sim {

HostIsa host_isa() {
  static const HostIsa isa = [] {
#if defined(__x86_64__)
    // Read as the library loads, before any setting could report a bad value.
    const char* setting = std::getenv("WARPSMITH_SIM_ISA");
    const std::string_view limit = setting != nullptr ? setting : "";
    __builtin_cpu_init();
    if (limit == "baseline" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2")) {
      return HostIsa::kBaseline;
    }
    const bool wide = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
    return wide && limit != "avx2" ? HostIsa::kAvx512 : HostIsa::kAvx2;
#else
    return HostIsa::kBaseline;
#endif
  }();
  return isa;
}

}  // namespace warpsmith::sim
