// The moments or sums of an epilogue. A solver may find them as it stores its result, and then ends
// its recipe with append_statistics_merge(). Any other is followed by a pass over the result.
#pragma once

#include <memory>
#include <span>

#include "matmul/epilogue.hpp"
#include "tune/solver.hpp"

namespace warpsmith::mm {

// -DSTATISTICS, for statistics.h.
Define statistics_define(const Epilogue& epilogue);

// Workspace for `parts` partials of each channel and, if they are told apart, each image.
BufferRef reserve_statistics(Recipe& recipe, const Epilogue& epilogue, std::int64_t parts);
// Earlier launches must have written them all. This one starts early.
void append_statistics_merge(Recipe& recipe, const Epilogue& epilogue, BufferRef partials,
                             std::int64_t parts);
double statistics_merge_us(const DeviceInfo& device, const Epilogue& epilogue, std::int64_t parts);

// An operation's solvers for its problems with statistics: each is followed by the pass, unless its
// recipe writes them. Their configs stay as they are, but one that needs no workspace has a twin
// with the field `one_part`, whose pass needs none either.
class SolversWithStatistics {
 public:
  struct Output {
    View result;
    const Epilogue& epilogue;
  };

  // `delegating` is left as it is: it hands the statistics to solvers that have their own twins.
  SolversWithStatistics(std::span<const Solver* const> solvers, Output (*output_of)(const Problem&),
                        const Solver* delegating = nullptr);
  std::span<const Solver* const> all() const { return pointers_; }

 private:
  std::vector<std::unique_ptr<const Solver>> solvers_;
  std::vector<const Solver*> pointers_;
};

}  // namespace warpsmith::mm
