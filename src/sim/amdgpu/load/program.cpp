#include "sim/amdgpu/load/program.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "sim/amdgpu/exec/wave.hpp"
#include "sim/core/grid.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr u32 kMostLdsBytes = 64 << 10;
constexpr u32 kMostScratchBytes = 128 << 10;
constexpr u32 kDynamicStackBytes = 16 << 10;

// HSA's, as far as kernels read them.
struct DispatchPacket {
  u16 header;
  u16 rank;
  u16 block[4];
  u32 threads[3];
  u32 scratch_bytes;
  u32 lds_bytes;
  u64 kernel;
  u64 arguments;
  u64 rest[2];
};
struct HsaQueue {
  u32 start[16];
  u32 shared_aperture;
  u32 private_aperture;
  u32 rest[46];
};

MemoryModel model_of(Target target) {
  if (target != kGfx942) {
    return {.lanes_in_lockstep = true,
            .line_bytes = 64,
            .release_fence = "s_waitcnt vmcnt(0), as in __threadfence(),",
            .acquire_fence = "buffer_wbinvl1_vol, as in __threadfence(),"};
  }
  // Each of its dies has an L2 of its own.
  return {.lanes_in_lockstep = true,
          .needs_write_back = true,
          .line_bytes = 128,
          .release_fence = "buffer_wbl2 sc1 and s_waitcnt vmcnt(0), as in __threadfence(),",
          .acquire_fence = "buffer_inv sc1, as in __threadfence(),",
          .write_back = "buffer_wbl2 sc1, as in __threadfence(),"};
}

bool is_hidden(const Argument& argument) { return argument.kind.starts_with("hidden_"); }

}  // namespace

Program::Program(const Image& image, HostCalls& host_calls, const std::string& name,
                 const KernelMetadata& metadata)
    : sim::Program(kLanes, model_of(image.target())), image_(image), metadata_(metadata) {
  const Symbol* symbol = image.find_symbol(metadata.descriptor);
  if (symbol == nullptr || symbol->address + sizeof descriptor_ > image.object().image_bytes) {
    throw bad_input("it has no descriptor {}", metadata.descriptor);
  }
  descriptor_ =
      read_as<KernelDescriptor>(reinterpret_cast<const void*>(image.base() + symbol->address));
  // With arguments preloaded, the first 256 bytes only load them on hardware that cannot.
  const u64 start =
      symbol->address + descriptor_.to_entry + (descriptor_.preloaded_arguments != 0 ? 256 : 0);
  entry_ = image.instruction_at(start);
  if (entry_ == nullptr) throw bad_input("its entry, at {:#x}, is not an instruction", start);
  signals_ = image.function_at(start)->signals;
  if (descriptor_.lds_bytes > kMostLdsBytes || descriptor_.scratch_bytes > kMostScratchBytes) {
    throw bad_input(
        "it has {} bytes of LDS and {} of scratch a lane; at most {} and {} are allowed",
        descriptor_.lds_bytes, descriptor_.scratch_bytes, kMostLdsBytes, kMostScratchBytes);
  }
  if (image.object().has_buffered_printf)
    throw bad_input("its printf is buffered; compile it with -mprintf-kind=hostcall");
  kernel_ = {.name = name,
             .static_shared_bytes = descriptor_.lds_bytes,
             .local_bytes = descriptor_.scratch_bytes,
             .max_threads = metadata.max_threads,
             .required_block = metadata.required_block,
             .registers = static_cast<int>(metadata.vector_registers),
             .program = this};
  // The compiler has put its arrays side by side, so only their whole has bounds.
  shared_arrays_ = {{"the block's LDS", 0, 0, descriptor_.lds_bytes}};
  stack_bytes_ = align_up(descriptor_.scratch_bytes, 4) +
                 (metadata.has_dynamic_stack ? kDynamicStackBytes : 0);
  lay_out_arguments();
  count_registers();
  if (std::ranges::count(metadata.arguments, "hidden_hostcall_buffer", &Argument::kind) != 0) {
    host_calls.open();
    host_calls_ = &host_calls;
  }
}

