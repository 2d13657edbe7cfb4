#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace warpsmith::sim {

struct Description;

// The limits of a simulated GPU.
struct GpuModel {
  std::string name;
  int compute_capability = 0;  // 90 for sm_90; 0 for AMD's.
  std::string amd_target;      // "gfx942"; empty for NVIDIA's.
  int sm_count = 0;
  int max_threads_per_block = 1024;
  int max_threads_per_sm = 2048;
  int max_blocks_per_sm = 32;
  int max_cluster_blocks = 1;
  std::int64_t shared_bytes_per_block = 0;
  std::int64_t shared_bytes_per_sm = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;

  // What the timing model and the library's solvers go by. The limits above follow from it, except
  // that under another simulator's config a program may use whatever an H100 has.
  std::shared_ptr<const Description> description;

  bool is_amd() const { return !amd_target.empty(); }
  int warp_lanes() const { return is_amd() ? 64 : 32; }
  std::string target_name() const;  // "sm_90" or "gfx942".

  // Limited by threads and shared memory. PTX does not say how many registers a kernel needs.
  int resident_blocks_per_sm(std::int64_t threads, std::int64_t shared_bytes) const;
};

}  // namespace warpsmith::sim
