#include "sim/ptx/timing/model.hpp"

#include <cmath>
#include <utility>

#include "sim/core/floating_point.hpp"
#include "sim/core/observers.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/timing/recorder.hpp"
#include "sim/timing/gpu/replay.hpp"
#include "sim/timing/summary.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

constexpr u64 kLeastSampledWaves = 4;
constexpr int kCallRegisters = 16;

const Code& entry_of(const Grid& grid) {
  return dynamic_cast<const Program&>(grid.program).entry();
}

BlockNeeds needs_of(const Grid& grid, const CodeCache& cache) {
  const Code& entry = entry_of(grid);
  int registers = cache.listing_of(entry).registers;
  if (!entry.syntax->max_block && entry.syntax->max_registers == 0) {
    for (const CallSite& call : entry.calls) {
      if (call.callee == nullptr) continue;
      registers = std::max(registers, cache.listing_of(*call.callee).registers + kCallRegisters);
    }
  }
  if (grid.registers != 0) registers = grid.registers;
  return {static_cast<int>(align_up(grid.block_size.count(), kLanes) / kLanes), registers,
          grid.shared_bytes, grid.program.stack_bytes()};
}

}  // namespace

class TimedLaunch final : public TraceReader {
 public:
  TimedLaunch(Model& model, const Grid& grid)
      : model_(model),
        settings_(*model.settings_),
        grid_(grid),
        catalog_(model.code_),
        plan_(plan_for(grid)),
        replay_(model.hardware_, model.memory_, catalog_, plan_),
        record_{catalog_, model.addresses_, Banks(model.hardware_.shared_banks)} {
    // A third each for steps, for transfers, and for what comes before any limit applies.
    record_.free_words = settings_.trace_bytes / sizeof(u32) / 3;
    record_.most_cluster_words =
        record_.free_words / std::min(replay_.wave(), grid.clusters.count());
    record_.most_warp_words =
        record_.most_cluster_words / (plan_.needs.warps * plan_.cluster_blocks);
    catalog_.function_of(entry_of(grid));
  }

  LaunchRecord& record() { return record_; }
  u64 wave() const { return replay_.wave(); }

  // It stops where whole waves are left, so that the sample ends with the grid's own ragged one.
  bool wants(u64 cluster) override {
    return settings_.sample_instructions == 0 || instructions_ < settings_.sample_instructions ||
           cluster < kLeastSampledWaves * wave() ||
           (grid_.clusters.count() - cluster) % wave() != 0;
  }

  std::unique_ptr<ClusterTrace> blank_trace() override { return replay_.spare_trace(); }

  void read(std::unique_ptr<ClusterTrace> trace) override {
    const u64 number = trace->number;
    const u64 before = std::exchange(instructions_, instructions_ + trace->instructions);
    traced_instructions_ += trace->traced_instructions;
    whole_clusters_ += trace->traced_instructions == trace->instructions;
    const double start = replay_.add(std::move(trace));
    if ((grid_.clusters.count() - 1 - number) % wave() == 0) waves_.push_back({start, before});
  }

  LaunchTiming finish(const LaunchResult& result, u64 untraced_instructions) {
    const Hardware& hardware = model_.hardware_;
    const double end = replay_.finish();
    const double rest =
        static_cast<double>(untraced_instructions) * settled_cycles_per_instruction();
    const double cycles = std::round(end - plan_.start + hardware.launch_cycles + rest);
    model_.cycle_ = std::ceil(std::max(end, replay_.now()) + hardware.launch_cycles);
    model_.addresses_.end_launch();

    LaunchTiming timing{.seconds = cycles / (hardware.clock_mhz * 1e6),
                        .cycles = std::max<u64>(1, static_cast<u64>(cycles)),
                        .blocks = grid_.size.count(),
                        .timed_blocks = whole_clusters_ * plan_.cluster_blocks,
                        .warp_instructions = result.warp_instructions,
                        .registers = plan_.needs.registers,
                        .blocks_per_sm = plan_.occupancy.blocks,
                        .occupancy_limit = plan_.occupancy.limit,
                        .loads = record_.loads,
                        .stores = record_.stores,
                        .shared_accesses = record_.shared_accesses,
                        .bank_conflicts = record_.bank_conflicts};
    replay_.report(timing);
    add_stalls(catalog_, timing);
    const double factor =
        static_cast<double>(std::max<u64>(instructions_ + untraced_instructions, 1)) /
        static_cast<double>(std::max<u64>(traced_instructions_, 1));
    scale_counts(factor, timing);
    const auto guarded_off = static_cast<u64>(static_cast<double>(record_.guarded_off) * factor);
    timing.thread_instructions =
        result.thread_instructions - std::min(result.thread_instructions, guarded_off);
    find_bound(hardware, timing);
    return timing;
  }

