#include "sim/ptx/decode/draft.hpp"

#include <algorithm>
#include <queue>

namespace warpsmith::sim::ptx {
namespace {

constexpr u32 kNever = ~0U;
constexpr u32 kLongestStraight = 255;

bool is_guarded(const Instruction& instruction) { return instruction.guard != Operand{}; }

struct Life {
  u32 first = kNever;
  u32 last = 0;
  // Written, then read, with no chance for other lanes to run between. Such a register holds
  // nothing of value in idle lanes.
  bool is_brief = false;
  u32 stretch = 0;
  u32 offset = 0;
};

template <class Visit>
void for_each_register(DraftInstruction& draft, const Visit& visit) {
  const auto one = [&](Operand& operand) {
    if (is_virtual(operand)) visit(operand);
  };
  one(draft.instruction.guard);
  std::ranges::for_each(draft.instruction.op, one);
  std::ranges::for_each(draft.list, one);
}

std::vector<Life> measure_lives(Draft& draft) {
  std::vector<Life> lives(draft.registers.size());
  u32 stretch = 0;
  for (u32 i = 0; i < draft.instructions.size(); ++i) {
    DraftInstruction& current = draft.instructions[i];
    const Flow flow = current.instruction.flow;
    // Lanes may be parked before or after any instruction that is not plain.
    stretch += current.is_target || flow != Flow::kPlain;
    for (const bool writes : {false, true}) {
      for_each_register(current, [&](Operand operand) {
        if (((operand.bits & kWrittenBit) != 0) != writes) return;
        Life& life = lives[number_of(operand)];
        if (life.first == kNever) {
          const bool whole =
              !is_guarded(current.instruction) || draft.registers[number_of(operand)].is_temporary;
          life = {.first = i, .is_brief = writes && whole, .stretch = stretch};
        }
        life.last = i;
        life.is_brief &= life.stretch == stretch;
      });
    }
    stretch += flow != Flow::kPlain;
  }
  return lives;
}

// A value that outlasts its stretch may be needed on the next trip of any loop that it touches.
void extend_over_loops(const Draft& draft, const Code& code, std::vector<Life>& lives) {
  std::vector<std::pair<u32, u32>> loops;  // Disjoint, in order.
  const auto add = [&](u32 head, u32 tail) {
    if (head > tail) return;
    for (; !loops.empty() && loops.back().second >= head; loops.pop_back()) {
      head = std::min(head, loops.back().first);
    }
    loops.emplace_back(head, tail);
  };
  for (u32 i = 0; i < draft.instructions.size(); ++i) {
    const Instruction& instruction = draft.instructions[i].instruction;
    if (instruction.flow == Flow::kBranch) add(i + instruction.offset, i);
  }
  const auto count = static_cast<u32>(draft.instructions.size());
  if (!code.jump_tables.empty()) add(0, count);
  const auto loop_at = [&](u32 place) {
    const auto loop = std::ranges::lower_bound(loops, place, {}, &std::pair<u32, u32>::second);
    return loop != loops.end() && loop->first <= place ? *loop : std::pair(place, place);
  };
  for (u32 r = 0; r < lives.size(); ++r) {
    Life& life = lives[r];
    if (life.first == kNever) continue;
    if (draft.registers[r].is_pinned) {
      life = {.first = 0, .last = count};
    } else if (!life.is_brief) {
      life.first = loop_at(life.first).first;
      life.last = loop_at(life.last).second;
    }
  }
}

// Returns the size of the frame bank.
u32 assign_storage(const Draft& draft, std::vector<Life>& lives) {
  std::vector<u32> order;
  for (u32 r = 1; r < lives.size(); ++r) {
    if (lives[r].first != kNever) order.push_back(r);
  }
  std::ranges::sort(order, {}, [&](u32 r) { return std::pair(lives[r].first, r); });
  u32 bytes = bytes_of(Width::kDouble);  // kFrameBase
  for (const Width width : {Width::kDouble, Width::kWord, Width::kPredicate}) {
    for (const bool brief : {true, false}) {
      using Tenant = std::pair<u32, u32>;  // Its last instruction, and its offset.
      std::priority_queue<Tenant, std::vector<Tenant>, std::greater<>> tenants;
      std::vector<u32> vacant;
      for (const u32 r : order) {
        Life& life = lives[r];
        if (draft.registers[r].width != width || life.is_brief != brief) continue;
        for (; !tenants.empty() && tenants.top().first < life.first; tenants.pop()) {
          vacant.push_back(tenants.top().second);
        }
        if (vacant.empty()) {
          vacant.push_back(bytes);
          bytes += bytes_of(width);
        }
        life.offset = vacant.back();
        vacant.pop_back();
        tenants.emplace(life.last, life.offset);
      }
    }
  }
  return align_up(bytes, sizeof(CacheLine));
}

void mark_straights(const Draft& draft, std::vector<Instruction>& instructions) {
  for (std::size_t i = instructions.size(); i-- > 0;) {
    Instruction& instruction = instructions[i];
    instruction.statements = draft.instructions[i].begins_statement;
    if (instruction.flow != Flow::kPlain || is_guarded(instruction)) continue;
    instruction.straight = 1;
    const Instruction& next = instructions[i + 1];  // Code never ends in a plain instruction.
    if (draft.instructions[i + 1].is_target || next.straight % kLongestStraight == 0) continue;
    instruction.straight += next.straight;
    instruction.statements += next.statements;
  }
}

}  // namespace

void finish_code(Draft draft, Code& code) {
  std::vector<Life> lives = measure_lives(draft);
  extend_over_loops(draft, code, lives);
  code.register_bytes = assign_storage(draft, lives);
  code.instructions.reserve(draft.instructions.size());
  for (DraftInstruction& current : draft.instructions) {
    Instruction& instruction = current.instruction;
    if (instruction.restores_idle_lanes && !is_guarded(instruction)) {
      instruction.restores_idle_lanes = !lives[number_of(instruction.op[0])].is_brief;
    }
    for_each_register(current,
                      [&](Operand& operand) { operand = {lives[number_of(operand)].offset}; });
    if (!current.list.empty()) {
      instruction.offset = static_cast<s64>(code.operand_lists.size());
      code.operand_lists.insert(code.operand_lists.end(), current.list.begin(), current.list.end());
    }
    instruction.is_matrix = instruction.flow == Flow::kAligned;
    instruction.is_collective = instruction.flow == Flow::kCollective;
    code.instructions.push_back(instruction);
  }
  mark_straights(draft, code.instructions);
}

}  // namespace warpsmith::sim::ptx
