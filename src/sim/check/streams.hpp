#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "sim/check/history.hpp"
#include "sim/core/launch.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

class Grid;

// The order that streams and events promise, and the accesses that rely on more.
class StreamCheck {
 public:
  // Counts one more piece of work on the stream, and returns its number. The next four calls are
  // about that piece.
  u64 begin(StreamId stream);
  // `starts_early`: it may overlap the kernel before it in its own stream.
  bool follows_all_earlier_work(bool starts_early) const;
  std::unique_ptr<Observer> observe_launch(Grid& grid);
  // Instead of observing a launch that follows all earlier work: what the race check saw of it.
  void note_history(const Grid& grid, std::shared_ptr<const History> history);
  void note_host_access(const Memory& memory, const void* pointer, u64 bytes, bool writes,
                        const char* action, std::vector<Report>& reports);

  Mark record(StreamId stream);
  void wait(StreamId stream, const Mark& mark);
  void synchronize(const Mark& mark);
  void synchronize();

 private:
  class LaunchObserver;

  // What one instruction of a launch, or one side of a copy, did.
  struct Use {
    StreamId stream = 0;
    u64 piece = 0;
    bool writes = false;
    bool is_strong = false;
    Site site;
  };
  struct Conflict {
    u32 use = 0;  // 0 if there is none.
    u64 address = 0;
  };

  u32 add_use(bool writes, bool is_strong, Site site);
  u32 add_use(Site site, const Instruction& instruction, AccessKind kind);
  // For work that follows all earlier work, and so conflicts with none.
  void enter(u32 use, u64 address, u64 bytes);
  void enter_page(u64 address, const Shadow::Page& page, const std::function<u32(u32)>& use_of);
  void postpone(std::function<void()> entry, u64 bytes_held);
  void enter_postponed();
  Conflict touch(u32 use, u64 address, u64 bytes, bool starts_early);
  Report describe(const Site& site, const Conflict& conflict, const Buffer& buffer) const;

  bool is_awaited(StreamId stream, u64 piece) const;
  void drop_awaited(Mark& mark) const;

  // Everything follows what the host has waited for, so marks leave that out and stay short.
  std::map<StreamId, Mark> streams_;  // What each one's next piece follows.
  Mark host_;
  Mark unawaited_;  // The last piece of each stream that the host has not waited for.
  StreamId current_ = 0;
  const Mark* known_ = nullptr;
  Shadow shadow_;
  // What is yet to be entered there. The host mostly waits for it before any work could conflict.
  std::vector<std::function<void()>> postponed_;
  u64 postponed_bytes_ = 0;
  std::vector<Use> uses_ = std::vector<Use>(1);
};

}  // namespace warpsmith::sim