void Program::lay_out_arguments() {
  for (const Argument& argument : metadata_.arguments) {
    if (is_hidden(argument)) continue;
    const bool is_number = argument.bytes <= 8 && std::has_single_bit(argument.bytes);
    kernel_.parameters.push_back({argument.offset, argument.bytes,
                                  is_number ? fmt::format("u{}", 8 * argument.bytes) : "b8"});
    kernel_.parameter_bytes = std::max(kernel_.parameter_bytes, argument.offset + argument.bytes);
  }
  // Assembly need not list its arguments.
  if (metadata_.arguments.empty()) kernel_.parameter_bytes = metadata_.argument_bytes;
  packet_offset_ = align_up(metadata_.argument_bytes, 64);
  hidden_parameter_bytes_ =
      packet_offset_ + sizeof(DispatchPacket) + sizeof(HsaQueue) - kernel_.parameter_bytes;
}

void Program::count_registers() {
  const u32 granules = (descriptor_.resources1 & 63) + 1;
  if (image_.target() == kGfx908) {
    vector_registers_ = accumulator_registers_ = 4 * granules;
    return;
  }
  vector_registers_ = 4 * ((descriptor_.resources3 & 63) + 1);
  accumulator_registers_ = std::min(8 * granules - std::min(8 * granules, vector_registers_), 256U);
}

std::string Program::refusal(const GpuModel& gpu) const {
  if (gpu.amd_target == name_of(image_.target())) return {};
  return fmt::format("it is for {}, but the GPU is {}", name_of(image_.target()),
                     gpu.target_name());
}

void Program::write_hidden_parameters(const Grid& grid, std::byte* parameters) const {
  const std::array<u32, 3> blocks{grid.size.x, grid.size.y, grid.size.z};
  const std::array<u32, 3> threads{grid.block_size.x, grid.block_size.y, grid.block_size.z};
  DispatchPacket packet{.rank = 3,
                        .scratch_bytes = stack_bytes_,
                        .lds_bytes = grid.shared_bytes,
                        .arguments = grid.parameters};
  for (int axis = 0; axis < 3; ++axis) {
    if (u64{blocks[axis]} * threads[axis] >> 32 != 0) {
      throw bad_input("cannot launch {}: it has {} threads along {}; there must be fewer than 2^32",
                      demangle(kernel_.name), u64{blocks[axis]} * threads[axis], "xyz"[axis]);
    }
    packet.block[axis] = threads[axis];
    packet.threads[axis] = blocks[axis] * threads[axis];
  }
  const HsaQueue queue{.shared_aperture = kSharedAperture >> 32,
                       .private_aperture = kPrivateAperture >> 32};
  std::memcpy(parameters + packet_offset_, &packet, sizeof packet);
  std::memcpy(parameters + packet_offset_ + sizeof packet, &queue, sizeof queue);

  const auto value_of = [&](std::string_view kind) -> u64 {
    const auto axis = static_cast<std::size_t>(kind.back() - 'x');
    if (kind.starts_with("hidden_block_count_") && axis < 3) return blocks[axis];
    if (kind.starts_with("hidden_group_size_") && axis < 3) return threads[axis];
    if (kind == "hidden_grid_dims") return packet.rank;
    if (kind == "hidden_hostcall_buffer") return host_call_buffer();
    if (kind == "hidden_dynamic_lds_size") return grid.shared_bytes - descriptor_.lds_bytes;
    if (kind == "hidden_shared_base") return queue.shared_aperture;
    if (kind == "hidden_private_base") return queue.private_aperture;
    if (kind == "hidden_queue_ptr") return grid.parameters + packet_offset_ + sizeof packet;
    return 0;
  };
  for (const Argument& argument : metadata_.arguments) {
    if (!is_hidden(argument)) continue;
    const u64 value = value_of(argument.kind);
    std::memcpy(parameters + argument.offset, &value, std::min<u32>(argument.bytes, sizeof value));
  }
}

