#include "api/signature.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "tune/problem.hpp"

namespace warpsmith {
namespace {

bool is_result(const Operand& operand) {
  return operand.access == Access::kWrite || operand.access == Access::kUpdate;
}

}  // namespace

Signature::Signature(const Problem& problem, std::vector<int> slots,
                     std::initializer_list<std::string_view> names)
    : slots_(std::move(slots)) {
  std::vector<Operand> operands = problem.operands();
  problem_operands_ = operands.size();
  if (slots_.empty()) {
    slots_.resize(operands.size());
    std::iota(slots_.begin(), slots_.end(), 0);
  }
  for (const int slot : slots_) operands_.push_back(std::move(operands.at(slot)));
  for (std::size_t i = 0; i < names.size(); ++i) operands_.at(i).name = names.begin()[i];

  for (std::size_t result = 0; result < operands_.size(); ++result) {
    if (!is_result(operands_[result])) continue;
    for (std::size_t other = 0; other < operands_.size(); ++other) {
      const bool is_input = operands_[other].access == Access::kRead;
      if (!is_input && !(is_result(operands_[other]) && other < result)) continue;
      pairs_.push_back({result, other, span_bytes(operands_[result].desc),
                        span_bytes(operands_[other].desc),
                        is_input && problem.works_in_place(slots_[result], slots_[other])});
    }
  }
}

std::span<void* const> Signature::bind(std::span<void* const> given, Pointers& storage) const {
  if (given.size() > slots_.size()) {
    throw bad_input("the call has {} operands; the operation takes at most {}", given.size(),
                    slots_.size());
  }
  refuse_overlap(given);
  std::fill_n(storage.begin(), problem_operands_, nullptr);
  for (std::size_t i = 0; i < given.size(); ++i) storage.at(slots_[i]) = given[i];
  return {storage.data(), problem_operands_};
}

void Signature::refuse_overlap(std::span<void* const> given) const {
  for (const Pair& pair : pairs_) {
    // The routine has the words for a missing pointer.
    if (std::max(pair.result, pair.other) >= given.size()) continue;
    if (given[pair.result] == nullptr || given[pair.other] == nullptr) continue;
    const std::int64_t distance = reinterpret_cast<std::intptr_t>(given[pair.other]) -
                                  reinterpret_cast<std::intptr_t>(given[pair.result]);
    if (distance >= pair.result_bytes || -distance >= pair.other_bytes) continue;
    if (distance == 0 && pair.works_in_place) continue;
    const Operand &result = operands_[pair.result], &other = operands_[pair.other];
    if (overlap(result.desc, other.desc, distance)) {
      throw bad_input("{} overlaps {}; a result must have memory of its own", result.name,
                      other.name);
    }
  }
}

}  // namespace warpsmith
