// For rows that lie side by side: a transposed copy of x, and then the best solver for dense rows.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/nested.hpp"
#include "ops/topk/solvers/portable/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kTransposeLaunchUs{2.41};
const Fitted kTransposeByteCost{0.622};
const Fitted kTransposeElementUs{0.000203};  // In one SM.

// Dense rows start on 16 bytes.
std::int64_t pitch_of(std::int64_t length, DataType dtype) {
  return round_up(length, 16 / size_of(dtype));
}

// The strides of a tensor whose rows are dense, and numbered as the spec's are.
std::vector<std::int64_t> dense_rows(const Spec& spec, std::int64_t pitch) {
  std::vector<std::int64_t> strides(spec.x.shape.size(), 1);
  for (std::int64_t d = std::ssize(strides) - 1; d >= 0; --d) {
    if (d != spec.dim) strides[d] = std::exchange(pitch, pitch * spec.x.shape[d]);
  }
  return strides;
}

Transpose tiling(const Layout& layout, OperandIndex operand, std::int64_t length, DataType dtype) {
  const std::int64_t tile = TRANSPOSE_TILE(8 * size_of(dtype));
  const std::int64_t wanted =
      std::clamp<std::int64_t>(tile / power_of_two_from(length), 64, PORTABLE_THREADS);
  const std::int64_t rows = std::min(wanted, power_of_two_from(layout.rows));
  return {length,
          pitch_of(length, dtype),
          static_cast<u32>(operand),
          static_cast<u32>(std::countr_zero<u64>(tile)),
          static_cast<u32>(std::countr_zero<u64>(rows)),
          static_cast<u32>(ceil_div(layout.rows, rows))};
}

// Between an operand and a new piece of the workspace.
struct DenseCopy {
  BufferRef dense;
  Launch launch;

  DenseCopy(Recipe& recipe, const Layout& layout, OperandIndex operand, std::int64_t length,
            DataType dtype) {
    const Transpose shape = tiling(layout, operand, length, dtype);
    const std::int64_t tiles = ceil_div(length, 1 << (shape.tile_log2 - shape.rows_log2));
    dense = recipe.reserve_workspace(layout.rows * shape.pitch * size_of(dtype));
    launch = {.kernel = {"ops/topk/solvers/portable/transpose.cu",
                         "topk_transpose",
                         {{"BITS", 8 * size_of(dtype)}, {"TO_DENSE", operand == kX}}},
              .shape = {.grid = {static_cast<u32>(tiles * shape.row_tiles)},
                        .block = {PORTABLE_THREADS},
                        .starts_early = true},
              .arguments = {{"strided", BufferRef{operand}}, {"dense", dense}}};
    pass_layout(layout, launch);
    launch.arguments.push_back({"shape", Value(shape)});
  }
};

class Transposed final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"transposed", 1112, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& /*device*/) const override {
    const Layout& layout = problem.layout();
    if (layout.step.x <= 1) return "a row's elements are neighbours already";
    if (Refusal refusal = require_at_most("the number of rows", layout.rows, kMaxBlocks / 8)) {
      return refusal;
    }
    return require_at_most("the number of elements", layout.rows * layout.n, std::int64_t{1} << 36);
  }

  // outputs: whether the results are dense too, until they are transposed back.
  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& /*device*/) const override {
    std::vector<Config> configs{{{"outputs", 0}}};
    if (has_strided_outputs(problem)) configs.push_back({{"outputs", 1}});
    return configs;
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const Work work = problem.work();
    const auto copy_us = [&](int launches, double bytes, double elements) {
      return launches * kTransposeLaunchUs +
             cost::overlapped(kTransposeByteCost * cost::memory_us(device, 2 * bytes),
                              kTransposeElementUs * elements / device.sm_count);
    };
    const int outputs = problem.spec().has_values ? 2 : 1;
    const double results = outputs * layout.rows * problem.written();
    return copy_us(1, work.bytes_read, layout.rows * layout.n) +
           NestedSelection(dense_spec(problem, config), device).estimate_us() +
           (config["outputs"] != 0 ? copy_us(outputs, work.bytes_written, results) : 0);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const Spec& spec = problem.spec();
    const Layout& layout = problem.layout();
    Recipe recipe;
    const DenseCopy x(recipe, layout, kX, layout.n, problem.dtype());
    std::map<int, BufferRef> operands{{kX, x.dense}};
    std::vector<Launch> copies_back;
    for (const OperandIndex output : {kValues, kIndices}) {
      if (config["outputs"] == 0 || (output == kValues && !spec.has_values)) continue;
      DenseCopy copy(recipe, layout, output, problem.written(),
                     output == kValues ? problem.dtype() : spec.indices_dtype);
      operands[output] = copy.dense;
      copies_back.push_back(std::move(copy.launch));
    }
    recipe.launches.push_back(x.launch);
    NestedSelection(dense_spec(problem, config), device).append_to(recipe, operands);
    std::ranges::move(copies_back, std::back_inserter(recipe.launches));
    return recipe;
  }

 private:
  static bool has_strided_outputs(const TopkProblem& problem) {
    return problem.written() > 1 && problem.layout().step.indices > 1;
  }

  static Spec dense_spec(const TopkProblem& problem, const Config& config) {
    Spec spec = problem.spec();
    spec.prefers_nan = false;
    spec.alignment = kFullAlignment;
    spec.x.strides = dense_rows(spec, pitch_of(problem.layout().n, problem.dtype()));
    if (config["outputs"] != 0) {
      spec.values_strides = dense_rows(spec, pitch_of(problem.written(), problem.dtype()));
      spec.indices_strides = dense_rows(spec, pitch_of(problem.written(), spec.indices_dtype));
    }
    return spec;
  }
};

}  // namespace

const Solver& transposed_solver() {
  static const Transposed kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
