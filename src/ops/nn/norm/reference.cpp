// A norm's float64 reference.
#include "core/bulk.hpp"
#include "core/tensor.hpp"
#include "ops/nn/common/places.hpp"
#include "ops/nn/norm/problem.hpp"
#include "tune/numeric/activation.hpp"

namespace warpsmith::nn {
namespace {

using enum NormOperand;

struct Member {
  std::int64_t index;  // In row-major order.
  std::int64_t group, parameter;
  std::int64_t bit;  // Of the mask.
};

struct Moments {
  Bounded mean;
  Bounded squares;  // The sum of the squared distances from the mean.
};

// Of terms that are each `weight` elements with a mean and a variance. Each update of a running
// mean rounds the mean once, and its step three times.
Moments moments_of(std::span<const float> means, std::span<const float> variances, double weight,
                   double depth) {
  const auto count = static_cast<double>(means.size());
  double sum = 0;
  for (const float mean : means) sum += mean;
  const auto [least, most] = std::ranges::minmax(means);
  const double step_error = kUnitRoundoff * (std::max(most, -least) + 3.0 * (most - least));
  const Bounded mean(sum / count, count == 1 ? 0 : std::min(depth, count) * step_error);
  Sum squares;
  for (const float term : means) squares.add((term - mean) * (term - mean) * weight);
  for (const float variance : variances) squares.add(Bounded(variance) * weight);
  return {mean, squares.total(depth, 2)};
}

class Reference {
 public:
  Reference(const NormProblem& problem, HostTensors& tensors, double depth)
      : problem_(problem),
        norm_(problem.norm()),
        tensors_(tensors),
        depth_(depth),
        x_(tensors[0].given),
        count_(static_cast<double>(volume(problem.group_box()))),
        channels_(problem.groups()[kN] * problem.parameters()[kC]),
        plane_(problem.tensor(kX).shape[kD] * problem.tensor(kX).shape[kH] *
               problem.tensor(kX).shape[kW]),
        activation_{norm_.activation, problem.tensor(problem.result()).dtype == DataType::kFp32},
        means_(volume(problem.groups())),
        inverse_stds_(means_.size()) {}

  void forward() {
    std::vector<Bounded> passes(norm_.mask ? x_.size() : 0);
    std::vector<Bounded> unpooled(problem_.is_pooled() ? x_.size() : 0);
    std::vector<Bounded>& outputs = problem_.is_pooled() ? unpooled : tensors_[1].wanted;
    for_each_box(problem_.groups(), problem_.group_box(),
                 [&](std::int64_t group, const std::vector<Member>& members) {
                   norm_.evaluation ? read_statistics(group) : find_statistics(group, members);
                   for (const Member& member : members) {
                     const Bounded input = activation_input(member);
                     outputs[member.index] = gated(activation_.activate(input), member);
                     if (norm_.mask) passes[member.bit] = activation_.passes(input);
                   }
                 });
    if (problem_.is_pooled()) pool(unpooled);
    for (std::int64_t bit = 0; bit < std::ssize(passes); ++bit) {
      Bounded& byte = of(kMask).wanted[bit / 8];
      byte = {byte.value + passes[bit].value * (1 << bit % 8),
              byte.error + passes[bit].error * (1 << bit % 8)};
    }
    for (std::int64_t at = 0; problem_.has(kCoefficients) && at < channels_; ++at) {
      const std::int64_t group = at / problem_.group_box()[kC],
                         channel = at % problem_.parameters()[kC];
      want(kCoefficients, at, means_[group]);
      want(kCoefficients, channels_ + at, scale(channel) * inverse_stds_[group]);
      want(kCoefficients, 2 * channels_ + at, shift(at));
      if (problem_.has(kResidualCoefficients))
        want(kCoefficients, 3 * channels_ + at, given(kResidualCoefficients, channels_ + at));
    }
  }

  void backward() {
    gradients_ = bulk_vector<Bounded>(x_.size());
    for (std::int64_t group = 0; group < std::ssize(means_); ++group) read_statistics(group);
    if (problem_.squeezes()) return squeeze();
    if (problem_.has(kTotals)) sums_.assign(of(kTotals).given.begin(), of(kTotals).given.end());
    if (problem_.is_pooled()) {
      unpool();
    } else {
      std::ranges::copy(tensors_[1].given, gradients_.begin());
    }
    for_each_box(problem_.groups(), problem_.group_box(),
                 [&](std::int64_t group, const std::vector<Member>& members) {
                   for (const Member& member : members) {
                     want(kDresidual, member.index,
                          gradients_[member.index] = incoming_gradient(member));
                   }
                   differentiate(group, members);
                 });
    for_each_box(problem_.parameters(), problem_.parameter_box(),
                 [&](std::int64_t parameter, const std::vector<Member>& members) {
                   sum_parameter_gradients(parameter, members);
                 });
  }

