// The solvers over elementwise.cu, which takes every problem, and transpose.cu.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/tensor.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/launch.hpp"

namespace warpsmith::tensor {
namespace {

constexpr double kLaunchUs = 2;

// A dimension, with its stride in one tensor or in two.
struct Dim {
  std::int64_t size;
  std::array<std::int64_t, 2> strides;
};

// In the order of the result's memory, innermost first, and joined where both tensors allow.
std::vector<Dim> dims_of(const TensorDesc& result, const TensorDesc& first,
                         const TensorDesc& second) {
  std::vector<std::size_t> order(result.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t dim) { return result.strides[dim]; });
  std::vector<Dim> dims;
  for (const std::size_t index : order) {
    const Dim dim{result.shape[index], {first.strides[index], second.strides[index]}};
    if (dim.size == 1) continue;
    if (!dims.empty() && dim.strides[0] == dims.back().strides[0] * dims.back().size &&
        dim.strides[1] == dims.back().strides[1] * dims.back().size) {
      dims.back().size *= dim.size;
    } else {
      dims.push_back(dim);
    }
  }
  if (dims.empty()) dims.push_back({1, {}});
  return dims;
}

Walk walk_of(std::span<const Dim> dims, int side) {
  Walk walk{};
  for (std::size_t d = 0; d < dims.size(); ++d) {
    walk.sizes[d] = make_radix(dims[d].size);
    walk.strides[d] = dims[d].strides[side];
  }
  return walk;
}

std::int64_t aligned_elements(const ElementwiseProblem& problem, DataType dtype) {
  return std::max(problem.alignment() / size_of(dtype), 1);
}

std::vector<Define> common_defines(const ElementwiseProblem& problem) {
  const Elementwise& spec = problem.spec();
  const DataType number = problem.needs_fp64() ? DataType::kFp64 : DataType::kFp32;
  return {{"NUMBER", problem.copies_bits() ? -1 : static_cast<int>(number)},
          wide_define(problem),
          {"READS_C", spec.beta != 0},
          {"A_TYPE", static_cast<int>(spec.inputs.front().desc.dtype)},
          {"C_TYPE", static_cast<int>(spec.result.dtype)}};
}

Scales scales_of(const Elementwise& spec) {
  const auto in_both_types = [](double scale) {
    return Scale{std::bit_cast<u64>(scale), static_cast<float>(scale), 0};
  };
  return {in_both_types(spec.inputs.front().scale), in_both_types(spec.inputs.back().scale),
          in_both_types(spec.beta)};
}

double copy_us(const Problem& problem, const DeviceInfo& device) {
  const Work work = problem.work();
  return static_cast<double>(work.bytes_read + work.bytes_written) / device.memory_bytes_per_us;
}

// How elementwise.cu reaches one tensor.
struct Reach {
  Reach(const ElementwiseProblem& problem, const TensorDesc& tensor, std::int64_t vector)
      : dims(dims_of(problem.spec().result, tensor, tensor)) {
    const bool stays_in_line = dims.size() == 1 || dims[0].size % vector == 0;
    const bool is_aligned = aligned_elements(problem, tensor.dtype) >= vector &&
                            std::all_of(dims.begin() + 1, dims.end(), [&](const Dim& dim) {
                              return dim.strides[0] % vector == 0;
                            });
    if (dims[0].strides[0] == 0 && dims[0].size >= vector) lie = kTwoRuns;
    if (dims[0].strides[0] == 0 && stays_in_line) lie = kRepeated;
    if (vector == 1 || (stays_in_line && dims[0].strides[0] == 1 && is_aligned)) lie = kAdjacent;
  }

  std::vector<Dim> dims;
  int lie = kScattered;
};

class ElementwiseSolver final : public SolverOf<ElementwiseProblem> {
 public:
  SolverIdentity identity() const override {
    return {"portable_elementwise", 1310, Family::kOther};
  }
  Refusal refuse(const ElementwiseProblem&, const DeviceInfo&) const override { return {}; }

  // The longest vector, and shorter ones for as long as some tensor is scattered.
  std::vector<Config> list_configs(const ElementwiseProblem& problem,
                                   const DeviceInfo& /*device*/) const override {
    std::int64_t vector = kFullAlignment;
    for (const Operand& operand : problem.operands()) {
      vector = std::min(vector, aligned_elements(problem, operand.desc.dtype));
    }
    std::vector<Config> configs{{{"vector", vector}}};
    while (std::ranges::count(reaches(problem, vector), kScattered, &Reach::lie) > 0) {
      configs.push_back({{"vector", vector /= 2}});
    }
    return configs;
  }

