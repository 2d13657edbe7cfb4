// Planning is on every new shape's path, so the search narrows in stages, each dearer than the one
// before: tiles by their work, blocks by their waste, then the cost model, then bank conflicts.
#include "ops/conv/solvers/grouped/search.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <ranges>
#include <utility>

#include "core/math.hpp"

namespace warpsmith::conv::grouped {
namespace {

constexpr std::size_t kTilesGlanced = 8;  // Flat, and as many with halos.
constexpr std::size_t kShapesGlanced = 2;
constexpr std::size_t kTilesSurveyed = 5;
constexpr std::size_t kShapesSurveyed = 16;
constexpr std::size_t kTilesRefined = 3;
constexpr std::size_t kBlocksRefined = 5;
constexpr std::size_t kTilesListed = 2;
constexpr std::size_t kBlocksListed = 4;
// Steps of about this size keep several blocks on an SM, each with enough to do.
constexpr double kIdealStepBytes = 24000;

struct Candidate {
  BlockShape shape;
  double cost;
  Int threads, grid;

  // Whether timing both is unlikely to teach anything.
  bool resembles(const Candidate& other) const {
    const auto near = [](Int a, Int b) { return 2 * a < 3 * b && 2 * b < 3 * a; };
    return near(threads, other.threads) && grid < 3 * other.grid && other.grid < 3 * grid &&
           near(shape.slots, other.shape.slots) && near(shape.images, other.shape.images);
  }
};

// Whether a shape of this cost would be among those that are surveyed, which are in order.
bool would_keep(const std::vector<Candidate>& shapes, double cost) {
  return shapes.size() < kShapesSurveyed || cost < shapes.back().cost;
}

void keep(std::vector<Candidate>& shapes, const Candidate& shape) {
  shapes.insert(std::ranges::upper_bound(shapes, shape.cost, {}, &Candidate::cost), shape);
  if (shapes.size() > kShapesSurveyed) shapes.pop_back();
}

// The cheapest, skipping each that resembles a cheaper one.
void keep_distinct(std::vector<Candidate>& candidates, std::size_t count) {
  std::vector<Candidate> kept;
  while (kept.size() < count && !candidates.empty()) {
    kept.push_back(std::ranges::min(candidates, {}, &Candidate::cost));
    std::erase_if(candidates, [&](const Candidate& next) { return next.resembles(kept.back()); });
  }
  candidates = std::move(kept);
}

// A way to cut an axis: the size of a piece, and what all the pieces cover over what they must.
struct Cut {
  Int size;
  double waste;
};

// The exact ones, and even ones wherever those leave a gap.
std::vector<Cut> cuts_of(Int count, Int most) {
  std::vector<Cut> cuts;
  for (Int size = 1; size <= std::min(count, most); ++size) {
    const Int pieces = ceil_div(count, size);
    const bool even = size == ceil_div(count, pieces) || size % 8 == 0;
    if (pieces * size == count || (even && size >= 2 * cuts.back().size)) {
      cuts.push_back({size, 1.0 * pieces * size / count});
    }
  }
  return cuts;
}

// A step's offsets have 32 bits. Where the epilogue tells images apart, a block has only one.
Int image_limit(const Geometry& geometry) {
  if (geometry.epilogue.per_image) return 1;
  const Int stride = std::max(geometry.source.stride[kImage], geometry.result.stride[kImage]);
  return std::min<Int>(32, 1 + (Int{1} << 31) / (stride * geometry.element_bytes + 1));
}

BlockShape smallest_block(const Geometry& geometry, const Tiles& tiles) {
  const bool flat = tiles.shape.flat;
  return {.slots = 1,
          .images = 1,
          .tile_planes = flat ? tiles.deep : 1,
          .tile_rows = flat ? tiles.down : 1,
          .tile_columns = flat ? tiles.across : 1,
          .workers = tiles.warp_workers,
          .splits = geometry.batch(),
          .skewed = false};
}

bool fits(const Geometry& geometry, const Tiles& tiles, const DeviceInfo& device) {
  const BlockPlan plan(geometry, tiles, smallest_block(geometry, tiles), BlockPlan::kRough);
  return resident_blocks(tiles, plan, device) > 0;
}

// Finds good blocks for one tile, which fits.
class BlockSearch {
 public:
  BlockSearch(const Geometry& geometry, const Tiles& tiles, const DeviceInfo& device)
      : geometry_(geometry), tiles_(tiles), device_(device), shapes_(least_wasteful()) {}

  const TileShape& tile() const { return tiles_.shape; }
  // Best first, and no two alike. They are rough until some have been refined.
  const std::vector<Candidate>& found() const { return refined_.empty() ? rough_ : refined_; }

