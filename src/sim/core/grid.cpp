#include "sim/core/grid.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "sim/core/host_guard.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim {
namespace {

// A kernel that keeps running on skipped accesses might never end.
constexpr s64 kMaxFaults = 1 << 20;

std::string text_of(Dim3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

Dim3 cluster_of(const Kernel& kernel, const Launch& launch) {
  return launch.cluster == Dim3{} ? kernel.required_cluster.value_or(Dim3{}) : launch.cluster;
}

}  // namespace

Grid::Grid(Memory& memory, const Kernel& kernel, const Launch& launch, const GpuModel& gpu,
           const Options& options, s64 number)
    : memory(memory),
      program(*kernel.program),
      gpu(gpu),
      options(options),
      number(number),
      size(launch.grid),
      block_size(launch.block),
      cluster_size(cluster_of(kernel, launch)),
      starts_early(launch.starts_early),
      registers(launch.registers),
      shared_arrays(program.shared_arrays()) {
  check_shape(kernel, launch);
  clusters = {size.x / cluster_size.x, size.y / cluster_size.y, size.z / cluster_size.z};
  shared_arrays.back().bytes += launch.dynamic_shared_bytes;
  shared_bytes = kernel.static_shared_bytes + launch.dynamic_shared_bytes;
  const u64 resident_blocks =
      u64{1} * gpu.sm_count *
      gpu.resident_blocks_per_sm(static_cast<s64>(block_size.count()), shared_bytes);
  resident_clusters = std::max<u64>(1, resident_blocks / cluster_size.count());
  if (launch.cooperative && size.count() > resident_blocks) {
    throw bad_input("a cooperative launch of {} has {} blocks, but only {} fit on the GPU at once",
                    demangle(kernel.name), size.count(), resident_blocks);
  }

  const u32 parameter_bytes = kernel.parameter_bytes + program.hidden_parameter_bytes();
  parameter_storage_.resize(parameter_bytes / sizeof(CacheLine) + 1);
  std::copy_n(launch.parameters.begin(), kernel.parameter_bytes, parameter_storage_[0].bytes);
  regions = memory.regions(launch.extents);
  parameters = add_region(parameter_storage_.data(), parameter_bytes, MemoryKind::kConstant,
                          "the kernel's parameters");
  if (launch.cooperative) {
    workspace = add_region(&workspace_storage_, sizeof(workspace_storage_), MemoryKind::kHost,
                           "the grid's barrier");
  }
  is_touched_ = std::vector<std::atomic<bool>>(regions.size());
  program.write_hidden_parameters(*this, parameter_storage_[0].bytes);
}

u64 Grid::add_region(const void* data, u32 bytes, MemoryKind kind, const char* label) {
  const auto address = reinterpret_cast<u64>(data);
  const auto buffer = std::make_shared<const Buffer>(Buffer{address, bytes, kind, label});
  regions.insert(std::ranges::upper_bound(regions, address, {}, &Region::begin),
                 {address, address + bytes, buffer, buffer});
  return address;
}

void Grid::check_shape(const Kernel& kernel, const Launch& launch) const {
  const auto require = [&](bool holds, const auto& describe) {
    if (!holds) throw bad_input("cannot launch {}: {}", demangle(kernel.name), describe());
  };
  const u32 tallest = gpu.is_amd() ? (1U << 31) - 1 : 65535;
  require(size.x >= 1 && size.x < 1U << 31 && size.y - 1 < tallest && size.z - 1 < tallest, [&] {
    return fmt::format("the grid is {}; it must be from 1x1x1 to 2147483647x{}x{}", text_of(size),
                       tallest, tallest);
  });
  const u32 most_threads = kernel.max_threads != 0
                               ? std::min<u32>(kernel.max_threads, gpu.max_threads_per_block)
                               : gpu.max_threads_per_block;
  const u32 deepest = gpu.is_amd() ? 1024 : 64;
  require(block_size.x - 1 < 1024 && block_size.y - 1 < 1024 && block_size.z - 1 < deepest &&
              block_size.count() <= most_threads,
          [&] {
            return fmt::format("the block is {}; it must have 1 to {} threads, at most {} along z",
                               text_of(block_size), most_threads, deepest);
          });
  require(kernel.required_block.value_or(block_size) == block_size, [&] {
    return fmt::format("the block is {}, but the kernel requires {}", text_of(block_size),
                       text_of(*kernel.required_block));
  });
  const auto most_blocks = static_cast<u32>(gpu.max_cluster_blocks);
  require(cluster_size.x - 1 < most_blocks && cluster_size.y - 1 < most_blocks &&
              cluster_size.z - 1 < most_blocks && cluster_size.count() <= most_blocks &&
              size.x % cluster_size.x == 0 && size.y % cluster_size.y == 0 &&
              size.z % cluster_size.z == 0,
          [&] {
            return fmt::format(
                "the cluster is {}; it must divide the grid, {}, and have at most {} blocks",
                text_of(cluster_size), text_of(size), most_blocks);
          });
  require(kernel.required_cluster.value_or(cluster_size) == cluster_size, [&] {
    return fmt::format("the cluster is {}, but the kernel requires {}", text_of(cluster_size),
                       text_of(*kernel.required_cluster));
  });
  const s64 shared = s64{kernel.static_shared_bytes} + launch.dynamic_shared_bytes;
  require(shared <= gpu.shared_bytes_per_block, [&] {
    return fmt::format("it needs {} bytes of shared memory; a block can have {}", shared,
                       gpu.shared_bytes_per_block);
  });
  require(launch.parameters.size() >= kernel.parameter_bytes, [&] {
    return fmt::format("it takes {} bytes of parameters, but got {}", kernel.parameter_bytes,
                       launch.parameters.size());
  });
  const std::string refusal = program.refusal(gpu);
  require(refusal.empty(), [&] { return std::string_view(refusal); });
}

Dim3 Grid::cluster_index(u64 cluster) const { return place_in(clusters, cluster); }

Dim3 Grid::block_index(u64 cluster, u32 rank) const {
  const Dim3 outer = cluster_index(cluster);
  const Dim3 inner = place_in(cluster_size, rank);
  return {outer.x * cluster_size.x + inner.x, outer.y * cluster_size.y + inner.y,
          outer.z * cluster_size.z + inner.z};
}

const Region* Grid::region_at(u64 address) const {
  const auto after = std::ranges::upper_bound(regions, address, {}, &Region::begin);
  if (after != regions.begin() && address < after[-1].end) {
    if (std::atomic<bool>& is_touched = is_touched_[after - 1 - regions.begin()]; !is_touched) {
      host_guard().open(*after[-1].allocation);
      is_touched = true;
    }
    return &after[-1];
  }
  const std::lock_guard lock(late_mutex_);
  auto late = late_regions_.upper_bound(address);
  if (late == late_regions_.begin()) return nullptr;
  --late;
  return address < late->second.end ? &late->second : nullptr;
}

std::vector<BufferPtr> Grid::touched_allocations() const {
  std::vector<BufferPtr> touched;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (is_touched_[i]) touched.push_back(regions[i].allocation);
  }
  return touched;
}

