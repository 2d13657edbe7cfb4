// Where a block keeps things in shared memory, and how its threads copy them.
#pragma once

#include "ops/conv/solvers/grouped/tiling.hpp"

namespace warpsmith::conv::grouped {

// Measured in SASS: what a thread spends on each item of a box, and on each batch of its chunks.
constexpr double kItemInstructions = 28;
constexpr double kBatchInstructions = 30;

// One step's part of a tensor.
struct Patch {
  PerAxis first, extent, advance;  // In elements.
  PerAxis pitch;                   // In bytes of shared memory.
  Int chunk;                       // In elements.
  Int bytes;
  double wavefronts;  // Of a warp's access to its tiles.
  double conflicts;   // Of those, the ones beyond what its bytes need.

  Box box;
  double copy_instructions;  // Of all the block's warps.
};

struct BlockPlan {
  // kRough is for comparing many shapes quickly: it guesses the bank conflicts and skews nothing.
  enum Detail { kRough, kExact };

  BlockPlan(const Geometry& geometry, const Tiles& tiles, const BlockShape& shape, Detail detail);
  // Cheaper than a new plan.
  void set_splits(const Geometry& geometry, const Tiles& tiles, Int splits);

  BlockShape shape;
  Int owners, step_tiles, threads;
  PerAxis blocks;  // Along kImage, the splits and the block for images left over.
  Int steps;       // Full ones.
  Patch source, result;
  Int shared_bytes;
  Params params{};

  Int grid() const { return blocks[kChannel] * sum_splits(); }
  // The blocks that work on one group.
  Int sum_splits() const {
    return blocks[kImage] * blocks[kPlane] * blocks[kRow] * blocks[kColumn];
  }
  Int steps_of_block() const { return (steps + shape.splits - 1) / shape.splits; }
  Int tiles_of_worker() const { return (step_tiles + shape.workers - 1) / shape.workers; }
};

}  // namespace warpsmith::conv::grouped
