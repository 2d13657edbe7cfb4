#include "compat/runtime/child_work.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "compat/runtime/call.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/findings.hpp"

namespace warpsmith::runtime {
namespace {

using Kind = ChildStream::Kind;

ChildQueue* running_queue = nullptr;

// Each stream makes the stream check's marks longer, so they are used again in turn. Two that share
// one seem to be in order, which can only hide a race.
sim::StreamId next_stream() {
  constexpr std::size_t kStreams = 64;
  struct Streams {
    std::vector<Handle> handles;
    std::size_t used = 0;
  };
  auto& [handles, used] = lasting<Streams>();
  if (handles.size() < kStreams) handles.push_back(new_handle());
  return static_cast<sim::StreamId>(handles[used++ % kStreams]);
}

// A grid whose threads have exited, and whose children are running.
struct Parent {
  sim::StreamId stream = 0;
  std::deque<ChildQueue::Entry> waiting;  // Its tail launches come last.
  std::map<ChildStream, sim::StreamId> streams;
  std::map<Handle, sim::Mark> events;

  sim::StreamId stream_for(const ChildStream& named) {
    if (named.kind == Kind::kTail) {
      await_children();
      return stream;
    }
    const auto [found, is_new] = streams.try_emplace(named);
    if (is_new) sim::machine().wait(found->second = next_stream(), sim::machine().record(stream));
    return found->second;
  }

  void await_children() {
    std::set<sim::StreamId> distinct;
    for (const auto& [named, id] : std::exchange(streams, {})) distinct.insert(id);
    for (const sim::StreamId id : distinct) sim::machine().wait(stream, sim::machine().record(id));
  }
};

class Family {
 public:
  void run_kernel(const KernelWork& work, sim::StreamId stream) {
    ChildQueue queue{.parent = &find_function(work.function)};
    running_queue = &queue;
    const std::unique_ptr<ChildQueue, void (*)(ChildQueue*)> closer(&queue, close);
    run(work, stream);
    if (queue.entries.empty()) return;
    std::ranges::stable_partition(
        queue.entries, [](const auto& entry) { return entry.stream.kind != Kind::kTail; });
    parents_.push_back({.stream = stream});
    std::ranges::move(queue.entries, std::back_inserter(parents_.back().waiting));
  }

  // Depth first, with no recursion, since a chain of tail launches may have any length.
  void run_children() {
    while (!parents_.empty()) {
      Parent& parent = parents_.back();
      if (parent.waiting.empty() || is_device_stopped()) {
        parent.await_children();
        parents_.pop_back();
        continue;
      }
      const ChildQueue::Entry entry = std::move(parent.waiting.front());
      parent.waiting.pop_front();
      const sim::StreamId stream = parent.stream_for(entry.stream);
      if (const auto* kernel = std::get_if<KernelWork>(&entry.work)) {
        if (parent.waiting.empty() && parent.streams.empty()) parents_.pop_back();
        run_kernel(*kernel, stream);
      } else {
        run_other(entry.work, parent, stream);
      }
    }
  }

 private:
  static void close(ChildQueue* queue) {
    running_queue = nullptr;
    for (const auto& [buffer, launch] : queue->open_launches)
      sim::machine().memory().release(buffer);
    for (const auto& [text, copy] : queue->texts) sim::machine().memory().release(copy);
  }

  static void run_other(const Work& work, Parent& parent, sim::StreamId stream) {
    if (const auto* copy = std::get_if<CopyParameters>(&work)) run(copy_work(*copy), stream);
    if (const auto* fill = std::get_if<FillParameters>(&work)) run(fill_work(*fill), stream);
    if (const auto* record = std::get_if<EventRecord>(&work)) {
      parent.events[record->event] = sim::machine().record(stream);
    }
    if (const auto* wait = std::get_if<EventWait>(&work)) {
      sim::machine().wait(stream, parent.events[wait->event]);
    }
  }

  std::vector<Parent> parents_;
};

}  // namespace

ChildQueue* child_queue() { return running_queue; }

void run_with_children(const KernelWork& work, sim::StreamId stream) {
  Family family;
  family.run_kernel(work, stream);
  family.run_children();
}

}  // namespace warpsmith::runtime