  // The memory's time, or that of the instructions which find and fetch elements.
  double estimate(const ElementwiseProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    constexpr double kSectorElements = 8;  // What a load wastes if its neighbours' lie elsewhere.
    const auto vector = static_cast<double>(config["vector"]);
    double instructions = 4, memory_us = copy_us(problem, device);
    for (const Reach& reach : reaches(problem, config["vector"])) {
      instructions += (4 + 8.0 * reach.dims.size()) / (reach.lie == kScattered ? 1 : vector);
      if (reach.dims[0].strides[0] > 1) {
        memory_us *= std::min<double>({kSectorElements, static_cast<double>(reach.dims[0].size),
                                       static_cast<double>(reach.dims[0].strides[0])});
      }
    }
    const double issue_us = instructions *
                            static_cast<double>(element_count(problem.spec().result)) /
                            (device.fp32_flops_per_us / 4);
    return kLaunchUs + memory_us + issue_us;
  }

  Recipe build(const ElementwiseProblem& problem, const DeviceInfo& /*device*/,
               const Config& config) const override {
    const Elementwise& spec = problem.spec();
    const std::int64_t count = element_count(spec.result), vector = config["vector"];
    if (count == 0) return {};
    const std::vector<Reach> all = reaches(problem, vector);
    const int inputs = static_cast<int>(spec.inputs.size());
    const Reach &a = all.front(), &b = all[inputs - 1], &c = all.back();
    std::vector<Define> defines = common_defines(problem);
    defines.insert(defines.end(), {{"VECTOR", vector},
                                   {"FUNCTION", inputs == 1 ? -1 : static_cast<int>(spec.function)},
                                   {"B_TYPE", static_cast<int>(spec.inputs.back().desc.dtype)},
                                   {"A_RANK", std::ssize(a.dims)},
                                   {"A_LIE", a.lie},
                                   {"B_RANK", std::ssize(b.dims)},
                                   {"B_LIE", b.lie},
                                   {"C_RANK", std::ssize(c.dims)},
                                   {"C_LIE", c.lie}});
    const ElementwiseParams params{walk_of(a.dims, 0), walk_of(b.dims, 0), walk_of(c.dims, 0),
                                   static_cast<u64>(count), scales_of(spec)};
    return {{{{"ops/tensor/elementwise/elementwise.cu", "elementwise", defines},
              shape_for(ceil_div(count, vector * kTensorThreads * kElementwiseEach)),
              {{"a", BufferRef{0}},
               {"b", BufferRef{inputs - 1}},
               {"c", BufferRef{inputs}},
               {"params", Value(params)}}}}};
  }

 private:
  // The inputs', then the result's.
  static std::vector<Reach> reaches(const ElementwiseProblem& problem, std::int64_t vector) {
    std::vector<Reach> all;
    all.reserve(3);
    for (std::size_t i = 0; i < problem.spec().inputs.size(); ++i) {
      all.emplace_back(problem, problem.broadcast(i), vector);
    }
    all.emplace_back(problem, problem.spec().result, vector);
    return all;
  }
};

// x and y as the matrices of transpose.cu. Strides are x's, then y's.
struct Matrices {
  explicit Matrices(const ElementwiseProblem& problem)
      : batch(dims_of(problem.spec().result, problem.broadcast(0), problem.spec().result)) {
    const auto take = [&](int side) {
      const auto found = std::ranges::find_if(batch, [&](const Dim& dim) {
        return dim.strides[side] == 1 && dim.strides[1 - side] != 1;
      });
      if (found == batch.end()) return Dim{0, {}};
      const Dim dim = *found;
      batch.erase(found);
      return dim;
    };
    rows = take(1);
    columns = take(0);
    if (batch.empty()) batch.push_back({1, {}});
  }

  std::int64_t count() const {
    std::int64_t product = 1;
    for (const Dim& dim : batch) product *= dim.size;
    return product;
  }

  std::int64_t vector(int side, std::int64_t most) const {
    std::int64_t length = std::gcd(most, (side == 0 ? columns : rows).size);
    length = std::gcd(length, (side == 0 ? rows : columns).strides[side]);
    for (const Dim& dim : batch) length = std::gcd(length, dim.strides[side]);
    return length;
  }

