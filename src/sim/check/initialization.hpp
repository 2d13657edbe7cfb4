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
  void set(u64 offset, u64 bytes);
  void copy(u64 offset, const WrittenBytes& from, u64 from_offset, u64 bytes);

 private:
  std::vector<u8> flags_;  // Dropped once all are set.
  u64 missing_;
};

// Finds reads of device and shared memory that nothing has written. A read of which any byte has
// been written passes, since structs have padding.
class InitializationCheck {
 public:
  // What is allocated already counts as written.
  explicit InitializationCheck(const Memory& memory);

  std::unique_ptr<Observer> observe_launch();
  // `from` is null for a fill.
  void note_copy(const void* to, const void* from, u64 bytes);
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
