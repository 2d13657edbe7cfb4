// A handle's own memory, for the calls to which MIOpen gives no workspace.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "warpsmith/tensor.hpp"

namespace warpsmith::libmiopen {

// Calls on one stream run in turn, so they share buffers. None is freed while the handle lives,
// since queued work or a graph may still use it; they grow by doubling, which bounds the waste.
class Scratch {
 public:
  using Allocator = std::function<std::shared_ptr<void>(std::int64_t bytes)>;

  void set_allocator(Allocator allocator) { allocator_ = std::move(allocator); }

  // A call's `number`th buffer.
  void* shared_buffer(Stream stream, std::size_t number, std::int64_t bytes) {
    Buffer& buffer = shared_[{stream, number}];
    if (buffer.bytes < bytes) {
      const std::int64_t larger = std::max(bytes, 2 * buffer.bytes);
      buffer = {own_buffer(larger), larger};
    }
    return buffer.data;
  }

  // For a call that is being captured: its graph may run on any stream.
  void* own_buffer(std::int64_t bytes) { return all_.emplace_back(allocator_(bytes)).get(); }

 private:
  struct Buffer {
    void* data = nullptr;
    std::int64_t bytes = 0;
  };

  Allocator allocator_;
  std::map<std::pair<Stream, std::size_t>, Buffer> shared_;
  std::vector<std::shared_ptr<void>> all_;
};

}  // namespace warpsmith::libmiopen
