// How a stand-in's function runs Warpsmith's operations on the program's tensors.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "compat/runtime/types.hpp"
#include "warpsmith/context.hpp"

namespace warpsmith::stand_in {

using Sizes = std::vector<std::int64_t>;

// Its strides may be negative, which no operation takes: see readable() and update().
struct Tensor {
  TensorDesc desc;
  void* data = nullptr;

  // Runs backwards along `axis`.
  Tensor reversed(std::size_t axis) const;
  // The block of `shape` that begins at `corner`.
  Tensor block(const Sizes& corner, const Sizes& shape) const;
  // The same elements in row-major order. The tensor must be row-major.
  Tensor reshaped(const Sizes& shape) const;
  bool is_row_major() const;
};

// result = alpha * value + beta * result. With a beta of 0 the result is not read.
struct Blend {
  float alpha = 1;
  float beta = 0;
};

enum class Order { kAny, kRowMajor };

// One call's turn on its stream. Each method has finished when it returns, and the memory that
// it needs comes from here, and goes when the call ends.
class Queue {
 public:
  using Compute = std::function<void(const Tensor& result)>;

  explicit Queue(std::uint64_t stream) : stream_(stream) {}
  Stream stream() const { return reinterpret_cast<Stream>(stream_); }

  void run(const Operation& operation, std::initializer_list<void*> operands);
  void transform(const Tensor& from, const Tensor& to, Blend blend = {});
  void fill(void* to, unsigned byte, std::size_t bytes) const;
  void copy_to_host(void* to, const void* from, std::int64_t bytes) const;

  // Dense, and with kAny in the order of `like`.
  Tensor scratch(const TensorDesc& like, Order order = Order::kAny);
  // `tensor` if operations take it and it has that order; else a copy.
  Tensor readable(const Tensor& tensor, Order order = Order::kAny);
  // For an operation that blends by itself, and reads its result if `is_read`.
  void update(const Tensor& result, bool is_read, const Compute& compute);
  // For one that neither blends nor works in place.
  void produce(const Tensor& result, Blend blend, std::initializer_list<Tensor> inputs,
               const Compute& compute, Order order = Order::kAny);

 private:
  void* allocate(std::int64_t bytes);

  std::uint64_t stream_;
  std::vector<std::shared_ptr<void>> memory_;
};

inline runtime::Handle handle_of(Stream stream) {
  return runtime::Handle{reinterpret_cast<std::uintptr_t>(stream)};
}

// The simulated device.
const Context& context();
// Runs `body` now or, if the stream is being captured, in each launch of the graph.
void enqueue(Stream stream, std::function<void(Queue&)> body);

}  // namespace warpsmith::stand_in
