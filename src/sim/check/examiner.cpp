#include "sim/check/examiner.hpp"

#include <cstring>
#include <utility>

#include "sim/check/lane_runs.hpp"
#include "sim/core/lane_masks.hpp"

namespace warpsmith::sim {
namespace {

constexpr int kOneLane = 16;  // As a shift from cells to lanes.
constexpr u32 kCellsWorthVectors = 8;

bool is_wide_atomic(const AccessRecord& record) {
  return record.kind == AccessKind::kAtomic && record.is_strong() && !record.is_async &&
         record.instruction->scope == Scope::kDevice;
}

// The warp that made each of 32 stamps, for those of `lanes` at least.
template <HostIsa>
void find_warps(const AccessRecord* records, const u32* stamps, u32 lanes, u32* __restrict warps) {
  for (const int i : each_lane(lanes)) warps[i] = records[stamps[i] / kMaxLanes].warp;
}

#if defined(__x86_64__)
template <>
[[WARPSMITH_AVX512]] void find_warps<HostIsa::kAvx512>(const AccessRecord* records,
                                                       const u32* stamps, u32 lanes,
                                                       u32* __restrict warps) {
  for (int i = 0; i < 32; i += 16) {
    const __mmask16 some = lanes >> i;
    if (some == 0) continue;
    const __m512i numbers =
        _mm512_srli_epi32(_mm512_loadu_si512(stamps + i), std::countr_zero(u32{kMaxLanes}));
    const __m512i places = _mm512_mullo_epi32(numbers, _mm512_set1_epi32(sizeof(AccessRecord) / 8));
    const __m512i words = _mm512_mask_i32gather_epi32(numbers, some, places, &records->warp, 8);
    _mm512_store_si512(warps + i, _mm512_and_si512(words, _mm512_set1_epi32(0xFFFF)));
  }
}
#endif

}  // namespace

[[gnu::noinline]] void Examiner::judge_record(u32 earlier) {
  judged_ = earlier / kMaxLanes;
  ordered_ = precedence_.ordered_lanes(history_.record_of(earlier));
}

// It is ordered before this lane's access, or both are atomics in shared memory.
inline bool Examiner::is_harmless(u32 earlier, int lane) {
  if (earlier < settled_) return true;
  if (earlier / kMaxLanes != judged_) {
    if (is_shared_ && is_wide_atomic(own_) && is_wide_atomic(history_.record_of(earlier)))
      return true;
    judge_record(earlier);
  }
  return ((ordered_.before_all | (ordered_.before_own & lane_bit(lane))) >> earlier % kMaxLanes &
          1) != 0;
}

// As far as is known already.
inline bool Examiner::is_harmless_to_all(u32 earlier) const {
  return earlier < settled_ ||
         (earlier / kMaxLanes == judged_ && ordered_.before_all == kEveryLane);
}

inline void Examiner::enter_plain_write(Page& page, u32 index, int lane) {
  Shadow& shadow = history_.shadow;
  const u32 latest = page.planes[Shadow::kLatest][index];
  u32 was_read = page.planes[Shadow::kWrite][index] & Cell::kWasRead;
  if (latest != 0) {
    if (!is_shared_ && !history_.record_of(latest).is_strong()) was_read = Cell::kWasRead;
    shadow.writable(page, Shadow::kLatest)[index] = 0;
  }
  if (page.has(Shadow::kOther)) shadow.writable(page, Shadow::kOther)[index] = 0;
  shadow.writable(page, Shadow::kWrite)[index] = was_read | (stamp_ + lane);
}

// One access is reported once, so this takes and returns whether it has been.
[[gnu::always_inline]] inline bool Examiner::examine_cell(Page& page, int lane, u64 address,
                                                          bool reported) {
  const u32 index = page.index_of(address);
  const u32 written = page.planes[Shadow::kWrite][index];
  const u32 write = written & ~Cell::kWasRead;
  if (!own_.writes()) {
    if (!is_harmless(write, lane) && !reported) reported = judge(page, lane, address);
    history_.note_read(page, index, own_, stamp_ + lane);
    return reported;
  }
  const u32 latest = page.planes[Shadow::kLatest][index];
  const u32 other = page.planes[Shadow::kOther][index];
  if (!(is_harmless(write, lane) && is_harmless(latest, lane) && is_harmless(other, lane)) &&
      !reported) {
    reported = judge(page, lane, address);
  }
  if (!own_.is_strong()) {
    enter_plain_write(page, index, lane);
    return reported;
  }
  // Other threads' atomics must follow a plain write too.
  if (write != 0 && !history_.record_of(write).is_strong())
    history_.shadow.writable(page, Shadow::kOther)[index] = write;
  history_.shadow.writable(page, Shadow::kWrite)[index] =
      (written & Cell::kWasRead) | (stamp_ + lane);
  return reported;
}

[[gnu::noinline]] void Examiner::examine_range(int lane, u64 host, u64 bytes) {
  bool reported = false;
  history_.shadow.for_each_page(host, bytes, [&](Page& page, u64 at, u64 length) {
    for (const u64 end = at + length; at != end; at += u64{1} << page.shift)
      reported = examine_cell(page, lane, at, reported);
  });
}

// The values that are as surely ordered before their lanes as `earlier` is before `lane`.
inline std::optional<Examiner::Alike> Examiner::find_ordered(u32 earlier, int lane,
                                                             bool is_one_lane) {
  const u32 stamp = earlier & ~Cell::kWasRead;
  if (stamp < settled_) return Alike{earlier - stamp, settled_, 0};
  if (stamp / kMaxLanes != judged_) judge_record(stamp);
  if (ordered_.before_all == kEveryLane)
    return Alike{earlier / kMaxLanes * kMaxLanes, kMaxLanes, 0};
  if (is_one_lane && is_harmless(stamp, lane)) return Alike{earlier, 1, 0};
  if (ordered_.before_own == kEveryLane && static_cast<int>(stamp % kMaxLanes) == lane)
    return Alike{earlier, 1, ~0U};
  return std::nullopt;
}

// As examine_alike(), for a read of cells that other reads have left in all manner of states. It is
// History::note_read() for each, where History::foreign_below() is known.
template <HostIsa kIsa>
u32 Examiner::examine_reads(Page& page, u32 index, u32 cells, int lane, int lane_shift,
                            u32 foreign) {
  const u32* writes = page.planes[Shadow::kWrite] + index;
  u32 count = std::min<u32>(cells, Shadow::kStride);
  if (page.has(Shadow::kWrite)) {
    const auto ordered = find_ordered(writes[0], lane, lane_shift == kOneLane);
    if (!ordered) return 0;
    const u32 same =
        lanes_where<kIsa>([&](u32 i) { return ordered->holds(writes[i], i >> lane_shift); });
    count = std::min<u32>(count, std::countr_one(same));
  }
  if (lane_shift != kOneLane) count = count >> lane_shift << lane_shift;
  const auto all = static_cast<u32>(first_lanes(count));
  const u32 oldest_kept = history_.settled();
  const u32 first_stamp = stamp_ + lane;
  u32* latest = history_.shadow.writable(page, Shadow::kLatest) + index;
  const u32* other = page.planes[Shadow::kOther] + index;
  const auto where = [&](const auto& test) { return lanes_where<kIsa>(test) & all; };
  const u32 has_one = where([&](u32 i) { return latest[i] >= oldest_kept; });
  const u32 has_two = has_one & where([&](u32 i) { return other[i] >= oldest_kept; });
  const u32 repeats = has_two & where([&](u32 i) { return (latest[i] ^ first_stamp) < kMaxLanes; });
  u32 keeps = (has_one & ~has_two) | (has_one & where([&](u32 i) { return latest[i] < foreign; }));
  const u32 near = has_two & ~keeps & ~repeats & where([&](u32 i) { return other[i] >= foreign; });
  if (near != 0) {
    alignas(64) u32 warps[2][Shadow::kStride] = {};
    find_warps<kIsa>(&history_.record_of(0), latest, near, warps[0]);
    find_warps<kIsa>(&history_.record_of(0), other, near, warps[1]);
    keeps |= near & where([&, own = u32{own_.warp}](u32 i) {
               const auto distance = [&](u32 stamp, u32 warp) {
                 const u32 lanes_apart = (stamp ^ (first_stamp + (i >> lane_shift))) % kMaxLanes;
                 return std::max(2 * u32{warp != own}, u32{lanes_apart != 0});
               };
               return distance(latest[i], warps[0][i]) >= distance(other[i], warps[1][i]);
             });
  }
  if (keeps != 0) blend(history_.shadow.writable(page, Shadow::kOther) + index, latest, keeps);
  alignas(64) u32 fresh[Shadow::kStride];
  for (u32 i = 0; i < Shadow::kStride; ++i) fresh[i] = first_stamp + (i >> lane_shift);
  blend(latest, fresh, all & ~repeats);
  return count;
}

// Neighbouring cells mostly have the same past, lane for lane, so what holds for the first holds
// for them. Cell i is for lane + (i >> lane_shift). Returns how many it has entered: none if the
// first needs a closer look.
template <HostIsa kIsa>
u32 Examiner::examine_alike(Page& page, u32 index, u32 cells, int lane, int lane_shift) {
  if (const u32 foreign = history_.foreign_below(own_); foreign != 0 && !own_.writes())
    return examine_reads<kIsa>(page, index, cells, lane, lane_shift, foreign);
  const std::array values{page.planes[0] + index, page.planes[1] + index, page.planes[2] + index};
  std::array<Alike, 3> alike{};
  for (const Shadow::Plane plane : {Shadow::kWrite, Shadow::kLatest, Shadow::kOther}) {
    const u32 first = values[plane][0];
    if (plane == Shadow::kWrite || own_.writes()) {
      const auto ordered = find_ordered(first, lane, lane_shift == kOneLane);
      if (!ordered) return 0;
      alike[plane] = *ordered;
    } else if (first < history_.settled()) {
      alike[plane] = {0, history_.settled(), 0};
    } else if (const AccessRecord& read = history_.record_of(first);
               read.cluster != own_.cluster || read.warp != own_.warp) {
      alike[plane] = {first / kMaxLanes * kMaxLanes, kMaxLanes, 0};
    } else {
      alike[plane] = {first, 1, ~0U};
    }
  }
  const u32 same = lanes_where<kIsa>([&](u32 i) {
    const auto fits = [&](Shadow::Plane plane) {
      return alike[plane].holds(values[plane][i], i >> lane_shift);
    };
    return fits(Shadow::kWrite) & fits(Shadow::kLatest) & fits(Shadow::kOther);
  });
  u32 count = std::min<u32>(std::countr_one(same), cells);
  if (lane_shift != kOneLane) count = count >> lane_shift << lane_shift;
  if (count == 0) return 0;
  const auto fill = [&](Shadow::Plane plane, const auto& value_at) {
    u32* to = history_.shadow.writable(page, plane) + index;
    alignas(64) u32 fresh[Shadow::kStride];
    for (u32 i = 0; i < Shadow::kStride; ++i) fresh[i] = value_at(i);
    blend(to, fresh, static_cast<u32>(first_lanes(count)));
  };
  const u32 latest = values[Shadow::kLatest][0];
  const u32 other = values[Shadow::kOther][0];
  u32 stamp = stamp_ + lane;
  if (own_.writes()) {
    const bool was_read = !is_shared_ && latest != 0 && !history_.record_of(latest).is_strong();
    stamp |= was_read ? Cell::kWasRead : values[Shadow::kWrite][0] & Cell::kWasRead;
    fill(Shadow::kWrite, [&](u32 i) { return stamp + (i >> lane_shift); });
    for (const Shadow::Plane plane : {Shadow::kLatest, Shadow::kOther}) {
      if (page.has(plane)) fill(plane, [](u32) { return 0U; });
    }
    return count;
  }
  using enum History::Entry;
  const History::Entry entry = history_.entry_of_read(own_, stamp, latest, other);
  if (entry == kKeepsLatest)
    fill(Shadow::kOther, [&](u32 i) { return values[Shadow::kLatest][i]; });
  if (entry != kNone) fill(Shadow::kLatest, [&](u32 i) { return stamp + (i >> lane_shift); });
  return count;
}

// Of `count` lanes from `address` on, in cells with steps. Returns how many it has entered.
inline int Examiner::examine_steps(Page& page, u64 address, int lane, int count) {
  const int width = 1 << (page.shift - page.step_shift);
  int done = 0;
  for (u32 index = page.index_of(address); done < count; done += width, ++index) {
    const auto is_ordered = [&](Shadow::Plane plane) {
      return find_ordered(page.planes[plane][index], lane + done, false).has_value();
    };
    if (!is_ordered(Shadow::kWrite)) break;
    if (!own_.writes()) {
      history_.note_read(page, index, own_, stamp_ + lane + done);
      continue;
    }
    if (!is_ordered(Shadow::kLatest) || !is_ordered(Shadow::kOther)) break;
    enter_plain_write(page, index, lane + done);
  }
  return done;
}

// Lane by lane, as long as each has one cell, whose past is known to be harmless. Returns the rest.
inline Lanes Examiner::examine_plainly(Lanes lanes) {
  // Stores to cells might change anything that is not local.
  const u64* const host = access_->host;
  const u32 bytes = access_->bytes;
  const u32 settled = settled_;
  const u32 oldest_kept = history_.settled();
  const u32 stamp = stamp_;
  const u32 judged = judged_;
  const bool is_all_harmless = ordered_.before_all == kEveryLane;
  const bool is_in_order = ordered_.before_own == kEveryLane;
  const bool writes = own_.writes();
  Shadow& shadow = history_.shadow;
  for (; lanes != 0; lanes &= lanes - 1) {
    const u32 lane = first_lane(lanes);
    const u64 address = host[lane];
    Page& page = shadow.page_of(address);
    if (page.misfits != bytes - 1 || (address & (bytes - 1)) != 0) break;
    const u32 index = page.index_of(address);
    const auto is_harmless = [&](u32 earlier) {
      return earlier < settled ||
             (earlier / kMaxLanes == judged &&
              (is_all_harmless || (is_in_order && earlier % kMaxLanes == lane)));
    };
    const u32 latest = page.planes[Shadow::kLatest][index];
    if (!is_harmless(page.planes[Shadow::kWrite][index] & ~Cell::kWasRead)) break;
    if (writes) {
      if (!is_harmless(latest) || !is_harmless(page.planes[Shadow::kOther][index])) break;
      enter_plain_write(page, index, static_cast<int>(lane));
    } else if (latest < oldest_kept) {
      shadow.writable(page, Shadow::kLatest)[index] = stamp + lane;
    } else {
      history_.note_read(page, index, own_, stamp + lane);
    }
  }
  return lanes;
}

template <HostIsa kIsa>
void Examiner::examine_runs(Lanes lanes) {
  const u64* host = access_->host;
  const u32 bytes = access_->bytes;
  const LaneRuns runs(*access_, lanes);
  const bool is_plain = !own_.is_strong() && std::has_single_bit(bytes);
  const int log_bytes = std::countr_zero(bytes);
  Shadow& shadow = history_.shadow;
  int failures = 0;
  while (lanes != 0) {
    const int lane = first_lane(lanes);
    const u64 address = host[lane];
    Page& page = shadow.page_of(address);
    const int count = std::min<int>(
        runs.dense_from(lane), (Shadow::kPageBytes - address % Shadow::kPageBytes) >> log_bytes);
    if (is_plain && count >= 4 && shadow.fit_steps(page, address, count << log_bytes, log_bytes)) {
      const int done = examine_steps(page, address, lane, count);
      lanes &= ~first_lanes(lane + done);
      if (done != 0) continue;
    }
    const int lane_shift = log_bytes - shadow.fit(page, address, bytes).shift;
    const u32 cells = count << lane_shift;
    const int same = runs.same_from(lane);
    if (is_plain && cells >= kCellsWorthVectors && failures < 3) {
      const u32 done = examine_alike<kIsa>(page, page.index_of(address), cells, lane, lane_shift);
      lanes &= ~first_lanes(lane + (done >> lane_shift));
      failures += done < kCellsWorthVectors;
      if (done != 0) continue;
    }
    lanes &= lanes - 1;
    if (bytes >> page.shift != 1) {
      examine_range(lane, address, bytes);
      continue;
    }
    examine_cell(page, lane, address, false);
    if (same > 1 && !own_.writes() && is_harmless_to_all(page.cell_at(address).write)) {
      // Of lanes that read one place, only the first two are kept.
      history_.note_read(page, page.index_of(address), own_, stamp_ + lane + 1);
      lanes &= ~first_lanes(lane + same);
    } else if (is_plain) {
      const Lanes scattered = lanes & (failures < 3 ? runs.before_next_run(lane) : kEveryLane);
      lanes = (lanes & ~scattered) | examine_plainly(scattered);
    }
  }
}

template <HostIsa kIsa>
void Examiner::examine_ranges(std::span<const HostRange> ranges, int lane) {
  for (const auto [address, bytes] : ranges) {
    bool reported = false;
    history_.shadow.for_each_page(address, bytes, [&](Page& page, u64 at, u64 length) {
      for (const u64 end = at + length; at != end;) {
        const u32 cells = (end - at) >> page.shift;
        const u32 done = cells >= kCellsWorthVectors && !own_.is_strong()
                             ? examine_alike<kIsa>(page, page.index_of(at), cells, lane, kOneLane)
                             : 0;
        if (done == 0) reported = examine_cell(page, lane, at, reported);
        at += std::max(done, 1U) << page.shift;
      }
    });
  }
}

void Examiner::examine(const Access& access, Lanes lanes) {
  static const auto kRun =
      for_host([]<HostIsa kIsa>() { return &call<&Examiner::examine_runs<kIsa>, Lanes>; });
  access_ = &access;
  kRun(*this, lanes);
}

void Examiner::examine(const BulkAccess& access) {
  static const auto kRun = for_host([]<HostIsa kIsa>() {
    return &call<&Examiner::examine_ranges<kIsa>, std::span<const HostRange>, int>;
  });
  kRun(*this, access.ranges, first_lane(access.actor.lanes));
}

void Examiner::note_lines(const Access& access, u32 line_bytes) {
  if (own_.is_strong() && !own_.writes()) return;
  const int line_shift = std::countr_zero(line_bytes);
  u64 last = 0;
  for (const int lane : each_lane(access.actor.lanes)) {
    const u64 number = access.host[lane] >> line_shift;
    if (std::exchange(last, number) == number) continue;
    history_.lines.for_each_cell(number, 1, [&](Cell& line, u64) {
      if (own_.writes()) {
        if (line.others[0] != 0) line.was_read = true;
        line.write = stamp_ + lane;
        return;
      }
      line.others[0] = stamp_ + lane;
      if (line.write == 0) return;
      const AccessRecord& write = history_.record_of(line.write);
      if (write.cluster != own_.cluster && precedence_.released_lanes(write) == 0)
        line.was_read = true;
    });
  }
}

bool Examiner::stores_the_same(u32 earlier, int lane) const {
  if (access_ == nullptr || access_->data == nullptr ||
      history_.record_of(earlier).kind != AccessKind::kWrite)
    return false;
  const auto data = [&](u32 of) { return access_->data + of * access_->bytes; };
  const u32 other = earlier % kMaxLanes;
  const bool is_this_store =
      earlier - other == stamp_ && access_->host[other] == access_->host[lane];
  const void* before =
      is_this_store ? data(other) : reinterpret_cast<const void*>(access_->host[lane]);
  return std::memcmp(before, data(lane), access_->bytes) == 0;
}

// Returns whether it is a race. Threads that all store one value, as to a flag, make none.
[[gnu::noinline]] bool Examiner::judge(const Page& page, int lane, u64 address) {
  const Cell cell = page.cell_at(address);
  const u32 all[] = {cell.write, cell.others[0], cell.others[1]};
  for (const u32 earlier : std::span(all).first(own_.writes() ? 3 : 1)) {
    if (is_harmless(earlier, lane)) continue;
    const Lack lack = precedence_.find_lack(cell, earlier, lane, address);
    if (lack == Lack::kNothing || (lack != Lack::kWait && stores_the_same(earlier, lane))) continue;
    report_race({history_.record_of(earlier), static_cast<int>(earlier % kMaxLanes), own_, warp_,
                 lane, lack, address, is_shared_});
    return true;
  }
  return false;
}

}  // namespace warpsmith::sim
