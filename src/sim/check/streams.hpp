#pragma once

#include <memory>
#include <vector>

#include "sim/check/shadow.hpp"
#include "sim/core/launch.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

class Grid;

// The order that streams and events promise, and the accesses that rely on more.
class StreamCheck {
 public:
  // Counts one more piece of work on the stream, and returns its number. The next two calls are
  // about that piece.
  u64 begin(StreamId stream);
  std::unique_ptr<Observer> observe_launch(Grid& grid);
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
  // `starts_early`: it may overlap the kernel before it in its own stream.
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
  std::vector<Use> uses_ = std::vector<Use>(1);
};

}  // namespace warpsmith::sim
