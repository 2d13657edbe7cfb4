#include "sim/check/initialization.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "sim/check/lane_runs.hpp"
#include "sim/core/bad_access.hpp"

namespace warpsmith::sim {
namespace {

struct Place {
  WrittenBytes* written = nullptr;  // Null if there is nothing to learn.
  u64 base = 0;
  bool has_company = false;  // Other host threads may mark it too.
  u64 newly_marked = 0;
};

class LaunchObserver final : public Observer {
 public:
  explicit LaunchObserver(InitializationCheck& check) : check_(check) {}

  void on_start(Cluster& cluster) override {
    if (shared_.empty()) has_company_ = most_threads(cluster.grid) > 1;
    for (Block& block : cluster.blocks) {
      WrittenBytes written(cluster.grid.shared_bytes);
      // The padding between arrays, so that the whole can become full.
      u32 end = 0;
      for (const SharedArray& array : cluster.grid.shared_arrays) {
        written.set(end, array.packed - end);
        end = array.packed + array.bytes;
      }
      auto& [kept, place] =
          shared_.insert_or_assign(&block, std::pair(std::move(written), Place{})).first->second;
      place = {&kept, reinterpret_cast<u64>(block.shared())};
    }
  }

  void on_access(const Access& access) override {
    if (Place* place = find(access.target)) examine(access, *place);
  }

  // Other threads may be marking global memory, so it is counted only now.
  void on_launch_end(Grid& /*grid*/) override {
    for (auto& [region, place] : global_) {
      if (place.written != nullptr) place.written->count(place.newly_marked);
    }
  }

  void on_bulk_access(const BulkAccess& access) override {
    Place* place = find(access.target);
    // A whole warp's rows of a wgmma may be padding.
    if (place == nullptr || access.ranges.front().bytes == 0 || access.actor.instruction.is_matrix)
      return;
    WrittenBytes& written = *place->written;
    const auto has_any = [&](const HostRange& range) {
      return written.any(range.address - place->base, range.bytes);
    };
    if (access.kind != AccessKind::kWrite && std::ranges::none_of(access.ranges, has_any)) {
      report(access.actor, first_lane(access.actor.lanes), access.kind, access.ranges.front(), 1);
    }
    if (access.kind == AccessKind::kRead) return;
    for (const HostRange& range : access.ranges)
      place->newly_marked +=
          written.mark(range.address - place->base, range.bytes, place->has_company);
    if (access.target.space == Space::kShared) written.count(std::exchange(place->newly_marked, 0));
  }

 private:
  // A matrix may have rows of no meaning, whose results are dropped, so it counts as one read.
  // A read of the shared element after a written one may be a merge's, which drops the value. The
  // warp then reports it if it is used. AMD's waves do so for every read.
  static bool hand_over_spare_reads(const Access& access, const Place& place, Lanes unwritten) {
    Warp& warp = access.actor.warp;
    if (access.target.space != Space::kShared || access.kind != AccessKind::kRead ||
        access.ticket != 0 || warp.grid().gpu.is_amd()) {
      return false;
    }
    for (const int lane : each_lane(unwritten)) {
      const u64 offset = access.host[lane] - place.base;
      if (offset < access.bytes || !place.written->any(offset - access.bytes, access.bytes))
        return false;
    }
    for (const int lane : each_lane(unwritten))
      warp.note_unwritten(access.actor.instruction, lane, ~0U);
    return true;
  }

