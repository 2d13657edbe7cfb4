#include "ops/conv/solvers/hopper/wgrad_launch.hpp"

#include <cmath>

#include <fmt/core.h>

#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/split_sum.hpp"

namespace warpsmith::conv::hopper {
namespace {

const Fitted kLaunchUs{2.1};
const Fitted kReadShare{1.02};  // Of the copy rate.
const Fitted kClusterClocks{555};
const Fitted kClusterClocksPerSum{0.118};
const Fitted kWritingPrice{0.243};
const Fitted kStepPrice{1.06};
const Fitted kSplitSumPrice{1.04};
const Fitted kTailSplitUs{0.4};  // A thread of the split sum waits for each in turn.
// Of the lesser of the products' time and DRAM's.
const Fitted kExposedShare{0.0366};
const Fitted kClusterExposedShare{0.121};

constexpr std::string_view kTailSplits = "tail_splits";

bool writes_partials(const Config& config) { return config["partials"] != 0; }

// Tiles have a filter's channels innermost. Into any other layout they are written element by
// element.
bool scatters(const Spec& spec) {
  const View dw = tensor_view(spec, kW);
  return !dw.has_channel_runs(4 * size_of(dw.dtype));
}

// Whether L2 would lose a pixel between its first tap and its last, as in a volume, if each of
// `blocks` had a stretch of the sum to itself.
bool outruns_l2(const Spec& spec, const DeviceInfo& device, std::int64_t blocks) {
  double reach = 0;
  for (const Axis& axis : spec.axes) reach = reach * axis.in + axis.window() - 1;
  const double bytes = tensor_view(spec, kX).bytes() + tensor_view(spec, kY).bytes();
  return bytes * std::min(1.0, reach * blocks / (spec.batch * spec.in_pixels())) >
         0.5 * device.l2_bytes;
}

// For when one wave would leave many SMs idle: the splits, up to `most`, whose waves waste least.
// More of them must take less than `worthwhile` of the time.
std::int64_t splits_over_waves(std::int64_t blocks, std::int64_t sms, std::int64_t least,
                               std::int64_t most, double worthwhile) {
  const auto time = [&](std::int64_t splits) {
    return static_cast<double>(ceil_div(blocks * splits, sms)) / static_cast<double>(splits);
  };
  std::int64_t best = least;
  for (std::int64_t splits = least + 1; splits <= most; ++splits) {
    if (time(splits) < worthwhile * time(best)) best = splits;
  }
  return best;
}

}  // namespace

Refusal refuse_wgrad(const Spec& spec, const DeviceInfo& device) {
  if (Refusal refusal = refuse_common(spec, device)) return refusal;
  if (spec.pass != Pass::kBackwardWeights) return "computes only the weight gradient";
  if (const std::int64_t rows = spec.groups * spec.taps() * round_up(spec.c, 64); rows > 1 << 27) {
    return fmt::format("taps times padded channels come to {}; the most is 2^27", rows);
  }
  return std::nullopt;
}

Refusal refuse_mn_major(const Spec& spec) {
  if (spec.dtype == DataType::kFp32) return "the type is TF32; wgmma transposes only 16-bit types";
  // A box of a group's channels must start on 16 bytes.
  if (spec.groups > 1 && (spec.c % 8 != 0 || spec.k % 8 != 0)) {
    return fmt::format("groups have {} and {} channels; both must be multiples of 8", spec.c,
                       spec.k);
  }
  return std::nullopt;
}

TensorMapRef dy_map(const View& dy, bool channels_last, const Tiling& tiling) {
  return channels_last ? rows_map(dy, tiling.column_atom_bytes(), 64)
                       : planes_map(dy, 128, tiling.columns);
}

void WgradWork::add_configs(std::vector<Config>& configs, const Config& base) const {
  const std::int64_t pixels = steps * step_pixels;
  for (const std::int64_t cluster : {1, 2, 3, 4, 5, 6, 8}) {
    const std::int64_t sms = cost::usable_sms(device, cluster);
    const bool evens_out_waves = cluster == 2 && tiles < 4 * sms;
    const std::int64_t shares = std::min(steps, pixels / 64) / cluster;
    if (cluster > 1 && (shares < 1 || (tiles * cluster > sms && !evens_out_waves))) continue;
    const auto add = [&](std::int64_t splits) {
      const Config config = base.with("cluster", cluster).with("splits", splits);
      // Kernels address a filter's taps as one dimension. Otherwise, and for whole lines in place
      // of scattered elements, even one sum goes through the workspace.
      const bool can_finish =
          splits * fold == 1 && tensor_view(spec, kW).pixel_stride().has_value();
      if (can_finish) configs.push_back(config.with("partials", 0));
      if (!can_finish || scatters(spec)) configs.push_back(config.with("partials", 1));
    };
    // One launch is worth leaving some SMs idle, but only while the sum is short.
    const std::int64_t most = std::min(sms / (tiles * cluster), shares);
    const bool is_short = pixels <= 4096 * cluster && (most <= 4 || cluster == 8);
    // Other sizes than powers of two are for filling the device with one launch.
    if (8 % cluster != 0 && most != 1) continue;
    if (most < 2 || is_short) add(1);
    if (most >= 2 && cluster <= 4) add(most);
    const std::int64_t in_one_wave = std::max<std::int64_t>(most, 1);
    const std::int64_t more = splits_over_waves(tiles, sms, in_one_wave, 8, 0.88);
    if (cluster == 1 && more > in_one_wave && pixels >= 1024 * more) add(more);
    // The longer the sum, the less its partial results count beside idle SMs.
    const std::int64_t affordable = pixels * (tiling.in_pieces ? 5 : 1) / 8192;
    const std::int64_t finer =
        splits_over_waves(tiles, sms, more, std::min<std::int64_t>(affordable, 16), 0.95);
    if (cluster == 1 && finer > more) add(finer);
  }
  add_tailed_configs(configs, base);
}

std::int64_t WgradWork::head_tiles(std::int64_t splits) const {
  const std::int64_t slots = device.sm_count * tiling.blocks_per_sm;
  return tiles * splits / slots * slots / splits / column_tiles * column_tiles;
}

std::int64_t WgradWork::head_tiles(const Config& config) const {
  return config.has(kTailSplits) ? head_tiles(config["splits"]) : tiles;
}

// Even splits fill the waves only if they are many, and each costs a partial result. So the tiles
// that whole waves leave over share one more wave, a short one.
void WgradWork::add_tailed_configs(std::vector<Config>& configs, const Config& base) const {
  if (column_tiles == 0 || tiling.blocks_per_sm > 1) return;
  const std::int64_t least = ceil_div(device.sm_count, tiles);
  const std::int64_t most_splits = steps * (tiling.in_pieces ? 5 : 1) / 16;
  for (std::int64_t splits = least; splits <= least + 2; ++splits) {
    const std::int64_t head = head_tiles(splits);
    if (head == 0 || head == tiles || 8 * splits > most_splits) continue;
    const std::int64_t tail_splits =
        std::min({device.sm_count / (tiles - head), most_splits, steps, std::int64_t{32}});
    if (tail_splits <= splits) continue;
    configs.push_back(base.with("cluster", 1)
                          .with("splits", splits)
                          .with("partials", 1)
                          .with(kTailSplits, tail_splits));
  }
}

double WgradWork::estimate_us(const Config& config, double step_clocks) const {
  const std::int64_t cluster = config["cluster"];
  const std::int64_t splits = config["splits"];
  const bool partial = writes_partials(config);
  const double sums = tiling.rows() * tiling.columns;
  double ends = cost::kWgradFillClocks + sums * cost::kWgradClocksPerSum;
  if (partial) ends += sums / cluster * cost::kPartialClocksPerSum;
  if (cluster > 1) ends += kClusterClocks + sums * kClusterClocksPerSum;
  if (!partial && scatters(spec)) {
    const double crowding = std::min(1.0, 1.0 * tensor_view(spec, kW).bytes() / device.l2_bytes);
    ends += sums / cluster * cost::kScatterClocksPerSum *
            (1 + (cost::kUncachedScatterPenalty - 1) * crowding * crowding) *
            std::pow(spec.taps() / 9.0, cost::kScatterTapsPower);
  }

  const std::int64_t head = head_tiles(config), tail_splits = config.value_or(kTailSplits, splits);
  const double head_waves = cost::blocks_per_sm(device, head * cluster * splits, cluster);
  const double tail_waves = head < tiles, waves = head_waves + tail_waves;
  const double sum_us =
      cost::clocks_to_us(device, kStepPrice * step_clocks *
                                     (head_waves * ceil_div(steps, cluster * splits) +
                                      tail_waves * ceil_div(steps, tail_splits)));
  const std::int64_t copies = ceil_div(head * splits + (tiles - head) * tail_splits, tiles) * fold;
  const double memory_us = (tensor_view(spec, kX).bytes() + tensor_view(spec, kY).bytes()) /
                           kReadShare / device.memory_bytes_per_us;
  const double writing_us =
      partial ? 0
              : kWritingPrice * warpsmith::cost::memory_us(device, tensor_view(spec, kW).bytes());
  return kLaunchUs + tail_waves * tail_splits * kTailSplitUs + cost::pipelined(sum_us, memory_us) +
         writing_us +
         (cluster > 1 ? kClusterExposedShare : kExposedShare) * std::min(sum_us, memory_us) +
         cost::clocks_to_us(device, waves * ends) +
         (partial ? kSplitSumPrice * split_sum_us(unfolded(), device, copies) : 0);
}

Spec WgradWork::unfolded() const {
  Spec whole = spec;
  whole.groups /= fold;
  return whole;
}

Strides WgradWork::result_strides(const Config& config) const {
  return writes_partials(config) ? dense_strides(spec, kW, Layout::kNhwc) : spec.w;
}

WgradResult WgradWork::result_params(const Config& config) const {
  const Strides strides = result_strides(config);
  const auto split_tiles = [&](std::int64_t count, std::int64_t splits) {
    const auto blocks = static_cast<u32>(config["cluster"] * splits);
    const auto each = static_cast<u32>(ceil_div(steps, blocks));
    // Rows come from DRAM a little faster in one stream than in many.
    const bool takes_turns =
        tensor_view(spec, kX).has_channel_runs() || outruns_l2(spec, device, blocks);
    return SplitTiles{make_divisor(std::max<std::int64_t>(count, 1)), each, takes_turns ? 1 : each,
                      takes_turns ? blocks : 1};
  };
  const std::int64_t head = head_tiles(config);
  return {.columns = static_cast<u32>(spec.k),
          .steps = static_cast<u32>(steps),
          .is_partial = writes_partials(config),
          .head_clusters = static_cast<u32>(head * config["splits"]),
          .head = split_tiles(head, config["splits"]),
          .tail = split_tiles(tiles - head, config.value_or(kTailSplits, 1)),
          .split_stride = element_count(spec, kW),
          .column_stride = strides.outer,
          .channel_stride = strides.channel};
}

void WgradWork::append(Recipe& recipe, Launch launch, const Config& config,
                       const Value& params) const {
  const std::int64_t head = head_tiles(config), head_splits = config["splits"];
  const std::int64_t splits = config.value_or(kTailSplits, head_splits);
  const bool partial = writes_partials(config);
  const BufferRef partials = partial ? reserve_partials(recipe, spec, splits) : BufferRef{kW};
  const bool is_vector = partial || (spec.c % 4 == 0 && !scatters(spec));
  launch.kernel.defines.emplace_back("ROWS_INNERMOST", 1);
  launch.kernel.defines.emplace_back("STORE_VECTOR", is_vector ? std::gcd(spec.c, 4) : 1);
  launch.shape.cluster = config["cluster"];
  launch.shape.grid = {
      static_cast<u32>((head * head_splits + (tiles - head) * splits) * config["cluster"])};
  launch.arguments.insert(launch.arguments.end(),
                          {operand_argument(spec, kW), {"partials", partials}, {"params", params}});
  add_epilogue(launch, partial ? Epilogue{} : spec.epilogue);
  recipe.launches.push_back(std::move(launch));
  mm::SplitHead fewer;
  if (head < tiles) {
    const std::int64_t rows = head / column_tiles * tiling.rows();
    fewer = {spec.taps() * spec.c, rows / tap_rows * spec.c + std::min(rows % tap_rows, spec.c),
             head_splits};
  }
  if (partial)
    append_split_sum(recipe, unfolded(), partials, splits * fold, /*channels_last=*/true, fewer);
  recipe.arithmetic = {.truncates = !tiling.in_pieces,
                       .longest_sum = result_params(config).head.steps_per_block * step_pixels};
}

}  // namespace warpsmith::conv::hopper
