// Where in the host program a call was made. Taking a stack is cheap; naming its lines is not,
// and waits until a report needs them.
#pragma once

#include <string>
#include <vector>

#include "sim/core/report.hpp"

namespace warpsmith::runtime {

// A short name for the current stack, such as "train+0x1a2b", which is the same each time.
std::string current_stack();

// The innermost frames that are the user's own code: not ours, the toolkit's or the standard
// library's. Without -g a frame has no line, and its file is like "train+0x1a2b". Empty if `stack`
// did not come from current_stack().
std::vector<sim::SourceLine> user_frames(const std::string& stack);

// Whether it goes through the allocator of PyTorch or CuPy, which keep memory until the end.
bool is_in_framework(const std::string& stack);

// "util.cu:9, from main.cu:41"
std::string describe_stack(const std::string& stack);

}  // namespace warpsmith::runtime
