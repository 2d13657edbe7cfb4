// A kernel, and the state in which AMD's runtime and hardware start it.
#pragma once

#include "sim/amdgpu/counts/tally.hpp"
#include "sim/amdgpu/exec/host_calls.hpp"
#include "sim/amdgpu/load/image.hpp"
#include "sim/core/program.hpp"

namespace warpsmith::sim::amdgpu {

// The 64 bytes at the symbol NAME.kd.
struct KernelDescriptor {
  u32 lds_bytes;
  u32 scratch_bytes;  // Of a lane.
  u32 argument_bytes;
  u32 reserved;
  s64 to_entry;
  u32 more_reserved[5];
  u32 resources3;
  u32 resources1;
  u32 resources2;
  u16 properties;
  u16 preloaded_arguments;
  u32 last_reserved;
};
static_assert(sizeof(KernelDescriptor) == 64);

class Program final : public sim::Program {
 public:
  // Throws kBadInput.
  Program(const Image& image, HostCalls& host_calls, const std::string& name,
          const KernelMetadata& metadata);

  const Image& image() const { return image_; }
  const Instruction& entry() const { return *entry_; }
  bool signals() const { return signals_; }
  u32 vector_registers() const { return vector_registers_; }
  u32 accumulator_registers() const { return accumulator_registers_; }
  u32 spilled_registers() const { return metadata_.spilled_registers; }
  void set_first_registers(Wave& wave) const;
  // Null unless launches are being counted.
  std::unique_ptr<WaveTally> make_tally(const Grid& grid);

  // 0 if the kernel makes no calls of the host.
  u64 host_call_buffer() const { return host_calls_ != nullptr ? host_calls_->address() : 0; }
  void serve_host_calls(Wave& wave) const;

  std::string refusal(const GpuModel& gpu) const override;
  void write_hidden_parameters(const Grid& grid, std::byte* parameters) const override;
  std::unique_ptr<Warp> make_warp(Block& block, int index, Lanes lanes, std::byte* local) override;

 private:
  void lay_out_arguments();
  void count_registers();

  const Image& image_;
  const KernelMetadata& metadata_;
  KernelDescriptor descriptor_{};
  const Instruction* entry_ = nullptr;
  bool signals_ = false;
  u32 vector_registers_ = 0;
  u32 accumulator_registers_ = 0;
  u32 packet_offset_ = 0;  // The dispatch packet and the queue follow the arguments.
  HostCalls* host_calls_ = nullptr;
  std::mutex tally_mutex_;
  std::weak_ptr<LaunchTally> launch_tally_;
};

}  // namespace warpsmith::sim::amdgpu
