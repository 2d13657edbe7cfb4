#pragma once

#include <string>
#include <string_view>

namespace warpsmith {

// A kernel's source without what cannot change its machine code: comments, layout, the paths of its
// headers and the names of include guards. It is for hashing, not for compiling.
std::string bare_code(std::string_view source);

}  // namespace warpsmith
