#include "sim/ptx/timing/warp_recorder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sim/core/simd.hpp"
#include "sim/ptx/timing/slow_paths.hpp"

namespace warpsmith::sim::ptx::timing {
namespace {

// Contended swaps take quadratic time here as on a GPU, so past this many each warp runs on.
constexpr u64 kMostTurnsGiven = 1 << 20;
// Once L2 is crowded, the oldest warps get their tries in and the others wait.
constexpr u32 kMostRetryingWarps = 1024;

u32 total_sectors(std::span<const Touch> touches) {
  u32 count = 0;
  for (const Touch touch : touches) count += std::popcount(sectors_of(touch));
  return count;
}

}  // namespace

void WarpRecorder::start(LaunchRecord& launch, ClusterRecord& cluster, Warp& warp,
                         WarpTrace& trace) {
  *this = {};
  launch_ = &launch;
  cluster_ = &cluster;
  warp_ = &warp;
  trace_ = &trace;
  trace.steps.clear();
  trace.transfers.clear();
  trace.signals.clear();
}

u64 WarpRecorder::traced_instructions() const { return filled_at_.value_or(warp_->clock); }

void WarpRecorder::enter(const Code& code) {
  const Catalog::Function& function = launch_->catalog.function_of(code);
  code_ = &code;
  listing_ = function.listing;
  first_stretch_ = function.first_stretch;
  may_give_way = listing_->has_swaps;
  stretch_ = kNone;
  spin_ = {};
}

void WarpRecorder::open(u32 stretch, u32 lanes) {
  std::vector<u32>& steps = trace_->steps;
  const bool has_its_share = steps.size() > launch_->most_warp_words ||
                             cluster_->transfer_words > launch_->most_cluster_words;
  if (has_its_share && launch_->words > launch_->free_words) {
    filled_at_ = warp_->clock;
    stretch_ = kNone;
    return;
  }
  const Stretch& known = listing_->stretches[stretch];
  if (known.loop != spin_.loop) spin_ = {};
  if (known.loop != swapping_loop_) swapping_loop_ = kNone;
  stretch_ = stretch;
  visit_ = steps.size();
  effects_before_visit_ = effects_;
  launch_->words += known.words;
  steps.resize(visit_ + known.words);
  const u32 before = std::exchange(lanes_, lanes);
  steps[visit_] = (first_stretch_ + stretch) | (before != lanes && before != 0 ? kOtherLanes : 0);
}

void WarpRecorder::on_step(const Instruction& instruction, u32 lanes) {
  if (filled_at_) return;
  if (warp_->frame->code != code_) enter(*warp_->frame->code);
  const auto index = static_cast<u32>(&instruction - code_->instructions.data());
  const u32 stretch = listing_->stretch_of[index];
  // An instruction that had to wait is tried again.
  const bool is_repeat = &instruction == std::exchange(last_, &instruction);
  if (stretch != stretch_ ||
      (index == listing_->stretches[stretch].first_instruction && !is_repeat)) {
    open(stretch, lanes);
  }
  const u32 idle = lanes & ~warp_->active;
  // The interpreter counts no instruction for lanes that it parks past one.
  if (idle != 0 && (idle == lanes || instruction.flow <= Flow::kBranch)) {
    launch_->guarded_off += std::popcount(idle) * instruction.statements;
  }
}

// On a GPU, every other warp may change the value between a warp's read and its swap.
bool WarpRecorder::gives_way(const Instruction& instruction) {
  if (std::exchange(is_retrying_, false)) --launch_->retrying_warps;
  if (has_given_way_ || warp_->frame->code != code_ || launch_->turns_given >= kMostTurnsGiven)
    return false;
  const auto index = static_cast<u32>(&instruction - code_->instructions.data());
  const Stretch& stretch = listing_->stretches[listing_->stretch_of[index]];
  if (!stretch.has_swap || index != stretch.first_instruction) return false;
  if (swapping_loop_ == stretch.loop) {
    if (launch_->retrying_warps == kMostRetryingWarps) return false;
    ++launch_->retrying_warps;
    is_retrying_ = true;
  }
  ++launch_->turns_given;
  return has_given_way_ = true;
}

void WarpRecorder::on_division(const Instruction& instruction) {
  const TracePlace* place = place_of(instruction);
  if (place == nullptr || place->action != Action::kSlowPath) return;
  word(*place, kFootprint) = std::bit_cast<u32>(find_slow_path(*warp_, instruction));
}

const TracePlace* WarpRecorder::place_of(const sim::Instruction& instruction) const {
  if (stretch_ == kNone || warp_->frame->code != code_) return nullptr;
  const TracePlace& place = listing_->places[instruction.statement];
  return place.stretch == stretch_ ? &place : nullptr;
}

void WarpRecorder::on_signal(const Instruction& instruction, const void* barrier) {
  const TracePlace* place = place_of(instruction);
  if (place == nullptr || trace_words(place->action, place->traits) <= kSignals) return;
  ++effects_;
  std::vector<u32>& phases = cluster_->trace->phases;
  u32& phase = cluster_->barriers[barrier].open;
  if (phase == 0) {
    phases.push_back(0);
    phase = phases.size();
  }
  u32& head = word(*place, kSignals);
  if (head != 0 && trace_->signals[head - 1].phase == phase) return;
  const bool is_mbarrier = place->action != Action::kBarrier && instruction.flow == Flow::kPlain &&
                           !place->traits.on_cluster;
  const u64 offset = reinterpret_cast<u64>(barrier) - reinterpret_cast<u64>(warp_->shared);
  ++phases[phase - 1];
  trace_->signals.push_back({phase, is_mbarrier && offset >= warp_->grid().shared_bytes, head});
  head = trace_->signals.size();
}

void WarpRecorder::on_phase_seen(const Instruction& instruction, const void* barrier) {
  const TracePlace* place = place_of(instruction);
  if (place == nullptr || place->action != Action::kWait) return;
  drop_vain_poll(instruction, reinterpret_cast<u64>(barrier));
  spin_ = {};
  word(*place, kFootprint) = cluster_->barriers[barrier].ended;
}

void WarpRecorder::on_cluster_pass() {
  if (last_ != nullptr) on_phase_seen(*last_, &warp_->block.cluster);
}

// How often a warp polls is an accident of the order in which the interpreter runs warps. Only its
// last try is kept, which the replay holds back until there is something to see.
bool WarpRecorder::drop_vain_poll(const Instruction& instruction, u64 address) {
  if (spin_.instruction != &instruction || spin_.address != address || spin_.effects != effects_) {
    return false;
  }
  std::vector<u32>& steps = trace_->steps;
  steps.erase(steps.begin() + static_cast<s64>(spin_.visit),
              steps.begin() + static_cast<s64>(visit_));
  visit_ = spin_.visit;
  return true;
}

void WarpRecorder::on_poll(const Instruction& instruction, const void* host) {
  const TracePlace* place = place_of(instruction);
  if (place == nullptr || !place->traits.may_spin) return;
  const auto address = reinterpret_cast<u64>(host);
  if (place->action == Action::kWait) drop_vain_poll(instruction, address);
  if (place->action == Action::kAtomic && word(*place, kWrittenFlag) != 0) {
    --written_flag_->writes;
    word(*place, kWrittenFlag) = 0;
  }
  spin_ = {&instruction, address, visit_, listing_->stretches[stretch_].loop,
           effects_before_visit_};
}

void WarpRecorder::on_sleep(const Instruction& instruction, u32 nanoseconds) {
  if (const TracePlace* place = place_of(instruction)) word(*place, kFootprint) = nanoseconds;
}

void WarpRecorder::note_flag(const Access& access, const TracePlace& place, bool has_spun) {
  FlagRecords& flags = access.target.space == Space::kShared ? cluster_->flags : launch_->flags;
  FlagRecord& flag = flags[access.host[first_lane(access.actor.lanes)]];
  if (flag.number == 0) flag.number = ++launch_->flag_count;
  if (place.traits.may_spin) {
    // A reader that came late may have been content with an earlier store than the last.
    word(place, kAwaitedFlag) = flag.number;
    word(place, kAwaitedWrites) =
        has_spun || flag.is_atomic ? flag.writes : std::min(flag.writes, 1U);
  }
  if (access.kind == AccessKind::kRead) return;
  word(place, kWrittenFlag) = flag.number;
  ++flag.writes;
  flag.is_atomic |= access.kind == AccessKind::kAtomic;
  written_flag_ = &flag;
}

void WarpRecorder::on_access(const Access& access) {
  const auto& instruction = static_cast<const Instruction&>(access.actor.instruction);
  const u32 lanes = access.actor.lanes;
  const bool is_shared = access.target.space == Space::kShared;
  u64& count = is_shared                          ? launch_->shared_accesses
               : access.kind == AccessKind::kRead ? launch_->loads
                                                  : launch_->stores;
  if (instruction.space != Space::kParam) count += std::popcount(lanes);
  const TracePlace* place = place_of(instruction);
  if (place == nullptr || (is_shared && place->action == Action::kAsyncCopy)) return;
  if (place->traits.draws_work) warp_->yield_soon();
  if (place->traits.swaps) {
    has_given_way_ = false;
    swapping_loop_ = listing_->stretches[stretch_].loop;
  }
  if (place->action == Action::kConstantLoad) {
    const u64 first = access.host[first_lane(lanes)] + shift_of(*access.target.region);
    word(*place, kFootprint) = std::bit_cast<u32>(ConstantRead{
        count_distinct({access.host, lanes, access.bytes}), static_cast<u32>(first / kLineBytes)});
    return;
  }
  if (word(*place, kFootprint) == 0) {
    const bool has_spun =
        place->traits.may_spin && drop_vain_poll(instruction, access.host[first_lane(lanes)]);
    if (!place->traits.may_spin && access.kind != AccessKind::kRead) ++effects_;
    if (place->traits.may_spin) spin_ = {};
    if (place->traits.has_flag) note_flag(access, *place, has_spun);
  }
  is_shared ? note_shared(access, *place) : note_lines(access, *place);
}

void WarpRecorder::note_shared(const Access& access, const TracePlace& place) {
  u32& known = word(place, kFootprint);
  auto footprint = std::bit_cast<Footprint>(known);
  if (known != 0 && !footprint.is_shared) return;
  const LaneAddresses lanes{access.host, static_cast<u32>(access.actor.lanes),
                            std::max<u32>(access.bytes, place.merged_bytes)};
  Banks& banks = launch_->banks;
  const bool is_whole = lanes.lanes == warp_->active || !std::has_single_bit(lanes.lanes);
  if (is_whole) {
    const bool takes_turns = access.kind == AccessKind::kAtomic && !place.traits.aggregates;
    const BankPasses counted = banks.count(lanes, takes_turns, access.actor.instruction.statement);
    footprint.value += counted.passes;
    launch_->bank_conflicts += counted.passes - counted.least;
  } else {
    if (known == 0) banks.start_pieces();
    footprint.value = banks.add_piece(lanes).passes;
  }
  footprint.is_shared = 1;
  footprint.is_remote |= access.target.block != &warp_->block;
  known = std::bit_cast<u32>(footprint);
  if (place.traits.retries) {
    auto update = std::bit_cast<RetriedUpdate>(known);
    const u64 address = access.host[first_lane(lanes.lanes)];
    update.word = (address - reinterpret_cast<u64>(access.target.block->shared())) / sizeof(u32);
    known = std::bit_cast<u32>(update);
  }
}

template <class Add>
void WarpRecorder::extend_transfer(const TracePlace& place, const Add& add) {
  std::vector<u32>& transfers = trace_->transfers;
  const std::size_t size_before = transfers.size();
  u32& known = word(place, kFootprint);
  const auto footprint = std::bit_cast<Footprint>(known);
  const u32 width = place.action == Action::kAtomic ? 2 : 1;
  std::size_t header = footprint.value - 1;
  Transfer transfer{};
  const bool exists = known != 0 && !footprint.is_shared;
  if (exists) {
    transfer = read_as<Transfer>(&transfers[header]);
    if (header + kTransferWords + transfer.touches * width != size_before) return;
  } else {
    header = size_before;
    transfers.resize(header + kTransferWords);
    known = std::bit_cast<u32>(Footprint{0, 0, static_cast<u32>(header + 1)});
  }
  add(transfer, header + kTransferWords);
  transfer.touches = (transfers.size() - header - kTransferWords) / width;
  std::memcpy(&transfers[header], &transfer, sizeof(transfer));
  cluster_->transfer_words += transfers.size() - size_before;
  launch_->words += transfers.size() - size_before;
}

u64 WarpRecorder::shift_of(const Region& region) {
  if (&region != std::exchange(region_, &region)) {
    shift_ = launch_->addresses.shift_of(*region.allocation);
  }
  return shift_;
}

void WarpRecorder::note_lines(const Access& access, const TracePlace& place) {
  std::vector<u32>& touches = trace_->transfers;
  const LaneAddresses lanes{access.host, static_cast<u32>(access.actor.lanes),
                            std::max<u32>(access.bytes, place.merged_bytes)};
  extend_transfer(place, [&](Transfer& transfer, std::size_t first) {
    transfer.bytes += std::popcount(lanes.lanes) * lanes.bytes;
    transfer.is_local = access.target.space == Space::kLocal;
    if (place.action == Action::kAtomic) {
      if (transfer.is_local) return;
      return add_atomic_lanes(touches, lanes, shift_of(*access.target.region),
                              place.traits.aggregates);
    }
    if (transfer.is_local) {
      // The same word of every lane's local memory is in one line.
      for (const int lane : each_lane(lanes.lanes)) {
        const u64 offset = lanes.host[lane] - reinterpret_cast<u64>(warp_->local) -
                           u64{warp_->local_stride} * lane;
        for (u64 w = offset / 4; w * 4 < offset + lanes.bytes; ++w) {
          add_touch(touches, first, w * kLineBytes + 4 * lane);
        }
      }
    } else {
      add_lanes(touches, first, lanes, shift_of(*access.target.region));
      // L1's data is in the same banks as shared memory.
      if (touches.size() - first > 1 && !place.traits.in_pieces &&
          place.action != Action::kAsyncCopy) {
        const BankPasses counted =
            launch_->banks.count(lanes, false, access.actor.instruction.statement);
        transfer.passes = place.traits.is_fragment         ? transfer.passes + counted.passes
                          : counted.passes > counted.least ? counted.passes
                                                           : 0;
      }
    }
    if (access.kind != AccessKind::kWrite) return;
    transfer.is_partial =
        transfer.bytes < kSectorBytes * total_sectors(std::span(touches).subspan(first));
  });
}

void WarpRecorder::on_bulk_access(const BulkAccess& access) {
  const TracePlace* place = place_of(access.actor.instruction);
  if (place == nullptr || place->action != Action::kBulkCopy) return;
  // The other blocks get the same data.
  if (place->traits.multicasts && word(*place, kSignals) != 0) return;
  ++effects_;
  extend_transfer(*place, [&](Transfer& transfer, std::size_t first) {
    if (access.target.space == Space::kShared) {
      transfer.bytes += access.ranges[0].bytes;
      return;
    }
    transfer.is_store = access.kind != AccessKind::kRead;
    const u64 shift = shift_of(*access.target.region);
    for (const HostRange& range : access.ranges) {
      transfer.passes += (range.bytes + kLineBytes - 1) / kLineBytes;
      add_range(trace_->transfers, first, range.address + shift, range.bytes);
    }
  });
}

}  // namespace warpsmith::sim::ptx::timing
