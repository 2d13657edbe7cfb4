// When clusters run side by side, each host thread checks its own with a history of its own.
// Nothing orders such clusters, so whatever conflicts between two histories is a race.
#pragma once

#include <span>

#include "sim/check/history.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim {

// Before a store is examined: keeps its values, since stores of one value do not race.
void keep_stored_values(Shadow& shadow, const Access& store);

// Each history is of global memory.
void find_races_between(std::span<const History* const> histories, Grid& grid);

}  // namespace warpsmith::sim
