#include "ops/nn/norm/problem.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "kernel/activation.hpp"

namespace warpsmith::nn {
namespace {

using enum NormKind;
using enum NormOperand;

const Layer& layer_of(NormKind kind) {
  switch (kind) {
    case kBatch: return batch_norm_layer();
    case kGroup:
    case kInstance: return group_norm_layer();
    case kLayer: return layer_norm_layer();
    case kRms: return rms_norm_layer();
  }
  throw bad_input("the norm's kind is {}; it must be from 0 to 4", static_cast<int>(kind));
}

}  // namespace

std::int64_t volume(const Place& box) {
  return std::reduce(box.begin(), box.end(), std::int64_t{1}, std::multiplies());
}

std::vector<std::int64_t> pooled_norm_shape(const NormPooling& pooling,
                                            std::vector<std::int64_t> shape) {
  const auto [window, stride, padding] = pooling;
  if (window == 0) return shape;
  if (window < 0 || window > 5 || stride < 1 || stride > 4 || padding < 0 || padding > window / 2) {
    throw bad_input(
        "the pooling's window, stride and padding are {}, {} and {}; they must be from 1 to 5, "
        "from 1 to 4, and at most half the window",
        window, stride, padding);
  }
  const bool is_image = shape[kD] == 1 && std::ranges::min(shape) > 0 &&
                        std::min(shape[kH], shape[kW]) + 2 * padding >= window;
  if (!is_image || shape[kN] * shape[kH] * shape[kW] >> 30 != 0) {
    throw bad_input(
        "x has shape {}; pooling needs 2-D images that hold a window, with fewer than 2^30 pixels "
        "in all",
        join(shape, "x"));
  }
  for (const Axis d : {kH, kW}) shape[d] = (shape[d] + 2 * padding - window) / stride + 1;
  return shape;
}

NormProblem::NormProblem(const NormSpec& spec, const Tensors& tensors)
    : LayerProblem(layer_of(spec.norm.kind), tensors,
                   spec.is_backward ? std::vector{kX, kDy, kDx} : std::vector{kX, kY},
                   pooled_norm_shape(spec.norm.pooling, tensors.by_role[kX].shape)),
      spec_(spec) {
  if (is_backward()) {
    spec_.forward = {};
    if (squeezes()) spec_.backward = {.dscale = false, .dbias = false}, spec_.norm.gate = false;
  } else {
    spec_.backward = {};
    spec_.squeeze = Squeeze::kNone;
  }
  spec_.norm.activation = checked(norm().activation);
  check_settings();
  check_fusions();
  drop_ignored_settings();
  cut_into_boxes();
  add_operands();
}

void NormProblem::check_settings() const {
  const auto& [norm, forward, backward, is_backward, squeeze, per_activation, given_inverse_std] =
      spec_;
  require_finite(norm.epsilon, "epsilon");
  if (norm.epsilon < 0) throw bad_input("epsilon is {}; it must not be negative", norm.epsilon);
  if (!(forward.momentum >= 0 && forward.momentum <= 1)) {
    throw bad_input("the momentum is {}; it must be from 0 to 1", forward.momentum);
  }
  const DataType type = norm.parameter_type;
  if (type != DataType::kFp32 && type != dtype() && type != y_type()) {
    throw bad_input(
        "the parameters are {} and x is {}; they must be fp32, or of the type of x or y",
        name_of(type), name_of(dtype()));
  }
  if (norm.statistics_type != DataType::kFp32 &&
      (norm.kind != kGroup || norm.statistics_type != dtype() || norm.mask)) {
    throw bad_input(
        "the statistics are {} and x is {}; they must be fp32, or in group norm with no mask of "
        "the type of x",
        name_of(norm.statistics_type), name_of(dtype()));
  }
  const std::int64_t channels = tensor(kX).shape[kC];
  if (norm.kind == kGroup && (norm.groups < 1 || channels % norm.groups != 0)) {
    throw bad_input("there are {} groups; their number must divide the {} channels", norm.groups,
                    channels);
  }
  const bool has_planes = norm.kind == kBatch ? norm.gate || squeezes() : is_over_channels();
  if (has_planes && tensor(kX).shape[kN] * channels >> 31 != 0) {
    throw bad_input("x has shape {}; images times channels must be below 2^31",
                    join(tensor(kX).shape, "x"));
  }
}

void NormProblem::check_fusions() const {
  const auto& [norm, forward, backward, is_backward, squeeze, per_activation, given_inverse_std] =
      spec_;
  const auto only_for = [](bool is_allowed, bool is_asked, std::string_view what,
                           std::string_view where) {
    if (is_asked && !is_allowed) throw bad_input("{} only for {}", what, where);
  };
  only_for(norm.kind == kBatch, norm.evaluation, "evaluation mode is", "batch norm");
  only_for(norm.kind == kBatch, forward.momentum != 0 || forward.out_of_place,
           "running statistics are", "batch norm");
  only_for(!norm.evaluation, forward.moments, "moments are", "training");
  only_for(!norm.evaluation, forward.out_of_place, "new running statistics are", "training");
  only_for(is_over_channels() && !per_activation,
           norm.residual || norm.mask || forward.moments || forward.coefficients || backward.sums ||
               backward.dresidual || is_pooled() || !applies(),
           "a residual, a mask, pooling, moments, coefficients and sums are",
           "batch, group and instance norm");
  only_for(!backward.sums, backward.dresidual, "dresidual is",
           "a pass with no sums: with those, it is dy itself");
  only_for(norm.residual || !applies(), forward.residual_coefficients,
           "the residual's coefficients are", "a norm with a residual");
  const bool is_one_pass = is_backward ? backward.sums : forward.moments || norm.evaluation;
  only_for(is_one_pass && !is_pooled(), !applies(), "coefficients alone are",
           "a pass with moments or sums, and no pooling");
  only_for((is_one_pass || is_backward) && !norm.residual && !norm.mask && !backward.dresidual,
           is_pooled(), "pooling is",
           "a norm with moments or in evaluation mode, and with no residual or mask");
  const bool is_plain = !norm.residual && !norm.mask && !is_pooled() && applies() &&
                        !backward.sums && !backward.dresidual;
  only_for(norm.kind == kBatch && !per_activation && is_plain && (is_backward || is_one_pass) &&
               !is_empty(),
           norm.gate || squeezes(), "squeeze-and-excite is",
           "a batch norm that is not empty, with moments or in evaluation mode, and with only an "
           "activation");
  if (norm.mask && !has_two_slopes(norm.activation.function)) {
    throw bad_input("the activation is {}; a mask is only for the ReLUs and the clamp",
                    name_of(norm.activation.function));
  }
}

void NormProblem::drop_ignored_settings() {
  Norm& norm = spec_.norm;
  const std::int64_t channels = tensor(kX).shape[kC];
  if (norm.kind == kInstance) norm.kind = kGroup, norm.groups = std::max<std::int64_t>(channels, 1);
  if (norm.kind != kGroup) norm.groups = 1;
  // An axis of one element is in every box.
  std::erase_if(norm.dims,
                [&](std::int64_t d) { return is_over_channels() || tensor(kX).shape[d] == 1; });
  if (norm.evaluation) spec_.forward.momentum = 0;
  if (!is_pooled()) norm.pooling = {}, spec_.forward.selection = true;
  if (!applies()) {
    norm.activation = Norm().activation;
    norm.residual = norm.mask = false;
    spec_.forward.coefficients = !is_backward();
  }
  spec_.given_inverse_std &= norm.evaluation;
  const bool reads_variance = norm.evaluation && !spec_.given_inverse_std;
  if (!reads_variance && (is_backward() || norm.evaluation)) norm.epsilon = Norm().epsilon;
  if (is_backward()) {
    spec_.backward.dscale &= norm.scale;
    spec_.backward.dbias &= norm.bias;
    if (spec_.backward.sums) norm.activation = Norm().activation, norm.mask = false;
    if (norm.mask || norm.activation == Norm().activation) norm.residual = false;
  }
  if (!norm.scale && !norm.bias && !norm.evaluation && spec_.forward.momentum == 0 &&
      !spec_.forward.out_of_place) {
    norm.parameter_type = DataType::kFp32;
  }
}

void NormProblem::cut_into_boxes() {
  const std::vector<std::int64_t>& shape = tensor(kX).shape;
  for (int d = 0; d < kRank; ++d) {
    const bool has_parameters = is_over_channels() ? d == kC || (spec_.per_activation && d != kN)
                                                   : std::ranges::count(norm().dims, d) > 0;
    const bool is_reduced = norm().kind == kGroup ? d != kN : has_parameters != is_over_channels();
    parameters_[d] = has_parameters ? shape[d] : 1;
    parameter_box_[d] = has_parameters ? 1 : shape[d];
    groups_[d] = is_reduced ? 1 : shape[d];
    group_box_[d] = is_reduced ? shape[d] : 1;
  }
  if (norm().kind == kGroup) {
    groups_[kC] = shape[kC] == 0 ? 0 : norm().groups;
    group_box_[kC] = std::max<std::int64_t>(shape[kC] / norm().groups, 1);
  }
  if (volume(group_box_) == 0 && !norm().evaluation) {
    throw bad_input("x has shape {}; a norm's statistics need at least one value",
                    join(shape, "x"));
  }
}

std::unique_ptr<NormProblem> NormProblem::of_selected_elements() const {
  NormSpec spec = spec_;
  spec.norm.pooling = {};
  const TensorDesc& selected = operands_[slot(kSelected).value()].desc;
  return std::make_unique<NormProblem>(
      spec, Tensors{{selected, tensor(kDy), tensor(kDy), selected}, alignment()});
}

std::optional<int> NormProblem::slot(NormOperand operand) const {
  return slots_[static_cast<int>(operand)];
}

}  // namespace warpsmith::nn
