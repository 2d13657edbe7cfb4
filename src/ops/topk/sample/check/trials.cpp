#include "ops/topk/sample/check/trials.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "ops/topk/check/judge.hpp"
#include "ops/topk/check/reference.hpp"
#include "ops/topk/check/trials.hpp"
#include "ops/topk/sample/check/reference.hpp"

namespace warpsmith::sampler {
namespace {

// The first of each list is the usual one.
std::vector<double> choices_for(OperandIndex operand, double vocabulary) {
  switch (operand) {
    case kTemperature: return {0.8, 0, 1, 1, 0.05, 0.3, 0.7, 2, 100, 1e-20, -1, NAN};
    case kTopK:
      return {50,         0, 0, 0, 1, 2, 7, 300, 1024, 1025, vocabulary / 3, vocabulary - 1,
              vocabulary, -1};
    case kTopP: return {0.9, 1, 1, 1, 0.5, 0.25, 0.999, 0.01, 0, 2, NAN};
    default: return {0, 0, 0, 0, 0.05, 0.5, 1e-6, 1, 3, -1, NAN};
  }
}

template <class T>
void store(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

class DataTrial final : public Trial {
 public:
  DataTrial(const SampleProblem& problem, DataKind kind, std::uint64_t seed)
      : problem_(problem), kind_(kind), seed_(seed) {}

  std::string name() const override { return std::string(topk::data_kind_name(kind_)); }
  bool is_typical() const override { return kind_ == kNormal; }

  void fill(Device& device, std::span<void* const> operands) const override {
    fill_logits(device, problem_, operands[kLogits], kind_, seed_);
    for (int i = kSeed; i <= kMinP; ++i) {
      fill_column(device, problem_, operands, static_cast<OperandIndex>(i), kind_, seed_);
    }
  }

  // A result is held against the rules, since more than one may be right.
  void compute_reference(Device& /*device*/, std::span<void* const> /*operands*/) override {}

  Finding judge(Device& device, std::span<void* const> operands,
                const Arithmetic& /*arithmetic*/) const override {
    std::string complaint = complaint_about(device, problem_, operands);
    return {.passed = complaint.empty(), .detail = std::move(complaint)};
  }

 private:
  const SampleProblem& problem_;
  DataKind kind_;
  std::uint64_t seed_;
};

}  // namespace

void fill_logits(Device& device, const SampleProblem& problem, void* logits, DataKind kind,
                 std::uint64_t seed) {
  const std::int64_t k = problem.spec().settings.top_k;
  // With a k of 1, about a third of the even rows of `masked` have no finite logit.
  topk::fill_input(device, problem.selection(k > 0 ? k : 1), logits, kind, seed);
}

void fill_column(Device& device, const SampleProblem& problem, std::span<void* const> operands,
                 OperandIndex operand, DataKind kind, std::uint64_t seed) {
  if (!problem.spec().columns[operand]) return;
  const TensorDesc desc = problem.operands()[operand].desc;
  const std::vector<double> choices = choices_for(operand, problem.vocabulary());
  std::vector<std::byte> bytes = topk::download(device, operands[operand], desc);
  const int size = size_of(desc.dtype);
  for (std::int64_t row = 0; row < desc.shape[0]; ++row) {
    const u64 random = scramble(scramble(seed + kind) + row * kOperandCount + operand);
    const double choice = choices[kind == kNormal ? 0 : random % choices.size()];
    std::byte* to = &bytes[row * desc.strides[0] * size];
    if (is_floating(desc.dtype)) {
      size == 4 ? store<float>(to, choice) : store(to, choice);
    } else {
      const auto whole = operand == kTopK ? static_cast<i64>(choice) : static_cast<i64>(random);
      std::memcpy(to, &whole, size);
    }
  }
  if (!bytes.empty()) device.copy_to_device(operands[operand], bytes.data(), std::ssize(bytes));
}

std::string complaint_about(Device& device, const SampleProblem& problem,
                            std::span<void* const> operands) {
  const Spec& spec = problem.spec();
  std::vector<std::vector<std::byte>> held;
  for (const Operand& operand : problem.operands()) {
    held.push_back(operand.access == Access::kUnused
                       ? std::vector<std::byte>()
                       : topk::download(device, operands[held.size()], operand.desc));
  }
  std::vector<std::string> complaints(problem.rows());
  parallel_for(problem.rows(), [&](std::int64_t row) {
    const auto read = [&]<class T>(OperandIndex operand, T otherwise) {
      const std::optional<Column>& column = spec.columns[operand];
      return column ? static_cast<T>(topk::number_at(held[operand].data(), row * column->stride,
                                                     column->dtype))
                    : otherwise;
    };
    std::vector<float> logits(problem.vocabulary());
    for (std::int64_t i = 0; i < problem.vocabulary(); ++i) {
      logits[i] = topk::number_at(held[kLogits].data(),
                                  row * spec.logits.strides[0] + i * spec.logits.strides[1],
                                  spec.logits.dtype);
    }
    const Sampling& shared = spec.settings;
    const RowRequest request{{read(kTemperature, shared.temperature), read(kTopK, shared.top_k),
                              read(kTopP, shared.top_p), read(kMinP, shared.min_p), shared.order},
                             read(kSeed, i64{0}),
                             read(kPosition, i64{0})};
    RowResult result{read(kTokens, i64{0}), {}};
    if (spec.columns[kLogProbabilities]) result.log_probability = read(kLogProbabilities, 0.0);
    const std::string complaint = complaint_about(logits, request, result);
    if (complaint.empty()) return;
    const Sampling& own = request.settings;
    complaints[row] = fmt::format("row {} (temperature {}, top_k {}, top_p {}, min_p {}): {}", row,
                                  own.temperature, own.top_k, own.top_p, own.min_p, complaint);
  });
  const auto first = std::ranges::find_if_not(complaints, &std::string::empty);
  return first == complaints.end() ? std::string() : *first;
}

std::vector<std::unique_ptr<Trial>> make_trials(const SampleProblem& problem, std::uint64_t seed) {
  std::vector<std::unique_ptr<Trial>> trials;
  trials.reserve(kDataKindCount);
  for (int kind = 0; kind < kDataKindCount; ++kind) {
    trials.push_back(std::make_unique<DataTrial>(problem, static_cast<DataKind>(kind), seed));
  }
  return trials;
}

}  // namespace warpsmith::sampler
