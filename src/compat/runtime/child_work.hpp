// The work that a running kernel submits: device-side launch. A GPU promises no more than that it
// ends before its parent counts as ended, so here it begins when the parent's threads have exited.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "compat/runtime/work.hpp"

namespace warpsmith::runtime {

// A stream of the device's own. It means something only within the grid that names it.
struct ChildStream {
  enum class Kind { kOfBlock, kOfThread, kNamed, kTail, kFireAndForget };

  Kind kind{};
  std::uint64_t number = 0;
  auto operator<=>(const ChildStream&) const = default;
};

// What the threads of one grid have asked of the device's runtime.
struct ChildQueue {
  struct Entry {
    ChildStream stream;
    Work work;  // Not yet checked, if it is a copy or a fill.
  };
  // A launch whose parameters a thread is still writing.
  struct OpenLaunch {
    const Function* function = nullptr;
    LaunchConfig config;
  };

  const Function* parent = nullptr;
  std::vector<Entry> entries;
  std::uint64_t launches = 0;
  std::uint64_t tail_launches = 0;
  std::set<Handle> streams;
  std::set<Handle> events;
  std::map<void*, OpenLaunch> open_launches;    // By their parameters, which are allocations.
  std::map<std::uint64_t, Status> last_errors;  // By thread of the grid.
  std::map<const char*, void*> texts;           // Allocations that hold copies of them.
  // A thread of the kernel that holds this stands in for the host's, which holds the runtime's
  // lock.
  std::mutex mutex;
};

// That of the grid that is running; null for a kernel of Warpsmith's own.
ChildQueue* child_queue();

// Runs the kernel, and then all that it and its descendants submit. The stream's later work follows
// the whole family.
void run_with_children(const KernelWork& work, sim::StreamId stream);

}  // namespace warpsmith::runtime
