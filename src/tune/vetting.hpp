// The verification of a plan as it is made: on request, and on hardware that our tests never ran
// on.
#pragma once

#include <optional>

#include "tune/choose.hpp"
#include "tune/verifier.hpp"

namespace warpsmith {

// Whether every config is known to be right there, from sweeps on that hardware.
bool is_proven(const DeviceInfo& device);

// Judges the solutions of one problem, which must outlive it.
class Vetting {
 public:
  Vetting(Device& device, const Problem& problem) : device_(device), problem_(problem) {}

  // What is wrong with it; empty if it passed or needs no check. On unproven hardware the verdict
  // is kept in the kernel cache, for as long as the recipe's fingerprint stays the same.
  Refusal fault_of(const Choice& choice, const Executable& executable);

 private:
  Refusal verify(const Executable& executable);

  Device& device_;
  const Problem& problem_;
  std::optional<Verifier> verifier_;
};

}  // namespace warpsmith
