#include "matmul/mma/small.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "kernel/defines.hpp"
#include "matmul/mma/engine.hpp"
#include "matmul/mma/small_params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

constexpr double kMostProducts = 1 << 26;
constexpr std::int64_t kMostRows = 1 << 16;
constexpr std::int64_t kLeastThreads = 128;

const Fitted kLaunchUs{1.1};
const Fitted kRoundUs{0.218};
const Fitted kEpilogueUs{0.138};
// In clocks.
const Fitted kLoneLoadClocks{6.01};  // Mostly the fetching of its code.
const Fitted kLoadClocks{2.54};
const Fitted kLineClocks{0.203};  // For each line that a load touches.
const Fitted kStrictLoadClocks{0.78};
const Fitted kStrictLineClocks{0.142};
const Fitted kAlignedLinePrice{2.88};
const Fitted kColdUs{0.359};
const Fitted kLoneResultClocks{139};
const Fitted kResultClocks{0.0904};
const Fitted kPartClocks{0.129};
const Fitted kMemoryPrice{0.533};

// The index as one digit, if its digits follow on from each other in all three tensors.
std::optional<Digit> as_digit(const Index& index) {
  Digit whole;
  for (const Digit& digit : index.digits) {
    if (digit.extent == 1) continue;
    if (whole.extent == 1) whole.stride = digit.stride;
    for (std::size_t tensor = 0; tensor < whole.stride.size(); ++tensor) {
      if (digit.stride[tensor] != whole.stride[tensor] * whole.extent) return {};
    }
    whole.extent *= digit.extent;
  }
  return whole;
}

}  // namespace

SmallProduct::SmallProduct(Contraction product, const DeviceInfo& device)
    : product_(std::move(product)),
      device_(device),
      m_(as_digit(product_.m)),
      n_(as_digit(product_.n)),
      k_(as_digit(product_.k)) {}

Refusal SmallProduct::objection() const {
  const Contraction& c = product_;
  if (Refusal refusal = require_mma(device_)) return refusal;
  const auto is_plain = [](const Window& w) {
    return w.taps == 1 && !w.is_padded() && w.inflation == 1;
  };
  const auto has_one_digit = [](const Index& index) {
    return !index.counts_channels ||
           index.size() == index.digits.front().extent * index.digits.back().extent;
  };
  if (!m_ || !n_ || !k_ || c.groups.extent > 1 || !c.zero_offsets.empty() ||
      c.origin != PerTensor{} || !std::ranges::all_of(c.windows, is_plain) || !has_one_digit(c.m) ||
      !has_one_digit(c.n)) {
    return "the pass must be one plain matrix product, with one stride for each index";
  }
  const double products = 1.0 * c.m.size() * c.n.size() * c.k.size();
  if (products > kMostProducts || std::max(c.m.size(), c.n.size()) > kMostRows ||
      c.span() > kMaxNarrowIndex) {
    return fmt::format(
        "the product is {} x {} x {}; the most is 2^26 in all, and 2^16 rows or columns",
        c.m.size(), c.n.size(), c.k.size());
  }
  return {};
}

std::int64_t SmallProduct::step_k() const {
  return product_.is_strict() ? 4 : 32 / size_of(product_.dtype());
}

std::int64_t SmallProduct::step_loads() const { return product_.is_strict() ? 12 : step_k() / 2; }

std::int64_t SmallProduct::rounds(const Config& config) const {
  return ceil_div(product_.k.size(), step_k() * config["steps"] * config["parts"]);
}

std::vector<Config> SmallProduct::candidates() const {
  std::vector<Config> configs;
  const std::int64_t all_steps = ceil_div(product_.k.size(), step_k());
  for (const int tile : {16, 32}) {
    for (const int steps : {1, 2, 4}) {
      if (steps > 1 && (steps >= 2 * all_steps || steps * tile / 8 * step_loads() > 64)) break;
      // The parts' sums stay within 48 KB of shared memory.
      const std::int64_t most =
          std::min<std::int64_t>(ceil_div(all_steps, steps), tile == 16 ? kSmallMostWarps : 8);
      for (std::int64_t parts = most, tried = 0; parts > 0 && tried < 2; parts /= 2, ++tried) {
        configs.push_back({{"tile", tile}, {"steps", steps}, {"parts", parts}});
      }
    }
  }
  return configs;
}

