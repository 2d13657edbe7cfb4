#include "sim/timing/gpu/replay.hpp"

#include <cmath>

namespace warpsmith::sim::timing {
namespace {

// Shorter than anything takes to get from one SM to another.
constexpr double kWindowCycles = 64;
constexpr u64 kWindowsPerProgress = 64;

void accumulate(CacheCounts& total, const CacheCounts& part) {
  total.hits += part.hits;
  total.pending_hits += part.pending_hits;
  total.misses += part.misses;
  total.sector_misses += part.sector_misses;
}

}  // namespace

Replay::Replay(const Hardware& hardware, MemorySystem& memory, const Catalog& catalog,
               const Plan& plan)
    : hardware_(hardware),
      plan_(plan),
      surroundings_{hardware, memory, catalog},
      sms_(hardware.sm_count),
      now_(plan.start),
      end_(plan.start) {
  // A cluster that is too big for the GPU has it to itself.
  int& slots = plan_.occupancy.blocks;
  slots = std::max<int>(slots, (plan.cluster_blocks + hardware.sm_count - 1) / hardware.sm_count);
  blocks_.resize(sms_.size() * slots);
  form_groups();
  memory.start_launch(now_);
  memory.start_window(now_);
}

void Replay::form_groups() {
  const auto size = static_cast<int>(plan_.cluster_blocks);
  const int count =
      size == 1 ? 1 : std::max(1, hardware_.sm_count / std::max(hardware_.sms_per_group, size));
  groups_.resize(count);
  std::vector<int> members(count);
  // SMs come in pairs.
  for (int sm = 0; sm < hardware_.sm_count; ++sm) ++members[group_of_.emplace_back(sm / 2 % count)];
  if (std::ranges::min(members) < size) {
    groups_.resize(1);
    std::ranges::fill(group_of_, 0);
    shares_sms_ = hardware_.sm_count < size;
  }
  for (int slot = 0; slot < plan_.occupancy.blocks; ++slot) {
    for (int sm = 0; sm < hardware_.sm_count; ++sm)
      groups_[group_of_[sm]].push_back({sm, slot, now_ + plan_.delay});
  }
  for (const Group& group : groups_) wave_ += group.size() / size;
}

std::vector<Replay::Vacancy> Replay::take_places() {
  std::vector<Vacancy> places;
  for (std::size_t tried = 0; tried < groups_.size(); ++tried) {
    Group& group = groups_[next_group_];
    next_group_ = (next_group_ + 1) % groups_.size();
    if (group.size() < plan_.cluster_blocks) continue;
    for (auto at = group.begin(); at != group.end() && places.size() < plan_.cluster_blocks;) {
      if (shares_sms_ || std::ranges::find(places, at->sm, &Vacancy::sm) == places.end()) {
        places.push_back(*at);
        at = group.erase(at);
      } else {
        ++at;
      }
    }
    if (places.size() == plan_.cluster_blocks) break;
    group.insert(group.begin(), places.begin(), places.end());
    places.clear();
  }
  return places;
}

Multiprocessor& Replay::sm_at(int number) {
  if (!sms_[number]) {
    sms_[number] =
        std::make_unique<Multiprocessor>(surroundings_, number, plan_.occupancy.l1_bytes);
    used_sms_.push_back(sms_[number].get());
  }
  return *sms_[number];
}

double Replay::add(std::unique_ptr<ClusterTrace> trace) {
  std::vector<Vacancy> places;
  while ((places = take_places()).empty()) run_window();
  const double room = std::ranges::max(places, {}, &Vacancy::since).since;
  const double start = dispatcher_.serve(room, hardware_.block_interval * plan_.cluster_blocks);
  const ClusterTrace& known = *trace;
  ClusterState& cluster =
      clusters_
          .emplace(known.number,
                   ClusterState{std::move(trace), Phases(known.phases), places.size()})
          .first->second;
  const std::size_t warps = plan_.needs.warps;
  const u32 local_lines = (plan_.needs.local_bytes + 3) / 4;
  for (std::size_t rank = 0; rank < places.size(); ++rank) {
    const std::size_t place = places[rank].sm * plan_.occupancy.blocks + places[rank].slot;
    BlockState& block = blocks_[place];
    block.slot = places[rank].slot;
    block.cluster = &cluster;
    block.index = known.blocks[rank];
    sm_at(places[rank].sm).start(block, std::span(known.warps).subspan(rank * warps, warps), start);
    for (std::size_t w = 0; w < warps; ++w) {
      block.warps[w].local_line =
          kFirstLocalLine + (place * warps + w) * local_lines % (kLineCount - kFirstLocalLine);
    }
  }
  return start;
}

void Replay::run_window() {
  double next = kNever;
  for (const Multiprocessor* sm : used_sms_) next = std::min(next, sm->next_event());
  if (next == kNever) {
    // They wait for what comes only in the interpreter's order, as from a block that has no place
    // yet. The kernel did end, so they go on.
    for (Multiprocessor* sm : used_sms_) sm->wake_all(now_);
    return;
  }
  next = std::max(next, now_);
  surroundings_.memory.start_window(next);
  now_ = next + kWindowCycles;
  for (Multiprocessor* sm : used_sms_) {
    if (sm->next_event() < now_) sm->run(now_);
  }
  std::vector<BlockState*>& finished = surroundings_.finished;
  std::ranges::stable_sort(finished, {}, &BlockState::end);
  for (BlockState* block : finished) retire(*block);
  finished.clear();
  if (windows_++ % kWindowsPerProgress == 0) plan_.on_progress();
}

void Replay::retire(BlockState& block) {
  ClusterState& cluster = *block.cluster;
  const ClusterTrace& trace = *cluster.trace;
  if (trace.traced_instructions < trace.instructions) {
    block.end = block.start + (block.end - block.start) * static_cast<double>(trace.instructions) /
                                  static_cast<double>(std::max<u64>(trace.traced_instructions, 1));
  }
  const int sm = block.sm->number();
  groups_[group_of_[sm]].push_back({sm, block.slot, block.end + hardware_.block_turnaround});
  end_ = std::max(end_, block.end);
  ++finished_blocks_;
  if (plan_.records_blocks) {
    const auto cycle = [&](double time) {
      return static_cast<u64>(std::llround(time - plan_.start + hardware_.launch_cycles));
    };
    spans_.push_back({block.index, sm, block.slot, cycle(block.start), cycle(block.end)});
  }
  if (--cluster.live_blocks > 0) return;
  spare_traces_.push_back(std::move(cluster.trace));
  clusters_.erase(spare_traces_.back()->number);
}

double Replay::finish() {
  while (!clusters_.empty()) run_window();
  return std::max(end_, surroundings_.memory.last_write());
}

std::unique_ptr<ClusterTrace> Replay::spare_trace() {
  if (spare_traces_.empty()) return std::make_unique<ClusterTrace>();
  std::unique_ptr<ClusterTrace> trace = std::move(spare_traces_.back());
  spare_traces_.pop_back();
  return trace;
}

void Replay::report(LaunchTiming& timing) {
  surroundings_.memory.report(timing);
  const double sms = hardware_.sm_count;
  const double schedulers = sms * hardware_.schedulers;
  std::array<double, kUnits> busy{};
  const auto of = [&](Bound bound) -> double& { return busy[static_cast<int>(bound)]; };
  double warp_cycles = 0;
  double active_cycles = 0;
  for (const Multiprocessor* sm : used_sms_) {
    const Activity& activity = sm->activity();
    const LoadStoreUnit& unit = sm->load_store_unit();
    const auto pipe = [&](Pipe which) {
      return activity.pipe_cycles[static_cast<int>(which)] / schedulers;
    };
    timing.machine_instructions += activity.issued;
    of(Bound::kIssue) += static_cast<double>(activity.issued) / schedulers;
    of(Bound::kFp32) += pipe(Pipe::kFp32);
    of(Bound::kInteger) += std::max(pipe(Pipe::kInteger), pipe(Pipe::kMultiply));
    of(Bound::kFp16) += pipe(Pipe::kFp16);
    of(Bound::kFp64) += pipe(Pipe::kFp64);
    of(Bound::kSpecial) += pipe(Pipe::kSpecial);
    of(Bound::kTensorCore) += pipe(Pipe::kTensor);
    of(Bound::kSharedAndL1) += unit.busy() / sms;
    of(Bound::kL2) += unit.port_busy() / sms;
    of(Bound::kBlockStarts) += activity.start_cycles / sms;
    accumulate(timing.l1_reads, unit.reads);
    accumulate(timing.l1_writes, unit.writes);
    warp_cycles += activity.warp_cycles;
    active_cycles += activity.cycles;
  }
  of(Bound::kBlockStarts) = std::max(of(Bound::kBlockStarts), dispatcher_.busy);
  for (std::size_t unit = 0; unit < kUnits; ++unit) {
    timing.utilization[unit] = std::max(timing.utilization[unit], busy[unit]);
  }
  const double warp_slots = std::max(1.0, hardware_.threads_per_sm / double{kLanes});
  timing.occupancy = std::min(1.0, warp_cycles / std::max(active_cycles, 1.0) / warp_slots);
  timing.block_spans = std::move(spans_);
}

}  // namespace warpsmith::sim::timing
