#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "matmul/fma/engines.hpp"
#include "matmul/fma/params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

const Fitted kRoundUs{0.351};  // Each round of a block waits for memory once.
const Fitted kEndingUs{0.415};
const Fitted kHalvingUs{0.131};
const Fitted kBlockUs{0.329};  // Of an SM.
const Fitted kLaunchUs{1.14};
const Fitted kCachedShare{0.172};    // What each further vector costs.
const Fitted kGatherClocks{0.737};   // For each load from a vector that does not lie along k.
const Fitted kGatherBlockUs{0.459};  // Its code is long, however few of the loads a block needs.
const Fitted kEpilogueUs{1.0};       // A block waits for the tensors that the epilogue reads.
const Fitted kShortRunPenalty{1.12};
const Fitted kLoneBlockPenalty{0.22};  // One block on an SM has too few loads under way.

// Each vector reads the matrix again, which pays only if they are few or the product is tiny.
Refusal refuse(const Contraction& c) {
  constexpr std::int64_t kMostVectors = 8;
  constexpr double kMostProducts = 1 << 22;
  const double products = 1.0 * c.m.size() * c.n.size() * c.k.size() * c.groups.extent;
  if (c.n.size() > kMostVectors && products > kMostProducts) {
    return fmt::format("the result is {} by {}; one must be at most {}, unless the product is tiny",
                       c.m.size(), c.n.size(), kMostVectors);
  }
  const auto counts = [](const Digit& digit) { return digit.extent > 1; };
  const auto has_gaps = [](const Window& w) { return w.is_padded() || w.inflation > 1; };
  if (std::ranges::count_if(c.k.digits, counts) > 1 || std::ranges::any_of(c.windows, has_gaps) ||
      !c.zero_offsets.empty()) {
    return "the sum must run along one dimension, with no padding or gaps";
  }
  return {};
}

}  // namespace

// a is the matrix.
GemvEngine::GemvEngine(Contraction c, const DeviceInfo& device)
    : Engine(c.m.size() < c.n.size() ? transposed(c) : c, device, false),
      k_major_(product_.is_k_major(product_.a)) {
  refusal_ = refuse(product_);
  if (refusal_) return;
  is_wide_ = product_.span() > kMaxNarrowIndex;
  shortlist_ = {.most = 3, .within = 1.5};
  vector_ = k_major_ ? product_.vector_length(product_.a, product_.k, product_.m, 8)
                     : product_.vector_length(product_.a, product_.m, product_.k, 8);
  for (const std::int64_t team : {1, 8, 32, 64, 256}) {
    const std::int64_t rows = kGemvThreads / team * (k_major_ ? 1 : vector_);
    const std::int64_t k = kGemvLoads * team * (k_major_ ? vector_ : 1);
    tiles_.push_back({{{"team", team}}, rows, 1, k, kGemvThreads, 4, tiles_.size()});
  }
}

// A sector that is partly used costs it all.
double GemvEngine::kernel_us(const Grid& grid) const {
  const double run_bytes =
      (k_major_ ? grid.tile.k / kGemvLoads : grid.tile.m) * size_of(product_.dtype());
  const double waves = ceil_div(grid.blocks, grid.tile.resident * device_.sm_count);
  const double loneliness = std::min(1.0, 1.0 * device_.sm_count / grid.blocks);
  const double reading_us =
      memory_us(grid) * (1 + kLoneBlockPenalty * loneliness * loneliness) *
      (1 + kCachedShare * (product_.n.size() - 1)) *
      (run_bytes >= 128 ? 1 : kShortRunPenalty * std::max(1.0, 64 / run_bytes));
  const bool gathers = k_major_ && product_.k.least_stride(product_.b) > 1;
  const double loads = 1.0 * grid.tile.m * product_.k.size() / grid.splits;
  const double gathering_us = gathers * cost::blocks_per_sm(device_, grid.blocks) * loads *
                              kGatherClocks / cost::clocks_per_us(device_);
  const double block_us = kRoundUs * grid.steps + kEndingUs +
                          kHalvingUs * std::log2(grid.tile.config["team"]) +
                          kEpilogueUs * product_.epilogue.tensors_read();
  return kLaunchUs +
         (kBlockUs + kGatherBlockUs * gathers) * cost::blocks_per_sm(device_, grid.blocks) +
         cost::overlapped(waves * block_us, reading_us + gathering_us);
}

Launch GemvEngine::launch_of(const Grid& grid) const {
  const Contraction& c = product_;
  return {{"matmul/fma/gemv.cu",
           "portable_gemv",
           {{"K_MAJOR", k_major_},
            {"A_VECTOR", vector_},
            {"B_VECTOR", k_major_ ? c.vector_length(c.b, c.k, c.n, vector_) : 1},
            {"TEAM", grid.tile.config["team"]}}},
          {},
          {{"a_step", Value(c.k.offset(c.a, 1))}, {"b_step", Value(c.k.offset(c.b, 1))}}};
}

}  // namespace warpsmith::mm
