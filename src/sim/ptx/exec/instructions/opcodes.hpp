// Each file of instructions lists its own.
#pragma once

#include <span>

#include "sim/ptx/decode/decoder.hpp"

namespace warpsmith::sim::ptx {

using Opcodes = std::span<const Opcode>;

Opcodes atomic_opcodes();
Opcodes barrier_opcodes();
Opcodes bit_opcodes();
Opcodes collective_opcodes();
Opcodes compare_opcodes();
Opcodes control_opcodes();
Opcodes convert_opcodes();
Opcodes copy_opcodes();
Opcodes float_opcodes();
Opcodes half_opcodes();
Opcodes integer_opcodes();
Opcodes mbarrier_opcodes();
Opcodes memory_opcodes();
Opcodes mma_opcodes();
Opcodes move_opcodes();
Opcodes surface_opcodes();
Opcodes tensor_map_opcodes();
Opcodes texture_opcodes();
Opcodes video_opcodes();
Opcodes wgmma_opcodes();
Opcodes wmma_opcodes();

// Parts of opcodes whose other forms are in another file.
void decode_warp_barrier(Decoder& decoder);
void decode_bulk_copy(Decoder& decoder, bool reduces);
void decode_async_store(Decoder& decoder, bool reduces);

}  // namespace warpsmith::sim::ptx
