// One pass of a convolution, as MIOpen's calls describe it.
#pragma once

#include "compat/dnn/convolution.hpp"
#include "compat/libmiopen/arguments.hpp"

namespace warpsmith::libmiopen {

// Throws unless x, w and the settings fit each other.
Sizes output_shape(const Convolution& settings, const Argument& x, const Argument& w);

// A value of its type for each channel of y.
void require_bias_of(const Argument& y, const Argument& bias);

enum class Direction { kForward, kBackwardData, kBackwardWeights };

// Valid by construction. Running it needs the tensors' data, and the rest does not.
class ConvolutionPass {
 public:
  // In a backward pass, a gradient takes the place of its tensor.
  ConvolutionPass(Direction direction, miopenHandle_t handle, miopenConvolutionDescriptor_t desc,
                  const Argument& x, const Argument& w, const Argument& y);

  // Enough for each solver that may turn out to be the fastest.
  std::size_t workspace_bytes() const;
  // There is one result: the best that fits the workspace.
  void find(const dnn::Workspace& workspace, bool is_exhaustive, int room, int* count,
            miopenConvAlgoPerf_t* results) const;

  // Best first.
  std::vector<miopenConvSolution_t> solutions() const;
  void list_solutions(std::size_t room, std::size_t* count, miopenConvSolution_t* solutions) const;
  std::size_t workspace_bytes(std::uint64_t id) const;
  void compile(std::uint64_t id) const;

  void run(const dnn::Workspace& workspace, Blend blend) const;
  void run_fused(const dnn::Workspace& workspace, const dnn::ConvolutionFusion& fusion) const;

 private:
  Operation operation() const;
  Solution solution_of(std::uint64_t id) const;

  Direction direction_;
  miopenHandle& handle_;
  std::optional<miopenConvolutionFindMode_t> find_mode_;
  dnn::ConvolutionCall call_;
};

// For a call by algorithm. Find gave only one, and all compute the same, so any runs the best
// solver.
dnn::Workspace for_algorithm(int algorithm, void* data, std::size_t bytes);
// For immediate mode.
dnn::Workspace for_solution(std::uint64_t id, void* data, std::size_t bytes);

}  // namespace warpsmith::libmiopen
