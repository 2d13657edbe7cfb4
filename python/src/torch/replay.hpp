#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "plan.hpp"
#include "torch/arguments.hpp"

namespace warpsmith::python::aten {

// A row of the report's count of calls.
struct Tally {
  std::shared_ptr<std::atomic<std::int64_t>> calls = std::make_shared<std::atomic<std::int64_t>>();
};

// What answers one signature of an operator with no Python: new tensors, and then launches. A slot
// counts the operator's arguments, and then the new tensors.
class Replay {
 public:
  using Slot = std::optional<std::size_t>;
  using Launch = std::pair<PlanOnDevice, std::vector<Slot>>;

  // With no `gpu`, the tensors are on the CPU.
  Replay(std::optional<int> gpu, std::vector<TensorDesc> news, std::vector<Launch> launches,
         std::vector<std::size_t> written, std::vector<Slot> results);

  // False, with nothing done, if PyTorch has no memory for it.
  bool run(const Arguments& arguments, std::span<OwnedTensor> results) const;

 private:
  static constexpr std::size_t kMostSlots = 48;

  void launch_all(std::span<void* const> slots, void* workspace) const;

  std::optional<int> gpu_;
  std::vector<TensorDesc> news_;  // The last is the workspace, if one is needed.
  std::vector<std::int32_t> type_codes_;
  std::vector<Launch> launches_;
  std::vector<std::size_t> written_;
  std::vector<Slot> results_;
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace warpsmith::python::aten
