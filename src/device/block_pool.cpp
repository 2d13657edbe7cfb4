#include "device/block_pool.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/math.hpp"

namespace warpsmith {
namespace {

std::int64_t size_class(std::int64_t bytes) {
  constexpr std::int64_t kLargeStep = std::int64_t{256} << 20;
  if (bytes > kLargeStep) return round_up(bytes, kLargeStep);
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(bytes)));
}

}  // namespace

void* BlockPool::allocate(std::int64_t bytes, std::string_view label) {
  const std::lock_guard lock(mutex_);
  std::int64_t size = std::max<std::int64_t>(bytes, 256);
  if (reusers_ > 0) size = size_class(size);
  void* pointer = nullptr;
  if (auto spare = spares_.extract(size)) {
    pointer = spare.mapped();
  } else {
    try {
      pointer = allocate_(size, label);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      free_spares();
      size = std::max<std::int64_t>(bytes, 256);
      pointer = allocate_(size, label);
    }
  }
  in_use_[pointer] = reusers_ > 0 ? size : 0;
  return pointer;
}

void BlockPool::release(void* pointer) noexcept {
  const std::lock_guard lock(mutex_);
  if (abandoned_.extract(pointer)) return;
  const auto block = in_use_.extract(pointer);
  if (block && block.mapped() > 0 && reusers_ > 0) {
    spares_.emplace(block.mapped(), pointer);
  } else {
    free_(pointer);
  }
}

void BlockPool::reuse(bool on) noexcept {
  const std::lock_guard lock(mutex_);
  reusers_ += on ? 1 : -1;
  if (reusers_ == 0) free_spares();
}

std::int64_t BlockPool::spare_bytes() {
  const std::lock_guard lock(mutex_);
  std::int64_t bytes = 0;
  for (const auto& [size, pointer] : spares_) bytes += size;
  return bytes;
}

void BlockPool::abandon() noexcept {
  const std::lock_guard lock(mutex_);
  for (const auto& [pointer, size] : in_use_) abandoned_.insert(pointer);
  in_use_.clear();
  spares_.clear();
}

void BlockPool::free_spares() noexcept {
  for (const auto& [size, pointer] : spares_) free_(pointer);
  spares_.clear();
}

}  // namespace warpsmith
