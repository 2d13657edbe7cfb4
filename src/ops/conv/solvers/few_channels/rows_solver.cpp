// The forward pass and the data gradient of narrow 1x1 layers whose pixels are whole vectors.
#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/solvers/few_channels/rows_params.h"
#include "ops/conv/solvers/few_channels/solver.hpp"

namespace warpsmith::conv {
namespace few_channels {
namespace {

using Int = std::int64_t;

constexpr Int kMostTerms = 512, kMostWeights = 1 << 15;

// In clocks of an SM, and of a warp that has it to itself.
const Fitted kProductClocks{1.03};   // For each mma.sync.
const Fitted kMatricesClocks{2.18};  // For each ldmatrix.
const Fitted kCopyClocks{7.04};      // For each 512 bytes.
const Fitted kWriteClocks{11.2};
const Fitted kEpilogueClocks{5};
const Fitted kLoneProductClocks{11.2};
const Fitted kLoneStepClocks{26.7};
const Fitted kLoneCopyClocks{19.3};
const Fitted kLoneWriteClocks{54.7};
const Fitted kWaitClocks{1540};
const Fitted kFilterBytesPerClock{13.3};
const Fitted kBlockClocks{77.5};
const Fitted kRowsLaunchUs{1.6};
// Of DRAM's time.
const Fitted kReadPrice{1.11};
const Fitted kWritePrice{1.09};
const Fitted kCachedWritePrice{0.922};
const Fitted kRereadPrice{0.244};
const Fitted kCutRowBytes{7.48};
const Fitted kCutSectorBytes{107};  // Where two blocks write parts of one.
const Fitted kExposedShare{0.378};  // Of a tile's time, before and after the memory is busy.

StagedRows staged(Int rows, Int elements, Int padded_elements, Int stride) {
  const Int pitch = 16 * (padded_elements / 8 | 1);
  return {make_divisor(elements / 8), static_cast<u32>(stride / 8), static_cast<u32>(pitch),
          static_cast<u32>(rows * pitch)};
}

class RowsPlan {
 public:
  static OperandIndex thin_of(const Spec& spec) { return spec.pass == Pass::kForward ? kX : kY; }

  static Refusal refusal(const Spec& spec, const DeviceInfo& device) {
    if (spec.pass == Pass::kBackwardWeights)
      return "the pass is the weight gradient; it must be another";
    if (spec.dtype == DataType::kFp32) return "the type is fp32; it must be fp16 or bf16";
    if (!is_pointwise(spec)) return "the filter must be 1x1, with unit strides and no padding";
    if (Refusal refusal = require_thin(spec, device, thin_of(spec), kMostTerms)) return refusal;
    if (const Int weights = element_count(spec, kW); weights > kMostWeights)
      return fmt::format("the filter has {} weights; the most is {}", weights, kMostWeights);
    const auto has_rows = [&](OperandIndex tensor) { return tensor_view(spec, tensor).has_rows(); };
    if (spec.c % 8 != 0 || spec.k % 8 != 0 || !has_rows(kX) || !has_rows(kW) || !has_rows(kY)) {
      return "each tensor must have its channels last, in aligned multiples of 8, and its pixels "
             "evenly spaced";
    }
    const Epilogue& e = spec.epilogue;
    if (e.tensors_read() > 0 || e.tensors_written() > 1 || e.mask || e.fp32_result)
      return "the epilogue must read and write no other tensor like the result, and keep its type";
    return {};
  }

  static std::vector<Config> candidates(const Spec& spec, const DeviceInfo&) {
    const Int all = spec.pass == Pass::kForward ? spec.k : spec.c;
    std::vector<Config> configs;
    for (Int parts = 1; parts == 1 || (parts <= 8 && all >= 64 * parts); parts *= 2) {
      // Padding costs products, and each further pass reads the source again.
      const Int own = ceil_div(all, parts);
      const int channels = std::ranges::min(
          {16, 32, 48, 64, 80}, {}, [&](int width) { return ceil_div(own, width) * (width + 12); });
      for (const int pixels : {16, 32}) {
        for (const int warps : {4, 8, 12, kMostRowsWarps}) {
          for (const int stages : {1, 2}) {
            configs.push_back({{"pixels", pixels},
                               {"channels", channels},
                               {"parts", parts},
                               {"warps", warps},
                               {"stages", stages}});
          }
        }
      }
    }
    return configs;
  }

