#include "ops/topk/check/trials.hpp"

#include <array>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ops/topk/check/judge.hpp"

namespace warpsmith::topk {
namespace {

// In the order of DataKind.
constexpr std::array<std::string_view, kDataKindCount> kNames{
    "normal",   "equal", "masked", "low-bits", "ascending",  "descending",
    "periodic", "ties",  "zeros",  "nans",     "random-bits"};

class DataTrial final : public Trial {
 public:
  DataTrial(const TopkProblem& problem, DataKind kind, std::uint64_t seed)
      : problem_(problem), kind_(kind), seed_(seed) {}

  std::string name() const override { return std::string(data_kind_name(kind_)); }
  bool is_typical() const override { return kind_ == kNormal; }

  void fill(Device& device, std::span<void* const> operands) const override {
    fill_input(device, problem_, operands[kX], kind_, seed_);
    if (problem_.is_ragged()) fill_lengths(device, problem_, operands[kLengths], kind_, seed_);
  }

  void compute_reference(Device& device, std::span<void* const> operands) override {
    judge_.emplace(device, problem_, operands);
  }

  Finding judge(Device& /*device*/, std::span<void* const> operands,
                const Arithmetic& /*arithmetic*/) const override {
    std::string complaint = judge_->complaint(operands);
    return {.passed = complaint.empty(), .detail = std::move(complaint)};
  }

 private:
  const TopkProblem& problem_;
  DataKind kind_;
  std::uint64_t seed_;
  std::optional<Judge> judge_;
};

}  // namespace

std::string_view data_kind_name(DataKind kind) { return kNames.at(kind); }

DataKind parse_data_kind(std::string_view name) {
  for (std::size_t kind = 0; kind < kNames.size(); ++kind) {
    if (kNames[kind] == to_lower(name)) return static_cast<DataKind>(kind);
  }
  const std::vector<std::string> names(kNames.begin(), kNames.end());
  throw bad_input("--data is '{:.64}'; it must be one of {}", name, join(names, ", "));
}

std::vector<std::unique_ptr<Trial>> make_trials(const TopkProblem& problem, std::uint64_t seed) {
  std::vector<std::unique_ptr<Trial>> trials;
  trials.reserve(kDataKindCount);
  for (int kind = 0; kind < kDataKindCount; ++kind) {
    trials.push_back(std::make_unique<DataTrial>(problem, static_cast<DataKind>(kind), seed));
  }
  return trials;
}

}  // namespace warpsmith::topk
