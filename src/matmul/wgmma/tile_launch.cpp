#include "matmul/wgmma/tile_launch.hpp"

#include <algorithm>

#include "core/tensor.hpp"
#include "kernel/activation.hpp"
#include "kernel/divisor.hpp"
#include "matmul/statistics.hpp"

namespace warpsmith::mm::wgmma {
namespace {

constexpr std::string_view kInputStages = "input_stages";

// The rows of a ChannelTable.
int table_rows(const Epilogue& e) { return e.norm + (e.norm || e.bias) + 3 * e.coefficients; }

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

TileLaunch::TileLaunch(const DeviceInfo& device, const Tiling& tiling, const Config& config,
                       Sharing sharing, const TileCounts& counts, const ResultLayout& layout,
                       int own_header_bytes)
    : device_(device), tiling_(tiling), sharing_(sharing), counts_(counts), layout_(layout) {
  choose_store();
  schedule_tiles();
  if (store_ == STORE_REDUCED) return;
  tiling_.chunk_buffers = 2;
  if (!finishes_in_registers()) return;
  const Epilogue& e = layout.epilogue;
  if (std::ranges::count(config.fields(), kInputStages, &Config::Field::name) > 0) {
    input_stages_ = config[kInputStages];
  }
  tiling_.header_bytes =
      round_up(kBarrierBytes + 4 * table_rows(e) * tiling.columns + own_header_bytes, 1024);
  tiling_.input_bytes = input_stages_ * input_stage_bytes();
  tiling_.epilogue_registers = finds_statistics() || e.tensors_read() > 0 ? 32 : 0;
  // What the stages leave over lets more stores run behind the next tile's products.
  if (store_ == STORE_TMA && (input_stages_ > 0 || e.tensors_read() == 0)) {
    const std::int64_t spare = tiling_.room(device_) % tiling_.stage_bytes();
    tiling_.chunk_buffers += spare / (tiling_.consumers * kChunkBytes);
  }
}

void TileLaunch::choose_store() {
  const Epilogue& e = layout_.epilogue;
  const bool fits_registers =
      !e.fp32_result && e.beta == 0 && (layout_.columns_are_channels || !e.uses_channels()) &&
      (!e.coefficients || !e.per_image || counts_.down_an_image > 0) &&
      (e.tensors_read() == 0 || layout_.can_prefetch) && (!e.mask || layout_.is_dense);
  if (sharing_.cluster > 1) {
    store_ = STORE_REDUCED;
    layout_.vector = std::min(layout_.vector, 4);  // More pieces to share among the blocks.
  } else if (fits_registers && (layout_.suits_tma || layout_.has_whole_rows)) {
    store_ = layout_.suits_tma ? STORE_TMA : STORE_ROWS;
    layout_.vector = 4;
  }
}

void TileLaunch::schedule_tiles() {
  const Epilogue& e = layout_.epilogue;
  const bool splits_images = e.per_image && counts_.down_an_image > 0;
  const bool finds_statistics = e.has_statistics() && finishes_in_registers() &&
                                layout_.has_whole_rows && layout_.columns_are_channels &&
                                counts_.across <= slots() && e.per_image == splits_images;
  const std::int64_t most = finds_statistics ? slots() / counts_.across * counts_.across : slots();
  const std::int64_t wave = store_ == STORE_REDUCED ? tiles() : std::min(tiles(), most);
  const std::int64_t rows_of_image = splits_images ? counts_.down_an_image : counts_.down;
  const std::int64_t rows_of_wave = ceil_div(wave, counts_.across);
  schedule_ = {
      make_divisor(wave),           static_cast<u32>(tiles()),
      make_divisor(counts_.across), make_divisor(rows_of_image),
      make_divisor(rows_of_wave),   static_cast<u32>(std::min(rows_of_image, rows_of_wave))};
  if (finds_statistics) parts_ = schedule_.parts * sharing_.multicast * tiling_.consumers;
}

void TileLaunch::add_configs(std::vector<Config>& configs, const Config& config) const {
  const int accumulators = tiling_.slabs * tiling_.columns / 2;
  if (tiling_.epilogue_registers > 0 && tiling_.consumers == 3 && accumulators > 96) return;
  if (input_stage_bytes() == 0) return configs.push_back(config);
  for (const int stages : {2, 3, 4}) {
    const std::int64_t room = tiling_.room(device_) - stages * tiling_.stage_bytes();
    const auto depth = std::min<std::int64_t>(room / input_stage_bytes(), kMaxInputStages);
    const Config deep = config.with(kInputStages, depth);
    if (depth >= 2 && (configs.empty() || configs.back() != deep)) configs.push_back(deep);
  }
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
  const std::int64_t blocks = sharing_.multicast * sharing_.cluster;
  return cost::usable_sms(device_, blocks) * tiling_.blocks_per_sm / blocks;
}

double TileLaunch::tiles_per_sm() const {
  const std::int64_t blocks = sharing_.multicast * sharing_.cluster;
  const std::int64_t idle = finds_statistics() ? slots() % counts_.across : 0;
  const std::int64_t padded = tiles() + idle * (ceil_div(tiles(), slots() - idle) - 1);
  return cost::blocks_per_sm(device_, padded * blocks, blocks) + counts_.imbalance;
}

double TileLaunch::store_clocks() const {
  const Epilogue& e = layout_.epilogue;
  const double elements = tiling_.rows() * tiling_.columns;
  const double bytes = elements * layout_.bytes_written * e.tensors_written();
  const double epilogue = elements * epilogue_clocks_per_element(e, finds_statistics());
  if (finishes_in_registers()) {
    const double chunks = tiling_.slabs * tiling_.columns / static_cast<double>(chunk_columns());
    const double refills = input_stages_ > 0 ? std::max(chunks / input_stages_ - 1, 0.0) : 0;
    return cost::kTmaStoreClocks + epilogue + refills * cost::kInputLatencyClocks +
           bytes * cost::kTmaStoreClocksPerByte *
               (store_ == STORE_ROWS ? cost::kRowStorePenalty : 1.0);
  }
  // Each batch of reads is waited for.
  const double writes = (bytes * (1 + 2 * e.tensors_read()) * cost::kDirectStoreClocksPerByte +
                         elements / 32 / layout_.vector * cost::kClocksPerStoreInstruction) *
                            layout_.write_penalty +
                        2 * epilogue;
  if (store_ == STORE_DIRECT) return cost::kDirectStoreClocks + writes;
  return cost::kClusterClocks + elements * cost::kClusterClocksPerSum + writes / sharing_.cluster;
}

double TileLaunch::estimate_us(double steps, double memory_us) const {
  const double tiles = tiles_per_sm();
  const bool has_company = tiling_.blocks_per_sm > 1 && tiles >= 2;
  const double lines = tiling_.rows() + static_cast<double>(tiling_.columns) / sharing_.multicast;
  double sum = tiling_.fed_step_clocks(lines, has_company) * steps;
  if (stages() == 2 && steps > 2) sum *= cost::kTwoStagePenalty;
  if (stages() == 3 && steps > 3 && tiling_.epilogue_registers > 0) sum *= cost::kThreeStagePenalty;
  // Two blocks on an SM hide part of each other's stores.
  const double stores = has_company ? 1 + (tiles - 1) * cost::kExposedStoreShare : tiles;
  const double busy_us = cost::clocks_to_us(device_, tiles * sum + stores * store_clocks());
  return cost::kLaunchUs + (sharing_.multicast - 1) * cost::kMulticastUs + statistics_us() +
         cost::pipelined(busy_us, memory_us);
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
  const bool by_tma = store_ == STORE_TMA, prefetches = input_stages_ > 0;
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
                               {{"STORE", store_},
                                {"ROWS_INNERMOST", layout_.rows_innermost},
                                {"STORE_VECTOR", layout_.vector},
                                {"MULTICAST", sharing_.multicast}});
  if (finds_statistics()) launch.kernel.defines.push_back(statistics_define(e));
  launch.shape.cluster = sharing_.multicast * sharing_.cluster;
  launch.shape.grid = store_ == STORE_REDUCED ? Dim3{launch.shape.cluster, schedule_.count}
                                              : Dim3{schedule_.wave.value * launch.shape.cluster};
  recipe.launches.push_back(std::move(launch));
  if (finds_statistics()) append_statistics_merge(recipe, e, partials, parts_);
  recipe.arithmetic.truncates = true;
}

}  // namespace warpsmith::mm::wgmma
