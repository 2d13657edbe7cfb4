// The solvers over strips.cu.
#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "core/tensor.hpp"
#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "matmul/mma/engine.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/solvers/grouped/direct.hpp"
#include "ops/conv/solvers/grouped/strips_params.h"
#include "ops/conv/solvers/grouped/subject.hpp"
#include "ops/conv/solvers/grouped/tiling.hpp"
#include "ops/conv/split_sum.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace grouped {
namespace {

static_assert(std::has_unique_object_representations_v<StripsParams>,
              "padding would enter fingerprints");

constexpr Int kMostTaps =
    3;  // Along one axis. Larger filters are bound by arithmetic, where data.cu does better.
constexpr Int kMostThreads = 256, kMostRegisters = 255;

// A warp's instructions.
const Fitted kMultiplyAddPrice{1.74};
const Fitted kOtherPrice{0.645};
const Fitted kAccessInstructions{3.87};
const Fitted kStripInstructions{205};
const Fitted kWeightInstructions{14.4};
const Fitted kSummedInstructions{43.4};
const Fitted kHalfRateWarps{2};
// In microseconds.
const Fitted kLaunchUs{1.07};
const Fitted kLoadUs{0.797};
const Fitted kStartUs{0.401};
const Fitted kColdInstructionUs{0.000514};
const Fitted kSplitSumPrice{2.88};
// Of DRAM's time.
const Fitted kReadPrice{0.957};
const Fitted kWritePrice{1.1};
const Fitted kRowHaloPrice{0.36};
const Fitted kColumnHaloPrice{0.186};
const Fitted kSplitSectorPrice{0.0352};
const Fitted kUnevenShare{0.0214};

// See StripsParams for the lattices.
Slide in_lattice(Slide slide) {
  slide.pad /= std::exchange(slide.dilation, 1);
  return slide;
}

// What a kernel is compiled for, and what a step then costs a thread.
struct Tile {
  Tile(const Geometry& geometry, int width, int channels, int ahead)
      : rows(in_lattice(geometry.rows)),
        columns(in_lattice(geometry.columns)),
        channels(channels),
        ahead(ahead) {
    rows.tile = rows.spread;
    columns.tile = width;
    const Epilogue& e = geometry.epilogue;
    const bool both = geometry.with_dw != kNoDw, half = geometry.element_bytes == 2;
    const int pixels = rows.tile * width, fetched = rows.advance() * columns.count();
    const int loads = fetched * geometry.sources_read() + pixels * geometry.results_read();
    accesses = loads + pixels * geometry.results_written();
    multiply_adds = (1.0 + both) * channels * width * geometry.taps() / columns.spread;
    row_others = channels * columns.count() *
                 (half * geometry.sources_read() + (geometry.prologue ? 5.0 : 0));
    others =
        rows.advance() * row_others +
        channels * (pixels * (half * (geometry.results_read() + 0.5) + epilogue_instructions(e) +
                              (geometry.with_dw == kDwFromSaved ? 5 : 0)) +
                    1.0 * (rows.count() - rows.advance()) * columns.count() / ahead);
    const int constants = (1 + both) * geometry.taps() + epilogue_registers(e) +
                          (geometry.prologue ? 2 + geometry.sources_read() : 0);
    registers = channels * (rows.count() * columns.count() + constants) +
                ahead * loads * channels * geometry.element_bytes / 4 + 36;
  }

  double instructions() const {
    return kMultiplyAddPrice * multiply_adds + kOtherPrice * others +
           kAccessInstructions * accesses;
  }
  // Where the ring is shorter than the window, the rows must be moved, through more registers.
  int resident_threads() const { return grouped::resident_threads(registers + 8 * (ahead == 2)); }
  bool fits() const { return registers <= kMostRegisters; }

