#include "sim/check/races.hpp"

#include <algorithm>
#include <utility>

#include "sim/check/examiner.hpp"
#include "sim/check/peer_accesses.hpp"
#include "sim/check/races_between_threads.hpp"
#include "sim/core/memory.hpp"

namespace warpsmith::sim {
namespace {

constexpr std::size_t kMaxDeferredReads = 1 << 12;
constexpr int kMaxWarps = 32;  // Of a block.

// A read of shared memory by a warp that is known to follow every write to it. It cannot race with
// the past, and is entered only if a write comes before the whole block next meets at a barrier.
struct DeferredRead {
  DeferredRead(const Access& access, u32 time)
      : warp(&access.actor.warp),
        code(warp->code),
        instruction(&access.actor.instruction),
        lanes(access.actor.lanes),
        time(time),
        bytes(access.bytes) {
    static const auto kNarrow = vectorized<narrow>();
    kNarrow(low_addresses.data(), access.host);
    if (lanes >> kHalf != 0) kNarrow(&low_addresses[kHalf], access.host + kHalf);
  }

  static constexpr int kHalf = kMaxLanes / 2;
  static void narrow(u32* __restrict to, const u64* from) { std::copy_n(from, kHalf, to); }

  Warp* warp;
  const Code* code;
  const Instruction* instruction;
  Lanes lanes;
  u32 time;
  u32 bytes;
  std::array<u32, kMaxLanes> low_addresses;
};

struct ClusterState {
  ClusterState(const Cluster& cluster, Ordering::Released& released)
      : ordering(cluster, released), has_peers(cluster.blocks.size() > 1) {}

  void restart() {
    ordering.restart();
    forget_shared();
    peers = {};
    has_unreleased_arrival = false;
  }

  void forget_shared() {
    shared.clear();
    quiet_warps = 0;
    first_unknown = {};
    deferred.clear();
  }

  bool is_quiet(const Warp& warp) const { return (quiet_warps >> warp.index & 1) != 0; }

  // After an mbarrier, which need not be the whole block's, the warp may know of every write.
  void catch_up(const Warp& warp, const MemoryModel& model) {
    const std::vector<Team>& teams = ordering.teams_of(warp);
    if (teams.size() != 1) return;
    const u32 agent = ordering.agent_of(warp);
    const AccessRecord read{
        .cluster = ordering.number(), .agent = agent, .warp = static_cast<u16>(agent)};
    const Precedence precedence(model, shared, nullptr, teams.front().knowledge, read);
    u32& stamp = first_unknown[warp.index];
    for (stamp = std::max(stamp, shared.settled()); stamp < shared.end();
         stamp = (stamp / kMaxLanes + 1) * kMaxLanes) {
      const AccessRecord& earlier = shared.record_of(stamp);
      if (earlier.writes() && precedence.ordered_lanes(earlier).before_all != kEveryLane) return;
    }
    quiet_warps |= 1U << warp.index;
  }

  AccessRecord record_of(const Actor& actor, AccessKind kind, Ticket ticket) const {
    const u32 agent = ordering.agent_of(actor.warp);
    return {.code = actor.warp.code,
            .instruction = &actor.instruction,
            .in_flight = ticket != 0 ? actor.lanes : 0,
            .cluster = ordering.number(),
            .agent = agent,
            .time = ticket != 0 ? 0 : ordering.time_of(actor.warp),
            .warp = static_cast<u16>(agent),
            .rank = static_cast<u8>(actor.warp.block.rank),
            .kind = kind,
            .is_async = ticket != 0};
  }

  void enter_deferred(Block& block, const MemoryModel& model) {
    const auto base = reinterpret_cast<u64>(block.shared());
    const Knowledge nothing;
    for (const DeferredRead& read : deferred) {
      const Actor actor{*read.warp, *read.instruction, read.lanes};
      AccessRecord record = record_of(actor, AccessKind::kRead, 0);
      record.code = read.code;
      record.time = read.time;
      alignas(64) u64 host[kMaxLanes];
      for (int lane = 0; lane < (read.lanes >> 32 != 0 ? kMaxLanes : 32); ++lane)
        host[lane] = base + (read.low_addresses[lane] - static_cast<u32>(base));
      Examiner(model, shared, nullptr, actor.warp, nothing, record, shared.add(record, 0))
          .enter_read({actor, AccessKind::kRead, {}, host, read.bytes});
    }
    deferred.clear();
    quiet_warps = 0;
  }

  Ordering ordering;
  History shared;
  PeerAccesses peers;
  const bool has_peers;
  u32 quiet_warps = 0;                         // Those whose reads are deferred.
  std::array<u32, kMaxWarps> first_unknown{};  // By warp: the writes before this stamp precede it.
  bool has_unreleased_arrival = false;         // Since the whole block last met.
  std::vector<DeferredRead> deferred;
};

class RaceCheck final : public RaceObserver {
 public:
  RaceCheck(const Grid& grid, std::function<void(HistoryPtr)> on_full)
      : grid_(grid),
        checks_(grid.options.checks),
        model_(grid.program.model),
        on_full_(std::move(on_full)) {}

