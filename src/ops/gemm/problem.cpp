#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "matmul/statistics.hpp"
#include "ops/gemm/text.hpp"

namespace warpsmith::gemm {
namespace {

void check_types(const Spec& spec) {
  if (spec.dtype > DataType::kBf16) {
    throw bad_input("a and b are {}; GEMM takes fp32, fp16 or bf16", name_of(spec.dtype));
  }
  if (spec.result_type != spec.dtype && spec.result_type != DataType::kFp32) {
    throw bad_input("c is {} and a is {}; c must have a's type or be fp32",
                    name_of(spec.result_type), name_of(spec.dtype));
  }
  if (spec.tf32 && spec.dtype != DataType::kFp32) {
    throw bad_input("TF32 is asked for with {} matrices; it applies to fp32", name_of(spec.dtype));
  }
}

void check(const Spec& spec) {
  check_types(spec);
  if (spec.alignment < 1 || !std::has_single_bit(static_cast<unsigned>(spec.alignment))) {
    throw bad_input("the alignment is {}; it must be a power of two", spec.alignment);
  }
  for (const auto& [name, size] :
       {std::pair{"the batch count", spec.batch}, {"m", spec.m}, {"n", spec.n}, {"k", spec.k}}) {
    if (size < 0 || size > kMaxSize) {
      throw bad_input("{} is {}; it must be from 0 to 2^31 - 1", name, size);
    }
  }
  for (const OperandIndex matrix : {kA, kB, kC}) {
    validate(describe(spec, matrix), kOperandNames[matrix]);
  }
  if (const TensorDesc c = describe(spec, kC); may_overlap_itself(c)) {
    throw bad_input("c has sizes {} and strides {}; the elements of a result must not overlap",
                    join(c.shape, "x"), join(c.strides, "x"));
  }
}

Strides strides_taken(const TensorDesc& matrix) {
  if (element_count(matrix) == 0) return {};
  const auto taken = [&](int dim) { return matrix.shape[dim] > 1 ? matrix.strides[dim] : 0; };
  return {taken(0), taken(1), taken(2)};
}

}  // namespace

TensorDesc describe(const Spec& spec, OperandIndex operand) {
  const Strides& strides = operand == kA ? spec.a : operand == kB ? spec.b : spec.c;
  return {operand == kC ? spec.result_type : spec.dtype,
          {spec.batch, operand == kB ? spec.k : spec.m, operand == kA ? spec.k : spec.n},
          {strides.batch, strides.row, strides.column}};
}

mm::View result_view(const Spec& spec) {
  return {{kC},
          spec.result_type,
          spec.alignment,
          {spec.batch, spec.n, 1, 1, spec.m},
          {spec.c.batch, spec.c.column, {0, 0, spec.c.row}}};
}

GemmProblem::GemmProblem(const Spec& spec) : spec_(spec) {
  check(spec);
  spec_.c = strides_taken(describe(spec_, kC));
  spec_.epilogue = checked(spec.epilogue, result_view(spec_));
  spec_.epilogue.fp32_result = spec.result_type != spec.dtype;
  if (spec_.epilogue.alpha == 0) spec_.k = 0;
  if (spec_.k == 0) spec_.epilogue.alpha = 1;
  spec_.a = strides_taken(describe(spec_, kA));
  spec_.b = strides_taken(describe(spec_, kB));
  spec_.alignment = std::clamp(spec.alignment, size_of(spec.dtype), kFullAlignment);
}

std::string GemmProblem::text() const { return canonical_line(spec_); }

std::vector<Operand> GemmProblem::operands() const {
  std::vector<Operand> operands = epilogue_operands(spec_.epilogue, describe(spec_, kC), spec_.n);
  for (const OperandIndex index : {kC, kB, kA}) {
    operands.insert(operands.begin(), {std::string(kOperandNames[index]), describe(spec_, index)});
  }
  operands[kC].access = spec_.epilogue.beta == 0 ? Access::kWrite : Access::kUpdate;
  return operands;
}

Work GemmProblem::work() const {
  Work work{.flops = 2.0 * static_cast<double>(element_count(describe(spec_, kC))) *
                     static_cast<double>(spec_.k)};
  for (const auto& [name, desc, access] : operands()) {
    const std::int64_t bytes =
        std::min(element_count(desc) * size_of(desc.dtype), span_bytes(desc));
    if (access == Access::kUpdate || access == Access::kRead) work.bytes_read += bytes;
    if (access == Access::kUpdate || access == Access::kWrite) work.bytes_written += bytes;
  }
  return work;
}

std::unique_ptr<Problem> GemmProblem::with_alignment(int bytes) const {
  Spec changed = spec_;
  changed.alignment = bytes;
  return std::make_unique<GemmProblem>(changed);
}

std::span<const Solver* const> GemmProblem::solvers() const {
  static const mm::SolversWithStatistics kWithStatistics(all_solvers(), [](const Problem& problem) {
    const Spec& spec = dynamic_cast<const GemmProblem&>(problem).spec();
    return mm::SolversWithStatistics::Output{result_view(spec), spec.epilogue};
  });
  return spec_.epilogue.has_statistics() ? kWithStatistics.all() : all_solvers();
}

}  // namespace warpsmith::gemm
