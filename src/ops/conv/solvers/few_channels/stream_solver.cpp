// The forward pass and the data gradient of narrow 1x1 layers, and of 1-D ones with no padding.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/few_channels/solver.hpp"
#include "ops/conv/solvers/few_channels/stream_params.h"

namespace warpsmith::conv {
namespace few_channels {
namespace {

using Int = std::int64_t;

constexpr Int kMostTerms = 512;
constexpr Int kMostStageBytes = 1 << 16;  // A term's offset has 16 bits.
constexpr Int kMostWeights = 1 << 16;

// In clocks, or as shares of them.
const Fitted kGatherClocks{0.778};  // For each turn of shared memory.
const Fitted kFragmentClocks{2.43};
const Fitted kStagingClocks{0.807};
const Fitted kPairedShare{0.698};
const Fitted kEpilogueClocks{0.347};
const Fitted kCopyClocks{0.606};  // For each vector.
const Fitted kWriteClocks{0.641};
const Fitted kTileClocks{90.9};
const Fitted kLoneTileClocks{683};
const Fitted kLoneJobPrice{10.3};
const Fitted kWeightClocks{0.318};
const Fitted kRereadPrice{0.319};
const Fitted kShortLineBytes{6.74};
const Fitted kStreamLaunchUs{1.69};
const Fitted kStreamMemoryPrice{0.861};
const Fitted kUnevenShare{0.0754};  // Of the memory's time, with one wave.
const Fitted kWaveUs{0.328};

// The most distinct words that one bank holds, of those that a warp's lanes (g, q) touch.
int turns_of(Int group_bytes, Int lane_bytes) {
  std::array<Int, 32> last_words{};
  std::array<int, 32> depths{};
  // With the shorter step innermost, lanes that share a word meet its bank one after the other.
  const bool lanes_first = lane_bytes < group_bytes;
  for (int i = 0; i < 32; ++i) {
    const int group = lanes_first ? i / 4 : i % 8, lane = lanes_first ? i % 4 : i / 8;
    const Int word = (group * group_bytes + lane * lane_bytes) / 4, bank = word % 32;
    depths[bank] += std::exchange(last_words[bank], word + 1) != word + 1;
  }
  return std::ranges::max(depths);
}

// The problem with each image as one row; with the whole batch as one, if its pixels are dense.
Spec as_rows(Spec spec) {
  if (!is_pointwise(spec)) return spec;
  const bool is_last = is_dense(spec, kX, Layout::kNhwc) && is_dense(spec, kY, Layout::kNhwc);
  const Int pixels = spec.in_pixels() * (is_last ? std::exchange(spec.batch, 1) : 1);
  spec.axes = {Axis{}, Axis{}, Axis{.in = pixels, .out = pixels}};
  for (const OperandIndex tensor : {kX, kY}) {
    strides_of(spec, tensor) = dense_strides(spec, tensor, is_last ? Layout::kNhwc : Layout::kNchw);
  }
  return spec;
}

class StreamPlan {
 public:
  static OperandIndex thin_of(const Spec& spec) { return spec.pass == Pass::kForward ? kX : kY; }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass == Pass::kBackwardWeights)
      return "the pass is the weight gradient; it must be another";
    if (spec.is_strict()) return "the type is strict fp32; it must be fp16, bf16 or TF32";
    const Axis& across = spec.axes[kWidth];
    const bool is_row = spec.pass == Pass::kForward && spec.axes[kDepth] == Axis{} &&
                        spec.axes[kHeight] == Axis{} && across.pad == 0 && across.pad_after() <= 0;
    if (!is_pointwise(spec) && !is_row)
      return "the layer must be 1x1, or 1-D, forward and not padded";
    if (Refusal refusal = require_view(spec, device, thin_of(spec), kMostTerms)) return refusal;
    if (const Int terms = sum_length(spec), weights = element_count(spec, kW);
        terms > kMostTerms || weights > kMostWeights) {
      return fmt::format("a sum has {} terms and the filter {} weights; the most are {} and {}",
                         terms, weights, kMostTerms, kMostWeights);
    }
    const auto are_dense = [&](Layout layout) {
      return is_dense(spec, kX, layout) && is_dense(spec, kY, layout);
    };
    if (!are_dense(Layout::kNchw) && !are_dense(Layout::kNhwc))
      return "x and y must be dense, both NCHW or both NHWC";
    if (spec.alignment < kFullAlignment) {
      return fmt::format("the pointers are aligned to {} bytes; they must be to 16",
                         spec.alignment);
    }
    const Epilogue& e = spec.epilogue;
    if (e.tensors_read() > 0 || e.tensors_written() > 1 || e.mask)
      return "the epilogue must read and write no other tensor like the result";
    return {};
  }