 private:
  HostTensor& of(NormOperand operand) const { return tensors_[problem_.slot(operand).value()]; }
  Bounded given(NormOperand operand, std::int64_t at) const {
    return problem_.has(operand) ? of(operand).given[at] : 0;
  }
  Bounded scale(std::int64_t at) const { return norm_.scale ? given(kScale, at) : 1; }
  void want(NormOperand operand, std::int64_t at, Bounded value) const {
    if (problem_.has(operand)) of(operand).wanted[at] = value;
  }

  Member member_at(const Place& at) const {
    const std::vector<std::int64_t>& shape = problem_.tensor(kX).shape;
    Member member{};
    for (int d = 0; d < kRank; ++d) {
      member.index = member.index * shape[d] + at[d];
      member.group = member.group * problem_.groups()[d] + at[d] / problem_.group_box()[d];
      member.parameter =
          member.parameter * problem_.parameters()[d] + at[d] / problem_.parameter_box()[d];
    }
    for (const Axis d : {kN, kD, kH, kW, kC}) member.bit = member.bit * shape[d] + at[d];
    return member;
  }

  void for_each_box(
      const Place& counts, const Place& box,
      const std::function<void(std::int64_t, const std::vector<Member>&)>& visit) const {
    in_parallel(volume(counts), std::max<std::int64_t>(volume(box), 1),
                [&](std::int64_t from, std::int64_t to) {
                  std::vector<Member> members;
                  for (std::int64_t number = from; number < to; ++number) {
                    Place first = place_of(number, counts), end{};
                    for (int d = 0; d < kRank; ++d) end[d] = (first[d] *= box[d]) + box[d];
                    members.clear();
                    if (problem_.applies())
                      for_each_place(first, end,
                                     [&](const Place& at) { members.push_back(member_at(at)); });
                    visit(number, members);
                  }
                });
  }

  Bounded inverse_std(Bounded variance) const { return power(variance + norm_.epsilon, -0.5); }

  void read_statistics(std::int64_t group) {
    const bool is_variance = norm_.evaluation && !problem_.spec().given_inverse_std;
    means_[group] = given(kMean, group);
    inverse_stds_[group] = is_variance ? inverse_std(given(kSpread, group)) : given(kSpread, group);
  }

  Moments moments_of_group(std::int64_t group, const std::vector<Member>& members) const {
    if (problem_.has(kTotals)) {
      const std::span<const float> moments = of(kTotals).given;
      const std::int64_t channels = problem_.group_box()[kC], first = group * channels;
      return moments_of(moments.subspan(first, channels),
                        moments.subspan(channels_ + first, channels),
                        count_ / static_cast<double>(channels), depth_);
    }
    std::vector<float> values;
    values.reserve(members.size());
    for (const Member& member : members) values.push_back(x_[member.index]);
    return moments_of(values, {}, 1, depth_);
  }

  void find_statistics(std::int64_t group, const std::vector<Member>& members) {
    const auto [mean, squares] = moments_of_group(group, members);
    const bool is_centred = norm_.kind != NormKind::kRms;
    want(kMean, group, means_[group] = is_centred ? mean : 0);
    want(kSpread, group,
         inverse_stds_[group] =
             inverse_std(is_centred ? squares / count_ : squares / count_ + mean * mean));
    const NormForward& options = problem_.spec().forward;
    const auto blend = [&](NormOperand old, NormOperand fresh, Bounded value) {
      const Bounded momentum = options.momentum;
      want(options.out_of_place ? fresh : old, group,
           (1 - momentum) * given(old, group) + momentum * value);
    };
    blend(kRunningMean, kNewRunningMean, mean);
    blend(kRunningVariance, kNewRunningVariance, squares / std::max(count_ - 1, 1.0));
  }

