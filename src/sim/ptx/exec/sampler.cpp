#include "sim/ptx/exec/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "core/error.hpp"

namespace warpsmith::sim::ptx {
namespace {

using Vector = std::array<float, 3>;

constexpr s32 kOutside = -1;
constexpr int kFaces = 6;

// floor(value * 2^bits). A NaN or a subnormal counts as 0. Past the limit, which is even, no float
// has a fraction.
s64 to_fixed(float value, int bits) {
  constexpr float kLimit = 1 << 24;
  if (!(std::abs(value) >= 0x1p-126F)) return 0;
  const double scaled = double{std::clamp(value, -kLimit, kLimit)} * (1 << bits);
  const auto whole = static_cast<s64>(scaled);
  return whole - (scaled < static_cast<double>(whole));
}

// The share of `weight` for a fraction.
u32 part_of(u32 weight, u32 fraction) {
  return (weight * fraction + kWholeWeight / 2) >> kWeightBits;
}

s32 addressed(s64 index, s32 size, AddressMode mode) {
  if (index >= 0 && index < size) return static_cast<s32>(index);
  const auto wrapped = [&](s64 period) {
    return static_cast<s32>((index % period + period) % period);
  };
  switch (mode) {
    case AddressMode::kWrap: return wrapped(size);
    case AddressMode::kClamp: return index < 0 ? 0 : size - 1;
    case AddressMode::kMirror: {
      const s32 place = wrapped(s64{2} * size);
      return place < size ? place : 2 * size - 1 - place;
    }
    default: return kOutside;
  }
}

// A face's outward normal, and the directions in which its x and its y grow: each an axis and a
// sign.
struct Face {
  struct Direction {
    int axis, sign;
  } normal, x, y;
};
constexpr Face kCube[kFaces] = {{{0, 1}, {2, -1}, {1, -1}}, {{0, -1}, {2, 1}, {1, -1}},
                                {{1, 1}, {0, 1}, {2, 1}},   {{1, -1}, {0, 1}, {2, -1}},
                                {{2, 1}, {0, 1}, {1, -1}},  {{2, -1}, {0, -1}, {1, -1}}};

template <class T>
int face_towards(const std::array<T, 3>& direction) {
  int axis = 0;
  for (const int other : {1, 2}) {
    if (std::abs(direction[other]) >= std::abs(direction[axis])) axis = other;
  }
  return 2 * axis + (direction[axis] < 0);
}

// The point where a direction meets the cube whose faces are at 1 and -1.
Vector on_cube(Vector direction) {
  const float scale = 1 / std::abs(direction[face_towards(direction) / 2]);
  for (float& component : direction) component = std::isinf(scale) ? 0 : component * scale;
  return direction;
}

// The sampler's estimate of a vector's length.
float length_of(Vector vector) {
  for (float& component : vector) component = std::abs(component);
  std::ranges::sort(vector, std::greater());
  return vector[0] + vector[1] * 11 / 32 + vector[2] / 4;
}

// To base 2. The hardware looks up eight bits of the mantissa in a table, to which this is fitted.
float logarithm(float value) {
  static const auto kTable = [] {
    std::array<float, kWholeWeight> table{};
    for (u32 i = 1; i < kWholeWeight; ++i) {
      const double steps = std::log2(1 + (i + .5) / kWholeWeight) * kWholeWeight + .466;
      table[i] =
          static_cast<float>(std::min(static_cast<u32>(steps), kWholeWeight - 1)) / kWholeWeight;
    }
    return table;
  }();
  const auto bits = std::bit_cast<u32>(value);
  return static_cast<float>(bits >> 23 & 0xFF) - 127 + kTable[bits >> 15 & 0xFF];
}

// The longest step, in texels, to any of a pixel's neighbours decides.
float level_by_gradients(const Texture& texture, const Lookup& lookup) {
  if (texture.sampler.is_anisotropic) throw bad_input("anisotropic filtering is not simulated");
  std::array<Vector, 2> steps = lookup.gradients;
  for (Vector& step : steps) {
    if (lookup.is_cubemap) {
      std::ranges::transform(lookup.place, step, step.begin(), std::plus());
      std::ranges::transform(on_cube(step), on_cube(lookup.place), step.begin(), std::minus());
    }
    for (int axis = 0; axis < lookup.dimensions; ++axis) {
      const std::array<s32, 3>& size = texture.levels[0].size;
      step[axis] *=
          lookup.is_cubemap ? static_cast<float>(size[0]) / 2 : static_cast<float>(size[axis]);
    }
  }
  Vector sum;
  Vector difference;
  std::ranges::transform(steps[0], steps[1], sum.begin(), std::plus());
  std::ranges::transform(steps[0], steps[1], difference.begin(), std::minus());
  const float diagonal = std::max(length_of(sum), length_of(difference)) * 11 / 16;
  const float longest = std::max({length_of(steps[0]), length_of(steps[1]), diagonal});
  return logarithm(longest);
}

// With kWeightBits of fraction.
s64 level_of(const Texture& texture, const Lookup& lookup) {
  if (texture.levels.size() == 1) return 0;
  const Sampler& sampler = texture.sampler;
  const auto truncated = [](float value) {
    return value < 0 ? -to_fixed(-value, kWeightBits) : to_fixed(value, kWeightBits);
  };
  const float asked = lookup.level_choice == LevelChoice::kByGradients
                          ? level_by_gradients(texture, lookup)
                          : lookup.level;
  s64 level = lookup.level_choice == LevelChoice::kBase
                  ? 0
                  : truncated(asked) + truncated(sampler.level_bias);
  level = std::min(std::max(level, truncated(sampler.least_level)), truncated(sampler.most_level));
  level = std::clamp<s64>(level, 0, (std::ssize(texture.levels) - 1) << kWeightBits);
  if (sampler.level_filter == FilterMode::kLinear && !lookup.gathers) return level;
  return (level + kWholeWeight / 2) >> kWeightBits << kWeightBits;
}

// The bits of fraction to which a normalized coordinate is cut before it is scaled.
int precision_of(const Texture& texture) {
  const auto [width, height, depth] = texture.levels[0].size;
  const s32 longest = std::max({width, height, texture.dimensions == 3 ? 2 * depth : 0});
  return 21 + (longest > 8192) + (longest > 65536);
}

// The two texels along one axis that a coordinate lies between, and how near it is to the second.
struct Span {
  s64 first = 0;
  u32 fraction = 0;
};

class FootprintFinder {
 public:
  FootprintFinder(const Texture& texture, const Lookup& lookup, Footprint& footprint)
      : texture_(texture),
        lookup_(lookup),
        footprint_(footprint),
        place_(lookup.place),
        is_linear_(texture.sampler.filter == FilterMode::kLinear || lookup.gathers),
        is_normalized_(texture.sampler.normalized_coordinates || lookup.is_cubemap ||
                       texture.levels.size() > 1),
        is_seamless_(texture.sampler.is_seamless && is_linear_),
        precision_(precision_of(texture)) {
    const u32 faces = texture.is_cubemap ? kFaces : 1;
    if (texture.dimensions < 3) {
      plane_ =
          static_cast<s32>(std::min(lookup.layer, texture.levels[0].size[2] / faces - 1) * faces);
    }
    if (!lookup.is_cubemap) return;
    face_ = face_towards(lookup.place);
    const Vector point = on_cube(lookup.place);
    const auto along = [&](Face::Direction direction) {
      constexpr int kBits = 22;
      const s64 at = to_fixed(static_cast<float>(direction.sign) * point[direction.axis], kBits);
      return static_cast<float>(at + (1 << kBits)) / (2 << kBits);
    };
    place_ = {along(kCube[face_].x), along(kCube[face_].y)};
  }

