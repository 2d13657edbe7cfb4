// A stand-in for libcuda.so.1 with three GPUs, two of one model. Memory is the host's, and it runs
// only the verifier's scan and the kernel below. It refuses what the real driver would: a call with
// no context, and an allocation or a wait that would spoil a capture.
#pragma once

#include <cstdint>

namespace warpsmith::testing {

enum Behaviour : std::int32_t { kRight, kWrong, kFaults, kHangs, kCrashes };

// The last parameter of `copy(const int* in, int* out, CopyParams)`.
struct CopyParams {
  std::int32_t count;
  Behaviour behaviour;
  float microseconds;  // What it adds to the clock that events read.
};

struct FakeDriverState {
  std::int64_t copies_run = 0;
  std::int64_t allocations = 0;
  std::int64_t live_allocations = 0;
  std::int64_t graphs_run = 0;
  std::int64_t live_graphs = 0;
  bool refuses_graphs = false;
  unsigned last_cluster = 0;
  bool last_started_early = false;
};

FakeDriverState& fake_driver_state();

}  // namespace warpsmith::testing
