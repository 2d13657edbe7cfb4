#include "sim/timing/gpu/load_store_unit.hpp"

#include <span>

#include "sim/core/simd.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr int kL1Ways = 8;
constexpr s64 kConstantBytes = 64 * 1024;
constexpr double kConstantInterval = 2;
constexpr double kTagCycles = 0.75;  // What an access of L1 takes beyond one of shared memory.
// How far the memory system may fall behind an SM before its loads, or its stores, are held up.
constexpr double kLoadBacklog = 4000;
constexpr double kStoreBacklog = 600;
// Of a trip of the loop that stands in for a shared atomic, beyond its two accesses.
constexpr double kRetryCycles = 46;
// Of an H100's texture unit, beyond a load from L1.
constexpr double kIndexedTexelLatency = 53;
constexpr double kSampledTexelLatency = 78;
constexpr double kFilteredBytesPerCycle = 64;
// Stores that fill the same few lines in quick succession leave as one.
constexpr double kMergingCycles = 600;
constexpr u32 kMostMergedLines = 6;
constexpr double kFragmentRows = 8;  // That one access of a fragment touches.

Transfer transfer_of(const Request& request) {
  return read_as<Transfer>(request.transfers + request.footprint.value - 1);
}

const u32* touches_of(const Request& request) {
  return request.transfers + request.footprint.value - 1 + kTransferWords;
}

double bytes_of(Touch touch) { return count_sectors(sectors_of(touch)) * kSectorBytes; }

}  // namespace

LoadStoreUnit::LoadStoreUnit(const Hardware& hardware, MemorySystem& memory, int sm, s64 l1_bytes)
    : hardware_(hardware),
      memory_(memory),
      sm_(sm),
      has_l1_(l1_bytes > 0),
      l1_(l1_bytes, kL1Ways),
      constants_(kConstantBytes, kL1Ways) {}

// One request leaves in a cycle.
double LoadStoreUnit::read_cycles(Touch touch) const {
  return std::max(1.0, bytes_of(touch) / hardware_.sm_read_bytes_per_cycle);
}

// A packet of one sector takes as long as one of two.
double LoadStoreUnit::write_cycles(u32 sectors) const {
  return std::max(sectors, 2U) * kSectorBytes / hardware_.sm_write_bytes_per_cycle;
}

double LoadStoreUnit::access_shared(const Request& request) {
  const bool retries = request.op.traits.retries;
  const double passes =
      retries ? std::bit_cast<RetriedUpdate>(request.footprint).passes : request.footprint.value;
  if (request.footprint.is_remote) {
    const double cycles = passes * kLineBytes / hardware_.remote_shared_bytes_per_cycle;
    const double start = remote_port_.serve(occupy(request.time, passes), cycles);
    path_.free = std::max(path_.free, start - kStoreBacklog);
    return start + hardware_.remote_shared_latency;
  }
  if (request.op.action != Action::kAtomic) {
    // Each further pass comes two cycles later, and leaves the cycle between to others.
    return occupy(request.time, passes) + 2 * (passes - 1) + hardware_.shared_latency;
  }
  if (retries) return retry_in_shared(request);
  const double cycles = passes * hardware_.shared_atomic_interval;
  return occupy(request.time, cycles) + cycles + hardware_.shared_latency;
}

// One lane's swap succeeds in a trip. Other warps at the same word fail meanwhile, and try again.
double LoadStoreUnit::retry_in_shared(const Request& request) {
  const auto update = std::bit_cast<RetriedUpdate>(request.footprint);
  const double trip = 2 * hardware_.shared_latency + kRetryCycles;
  const double in_banks = 2 * hardware_.shared_atomic_interval + 1;
  std::erase_if(contended_, [&](const ContendedWord& at) { return at.until <= request.time; });
  auto rival = std::ranges::find_if(contended_, [&](const ContendedWord& at) {
    return at.block == request.block && at.word == update.word;
  });
  if (rival == contended_.end()) {
    rival = contended_.insert(rival, {request.block, update.word, request.time});
  }
  const double trips = update.passes + (rival->until - request.time) / trip;
  rival->until = occupy(request.time, trips * in_banks) + trips * trip;
  return rival->until;
}

double LoadStoreUnit::load(Touch touch, bool skips_l1, double time) {
  const bool uses_l1 = has_l1_ && !skips_l1;
  Cache::Line* found = uses_l1 ? l1_.find(line_of(touch)) : nullptr;
  const double hit = time + hardware_.l1_latency;
  const u32 lacking = Cache::count(found, sectors_of(touch), hit, reads);
  const double held = found != nullptr ? std::max(hit, found->ready_for(sectors_of(touch))) : hit;
  if (lacking == 0) return held;
  const Touch wanted = (touch & ~kAllSectors) | lacking;
  const double sent = read_port_.serve(time, read_cycles(wanted));
  const double arrival = memory_.read(sm_, wanted, sent);
  if (uses_l1) {
    Cache::Line evicted;
    (found != nullptr ? *found : l1_.insert(line_of(touch), evicted)).fill(lacking, hit, arrival);
  }
  return std::max(held, arrival);
}

