// A pointwise pass with a prologue, on kernels/prologue.cu.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "ops/conv/prologue/problem.hpp"
#include "ops/conv/solvers/hopper/image_pass.hpp"

namespace warpsmith::conv {
namespace hopper {
namespace {

constexpr std::array<Tiling, 12> kTilings{{{2, 1, 256},
                                           {2, 1, 160},
                                           {3, 1, 128},
                                           {2, 1, 128},
                                           {1, 1, 128, 2},
                                           {2, 1, 96},
                                           {3, 1, 64},
                                           {2, 1, 64},
                                           {1, 1, 64, 2},
                                           {3, 1, 32},
                                           {2, 1, 32},
                                           {1, 1, 32, 2}}};

class PointwisePrologue {
 public:
  static Refusal refusal(const PrologueProblem& problem, const DeviceInfo& device) {
    const Spec& spec = problem.pass().spec();
    if (Refusal refusal = refuse_image_pass(spec, device)) return refusal;
    if (spec.dtype == DataType::kFp32) return "the type is fp32; it must have 16 bits";
    if (!is_pointwise(spec) || spec.groups > 1) {
      return "the filter must be 1x1, with one group, unit strides and no padding";
    }
    if (const View made = problem.made(); made.shape[1] % 8 != 0 || !made.has_rows()) {
      return fmt::format("the input has {} channels; its rows must be aligned pieces of 16 bytes",
                         made.shape[1]);
    }
    return {};
  }

  PointwisePrologue(const PrologueProblem& problem, const DeviceInfo& device)
      : prologue_(problem.prologue()), device_(device), pass_(problem.pass().spec()) {
    pass_.prologue_tensors = mm::tensors_read(prologue_);
    pass_.prepare_filter(repacker_);
  }

  // Each column of tiles makes the input anew, so narrow tiles are only for narrow results.
  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (const Tiling& tiling : kTilings) {
      const bool is_narrow = tiling.columns < 128 && pass_.columns > tiling.columns;
      if (is_narrow || tiling.columns >= 2 * round_up(pass_.columns, 32)) continue;
      launch_for(tiling.config()).add_configs(configs, tiling.config());
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const ImageLaunch launch = launch_for(config);
    const Tiling& tiling = launch.tiling();
    const double making = cost::kPrologueClocksPerElement * tiling.rows() * 64;
    const double steps =
        ceil_div(pass_.depth, 64) *
        (1 + making / tiling.fed_step_clocks(tiling.rows() + tiling.columns, true));
    const double in_flight = static_cast<double>(stages(tiling) - 1) * tiling.blocks_per_sm *
                             tiling.rows() * 128 * pass_.prologue_tensors;
    const double bytes = static_cast<double>(pass_.source.bytes()) * pass_.prologue_tensors;
    const double memory_us =
        launch.memory_us() + bytes / cost::kWriteShare / device_.memory_bytes_per_us;
    return repacker_.estimate_us(device_) +
           launch.estimate_us(
               steps, memory_us * cost::pipelined(1, cost::kPrologueInFlightBytes / in_flight / 2));
  }

  Recipe build(const Config& config) const {
    const ImageLaunch image = launch_for(config);
    const Tiling& tiling = image.tiling();
    const auto map_of = [&](int operand) {
      View view = pass_.source;
      view.buffer = {operand};
      return rows_map(view, 128, tiling.rows());
    };
    const View lines{{mm::kPrologueCoefficients},
                     DataType::kFp32,
                     kFullAlignment,
                     {1, prologue_.scales_addend ? 4 : 3, 1, 1, pass_.depth},
                     {0, pass_.depth, {0, 0, 1}}};
    TensorMapRef coefficients = planes_map(lines, 256, 4);
    coefficients.desc.element = TensorMapDesc::Element::kFp32;
    coefficients.desc.swizzle_bytes = 0;

    Launch launch =
        tiling.launch("ops/conv/solvers/hopper/kernels/prologue.cu", pass_.spec.dtype, device_);
    launch.kernel.defines.emplace_back("SPATIAL", spatial_rank(pass_.spec));
    launch.arguments = {
        {"input", map_of(mm::kPrologueInput)},
        {"addend", map_of(prologue_.addend ? mm::kPrologueAddend : mm::kPrologueInput)},
        {"coefficients", coefficients}};
    mm::add_prologue(launch, prologue_, pass_.source);
    Recipe recipe = repacker_.recipe();
    image.append(recipe, std::move(launch), Value(image.params()));
    return recipe;
  }

 private:
  ImageLaunch launch_for(const Config& config) const {
    return {pass_, device_, config, {}, ImageLaunch::Source::kRows};
  }
  std::int64_t stages(const Tiling& tiling) const {
    return tiling.room(device_) / tiling.stage_bytes();
  }

  Prologue prologue_;
  const DeviceInfo& device_;
  ImagePass pass_;
  Repacker repacker_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_prologue_solver() {
  static const PlannerSolver<PrologueProblem, hopper::PointwisePrologue> kSolver(
      {"hopper_prologue", 1029, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
