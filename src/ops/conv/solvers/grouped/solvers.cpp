// Depthwise and grouped convolution in NCHW and NHWC, all three passes; params.h has the scheme.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "matmul/mma/engine.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/solvers/grouped/search.hpp"
#include "ops/conv/solvers/grouped/subject.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace grouped {
namespace {

static_assert(std::has_unique_object_representations_v<Params>, "padding would enter fingerprints");

// Against other solvers. Unlike those of cost.cpp, these do not steer the search.
const Fitted kBandedPrice{1.18};
const Fitted kMmaPrice{1.09};
const Fitted kDepthwisePrice{1.12};
const Fitted kBothGradientsPrice{1.3};
const Fitted kPointwisePrice{1.36};
const Fitted kFfmaPrice{1.17};

TensorShape shape_of(const Images& images, const Access& access, int chunk_bytes) {
  TensorShape shape{static_cast<int>(images.width), access.vector, chunk_bytes, access.down,
                    access.across};
  shape.down.beyond = 0;  // Only the host needs it.
  return shape;
}

KernelSpec kernel_of(const Spec& spec, const Geometry& geometry, const Tiles& tiles,
                     const BlockPlan& plan) {
  const std::string name = geometry.weight_gradient ? "weights" : "data";
  // Not knowing the chunks costs registers, and is worth it only where it saves compiling.
  const u32 source_chunk = plan.source.box.chunk_bytes, result_chunk = plan.result.box.chunk_bytes;
  const bool knows_chunks = geometry.channels_last || !geometry.size_may_vary() ||
                            std::min(source_chunk, result_chunk) == 16;
  const Shape shape{
      .channels_last = geometry.channels_last,
      .volume = geometry.volume,
      .planes = tiles.planes,
      .rows = tiles.rows,
      .columns = tiles.columns,
      .tile_channels = tiles.shape.channels,
      .pack = tiles.pack,
      .filter_rows = geometry.rows.taps,
      .resident_threads = tiles.resident_threads(),
      .with_dw = geometry.with_dw,
      .source = shape_of(geometry.source, tiles.source, knows_chunks ? source_chunk : 0),
      .result = shape_of(geometry.result, tiles.result, knows_chunks ? result_chunk : 0)};
  return {"ops/conv/solvers/grouped/" + name + ".cu",
          "grouped_" + name,
          {element_define(spec.dtype),
           {"ENGINE", static_cast<int>(tiles.shape.engine)},
           struct_define("SHAPE", shape),
           mm::statistics_define(geometry.epilogue)}};
}

// The images that the first wave of blocks starts with, which lie at the tensor's beginning.
mm::L2Prefetch prefetch_images(const Spec& spec, const Images& images, Int count, Int blocks,
                               const DeviceInfo& device) {
  const Int span = (std::min(count, spec.batch) - 1) * images.stride[kImage] + images.image_span();
  const Int bytes = std::min(span * size_of(spec.dtype), device.l2_bytes / 4);
  return mm::plan_prefetch(count > 0 ? bytes : 0, spec.alignment, device, blocks);
}

Params params_of(const Spec& spec, const Geometry& geometry, const Tiles& tiles,
                 const BlockPlan& plan, const DeviceInfo& device) {
  const Int first_wave = resident_blocks(tiles, plan, device) * device.sm_count;
  const Int splits = std::min(plan.shape.splits, first_wave * plan.blocks[kImage] / plan.grid());
  const Int images = splits * plan.shape.images;
  Params params = plan.params;
  params.prefetches[0] = prefetch_images(spec, geometry.source, images, plan.grid(), device);
  params.prefetches[1] = geometry.weight_gradient
                             ? prefetch_images(spec, geometry.result, images, plan.grid(), device)
                             : plan_prefetch(spec, kW, device, plan.grid());
  return params;
}

Recipe recipe_of(const Subject& subject, const Geometry& geometry, const Tiles& tiles,
                 const BlockPlan& plan, const DeviceInfo& device) {
  Launch launch{.kernel = kernel_of(subject.spec, geometry, tiles, plan),
                .shape = {.grid = {static_cast<u32>(plan.grid())},
                          .block = {static_cast<u32>(plan.threads)},
                          .shared_bytes = static_cast<u32>(plan.shared_bytes),
                          .starts_early = true}};
  const Int products = plan.steps_of_block() * plan.tiles_of_worker() * tiles.warp_workers *
                       tiles.shape.rows * tiles.shape.columns;
  Recipe recipe = subject.recipe(std::move(launch),
                                 Value(params_of(subject.spec, geometry, tiles, plan, device)),
                                 {plan.sum_splits(), plan.params.writes_partials != 0, products});
  recipe.arithmetic.truncates = tiles.shape.engine != Engine::kFfma;
  return recipe;
}

Refusal require_mma_widths(const Geometry& geometry) {
  if (!geometry.tensor_cores) return "the type is strict fp32; it must be fp16, bf16 or TF32";
  const Int sources = geometry.source.width, results = geometry.result.width;
  const Int unit = geometry.weight_gradient ? 2 : 8;
  const bool packs = sources == 4 && results == 4 && geometry.element_bytes == 2;
  if (packs || (sources % unit == 0 && results % unit == 0)) return std::nullopt;
  return fmt::format("a group takes {} channels to {}; both must be {}", sources, results,
                     geometry.weight_gradient ? "even" : "multiples of 8, or 4 in a 16-bit type");
}

Refusal require_grouped(const Geometry& geometry) {
  if (geometry.depthwise())
    return "a group takes one channel to one: the depthwise solvers do that";
  if (geometry.element_bytes == 2 && geometry.taps() <= 9 && geometry.source.width >= 4 &&
      !require_mma_widths(geometry)) {
    return "grouped_mma takes these 16-bit groups, and is always faster";
  }
  return std::nullopt;
}

Refusal require_bands(const Geometry& geometry) {
  // In NHWC the operands must be shuffled, which 3 taps do not repay.
  const int fewest_taps = geometry.channels_last ? 4 : 3;
  if (Refusal refusal = require_depthwise(geometry)) return refusal;
  if (geometry.element_bytes != 2) return "the type is fp32; it must be fp16 or bf16";
  const Slide& columns = geometry.columns;
  if (columns.stride * columns.spread != 1) {
    return fmt::format("the stride along the width is {}; it must be 1",
                       columns.stride * columns.spread);
  }
  if (columns.taps >= fewest_taps) return std::nullopt;
  return fmt::format("the filter is {} taps wide; it must be at least {}", columns.taps,
                     fewest_taps);
}

Refusal require_fusible(const Geometry& geometry) {
  constexpr int kMostTaps = 25;
  if (!geometry.prologue) return std::nullopt;
  if (!geometry.channels_last) return "x and y must have their channels last";
  if (geometry.with_dw != kNoDw && (geometry.volume || geometry.taps() > kMostTaps)) {
    return fmt::format("the filter has {} taps; for both gradients it must be 2-D, with at most {}",
                       geometry.taps(), kMostTaps);
  }
  return std::nullopt;
}

class Planner {
 public:
  using Requirement = Refusal (*)(const Geometry&);

