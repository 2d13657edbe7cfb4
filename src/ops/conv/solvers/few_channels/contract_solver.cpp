// The data gradient into few channels, and the forward pass into few filters.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "kernel/divisor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/solvers/few_channels/solver.hpp"
#include "ops/conv/solvers/few_channels/view.hpp"

namespace warpsmith::conv {
namespace few_channels {
namespace {

// A thread holds eight sums for each.
constexpr std::int64_t kMaxSlots = 22;
constexpr std::int64_t kMaxTapsAcross = 32;
constexpr std::int64_t kMaxChannels = 24;
// Of shared memory.
constexpr std::int64_t kMaxFilterBytes = 128 << 10;
constexpr std::int64_t kMaxDoneSlots = 16;

ContractFilter filter_of(const View& view, std::int64_t channels) {
  return {static_cast<int>(channels), static_cast<int>(view.across.taps),
          static_cast<int>(view.across.stride), static_cast<int>(view.across.pad)};
}

// With as many of the thin channels as a block can hold, in equal parts.
ContractFilter filter_of(const View& view) {
  for (std::int64_t channels = view.thin.channels;; --channels) {
    const ContractFilter filter = filter_of(view, channels);
    const std::int64_t slots = view.down.taps * filter.row_slots();
    const std::int64_t bytes = 8 * slots * view.wide.channels * view.deep.taps * view.element_bytes;
    const bool fits = slots <= kMaxSlots && bytes <= kMaxFilterBytes &&
                      view.down.stride * filter.row_slots() <= kMaxDoneSlots;
    if (channels == 1 || (fits && view.thin.channels % channels == 0)) return filter;
  }
}

std::int64_t slots(const View& view) { return view.down.taps * filter_of(view).row_slots(); }

// How the rows are cut across: the segments of a long row overlap, and short rows sit side by side.
void plan_columns(ContractParams& params, const View& view) {
  const ContractFilter filter = filter_of(view);
  const std::int64_t width =
      round_up(std::max(view.across.out, ceil_div(view.across.in, filter.stride)), 8);
  const std::int64_t halo =
      width > kContractPixels ? round_up(filter.before() + filter.after(), 8) : 0;
  const std::int64_t pieces = ceil_div(width - halo, kContractPixels - halo);
  params.advance = round_up(ceil_div(width - halo, pieces), 8);
  params.segment = make_divisor(params.advance + halo);
  params.images = kContractPixels / params.segment.value;
  params.pieces = make_divisor(pieces);
}

KTable fill_k_table(const View& view) {
  const ContractFilter filter = filter_of(view);
  KTable table = make_k_table(view);
  for (int row = 0; row < view.down.taps; ++row) {
    for (int i = 0; i < filter.channels * filter.taps; ++i) {
      const int channel = i / filter.taps, tap = i % filter.taps;
      table.filter[8 * row * filter.row_slots() + filter.place(channel, tap)] =
          view.filter_offset(channel, 0, row, tap);
    }
  }
  return table;
}

// In clocks, or as shares of them.
const Fitted kChunkClocks{62.5};
const Fitted kLoneChunkClocks{254};
const Fitted kLoneRowClocks{475};
const Fitted kFilterClocks{973};
const Fitted kBusyPrice{1.32};
const Fitted kTermClocks{2.71};
const Fitted kCellClocks{2.62};
const Fitted kSectorClocks{0.323};
const Fitted kSlotClocks{24.4};
const Fitted kCopyClocks{1710};
const Fitted kFilterSlotClocks{15.9};

class ContractPlan {
 public:
  static OperandIndex thin_of(const Spec& spec) { return spec.pass == Pass::kForward ? kY : kX; }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass == Pass::kBackwardWeights)
      return "the pass is the weight gradient; it must be another";
    if (Refusal refusal = require_view(spec, device, thin_of(spec), kMaxChannels)) return refusal;
    const View view = view_of(spec, thin_of(spec));
    for (const Axis& axis : {view.down, view.across}) {
      if (axis.window() != axis.taps)
        return fmt::format("a dilation is {}; it must be 1", axis.dilation);
      if (axis.pad >= axis.taps) {
        return fmt::format("a padding is {}; it must be less than the filter's {} taps", axis.pad,
                           axis.taps);
      }
      if (axis.stride > axis.taps) {
        return fmt::format("a stride is {}; it must not pass the filter's {} taps", axis.stride,
                           axis.taps);
      }
    }
    if (view.across.taps > kMaxTapsAcross) {
      return fmt::format("the filter is {} wide; the most is {}", view.across.taps, kMaxTapsAcross);
    }
    if (slots(view) > kMaxSlots) {
      return fmt::format(
          "the filter has {} taps, with each row padded to a multiple of 8; the most is {}",
          8 * slots(view), 8 * kMaxSlots);
    }
    return {};
  }

