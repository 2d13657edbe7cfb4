#include "matmul/mfma/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/tensor.hpp"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

using mfma::BlockShape;
using mfma::OperandShape;
using mfma::Variant;

constexpr int kMaskBits = 31;
constexpr int kSimds = 4;  // In a compute unit.

struct Tiling {
  int m, n, wave_m, wave_n;
};

constexpr auto kTilings = std::to_array<Tiling>({{256, 128, 128, 64},
                                                 {128, 256, 64, 128},
                                                 {256, 128, 64, 64},
                                                 {128, 256, 64, 64},
                                                 {128, 128, 64, 64},
                                                 {128, 128, 64, 32},
                                                 {256, 64, 64, 64},
                                                 {64, 256, 64, 64},
                                                 {128, 64, 64, 32},
                                                 {64, 128, 32, 64},
                                                 {64, 64, 32, 32},
                                                 {256, 32, 64, 32},
                                                 {32, 256, 32, 64},
                                                 {128, 32, 32, 32},
                                                 {32, 128, 32, 32}});

// The model's cycles are counted (counts.hpp). These few cannot be, and are round guesses.
constexpr double kLoadLatency = 600;
constexpr double kStartCycles = 2000;  // Of a wave, to find its task and its rows.
constexpr double kCacheLineBytes = 64, kCacheBytesPerCycle = 64;
constexpr double kLoadCycles = 16;  // The least that a wave's load takes of the cache.
// Other instructions issue within this share of the MFMAs' cycles. The rest stall the matrix core,
// and again as long for what waits on them.
constexpr double kHiddenShare = 0.5, kStallPrice = 2;
// Such a loop also starts its loads late, which costs even where memory sets the pace.
constexpr double kCrowdedLoopPrice = 1.3;
// For a wave's store, with its way through LDS.
constexpr double kVectorStoreCycles = 130, kSingleStoreCycles = 80;

std::int64_t span_bytes(const Tensor& tensor) { return tensor.span * size_of(tensor.dtype); }

// The most k, up to 8, that come in aligned runs which are one stride apart in this factor, and in
// which the padding does not begin or end.
int run_of(const Contraction& c, int factor) {
  std::int64_t run = 1;
  for (int d = 0; d < kDigits; ++d) {
    const Digit& digit = c.k.digits[d];
    if (digit.extent <= 1) continue;
    if (digit.stride[factor] != run * c.k.least_stride(factor)) break;
    if (d != 0 && d != kDigits - 1 && c.k.kind != kPlainIndex) {
      const Window& window = c.windows[d - 1];
      if (window.inflation > 1 || (factor == c.image() && window.is_padded())) break;
    }
    run *= digit.extent;
  }
  return static_cast<int>(std::gcd(run, 8));
}

// With no times to fit to, the model is only a guide, so a product that is worth a search gets a
// long list.
Shortlist shortlist_for(const Contraction& c) {
  const double products = 1.0 * c.m.size() * c.n.size() * c.k.size() * c.groups.extent;
  const std::size_t most = products < 0x1p24   ? 1
                           : products < 0x1p28 ? 4
                           : products < 0x1p31 ? 12
                                               : 48;
  return {.most = most, .most_of_a_kind = 2};
}

}  // namespace

Refusal require_mfma(const DeviceInfo& device) {
  const std::string& target = device.amd_target;
  if (target == "gfx908" || target == "gfx90a" || target == "gfx942") return {};
  return fmt::format("the device is {}; it must be an AMD GPU of gfx908, gfx90a or gfx942",
                     device.model);
}

MfmaEngine::MfmaEngine(Contraction product, const DeviceInfo& device)
    : Engine(std::move(product), device, false) {
  refusal_ = require_mfma(device);
  if (!refusal_) refusal_ = product_.refuse_padding(kMaskBits);
  if (refusal_) return;
  if (product_.span() > kMaxNarrowIndex ||
      std::max(span_bytes(product_.tensors[product_.a]), span_bytes(product_.tensors[product_.b])) >
          kMaxNarrowIndex) {
    refusal_ = "an input spans 2 GiB or more, or the result 2^31 elements";
    return;
  }
  // The others round each group of products to nearest.
  arithmetic_.truncates = device.amd_target == "gfx942" && product_.dtype() != DataType::kFp32;
  shortlist_ = shortlist_for(product_);
  a_ = reading_of(product_.a);
  b_ = reading_of(product_.b);
  for (const auto& [m, n, wave_m, wave_n] : kTilings) {
    for (const int step_bytes : {32, 64, 128}) add_tiles(m, n, wave_m, wave_n, step_bytes);
  }
}

