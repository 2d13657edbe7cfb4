#include "compat/runtime/call.hpp"

#include <unistd.h>

#include <mutex>
#include <new>
#include <set>
#include <utility>

#include <algorithm>
#include "compat/runtime/allocations.hpp"
#include "compat/runtime/arrays.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/graph.hpp"
#include "compat/runtime/host_access.hpp"
#include "compat/runtime/streams.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "sim/core/device_printf.hpp"
#include "sim/core/host_guard.hpp"
#include "sim/machine.hpp"
#include "sim/statistics/session.hpp"

namespace warpsmith::runtime {
namespace {

pid_t started_in = 0;
thread_local const char* call_name = nullptr;
thread_local bool holds_lock = false;

// Says whether this thread holds it.
struct Mutex {
  void lock() {
    plain.lock();
    holds_lock = true;
  }
  bool try_lock() { return holds_lock = plain.try_lock(); }
  void unlock() {
    holds_lock = false;
    plain.unlock();
  }
  std::mutex plain;
} mutex;

void start() {
  const std::string& device = settings().device;
  constexpr std::string_view kPrefix = "sim:";
  sim::Machine& machine = sim::machine();
  if (device.starts_with(kPrefix)) {
    machine.set_gpu(sim::find_gpu_model(device.substr(kPrefix.size())));
  }
  sim::begin_timing(machine.gpu());
  sim::hold_device_output();
  sim::set_submitter(submit_for_library);
  watch_host_accesses();
  started_in = getpid();
}

// HIP's layer shares functions with CUDA's, and those know only their CUDA names.
const char* public_name(const char* name) {
  constexpr std::string_view kCuda = "cuda";
  if (call_alias() != nullptr) return call_alias();
  if (!std::string_view(name).starts_with(kCuda) || !sim::machine().gpu().is_amd()) return name;
  return lasting<std::set<std::string>>().insert(api_name(name + kCuda.size())).first->c_str();
}

// A program may probe with a query or a setting, and go another way. These calls it means.
bool does_work(std::string_view call) {
  constexpr std::string_view kVerbs[] = {"Launch",      "Memcpy",    "Memset",
                                         "EventRecord", "WaitEvent", "Synchronize"};
  return std::ranges::any_of(kVerbs, [&](auto verb) { return call.find(verb) != call.npos; });
}

void explain(const Failure& failure) {
  if (failure.is_explained) return;
  if (failure.status == Status::kNotSupported && !failure.reason.empty()) {
    refuse(fmt::format("{}: {}", call_name, failure.reason));
  } else if (does_work(call_name)) {
    const char* name = status_name(failure.status);
    report_bad_call(failure.reason.empty() && name != nullptr ? fmt::format("it returns {}", name)
                                                              : failure.reason);
  } else if (!failure.reason.empty()) {
    warn_of_call(failure.reason);
  }
}

Status run(const std::function<void()>& body) {
  try {
    if (started_in == 0) start();
    call_name = public_name(call_name);
    body();
    return Status::kSuccess;
  } catch (const Failure& failure) {
    explain(failure);
    return failure.status;
  } catch (const std::bad_alloc&) {
    give_up(
        fmt::format("{}: the host is out of memory, so the call's work is not done", call_name));
    return Status::kMemoryAllocation;
  } catch (const std::exception& error) {
    const auto* own = dynamic_cast<const Error*>(&error);
    const bool is_lack = own == nullptr || own->kind() == ErrorKind::kUnavailable;
    (is_lack ? give_up : refuse)(fmt::format("{}: {}", call_name, error.what()));
    return started_in == 0 ? Status::kInitializationError : Status::kUnknown;
  }
}

// A library's destructor runs after those of the program, which may still free memory.
__attribute__((destructor)) void finish() {
  // A forked child did not make the allocations that it holds.
  if (started_in != getpid()) return;
  // If another thread is still at work, nothing has leaked yet.
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return;
  sim::flush_device_output();
  report_leaks();
  report_repeats();
}

}  // namespace

Status api_call(const std::function<void()>& body, const char* name) {
  const std::lock_guard lock(mutex);
  const char* const outer = std::exchange(call_name, name);
  const Status status = run(body);
  call_name = outer;
  sim::host_guard().close();
  if (status != Status::kSuccess) last_error() = status;
  return status;
}

const char* current_call() { return call_name; }

const char*& call_alias() {
  thread_local const char* name = nullptr;
  return name;
}

Status not_implemented(const char* name) {
  return api_call(
      [] { throw Failure{Status::kNotSupported, "the simulator does not implement it"}; }, name);
}

std::string api_name(std::string_view name) {
  return fmt::format("{}{}", sim::machine().gpu().is_amd() ? "hip" : "cuda", name);
}

Status& last_error() {
  thread_local Status error = Status::kSuccess;
  return error;
}

const char* status_name(Status status) {
  switch (status) {
    case Status::kSuccess: return "cudaSuccess";
#define STATUS(name, value, text) \
  case Status::k##name: return "cudaError" #name;
#include "compat/runtime/status.def"
#undef STATUS
  }
  return nullptr;
}

void with_lock(const std::function<void()>& body) {
  if (holds_lock) return body();
  const std::lock_guard lock(mutex);
  body();
}

void without_lock(const std::function<void()>& body) {
  sim::host_guard().close();
  mutex.unlock();
  const std::unique_ptr<Mutex, void (*)(Mutex*)> relock(&mutex, [](Mutex* held) { held->lock(); });
  body();
}

template <class T>
HandleTable<T>& all() {
  return lasting<HandleTable<T>>();
}
template HandleTable<WorkStream>& all();
template HandleTable<Event>& all();
template HandleTable<Graph>& all();
template HandleTable<GraphExec>& all();
template HandleTable<Condition>& all();
template HandleTable<Library>& all();
template HandleTable<Pool>& all();
template HandleTable<Array>& all();
template HandleTable<MipmappedArray>& all();

Handle new_handle() {
  // Far from the small numbers that have a meaning, and aligned as a pointer would be.
  static std::uintptr_t last = 0x10000;
  last += 16;
  return Handle{last};
}

}  // namespace warpsmith::runtime