  static std::vector<Config> candidates(const Spec& spec, const DeviceInfo& device) {
    const View view = view_of(as_rows(spec), thin_of(spec));
    // SMs get unequal shares of DRAM's rate, which several waves of blocks even out. But each block
    // stages the filter.
    const double bytes = tensor_view(spec, kX).bytes() + tensor_view(spec, kY).bytes();
    const bool affords_waves =
        cost::memory_us(device, bytes) > 25 + element_count(spec, kW) / 160.0;
    std::vector<Config> configs;
    for (const int channels : {32, 64}) {
      if (round_up(view.wide.channels, channels) > round_up(view.wide.channels, 32)) continue;
      // Only planes can be shared out among blocks.
      const Int blocks = ceil_div(view.wide.channels, channels);
      for (Int parts = 1; parts <= (channels_last(view.wide) ? 1 : blocks); parts *= 2) {
        for (const int pixels : {32, 64, 128, 256, 512}) {
          configs.push_back({{"channels", channels}, {"pixels", pixels}, {"parts", parts}});
          if (affords_waves) configs.push_back(configs.back().with("waves", 4));
          if (static_cast<u32>(pixels) >= view.wide.width) break;
        }
      }
    }
    return configs;
  }

  StreamPlan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : spec_(spec),
        device_(device),
        view_(view_of(as_rows(spec), thin_of(spec))),
        size_(view_.element_bytes),
        channels_(config["channels"]) {
    const ImageParams &source = view_.thin, &result = view_.wide;
    const Axis& across = view_.across;
    const Int most = config["pixels"], sector = 32 / size_;
    const bool cuts_sectors = !channels_last(result) && result.width % sector != 0;
    const Int overlap = cuts_sectors && result.width > most ? sector : 0;
    const Int image_tiles = ceil_div(result.width - overlap, most - overlap);
    const Int advance = round_up(ceil_div(result.width - overlap, image_tiles), sector);
    const Int blocks = ceil_div(ceil_div(result.channels, channels_), config["parts"]);
    const Int steps = ceil_div(view_.window_elements() * size_, 32);
    pixels_ = round_up(advance + overlap, 32);
    grid_y_ = ceil_div(result.channels, blocks * channels_);
    params_ = {.source = lines_of(source, source.channels,
                                  (pixels_ - 1) * across.stride + across.window(), true),
               .result = lines_of(result, std::min<Int>(result.channels, blocks * channels_),
                                  pixels_, false),
               .source_elements = static_cast<u32>(element_count(spec, view_.thin_tensor)),
               .pixels = result.width,
               .tiles = static_cast<u32>(result.images * ceil_div(result.width - overlap, advance)),
               .image_tiles = make_divisor(ceil_div(result.width - overlap, advance)),
               .advance = static_cast<u32>(advance),
               .overlap = static_cast<u32>(overlap),
               .has_ragged_lines = Int{result.width} * interleaved(result) * size_ % 16 != 0,
               .stores_pairs = !channels_last(result) && result.width % 2 == 0,
               .channel_blocks = make_divisor(blocks),
               .taps = make_divisor(across.taps),
               .terms = static_cast<u32>(view_.window_elements()),
               .steps = make_divisor(steps),
               .origin = static_cast<i32>(view_.origin),
               .result_stride = static_cast<i32>(view_.wide_stride),
               .source_stride = static_cast<i32>(view_.thin_stride),
               .tap_stride = static_cast<i32>(view_.across_stride)};
    params_.tap_bytes = across.dilation * params_.source.pixel_bytes;
    params_.source.pixel_bytes *= across.stride;
    params_.source.pixel_stride *= across.stride;
    shared_bytes_ = 2 * Int{params_.source.bytes} + params_.result.bytes +
                    blocks * channels_ * (32 * steps + 8) + 64 * steps / size_;
    resident_ = cost::resident_blocks(
        device, {.shared_bytes = shared_bytes_, .most = channels_ > 32 ? 2 : 3});
    const Int room = std::max<Int>(resident_ * device.sm_count / grid_y_, 1);
    grid_x_ = std::min<Int>(room * config.value_or("waves", 1), params_.tiles);
  }

  bool fits() const { return resident_ > 0 && params_.source.bytes <= kMostStageBytes; }