  HistoryPtr global_history() const override { return global_; }

  void on_start(Cluster& cluster) override {
    if (clusters_.empty()) may_have_company_ = most_threads(grid_) > 1;
    std::unique_ptr<ClusterState>& state = clusters_[&cluster];
    if (!state) state = std::make_unique<ClusterState>(cluster, released_);
    state->restart();
  }

  void on_access(const Access& access) override {
    const Actor& actor = access.actor;
    ClusterState& state = state_of(actor.warp);
    if (state.is_quiet(actor.warp) && access.target.space == Space::kShared &&
        access.kind == AccessKind::kRead && actor.instruction.order == Order::kWeak &&
        access.ticket == 0 && state.deferred.size() < kMaxDeferredReads) {
      state.deferred.emplace_back(access, state.ordering.time_of(actor.warp));
    } else {
      examine(state, access);
    }
  }

  [[gnu::noinline]] void examine(ClusterState& state, const Access& access) {
    const Actor& actor = access.actor;
    AccessRecord record = state.record_of(actor, access.kind, access.ticket);
    record.has_data = access.data != nullptr;
    if (checks_.shared_races && state.has_peers)
      state.peers.note_access(access, state.record_of(actor, access.kind, 0), value_uses_);
    if (access.target.space == Space::kLocal) return;
    const bool is_strong = actor.instruction.order != Order::kWeak;
    const bool is_shared = access.target.space == Space::kShared;
    if (is_strong && access.kind != AccessKind::kWrite)
      state.ordering.read_flags(actor, access.host);
    if (History* history = history_for(state, access.target)) {
      const u32 stamp = history->add(record, access.ticket);
      if (may_have_company_ && record.has_data && !is_shared)
        keep_stored_values(history->shadow, access);
      if (model_.lanes_in_lockstep && is_strong && access.kind != AccessKind::kWrite &&
          history->is_flag_read(history->record_of(stamp))) {
        read_stores_as_flags(state, *history, access);
      }
      for (const Team& team : state.ordering.teams_of(actor.warp)) {
        Examiner examiner(model_, *history, is_shared ? nullptr : &signals_, actor.warp,
                          team.knowledge, history->record_of(stamp), stamp);
        examiner.examine(access, actor.lanes & team.lanes);
        if (model_.line_bytes != 0 && !is_shared) examiner.note_lines(access, model_.line_bytes);
      }
      if (actor.instruction.may_be_atomic && !is_shared) {
        if (auto fenced = state.ordering.fenced_by(actor.warp))
          released_by_stores_[stamp / kMaxLanes] = std::move(fenced);
      }
    }
    if (is_strong && access.kind != AccessKind::kRead)
      state.ordering.write_flags(actor, access.host, !is_shared);
  }

  void on_bulk_access(const BulkAccess& access) override {
    const Actor& actor = access.actor;
    ClusterState& state = state_of(actor.warp);
    History* history = history_for(state, access.target);
    if (history == nullptr) return;
    AccessRecord record = state.record_of(actor, access.kind, access.ticket);
    record.is_bulk = true;
    const u32 stamp = history->add(record, access.ticket);
    for (const Team& team : state.ordering.teams_of(actor.warp)) {
      if ((team.lanes >> first_lane(actor.lanes) & 1) == 0) continue;
      Examiner(model_, *history, history == global_.get() ? &signals_ : nullptr, actor.warp,
               team.knowledge, history->record_of(stamp), stamp)
          .examine(access);
    }
  }

  void on_awaited(Ticket ticket, Warp& warp, Lanes lanes) override {
    ClusterState& state = state_of(warp);
    complete(state, ticket, lanes, state.ordering.agent_of(warp), state.ordering.time_of(warp));
  }
  void on_signalled(Cluster& cluster, Ticket ticket, const void* barrier) override {
    ClusterState& state = state_of(cluster);
    const auto [agent, time] = state.ordering.signal(barrier);
    state.shared.keep_unsettled(ticket);
    complete(state, ticket, kEveryLane, agent, time);
  }

