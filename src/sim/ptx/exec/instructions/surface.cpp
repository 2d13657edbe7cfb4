// Loads, stores and reductions on surfaces.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/error.hpp"
#include "sim/ptx/exec/instructions/memory.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/texture.hpp"
#include "sim/ptx/exec/texel.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

constexpr u32 kWidest = 16;

enum class Boundary : u8 { kTrap, kClamp, kZero };

struct SurfaceMode {
  Geometry geometry;
  Boundary boundary : 2;
  u8 count : 3;
  u8 is_formatted : 1;  // It counts x in texels, not in bytes, and heeds their format.
  Type type;
  AtomicOperation operation;
};

void report_outside(Warp& warp, const Instruction& in, int lane, const TextureLevel& level,
                    std::array<s64, 3> at, u32 bytes) {
  const StatementId place{warp.code, in.statement};
  warp.grid().report(Defect::kOutOfBounds, place, [&] {
    Report report{.defect = Defect::kOutOfBounds,
                  .message = fmt::format(
                      "{} bytes from byte {} of row {} of plane {} are outside a surface that has "
                      "{} bytes in a row, {} rows and {} planes",
                      bytes, at[0], at[1], at[2], level.pitch, level.size[1], level.size[2]),
                  .sites = {site_of(warp, place, lane)}};
    report.sites[0].action = "surface access";
    if (const BufferPtr array = warp.grid().memory.find(reinterpret_cast<void*>(level.address))) {
      report.buffer =
          array->note(level.address + (at[2] * level.size[1] + at[1]) * level.pitch + at[0]);
    }
    return report;
  });
}

// Puts the addresses in op[0], and returns the lanes that have one.
u32 find_addresses(Warp& warp, const Instruction& in, const Texture& surface, u32 lanes,
                   u32 bytes) {
  const auto mode = std::bit_cast<SurfaceMode>(in.mode);
  const TextureLevel& level = surface.levels[0];
  const std::array<s64, 3> last{static_cast<s64>(level.pitch / bytes * bytes) - bytes,
                                level.size[1] - 1, level.size[2] - 1};
  u32 inside = 0;
  for (const int lane : each_lane(lanes)) {
    const auto word = [&](int i) { return s64{warp.values<s32>(in.op[i])[lane]}; };
    const std::array<s64, 3> at{word(3) * (mode.is_formatted ? bytes : 1), word(4),
                                mode.geometry.is_layered ? static_cast<u32>(word(2)) : word(5)};
    std::array<s64, 3> near{};
    for (int axis = 0; axis < 3; ++axis)
      near[axis] = std::max<s64>(std::min(at[axis], last[axis]), 0);
    if (at[0] % bytes != 0) {
      warp.report(
          in, lane, Defect::kMisaligned,
          fmt::format("a surface access of {} bytes is at byte {} of its row", bytes, at[0]));
    } else if (last[0] >= 0 && (near == at || mode.boundary == Boundary::kClamp)) {
      warp.values<u64>(in.op[0])[lane] =
          level.row(static_cast<s32>(near[1]), static_cast<s32>(near[2])) + near[0];
      inside |= 1U << lane;
    } else if (mode.boundary == Boundary::kTrap) {
      report_outside(warp, in, lane, level, at, bytes);
    }
  }
  return inside;
}

// Where each lane's bytes are. The lanes that have none, or bad ones, point at scratch memory.
Located locate_on(Warp& warp, const Instruction& in, const Texture& surface, u32 lanes, u32 bytes,
                  AccessKind kind, const std::byte* data = nullptr) {
  lanes = find_addresses(warp, in, surface, lanes, bytes);
  // An array's rows are packed, so an access that is aligned in its row may not be so in memory.
  const u32 piece = std::gcd(surface.levels[0].pitch, bytes);
  const Located located =
      locate_texels(warp, in, lanes, piece, kind, piece == bytes ? data : nullptr);
  for (u32 done = piece; done < bytes; done += piece) {
    for (const int lane : each_lane(lanes)) warp.values<u64>(in.op[0])[lane] += piece;
    locate_texels(warp, in, located.lanes, piece, kind);
  }
  return located;
}

u64 element(const Warp& warp, Operand operand, Type type, int lane) {
  return size_of(type) == 8 ? warp.values<u64>(operand)[lane] : warp.values<u32>(operand)[lane];
}

