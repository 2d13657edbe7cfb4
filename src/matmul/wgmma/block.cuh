// The shape of a block, shared by the Hopper kernels. PRODUCERS warpgroups load; each of CONSUMERS
// warpgroups multiplies SLABS slabs of 64 rows by TILE_N columns, DEPTH_BYTES of K at a step.
#pragma once

// ptxas fits each instruction into the registers that a thread starts with, whatever it gets later.
// That is 128 in a block of four warpgroups: too few for one product of 256 columns.
#if TILE_N == 256 && CONSUMERS + PRODUCERS > 3
#define WGMMA_N 128
#else
#define WGMMA_N TILE_N
#endif

#ifndef HEADER_BYTES
#define HEADER_BYTES 1024
#endif
#ifndef INPUT_BYTES
#define INPUT_BYTES 0
#endif

#include "kernel/nvidia/pipeline.cuh"
#include "kernel/nvidia/tma.cuh"
#include "kernel/nvidia/wgmma.cuh"
#include "matmul/wgmma/params.h"

using namespace warpsmith::mm::wgmma;

constexpr int kSlabRows = 64;
constexpr int kConsumerRows = SLABS * kSlabRows;
constexpr int kTileRows = CONSUMERS * kConsumerRows;
constexpr int kConsumerWarps = 4 * CONSUMERS;
constexpr int kGatherWarps = 4 * PRODUCERS - 1;  // The last producer warp drives TMA.
constexpr int kThreads = 128 * (CONSUMERS + PRODUCERS);
constexpr int kStepK = DEPTH_BYTES / ELEMENT_BYTES;
constexpr int kSlices = DEPTH_BYTES / 32;  // The products that one step takes, for each slab.

#define HOPPER_KERNEL WS_KERNEL(kThreads, BLOCKS_PER_SM)
#define KERNEL_CONSTANT const __grid_constant__

// Shared memory holds a header, each consumer's chunk buffers, the epilogue's inputs and then the
// stages.
extern __shared__ __align__(1024) u8 shared_memory[];
WS_FUNCTION u32 barriers_address() { return shared_address(shared_memory); }
WS_FUNCTION u32 chunks_address() { return barriers_address() + HEADER_BYTES; }
WS_FUNCTION u32 inputs_address() {
  return chunks_address() + CONSUMERS * CHUNK_BUFFERS * kChunkBytes;
}
WS_FUNCTION u32 stages_address() { return inputs_address() + INPUT_BYTES; }

// Consumers are the first warpgroups. With CONSUMER_REGISTERS of 0, an even share is enough.
WS_FUNCTION void become_producer() {
  if constexpr (CONSUMER_REGISTERS != 0) shrink_registers<PRODUCER_REGISTERS>();
}
WS_FUNCTION void become_consumer() {
  if constexpr (CONSUMER_REGISTERS != 0) grow_registers<CONSUMER_REGISTERS>();
}

WS_FUNCTION void sync_consumers() { named_barrier(1, 128 * CONSUMERS); }
WS_FUNCTION void sync_warpgroup(u32 consumer) { named_barrier(2 + consumer, 128); }

using Accumulator = float[TILE_N / 2];

// One consumer's part of a tile.
struct Accumulators {
  Accumulator slabs[SLABS];

  __device__ void clear() {
    WS_UNROLL for (Accumulator& slab : slabs) {
      WS_UNROLL for (float& value : slab) value = 0.0f;
      fence_registers(slab);
    }
  }

  __device__ void wait() {
    wgmma_wait<0>();
    WS_UNROLL for (Accumulator& slab : slabs) fence_registers(slab);
  }
};

// A stage that holds both operands, rows first.
constexpr int kRowOperandBytes = kTileRows * DEPTH_BYTES;
constexpr int kColumnOperandBytes = TILE_N * DEPTH_BYTES;
constexpr int kStageBytes = kRowOperandBytes + kColumnOperandBytes;

// The widest box that an MN-major column operand divides into.
constexpr int kColumnAtomBytes = TILE_N % 64 == 0 ? 128 : 64;

// Sums the next `steps` such stages. Each is released while the one after it is being multiplied.
template <class Rows, class Columns, class StageRing>
WS_FUNCTION void multiply_stages(Accumulators& accumulators, StageRing& ring, u32 consumer,
                                 u32 steps) {
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const u32 stage = stages_address() + ring.stage * kStageBytes;
    const Rows rows(stage + consumer * kConsumerRows * DEPTH_BYTES);
    const Columns columns(stage + kRowOperandBytes);
    ring.wait_until_full();
    wgmma_fence();
    WS_UNROLL for (int slice = 0; slice < kSlices; ++slice) {
      WS_UNROLL for (int slab = 0; slab < SLABS; ++slab) {
        WS_UNROLL for (int column = 0; column < TILE_N; column += WGMMA_N) {
          wgmma_multiply<Rows::kMnMajor, Columns::kMnMajor>(
              accumulators.slabs[slab] + column / 2, rows.descriptor(slab * kSlabRows, slice),
              columns.descriptor(column, slice));
        }
      }
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (step > 0) ring.release_previous();
    ring.advance();
  }
  accumulators.wait();
  if (steps > 0) ring.release_previous();
}

// One step with the rows in registers, which load(fragment, slab, slice) fills. The products go in
// groups, so that one's operands load while the last one's are in use. after_last_step() is called
// once the step before is done, and after_loads() while this step's last products run.
template <class Columns, class Load, class AfterLastStep, class AfterLoads>
WS_FUNCTION void multiply_fragments(Accumulators& accumulators, const Columns& columns,
                                    const Load& load, const AfterLastStep& after_last_step,
                                    const AfterLoads& after_loads) {
  constexpr int kGroupSlices = SLABS * TILE_N > 192 || SLABS > 2 ? 1 : kSlices / 2;
  WS_UNROLL for (int first = 0; first < kSlices; first += kGroupSlices) {
    u32 fragments[kGroupSlices * SLABS][4];
    WS_UNROLL for (int i = 0; i < kGroupSlices * SLABS; ++i)
        load(fragments[i], i % SLABS, first + i / SLABS);
    wgmma_fence();
    WS_UNROLL for (int i = 0; i < kGroupSlices * SLABS; ++i) {
      WS_UNROLL for (int column = 0; column < TILE_N; column += WGMMA_N) {
        wgmma_multiply<Columns::kMnMajor>(accumulators.slabs[i % SLABS] + column / 2, fragments[i],
                                          columns.descriptor(column, first + i / SLABS));
      }
    }
    wgmma_commit();
    if (first + kGroupSlices == kSlices) after_loads();
    wgmma_wait<1>();
    if (first == 0) after_last_step();
  }
}
