// Which texels a fetch reads, and with what weights. It is an H100's fixed-point arithmetic.
#pragma once

#include <array>
#include <cstddef>

#include "sim/ptx/texture.hpp"

namespace warpsmith::sim::ptx {

enum class LevelChoice : u8 { kBase, kGiven, kByGradients };

// One thread's operands.
struct Lookup {
  int dimensions = 1;
  bool is_cubemap = false;
  bool is_indexed = false;  // By `index`, and not by `place`.
  bool gathers = false;
  LevelChoice level_choice = LevelChoice::kBase;
  u32 layer = 0;
  float level = 0;
  std::array<s32, 3> index{};
  std::array<float, 3> place{};
  std::array<s32, 3> offset{};
  std::array<std::array<float, 3>, 2> gradients{};
};

constexpr int kWeightBits = 8;
constexpr u32 kWholeWeight = 1 << kWeightBits;
constexpr u64 kBorder = 0;
constexpr int kMostPlanes = 4;  // Two of each of two levels of a volume.
constexpr int kMostTaps = 4 * kMostPlanes;

// These two are left uninitialised, since most fetches use one tap of the sixteen.
struct Tap {
  u64 address;  // Or kBorder.
  u32 weight;
  u32 plane;  // Counted within the footprint.
  // For the caller to read from the address. It has room to read a word from any channel.
  std::byte stored[16];
};

// The weights add up to kWholeWeight.
struct Footprint {
  int count;
  bool is_filtered;  // Otherwise the first tap, if any, is the result.
  Tap taps[kMostTaps];
};

// Throws kBadInput for filtering that is not simulated.
void find_footprint(const Texture& texture, const Lookup& lookup, Footprint& footprint);

}  // namespace warpsmith::sim::ptx
