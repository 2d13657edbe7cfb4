// This folder plans the layers of cuDNN and MIOpen as Warpsmith's operations. It names no vendor's
// type and checks no argument: each library does that first, with its own statuses.
//
// Here is how a call of cuDNN's, cuBLAS's or MIOpen's runs Warpsmith's operations on the program's
// tensors.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "compat/dnn/plans.hpp"

namespace warpsmith::dnn {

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

// Memory that the program lends to a call.
struct Workspace {
  void* data = nullptr;
  std::int64_t bytes = 0;
  std::string solver;  // If the program names one.
};

// One call's work, in order on its stream. Each library says where its own memory comes from.
class Queue {
 public:
  using Compute = std::function<void(const Tensor& result)>;

  Queue(Plans& plans, Stream stream) : plans_(plans), stream_(stream) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  const Context& context() const { return plans_.context(); }
  Stream stream() const { return stream_; }

  // Later operations take a solution that fits this workspace, and run in it.
  void confine_to(Workspace workspace) { lent_ = std::move(workspace); }
  void run(const Operation& operation, std::initializer_list<void*> operands);
  void transform(const Tensor& from, const Tensor& to, Blend blend = {});

  // Dense, and with kAny in the order of `like`.
  Tensor scratch(const TensorDesc& like, Order order = Order::kAny);
  // `tensor` if operations take it and it has that order; else a copy.
  Tensor readable(const Tensor& tensor, Order order = Order::kAny);
  // For an operation that blends by itself, and reads its result if `is_read`.
  void update(const Tensor& result, bool is_read, const Compute& compute);
  // For one that neither blends nor works in place.
  void produce(const Tensor& result, Blend blend, std::initializer_list<Tensor> inputs,
               const Compute& compute, Order order = Order::kAny);

 protected:
  // Memory that is this call's until its work is done. Null for 0 bytes.
  virtual void* allocate(std::int64_t bytes) = 0;
  // Sees each operand and workspace before a kernel does.
  virtual void check_pointer(const void* /*pointer*/) const {}

 private:
  Plans& plans_;
  Stream stream_;
  std::optional<Workspace> lent_;
};

}  // namespace warpsmith::dnn
