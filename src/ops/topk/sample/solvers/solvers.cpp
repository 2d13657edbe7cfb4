#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "ops/topk/sample/problem.hpp"
#include "ops/topk/sample/solvers/params.h"
#include "ops/topk/solvers/launch.hpp"
#include "ops/topk/solvers/warp/filter/filter_plan.hpp"

namespace warpsmith::sampler {
namespace {

using sampler_kernel::ColumnLayout;
using sampler_kernel::SampleParams;

const Fitted kListedDrawUs{1.38};
const Fitted kListedItemUs{0.6e-3};
const Fitted kWholeRowStartUs{1.82};
const Fitted kCutPasses{1.56};  // With the few draws that narrow a bracket.
const Fitted kPassClusterUs{0.776};
const Fitted kPassUs{0.727};           // A pass's barriers and its first loads.
const Fitted kPassBlockUs{0.113};      // What each block of a cluster adds to them,
const Fitted kPassThreadsUs{0.0017};   // and each thread of a block.
const Fitted kPassTokenUs{0.0000667};  // Of a token, in one SM.
const Fitted kPassThreadUs{0.0128};    // Of a token, in one thread.
// Of a row whose winner lies inside its bracket, which the batch then waits for. About one in
// kStragglerRows does.
const Fitted kStragglerPasses{4.71};
constexpr double kStragglerRows = 200;

constexpr std::int64_t kMostListed = 2048;
// Arrays of settings are planned for with this k, and for a batch that has both kinds of row.
constexpr std::int64_t kMostListedOfArray = 1024, kUsualK = 50;
// Keeps sums of weights below 2^56.
constexpr std::int64_t kMostClusterVocabulary = 1 << 24;

Launch start_launch(const SampleProblem& problem, std::string_view file, std::string entry,
                    std::int64_t blocks, std::int64_t threads, std::int64_t most_listed) {
  const Spec& spec = problem.spec();
  const auto layout_of = [&](OperandIndex operand) {
    const std::optional<Column>& column = spec.columns[operand];
    return column ? ColumnLayout{column->stride, size_of(column->dtype)} : ColumnLayout{};
  };
  const topk::TopkProblem selection = problem.selection(1);
  const SampleParams params{problem.rows(),
                            spec.logits.strides[0],
                            spec.logits.strides[1],
                            static_cast<u32>(problem.vocabulary()),
                            selection.layout().index_bits,
                            spec.settings.temperature,
                            spec.settings.top_p,
                            spec.settings.min_p,
                            static_cast<u32>(spec.settings.top_k),
                            spec.settings.order == FilterOrder::kVllm,
                            static_cast<u32>(most_listed),
                            layout_of(kTokens),
                            layout_of(kSeed),
                            layout_of(kPosition),
                            layout_of(kTemperature),
                            layout_of(kTopK),
                            layout_of(kTopP),
                            layout_of(kMinP),
                            layout_of(kLogProbabilities)};
  Launch launch{.kernel = {fmt::format("ops/topk/sample/solvers/{}", file),
                           std::move(entry),
                           {{"ELEMENT", name_of(spec.logits.dtype)},
                            {"LARGEST", 1},
                            {"ITEM_BITS", topk::item_bits(selection)}}},
                .shape = {.grid = {static_cast<u32>(blocks)},
                          .block = {static_cast<u32>(threads)},
                          .starts_early = true}};
  for (int i = 0; i < kOperandCount; ++i) {
    launch.arguments.push_back(
        {std::string(kOperandNames[i]), BufferRef{spec.columns[i] ? i : kLogits}});
  }
  launch.arguments.push_back({"params", Value(params)});
  return launch;
}

// The passes over a row whose best tokens are not listed.
double whole_row_passes(const SampleProblem& problem) {
  const Spec& spec = problem.spec();
  const bool has_k = spec.settings.top_k > 0,
             has_p = spec.settings.top_p < 1 || spec.columns[kTopP];
  const int cuts = int{has_k} + int{has_p};
  if (cuts == 0 && spec.settings.min_p == 0 && !spec.columns[kMinP]) return 1;
  const int exact_cuts = spec.columns[kLogProbabilities] ? cuts : cuts / 2;
  return 2 + kCutPasses * cuts + 2.5 * exact_cuts;
}

class ClusterSampler final : public SampleSolver {
 public:
  SolverIdentity identity() const override { return {"cluster_sampler", 1120, Family::kOther}; }

