#pragma once

#include <cstddef>
#include <string>

#include "warpsmith/error.hpp"

namespace warpsmith {

// A word of a line that is none of its operation's flags.
struct UnknownFlag : Error {
  UnknownFlag(const std::string& message, std::size_t place)
      : Error(ErrorKind::kBadInput, message), place(place) {}

  std::size_t place;  // Among the line's words, of which the operation is the first.
};

}  // namespace warpsmith
