#include "ops/topk/sample/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/sample/check/trials.hpp"
#include "ops/topk/sample/text.hpp"

namespace warpsmith::sampler {

const Solver& cluster_sampler_solver();
const Solver& portable_sampler_solver();

namespace {

constexpr std::int64_t kMostVocabulary = std::numeric_limits<std::int32_t>::max();

bool is_output(int operand) { return operand == kTokens || operand == kLogProbabilities; }

// The one stride of a tensor's first `rank` dimensions.
std::int64_t common_stride(const TensorDesc& tensor, std::int64_t rank, std::string_view name) {
  std::int64_t stride = 1, count = 1;
  for (std::int64_t d = rank - 1; d >= 0 && element_count(tensor) > 0; --d) {
    if (tensor.shape[d] == 1) continue;
    if (count == 1) stride = tensor.strides[d];
    if (tensor.strides[d] != stride * count) {
      throw bad_input(
          "{} has shape {} and strides {}; its rows must follow one another at one stride", name,
          join(tensor.shape, "x"), join(tensor.strides, ","));
    }
    count *= tensor.shape[d];
  }
  return stride;
}

void check_column(const Column& column, int operand, std::int64_t rows) {
  const std::string_view name = kOperandNames[operand];
  const bool is_real = operand == kTemperature || operand >= kTopP;
  const DataType narrow = is_real ? DataType::kFp32 : DataType::kInt32;
  const DataType wide = operand == kLogProbabilities ? narrow
                        : is_real                    ? DataType::kFp64
                                                     : DataType::kInt64;
  if (column.dtype != narrow && column.dtype != wide) {
    throw bad_input("{} is {}; it must be {}{}", name, name_of(column.dtype), name_of(narrow),
                    wide == narrow ? "" : fmt::format(" or {}", name_of(wide)));
  }
  validate({column.dtype, {rows}, {column.stride}}, name);
  if (is_output(operand) && rows > 1 && column.stride == 0) {
    throw bad_input("{} has one element for {} rows; an output needs one for each", name, rows);
  }
}

void check_settings(const Sampling& settings) {
  if (!std::isfinite(settings.temperature) || settings.temperature < 0) {
    throw bad_input("temperature is {}; it must be a finite number, 0 or more",
                    settings.temperature);
  }
  if (settings.top_k < -1) {
    throw bad_input("top_k is {}; it must be positive, or 0 or -1 for no limit", settings.top_k);
  }
  for (const auto& [name, value] :
       {std::pair("top_p", settings.top_p), {"min_p", settings.min_p}}) {
    if (std::isnan(value) || value < 0 || value > 1) {
      throw bad_input("{} is {}; it must be from 0 to 1", name, value);
    }
  }
}

}  // namespace

TensorDesc as_rows(const TensorDesc& logits) {
  validate(logits, "logits");
  if (logits.shape.empty())
    throw bad_input("logits has no dimensions; it needs one for the vocabulary");
  std::int64_t rows = 1;
  for (std::size_t d = 0; d + 1 < logits.shape.size(); ++d) rows *= logits.shape[d];
  return {logits.dtype,
          {rows, logits.shape.back()},
          {common_stride(logits, std::ssize(logits.shape) - 1, "logits"), logits.strides.back()}};
}

Column as_column(const TensorDesc& tensor, const TensorDesc& logits, std::string_view name) {
  validate(tensor, name);
  if (element_count(tensor) == 1) return {tensor.dtype, 0};
  const std::vector<std::int64_t> wanted(logits.shape.begin(), logits.shape.end() - 1);
  if (tensor.shape != wanted) {
    throw bad_input("{} has shape [{}]; it must have [{}], one element for each row", name,
                    join(tensor.shape, ", "), join(wanted, ", "));
  }
  return {tensor.dtype, common_stride(tensor, std::ssize(wanted), name)};
}

SampleProblem::SampleProblem(Spec spec) : spec_(std::move(spec)) {
  TensorDesc& logits = spec_.logits = as_rows(spec_.logits);
  if (!is_floating(logits.dtype) || logits.dtype == DataType::kFp64) {
    throw bad_input("logits is {}; it must be fp32, fp16 or bf16", name_of(logits.dtype));
  }
  if (vocabulary() < 1 || vocabulary() > kMostVocabulary) {
    throw bad_input("the vocabulary has {} tokens; it must have from 1 to {}", vocabulary(),
                    kMostVocabulary);
  }
  if (vocabulary() == 1) logits.strides[1] = 1;
  if (rows() <= 1) logits.strides[0] = vocabulary();
  spec_.alignment = selection(1).alignment();
  check_settings(spec_.settings);
  for (int i = kTokens; i < kOperandCount; ++i) {
    std::optional<Column>& column = spec_.columns[i];
    if (!column) continue;
    check_column(*column, i, rows());
    if (rows() <= 1) column->stride = 1;
  }

  Sampling& settings = spec_.settings;
  const Sampling defaults;
  if (spec_.columns[kTemperature]) settings.temperature = defaults.temperature;
  if (spec_.columns[kTopK] || settings.top_k < 0 || settings.top_k >= vocabulary())
    settings.top_k = 0;
  if (spec_.columns[kTopP]) settings.top_p = defaults.top_p;
  if (spec_.columns[kMinP]) settings.min_p = defaults.min_p;
}

topk::TopkProblem SampleProblem::selection(std::int64_t k) const {
  return topk::TopkProblem(
      {.x = spec_.logits, .k = std::min(k, vocabulary()), .alignment = spec_.alignment});
}

std::string SampleProblem::text() const { return format_line(spec_); }

std::vector<Operand> SampleProblem::operands() const {
  std::vector<Operand> operands{{"logits", spec_.logits, Access::kRead}};
  for (int i = kTokens; i < kOperandCount; ++i) {
    const Column column = spec_.columns[i].value_or(Column{});
    operands.push_back({std::string(kOperandNames[i]),
                        {column.dtype,
                         {column.stride == 0 ? 1 : rows()},
                         {std::max<std::int64_t>(column.stride, 1)}},
                        !spec_.columns[i] ? Access::kUnused
                        : is_output(i)    ? Access::kWrite
                                          : Access::kRead});
  }
  return operands;
}

Work SampleProblem::work() const {
  return {.bytes_read = element_count(spec_.logits) * size_of(spec_.logits.dtype),
          .bytes_written = rows() * size_of(spec_.columns[kTokens]->dtype)};
}

std::unique_ptr<Problem> SampleProblem::with_alignment(int bytes) const {
  Spec spec = spec_;
  spec.alignment = bytes;
  return std::make_unique<SampleProblem>(spec);
}

std::span<const Solver* const> SampleProblem::solvers() const {
  return rows() == 0 ? all_solvers().last(1) : all_solvers();
}

std::vector<std::unique_ptr<Trial>> SampleProblem::trials(std::uint64_t seed) const {
  return make_trials(*this, seed);
}

std::span<const Solver* const> all_solvers() {
  static const std::array kSolvers{&cluster_sampler_solver(), &portable_sampler_solver()};
  return kSolvers;
}

}  // namespace warpsmith::sampler
