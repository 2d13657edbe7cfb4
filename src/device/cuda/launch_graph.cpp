#include "device/cuda/launch_graph.hpp"

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "core/error.hpp"
#include "core/log.hpp"
#include "device/cuda/context.hpp"
#include "device/cuda/kernel_chain.hpp"

namespace warpsmith::cuda {
namespace {

// With an H100, a launch takes the host 3 us, and a graph 1.5 us and 0.7 for each of its kernels.
// But a graph's first kernel cannot overlap the work before it, which costs the GPU up to 1 us.
constexpr std::size_t kFewestLaunches = 2;
// Each takes 62 KB of the GPU's memory, and a program whose sizes change may keep many plans.
constexpr std::size_t kMostLiveLaunches = 4096;
std::atomic<std::size_t> live_launches = 0;

class LaunchGraph final : public LaunchSeries {
 public:
  LaunchGraph(Device& device, const Driver& api, PrimaryContext& context,
              std::span<const GraphStep> steps)
      : device_(device), api_(api), context_(context), built_in_(context.current()) {
    // The driver knows each parameter's size, and copies that much.
    static constexpr std::array<std::byte, kMaxParameterBytes> kBlank{};
    std::array<KernelArgument, kMaxKernelArguments> blanks;
    blanks.fill({kBlank.data(), 0, false});

    const BesideCapture scope(built_in_.handle, api_);
    auto chain = std::make_unique<KernelChain>(api_);
    for (const auto& [function, shape] : steps) chain->append(function, shape, blanks);
    chain->instantiate(make_stream(api_).get());
    chain_ = std::move(chain);
    live_launches += chain_->size();
  }

  ~LaunchGraph() override {
    live_launches -= chain_->size();
    if (was_reset()) chain_->abandon();
    // The driver frees a graph only once its launches have ended.
    const BesideCapture scope(context_.current().handle, api_);
    chain_.reset();
  }

  bool try_launch(const Binder& arguments_of, Stream stream) override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || was_reset() || !claim(stream)) return false;
    const CurrentContext scope(built_in_.handle, api_);
    for (std::size_t i = 0; i < chain_->size(); ++i) chain_->set_arguments(i, arguments_of(i));
    chain_->launch(stream);
    return true;
  }

 private:
  bool was_reset() const { return context_.current().generation != built_in_.generation; }

  // A graph's launches wait for each other, whatever their streams, so it keeps to its first one.
  bool claim(Stream stream) {
    const bool is_one_stream = reinterpret_cast<std::uintptr_t>(stream) != kPerThreadStream;
    if (!is_one_stream || stream_.value_or(stream) != stream || device_.is_capturing(stream)) {
      return false;
    }
    stream_ = stream;
    return true;
  }

  Device& device_;
  const Driver& api_;
  PrimaryContext& context_;
  PrimaryContext::State built_in_;
  std::unique_ptr<KernelChain> chain_;
  std::mutex mutex_;
  std::optional<Stream> stream_;
};

}  // namespace

std::unique_ptr<LaunchSeries> make_launch_graph(Device& device, const Driver& api,
                                                PrimaryContext& context,
                                                std::span<const GraphStep> steps) {
  if (steps.size() < kFewestLaunches || !KernelChain::has_early_starts(api)) return nullptr;
  if (live_launches + steps.size() > kMostLiveLaunches) return nullptr;
  try {
    return std::make_unique<LaunchGraph>(device, api, context, steps);
  } catch (const Error& error) {
    log(LogLevel::kInfo, "launching one by one: {}", error.what());
    return nullptr;
  }
}

}  // namespace warpsmith::cuda
