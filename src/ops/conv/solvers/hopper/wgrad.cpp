// The weight gradient on kernels/wgrad.cu and kernels/wgrad_persistent.cu.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "matmul/wgmma/tiling_list.hpp"
#include "ops/conv/solvers/hopper/wgrad_launch.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

// Neighbouring SMs that ask for the same lines share the answer, which a cluster's blocks never do.
const Fitted kNarrowBytesPerClock{32};
const Fitted kBytesPerClock{68.2};
const Fitted kClusterBytesPerClock{52.6};
const Fitted kNarrowBoxPrice{1.04};
const Fitted kUnsharedPrice{0.414};
const Fitted kPlanePower{0.94};
const Fitted kStridedGatherPrice{1.03};
const Fitted kGatherDrag{118};
const Fitted kLoneGatherClocks{112};
const Fitted kFoldedPrice{2.01};
const Fitted kLoadPrice{1.01};
const Fitted kClusterLoadPrice{0.813};

// Each at its widest.
constexpr std::array<Tiling, 5> kShapes{
    {{2, 1, 256}, {3, 1, 256}, {2, 2, 160}, {1, 1, 128, 2}, {1, 1, 256}}};

Refusal refuse_channels_last(const Spec& spec) {
  if (Refusal refusal = refuse_mn_major(spec)) return refusal;
  return refuse_im2col(tensor_view(spec, kX), window_ranges(spec), spatial_rank(spec));
}

std::optional<Load> source_as_it_is(const Spec& spec) {
  const View x = tensor_view(spec, kX);
  const View dy = tensor_view(spec, kY);
  if (x.has_channel_runs() && dy.has_rows() && !refuse_channels_last(spec)) {
    return kLoadsRows;
  }
  if (is_pointwise(spec) && x.has_planes() && dy.has_planes()) return kLoadsPlanes;
  return std::nullopt;
}

// TMA's rows must be a multiple of 16 bytes apart. Where a 1x1 layer's pixels are not, a few of
// them make one row, and each is a group of it. The groups' gradients then add up to the layer's.
std::optional<Spec> folded(Spec spec) {
  const std::int64_t fold = 8 / std::gcd(8, std::gcd(spec.c, spec.k));
  const std::int64_t pixels = spec.batch * spec.out_pixels();
  if (spec.dtype == DataType::kFp32 || spec.alignment < 16 || !is_pointwise(spec) ||
      spec.groups > 1 || fold == 1 || pixels % fold != 0 || !is_dense(spec, kX, Layout::kNhwc) ||
      !is_dense(spec, kY, Layout::kNhwc)) {
    return std::nullopt;
  }
  spec.batch = 1;
  spec.groups = fold;
  spec.axes = {Axis{}, Axis{}, Axis{.in = pixels / fold, .out = pixels / fold}};
  spec.x = dense_strides(spec, kX, Layout::kNhwc);
  spec.y = dense_strides(spec, kY, Layout::kNhwc);
  return spec;
}

class Wgrad {
 public:
  // How x reaches shared memory.
  enum class Route { kAsItIs, kGathered, kRepacked, kInPieces };

  static Refusal refusal(const Spec& original, const DeviceInfo& device, Route route) {
    if (route == Route::kInPieces) {
      if (Refusal refusal = refuse_pieces(original)) return refusal;
      if (Refusal refusal = refuse_wgrad(in_pieces(original), device)) return refusal;
      return refuse_channels_last(in_pieces(without_skipped_inputs(original)));
    }
    if (Refusal refusal = refuse_wgrad(original, device)) return refusal;
    const Spec spec = without_skipped_inputs(original);
    const bool as_it_is = source_as_it_is(spec).has_value();
    if (route == Route::kAsItIs && !as_it_is && !folded(spec)) {
      return "TMA needs x and dy channels-last and 16-bit, or as planes under a 1x1 filter, with "
             "pointers and strides in multiples of 16 bytes";
    }
    const bool is_padded =
        source_as_it_is(spec) == kLoadsPlanes && !tensor_view(spec, kX).has_long_planes();
    if (route != Route::kAsItIs && as_it_is && !is_padded)
      return "hopper_wgrad takes the inputs as they are";
    return route == Route::kRepacked ? refuse_channels_last(spec) : std::nullopt;
  }

