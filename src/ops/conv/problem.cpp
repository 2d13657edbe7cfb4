#include "ops/conv/problem.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/check/trials.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/corrections/corrected.hpp"
#include "ops/conv/solvers/list.hpp"
#include "ops/conv/text.hpp"

namespace warpsmith::conv {
namespace {

void check_tensors(const Spec& spec) {
  for (const OperandIndex tensor : {kX, kW, kY}) {
    validate(describe(spec, tensor), operand_name(spec, tensor));
  }
  check_size("the filter's element count", element_count(spec, kW), 1);
  const TensorDesc result = describe(spec, spec.result());
  if (may_overlap_itself(result)) {
    throw bad_input("{} has sizes {} and strides {}; the elements of a result must not overlap",
                    operand_name(spec, spec.result()), join(result.shape, "x"),
                    join(result.strides, "x"));
  }
}

// Equal problems get equal specs, and so one line and one record.
void canonicalize(Spec& spec) {
  for (Axis& axis : spec.axes) {
    if (axis.taps == 1) axis.dilation = 1;
    if (axis.out == 1 && axis.in == 1 && axis.pad == 0) axis.stride = 1;
  }
  for (const OperandIndex tensor : {kX, kW, kY}) {
    const Dims shape = shape_of(spec, tensor);
    Strides& strides = strides_of(spec, tensor);
    if (shape[0] == 0) strides = dense_strides(spec, tensor, Layout::kNchw);
    if (shape[0] == 1) strides.outer = 0;
    if (shape[1] == 1) strides.channel = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (shape[2 + axis] == 1) strides.spatial[axis] = 0;
    }
  }
  spec.alignment = std::clamp(spec.alignment, size_of(spec.dtype), kFullAlignment);
  spec.epilogue = checked(spec.epilogue, tensor_view(spec, spec.result()));
  Epilogue& e = spec.epilogue;
  e.fp32_result = e.fp32_result && spec.dtype != DataType::kFp32;
  if (spec.pass != Pass::kBackwardWeights) {
    if (e.fp32_result) throw bad_input("only the weight gradient may be fp32 when x is 16-bit");
  } else if (e != Epilogue{.alpha = e.alpha, .beta = e.beta, .fp32_result = e.fp32_result}) {
    throw bad_input(
        "the weight gradient takes alpha and beta, but no bias, residual, activation or other "
        "step");
  }
}

}  // namespace

std::vector<Operand> operands_of(const Spec& spec) {
  std::vector<Operand> operands = epilogue_operands(spec.epilogue, describe(spec, spec.result()),
                                                    shape_of(spec, spec.result())[1]);
  for (const OperandIndex index : {kY, kW, kX}) {
    operands.insert(operands.begin(),
                    {std::string(operand_name(spec, index)), describe(spec, index)});
  }
  operands[spec.result()].access = spec.epilogue.beta == 0 ? Access::kWrite : Access::kUpdate;
  return operands;
}

void check_size(std::string_view what, std::int64_t value, std::int64_t least) {
  if (value < least) throw bad_input("{} is {}; it must be at least {}", what, value, least);
  if (value > kMaxSize) throw bad_input("{} is {}; it must be below 2^31", what, value);
}

void check_axis(const Axis& axis, int index) {
  const auto check = [&](std::string_view what, std::int64_t value, std::int64_t least) {
    check_size(fmt::format("the {} along the {}", what, kAxisNames.at(index)), value, least);
  };
  check("input size", axis.in, 1);
  check("filter size", axis.taps, 1);
  check("stride", axis.stride, 1);
  check("dilation", axis.dilation, 1);
  check("padding", axis.pad, 0);
  check("output size", axis.out, 1);
  check("padded input size", axis.pad + axis.in + std::max<std::int64_t>(axis.pad_after(), 0), 1);
}

ConvProblem::ConvProblem(const Spec& spec) : spec_(spec) {
  if (!is_floating(spec.dtype) || spec.dtype == DataType::kFp64) {
    throw bad_input("the type is {}; convolution takes fp32, fp16 or bf16", name_of(spec.dtype));
  }
  if (spec.tf32 && spec.dtype != DataType::kFp32) {
    throw bad_input("TF32 is asked for with {} tensors; it applies to fp32", name_of(spec.dtype));
  }
  if (spec.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(spec.alignment))) {
    throw bad_input("the alignment is {}; it must be a power of two", spec.alignment);
  }
  check_size("the batch size", spec.batch, 0);
  check_size("the group count", spec.groups, 1);
  check_size("the number of input channels in a group", spec.c, 1);
  check_size("the number of output channels in a group", spec.k, 1);
  check_size("the number of input channels", spec.groups * spec.c, 1);
  check_size("the number of output channels", spec.groups * spec.k, 1);
  for (int index = 0; index < 3; ++index) check_axis(spec.axes[index], index);
  check_tensors(spec);
  canonicalize(spec_);
}

std::string ConvProblem::text() const { return canonical_line(spec_); }

std::vector<Operand> ConvProblem::operands() const { return operands_of(spec_); }

Work ConvProblem::work() const {
  Work work{.flops = 2.0 * static_cast<double>(element_count(spec_, kY)) *
                     static_cast<double>(spec_.c * spec_.taps())};
  for (const Operand& operand : operands()) {
    const std::int64_t bytes = warpsmith::element_count(operand.desc) * size_of(operand.desc.dtype);
    const bool updated = operand.access == Access::kUpdate;
    if (updated || operand.access == Access::kRead) work.bytes_read += bytes;
    if (updated || operand.access == Access::kWrite) work.bytes_written += bytes;
  }
  return work;
}

std::unique_ptr<Problem> ConvProblem::with_alignment(int bytes) const {
  Spec changed = spec_;
  changed.alignment = bytes;
  return std::make_unique<ConvProblem>(changed);
}

std::span<const Solver* const> ConvProblem::solvers() const {
  if (!spec_.epilogue.has_statistics()) {
    static const CorrectedSolvers kPlain(all_solvers());
    return spec_.batch == 0 ? empty_batch_solvers() : kPlain.all();
  }
  const auto output_of = [](const Problem& problem) {
    const Spec& spec = dynamic_cast<const ConvProblem&>(problem).spec();
    return mm::SolversWithStatistics::Output{tensor_view(spec, spec.result()), spec.epilogue};
  };
  static const mm::SolversWithStatistics kEmpty(empty_batch_solvers(), output_of);
  static const mm::SolversWithStatistics kAll(all_solvers(), output_of);
  static const CorrectedSolvers kCorrected(kAll.all());
  return spec_.batch == 0 ? kEmpty.all() : kCorrected.all();
}

std::vector<std::unique_ptr<Trial>> ConvProblem::trials(std::uint64_t seed) const {
  return make_trials(spec_, {.seed = seed});
}

}  // namespace warpsmith::conv
