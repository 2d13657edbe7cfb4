// A stand-in for libcuda.so.1 with three GPUs, two of one model. Memory is the host's, and it runs
// only the verifier's scan and the kernel below. It refuses what the real driver would: a call with
// no context, and an allocation or a wait that would spoil a capture. It exports no call that
// starts a capture, since the library must never make one.
#pragma once

#include <cstdint>
#include <functional>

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
  std::int64_t plain_edges = 0;
  std::int64_t programmatic_edges = 0;
  int capability_major = 9;  // Of a GPU that is opened from now on.
  bool loaded_ptx = false;
  bool refuses_graphs = false;
  unsigned last_cluster = 0;
  bool last_started_early = false;
};

inline constexpr int kLargestFakeCluster = 8;

FakeDriverState& fake_driver_state();
// What the program does: cudaDeviceReset(), and a capture, whose end returns the graph's replay.
void reset_fake_device();
void begin_fake_capture(void* stream);
std::function<void()> end_fake_capture(void* stream);

}  // namespace warpsmith::testing
