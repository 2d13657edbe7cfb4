// The cost model, and the search that uses it to shortlist tiles and blocks for the tuner.
#pragma once

#include <vector>

#include "ops/conv/solvers/grouped/block_plan.hpp"

namespace warpsmith::conv::grouped {

// The blocks that an SM holds at once; 0 if the plan cannot run.
Int resident_blocks(const Tiles& tiles, const BlockPlan& plan, const DeviceInfo& device);

// For a plan that can run. It includes the sum over the weight gradient's splits.
double estimate_us(const Geometry& geometry, const Tiles& tiles, const BlockPlan& plan,
                   const DeviceInfo& device);

// Whether any block fits the device, which is when the search finds some.
bool can_run(const Geometry& geometry, Engine engine, const DeviceInfo& device);
// Whether this config does, whose fields may be any at all.
bool can_run(const Geometry& geometry, Engine engine, const DeviceInfo& device,
             const Config& config);
std::vector<Config> search(const Geometry& geometry, Engine engine, const DeviceInfo& device);

}  // namespace warpsmith::conv::grouped
