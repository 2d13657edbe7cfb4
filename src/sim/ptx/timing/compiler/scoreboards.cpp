#include "sim/ptx/timing/compiler/scoreboards.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace warpsmith::sim::ptx::timing {
namespace {

// A warp has six, so loads must share them. The others here are for results that outlast a stretch.
constexpr int kLocalScoreboards = 5;
// A fixed latency that reaches no further past a stretch's end is hidden by its branch.
constexpr float kHiddenLatency = 8;
// Loads so close together, for a later stretch, are waited for together.
constexpr u32 kBatchDistance = 8;

bool has_variable_latency(const Op& op) {
  return op.action == Action::kCompute
             ? op.pipe == Pipe::kSpecial || (op.pipe == Pipe::kControl && op.latency > 1)
             : op.action == Action::kLoad || op.action == Action::kAtomic ||
                   op.action == Action::kConstantLoad || op.action == Action::kShuffle;
}

bool are_alike(const Op& a, const Op& b) { return a.action == b.action && a.latency == b.latency; }

// `order` ends with the instruction.
void count_operands(const Dependences& dependences, std::span<const u32> order, Op& op) {
  constexpr std::size_t kRemembered = 2;
  constexpr int kMostWords = 6;
  if (op.pipe == Pipe::kTensor) return;
  const auto before = order.first(order.size() - 1).last(std::min(kRemembered, order.size() - 1));
  int words = op.operand_words;
  int reused = 0;
  for (const u32 read : dependences.steps[order.back()].reads) {
    const bool is_reused = std::ranges::any_of(before, [&](u32 earlier) {
      return std::ranges::count(dependences.steps[earlier].reads, read) != 0;
    });
    (is_reused ? reused : words) += dependences.values[read].words;
  }
  op.operand_words = std::min(words + reused, kMostWords);
  op.reused_words = op.operand_words - std::min(words, kMostWords);
}

// `readers` holds the place of the first instruction to need each one's result.
void assign_local(std::vector<Op>& ops, const std::vector<u32>& readers) {
  struct Tenancy {
    u32 producer = 0;  // The latest.
    u32 until = 0;
  };
  std::array<Tenancy, kLocalScoreboards> boards{};
  for (u32 i = 0; i < ops.size(); ++i) {
    if (readers[i] == kNone || !has_variable_latency(ops[i])) continue;
    auto* board = std::ranges::find_if(boards, [&](const Tenancy& t) { return t.until <= i; });
    if (board == boards.end()) {
      board = std::ranges::max_element(boards, {}, [&](const Tenancy& t) {
        return std::pair(are_alike(ops[t.producer], ops[i]), t.until);
      });
    }
    *board = {i, std::max(board->until, readers[i])};
    ops[i].scoreboard = static_cast<u8>(board - boards.begin());
    ops[readers[i]].waits |= u64{1} << ops[i].scoreboard;
  }
}

}  // namespace

void Scoreboarding::emit(u32 stretch, const Dependences& dependences, const Schedule& schedule,
                         std::vector<Op>& ops) {
  Version& version = versions_[stretch].emplace_back(Version{&ops});
  const std::size_t count = schedule.order.size();
  std::vector<u32> place_of(count);
  std::vector<u32> readers(count, kNone);
  std::vector<float> starts(count);
  std::array<float, kPipes> free{};
  float previous = -1;
  ops.reserve(count);
  for (const u32 index : schedule.order) {
    const Step& step = dependences.steps[index];
    const u32 place = place_of[index] = ops.size();
    float ready = 0;
    for (const Dependence& dependence : step.after) {
      const u32 before = place_of[dependence.on];
      if (dependence.latency == 0) continue;
      readers[before] = std::min(readers[before], place);
      if (!has_variable_latency(ops[before])) {
        ready = std::max(ready, starts[before] + dependence.latency);
      }
    }
    for (const u32 read : step.reads) {
      const Value& value = dependences.values[read];
      if (value.producer == kNone) version.first_readers.try_emplace(value.reg, place);
    }
    Op& op = ops.emplace_back(step.op);
    count_operands(dependences, std::span(schedule.order).first(place + 1), op);
    op.delay = std::max(1.0F, ready - previous);
    // How long the memory pipeline is busy is known only when it runs.
    float& pipe = free[static_cast<int>(op.pipe)];
    previous = starts[place] = std::max(previous + op.delay, op.pipe == Pipe::kMemory ? 0 : pipe);
    pipe = previous + op.interval;
  }
  assign_local(ops, readers);

  std::multimap<u32, u32> leaving;  // By the place of the producer.
  for (const auto& [reg, index] : dependences.exports) {
    const Value& value = dependences.values[index];
    if (value.producer != kNone) {
      leaving.emplace(place_of[value.producer], reg);
    } else if (value.uses == 0) {
      version.renamed.emplace(value.reg, reg);
    }
  }
  u32 last = kNone;
  for (const auto& [place, reg] : leaving) {
    Op& op = ops[place];
    const bool is_variable = has_variable_latency(op);
    const bool outlasts = is_variable || starts[place] + op.latency > previous + kHiddenLatency;
    if (readers[place] != kNone || !outlasts) continue;
    const bool joins = last == place || (last != kNone && is_variable && are_alike(ops[last], op) &&
                                         place - last <= kBatchDistance);
    op.scoreboard = joins ? ops[last].scoreboard
                          : kLocalScoreboards + lasting_++ % (kScoreboards - kLocalScoreboards);
    pending_.push_back({stretch, reg, op.scoreboard});
    last = place;
  }
}

void Scoreboarding::follow(const Pending& start) {
  std::set<std::pair<u32, u32>> seen;
  std::vector<std::pair<u32, u32>> open;  // A stretch that is entered with it in a register.
  const auto leave = [&](u32 stretch, u32 reg) {
    for (const u32 next : lives_[stretch].successors) {
      if (std::ranges::binary_search(lives_[next].live_in, reg) && seen.emplace(next, reg).second) {
        open.emplace_back(next, reg);
      }
    }
  };
  leave(start.stretch, start.reg);
  while (!open.empty()) {
    const auto [stretch, reg] = open.back();
    open.pop_back();
    for (const Version& version : versions_[stretch]) {
      const auto reader = version.first_readers.find(reg);
      if (reader == version.first_readers.end()) {
        leave(stretch, reg);
        const auto [from, to] = version.renamed.equal_range(reg);
        std::for_each(from, to, [&](const auto& names) { leave(stretch, names.second); });
        continue;
      }
      // If the next trip's load comes first, the wait for this trip's must precede it.
      std::vector<Op>& ops = *version.ops;
      std::find_if(ops.begin(), ops.begin() + reader->second, [&](const Op& op) {
        return op.scoreboard == start.scoreboard;
      })->waits |= u64{1} << start.scoreboard;
    }
  }
}

void Scoreboarding::link() {
  for (const Pending& pending : pending_) follow(pending);
}

}  // namespace warpsmith::sim::ptx::timing