MfmaEngine::Reading MfmaEngine::reading_of(int tensor) const {
  const int size = size_of(product_.dtype());
  const auto reading = [&](const Index& along, const Index& across) {
    const std::int64_t vector = product_.vector_length(tensor, along, across, 16 / size);
    const double lines = along.pieces_touched(tensor, vector, size, kCacheLineBytes);
    return Reading{&along == &product_.k, static_cast<int>(vector * size), run_of(product_, tensor),
                   lines * kCacheLineBytes / (32 * vector * size)};
  };
  const Index& rows = product_.rows_of(tensor);
  return std::ranges::min(reading(product_.k, rows), reading(rows, product_.k), {},
                          [](const Reading& way) { return way.waste + 8.0 / way.vector_bytes; });
}

// One for each width of load that makes another kernel.
void MfmaEngine::add_tiles(int m, int n, int wave_m, int wave_n, int step_bytes) {
  const int size = size_of(product_.dtype()), k = step_bytes / size;
  const int threads = m / wave_m * (n / wave_n) * mfma::kLanes;
  const int padded = product_.mask_bits() == 0 ? 0 : product_.image() == product_.a ? 1 : 2;
  for (int widest = 16; widest >= 4; widest /= 2) {
    const auto shape = [&](int rows, const Reading& way) {
      OperandShape operand{
          rows, k, size, threads, way.along_k, std::min(way.vector_bytes, widest) / size, way.run};
      // Where a run needs only one address, shorter vectors of rows make fewer and wider writes.
      if (!way.along_k && way.run * size >= 8) {
        operand.most_vector = std::clamp(operand.each() * size / 8, 1, operand.most_vector);
      }
      return operand;
    };
    const BlockShape block{shape(m, a_), shape(n, b_), wave_m, wave_n};
    if (!block.is_valid()) return;
    const int bytes = size * std::max(block.a.vector(), block.b.vector());
    widest = std::min(widest, bytes);
    const Variant variant{block, product_.dtype(), device_.amd_target, padded};
    // Steps go in pairs.
    tiles_.push_back({{{"tile_m", m},
                       {"tile_n", n},
                       {"tile_k", k},
                       {"wave_m", wave_m},
                       {"wave_n", wave_n},
                       {"load_bytes", bytes}},
                      m,
                      n,
                      2 * k,
                      threads,
                      resident_blocks(variant),
                      variants_.size()});
    variants_.push_back(variant);
  }
}

std::int64_t MfmaEngine::resident_blocks(const Variant& variant) const {
  constexpr std::int64_t kLdsGranule = 512;
  const auto [vector, accumulator] = mfma::count_registers(variant.block);
  // gfx908 has 256 of each kind, and the others 512 in all.
  const int waves = variant.target == "gfx908" ? 256 / std::max(vector, accumulator)
                                               : 512 / (vector + accumulator);
  const std::int64_t bytes = round_up(variant.block.shared_bytes(variant.padded != 0), kLdsGranule);
  return std::min<std::int64_t>(device_.shared_bytes_per_block / bytes,
                                waves * kSimds * mfma::kLanes / variant.block.threads());
}

const Variant& MfmaEngine::variant_of(const Config& config) const {
  return variants_[std::ranges::find_if(tiles_, [&](const Tile& tile) {
                     return tile.config.with("splits", config["splits"]) == config;
                   })->variant];
}

std::vector<Config> MfmaEngine::tile_configs() const {
  std::vector<Config> configs;
  for (const Tile& tile : tiles_) {
    if (Config config = tile.config.with("splits", 1); accepts(config))
      configs.push_back(std::move(config));
  }
  return configs;
}

