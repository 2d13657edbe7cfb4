#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "warpsmith/plan.hpp"

namespace warpsmith {

// An operation's operands as its caller sees them, and the rule on how they may overlap.
class Signature {
 public:
  static constexpr std::size_t kMaxOperands = 32;
  using Pointers = std::array<void*, kMaxOperands>;

  // The caller's operand i is the problem's operand slots[i]; with no slots the orders are the
  // same. The first few take `names` in place of the problem's.
  Signature(const Problem& problem, std::vector<int> slots,
            std::initializer_list<std::string_view> names);

  std::span<const Operand> operands() const { return operands_; }

  // A call's pointers in the problem's order, kept in `storage`. Throws kBadInput if there are too
  // many, or if a result overlaps another operand.
  std::span<void* const> bind(std::span<void* const> given, Pointers& storage) const;

 private:
  // A result, and another operand that the call touches.
  struct Pair {
    std::size_t result, other;
    std::int64_t result_bytes, other_bytes;
    bool works_in_place;
  };

  void refuse_overlap(std::span<void* const> given) const;

  std::vector<int> slots_;
  std::size_t problem_operands_;
  std::vector<Operand> operands_;
  std::vector<Pair> pairs_;
};

}  // namespace warpsmith