  // Bands of rows that give each SM from one block to several waves of them.
  static std::vector<Config> candidates(const Spec& spec, const DeviceInfo& device) {
    const ContractPlan whole(spec, device, {{"chunk_bytes", 64}, {"band_rows", 1}});
    std::vector<Config> configs;
    for (const int per_sm : {1, 2, 3, 4, 6, 8}) {
      const std::int64_t bands =
          std::max<std::int64_t>(1, per_sm * device.sm_count / whole.columns());
      for (const int chunk_bytes : {64, 128}) {
        // Single 16-bit elements wait in registers, which hold no more.
        if (chunk_bytes > 64 &&
            (whole.params_.channel_chunks.value % 2 != 0 || whole.tile_.through_registers()))
          continue;
        const Config config{{"chunk_bytes", chunk_bytes},
                            {"band_rows", ceil_div(whole.rows(), bands)}};
        if (std::ranges::count(configs, config) == 0) configs.push_back(config);
      }
    }
    return configs;
  }

  ContractPlan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : spec_(spec),
        device_(device),
        view_(view_of(spec, thin_of(spec))),
        tile_{kContractPixels, static_cast<int>(config["chunk_bytes"]) / view_.element_bytes,
              view_.element_bytes, channels_last(view_.wide), wide_vector_bytes(view_)},
        params_{
            .thin = view_.thin,
            .wide = view_.wide,
            .depth = view_.depth_params(),
            .parts = make_divisor(view_.thin.channels / filter_of(view_).channels),
            .planes = make_divisor(view_.thin.depth),
            .first_row = static_cast<u32>(view_.down.pad / view_.down.stride),
            .band_rows = static_cast<u32>(config["band_rows"]),
            .end_row =
                static_cast<u32>(ceil_div(view_.down.in + view_.down.pad, view_.down.stride)),
            .channel_chunks = make_divisor(ceil_div(view_.wide.channels, tile_.k)),
            .chunks = static_cast<u32>(ceil_div(view_.wide.channels, tile_.k) * view_.deep.taps),
            .tap_stride = static_cast<i32>(view_.deep_stride),
            .part_stride = static_cast<i32>(filter_of(view_).channels * view_.thin_stride),
            .pad_top = static_cast<i32>(view_.down.pad),
            .k_table = fill_k_table(view_)} {
    plan_columns(params_, view_);
    params_.bands = make_divisor(ceil_div(rows(), params_.band_rows));
    if (resident(3) > resident(4)) stages_ = 3;
  }

  bool fits() const { return resident(stages_) > 0; }

  double us() const {
    const ContractFilter across = filter_of(view_);
    const bool skips = spec_.is_strict() && !across.has_odd_places(across.row_slots() - 1);
    const double area = kContractPixels * (8.0 * slots(view_) - (skips ? 4 * view_.down.taps : 0));
    const double math =
        area * tile_.k / mm::multiply_adds_per_clock(spec_.dtype, spec_.tf32, device_);
    const double reads = (kSlotClocks * slots(view_) + 64 + kCopyClocks / tile_.copy_bytes) *
                         tile_.k * view_.element_bytes / 64;
    // A thread stores its own cell, so a warp's store touches a sector for each few lanes.
    const double cell_bytes = view_.across.stride * interleaved(view_.thin) * view_.element_bytes;
    const double stores = 4.0 * view_.down.stride * across.channels * view_.across.stride /
                          thin_vector() * std::min(cell_bytes, 32.0);
    const double ending =
        view_.down.stride * across.channels *
            (kTermClocks * view_.across.taps + kCellClocks * view_.across.stride) +
        stores * kSectorClocks;
    const double busy = params_.chunks * (std::max(math, reads) + kChunkClocks) + ending;
    const double alone =
        params_.chunks * (math + reads + kLoneChunkClocks) + 2 * ending + kLoneRowClocks;
    const std::int64_t steps = params_.band_rows + (view_.down.taps - 1) / view_.down.stride;
    const std::int64_t per_sm = ceil_div(blocks(), device_.sm_count);
    const double waves = ceil_div(per_sm, resident(stages_));
    const double filter = kFilterClocks + kFilterSlotClocks * slots(view_) * params_.chunks;
    return streaming_us(
        view_, device_,
        steps * std::max(kBusyPrice * per_sm * busy, waves * alone) + waves * filter);
  }