void Grid::add_late_region(const BufferPtr& buffer) {
  const std::lock_guard lock(late_mutex_);
  late_regions_[buffer->address] = {buffer->address, buffer->address + buffer->bytes, buffer,
                                    buffer};
}

// It is emptied and not removed, since workers remember where regions are.
void Grid::close_region(u64 address) {
  if (const Region* region = region_at(address)) const_cast<Region*>(region)->end = region->begin;
}

void Grid::report(Defect defect, StatementId statement, const std::function<Report()>& describe,
                  StatementId other, s64 count) {
  const std::lock_guard lock(mutex_);
  const auto [known, added] = report_at_.try_emplace({defect, statement, other}, reports_.size());
  if (added) reports_.emplace_back(describe()).count = 0;
  reports_[known->second].count += count;
  if (reports_[known->second].is_fault() && ++faults_ > kMaxFaults) stopped = true;
}

void Grid::report(Report report) {
  const std::lock_guard lock(mutex_);
  merge_report(reports_, std::move(report));
}

std::vector<Report> Grid::take_reports() {
  std::vector<Report> merged;
  for (Report& report : reports_) merge_report(merged, std::move(report));
  return merged;
}

Dim3 place_in(Dim3 size, u64 number) {
  return {static_cast<u32>(number % size.x), static_cast<u32>(number / size.x % size.y),
          static_cast<u32>(number / size.x / size.y)};
}

Site site_of(StatementId place, const Grid& grid, Dim3 block, Dim3 thread) {
  Site site{.kernel = demangle(grid.program.kernel().name),
            .launch = grid.number,
            .block = block,
            .thread = thread};
  place.code->locate(place.statement, site);
  return site;
}

Site site_of(const Warp& warp, StatementId place, int lane) {
  Site site = site_of(place, warp.grid(), warp.block.index, warp.thread_index(lane));
  if (warp.code != place.code) return site;
  for (const StatementId call : warp.callers()) {
    Site caller;
    call.code->locate(call.statement, caller);
    site.source.insert(site.source.end(), caller.source.begin(), caller.source.end());
  }
  return site;
}

u64 hash_bytes(u64 seed, const void* data, std::size_t bytes) {
  constexpr u64 kOdd = 0x9E3779B97F4A7C15;
  for (std::size_t i = 0; i + sizeof(u64) <= bytes; i += sizeof(u64)) {
    seed = std::rotl(seed ^ read_as<u64>(static_cast<const std::byte*>(data) + i), 29) * kOdd;
  }
  return seed;
}

}  // namespace warpsmith::sim
