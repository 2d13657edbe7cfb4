// Reports of the waits that AMD's hardware leaves to the program.
#include <algorithm>

#include "core/error.hpp"
#include "sim/amdgpu/exec/wave.hpp"
#include "sim/amdgpu/load/program.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

struct Side {
  const Instruction& instruction;
  const char* action;
};

void report_pair(const Wave& wave, Defect defect, Side later, Side earlier,
                 const std::function<std::string()>& explain) {
  const auto place = [&](const Side& side) {
    return StatementId{wave.code, side.instruction.statement};
  };
  const auto describe = [&] {
    Report report{.defect = defect, .message = explain()};
    for (const Side& side : {later, earlier}) {
      const int lane = wave.exec() != 0 ? first_lane(wave.exec()) : 0;
      report.sites.emplace_back(site_of(wave, place(side), lane)).action = side.action;
    }
    return report;
  };
  wave.grid().report(defect, place(later), describe, place(earlier));
}

}  // namespace

void Wave::check_waits(const Instruction& in) {
  const bool works_on_lanes = in.opcode->lanes != nullptr || in.encoding >= Encoding::kDs;
  if (works_on_lanes && exec() == 0) return;
  const Counters::Conflict conflict = counters.find_conflict(in);
  if (conflict.load == nullptr) return;
  report_pair(*this, Defect::kMissingWait, {in, conflict.is_overwritten ? "write" : "read"},
              {*conflict.load, "earlier load"}, [&] {
                return fmt::format(
                    "{} is {} while a load may still write it; s_waitcnt {}({}) must come between",
                    text_of(conflict.operand), conflict.is_overwritten ? "overwritten" : "read",
                    conflict.queue == kVectorQueue ? "vmcnt" : "lgkmcnt",
                    conflict.queue == kScalarQueue ? 0 : conflict.later);
              });
}

void Wave::check_wait_states(const Instruction& in) {
  const u64 now = clock + idle_states;
  for (const auto& [first, then] : hazard_starts_) {
    const Hazard* hazard = in.ends_hazard ? program.image().find_hazard(*first, in) : nullptr;
    const u64 between = now - then - 1;
    if (hazard == nullptr || between >= static_cast<u64>(hazard->needed)) continue;
    report_pair(*this, Defect::kWaitStates, {in, "use"}, {*first, "earlier instruction"}, [&] {
      const u64 missing = hazard->needed - between;
      constexpr u64 kLongestNop = 16;
      return fmt::format(
          "{} is used {} wait state{} after {}, but {} needs {}; {}s_nop {} must come between",
          text_of(hazard->operand), between, between == 1 ? "" : "s", hazard->first->opcode->name,
          name_of(target), hazard->needed, missing > kLongestNop ? "s_nop 15 and " : "",
          (missing - 1) % kLongestNop);
    });
  }
  if (!in.starts_hazard) return;
  constexpr u64 kLongestWait = 32;
  std::erase_if(hazard_starts_, [&](const auto& start) {
    return start.first == &in || now - start.second > kLongestWait;
  });
  hazard_starts_.emplace_back(&in, now);
}

}  // namespace warpsmith::sim::amdgpu
