// The shape of a block, shared by the Hopper kernels.
#pragma once

#ifndef HALVES
#define HALVES 0
#endif
#ifndef TILE_WIDTH
#define TILE_WIDTH TILE_N
#define LOADED_COLUMNS TILE_N
#endif

// ptxas fits each instruction into the registers that a thread starts with, whatever it gets later.
// That is 128 in a block of four warpgroups: too few for one product of 256 columns. With
// HALVES, a product takes half of the columns by choice (pieces.cuh).
#if TILE_N == 256 && CONSUMERS + PRODUCERS > 3
#define WGMMA_N 128
#define WGMMA_ROOM 128
#elif HALVES && TILE_N == 128
#define WGMMA_N 64
#define WGMMA_ROOM 64
#elif HALVES && TILE_N == 160
#define WGMMA_N 80
#define WGMMA_ROOM 80
#else
#define WGMMA_N TILE_WIDTH
#define WGMMA_ROOM TILE_N
#endif

#ifndef HEADER_BYTES
#define HEADER_BYTES 1024
#endif
#ifndef PROLOGUE_BYTES
#define PROLOGUE_BYTES 0
#endif
#ifndef PIECES
#define PIECES 1
#endif
#ifndef REPEATED_SLICES
#define REPEATED_SLICES 0
#endif
#ifndef MOVED_COLUMNS
#define MOVED_COLUMNS 0
#define MOVED_BOX TILE_N
#endif
#ifndef RESIDENT_STEPS
#define RESIDENT_STEPS 0
#endif
#ifndef INPUT_BYTES
#define INPUT_BYTES 0
#endif

#include "kernel/nvidia/pipeline.cuh"
#include "kernel/nvidia/tma.cuh"
#include "kernel/nvidia/wgmma.cuh"
#include "matmul/wgmma/params.h"

using namespace warpsmith::mm::wgmma;

// A Tiling (tiling.hpp), which comes as these options and is read nowhere else. Producer warpgroups
// load; each consumer multiplies some slabs of 64 rows by the tile's columns, a step of K at a
// time.
struct Block {
  static constexpr int kColumns = TILE_N;
  static constexpr int kWidth = TILE_WIDTH;
  static constexpr int kLoadedColumns = LOADED_COLUMNS;
  static constexpr int kSlabs = SLABS;
  static constexpr int kConsumers = CONSUMERS;
  static constexpr int kProducers = PRODUCERS;
  static constexpr int kStepBytes = DEPTH_BYTES;
  static constexpr u32 kPieces = PIECES;  // The stages that a step takes; see pieces.cuh.
  static constexpr int kRepeatedSlices = REPEATED_SLICES;
  static constexpr int kMovedColumns = MOVED_COLUMNS;
  static constexpr int kMovedBox = MOVED_BOX;
  static constexpr u32 kResidentSteps = RESIDENT_STEPS;
  static constexpr int kChunkBuffers = CHUNK_BUFFERS;
  static constexpr int kHeaderBytes = HEADER_BYTES;
  static constexpr int kInputBytes = INPUT_BYTES;
  static constexpr int kPrologueBytes = PROLOGUE_BYTES;
  static constexpr int kOnSm = BLOCKS_PER_SM;
  static constexpr int kConsumerRegisters = CONSUMER_REGISTERS;
  static constexpr int kProducerRegisters = PRODUCER_REGISTERS;
};

constexpr int kSlabRows = 64;
constexpr int kConsumerRows = Block::kSlabs * kSlabRows;
constexpr int kTileRows = Block::kConsumers * kConsumerRows;
constexpr int kConsumerWarps = 4 * Block::kConsumers;
constexpr int kGatherWarps = 4 * Block::kProducers - 1;  // The last producer warp drives TMA.
constexpr int kThreads = 128 * (Block::kConsumers + Block::kProducers);
constexpr int kStepK = Block::kStepBytes / ELEMENT_BYTES;
constexpr int kSlices = Block::kStepBytes / 32;  // The products that one step takes, for each slab.

