// Fetches from textures, and queries of textures and surfaces.
#include "sim/ptx/exec/instructions/texture.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/error.hpp"
#include "sim/core/simd.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"
#include "sim/ptx/exec/sampler.hpp"
#include "sim/ptx/exec/texel.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;
using Kind = ast::Operand::Kind;

enum class Result : u8 { kWords, kHalves, kHalfPairs };

struct FetchMode {
  Geometry geometry;
  LevelChoice level;
  Result result;
  u8 has_integer_coordinates : 1;
  u8 is_plain : 1;  // It has one coordinate and no other operand, and gives words.
  u8 gathers : 1;
  u8 gathered_channel : 2;
};

// The places in a fetch's list of operands.
enum FetchOperand { kResults = 0, kOffsets = 4, kLevel = 7, kAlongX = 8, kAlongY = 11, kEnd = 14 };

Lookup lookup_of(const Warp& warp, const Instruction& in, FetchMode mode, int lane) {
  const Operand* list = warp.operand_list(in);
  const auto word = [&](Operand operand) { return warp.values<s32>(operand)[lane]; };
  const auto real = [&](Operand operand) { return warp.values<float>(operand)[lane]; };
  Lookup lookup{.dimensions = mode.geometry.dimensions,
                .is_cubemap = mode.geometry.is_cubemap != 0,
                .is_indexed = mode.has_integer_coordinates != 0,
                .gathers = mode.gathers != 0,
                .level_choice = mode.level,
                .layer = static_cast<u32>(word(in.op[2])),
                .level = mode.has_integer_coordinates ? static_cast<float>(word(list[kLevel]))
                                                      : real(list[kLevel])};
  for (int axis = 0; axis < lookup.dimensions; ++axis) {
    lookup.index[axis] = word(in.op[3 + axis]);
    lookup.place[axis] = real(in.op[3 + axis]);
    lookup.offset[axis] = word(list[kOffsets + axis]);
    lookup.gradients[0][axis] = real(list[kAlongX + axis]);
    lookup.gradients[1][axis] = real(list[kAlongY + axis]);
  }
  return lookup;
}

void write_result(Warp& warp, const Instruction& in, Result result, int lane, Texel texel) {
  if (result != Result::kWords) {
    for (u32& channel : texel) channel = Fp16::narrow(std::bit_cast<float>(channel));
  }
  if (result == Result::kHalfPairs) texel = {texel[0] | texel[1] << 16, texel[2] | texel[3] << 16};
  const Operand* results = warp.operand_list(in) + kResults;
  for (int i = 0; i < (result == Result::kHalfPairs ? 2 : 4); ++i) {
    warp.values<u32>(results[i])[lane] = texel[i];
  }
}

// Reads each lane's first texel, then each one's second, and so on.
void read_taps(Warp& warp, const Instruction& in, u32 bytes, u32 lanes, Footprint* footprints) {
  int most = 0;
  for (const int lane : each_lane(lanes)) most = std::max(most, footprints[lane].count);
  u64* addresses = warp.values<u64>(in.op[0]);
  for (int k = 0; k < most; ++k) {
    u32 readers = 0;
    for (const int lane : each_lane(lanes)) {
      addresses[lane] = k < footprints[lane].count ? footprints[lane].taps[k].address : kBorder;
      readers |= u32{addresses[lane] != kBorder} << lane;
    }
    if (readers == 0) continue;
    const Located located = locate_texels(warp, in, readers, bytes, AccessKind::kRead);
    for (const int lane : each_lane(readers)) {
      std::memcpy(footprints[lane].taps[k].stored, reinterpret_cast<void*>(located.host[lane]),
                  bytes);
    }
  }
}

// A GPU gives zeros for a fetch of another shape.
bool suits(const Warp& warp, const Instruction& in, const Texture& texture, int lane) {
  const auto mode = std::bit_cast<FetchMode>(in.mode);
  const auto shape = [](bool is_cubemap, int dimensions) -> std::string_view {
    return is_cubemap ? "a cubemap" : dimensions == 3 ? "a volume" : "a flat texture";
  };
  const std::string_view wanted = shape(mode.geometry.is_cubemap, mode.geometry.dimensions);
  const std::string_view given = shape(texture.is_cubemap, texture.dimensions);
  if (wanted == given && (!texture.is_buffer || mode.has_integer_coordinates)) return true;
  warp.report(in, lane, Defect::kBadCall,
              texture.is_buffer
                  ? "the texture is of linear memory, which only tex1Dfetch can read"
                  : fmt::format("the fetch is for {}, but the object is {}", wanted, given));
  return false;
}

