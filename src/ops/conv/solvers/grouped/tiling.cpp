#include "ops/conv/solvers/grouped/tiling.hpp"

#include <algorithm>
#include <numeric>

#include "core/math.hpp"
#include "kernel/activation.hpp"

namespace warpsmith::conv::grouped {
namespace {

constexpr int kMaxRegisters = 255;
// Longer unrolled tiles outgrow the instruction cache, and take seconds to compile.
constexpr double kMaxUnrolled = 2400;
constexpr double kMostLiveOfRow = 120, kLongestRow = 224;
// An SM's tensor cores finish an mma in this time; half of it at half depth.
constexpr double kMmaClocks = 1.5;

// With `sliced`, a window's place depends on the slice, so every access of a flat patch is tested.
Reach reach_of(Reach reach, Int size, Int tiles, bool flat, bool sliced) {
  if (!flat) return reach;
  reach.edge = tiles == 1 && !sliced ? kEdgeWhole : kEdgeMasked;
  reach.safe = std::clamp<Int>(size - (tiles - 1) * reach.advance, 0,
                               reach.edge == kEdgeWhole ? reach.last + 1 : reach.advance);
  // Testing a few more accesses costs less than a kernel for each size.
  if (reach.edge == kEdgeMasked && reach.safe < reach.advance) reach.safe = std::min(reach.safe, 1);
  if (sliced) reach.safe = 0;
  return reach;
}

int vector_of(const Geometry& geometry, const Reach& across, Int columns, bool flat) {
  if (geometry.channels_last) return 1;
  Int vector = 16 / geometry.element_bytes;
  if (flat) vector = std::gcd(vector, columns);
  return std::gcd(vector, across.advance);
}

void divide_for_ffma(const Geometry& geometry, Tiles& tiles) {
  const int channels = tiles.shape.channels;
  tiles.pack = geometry.depthwise() ? channels : 1;
  tiles.source.channels = tiles.pack;
  tiles.result.channels = channels;
  // Each tap's run starts on a vector.
  if (const Slide& slide = tiles.columns; slide.has_gaps())
    tiles.source.vector = std::gcd(tiles.source.vector, std::gcd(slide.dilation, slide.pad));
  tiles.slot_owners = tiles.pack * geometry.result.width / channels;
  if (geometry.weight_gradient) {
    tiles.owner_sources = tiles.pack;
    tiles.slot_owners *= geometry.source.width;
    tiles.lane_sums = tiles.slice_taps() * channels;
  } else {
    tiles.chunks = tiles.slices * geometry.source.width;
    tiles.lane_weight_words = tiles.slice_taps() * channels;
    tiles.lane_sums = tiles.shape.rows * tiles.shape.columns * channels;
    // With an odd number of vectors, neighbouring owners in a warp read different banks.
    tiles.owner_weight_bytes = 16 * (tiles.chunks * ceil_div(tiles.lane_weight_words, 4) | 1);
  }
}

void divide_for_mma(const Geometry& geometry, Tiles& tiles) {
  const Int sources = geometry.source.width, results = geometry.result.width;
  if (geometry.weight_gradient) {
    tiles.pack = std::max<Int>(1, 16 / std::max(sources, results));
    tiles.warp_workers = 4;
    tiles.source.channels = tiles.source.lane_channels = 2;
    tiles.result.channels = tiles.result.lane_channels = 2;
    tiles.owner_sources = 16;
    tiles.slot_owners = ceil_div(tiles.pack * sources, 16) * ceil_div(tiles.pack * results, 16);
    tiles.lane_sums = 8 * tiles.slice_taps();
    return;
  }
  const int chunk = geometry.element_bytes == 2 && sources % 16 == 0 ? 16 : 8;
  tiles.pack = sources == 4 ? 2 : 1;
  tiles.warp_workers = 8;
  tiles.source.channels = tiles.source.lane_channels = chunk / 4;
  tiles.result.channels = tiles.result.lane_channels = tiles.shape.channels / 4;
  tiles.slot_owners = tiles.pack * results / tiles.shape.channels;
  tiles.chunks = tiles.slices * tiles.pack * sources / chunk;
  tiles.lane_weight_words =
      tiles.slice_taps() * tiles.shape.channels / 8 * chunk * geometry.element_bytes / 16;
  tiles.lane_sums = tiles.shape.rows * tiles.shape.columns * tiles.result.channels * tiles.pack;
  tiles.owner_weight_bytes = 512 * tiles.chunks * ceil_div(tiles.lane_weight_words, 4);
}

void divide_for_bands(const Geometry& geometry, Tiles& tiles) {
  const bool gradient = geometry.weight_gradient;
  const int blocks = round_up(tiles.columns.band_blocks(), gradient ? 2 : 1);
  tiles.pack = tiles.source.channels = tiles.result.channels = tiles.shape.channels;
  tiles.warp_workers = gradient ? 4 : 8;
  tiles.source.across.first = tiles.columns.band_first();
  tiles.source.across.last = tiles.columns.band_first() + 8 * blocks + 7;
  tiles.source.lane_columns = 2;
  tiles.result.lane_columns = gradient ? 1 : 2;
  for (Access* access : {&tiles.source, &tiles.result}) {
    access->vector = std::min(access->vector, access->lane_columns);
    // A lane's columns are not known until it runs.
    if (tiles.shape.flat) access->across.edge = kEdgeMasked;
    access->across.safe = 0;
  }
  if (gradient) {
    tiles.owner_sources = tiles.pack;
    tiles.lane_sums = tiles.pack * tiles.rows.taps * 2 * blocks;
    tiles.warp_copies = 8;
  } else {
    tiles.lane_weight_words = tiles.pack * tiles.rows.taps * blocks;
    tiles.lane_sums = tiles.pack * tiles.shape.rows * 4;
    tiles.chunks = tiles.slices;
    tiles.owner_weight_bytes = tiles.chunks * round_up(4 * tiles.pack * tiles.slice_taps(), 16);
  }
}

// The pairs of a result position and a tap that meet the image.
int count_products(const Slide& slide, const Reach& source, const Reach& result) {
  if (slide.spread == 1 && source.edge != kEdgeWhole && result.edge != kEdgeWhole) {
    return slide.tile * slide.taps;
  }
  int products = 0;
  for (int position = 0; position < slide.tile; ++position) {
    for (int tap = 0; tap < slide.taps; ++tap) {
      products += slide.reads(position, tap) && !result.absent(position) &&
                  !source.absent(slide.source(position, tap));
    }
  }
  return products;
}

// A lane's traffic with one tensor's patch, for one tile.
struct Traffic {
  double rows = 0, elements = 0, accesses = 0, instructions = 0;