// L1 writes through, and keeps the sectors that it has whole.
double LoadStoreUnit::store(Touch touch, const Transfer& transfer, double time) {
  Cache::Line* found = has_l1_ ? l1_.find(line_of(touch)) : nullptr;
  Cache::count(found, sectors_of(touch), time, writes);
  if (has_l1_ && (!transfer.is_partial || transfer.is_local)) {
    Cache::Line evicted;
    (found != nullptr ? *found : l1_.insert(line_of(touch), evicted)).valid |= sectors_of(touch);
  }
  const bool may_merge =
      transfer.is_partial && !transfer.is_local && transfer.touches <= kMostMergedLines;
  OpenStore& open = open_stores_[spread(line_of(touch), open_stores_.size())];
  if (may_merge && (open.touch | sectors_of(touch)) == open.touch &&
      line_of(open.touch ^ touch) == 0 && time < open.until) {
    memory_.complete_sectors(touch);
    return std::max(time, open.done);
  }
  const double sent = write_port_.serve(time, write_cycles(count_sectors(sectors_of(touch))));
  const double done = memory_.write(sm_, touch, transfer.is_partial, sent);
  if (may_merge) open = {touch, sent + kMergingCycles, done};
  return done;
}

// Only the accesses of textures and surfaces have an argument: the cycles that they take at least.
double LoadStoreUnit::pass_texture_unit(const Op& op, const Transfer& transfer, double time) {
  if (op.argument == 0) return time;
  const double cycles = std::max<double>(op.argument, transfer.bytes / kFilteredBytesPerCycle);
  return texture_unit_.serve(time, cycles) +
         (op.traits.samples ? kSampledTexelLatency : kIndexedTexelLatency);
}

Response LoadStoreUnit::access(const Request& request) {
  if (request.footprint.is_shared) return {access_shared(request)};
  const Transfer transfer = transfer_of(request);
  const Action action = request.op.action;
  const bool is_fragment = request.op.traits.is_fragment;
  const double accesses = is_fragment ? std::max(1U, transfer.bytes / kLineBytes) : 1;
  const double lines = is_fragment ? accesses * kFragmentRows : transfer.touches;
  const double turns =
      std::max({1.0, lines / hardware_.l1_lines_per_cycle, static_cast<double>(transfer.passes)});
  const double cycles =
      std::max(turns + accesses * kTagCycles, transfer.bytes / hardware_.l1_bytes_per_cycle);
  const double step = cycles / std::max<u32>(transfer.touches, 1);
  const double start = pass_texture_unit(request.op, transfer, occupy(request.time, cycles));
  const u32 shift = transfer.is_local ? request.local_line << kLineSectors : 0;
  const u32* next = touches_of(request);
  double done = start + cycles;
  for (u32 i = 0; i < transfer.touches; ++i) {
    const Touch touch = *next++ + shift;
    const double time = start + i * step;
    if (action == Action::kAtomic) {
      const u32 updates = *next++;
      const double sent = write_port_.serve(time, write_cycles(updates));
      done = std::max(done, memory_.update(sm_, touch, updates, request.op.traits, sent));
    } else if (action == Action::kStore) {
      done = std::max(done, store(touch, transfer, time));
    } else {
      done = std::max(done, load(touch, request.op.traits.skips_l1, time));
    }
  }
  path_.free =
      std::max(path_.free, done - (action == Action::kStore ? kStoreBacklog : kLoadBacklog));
  return {action == Action::kStore ? done + hardware_.l2_latency : done};
}

// Lanes at different addresses take turns. A load takes one even if no lane runs it.
double LoadStoreUnit::load_constant(ConstantRead read, double time) {
  const double cycles = std::max<u32>(read.addresses, 1) * kConstantInterval;
  const double start = constant_port_.serve(time, cycles);
  const double hit = start + cycles - kConstantInterval + hardware_.constant_latency;
  if (read.addresses == 0) return hit;
  Cache::Line* found = constants_.find(read.line);
  if (found == nullptr) {
    Cache::Line evicted;
    found = &constants_.insert(read.line, evicted);
    const Touch touch = static_cast<u32>(read.line) << kLineSectors | kAllSectors;
    found->fill(kAllSectors, hit, memory_.read(sm_, touch, hit));
  }
  return std::max(hit, found->ready);
}

Response LoadStoreUnit::copy_in_bulk(const Request& request) {
  const Transfer transfer = transfer_of(request);
  const std::span touches(touches_of(request), transfer.touches);
  double on_port = 0;
  for (const Touch touch : touches) {
    on_port +=
        transfer.is_store ? write_cycles(count_sectors(sectors_of(touch))) : read_cycles(touch);
  }
  const bool is_between_blocks = touches.empty() && transfer.passes == 0;
  Queue& port = transfer.is_store ? write_port_ : read_port_;
  const double in_shared = transfer.bytes / hardware_.l1_bytes_per_cycle;
  const double cycles =
      std::max({transfer.passes * hardware_.bulk_row_interval, on_port, in_shared});
  const double start = bulk_.serve(request.time, cycles);
  port.busy += on_port;
  occupy(request.time, in_shared);
  const double end = start + cycles;
  double done = end + (is_between_blocks ? hardware_.remote_shared_latency : 0);
  double time = start;
  for (const Touch touch : touches) {
    time += cycles / static_cast<double>(touches.size());
    done = std::max(done, transfer.is_store ? memory_.write(sm_, touch, false, time)
                                            : memory_.read(sm_, touch, time));
  }
  if (!transfer.is_store) return {done + hardware_.bulk_latency};
  const double sent = std::max(end, done - kStoreBacklog);
  bulk_.free = std::max(bulk_.free, sent);
  return {done + hardware_.l2_latency / 2, sent + hardware_.bulk_latency / 2};
}

}  // namespace warpsmith::sim::timing
