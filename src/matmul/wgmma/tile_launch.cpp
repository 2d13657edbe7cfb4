#include "matmul/wgmma/tile_launch.hpp"

#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "kernel/divisor.hpp"
#include "matmul/statistics.hpp"

namespace warpsmith::mm::wgmma {
namespace {

constexpr std::string_view kRowStores = "row_stores";
constexpr std::string_view kRowMulticast = "row_multicast";
constexpr int kLeastInputStages = 2;
constexpr int kMostChunkBuffers = 6;

// What a last wave costs where it leaves SMs idle, with one block on an SM and with two: the others
// then have more of L2 and of the power.
const Fitted kIdleShare{0.859};
const Fitted kIdleShareOfTwo{0.472};
// Of a step, for a tiling of two blocks to an SM: by its slabs, and whether the second is there.
const Fitted kPairedPrice[2]{Fitted{1.16},  // One slab.
                             Fitted{1.09}};
const Fitted kLonePrice[2]{Fitted{1.06},  // One slab.
                           Fitted{1.3}};
const Fitted kExposedMemoryShare{0.12};
const Fitted kExposedTileShare{0.0205};
const Fitted kUnevenMemoryShare{0.12};
const Fitted kRingLatencyClocks{1010};
const Fitted kFilledColumnClocks{19.1};
// With multicast: the way of a stage round the ring, a line's into shared memory, and each block.
const Fitted kMulticastRingClocks{1850};
const Fitted kReceivedLineClocks{1.25};
const Fitted kMulticastBlockUs{0.0218};
const Fitted kUnsharedLineClocks{2.46};
const Fitted kRequestClocks{0.566};
const Fitted kSplitRequestClocks{2.84};
const Fitted kCrowdingPower{0.371};
// Larger tiles, and stores by the threads, have more code to fetch.
const Fitted kSetUpUsPerSlab{0.325};
const Fitted kDirectSetUpUs{0.0935};
// Writing part of a sector, as shares of DRAM's time.
const Fitted kSharedSectorPrice{0.103};
const Fitted kScatteredSectorPrice{0.111};  // With many sharers it leaves L2 before it is whole.
const Fitted kRaggedShare{0.317};
const Fitted kRaggedLineBytes{34.3};
const Fitted kRaggedRowShare{0.424};
const Fitted kSplitL2Price{2.25};
const Fitted kSplitPrice{0.972};
const Fitted kSplitLoadPrice{0.659};

double epilogue_clocks_per_element(const Epilogue& e, bool finds_statistics) {
  using enum ActivationFunction;
  const bool is_curve = e.activation != kIdentity && !has_two_slopes(e.activation);
  const int steps = (e.bias || e.norm) + 2 * e.residual + e.saved + 2 * e.is_gradient() +
                    2 * (e.coefficients && !e.mask) + (e.activation != kIdentity);
  return steps * cost::kStepClocksPerElement +
         is_curve * (e.activation == kGelu ? 2 : 1) * cost::kCurveClocksPerElement +
         finds_statistics * cost::kStatisticsClocksPerElement;
}

}  // namespace

// More than one only where DRAM is the limit by far: a block's start and end take 2 us or so.
std::int64_t rounds_for(const DeviceInfo& device, double bytes, double flops) {
  constexpr double kRoundUs = 8;
  const double spare_us = bytes / device.memory_bytes_per_us - flops / device.tensor_flops_per_us;
  return spare_us < 30 ? 1 : std::min<std::int64_t>(spare_us / kRoundUs, 8);
}

Sharing Sharing::from(const Config& config, std::int64_t cluster) {
  return {config.value_or("multicast", 1), cluster, config.value_or(kRowMulticast, 1)};
}

TileLaunch::TileLaunch(const DeviceInfo& device, const Tiling& tiling, const Config& config,
                       Sharing sharing, const TileCounts& counts, const ResultLayout& layout,
                       int own_header_bytes)
    : device_(device), tiling_(tiling), sharing_(sharing), counts_(counts), layout_(layout) {
  if (config.has(kRowStores)) {
    layout_.suits_tma = false;
  }
  choose_store();
  schedule_tiles();
  if (store_ == Store::kReduced) return;
  tiling_.chunk_buffers = 2;
  if (!finishes_in_registers()) return;
  const Epilogue& e = layout.epilogue;
  if (store_ == Store::kRows) tiling_.chunk_buffers = 1;
  tiling_.header_bytes =
      round_up(kBarrierBytes + 4 * e.channel_terms() * tiling.columns + own_header_bytes, 1024);
  tiling_.input_bytes = kLeastInputStages * input_stage_bytes();
  tiling_.epilogue_registers = finds_statistics() || e.tensors_read() > 0 ? 32 : 0;
  keep_columns();
  // What the operands' stages leave over deepens the epilogue's ring, or lets more stores run
  // behind the next tile's products. A kernel with a header of its own has rings of its own too.
  const std::int64_t spare =
      std::max<std::int64_t>(tiling_.room(device_) - stages() * tiling_.stage_bytes(), 0);
  if (e.tensors_read() > 0) {
    const std::int64_t more = own_header_bytes > 0 ? 0 : spare / input_stage_bytes();
    tiling_.input_bytes +=
        std::min<std::int64_t>(more, kMaxInputStages - kLeastInputStages) * input_stage_bytes();
  } else if (store_ == Store::kTma) {
    tiling_.chunk_buffers +=
        std::min<std::int64_t>(spare / (tiling_.consumers * kChunkBytes), kMostChunkBuffers - 2);
  }
}

std::int64_t TileLaunch::stages() const {
  return std::min<std::int64_t>(tiling_.room(device_) / tiling_.stage_bytes(), tiling_.most_stages);
}

// Blocks keep their columns if a wave is whole rows of tiles.
void TileLaunch::keep_columns() {
  constexpr int kEnoughBytes = 96 << 10;  // Of stages, in an SM.
  if (counts_.common_steps == 0 || counts_.common_steps > 64 || sharing_.tiles() > 1 ||
      slots() % counts_.across != 0)
    return;
  const std::int64_t streamed_stages = stages();
  Tiling kept = tiling_;
  kept.resident_steps = counts_.common_steps;
  kept.most_stages =
      std::clamp<int>(kEnoughBytes / kept.blocks_per_sm / kept.stage_bytes(), 4, kMaxStages);
  if (kept.room(device_) / kept.stage_bytes() >= std::clamp<std::int64_t>(streamed_stages, 2, 4))
    tiling_ = kept;
}

void TileLaunch::choose_store() {
  const Epilogue& e = layout_.epilogue;
  const bool fits_registers =
      !e.fp32_result && e.beta == 0 && (layout_.columns_are_channels || !e.uses_channels()) &&
      (!e.coefficients || !e.per_image || counts_.down_an_image > 0) &&
      (e.tensors_read() == 0 || layout_.can_prefetch) && (!e.mask || layout_.is_dense);
  if (sharing_.cluster > 1) {
    store_ = Store::kReduced;
    layout_.vector = std::min(layout_.vector, 4);  // More pieces to share among the blocks.
  } else if (fits_registers && (layout_.suits_tma || layout_.has_whole_rows)) {
    store_ = layout_.suits_tma && !layout_.prefers_rows ? Store::kTma : Store::kRows;
    layout_.vector = 4;
  }
}

void TileLaunch::schedule_tiles() {
  const Epilogue& e = layout_.epilogue;
  const bool splits_images = e.per_image && counts_.down_an_image > 0;
  const bool finds_statistics = e.has_statistics() && finishes_in_registers() &&
                                layout_.has_whole_rows && layout_.columns_are_channels &&
                                counts_.across <= slots() && e.per_image == splits_images;
  const std::int64_t across = counts_.across;
  // Each block has its own part of the statistics, and ends by writing it.
  const std::int64_t rounds = !finds_statistics                       ? counts_.rounds
                              : counts_.rounds >= 6 && !splits_images ? 2
                                                                      : 1;
  std::int64_t wave = store_ == Store::kReduced ? tiles() : std::min(tiles(), rounds * slots());
  const std::int64_t rows_of_wave = std::max<std::int64_t>(wave / across, 1);
  const std::int64_t regular_rows =
      splits_images ? counts_.down : std::min(counts_.down, rows_of_wave * ceil_div(tiles(), wave));
  if (finds_statistics) {
    wave = std::min(wave, (rows_of_wave + counts_.down - regular_rows) * across);
  }
  const std::int64_t rows_of_image = splits_images ? counts_.down_an_image : counts_.down;
  schedule_ = {
      make_divisor(wave),
      static_cast<u32>(tiles()),
      static_cast<u32>(finds_statistics ? rows_of_wave * across : wave),
      static_cast<u32>(finds_statistics ? regular_rows * across : tiles()),
      make_divisor(across),
      make_divisor(rows_of_image),
      make_divisor(rows_of_wave),
      static_cast<u32>(std::min(rows_of_image, rows_of_wave) + counts_.down - regular_rows),
      make_divisor(sharing_.row_multicast),
      static_cast<u32>(sharing_.multicast),
      ((1U << sharing_.tiles()) - 1) / ((1U << sharing_.row_multicast) - 1)};
  if (finds_statistics) parts_ = schedule_.parts * sharing_.multicast * tiling_.consumers;
}

void TileLaunch::add_configs(std::vector<Config>& configs, const Config& config) const {
  const int accumulators = tiling_.slabs * tiling_.columns / 2;
  if (tiling_.epilogue_registers > 0 && tiling_.consumers == 3 && accumulators > 96) return;
  // See StageFeed. Pieces hold three stages at once.
  const std::int64_t sharers = std::max(sharing_.multicast, sharing_.row_multicast);
  const std::int64_t least = tiling_.in_pieces ? sharers + 2 : std::max<std::int64_t>(sharers, 2);
  if (stages() >= least) configs.push_back(config);
  // The threads' stores need one buffer where TMA's need two, and that may be a stage more.
  const std::int64_t freed = tiling_.consumers * kChunkBytes + tiling_.input_bytes -
                             kLeastInputStages * input_stage_bytes();
  const std::int64_t more = (tiling_.room(device_) + freed) / tiling_.stage_bytes();
  const bool is_crowded = tiling_.input_bytes > 0 || tiling_.prologue_bytes > 0;
  if (is_crowded && store_ == Store::kTma && layout_.has_whole_rows && more > stages() &&
      more >= least && more <= 5) {
    configs.push_back(config.with(kRowStores, 1));
  }
}

// Multicast pays once the sum is long and most SMs load. Clusters of more than two blocks cannot
// fill the GPU, so they are for a wave or two that would not have either.
std::vector<Config> TileLaunch::with_multicast(const Config& config, std::int64_t across,
                                               double steps) const {
  constexpr Sharing kShapes[]{{2, 1, 1}, {1, 1, 2}, {1, 1, 3}, {4, 1, 1},
                              {1, 1, 4}, {2, 1, 2}, {4, 1, 2}, {2, 1, 4}};
  const std::int64_t waves = cost::blocks_per_sm(device_, tiles());
  std::vector<Config> configs;
  if (steps < 4 || tiling_.blocks_per_sm > 1 || tiling_.columns < 64) return configs;
  for (const Sharing& shape : kShapes) {
    const std::int64_t blocks = round_up(counts_.down, shape.multicast) * counts_.across;
    const bool fits = 2 * tiles() > device_.sm_count && across % shape.row_multicast == 0 &&
                      steps >= 2 * shape.tiles() &&
                      cost::blocks_per_sm(device_, blocks, shape.tiles()) == waves;
    const bool is_large = tiling_.rows() * tiling_.columns >= 128 * 128;
    const bool is_usual = shape.multicast == 2 && shape.tiles() == 2 && tiling_.rows() > 64 &&
                          (tiling_.columns >= 128 || steps >= 16);
    if (!is_usual && !(fits && (waves <= 2 || (is_large && shape.tiles() == 2)))) continue;
    configs.push_back(config.with("multicast", shape.multicast));
    if (shape.row_multicast > 1)
      configs.back() = configs.back().with(kRowMulticast, shape.row_multicast);
  }
  return configs;
}

int TileLaunch::chunk_columns() const {
  return size_of(layout_.dtype) == 2 && tiling_.columns % 64 == 0 ? 64 : 32;
}

int TileLaunch::input_stage_bytes() const {
  if (!finishes_in_registers()) return 0;
  return tiling_.consumers * layout_.epilogue.tensors_read() * 64 * chunk_columns() *
         size_of(layout_.dtype);
}

std::int64_t TileLaunch::slots() const {
  const std::int64_t blocks = sharing_.blocks();
  return cost::usable_sms(device_, blocks) * tiling_.blocks_per_sm / blocks;
}

double TileLaunch::tiles_per_sm() const {
  const std::int64_t blocks = sharing_.blocks();
  const std::int64_t all = finds_statistics() && wave() <= slots()
                               ? std::max(tiles(), (ceil_div(tiles(), wave()) - 1) * slots() + 1)
                               : tiles();
  return cost::blocks_per_sm(device_, all * blocks, blocks) + counts_.imbalance;
}

double TileLaunch::store_clocks() const {
  const Epilogue& e = layout_.epilogue;
  const double elements = tiling_.rows() * tiling_.columns;
  const double bytes = elements * layout_.bytes_written * e.tensors_written();
  const double epilogue = elements * epilogue_clocks_per_element(e, finds_statistics());
  if (finishes_in_registers()) {
    const double chunks = tiling_.slabs * tiling_.columns / static_cast<double>(chunk_columns());
    const double refills =
        tiling_.input_bytes > 0
            ? std::max(chunks * input_stage_bytes() / tiling_.input_bytes - 1, 0.0)
            : 0;
    return cost::kTmaStoreClocks + epilogue + refills * cost::kInputLatencyClocks +
           bytes * cost::kTmaStoreClocksPerByte *
               (store_ == Store::kRows && !layout_.prefers_rows ? cost::kRowStorePenalty : 1.0);
  }
  // Each batch of reads is waited for.
  const double writes = (bytes * (1 + 2 * e.tensors_read()) * cost::kDirectStoreClocksPerByte +
                         elements / 32 / layout_.vector * cost::kClocksPerStoreInstruction) *
                            layout_.write_penalty +
                        2 * epilogue;
  if (store_ == Store::kDirect) return cost::kDirectStoreClocks + writes;
  return cost::kClusterClocks + elements * cost::kClusterClocksPerSum + writes / sharing_.cluster;
}

double TileLaunch::scattering_us() const {
  const double line = layout_.rows_innermost ? tiling_.rows() : tiling_.columns;
  const double ragged = layout_.rows_innermost
                            ? kRaggedShare + kRaggedLineBytes / (line * layout_.bytes_written)
                            : kRaggedRowShare / (layout_.has_whole_rows ? 4 : layout_.vector);
  const double bytes =
      1.0 * tiles() * sharing_.tiles() * tiling_.rows() * tiling_.columns * layout_.bytes_written;
  return warpsmith::cost::memory_us(device_, bytes) *
         ((kSharedSectorPrice + kScatteredSectorPrice * (layout_.sector_sharers - 2)) *
              (layout_.sector_sharers - 1) +
          layout_.splits_sectors * ragged);
}

double TileLaunch::estimate_us(double steps, const Traffic& traffic) const {
  const double tiles = tiles_per_sm();
  const bool has_company = tiling_.blocks_per_sm > 1 && tiles >= 2;
  // The shares of its operands that a block loads itself.
  const double own_rows = 1.0 / sharing_.row_multicast;
  const double own_columns =
      1.0 / sharing_.multicast /
      (tiling_.resident_steps > 0 ? std::max(tiles / tiling_.blocks_per_sm, 1.0) : 1);
  const double rows = traffic.row_price * tiling_.rows() * own_rows;
  const double columns = traffic.column_price * tiling_.loaded_columns() * own_columns;
  const double even = std::max(1.0, 1.0 * this->tiles() * sharing_.blocks() / device_.sm_count);
  const double lines = rows + columns;
  double step =
      tiling_.fed_step_clocks(lines * (sharing_.cluster > 1 ? kSplitLoadPrice : 1.0), has_company);
  // The epilogue's ring may have left the operands' too short to hide its loads.
  if (tiling_.input_bytes > 0 && steps > 1) {
    const std::int64_t ahead = stages() - (tiling_.prologue_bytes == 0);  // See multiply_stages().
    step = cost::pipelined(step, cost::kLoadLatencyClocks / (ahead * tiling_.blocks_per_sm));
  }
  step = cost::pipelined(step, kRingLatencyClocks / (std::min<std::int64_t>(stages(), kMaxStages) *
                                                     (has_company ? 2 : 1)));
  // TMA's requests, of which a misaligned line takes more, and more slowly on a full GPU.
  const double crowding = std::min(1.0, 1.0 * this->tiles() * sharing_.blocks() / device_.sm_count);
  const double aligned =
      tiling_.row_share() * tiling_.rows() * own_rows + tiling_.loaded_columns() * own_columns;
  if (tiling_.gatherers == 0) {
    step =
        cost::pipelined(step, aligned * kRequestClocks + (lines - aligned) * kSplitRequestClocks *
                                                             std::pow(crowding, kCrowdingPower));
  }
  step += traffic.filled_share * cost::kFilledRowClocks * aligned;
  step += traffic.filled_column_share * kFilledColumnClocks * own_columns;
  if (sharing_.tiles() > 1) {
    // A stage is free only when all the cluster's blocks have let go of it.
    step = cost::pipelined(step, kMulticastRingClocks / stages());
    step = cost::pipelined(step, kReceivedLineClocks * tiling_.stage_bytes() / 128);
    // Clusters lie apart, so L2 no longer answers the neighbours of a block along with it.
    step =
        cost::pipelined(step, crowding * lines * kUnsharedLineClocks * tiling_.depth_bytes / 128);
  }
  double sum = step * steps;
  const double idle_share = tiling_.blocks_per_sm > 1 ? kIdleShareOfTwo : kIdleShare;
  sum *= (even + idle_share * (tiles - even)) / tiles;
  if (tiling_.blocks_per_sm > 1)
    sum *= (has_company ? kPairedPrice : kLonePrice)[tiling_.slabs > 1];
  if (sharing_.cluster > 1) sum *= kSplitPrice;
  // Two blocks on an SM hide part of each other's stores.
  const double stores = has_company ? 1 + (tiles - 1) * cost::kExposedStoreShare : tiles;
  const double busy_us = cost::clocks_to_us(device_, tiles * sum + stores * store_clocks());
  const double blocks = 1.0 * this->tiles() * sharing_.blocks();
  const double l2_bytes =
      cost::drift(steps) * blocks * steps * tiling_.depth_bytes *
      ((cost::kRowL2Price + cost::kUnsharedL2Price / counts_.across) * rows * traffic.row_share +
       cost::kColumnL2Price * columns * traffic.column_share);
  const double l2_us =
      warpsmith::cost::memory_us(device_, l2_bytes) * (sharing_.cluster > 1 ? kSplitL2Price : 1.0);
  // The SMs of a last wave cannot take the whole of DRAM's rate.
  const double memory_us =
      (traffic.memory_us + scattering_us()) * (1 + kUnevenMemoryShare * (tiles / even - 1));
  const double moving_us = cost::pipelined(memory_us, l2_us);
  const double cold_us = std::min<double>(cost::kColdReadUs, traffic.memory_us);
  // Nothing overlaps the first loads, or the last tile's products and stores.
  const double exposed_us =
      (kExposedMemoryShare + kExposedTileShare / tiles) * std::min(busy_us, moving_us);
  return cost::kLaunchUs +
         (sharing_.tiles() > 1) * (cost::kMulticastUs + kMulticastBlockUs * sharing_.tiles()) +
         statistics_us() + kSetUpUsPerSlab * tiling_.slabs * tiling_.columns / 64 +
         (store_ == Store::kDirect) * kDirectSetUpUs + cost::pipelined(busy_us, moving_us) +
         exposed_us + cold_us;
}

double TileLaunch::statistics_us() const {
  return finds_statistics() ? statistics_merge_us(device_, layout_.epilogue, parts_) : 0;
}

void TileLaunch::append(Recipe& recipe, Launch launch, BufferRef result, const MapOf& store_map,
                        const MapOf& load_map) const {
  const Epilogue& e = layout_.epilogue;
  const auto map = [&](std::string name, bool is_used, const MapOf& map_of, int operand) {
    if (!is_used) return Argument{std::move(name), Value(TensorMap{})};
    TensorMapRef made = map_of(operand, chunk_columns());
    // No factor comes this way, so nothing is rounded to TF32.
    if (layout_.dtype == DataType::kFp32) made.desc.element = TensorMapDesc::Element::kFp32;
    return Argument{std::move(name), made};
  };
  const bool by_tma = store_ == Store::kTma, prefetches = tiling_.input_bytes > 0;
  const BufferRef partials = finds_statistics() ? reserve_statistics(recipe, e, parts_) : result;
  launch.arguments.insert(
      launch.arguments.end(),
      {map("result_map", by_tma, store_map, result.operand),
       e.saved ? map("saved_map", prefetches, load_map, kSaved)
               : map("preactivation_map", by_tma && e.preactivation, store_map, kPreactivation),
       map("residual_map", prefetches && e.residual, load_map, kResidual),
       {"result", result},
       {"partials", partials},
       {"schedule", Value(schedule_)}});
  add_epilogue(launch, e);
  launch.kernel.defines.insert(launch.kernel.defines.end(),
                               {{"STORE", static_cast<int>(store_)},
                                {"ROWS_INNERMOST", layout_.rows_innermost},
                                {"STORE_VECTOR", layout_.vector},
                                {"MULTICAST", sharing_.tiles() > 1}});
  if (finds_statistics()) launch.kernel.defines.push_back(statistics_define(e));
  launch.shape.cluster = sharing_.blocks();
  launch.shape.grid = store_ == Store::kReduced ? Dim3{launch.shape.cluster, schedule_.count}
                                                : Dim3{schedule_.wave.value * launch.shape.cluster};
  recipe.launches.push_back(std::move(launch));
  if (finds_statistics()) append_statistics_merge(recipe, e, partials, parts_);
  recipe.arithmetic.truncates = !tiling_.in_pieces;
}

}  // namespace warpsmith::mm::wgmma