  // Visits each element of y, with its index, its index in channels-last order, and its window's
  // elements by their places in it.
  using Window = std::vector<std::pair<std::int64_t, Member>>;
  void for_each_window(
      const std::function<void(std::int64_t, std::int64_t, const Window&)>& visit) const {
    const auto [size, stride, padding] = norm_.pooling;
    const TensorDesc &x = problem_.tensor(kX),
                     &y = problem_.tensor(problem_.is_backward() ? kDy : kY);
    for_each_place_apart(y, {true, false, true, true, true}, [&](const Place& at) {
      Window window;
      for (std::int64_t tap = 0; tap < size * size; ++tap) {
        const std::int64_t h = at[kH] * stride - padding + tap / size,
                           w = at[kW] * stride - padding + tap % size;
        if (h < 0 || h >= x.shape[kH] || w < 0 || w >= x.shape[kW]) continue;
        window.emplace_back(tap, member_at({at[kN], at[kC], 0, h, w}));
      }
      visit(index_of(at, y),
            ((at[kN] * y.shape[kH] + at[kH]) * y.shape[kW] + at[kW]) * y.shape[kC] + at[kC],
            window);
    });
  }

  void pool(const std::vector<Bounded>& outputs) const {
    for_each_window([&](std::int64_t index, std::int64_t byte, const Window& window) {
      const auto& [tap, best] = *std::ranges::max_element(
          window, {}, [&](const auto& each) { return outputs[each.second.index].value; });
      Bounded y = outputs[best.index], selected = x_[best.index], place = static_cast<double>(tap);
      for (const auto& [other_tap, other] : window) {
        const Bounded rival = outputs[other.index];
        const double doubt = outputs[best.index].error + rival.error;
        if (x_[other.index] == selected.value || doubt == 0 || y.value - rival.value > doubt)
          continue;
        // Rounding may select either.
        y.error = std::max(y.error, rival.error);
        selected.error = std::max(selected.error, std::abs(x_[other.index] - selected.value));
        place.error = std::max(place.error, static_cast<double>(std::abs(other_tap - tap)));
      }
      tensors_[1].wanted[index] = y;
      want(kSelected, index, selected);
      want(kIndices, byte, place);
    });
  }

  // Gives each element of dy to the element of x that it came from, and finds the sums.
  void unpool() {
    std::vector<Sum> sums(2 * channels_);
    for_each_window([&](std::int64_t index, std::int64_t byte, const Window& window) {
      const Bounded dy = tensors_[1].given[index];
      for (const auto& [tap, member] : window) {
        if (static_cast<float>(tap) == of(kIndices).given[byte])
          gradients_[member.index] = gradients_[member.index] + dy;
      }
      if (!problem_.has(kFoundSums)) return;
      const Member& any = window[0].second;
      const Bounded centred = given(kSelected, index) - means_[any.group];
      const Bounded g = activation_.gradient(
          centred * inverse_stds_[any.group] * scale(any.parameter) + given(kBias, any.parameter),
          dy);
      const std::int64_t at = channel_of(any);
      sums[at].add(g);
      sums[channels_ + at].add(g * centred);
    });
    for (std::int64_t at = 0; problem_.has(kFoundSums) && at < 2 * channels_; ++at) {
      want(kFoundSums, at, sums_.emplace_back(sums[at].total(depth_)));
    }
  }

  Bounded centred(const Member& member) const { return x_[member.index] - means_[member.group]; }

  Bounded gated(Bounded value, const Member& member) const {
    return norm_.gate ? value * given(kGate, member.index / plane_) : value;
  }

  void squeeze() const {
    const std::vector<std::int64_t>& shape = problem_.tensor(kX).shape;
    const bool has_dy = problem_.uses(kDy);
    for_each_box(
        {shape[kN], shape[kC], 1, 1, 1}, {1, 1, shape[kD], shape[kH], shape[kW]},
        [&](std::int64_t plane, const std::vector<Member>& members) {
          Sum sum;
          for (const Member& member : members) {
            sum.add(activation_.activate(activation_input(member)) *
                    (has_dy ? tensors_[1].given[member.index] : 1));
          }
          want(kSqueezed, plane,
               has_dy ? sum.total(depth_) : sum.total(depth_) / static_cast<double>(plane_));
        });
  }

  // Of a channel of an image.
  std::int64_t channel_of(const Member& member) const {
    return member.group / problem_.groups()[kC] * problem_.parameters()[kC] + member.parameter;
  }