void load(Warp& warp, const Instruction& in) {
  const auto mode = std::bit_cast<SurfaceMode>(in.mode);
  const u32 size = size_of(mode.type);
  const Operand* results = warp.operand_list(in);
  for (u32 rest = warp.active, lanes = 0; rest != 0;) {
    const Texture* surface = next_object(warp, in, true, rest, lanes);
    const u32 bytes = size * mode.count;
    const Located located = surface != nullptr
                                ? locate_on(warp, in, *surface, lanes, bytes, AccessKind::kRead)
                                : locate_texels(warp, in, 0, bytes, AccessKind::kRead);
    for (const int lane : each_lane(lanes)) {
      for (u32 i = 0; i < mode.count; ++i) {
        u64 value = 0;
        std::memcpy(&value, reinterpret_cast<void*>(located.host[lane] + u64{i} * size), size);
        if (size == 8) {
          warp.values<u64>(results[i])[lane] = value;
        } else {
          warp.values<u32>(results[i])[lane] = value;
        }
      }
    }
  }
}

void store(Warp& warp, const Instruction& in) {
  const auto mode = std::bit_cast<SurfaceMode>(in.mode);
  const Operand* values = warp.operand_list(in);
  for (u32 rest = warp.active, lanes = 0; rest != 0;) {
    const Texture* surface = next_object(warp, in, true, rest, lanes);
    if (surface == nullptr) continue;
    const TexelFormat& format = surface->format;
    const u32 size = mode.is_formatted ? format.channel_bytes : size_of(mode.type);
    const u32 count = mode.is_formatted ? format.channels : mode.count;
    const u32 bytes = size * count;
    std::byte data[kLanes * kWidest];
    for (const int lane : each_lane(lanes)) {
      for (u32 i = 0; i < count; ++i) {
        u64 value = i < mode.count ? element(warp, values[i], mode.type, lane) : 0;
        if (mode.is_formatted) value = stored_channel(format, value);
        std::memcpy(&data[lane * bytes + i * size], &value, size);
      }
    }
    const Located located = locate_on(warp, in, *surface, lanes, bytes, AccessKind::kWrite, data);
    for (const int lane : each_lane(located.lanes)) {
      std::memcpy(reinterpret_cast<void*>(located.host[lane]), &data[std::size_t{bytes} * lane],
                  bytes);
    }
  }
  ++warp.worker->effects;
}

void reduce(Warp& warp, const Instruction& in) {
  const auto mode = std::bit_cast<SurfaceMode>(in.mode);
  const u32 bytes = size_of(mode.type);
  for (u32 rest = warp.active, lanes = 0; rest != 0;) {
    const Texture* surface = next_object(warp, in, true, rest, lanes);
    if (surface == nullptr) continue;
    AtomicUpdate update{mode.operation, mode.type};
    if (mode.is_formatted && surface->format.kind == TexelFormat::Kind::kSigned) {
      update.type = bytes == 8 ? kS64 : kS32;
    }
    const Located located = locate_on(warp, in, *surface, lanes, bytes, AccessKind::kAtomic);
    for (const int lane : each_lane(located.lanes)) {
      update.apply(reinterpret_cast<void*>(located.host[lane]), Space::kGlobal,
                   element(warp, *warp.operand_list(in), mode.type, lane));
    }
  }
  ++warp.worker->effects;
}

void decode_access(Decoder& d) {
  const bool loads = d.opcode() == "suld";
  const bool reduces = d.opcode() == "sured";
  SurfaceMode mode{.geometry = take_geometry(d)};
  mode.is_formatted = d.take_one_of({"b", "p"}) == 1;
  mode.boundary = static_cast<Boundary>(std::max(d.take_one_of({"trap", "clamp", "zero"}), 0));
  const int count = take_vector_length(d);
  if (reduces) mode.operation = AtomicUpdate::take(d, false).operation;
  mode.type = d.take_type_of({kB8, kB16, kB32, kB64, kU32, kS32, kU64, kS64});
  take_cache_hints(d);
  if (count > 4 || count * size_of(mode.type) > kWidest || mode.geometry.is_cubemap ||
      (loads && mode.is_formatted)) {
    d.refuse("this form is not supported");
  }
  mode.count = count;
  std::vector<Operand> list;
  for (const ast::Operand& item : d.elements(loads ? 0 : 1, count)) {
    list.push_back(loads ? d.destination(item, mode.type) : d.source(item, mode.type));
  }
  const Handler run = loads ? load : reduces ? reduce : store;
  Instruction& in = emit_on_object(d, run, loads ? 1 : 0, mode.geometry, kS32, std::move(list));
  in.mode = std::bit_cast<u32>(mode);
  if (reduces) in.order = Order::kRelaxed;
}

}  // namespace

Opcodes surface_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"suld", decode_access}, {"sust", decode_access}, {"sured", decode_access}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
