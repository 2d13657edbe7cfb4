#include "sim/amdgpu/counts/counts.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/text.hpp"
#include "sim/core/report.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

bool is_asked_for() {
  const char* text = std::getenv(kCountsVariable);
  return text != nullptr && !trim(text).empty() && parse_integer(trim(text), kCountsVariable) != 0;
}

struct Log {
  static Log& instance() {
    static Log& log = *new Log;
    return log;
  }

  std::mutex mutex;
  const bool counts_everything = is_asked_for();
  std::vector<KernelCounts>* requested = nullptr;
  std::vector<KernelCounts> kernels;
  pid_t reporter = 0;
};

void print_log() {
  Log& log = Log::instance();
  // A forked child would repeat its parent's table.
  if (getpid() != log.reporter) return;
  const std::lock_guard lock(log.mutex);
  std::fflush(stdout);
  std::fputs(to_text(log.kernels).c_str(), stderr);
}

}  // namespace

WorkCounts& WorkCounts::operator+=(const WorkCounts& other) {
  std::ranges::transform(instructions, other.instructions, instructions.begin(), std::plus());
  for (u64 WorkCounts::* count :
       {&WorkCounts::mfma_cycles, &WorkCounts::issue_cycles, &WorkCounts::lds_cycles,
        &WorkCounts::lds_conflict_cycles, &WorkCounts::lds_bytes, &WorkCounts::global_bytes_read,
        &WorkCounts::global_bytes_written, &WorkCounts::scratch_bytes}) {
    this->*count += other.*count;
  }
  return *this;
}

std::vector<KernelCounts> count_work(const std::function<void()>& work) {
  static constexpr auto kRequest = [](std::vector<KernelCounts>* launches) {
    const std::lock_guard lock(Log::instance().mutex);
    return std::exchange(Log::instance().requested, launches);
  };
  std::vector<KernelCounts> launches;
  struct Request {
    std::vector<KernelCounts>* outer;
    ~Request() { kRequest(outer); }
  } const request{kRequest(&launches)};
  work();
  return launches;
}

bool is_counting() {
  Log& log = Log::instance();
  const std::lock_guard lock(log.mutex);
  return log.counts_everything || log.requested != nullptr;
}

void record(KernelCounts launch) {
  Log& log = Log::instance();
  const std::lock_guard lock(log.mutex);
  if (log.requested != nullptr) return log.requested->push_back(std::move(launch));
  if (std::exchange(log.reporter, getpid()) == 0) std::atexit(print_log);
  const auto same = std::ranges::find_if(log.kernels, [&](const KernelCounts& kernel) {
    return kernel.name == launch.name && kernel.occupancy == launch.occupancy;
  });
  if (same == log.kernels.end()) return log.kernels.push_back(std::move(launch));
  same->launches += launch.launches;
  same->waves += launch.waves;
  same->whole += launch.whole;
  same->main_loop += launch.main_loop;
}

std::string to_text(std::span<const KernelCounts> kernels) {
  constexpr std::array<const char*, kUnits> kUnitNames{
      "MFMA", "vector", "scalar", "LDS", "vector memory", "scalar memory", "control"};
  std::string text = "warpsmith: counts of what the waves executed; they are not times\n";
  for (const KernelCounts& kernel : kernels) {
    const Occupancy& occupancy = kernel.occupancy;
    text += fmt::format(
        "{:.200}: {} launch{}, {} waves\n"
        "  {} registers, {} spilled, {} bytes of LDS: {} block{} a compute unit, {:g} waves a "
        "SIMD\n"
        "  {:<28}{:>16}{:>16}\n",
        demangle(kernel.name), kernel.launches, kernel.launches == 1 ? "" : "es", kernel.waves,
        occupancy.registers, occupancy.spilled_registers, occupancy.lds_bytes,
        occupancy.blocks_per_cu, occupancy.blocks_per_cu == 1 ? "" : "s", occupancy.waves_per_simd,
        "", "whole", "main loop");
    const auto add_row = [&](const std::string& name, const auto& count_of) {
      text += fmt::format("  {:<28}{:>16}{:>16}\n", name, std::invoke(count_of, kernel.whole),
                          std::invoke(count_of, kernel.main_loop));
    };
    for (int unit = 0; unit < kUnits; ++unit) {
      add_row(fmt::format("{} instructions", kUnitNames[unit]),
              [&](const WorkCounts& counts) { return counts.instructions[unit]; });
    }
    add_row("MFMA cycles", &WorkCounts::mfma_cycles);
    add_row("other issue cycles", &WorkCounts::issue_cycles);
    add_row("LDS cycles", &WorkCounts::lds_cycles);
    add_row("LDS conflict cycles", &WorkCounts::lds_conflict_cycles);
    add_row("LDS bytes", &WorkCounts::lds_bytes);
    add_row("global bytes read", &WorkCounts::global_bytes_read);
    add_row("global bytes written", &WorkCounts::global_bytes_written);
    add_row("scratch bytes", &WorkCounts::scratch_bytes);
  }
  return text;
}

}  // namespace warpsmith::sim::amdgpu
