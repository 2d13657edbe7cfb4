#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace warpsmith {

// A driver takes longer to allocate and free than a search takes to time a config, so while reuse
// is on, released blocks are kept by size.
class BlockPool {
 public:
  // The driver's own calls. The first throws kUnavailable if it fails.
  using Allocate = std::function<void*(std::int64_t bytes, std::string_view label)>;
  using Free = std::function<void(void*)>;
  BlockPool(Allocate allocate, Free free)
      : allocate_(std::move(allocate)), free_(std::move(free)) {}

  void* allocate(std::int64_t bytes, std::string_view label);
  void release(void* pointer) noexcept;
  void reuse(bool on) noexcept;
  std::int64_t spare_bytes();
  // A reset of the device has freed every block. Releasing one now must not free a newer block that
  // has its address.
  void abandon() noexcept;

 private:
  void free_spares() noexcept;

  Allocate allocate_;
  Free free_;
  std::mutex mutex_;
  int reusers_ = 0;
  // Each with its size class, or with 0 if it was allocated while reuse was off.
  std::unordered_map<void*, std::int64_t> in_use_;
  std::unordered_multiset<void*> abandoned_;
  std::multimap<std::int64_t, void*> spares_;
};

}  // namespace warpsmith
