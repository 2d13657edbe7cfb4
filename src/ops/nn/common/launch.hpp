// The host's side of walk.h.
#pragma once

#include "ops/nn/common/params.h"
#include "ops/nn/common/problem.hpp"

namespace warpsmith::nn {

// Tensors that span or hold this many elements need 64-bit offsets. It leaves room for the places
// beyond an edge, which kernels compute and do not use.
inline constexpr std::int64_t kWideFrom = std::int64_t{1} << 28;
inline constexpr double kLaunchUs = 2;

// Defines ELEMENT, BACKWARD and, if need be, WIDE.
KernelSpec kernel_of(const LayerProblem& problem, std::string file, std::string entry);
// With no arguments yet. Each thread takes `each` of the `count` things that the kernel numbers.
Launch launch_for(KernelSpec kernel, std::int64_t count, int each = 1);

// The most elements that one access may take along `axis`, in those of `roles` that are used.
int vector_along(const LayerProblem& problem, Axis axis,
                 std::initializer_list<Role> roles = {kX, kY, kDy, kDx});
// A thread for each `tile` of `shape`.
Grid grid_of(const LayerProblem& problem, std::span<const std::int64_t> shape, const Place& tile);

struct Dim {
  std::int64_t size;
  std::array<std::int64_t, kWalkTensors> strides;
};
using Dims = std::vector<Dim>;
// In the first, the second and the result alike.
bool has_stride(const Dim& dim, std::int64_t stride);
using WalkStrides = std::array<std::vector<std::int64_t>, kWalkTensors>;

// Of `input`, of dy in a backward pass, and of the result. The parameters' are 0.
WalkStrides strides_of(const LayerProblem& problem, Role input);
std::vector<Argument> tensor_arguments(const LayerProblem& problem, Role input);
// The axes that are `chosen`, innermost first, and joined where every tensor allows it.
Dims dims_of(const LayerProblem& problem, const WalkStrides& strides, const AxisSet& axes,
             bool chosen);
// Makes the innermost of `dims` count vectors, and returns their width.
int vectorize(const LayerProblem& problem, Dims& dims, const Dims& others,
              int most_bytes = kFullAlignment);
Walk walk_of(const Dims& dims);

// Reads x and, in a backward pass, dy. The arguments are those, the result and a Walk.
Launch elementwise_launch(const LayerProblem& problem, KernelSpec kernel);

// A method with one launch and no choices.
template <class P>
class OneLaunchSolver final : public SolverOf<P> {
 public:
  struct Parts {
    Launch (P::*launch)() const;
    double share_of_copy = 1;  // Its speed on large tensors, roughly.
    Refusal (P::*refuse)() const = nullptr;
    double (P::*thread_us)() const = nullptr;  // If one thread may take long.
  };

  OneLaunchSolver(std::string_view name, int id, Parts parts)
      : identity_{name, id, Family::kOther}, parts_(parts) {}

  SolverIdentity identity() const override { return identity_; }
  Refusal refuse(const P& problem, const DeviceInfo&) const override {
    return parts_.refuse != nullptr ? (problem.*parts_.refuse)() : Refusal();
  }
  std::vector<Config> list_configs(const P&, const DeviceInfo&) const override {
    return {Config()};
  }
  double estimate(const P& problem, const DeviceInfo& device, const Config&) const override {
    const Work work = problem.work();
    return kLaunchUs + (parts_.thread_us != nullptr ? (problem.*parts_.thread_us)() : 0) +
           (work.bytes_read + work.bytes_written) / device.memory_bytes_per_us /
               parts_.share_of_copy;
  }
  Recipe build(const P& problem, const DeviceInfo&, const Config&) const override {
    if (problem.is_empty()) return {};
    return {{(problem.*parts_.launch)()}};
  }

 private:
  SolverIdentity identity_;
  Parts parts_;
};

}  // namespace warpsmith::nn
