#include "ops/nn/norm/rows.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <set>

#include "core/tensor.hpp"
#include "tune/cost.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::int64_t kLargestCluster = 16, kMostHeld = 16, kSectorBytes = 32;
constexpr std::int64_t kColumnRegisters = 80, kMostColumnGroups = 16384;

// The cost model. bench/results/norm-sweeps-h100.txt has the sweeps.
const Fitted kRowsLaunchUs{0.738};
const Fitted kBytesLostPerRun{6.4};
const Fitted kBytesLostAcrossGroups{16.1};
// Of a block's time, for which the device is half idle at the end.
const Fitted kTailShare{0.0973};
const Fitted kSingleStageCost{0.0859};
const Fitted kStageCostAcrossGroups{0.0466};
const Fitted kIdleSmCost{1};  // Large clusters leave some SMs empty.
// Of a tile's time: a cluster starts only when all its places are free.
const Fitted kClusterTurnCost{1};
// Its exchange puts off the next fetch, which a third stage hides.
const Fitted kClusterStageCost{0.0203};
// An SM's throughput.
const Fitted kBlockUs{0.0155};
const Fitted kParameterUs{0.00225};  // For each that a thread has.
const Fitted kTileUs{0.176};
const Fitted kForwardElementUs{0.0075};
const Fitted kBackwardElementUs{0.00992};
// For each group of a vector, where a team is several warps.
const Fitted kExchangeUs{0.128};
// A block's latency.
const Fitted kMemoryUs{0.694};
const Fitted kTileLatencyUs{0.174};
const Fitted kElementLatency{2.57};  // In units of its time above.
const Fitted kClusterUs{0.244};      // For each doubling.
const Fitted kSumsUs{1.04};
const Fitted kSumsUsPerVector{0.379};
const Fitted kSumsUsPerMegabyte{2.22};
// The blocks of parameter_columns.cuh.
const Fitted kColumnUs{1.27};
const Fitted kColumnUsPerRound{0.742};  // Of four loads for each thread.
const Fitted kColumnBytesLost{13.7};    // For each short run.
const Fitted kColumnSmUs{0.209};
const Fitted kColumnSmUsPerRound{0.381};
const Fitted kColumnReadCost{0.513};  // Of their bytes, most of which L2 has.

double real(std::int64_t value) { return static_cast<double>(value); }

// The axes that are normalised, or the others. The fourth tensor is the one that is dense over
// them.
Dims dims_along(const NormProblem& problem, bool are_normalized) {
  const Place& shape = are_normalized ? problem.parameters() : problem.groups();
  WalkStrides strides = strides_of(problem, kX);
  strides[kParameter] =
      TensorDesc::contiguous(DataType::kFp32, {shape.begin(), shape.end()}).strides;
  AxisSet axes{};
  for (const std::int64_t d : problem.norm().dims) axes[d] = true;
  const Dims dims = dims_of(problem, strides, axes, are_normalized);
  return dims.empty() ? Dims{{1, {1, 1, 1, 1}}} : dims;
}

}  // namespace

Refusal RowPlanner::refusal(const NormProblem& problem, const DeviceInfo& device) {
  if (device.warp_size() == 0) {
    return fmt::format("the device is {}, which runs only portable kernels", device.model);
  }
  if (problem.is_empty()) return "x is empty";
  if (dims_along(problem, true).size() > 1 || volume(problem.groups()) >> 30 != 0) {
    return "takes only fewer than 2^30 groups, whose elements lie in the order of their parameters";
  }
  return {};
}

RowPlanner::RowPlanner(const NormProblem& problem, const DeviceInfo& device)
    : problem_(problem),
      device_(device),
      groups_(dims_along(problem, false)),
      members_(dims_along(problem, true)) {
  across_groups_ =
      groups_[0].size > 1 && groups_[0].strides[kResult] < members_[0].strides[kResult];
  int widest = widest_norm_vector(problem);
  if (!across_groups_) {
    vector_ = vector_along(members_[0], groups_, widest);
    members_[0] = in_vectors(members_[0], vector_);
  } else if (groups_[0].strides[kParameter] == 1) {
    Dims others(groups_.begin() + 1, groups_.end());
    others.push_back(members_[0]);
    // Each group of a vector has its own statistics and sums in registers.
    if (problem.is_backward()) widest = std::min(widest, 4);
    vector_ = vector_along(groups_[0], others, widest);
    groups_[0] = in_vectors(groups_[0], vector_);
  }
}

