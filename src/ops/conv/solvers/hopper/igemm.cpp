// Forward and backward data on kernels/igemm.cu.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/tensor.hpp"
#include "matmul/wgmma/tiling_list.hpp"
#include "ops/conv/solvers/hopper/image_pass.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

constexpr std::string_view kTailSplits = "tail_splits";

// The large ones are for wide layers on small images, which are bound by what they ask of L2.
constexpr std::array<Tiling, 10> kSplitTilings{{{2, 1, 256},
                                                {2, 1, 192},
                                                {2, 1, 160},
                                                {2, 1, 128},
                                                {2, 1, 96},
                                                {3, 1, 64},
                                                {2, 1, 64},
                                                {1, 1, 128, 2},
                                                {1, 1, 64, 2},
                                                {1, 1, 32, 2}}};

Im2colRanges source_ranges(const ImagePass& pass) {
  Im2colRanges ranges{};
  for (int i = 0; i < 3; ++i) {
    const ImageAxis& axis = pass.axes[i];
    std::vector<std::int64_t> offsets;
    for (const Phase& phase : axis.phases) {
      if (phase.count == 0) continue;
      offsets.push_back(phase.first_offset);
      offsets.push_back(phase.first_offset + (phase.count - 1) * axis.offset_step);
    }
    const auto [least, most] = std::ranges::minmax(offsets);
    ranges[i] = {least, axis.positions, axis.traversal, most - least};
  }
  return ranges;
}

// Whether the source's pixels are the result's, and it does not have its channels last.
bool is_unshifted(const ImagePass& pass) {
  const bool has_one_tap = std::ranges::all_of(pass.spec.axes, [](const Axis& axis) {
    return axis.taps == 1 && axis.pad == 0 && axis.out == ceil_div(axis.in, axis.stride);
  });
  return has_one_tap && pass.source.pixels() == pass.positions() && !pass.source.has_channel_runs();
}

// TMA cannot shift a plane by one pixel.
bool reads_planes(const ImagePass& pass) { return is_unshifted(pass) && pass.source.has_planes(); }

Refusal refuse_copying(const ImagePass& pass) {
  const View& source = pass.source;
  if (!is_unshifted(pass) || source.strides.channel == 1)
    return "the filter must be 1x1, with no padding, and the input in planes";
  if (source.has_long_planes()) return "hopper_igemm takes the input as it is";
  if (size_of(source.dtype) == 2 && !(source.has_planes(4) && source.pixels() % 2 == 0)) {
    return "cp.async needs the pixels of a 16-bit plane in aligned pairs";
  }
  return {};
}

class Igemm {
 public:
  using Source = ImageLaunch::Source;
  enum class Route { kAsItIs, kCopied, kRepacked, kInPieces };

  static Refusal refusal(const Spec& spec, const DeviceInfo& device, Route route) {
    const bool cuts = route == Route::kInPieces;
    if (Refusal refusal = cuts ? refuse_pieces(spec) : std::nullopt) return refusal;
    const Spec multiplied = cuts ? in_pieces(spec) : spec;
    if (Refusal refusal = refuse_image_pass(multiplied, device, route >= Route::kRepacked))
      return refusal;
    const ImagePass pass(spec);
    if (route == Route::kCopied) return refuse_copying(pass);
    const bool as_it_is = pass.source.has_channel_runs() || reads_planes(pass);
    if (route == Route::kAsItIs && !as_it_is) {
      return "TMA needs the input channels-last, or as planes under a 1x1 filter, with its "
             "pointer and strides in multiples of 16 bytes";
    }
    const bool is_padded = !pass.source.has_channel_runs() && !pass.source.has_long_planes();
    if (route == Route::kRepacked && as_it_is && !is_padded && !pass.has_ragged_groups())
      return "hopper_igemm takes the input as it is";
    return refuse_im2col(pass.source, source_ranges(pass), spatial_rank(pass.spec));
  }