  double rereads() const {
    const std::int64_t steps = params_.band_rows + (view_.down.taps - 1) / view_.down.stride;
    return 1.0 * params_.parts.value * view_.deep.taps * steps / params_.band_rows;
  }

  Recipe recipe() const {
    ContractParams params = params_;
    params.wide_prefetch = plan_prefetch(spec_, view_.wide_tensor, device_, blocks());
    const ContractShape shape{.channels = tile_.k,
                              .channels_last = tile_.along_k,
                              .copy_bytes = tile_.copy_bytes,
                              .stages = stages_,
                              .volume = view_.is_volume(),
                              .taps_down = static_cast<int>(view_.down.taps),
                              .stride_down = static_cast<int>(view_.down.stride),
                              .across = filter_of(view_),
                              .thin_last = channels_last(view_.thin),
                              .thin_vector = static_cast<int>(thin_vector())};
    Launch launch = launch_of(spec_, "contract", {blocks(), 1, 1}, kContractPixels,
                              shared_bytes(stages_), {struct_define("SHAPE", shape)});
    launch.arguments = {operand_argument(spec_, view_.wide_tensor),
                        operand_argument(spec_, kW),
                        operand_argument(spec_, view_.thin_tensor),
                        {"params", Value(params)}};
    add_epilogue(launch, spec_.epilogue);
    return {.launches = {launch}, .arithmetic = {.truncates = !spec_.is_strict()}};
  }

 private:
  std::int64_t rows() const { return params_.end_row - params_.first_row; }
  std::int64_t columns() const {
    return ceil_div(view_.wide.images, params_.images) * view_.thin.depth * params_.pieces.value *
           params_.parts.value;
  }
  std::int64_t blocks() const { return columns() * params_.bands.value; }

  // A cell's stores. A vector has one bias.
  std::int64_t thin_vector() const {
    if (!has_contiguous_rows(view_.thin) ||
        ((spec_.epilogue.uses_channels() || params_.parts.value > 1) && channels_last(view_.thin)))
      return 1;
    return std::gcd(thin_vector_length(view_), view_.across.stride * interleaved(view_.thin));
  }

  std::int64_t shared_bytes(int stages) const {
    const mm::TileShape filter{static_cast<int>(8 * slots(view_)), tile_.k, view_.element_bytes,
                               true, 0};
    const std::int64_t done =
        view_.down.stride * 8 * filter_of(view_).row_slots() * kContractPitch * 4;
    return 8 * kContractPixels + done + stages * tile_.bytes() +
           std::int64_t{params_.chunks} * filter.bytes();
  }
  std::int64_t resident(int stages) const {
    return cost::resident_blocks(
        device_, {.shared_bytes = shared_bytes(stages), .most = slots(view_) <= 8 ? 4 : 2});
  }

  const Spec& spec_;
  const DeviceInfo& device_;
  View view_;
  mm::TileShape tile_;
  ContractParams params_;
  int stages_ = 4;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_contract_solver() {
  static const PlannerSolver<ConvProblem, few_channels::Planner<few_channels::ContractPlan>>
      kSolver({"few_channels_contract", 1062, Family::kImplicitGemm});
  return kSolver;
}

const Solver& few_channels_contract_prologue_solver() {
  static const PlannerSolver<PrologueProblem,
                             few_channels::PlannerWithPrologue<few_channels::ContractPlan>>
      kSolver({"few_channels_contract_prologue", 1067, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
