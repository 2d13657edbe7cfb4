#include "sim/timing/gpu/memory_system.hpp"

#include <array>

namespace warpsmith::sim::timing {
namespace {

constexpr u32 kPageLines = 32;  // That have one home.
// Slices lie nearer and further, by up to this share of the mean latency.
constexpr double kDistanceShare = 0.15;
// Waits for banks and refreshes are exponential. In an idle DRAM their mean is this share of its
// latency, and it grows with the square of the load. A warp waits for the slowest of its lines.
constexpr double kWaitShare = 0.12;
constexpr double kWaitGrowth = 1.7;
constexpr double kDisorderShare = 0.4;
// A request for fewer sectors takes as long as for these.
constexpr double kLeastSliceSectors = 1.9;
constexpr double kLeastDramSectors = 2.3;
// A slice's time for a sector from DRAM, as a share of that for a read; and for a sector of an
// atomic, as a share of the interval at one address.
constexpr double kFillShare = 0.75;
constexpr double kAtomicShare = 0.45;
constexpr u32 kWrittenLines = 4;  // Neighbours, whose writes wait for each other.
// For a write to local memory, as a share of that for one to global memory.
constexpr double kLocalWriteShare = 1.3;
// The description's interval is that of floats. Integers follow each other sooner.
constexpr double kIntegerAtomicShare = 0.4;
// A page's atomics go to a few units, by turns for some lines. A unit takes such a share for a
// sector.
constexpr u32 kAtomicUnitsPerPage = 4;
constexpr u32 kAtomicUnitLines = 4;
constexpr double kAtomicUnitShare = 0.37;
constexpr double kAtomicUnitShareOfDoubles = 0.65;
constexpr u32 kContendedLines = 4096;
constexpr double kLoadMemoryCycles = 500;
constexpr double kShareMemorySectors = 4096;

u32 scramble(u32 key) {
  key = (key ^ key >> 16) * 0x85EBCA6B;
  key = (key ^ key >> 13) * 0xC2B2AE35;
  return key ^ key >> 16;
}

// Evenly from -1 to 1.
double scatter(u32 key) {
  constexpr u32 kHalfRange = 1U << 31;
  return scramble(key) / double{kHalfRange} - 1;
}

// Quantiles of the exponential distribution whose mean is 1.
const std::array<double, 256> kExponential = [] {
  std::array<double, 256> quantiles{};
  double sum = 0;
  for (std::size_t i = 0; i < quantiles.size(); ++i) {
    quantiles[i] = sum += 1.0 / static_cast<double>(quantiles.size() - i);
  }
  return quantiles;
}();

u32 widen(u32 sectors, int bytes) {
  if (bytes >= static_cast<int>(kLineBytes)) return kAllSectors;
  if (bytes <= static_cast<int>(kSectorBytes)) return sectors;
  return sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
}

}  // namespace

MemorySystem::MemorySystem(const Hardware& hardware)
    : hardware_(hardware),
      partitions_(hardware.l2_partitions,
                  Cache(hardware.l2_bytes / hardware.l2_partitions, hardware.l2_ways)),
      slices_(hardware.l2_slices),
      atomic_units_(hardware.l2_slices),
      updated_(kContendedLines),
      written_(kContendedLines),
      slice_read_cycles_(kSectorBytes * hardware.l2_slices / hardware.l2_read_bytes_per_cycle),
      slice_write_cycles_(kSectorBytes * hardware.l2_slices / hardware.l2_write_bytes_per_cycle),
      dram_sector_cycles_(kSectorBytes * hardware.clock_mhz /
                          (hardware.dram_gigabytes_per_second * 1000)) {
  const double far_share = 1 - 1.0 / hardware.l2_partitions;
  dram_extra_latency_ =
      std::max(0.0, (1 - kWaitShare) * hardware.dram_latency - hardware.l2_latency -
                        far_share * hardware.l2_far_latency);
}

void MemorySystem::start_launch(double now) {
  launch_start_ = now;
  for (Queue& slice : slices_) slice.busy = 0;
  dram_.busy = dram_busy_before_ = dram_load_ = atomic_cycles_ = atomic_delay_ = 0;
  fill_cycles_ = 0;
  fills_start_ = kNever;
  for (Queue& unit : atomic_units_) unit.busy = 0;
  reads_ = writes_ = {};
  dram_reads_ = dram_writes_ = 0;
}

void MemorySystem::start_window(double now) {
  const double elapsed = now - window_;
  if (elapsed <= 0) return;
  const double served = dram_.busy - std::max(0.0, dram_.free - now);
  dram_load_ = (dram_load_ * kLoadMemoryCycles + std::max(0.0, served - dram_busy_before_)) /
               (kLoadMemoryCycles + elapsed);
  dram_busy_before_ = served;
  window_ = now;
}

u32 MemorySystem::home_of(u32 line) const {
  return spread(scramble(line / kPageLines), partitions_.size());
}

double MemorySystem::hit_latency(int sm, u32 line) const {
  return hardware_.l2_latency * (1 + kDistanceShare * scatter(line + (static_cast<u32>(sm) << 22)));
}

double MemorySystem::use_dram(u32 sectors, bool writes) {
  const Hardware& h = hardware_;
  const double read_cost = 1 / h.dram_read_efficiency;
  const double write_cost = 1 / h.dram_write_efficiency;
  // Turning the bus around costs most when reads and writes are even.
  const double turning = std::max(0.0, 1 / h.dram_copy_efficiency - (read_cost + write_cost) / 2);
  const double cost =
      (writes ? write_cost : read_cost) + turning * 4 * read_share_ * (1 - read_share_);
  read_share_ += ((writes ? 0 : 1) - read_share_) * sectors / kShareMemorySectors;
  (writes ? dram_writes_ : dram_reads_) += sectors;
  return dram_.serve(window_,
                     std::max<double>(sectors, kLeastDramSectors) * dram_sector_cycles_ * cost);
}

void MemorySystem::set_partial(Cache::Line& line, u32 sectors) {
  if (sectors == line.partial) return;
  const auto cycles = [&](u32 which) {
    const double count = count_sectors(widen(which, hardware_.dram_access_bytes));
    return (which != 0 ? std::max(count, kLeastDramSectors) : 0) * dram_sector_cycles_ /
           hardware_.dram_read_efficiency;
  };
  fill_cycles_ = std::max(0.0, fill_cycles_ + cycles(sectors) - cycles(line.partial));
  line.partial = sectors;
}

void MemorySystem::complete_sectors(Touch touch) {
  Cache::Line* found = partitions_[home_of(line_of(touch))].find(line_of(touch));
  if (found != nullptr) set_partial(*found, found->partial & ~sectors_of(touch));
}

double MemorySystem::last_write() const {
  if (fills_start_ == kNever) return last_write_;
  return std::max(last_write_, std::max(fills_start_, launch_start_ + dram_.busy) + fill_cycles_);
}

Cache::Line& MemorySystem::claim(Cache& cache, Cache::Line* found, u32 line, double& time) {
  if (found != nullptr) return *found;
  Cache::Line evicted;
  Cache::Line& fresh = cache.insert(line, evicted);
  if (evicted.partial != 0) use_dram(count_sectors(evicted.partial), false);
  set_partial(evicted, 0);
  if (evicted.dirty != 0) time = std::max(time, use_dram(count_sectors(evicted.dirty), true));
  return fresh;
}

double MemorySystem::read_at_home(Touch touch, double time, double latency, CacheCounts& counts) {
  const u32 line = line_of(touch);
  Cache& home = partitions_[home_of(line)];
  Cache::Line* found = home.find(line);
  const double hit = time + latency;
  const u32 lacking = Cache::count(found, sectors_of(touch), hit, counts);
  if (lacking == 0) return std::max(hit, found->ready_for(sectors_of(touch)));
  const u32 fetched =
      widen(lacking, hardware_.dram_access_bytes) & ~(found != nullptr ? found->valid : 0);
  Cache::Line& held = claim(home, found, line, time);
  slice_of(line).serve(window_, count_sectors(fetched) * slice_read_cycles_ * kFillShare);
  const double wait = kExponential[scramble(~line) % kExponential.size()] * kWaitShare *
                      hardware_.dram_latency * (1 + kWaitGrowth * dram_load_ * dram_load_);
  // A queue is not served in order, and some channels' are longer than others'.
  const double queued = use_dram(count_sectors(fetched), false) - window_;
  const double served = window_ + queued * (1 + kDisorderShare * scatter(line ^ kLineCount));
  const double arrival = std::max(time + wait, served) + latency + dram_extra_latency_;
  held.fill(fetched, hit, arrival);
  set_partial(held, held.partial & ~fetched);
  return arrival;
}

double MemorySystem::read(int sm, Touch touch, double time) {
  const u32 line = line_of(touch);
  const u32 sectors = sectors_of(touch);
  const double size = std::max<double>(count_sectors(sectors), kLeastSliceSectors);
  time = std::max(time, slice_of(line).serve(window_, size * slice_read_cycles_));
  const double latency = hit_latency(sm, line);
  const u32 own = sm % partitions_.size();
  if (own == home_of(line)) return read_at_home(touch, time, latency, reads_);
  Cache::Line* found = partitions_[own].find(line);
  const double hit = time + latency;
  const u32 held = found != nullptr ? sectors & found->valid : 0;
  if (held != 0) Cache::count(found, held, hit, reads_);
  if (held == sectors) return std::max(hit, found->ready_for(sectors));
  const double arrival =
      read_at_home(touch & ~held, time, latency, reads_) + hardware_.l2_far_latency;
  Cache::Line& copy = claim(partitions_[own], found, line, time);
  copy.fill(sectors & ~held, hit, arrival);
  copy.is_copy = true;
  return arrival;
}

double MemorySystem::write(int sm, Touch touch, bool is_partial, double time) {
  const u32 line = line_of(touch);
  const u32 sectors = sectors_of(touch);
  const double size = std::max<double>(count_sectors(sectors), kLeastSliceSectors);
  const double share = line >= kFirstLocalLine ? kLocalWriteShare : 1;
  const double cycles = size * share * slice_write_cycles_;
  double& written = written_[spread(line / kWrittenLines, kContendedLines)];
  time = std::max({time, written, slice_of(line).serve(window_, cycles)});
  written = std::max(written, window_) + cycles;
  Cache& home = partitions_[home_of(line)];
  for (Cache& other : partitions_) {
    if (&other == &home) continue;
    Cache::Line* found = other.find(line);
    if (&other == &partitions_[sm % partitions_.size()] && !is_partial) {
      Cache::Line& copy = claim(other, found, line, time);
      copy.valid |= sectors;
      copy.is_copy = true;
    } else if (found != nullptr) {
      found->valid &= ~sectors;
      found->pending &= ~sectors;
    }
  }
  Cache::Line* found = home.find(line);
  const u32 lacking = Cache::count(found, sectors, time, writes_);
  Cache::Line& held = claim(home, found, line, time);
  // A sector that is written twice is taken to have been filled.
  set_partial(held, (held.partial & ~sectors) | (is_partial ? lacking : 0));
  if (held.partial != 0) fills_start_ = std::min(fills_start_, time);
  held.valid |= sectors;
  held.dirty |= sectors;
  last_write_ = std::max(last_write_, time);
  return time;
}

double MemorySystem::update(int sm, Touch touch, u32 turns, Traits traits, double time) {
  const u32 line = line_of(touch);
  // A swap takes a further turn at each sector, for its second operand.
  const u32 passes = turns + (traits.swaps ? count_sectors(sectors_of(touch)) : 0);
  const double in_slice = passes * hardware_.atomic_interval * kAtomicShare;
  atomic_cycles_ += in_slice;
  // A line's sectors go side by side.
  const double interval = hardware_.atomic_interval * (traits.on_floats ? 1 : kIntegerAtomicShare);
  const double in_turn = interval * turns / count_sectors(sectors_of(touch));
  double& updated = updated_[spread(line, kContendedLines)];
  updated = std::max(updated, window_) + in_turn;
  atomic_delay_ += std::max(0.0, updated - std::max(last_update_, window_));
  last_update_ = std::max(last_update_, updated);
  const u32 of_page = line % kPageLines / kAtomicUnitLines % kAtomicUnitsPerPage;
  Queue& unit =
      atomic_units_[(line / kPageLines * kAtomicUnitsPerPage + of_page) % atomic_units_.size()];
  unit.serve(window_, turns * hardware_.atomic_interval *
                          (traits.on_doubles ? kAtomicUnitShareOfDoubles : kAtomicUnitShare));
  time = std::max({time + in_turn, updated, unit.free, slice_of(line).serve(window_, in_slice)});
  const double answer = read_at_home(touch, time, hardware_.l2_latency, writes_);
  const u32 home = home_of(line);
  partitions_[home].find(line)->dirty |= sectors_of(touch);
  last_write_ = std::max(last_write_, answer - hardware_.l2_latency);
  return answer + (home == sm % partitions_.size() ? 0 : hardware_.l2_far_latency);
}

void MemorySystem::preload(u64 address, u64 bytes) {
  const u64 end = (address + bytes + kLineBytes - 1) / kLineBytes;
  // Earlier lines would only be pushed out again.
  const u64 kept = std::min<u64>(end - address / kLineBytes, 2 * hardware_.l2_bytes / kLineBytes);
  for (u64 number = end - kept; number < end; ++number) {
    const auto line = static_cast<u32>(number % kLineCount);
    Cache& home = partitions_[home_of(line)];
    Cache::Line evicted;
    Cache::Line* found = home.find(line);
    (found != nullptr ? *found : home.insert(line, evicted)).valid = kAllSectors;
  }
}

void MemorySystem::report(LaunchTiming& timing) const {
  double slice_cycles = 0;
  for (const Queue& slice : slices_) slice_cycles += slice.busy;
  const auto of = [&](Bound bound) -> double& {
    return timing.utilization[static_cast<int>(bound)];
  };
  of(Bound::kL2) = (slice_cycles - atomic_cycles_) / static_cast<double>(slices_.size());
  of(Bound::kAtomics) =
      std::max({atomic_cycles_ / static_cast<double>(slices_.size()), atomic_delay_,
                std::ranges::max(atomic_units_, {}, &Queue::busy).busy});
  of(Bound::kDram) = static_cast<double>(dram_reads_ + dram_writes_) * dram_sector_cycles_;
  timing.l2_reads = reads_;
  timing.l2_writes = writes_;
  timing.dram_reads = dram_reads_;
  timing.dram_writes = dram_writes_;
}

}  // namespace warpsmith::sim::timing
