#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sim/core/memory.hpp"
#include "sim/core/observer.hpp"

namespace warpsmith::sim {

// Which bytes of a buffer have been written.
class WrittenBytes {
 public:
  explicit WrittenBytes(u64 bytes) : flags_(bytes), missing_(bytes) {}

  bool is_full() const { return missing_ == 0; }
  bool any(u64 offset, u64 bytes) const;
  // A bit for each of at most 32 bytes.
  u32 unwritten(u64 offset, u32 bytes) const;
  // The first byte from `offset` on that is in this state, or else `end`.
  u64 find(bool is_written, u64 offset, u64 end) const;
  void set(u64 offset, u64 bytes);
  void copy(u64 offset, const WrittenBytes& from, u64 from_offset, u64 bytes);

 private:
  std::vector<u8> flags_;  // Dropped once all are set.
  u64 missing_;
};

// Finds reads of device and shared memory that nothing has written. Structs have padding, so a read
// of which some bytes are written is left to the warp, which sees whether the others are used.
class InitializationCheck {
 public:
  // What is allocated already counts as written.
  explicit InitializationCheck(const Memory& memory);

  std::unique_ptr<Observer> observe_launch();
  // `from` is null for a fill.
  void note_copy(const void* to, const void* from, u64 bytes);
  // A report if more than padding is unwritten.
  std::vector<Report> check_result(const void* from, u64 bytes);
  // Null for memory that is not tracked, such as what the host can write.
  WrittenBytes* find(const BufferPtr& allocation);

 private:
  struct Tracked {
    BufferPtr buffer;
    WrittenBytes written;
  };

  const Memory& memory_;
  u64 last_untracked_ = 0;
  std::map<u64, Tracked> buffers_;  // By serial number.
};

}  // namespace warpsmith::sim