bool RowPlanner::has_bias() const {
  return problem_.has(NormOperand::kBias) || problem_.has(NormOperand::kDbias);
}

RowPlanner::Cut RowPlanner::cut(std::int64_t lanes, std::int64_t stages,
                                std::int64_t columns) const {
  Cut cut{.lanes = lanes,
          .held = ceil_div(members_[0].size, lanes),
          .stages = stages,
          .team = std::min<std::int64_t>(lanes, kLayerThreads),
          .cluster = ceil_div(lanes, kLayerThreads),
          .columns = columns};
  cut.tiles = ceil_div(static_cast<std::int64_t>(walk_of(groups_).count), kLayerThreads / cut.team);
  const bool has_columns = columns > 0;
  if (has_columns) cut.column_blocks = round_up(ceil_div(members_[0].size, columns), cut.cluster);
  const bool is_backward = problem_.is_backward();
  const auto slot_bytes = [&](DataType type) { return std::max(vector_ * size_of(type), 4); };
  cut.tile_bytes =
      cut.held * kLayerThreads *
      (slot_bytes(problem_.dtype()) + (is_backward ? slot_bytes(problem_.y_type()) : 0));

  const std::int64_t groups = across_groups_ ? vector_ : 1;
  const int for_parameter =
      1 + (problem_.has(NormOperand::kBias) ? 1 : 0) +
      (is_backward && !has_columns ? 1 + (problem_.has(NormOperand::kDbias) ? 1 : 0) : 0);
  const std::int64_t registers =
      std::max((is_backward ? 44 + 8 * groups : 36 + 3 * groups) +
                   cut.held * (vector_ / groups) * for_parameter +
                   (has_ring() ? 0 : 2 * cut.tile_bytes / (4 * std::int64_t{kLayerThreads})),
               has_columns ? kColumnRegisters : 0);
  const std::int64_t shared_bytes =
      (has_ring() ? stages * cut.tile_bytes : 0) +
      round_up((is_backward ? 2 * vector_ : groups) * (kLayerThreads + 2) * 4 + 16, 128);
  cut.resident = registers > 240 || shared_bytes > device_.shared_bytes_per_block
                     ? 0
                     : cost::resident_blocks(
                           device_, {shared_bytes, kLayerThreads, round_up(registers, 8), 4});
  return cut;
}

RowPlanner::Cut RowPlanner::cut(const Config& config) const {
  return cut(config["lanes"], config["stages"], config["columns"]);
}

std::vector<Config> RowPlanner::candidates() const {
  const std::int64_t members = members_[0].size;
  // Neighbouring threads should fill a sector.
  const std::int64_t neighbours =
      std::max<std::int64_t>(kSectorBytes / (vector_ * size_of(problem_.dtype())), 1);
  const std::int64_t most =
      kLayerThreads * (device_.is_hopper() && !across_groups_ ? kLargestCluster : 1);
  std::set<std::int64_t> all_columns{0};
  const std::int64_t groups = volume(problem_.groups());
  if (wants_parameter_gradients(problem_) && !across_groups_ && groups <= kMostColumnGroups) {
    for (const std::int64_t loads : {1, 4, 16}) {
      const auto columns = std::bit_floor(static_cast<u64>(kLayerThreads * loads / groups));
      all_columns.insert(
          std::clamp<std::int64_t>(static_cast<std::int64_t>(columns), neighbours, kLayerThreads));
    }
  }
  std::vector<Config> configs;
  const auto add_runs_of = [&](std::int64_t lanes, std::int64_t stages, std::int64_t columns) {
    const Cut cut = this->cut(lanes, stages, columns);
    if (cut.resident == 0) return;
    // Workers that leave sums of their own must be few.
    const bool leave_sums = problem_.is_backward() && columns == 0;
    const std::int64_t longest = leave_sums ? 0 : std::min<std::int64_t>(cut.tiles, 8);
    for (std::int64_t run = 0; run <= longest; run = std::max(2 * run, stages)) {
      configs.push_back({{"lanes", lanes}, {"stages", stages}, {"run", run}, {"columns", columns}});
    }
  };
  for (std::int64_t lanes = 1; lanes <= most && lanes < 2 * members; lanes *= 2) {
    if (members > kMostHeld * lanes || (!across_groups_ && lanes < std::min(neighbours, members)))
      continue;
    for (std::int64_t stages = 1; stages <= (has_ring() ? 3 : 1); ++stages) {
      for (const std::int64_t columns : all_columns) add_runs_of(lanes, stages, columns);
    }
  }
  return configs;
}