 private:
  // The last cluster of a wave, counting waves back from the grid's end.
  struct WaveEnd {
    double start;
    u64 instructions_before;
  };

  Replay::Plan plan_for(const Grid& grid) {
    const BlockNeeds needs = needs_of(grid, model_.code_);
    // Each SM fetches the parameters from L2.
    const double first_use =
        grid.program.kernel().parameters.empty() ? 0 : model_.hardware_.l2_latency;
    return {needs,
            find_occupancy(model_.hardware_, needs),
            static_cast<u32>(grid.cluster_size.count()),
            model_.cycle_,
            first_use,
            settings_.records_blocks,
            [this] { tell_progress(); }};
  }

  // Over the later half of the sample, when the caches have filled.
  double settled_cycles_per_instruction() const {
    if (waves_.size() < 2) return 0;
    const WaveEnd& first = waves_[(waves_.size() - 1) / 2];
    const WaveEnd& last = waves_.back();
    return (last.start - first.start) /
           static_cast<double>(
               std::max<u64>(last.instructions_before - first.instructions_before, 1));
  }

  void tell_progress() const {
    if (!settings_.on_progress) return;
    settings_.on_progress({grid_.program.kernel().name, grid_.number, replay_.finished_blocks(),
                           grid_.size.count(), static_cast<u64>(replay_.now() - plan_.start)});
  }

  Model& model_;
  const Settings& settings_;
  const Grid& grid_;
  Catalog catalog_;
  Replay::Plan plan_;
  Replay replay_;
  LaunchRecord record_;
  std::vector<WaveEnd> waves_;
  u64 instructions_ = 0;  // Of the clusters that were read.
  u64 traced_instructions_ = 0;
  u64 whole_clusters_ = 0;
};

Model::Model(std::shared_ptr<const Settings> settings)
    : settings_(std::move(settings)),
      hardware_(settings_->hardware),
      code_(hardware_,
            [](const sim::Code& code, const Hardware& hardware) {
              return compile(static_cast<const Code&>(code), hardware);
            }),
      memory_(hardware_) {}

LaunchTiming Model::run(Grid& grid, LaunchResult& result) {
  const DefaultFloatingPoint floating_point;
  TimedLaunch launch(*this, grid);
  Recorder recorder(launch.record(), launch);
  Observers both({grid.observer, &recorder});
  grid.observer = grid.observer != nullptr ? static_cast<Observer*>(&both) : &recorder;
  grid.observer_for_thread = nullptr;
  // One after another, the first block would draw all the work of a queue.
  // Nor would any find that another has changed a value before it could swap its own in.
  const Listing& listing = code_.listing_of(entry_of(grid));
  if (listing.draws_work || listing.has_swaps) grid.clusters_in_turn = launch.wave();
  run_grid(grid, result);
  recorder.flush();
  return launch.finish(result, recorder.untraced_instructions());
}

double Model::copy(const Memory& memory, const void* to, const void* from, s64 bytes) {
  const auto on_device = [&](const void* pointer) {
    BufferPtr buffer = memory.find(pointer);
    const bool is_host =
        !buffer || buffer->kind == MemoryKind::kPinned || buffer->kind == MemoryKind::kHost;
    return is_host ? nullptr : buffer;
  };
  const BufferPtr target = on_device(to);
  if (target && hardware_.copies_fill_l2) {
    memory_.preload(reinterpret_cast<u64>(to) + addresses_.shift_of(*target), bytes);
  }
  const double dram = hardware_.dram_gigabytes_per_second;
  const double gigabytes_per_second = !target           ? hardware_.host_gigabytes_per_second
                                      : from == nullptr ? dram * hardware_.dram_write_efficiency
                                      : on_device(from) ? dram * hardware_.dram_copy_efficiency / 2
                                                        : hardware_.host_gigabytes_per_second;
  return hardware_.copy_cycles / (hardware_.clock_mhz * 1e6) +
         static_cast<double>(bytes) / (gigabytes_per_second * 1e9);
}

}  // namespace warpsmith::sim::ptx::timing
