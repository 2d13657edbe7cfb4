#include "compat/stand_in/call.hpp"

#include <cstdlib>
#include <cstring>

#include "compat/runtime/findings.hpp"
#include "core/half.hpp"
#include "sim/machine.hpp"

namespace warpsmith::stand_in {
namespace {

// Programs ask which algorithms take a problem, and then pick one that does.
bool is_query(std::string_view call) {
  return call.find("Get") != call.npos || call.find("Find") != call.npos;
}

int reject(const Statuses& statuses, int status, const std::string& reason) {
  last_reason() = reason;
  if (reason.empty()) return status;
  // cuDNN numbers the kinds of a status from a multiple of 1,000.
  const bool is_unsupported =
      status == statuses.not_supported || status / 1000 * 1000 == statuses.not_supported;
  if (!is_unsupported) {
    runtime::report_bad_call(reason);
  } else if (is_query(runtime::current_call())) {
    runtime::warn_of_call(reason);
  } else {
    runtime::refuse(fmt::format("{}: {}", runtime::current_call(), reason));
  }
  return status;
}

int status_of(const Statuses& statuses, const std::function<void()>& body) {
  try {
    body();
    return 0;
  } catch (const Rejection& rejected) {
    return reject(statuses, rejected.status, rejected.what());
  } catch (const runtime::Failure& failure) {
    const bool needs_reason = failure.reason.empty() && !failure.is_explained;
    return reject(statuses, statuses.execution_failed,
                  needs_reason ? "the runtime refuses its work" : failure.reason);
  } catch (const Error& error) {
    last_reason() = error.what();
    if (error.kind() != ErrorKind::kBadInput) throw;
    return reject(statuses, statuses.not_supported, error.what());
  }
}

}  // namespace

int library_call(const Statuses& statuses, const std::function<void()>& body, const char* name) {
  int status = statuses.execution_failed;
  runtime::api_call([&] { status = status_of(statuses, body); }, name);
  return status;
}

int not_implemented(const char* name, int status) {
  const auto refuse = [&] {
    last_reason() = "the simulator does not implement it";
    runtime::refuse(fmt::format("{}: {}", name, last_reason()));
  };
  runtime::api_call(refuse, name);
  return status;
}

std::string& last_reason() {
  // Never destroyed, since a program's own destructors may still make calls.
  thread_local auto* const reason = new std::string;
  return *reason;
}

double host_scalar(const void* pointer, DataType type, const char* argument, int status) {
  if (pointer == nullptr) throw rejection(status, "{} is null", argument);
  const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
  if (buffer && buffer->kind == sim::MemoryKind::kDevice) {
    throw rejection(status, "{} is in device memory; it must be on the host", argument);
  }
  const auto load = [&](auto value) {
    std::memcpy(&value, pointer, sizeof value);
    return value;
  };
  if (type == DataType::kFp64) return load(0.0);
  if (type == DataType::kFp32) return load(0.0F);
  const std::uint16_t bits = load(std::uint16_t{0});
  return type == DataType::kFp16 ? fp16_to_float(bits) : bf16_to_float(bits);
}

}  // namespace warpsmith::stand_in
