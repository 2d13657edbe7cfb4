// What every function of the stand-ins for cuDNN and cuBLAS shares: the runtime's lock, errors as
// exceptions, and opaque pointers that are checked before use.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "compat/runtime/call.hpp"
#include "core/error.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith::stand_in {

// Ends a call with one of its library's statuses. It counts as the program's error or, with the
// status for what is not supported, as something that could not be simulated.
struct Rejection : std::runtime_error {
  Rejection(int status, const std::string& reason) : runtime_error(reason), status(status) {}
  int status;
};

template <class... Args>
Rejection rejection(int status, fmt::format_string<Args...> format, Args&&... args) {
  return {status, fmt::format(format, std::forward<Args>(args)...)};
}

// What a library calls the failures that are not a Rejection.
struct Statuses {
  int not_supported;     // Warpsmith's operation refuses the problem.
  int execution_failed;  // The runtime refuses the work, or a kernel cannot be compiled.
};

// Runs `body` under the runtime's lock, and returns 0 or the status of what it throws.
int library_call(const Statuses& statuses, const std::function<void()>& body, const char* name);
int not_implemented(const char* name, int status);
// Why this thread's last call failed.
std::string& last_reason();

// The live objects that the program knows as pointers to T. Such a pointer is never an address and
// is never given out twice, so one that was destroyed is always noticed.
template <class T>
class Objects {
 public:
  static T* create() {
    T* const name = reinterpret_cast<T*>(runtime::new_handle());
    all().try_emplace(name);
    return name;
  }
  static T& find(T* name, const char* argument, int status) {
    const auto found = all().find(name);
    if (found != all().end()) return found->second;
    throw rejection(status, "{} is {}", argument,
                    name == nullptr ? "null" : "destroyed, or was never created");
  }
  static void destroy(T* name) { all().erase(name); }

 private:
  static std::map<T*, T>& all() { return runtime::lasting<std::map<T*, T>>(); }
};

// A number that the call takes from the host's memory. On a GPU, a device pointer would crash.
double host_scalar(const void* pointer, DataType type, const char* argument, int status);
}  // namespace warpsmith::stand_in
