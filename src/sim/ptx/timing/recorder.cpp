#include "sim/ptx/timing/recorder.hpp"

#include <utility>

#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

WarpRecorder* recorder_of(sim::Warp& warp) {
  return static_cast<WarpRecorder*>(as_ptx(warp).tracer);
}

}  // namespace

void Recorder::on_start(Cluster& cluster) {
  has_enough_ = has_enough_ || !reader_.wants(cluster.number);
  if (has_enough_) {
    for (Block& block : cluster.blocks) {
      for (const auto& each : block.warps) {
        Warp& warp = as_ptx(*each);
        warp.tracer = nullptr;
        if (warp.observer == this) warp.observer = nullptr;
      }
    }
    return;
  }
  Running& running = running_[cluster.number];
  running.record.trace = reader_.blank_trace();
  ClusterTrace& trace = *running.record.trace;
  trace.number = cluster.number;
  trace.instructions = trace.traced_instructions = 0;
  trace.blocks.clear();
  trace.phases.clear();
  trace.warps.resize(cluster.blocks.size() * cluster.blocks[0].warps.size());
  running.warps.resize(trace.warps.size());
  const Dim3 size = cluster.grid.size;
  std::size_t w = 0;
  for (Block& block : cluster.blocks) {
    trace.blocks.push_back(block.index.x + size.x * (block.index.y + u64{size.y} * block.index.z));
    for (const auto& each : block.warps) {
      Warp& warp = as_ptx(*each);
      running.warps[w].start(launch_, running.record, warp, trace.warps[w]);
      warp.tracer = &running.warps[w++];
    }
  }
}

void Recorder::on_finish(Cluster& cluster) {
  u64 instructions = 0;
  for (const Block& block : cluster.blocks) {
    for (const auto& warp : block.warps) instructions += warp->clock;
  }
  auto running = running_.extract(cluster.number);
  if (running.empty()) {
    untraced_instructions_ += instructions;
    return;
  }
  std::unique_ptr<ClusterTrace>& trace = running.mapped().record.trace;
  trace->instructions = instructions;
  for (const WarpRecorder& warp : running.mapped().warps) {
    trace->traced_instructions += warp.traced_instructions();
  }
  hand_on(std::move(trace));
}

void Recorder::hand_on(std::unique_ptr<ClusterTrace> trace) {
  const u64 number = trace->number;
  early_.emplace(number, std::move(trace));
  for (; !early_.empty() && early_.begin()->first == next_; ++next_) {
    reader_.read(std::move(early_.extract(early_.begin()).mapped()));
  }
}

void Recorder::flush() {
  for (auto& [number, running] : running_) hand_on(std::move(running.record.trace));
  running_.clear();
}

void Recorder::on_access(const Access& access) {
  if (WarpRecorder* recorder = recorder_of(access.actor.warp)) recorder->on_access(access);
}

void Recorder::on_bulk_access(const BulkAccess& access) {
  if (WarpRecorder* recorder = recorder_of(access.actor.warp)) recorder->on_bulk_access(access);
}

void Recorder::on_arrive(const Actor& actor, const void* barrier) {
  if (WarpRecorder* recorder = recorder_of(actor.warp)) {
    recorder->on_signal(static_cast<const Instruction&>(actor.instruction), barrier);
  }
}

void Recorder::on_phase_end(Cluster& cluster, const void* barrier) {
  const auto running = running_.find(cluster.number);
  if (running == running_.end()) return;
  ClusterRecord::Barrier& known = running->second.record.barriers[barrier];
  known.ended = std::exchange(known.open, 0);
}

void Recorder::on_pass(sim::Warp& warp, Lanes /*lanes*/, const void* barrier) {
  WarpRecorder* recorder = recorder_of(warp);
  if (recorder != nullptr && barrier == &warp.block.cluster) recorder->on_cluster_pass();
}

}  // namespace warpsmith::sim::ptx::timing
