/// Draws a token from each row of logits, after temperature, top-k, top-p and min-p.
#pragma once

#include <cstdint>
#include <optional>

#include "warpsmith/plan.hpp"
#include "warpsmith/tensor.hpp"

namespace warpsmith {

enum class FilterOrder {
  /// Min-p, then top-k with all that tie with the k-th, then top-p over what is left.
  kVllm,
  /// Exactly k tokens, top-p over the whole row, and min-p, each by itself.
  kSglang,
};

/// Settings that all rows share.
struct Sampling {
  float temperature = 1;   ///< 0 takes the highest logit, and of equal ones the first.
  std::int64_t top_k = 0;  ///< 0 or -1 for no limit.
  float top_p = 1;         ///< From 0 to 1. The likeliest token is always kept.
  float min_p = 0;         ///< From 0 to 1: a share of the likeliest token's probability.
  FilterOrder order = FilterOrder::kVllm;
};

/// Each has the shape of the logits without their last dimension, or a single element that all rows
/// share. An array takes the place of its number in Sampling, and is read when the plan runs.
struct SamplingTensors {
  TensorDesc tokens;                      ///< int64 or int32; -1 for no finite logit.
  TensorDesc seed;                        ///< int64 or int32, as are the next and top_k.
  std::optional<TensorDesc> position;     ///< 0 if absent.
  std::optional<TensorDesc> temperature;  ///< fp32 or fp64, as are top_p and min_p.
  std::optional<TensorDesc> top_k;
  std::optional<TensorDesc> top_p;
  std::optional<TensorDesc> min_p;
  std::optional<TensorDesc> log_probabilities;  ///< fp32: of each token, among those kept.
};

/// Operands: the logits, which are fp32, fp16 or bf16, and then the tensors in the order above. A
/// row's token depends only on its logits, its settings, its seed and its position.
Operation sample(const Sampling& settings, const TensorDesc& logits,
                 const SamplingTensors& tensors);

}  // namespace warpsmith
