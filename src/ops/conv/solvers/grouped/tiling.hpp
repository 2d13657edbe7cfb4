// How a problem is cut up: the tile, which selects a kernel, and the block, which is run-time.
#pragma once

#include <functional>

#include "ops/conv/solvers/grouped/geometry.hpp"
#include "tune/config.hpp"

namespace warpsmith::conv::grouped {

enum class Engine { kFfma = WS_ENGINE_FFMA, kMma = WS_ENGINE_MMA, kBanded = WS_ENGINE_BANDED };

struct TileShape {
  Engine engine;
  int rows, columns;
  int channels;  // The result channels of one owner.
  // Patches are whole images with no halo. That suits small ones: NCHW planes can be copied in
  // 16-byte chunks whatever their width.
  bool flat;
  int band = 0;  // The filter rows in a slice; 0 for all.
};

struct BlockShape {
  Int slots;  // A slot is the groups that share owners: one, or Tiles::pack.
  Int images;
  Int tile_planes, tile_rows, tile_columns;
  Int workers;
  Int splits;
  bool skewed;  // Rows and planes are spaced out to avoid bank conflicts.
};

Config config_of(const TileShape& tile, const BlockShape& block);
TileShape tile_of(Engine engine, const Config& config);
BlockShape block_of(const Config& config);

// How a lane reads or writes one tensor.
struct Access {
  Reach deep, down, across;
  int channels;
  int vector;  // The columns that one NCHW access may take.
  // Where the lanes that share a tile start, from one to the next.
  int lane_channels = 0, lane_columns = 0;

  Int bytes(const Geometry& geometry) const;  // Of one instruction, for each lane.
  // The turns of shared memory that a warp takes at best: with its lanes anywhere, and with so many
  // tiles side by side, whose banks no spacing of the rows can part.
  Int least_wavefronts(const Geometry& geometry, Int adjacent_tiles = 1) const;
};

// What one warp spends on one tile for each of its workers.
struct TileCost {
  double instructions = 0;
  double multiply_adds = 0;  // Of those.
  double unrolled = 0;       // In one chunk.
  double tensor_clocks = 0;
  double source_accesses = 0, result_accesses = 0, weight_wavefronts = 0;
};

// What the epilogue adds for each element of a tile, and what a lane keeps for each of its
// channels.
double epilogue_instructions(const Epilogue& epilogue);
int epilogue_registers(const Epilogue& epilogue);
// The threads that an SM can hold when each has so many registers.
int resident_threads(int registers);

// All that follows from a TileShape. It mirrors the engines' constants.
struct Tiles {
  Tiles(const Geometry& geometry, const TileShape& shape);

  TileShape shape;
  Slide planes, rows, columns;  // The rows are one band's.
  int bands, slices;
  Int deep, down, across;  // Tiles in an image.
  Access source, result;

  int pack = 1;
  int warp_workers = 1;
  int chunks = 1;  // Of a sum, over all slices.
  int lane_weight_words = 0;
  int lane_sums = 0;
  int warp_copies = 1;
  Int owner_sources = 1;  // Of the weight gradient.
  Int slot_owners = 1;    // Over all slices.
  Int slots = 0;          // In the problem.
  Int owner_weight_bytes = 0;

  int registers = 0;        // An estimate.
  int spare_registers = 0;  // That the compiler may want too, and would spill.
  TileCost cost;

  int slice_taps() const { return rows.taps * columns.taps; }
  int worker_threads() const { return warp_workers == 1 ? 1 : 32 / warp_workers; }
  int resident_threads() const { return grouped::resident_threads(registers + spare_registers); }
};

// Visits the tiles that the engine can run the problem with, until `visit` returns true. Returns
// whether it did.
bool for_each_tile(const Geometry& geometry, Engine engine,
                   const std::function<bool(const Tiles&)>& visit);

}  // namespace warpsmith::conv::grouped
