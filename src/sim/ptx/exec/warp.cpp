// The interpreter's loop, and the paths that divergent lanes take through it.
#include "sim/ptx/exec/warp.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "sim/core/simd.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/exec/undefined_values.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr int kSliceFuel = 2048;  // Backward branches.
constexpr int kPollFuel = kSliceFuel / 4;
// How many slices a path may loop while other lanes wait for it to join them.
constexpr int kPatience = 64;
constexpr int kMaxCallDepth = 4096;

template <class T>
void run_and_restore(Warp& warp, const Instruction& instruction) {
  T* result = warp.values<T>(instruction.op[0]);
  alignas(64) T before[kLanes];
  std::memcpy(before, result, sizeof(before));
  instruction.run(warp, instruction);
  blend(result, before, ~warp.active);
}

// The baseline has no instruction for it, and its library call is slow.
inline u32 count_lanes(u32 lanes) { return lanes == kAllLanes ? kLanes : std::popcount(lanes); }

const Handler kRestoringWords = vectorized<run_and_restore<u32>>();
const Handler kRestoringDoubles = vectorized<run_and_restore<u64>>();

}  // namespace

Warp::Warp(Program& program, Block& block, int index, Lanes lanes, std::byte* local)
    : sim::Warp(block, index, lanes, local),
      program(program),
      follows_values(observer != nullptr && grid().options.checks.uninitialized) {
  const Dim3 size = grid().block_size;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 thread = index * kLanes + lane;
    fixed_.thread_index[0][lane] = thread % size.x;
    fixed_.thread_index[1][lane] = thread / size.x % size.y;
    fixed_.thread_index[2][lane] = thread / size.x / size.y;
    fixed_.shared_window[lane] = block.rank << kRankShift;
    fixed_.generic_shared_window[lane] = kSharedWindow + fixed_.shared_window[lane];
    fixed_.parameters[lane] = grid().parameters;
  }
}

Warp::~Warp() = default;

// Inlined, so that the path is made where it will stay: copying one that was just made stalls.
[[gnu::always_inline]] inline void Warp::park(const Path& path) {
  for (Path& other : paths_) {
    if (other.next == path.next && other.frame == path.frame && other.wait == path.wait) {
      other.lanes |= path.lanes;
      other.deferred |= path.deferred;
      return;
    }
  }
  paths_.emplace_back() = path;
}

void Warp::restart() {
  undefined_.reset();
  banks_[kWarpBank] = reinterpret_cast<std::uintptr_t>(&fixed_) - kWarpBank;
  live = existing;
  clock = slept = 0;
  cluster_arrived = 0;
  carry = wgmma_groups = 0;
  impatience_ = 0;
  poll_ = {};
  const Code& entry = program.entry();
  const auto lanes = static_cast<u32>(live);
  paths_.clear();
  park({entry.instructions.data(), &new_frame(entry, lanes, nullptr), lanes});
}

void Warp::enter(Frame& entered) {
  frame = &entered;
  code = entered.code;
  banks_[kFrameBank] = reinterpret_cast<std::uintptr_t>(entered.registers.data());
  banks_[kConstantBank] =
      reinterpret_cast<std::uintptr_t>(entered.code->constants.data()) - kConstantBank;
}

void Warp::run() {
  fuel_ = kSliceFuel;
  polled_ = slice_over_ = false;
  for (Path& path : paths_) {
    if (path.wait > Wait::kLanes) path.wait = Wait::kNone;
  }
  while (!asleep_ && !slice_over_) {
    Path* path = select();
    if (path == nullptr) return;
    tracer != nullptr || follows_values ? follow<true>(*path) : follow<false>(*path);
  }
}

// The deepest, then lowest, runnable path.
inline Path* Warp::select() {
  Path* best = nullptr;
  const auto rank = [](const Path& p) { return std::tuple(p.deferred, -p.frame->depth, p.next); };
  for (Path& candidate : paths_) {
    if (candidate.wait == Wait::kNone && (best == nullptr || rank(candidate) < rank(*best))) {
      best = &candidate;
    }
  }
  if (best == nullptr || !best->deferred) return best;
  for (Path& other : paths_) other.deferred = false;
  return select();
}

void Warp::end_slice(Path path) {
  impatience_ = paths_.empty() ? 0 : std::min(kPatience, impatience_ + (polled_ ? 4 : 1));
  path.deferred = impatience_ == kPatience;
  park(path);
  slice_over_ = true;
  ++worker->loops;
}

