#include "sim/check/races_between_threads.hpp"

#include <cstring>
#include <map>
#include <tuple>

#include "core/parallel.hpp"
#include "sim/check/lane_runs.hpp"
#include "sim/check/race_report.hpp"

namespace warpsmith::sim {
namespace {

using Page = Shadow::Page;

struct PageOfThread {
  const History* history;
  const Page* page;
};

struct Side {
  const AccessRecord* record;
  u32 stamp;
};

struct Conflict {
  Side earlier;
  Side later;
  Lack lack;
  u64 address;
  s64 count = 0;

  auto rank() const { return std::tuple(later.record->cluster, earlier.record->cluster, address); }
};

// The first of each pair of statements, and how many there are.
using Conflicts = std::map<std::pair<StatementId, StatementId>, Conflict>;

void add(Conflicts& conflicts, const Conflict& found) {
  Conflict& known =
      conflicts.try_emplace({found.earlier.record->place(), found.later.record->place()})
          .first->second;
  const s64 count = known.count + found.count;
  if (known.count == 0 || found.rank() < known.rank()) known = found;
  known.count = count;
}

void compare_cells(PageOfThread writer, PageOfThread other, u64 address, u32 bytes,
                   Conflicts& conflicts) {
  const Cell first = writer.page->cell_at(address);
  const Cell second = other.page->cell_at(address);
  const u64 offset = address % Shadow::kPageBytes;
  const bool store_the_same =
      !first.was_read && !second.was_read && writer.page->stored != nullptr &&
      other.page->stored != nullptr &&
      std::memcmp(writer.page->stored + offset, other.page->stored + offset, bytes) == 0;
  for (const u32 one : {first.write, first.others[0], first.others[1]}) {
    for (const u32 two : {second.write, second.others[0], second.others[1]}) {
      if (one == 0 || two == 0) continue;
      Side a{&writer.history->record_of(one), one};
      Side b{&other.history->record_of(two), two};
      if (!a.record->writes() && !b.record->writes()) continue;
      const bool are_strong = a.record->is_strong() && b.record->is_strong();
      const Scope scope = std::min(a.record->instruction->scope, b.record->instruction->scope);
      if (are_strong ? scope == Scope::kDevice
                     : a.record->has_data && b.record->has_data && store_the_same) {
        continue;
      }
      if (a.record->cluster > b.record->cluster) std::swap(a, b);
      return add(conflicts, {a, b, are_strong ? Lack::kWiderScope : Lack::kAnyOrder, address, 1});
    }
  }
}

void compare_pages(u64 start, std::span<const PageOfThread> all, Conflicts& conflicts) {
  int shift = Shadow::kPageShift;
  for (const PageOfThread& each : all) shift = std::min<int>(shift, each.page->shift);
  const u32 cells = Shadow::kPageBytes >> shift;
  u32 users[Shadow::kPageBytes];
  u32 written[Shadow::kPageBytes];
  std::fill_n(users, cells, 0);
  std::fill_n(written, cells, 0);
  for (const auto& [history, page] : all) {
    const auto count = [&, planes = page->planes](int coarser) {
      for (u32 i = 0; i < cells; ++i) {
        const u32 write = planes[Shadow::kWrite][i >> coarser];
        users[i] += (write | planes[Shadow::kLatest][i >> coarser]) != 0;
        written[i] |= write;
      }
    };
    page->shift == shift ? count(0) : count(page->shift - shift);
  }
  for (u32 i = 0; i < cells; ++i) {
    if (users[i] < 2 || written[i] == 0) continue;
    const u64 address = start + (i << shift);
    const PageOfThread& writer = *std::ranges::find_if(
        all, [&](const PageOfThread& each) { return each.page->cell_at(address).write != 0; });
    for (const PageOfThread& other : all) {
      if (&other != &writer) compare_cells(writer, other, address, 1U << shift, conflicts);
    }
  }
}

// A page is for the first history that has written it.
Conflicts compare_pages_of(std::size_t own, std::span<const History* const> histories) {
  Conflicts conflicts;
  std::vector<PageOfThread> all;
  histories[own]->shadow.for_each_used_page([&](u64 address, const Page& page) {
    if (!page.has(Shadow::kWrite)) return;
    all.clear();
    for (std::size_t h = 0; h < histories.size(); ++h) {
      const Page* found = histories[h]->shadow.find(address);
      if (found == nullptr) continue;
      if (h < own && found->has(Shadow::kWrite)) return;
      all.push_back({histories[h], found});
    }
    if (all.size() > 1) compare_pages(address, all, conflicts);
  });
  return conflicts;
}

// A cell whose value changes is marked as read: no other store can agree with all of its values.
void mark_changes(Shadow& shadow, Page& page, u64 address, std::span<const std::byte> kept,
                  const std::byte* data) {
  const u32* writes = page.planes[Shadow::kWrite];
  const bool is_any_unmarked = std::any_of(
      writes + page.index_of(address), writes + page.index_of(address + kept.size() - 1) + 1,
      [](u32 write) { return write != 0 && write < Cell::kWasRead; });
  if (!is_any_unmarked || std::ranges::equal(kept, std::span(data, kept.size()))) return;
  u32* write = shadow.writable(shadow.fit(page, address, kept.size()), Shadow::kWrite);
  write += page.index_of(address);
  const u64 bytes = u64{1} << page.shift;
  for (u64 offset = 0; offset < kept.size(); offset += bytes, ++write) {
    if (*write != 0 && std::memcmp(&kept[offset], data + offset, bytes) != 0)
      *write |= Cell::kWasRead;
  }
}

}  // namespace

void keep_stored_values(Shadow& shadow, const Access& store) {
  LaneRuns(store, store.actor.lanes).for_each([&](int lane, int count) {
    const std::byte* data = store.data + lane * store.bytes;
    const u64 end = store.host[lane] + count * store.bytes;
    for (u64 at = store.host[lane], bytes = 0; at != end; at += bytes, data += bytes) {
      bytes = std::min(end - at, Shadow::kPageBytes - at % Shadow::kPageBytes);
      Page& page = shadow.page_of(at);
      std::byte* kept = shadow.stored_bytes(page) + at % Shadow::kPageBytes;
      mark_changes(shadow, page, at, {kept, bytes}, data);
      std::memcpy(kept, data, bytes);
    }
  });
}

void find_races_between(std::span<const History* const> histories, Grid& grid) {
  constexpr u64 kBytesWorthThreads = 256 << 10;
  const bool is_large = histories.back()->shadow.bytes_held() >= kBytesWorthThreads;
  const auto threads = static_cast<int>(histories.size());
  std::vector<Conflicts> found(threads);
  parallel_for(
      threads, [&](s64 own) { found[own] = compare_pages_of(own, histories); },
      is_large ? threads : 1);
  Conflicts all;
  for (const Conflicts& some : found) {
    for (const auto& [statements, conflict] : some) add(all, conflict);
  }
  for (const auto& [statements, conflict] : all) {
    const auto& [earlier, later, lack, address, count] = conflict;
    // A report describes a warp where it stands, so the later one's is set up again.
    Cluster cluster(grid, nullptr);
    cluster.restart(later.record->cluster);
    const auto& warps = cluster.blocks[later.record->rank].warps;
    report_race({*earlier.record, static_cast<int>(earlier.stamp % kMaxLanes), *later.record,
                 *warps[later.record->warp % warps.size()],
                 static_cast<int>(later.stamp % kMaxLanes), lack, address, false},
                count);
  }
}

}  // namespace warpsmith::sim