  static Refusal refusal(const Subject& subject, const DeviceInfo& device, Engine engine,
                         Requirement requirement) {
    if (device.compute_capability < 80) return "it needs an NVIDIA GPU of sm_80 or later";
    if (Refusal refusal = refuse_geometry(subject.spec)) return refusal;
    const Geometry geometry = subject.geometry();
    if (Refusal refusal = requirement(geometry)) return refusal;
    if (Refusal refusal = require_fusible(geometry)) return refusal;
    if (can_run(geometry, engine, device)) return std::nullopt;
    return fmt::format(
        "a group's {} x {} x {} weights and their window must fit a block's registers and shared "
        "memory",
        geometry.result.width, geometry.source.width, geometry.taps());
  }

  Planner(const Subject& subject, const DeviceInfo& device, Engine engine,
          Requirement /*requirement*/)
      : subject_(subject), device_(device), engine_(engine), geometry_(subject.geometry()) {}

  std::vector<Config> configs() const { return search(geometry_, engine_, device_); }
  bool accepts(const Config& config) const { return can_run(geometry_, engine_, device_, config); }

  double estimate_us(const Config& config) const {
    const Tiles tiles(geometry_, tile_of(engine_, config));
    const BlockPlan plan(geometry_, tiles, block_of(config), BlockPlan::kExact);
    const double price = engine_ == Engine::kBanded   ? kBandedPrice
                         : engine_ == Engine::kMma    ? kMmaPrice
                         : geometry_.with_dw != kNoDw ? kBothGradientsPrice
                         : geometry_.depthwise()      ? kDepthwisePrice
                         : geometry_.taps() == 1      ? kPointwisePrice
                                                      : kFfmaPrice;
    return price * grouped::estimate_us(geometry_, tiles, plan, device_);
  }