void Warp::note_poll(const Instruction& instruction, const void* host, bool is_mbarrier) {
  poll_ = {frame->code, &instruction, first_lane(active), host, is_mbarrier};
  if (tracer != nullptr) tracer->on_poll(instruction, host);
  polled_ = true;
  ++worker->loops;
  fuel_ = is_mbarrier ? 0 : std::max(0, fuel_ - kPollFuel);
}

inline void Warp::run_masked(const Instruction& instruction) {
  if (!instruction.restores_idle_lanes || active == live)
    return instruction.run(*this, instruction);
  if (instruction.result_width == Width::kWord) return kRestoringWords(*this, instruction);
  if (instruction.result_width == Width::kDouble) return kRestoringDoubles(*this, instruction);
  u32& result = predicate(instruction.op[0]);
  const u32 before = result;
  instruction.run(*this, instruction);
  result = (result & active) | (before & ~active);
}

inline void Warp::run_watched(const Instruction& instruction) {
  if (instruction.division != Division::kNone && tracer != nullptr)
    tracer->on_division(instruction);
  run_masked(instruction);
}

template <bool kWatched>
void Warp::follow(Path& chosen) {
  Frame* const own_frame = chosen.frame;
  u32 lanes = chosen.lanes;
  const Instruction* next = chosen.next;
  if (&chosen != &paths_.back()) chosen = paths_.back();
  paths_.pop_back();
  enter(*own_frame);
  // The lanes run until they reach others that could.
  const Instruction* rival = std::to_address(own_frame->code->instructions.end());
  for (const Path& other : paths_) {
    if (other.frame == own_frame && other.wait == Wait::kNone && !other.deferred) {
      rival = std::min(rival, other.next);
    }
  }
  const auto at = [&](const Instruction* place, u32 which) {
    return Path{place, own_frame, which};
  };
  u64 counted = clock;
  const auto count = [&] {
    const u64 executed = clock - std::exchange(counted, clock);
    worker->warp_instructions += executed;
    worker->thread_instructions += executed * count_lanes(lanes);
  };
  const auto leave_behind = [&](const Instruction* place, u32 which) {
    count();
    park(at(place, which));
    lanes &= ~which;
    rival = std::min(rival, place);
  };
  do {
    const Instruction& instruction = *next;
    if (kWatched && tracer != nullptr && tracer->may_give_way && tracer->gives_way(instruction)) {
      end_slice(at(next, lanes));
      next = nullptr;
      break;
    }
    if (instruction.straight != 0) {
      active = lanes;
      if (kWatched && tracer != nullptr) tracer->on_step(instruction, lanes);
      clock += instruction.statements;
      const Instruction* end = next + instruction.straight;
      if (kWatched) {
        const bool is_whole = lanes == live;
        for (; next != end; ++next) {
          if (undefined_) undefined_->before(*this, *next, lanes);
          is_whole && next->division == Division::kNone ? next->run(*this, *next)
                                                        : run_watched(*next);
        }
      } else if (lanes == live) {
        for (; next != end; ++next) next->run(*this, *next);
      } else {
        for (; next != end; ++next) run_masked(*next);
      }
      continue;
    }
    const u32 guard = predicate(instruction.guard);
    active = lanes & (instruction.guard_negated ? ~guard : guard);
    if (kWatched && tracer != nullptr) tracer->on_step(instruction, lanes);
    if (kWatched && undefined_) undefined_->before(*this, instruction, lanes);
    if (observer != nullptr && instruction.flow == Flow::kBranch &&
        instruction.guard != Operand{} && next[instruction.offset].flow == Flow::kControl) {
      observer->on_join({*this, instruction, lanes});
    }
    if (active == 0 || instruction.flow == Flow::kPlain) {
      if (active != 0) kWatched ? run_watched(instruction) : run_masked(instruction);
      clock += instruction.statements;
      ++next;
      continue;
    }
    if (instruction.flow == Flow::kBranch) {
      clock += instruction.statements;
      const bool is_backward = instruction.offset <= 0;
      if (active != lanes && !is_backward) {
        leave_behind(next + instruction.offset, active);
        ++next;
        continue;
      }
      if (active != lanes) leave_behind(next + 1, lanes & ~active);
      next += instruction.offset;
      if (!is_backward || --fuel_ >= 0) continue;
      end_slice(at(next, lanes));
      next = nullptr;
      break;
    }
    if (active != lanes) {
      park(at(next + 1, lanes & ~active));
      park(at(next, active));
      next = nullptr;
      break;
    }
    if (lanes != live && instruction.flow != Flow::kControl && !has_all_members(instruction)) {
      await_members(at(next, lanes));
      next = nullptr;
      break;
    }
    clock += instruction.statements;
    // The warp runs an aligned instruction as one, which orders its lanes before it and after it.
    const bool orders_lanes = observer != nullptr && instruction.flow == Flow::kAligned;
    if (orders_lanes) observer->on_warp_barrier(*this, lanes);
    instruction.run(*this, instruction);
    if (orders_lanes) observer->on_warp_barrier(*this, lanes);
    ++next;
    if (active != lanes || asleep_) {
      if (active != 0) park(at(next, active));
      next = nullptr;
      break;
    }
  } while (next < rival);
  if (next != nullptr) park(at(next, lanes));
  count();
}

