#pragma once

#include <vector>

#include "tune/choose.hpp"

namespace warpsmith {

// For a caller that can afford to time only a few configs: at most `most` that may well be faster
// than the one that a plan would take, likeliest first. None if a search has settled the choice.
std::vector<Candidate> rivals_of_choice(Device& device, const Problem& problem, int most);

}  // namespace warpsmith