  // Prices the first `count` shapes roughly.
  void survey(std::size_t count) {
    for (; surveyed_ < std::min(count, shapes_.size()); ++surveyed_) {
      try_splits(shapes_[surveyed_].shape);
    }
    if (rough_.empty()) {
      consider({geometry_, tiles_, smallest_block(geometry_, tiles_), BlockPlan::kRough}, rough_);
    }
    keep_distinct(rough_, kBlocksRefined);
  }

  // Counts the bank conflicts of the best `count` rough blocks.
  void refine(std::size_t count) {
    for (; counted_ < std::min(count, rough_.size()); ++counted_) {
      BlockShape shape = rough_[counted_].shape;
      consider({geometry_, tiles_, shape, BlockPlan::kExact}, refined_);
      shape.skewed = true;
      consider({geometry_, tiles_, shape, BlockPlan::kExact}, refined_);
    }
    keep_distinct(refined_, kBlocksListed);
  }

 private:
  // The source positions that a region reads along one axis, over those that are its own.
  static double halo(const Reach& reach, Int tiles, Int all_tiles) {
    const Int extra = std::max<Int>(0, reach.extent(1) - reach.advance);
    return tiles == all_tiles ? 1 : 1 + 1.0 * extra / (tiles * reach.advance);
  }

  // Runs of adjacent bytes should be long, and whole sectors.
  double run_waste(const BlockShape& shape) const {
    const Images& images = geometry_.result;
    Int run = shape.slots * tiles_.pack * std::min(images.width, geometry_.source.width);
    if (geometry_.channels_last) {
      if (shape.slots == tiles_.slots) return 1;
    } else if (tiles_.shape.flat) {
      run *= images.pixels();
    } else {
      if (shape.tile_columns == tiles_.across) return 1;
      run = shape.tile_columns * tiles_.shape.columns;
    }
    run *= geometry_.element_bytes;
    return 1 + (run % 32 != 0 ? 40.0 : run % 128 != 0 ? 6.0 : 1.0) / run;
  }

  // With what they cover and read beyond their own. Large regions come first: they tend to be good,
  // and then rule most of the rest out early.
  struct Region {
    Int planes, rows, columns;
    double waste, halos;
  };
  std::vector<Region> regions() const {
    const auto cuts = [&](Int tiles, Int most) {
      return tiles_.shape.flat ? std::vector<Cut>{{tiles, 1}} : cuts_of(tiles, most);
    };
    const Access& source = tiles_.source;
    const std::vector<Cut> down = cuts(tiles_.down, 64), across = cuts(tiles_.across, 256);
    std::vector<Region> regions;
    for (const Cut& planes : cuts(tiles_.deep, 16)) {
      for (const Cut& rows : down) {
        for (const Cut& columns : across) {
          regions.push_back({planes.size, rows.size, columns.size,
                             planes.waste * rows.waste * columns.waste,
                             halo(source.deep, planes.size, tiles_.deep) *
                                 halo(source.down, rows.size, tiles_.down) *
                                 halo(source.across, columns.size, tiles_.across)});
        }
      }
    }
    std::ranges::reverse(regions);
    return regions;
  }

  std::vector<Candidate> least_wasteful() const {
    const std::vector<Cut> slots = cuts_of(tiles_.slots, 64);
    const std::vector<Cut> images = cuts_of(geometry_.batch(), image_limit(geometry_));
    const Int tile_bytes =
        tiles_.pack * geometry_.element_bytes *
        (geometry_.sources_read() * geometry_.source.width * tiles_.planes.advance() *
             tiles_.rows.advance() * tiles_.columns.advance() +
         std::max(geometry_.results_read(), 1) * geometry_.result.width * tiles_.planes.tile *
             tiles_.shape.rows * tiles_.shape.columns);
    const double ideal_bytes =
        std::min(kIdealStepBytes * std::max(1.0, 512.0 / tiles_.resident_threads()),
                 geometry_.tensor_bytes() / device_.sm_count);

    constexpr double kOffSizePrice = 0.025;
    std::vector<Candidate> shapes;
    for (const auto& [planes, rows, columns, region_waste, halos] : regions()) {
      for (const Cut& slot : slots) {
        BlockShape shape{slot.size, 1, planes, rows, columns, 0, 1, false};
        const double waste = region_waste * slot.waste * (1 + 0.2 * (halos - 1)) * run_waste(shape);
        if (!would_keep(shapes, waste * (1 + 2 * kOffSizePrice))) continue;
        for (const Cut& image : images) {
          shape.images = image.size;
          const double bytes = 1.0 * tile_bytes * slot.size * planes * rows * columns * image.size;
          if (2 * halos * bytes > device_.shared_bytes_per_block) break;
          if (6 * bytes < ideal_bytes && &image != &images.back()) continue;
          const double off_size = bytes / ideal_bytes + ideal_bytes / bytes;
          add_workers(shape, waste * image.waste * (1 + kOffSizePrice * off_size), shapes);
        }
      }
    }
    return shapes;
  }

