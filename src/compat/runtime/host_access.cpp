#include "compat/runtime/host_access.hpp"

#include <cerrno>
#include <csignal>

#include "compat/runtime/call.hpp"
#include "compat/runtime/call_stack.hpp"
#include "compat/runtime/findings.hpp"
#include "sim/core/host_guard.hpp"

namespace warpsmith::runtime {
namespace {

struct sigaction earlier_action;

// The fault comes from the thread's own access to a buffer, never from within the allocator, so
// this may do more than a handler of other signals could.
void on_fault(int signal, siginfo_t* info, void* context) {
  const int error = errno;
  std::optional<sim::Report> found;
  if (info->si_code == SEGV_ACCERR) {
    found = sim::host_guard().admit(reinterpret_cast<std::uint64_t>(info->si_addr));
  }
  if (found) {
    with_lock([&] {
      found->sites.insert(found->sites.begin(), {.action = "touched by the host",
                                                 .source = user_frames(current_stack())});
      report({std::move(*found)});
    });
  } else if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else {
    sigaction(signal, &earlier_action, nullptr);
    if (info->si_code <= 0) raise(signal);  // A true fault comes again by itself.
  }
  errno = error;
}

}  // namespace

void watch_host_accesses() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier_action);
  sim::host_guard().enable();
}

}  // namespace warpsmith::runtime