// Most fetches are of whole words from linear memory, which are loads with a bound.
void fetch_words(Warp& warp, const Instruction& in, const Texture& texture, u32 lanes) {
  const TextureLevel& row = texture.levels[0];
  const u32 bytes = texture.format.bytes();
  const u32* indices = warp.values<u32>(in.op[3]);
  u64* addresses = warp.values<u64>(in.op[0]);
  u32 inside = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    addresses[lane] = row.address + u64{bytes} * indices[lane];
    inside |= u32{std::cmp_less(indices[lane], row.size[0])} << lane;
  }
  // The other lanes point at zeros.
  const Located located = locate_texels(warp, in, lanes & inside, bytes, AccessKind::kRead);
  for (u32 channel = 0; channel < 4; ++channel) {
    u32 words[kLanes] = {};
    for (int lane = 0; lane < kLanes && channel < texture.format.channels; ++lane) {
      words[lane] = reinterpret_cast<const u32*>(located.host[lane])[channel];
    }
    blend(warp.values<u32>(warp.operand_list(in)[kResults + channel]), words, lanes);
  }
}

void fetch(Warp& warp, const Instruction& in) {
  const auto mode = std::bit_cast<FetchMode>(in.mode);
  for (u32 rest = warp.active, lanes = 0; rest != 0;) {
    const Texture* texture = next_object(warp, in, false, rest, lanes);
    if (texture == nullptr || !suits(warp, in, *texture, first_lane(lanes))) {
      for (const int lane : each_lane(lanes)) write_result(warp, in, mode.result, lane, {});
      continue;
    }
    if (mode.is_plain && texture->is_buffer && texture->format.channel_bytes == 4) {
      fetch_words(warp, in, *texture, lanes);
      continue;
    }
    Footprint footprints[kLanes];
    for (const int lane : each_lane(lanes)) {
      find_footprint(*texture, lookup_of(warp, in, mode, lane), footprints[lane]);
    }
    read_taps(warp, in, texture->format.bytes(), lanes, footprints);
    for (const int lane : each_lane(lanes)) {
      write_result(warp, in, mode.result, lane,
                   mode.gathers ? gather(*texture, footprints[lane], mode.gathered_channel)
                                : filter(*texture, footprints[lane]));
    }
  }
}

std::span<const ast::Operand> items_of(const ast::Operand& operand) {
  return operand.kind == Kind::kVector ? std::span(operand.items) : std::span(&operand, 1);
}

// Fills in the first `count` of `to`. A vector may have more elements, which are ignored.
void read_vector(Decoder& d, std::span<const ast::Operand> items, Type type, int count,
                 Operand* to) {
  if (std::cmp_less(items.size(), count)) d.refuse("a vector has too few elements");
  for (int i = 0; i < count; ++i) to[i] = d.source(items[i], type);
}

void decode_fetch(Decoder& d) {
  FetchMode mode{.gathers = d.opcode() == "tld4"};
  if (mode.gathers) mode.gathered_channel = std::max(d.take_one_of({"r", "g", "b", "a"}), 0);
  mode.level = static_cast<LevelChoice>(std::max(d.take_one_of({"base", "level", "grad"}), 0));
  mode.geometry = take_geometry(d);
  d.take_one_of({"v2", "v4"});
  const Type type = d.take_type_of({kU32, kS32, kF32, kF16, kF16x2});
  mode.result = type == kF16     ? Result::kHalves
                : type == kF16x2 ? Result::kHalfPairs
                                 : Result::kWords;
  const Type coordinate = d.take_type_of({kS32, kF32});
  mode.has_integer_coordinates = coordinate == kS32;

  std::vector<Operand> list(kEnd);
  const int dimensions = mode.geometry.dimensions;
  int next = 2;
  if (mode.level == LevelChoice::kGiven) list[kLevel] = d.source(next++, coordinate);
  if (mode.level == LevelChoice::kByGradients) {
    read_vector(d, items_of(d.operand(next++)), kF32, dimensions, &list[kAlongX]);
    read_vector(d, items_of(d.operand(next++)), kF32, dimensions, &list[kAlongY]);
  }
  if (next < d.operand_count() && d.operand(next).kind == Kind::kVector) {
    read_vector(d, d.operand(next++).items, kS32, dimensions, &list[kOffsets]);
  }
  if (next < d.operand_count()) d.refuse("depth textures are not supported");
  mode.is_plain =
      next == 2 && dimensions == 1 && !mode.geometry.is_layered && mode.result == Result::kWords;

  const ast::Operand& target = d.operand(0);
  const bool asks_residency = target.kind == Kind::kPair;
  const auto results = items_of(asks_residency ? target.items[0] : target);
  if (results.size() != (type == kF16x2 ? 2 : 4)) d.refuse("its result has the wrong length");
  for (std::size_t i = 0; i < results.size(); ++i) {
    list[kResults + i] = d.destination(results[i], type);
  }
  emit_on_object(d, fetch, 1, mode.geometry, coordinate, std::move(list)).mode =
      std::bit_cast<u32>(mode);
  // Only a sparse array has texels that are not resident.
  if (asks_residency) {
    d.emit_copy(d.destination(target.items[1], kPred), d.constant(1, Width::kPredicate));
  }
}