  Wgrad(const Spec& spec, const DeviceInfo& device, Route route)
      : spec_(without_skipped_inputs(spec)),
        device_(device),
        x_(tensor_view(spec_, kX)),
        dy_(tensor_view(spec_, kY)),
        step_pixels_(128 / size_of(spec.dtype)) {
    if (route == Route::kAsItIs) {
      source_ = source_as_it_is(spec_).value_or(kLoadsRows);
      if (!source_as_it_is(spec_)) {
        spec_ = folded(spec_).value();
        fold_ = spec_.groups;
        x_ = tensor_view(spec_, kX), dy_ = tensor_view(spec_, kY);
      }
    } else if (route == Route::kGathered) {
      source_ = kGathers;
      if (!dy_.has_long_planes()) dy_ = repacker_.one_plane(dy_);
    } else if (route == Route::kInPieces) {
      // A step's stages take the same pixels, from each piece's channels in turn.
      spec_ = in_pieces(spec_);
      x_ = repacker_.channels_last(x_, {round_up(x_.shape[1], 16), kRowPieces});
      dy_ = repacker_.channels_last(dy_, {round_up(dy_.shape[1], 16), kColumnPieces});
      step_pixels_ = 64;
      in_pieces_ = true;
    } else {
      if (!x_.has_channel_runs()) x_ = repacker_.channels_last(x_);
      if (!dy_.has_rows()) dy_ = repacker_.channels_last(dy_);
    }
    steps_ = source_ == kLoadsRows ? ceil_div(dy_.shape[0] * dy_.pixels(), step_pixels_)
                                   : dy_.shape[0] * ceil_div(dy_.pixels(), step_pixels_);
    if (source_ == kGathers) box_rows_ = 8 * size_of(spec.dtype);
    if (source_ == kLoadsRows && !fits_snugly(with_lead(spec.c), 64)) box_rows_ = 32;
    rows_ = spec_.taps() * round_up(with_lead(spec.c), box_rows_);
    columns_ = with_lead(spec.k);
    // Other boxes reach into the next group or piece.
    moves_boxes_ = source_ == kLoadsRows && spec_.groups == 1 && !in_pieces_;
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (Tiling tiling : kShapes) {
      for (; tiling.columns > 0; tiling.columns -= 32) {
        if (suits(tiling)) work_for(tiling).add_configs(configs, tiling.config());
      }
    }
    return configs;
  }

  Shortlist shortlist() const {
    return {.most = 20, .kind_fields = {"tile_m", "tile_n", "blocks_per_sm"}, .most_of_a_kind = 4};
  }

  double estimate_us(const Config& config) const {
    const WgradWork work = work_for(Tiling::from(config));
    const Tiling& tiling = work.tiling;
    const bool has_company = tiling.blocks_per_sm > 1 && work.tiles > device_.sm_count;
    const double load_price = config["cluster"] > 1 ? kClusterLoadPrice : kLoadPrice;
    const double rows =
        source_ == kGathers ? 0 : line_price(x_, box_rows_) * tiling.rows() * tiling.row_share();
    const double columns = line_price(dy_, tiling.column_atom_bytes() / 2) * tiling.columns;
    double step = tiling.fed_step_clocks(load_price * (rows + columns), has_company);
    const double blocks = 1.0 * work.tiles * config["cluster"] * config["splits"];
    // With every SM loading, L2 as a whole is the limit.
    const double column_tiles = ceil_div(columns_, tiling.columns);
    const double l2_clocks = std::min(1.0, blocks / device_.sm_count) *
                             (rows * (1 + kUnsharedPrice / column_tiles) +
                              columns * (1 + kUnsharedPrice * column_tiles / work.tiles)) *
                             tiling.depth_bytes /
                             (config["cluster"] > 1 ? kClusterBytesPerClock : kBytesPerClock);
    step = cost::pipelined(step, l2_clocks * cost::drift(1.0 * steps_ * work.tiles / blocks));
    if (source_ == kGathers) {
      const double units =
          static_cast<double>(std::min<std::int64_t>(tiling.rows(), rows_)) / box_rows_;
      const double unit =
          size_of(spec_.dtype) == 2 ? cost::kWgradPairUnitClocks : cost::kWgradUnitClocks;
      // Lanes far apart make each load touch many lines.
      const std::int64_t lane_bytes = 4 * x_.strides.spatial[kWidth] * spec_.axes[kWidth].stride;
      const double turns =
          std::clamp(lane_bytes / 12.0, 1.0, 8.0) * (lane_bytes > 4 ? kStridedGatherPrice : 1.0);
      step = cost::pipelined(
          step + turns * units * kGatherDrag + (tiling.consumers == 1) * kLoneGatherClocks,
          turns * units * unit / tiling.gather_warps());
    } else if (source_ == kLoadsRows && x_.has_short_rows()) {
      step *= cost::kSparseBoxPenalty;
    }
    // The narrowest tiles load each tap for few products, and a full GPU of them is bound by L2.
    if (tiling.columns == 32 && spec_.taps() > 1) {
      step = std::max(step, std::min(1.0, blocks / device_.sm_count) * tiling.stage_bytes() /
                                kNarrowBytesPerClock);
    }
    return repacker_.estimate_us(device_) +
           work.estimate_us(config, step * (in_pieces_ ? kColumnPieces : 1));
  }

