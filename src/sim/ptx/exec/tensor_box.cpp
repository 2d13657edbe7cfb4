#include "sim/ptx/exec/tensor_box.hpp"

#include "core/error.hpp"
#include "sim/core/report.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Position = std::array<s64, 5>;

u64 row_address(const TensorMapFields& map, const Position& at) {
  u64 address = map.base;
  for (int i = 0; i < map.rank; ++i) {
    if (at[i] < 0 || at[i] >= map.extent(i)) return 0;
    address += at[i] * map.strides[i];
  }
  return address;
}

void add_tiled_rows(const TensorMapFields& map, const Position& start, Box& box) {
  for (Position at = start;;) {
    box.rows.push_back(row_address(map, at));
    int i = 1;
    for (; i < map.rank; ++i) {
      at[i] += map.steps[i];
      if (at[i] < start[i] + map.box[i]) break;
      at[i] = start[i];
    }
    if (i == map.rank) return;
  }
}

// A base position runs through the bounding box, and on into the next image.
void add_im2col_rows(const TensorMapFields& map, Position base, const BoxPlace& place, Box& box) {
  const int batch = map.rank - 1;
  for (int pixel = 0; pixel < map.box[1]; ++pixel) {
    Position at = base;
    for (int i = 1; i < batch; ++i) at[i] += place.offsets[i - 1];
    box.rows.push_back(row_address(map, at));
    for (int i = 1; i <= batch; ++i) {
      base[i] += map.steps[i];
      if (i == batch || base[i] < map.extent(i) + map.upper_corner[i - 1]) break;
      base[i] = map.lower_corner[i - 1];
    }
  }
}

}  // namespace

Box find_box(Warp& warp, const Instruction& instruction, int lane, const TensorMapFields& map,
             const BoxPlace& place, bool is_store) {
  const auto illegal = [&](std::string message) {
    warp.stop(instruction, lane, Defect::kIllegalInstruction, std::move(message));
  };
  Position start{};
  std::ranges::copy(place.coordinates, start.begin());
  const s64 size = size_of(map.element);
  if (start[0] * size % 16 != 0) {
    illegal(fmt::format("the innermost coordinate is {}, which is not on a multiple of 16 bytes",
                        start[0]));
  }
  for (int i = 0; i < map.rank; ++i) {
    if (is_store && !map.is_im2col && start[i] < 0) {
      illegal(fmt::format("coordinate {} of a store is {}; it must not be negative", i, start[i]));
    }
    if (!map.is_im2col || i == 0 || i == map.rank - 1) continue;
    const s64 last = map.extent(i) - 1 + map.upper_corner[i - 1];
    if (start[i] < map.lower_corner[i - 1] || start[i] > last) {
      illegal(fmt::format("coordinate {} is {}, outside the bounding box of {} to {}", i, start[i],
                          map.lower_corner[i - 1], last));
    }
    if (place.offsets[i - 1] >> 16 / (map.rank - 2) != 0) {
      illegal(fmt::format("im2col offset {} is {}, which does not fit {} bits", i - 1,
                          place.offsets[i - 1], 16 / (map.rank - 2)));
    }
  }
  Box box{.row_bytes = static_cast<u32>(map.box[0] * size),
          .swizzle_bytes = map.swizzle_bytes,
          .element = map.element};
  const s64 first = std::max<s64>(start[0], 0);
  const s64 end = std::min(start[0] + map.box[0], map.extent(0));
  if (end > first) {
    box.skipped = (first - start[0]) * size;
    // The hardware clips a store only to the next 16 bytes.
    box.inside = align_up((end - first) * size, is_store ? 16 : 1);
  }
  start[0] = end > first ? first : -1;
  if (map.is_im2col) {
    add_im2col_rows(map, start, place, box);
  } else {
    add_tiled_rows(map, start, box);
  }
  return box;
}

}  // namespace warpsmith::sim::ptx