  RowsPlan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : spec_(spec),
        device_(device),
        shape_{static_cast<int>(config["pixels"]), static_cast<int>(config["channels"]),
               spec.pass != Pass::kForward} {
    const auto stride = [&](OperandIndex tensor) {
      return tensor_view(spec, tensor).row_stride().value();
    };
    const Int depth = shape_.transposes ? spec.k : spec.c,
              all = shape_.transposes ? spec.c : spec.k;
    const Int own = round_up(ceil_div(all, config["parts"]), shape_.channels);
    params_ = {.source = staged(shape_.pixels, depth, depth, stride(thin_of(spec))),
               .filter = shape_.transposes ? staged(depth, own, own, stride(kW))
                                           : staged(own, depth, depth, stride(kW)),
               .result = staged(shape_.pixels, std::min(own, all), own, stride(spec.result())),
               .pixels = static_cast<u32>(spec.batch * spec.in_pixels()),
               .depth = static_cast<u32>(depth),
               .channels = static_cast<u32>(all),
               .block_channels = static_cast<u32>(own),
               .warps = static_cast<u32>(config["warps"]),
               .stages = static_cast<u32>(config["stages"])};
    shared_bytes_ =
        params_.filter.bytes + 8 * own +
        Int{params_.warps} * (params_.stages * params_.source.bytes + params_.result.bytes);
    resident_ = cost::resident_blocks(
        device, {.shared_bytes = shared_bytes_,
                 .threads = 32 * Int{params_.warps},
                 .registers = shape_.pixels * shape_.channels > 1024 ? 128 : 64});
    tiles_ = ceil_div(params_.pixels, shape_.pixels);
    grid_y_ = ceil_div(all, own);
    const Int wave = std::max<Int>(device.sm_count / grid_y_, 1);
    grid_x_ = std::min({std::max<Int>(resident_ * device.sm_count / grid_y_, 1),
                        round_up(ceil_div(tiles_, params_.warps), wave), tiles_});
  }

  // A second stage is of use only to a warp with a second tile.
  bool fits() const { return resident_ > 0 && (params_.stages == 1 || rounds() > 1); }

  double us() const {
    const double steps = params_.depth / 16.0 * params_.block_channels / shape_.channels;
    const double products = steps * shape_.pixels * shape_.channels / 128;
    const double copies = shape_.pixels * params_.depth / 256.0;
    const double writes = shape_.pixels * params_.block_channels / 256.0;
    const double tile = kProductClocks * products +
                        kMatricesClocks * steps * (shape_.pixels + shape_.channels) / 16 +
                        kCopyClocks * copies +
                        (kWriteClocks + kEpilogueClocks * !spec_.epilogue.is_identity()) * writes;
    const double lone = kLoneProductClocks * products + kLoneStepClocks * steps +
                        kLoneCopyClocks * copies + kLoneWriteClocks * writes;
    const Int together = cost::blocks_per_sm(device_, grid_x_ * grid_y_);
    const double busy = tile * together * ceil_div(tiles_, grid_x_);
    const double serial = rounds() * lone + (rounds() - 1) * kWaitClocks / params_.stages;
    const double read = 2.0 * params_.pixels * params_.depth;
    const double written = 2.0 * params_.pixels * params_.channels;
    const double cached = std::min(written, 0.5 * device_.l2_bytes);
    const double memory_us = cost::memory_us(
        device_, read * (kReadPrice + kRereadPrice * (grid_y_ - 1)) + cached * kCachedWritePrice +
                     (written - cached) * kWritePrice +
                     (kCutRowBytes + kCutSectorBytes * (params_.channels % 16 != 0)) *
                         params_.pixels * (grid_y_ - 1));
    const double set_up = together * (kBlockClocks + params_.filter.bytes / kFilterBytesPerClock);
    const double clocks_per_us = cost::clocks_per_us(device_);
    return kRowsLaunchUs + (set_up + kExposedShare * lone) / clocks_per_us +
           cost::overlapped(memory_us, busy / clocks_per_us, serial / clocks_per_us);
  }

  Recipe recipe() const {
    RowsParams params = params_;
    params.source_prefetch = plan_prefetch(spec_, thin_of(spec_), device_, grid_x_);
    params.filter_prefetch = plan_prefetch(spec_, kW, device_, grid_x_);
    Launch launch = launch_of(spec_, "rows", {grid_x_, grid_y_, 1}, 32 * params.warps,
                              shared_bytes_, {struct_define("SHAPE", shape_)});
    launch.arguments = {operand_argument(spec_, thin_of(spec_)),
                        operand_argument(spec_, kW),
                        operand_argument(spec_, spec_.result()),
                        {"params", Value(params)}};
    add_epilogue(launch, spec_.epilogue);
    return {.launches = {launch}, .arithmetic = {.truncates = true}};
  }

 private:
  Int rounds() const { return ceil_div(tiles_, grid_x_ * params_.warps); }

  const Spec& spec_;
  const DeviceInfo& device_;
  RowsShape shape_;
  RowsParams params_{};
  Int shared_bytes_ = 0, resident_ = 0, tiles_ = 0, grid_x_ = 0, grid_y_ = 0;
};

}  // namespace
}  // namespace few_channels

const Solver& few_channels_rows_solver() {
  static const PlannerSolver<ConvProblem, few_channels::Planner<few_channels::RowsPlan>> kSolver(
      {"few_channels_rows", 1075, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
