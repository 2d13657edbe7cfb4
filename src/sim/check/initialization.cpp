#include "sim/check/initialization.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim {
namespace {

struct Place {
  WrittenBytes* written = nullptr;  // Null if there is nothing to learn.
  u64 base = 0;
};

class LaunchObserver final : public Observer {
 public:
  explicit LaunchObserver(InitializationCheck& check) : check_(check) {}

  void on_start(Cluster& cluster) override {
    for (Block& block : cluster.blocks) {
      WrittenBytes written(cluster.grid.shared_bytes);
      // The padding between arrays, so that the whole can become full.
      u32 end = 0;
      for (const SharedArray& array : cluster.grid.shared_arrays) {
        written.set(end, array.packed - end);
        end = array.packed + array.bytes;
      }
      shared_.insert_or_assign(&block, std::move(written));
    }
  }

  // A matrix may have rows of no meaning, whose results are dropped, so it counts as one read.
  void on_access(const Access& access) override {
    const Place place = find(access.target);
    if (place.written == nullptr) return;
    Lanes unwritten = 0;
    const bool is_wide_load = access.kind == AccessKind::kRead && access.ticket == 0 &&
                              access.bytes > 1 && access.bytes <= 32 &&
                              !access.actor.instruction.is_matrix;
    for (const int lane : each_lane(access.actor.lanes)) {
      const u64 offset = access.host[lane] - place.base;
      if (access.kind != AccessKind::kWrite && !place.written->any(offset, access.bytes)) {
        unwritten |= lane_bit(lane);
      } else if (is_wide_load) {
        if (const u32 bytes = place.written->unwritten(offset, access.bytes); bytes != 0)
          access.actor.warp.note_unwritten(access.actor.instruction, lane, bytes);
      }
      if (access.kind != AccessKind::kRead) place.written->set(offset, access.bytes);
    }
    const bool is_matrix = access.actor.instruction.is_matrix;
    if (unwritten == 0 || (is_matrix && unwritten != access.actor.lanes)) return;
    const int lane = first_lane(unwritten);
    const std::function<void()> tell = [actor = access.actor, kind = access.kind, lane, unwritten,
                                        range = HostRange{access.host[lane], access.bytes}] {
      report(actor, lane, kind, range, std::popcount(unwritten));
    };
    const bool is_deferred =
        access.kind == AccessKind::kRead &&
        access.actor.warp.defer_unwritten(access.actor.instruction, unwritten, tell);
    if (!is_deferred) tell();
  }

  void on_bulk_access(const BulkAccess& access) override {
    const Place place = find(access.target);
    if (place.written == nullptr || access.ranges.front().bytes == 0) return;
    const auto has_any = [&](const HostRange& range) {
      return place.written->any(range.address - place.base, range.bytes);
    };
    // A whole warp's rows of a wgmma may be such padding.
    if (access.actor.instruction.is_matrix) return;
    if (access.kind != AccessKind::kWrite && std::ranges::none_of(access.ranges, has_any)) {
      report(access.actor, first_lane(access.actor.lanes), access.kind, access.ranges.front(), 1);
    }
    if (access.kind == AccessKind::kRead) return;
    for (const HostRange& range : access.ranges)
      place.written->set(range.address - place.base, range.bytes);
  }

 private:
  Place find(const Target& target) {
    if (target.space == Space::kLocal) return {};
    const bool is_shared = target.space == Space::kShared;
    auto& [key, found] = recent_[is_shared];
    const void* wanted = is_shared ? static_cast<const void*>(target.block) : target.region;
    if (key != wanted) {
      key = wanted;
      found =
          is_shared
              ? Place{&shared_.at(target.block), reinterpret_cast<u64>(target.block->shared())}
              : Place{check_.find(target.region->allocation), target.region->allocation->address};
    }
    return found.written != nullptr && !found.written->is_full() ? found : Place{};
  }

  static void report(const Actor& actor, int lane, AccessKind kind, HostRange range, int count) {
    const Warp& warp = actor.warp;
    const StatementId place{warp.code, actor.instruction.statement};
    const auto describe = [&] {
      Site site = site_of(warp, place, lane);
      site.action = describe_access(kind, range.bytes);
      return Report{.defect = Defect::kUninitialized,
                    .message = fmt::format("a {} at {}, which nothing has written", site.action,
                                           describe_place(warp.block.cluster, range.address)),
                    .sites = {site},
                    .buffer = buffer_at(warp.block.cluster, range.address)};
    };
    warp.grid().report(Defect::kUninitialized, place, describe, {}, count);
  }

