// Top-k by its definition, on the host. It compares numbers, where the solvers compare bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/topk/problem.hpp"

namespace warpsmith::topk {

// Exact for every type, since a long double holds any 64-bit integer.
long double number_at(const std::byte* base, std::int64_t place, DataType dtype);

// The indices that each row writes, best first, and -1 where a ragged row has none. The inputs are
// laid out as the problem says.
std::vector<std::int64_t> reference_indices(const TopkProblem& problem, const std::byte* x,
                                            const std::byte* lengths = nullptr);

}  // namespace warpsmith::topk
