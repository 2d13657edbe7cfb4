#include "compat/gpgpu_sim/statistics.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace warpsmith::gpgpu_sim {

using sim::TimedLaunch;
namespace timing = sim::timing;

namespace {

using timing::CacheCounts;
using timing::LaunchTiming;

CacheCounts operator+(const CacheCounts& a, const CacheCounts& b) {
  return {a.hits + b.hits, a.pending_hits + b.pending_hits, a.misses + b.misses,
          a.sector_misses + b.sector_misses};
}

void add_to(LaunchTiming& sum, const LaunchTiming& more) {
  using T = LaunchTiming;
  for (const auto count :
       {&T::cycles, &T::blocks, &T::warp_instructions, &T::thread_instructions, &T::loads,
        &T::stores, &T::shared_accesses, &T::bank_conflicts, &T::dram_reads, &T::dram_writes}) {
    sum.*count += more.*count;
  }
  for (const auto cache : {&T::l1_reads, &T::l1_writes, &T::l2_reads, &T::l2_writes}) {
    sum.*cache = sum.*cache + more.*cache;
  }
  sum.seconds += more.seconds;
}

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// No access is ever retried, so none fails to reserve a line.
std::string cache_totals(std::string_view name, const CacheCounts& counts) {
  const std::uint64_t misses = counts.misses + counts.sector_misses;
  return fmt::format(
      "{0}_total_cache_accesses = {1}\n{0}_total_cache_misses = {2}\n"
      "{0}_total_cache_miss_rate = {3:.4f}\n{0}_total_cache_pending_hits = {4}\n"
      "{0}_total_cache_reservation_fails = 0\n",
      name, counts.accesses(), misses,
      ratio(static_cast<double>(misses), static_cast<double>(counts.accesses())),
      counts.pending_hits);
}

std::string breakdown(std::string_view name, const CacheCounts& reads, const CacheCounts& writes) {
  std::string text;
  for (const auto& [way, counts] : {std::pair{'R', reads}, {'W', writes}}) {
    for (const auto& [status, count] : {std::pair{"HIT", counts.hits},
                                        {"HIT_RESERVED", counts.pending_hits},
                                        {"MISS", counts.misses},
                                        {"RESERVATION_FAIL", 0},
                                        {"SECTOR_MISS", counts.sector_misses},
                                        {"MSHR_HIT", counts.pending_hits},
                                        {"TOTAL_ACCESS", counts.accesses()}}) {
      text += fmt::format("\t{}[GLOBAL_ACC_{}][{}] = {}\n", name, way, status, count);
    }
  }
  return text;
}

double l2_gigabytes_per_second(const LaunchTiming& timing) {
  const auto sectors = static_cast<double>((timing.l2_reads + timing.l2_writes).accesses());
  return ratio(32 * sectors, timing.seconds) / 1e9;
}

// Its whole seconds would make the rates of a short run far too low, so those use the exact time.
std::string host_lines(const LaunchTiming& total, double host_seconds) {
  const auto whole = std::max<std::int64_t>(static_cast<std::int64_t>(host_seconds), 1);
  return fmt::format(
      "\ngpgpu_simulation_time = {} days, {} hrs, {} min, {} sec ({} sec)\n"
      "gpgpu_simulation_rate = {:.0f} (inst/sec)\ngpgpu_simulation_rate = {:.0f} (cycle/sec)\n"
      "gpgpu_silicon_slowdown = {:.0f}x\n",
      whole / 86400, whole / 3600 % 24, whole / 60 % 60, whole % 60, whole,
      ratio(static_cast<double>(total.thread_instructions), host_seconds),
      ratio(static_cast<double>(total.cycles), host_seconds), ratio(host_seconds, total.seconds));
}

}  // namespace

std::string GpgpuLines::after(const TimedLaunch& launch, double host_seconds) {
  const LaunchTiming& own = launch.timing;
  add_to(total_, own);
  occupied_cycles_ += own.occupancy * static_cast<double>(own.cycles);

  // The program's own output may have stopped within a line.
  std::string text =
      fmt::format("\nkernel_name = {}\nkernel_launch_uid = {}\n", launch.kernel, ++launches_);
  if (!launch.stand_in.empty()) {
    text += fmt::format("warpsmith_kernel_standing_in_for = {}\n", launch.stand_in);
  }
  if (own.sampled()) {
    text += fmt::format("warpsmith_sampled_blocks = {} of {}\n", own.timed_blocks, own.blocks);
  }
  text += fmt::format(
      "gpu_sim_cycle = {}\ngpu_sim_insn = {}\ngpu_ipc = {:12.4f}\n"
      "gpu_tot_sim_cycle = {}\ngpu_tot_sim_insn = {}\ngpu_tot_ipc = {:12.4f}\n"
      "gpu_tot_issued_cta = {}\ngpu_occupancy = {:.4f}%\ngpu_tot_occupancy = {:.4f}%\n"
      "L2_BW  = {:12.4f} GB/Sec\nL2_BW_total  = {:12.4f} GB/Sec\n",
      own.cycles, own.thread_instructions, own.ipc(), total_.cycles, total_.thread_instructions,
      total_.ipc(), total_.blocks, 100 * own.occupancy,
      100 * ratio(occupied_cycles_, static_cast<double>(total_.cycles)),
      l2_gigabytes_per_second(own), l2_gigabytes_per_second(total_));
  text += cache_totals("\tL1D", total_.l1_reads + total_.l1_writes);
  text += breakdown("Total_core_cache_stats_breakdown", total_.l1_reads, total_.l1_writes);
  text += fmt::format(
      "gpgpu_n_tot_w_icount = {}\ngpgpu_n_load_insn  = {}\ngpgpu_n_store_insn = {}\n"
      "gpgpu_n_shmem_insn = {}\ngpgpu_n_shmem_bkconflict = {}\n"
      "total dram reads = {}\ntotal dram writes = {}\n",
      total_.warp_instructions, total_.loads, total_.stores, total_.shared_accesses,
      total_.bank_conflicts, total_.dram_reads, total_.dram_writes);
  text += cache_totals("L2", total_.l2_reads + total_.l2_writes);
  text += breakdown("L2_cache_stats_breakdown", total_.l2_reads, total_.l2_writes);
  return text + host_lines(total_, host_seconds);
}

}  // namespace warpsmith::gpgpu_sim
