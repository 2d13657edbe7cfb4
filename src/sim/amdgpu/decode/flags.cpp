// Tells flags from data, by what becomes of the values that loads read.
#include <algorithm>
#include <bitset>
#include <ranges>
#include <unordered_map>

#include "sim/amdgpu/decode/function.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

using Derived = std::bitset<kRegisterCount>;

bool reads_any(const Instruction& in, const Derived& derived) {
  return std::ranges::any_of(in.sources, [&](const Operand& source) {
    for (int i = 0; source.is_register() && i < source.words; ++i) {
      if (derived[source.code + i]) return true;
    }
    return false;
  });
}

void assign(const Instruction& in, bool is_derived, Derived& derived) {
  for (const Operand& result : in.results) {
    for (int i = 0; i < result.words; ++i) derived[result.code + i] = is_derived;
  }
}

bool compares(const Instruction& in) {
  return in.opcode->result == Type::kMask || in.encoding == Encoding::kSopc ||
         (in.encoding == Encoding::kSopk && in.results[0].words == 0);
}

bool is_load(const Instruction& in) {
  return in.opcode != nullptr && in.opcode->has(kLoads) && !in.opcode->has(kStores);
}

bool has_same_address(const Instruction& a, const Instruction& b) {
  return a.opcode->mode == b.opcode->mode && a.encoding == b.encoding &&
         a.immediate == b.immediate && a.sources[kAddress].code == b.sources[kAddress].code &&
         (a.encoding == Encoding::kDs || a.sources[kBase].code == b.sources[kBase].code);
}

// The loop's only load, if it reads the same place on every trip and the loop stores nothing.
Instruction* find_poll(std::span<Instruction> loop) {
  Instruction* poll = nullptr;
  for (Instruction& in : loop) {
    if (!is_supported(in) || in.opcode->has(kStores) || (is_load(in) && poll != nullptr))
      return nullptr;
    if (is_load(in)) poll = &in;
  }
  if (poll == nullptr || poll->encoding == Encoding::kSmem) return nullptr;
  const auto moves_address = [&](const Instruction& in) {
    return std::ranges::any_of(poll->sources,
                               [&](const Operand& o) { return o.overlaps(in.results[0]); });
  };
  return std::ranges::none_of(loop, moves_address) && may_test_value(*poll) ? poll : nullptr;
}

void give_order(Instruction& load) {
  if (load.order != Order::kWeak) return;
  load.order = Order::kAcquire;
  load.scope = Scope::kBlock;
}

// Returns whether some loop spins on what only its own block can change in sight of it.
bool mark_polls(std::span<Instruction> all) {
  constexpr int kLongestLoop = 32;
  bool found = false;
  for (s64 end = 0; end < std::ssize(all); ++end) {
    const int jump = all[end].jump;
    if (jump >= 0 || jump < -kLongestLoop) continue;
    Instruction* poll = find_poll(all.subspan(end + jump, 1 - jump));
    if (poll == nullptr) continue;
    found |= poll->order == Order::kWeak || poll->scope == Scope::kBlock;
    give_order(*poll);
    // The first trip is often peeled off.
    for (s64 i = std::max<s64>(0, end + jump - kLongestLoop); i < end + jump; ++i) {
      if (is_load(all[i]) && has_same_address(all[i], *poll)) give_order(all[i]);
    }
  }
  return found;
}

// A look at a place, to see whether it is worth a compare and swap, as in a hash table. The two
// may spell its address differently. Marking another load hides only its races with atomics.
void mark_looks(std::span<Instruction> all, s64 swap) {
  constexpr s64 kFarthest = 32;
  for (s64 i = std::max<s64>(0, swap - kFarthest); i < std::min(std::ssize(all), swap + kFarthest);
       ++i) {
    Instruction& in = all[i];
    if (is_load(in) && in.order == Order::kWeak && in.encoding == all[swap].encoding &&
        in.opcode->mode == all[swap].opcode->mode && may_test_value(in))
      in.order = Order::kRelaxed;
  }
}

// A loop of compare and swap, which is how most floating-point atomics are made, takes its first
// guess from a plain load. A wrong guess does no harm.
void mark_first_guess(std::span<Instruction> before, const Instruction& swap) {
  constexpr std::size_t kFarthest = 96;
  const Operand& data = swap.sources[kData];
  Operand guess = registers(data.code + (swap.encoding == Encoding::kDs ? 0 : data.words / 2), 1);
  for (Instruction& in : before.last(std::min(kFarthest, before.size())) | std::views::reverse) {
    if (!guess.overlaps(in.results[0])) continue;
    if (is_load(in) && in.order == Order::kWeak) in.order = Order::kRelaxed;
    const bool is_move =
        in.opcode->name.starts_with("v_mov_b") || in.opcode->name.starts_with("v_pk_mov");
    if (!is_move || !in.sources[0].is_register()) return;
    guess = registers(in.sources[0].code, 1);
  }
}

}  // namespace

bool may_test_value(const Instruction& load) {
  constexpr int kMostSteps = 4096;
  Derived first;
  assign(load, true, first);
  std::unordered_map<const Instruction*, Derived> reached;
  std::vector<std::pair<const Instruction*, Derived>> pending;
  const auto go_on = [&](const Instruction& from, const Derived& derived) {
    for_each_successor(from, [&](const Instruction& next) {
      Derived& known = reached[&next];
      if ((derived & ~known).any()) pending.emplace_back(&next, known |= derived);
    });
  };
  go_on(load, first);
  for (int steps = 0; !pending.empty(); ++steps) {
    auto [in, derived] = pending.back();
    pending.pop_back();
    // A value that goes where it cannot be followed may be tested there.
    if (steps == kMostSteps || in->opcode == nullptr || in->opcode->has(kCalls)) return true;
    const bool reads = reads_any(*in, derived);
    const bool hides = in->encoding == Encoding::kDs || in->encoding == Encoding::kScratch ||
                       in->encoding == Encoding::kFlat;
    if (reads && (compares(*in) || (hides && in->opcode->has(kStores)))) return true;
    assign(*in, reads, derived);
    go_on(*in, derived);
  }
  return false;
}

void find_flag_accesses(Function& function, Target target) {
  const bool polls_in_block = mark_polls(function.instructions);
  bool tests_lds_atomic = false;
  for (const Instruction& in : function.instructions) {
    if (in.opcode == nullptr || !is_supported(in)) continue;
    if (in.opcode->has(kCompares)) {
      const auto before =
          std::span(function.instructions).first(&in - function.instructions.data());
      mark_first_guess(before, in);
      mark_looks(function.instructions, std::ssize(before));
    }
    const bool is_strong_read = in.opcode->has(kLoads) && in.order != Order::kWeak;
    function.signals |= in.opcode->has(kCalls) || (is_strong_read && in.encoding != Encoding::kDs);
    tests_lds_atomic =
        tests_lds_atomic || (is_strong_read && in.encoding == Encoding::kDs && may_test_value(in));
  }
  for (Instruction& in : function.instructions) {
    if (in.opcode == nullptr || !in.opcode->has(kStores)) continue;
    const bool is_lds = in.encoding == Encoding::kDs;
    if (in.opcode->has(kLoads)) {
      // A wave's LDS instructions keep their order, so one that serves as a flag needs no fence.
      if (is_lds && tests_lds_atomic) in.order = Order::kAcquireRelease;
    } else if (in.order == Order::kWeak && in.opcode->mode <= sizeof(u64)) {
      in.may_be_atomic = polls_in_block || (!is_lds && target != kGfx942);
    }
  }
}

}  // namespace warpsmith::sim::amdgpu