bool Warp::has_all_members(const Instruction& instruction) const {
  if (instruction.flow == Flow::kAligned) return false;
  const u32* members = values<u32>(instruction.op[5]);
  for (const int lane : each_lane(active)) {
    if ((members[lane] & live & ~active) != 0) return false;
  }
  return true;
}

void Warp::await_members(Path path) {
  path.wait = Wait::kLanes;
  park(path);
  if (path.next->flow == Flow::kCollective) {
    rendezvous(*path.next);
  } else if (paths_.size() == 1) {
    paths_[0].wait = Wait::kNone;
  }
}

// Runs a collective for lanes that wait at several instructions of its kind, by gathering their
// operands into one place.
void Warp::rendezvous(const Instruction& instruction) {
  const auto joins = [&](const Path& path) {
    return path.wait == Wait::kLanes && path.next->run == instruction.run &&
           path.next->mode == instruction.mode;
  };
  constexpr int kOperands = std::tuple_size_v<decltype(instruction.op)>;
  alignas(64) u32 gathered[kOperands][kLanes] = {};
  u32 present = 0;
  for (const Path& path : paths_) {
    if (!joins(path)) continue;
    enter(*path.frame);
    present |= path.lanes;
    for (int i = 2; i < kOperands; ++i)
      blend(gathered[i], values<u32>(path.next->op[i]), path.lanes);
  }
  u32 ready = 0;
  for (const int lane : each_lane(present)) {
    if ((gathered[5][lane] & live & ~present) == 0) ready |= 1U << lane;
  }
  if (ready == 0) return;

  bool is_one_statement = true;
  for (const Path& path : paths_) {
    if (observer == nullptr || !joins(path) || (path.lanes & ready) == 0) continue;
    enter(*path.frame);
    observer->on_join({*this, *path.next, path.lanes & ready});
    is_one_statement &= path.next == &instruction;
  }

  const auto leader =
      std::ranges::find_if(paths_, [&](const Path& p) { return p.next == &instruction; });
  enter(*leader->frame);
  Instruction joint = instruction;
  for (u32 i = 0; i < kOperands; ++i) joint.op[i] = {static_cast<u32>(i * sizeof(gathered[0]))};
  banks_[kFrameBank] = reinterpret_cast<std::uintptr_t>(gathered);
  active = ready;
  joint.run(*this, joint);
  if (!is_one_statement) undefined_.reset();  // Values are not followed between statements.
  ++clock;

  for (Path path : std::exchange(paths_, {})) {
    active = joins(path) ? path.lanes & ready : 0;
    if (active != 0) {
      enter(*path.frame);
      blend(values<u32>(path.next->op[0]), gathered[0], active);
      set_predicate(path.next->op[1], gathered[1][0]);
      park({path.next + 1, path.frame, active});
    }
    path.lanes &= ~active;
    if (path.lanes != 0) park(path);
  }
}

void Warp::note_unwritten(const sim::Instruction& load, int lane, u32 bytes) {
  if (!undefined_) undefined_ = std::make_unique<UndefinedValues>();
  undefined_->note_load(*this, static_cast<const Instruction&>(load), lane, bytes);
}

void Warp::note_shuffle(const Instruction& instruction, const s32* sources) {
  const u32* members = values<u32>(instruction.op[5]);
  u32 strays = 0;
  for (const int lane : each_lane(active)) {
    strays |= (~(members[lane] & active) >> sources[lane] & 1) << lane;
  }
  if (strays != 0 && !undefined_) undefined_ = std::make_unique<UndefinedValues>();
  if (undefined_) undefined_->note_shuffle(*this, instruction.statement, sources, strays);
}