  Igemm(const Spec& spec, const DeviceInfo& device, Route route)
      : device_(device),
        pass_(spec),
        source_(route == Route::kCopied                          ? Source::kCopiedPlanes
                : route == Route::kAsItIs && reads_planes(pass_) ? Source::kPlanes
                                                                 : Source::kRows) {
    if (route == Route::kInPieces) pass_.cut_into_pieces(repacker_);
    if (route == Route::kRepacked) pass_.repack_source(repacker_);
    pass_.prepare_filter(repacker_);
    pass_.moves_last_chunk = route != Route::kInPieces && !copies() && !reads_tf32_planes();
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    const auto add = [&](const Tiling& tiling, std::int64_t splits = 0) {
      const Config config = tiling.config().with("multicast", 1).with("splits", splits);
      launch_for(config).add_configs(configs, config);
    };
    const bool cuts = pass_.piece_channels > 0;
    for (Tiling tiling : persistent_tilings(pass_.columns, cuts)) {
      tiling.depth_bytes = pass_.depth_bytes();
      const std::int64_t tiles = tile_count(tiling), sms = device_.sm_count;
      const bool too_small = tiling.rows() == 64 && tiles > 6 * sms;
      const bool too_large = tiling.rows() > 64 && 2 * tiles < sms;
      // Narrow tiles load the pixels again for each few columns.
      const bool too_narrow = tiling.columns < 128 && pass_.columns > 8 * tiling.columns &&
                              (tiling.rows() > 64 || (tiling.columns != 64 && tiles > 2 * sms));
      // Copying and TF32 planes take registers, and three consumers have none to spare.
      const bool too_tight =
          (copies() || reads_tf32_planes()) && tiling.consumers == 3 && tiling.columns > 192;
      if (too_small || too_large || too_narrow || too_tight) continue;
      add(tiling);
      // A block that has its SM to itself can have twice the stages.
      const bool is_paired = std::exchange(tiling.blocks_per_sm, 1) > 1;
      if (!copies() && (!is_paired || (tiling.rows() == 64 && tiles <= sms))) {
        const Config plain = tiling.config().with("multicast", 1).with("splits", 0);
        const std::int64_t across = ceil_div(pass_.columns, tiling.columns);
        for (const Config& config : launch_for(plain).with_multicast(plain, across, steps())) {
          launch_for(config).add_configs(configs, config);
        }
      }
      if (tiling.rows() == 64 && tiles <= sms && steps() > 4) add(tiling);
    }
    for (std::size_t i = 0, count = configs.size(); i < count; ++i) {
      if (const std::int64_t splits = tail_splits(configs[i]); splits > 1)
        configs.push_back(configs[i].with(kTailSplits, splits));
    }
    for (Tiling tiling : kSplitTilings) {
      tiling.depth_bytes = pass_.depth_bytes();
      if (!fits_snugly(pass_.columns, tiling.columns) ||
          (cuts ? tiling.columns > 160 : tiling.consumers == 3))
        continue;
      const std::int64_t tiles = tile_count(tiling);
      for (const std::int64_t splits : {2, 3, 4, 6, 8}) {
        const std::int64_t slots = cost::usable_sms(device_, splits) * tiling.blocks_per_sm;
        const bool fills = 3 * tiles * splits >= device_.sm_count || tiling.columns == 32;
        if (tiles * splits <= slots && fills &&
            steps() >= (tiling.consumers > 1 ? 6
                        : cuts               ? kColumnPieces
                                             : 2) *
                           splits) {
          add(tiling, splits);
          // Pieces hold three stages at once, which is most of what half of an SM has.
          if (cuts && tiling.blocks_per_sm > 1 && 2 * tiles * splits <= slots)
            add({1, 1, tiling.columns, 1, tiling.depth_bytes}, splits);
        }
        // Strict fp32's sums are so long that it pays to fill the last of several waves.
        const bool evens_out_waves = cuts && tiling.columns >= 128 && tiling.consumers > 1 &&
                                     (splits == 2 || splits == 4) && tiles * splits > slots &&
                                     tiles < 5 * slots && steps() >= 32 * splits;
        if (evens_out_waves) add(tiling, splits);
      }
    }
    // Whatever the rules above leave out, this one is right.
    if (configs.empty()) add({1, 1, 64, 2, pass_.depth_bytes()});
    return configs;
  }

