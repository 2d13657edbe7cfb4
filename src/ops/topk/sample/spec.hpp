// One token drawn from each row of logits. docs/selection.md gives the rules.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "warpsmith/sample.hpp"

namespace warpsmith::sampler {

// The order of a call's pointers. All but the first have one element for each row.
enum OperandIndex : int {
  kLogits,
  kTokens,
  kSeed,
  kPosition,
  kTemperature,
  kTopK,
  kTopP,
  kMinP,
  kLogProbabilities,
  kOperandCount
};

inline constexpr std::array<std::string_view, kOperandCount> kOperandNames{
    "logits", "tokens", "seed",  "position",         "temperature",
    "top_k",  "top_p",  "min_p", "log_probabilities"};

// An array with an element for each row. A stride of 0 gives all rows the same one.
struct Column {
  DataType dtype = DataType::kInt64;
  std::int64_t stride = 1;

  bool operator==(const Column&) const = default;
};

struct Spec {
  TensorDesc logits;  // Rows, and the vocabulary.
  Sampling settings;  // An array takes the place of its number.
  std::array<std::optional<Column>, kOperandCount> columns{{{}, Column{}, Column{}}};
  int alignment = 16;
};

}  // namespace warpsmith::sampler