  Refusal refuse(const SampleProblem& problem, const DeviceInfo& device) const override {
    if (Refusal refusal = topk::require_warps(device)) return refusal;
    if (Refusal refusal =
            topk::require_at_most("the number of rows", problem.rows(), topk::kMaxBlocks / 16)) {
      return refusal;
    }
    return topk::require_at_most("the vocabulary", problem.vocabulary(), kMostClusterVocabulary);
  }

  // Each team but the least leaves no more than half of its threads idle.
  std::vector<Config> list_configs(const SampleProblem& problem,
                                   const DeviceInfo& device) const override {
    const std::int64_t vectors = problem.vocabulary() * size_of(problem.spec().logits.dtype) / 16;
    std::vector<Config> configs;
    for (int blocks = 1; blocks <= (device.is_hopper() ? 16 : 1); blocks *= 2) {
      for (int threads = 256; threads <= 1024; threads *= 2) {
        const bool is_busy =
            threads * blocks <= 2 * vectors &&
            (blocks == 1 || problem.rows() * threads * blocks <= 4096 * device.sm_count);
        if (is_busy || configs.empty())
          configs.push_back({{"threads", threads}, {"blocks", blocks}});
      }
    }
    return configs;
  }

  double estimate(const SampleProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    const Spec& spec = problem.spec();
    const double blocks = config["blocks"], threads = config["threads"],
                 tokens = problem.vocabulary() / blocks;
    const double memory_us = topk::memory_us(problem.selection(1), device);
    const double per_sm =
        cost::blocks_per_sm(device, problem.rows() * config["blocks"], config["blocks"]);
    const double pass_us = cost::overlapped(
        std::ceil(per_sm * threads / 1024) *
            (kPassUs + (blocks > 1 ? kPassClusterUs : 0.0) + kPassBlockUs * blocks +
             kPassThreadsUs * threads + kPassThreadUs * tokens / threads),
        kPassTokenUs * per_sm * tokens);
    const double straggler_us = whole_row_passes(problem) > 2
                                    ? kStragglerPasses * kPassTokenUs * tokens *
                                          std::min(problem.rows() / kStragglerRows, 1.0)
                                    : 0;
    const double whole_row_us = kWholeRowStartUs + cost::overlapped(memory_us, pass_us) +
                                (whole_row_passes(problem) - 1) * pass_us + straggler_us;
    const std::int64_t k = spec.columns[kTopK]              ? kUsualK
                           : spec.settings.temperature == 0 ? 1
                                                            : spec.settings.top_k;
    if (k == 0 || k > kMostListed) return whole_row_us;
    const topk::FilterPlan plan = filter_plan(problem, device, config, k);
    const double listed_us = topk::filter_us(plan, memory_us, device) + kListedDrawUs +
                             kListedItemUs * plan.candidates * per_sm;
    if (spec.columns[kTopK]) return (3 * listed_us + whole_row_us) / 4;
    return spec.settings.order == FilterOrder::kSglang && spec.settings.top_p < 1
               ? listed_us + pass_us
               : listed_us;
  }

