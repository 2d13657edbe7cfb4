// The hardware does not interlock every pair of instructions: between some, the program must put a
// number of others, or s_nop. The numbers are those of AMD's manuals, which LLVM also keeps.
#include <algorithm>
#include <bit>

#include "sim/amdgpu/decode/function.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

bool is_matrix(const Instruction& in) { return in.opcode->has(kMatrix); }
int passes_of(const Instruction& in) { return std::bit_cast<MatrixShape>(in.opcode->mode).passes; }

// What must come between an MFMA and each use of its result.
struct MatrixWaits {
  int as_addend;  // Unless it is the very same registers.
  int as_factor;
  int read;
  int read_by_memory;
  int overwritten;
  int addend_overwritten;
};

MatrixWaits waits_after(const Instruction& mfma, Target target) {
  const int passes = passes_of(mfma);
  if (mfma.opcode->result == Type::kF64) {
    return mfma.results[0].words == 2 ? MatrixWaits{4, 6, 6, 9, 6, 0}
                                      : MatrixWaits{9, 11, 11, 18, 11, 0};
  }
  if (target == kGfx908) return {2, 4, passes + 2, passes + 2, passes - 1, passes - 3};
  if (target == kGfx90a)
    return {passes, passes + 3, passes + 3, passes + 3, passes + 3, passes - 1};
  if (mfma.opcode->sources[0] == Type::kF32)
    return {passes, passes + 2, passes + 2, passes + 2, passes + 2, 0};
  return {passes + 1, passes + 3, passes + 3, passes + 3, passes + 3, passes - 1};
}

struct Need {
  int states = 0;
  Operand operand;

  void raise(bool applies, int to, const Operand& about) {
    if (applies && to > states) *this = {to, about};
  }
};

Need after_matrix(const Instruction& first, const Instruction& second, Target target) {
  const MatrixWaits waits = waits_after(first, target);
  const Operand& result = first.results[0];
  const auto& sources = second.sources;
  Need need;
  if (is_matrix(second)) {
    const bool chains =
        sources[2].code == result.code && (target == kGfx908 || sources[2].words == result.words);
    // The units for fp64 and for the other types wait for each other's addends.
    const bool same_unit =
        (first.opcode->result == Type::kF64) == (second.opcode->result == Type::kF64);
    need.raise(!chains && same_unit && result.overlaps(sources[2]), waits.as_addend, result);
    need.raise(result.overlaps(sources[0]) || result.overlaps(sources[1]), waits.as_factor, result);
    return need;
  }
  for (const Operand& source : sources) {
    need.raise(result.overlaps(source), second.is_vector_alu() ? waits.read : waits.read_by_memory,
               source);
  }
  if (!second.is_vector_alu()) return need;
  const Operand& written = second.results[0];
  need.raise(result.overlaps(written), waits.overwritten, written);
  need.raise(first.sources[2].overlaps(written), waits.addend_overwritten, written);
  return need;
}

Need after_vector(const Instruction& first, const Instruction& second, Target target) {
  Need need;
  const bool is_dpp = second.extension == Extension::kDpp;
  const Operand exec = registers(kExec, 2);
  need.raise(is_dpp && (first.opcode->has(kWritesExec) || exec.overlaps(first.results[0])), 5,
             exec);
  const bool selects_lane =
      second.is_vector_alu() && second.opcode->lanes == nullptr && !is_matrix(second);
  for (const Operand& result : first.results) {
    for (int i = 0; i < 4; ++i) {
      if (!result.overlaps(second.sources[i])) continue;
      if (result.is_scalar()) {
        need.raise(second.is_vector_memory(), 5, result);
        need.raise(selects_lane && i == 1, 4, result);
        need.raise(second.is_vector_alu() && second.opcode->has(kReadsVcc) && i == 3, 4, result);
      } else if (target == kGfx908 && result.code >= kFirstAccumulator) {
        need.raise(is_matrix(second), i == 2 ? 1 : 3, result);
      } else {
        need.raise(is_matrix(second) || (is_dpp && i == 0), 2, result);
        need.raise(target == kGfx908 && second.opcode->has(kToAccumulator), 2, result);
      }
    }
  }
  return need;
}

class Walk {
 public:
  Walk(Function& function, Target target) : function_(function), target_(target) {}

  void from(const Instruction& first) {
    constexpr int kMostAfterVector = 5;
    first_ = &first;
    reach_ = is_matrix(first) ? waits_after(first, target_).read_by_memory : kMostAfterVector;
    visited_.clear();
    step(first, 0);
  }

 private:
  void step(const Instruction& previous, int elapsed) {
    if (elapsed >= reach_) return;
    for_each_successor(previous, [&](const Instruction& in) {
      if (in.opcode == nullptr || !is_supported(in)) return;
      if (previous.opcode->has(kBranches) && !is_new(in, elapsed)) return;
      const Need need = is_matrix(*first_) ? after_matrix(*first_, in, target_)
                                           : after_vector(*first_, in, target_);
      if (need.states > elapsed) return note(in, need);
      int after = elapsed + wait_states_of(in);
      if (is_matrix(*first_) && is_matrix(in)) {
        if (in.results[0].overlaps(first_->results[0])) return;
        // It could not start before the first had gone through all its passes.
        after = std::max(after, passes_of(*first_));
      }
      step(in, after);
    });
  }

  bool is_new(const Instruction& in, int elapsed) {
    const std::pair place(&in, elapsed);
    if (std::ranges::find(visited_, place) != visited_.end()) return false;
    visited_.push_back(place);
    return true;
  }

  void note(const Instruction& second, const Need& need) {
    std::vector<Instruction>& all = function_.instructions;
    all[first_ - all.data()].starts_hazard = true;
    all[&second - all.data()].ends_hazard = true;
    function_.hazards.push_back({first_, &second, need.operand, need.states});
  }

  Function& function_;
  Target target_;
  const Instruction* first_ = nullptr;
  int reach_ = 0;
  std::vector<std::pair<const Instruction*, int>> visited_;
};

}  // namespace

int wait_states_of(const Instruction& in) {
  const bool is_nop = in.encoding == Encoding::kSopp && in.opcode->number == 0;
  return is_nop ? (in.immediate & 15) + 1 : 1;
}

void find_hazards(Function& function, Target target) {
  Walk walk(function, target);
  for (const Instruction& in : function.instructions) {
    if (in.is_vector_alu() && is_supported(in)) walk.from(in);
  }
}

}  // namespace warpsmith::sim::amdgpu