  // With the two smallest numbers of tiles for each worker that a block has the threads for.
  void add_workers(BlockShape shape, double waste, std::vector<Candidate>& shapes) const {
    if (!would_keep(shapes, waste)) return;
    const int step_tiles = shape.images * shape.tile_planes * shape.tile_rows * shape.tile_columns;
    const Int owner_threads = shape.slots * tiles_.slot_owners * tiles_.worker_threads();
    const Int most_threads = std::min(512, tiles_.resident_threads());
    for (int passes = 1, tried = 0; tried < 2; passes *= 2) {
      shape.workers = (((step_tiles - 1) / passes) | (tiles_.warp_workers - 1)) + 1;
      const Int threads = round_up(owner_threads * shape.workers, 32);
      if (threads < 96 && passes > 1) break;
      if (threads <= most_threads) {
        const double idle = 1.0 * threads * passes / (owner_threads * step_tiles);
        // Among equals, prefer more threads, and the same number for each of the four schedulers.
        const double preference =
            1 + 1.0 / threads + 0.01 * tried + (threads > 128 && threads % 128 != 0 ? 0.02 : 0);
        keep(shapes, {shape, waste * (1 + idle) / 2 * preference});
        ++tried;
      }
      if (shape.workers == tiles_.warp_workers) break;
    }
  }

  // From half a wave of blocks to one for every step.
  void try_splits(const BlockShape& shape) {
    BlockPlan plan(geometry_, tiles_, shape, BlockPlan::kRough);
    const Int room = resident_blocks(tiles_, plan, device_) * device_.sm_count;
    const Int per_split = plan.grid() / plan.blocks[kImage];
    Int before = 0;
    for (const Int blocks : {room / 2, room, 2 * room, 4 * room, per_split * plan.steps}) {
      const Int most = geometry_.epilogue.per_image
                           ? plan.steps
                           : std::clamp<Int>(blocks / per_split, 1, plan.steps);
      const Int splits = ceil_div(plan.steps, ceil_div(plan.steps, most));
      if (splits == std::exchange(before, splits)) continue;
      plan.set_splits(geometry_, tiles_, splits);
      consider(plan, rough_);
    }
  }

  void consider(const BlockPlan& plan, std::vector<Candidate>& found) const {
    if (resident_blocks(tiles_, plan, device_) == 0) return;
    found.push_back(
        {plan.shape, estimate_us(geometry_, tiles_, plan, device_), plan.threads, plan.grid()});
  }