  Recipe build(const SampleProblem& problem, const DeviceInfo& device,
               const Config& config) const override {
    // Where the lists for a k do not fit, the rows that ask for it take the long way.
    std::int64_t k = most_listed(problem);
    topk::FilterPlan plan;
    SamplePlans table{};
    for (;; k /= 2) {
      plan = filter_plan(problem, device, config, std::max<std::int64_t>(k, 1));
      table = topk::plan_fractions(plan, &topk::Scan::k, device);
      if (k == 0 || shared_bytes(plan) <= topk::most_shared_bytes(device)) break;
    }
    Launch launch = start_launch(problem, "warp/sampler.cu", "sample_rows",
                                 problem.rows() * plan.team.blocks, plan.team.threads, k);
    const bool lists = k > 0;
    launch.kernel.defines.insert(
        launch.kernel.defines.end(),
        {{"THREADS", plan.team.threads},
         {"BLOCKS", plan.team.blocks},
         {"LOADS", lists ? plan.loads : 2},
         {"HELD", lists ? plan.held : 0},
         {"CONTIGUOUS", problem.spec().logits.strides[1] == 1},
         {"LISTS", lists},
         {"FILTERS", lists || most_listed(problem) > 0 || whole_row_passes(problem) > 1}});
    launch.shape.cluster = plan.team.blocks;
    launch.shape.shared_bytes = lists ? shared_bytes(plan) : SAMPLER_STATE_BYTES;
    if (!lists) return {{std::move(launch)}};
    const FilterParams filter{.capacity = static_cast<u32>(plan.capacity),
                              .prefetched = static_cast<u32>(plan.prefetched)};
    launch.arguments.insert(launch.arguments.end(),
                            {{"filter", Value(filter)}, {"table", Value(table)}});
    return {{std::move(launch)}};
  }

 private:
  // A greedy row has a k of 1.
  static std::int64_t most_listed(const SampleProblem& problem) {
    const Spec& spec = problem.spec();
    const std::int64_t k = spec.columns[kTopK] ? kMostListedOfArray : spec.settings.top_k;
    if (spec.settings.temperature == 0) return 1;
    return k > 0 && k <= kMostListed ? k : spec.columns[kTemperature].has_value();
  }

  static topk::FilterPlan filter_plan(const SampleProblem& problem, const DeviceInfo& device,
                                      const Config& config, std::int64_t k) {
    return topk::plan_filter(
        topk::scan_of_rows(problem.selection(k)),
        {static_cast<int>(config["threads"]), static_cast<int>(config["blocks"])}, device);
  }

  // The block's own list, a cluster's pool, the sorted list, and the sort's scratch.
  static std::int64_t shared_bytes(const topk::FilterPlan& plan) {
    const std::int64_t lists = plan.team.blocks > 1 ? 4 : 3;
    return SAMPLER_STATE_BYTES + FILTER_COMMON_BYTES(plan.team.threads) +
           (lists * plan.capacity + FILTER_SCRATCH_EXTRA) * plan.scan.item_bytes;
  }
};

class PortableSampler final : public SampleSolver {
 public:
  SolverIdentity identity() const override { return {"portable_sampler", 1121, Family::kOther}; }

  Refusal refuse(const SampleProblem& /*problem*/, const DeviceInfo& /*device*/) const override {
    return std::nullopt;
  }

  std::vector<Config> list_configs(const SampleProblem& /*problem*/,
                                   const DeviceInfo& /*device*/) const override {
    return {Config{}};
  }

  double estimate(const SampleProblem& problem, const DeviceInfo& device,
                  const Config& /*config*/) const override {
    const double pass_us = 2 + 0.2 * problem.vocabulary() / PORTABLE_SAMPLER_THREADS;
    return cost::kLaunchUs + ceil_div(problem.rows(), 4 * device.sm_count) * pass_us * 4 *
                                 (1 + whole_row_passes(problem));
  }

  Recipe build(const SampleProblem& problem, const DeviceInfo& /*device*/,
               const Config& /*config*/) const override {
    if (problem.rows() == 0) return {};
    return {
        {start_launch(problem, "portable/sampler.cu", "sample_portable",
                      std::min(problem.rows(), topk::kMaxBlocks), PORTABLE_SAMPLER_THREADS, 0)}};
  }
};

}  // namespace

const Solver& cluster_sampler_solver() {
  static const ClusterSampler kSolver;
  return kSolver;
}

const Solver& portable_sampler_solver() {
  static const PortableSampler kSolver;
  return kSolver;
}

}  // namespace warpsmith::sampler