  [[gnu::noinline]] static void examine(const Access& access, Place& place) {
    WrittenBytes& written = *place.written;
    Lanes unwritten = 0;
    const bool is_wide_load = access.kind == AccessKind::kRead && access.ticket == 0 &&
                              access.bytes > 1 && access.bytes <= 32 &&
                              !access.actor.instruction.is_matrix;
    const LaneRuns runs(access, access.actor.lanes);
    bool is_all_written = true;
    runs.for_each([&](int lane, int count) {
      const u64 offset = access.host[lane] - place.base;
      if (access.kind == AccessKind::kWrite) {
        place.newly_marked += written.mark(offset, count * access.bytes, place.has_company);
      } else {
        is_all_written &= written.all(offset, count * access.bytes);
      }
    });
    for (const int lane : each_lane(is_all_written ? 0 : access.actor.lanes)) {
      const u64 offset = access.host[lane] - place.base;
      if (!written.any(offset, access.bytes)) {
        unwritten |= lane_bit(lane);
      } else if (is_wide_load) {
        if (const u32 bytes = written.unwritten(offset, access.bytes); bytes != 0)
          access.actor.warp.note_unwritten(access.actor.instruction, lane, bytes);
      }
      if (access.kind != AccessKind::kRead)
        place.newly_marked += written.mark(offset, access.bytes, place.has_company);
    }
    if (access.target.space == Space::kShared) written.count(std::exchange(place.newly_marked, 0));
    const bool is_matrix = access.actor.instruction.is_matrix;
    if (unwritten == 0 || (is_matrix && unwritten != access.actor.lanes)) return;
    if (hand_over_spare_reads(access, place, unwritten)) return;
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

  // Null if there is nothing to learn.
  Place* find(const Target& target) {
    if (target.space == Space::kLocal) return nullptr;
    const void* wanted =
        target.space == Space::kShared ? static_cast<const void*>(target.block) : target.region;
    auto& [key, place] = recent_[reinterpret_cast<u64>(wanted) / sizeof(Region) % recent_.size()];
    if (key != wanted) {
      key = wanted;
      place = &look_up(target);
    }
    return place->written != nullptr && !place->written->is_full() ? place : nullptr;
  }

  [[gnu::noinline]] Place& look_up(const Target& target) {
    if (target.space == Space::kShared) return shared_.at(target.block).second;
    const BufferPtr& allocation = target.region->allocation;
    const auto [found, is_new] = global_.try_emplace(target.region);
    if (is_new) found->second = {check_.find(allocation), allocation->address, has_company_};
    return found->second;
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
  bool has_company_ = false;
  std::unordered_map<const Block*, std::pair<WrittenBytes, Place>> shared_;
  std::unordered_map<const Region*, Place> global_;
  std::array<std::pair<const void*, Place*>, 64> recent_;
};

}  // namespace

WrittenBytes::WrittenBytes(u64 bytes, bool are_written)
    : bytes_(bytes),
      bits_(are_written ? 0 : (bytes + 63) / 64),
      missing_(are_written ? 0 : bytes) {}

template <class Visit>
bool WrittenBytes::all_words(u64 offset, u64 bytes, const Visit& visit) {
  for (const u64 end = offset + bytes; offset < end; offset = (offset | 63) + 1) {
    if (!visit(offset / 64, first_lanes(end - offset) << offset % 64)) return false;
  }
  return true;
}

bool WrittenBytes::all(u64 offset, u64 bytes) const {
  return is_full() ||
         all_words(offset, bytes, [&](u64 word, u64 mask) { return (~bits_[word] & mask) == 0; });
}

bool WrittenBytes::any(u64 offset, u64 bytes) const {
  return is_full() ||
         !all_words(offset, bytes, [&](u64 word, u64 mask) { return (bits_[word] & mask) == 0; });
}

u32 WrittenBytes::unwritten(u64 offset, u32 bytes) const {
  u32 bits = 0;
  for (u32 i = 0; i < bytes; ++i) bits |= u32{!any(offset + i, 1)} << i;
  return bits;
}

u64 WrittenBytes::find(bool is_written, u64 offset, u64 end) const {
  if (is_full()) return is_written ? offset : end;
  u64 found = end;
  all_words(offset, end - offset, [&](u64 word, u64 mask) {
    const u64 matches = (is_written ? bits_[word] : ~bits_[word]) & mask;
    if (matches != 0) found = 64 * word + std::countr_zero(matches);
    return matches == 0;
  });
  return found;
}

u64 WrittenBytes::mark(u64 offset, u64 bytes, bool has_company) {
  if (is_full()) return 0;
  u64 known = 0;
  all_words(offset, bytes, [&](u64 word, u64 mask) {
    const std::atomic_ref bits(bits_[word]);
    const u64 before = bits.load(std::memory_order_relaxed);
    if ((before & mask) != 0) known += std::popcount(before & mask);
    if ((before & mask) == mask) return true;
    if (has_company && ~(before | mask) != 0) {
      bits.fetch_or(mask, std::memory_order_relaxed);
    } else {
      bits.store(before | mask, std::memory_order_relaxed);
    }
    return true;
  });
  return bytes - known;
}

void WrittenBytes::count(u64 newly_marked) {
  if (is_full()) return;
  missing_ -= std::min(missing_, newly_marked);
  if (missing_ != 0) return;
  missing_ = std::accumulate(bits_.begin(), bits_.end(), bytes_, [](u64 left, u64 word) {
    return left - (~word == 0 ? 64 : std::popcount(word));
  });
  if (is_full()) bits_ = std::vector<u64>();
}

void WrittenBytes::copy(u64 offset, const WrittenBytes& from, u64 from_offset, u64 bytes) {
  if (is_full()) return;
  // The two may overlap, so the written runs are listed first.
  std::vector<HostRange> runs;
  const u64 end = from_offset + bytes;
  for (u64 at = from.find(true, from_offset, end); at != end; at = from.find(true, at, end)) {
    const u64 start = std::exchange(at, from.find(false, at, end));
    runs.push_back({start - from_offset + offset, at - start});
  }
  all_words(offset, bytes, [&](u64 word, u64 mask) {
    missing_ += std::popcount(bits_[word] & mask);
    bits_[word] &= ~mask;
    return true;
  });
  for (const HostRange& run : runs) set(run.address, run.bytes);
}

InitializationCheck::InitializationCheck(const Memory& memory) : memory_(memory) {
  for (const BufferPtr& buffer : memory.live_buffers())
    last_untracked_ = std::max(last_untracked_, buffer->serial);
}

void InitializationCheck::forget_freed() {
  std::erase_if(buffers_, [&](const auto& entry) {
    const BufferPtr& buffer = entry.second.buffer;
    return memory_.find(reinterpret_cast<const void*>(buffer->address)) != buffer;
  });
}

std::unique_ptr<Observer> InitializationCheck::observe_launch() {
  return std::make_unique<LaunchObserver>(*this);
}

WrittenBytes* InitializationCheck::find(const BufferPtr& allocation, bool starts_written) {
  if (!allocation || allocation->kind != MemoryKind::kDevice ||
      allocation->serial <= last_untracked_)
    return nullptr;
  const std::lock_guard lock(mutex_);
  auto found = buffers_.find(allocation->serial);
  if (found == buffers_.end()) {
    found = buffers_
                .emplace(allocation->serial,
                         Tracked{allocation, WrittenBytes(allocation->bytes, starts_written)})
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
  const BufferPtr source = memory_.find(from);
  const WrittenBytes* known = find(source);
  const bool fills_it = target && static_cast<s64>(bytes) == target->bytes && known == nullptr;
  WrittenBytes* written = find(target, fills_it);
  if (written == nullptr) return;
  const u64 offset = reinterpret_cast<u64>(to) - target->address;
  if (known != nullptr) {
    written->copy(offset, *known, reinterpret_cast<u64>(from) - source->address, bytes);
  } else {
    written->set(offset, bytes);
  }
}

}  // namespace warpsmith::sim
