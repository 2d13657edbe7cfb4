// What the problems of all layers share. Every tensor is seen as N, C, D, H, W.
#pragma once

#include <array>
#include <functional>

#include "ops/flags.hpp"
#include "tune/numeric/bounded.hpp"
#include "tune/solver.hpp"

namespace warpsmith::nn {

using numeric::Bounded, numeric::kUnitRoundoff, numeric::rounded, numeric::Sum, numeric::through;

inline constexpr int kRank = 5;
enum Axis { kN, kC, kD, kH, kW };
using Place = std::array<std::int64_t, kRank>;
using AxisSet = std::array<bool, kRank>;

// The tensors that have a layout. Those that a pass lists are its first operands, in this order.
enum Role { kX, kY, kDy, kDx };
inline constexpr std::array<std::string_view, 4> kRoleNames{"x", "y", "dy", "dx"};

struct Tensors {
  std::array<TensorDesc, 4> by_role;  // Each of rank 5, whether the pass uses it or not.
  int alignment = kFullAlignment;
};

// An operand as a reference sees it, in row-major order.
struct HostTensor {
  std::vector<float> given;     // If it is read.
  std::vector<Bounded> wanted;  // If it is written.
};
using HostTensors = std::vector<HostTensor>;

// How a trial draws x. All other inputs are standard normal, until derive_inputs() changes them.
struct DataSet {
  std::string_view name;
  float deviation = 1;
  float mean = 0;
  bool whole_numbers = false;
};

// Reads and replaces a trial's inputs, by operand and in row-major order.
struct InputEditor {
  std::function<std::vector<float>(int)> read;
  std::function<void(int, const std::vector<float>&)> write;
};

class LayerProblem;
class Flags;
using LayerProblems = std::vector<std::shared_ptr<const LayerProblem>>;

// One operation.
struct Layer {
  std::string_view command;  // MIOpenDriver's, before the suffix for the type.
  std::string_view title;    // As in MIOpenDriver's output.
  std::vector<Flag> flags;   // Beside those of every layer, which these may replace.
  LayerProblems (*parse)(const Flags& flags);
  std::vector<const Solver*> solvers;
  bool mixes_types = false;      // Either x or y may be fp32 while the other has 16 bits.
  bool has_fp32_suffix = false;  // As in bnormfp16fp32.
};

class LayerProblem : public Problem {
 public:
  const Layer& layer() const { return *layer_; }
  bool is_backward() const { return roles_.back() == kDx; }
  const TensorDesc& tensor(Role role) const { return tensors_.by_role[role]; }
  DataType dtype() const { return tensor(kX).dtype; }
  Role result() const { return roles_.back(); }
  bool is_empty() const;
  bool uses(Role role) const;
  BufferRef buffer(Role role) const;

  std::string text() const final;
  std::vector<Operand> operands() const final { return operands_; }
  Work work() const final;
  int alignment() const final { return tensors_.alignment; }
  std::unique_ptr<Problem> with_alignment(int bytes) const final;
  std::span<const Solver* const> solvers() const final { return layer_->solvers; }
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const final;

  // The first is like a user's data.
  virtual std::vector<DataSet> data_sets() const = 0;
  // Replaces the inputs that must agree with others, as a backward pass's y does with x.
  virtual void derive_inputs(const DataSet& /*data*/, const InputEditor& /*inputs*/) const {}
  // Sets what is wanted of each result. A term of a long sum meets at most `depth` additions.
  virtual void reference(HostTensors& tensors, double depth) const = 0;

 protected:
  // The last of `roles` is written. Throws kBadInput. An empty `y_shape` is that of x.
  LayerProblem(const Layer& layer, Tensors tensors, std::vector<Role> roles,
               const std::vector<std::int64_t>& y_shape = {});

  virtual std::unique_ptr<LayerProblem> clone() const = 0;
  // The operation's own part of the canonical line.
  virtual std::string flags() const = 0;
  // MIOpenDriver's -F.
  int direction() const { return is_backward() ? 2 : 1; }

  std::vector<Operand> operands_;

 private:
  const Layer* layer_;
  Tensors tensors_;
  std::vector<Role> roles_;
};

// Of rank 5: the first two dimensions stay N and C, and the others end at W.
TensorDesc widened(const TensorDesc& tensor, std::string_view name);
// Strides that are never taken become 0, so that equal layouts compare equal.
TensorDesc canonical(TensorDesc tensor);
void require_finite(float value, std::string_view name);

}  // namespace warpsmith::nn
