#include "sim/timing/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "sim/core/report.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr std::size_t kMostLines = 32;
// A unit that is busy for less of the time is not what a kernel waits for.
constexpr double kBoundingShare = 0.55;

u64 rounded(double count) { return static_cast<u64>(std::llround(std::max(count, 0.0))); }

// Waiting to be selected is no fault of an instruction.
u64 weight_of(const Stalls& stalls) {
  return std::accumulate(stalls.begin(), stalls.end(), u64{0}) -
         stalls[static_cast<int>(Stall::kNotSelected)];
}

// The innermost place that is not in one of CUDA's own headers, else the innermost.
SourceLine source_of(const Site& site) {
  for (const SourceLine& line : site.source) {
    const auto holds = [&](std::string_view part) {
      return line.file.find(part) != line.file.npos;
    };
    if (!holds("/include/") || !(holds("/cuda") || holds("/nvidia/cu"))) return line;
  }
  return site.source.empty() ? SourceLine() : site.source.front();
}

}  // namespace

void add_stalls(const Catalog& catalog, LaunchTiming& timing) {
  struct Line {
    LineStalls sums;
    std::optional<u64> worst_weight;
  };
  std::map<std::pair<std::string, int>, Line> lines;
  for (const Catalog::Function& function : catalog.functions()) {
    for (std::size_t s = 0; s < function.statements.size(); ++s) {
      const StatementStalls& counted = function.statements[s];
      if (counted.issued == 0) continue;
      Site site;
      function.code->locate(s, site);
      const SourceLine source = source_of(site);
      Line& line = lines[{source.file, source.file.empty() ? site.ptx_line : source.line}];
      Stalls own;
      for (std::size_t why = 0; why < own.size(); ++why) {
        own[why] = rounded(counted.cycles[why]);
        line.sums.stalls[why] += own[why];
        timing.stalls[why] += own[why];
      }
      line.sums.issued += counted.issued;
      line.sums.line = source.line;
      if (line.worst_weight && weight_of(own) <= *line.worst_weight) continue;
      line.sums.ptx_line = site.ptx_line;
      line.sums.instruction = std::move(site.instruction);
      line.worst_weight = weight_of(own);
    }
  }
  std::vector<const decltype(lines)::value_type*> order;
  order.reserve(lines.size());
  for (const auto& line : lines) order.push_back(&line);
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto* line) { return weight_of(line->second.sums.stalls); });
  order.resize(std::min(order.size(), kMostLines));
  for (const auto* entry : order) {
    LineStalls& line = timing.lines.emplace_back(entry->second.sums);
    line.file = entry->first.first;
  }
}

void scale_counts(double factor, LaunchTiming& timing) {
  const auto scale = [&](u64& count) { count = rounded(static_cast<double>(count) * factor); };
  for (u64* count :
       {&timing.machine_instructions, &timing.loads, &timing.stores, &timing.shared_accesses,
        &timing.bank_conflicts, &timing.dram_reads, &timing.dram_writes}) {
    scale(*count);
  }
  for (CacheCounts* counts :
       {&timing.l1_reads, &timing.l1_writes, &timing.l2_reads, &timing.l2_writes}) {
    for (u64* count :
         {&counts->hits, &counts->pending_hits, &counts->misses, &counts->sector_misses}) {
      scale(*count);
    }
  }
  std::ranges::for_each(timing.stalls, scale);
  for (LineStalls& line : timing.lines) {
    scale(line.issued);
    std::ranges::for_each(line.stalls, scale);
  }
  for (double& busy : timing.utilization) busy *= factor;
}

void find_bound(const Hardware& hardware, LaunchTiming& timing) {
  const auto cycles = static_cast<double>(timing.cycles);
  const double running = cycles - hardware.launch_cycles;
  const auto* busiest = std::ranges::max_element(timing.utilization);
  // A pipeline that takes an instruction in every cycle is as busy as the issue slots.
  const double& fp32 = timing.utilization[static_cast<int>(Bound::kFp32)];
  if (busiest == &timing.utilization[static_cast<int>(Bound::kIssue)] && fp32 > 0.75 * *busiest) {
    busiest = &fp32;
  }
  timing.bound = running < hardware.launch_cycles ? Bound::kLaunch
                 : *busiest < kBoundingShare * running
                     ? Bound::kLatency
                     : static_cast<Bound>(busiest - timing.utilization.data());
  for (double& busy : timing.utilization) busy = std::min(1.0, busy / cycles);
}

}  // namespace warpsmith::sim::timing
