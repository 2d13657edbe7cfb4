// What an instruction set gives the rest of the simulator, so that it can run and check a kernel.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sim/core/lanes.hpp"
#include "sim/core/module.hpp"

namespace warpsmith::sim {

struct Block;
struct GpuModel;
class Grid;
class Warp;

struct SharedArray {
  std::string name;
  u32 address = 0;  // Arrays are far apart here, so that an overrun lands in none,
  u32 packed = 0;   // and side by side in a block's storage.
  u32 bytes = 0;
};

// Where memory models differ, for the race check.
struct MemoryModel {
  // A warp's accesses keep their order, whichever lanes make them.
  bool lanes_in_lockstep = false;
  // A weak store reaches other blocks only after a FenceKind::kWriteBack.
  bool needs_write_back = false;
  // A weak load makes this many bytes liable to be stale; 0 for only those that it reads.
  u32 line_bytes = 0;

  // What reports advise.
  std::string_view release_fence;
  std::string_view acquire_fence;
  std::string_view write_back;
};

// A kernel with the functions that it calls, and the layout of its memory.
class Program {
 public:
  Program(int warp_lanes, const MemoryModel& model) : warp_lanes(warp_lanes), model(model) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  const Kernel& kernel() const { return kernel_; }
  // In order of address. The last is the one that a launch's dynamic bytes are added to.
  const std::vector<SharedArray>& shared_arrays() const { return shared_arrays_; }
  // The local memory that a thread gets.
  u32 stack_bytes() const { return stack_bytes_; }
  // What the kernel finds after its own parameters.
  u32 hidden_parameter_bytes() const { return hidden_parameter_bytes_; }
  // Whether it is certain that nothing orders its clusters, which share at most relaxed atomics.
  bool has_independent_clusters() const { return has_independent_clusters_; }

  // Why the GPU cannot run it; empty if it can.
  virtual std::string refusal(const GpuModel& gpu) const = 0;
  // `parameters` begins with the kernel's own.
  virtual void write_hidden_parameters(const Grid& /*grid*/, std::byte* /*parameters*/) const {}
  // `local` is the first lane's local memory, and `lanes` are those that exist.
  virtual std::unique_ptr<Warp> make_warp(Block& block, int index, Lanes lanes,
                                          std::byte* local) = 0;

  const int warp_lanes;
  const MemoryModel model;

 protected:
  Kernel kernel_;
  std::vector<SharedArray> shared_arrays_;
  u32 stack_bytes_ = 0;
  u32 hidden_parameter_bytes_ = 0;
  bool has_independent_clusters_ = false;
};

}  // namespace warpsmith::sim
