// The driver's raw input files and dumps: a tensor's own bytes, with no header.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "cli/workload.hpp"
#include "ops/conv/both_gradients/problem.hpp"
#include "ops/conv/text.hpp"

namespace warpsmith::cli {

class RawFiles {
 public:
  // Reads the files that the line names. Throws kBadInput for one of the wrong length.
  explicit RawFiles(const conv::Line& line);

  // Those that the line names, parted by commas; empty if it names none.
  const std::string& paths() const { return paths_; }

  // Before a pass. A dumped input is kept, so that its one file is true of every pass.
  void prepare_inputs(Device& device, const Problem& problem, const Workload& workload);
  // After the pass's first call.
  void dump_result(Device& device, const Problem& problem, const Workload& workload) const;

 private:
  // By conv::OperandIndex.
  template <class T>
  using ByOperand = std::array<T, conv::BothGradientsProblem::kCount>;

  bool dumps_;
  std::string paths_;
  ByOperand<const char*> input_names_{};
  ByOperand<const char*> result_names_{};
  ByOperand<std::optional<std::string>> contents_;
};

}  // namespace warpsmith::cli
