#include "matmul/wgmma/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "kernel/defines.hpp"

namespace warpsmith::mm::wgmma {
namespace {

constexpr int kRegistersPerLane = 512;  // An SM's 65,536, shared by warpgroups of 128.
constexpr int kReservedBytesPerBlock = 1024;

std::int64_t fixed_bytes(const Tiling& tiling) {
  return tiling.header_bytes + tiling.input_bytes +
         tiling.consumers * tiling.chunk_buffers * kChunkBytes +
         tiling.resident_steps * tiling.loaded_columns() * tiling.depth_bytes;
}

}  // namespace

Tiling Tiling::from(const Config& config) {
  const auto field = [&](std::string_view name) { return static_cast<int>(config[name]); };
  return {.consumers = field("consumers"),
          .slabs = field("tile_m") / 64 / field("consumers"),
          .columns = field("tile_n"),
          .blocks_per_sm = field("blocks_per_sm"),
          .depth_bytes = field("depth_bytes")};
}

Config Tiling::config() const {
  return {{"tile_m", rows()},
          {"tile_n", columns},
          {"depth_bytes", depth_bytes},
          {"consumers", consumers},
          {"blocks_per_sm", blocks_per_sm}};
}

std::int64_t Tiling::room(const DeviceInfo& device) const {
  return device.shared_bytes_per_sm / blocks_per_sm - kReservedBytesPerBlock - fixed_bytes(*this);
}

Launch Tiling::launch(std::string_view file, DataType dtype, const DeviceInfo& device) const {
  const auto stages = std::min<std::int64_t>(most_stages, room(device) / stage_bytes());
  Launch staged = launch(file, dtype, stages * stage_bytes());
  staged.kernel.defines.emplace_back("STAGES", stages);
  return staged;
}

Launch Tiling::launch(std::string_view file, DataType dtype, std::int64_t stage_room) const {
  const int producers = std::max(gatherers, 1);
  const int warpgroups = consumers + producers;
  const int even_share = kRegistersPerLane / (warpgroups * blocks_per_sm) / 8 * 8;
  const int producer_registers = gatherers > 0 ? 56 : consumers == 3 ? 32 : 40;
  // Besides its accumulators, a consumer needs registers for its operands' places and for the
  // epilogue.
  const bool needs_more = slabs * (in_pieces ? columns + 80 : columns / 2 + 16) + 48 +
                                  epilogue_registers + (prologue_bytes > 0 ? 64 : 0) >
                              even_share &&
                          even_share < 232;
  const int consumer_registers =
      std::min(232, (even_share * warpgroups - producers * producer_registers) / consumers / 8 * 8);
  return {.kernel = {std::string(file),
                     "hopper_" + std::filesystem::path(file).stem().string(),
                     {element_define(dtype),
                      {"TILE_N", columns},
                      {"TILE_WIDTH", width()},
                      {"LOADED_COLUMNS", loaded_columns()},
                      {"SLABS", slabs},
                      {"CONSUMERS", consumers},
                      {"PRODUCERS", producers},
                      {"DEPTH_BYTES", depth_bytes},
                      {"BLOCKS_PER_SM", blocks_per_sm},
                      {"PIECES", in_pieces ? kColumnPieces : 1},
                      {"HALVES", takes_halves()},
                      {"REPEATED_SLICES", repeated_slices},
                      {"MOVED_COLUMNS", moved_columns},
                      {"MOVED_BOX", moved_columns > 0 ? moved_box : columns},
                      {"RESIDENT_STEPS", resident_steps},
                      {"CHUNK_BUFFERS", chunk_buffers},
                      {"HEADER_BYTES", header_bytes},
                      {"INPUT_BYTES", input_bytes},
                      {"PROLOGUE_BYTES", prologue_bytes},
                      {"PRODUCER_REGISTERS", producer_registers},
                      {"CONSUMER_REGISTERS", needs_more ? consumer_registers : 0}}},
          .shape = {.block = {static_cast<u32>(128 * warpgroups)},
                    .shared_bytes = static_cast<u32>(fixed_bytes(*this) + stage_room),
                    .starts_early = true}};
}

double Tiling::step_clocks() const {
  // A product takes a clock for every two columns, and reads 32 bytes of each row and column.
  const double products = consumers * slabs * depth_bytes / 32.0;
  // Four stages of pieces make five passes, with the rows in registers.
  if (in_pieces) return 1.25 * cost::kPiecesPrice * products * (width() + 16) / 2.25;
  return products * std::max(width() / 2.0, (64 + width()) * 32 / cost::kSharedBytesPerClock);
}

double Tiling::fed_step_clocks(double loaded_lines, bool has_company) const {
  const double loads = loaded_lines * depth_bytes / cost::kL2BytesPerClock *
                       (depth_bytes < 128 ? cost::kNarrowRowPenalty : 1.0);
  const bool is_lone = consumers == 1 && !has_company;
  const double slab_clocks = in_pieces ? (slabs - 1) * cost::kPiecesSlabClocks : 0;
  // The tensor cores wait while pieces are scaled, unless another consumer has work for them.
  const double scaling =
      in_pieces ? (is_lone ? cost::kLoneScalingClocks : cost::kScalingClocks) * slabs * columns : 0;
  return cost::pipelined(step_clocks(), loads) + scaling + slab_clocks +
         (is_lone ? cost::kLoneStepClocks : cost::kStepClocks);
}

Refusal refuse_engine(const DeviceInfo& device, DataType dtype, bool tf32) {
  if (!device.is_hopper()) return fmt::format("needs sm_90a; {} is not a Hopper GPU", device.model);
  if (dtype == DataType::kFp32 && !tf32) {
    return "the type is strict fp32; tensor cores take fp16, bf16 and TF32";
  }
  return std::nullopt;
}

bool fits_snugly(std::int64_t extent, std::int64_t width) {
  return 4 * round_up(extent, width) <= 5 * round_up(extent, 32);
}

}  // namespace warpsmith::mm::wgmma
