#include "matmul/grid.hpp"

#include <algorithm>
#include <type_traits>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"

namespace warpsmith::mm {
namespace {

static_assert(std::has_unique_object_representations_v<ContractionParams>,
              "padding would enter fingerprints");

Divisor divisor_of(std::int64_t extent) { return make_divisor(std::max<std::int64_t>(extent, 1)); }

IndexParams index_params(const Index& index) {
  IndexParams params{.size = static_cast<u64>(index.size()),
                     .kind = static_cast<u32>(index.kind),
                     .counts_channels = index.counts_channels};
  for (int d = 0; d + 1 < kDigits; ++d) params.extent[d] = divisor_of(index.digits[d].extent);
  return params;
}

void set_strides(ContractionParams& p, int set, const Index& index, int tensor) {
  for (int d = 0; d < kDigits; ++d) {
    const auto stride = static_cast<u64>(index.digits[d].stride[tensor]);
    p.strides[set][d] = static_cast<u32>(stride);
    p.high_strides[set][d] = stride >> 32;
  }
}

PhaseParams phase_params(const Contraction& c, const Window& window) {
  const std::int64_t longest =
      -window.origin - floor_div(-window.origin, window.inflation) * window.inflation;
  return {.unit_stride = {window.unit_stride[c.a], window.unit_stride[c.b],
                          window.unit_stride[c.result]},
          .inflation = make_divisor(window.inflation),
          .count = make_divisor(window.phases()),
          .longest = static_cast<u32>(std::min(longest, window.phases() - 1)),
          .positions = static_cast<u32>(window.positions),
          .dilation = static_cast<u32>(window.dilation),
          .period = static_cast<u32>(std::min(window.period(), window.taps)),
          .last_long_tap = static_cast<u32>((window.taps - 1) % window.period()),
          .fewer_taps = divisor_of(window.phase_taps() - 1)};
}

void set_windows(ContractionParams& p, const Contraction& c) {
  for (int axis = 0; axis < 3; ++axis) {
    const Window& window = c.windows[axis];
    p.windows[axis] = {.size = static_cast<u32>(window.size),
                       .stride = static_cast<u32>(window.stride),
                       .origin = static_cast<i32>(window.origin),
                       .tap_step = make_divisor(window.tap_step()),
                       .mask_bits = static_cast<u32>(window.is_padded() ? window.phase_taps() : 0),
                       .first_bit = p.mask_bits};
    p.mask_bits += p.windows[axis].mask_bits;
    p.phases[axis] = phase_params(c, window);
  }
}

void set_blocks(ContractionParams& p, const Contraction& c, const Cut& cut, std::int64_t wave) {
  constexpr std::int64_t kWidestBand = 24, kLongestChunk = 1 << 30;
  const std::int64_t down = ceil_div(c.m.size(), cut.tile_m);
  const std::int64_t across = ceil_div(c.n.size(), cut.tile_n);
  const std::int64_t bands = ceil_div(std::min(down, across), kWidestBand);
  p.bands_cut_m = down <= across;
  p.band_tiles = make_divisor(ceil_div(std::min(down, across), bands));
  p.across_tiles = make_divisor(std::max(down, across));
  p.bands = make_divisor(bands);
  p.groups = make_divisor(c.groups.extent);
  p.cluster = make_divisor(cut.cluster);
  p.splits = cut.splits;
  p.k_parts = make_divisor(cut.cluster * cut.splits);
  const std::int64_t tiles =
      p.band_tiles.value * bands * std::max(down, across) * c.groups.extent * cut.splits;
  const std::int64_t chunks =
      c.phases() > 1 ? ceil_div(tiles * cut.cluster, wave) : ceil_div(tiles, kLongestChunk);
  p.chunk_tiles = make_divisor(ceil_div(tiles, chunks));
}

}  // namespace

int store_of(const Contraction& c) {
  if (c.vector_length(c.result, c.n, c.m, 4) == 4) return kStoreVectors;
  // A result and its zeros must make aligned pairs.
  if (c.zero_offsets.size() % 2 == 0) return kStoreSingles;
  Contraction pairs = c;
  pairs.zero_offsets.clear();
  for (std::size_t i = 0; i < c.zero_offsets.size(); i += 2) {
    pairs.zero_offsets.push_back(i == 0 ? 0 : c.zero_offsets[i - 1]);
    if (c.zero_offsets[i] != pairs.zero_offsets.back() + 1) return kStoreSingles;
  }
  const Index pair{{Digit{2, {1, 1, 1}}}};
  const bool is_aligned = pairs.vector_length(c.result, pair, c.m, 2) == 2 &&
                          pairs.vector_length(c.result, pair, c.n, 2) == 2;
  return is_aligned ? kStorePairs : kStoreSingles;
}

ContractionParams params_of(const Contraction& c, const Cut& cut, std::int64_t wave) {
  ContractionParams p{};
  set_blocks(p, c, cut, wave);
  set_windows(p, c);
  p.k = index_params(c.k);
  const std::array tensors{c.a, c.b, c.result};
  for (int i = 0; i < 3; ++i) {
    p.origin[i] = c.origin[tensors[i]];
    p.group_stride[i] = c.groups.stride[tensors[i]];
  }
  for (const int side : {kSideA, kSideB}) {
    const Index& rows = c.rows_of(tensors[side]);
    p.rows[side] = index_params(rows);
    set_strides(p, int{kRowStrides} + side, rows, tensors[side]);
    set_strides(p, int{kKStrides} + side, c.k, tensors[side]);
    set_strides(p, int{kResultStrides} + side, rows, c.result);
  }
  p.split_stride = cut.splits > 1 ? c.tensors[c.result].elements : 0;
  p.group_channels = c.group_channels;
  p.store = store_of(c);
  const std::int64_t inner = c.n.digits.front().extent, outer = c.n.digits.back().extent;
  p.channel_step = c.n.counts_channels && (inner > 1 || outer == c.n.size());
  const std::size_t step = p.store == kStorePairs ? 2 : 1;
  for (std::size_t i = step - 1; i < c.zero_offsets.size(); i += step) {
    p.zero_offsets[p.zero_count++] = c.zero_offsets[i];
  }
  return p;
}

std::int64_t block_count(const ContractionParams& p) {
  std::int64_t blocks = std::int64_t{p.band_tiles.value} * p.across_tiles.value * p.bands.value *
                        p.groups.value * p.splits;
  blocks = round_up(blocks, p.chunk_tiles.value) * p.cluster.value;
  for (const PhaseParams& phases : p.phases) blocks *= phases.count.value;
  return blocks;
}

}  // namespace warpsmith::mm