  void add_level(const TextureLevel& level, u32 weight) {
    const Span x = span_of(level, 0);
    const bool is_row = texture_.is_layered && texture_.dimensions == 1;
    const Span y = is_row ? Span{} : span_of(level, 1);
    if (texture_.dimensions < 3) return add_plane(level, x, y, plane_ + face_, weight);
    const Span z = span_of(level, 2);
    const u32 far = weight - part_of(weight, kWholeWeight - z.fraction);
    add_plane(level, x, y, addressed(z.first, level.size[2], mode_of(2)), weight - far);
    if (z.fraction == 0) return;
    add_plane(level, x, y, addressed(z.first + 1, level.size[2], mode_of(2)), far);
  }

 private:
  AddressMode mode_of(int axis) const {
    const AddressMode mode = texture_.sampler.address_modes[axis];
    if (texture_.sampler.is_seamless)
      return is_linear_ ? AddressMode::kBorder : AddressMode::kClamp;
    return texture_.sampler.normalized_coordinates || mode == AddressMode::kBorder
               ? mode
               : AddressMode::kClamp;
  }

  Span span_of(const TextureLevel& level, int axis) const {
    constexpr int kBits = kWeightBits + 1;
    const s64 size = level.size[axis];
    s64 at = to_fixed(place_[axis], is_normalized_ ? precision_ : kBits);
    if (is_normalized_) {
      const s64 fraction = at & ((1 << precision_) - 1);
      at = ((at >> precision_) * size << kBits) + (fraction * size >> (precision_ - kBits));
    }
    at += s64{lookup_.offset[axis]} << kBits;
    if (!is_linear_) return {at >> kBits};
    at = ((at + 1) >> 1) - kWholeWeight / 2;
    if (mode_of(axis) == AddressMode::kClamp && !lookup_.gathers) {
      at = std::clamp<s64>(at, 0, (size - 1) << kWeightBits);
    }
    return {at >> kWeightBits, static_cast<u32>(at % kWholeWeight + kWholeWeight) % kWholeWeight};
  }