  Shortlist shortlist() const { return {.most = 24}; }

  double estimate_us(const Config& config) const {
    const bool is_sparse = source_ == Source::kRows && pass_.source.has_short_rows();
    double us = repacker_.estimate_us(device_);
    for (const ImageLaunch& launch : launches_for(config)) {
      const double own_steps = steps() / launch.sharing().cluster *
                               (is_sparse ? cost::kSparseBoxPenalty : 1.0) *
                               copying_slowdown(launch.tiling());
      us += launch.estimate_us(own_steps, launch.traffic());
    }
    return us;
  }

  Recipe build(const Config& config) const {
    Recipe recipe = repacker_.recipe();
    for (const ImageLaunch& launch : launches_for(config)) append(recipe, launch);
    return recipe;
  }

 private:
  void append(Recipe& recipe, const ImageLaunch& image) const {
    Tiling tiling = image.tiling();
    if (copies()) tiling.most_stages = most_stages(tiling);
    const Im2colRanges ranges = source_ranges(pass_);

    Launch launch =
        tiling.launch("ops/conv/solvers/hopper/kernels/igemm.cu", pass_.spec.dtype, device_);
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"SOURCE", copies()                     ? kGathers
                                             : source_ == Source::kPlanes ? kLoadsPlanes
                                                                          : kLoadsRows},
                                  {"COPIES_ROWS", copies()},
                                  {"SPATIAL", spatial_rank(pass_.spec)}});
    launch.arguments = {source_map(tiling, ranges), {"source", pass_.source.buffer}};
    image.append(recipe, std::move(launch), Value(params(image, ranges)));
  }

  bool copies() const { return source_ == Source::kCopiedPlanes; }

  bool reads_tf32_planes() const {
    return source_ == Source::kPlanes && pass_.spec.dtype == DataType::kFp32;
  }

  // cp.async passes through L1, which is what shared memory leaves.
  int most_stages(const Tiling& tiling) const {
    constexpr int kEnoughBytes = 128 << 10;
    const int enough = kEnoughBytes / (tiling.blocks_per_sm * tiling.stage_bytes());
    return std::clamp<int>(enough, 5 - tiling.blocks_per_sm, kMaxStages);
  }

  double copying_slowdown(const Tiling& tiling) const {
    const double clocks =
        copies() *
            (size_of(pass_.spec.dtype) == 2 ? cost::kCopiedPairUnitClocks
                                            : cost::kCopiedUnitClocks) *
            std::pow(std::max<std::int64_t>(
                         pass_.source.strides.spatial[kWidth] * pass_.axes[kWidth].traversal, 1),
                     cost::kCopiedStridePower) *
            tiling.rows() * tiling.depth_bytes / 4096 +
        copies() * cost::kCopiedStepClocks;
    const double price = copies() && pass_.columns > tiling.columns ? cost::kRecopiedPrice : 1.0;
    return price * cost::pipelined(
                       1, clocks / tiling.fed_step_clocks(tiling.rows() + tiling.columns, true));
  }

  Argument source_map(const Tiling& tiling, const Im2colRanges& ranges) const {
    if (copies()) return {"source_map", Value(TensorMap{})};
    return {"source_map",
            source_ == Source::kPlanes
                ? planes_map(pass_.source, 128, tiling.depth_bytes / size_of(pass_.spec.dtype))
                : im2col_map(pass_.source, ranges, spatial_rank(pass_.spec), tiling.depth_bytes,
                             tiling.rows())};
  }

  // Of the average phase.
  double steps() const {
    return static_cast<double>(pass_.spec.taps() * pass_.chunks()) /
           static_cast<double>(pass_.phase_count());
  }

  std::int64_t tile_count(const Tiling& tiling) const {
    return ImageLaunch(pass_, device_, tiling.config(), {}, source_).tiles();
  }

  ImageLaunch launch_for(const Config& config, RowRange rows = {}) const {
    const Sharing sharing = Sharing::from(config, std::max<std::int64_t>(config["splits"], 1));
    return {pass_, device_, config, sharing, source_, rows};
  }

  // The rows that whole waves cover.
  static std::int64_t head_rows(const ImageLaunch& all) {
    const std::int64_t rows = all.tiling().rows() * all.sharing().multicast;
    const std::int64_t across = all.tiles() / ceil_div(all.row_count(), rows);
    return all.tiles() / all.slots() * all.slots() / across * rows;
  }

  // A last wave of few tiles takes as long as a full one. With strict fp32's long sums, those tiles
  // are better off in a launch of their own, each split among so many blocks.
  std::int64_t tail_splits(const Config& config) const {
    constexpr int kLeastSteps = 32, kMostWaves = 12;
    const Epilogue& epilogue = pass_.spec.epilogue;
    if (pass_.piece_channels == 0 || steps() < kLeastSteps || config["tile_m"] != 128 ||
        config["tile_n"] < 128 || config["consumers"] != 2 || pass_.phase_count() > 1 ||
        epilogue.has_statistics() || epilogue.per_image) {
      return 0;
    }
    const ImageLaunch all = launch_for(config);
    const std::int64_t head = head_rows(all);
    if (head == 0 || head >= all.row_count() || all.tiles() > kMostWaves * all.slots()) return 0;
    const std::int64_t tiles = launch_for(tail_config(config, 1), {head}).tiles();
    for (const std::int64_t splits : {8, 6, 4, 3, 2}) {
      if (tiles * splits <= cost::usable_sms(device_, splits) && steps() >= 4 * splits)
        return splits;
    }
    return 0;
  }

  static Config tail_config(const Config& config, std::int64_t splits) {
    return Tiling::from(config).config().with("splits", splits);
  }

  std::vector<ImageLaunch> launches_for(const Config& config) const {
    const ImageLaunch all = launch_for(config);
    if (!config.has(kTailSplits)) return {all};
    const std::int64_t head = head_rows(all);
    return {launch_for(config, {0, head}),
            launch_for(tail_config(config, config[kTailSplits]), {head})};
  }

  IgemmParams params(const ImageLaunch& image, const Im2colRanges& ranges) const {
    IgemmParams params{.tiles = image.params(),
                       .depth = static_cast<u32>(pass_.depth),
                       .chunks = static_cast<u32>(pass_.chunks()),
                       .image_stride = pass_.source.strides.outer,
                       .channel_stride = pass_.source.strides.channel};
    std::ranges::copy(pass_.source.strides.spatial, params.strides);
    std::int64_t inner_taps = 1;
    for (int i = 2; i >= 0; inner_taps *= pass_.spec.axes[i--].taps) {
      const ImageAxis& axis = pass_.axes[i];
      params.axes[i] = {static_cast<i32>(ranges[i].lower), static_cast<i32>(axis.traversal),
                        static_cast<i32>(axis.offset_step),
                        static_cast<u32>(axis.tap_step * inner_taps)};
      for (std::size_t a = 0; a < axis.phases.size(); ++a) {
        const Phase& phase = axis.phases[a];
        params.axes[i].phases[a] = {static_cast<u32>(phase.count),
                                    static_cast<u32>(phase.first_tap * inner_taps),
                                    static_cast<i32>(phase.first_offset - ranges[i].lower)};
      }
    }
    return params;
  }

  const DeviceInfo& device_;
  ImagePass pass_;
  Source source_;
  Repacker repacker_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_igemm_solver() {
  static const auto kSolver =
      hopper::solver_of<hopper::Igemm>("hopper_igemm", 1020, hopper::Igemm::Route::kAsItIs);
  return kSolver;
}

const Solver& hopper_igemm_gathered_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Igemm>("hopper_igemm_gathered", 1017,
                                                               hopper::Igemm::Route::kCopied);
  return kSolver;
}

const Solver& hopper_igemm_repacked_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Igemm>("hopper_igemm_repacked", 1021,
                                                               hopper::Igemm::Route::kRepacked);
  return kSolver;
}

const Solver& hopper_igemm_pieces_solver() {
  static const auto kSolver = hopper::solver_of<hopper::Igemm>("hopper_igemm_pieces", 1030,
                                                               hopper::Igemm::Route::kInPieces);
  return kSolver;
}

}  // namespace warpsmith::conv