  Recipe build(const Config& config) const {
    const WgradWork work = work_for(Tiling::from(config));
    const bool channels_last = source_ == kLoadsRows;
    const std::int64_t stages = stages_of(work.tiling);
    Launch launch = work.tiling.launch("ops/conv/solvers/hopper/kernels/wgrad.cu", spec_.dtype,
                                       stages * work.tiling.stage_bytes());
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"STAGES", stages},
                                  {"SOURCE", source_},
                                  {"SPATIAL", spatial_rank(spec_)},
                                  {"ROW_ATOM_BYTES", channels_last ? 2 * box_rows_ : 0}});
    launch.arguments = {x_map(), {"dy", dy_map(dy_, channels_last, work.tiling)}, {"x", x_.buffer}};
    Recipe recipe = repacker_.recipe();
    work.append(recipe, std::move(launch), config, Value(params(work, config)));
    return recipe;
  }

 protected:
  // A group's channels, and the most that its first box has before them.
  std::int64_t with_lead(std::int64_t channels) const {
    return fold_ > 1 ? channels + 8 - std::gcd(channels, 8) : channels;
  }

  // Of a row or column of a tile, if a box has so many channels.
  double line_price(const View& view, int box_channels) const {
    const std::int64_t size = size_of(view.dtype);
    if (source_ != kLoadsRows)
      return std::pow(cost::misalignment(view.pixels() * size), kPlanePower);
    return (fold_ > 1 ? kFoldedPrice : cost::misalignment(view.shape[1] * size)) *
           (box_channels < 64 ? kNarrowBoxPrice : 1.0);
  }

  bool suits(const Tiling& tiling) const {
    // Whatever the rules leave out, this one is right.
    if (tiling.rows() == 64 && tiling.columns == 64 && tiling.blocks_per_sm == 1) return true;
    // Other widths take boxes of 64 bytes, so they must spare a tile's padding.
    const bool is_odd = tiling.columns % 64 != 0 && tiling.columns > 32;
    if (is_odd && columns_ % tiling.columns != 0 &&
        round_up(columns_, tiling.columns) >= round_up(columns_, tiling.columns + 32))
      return false;
    // A block of four warpgroups cannot have this width (block.cuh).
    if (tiling.columns == 224 && (tiling.consumers == 3 || source_ == kGathers)) return false;
    if (tiling.columns == 32 && columns_ > 32) return false;
    // Gathering warps take registers that these need.
    const bool crowded =
        tiling.blocks_per_sm > 1 || (tiling.consumers == 3 && tiling.columns > 128);
    if (source_ == kGathers && crowded) return false;
    // And so do the accumulators of pieces.
    if (in_pieces_ && tiling.columns > (tiling.slabs == 2 ? 32 : tiling.consumers == 3 ? 64 : 160))
      return false;
    // Small tiles load more for each product, so they are for small results or short sums.
    const std::int64_t enough =
        std::min<std::int64_t>(rows_, 128) * std::min<std::int64_t>(columns_, 128);
    const bool is_long = work_for(tiling).tiles * steps_ > 64 * device_.sm_count;
    if (tiling.rows() * tiling.columns < enough && is_long) return false;
    return suits_columns(columns_, tiling.columns) &&
           4 * round_up(rows_, tiling.rows()) <= 5 * round_up(rows_, 64);
  }

  // Blocks that read the same lines share L2's answers while they keep in step, and deeper rings
  // let them drift apart. The room that is left lets the split sum's blocks start early.
  std::int64_t stages_of(const Tiling& tiling) const {
    constexpr int kEnoughBytes = 160 << 10;
    // Strided copies come back to a sector, which L1 keeps if shared memory leaves it room.
    const bool needs_l1 = source_ == kGathers && spec_.dtype == DataType::kFp32 &&
                          x_.strides.spatial[kWidth] * spec_.axes[kWidth].stride > 1;
    const int enough =
        in_pieces_ ? kMaxStages
        : needs_l1 ? std::max(4, kEnoughBytes / tiling.stage_bytes())
                   : std::clamp<int>(ceil_div(kEnoughBytes, tiling.stage_bytes()), 5, kMaxStages);
    return std::min<std::int64_t>(enough, tiling.room(device_) / tiling.stage_bytes());
  }

  // How far the last box of a tensor's channels is moved back, to end with them.
  std::int64_t moved_back(std::int64_t channels, std::int64_t box) const {
    return moves_boxes_ && channels > box && channels % 8 == 0 ? round_up(channels, box) - channels
                                                               : 0;
  }

  WgradWork work_for(Tiling tiling) const {
    tiling.moved_box = tiling.column_atom_bytes() / 2;
    tiling.moved_columns = moved_back(spec_.k, tiling.moved_box);
    tiling.in_pieces = tiling.columns_are_mn_major = in_pieces_;
    tiling.gatherers = source_ == kGathers ? 2 : 0;
    const std::int64_t across = ceil_div(columns_, tiling.columns);
    const std::int64_t tiles = spec_.groups * ceil_div(rows_, tiling.rows()) * across;
    return {spec_,
            device_,
            tiling,
            tiles,
            steps_,
            step_pixels_,
            fold_,
            spec_.groups == 1 ? across : 0,
            rows_ / spec_.taps()};
  }

  Argument x_map() const {
    if (source_ == kGathers) return {"x_map", Value(TensorMap{})};
    if (source_ == kLoadsPlanes) return {"x_map", planes_map(x_, 128, box_rows_)};
    return {"x_map",
            im2col_map(x_, window_ranges(spec_), spatial_rank(spec_), 2 * box_rows_, step_pixels_)};
  }

  WgradParams params(const WgradWork& work, const Config& config) const {
    const Strides result_strides = work.result_strides(config);
    WgradParams params{.result = work.result_params(config),
                       .column_tiles = make_divisor(ceil_div(columns_, work.tiling.columns)),
                       .row_tiles = make_divisor(ceil_div(rows_, work.tiling.rows())),
                       .tap_rows = make_divisor(rows_ / spec_.taps()),
                       .plane_steps = make_divisor(ceil_div(dy_.pixels(), step_pixels_)),
                       .rows = static_cast<u32>(rows_),
                       .channels = static_cast<u32>(spec_.c),
                       .x_piece_channels = static_cast<u32>(x_.shape[1] / kRowPieces),
                       .dy_piece_channels = static_cast<u32>(dy_.shape[1] / kColumnPieces),
                       .moved_from = static_cast<u32>(rows_ / spec_.taps() - box_rows_),
                       .moved_by = static_cast<u32>(moved_back(spec_.c, box_rows_)),
                       .last_dy_box = static_cast<u32>(spec_.k - work.tiling.moved_box),
                       .x_image_stride = x_.strides.outer,
                       .x_channel_stride = x_.strides.channel,
                       .plane_pixels = static_cast<u32>(dy_.pixels())};
    for (int i = 0; i < 3; ++i) {
      const Axis& axis = spec_.axes[i];
      params.taps[i] = make_divisor(axis.taps);
      params.out[i] = make_divisor(axis.out);
      params.lower[i] = static_cast<i32>(-axis.pad);
      params.stride[i] = static_cast<i32>(axis.stride);
      params.dilation[i] = static_cast<i32>(axis.dilation);
      params.tap_strides[i] = result_strides.spatial[i];
      params.x_strides[i] = x_.strides.spatial[i];
      params.in[i] = axis.in;
    }
    return params;
  }

  Spec spec_;
  const DeviceInfo& device_;
  View x_, dy_;
  Load source_ = kLoadsRows;
  bool in_pieces_ = false;
  bool moves_boxes_ = false;
  int step_pixels_;
  int box_rows_ = 64;  // The channels of one tap that are loaded together.
  std::int64_t steps_;
  std::int64_t rows_, columns_;  // Of one group's result, as the boxes cover it.
  std::int64_t fold_ = 1;
  Repacker repacker_;
};