  Slide rows, columns;
  int channels, ahead;
  int accesses, registers;
  double multiply_adds, others;
  double row_others;  // For one row of the window.
};

// The rest of a config.
struct Cut {
  Int down;  // The strips of an image.
  Int lanes, workers;
  Int splits;
};

Pixels pixels_of(const Geometry& geometry, const Images& images) {
  return {static_cast<u32>(images.size[kRow]),
          static_cast<u32>(images.size[kColumn]),
          static_cast<i32>(images.stride[kImage]),
          static_cast<i32>(images.stride[kRow]),
          static_cast<i32>(images.stride[kColumn]),
          static_cast<i32>(images.stride[kRow] * geometry.rows.dilation),
          static_cast<i32>(images.stride[kColumn] * geometry.columns.dilation)};
}

// A tile's own positions need no test if every tile has them all.
Reach reach(int first, int advance, Int tiles, Int size) {
  return {.first = first, .advance = advance, .safe = tiles * advance <= size ? advance : 0};
}

// The most channels that one aligned access can take.
Int longest_vector(const Geometry& geometry) {
  Int channels =
      std::gcd(std::min<Int>(16, geometry.alignment) / geometry.element_bytes, geometry.groups);
  for (const Images& images : {geometry.source, geometry.result}) {
    for (const int axis : {kImage, kRow, kColumn})
      channels = std::gcd(channels, images.stride[axis]);
  }
  return channels;
}

Refusal refuse_lattices(const Geometry& geometry) {
  const Slide &rows = geometry.rows, &columns = geometry.columns;
  if (rows.dilation * columns.dilation == 1) return {};
  const bool has_lattices = rows.stride * rows.spread * columns.stride * columns.spread == 1 &&
                            rows.pad % rows.dilation == 0 && columns.pad % columns.dilation == 0;
  if (!has_lattices) return "a dilated filter must have no stride, and padding of whole dilations";
  // Only then are there few enough strips for 32 bits to count.
  if (rows.dilation > geometry.result.size[kRow] ||
      columns.dilation > geometry.result.size[kColumn])
    return "the dilation must be at most the result's size";
  return {};
}

class StripsPlanner {
 public:
  static Refusal refusal(const Subject& subject, const DeviceInfo& device) {
    if (device.compute_capability < 80) return "it needs an NVIDIA GPU of sm_80 or later";
    if (Refusal refusal = refuse_direct(subject.spec)) return refusal;
    const Geometry geometry = subject.geometry();
    if (!geometry.channels_last || geometry.volume)
      return "x and y must have their channels last, and one or two other axes";
    if (longest_vector(geometry) * geometry.element_bytes < 4)
      return "16-bit channels must lie in aligned pairs";
    for (const Slide& slide : {geometry.rows, geometry.columns}) {
      const int step = slide.stride * slide.spread;
      if (slide.taps > kMostTaps || step > std::min(slide.taps, 2)) {
        return fmt::format(
            "along an axis the filter has {} taps and a stride of {}; the most are {}, and 2 or "
            "the "
            "taps",
            slide.taps, step, kMostTaps);
      }
    }
    if (Refusal refusal = refuse_lattices(geometry)) return refusal;
    const Epilogue& e = geometry.epilogue;
    if (e.mask || e.beta != 0 || e.preactivation || e.per_image || e.fp32_result)
      return "the epilogue must have no mask, beta, second result or terms for each image";
    return {};
  }

  StripsPlanner(const Subject& subject, const DeviceInfo& device)
      : subject_(subject),
        device_(device),
        geometry_(subject.geometry()),
        steps_(
            ceil_div(geometry_.result.size[kRow], geometry_.rows.spread * geometry_.rows.dilation)),
        columns_(ceil_div(geometry_.result.size[kColumn], geometry_.columns.dilation)) {}

  std::vector<Config> configs() const {
    struct Option {
      const Tile* tile;
      Cut cut;
      double us;
    };
    const std::vector<Tile> all = tiles();
    std::vector<Option> options;
    for (const Tile& tile : all) {
      for_each_cut(tile, [&](const Cut& cut) { options.push_back({&tile, cut, us(tile, cut)}); });
    }
    const auto best = options.begin() + std::min<Int>(std::ssize(options), 24);
    std::ranges::partial_sort(options, best, {}, &Option::us);
    std::vector<RankedConfig> ranked;
    std::transform(options.begin(), best, std::back_inserter(ranked), [](const Option& each) {
      return RankedConfig{config_of(*each.tile, each.cut), each.us};
    });
    return shortlist(std::move(ranked), {.most = 4,
                                         .within = 1.2,
                                         .kind_fields = {"tile_w", "tile_c", "ahead"},
                                         .most_of_a_kind = 2});
  }

