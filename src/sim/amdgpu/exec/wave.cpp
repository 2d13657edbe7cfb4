// The interpreter's loop.
#include "sim/amdgpu/exec/wave.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "sim/amdgpu/exec/undefined_values.hpp"
#include "sim/amdgpu/load/program.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr int kSliceFuel = 2048;  // Backward branches.
constexpr int kPollFuel = kSliceFuel / 4;
constexpr std::size_t kMostCallers = 16;

constexpr sim::Instruction kDeviceRelease{.order = Order::kRelease, .scope = Scope::kDevice};
constexpr sim::Instruction kBlockRelease{.order = Order::kRelease, .scope = Scope::kBlock};

}  // namespace

Wave::Wave(Program& program, Block& block, int index, Lanes lanes, std::byte* local)
    : Warp(block, index, lanes, local),
      target(program.image().target()),
      program(program),
      tally(program.make_tally(block.cluster.grid)),
      vectors_(std::make_unique_for_overwrite<VectorRegister[]>(kRegisterCount - kFirstVector)) {
  code = &program.image();
  // The pages of the registers that the kernel does not have stay untouched.
  std::memset(vector(kFirstVector), kPoison, program.vector_registers() * sizeof(VectorRegister));
  std::memset(vector(kFirstAccumulator), kPoison,
              program.accumulator_registers() * sizeof(VectorRegister));
}

void Wave::restart() {
  live = existing;
  clock = idle_states = 0;
  asleep_ = scc = has_unreleased = false;
  counters.clear();
  calls_.clear();
  hazard_starts_.clear();
  lds_writes_.clear();
  last_error.clear();
  undefined.reset();
  poll_ = nullptr;
  next_ = &program.entry();
  set_pair(kExec, existing);
  program.set_first_registers(*this);
}

void Wave::run() {
  fuel_ = kSliceFuel;
  polled_ = slice_over_ = false;
  const u64 clock_before = clock;
  u64 threads = 0;
  Lanes counted = 0;
  int count = 0;
  const bool is_watched = tally || observer != nullptr;
  for (running_ = true; running_; ++clock) {
    const Instruction& in = *next_++;
    if (exec() != counted) count = std::popcount(counted = exec());
    threads += count;
    if (counters.may_conflict(in)) [[unlikely]]
      check_waits(in);
    if (in.starts_hazard || in.ends_hazard) [[unlikely]]
      check_wait_states(in);
    if (is_watched) [[unlikely]] {
      if (tally) tally->note(in);
      if (undefined) undefined->before(*this, in);
    }
    in.run(*this, in);
  }
  worker->warp_instructions += clock - clock_before;
  worker->thread_instructions += threads;
}

bool Wave::defer_unwritten(const sim::Instruction& load, Lanes lanes,
                           const std::function<void()>& report) {
  const auto& in = static_cast<const Instruction&>(load);
  if (in.results[0].words == 0 || !in.results[0].is_vector()) return false;
  if (!undefined) {
    const auto values = std::make_shared<UndefinedValues>();
    for (const auto& wave : block.warps) static_cast<Wave&>(*wave).undefined = values;
  }
  undefined->note_load(*this, in, lanes, report);
  return true;
}

u64 Wave::status(u32 code) const {
  return code == kScc ? scc : pair(code == kVccIsZero ? kVcc : kExec) == 0;
}

void Wave::end_slice() {
  running_ = false;
  slice_over_ = true;
  ++worker->loops;
}

void Wave::refuel() { fuel_ = kSliceFuel; }

void Wave::jump_to(const Instruction& from, s64 address) {
  const Instruction* goal = program.image().instruction_at(address);
  if (goal == nullptr) {
    stop(from, 0, Defect::kIllegalInstruction,
         fmt::format("the wave goes on at {:#x} of its code object, where no instruction is",
                     address));
  }
  if (!calls_.empty() && calls_.back() + 4 == address) calls_.pop_back();
  next_ = goal;
  if (--fuel_ < 0) end_slice();
}

void Wave::call(const Instruction& from, s64 address) {
  jump_to(from, address);
  calls_.push_back(from.statement);
}

