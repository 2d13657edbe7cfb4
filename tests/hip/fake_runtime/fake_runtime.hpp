// A stand-in for HIP's runtime and compiler, with two GPUs. Device memory is host memory, a
// "code object" is the compiler's options, and a launch is only noted.
#pragma once

#include <array>
#include <string>

namespace warpsmith::testing {

struct FakeHipState {
  int current_device = 0;
  int allocating_device = -1;
  int launching_device = -1;
  int launches = 0;
  std::array<unsigned, 7> shape{};  // The grid, the block and the shared bytes.
  void* stream = nullptr;
  int first_argument = 0;
  std::string loaded_code;
  int sticky_error = 0;
  int last_error = 0;
};

FakeHipState& fake_hip_state();

inline constexpr float kFakeLaunchMilliseconds = 0.25F;

}  // namespace warpsmith::testing
