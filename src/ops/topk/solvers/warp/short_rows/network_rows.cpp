// The solver of network_rows.cu.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/short_rows/params.h"

namespace warpsmith::topk {
namespace {

const Fitted kNetworkStartUs{0.983};
// Instructions: for a thread, for an element that is loaded, and for a result that is written.
const Fitted kNetworkThreadCost{72.4};
const Fitted kNetworkLoadCost{11.1};
const Fitted kNetworkWriteCost{49.7};
// For each 32 bits of an item: in a comparison within a lane, and in one between lanes.
const Fitted kNetworkCompareCost{2.54};
const Fitted kNetworkExchangeCost{3.47};
const Fitted kNetworkMinMaxCost{0.66};    // 32-bit items have instructions of their own.
const Fitted kNetworkIssueUs{0.000947};   // Of an instruction, when warps take turns.
const Fitted kNetworkLatencyUs{0.00159};  // Of one, in a warp by itself.
const Fitted kNetworkStepUs{0.601};       // Of a load that has been waited for.
const Fitted kNetworkLineUs{0.000643};    // For each cache line that a warp's access touches.
const Fitted kNetworkRereadUs{0.699};
const Fitted kNetworkWasteCost{0.388};
const Fitted kNetworkByteCost{1.41};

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
  std::int64_t threads() const {
    return is_side_by_side() ? rows * row_threads() : NETWORK_THREADS;
  }
  // Of side-by-side rows: the lists that are merged at once, or those that are written.
  std::int64_t shared_items() const {
    return slots * std::max(threads() / 2, lanes > 1 ? rows * lanes + 1 : 0);
  }
  std::int64_t blocks(const Layout& layout) const {
    return ceil_div(layout.rows, threads() / row_threads());
  }
};

// Whether to try 32-bit words first. On data with a smooth distribution, the chance that two of a
// list's items agree in what is left of their keys grows with the square of its length.
bool may_truncate(const TopkProblem& problem, const Shape& shape, double warp_size) {
  constexpr double kMostRetriedWarps = 0.15;
  const Layout& layout = problem.layout();
  const double length = shape.slots * shape.lanes;
  const double retried =
      warp_size / shape.row_threads() * length * length * std::exp2(layout.index_bits - 22.5);
  return problem.dtype() == DataType::kFp32 && !problem.is_ragged() && !shape.is_side_by_side() &&
         layout.n >= 2 * length && retried <= kMostRetriedWarps;
}

std::vector<Config> shapes_for(const TopkProblem& problem, std::int64_t warp_size) {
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
    if (may_truncate(problem, Shape(configs.back()), warp_size))
      configs.push_back(configs.back().with("truncates", 1));
  };
  if (length <= most_slots(problem) && (lie_side_by_side(layout) || layout.inner_count > 0)) {
    for (std::int64_t lists = 1; lists <= std::min<std::int64_t>(most_lists, 64); lists *= 2) {
      add(length, lists,
          std::clamp<std::int64_t>(128 / lists, std::min<std::int64_t>(COLUMNS_THREADS / lists, 32),
                                   128));
    }
  }
  // Several lanes to a list. Those that merge fill whole warps, and their rows a sector or more.
  for (std::int64_t slots = std::min(length / 2, most_slots(problem));
       (lie_side_by_side(layout) || layout.inner_count > 0) && slots >= 2 * kLeastSlots;
       slots /= 2) {
    const std::int64_t lanes = length / slots;
    for (std::int64_t lists = 1; lists <= most_lists && lanes <= warp_size; lists *= 2) {
      const std::int64_t rows =
          std::max({warp_size / lanes, std::int64_t{8}, 256 / (lanes * lists)});
      if (rows * lanes * lists > COLUMNS_THREADS || rows * lanes > COLUMNS_THREADS / 2) break;
      add(slots, lists, rows);
    }
  }
  if (layout.inner_count > 0 || layout.n > 64 * length * warp_size) return configs;
  for (std::int64_t slots = std::min(length, most_slots(problem));
       slots >= kLeastSlots && length / slots <= warp_size; slots /= 2) {
    for (std::int64_t lists = 1; lists <= most_lists && lists * length / slots <= warp_size;
         lists *= 2) {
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
    if (Refusal refusal = require_warps(device)) return refusal;
    if (Refusal refusal = require_at_most("the number of rows", layout.rows, kMaxBlocks))
      return refusal;
    if (Refusal refusal = require_at_most("k", layout.k, device.warp_size() * most_slots(problem)))
      return refusal;
    if (Refusal refusal = require_at_most("the row's length", layout.n, kMostLength))
      return refusal;
    if (shapes_for(problem, device.warp_size()).empty())
      return "the row is too long for a warp with so small a k";
    return std::nullopt;
  }

  std::vector<Config> list_configs(const TopkProblem& problem,
                                   const DeviceInfo& device) const override {
    return shapes_for(problem, device.warp_size());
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
    const double writes = 1.0 * problem.written() /
                          (shape.is_side_by_side() && shape.lanes == 1 ? 1 : shape.row_threads());
    const double instructions =
        kNetworkThreadCost + steps * (kNetworkLoadCost * shape.slots + sorting) +
        (steps - 1) * merging + std::log2(shape.lists) * (merging + exchange) +
        kNetworkWriteCost * writes;

    // What a warp's load touches: runs of neighbouring elements, or of neighbouring rows.
    const double size = size_of(problem.dtype()), vector = widest_load(problem, shape.slots);
    const double lanes = device.warp_size();
    const double warp_rows = shape.is_side_by_side()
                                 ? std::min<double>(shape.rows, lanes / shape.lanes)
                                 : lanes / shape.row_threads();
    const auto lines_of = [](double count, double stride) {
      return std::clamp(count * stride / 128, 1.0, count);
    };
    const double lines = lines_of(warp_rows, row_stride(layout).x * size) *
                         lines_of(lanes / warp_rows, layout.step.x * size * vector);
    const double written_rows = shape.is_side_by_side() ? std::min<double>(shape.rows, lanes) : 1;
    const double output_lines = lines_of(written_rows, row_stride(layout).indices * 8.0) *
                                lines_of(lanes / written_rows, layout.step.indices * 8.0);
    const double warps =
        cost::blocks_per_sm(device, shape.blocks(layout)) * shape.threads() / lanes;
    const double cache_us =
        kNetworkLineUs * warps * (steps * shape.slots / vector * lines + 8 * writes * output_lines);
    // Of the 64 bytes that memory moves at once, if rows lie side by side.
    const double run = (shape.lanes > 1 && shape.is_side_by_side() ? shape.rows : warp_rows) * size;
    const double wasted = lie_side_by_side(layout) ? std::max(64 / run - 1, 0.0) : 0;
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
    Launch launch = start_launch(problem, "warp/short_rows/network_rows.cu", "topk_network_rows",
                                 shape.blocks(problem.layout()), shape.threads());
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"SLOTS", shape.slots},
                                  {"LANES", shape.lanes},
                                  {"VECTOR", widest_load(problem, shape.slots)},
                                  {"SIDE_BY_SIDE", shape.is_side_by_side()},
                                  {"TRUNCATES", shape.truncates}});
    const auto log2 = [](u64 count) { return Value(static_cast<u32>(std::countr_zero(count))); };
    if (shape.is_side_by_side()) {
      launch.shape.shared_bytes = shape.shared_items() * item_bits(problem) / 8;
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
