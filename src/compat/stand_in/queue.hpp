// How a stand-in's function runs Warpsmith's operations on the simulator.
#pragma once

#include <memory>

#include "compat/dnn/pointwise.hpp"
#include "compat/dnn/queue.hpp"
#include "compat/runtime/types.hpp"
#include "device/kernel_spec.hpp"

namespace warpsmith::stand_in {

using dnn::Blend, dnn::Order, dnn::Sizes, dnn::Tensor;

// One call's turn on its stream. Each method has finished when it returns, and the memory that
// it needs comes from here, and goes when the call ends.
class Queue final : public dnn::Queue {
 public:
  explicit Queue(std::uint64_t stream);

  // Runs a kernel of the stand-in's own, with a thread for each of `count` items. It takes the
  // pointers, and then the struct.
  template <class Params>
  void launch(const KernelSpec& kernel, std::int64_t count,
              std::initializer_list<const void*> pointers, const Params& params) {
    launch(kernel, count, pointers, &params, sizeof params);
  }
  void fill(void* to, unsigned byte, std::size_t bytes) const;
  void copy_to_device(void* to, const void* from, std::int64_t bytes) const;
  void copy_to_host(void* to, const void* from, std::int64_t bytes) const;

 private:
  void* allocate(std::int64_t bytes) override;
  void check_pointer(const void* pointer) const override;
  void launch(const KernelSpec& kernel, std::int64_t count,
              std::initializer_list<const void*> pointers, const void* params, std::uint32_t bytes);

  std::uint64_t id_;
  std::vector<std::shared_ptr<void>> memory_;
};

inline runtime::Handle handle_of(Stream stream) {
  return runtime::Handle{reinterpret_cast<std::uintptr_t>(stream)};
}

// The simulated device.
const Context& context();
dnn::Plans& plans();
// Runs `body` now or, if the stream is being captured, in each launch of the graph.
void enqueue(Stream stream, std::function<void(Queue&)> body);

}  // namespace warpsmith::stand_in
