#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "tune/problem.hpp"
#include "tune/recipe.hpp"

namespace warpsmith {

// The caller's side of one call.
struct Call {
  std::span<void* const> operands;  // In the problem's order; unused ones at the end may be absent.
  void* workspace = nullptr;        // With any alignment.
  std::int64_t workspace_bytes = 0;
  Stream stream = nullptr;
};

// What a caller must provide: the recipe's own need, and room to align it.
std::int64_t padded_workspace_bytes(const Recipe& recipe);
// A hash of what the device is given: each launch's code, shape and arguments. Compiles nothing.
std::string recipe_fingerprint(Device& device, const Recipe& recipe);

// A recipe with its kernels compiled and loaded. Any number of threads may run it.
class Executable {
 public:
  // Compiles the kernels in parallel. Throws kUnavailable if one does not compile or fit the
  // device.
  Executable(Device& device, const Problem& problem, Recipe recipe);

  // For one that will be run many times outside a graph.
  void join_launches();

  const Recipe& recipe() const { return recipe_; }
  std::int64_t workspace_bytes() const { return padded_workspace_bytes(recipe_); }

  // Allocates nothing and never waits for the device. The pointers must have the problem's
  // alignment; Routine is for those that may not.
  void run(const Call& call) const;
  // Throws kBadInput if the call's workspace is too small.
  void check_workspace(const Call& call) const;

 private:
  void launch(std::size_t index, const Call& call) const;
  // On the simulator, or with the trace or the guard on.
  void run_watched(const Call& call) const;
  std::string describe_argument(const Argument& argument, const Call& call) const;

  Device* device_;
  Recipe recipe_;
  std::vector<const Kernel*> kernels_;  // One for each launch.
  std::vector<Extent> extents_;         // One for each operand, less its pointer.
  std::unique_ptr<LaunchSeries> series_;
};

}  // namespace warpsmith