void Wave::arrive_at_barrier(const Instruction& in) {
  NamedBarrier& barrier = block.barriers[0];
  barrier.arrived += kLanes;
  barrier.sleepers |= 1U << index;
  sleep();
  if (observer != nullptr) {
    static constexpr sim::Instruction kArrival{
        .order = Order::kRelease, .scope = Scope::kBlock, .is_collective = true};
    announce_unawaited_writes();
    observer->on_arrive({*this, kArrival, live}, &barrier);
    has_unreleased = true;
  }
  poll_ = &in;
  block.release_if_complete(barrier);
  running_ = !asleep_;
}

void Wave::exit() {
  counters.wait(*this, {0, 0});
  running_ = false;
  ++worker->effects;
  block.note_exit(*this, std::exchange(live, 0));
}

void Wave::note_poll(const Instruction& in, const void* host, bool is_global) {
  if (host != nullptr || !polled_) {
    poll_ = &in;
    polled_host_ = host;
  }
  polled_ = true;
  ++worker->loops;
  worker->global_polls += is_global;
  fuel_ = std::max(0, fuel_ - kPollFuel);
}

void Wave::fence(const Instruction& in, FenceKind kind) {
  if (observer == nullptr) return;
  static constexpr sim::Instruction kAcquire{.order = Order::kAcquire, .scope = Scope::kDevice};
  observer->on_fence({*this, kind == FenceKind::kMemory ? kAcquire : in, live}, kind);
  has_unreleased = true;
}

// A compiler leaves out a wait that would find nothing outstanding, so the release is where that
// holds, and not at an instruction. The waves of a block share a cache, and need no wait.
void Wave::release_completed() {
  if (!has_unreleased || !program.signals()) return;
  has_unreleased = counters.has_stores();
  observer->on_fence({*this, has_unreleased ? kBlockRelease : kDeviceRelease, live},
                     FenceKind::kMemory);
}

void Wave::note_lds_write(const Access& access) {
  std::erase_if(lds_writes_, [&](const LdsWrite& write) {
    return !counters.is_outstanding(kLdsQueue, write.number);
  });
  LdsWrite& write = lds_writes_.emplace_back(
      LdsWrite{static_cast<const Instruction*>(&access.actor.instruction),
               counters.started(kLdsQueue), access.actor.lanes, access.bytes});
  for (int lane = 0; lane < kLanes; ++lane)
    write.offsets[lane] = access.host[lane] - reinterpret_cast<u64>(shared);
}

// A barrier publishes only what was waited for. The rest is told again, as still in flight.
void Wave::announce_unawaited_writes() {
  for (const LdsWrite& write : lds_writes_) {
    if (!counters.is_outstanding(kLdsQueue, write.number)) continue;
    Ticket& ticket = counters.operation(kLdsQueue, write.number).ticket;
    if (ticket == 0) ticket = ++worker->tickets;
    u64 host[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      host[lane] = reinterpret_cast<u64>(shared) + write.offsets[lane];
    observer->on_access({{*this, *write.instruction, write.lanes},
                         AccessKind::kWrite,
                         {Space::kShared, &block},
                         host,
                         write.bytes,
                         ticket});
  }
  lds_writes_.clear();
}

u64 Wave::hash_state() const {
  u64 hash = reinterpret_cast<u64>(next_) * 4 + asleep_ * 2 + scc;
  if (live == 0) return hash;
  hash = hash_bytes(hash, scalars.data(), sizeof scalars);
  hash =
      hash_bytes(hash, vector(kFirstVector), program.vector_registers() * sizeof(VectorRegister));
  hash = hash_bytes(hash, vector(kFirstAccumulator),
                    program.accumulator_registers() * sizeof(VectorRegister));
  return hash_bytes(hash, local, std::size_t{local_stride} * kLanes);
}

std::vector<Stuck> Wave::diagnose() const {
  if (live == 0) return {};
  const int lane = exec() != 0 ? first_lane(exec()) : 0;
  if (asleep_) return {{{code, poll_->statement}, lane, barrier_reason()}};
  if (polled_ && poll_->encoding != Encoding::kSopp)
    return {{{code, poll_->statement}, lane, spin_reason(polled_host_)}};
  return {{{code, next_->statement}, lane, "runs a loop that nothing can end"}};
}

std::vector<StatementId> Wave::callers() const {
  std::vector<StatementId> latest;
  for (auto call = calls_.rbegin(); call != calls_.rend() && latest.size() < kMostCallers; ++call) {
    latest.push_back({code, *call});
  }
  return latest;
}

}  // namespace warpsmith::sim::amdgpu
