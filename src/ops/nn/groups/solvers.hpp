// The solvers of operations that are built on the frames of params.h.
#pragma once

#include "ops/nn/common/launch.hpp"

namespace warpsmith::nn {

// What a frame needs to know of a problem.
struct Grouping {
  std::string_view operation;  // Its folder, which has a kernel file for each frame.
  Dims groups, terms;
  std::vector<Argument> tensors;  // The first, the second and the result.
  std::vector<Argument> context;  // The kernel's arguments after the frame's.
  std::vector<Define> defines;
  bool reduces = true;
  bool maps = true;

  KernelSpec kernel(const LayerProblem& problem, std::string_view frame) const;
  std::vector<Argument> arguments(BufferRef partials, Value params) const;
};

class GroupProblem : public LayerProblem {
 public:
  virtual Refusal refuse_grouping() const { return {}; }
  // For a result that is not empty.
  virtual Grouping grouping() const = 0;

 protected:
  using LayerProblem::LayerProblem;

  Grouping grouping_of(Role input, const AxisSet& reduced, std::string_view operation) const;
};

// The frame of strided.h.
class StridedSolver final : public SolverOf<GroupProblem> {
 public:
  StridedSolver(std::string_view name, int id) : identity_{name, id, Family::kOther} {}

  SolverIdentity identity() const override { return identity_; }
  Refusal refuse(const GroupProblem& problem, const DeviceInfo& device) const override;
  std::vector<Config> list_configs(const GroupProblem& problem,
                                   const DeviceInfo& device) const override;
  double estimate(const GroupProblem& problem, const DeviceInfo& device,
                  const Config& config) const override;
  Recipe build(const GroupProblem& problem, const DeviceInfo& device,
               const Config& config) const override;

 private:
  SolverIdentity identity_;
};

enum class Method {
  kCluster,  // Both passes in one launch.
  kStreamed  // A launch for each.
};

// The frame of slabs.cuh.
class SlabSolver final : public SolverOf<GroupProblem> {
 public:
  SlabSolver(std::string_view name, int id, Method method)
      : identity_{name, id, Family::kOther}, method_(method) {}

  SolverIdentity identity() const override { return identity_; }
  Refusal refuse(const GroupProblem& problem, const DeviceInfo& device) const override;
  std::vector<Config> list_configs(const GroupProblem& problem,
                                   const DeviceInfo& device) const override;
  double estimate(const GroupProblem& problem, const DeviceInfo& device,
                  const Config& config) const override;
  Recipe build(const GroupProblem& problem, const DeviceInfo& device,
               const Config& config) const override;

 private:
  SolverIdentity identity_;
  Method method_;
};

}  // namespace warpsmith::nn
