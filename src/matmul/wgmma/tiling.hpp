// The shape of a Hopper block (block.cuh), and what it costs.
#pragma once

#include "device/device_info.hpp"
#include "matmul/wgmma/cost.hpp"
#include "matmul/wgmma/params.h"
#include "tune/solver.hpp"

namespace warpsmith::mm::wgmma {

struct Tiling {
  int consumers;  // Warpgroups that multiply,
  int slabs;      // each this many times 64 rows,
  int columns;    // by this many columns.
  int blocks_per_sm = 1;
  int depth_bytes = 128;
  int gatherers = 0;  // Warpgroups that load through their registers; with none, one drives TMA.
  bool in_pieces = false;  // Strict fp32, which takes a second set of accumulators (pieces.cuh).
  bool columns_are_mn_major = false;
  // How far the last boxes are moved back (block.cuh): of K, in slices of 32 bytes, and of columns.
  int repeated_slices = 0;
  int moved_columns = 0;
  int moved_box = 0;
  int resident_steps = 0;  // All of a tile's, if its columns stay in shared memory (block.cuh).
  // Columns that are not multiplied, so that tiles are just wide enough, and those not even loaded.
  int trimmed_columns = 0;
  int unloaded_columns = 0;
  int most_stages = kMaxStages;
  int chunk_buffers = 0;
  // What the epilogue takes of shared memory, and of each consumer thread.
  int header_bytes = 1024;
  int input_bytes = 0;
  int epilogue_registers = 0;
  int prologue_bytes = 0;  // In each stage.

  static Tiling from(const Config& config);
  Config config() const;

  int rows() const { return consumers * slabs * 64; }
  int width() const { return columns - trimmed_columns; }
  int loaded_columns() const { return columns - unloaded_columns; }
  // Of the stages, those that hold rows.
  double row_share() const { return in_pieces ? double{kRowPieces} / double{kColumnPieces} : 1; }
  // Whether pieces are multiplied by half of the columns at a time. Each half must start a box.
  bool takes_halves() const {
    return in_pieces && slabs == 1 && trimmed_columns == 0 &&
           (columns == 128 || (!columns_are_mn_major && columns == 160));
  }
  int gather_warps() const { return 4 * gatherers - 1; }
  int streamed_columns() const { return resident_steps > 0 ? 0 : loaded_columns(); }
  int stage_bytes() const { return (rows() + streamed_columns()) * depth_bytes + prologue_bytes; }
  int column_atom_bytes() const { return columns % 64 == 0 ? 128 : 64; }
  // What the stages may take of the block's shared memory.
  std::int64_t room(const DeviceInfo& device) const;

  // A launch with no grid and no arguments yet, whose stages take `stage_room` bytes. The kernel
  // in "folder/name.cu" is called hopper_name.
  Launch launch(std::string_view file, DataType dtype, std::int64_t stage_room) const;
  // The same with as many stages of both operands as fit.
  Launch launch(std::string_view file, DataType dtype, const DeviceInfo& device) const;

  // Clocks of one SM for one block's step: on the tensor cores, or waiting for shared memory.
  double step_clocks() const;
  // The same with its loads, of `loaded_lines` rows and columns, and its barriers.
  double fed_step_clocks(double loaded_lines, bool has_company) const;
};

// What every solver on this engine requires.
Refusal refuse_engine(const DeviceInfo& device, DataType dtype, bool tf32);

// Whether tiles `width` wide cover `extent` without much more padding than 32-wide ones would.
bool fits_snugly(std::int64_t extent, std::int64_t width);

}  // namespace warpsmith::mm::wgmma