// A dimension that the object lacks mostly measures 0.
u32 size_along(const Texture& texture, u32 axis, u32 level) {
  if (level >= texture.levels.size()) return 0;
  const s32 size = texture.levels[level].size[axis];
  if (std::cmp_less(axis, texture.dimensions)) return size;
  if (axis == 1) return texture.is_surface || texture.is_buffer ? 0 : 1;
  if (texture.is_cubemap && texture.is_surface) return size;
  return texture.is_layered ? size / (texture.is_cubemap ? 6 : 1) : 0;
}

template <bool kOfSurface>
void query(Warp& warp, const Instruction& in) {
  for (u32 rest = warp.active, lanes = 0; rest != 0;) {
    const Texture* texture = next_object(warp, in, kOfSurface, rest, lanes);
    for (const int lane : each_lane(lanes)) {
      const u32 level = warp.values<u32>(in.op[2])[lane];
      warp.values<u32>(in.op[0])[lane] =
          texture != nullptr ? size_along(*texture, in.mode, level) : 0;
    }
  }
}

void decode_query(Decoder& d) {
  const Operand level = d.take("level") ? d.source(2, kU32) : Operand{};
  const int asked = d.take_one_of({"width", "height", "depth"});
  if (asked < 0) d.refuse("only the width, height and depth can be asked of an object");
  d.take_type_of({kB32});
  const Operand object = d.address_value(1, Space::kGlobal);
  d.emit(d.opcode() == "suq" ? query<true> : query<false>, {d.destination(0, kB32), object, level})
      .mode = asked;
}

}  // namespace

Geometry take_geometry(Decoder& decoder) {
  constexpr Geometry kGeometries[] = {{1, 0, 0}, {2, 0, 0}, {3, 0, 0}, {1, 1, 0},
                                      {2, 1, 0}, {3, 0, 1}, {3, 1, 1}};
  const int named = decoder.take_one_of({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  if (named < 0) decoder.refuse("its geometry is not supported");
  return kGeometries[named];
}

Instruction& emit_on_object(Decoder& decoder, Handler run, int place, Geometry geometry,
                            Type coordinate_type, std::vector<Operand> list) {
  const ast::Operand& address = decoder.operand(place);
  if (address.kind != Kind::kAddress || address.items.size() != 2) {
    decoder.refuse("it must name one object and its coordinates");
  }
  const auto items = items_of(address.items[1]);
  Operand layer;
  Operand at[3];
  read_vector(decoder, items, kU32, geometry.is_layered, &layer);
  read_vector(decoder, items.subspan(geometry.is_layered), coordinate_type, geometry.dimensions,
              at);
  const Operand object = decoder.source(address.items[0], kU64);
  Instruction& instruction =
      decoder.emit(run, {decoder.temporary(Width::kDouble), object, layer, at[0], at[1], at[2]});
  instruction.space = Space::kGlobal;
  decoder.attach(std::move(list));
  return instruction;
}

const Texture* next_object(Warp& warp, const Instruction& instruction, bool is_surface, u32& lanes,
                           u32& same) {
  const u64* objects = warp.values<u64>(instruction.op[1]);
  const int first = first_lane(lanes);
  same = 0;
  for (int lane = 0; lane < kLanes; ++lane) same |= u32{objects[lane] == objects[first]} << lane;
  same &= lanes;
  lanes &= ~same;
  const Texture* texture = find_texture(objects[first]);
  if (texture != nullptr && texture->is_surface == is_surface) return texture;
  warp.report(instruction, first, Defect::kUseAfterFree,
              fmt::format("{:#x} is no {} object: it was destroyed, or never made", objects[first],
                          is_surface ? "surface" : "texture"));
  return nullptr;
}

Opcodes texture_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"tex", decode_fetch}, {"tld4", decode_fetch}, {"txq", decode_query}, {"suq", decode_query}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