#define HOPPER_KERNEL WS_KERNEL(kThreads, Block::kOnSm)
#define KERNEL_CONSTANT const __grid_constant__

// Where all of a block's tiles have the same columns and a short sum, those are resident: the first
// tile loads them, and they stay. Otherwise a stage holds both operands, rows first.
constexpr bool kColumnsAreResident = Block::kResidentSteps > 0;
constexpr int kRowOperandBytes = kTileRows * Block::kStepBytes;
constexpr int kColumnOperandBytes = Block::kLoadedColumns * Block::kStepBytes;
constexpr int kOperandBytes = kRowOperandBytes + (kColumnsAreResident ? 0 : kColumnOperandBytes);
constexpr int kStageBytes = kOperandBytes + Block::kPrologueBytes;

// Shared memory holds a header, each consumer's chunk buffers, the epilogue's inputs, any resident
// columns and then the stages.
extern __shared__ __align__(1024) u8 shared_memory[];
WS_FUNCTION u32 barriers_address() { return shared_address(shared_memory); }
WS_FUNCTION u32 chunks_address() { return barriers_address() + Block::kHeaderBytes; }
WS_FUNCTION u32 inputs_address() {
  return chunks_address() + Block::kConsumers * Block::kChunkBuffers * kChunkBytes;
}
WS_FUNCTION u32 resident_address(u32 step) {
  return inputs_address() + Block::kInputBytes + step * kColumnOperandBytes;
}
WS_FUNCTION u32 stages_address() { return resident_address(Block::kResidentSteps); }
WS_FUNCTION u32 columns_address(u32 stage, u32 step) {
  return kColumnsAreResident ? resident_address(step) : stage + kRowOperandBytes;
}

// A kernel's set-up, before start_block(). The consumers make the barriers of a ring that so many
// producers report to.
template <class AnyRing>
WS_FUNCTION void make_ring(const AnyRing& ring, u32 warp, u32 producers = 1) {
  if (warp < kConsumerWarps) ring.init(warp, producers, kConsumerWarps);
}

// Every warp calls this once, before it touches a ring or global memory.
template <bool kInCluster = false>
WS_FUNCTION void start_block() {
  if constexpr (kInCluster) {
    cluster_arrive_relaxed();
    cluster_wait();
  } else {
    named_barrier(0, kThreads);
  }
  wait_for_earlier_kernels();
}

// Consumers are the first warpgroups. With no registers named, an even share is enough.
WS_FUNCTION void become_producer() {
  if constexpr (Block::kConsumerRegisters != 0) shrink_registers<Block::kProducerRegisters>();
}
WS_FUNCTION void become_consumer() {
  if constexpr (Block::kConsumerRegisters != 0) grow_registers<Block::kConsumerRegisters>();
}

WS_FUNCTION void sync_consumers() { named_barrier(1, 128 * Block::kConsumers); }
WS_FUNCTION void sync_warpgroup(u32 consumer) { named_barrier(2 + consumer, 128); }

using Accumulator = float[Block::kColumns / 2];

// One consumer's part of a tile.
struct Accumulators {
  Accumulator slabs[Block::kSlabs];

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

  // Puts the sums of a box that was moved back (see below) in their own columns.
  __device__ void restore(u32 columns) {
    constexpr int kBox = Block::kMovedBox, kMoved = Block::kMovedColumns;
    WS_UNROLL for (int first = 0; first < Block::kColumns && kMoved > 0; first += kBox) {
      if (columns >= first + kBox) continue;
      WS_UNROLL for (Accumulator& slab : slabs) {
        WS_UNROLL for (int i = first / 2; i < (first + kBox - kMoved) / 2; ++i) slab[i] =
            slab[i + kMoved / 2];
      }
    }
  }
};

// The widest box that an MN-major column operand divides into.
constexpr int kColumnAtomBytes = Block::kColumns % 64 == 0 ? 128 : 64;

// TMA takes three times as long over a row that it must fill with zeros. So a box that would reach
// past a tensor's last channel is moved back, and repeats some channels. Where those are summed
// over, its step leaves out the first Block::kRepeatedSlices. One step in every `period` does.
struct ShortSteps {
  u32 period = 1;
  u32 done = 0;  // Since the last one.

