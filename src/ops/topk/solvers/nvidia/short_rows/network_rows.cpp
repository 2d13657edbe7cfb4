// The solver of network_rows.cu.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/nvidia/short_rows/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kNetworkStartUs{1.16};
// Instructions: for a thread, for an element that is loaded, and for a result that is written.
const Fitted kNetworkThreadCost{82.1};
const Fitted kNetworkLoadCost{12.2};
const Fitted kNetworkWriteCost{42};
// For each 32 bits of an item: in a comparison within a lane, and in one between lanes.
const Fitted kNetworkCompareCost{2.83};
const Fitted kNetworkExchangeCost{2.8};
const Fitted kNetworkMinMaxCost{0.626};   // 32-bit items have instructions of their own.
const Fitted kNetworkIssueUs{0.000914};   // Of an instruction, when warps take turns.
const Fitted kNetworkLatencyUs{0.00159};  // Of one, in a warp by itself.
const Fitted kNetworkStepUs{0.551};       // Of a load that has been waited for.
const Fitted kNetworkLineUs{0.000626};    // For each cache line that a warp's access touches.
const Fitted kNetworkRereadUs{0.517};
const Fitted kNetworkWasteCost{0.46};
const Fitted kNetworkByteCost{1.35};

constexpr std::int64_t kMostLength = 1 << 20;

// A thread's items fill up to 32 registers. The least still fill a word with elements.
std::int64_t most_slots(const TopkProblem& problem) { return 1024 / item_bits(problem); }
constexpr std::int64_t kLeastSlots = 4;

// Lists of slots * lanes items, of which a row has `lists`. Blocks of side-by-side rows have
// `rows`.
struct Shape {
  std::int64_t slots, lanes, lists, rows;
  bool truncates;

  explicit Shape(const Config& config)
      : slots(config["slots"]),
        lanes(config["lanes"]),
        lists(config["lists"]),
        rows(config["rows"]),
        truncates(config["truncates"] != 0) {}

  bool is_side_by_side() const { return rows > 0; }
  std::int64_t row_threads() const { return lanes * lists; }
  std::int64_t threads() const { return is_side_by_side() ? rows * lists : NETWORK_THREADS; }
  std::int64_t blocks(const Layout& layout) const {
    return ceil_div(layout.rows, threads() / row_threads());
  }
};

// Whether to try 32-bit words first. On data with a smooth distribution, the chance that two of a
// list's items agree in what is left of their keys grows with the square of its length.
bool may_truncate(const TopkProblem& problem, const Shape& shape) {
  constexpr double kMostRetriedWarps = 0.15;
  const Layout& layout = problem.layout();
  const double length = shape.slots * shape.lanes;
  const double retried =
      32.0 / shape.row_threads() * length * length * std::exp2(layout.index_bits - 22.5);
  return problem.dtype() == DataType::kFp32 && !problem.is_ragged() && !shape.is_side_by_side() &&
         layout.n >= 2 * length && retried <= kMostRetriedWarps;
}

std::vector<Config> shapes_for(const TopkProblem& problem) {
  const Layout& layout = problem.layout();
  const std::int64_t length = std::max(power_of_two_from(layout.k), kLeastSlots);
  const std::int64_t most_lists = ceil_div(layout.n, length);
  std::vector<Config> configs;
  const auto add = [&](std::int64_t slots, std::int64_t lists, std::int64_t rows) {
    configs.push_back({{"slots", slots},
                       {"lanes", length / slots},
                       {"lists", lists},
                       {"rows", rows},
                       {"truncates", 0}});
    if (may_truncate(problem, Shape(configs.back())))
      configs.push_back(configs.back().with("truncates", 1));
  };
  if (length <= most_slots(problem) && (lie_side_by_side(layout) || layout.inner_count > 0)) {
    for (std::int64_t lists = 1; lists <= std::min<std::int64_t>(most_lists, 64); lists *= 2) {
      add(length, lists,
          std::clamp<std::int64_t>(128 / lists, std::min<std::int64_t>(COLUMNS_THREADS / lists, 32),
                                   128));
    }
  }
  if (layout.inner_count > 0 || layout.n > 64 * length * 32) return configs;
  for (std::int64_t slots = std::min(length, most_slots(problem));
       slots >= kLeastSlots && length / slots <= 32; slots /= 2) {
    for (std::int64_t lists = 1; lists <= most_lists && lists * length / slots <= 32; lists *= 2) {
      add(slots, lists, 0);
    }
  }
  return configs;
}

class NetworkRows final : public TopkSolver {
 public:
  SolverIdentity identity() const override { return {"network_rows", 1109, Family::kOther}; }