double SmallProduct::estimate_us(const Config& config) const {
  const Contraction& c = product_;
  const std::int64_t tile = config["tile"], parts = config["parts"];
  const std::int64_t threads = std::max(32 * parts, kLeastThreads);
  const std::int64_t per_sm =
      cost::blocks_per_sm(device_, ceil_div(c.m.size(), tile) * ceil_div(c.n.size(), tile));
  const double loads = config["steps"] * step_loads() * tile / 8.0;
  const std::int64_t resident = cost::resident_blocks(
      device_,
      {.threads = threads, .registers = 32 + static_cast<std::int64_t>(loads) + tile * tile / 32});
  // Rows past the last repeat it. Lines that are a multiple of their length apart meet in L1's
  // banks.
  const auto lines = [&](int factor) {
    const double rows = std::min<std::int64_t>(c.rows_of(factor).size(), 8) / 8.0;
    if (!c.is_k_major(factor)) return c.is_strict() ? 0.5 : 2.0;
    const bool is_aligned =
        c.rows_of(factor).least_stride(factor) % (128 / size_of(c.dtype())) == 0;
    return 4 * rows * (is_aligned ? kAlignedLinePrice : 1.0);
  };
  const double load_clocks = c.is_strict()
                                 ? kStrictLoadClocks + kStrictLineClocks * (lines(c.a) + lines(c.b))
                                 : kLoadClocks + kLineClocks * (lines(c.a) + lines(c.b));
  const double busy = per_sm * (rounds(config) * parts * loads * load_clocks +
                                tile * tile * (kResultClocks + kPartClocks * parts));
  const double turns = ceil_div(tile * tile, threads);
  const double clocks_per_us = cost::clocks_per_us(device_);
  const bool reads = c.epilogue.uses_channels() || c.epilogue.tensors_read() > 0;
  // The factors of a tiny product stay in L2.
  const double cold_us = kColdUs * std::min(1.0, c.bytes_moved(1) / (1 << 20));
  const double alone = rounds(config) * (kRoundUs + cold_us) + reads * turns * kEpilogueUs +
                       (loads * kLoneLoadClocks + turns * kLoneResultClocks) / clocks_per_us;
  return kLaunchUs + ceil_div(per_sm, resident) * alone +
         cost::overlapped(busy / clocks_per_us,
                          kMemoryPrice * cost::memory_us(device_, c.bytes_moved(1)));
}

Recipe SmallProduct::build(const Config& config) const {
  const Contraction& c = product_;
  const auto side = [&](int factor, const Digit& rows) {
    return SmallSide{static_cast<u32>(rows.extent), static_cast<u32>(rows.stride[factor]),
                     static_cast<u32>(k_.value().stride[factor]),
                     static_cast<u32>(rows.stride[c.result]), c.rows_of(factor).counts_channels};
  };
  const SmallShape shape{static_cast<int>(config["tile"]), static_cast<int>(config["steps"])};
  const SmallParams params{side(c.a, m_.value()), side(c.b, n_.value()),
                           static_cast<u32>(c.k.size()), static_cast<u32>(config["parts"])};
  Launch launch{
      {"matmul/mma/small.cu",
       "small_gemm",
       {element_define(c.dtype()), {"STRICT", c.is_strict()}, struct_define("SHAPE", shape)}},
      {.grid = {static_cast<u32>(ceil_div(c.n.size(), shape.tile)),
                static_cast<u32>(ceil_div(c.m.size(), shape.tile))},
       .block = {std::max<u32>(32 * params.parts, kLeastThreads)},
       .shared_bytes = 4 * params.parts * shape.tile * (shape.tile + 8),
       .starts_early = true},
      {c.tensors[c.a].argument,
       c.tensors[c.b].argument,
       c.tensors[c.result].argument,
       {"params", Value(params)}}};
  add_epilogue(launch, c.epilogue);
  return {.launches = {launch},
          .arithmetic = {.truncates = !c.is_strict(),
                         .longest_sum = rounds(config) * shape.steps * step_k()}};
}

}  // namespace warpsmith::mm
