// Which kernels `warpsmith sim --kernel` has chosen to check and time.
#pragma once

#include <string>

namespace warpsmith::sim {

// Throws kBadInput unless it is a POSIX extended regular expression.
void require_kernel_pattern(const std::string& pattern);
// Whether the pattern matches part of the demangled name. With no pattern, all are chosen.
bool is_selected(const std::string& kernel_name);

}  // namespace warpsmith::sim