  void on_fence(const Actor& actor, FenceKind kind) override {
    ClusterState& state = state_of(actor.warp);
    if (kind == FenceKind::kAsyncProxy || kind == FenceKind::kWriteBack)
      state.ordering.proxy_fence(actor, kind == FenceKind::kWriteBack);
    if (kind != FenceKind::kMemory) return;
    state.ordering.fence(actor);
    state.peers.await_loads(actor.warp);
  }
  void on_warp_barrier(Warp& warp, Lanes lanes) override {
    state_of(warp).ordering.warp_barrier(warp, lanes);
  }
  void on_arrive(const Actor& actor, const void* barrier) override {
    ClusterState& state = state_of(actor.warp);
    state.ordering.arrive(actor, barrier);
    state.has_unreleased_arrival |=
        !releases(actor.instruction.order) || actor.lanes != actor.warp.live;
    if (state.has_peers) state.peers.note_arrival(actor, barrier);
  }
  void on_pass(Warp& warp, Lanes lanes, const void* barrier) override {
    ClusterState& state = state_of(warp);
    state.ordering.pass(warp, lanes, barrier);
    if (!state.has_peers && barrier != warp.block.barriers.data()) state.catch_up(warp, model_);
  }

  void on_phase_end(Cluster& cluster, const void* barrier) override {
    ClusterState& state = state_of(cluster);
    state.ordering.end_phase(barrier);
    const Block& block = cluster.blocks.front();
    if (state.has_peers || barrier != block.barriers.data() ||
        std::popcount(block.barriers[0].sleepers) != block.live_warps) {
      return;
    }
    if (!std::exchange(state.has_unreleased_arrival, false)) state.shared.settle();
    if (state.shared.has_any_in_flight()) return;
    state.quiet_warps = ~0U;
    state.deferred.clear();
  }

  void on_exit(Warp& warp) override {
    ClusterState& state = state_of(warp);
    state.ordering.exit(warp);
    if (state.has_peers) state.peers.note_exit(warp, state.ordering);
  }

 private:
  ClusterState& state_of(const Cluster& cluster) {
    if (current_ != &cluster) {
      current_ = &cluster;
      current_state_ = clusters_.at(&cluster).get();
    }
    return *current_state_;
  }
  ClusterState& state_of(const Warp& warp) { return state_of(warp.block.cluster); }

  // Null for memory that is not being checked.
  History* history_for(ClusterState& state, const Target& target) {
    if (target.space == Space::kShared) {
      if (!checks_.async && !checks_.shared_races) return nullptr;
      if (state.shared.is_full()) state.forget_shared();
      if (state.quiet_warps != 0) state.enter_deferred(*target.block, model_);
      return &state.shared;
    }
    if (!checks_.async && !checks_.global_races) return nullptr;
    // No kernel writes constants, but a copy on another stream may.
    if (checks_.streams ? target.region->begin == grid_.parameters
                        : target.region->buffer->kind == MemoryKind::kConstant) {
      return nullptr;
    }
    if (global_->is_full()) {
      on_full_(std::exchange(global_, std::make_shared<History>()));
      signals_ = {};
      released_by_stores_.clear();
    }
    return global_.get();
  }

  // What a store that may be atomic releases is kept by its record, since few such are ever read
  // as flags.
  void read_stores_as_flags(ClusterState& state, History& history, const Access& access) {
    u32 last = 0;
    for (const int lane : each_lane(access.actor.lanes)) {
      history.shadow.for_each_cell(access.host[lane], access.bytes, [&](const Cell& cell, u64) {
        const u32 number = cell.write / kMaxLanes;
        if (number == 0 || std::exchange(last, number) == number) return;
        const AccessRecord& store = history.record_of(cell.write);
        if (!store.instruction->may_be_atomic) return;
        history.note_atomic(cell.write);
        const auto released = &history == global_.get() ? released_by_stores_.find(number)
                                                        : released_by_stores_.end();
        state.ordering.read_store(
            access.actor, store.cluster, store.agent, store.time,
            released != released_by_stores_.end() ? released->second.get() : nullptr);
      });
    }
  }

  void complete(ClusterState& state, Ticket ticket, Lanes lanes, u32 agent, u32 time) {
    state.shared.complete(ticket, lanes, agent, time);
    global_->complete(ticket, lanes, agent, time);
  }

  const Grid& grid_;
  const Checks checks_;
  const MemoryModel model_;
  const std::function<void(HistoryPtr)> on_full_;
  bool may_have_company_ = false;  // Of other host threads.
  Ordering::Released released_;
  std::shared_ptr<History> global_ = std::make_shared<History>();
  Signals signals_;
  std::unordered_map<u32, std::shared_ptr<const Knowledge>> released_by_stores_;  // By record.
  PeerAccesses::KnownUses value_uses_;
  std::unordered_map<const Cluster*, std::unique_ptr<ClusterState>> clusters_;
  const Cluster* current_ = nullptr;
  ClusterState* current_state_ = nullptr;
};

}  // namespace

std::unique_ptr<RaceObserver> make_race_check(
    const Grid& grid, std::function<void(RaceObserver::HistoryPtr)> on_full) {
  return std::make_unique<RaceCheck>(grid, std::move(on_full));
}

}  // namespace warpsmith::sim