  bool accepts(const Config& config) const {
    const auto field = [&](std::string_view name) { return config.value_or(name, 0); };
    const Cut cut{field("down"), field("lanes"), field("workers"), field("blocks")};
    const auto within = [](Int value, Int most) { return 1 <= value && value <= most; };
    return std::ranges::any_of(tiles(), [&](const Tile& tile) {
      return config_of(tile, cut) == config && within(cut.down, steps_) &&
             ceil_div(steps_, ceil_div(steps_, cut.down)) == cut.down &&
             within(cut.lanes, std::min(kMostThreads, geometry_.groups / tile.channels)) &&
             within(cut.workers, kMostThreads / cut.lanes) &&
             within(cut.splits, ceil_div(strips(tile, cut), cut.workers)) &&
             strips(tile, cut) <= Int{1} << 31 && resident(tile, cut) > 0;
    });
  }

  double estimate_us(const Config& config) const { return us(tile_of(config), cut_of(config)); }

  Recipe build(const Config& config) const {
    const Tile tile = tile_of(config);
    const Cut cut = cut_of(config);
    const Shape shape{
        .channels_last = true,
        .planes = {1, 1, 1, 1, 0, 1},
        .rows = tile.rows,
        .columns = tile.columns,
        .tile_channels = tile.channels,
        .resident_threads = tile.resident_threads(),
        .with_dw = geometry_.with_dw,
        .source = {.across = reach(tile.columns.first(), tile.columns.advance(), across(tile),
                                   geometry_.source.size[kColumn] / geometry_.columns.dilation)},
        .result = {
            .down = reach(0, tile.rows.tile, ceil_div(geometry_.result.size[kRow], tile.rows.tile),
                          geometry_.result.size[kRow]),
            .across = reach(0, tile.columns.tile, across(tile),
                            geometry_.result.size[kColumn] / geometry_.columns.dilation)}};
    Launch launch{{"ops/conv/solvers/grouped/strips.cu",
                   "depthwise_strips",
                   {element_define(subject_.spec.dtype),
                    {"AHEAD", tile.ahead},
                    {"DILATED", lattices() > 1},
                    {"ONLY_DW", geometry_.weight_gradient},
                    struct_define("SHAPE", shape),
                    mm::statistics_define(geometry_.epilogue)}},
                  {.grid = {static_cast<u32>(grid(tile, cut))},
                   .block = {static_cast<u32>(threads(cut))},
                   .shared_bytes = static_cast<u32>(shared_bytes(tile, cut)),
                   .starts_early = true}};
    const Int products =
        rounds(tile, cut) * ceil_div(steps_, cut.down) * tile.rows.tile * tile.columns.tile;
    return subject_.recipe(std::move(launch), Value(params_of(tile, cut)),
                           {cut.splits, finds_dw(), products + cut.workers});
  }

 private:
  static Config config_of(const Tile& tile, const Cut& cut) {
    return {{"tile_w", tile.columns.tile}, {"tile_c", tile.channels},
            {"ahead", tile.ahead},         {"down", cut.down},
            {"lanes", cut.lanes},          {"workers", cut.workers},
            {"blocks", cut.splits}};
  }
  Tile tile_of(const Config& config) const {
    return {geometry_, static_cast<int>(config["tile_w"]), static_cast<int>(config["tile_c"]),
            static_cast<int>(config["ahead"])};
  }
  static Cut cut_of(const Config& config) {
    return {config["down"], config["lanes"], config["workers"], config["blocks"]};
  }

  std::vector<Tile> tiles() const {
    std::vector<Tile> all;
    const Int least = 4 / geometry_.element_bytes, most = longest_vector(geometry_);
    for (Int channels = least; channels <= std::min(most, 4 * least); channels *= 2) {
      int narrower = 0;
      for (const int columns : {1, 2, 4, 7}) {
        const int width = round_up(columns, geometry_.columns.spread);
        if (width == narrower || narrower >= columns_) continue;
        narrower = width;
        for (const int ahead : {1, 2, 3}) {
          if (const Tile tile(geometry_, width, channels, ahead); tile.fits()) all.push_back(tile);
        }
      }
    }
    return all;
  }

