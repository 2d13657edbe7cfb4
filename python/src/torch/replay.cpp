#include "torch/replay.hpp"

#include <algorithm>

#include "api/signature.hpp"
#include "without_gil.hpp"

namespace warpsmith::python::aten {

Replay::Replay(std::optional<int> gpu, std::vector<TensorDesc> news, std::vector<Launch> launches,
               std::vector<std::size_t> written, std::vector<Slot> results)
    : gpu_(gpu),
      news_(std::move(news)),
      launches_(std::move(launches)),
      written_(std::move(written)),
      results_(std::move(results)) {
  for (const auto& [on_device, operands] : launches_) {
    workspace_bytes_ = std::max(workspace_bytes_, on_device.plan.workspace_bytes());
  }
  // PyTorch's allocator reuses this memory only in stream order, and knows of graphs.
  if (workspace_bytes_ > 0) news_.push_back({DataType::kUint8, {workspace_bytes_}, {1}});
  for (const TensorDesc& desc : news_) type_codes_.push_back(abi().type_code(desc.dtype));
}

bool Replay::run(const Arguments& arguments, std::span<OwnedTensor> results) const {
  const Abi& torch = abi();
  const std::size_t given = arguments.size();
  std::array<void*, kMostSlots> data;
  for (std::size_t slot = 0; slot < given; ++slot) data[slot] = arguments.data(slot);
  for (const std::size_t slot : written_) {
    if (torch.mutable_data(arguments.tensor(slot), &data[slot]) != 0) return false;
  }
  std::array<OwnedTensor, kMostSlots> made;
  for (std::size_t i = 0; i < news_.size(); ++i) {
    const TensorDesc& desc = news_[i];
    TensorHandle tensor = nullptr;
    if (torch.empty_strided(std::ssize(desc.shape), desc.shape.data(), desc.strides.data(),
                            type_codes_[i], gpu_ ? torch.cuda_code() : torch.cpu_code(),
                            gpu_.value_or(-1), &tensor) != 0) {
      return false;
    }
    made.at(given + i).reset(tensor);
    torch.mutable_data(tensor, &data[given + i]);
  }

  void* const workspace = workspace_bytes_ > 0 ? data[given + news_.size() - 1] : nullptr;
  if (gpu_) {
    launch_all(data, workspace);
  } else {
    // The simulator takes locks and time, so forks, exits and Ctrl-C must know of it.
    const nanobind::gil_scoped_acquire held;
    const WithoutGil released;
    launch_all(data, workspace);
  }

  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (const Slot slot = results_[i]) results[i] = std::move(made[*slot]);
  }
  return true;
}

void Replay::launch_all(std::span<void* const> slots, void* workspace) const {
  Stream stream = nullptr;
  if (gpu_) abi().current_cuda_stream(*gpu_, &stream);
  for (const auto& [on_device, operands] : launches_) {
    Signature::Pointers pointers;
    std::ranges::transform(operands, pointers.begin(),
                           [&](Slot slot) { return slot ? slots[*slot] : nullptr; });
    on_device.plan.run({pointers.data(), operands.size()}, workspace, workspace_bytes_, stream);
    if (!gpu_) on_device.context.synchronize();
  }
}

}  // namespace warpsmith::python::aten
