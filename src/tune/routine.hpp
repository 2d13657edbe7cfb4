#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith {

// What a public Plan holds: a problem's chosen solution, compiled, with the checks that a call from
// outside needs. Any number of threads may run it.
class Routine {
 public:
  // Takes the first of find_solutions() that compiles, fits the device and passes its vetting.
  Routine(Device& device, const std::shared_ptr<const Problem>& problem,
          const ChooseOptions& options = {});
  // `choices` are those of find_incomplete_solutions(). One that is not lasting will be run too few
  // times to repay joining its launches.
  Routine(std::vector<Choice> choices, Device& device, std::shared_ptr<const Problem> problem,
          bool is_lasting = true);

  const Problem& problem() const { return *problem_; }
  const Choice& choice() const { return choice_; }
  const Executable& executable() const { return *executable_; }
  std::int64_t workspace_bytes() const { return executable_->workspace_bytes(); }

  // Pointers with less than the problem's alignment get another solution, within the same
  // workspace, which is compiled when first needed.
  void run(const Call& call) const;

 private:
  int alignment_of(const Call& call) const;
  const Routine& fallback(int alignment) const;

  Device* device_;
  std::shared_ptr<const Problem> problem_;
  std::vector<Operand> operands_;
  Choice choice_;
  std::unique_ptr<const Executable> executable_;

  mutable std::mutex fallback_mutex_;
  mutable std::array<std::unique_ptr<const Routine>, 4> fallbacks_;  // For 1, 2, 4 and 8 bytes.
};

}  // namespace warpsmith