  Recipe build(const Config& config) const {
    const Tiles tiles(geometry_, tile_of(engine_, config));
    const BlockPlan plan(geometry_, tiles, block_of(config), BlockPlan::kExact);
    return recipe_of(subject_, geometry_, tiles, plan, device_);
  }

 private:
  Subject subject_;
  const DeviceInfo& device_;
  Engine engine_;
  Geometry geometry_;
};

template <class P>
using SlidingSolver = PlannerSolver<P, Planner, Engine, Planner::Requirement>;

}  // namespace
}  // namespace grouped

const Solver& depthwise_ffma_solver() {
  static const grouped::SlidingSolver<ConvProblem> kSolver(
      {"depthwise_ffma", 1040, Family::kDirect}, grouped::Engine::kFfma,
      grouped::require_depthwise);
  return kSolver;
}

const Solver& grouped_ffma_solver() {
  static const grouped::SlidingSolver<ConvProblem> kSolver(
      {"grouped_ffma", 1041, Family::kDirect}, grouped::Engine::kFfma, grouped::require_grouped);
  return kSolver;
}

const Solver& grouped_mma_solver() {
  static const grouped::SlidingSolver<ConvProblem> kSolver(
      {"grouped_mma", 1042, Family::kDirect}, grouped::Engine::kMma, grouped::require_mma_widths);
  return kSolver;
}

const Solver& depthwise_banded_solver() {
  static const grouped::SlidingSolver<ConvProblem> kSolver(
      {"depthwise_banded", 1043, Family::kDirect}, grouped::Engine::kBanded,
      grouped::require_bands);
  return kSolver;
}

const Solver& depthwise_strips_prologue_solver();

std::vector<const Solver*> grouped_prologue_solvers() {
  using namespace grouped;
  static const SlidingSolver<PrologueProblem> kDepthwise(
      {"depthwise_prologue", 1045, Family::kDirect}, Engine::kFfma, require_depthwise);
  static const SlidingSolver<PrologueProblem> kFfma(
      {"grouped_ffma_prologue", 1047, Family::kDirect}, Engine::kFfma, require_grouped);
  static const SlidingSolver<PrologueProblem> kMma({"grouped_mma_prologue", 1048, Family::kDirect},
                                                   Engine::kMma, require_mma_widths);
  static const SlidingSolver<PrologueProblem> kBanded(
      {"depthwise_banded_prologue", 1049, Family::kDirect}, Engine::kBanded, require_bands);
  return {&kDepthwise, &kFfma, &kMma, &kBanded, &depthwise_strips_prologue_solver()};
}

const Solver& depthwise_both_gradients_solver() {
  static const grouped::SlidingSolver<BothGradientsProblem> kSolver(
      {"depthwise_both_gradients", 1046, Family::kDirect}, grouped::Engine::kFfma,
      grouped::require_depthwise);
  return kSolver;
}

}  // namespace warpsmith::conv