void Program::set_first_registers(Wave& wave) const {
  const Grid& grid = wave.grid();
  const u64 packet = grid.parameters + packet_offset_;
  u32 next = 0;
  const auto add = [&](bool is_wanted, u64 value, u32 words) {
    if (is_wanted) wave.set_pair(next, value);
    next += is_wanted ? words : 0;
  };
  const auto wants = [&](int bit) { return (descriptor_.properties >> bit & 1) != 0; };
  constexpr u64 kSwizzled = u64{1} << 63;
  add(wants(0), kScratchBuffer | kSwizzled, 2);
  add(wants(0), u64{0xEA4FAC} << 32 | 0xFFFFFFFF, 2);
  add(wants(1), packet, 2);
  add(wants(2), packet + sizeof(DispatchPacket), 2);
  add(wants(3), grid.parameters, 2);
  add(wants(4), grid.number, 2);
  add(wants(5), 0, 2);  // The base of flat scratch.
  add(wants(6), stack_bytes_, 1);
  const u32 first_preloaded = descriptor_.preloaded_arguments >> 7;
  for (u32 i = 0;
       i < descriptor_.preloaded_arguments % 32U && 4 * (first_preloaded + i) < packet_offset_;
       ++i) {
    add(true, read_as<u32>(reinterpret_cast<const u32*>(grid.parameters) + first_preloaded + i), 1);
  }
  const u32 resources = descriptor_.resources2;
  next = resources >> 1 & 31;
  const Dim3 block = wave.block.index;
  add((resources >> 7 & 1) != 0, block.x, 1);
  add((resources >> 8 & 1) != 0, block.y, 1);
  add((resources >> 9 & 1) != 0, block.z, 1);
  add((resources >> 10 & 1) != 0, u32{wave.index == 0} << 31 | wave.block.warps.size(), 1);
  add((resources & 1) != 0, 0, 1);  // The wave's offset in scratch.
  wave.mode = (descriptor_.resources1 >> 12 & 0xFF) | (descriptor_.resources1 >> 21 & 1) << 8 |
              (descriptor_.resources1 >> 23 & 1) << 9;

  const Dim3 size = grid.block_size;
  const u32 axes = (resources >> 11 & 3) + 1;
  Dim3 thread = wave.thread_index(0);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (wave.target == kGfx908) {
      const u32 index[] = {thread.x, thread.y, thread.z};
      for (u32 axis = 0; axis < std::min(axes, 3U); ++axis)
        wave.vector(kFirstVector + axis)[lane] = index[axis];
    } else {
      wave.vector(kFirstVector)[lane] =
          thread.x | (axes > 1 ? thread.y << 10 : 0) | (axes > 2 ? thread.z << 20 : 0);
    }
    if (++thread.x < size.x) continue;
    thread = thread.y + 1 < size.y ? Dim3{0, thread.y + 1, thread.z} : Dim3{0, 0, thread.z + 1};
  }
}

std::unique_ptr<WaveTally> Program::make_tally(const Grid& grid) {
  if (!is_counting()) return nullptr;
  const std::lock_guard lock(tally_mutex_);
  std::shared_ptr<LaunchTally> launch = launch_tally_.lock();
  if (!launch) launch_tally_ = launch = std::make_shared<LaunchTally>(*this, grid);
  return std::make_unique<WaveTally>(std::move(launch));
}

void Program::serve_host_calls(Wave& wave) const {
  if (host_calls_ != nullptr) host_calls_->serve(wave);
}

std::unique_ptr<Warp> Program::make_warp(Block& block, int index, Lanes lanes, std::byte* local) {
  return std::make_unique<Wave>(*this, block, index, lanes, local);
}

}  // namespace warpsmith::sim::amdgpu