  const Geometry& geometry_;
  const Tiles& tiles_;
  const DeviceInfo& device_;
  std::vector<Candidate> shapes_, rough_, refined_;
  std::size_t surveyed_ = 0, counted_ = 0;
};

// Each tile is a kernel to compile. Images whose size may vary keep to one stock tile, unless
// another is far better.
double handicap(const Geometry& geometry, const TileShape& tile) {
  constexpr double kSpecialTile = 1.2;
  const PerAxis& size = geometry.result.size;
  if (!geometry.size_may_vary() || tile.engine == Engine::kMma) return 1;
  const bool banded = tile.engine == Engine::kBanded, last = geometry.channels_last;
  const int columns = banded ? 16 : last && size[kRow] > 1 ? 4 : 8;
  const bool is_stock = tile.rows == (size[kRow] > 1 ? 4 : 1) && tile.columns == columns &&
                        (!geometry.depthwise() || tile.channels == (!last    ? 1
                                                                    : banded ? 4
                                                                             : 2)) &&
                        !(last && tile.flat);
  return is_stock ? 1 : kSpecialTile;
}

// Orders tiles before any block is known: their work, and how well an SM can be filled with them.
double promise(const Geometry& geometry, const Tiles& tiles, const DeviceInfo& device) {
  const double jobs = 1.0 * tiles.deep * tiles.down * tiles.across * tiles.slots *
                      tiles.slot_owners * tiles.worker_threads();
  const double image_bytes =
      geometry.element_bytes * (2.0 * geometry.source.size[kChannel] * geometry.source.pixels() +
                                1.0 * geometry.result.size[kChannel] * geometry.result.pixels());
  const double threads = std::min({1.0 * tiles.resident_threads(),
                                   0.7 * device.shared_bytes_per_sm * jobs / image_bytes,
                                   jobs * geometry.batch() / device.sm_count});
  const bool odd_rows = !geometry.channels_last && !tiles.shape.flat &&
                        geometry.source.size[kColumn] * geometry.element_bytes % 16 != 0;
  const auto words = [&](const Access& access) {
    return access.least_wavefronts(geometry, tiles.across);
  };
  const TileCost& cost = tiles.cost;
  const double work = 1.4 * cost.instructions - 0.4 * cost.multiply_adds + 100 +
                      cost.source_accesses * words(tiles.source) +
                      cost.result_accesses * words(tiles.result);
  return jobs * work * (1 + 128 / threads) * (odd_rows ? 1.3 : 1) * handicap(geometry, tiles.shape);
}

}  // namespace

bool can_run(const Geometry& geometry, Engine engine, const DeviceInfo& device) {
  return for_each_tile(geometry, engine,
                       [&](const Tiles& tiles) { return fits(geometry, tiles, device); });
}

bool can_run(const Geometry& geometry, Engine engine, const DeviceInfo& device,
             const Config& config) {
  const Config usual = config_of({}, {.tile_planes = 1});
  for (const Config::Field& field : usual.fields()) {
    if (!config.has(field.name)) return false;
  }
  const BlockShape block = block_of(config);
  const auto within = [](Int value, Int least, Int most) {
    return least <= value && value <= most;
  };
  return for_each_tile(geometry, engine, [&](const Tiles& tiles) {
    const BlockShape least = smallest_block(geometry, tiles);
    return config_of(tiles.shape, block) == config &&
           within(block.slots, 1, std::min<Int>(tiles.slots, 64)) &&
           within(block.images, 1, std::min(geometry.batch(), image_limit(geometry))) &&
           within(block.tile_planes, least.tile_planes, tiles.deep) &&
           within(block.tile_rows, least.tile_rows, tiles.down) &&
           within(block.tile_columns, least.tile_columns, tiles.across) &&
           within(block.workers, 1, 1024) && block.workers % tiles.warp_workers == 0 &&
           within(block.splits, geometry.epilogue.per_image ? geometry.batch() : 1,
                  geometry.batch() / block.images) &&
           resident_blocks(tiles, {geometry, tiles, block, BlockPlan::kExact}, device) > 0;
  });
}

std::vector<Config> search(const Geometry& geometry, Engine engine, const DeviceInfo& device) {
  std::deque<Tiles> all;
  std::vector<std::pair<double, std::size_t>> order;
  for_each_tile(geometry, engine, [&](const Tiles& tiles) {
    order.emplace_back(promise(geometry, tiles, device), all.size());
    all.push_back(tiles);
    return false;
  });
  std::ranges::sort(order);

  std::list<BlockSearch> searches;
  const auto keep_best = [&](std::size_t count) {
    searches.sort([&](const BlockSearch& a, const BlockSearch& b) {
      return a.found()[0].cost * handicap(geometry, a.tile()) <
             b.found()[0].cost * handicap(geometry, b.tile());
    });
    while (searches.size() > count) searches.pop_back();
  };
  std::array<std::size_t, 2> glanced{};
  for (const auto& [score, index] : order) {
    std::size_t& count = glanced[all[index].shape.flat];
    if (count == kTilesGlanced || !fits(geometry, all[index], device)) continue;
    searches.emplace_back(geometry, all[index], device).survey(kShapesGlanced);
    ++count;
  }
  keep_best(kTilesSurveyed);
  for (BlockSearch& search : searches) search.survey(kShapesSurveyed);
  keep_best(kTilesRefined);
  for (BlockSearch& search : searches) search.refine(1);
  keep_best(kTilesListed);

  // A second tile costs a compilation, so it must stand a chance. Where memory is the limit the
  // tile matters little, except in NHWC, where it decides the shape of the regions.
  const double best_us = searches.front().found()[0].cost;
  const bool memory_bound = best_us < 1.4 * geometry.tensor_bytes() / device.memory_bytes_per_us;
  const double second_us = searches.back().found()[0].cost;
  if (second_us > 1.06 * best_us || second_us < best_us ||
      (memory_bound && !geometry.channels_last)) {
    keep_best(1);
  }
  for (BlockSearch& search : searches) search.refine(kBlocksRefined / searches.size() + 1);
  std::vector<Config> configs;
  for (const BlockSearch& search : searches) {
    for (const Candidate& block :
         search.found() | std::views::take(kBlocksListed / searches.size())) {
      configs.push_back(config_of(search.tile(), block.shape));
    }
  }
  return configs;
}

}  // namespace warpsmith::conv::grouped