void Warp::retry_later(const Instruction& instruction, Wait wait) {
  clock -= instruction.statements;
  park({&instruction, frame, std::exchange(active, 0), wait});
}

void Warp::jump(u32 lanes, const Instruction* target) {
  active &= ~lanes;
  if (--fuel_ < 0) return end_slice({target, frame, lanes});
  park({target, frame, lanes});
}

Frame& Warp::new_frame(const Code& code, u32 lanes, Frame* caller) {
  auto vacant = std::ranges::find_if(frames_, [](const auto& known) { return known->lanes == 0; });
  Frame& fresh =
      vacant != frames_.end() ? **vacant : *frames_.emplace_back(std::make_unique<Frame>());
  fresh.code = &code;
  fresh.registers.resize(code.register_bytes / sizeof(CacheLine));
  fresh.caller = caller;
  fresh.local_base = caller != nullptr ? caller->local_top : 0;
  fresh.local_top = fresh.local_base + code.local_bytes;
  fresh.lanes = lanes;
  fresh.depth = caller != nullptr ? caller->depth + 1 : 0;
  std::fill_n(reinterpret_cast<u64*>(fresh.registers.data()), kLanes, fresh.local_base);
  return fresh;
}

void Warp::copy_slots(u32 lanes, u32 to_base, const std::vector<Slot>& to, u32 from_base,
                      const std::vector<Slot>& from) const {
  for (const int lane : each_lane(lanes)) {
    std::byte* stack = local + std::size_t{local_stride} * lane;
    for (std::size_t i = 0; i < std::min(to.size(), from.size()); ++i) {
      std::memcpy(stack + to_base + to[i].offset, stack + from_base + from[i].offset,
                  std::min(to[i].bytes, from[i].bytes));
    }
  }
}

void Warp::call(u32 lanes, const Instruction& instruction, const Code& callee) {
  const u32 top = frame->local_top;
  if (top + callee.local_bytes > local_stride || frame->depth == kMaxCallDepth) {
    stop(instruction, first_lane(lanes), Defect::kOutOfBounds,
         fmt::format("the call stack overflows at a depth of {}; a thread has {} bytes",
                     frame->depth + 1, local_stride));
  }
  Frame& inner = new_frame(callee, lanes, frame);
  inner.call = &instruction;
  copy_slots(lanes, top, callee.parameters, frame->local_base,
             frame->code->calls[instruction.offset].arguments);
  active &= ~lanes;
  park({callee.instructions.data(), &inner, lanes});
}

void Warp::return_from_call() {
  Frame* caller = frame->caller;
  if (caller == nullptr) return exit();
  copy_slots(active, caller->local_base, caller->code->calls[frame->call->offset].results,
             frame->local_base, frame->code->results);
  wgmmas.complete_first(wgmmas.entries().size());  // Their registers go with the frame.
  frame->lanes &= ~active;
  park({frame->call + 1, caller, std::exchange(active, 0)});
}

void Warp::exit() {
  const u32 leaving = std::exchange(active, 0);
  for (Frame* inside = frame; inside != nullptr; inside = inside->caller) inside->lanes &= ~leaving;
  live &= ~leaving;
  for (Path& path : paths_) {
    if (path.wait == Wait::kLanes) path.wait = Wait::kNone;
  }
  ++worker->effects;
  if (live == 0) {
    wgmmas.complete_all();
    if (block.live_warps == 1 && grid().options.checks.async) report_copies_left_in_flight();
  }
  block.note_exit(*this, leaving);
}

void Warp::finish_transfers() {
  copies.complete_all();
  bulk_reads.complete_all();
  bulk_writes.complete_all();
}

void Warp::illegal(const Instruction& instruction, std::string message) const {
  stop(instruction, first_lane(active), Defect::kIllegalInstruction, std::move(message));
}

u64 Warp::hash_state() const {
  u64 hash = asleep_;
  for (const Path& path : paths_) {
    hash += (reinterpret_cast<u64>(path.next) + path.deferred) * (u64{path.lanes} * 2 + 1);
  }
  for (const auto& known : frames_) {
    if (known->lanes != 0)
      hash = hash_bytes(hash, known->registers.data(), known->code->register_bytes);
  }
  const u32 depot = program.entry().local_bytes;
  for (const int lane : each_lane(live))
    hash = hash_bytes(hash, local + local_stride * lane, depot);
  return hash * (kPatience + 1) + impatience_;
}

}  // namespace warpsmith::sim::ptx
