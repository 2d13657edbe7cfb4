// Depthwise and grouped convolution in NCHW and NHWC, all three passes; params.h has the scheme.
#include <fmt/core.h>

#include "core/tensor.hpp"
#include "matmul/mma/engine.hpp"
#include "matmul/statistics.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/solvers/grouped/search.hpp"
#include "ops/conv/split_sum.hpp"
#include "tune/planner.hpp"

namespace warpsmith::conv {
namespace grouped {
namespace {

static_assert(std::has_unique_object_representations_v<Params>, "padding would enter fingerprints");

std::string fields_of(const Reach& reach) {
  return fmt::format("{},{},{},{},{}", reach.first, reach.last, reach.advance, reach.edge,
                     reach.safe);
}

KernelSpec kernel_of(const Spec& spec, const Geometry& geometry, const Tiles& tiles,
                     const BlockPlan& plan) {
  const std::string name = geometry.weight_gradient ? "weights" : "data";
  return {"ops/conv/solvers/grouped/" + name + ".cu",
          "grouped_" + name,
          {element_define(spec.dtype),
           {"ENGINE", static_cast<int>(tiles.shape.engine)},
           {"CHANNELS_LAST", geometry.channels_last},
           {"SOURCE_WIDTH", geometry.source.width},
           {"RESULT_WIDTH", geometry.result.width},
           {"PACK", tiles.pack},
           {"TILE_CHANNELS", tiles.shape.channels},
           {"SOURCE_VECTOR", tiles.source.vector},
           {"RESULT_VECTOR", tiles.result.vector},
           {"SOURCE_CHUNK", geometry.channels_last ? plan.source.box.chunk_bytes : 0},
           {"RESULT_CHUNK", geometry.channels_last ? plan.result.box.chunk_bytes : 0},
           {"RESIDENT_THREADS", tiles.resident_threads()},
           {"VOLUME", geometry.volume},
           {"FILTER_H", geometry.rows.taps},
           define_of("PLANES", tiles.planes),
           define_of("ROWS", tiles.rows),
           define_of("COLUMNS", tiles.columns),
           {"SOURCE_DOWN", fields_of(tiles.source.down)},
           {"SOURCE_ACROSS", fields_of(tiles.source.across)},
           {"RESULT_DOWN", fields_of(tiles.result.down)},
           {"RESULT_ACROSS", fields_of(tiles.result.across)},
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

Recipe recipe_of(const Spec& spec, const Geometry& geometry, const Tiles& tiles,
                 const BlockPlan& plan, const DeviceInfo& device) {
  Launch launch{.kernel = kernel_of(spec, geometry, tiles, plan),
                .shape = {.grid = {static_cast<u32>(plan.grid())},
                          .block = {static_cast<u32>(plan.threads)},
                          .shared_bytes = static_cast<u32>(plan.shared_bytes),
                          .starts_early = true}};
  const bool backward = spec.pass == Pass::kBackwardData;
  launch.arguments = {operand_argument(spec, backward ? kY : kX),
                      operand_argument(spec, geometry.weight_gradient ? kY : kW),
                      operand_argument(spec, spec.result())};
  Recipe recipe;
  recipe.arithmetic.truncates = tiles.shape.engine != Engine::kFfma;
  const bool splits = plan.params.writes_partials;
  const Epilogue& epilogue = geometry.epilogue;
  const Int parts = plan.sum_splits() / epilogue.images();
  const BufferRef partials = splits ? reserve_partials(recipe, spec, parts)
                             : epilogue.has_statistics()
                                 ? mm::reserve_statistics(recipe, epilogue, parts)
                                 : BufferRef{kW};
  if (geometry.weight_gradient) {
    recipe.arithmetic.longest_sum = plan.steps_of_block() * plan.tiles_of_worker() *
                                    tiles.warp_workers * tiles.shape.rows * tiles.shape.columns;
  }
  launch.arguments.push_back({"partials", partials});
  launch.arguments.push_back({"params", Value(params_of(spec, geometry, tiles, plan, device))});
  add_epilogue(launch, splits ? Epilogue{} : spec.epilogue);
  recipe.launches.push_back(std::move(launch));
  if (epilogue.has_statistics()) mm::append_statistics_merge(recipe, epilogue, partials, parts);
  if (splits) {
    append_split_sum(recipe, spec, partials, plan.sum_splits(), geometry.channels_last);
  }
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

class Planner {
 public:
  using Requirement = Refusal (*)(const Geometry&);

  static Refusal refusal(const Spec& spec, const DeviceInfo& device, Engine engine,
                         Requirement requirement) {
    if (Refusal refusal = refuse_geometry(spec, device)) return refusal;
    const Geometry geometry(spec);
    if (Refusal refusal = requirement(geometry)) return refusal;
    if (can_run(geometry, engine, device)) return std::nullopt;
    return fmt::format(
        "a group's {} x {} x {} weights and their window must fit a block's registers and shared "
        "memory",
        geometry.result.width, geometry.source.width, geometry.taps());
  }

  Planner(const Spec& spec, const DeviceInfo& device, Engine engine, Requirement /*requirement*/)
      : spec_(spec), device_(device), engine_(engine), geometry_(spec) {}

  std::vector<Config> configs() const { return search(geometry_, engine_, device_); }
  bool accepts(const Config& config) const { return can_run(geometry_, engine_, device_, config); }

  double estimate_us(const Config& config) const {
    const Tiles tiles(geometry_, tile_of(engine_, config));
    const BlockPlan plan(geometry_, tiles, block_of(config), BlockPlan::kExact);
    return grouped::estimate_us(geometry_, tiles, plan, device_);
  }

  Recipe build(const Config& config) const {
    const Tiles tiles(geometry_, tile_of(engine_, config));
    const BlockPlan plan(geometry_, tiles, block_of(config), BlockPlan::kExact);
    return recipe_of(spec_, geometry_, tiles, plan, device_);
  }

 private:
  const Spec& spec_;
  const DeviceInfo& device_;
  Engine engine_;
  Geometry geometry_;
};

using SlidingSolver = PlannerSolver<ConvProblem, Planner, Engine, Planner::Requirement>;

}  // namespace
}  // namespace grouped

const Solver& depthwise_ffma_solver() {
  static const grouped::SlidingSolver kSolver({"depthwise_ffma", 1040, Family::kDirect},
                                              grouped::Engine::kFfma, grouped::require_depthwise);
  return kSolver;
}

const Solver& grouped_ffma_solver() {
  static const grouped::SlidingSolver kSolver({"grouped_ffma", 1041, Family::kDirect},
                                              grouped::Engine::kFfma, grouped::require_grouped);
  return kSolver;
}

const Solver& grouped_mma_solver() {
  static const grouped::SlidingSolver kSolver({"grouped_mma", 1042, Family::kDirect},
                                              grouped::Engine::kMma, grouped::require_mma_widths);
  return kSolver;
}

const Solver& depthwise_banded_solver() {
  static const grouped::SlidingSolver kSolver({"depthwise_banded", 1043, Family::kDirect},
                                              grouped::Engine::kBanded, grouped::require_bands);
  return kSolver;
}

}  // namespace warpsmith::conv