  Bounded shift(std::int64_t at) const {
    const Bounded bias = given(kBias, at % problem_.parameters()[kC]);
    if (!problem_.has(kResidualCoefficients)) return bias;
    const auto other = [&](std::int64_t row) {
      return given(kResidualCoefficients, row * channels_ + at);
    };
    return bias + (other(2) - other(0) * other(1));
  }

  Bounded activation_input(const Member& member) const {
    const Bounded normalized =
        centred(member) * inverse_stds_[member.group] * scale(member.parameter);
    const Bounded residual = given(kResidual, member.index);
    if (problem_.has(kResidualCoefficients)) {
      const std::int64_t at = channel_of(member);
      return normalized + shift(at) + residual * given(kResidualCoefficients, channels_ + at);
    }
    const Bounded shifted = normalized + given(kBias, member.parameter);
    return norm_.residual ? shifted + residual : shifted;
  }

  Bounded incoming_gradient(const Member& member) const {
    Bounded dy = gated(gradients_[member.index], member);
    if (norm_.gate) dy = dy + given(kDmeans, member.index / plane_) / static_cast<double>(plane_);
    if (!norm_.mask) return activation_.gradient(activation_input(member), dy);
    const auto byte = static_cast<int>(of(kMask).given[member.bit / 8]);
    return activation_.masked_gradient((byte >> member.bit % 8 & 1) != 0, dy);
  }

  void differentiate(std::int64_t group, const std::vector<Member>& members) const {
    Sum plain, weighted;
    const std::int64_t channels = problem_.group_box()[kC];
    if (!sums_.empty()) {
      for (std::int64_t at = group * channels; at < (group + 1) * channels; ++at) {
        plain.add(sums_[at] * scale(at % problem_.parameters()[kC]));
        weighted.add(sums_[channels_ + at] * scale(at % problem_.parameters()[kC]));
      }
    } else {
      for (const Member& member : members) {
        plain.add(gradients_[member.index] * scale(member.parameter));
        weighted.add(gradients_[member.index] * centred(member) * scale(member.parameter));
      }
    }
    const Bounded inverse_std = inverse_stds_[group];
    const Bounded offset = norm_.kind == NormKind::kRms ? 0 : plain.total(depth_) / count_;
    const Bounded slope = weighted.total(depth_) * inverse_std * inverse_std / count_;
    for (std::int64_t at = group * channels; !problem_.applies() && at < (group + 1) * channels;
         ++at) {
      const Bounded share = norm_.evaluation ? 0 : -inverse_std;
      want(kCoefficients, at, means_[group]);
      want(kCoefficients, channels_ + at, slope * share);
      want(kCoefficients, 2 * channels_ + at, offset * share);
      want(kCoefficients, 3 * channels_ + at, scale(at % problem_.parameters()[kC]) * inverse_std);
    }
    for (const Member& member : members) {
      const Bounded g = gradients_[member.index] * scale(member.parameter);
      tensors_[2].wanted[member.index] =
          (norm_.evaluation ? g : g - (offset + centred(member) * slope)) * inverse_std;
    }
  }

  void sum_parameter_gradients(std::int64_t parameter, const std::vector<Member>& members) const {
    Sum plain, weighted;
    if (!sums_.empty()) {
      for (std::int64_t at = parameter; at < channels_; at += problem_.parameters()[kC]) {
        plain.add(sums_[at]);
        weighted.add(sums_[channels_ + at] * inverse_stds_[at / problem_.group_box()[kC]]);
      }
    } else {
      for (const Member& member : members) {
        plain.add(gradients_[member.index]);
        weighted.add(gradients_[member.index] * centred(member) * inverse_stds_[member.group]);
      }
    }
    want(kDbias, parameter, plain.total(depth_));
    want(kDscale, parameter, weighted.total(depth_));
  }

  const NormProblem& problem_;
  const Norm& norm_;
  HostTensors& tensors_;
  double depth_;
  const std::vector<float>& x_;
  double count_;           // Of a group's elements.
  std::int64_t channels_;  // Over all images, in a plane of the moments, sums or coefficients.
  std::int64_t plane_;
  numeric::ActivationReference activation_;
  std::vector<Bounded> means_, inverse_stds_, gradients_;
  std::vector<Bounded> sums_;  // Of each channel, unless the gradients are to be added up.
};

}  // namespace

void NormProblem::reference(HostTensors& tensors, double depth) const {
  Reference reference(*this, tensors, depth);
  is_backward() ? reference.backward() : reference.forward();
}

}  // namespace warpsmith::nn
