// A pointwise pass with a prologue, on kernels/prologue.cu, and with the weight gradient as well on
// kernels/both_gradients.cu.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "ops/conv/both_gradients/problem.hpp"
#include "ops/conv/solvers/hopper/image_pass.hpp"
#include "ops/conv/split_sum.hpp"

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
    if (!problem.prologue().writes) return "the prologue must write what it makes";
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

  // Each column of tiles makes the input anew, so a narrow tile must take the whole result.
  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    for (const Tiling& tiling : kTilings) {
      const bool is_exact = tiling.columns == round_up(pass_.columns, 32);
      if (!is_exact && (tiling.columns % 128 != 0 || 2 * pass_.columns <= tiling.columns)) continue;
      launch_for(tiling.config()).add_configs(configs, tiling.config());
    }
    return configs;
  }

  // A stage is held while what it made is written, so a short ring starves the loads.
  double estimate_us(const Config& config) const {
    const ImageLaunch launch = launch_for(config);
    const Tiling& tiling = launch.tiling();
    const double in_flight = static_cast<double>(stages(tiling) - 1) * tiling.blocks_per_sm *
                             tiling.rows() * 128 * pass_.prologue_tensors;
    return estimate_us(launch, pass_.source.bytes() * pass_.prologue_tensors,
                       cost::pipelined(1, cost::kPrologueInFlightBytes / in_flight / 2));
  }

  Recipe build(const Config& config) const {
    const ImageLaunch image = launch_for(config);
    Recipe recipe = repacker_.recipe();
    image.append(recipe, start_launch("prologue", image.tiling()), Value(image.params()));
    return recipe;
  }

 protected:
  // With so many bytes more than the pass alone would move, and memory slower by `slowdown`.
  double estimate_us(const ImageLaunch& launch, std::int64_t bytes, double slowdown = 1) const {
    const Tiling& tiling = launch.tiling();
    const double making = cost::kPrologueClocksPerElement * tiling.rows() * 64;
    const double steps =
        ceil_div(pass_.depth, 64) *
        (1 + making / tiling.fed_step_clocks(tiling.rows() + tiling.columns, true));
    const double memory_us =
        launch.memory_us() + bytes / cost::kWriteShare / device_.memory_bytes_per_us;
    return repacker_.estimate_us(device_) + launch.estimate_us(steps, {memory_us * slowdown});
  }

  // With the arguments up to PROLOGUE_PARAMETERS.
  Launch start_launch(std::string_view kernel, const Tiling& tiling) const {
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

    Launch launch = tiling.launch(fmt::format("ops/conv/solvers/hopper/kernels/{}.cu", kernel),
                                  pass_.spec.dtype, device_);
    launch.kernel.defines.emplace_back("SPATIAL", spatial_rank(pass_.spec));
    launch.arguments = {
        {"input", map_of(mm::kPrologueInput)},
        {"addend", map_of(prologue_.addend ? mm::kPrologueAddend : mm::kPrologueInput)},
        {"coefficients", coefficients}};
    mm::add_prologue(launch, prologue_, pass_.source);
    return launch;
  }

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

class BothGradients : PointwisePrologue {
 public:
  static Refusal refusal(const BothGradientsProblem& problem, const DeviceInfo& device) {
    constexpr std::int64_t kMostChannels = 64, kMostWeights = 384 * 64;
    if (Refusal refusal = PointwisePrologue::refusal(problem.data(), device)) return refusal;
    if (problem.x_from_saved()) return "x must be given, and not made from the saved tensor";
    const Spec& spec = problem.weights().spec();
    if (spec.c % 8 != 0 || !tensor_view(spec, kX).has_rows()) {
      return fmt::format("x has {} channels; its rows must be aligned pieces of 16 bytes", spec.c);
    }
    if (spec.c > kMostChannels || round_up(spec.k, 128) * round_up(spec.c, 32) > kMostWeights) {
      return fmt::format("dw is {}x{}; registers hold at most 384x64 or 768x32", spec.k, spec.c);
    }
    return {};
  }

  BothGradients(const BothGradientsProblem& problem, const DeviceInfo& device)
      : PointwisePrologue(problem.data(), device), weights_(problem.weights().spec()) {
    pass_.holds_x = true;
  }

  std::vector<Config> candidates() const {
    std::vector<Config> configs;
    const int columns = static_cast<int>(round_up(weights_.c, 32));
    for (const Tiling& tiling : {Tiling{3, 1, columns}, Tiling{2, 1, columns}}) {
      const std::int64_t registers = ceil_div(steps(), tiling.consumers) * columns / 2;
      if (registers > (tiling.consumers == 3 ? 32 : 96)) continue;
      launch_for(tiling.config()).add_configs(configs, tiling.config());
    }
    return configs;
  }

  double estimate_us(const Config& config) const {
    const std::int64_t bytes =
        pass_.source.bytes() * (pass_.prologue_tensors - 1) + pass_.result.bytes();
    const ImageLaunch launch = launch_for(config);
    return PointwisePrologue::estimate_us(launch, bytes) +
           cost::clocks_to_us(device_, launch.tiles_per_sm() * steps() * cost::kWeightStepClocks) +
           split_sum_us(weights_, device_, launch.wave());
  }

  Recipe build(const Config& config) const {
    const ImageLaunch image = launch_for(config);
    const Tiling& tiling = image.tiling();
    View x = tensor_view(weights_, kX);
    x.buffer = {BothGradientsProblem::kInput};
    Recipe recipe = repacker_.recipe();
    const BufferRef partials = reserve_partials(recipe, weights_, image.wave());
    Launch launch = start_launch("both_gradients", tiling);
    launch.kernel.defines.emplace_back("WEIGHT_STEPS", steps());
    launch.arguments.push_back({"x", rows_map(x, tiling.column_atom_bytes(), tiling.rows())});
    launch.arguments.push_back({"dw_partials", partials});
    image.append(recipe, std::move(launch), Value(image.params()));
    mm::append_split_sum(recipe,
                         {{BothGradientsProblem::kWeightGradient},
                          tensor_view(weights_, kW).dtype,
                          weights_.alignment,
                          result_dims(weights_, /*channels_last=*/true)},
                         partials, image.wave());
    recipe.workspace_bytes = std::max(recipe.workspace_bytes, pass_.source.bytes());
    recipe.arithmetic.longest_sum =
        std::max(weights_.k, ceil_div(image.tiles(), image.wave()) * tiling.rows());
    return recipe;
  }

 private:
  std::int64_t steps() const { return ceil_div(weights_.k, 64); }

  const Spec& weights_;
};

}  // namespace
}  // namespace hopper

const Solver& hopper_both_gradients_solver() {
  static const PlannerSolver<BothGradientsProblem, hopper::BothGradients> kSolver(
      {"hopper_both_gradients", 1032, Family::kImplicitGemm});
  return kSolver;
}

const Solver& hopper_prologue_solver() {
  static const PlannerSolver<PrologueProblem, hopper::PointwisePrologue> kSolver(
      {"hopper_prologue", 1029, Family::kImplicitGemm});
  return kSolver;
}

}  // namespace warpsmith::conv
