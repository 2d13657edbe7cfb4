// A cubin holds its PTX if it was made with -lineinfo, so that option is added to every run-time
// compile and link. The program still gets a true cubin.
#include <alloca.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "compat/runtime/loader/loader.hpp"

namespace warpsmith::loader {
namespace {

// nvrtcCompileProgram and nvJitLinkCreate have the same parameters.
using Compile = int (*)(void* object, int count, const char* const* options);

// A process may load several versions of each.
constexpr std::size_t kMostCompilers = 16;
Compile originals[kMostCompilers];

bool keeps_ptx(std::string_view option) {
  return option == "-lineinfo" || option == "--generate-line-info" || option == "-G" ||
         option == "--device-debug" || option == "-g" || option == "-ptx";
}

int compile_with_lines(Compile original, void* object, int count, const char* const* options) {
  constexpr int kMostOptions = 4096;
  if (count < 0 || count > kMostOptions || (count > 0 && options == nullptr) ||
      std::any_of(options, options + count, keeps_ptx)) {
    return original(object, count, options);
  }
  auto** all = static_cast<const char**>(alloca((count + 1) * sizeof(char*)));
  *std::copy_n(options, count, all) = "-lineinfo";
  return original(object, count + 1, all);
}

template <std::size_t... kIndices>
Compile wrapper(std::size_t index, std::index_sequence<kIndices...> /*all*/) {
  constexpr Compile kWrappers[] = {[](void* object, int count, const char* const* options) {
    return compile_with_lines(originals[kIndices], object, count, options);
  }...};
  return kWrappers[index];
}

}  // namespace

std::uintptr_t with_ptx_kept(const char* name, std::uintptr_t function) {
  const std::string_view called = name;
  if (called != "nvrtcCompileProgram" && called != "nvJitLinkCreate" &&
      !called.starts_with("__nvJitLinkCreate_")) {
    return function;
  }
  const auto original = reinterpret_cast<Compile>(function);
  for (std::size_t i = 0; i < kMostCompilers; ++i) {
    Compile known = nullptr;
    __atomic_compare_exchange_n(&originals[i], &known, original, false, __ATOMIC_ACQ_REL,
                                __ATOMIC_ACQUIRE);
    if (known == nullptr || known == original) {
      return reinterpret_cast<std::uintptr_t>(
          wrapper(i, std::make_index_sequence<kMostCompilers>()));
    }
  }
  return function;
}

}  // namespace warpsmith::loader