  __device__ bool next() {
    if (Block::kRepeatedSlices == 0) return false;
    done = done + 1 == period ? 0 : done + 1;
    return done == 0;
  }
};

// Starts the products of one step.
template <class Rows, class Columns>
WS_FUNCTION void multiply_step(Accumulators& accumulators, const Rows& rows, const Columns& columns,
                               int first_slice = 0) {
  WS_UNROLL for (int slice = first_slice; slice < kSlices; ++slice) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      WS_UNROLL for (int column = 0; column < Block::kColumns; column += WGMMA_ROOM) {
        wgmma_multiply<Rows::kMnMajor, Columns::kMnMajor>(accumulators.slabs[slab] + column / 2,
                                                          rows.descriptor(slab * kSlabRows, slice),
                                                          columns.descriptor(column, slice));
      }
    }
  }
}

struct NoPrologue {
  __device__ void operator()(u32 /*stage*/, u32 /*step*/) const {}
};

// Sums the next `steps` such stages. Each is released while the one after it is being multiplied;
// or, as a prologue holds a stage for long, as soon as it has been.
template <class Rows, class Columns, class StageRing, class Prologue = NoPrologue>
WS_FUNCTION void multiply_stages(Accumulators& accumulators, StageRing& ring, u32 consumer,
                                 u32 steps, const Prologue& prologue = {},
                                 ShortSteps short_steps = {}) {
  constexpr bool kLags = Block::kPrologueBytes == 0;
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const u32 stage = stages_address() + ring.stage * kStageBytes;
    const Rows rows(stage + consumer * kConsumerRows * Block::kStepBytes);
    const Columns columns(columns_address(stage, step));
    ring.wait_until_full();
    prologue(stage, step);
    // Each side is a whole group of products: ptxas would end one at a branch.
    if (short_steps.next()) {
      wgmma_fence();
      multiply_step(accumulators, rows, columns, Block::kRepeatedSlices);
      wgmma_commit();
    } else {
      wgmma_fence();
      multiply_step(accumulators, rows, columns);
      wgmma_commit();
    }
    wgmma_wait<kLags ? 1 : 0>();
    if (kLags && step > 0) ring.release_previous();
    ring.advance();
    if (!kLags) ring.release_previous();
  }
  accumulators.wait();
  if (kLags && steps > 0) ring.release_previous();
}

// One step with the rows in registers, which load(fragment, slab, slice) fills. The products go in
// groups, so that one's operands load while the last one's are in use. after_last_step() is called
// once the step before is done, and after_loads() while this step's last products run.
template <class Columns, class Load, class AfterLastStep, class AfterLoads>
WS_FUNCTION void multiply_fragments(Accumulators& accumulators, const Columns& columns,
                                    const Load& load, const AfterLastStep& after_last_step,
                                    const AfterLoads& after_loads) {
  constexpr int kGroupSlices =
      Block::kSlabs * Block::kColumns > 192 || Block::kSlabs > 2 ? 1 : kSlices / 2;
  WS_UNROLL for (int first = 0; first < kSlices; first += kGroupSlices) {
    u32 fragments[kGroupSlices * Block::kSlabs][4];
    WS_UNROLL for (int i = 0; i < kGroupSlices * Block::kSlabs; ++i)
        load(fragments[i], i % Block::kSlabs, first + i / Block::kSlabs);
    wgmma_fence();
    WS_UNROLL for (int i = 0; i < kGroupSlices * Block::kSlabs; ++i) {
      WS_UNROLL for (int column = 0; column < Block::kColumns; column += WGMMA_ROOM) {
        wgmma_multiply<Columns::kMnMajor>(accumulators.slabs[i % Block::kSlabs] + column / 2,
                                          fragments[i],
                                          columns.descriptor(column, first + i / Block::kSlabs));
      }
    }
    wgmma_commit();
    if (first + kGroupSlices == kSlices) after_loads();
    wgmma_wait<1>();
    if (first == 0) after_last_step();
  }
}
