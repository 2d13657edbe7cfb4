#include "sim/check/streams.hpp"

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/core/host_guard.hpp"

namespace warpsmith::sim {
namespace {

void join(Mark& into, const Mark& from) {
  for (const auto& [stream, pieces] : from) into[stream] = std::max(into[stream], pieces);
}

bool covers(const Mark& mark, StreamId stream, u64 piece) {
  const auto found = mark.find(stream);
  return piece == 0 || (found != mark.end() && found->second >= piece);
}

}  // namespace

class StreamCheck::LaunchObserver final : public Observer {
 public:
  LaunchObserver(StreamCheck& check, Grid& grid) : check_(check), grid_(grid) {}

  void on_start(Cluster& cluster) override {
    if (grid_.starts_early) early_.insert(&cluster);
  }
  void on_fence(const Actor& actor, FenceKind kind) override {
    if (kind == FenceKind::kGridDependency) early_.erase(&actor.warp.block.cluster);
  }

  void on_access(const Access& access) override {
    if (!is_tracked(access.target)) return;
    const u32 use = use_of(access.actor, access.kind);
    // Neighbouring lanes make one range.
    for (Lanes rest = access.actor.lanes; rest != 0;) {
      const Lanes lanes = rest;
      HostRange range{access.host[first_lane(rest)], 0};
      for (; rest != 0 && access.host[first_lane(rest)] == range.address + range.bytes;
           rest &= rest - 1)
        range.bytes += access.bytes;
      touch({access.actor.warp, access.actor.instruction, lanes}, use, access.bytes, access.target,
            range);
    }
  }

  void on_bulk_access(const BulkAccess& access) override {
    if (!is_tracked(access.target)) return;
    const u32 use = use_of(access.actor, access.kind);
    for (const HostRange& range : access.ranges)
      touch(access.actor, use, range.bytes, access.target, range);
  }

 private:
  // A launch's parameters and barrier are its own, though the next may get the same address.
  bool is_tracked(const Target& target) const {
    return target.space == Space::kGlobal && target.region->begin != grid_.parameters &&
           target.region->begin != grid_.workspace;
  }

  u32 use_of(const Actor& actor, AccessKind kind) {
    u32& use = uses_[&actor.instruction];
    if (use == 0) {
      use = check_.add_use(site_of(actor.warp, {actor.warp.code, actor.instruction.statement}, 0),
                           actor.instruction, kind);
    }
    return use;
  }

  // The actor's lanes each take `lane_bytes` of the range, in order.
  void touch(const Actor& actor, u32 use, u64 lane_bytes, const Target& target, HostRange range) {
    const Warp& warp = actor.warp;
    const bool early = !early_.empty() && early_.contains(&warp.block.cluster);
    const Conflict conflict = check_.touch(use, range.address, range.bytes, early);
    if (conflict.use == 0) return;
    const StatementId place{warp.code, actor.instruction.statement};
    const auto describe = [&] {
      Lanes lanes = actor.lanes;
      for (u64 skip = (conflict.address - range.address) / lane_bytes; skip > 0; --skip)
        lanes &= lanes - 1;
      Site site = site_of(warp, place, first_lane(lanes));
      site.action = check_.uses_[use].site.action;
      return check_.describe(site, conflict, *target.region->buffer);
    };
    grid_.report(Defect::kStreamRace, place, describe, {nullptr, conflict.use});
  }