  u64 address_of(const TextureLevel& level, s64 x, s64 y, s32 plane) const {
    const s32 column = addressed(x, level.size[0], mode_of(0));
    const s32 row = addressed(y, level.size[1], mode_of(1));
    if (column != kOutside && row != kOutside && plane != kOutside) {
      return level.row(row, plane) + u64{texture_.format.bytes()} * column;
    }
    const bool is_over_edge = is_seamless_ && (column != kOutside || row != kOutside);
    return is_over_edge ? address_over_edge(level, static_cast<s32>(x), static_cast<s32>(y))
                        : kBorder;
  }

  // The texel of the next face. Points are measured in half texels from the cube's centre.
  u64 address_over_edge(const TextureLevel& level, s32 x, s32 y) const {
    const s32 size = level.size[0];
    const Face& own = kCube[face_];
    std::array<s32, 3> point{};
    point[own.normal.axis] = own.normal.sign * (size - 1);
    point[own.x.axis] = own.x.sign * (2 * x + 1 - size);
    point[own.y.axis] = own.y.sign * (2 * y + 1 - size);
    const int face = face_towards(point);
    const auto along = [&](Face::Direction direction) {
      return (direction.sign * point[direction.axis] + size - 1) / 2;
    };
    return level.row(along(kCube[face].y), plane_ + face) +
           u64{texture_.format.bytes()} * along(kCube[face].x);
  }

  void add_tap(u64 address, u32 weight) {
    Tap& tap = footprint_.taps[footprint_.count++];
    tap.address = address;
    tap.weight = weight;
    tap.plane = planes_;
  }

  // The weight is split along x and then along y, so that the parts add up.
  void add_plane(const TextureLevel& level, Span x, Span y, s32 plane, u32 weight) {
    const u32 right = part_of(weight, x.fraction);
    const u32 first = part_of(weight - right, kWholeWeight - y.fraction);
    const u32 last = part_of(right, y.fraction);
    const u32 weights[] = {first, right - last, weight - right - first, last};
    const int begin = footprint_.count;
    for (int i = 0; i < 4; ++i) {
      const bool is_used = (i % 2 == 0 || x.fraction != 0) && (i / 2 == 0 || y.fraction != 0);
      if (is_used || lookup_.gathers) {
        add_tap(address_of(level, x.first + i % 2, y.first + i / 2, plane), weights[i]);
      }
    }
    if (is_seamless_ && footprint_.count == begin + 4) share_corner(&footprint_.taps[begin]);
    ++planes_;
  }

  // Three texels meet at a cube's corner, and they share the weight of the fourth.
  void share_corner(Tap* quad) const {
    const auto corner = std::ranges::find(quad, quad + 4, kBorder, &Tap::address) - quad;
    if (corner == 4) return;
    if (lookup_.gathers)
      throw bad_input("a gather at a seamless cubemap's corner is not simulated");
    const u32 third = part_of(quad[corner].weight, kWholeWeight / 3);
    quad[corner ^ 1].weight += third;
    quad[corner ^ 2].weight += third;
    quad[corner].weight -= 2 * third;
    quad[corner].address = quad[corner ^ 3].address;
  }

  const Texture& texture_;
  const Lookup& lookup_;
  Footprint& footprint_;
  Vector place_;
  const bool is_linear_;
  const bool is_normalized_;
  const bool is_seamless_;
  const int precision_;
  s32 plane_ = 0;
  int face_ = 0;
  u32 planes_ = 0;
};

// Whole-number coordinates bypass the sampler, and find nothing outside the texture.
void find_by_index(const Texture& texture, const Lookup& lookup, Footprint& footprint) {
  if (lookup.level < 0 || lookup.level >= static_cast<float>(texture.levels.size())) return;
  const TextureLevel& level = texture.levels[static_cast<std::size_t>(lookup.level)];
  std::array<u32, 3> at{};
  for (int axis = 0; axis < 3; ++axis) {
    at[axis] = static_cast<u32>(lookup.index[axis]) + lookup.offset[axis];
    if (axis == 2 && texture.is_layered) at[axis] = lookup.layer;
    if (std::cmp_greater_equal(at[axis], level.size[axis])) return;
  }
  footprint.count = 1;
  footprint.taps[0].address = level.row(static_cast<s32>(at[1]), static_cast<s32>(at[2])) +
                              u64{texture.format.bytes()} * at[0];
}

}  // namespace

void find_footprint(const Texture& texture, const Lookup& lookup, Footprint& footprint) {
  footprint.count = 0;
  footprint.is_filtered = false;
  if (lookup.is_indexed) return find_by_index(texture, lookup, footprint);
  const Sampler& sampler = texture.sampler;
  footprint.is_filtered =
      texture.format.reads_as_float() &&
      (sampler.filter == FilterMode::kLinear ||
       (sampler.level_filter == FilterMode::kLinear && texture.levels.size() > 1));
  const s64 level = level_of(texture, lookup);
  const u32 coarser = level % kWholeWeight;
  FootprintFinder finder(texture, lookup, footprint);
  finder.add_level(texture.levels[level >> kWeightBits], kWholeWeight - coarser);
  if (coarser != 0) finder.add_level(texture.levels[(level >> kWeightBits) + 1], coarser);
}

}  // namespace warpsmith::sim::ptx
