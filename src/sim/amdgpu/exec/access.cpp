#include "sim/amdgpu/exec/access.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "sim/amdgpu/exec/undefined_values.hpp"
#include "sim/amdgpu/load/program.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

alignas(64) constexpr std::byte kZeros[64] = {};

// Tensile's GEMMs read LDS from here on purpose, to get zeros.
constexpr u64 kZerosInLds = 0xF00000;
constexpr u64 kZerosInLdsBytes = 0x100000;

struct Place {
  Space space;
  u64 origin;  // Where its addresses begin.
};

Place place_of(Space space, u64 address) {
  if (space != Space::kGeneric) return {space, 0};
  // A little below an aperture is an overrun of it too.
  constexpr u64 kMargin = u64{1} << 32;
  if (address - (kSharedAperture - kMargin) < 2 * kMargin) return {Space::kShared, kSharedAperture};
  if (address - (kPrivateAperture - kMargin) < 2 * kMargin)
    return {Space::kLocal, kPrivateAperture};
  return {Space::kGlobal, 0};
}

// For local memory, it is the first lane's.
Window window_at(Wave& wave, const Instruction& in, const Request& request, u64 address) {
  const auto [space, origin] = place_of(request.space, address);
  if (space == Space::kShared) {
    return {origin,
            wave.block.cluster.grid.shared_bytes,
            reinterpret_cast<u64>(wave.shared) - origin,
            {space, &wave.block}};
  }
  if (space == Space::kLocal)
    return {origin, wave.local_stride, reinterpret_cast<u64>(wave.local) - origin, {space}};
  const Region* region = region_at(wave, in, address);
  if (region == nullptr ||
      (request.kind != AccessKind::kRead && region->buffer->kind == MemoryKind::kConstant))
    return {};
  return {region->begin, region->end - region->begin, 0, {space, nullptr, region}};
}

// Only atomics need to be aligned.
u32 alignment_of(const Request& request) {
  return request.kind == AccessKind::kAtomic ? request.bytes : 1;
}

u64 scratch_for(const Wave& wave, const Request& request) {
  return reinterpret_cast<u64>(request.kind == AccessKind::kRead ? kZeros
                                                                 : wave.worker->scratch.bytes);
}

[[gnu::noinline]] void tell_observer(Wave& wave, const Instruction& in, const Request& request,
                                     const sim::Target& target, Lanes lanes,
                                     const Located& located) {
  const Access access{{wave, in, lanes}, request.kind,   target,      located.host,
                      request.bytes,     request.ticket, request.data};
  const bool is_global = target.space == Space::kGlobal;
  if (is_global && request.kind != AccessKind::kRead &&
      (in.order != Order::kWeak || in.may_be_atomic))
    wave.release_completed();
  wave.observer->on_access(access);
  wave.has_unreleased |= is_global;
  if (target.space == Space::kShared && request.kind == AccessKind::kWrite && request.ticket == 0)
    wave.note_lds_write(access);
}

void accept(Wave& wave, const Instruction& in, const Request& request, const Window& window,
            Lanes lanes, Located& located) {
  located.lanes |= lanes;
  const Space space = window.target.space;
  // Talking to the host is no part of the program's own behaviour.
  if (space == Space::kGlobal && window.begin == wave.program.host_call_buffer())
    return wave.refuel();
  (space == Space::kShared   ? located.in_lds
   : space == Space::kGlobal ? located.in_global
                             : located.in_scratch) = true;
  if (wave.tally)
    wave.tally->note_access(in, space, request.kind, request.bytes, lanes, located.host);
  if (wave.undefined) {
    wave.undefined->note_access(wave, in, space, request.kind, request.bytes, lanes, located.host);
  }
  if (wave.observer != nullptr && space != Space::kLocal)
    tell_observer(wave, in, request, window.target, lanes, located);
}

void report(Wave& wave, const Instruction& in, const Request& request, int lane, u64 address,
            bool is_only_misaligned) {
  const Place place = place_of(request.space, address);
  if (place.space == Space::kShared && request.kind == AccessKind::kRead &&
      address - kZerosInLds < kZerosInLdsBytes)
    return;
  const BadAccess bad{wave, in, lane, address, request.bytes, alignment_of(request), request.kind};
  report_bad_access(bad, is_only_misaligned, [&] {
    const s64 offset = static_cast<s32>(address);
    if (place.space == Space::kShared) return miss_in_shared(wave.grid(), offset);
    return place.space == Space::kLocal ? miss_in_local(offset, wave.local_stride)
                                        : miss_in_global(bad);
  });
}

// For lanes that reach different buffers, or none.
[[gnu::noinline]] void locate_each(Wave& wave, const Instruction& in, const Request& request,
                                   Located& located) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const u64 address = std::exchange(located.host[lane], scratch_for(wave, request));
    if ((request.lanes >> lane & 1) == 0) continue;
    const Window window = window_at(wave, in, request, address);
    const bool is_inside =
        request.bytes <= window.bytes && address - window.begin <= window.bytes - request.bytes;
    if (!is_inside || address % alignment_of(request) != 0) {
      report(wave, in, request, lane, address, is_inside);
      continue;
    }
    located.host[lane] = address + window.to_host +
                         (window.target.space == Space::kLocal ? u64{wave.local_stride} * lane : 0);
    accept(wave, in, request, window, lane_bit(lane), located);
  }
}

void locate_lanes(Wave& wave, const Instruction& in, const Request& request, Located& located) {
  const Lanes lanes = request.lanes;
  u64* host = located.host;
  const Window window =
      lanes != 0 ? window_at(wave, in, request, host[first_lane(lanes)]) : Window();
  if (window.bytes < request.bytes) return locate_each(wave, in, request, located);
  const u64 last = window.bytes - request.bytes;
  const u64 misaligned = alignment_of(request) - 1;
  Lanes bad = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    bad |= (host[lane] - window.begin > last) | ((host[lane] & misaligned) != 0)
               ? kLaneBit<u64>[lane]
               : 0;
  }
  if ((bad & lanes) != 0) return locate_each(wave, in, request, located);
  if (window.target.space == Space::kLocal) {
    for (u32 lane = 0; lane < kLanes; ++lane) host[lane] += u64{wave.local_stride * lane};
  }
  const u64 scratch = scratch_for(wave, request);
  for (int lane = 0; lane < kLanes; ++lane) {
    host[lane] = (lanes & kLaneBit<u64>[lane]) != 0 ? host[lane] + window.to_host : scratch;
  }
  accept(wave, in, request, window, lanes, located);
}

}  // namespace

void (*const locate)(Wave&, const Instruction&, const Request&,
                     Located&) = vectorized<locate_lanes>();

const Region* region_at(Wave& wave, const Instruction& in, u64 address) {
  const Region*& region = wave.worker->regions[in.statement / 8 % Worker::kRemembered];
  if (region == nullptr || address < region->begin || address >= region->end)
    region = wave.grid().region_at(address);
  return region;
}

void note_read(Wave& wave, const Instruction& in, const Located& located) {
  if (in.order == Order::kWeak || !(located.in_lds || located.in_global)) return;
  std::atomic_thread_fence(std::memory_order_acquire);
  wave.note_poll(in, reinterpret_cast<const void*>(located.host[first_lane(located.lanes)]),
                 located.in_global);
}

}  // namespace warpsmith::sim::amdgpu