  InitializationCheck& check_;
  std::unordered_map<const Block*, WrittenBytes> shared_;
  std::array<std::pair<const void*, Place>, 2> recent_;
};

}  // namespace

bool WrittenBytes::any(u64 offset, u64 bytes) const {
  return is_full() || flags_[offset] != 0 || std::memchr(&flags_[offset], 1, bytes) != nullptr;
}

u32 WrittenBytes::unwritten(u64 offset, u32 bytes) const {
  u32 bits = 0;
  for (u32 i = 0; i < bytes && !is_full(); ++i) bits |= u32{flags_[offset + i] == 0} << i;
  return bits;
}

u64 WrittenBytes::find(bool is_written, u64 offset, u64 end) const {
  if (is_full()) return is_written ? offset : end;
  return std::find(flags_.data() + offset, flags_.data() + end, u8{is_written}) - flags_.data();
}

void WrittenBytes::set(u64 offset, u64 bytes) {
  if (is_full()) return;
  u8* flags = flags_.data() + offset;
  u64 known = 0;
  for (u64 i = 0; i < bytes; ++i) known += std::exchange(flags[i], 1);
  missing_ -= bytes - known;
  if (is_full()) flags_ = std::vector<u8>();
}

void WrittenBytes::copy(u64 offset, const WrittenBytes& from, u64 from_offset, u64 bytes) {
  if (from.is_full()) return set(offset, bytes);
  if (is_full()) return;
  const auto written = [&] {
    return static_cast<u64>(std::count(&flags_[offset], &flags_[offset] + bytes, 1));
  };
  missing_ += written();
  std::memmove(&flags_[offset], &from.flags_[from_offset], bytes);
  missing_ -= written();
}

InitializationCheck::InitializationCheck(const Memory& memory) : memory_(memory) {
  for (const BufferPtr& buffer : memory.live_buffers())
    last_untracked_ = std::max(last_untracked_, buffer->serial);
}

std::unique_ptr<Observer> InitializationCheck::observe_launch() {
  std::erase_if(buffers_, [&](const auto& entry) {
    const BufferPtr& buffer = entry.second.buffer;
    return memory_.find(reinterpret_cast<const void*>(buffer->address)) != buffer;
  });
  return std::make_unique<LaunchObserver>(*this);
}

WrittenBytes* InitializationCheck::find(const BufferPtr& allocation) {
  if (!allocation || allocation->kind != MemoryKind::kDevice ||
      allocation->serial <= last_untracked_)
    return nullptr;
  auto found = buffers_.find(allocation->serial);
  if (found == buffers_.end()) {
    found =
        buffers_.emplace(allocation->serial, Tracked{allocation, WrittenBytes(allocation->bytes)})
            .first;
  }
  return &found->second.written;
}

// Padding is short, and comes again in every element of an array.
std::vector<Report> InitializationCheck::check_result(const void* from, u64 bytes) {
  constexpr u64 kLongestPadding = 15;
  constexpr u64 kLargestStruct = 128;
  const BufferPtr source = memory_.find(from);
  const WrittenBytes* written = find(source);
  if (written == nullptr || !source->holds(reinterpret_cast<u64>(from), bytes)) return {};
  const u64 begin = reinterpret_cast<u64>(from) - source->address;
  const u64 end = begin + bytes;
  const u64 first = written->find(false, begin, end);
  u64 total = 0;
  u64 gaps = 0;
  u64 longest = 0;
  for (u64 at = first; at != end; at = written->find(false, at, end), ++gaps) {
    const u64 start = std::exchange(at, written->find(true, at, end));
    total += at - start;
    longest = std::max(longest, at - start);
  }
  const bool is_padding =
      first != begin && longest <= kLongestPadding && gaps * kLargestStruct >= bytes;
  if (total == 0 || is_padding) return {};
  return {{.defect = Defect::kUninitialized,
           .message = fmt::format(
               "a copy of {} bytes to the host reads {} which nothing has written", bytes, total),
           .buffer = source->note(source->address + first)}};
}

void InitializationCheck::note_copy(const void* to, const void* from, u64 bytes) {
  const BufferPtr target = memory_.find(to);
  WrittenBytes* written = find(target);
  if (written == nullptr) return;
  const u64 offset = reinterpret_cast<u64>(to) - target->address;
  const BufferPtr source = memory_.find(from);
  if (const WrittenBytes* known = find(source)) {
    written->copy(offset, *known, reinterpret_cast<u64>(from) - source->address, bytes);
  } else {
    written->set(offset, bytes);
  }
}

}  // namespace warpsmith::sim
