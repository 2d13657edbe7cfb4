#pragma once

#include <string>
#include <string_view>

namespace warpsmith {

// Quoted and escaped. Invalid UTF-8 is replaced.
std::string json_string(std::string_view text);
// With U+FFFD in place of what is not UTF-8.
std::string valid_utf8(std::string_view text);

}  // namespace warpsmith