  std::vector<Dim> batch;
  Dim rows{}, columns{};  // Of size 0 if there is no such dimension.
};

class TransposeSolver final : public SolverOf<ElementwiseProblem> {
 public:
  SolverIdentity identity() const override { return {"portable_transpose", 1311, Family::kOther}; }

  Refusal refuse(const ElementwiseProblem& problem, const DeviceInfo& /*device*/) const override {
    if (problem.spec().inputs.size() > 1) return "there are 2 inputs; there must be 1";
    const Matrices matrices(problem);
    if (matrices.count() > 0 && matrices.rows.size > 0 && matrices.columns.size > 0) return {};
    return "x and y must have strides of 1, along different dimensions";
  }

  // The two shapes of tile that fit best.
  std::vector<Config> list_configs(const ElementwiseProblem& problem,
                                   const DeviceInfo& device) const override {
    const bool has_long_numbers = problem.needs_fp64() || size_of(problem.spec().result.dtype) == 8;
    const std::int64_t area = has_long_numbers ? 2048 : 4096;
    std::vector<Config> configs;
    for (const std::int64_t rows : {64L, 32L, 128L, 16L, 256L, 8L, 4L, area / 8, area / 4}) {
      const Config config{{"tile_rows", rows}, {"tile_columns", area / rows}};
      if (std::ranges::count(configs, config) == 0) configs.push_back(config);
    }
    std::ranges::stable_sort(configs, {},
                             [&](const Config& each) { return estimate(problem, device, each); });
    configs.resize(2);
    return configs;
  }

  // A tile's empty places cost instructions, and a line that is cut short wastes part of a burst.
  double estimate(const ElementwiseProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Matrices matrices(problem);
    double padding = 1, cuts = 0;
    for (const auto& [size, tile] : {std::pair{matrices.rows.size, config["tile_rows"]},
                                     {matrices.columns.size, config["tile_columns"]}}) {
      padding *= static_cast<double>(round_up(size, tile)) / static_cast<double>(size);
      if (size > tile) cuts += 4.0 / static_cast<double>(tile);
    }
    return kLaunchUs + copy_us(problem, device) * (0.6 + 0.5 * padding + cuts);
  }

  Recipe build(const ElementwiseProblem& problem, const DeviceInfo& /*device*/,
               const Config& config) const override {
    const Elementwise& spec = problem.spec();
    const Matrices m(problem);
    const std::int64_t rows = config["tile_rows"], columns = config["tile_columns"];
    const auto vector = [&](int side, DataType dtype, std::int64_t tile) {
      return m.vector(side, std::min({aligned_elements(problem, dtype), tile,
                                      rows * columns / kTensorThreads}));
    };
    std::vector<Define> defines = common_defines(problem);
    defines.insert(defines.end(), {{"RANK", std::ssize(m.batch)},
                                   {"TILE_ROWS", rows},
                                   {"TILE_COLUMNS", columns},
                                   {"X_VECTOR", vector(0, spec.inputs[0].desc.dtype, columns)},
                                   {"Y_VECTOR", vector(1, spec.result.dtype, rows)}});
    const std::int64_t down = ceil_div(m.rows.size, rows),
                       across = ceil_div(m.columns.size, columns);
    const TransposeParams params{.x = walk_of(m.batch, 0),
                                 .y = walk_of(m.batch, 1),
                                 .row_tiles = make_radix(down),
                                 .column_tiles = make_radix(across),
                                 .matrices = static_cast<u64>(m.count()),
                                 .rows = static_cast<u64>(m.rows.size),
                                 .columns = static_cast<u64>(m.columns.size),
                                 .x_row_stride = m.rows.strides[0],
                                 .y_column_stride = m.columns.strides[1],
                                 .scales = scales_of(spec)};
    return {{{{"ops/tensor/elementwise/transpose.cu", "transpose", defines},
              shape_for(m.count() * down * across),
              {{"x", BufferRef{0}}, {"y", BufferRef{1}}, {"params", Value(params)}}}}};
  }
};

}  // namespace

std::span<const Solver* const> elementwise_solvers() {
  static const TransposeSolver kTranspose;
  static const ElementwiseSolver kElementwise;
  static const std::array<const Solver*, 2> kSolvers{&kTranspose, &kElementwise};
  return kSolvers;
}

}  // namespace warpsmith::tensor