double MfmaEngine::kernel_us(const Grid& grid) const {
  const Variant& variant = variants_[grid.tile.variant];
  const BlockShape& block = variant.block;
  const mfma::StepCounts step = mfma::count_step(variant);
  const double waves = 1.0 * block.threads() / mfma::kLanes;

  // A step along k may be shorter than a cache line.
  const auto waste = [&](const OperandShape& operand, const Reading& way) {
    const double step_bytes = operand.k * operand.element_bytes;
    return operand.rows * std::max(way.waste, way.along_k ? kCacheLineBytes / step_bytes : 1);
  };
  const double line_bytes =
      step.loaded_bytes * (waste(block.a, a_) + waste(block.b, b_)) / (block.a.rows + block.b.rows);
  const double cache_cycles = std::max(line_bytes / kCacheBytesPerCycle, kLoadCycles * step.loads);
  const double results = 1.0 * block.wave_m * block.wave_n;
  const double store_cycles =
      (grid.store == kStoreVectors ? kVectorStoreCycles / 4 : kSingleStoreCycles) * results /
          mfma::kLanes * (1 + product_.zero_offsets.size()) +
      kSimds * results * grid.sectors_stored * 32 / kCacheBytesPerCycle;

  // The time of blocks that share a compute unit.
  const auto cycles = [&](std::int64_t together) {
    if (together == 0) return 0.0;
    const double all = together * waves, on_simd = all / kSimds;
    const double hidden = std::min(step.issue_cycles, kHiddenShare * step.mfma_cycles);
    // A wave that has its SIMD alone waits for LDS and barriers with nothing else to run.
    const double simd_cycles =
        on_simd * (step.mfma_cycles + kStallPrice * (step.issue_cycles - hidden)) + hidden / 2;
    const double step_cycles = cost::pipelined(
        cost::overlapped(simd_cycles, all * step.lds_cycles, all * cache_cycles), kLoadLatency);
    return 2 * grid.mean_steps * step_cycles + on_simd * (kStartCycles + store_cycles) +
           2 * kLoadLatency;
  };
  const std::int64_t blocks = cost::blocks_per_sm(device_, grid.blocks);
  const std::int64_t full_turns = blocks / grid.tile.resident;
  const double all_cycles =
      full_turns * cycles(grid.tile.resident) + cycles(blocks % grid.tile.resident);
  const double cycles_per_us = device_.fp32_flops_per_us / (2.0 * mfma::kLanes * device_.sm_count);
  // MFMAs past the result's edges count for nothing here, or a needlessly large tile would gain.
  const auto used = [](std::int64_t size, std::int64_t tile) {
    return 1.0 * std::max<std::int64_t>(size, 1) / round_up(std::max<std::int64_t>(size, 1), tile);
  };
  const double used_cycles = step.mfma_cycles * used(product_.m.size(), grid.tile.m) *
                             used(product_.n.size(), grid.tile.n);
  const double excess = step.issue_cycles / used_cycles - kHiddenShare;
  const double price = excess > 0 ? kCrowdedLoopPrice + std::min(excess, kHiddenShare) : 1;
  return cost::kLaunchUs + price * cost::overlapped(all_cycles / cycles_per_us, memory_us(grid));
}

Launch MfmaEngine::launch_of(const Grid& grid) const {
  const Variant& variant = variants_[grid.tile.variant];
  const OperandShape &a = variant.block.a, &b = variant.block.b;
  const auto params = [&](int factor) {
    const std::int64_t k_stride =
        run_of(product_, factor) > 1 ? product_.k.least_stride(factor) : 0;
    return Value(mfma::OperandParams{static_cast<u32>(span_bytes(product_.tensors[factor])),
                                     static_cast<u32>(k_stride * a.element_bytes)});
  };
  return {{"matmul/mfma/gemm.cu",
           "mfma_gemm",
           {{"TILE_K", a.k},
            {"WAVE_M", variant.block.wave_m},
            {"WAVE_N", variant.block.wave_n},
            {"A_ALONG_K", a.along_k},
            {"A_VECTOR", a.vector()},
            {"A_RUN", a.run()},
            {"B_ALONG_K", b.along_k},
            {"B_VECTOR", b.vector()},
            {"B_RUN", b.run()},
            {"PADDED", variant.padded}}},
          {},
          {{"a_params", params(product_.a)}, {"b_params", params(product_.b)}}};
}

}  // namespace warpsmith::mm
