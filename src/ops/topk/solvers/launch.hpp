// What the launches, refusals and cost models of all top-k solvers have in common.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ops/topk/problem.hpp"
#include "tune/cost.hpp"

namespace warpsmith::topk {

inline constexpr std::int64_t kMaxBlocks = (std::int64_t{1} << 31) - 1;

// What one of an SM's four schedulers takes for an instruction, when its warps take turns.
inline constexpr double kIssueUs = 0.8e-3;

// A solver need only find the ranks. What a median does about NaNs is added to every recipe.
class TopkSolver : public SolverOf<TopkProblem> {
 public:
  virtual Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                        const Config& config) const = 0;
  Recipe build(const TopkProblem& problem, const DeviceInfo& device,
               const Config& config) const final;
};

std::int64_t power_of_two_from(std::int64_t value);
// The strides from a row to the next.
Offsets row_stride(const Layout& layout);
// Whether the elements of neighbouring rows are closer than those of one row.
bool lie_side_by_side(const Layout& layout);
// The elements in the widest load, of up to `most`, that is aligned in every row and never crosses
// a row's end.
std::int64_t widest_load(const TopkProblem& problem, std::int64_t most);

// The width of a key and an index together (solvers/keys.h): 32, 64 or 128.
int item_bits(const TopkProblem& problem);

// Appends a kernel's Layout parameter, in the form that layout.h gives it.
void pass_layout(const Layout& layout, Launch& launch);

// A launch of a kernel in `file`, under solvers/, with the options of row.h and the arguments of
// TOPK_PARAMETERS. It starts early.
Launch start_launch(const TopkProblem& problem, std::string_view file, std::string entry,
                    std::int64_t blocks, std::int64_t threads);

// Such as "the row's length is 5000; it must be at most 1024".
Refusal require_at_most(std::string_view what, std::int64_t value, std::int64_t limit);
// For a solver that takes no lengths.
Refusal require_whole_rows(const TopkProblem& problem);
// For the kernels under warp/.
Refusal require_warps(const DeviceInfo& device);
// What a launch of one of those may ask for, beside what its barriers that vote take.
std::int64_t most_shared_bytes(const DeviceInfo& device);
// Whether ragged rows are so few that reading them whole costs less than waiting for their lengths.
bool loads_ahead(const TopkProblem& problem, const DeviceInfo& device);

// The bytes that reading a row moves, over those of its elements.
double stride_waste(const TopkProblem& problem);
// The time for one read of x and one write of the outputs. Elements that are not neighbours cost
// more.
double memory_us(const TopkProblem& problem, const DeviceInfo& device);

}  // namespace warpsmith::topk
