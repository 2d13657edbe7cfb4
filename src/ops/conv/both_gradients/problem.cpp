#include "ops/conv/both_gradients/problem.hpp"

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/layout.hpp"
#include "tune/trial.hpp"

namespace warpsmith::conv {
namespace {

using enum BothGradientsProblem::Operands;

Spec weight_gradient_of(Spec spec, bool fp32_dw) {
  if (spec.pass != Pass::kBackwardData) {
    throw bad_input(
        "both gradients are asked for; the pass must be a plain convolution's backward data");
  }
  spec.pass = Pass::kBackwardWeights;
  spec.epilogue = {.fp32_result = fp32_dw};
  return spec;
}

// A trial of each pass, on a dy of its own that the first one's reference fills.
class BothTrial final : public Trial {
 public:
  BothTrial(std::unique_ptr<Trial> data, std::unique_ptr<Trial> weights, std::int64_t dy_bytes)
      : data_(std::move(data)), weights_(std::move(weights)), dy_bytes_(dy_bytes) {}

  std::string name() const override { return data_->name(); }
  bool applies_to(const Arithmetic& arithmetic) const override {
    return data_->applies_to(arithmetic);
  }
  bool is_typical() const override { return data_->is_typical(); }

  void fill(Device& device, std::span<void* const> pointers) const override {
    const DeviceBuffer unused(device, dy_bytes_, "dy");
    data_->fill(device, of_data(pointers, unused));
    weights_->fill(device, of_weights(pointers, unused));
    device.synchronize(nullptr);
  }

  void compute_reference(Device& device, std::span<void* const> pointers) override {
    dy_ = DeviceBuffer(device, dy_bytes_, "reference's dy");
    data_->compute_reference(device, of_data(pointers, dy_));
    weights_->compute_reference(device, of_weights(pointers, dy_));
  }

  Finding judge(Device& device, std::span<void* const> pointers,
                const Arithmetic& arithmetic) const override {
    Finding data = data_->judge(device, of_data(pointers, dy_), arithmetic);
    if (!data.passed) return data;
    const Finding weights = weights_->judge(device, of_weights(pointers, dy_), arithmetic);
    return weights.passed && weights.error < data.error ? data : weights;
  }

 private:
  static std::vector<void*> of_data(std::span<void* const> pointers, const DeviceBuffer& dy) {
    std::vector<void*> own(pointers.begin(), pointers.begin() + kInput);
    own[kY] = dy.data();
    return own;
  }

  static std::vector<void*> of_weights(std::span<void* const> pointers, const DeviceBuffer& dy) {
    std::vector<void*> own{pointers[kInput], pointers[kWeightGradient], dy.data()};
    own.resize(mm::kOperandCountWithPrologue);
    own[mm::kPrologueInput] = pointers[mm::kSaved];
    own[mm::kPrologueCoefficients] = pointers[mm::kCoefficients];
    return own;
  }

  std::unique_ptr<Trial> data_, weights_;
  std::int64_t dy_bytes_;
  DeviceBuffer dy_;
};

}  // namespace

BothGradientsProblem::BothGradientsProblem(const Spec& spec, const Prologue& prologue, bool fp32_dw,
                                           bool x_from_saved)
    : data_(spec, prologue), weights_(weight_gradient_of(spec, fp32_dw)) {
  if (prologue.mask) throw bad_input("both gradients are asked for; their prologue takes no mask");
  if (!prologue.writes) throw bad_input("both gradients are asked for; dy is unwritten as it is");
  if (!x_from_saved) return;
  const Epilogue& e = data_.pass().spec().epilogue;
  if (!e.saved || !e.coefficients || e.per_image || e.mask) {
    throw bad_input(
        "x is to be made from the saved tensor; that needs coefficients for the whole batch, and "
        "no mask");
  }
  weights_from_saved_.emplace(
      weights_.spec(), Prologue{.activation = e.activation, .slope = e.slope, .writes = false});
}

const Problem& BothGradientsProblem::second() const {
  return weights_from_saved_ ? static_cast<const Problem&>(*weights_from_saved_) : weights_;
}

std::map<int, BufferRef> BothGradientsProblem::operands_of_second() const {
  return {{kX, {kInput}},
          {kW, {kWeightGradient}},
          {mm::kPrologueInput, {mm::kSaved}},
          {mm::kPrologueCoefficients, {mm::kCoefficients}}};
}

std::string BothGradientsProblem::text() const {
  return data_.text() + (x_from_saved() ? " --with_dw 2" : " --with_dw 1") +
         (weights_.spec().epilogue.fp32_result ? " --fp32_dw 1" : "");
}

std::vector<Operand> BothGradientsProblem::operands() const {
  std::vector<Operand> operands = data_.operands();
  operands[kY].access = Access::kUnused;
  const std::vector<Operand> of_weights = second().operands();
  operands.insert(operands.end(), {of_weights[kX], of_weights[kW]});
  return operands;
}

Work BothGradientsProblem::work() const {
  const Work data = data_.work(), weights = weights_.work();
  const std::int64_t dy = data_.made().bytes();
  return {data.flops + weights.flops,
          data.bytes_read + (x_from_saved() ? 0 : weights.bytes_read - dy),
          data.bytes_written + weights.bytes_written - dy};
}

std::unique_ptr<Problem> BothGradientsProblem::with_alignment(int bytes) const {
  Spec changed = data_.pass().spec();
  changed.alignment = bytes;
  return std::make_unique<BothGradientsProblem>(
      changed, data_.prologue(), weights_.spec().epilogue.fp32_result, x_from_saved());
}

std::span<const Solver* const> BothGradientsProblem::solvers() const {
  static const std::array kSolvers{
      &hopper_both_gradients_solver(), &depthwise_both_gradients_solver(),
      &depthwise_strips_both_gradients_solver(), &separate_gradients_solver()};
  const auto output_of = [](const Problem& problem) {
    const Spec& spec = dynamic_cast<const BothGradientsProblem&>(problem).data().pass().spec();
    return mm::SolversWithStatistics::Output{tensor_view(spec, kX), spec.epilogue};
  };
  static const mm::SolversWithStatistics kWithStatistics(kSolvers, output_of,
                                                         &separate_gradients_solver());
  return data_.pass().spec().epilogue.has_statistics() ? kWithStatistics.all() : kSolvers;
}

std::vector<std::unique_ptr<Trial>> BothGradientsProblem::trials(std::uint64_t seed) const {
  std::vector<std::unique_ptr<Trial>> trials;
  for (std::unique_ptr<Trial>& data : data_.trials(seed)) {
    for (std::unique_ptr<Trial>& weights : second().trials(seed + 1)) {
      if (weights->name() != data->name()) continue;
      trials.push_back(
          std::make_unique<BothTrial>(std::move(data), std::move(weights), data_.made().bytes()));
      break;
    }
  }
  return trials;
}

}  // namespace warpsmith::conv