  // The lanes and workers that leave the fewest of so many threads idle.
  Cut block_of(const Tile& tile, Int threads) const {
    const Int vectors = geometry_.groups / tile.channels, fewest = ceil_div(vectors, threads);
    const Int line = 128 / (tile.channels * geometry_.element_bytes);
    Cut best{};
    double most = 0;
    for (Int blocks = fewest;
         blocks == fewest || (blocks <= 8 * fewest && vectors >= line * blocks); ++blocks) {
      const Int lanes = std::min(vectors, round_up(ceil_div(vectors, blocks), line / 4));
      const Int workers = threads / lanes;
      const double used = 1.0 * vectors * workers / (ceil_div(vectors, lanes) * threads) *
                          (1 - 0.1 / workers) * (lanes % line == 0 || lanes == vectors ? 1 : 0.97);
      if (used > most) best = {1, lanes, workers, 1}, most = used;
    }
    return best;
  }

  template <class Visit>
  void for_each_cut(const Tile& tile, Visit visit) const {
    Cut cut = block_of(tile, 128);
    const Int room = resident(tile, cut) * device_.sm_count / channel_blocks(tile, cut);
    // Strips that fill the device about so many times.
    const Int whole = ceil_div(strips(tile, cut), cut.workers);
    cut.down = 0;
    for (const double waves : {0.0, 0.5, 1.0, 2.0, 4.0, 8.0}) {
      const Int wanted = std::clamp<Int>(waves * room / whole, 1, steps_);
      const Int down = ceil_div(steps_, ceil_div(steps_, wanted));
      if (down == std::exchange(cut.down, down)) continue;
      const Int all = cut.splits = ceil_div(strips(tile, cut), cut.workers);
      visit(cut);
      if (all <= room || room == 0) continue;
      cut.splits = ceil_div(all, ceil_div(all, room));
      visit(cut);
    }
  }

  bool finds_dw() const { return geometry_.weight_gradient || geometry_.with_dw != kNoDw; }
  Int lattices() const { return Int{geometry_.rows.dilation} * geometry_.columns.dilation; }
  Int across(const Tile& tile) const { return ceil_div(columns_, tile.columns.tile); }
  Int strips(const Tile& tile, const Cut& cut) const {
    return geometry_.batch() * lattices() * cut.down * across(tile);
  }
  Int rounds(const Tile& tile, const Cut& cut) const {
    return ceil_div(strips(tile, cut), cut.splits * cut.workers);
  }
  Int channel_blocks(const Tile& tile, const Cut& cut) const {
    return ceil_div(geometry_.groups, cut.lanes * tile.channels);
  }
  Int grid(const Tile& tile, const Cut& cut) const {
    return channel_blocks(tile, cut) * cut.splits;
  }
  static Int threads(const Cut& cut) { return round_up(cut.lanes * cut.workers, 32); }
  Int shared_bytes(const Tile& tile, const Cut& cut) const {
    return threads(cut) * std::max(geometry_.epilogue.has_statistics() * 12 * (tile.channels | 1),
                                   finds_dw() * 4 * (tile.channels * geometry_.taps() | 1));
  }
  Int resident(const Tile& tile, const Cut& cut) const {
    return cost::resident_blocks(device_, {.shared_bytes = shared_bytes(tile, cut),
                                           .threads = threads(cut),
                                           .most = tile.resident_threads() / threads(cut)});
  }

  double memory_us(const Tile& tile, const Cut& cut) const {
    const auto bytes = [&](const Images& images) {
      return 1.0 * geometry_.batch() * geometry_.groups * images.pixels() * geometry_.element_bytes;
    };
    const double halos =
        kRowHaloPrice * geometry_.rows.dilation * (cut.down - 1) *
            (tile.rows.count() - tile.rows.advance()) / geometry_.source.size[kRow] +
        kColumnHaloPrice * geometry_.columns.dilation * (across(tile) - 1) *
            (tile.columns.count() - tile.columns.advance()) / geometry_.source.size[kColumn];
    const bool splits_sectors = geometry_.groups * geometry_.element_bytes % 32 != 0;
    return cost::memory_us(
        device_,
        kReadPrice * geometry_.sources_read() * bytes(geometry_.source) * (1 + halos) +
            (kReadPrice * geometry_.results_read() +
             (kWritePrice + kSplitSectorPrice * splits_sectors) * geometry_.results_written()) *
                bytes(geometry_.result));
  }