  StreamCheck& check_;
  Grid& grid_;
  std::unordered_map<const Instruction*, u32> uses_;
  std::unordered_set<const Cluster*>
      early_;  // Those that have not yet waited for the kernel before.
};

bool StreamCheck::is_awaited(StreamId stream, u64 piece) const {
  return covers(host_, stream, piece);
}

void StreamCheck::drop_awaited(Mark& mark) const {
  std::erase_if(mark, [&](const auto& entry) { return is_awaited(entry.first, entry.second); });
}

u64 StreamCheck::begin(StreamId stream) {
  current_ = stream;
  Mark& mark = streams_[stream];
  known_ = &mark;
  return mark[stream] = ++unawaited_.try_emplace(stream, host_[stream]).first->second;
}

std::unique_ptr<Observer> StreamCheck::observe_launch(Grid& grid) {
  enter_postponed();
  return std::make_unique<LaunchObserver>(*this, grid);
}

bool StreamCheck::follows_all_earlier_work(bool starts_early) const {
  if (starts_early && !is_awaited(current_, known_->at(current_) - 1)) return false;
  return std::ranges::all_of(
      unawaited_, [&](const auto& last) { return covers(*known_, last.first, last.second); });
}

void StreamCheck::note_history(const Grid& grid, std::shared_ptr<const History> history) {
  // The instructions may be gone by the time that it is entered, so they are only told apart.
  std::unordered_map<const Instruction*, u32> uses;
  for (const auto& [instruction, stamp] : history->first_stamps()) {
    const AccessRecord& record = history->record_of(stamp);
    uses[instruction] = add_use(site_of(record.place(), grid, {}, {}), *instruction, record.kind);
  }
  const u64 bytes_held = history->bytes_held();
  postpone(
      [this, history = std::move(history), uses = std::move(uses), barrier = grid.workspace] {
        history->shadow.for_each_used_page([&](u64 address, const Shadow::Page& page) {
          enter_page(address, page,
                     [&](u32 stamp) { return uses.at(history->record_of(stamp).instruction); });
        });
        // The next launch's barrier may get the same address.
        if (barrier != 0) shadow_.for_each_cell(barrier, 8, [](Cell& cell, u64) { cell = {}; });
      },
      bytes_held);
}

void StreamCheck::enter_page(u64 address, const Shadow::Page& page,
                             const std::function<u32(u32)>& use_of) {
  const u32 cells = Shadow::kPageBytes >> page.shift;
  for (const Shadow::Plane plane : {Shadow::kWrite, Shadow::kLatest}) {
    const auto record_at = [&](u32 i) {
      return (page.planes[plane][i] & ~Cell::kWasRead) / kMaxLanes;
    };
    for (u32 first = 0, end = 0; first < cells && page.has(plane); first = end) {
      const u32 record = record_at(first);
      while (end < cells && record_at(end) == record) ++end;
      if (record == 0) continue;
      enter(use_of(record * kMaxLanes), address + (first << page.shift),
            (end - first) << page.shift);
    }
  }
}

void StreamCheck::enter(u32 use, u64 address, u64 bytes) {
  shadow_.for_each_page(address, bytes, [&](Shadow::Page& page, u64 at, u64 length) {
    const auto fill = [&](Shadow::Plane plane, u32 value) {
      if (value == 0 && !page.has(plane)) return;
      std::fill_n(shadow_.writable(page, plane) + page.index_of(at), length >> page.shift, value);
    };
    if (!uses_[use].writes) return fill(Shadow::kLatest, use);
    fill(Shadow::kWrite, use);
    fill(Shadow::kLatest, 0);
    fill(Shadow::kOther, 0);
  });
}

void StreamCheck::postpone(std::function<void()> entry, u64 bytes_held) {
  constexpr u64 kMostBytesHeld = 256 << 20;
  postponed_.push_back(std::move(entry));
  postponed_bytes_ += bytes_held;
  if (postponed_bytes_ > kMostBytesHeld && postponed_.size() > 1) enter_postponed();
}

void StreamCheck::enter_postponed() {
  for (const auto& entry : std::exchange(postponed_, {})) entry();
  postponed_bytes_ = 0;
}

u32 StreamCheck::add_use(Site site, const Instruction& instruction, AccessKind kind) {
  site.action = kind == AccessKind::kRead ? "read" : "write";
  site.has_thread = false;
  return add_use(kind != AccessKind::kRead, instruction.order != Order::kWeak, std::move(site));
}

u32 StreamCheck::add_use(bool writes, bool is_strong, Site site) {
  uses_.push_back({current_, known_->at(current_), writes, is_strong, std::move(site)});
  return uses_.size() - 1;
}

StreamCheck::Conflict StreamCheck::touch(u32 use, u64 address, u64 bytes, bool starts_early) {
  const Use& own = uses_[use];
  const auto is_unordered = [&](const Use& other) {
    if (other.stream != own.stream) {
      return !covers(*known_, other.stream, other.piece) && !is_awaited(other.stream, other.piece);
    }
    return starts_early && other.piece + 1 == own.piece && other.site.launch != 0 &&
           !is_awaited(other.stream, other.piece);
  };
  Conflict conflict;
  shadow_.for_each_cell(address, bytes, [&](Cell& cell, u64 at) {
    const auto compare = [&](u32 other) {
      if (other != 0 && conflict.use == 0 && is_unordered(uses_[other]) &&
          !(own.is_strong && uses_[other].is_strong)) {
        conflict = {other, at};
      }
    };
    compare(cell.write);
    if (own.writes) {
      compare(cell.others[0]);
      compare(cell.others[1]);
      cell = {use};
    } else if (cell.others[0] != use) {
      if (cell.others[0] != 0 && is_unordered(uses_[cell.others[0]]))
        cell.others[1] = cell.others[0];
      cell.others[0] = use;
    }
  });
  return conflict;
}

Report StreamCheck::describe(const Site& site, const Conflict& conflict,
                             const Buffer& buffer) const {
  const Use& other = uses_[conflict.use];
  Report report{.defect = Defect::kStreamRace,
                .sites = {site, other.site},
                .buffer = buffer.note(conflict.address)};
  report.message = fmt::format(
      "{} after {} at byte {} of {}: {}", site.action, other.site.action, report.buffer->offset,
      report.buffer->label,
      other.stream == current_
          ? "the kernel may start early, so griddepcontrol.wait must come first"
          : "they are on different streams, and no event or synchronization orders them");
  report.sites[0].action += fmt::format(" on stream {:#x}", current_);
  report.sites[1].action =
      fmt::format("earlier {} on stream {:#x}", other.site.action, other.stream);
  return report;
}

void StreamCheck::note_host_access(const Memory& memory, const void* pointer, u64 bytes,
                                   bool writes, const char* action, std::vector<Report>& reports) {
  const BufferPtr buffer = memory.find(pointer);
  if (!buffer) return;
  const u32 use = add_use(writes, false, {.action = action});
  const auto address = reinterpret_cast<u64>(pointer);
  if (follows_all_earlier_work(false)) {
    return postpone([=, this] { enter(use, address, bytes); }, sizeof(Use));
  }
  enter_postponed();
  const Conflict conflict = touch(use, address, bytes, false);
  if (conflict.use != 0) reports.push_back(describe(uses_[use].site, conflict, *buffer));
}

Mark StreamCheck::record(StreamId stream) {
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return {};
  drop_awaited(found->second);
  return found->second;
}

void StreamCheck::wait(StreamId stream, const Mark& mark) {
  if (!mark.empty()) join(streams_[stream], mark);
}

void StreamCheck::synchronize(const Mark& mark) {
  join(host_, mark);
  host_guard().end_loans(mark);
  for (const auto& [stream, piece] : mark) {
    const auto last = unawaited_.find(stream);
    if (last != unawaited_.end() && last->second <= piece) unawaited_.erase(last);
  }
  if (!unawaited_.empty()) return;
  streams_.clear();
  if (uses_.size() == 1) return;
  shadow_.clear();
  postponed_.clear();
  postponed_bytes_ = 0;
  uses_.resize(1);
}

void StreamCheck::synchronize() { synchronize(Mark(unawaited_)); }

}  // namespace warpsmith::sim