std::int64_t RowPlanner::workers(const Config& config) const {
  const Cut cut = this->cut(config);
  if (config["run"] > 0) return ceil_div(cut.tiles, config["run"]);
  const std::int64_t most = std::max<std::int64_t>(
      cost::usable_sms(device_, cut.cluster) * cut.resident / cut.cluster, 1);
  return ceil_div(cut.tiles, ceil_div(cut.tiles, most));
}

double RowPlanner::estimate_us(const Config& config) const {
  const Cut cut = this->cut(config);
  const std::int64_t workers = this->workers(config);
  const std::int64_t blocks = workers * cut.cluster;
  const double rounds = real(ceil_div(cut.tiles, workers));
  const double waves =
      config["run"] == 0 ? 1 : std::max(real(blocks) / real(cut.resident * device_.sm_count), 1.0);

  const double run_bytes = real((across_groups_ ? kLayerThreads / cut.team : cut.team) * vector_ *
                                size_of(problem_.dtype()));
  const double lost = (across_groups_ ? kBytesLostAcrossGroups : kBytesLostPerRun) / run_bytes;
  const double idle_sms = real(device_.sm_count) / real(cost::usable_sms(device_, cut.cluster)) - 1;
  const double cluster_cost = kClusterTurnCost / rounds + kIdleSmCost * idle_sms +
                              (cut.stages < 3 ? kClusterStageCost : 0.0);
  // Across groups a tile is many short runs, of which a second stage only puts more in flight.
  const double stage_cost = across_groups_ ? kStageCostAcrossGroups * real(cut.stages - 1)
                                           : (cut.stages == 1 ? kSingleStageCost : 0.0);
  const double memory_us =
      copy_us(problem_, device_) *
      (1 + lost + kTailShare / waves + stage_cost + (cut.cluster > 1 ? cluster_cost : 0.0));

  const std::int64_t groups = across_groups_ ? vector_ : 1;
  const bool spans_warps = across_groups_ ? cut.team > 1 : cut.team > device_.warp_size();
  const double work_us =
      real(cut.held * vector_) * (problem_.is_backward() ? kBackwardElementUs : kForwardElementUs) +
      (spans_warps ? kExchangeUs * real(groups) : 0);
  const double start_us = kBlockUs + kParameterUs * real(cut.held * vector_ / groups);
  const double sm_us =
      real(ceil_div(blocks, device_.sm_count)) * (start_us + rounds * (kTileUs + work_us));
  const double tile_us =
      kTileLatencyUs + kElementLatency * work_us + kClusterUs * std::log2(real(cut.cluster));
  const double latency_us =
      std::ceil(waves) * (start_us + kMemoryUs * (cut.stages == 1 ? rounds : 1) + rounds * tile_us);

  if (cut.column_blocks > 0) {
    const double loads =
        real(volume(problem_.groups())) * real(cut.columns) / real(4 * kLayerThreads);
    const double again_us = (kColumnReadCost + kColumnBytesLost / real(cut.columns * vector_ *
                                                                       size_of(problem_.dtype()))) *
                            cost::memory_us(device_, real(problem_.work().bytes_read));
    const double blocks_per_sm = real(cut.column_blocks) / real(device_.sm_count);
    const double column_us = (kColumnUs + kColumnUsPerRound * std::ceil(loads)) *
                             std::max(blocks_per_sm / real(cut.resident), 1.0);
    return kRowsLaunchUs +
           cost::overlapped(memory_us + again_us,
                            sm_us + blocks_per_sm * (kColumnSmUs + kColumnSmUsPerRound * loads),
                            std::max(latency_us, column_us));
  }
  const double sums_us = kSumsUs + kSumsUsPerVector * real(cut.held) +
                         kSumsUsPerMegabyte * 8e-6 * real(workers * volume(problem_.parameters()));
  return kRowsLaunchUs + cost::overlapped(memory_us, sm_us, latency_us) +
         (wants_parameter_gradients(problem_) ? sums_us : 0);
}

