// A draw by its definition, on the host and in float64: it sorts the row, and shares no code with
// the solvers.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "warpsmith/sample.hpp"

namespace warpsmith::sampler {

// One row's settings, which may be out of range as an array's may.
struct RowRequest {
  Sampling settings;
  std::int64_t seed = 0, position = 0;
};

struct RowResult {
  std::int64_t token;
  std::optional<double> log_probability;
};

// What is wrong with a row's result; empty if nothing is. A solver's arithmetic is float32, so
// where a filter's edge or the two best scores lie within its rounding, either outcome is right.
std::string complaint_about(std::span<const float> logits, const RowRequest& request,
                            const RowResult& result);

}  // namespace warpsmith::sampler
