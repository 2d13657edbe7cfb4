#include "device/cuda/launch_graph.hpp"

#include <array>
#include <mutex>
#include <vector>

#include "core/error.hpp"
#include "core/log.hpp"
#include "device/cuda/context.hpp"
#include "device/cuda/launching.hpp"

namespace warpsmith::cuda {
namespace {

// With an H100, a launch takes the host 3 us, and a graph 1.5 us and 0.7 for each of its kernels.
// But a graph's first kernel cannot overlap the work before it, which costs the GPU up to 1 us.
constexpr std::size_t kFewestLaunches = 2;

class LaunchGraph final : public LaunchSeries {
 public:
  LaunchGraph(const Driver& api, Handle context) : api_(api), context_(context) {}
  ~LaunchGraph() override {
    // The driver frees a graph only once its launches have ended.
    const BesideCapture scope(context_, api_);
    if (executable_ != nullptr) api_.cuGraphExecDestroy(executable_);
    if (graph_ != nullptr) api_.cuGraphDestroy(graph_);
  }

  // Only a capture turns early starts into a graph's edges on every driver.
  void record(Device& device, std::span<const Step> steps) {
    const BesideCapture scope(context_, api_);
    Handle created = nullptr;
    api_.check(api_.cuStreamCreate(&created, kNonBlockingStream), kAction);
    const OwnedHandle stream(created, api_.cuStreamDestroy_v2);
    graph_ = capture(api_, stream.get(), [&] {
               for (const Step& step : steps) add_node(device, step, stream.get());
             }).release();
    api_.check(api_.cuGraphInstantiateWithFlags(&executable_, graph_, 0), kAction);
    api_.check(api_.cuGraphUpload(executable_, stream.get()), kAction);
  }

  bool try_launch(const Binder& arguments_of, Stream stream) override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    const CurrentContext scope(context_, api_);
    if (!lock || !claim(stream)) return false;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      ArgumentValues values = values_of(arguments_of(i));
      KernelNodeParams params = nodes_[i].params;
      params.arguments = values.data();
      api_.check(api_.cuGraphExecKernelNodeSetParams_v2(executable_, nodes_[i].handle, &params),
                 "set the arguments of a graph's kernel");
    }
    api_.check(api_.cuGraphLaunch(executable_, stream), "launch a graph");
    return true;
  }

 private:
  static constexpr std::string_view kAction = "join launches in a graph";

  struct Node {
    Handle handle;
    KernelNodeParams params;
  };

  void add_node(Device& device, const Step& step, Handle stream) {
    // The driver knows each parameter's size, and copies that much.
    static constexpr std::array<std::byte, kMaxParameterBytes> kBlank{};
    std::array<KernelArgument, kMaxKernelArguments> blanks;
    blanks.fill({kBlank.data(), 0, false});
    device.launch(*step.kernel, step.shape, blanks, stream);

    int status = 0;
    const Handle* last = nullptr;
    const void* edges = nullptr;
    std::size_t count = 0;
    api_.check(
        api_.cuStreamGetCaptureInfo_v3(stream, &status, nullptr, nullptr, &last, &edges, &count),
        kAction);
    if (count != 1) throw unavailable("cannot {}: a launch left {} nodes", kAction, count);
    const LaunchShape& shape = step.shape;
    nodes_.push_back({*last,
                      {.function = static_cast<const CudaKernel&>(*step.kernel).function,
                       .grid = {shape.grid.x, shape.grid.y, shape.grid.z},
                       .block = {shape.block.x, shape.block.y, shape.block.z},
                       .shared_bytes = shape.shared_bytes}});
  }

  // A graph's launches wait for each other, whatever their streams, so it keeps to its first one.
  bool claim(Stream stream) {
    const bool is_one_stream = reinterpret_cast<std::uintptr_t>(stream) != kPerThreadStream;
    if (!is_one_stream || stream_.value_or(stream) != stream) return false;
    int capturing = 0;
    if (api_.cuStreamIsCapturing(stream, &capturing) != 0 || capturing != 0) return false;
    stream_ = stream;
    return true;
  }

  const Driver& api_;
  Handle context_;
  Handle graph_ = nullptr;  // It names the nodes, so it must live as long as the executable.
  Handle executable_ = nullptr;
  std::vector<Node> nodes_;
  std::mutex mutex_;
  std::optional<Stream> stream_;
};

}  // namespace

std::unique_ptr<LaunchSeries> make_launch_graph(Device& device, const Driver& api, Handle context,
                                                std::span<const LaunchSeries::Step> steps) {
  if (steps.size() < kFewestLaunches || api.cuStreamGetCaptureInfo_v3 == nullptr) return nullptr;
  try {
    auto graph = std::make_unique<LaunchGraph>(api, context);
    graph->record(device, steps);
    return graph;
  } catch (const Error& error) {
    log(LogLevel::kInfo, "launching one by one: {}", error.what());
    return nullptr;
  }
}

}  // namespace warpsmith::cuda