Recipe RowPlanner::build(const Config& config) const {
  const Cut cut = this->cut(config);
  const std::int64_t workers = this->workers(config);
  const auto team = static_cast<u32>(cut.team), peers = kLayerThreads / team;
  const auto run = static_cast<u32>(config["run"]);
  const u32 columns = std::max(static_cast<u32>(cut.columns), 1U);
  RowParams params{
      .groups = walk_of(groups_),
      .members = static_cast<u32>(members_[0].size),
      .tiles = static_cast<u32>(cut.tiles),
      .team = {across_groups_ ? peers : 1, team},
      .peers = {across_groups_ ? 1 : team, peers},
      .cluster_log2 = static_cast<u32>(std::countr_zero(static_cast<u64>(cut.cluster))),
      .worker_step = std::max(run, 1U),
      .tile_step = run > 0 ? 1 : static_cast<u32>(workers),
      .worker_tiles = run > 0 ? run : static_cast<u32>(cut.tiles),
      .totals = whole_totals(problem_),
      .column_peers = {columns, kLayerThreads / columns},
      .column_blocks = static_cast<u32>(cut.column_blocks)};
  std::ranges::copy(members_[0].strides, params.member_strides);
  params.totals.parts = wants_parameter_gradients(problem_) && cut.column_blocks == 0 ? workers : 0;

  KernelSpec kernel = norm_kernel(problem_, "rows.cu", "norm_rows", vector_);
  kernel.defines.insert(kernel.defines.end(), {{"HELD", cut.held},
                                               {"STAGES", cut.stages},
                                               {"BLOCKS", cut.resident},
                                               {"ACROSS_GROUPS", across_groups_},
                                               {"FLAT", groups_.size() == 1},
                                               {"CLUSTER", cut.cluster > 1},
                                               {"CENTRED", problem_.norm().kind != NormKind::kRms},
                                               {"BIAS", has_bias()},
                                               {"RING", has_ring()},
                                               {"COLUMNS", cut.column_blocks > 0}});
  Recipe recipe;
  std::optional<BufferRef> sums;
  if (params.totals.parts > 0)
    sums = recipe.reserve_workspace(workers * 2 * volume(problem_.parameters()) *
                                    std::int64_t{sizeof(float)});
  recipe.launches.push_back(
      {std::move(kernel),
       {.grid = {static_cast<u32>(cut.column_blocks + workers * cut.cluster)},
        .block = {kLayerThreads},
        .shared_bytes = static_cast<u32>(has_ring() ? cut.stages * cut.tile_bytes : 0),
        .cluster = static_cast<u32>(cut.cluster),
        .starts_early = true},
       norm_arguments(problem_, Value(params), sums)});
  recipe.arithmetic.longest_sum = cut.held * vector_;
  if (cut.column_blocks > 0) {
    recipe.arithmetic.longest_sum +=
        ceil_div(volume(problem_.groups()) * cut.columns, kLayerThreads) + kLayerThreads / 32;
  }
  if (sums) {
    recipe.launches.push_back(parameter_gradients_launch(problem_, params.totals, sums));
    recipe.arithmetic.longest_sum += ceil_div(cut.tiles, workers) * (across_groups_ ? vector_ : 1) +
                                     peers + ceil_div(workers, 64) + kTotalsAtOnce;
  }
  return recipe;
}

}  // namespace warpsmith::nn
