// A matrix times a few vectors, on every device.
#include <fmt/core.h>

#include <algorithm>

#include "kernel/defines.hpp"
#include "ops/gemm/solvers/product.hpp"
#include "tune/cost.hpp"
#include "tune/planner.hpp"

namespace warpsmith::gemm {
namespace {

const Fitted kRoundUs{0.8};  // Each round of a block waits for memory once.
const Fitted kEndingUs{0.5};
const Fitted kCachedShare{0.5};  // What each further vector costs.
const Fitted kShortRunPenalty{1.1};

class Gemv {
 public:
  // The left factor is the matrix.
  Gemv(const Spec& spec, const DeviceInfo& device) : whole_(spec), device_(device) {
    if (whole_.params().rows < whole_.params().columns) whole_ = whole_.transposed();
    left_ = whole_.reading(whole_.left(), 8);
  }

  static Refusal refusal(const Spec& spec, const DeviceInfo& /*device*/) {
    constexpr std::int64_t kMostVectors = 8;
    if (Refusal refusal = require_terms(spec)) return refusal;
    if (std::min(spec.m, spec.n) <= kMostVectors) return {};
    return fmt::format("m is {} and n is {}; one must be at most {}", spec.m, spec.n, kMostVectors);
  }

  // Whole, and split enough to fill the device.
  std::vector<Config> candidates() const {
    std::vector<Config> all;
    for (const std::int64_t team : {1, 8, 32, 64, 256}) {
      all.push_back({{"team", team}, {"splits", 1}});
      const std::int64_t splits = std::min(4 * device_.sm_count / blocks(whole_, team),
                                           whole_.spec().k / (2 * round(team)));
      if (splits > 1 && whole_.can_split()) all.push_back(all.back().with("splits", splits));
    }
    return all;
  }
  Shortlist shortlist() const { return {.most = 3, .within = 1.5}; }

  // A sector that is partly used costs it all.
  double estimate_us(const Config& config) const {
    const std::int64_t team = config["team"];
    const Product product = whole_.split(config["splits"], round(team));
    const GemmParams& p = product.params();
    const std::int64_t lanes = left_.k_major ? team : kGemvThreads / team;
    const double run_bytes = lanes * left_.vector * size_of(product.spec().dtype);
    const double waves = ceil_div(blocks(product, team), 4 * device_.sm_count);
    const double latency_us = waves * (kRoundUs * ceil_div(p.k_per_split, round(team)) + kEndingUs);
    const double memory_us =
        product.memory_us(device_) * (1 + kCachedShare * (p.columns - 1)) *
        (run_bytes >= 128 ? 1 : kShortRunPenalty * std::max(1.0, 64 / run_bytes));
    return cost::kLaunchUs + product.split_sum_us(device_) +
           cost::overlapped(latency_us, memory_us);
  }

  Recipe build(const Config& config) const {
    const std::int64_t team = config["team"];
    const Product product = whole_.split(config["splits"], round(team));
    const Reading right = product.reading(product.right(), k_per_load());
    const std::int64_t count = blocks(product, team), grid_y = ceil_div(count, kMaxSize);
    Recipe recipe;
    const BufferRef result = product.reserve_result(recipe);
    Launch launch{{"ops/gemm/solvers/portable/gemv.cu",
                   "portable_gemv",
                   {element_define(product.spec().dtype),
                    {"K_MAJOR", left_.k_major},
                    {"VECTOR", left_.vector},
                    {"RIGHT_VECTOR", right.k_major ? right.vector : 1},
                    {"TEAM", team}}},
                  {.grid = {static_cast<u32>(ceil_div(count, grid_y)), static_cast<u32>(grid_y)},
                   .block = {kGemvThreads},
                   .starts_early = true},
                  {argument_of(product.left().operand),
                   argument_of(product.right().operand),
                   {"result", result},
                   {"params", Value(product.params())}}};
    add_epilogue(launch, product.epilogue());
    recipe.launches.push_back(std::move(launch));
    recipe.arithmetic.longest_sum = product.params().k_per_split;
    product.append_split_sum(recipe, result);
    return recipe;
  }

 private:
  int k_per_load() const { return left_.k_major ? left_.vector : 1; }
  std::int64_t round(std::int64_t team) const { return kGemvLoads * team * k_per_load(); }
  std::int64_t blocks(const Product& product, std::int64_t team) const {
    return product.tile_count(kGemvThreads / team * (left_.vector / k_per_load()), 1);
  }

  Product whole_;
  const DeviceInfo& device_;
  Reading left_{};
};

}  // namespace

const Solver& gemv_solver() {
  static const PlannerSolver<GemmProblem, Gemv> kSolver({"portable_gemv", 1301, Family::kOther});
  return kSolver;
}

}  // namespace warpsmith::gemm