class PersistentWgrad : Wgrad {
 public:
  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (Refusal refusal = refuse_wgrad(spec, device)) return refusal;
    const View dw = tensor_view(spec, kW);
    if (source_as_it_is(without_skipped_inputs(spec)) != kLoadsRows || !dw.has_channel_runs() ||
        !dw.pixel_stride() || spec.c % 8 != 0 || spec.groups > 1) {
      return "x, dy and dw must be 16-bit and channels-last, in rows of whole 16 bytes, with one "
             "group";
    }
    if (is_pointwise(spec)) return "the filter is 1x1, which hopper_as_gemm takes";
    return {};
  }

  PersistentWgrad(const Spec& spec, const DeviceInfo& device)
      : Wgrad(spec, device, Route::kAsItIs) {
    box_rows_ = 64;
    moves_boxes_ = false;
    rows_ = spec_.taps() * round_up(spec_.c, box_rows_);
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (const Tiling& tiling : persistent_tilings(spec_.k)) {
      if (tiling.columns < std::min<std::int64_t>(spec_.k, 64)) continue;
      const TileLaunch plain = launch_for(tiling.config());
      plain.add_configs(configs, tiling.config());
      for (const Config& config :
           plain.with_multicast(tiling.config(), ceil_div(spec_.k, tiling.columns), steps_)) {
        launch_for(config).add_configs(configs, config);
      }
    }
    return configs;
  }

  Shortlist shortlist() const { return {.most = 8}; }

  double estimate_us(const Config& config) const {
    const TileLaunch launch = launch_for(config);
    const double bytes = (x_.bytes() + dy_.bytes()) / cost::kReadShare +
                         cost::written_bytes(device_, tensor_view(spec_, kW).bytes());
    return launch.estimate_us(
        steps_, {.memory_us = bytes / device_.memory_bytes_per_us,
                 .row_price = cost::misalignment(2 * spec_.c),
                 .column_price = cost::misalignment(2 * spec_.k) *
                                 cost::box_price(true, launch.tiling().column_atom_bytes())});
  }

  Recipe build(const Config& config) const {
    const TileLaunch tiles = launch_for(config);
    const Tiling& tiling = tiles.tiling();
    Launch launch =
        tiling.launch("ops/conv/solvers/hopper/kernels/wgrad_persistent.cu", spec_.dtype, device_);
    launch.kernel.defines.emplace_back("SPATIAL", spatial_rank(spec_));
    const Config whole{{"cluster", 1}, {"splits", 1}, {"partials", 0}};
    WgradParams own = params(work_for(tiling), whole);
    own.column_tiles = make_divisor(own.column_tiles.value / tiles.sharing().row_multicast);
    launch.arguments = {x_map(), {"dy", dy_map(dy_, true, tiling)}, {"params", Value(own)}};
    const auto map = [&](int /*operand*/, int columns) {
      return filter_map(tensor_view(spec_, kW), 128, columns);
    };
    Recipe recipe{.arithmetic = {.longest_sum = steps_ * step_pixels_}};
    tiles.append(recipe, std::move(launch), {kW}, map, map);
    return recipe;
  }

 private:
  TileLaunch launch_for(const Config& config) const {
    const Tiling tiling = Tiling::from(config);
    const Sharing sharing = Sharing::from(config, 1);
    return {device_,
            tiling,
            config,
            sharing,
            {ceil_div(spec_.k, tiling.columns * sharing.row_multicast),
             ceil_div(rows_, tiling.rows() * sharing.multicast), 0},
            {.epilogue = spec_.epilogue,
             .dtype = spec_.dtype,
             .vector = 4,
             .suits_tma = true,
             .bytes_written = 1.0 * size_of(tensor_view(spec_, kW).dtype)}};
  }
};

}  // namespace
}  // namespace hopper

const Solver& hopper_wgrad_persistent_solver() {
  static const auto kSolver =
      hopper::solver_of<hopper::PersistentWgrad>("hopper_wgrad_persistent", 1016);
  return kSolver;
}

const Solver& hopper_wgrad_solver() {
  static const auto kSolver =
      hopper::solver_of<hopper::Wgrad>("hopper_wgrad", 1023, hopper::Wgrad::Route::kAsItIs);
  return kSolver;
}

const Solver& hopper_wgrad_gathered_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Wgrad>("hopper_wgrad_gathered", 1024,
                                                               hopper::Wgrad::Route::kGathered);
  return kSolver;
}

const Solver& hopper_wgrad_repacked_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Wgrad>("hopper_wgrad_repacked", 1025,
                                                               hopper::Wgrad::Route::kRepacked);
  return kSolver;
}

const Solver& hopper_wgrad_pieces_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Wgrad>("hopper_wgrad_pieces", 1031,
                                                               hopper::Wgrad::Route::kInPieces);
  return kSolver;
}

}  // namespace warpsmith::conv
