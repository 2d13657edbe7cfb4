#include "sim/amdgpu/decode/function.hpp"

#include <algorithm>

#include "sim/amdgpu/exec/wave.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// A branch may leave the function, and assembly may run on into the next.
void leave_by_branch(Wave& wave, const Instruction& in) { wave.jump_to(in, in.immediate); }

}  // namespace

Function::Function(std::span<const u32> words, u32 address, Target target) {
  instructions.reserve(words.size() * 3 / 4);
  for (std::size_t i = 0; i < words.size(); i += instructions.back().bytes / 4) {
    instructions.emplace_back(decode(words.subspan(i), target)).statement = address + 4 * i;
  }
  count_ = instructions.size();
  const auto add_exit = [&](u32 from, s64 to) {
    Instruction& exit = instructions.emplace_back();
    exit.statement = from;
    exit.immediate = static_cast<s32>(to);
    exit.run = leave_by_branch;
    return std::ssize(instructions) - 1;
  };
  add_exit(instructions.empty() ? address : instructions.back().statement,
           address + 4 * std::ssize(words));
  for (std::size_t i = 0; i < count_; ++i) {
    const Instruction& in = instructions[i];
    if (!is_supported(in) || !in.opcode->has(kBranches)) continue;
    const s64 goal = s64{in.statement} + 4 + 4 * s64{in.immediate};
    const Instruction* found = at(goal);
    const s64 index = found != nullptr ? found - instructions.data() : add_exit(in.statement, goal);
    instructions[i].jump = static_cast<s32>(index - static_cast<s64>(i));
  }
  find_hazards(*this, target);
  find_flag_accesses(*this, target);
}

const Instruction* Function::at(u64 address) const {
  const std::span<const Instruction> all = std::span(instructions).first(count_);
  const auto found = std::ranges::lower_bound(all, address, {}, &Instruction::statement);
  return found != all.end() && found->statement == address ? &*found : nullptr;
}

}  // namespace warpsmith::sim::amdgpu