  // The slides are given for a window whose gaps, if it has any, are not loaded.
  Traffic(const Access& access, bool channels_last, const Slide* down = nullptr,
          const Slide* along = nullptr) {
    const auto is_gap = [](const Slide* slide, int position) {
      return slide != nullptr && slide->has_gaps() &&
             (position - slide->first()) % slide->dilation >= slide->tile;
    };
    const int vector = access.vector, lines = channels_last ? 1 : access.channels;
    const Reach& across = access.across;
    int masked_rows = 0, columns = 0, masked_columns = 0, row_elements = 0, gaps = 0;
    for (int y = access.down.first; y <= access.down.last; ++y) {
      if (is_gap(down, y)) continue;
      rows += !access.down.absent(y);
      masked_rows += access.down.masked(y);
    }
    for (int x = quotient_down(across.first, vector) * vector; x <= across.last; x += vector) {
      gaps += is_gap(along, x);
      if (across.absent(x) || is_gap(along, x)) continue;
      ++columns;
      masked_columns += across.masked(x);
      row_elements += std::min(x + vector - 1, across.last) - std::max(x, across.first) + 1;
    }
    accesses = rows * columns * lines;
    elements = rows * row_elements * access.channels;
    const double masked = masked_rows * columns + (rows - masked_rows) * masked_columns;
    const double for_row = 0.5 * (channels_last ? across.last - across.first - gaps : lines);
    instructions = accesses + masked * lines + rows * for_row;
    if (access.lane_columns > 0) {
      for (double* shared : {&elements, &accesses, &instructions})
        *shared *= access.lane_columns / 8.0;
    }
  }
};

// One chunk's arithmetic, with the conversions or shuffles that feed it.
void count_arithmetic(const Geometry& geometry, const Traffic& source, const Traffic& result,
                      Tiles& tiles) {
  const bool half = geometry.element_bytes == 2;
  const double down = count_products(tiles.rows, tiles.source.down, tiles.result.down);
  TileCost& cost = tiles.cost;
  if (tiles.shape.engine == Engine::kFfma) {
    cost.instructions = down * tiles.shape.channels *
                        count_products(tiles.columns, tiles.source.across, tiles.result.across);
    if (geometry.with_dw != kNoDw) cost.instructions *= 2;
    cost.multiply_adds = cost.instructions * tiles.chunks;
    if (half) cost.instructions += source.elements + geometry.weight_gradient * result.elements;
    return;
  }
  if (tiles.shape.engine == Engine::kBanded) {
    const int blocks = (tiles.source.across.last - tiles.source.across.first) / 8;
    const double halves = down * tiles.pack * blocks / (geometry.weight_gradient ? 2 : 1);
    cost.instructions = halves * (geometry.weight_gradient ? 1.2 : 0.7) + 0.5 * source.elements +
                        geometry.weight_gradient * result.elements;
    cost.tensor_clocks = halves * kMmaClocks / 2;
    return;
  }
  const double across = 1.0 * tiles.shape.columns * tiles.columns.taps / tiles.columns.spread;
  const double words = across * tiles.source.channels / (half ? 2 : 1);
  double count = 0;
  bool full_depth = !half;
  if (geometry.weight_gradient) {
    full_depth = tiles.shape.columns % (half ? 4 : 2) == 0;
    count = down * words / (full_depth ? 2 : 1);
    cost.instructions = 1.2 * source.rows * words + result.elements * (half ? 1 : 2);
  } else {
    full_depth = !half || tiles.source.channels == 4;
    count = down * across / 2 * tiles.shape.channels / 8 * tiles.pack;
    cost.instructions = 1.5 * source.rows * words * tiles.pack;
  }
  cost.instructions += 1.5 * count;
  cost.tensor_clocks = count * kMmaClocks * (full_depth ? 1 : 0.5);
}

void count_costs(const Geometry& geometry, Tiles& tiles) {
  const Traffic source(tiles.source, geometry.channels_last, &tiles.rows,
                       tiles.shape.engine == Engine::kFfma ? &tiles.columns : nullptr);
  const Traffic result(tiles.result, geometry.channels_last);
  count_arithmetic(geometry, source, result, tiles);
  TileCost& cost = tiles.cost;
  cost.instructions += source.instructions;
  if (tiles.chunks > 1) {
    // A band's words are put together from two taps each.
    const bool banded = tiles.shape.engine == Engine::kBanded;
    cost.instructions += tiles.lane_weight_words * (banded ? 3 : 0.25) + 12;
    cost.weight_wavefronts = tiles.chunks * tiles.lane_weight_words *
                             (banded                               ? 2
                              : tiles.shape.engine == Engine::kMma ? 1
                                                                   : 0.5);
  }
  double finishing = result.instructions + 45;
  if (!geometry.weight_gradient) {
    finishing +=
        result.elements *
            ((geometry.element_bytes == 2 ? 0.5 : 0) + (tiles.shape.engine == Engine::kMma) +
             epilogue_instructions(geometry.epilogue) + 3.5 * static_cast<int>(geometry.with_dw)) +
        (tiles.chunks > 1 ? 0.5 * tiles.lane_sums : 0);
  }
  cost.unrolled = cost.instructions + finishing / tiles.chunks;
  cost.instructions = cost.instructions * tiles.chunks + finishing * tiles.planes.tile;
  cost.tensor_clocks *= tiles.chunks;
  cost.source_accesses = source.accesses * tiles.chunks;
  cost.result_accesses =
      result.accesses * tiles.planes.tile * (geometry.results_read() + geometry.results_written());

  // A row in use and one on its way; for the weight gradient, also the rows of dy in reach.
  const double row = source.elements / std::max(source.rows, 1.0);
  double live = (tiles.shape.engine == Engine::kFfma ? 1.5 : 2.5) * row;
  // A filter of one long row slides along it, and never holds all of it.
  if (tiles.shape.engine == Engine::kFfma && geometry.rows.taps == 1 && row <= kLongestRow)
    live = std::min(live, kMostLiveOfRow);
  if (geometry.weight_gradient) {
    const int rows = std::min<int>(tiles.shape.rows, ceil_div(tiles.rows.taps, tiles.rows.stride));
    const bool packed = tiles.shape.engine != Engine::kFfma && geometry.element_bytes == 2;
    live += rows * result.elements / result.rows * (packed ? 0.5 : 1);
  }
  if (geometry.with_dw != kNoDw) {  // Its sums, and the rows of x that a row of dy meets.
    const int rows = std::min(tiles.shape.rows, tiles.rows.taps + 1);
    live += tiles.lane_weight_words + rows * result.elements / result.rows;
  }
  tiles.registers = tiles.lane_sums + tiles.lane_weight_words + static_cast<int>(live) +
                    tiles.result.channels * epilogue_registers(geometry.epilogue) +
                    (tiles.shape.engine == Engine::kMma ? 30 : 22);
  // Each row has its test, and under a dilation more of dy's rows are in reach.
  const bool is_masked =
      tiles.source.down.edge == kEdgeMasked || tiles.source.across.edge == kEdgeMasked;
  tiles.spare_registers = is_masked ? static_cast<int>(source.rows) : 0;
  if (geometry.weight_gradient && tiles.rows.dilation > 1)
    tiles.spare_registers += result.elements / 2;
}

std::vector<int> channel_choices(const Geometry& geometry, Engine engine) {
  const Int sources = geometry.source.width, results = geometry.result.width;
  std::vector<int> choices;
  if (engine != Engine::kMma) {
    for (const int channels : {1, 2, 3, 4, 5, 8}) {
      // One NHWC access takes the lane's channels.
      const bool one_access =
          geometry.channels_last && 8 % channels == 0 && channels * geometry.element_bytes <= 16;
      const bool allowed = geometry.depthwise()
                               ? channels == 1 || one_access
                               : results % channels == 0 && (one_access || !geometry.channels_last);
      if (allowed) choices.push_back(channels);
    }
  } else if (geometry.weight_gradient) {
    if (sources % 2 == 0 && results % 2 == 0) choices.push_back(16);
  } else if (sources == 4 && results == 4 && geometry.element_bytes == 2) {
    choices.push_back(8);
  } else if (sources % 8 == 0) {
    for (int channels = 8; channels <= 32 && results % channels == 0; channels *= 2) {
      choices.push_back(channels);
    }
  }
  return choices;
}

// Lengths that are multiples of `unit`, up to the first that covers the axis.
std::vector<int> length_choices(std::initializer_list<int> lengths, int unit, Int size) {
  std::vector<int> choices;
  for (const int length : lengths) {
    const int rounded = round_up(length, unit);
    if (choices.empty() || (choices.back() < rounded && choices.back() < size)) {
      choices.push_back(rounded);
    }
  }
  return choices;
}

// The whole filter, and for a tall one also the bands that it can be cut into.
std::vector<int> band_choices(const Geometry& geometry, Engine engine) {
  constexpr int kShortestCut = 9;
  const int taps = geometry.rows.taps;
  std::vector<int> choices{0};
  if (geometry.with_dw != kNoDw) return choices;
  if (taps < kShortestCut || geometry.taps() < 3 * kShortestCut || geometry.rows.spread > 1)
    return choices;
  for (const int bands : {2, 3, 4, 6, taps}) {
    const int band = ceil_div(taps, bands);
    // Single rows leave the banded engine nothing to reuse.
    if ((geometry.weight_gradient || taps % band == 0) && band != choices.back() &&
        (engine != Engine::kBanded || band > 1)) {
      choices.push_back(band);
    }
  }
  return choices;
}

bool can_be_flat(const Geometry& geometry, const Images& images) {
  // Larger planes gain only if their rows are too odd for cp.async.
  const Int most_pixels = images.size[kColumn] * geometry.element_bytes % 4 == 0 ? 4096 : 20000;
  const auto has_stride = [&](int axis, Int stride) {
    return images.size[axis] == 1 || images.stride[axis] == stride;
  };
  return images.pixels() <= most_pixels &&
         (geometry.channels_last || (has_stride(kRow, images.size[kColumn]) &&
                                     has_stride(kPlane, images.size[kRow] * images.size[kColumn]) &&
                                     has_stride(kChannel, images.pixels())));
}

}  // namespace

double epilogue_instructions(const Epilogue& epilogue) {
  const ActivationFunction function = epilogue.activation;
  const int activation = function == ActivationFunction::kIdentity ? 0
                         : has_two_slopes(function)                ? 2
                         : function == ActivationFunction::kGelu   ? 20
                                                                   : 7;
  return (epilogue.uses_channels() || epilogue.alpha != 1) +
         activation * (epilogue.saved ? 1.5 : 1) + 2.5 * epilogue.tensors_read() +
         10 * epilogue.mask + epilogue.preactivation + 4.5 * epilogue.has_statistics();
}

int epilogue_registers(const Epilogue& epilogue) {
  return (epilogue.bias || epilogue.norm) + epilogue.norm + 3 * epilogue.coefficients +
         3 * epilogue.moments + 2 * epilogue.sums;
}

Int Access::bytes(const Geometry& geometry) const {
  return std::min<Int>(16, (geometry.channels_last ? channels : vector) * geometry.element_bytes);
}

Int Access::least_wavefronts(const Geometry& geometry, Int adjacent_tiles) const {
  const Int unit = std::max<Int>(4, bytes(geometry)), together = 128 / unit;
  const Int step = across.advance * geometry.element_bytes;
  if (geometry.channels_last || lane_channels + lane_columns > 0 || step % unit != 0)
    return unit / 4;
  const Int banks = together / std::gcd(step / unit, together);
  return unit / 4 * ceil_div(std::min(adjacent_tiles, together), banks);
}

Config config_of(const TileShape& tile, const BlockShape& block) {
  Config config{
      {"tile_h", tile.rows},     {"tile_w", tile.columns},       {"tile_c", tile.channels},
      {"flat", tile.flat},       {"slots", block.slots},         {"images", block.images},
      {"down", block.tile_rows}, {"across", block.tile_columns}, {"workers", block.workers},
      {"splits", block.splits},  {"skewed", block.skewed}};
  if (tile.band != 0) config = config.with("band", tile.band);
  return block.tile_planes == 1 ? config : config.with("deep", block.tile_planes);
}

TileShape tile_of(Engine engine, const Config& config) {
  return {engine,
          static_cast<int>(config["tile_h"]),
          static_cast<int>(config["tile_w"]),
          static_cast<int>(config["tile_c"]),
          config["flat"] != 0,
          static_cast<int>(config.value_or("band", 0))};
}

BlockShape block_of(const Config& config) {
  return {config["slots"],  config["images"],  config.value_or("deep", 1), config["down"],
          config["across"], config["workers"], config["splits"],           config["skewed"] != 0};
}

Tiles::Tiles(const Geometry& geometry, const TileShape& shape)
    : shape(shape),
      planes(geometry.planes),
      rows(geometry.rows),
      columns(geometry.columns),
      bands(shape.band == 0 ? 1 : ceil_div(rows.taps, shape.band)),
      slices(planes.taps * bands),
      deep(ceil_div(geometry.result.size[kPlane], planes.spread)),
      down(ceil_div(geometry.result.size[kRow], shape.rows)),
      across(ceil_div(geometry.result.size[kColumn], shape.columns)) {
  planes.tile = planes.spread;
  rows.tile = shape.rows;
  columns.tile = shape.columns;
  if (shape.band != 0) rows.taps = shape.band;
  const auto access = [&](const Images& images, Reach by_plane, Reach by_row, Reach by_column) {
    return Access{
        by_plane,
        reach_of(by_row, images.size[kRow], down, shape.flat, geometry.volume || bands > 1),
        reach_of(by_column, images.size[kColumn], across, shape.flat, false), 1,
        vector_of(geometry, by_column, images.size[kColumn], shape.flat)};
  };
  const auto window = [](const Slide& slide) {
    return Reach{slide.first(), slide.last(), slide.advance()};
  };
  const auto own = [](const Slide& slide) { return Reach{0, slide.tile - 1, slide.tile}; };
  source = access(geometry.source, window(planes), window(rows), window(columns));
  source.down.beyond = (bands - 1) * rows.taps * rows.dilation;
  result = access(geometry.result, own(planes), own(rows), own(columns));

  switch (shape.engine) {
    case Engine::kFfma: divide_for_ffma(geometry, *this); break;
    case Engine::kMma: divide_for_mma(geometry, *this); break;
    case Engine::kBanded: divide_for_bands(geometry, *this); break;
  }
  if (geometry.weight_gradient) slot_owners *= slices;
  slots = ceil_div(geometry.groups, pack);
  count_costs(geometry, *this);
}

int resident_threads(int registers) {
  for (const int threads : {1024, 768, 640, 512, 384}) {
    if (registers <= 65536 / threads / 8 * 8) return threads;
  }
  return 256;
}

bool for_each_tile(const Geometry& geometry, Engine engine,
                   const std::function<bool(const Tiles&)>& visit) {
  // mma takes two pixels of a tile at once.
  const int column_unit = geometry.columns.spread * (engine == Engine::kMma ? 2 : 1);
  const bool flat =
      can_be_flat(geometry, geometry.source) && can_be_flat(geometry, geometry.result);
  const PerAxis& size = geometry.result.size;
  const std::vector<int> widths =
      engine == Engine::kBanded ? std::vector{16}
                                : length_choices({1, 2, 4, 7, 8, 16}, column_unit, size[kColumn]);

  const auto visit_sizes = [&](int channels, int band) {
    for (const int rows : length_choices({1, 2, 4, 7, 8, 14}, geometry.rows.spread, size[kRow])) {
      for (const int columns : widths) {
        for (int is_flat = 0; is_flat <= flat; ++is_flat) {
          const Tiles tiles(geometry, {engine, rows, columns, channels, is_flat == 1, band});
          if (tiles.registers <= kMaxRegisters && tiles.cost.unrolled <= kMaxUnrolled &&
              visit(tiles))
            return true;
        }
      }
    }
    return false;
  };
  for (const int band : band_choices(geometry, engine)) {
    for (const int channels : channel_choices(geometry, engine)) {
      if (visit_sizes(channels, band)) return true;
    }
  }
  return false;
}

}  // namespace warpsmith::conv::grouped