  double us(const Tile& tile, const Cut& cut) const {
    const Int blocks = cost::blocks_per_sm(device_, grid(tile, cut));
    const Int together = std::min(blocks, resident(tile, cut));
    const double waves = ceil_div(blocks, together), steps = ceil_div(steps_, cut.down);
    const double turns = rounds(tile, cut), warps = threads(cut) / 32.0;
    const double kept = tile.rows.count() - tile.rows.advance();
    const double strip =
        kStripInstructions + steps * tile.instructions() +
        kept * (kOtherPrice * tile.row_others +
                kAccessInstructions * tile.columns.count() * geometry_.sources_read());
    const double weights = tile.channels * geometry_.taps();
    const double thread =
        turns * strip + kWeightInstructions * weights * !geometry_.weight_gradient +
        kSummedInstructions *
            (weights * finds_dw() + 8 * tile.channels * geometry_.epilogue.has_statistics());
    const double compute_us =
        thread * (blocks * warps + waves * kHalfRateWarps) / 4 / cost::clocks_per_us(device_);
    const double latency_us = waves * turns * (kStartUs + kLoadUs * (steps - 1) / tile.ahead);
    double time_us =
        kLaunchUs + kColdInstructionUs * tile.instructions() * std::min<double>(tile.ahead, steps) +
        cost::overlapped(compute_us, memory_us(tile, cut) * (1 + kUnevenShare / waves), latency_us);
    if (geometry_.prologue) {
      const double bytes = 1.0 * geometry_.element_bytes * geometry_.batch() * geometry_.groups *
                           geometry_.source.pixels();
      time_us +=
          mm::made_writing_us(device_, *geometry_.prologue, bytes, grid(tile, cut) * threads(cut));
    }
    if (finds_dw()) time_us += kSplitSumPrice * split_sum_us(subject_.weights, device_, cut.splits);
    if (geometry_.epilogue.has_statistics())
      time_us += mm::statistics_merge_us(device_, geometry_.epilogue, cut.splits);
    return time_us;
  }

  StripsParams params_of(const Tile& tile, const Cut& cut) const {
    const Spec& spec = subject_.spec;
    StripsParams params{.source = pixels_of(geometry_, geometry_.source),
                        .result = pixels_of(geometry_, geometry_.result),
                        .lanes = make_divisor(cut.lanes),
                        .channel_blocks = make_divisor(channel_blocks(tile, cut)),
                        .workers = static_cast<u32>(cut.workers),
                        .all_workers = static_cast<u32>(cut.workers * cut.splits),
                        .row_dilation = make_divisor(geometry_.rows.dilation),
                        .column_dilation = make_divisor(geometry_.columns.dilation),
                        .across = make_divisor(across(tile)),
                        .down = make_divisor(cut.down),
                        .strips = static_cast<u32>(strips(tile, cut)),
                        .strip_steps = static_cast<u32>(ceil_div(steps_, cut.down)),
                        .image_steps = static_cast<u32>(steps_),
                        .filter = geometry_.filter};
    params.filter.block_groups = cut.lanes * tile.channels;
    const Int blocks = grid(tile, cut);
    params.prefetches[0] =
        plan_prefetch(spec, spec.pass == Pass::kBackwardData ? kY : kX, device_, blocks);
    params.prefetches[1] =
        plan_prefetch(spec, geometry_.weight_gradient ? kY : kW, device_, blocks);
    return params;
  }

  Subject subject_;
  const DeviceInfo& device_;
  Geometry geometry_;
  Int steps_, columns_;  // Of the largest lattice.
};

template <class P>
const Solver& strips_solver(std::string_view name, int id) {
  static const PlannerSolver<P, StripsPlanner> kSolver({name, id, Family::kDirect});
  return kSolver;
}

}  // namespace
}  // namespace grouped

const Solver& depthwise_strips_solver() {
  return grouped::strips_solver<ConvProblem>("depthwise_strips", 1050);
}

const Solver& depthwise_strips_prologue_solver() {
  return grouped::strips_solver<PrologueProblem>("depthwise_strips_prologue", 1051);
}

const Solver& depthwise_strips_both_gradients_solver() {
  return grouped::strips_solver<BothGradientsProblem>("depthwise_strips_both_gradients", 1052);
}

}  // namespace warpsmith::conv
