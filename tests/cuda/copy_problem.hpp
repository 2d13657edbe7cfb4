// An operation for the stand-in driver: a copy, with solvers whose configs say how they behave and
// how long they take.
#pragma once

#include <numeric>

#include "core/error.hpp"
#include "cuda/fake_driver/fake_driver.hpp"
#include "tune/solver.hpp"
#include "tune/trial.hpp"

namespace warpsmith::testing {

struct Script {
  int estimate_us;
  int time_us;
  Behaviour behaviour = kRight;
  int workspace_bytes = 0;
};

class CopySolver final : public Solver {
 public:
  CopySolver(std::string_view name, int id, std::vector<Script> scripts)
      : identity_{name, id, id % 2 == 0 ? Family::kDirect : Family::kGemm},
        scripts_(std::move(scripts)) {}

  int version = 0;  // A change of source.
  int least_alignment = 4;
  std::uint32_t cluster = 2;
  std::string source = "extern \"C\" __global__ void copy() {}";
  int launches = 1;  // The copy passes through so many pieces of the workspace, less one.

  SolverIdentity identity() const override { return identity_; }
  Refusal refusal(const Problem& problem, const DeviceInfo&) const override {
    return problem.alignment() < least_alignment ? Refusal("misaligned") : std::nullopt;
  }
  std::vector<Config> configs(const Problem&, const DeviceInfo&) const override {
    std::vector<Config> configs(scripts_.size());
    for (int i = 0; i < std::ssize(configs); ++i) configs[i] = {{"n", i}, {"half", i / 2}};
    return configs;
  }
  double estimate_us(const Problem&, const DeviceInfo&, const Config& config) const override {
    return scripts_[config["n"]].estimate_us;
  }
  Recipe recipe(const Problem& problem, const DeviceInfo&, const Config& config) const override {
    const Script& script = scripts_[config["n"]];
    const CopyParams params{static_cast<int>(problem.operands()[0].desc.shape[0]), script.behaviour,
                            static_cast<float>(script.time_us)};
    Recipe recipe{.workspace_bytes = script.workspace_bytes};
    BufferRef from{0};
    for (int left = launches; left > 0; --left) {
      const BufferRef to =
          left == 1 ? BufferRef{1} : recipe.reserve_workspace(std::int64_t{4} * params.count);
      recipe.launches.push_back({{"copy.cu", "copy", {{"VERSION", version}}, source},
                                 {.grid = {4}, .cluster = cluster, .starts_early = true},
                                 {{"in", from}, {"out", to}, {"params", Value(params)}}});
      from = to;
    }
    return recipe;
  }

 private:
  SolverIdentity identity_;
  std::vector<Script> scripts_;
};

class CopyTrial final : public Trial {
 public:
  explicit CopyTrial(int count) : data_(count) { std::iota(data_.begin(), data_.end(), 1); }

  std::string name() const override { return "counting"; }
  bool is_typical() const override { return true; }
  void fill(Device& device, std::span<void* const> operands) const override {
    device.copy_to_device(operands[0], data_.data(), 4 * std::ssize(data_));
  }
  void compute_reference(Device&, std::span<void* const>) override { ++references; }
  Finding judge(Device& device, std::span<void* const> operands, const Arithmetic&) const override {
    std::vector<int> result(data_.size());
    device.copy_to_host(result.data(), operands[1], 4 * std::ssize(data_));
    return result == data_ ? Finding{} : Finding{false, 2, "differs"};
  }

  static inline int references = 0;

 private:
  std::vector<int> data_;
};

class CopyProblem final : public Problem {
 public:
  CopyProblem(int count, std::vector<const Solver*> solvers, int alignment = kFullAlignment)
      : count_(count), alignment_(alignment), solvers_(std::move(solvers)) {}

  std::string text() const override { return fmt::format("copy {} {}", count_, alignment_); }
  std::vector<Operand> operands() const override {
    const TensorDesc tensor = TensorDesc::contiguous(DataType::kFp32, {count_});
    return {{"in", tensor, Access::kRead}, {"out", tensor, Access::kWrite}};
  }
  Work work() const override { return {0, 4 * count_, 4 * count_}; }
  int alignment() const override { return alignment_; }
  std::unique_ptr<Problem> with_alignment(int bytes) const override {
    return std::make_unique<CopyProblem>(count_, solvers_, bytes);
  }
  std::span<const Solver* const> solvers() const override { return solvers_; }
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t) const override {
    std::vector<std::unique_ptr<Trial>> trials;
    trials.push_back(std::make_unique<CopyTrial>(count_));
    return trials;
  }

 private:
  int count_;
  int alignment_;
  std::vector<const Solver*> solvers_;
};

}  // namespace warpsmith::testing