  double us() const {
    const Lines &source = params_.source, &result = params_.result;
    const double gathers = (size_ == 2 && !reads_pairs() ? 16 : 8) * turns(source, true);
    const double job =
        params_.steps.value * (kGatherClocks * gathers + kFragmentClocks * channels_ / 16) +
        channels_ *
            (kStagingClocks * turns(result, false) * (params_.stores_pairs ? kPairedShare : 1.0) +
             kEpilogueClocks * !spec_.epilogue.is_identity());
    const Int jobs = pixels_ / 32 * params_.channel_blocks.value;
    const double moves = kCopyClocks * source.count * source.vectors.value +
                         kWriteClocks * result.count * result.vectors.value;
    const Int blocks = cost::blocks_per_sm(device_, grid_x_ * grid_y_);
    const Int together = std::min(blocks, resident_), waves = ceil_div(blocks, resident_);
    const Int rounds = waves * ceil_div(params_.tiles, grid_x_);
    const double busy = together * (jobs * job + moves + kTileClocks);
    const double alone = kLoneTileClocks + kLoneJobPrice * ceil_div(jobs, kWarps) * job + moves;
    const double weights =
        32.0 / size_ * params_.steps.value * channels_ * params_.channel_blocks.value;
    const auto bytes = [&](const Lines& lines, OperandIndex tensor) {
      const double run = lines.kind == kLineIsPlane ? 16.0 * lines.vectors.value : lines.bytes;
      return tensor_view(spec_, tensor).bytes() * (1 + kShortLineBytes / run);
    };
    const double memory_us =
        kStreamMemoryPrice * cost::memory_us(device_, bytes(result, view_.wide_tensor) +
                                                          bytes(source, view_.thin_tensor) *
                                                              (1 + kRereadPrice * (grid_y_ - 1)));
    const double clocks_per_us = cost::clocks_per_us(device_);
    return kStreamLaunchUs + kWaveUs * (waves - 1) +
           blocks * kWeightClocks * weights / clocks_per_us +
           cost::overlapped(memory_us * (1 + kUnevenShare / waves), rounds * busy / clocks_per_us,
                            rounds * alone / clocks_per_us);
  }

  Recipe recipe() const {
    StreamParams params = params_;
    params.source_prefetch = plan_prefetch(spec_, view_.thin_tensor, device_, grid_x_);
    params.filter_prefetch = plan_prefetch(spec_, kW, device_, grid_x_);
    Launch launch = launch_of(spec_, "stream", {grid_x_, grid_y_, 1}, kStreamThreads, shared_bytes_,
                              {struct_define("SHAPE", StreamShape{channels_, reads_pairs()})});
    launch.arguments = {operand_argument(spec_, view_.thin_tensor),
                        operand_argument(spec_, kW),
                        operand_argument(spec_, view_.wide_tensor),
                        {"params", Value(params)}};
    add_epilogue(launch, spec_.epilogue);
    return {.launches = {launch}, .arithmetic = {.truncates = true}};
  }

 private:
  bool reads_pairs() const {
    return size_ == 2 && channels_last(view_.thin) && view_.thin.channels % 2 == 0 &&
           view_.across.taps == 1;
  }

  // Of shared memory, for a warp's load of terms or its store of sums.
  int turns(const Lines& lines, bool is_source) const {
    if (!is_source) return turns_of(lines.channel_bytes, 2 * Int{lines.pixel_bytes});
    const Int term_bytes = view_.across.taps > 1 ? params_.tap_bytes : lines.channel_bytes;
    return turns_of(lines.pixel_bytes, 4 / size_ * term_bytes);
  }

  Lines lines_of(const ImageParams& image, Int channels, Int pixels, bool is_source) const {
    const Int shared = interleaved(image), row_bytes = shared * size_;
    // Pixels of whole vectors are spaced out, or they would meet in the banks.
    const LineKind kind = !channels_last(image) ? kLineIsPlane
                          : row_bytes % 32 == 0 ? kLineIsPixel
                                                : kLineIsTile;
    const Int count = kind == kLineIsPlane ? channels : kind == kLineIsPixel ? pixels : 1;
    const Int stride = kind == kLineIsPlane ? image.width : kind == kLineIsPixel ? shared : 0;
    const bool is_aligned =
        image.width * row_bytes % 16 == 0 || (kind == kLineIsTile && image.images == 1);
    const Int vectors = ceil_div(
        kind == kLineIsPixel ? row_bytes : pixels * row_bytes + (is_aligned ? 0 : 16 - size_), 16);
    const auto with_gap = [&](Int gap) {
      const Int pitch = 16 * (vectors + gap) + stride * size_ % 16;
      return Lines{
          .kind = kind,
          .count = static_cast<u32>(count),
          .vectors = make_divisor(vectors),
          .channels = image.channels,
          .image_stride = static_cast<u32>(image.image_stride),
          .pixel_stride = static_cast<u32>(shared),
          .line_stride = static_cast<u32>(stride),
          .pixel_bytes = static_cast<u32>(kind == kLineIsPixel ? pitch : row_bytes),
          .channel_bytes = static_cast<u32>(kind == kLineIsPlane ? pitch : size_),
          .line_bytes = static_cast<u32>(pitch),
          .bytes = static_cast<u32>(std::min(round_up(count * pitch + 16, 128), Int{1} << 30))};
    };
    Lines best = with_gap(0);
    for (Int gap = 1; gap < 8 && count > 1 && turns(best, is_source) > 1; ++gap) {
      if (turns(with_gap(gap), is_source) < turns(best, is_source)) best = with_gap(gap);
    }
    return best;
  }

  const Spec& spec_;
  const DeviceInfo& device_;
  View view_;
  int size_, channels_;
  StreamParams params_{};
  Int pixels_ = 0, shared_bytes_ = 0, resident_ = 0, grid_x_ = 0, grid_y_ = 0;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_stream_solver() {
  static const PlannerSolver<ConvProblem, few_channels::Planner<few_channels::StreamPlan>> kSolver(
      {"few_channels_stream", 1069, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
