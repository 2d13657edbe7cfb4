// One pass of a norm. The five kinds differ only in which elements share statistics and parameters.
#pragma once

#include "ops/nn/common/problem.hpp"
#include "warpsmith/norm.hpp"

namespace warpsmith::nn {

// What norm_squeeze() gives. It reads what a backward pass does, and counts as one.
enum class Squeeze { kNone, kMeans, kProducts };

struct NormSpec {
  Norm norm;  // Its `dims` are axes, in order.
  NormForward forward;
  NormBackward backward;
  bool is_backward = false;
  Squeeze squeeze = Squeeze::kNone;
  // Two forms of batch norm that only MIOpen and cuDNN have.
  bool per_activation = false;     // Statistics are over N alone.
  bool given_inverse_std = false;  // In evaluation mode, in place of the variance.
};

// The operands after x, y, dy and dx. norm.hpp gives each pass's order.
enum class NormOperand {
  kScale,
  kBias,
  kMean,
  kSpread,  // inverse_std, or in evaluation mode the variance.
  kRunningMean,
  kRunningVariance,
  kResidual,
  kTotals,  // The moments, or the sums.
  kCoefficients,
  kMask,
  kNewRunningMean,
  kNewRunningVariance,
  kDscale,
  kDbias,
  kDresidual,
  kResidualCoefficients,
  kGate,
  kDmeans,
  kSqueezed,
  kSelected,
  kIndices,
  kFoundSums,  // The sums, where a pooled pass writes them.
  kCount
};

const Layer& batch_norm_layer();
const Layer& group_norm_layer();  // Instance norm too.
const Layer& layer_norm_layer();
const Layer& rms_norm_layer();

class NormProblem final : public LayerProblem {
 public:
  // Throws kBadInput. Settings that the pass ignores get their defaults.
  NormProblem(const NormSpec& spec, const Tensors& tensors);

  const NormSpec& spec() const { return spec_; }
  const Norm& norm() const { return spec_.norm; }
  bool is_over_channels() const { return norm().kind <= NormKind::kInstance; }
  bool is_pooled() const { return norm().pooling.window > 0; }
  bool squeezes() const { return spec_.squeeze != Squeeze::kNone; }
  bool applies() const { return spec_.forward.apply && spec_.backward.apply; }
  DataType y_type() const { return tensor(is_backward() ? kDy : kY).dtype; }

  // The extents of a box of elements that share statistics, and of one that shares parameters.
  const Place& group_box() const { return group_box_; }
  const Place& parameter_box() const { return parameter_box_; }
  // How many such boxes lie along each axis.
  const Place& groups() const { return groups_; }
  const Place& parameters() const { return parameters_; }

  // The index among operands(), if the pass uses it.
  std::optional<int> slot(NormOperand operand) const;
  bool has(NormOperand operand) const { return slot(operand).has_value(); }

  // For a pooled backward pass: the same with no pooling, of `selected` in place of x.
  std::unique_ptr<NormProblem> of_selected_elements() const;

  std::vector<DataSet> data_sets() const override;
  void derive_inputs(const DataSet& data, const InputEditor& inputs) const override;
  void reference(HostTensors& tensors, double depth) const override;

 private:
  void check_settings() const;
  void check_fusions() const;
  void drop_ignored_settings();
  void cut_into_boxes();
  void add_operands();

  std::unique_ptr<LayerProblem> clone() const override {
    return std::make_unique<NormProblem>(*this);
  }
  std::string flags() const override;

  NormSpec spec_;
  Place group_box_{}, parameter_box_{}, groups_{}, parameters_{};
  std::array<std::optional<int>, static_cast<int>(NormOperand::kCount)> slots_;
};

std::int64_t volume(const Place& box);
// Of y, from that of x. Throws kBadInput.
std::vector<std::int64_t> pooled_norm_shape(const NormPooling& pooling,
                                            std::vector<std::int64_t> shape);

}  // namespace warpsmith::nn
