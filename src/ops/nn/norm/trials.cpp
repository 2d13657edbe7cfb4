// The data of a norm's trials.
#include "ops/nn/norm/problem.hpp"

namespace warpsmith::nn {

using enum NormOperand;

std::vector<DataSet> NormProblem::data_sets() const {
  // The large mean is as far out as the type allows while the values still differ.
  return {{"rounding"},
          {"large mean", 1, dtype() == DataType::kFp32 ? 2000.0F : 20.0F},
          {"variance near epsilon", 0.003F}};
}

// Given statistics are near those of x, and differ from one group to the next.
void NormProblem::derive_inputs(const DataSet& data, const InputEditor& inputs) const {
  const auto mean = [&](float normal) { return data.mean + data.deviation * normal / 4; };
  const auto deviation = [&](float normal) { return data.deviation * std::exp(normal / 4); };
  const auto variance = [&](float normal) { return deviation(normal) * deviation(normal); };
  const auto change = [&](NormOperand operand, const auto& first_half, const auto& second_half) {
    if (!has(operand)) return;
    std::vector<float> values = inputs.read(slot(operand).value());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = i < values.size() / 2 ? first_half(values[i]) : second_half(values[i]);
    }
    inputs.write(slot(operand).value(), values);
  };
  if (is_backward() || norm().evaluation) {
    const auto spread = [&](float normal) {
      return norm().evaluation && !spec_.given_inverse_std ? variance(normal)
                                                           : 1 / deviation(normal);
    };
    change(kMean, mean, mean);
    change(kSpread, spread, spread);
  }
  if (is_backward()) {
    const auto like_x = [&](float normal) { return data.mean + data.deviation * normal; };
    const auto tap = [&](float byte) {
      return std::fmod(byte, static_cast<float>(norm().pooling.window * norm().pooling.window));
    };
    change(kSelected, like_x, like_x);
    change(kIndices, tap, tap);
    const auto root = static_cast<float>(std::sqrt(volume(group_box()) / group_box()[kC]));
    change(
        kTotals, [&](float normal) { return normal * root; },
        [&](float normal) { return normal * root * data.deviation; });
  } else {
    change(kTotals, mean, variance);
  }
}

}  // namespace warpsmith::nn