  Refusal refuse(const TopkProblem& problem, const DeviceInfo& device) const override {
    const Layout& layout = problem.layout();
    if (Refusal refusal = require_sm80(device)) return refusal;
    if (Refusal refusal = require_at_most("the number of rows", layout.rows, kMaxBlocks))
      return refusal;
    const std::int64_t lanes = layout.inner_count > 0 ? 1 : 32;
    if (Refusal refusal = require_at_most("k", layout.k, lanes * most_slots(problem)))
      return refusal;
    if (Refusal refusal = require_at_most("the row's length", layout.n, kMostLength))
      return refusal;
    if (shapes_for(problem).empty()) return "the row is too long for a warp with so small a k";
    return std::nullopt;
  }

  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& /*device*/) const override {
    return shapes_for(problem);
  }

  double estimate(const TopkProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Layout& layout = problem.layout();
    const Shape shape(config);
    const double own = std::log2(shape.slots), across = std::log2(shape.lanes);
    const int bits = shape.truncates ? 32 : item_bits(problem);
    const double words = bits / 32.0 * shape.slots;
    const double compare = kNetworkCompareCost * words * (bits == 32 ? kNetworkMinMaxCost : 1.0);
    const double exchange = kNetworkExchangeCost * words;
    const double sorting =
        compare * own * (0.4 * (own + 1) + across) + exchange * across * (across + 1) / 2;
    const double merging = compare * (own + 1) + exchange * across;
    const double steps = ceil_div(layout.n, shape.slots * shape.row_threads());
    const double writes =
        1.0 * problem.written() / (shape.is_side_by_side() ? 1 : shape.row_threads());
    const double instructions =
        kNetworkThreadCost + steps * (kNetworkLoadCost * shape.slots + sorting) +
        (steps - 1) * merging + std::log2(shape.lists) * (merging + exchange) +
        kNetworkWriteCost * writes;

    // What a warp's load touches: runs of neighbouring elements, or of neighbouring rows.
    const double size = size_of(problem.dtype()), vector = widest_load(problem, shape.slots);
    const double warp_rows =
        shape.is_side_by_side() ? std::min<double>(shape.rows, 32) : 32.0 / shape.row_threads();
    const auto lines_of = [](double count, double stride) {
      return std::clamp(count * stride / 128, 1.0, count);
    };
    const double lines = lines_of(warp_rows, row_stride(layout).x * size) *
                         lines_of(32 / warp_rows, layout.step.x * size * vector);
    const double output_lines = shape.is_side_by_side()
                                    ? lines_of(warp_rows, row_stride(layout).indices * 8.0)
                                    : lines_of(32, layout.step.indices * 8.0);
    const double warps = cost::blocks_per_sm(device, shape.blocks(layout)) * shape.threads() / 32.0;
    const double cache_us =
        kNetworkLineUs * warps * (steps * shape.slots / vector * lines + 8 * writes * output_lines);
    // Of the 64 bytes that memory moves at once, if a warp's rows lie side by side.
    const double wasted = lie_side_by_side(layout) ? std::max(64 / (warp_rows * size) - 1, 0.0) : 0;
    const Work work = problem.work();
    const double busy_us = cost::overlapped(
        kNetworkIssueUs * warps / 4 * instructions, cache_us,
        kNetworkByteCost *
            cost::memory_us(
                device, work.bytes_read * (1 + kNetworkWasteCost * wasted) + work.bytes_written));
    const double alone_us =
        cost::overlapped(kNetworkLatencyUs * instructions, kNetworkStepUs * steps);
    return kNetworkStartUs + (shape.truncates ? kNetworkRereadUs : 0.0) +
           cost::overlapped(busy_us, std::max(warps / 32, 1.0) * alone_us);
  }

  Recipe select(const TopkProblem& problem, const DeviceInfo& /*device*/,
                const Config& config) const override {
    const Shape shape(config);
    Launch launch = start_launch(problem, "nvidia/short_rows/network_rows.cu", "topk_network_rows",
                                 shape.blocks(problem.layout()), shape.threads());
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"SLOTS", shape.slots},
                                  {"LANES", shape.lanes},
                                  {"VECTOR", widest_load(problem, shape.slots)},
                                  {"SIDE_BY_SIDE", shape.is_side_by_side()},
                                  {"TRUNCATES", shape.truncates}});
    const auto log2 = [](u64 count) { return Value(static_cast<u32>(std::countr_zero(count))); };
    if (shape.is_side_by_side()) {
      launch.shape.shared_bytes = shape.threads() / 2 * shape.slots * item_bits(problem) / 8;
      launch.arguments.push_back({"rows_log2", log2(shape.rows)});
    } else {
      launch.arguments.push_back({"row_threads_log2", log2(shape.row_threads())});
    }
    return {{std::move(launch)}};
  }
};

}  // namespace

const Solver& network_rows_solver() {
  static const NetworkRows kSolver;
  return kSolver;
}

}  // namespace warpsmith::topk
