#include "sim/check/barriers.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "sim/core/grid.hpp"

namespace warpsmith::sim {
namespace {

struct Visit {
  const Warp* warp = nullptr;
  StatementId place;
  Lanes lanes = 0;
};

Visit visit_of(const Actor& actor) {
  return {&actor.warp, {actor.warp.code, actor.instruction.statement}, actor.lanes};
}

// The compiler may have made several copies of one call.
bool is_same_line(StatementId a, StatementId b) {
  Site first;
  Site second;
  a.code->locate(a.statement, first);
  b.code->locate(b.statement, second);
  return !first.source.empty() &&
         std::ranges::equal(first.source, second.source, [](const auto& x, const auto& y) {
           return x.line == y.line && x.file == y.file;
         });
}

// Whether the access belongs to the code that follows the barrier, and to none before it.
bool only_follows(StatementId access, StatementId barrier) {
  const Code& code = *barrier.code;
  return access.code == &code && code.may_reach(barrier.statement, access.statement) &&
         !code.may_reach(access.statement, barrier.statement);
}

class BarrierCheck final : public Observer {
 public:
  void on_start(Cluster& cluster) override {
    for (const Block& block : cluster.blocks) {
      BlockState& state = blocks_[&block];
      state.barrier = nullptr;
      state.first_arrival.reset();
      state.last_accesses.resize(block.warps.size());
      for (std::vector<Visit>& accesses : state.last_accesses) accesses.clear();
    }
  }

  void on_access(const Access& access) override {
    if (access.target.space != Space::kLocal) note_visit(access.actor);
  }

  void on_join(const Actor& actor) override {
    // A test of whether to exit is code that the lanes run, like any access.
    if (!actor.instruction.is_collective) note_visit(actor);
    if (!actor.instruction.meets_whole_block) return;
    forget_accesses(actor);
    const Visit own = visit_of(actor);
    std::optional<Visit>& first = state_of(actor.warp.block).first_arrival;
    if (!first) first = own;
    if (first->place == own.place || ask(same_lines_, is_same_line, own.place, first->place))
      return;
    report(own, "waits here", *first,
           "threads of one block wait at different calls of __syncthreads(); all must reach the "
           "same one");
  }

  void on_arrive(const Actor& actor, const void* barrier) override {
    if (!actor.instruction.meets_whole_block) return;
    on_join(actor);
    state_of(actor.warp.block).barrier = barrier;
  }

  void on_phase_end(Cluster& cluster, const void* barrier) override {
    for (const Block& block : cluster.blocks) {
      BlockState& state = state_of(block);
      if (state.barrier != barrier || !state.first_arrival) continue;
      // Only threads that never arrived have any left.
      for (std::vector<Visit>& accesses : state.last_accesses) {
        for (const Visit& access : accesses) {
          if (!ask(followers_, only_follows, access.place, state.first_arrival->place)) continue;
          report(access, "goes on without waiting", *state.first_arrival,
                 "some threads of the block skip a __syncthreads() and run the code after it; it "
                 "must not be under a condition that differs between them");
        }
        accesses.clear();
      }
      state.first_arrival.reset();
    }
  }

 private:
  struct BlockState {
    const void* barrier = nullptr;
    std::optional<Visit> first_arrival;
    std::vector<std::vector<Visit>> last_accesses;  // By warp: each lane's, since it last arrived.
  };
  using Answers = std::map<std::pair<StatementId, StatementId>, bool>;

  static bool ask(Answers& answers, bool (*question)(StatementId, StatementId), StatementId a,
                  StatementId b) {
    const auto [known, is_new] = answers.try_emplace({a, b});
    if (is_new) known->second = question(a, b);
    return known->second;
  }

  static void report(const Visit& stray, const char* action, const Visit& waiter,
                     const char* message) {
    const auto site = [](const Visit& visit, const char* what) {
      Site made = site_of(visit.place, visit.warp->grid(), visit.warp->block.index,
                          visit.warp->thread_index(first_lane(visit.lanes)));
      made.action = what;
      return made;
    };
    const auto describe = [&] {
      return Report{.defect = Defect::kDivergentBarrier,
                    .message = message,
                    .sites = {site(stray, action), site(waiter, "while others wait here")}};
    };
    stray.warp->grid().report(Defect::kDivergentBarrier, stray.place, describe, waiter.place);
  }

  BlockState& state_of(const Block& block) {
    if (recent_.first != &block) recent_ = {&block, &blocks_.at(&block)};
    return *recent_.second;
  }

  void note_visit(const Actor& actor) {
    std::vector<Visit>& accesses = state_of(actor.warp.block).last_accesses[actor.warp.index];
    const bool is_repeat = !accesses.empty() && accesses.back().lanes == actor.lanes;
    if (!is_repeat) forget_accesses(actor);
    Visit& visit = is_repeat ? accesses.back() : accesses.emplace_back();
    visit.warp = &actor.warp;
    visit.place.code = actor.warp.code;
    visit.place.statement = actor.instruction.statement;
    visit.lanes = actor.lanes;
  }

  void forget_accesses(const Actor& actor) {
    std::vector<Visit>& accesses = state_of(actor.warp.block).last_accesses[actor.warp.index];
    std::erase_if(accesses,
                  [&](const Visit& access) { return (access.lanes & ~actor.lanes) == 0; });
    for (Visit& access : accesses) access.lanes &= ~actor.lanes;
  }

  std::unordered_map<const Block*, BlockState> blocks_;
  std::pair<const Block*, BlockState*> recent_;
  Answers same_lines_;
  Answers followers_;
};

}  // namespace

std::unique_ptr<Observer> make_barrier_check() { return std::make_unique<BarrierCheck>(); }

}  // namespace warpsmith::sim
