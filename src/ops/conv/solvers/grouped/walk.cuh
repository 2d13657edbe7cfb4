// A block's walk over the images, and the copies between global and shared memory on the way.
#pragma once

#include "kernel/element.h"
#include "kernel/nvidia/async_copy.cuh"
#include "kernel/nvidia/shared.cuh"
#include "ops/conv/solvers/grouped/params.h"

namespace warpsmith::conv::grouped {

// A place in a tensor or in a patch, or the number of a tile or of a block along each axis.
struct Position {
  u32 image, channel, plane, row, column;
};

// In place of an image, a block has its first step.
WS_FUNCTION Position place_of_block(const Walk& walk, u32 rest = block_x()) {
  Position place;
  place.channel = divmod(&rest, walk.channel_blocks);
  place.column = divmod(&rest, walk.column_blocks);
  place.row = divmod(&rest, walk.row_blocks);
  place.plane = kShape.volume ? divmod(&rest, walk.plane_blocks) : 0;
  place.image = rest < walk.splits ? rest : walk.steps;
  return place;
}

// 2, 4, 8 or 16 bytes, moved by one instruction.
template <int kBytes>
struct alignas(kBytes) Chunk {
  u32 words[kBytes / 4];
};
template <>
struct Chunk<2> {
  u16 half;
};

// Every step of a block moves the same chunks of different images, so their addresses are worked
// out once, and kept in shared memory by the thread that will use them.
struct alignas(8) Item {
  static constexpr u32 kTripsShift = 18;

  u32 global_offset;
  u32 trips_and_shared_offset;

  __device__ i32 trips() const { return trips_and_shared_offset >> kTripsShift; }
  __device__ u32 shared_offset() const { return trips_and_shared_offset % (1u << kTripsShift); }
};

// Neighbouring threads get neighbouring chunks of the box's part that lies within the tensor.
WS_FUNCTION void list_items(const Box& box, const Position& place, char* shared) {
  const u32 along[] = {place.image, place.channel, place.plane, place.row, place.column};
#pragma unroll 1
  for (u32 item = thread_id(); item < box.items; item += blockDim.x) {
    u32 rest = item, global_offset = 0, shared_offset = 0, trips = 0;
    bool inside = true;
    WS_UNROLL for (int i = 0; i < kBoxAxes; ++i) {
      const int a = nth_axis(i, kShape.channels_last);
      if (a == kPlane && !kShape.volume) continue;
      const BoxAxis& axis = box.axes[a];
      const i32 index = a == kImage ? rest : divmod(&rest, axis.items);
      const i32 start = along[a] * axis.advance + axis.first;
      const i32 position = max(start, 0) + index;
      const i32 left = min(start + axis.extent, axis.size) - position;
      inside &= left > 0;
      global_offset += (a == kImage ? index : position) * axis.global_bytes;
      shared_offset += (position - start) * axis.shared_bytes;
      if (static_cast<u32>(a) == box.loop_axis) trips = divide(left - 1, axis.items) + 1;
    }
    reinterpret_cast<Item*>(shared + box.table_offset)[item] = {
        global_offset, inside ? trips << Item::kTripsShift | shared_offset : 0};
  }
}

constexpr int kChunksAtOnce = 4;

// The next few chunks of an item.
template <class Byte>
struct Chunks {
  Byte* first_global;
  u32 first_shared;
  u32 global_bytes, shared_bytes;
  i32 count;

  __device__ bool has(int i) const { return i == 0 || i < count; }
  __device__ Byte* global(u32 i) const { return first_global + static_cast<u64>(global_bytes) * i; }
  __device__ u32 shared(u32 i) const { return first_shared + shared_bytes * i; }
};

// Through registers, with all the loads before the first store.
template <int kBytes, class Byte, class From, class To>
WS_FUNCTION void move_chunks(const Chunks<Byte>& chunks, From from, To to) {
  Chunk<kBytes> held[kChunksAtOnce];
  WS_UNROLL for (int i = 0; i < kChunksAtOnce; ++i) {
    if (chunks.has(i)) held[i] = *reinterpret_cast<const Chunk<kBytes>*>(from(i));
  }
  WS_UNROLL for (int i = 0; i < kChunksAtOnce; ++i) {
    if (chunks.has(i)) *reinterpret_cast<Chunk<kBytes>*>(to(i)) = held[i];
  }
}

// Calls move(Chunks) for this thread's part of a step's box, which lies at `start`.
template <class Byte, class Move>
WS_FUNCTION void for_each_chunk(const Box& box, const char* shared, Byte* tensor, u32 step,
                                u32 start, Move move) {
  Byte* images = tensor + step * box.step_bytes;
#pragma unroll 1
  for (u32 index = thread_id(); index < box.items; index += blockDim.x) {
    const Item item = reinterpret_cast<const Item*>(shared + box.table_offset)[index];
    Byte* global = images + item.global_offset;
    u32 at = start + item.shared_offset();
    i32 trips = item.trips();
#pragma unroll 1
    for (; trips > 0; trips -= kChunksAtOnce) {
      move(Chunks<Byte>{global, at, box.loop_global_bytes, box.loop_shared_bytes, trips});
      global += static_cast<u64>(box.loop_global_bytes) * kChunksAtOnce;
      at += box.loop_shared_bytes * kChunksAtOnce;
    }
  }
}

// Calls use(Chunk) with one of the box's size. That is kBytes, unless it is 0: in NCHW it follows
// from the image's width, and a kernel that is told as it runs serves more sizes.
template <int kBytes, class Use>
WS_FUNCTION void with_chunk(const Box& box, Use use) {
  if constexpr (kBytes != 0) {
    use(Chunk<kBytes>{});
  } else if (box.chunk_bytes == 16) {
    use(Chunk<16>{});
  } else if (box.chunk_bytes == 8) {
    use(Chunk<8>{});
  } else if (ELEMENT_IS_FP32 || box.chunk_bytes == 4) {
    use(Chunk<4>{});
  } else {
    use(Chunk<ELEMENT_BYTES>{});
  }
}

// Starts to copy a step's box to `offset` in shared memory.
template <int kChunkBytes>
WS_FUNCTION void fetch_box(const Box& box, char* shared, const void* tensor, u32 step, u32 offset) {
  const auto* bytes = static_cast<const char*>(tensor);
  for_each_chunk(box, shared, bytes, step, offset, [&](auto chunks) {
    with_chunk<kChunkBytes>(box, [&](auto chunk) {
      constexpr int kBytes = sizeof(chunk);
      if constexpr (kBytes >= 4) {
        WS_UNROLL for (int i = 0; i < kChunksAtOnce; ++i) {
          if (chunks.has(i))
            copy_async<kBytes>(shared_address(shared) + chunks.shared(i), chunks.global(i));
        }
      } else {
        move_chunks<kBytes>(
            chunks, [&](int i) { return chunks.global(i); },
            [&](int i) { return shared + chunks.shared(i); });
      }
    });
  });
}

// Copies a step's box from `offset` in shared memory to the tensor.
template <int kChunkBytes>
WS_FUNCTION void store_box(const Box& box, const char* shared, void* tensor, u32 step, u32 offset) {
  for_each_chunk(box, shared, static_cast<char*>(tensor), step, offset, [&](auto chunks) {
    with_chunk<kChunkBytes>(box, [&](auto chunk) {
      move_chunks<sizeof(decltype(chunk))>(
          chunks, [&](int i) { return shared + chunks.shared(i); },
          [&](int i) { return chunks.global(i); });
    });
  });
}

// Keeps DRAM busy while the earlier kernel ends and this one sets itself up.
WS_FUNCTION void prefetch_inputs(const Params& p, const Element* first, const Element* second) {
  if (thread_id() != 0) return;
  prefetch_piece(second, p.prefetches[1]);
  prefetch_piece(first, p.prefetches[0]);
}

// Calls work(step, stage) for each of the block's steps, after the source and fetch(step, stage)
// have arrived, and prepare() while the first is on its way. A stage is an offset in shared memory.
template <class AnySource, class Fetch, class Prepare, class Work>
WS_FUNCTION void walk_steps(const Params& p, const Position& place, char* shared,
                            const AnySource& source, Fetch fetch, Prepare prepare, Work work) {
  const Walk& walk = p.walk;
  list_items(p.source_box, place, shared);
  list_items(p.result_box, place, shared);
#pragma unroll 2
  for (u32 at = 16 * thread_id(); at < walk.clear_bytes; at += 16 * blockDim.x) {
    *reinterpret_cast<Chunk<16>*>(shared + at) = {};
  }
  block_barrier();
  wait_for_earlier_kernels();
  u32 step = place.image;
  source.fetch(shared, step, 0);
  fetch(step, 0);
  commit_copies();
  prepare();
#pragma unroll 1
  for (u32 stage = 0;; step += walk.splits, stage ^= walk.stage_bytes) {
    const bool last = step + walk.splits >= walk.steps;
    wait_for_copies();
    source.make(shared, stage);
    block_barrier();
    if (last) {
      let_later_kernels_start();
    } else {
      source.fetch(shared, step + walk.splits, stage ^ walk.stage_bytes);
      fetch(step + walk.splits, stage ^ walk.stage_bytes);
      commit_copies();
    }
    work(step, stage);
    if (last) break;
  }
}

// Which weights a thread has, and which of their workers it is. Threads left over only copy.
struct Role {
  u32 owner;
  u32 worker;
  bool computes;
};

// A warp on tensor cores holds kWarpWorkers workers of one owner, and `in_warp` is the lane's.
// Otherwise a worker is a thread, and neighbours read neighbouring addresses.
template <int kWarpWorkers>
WS_FUNCTION Role role_of_thread(const Walk& walk, u32 in_warp) {
  u32 index = kWarpWorkers == 1 ? thread_id() : thread_id() / 32 * kWarpWorkers + in_warp;
  const bool computes = index < walk.owners.value * walk.workers.value;
  if (!computes) index = 0;
  if (kShape.channels_last && kWarpWorkers == 1) {
    const u32 owner = divmod(&index, walk.owners);
    return {owner, index, computes};
  }
  const u32 worker = divmod(&index, walk.workers);
  return {index, worker, computes};
}

struct Tile : Position {
  bool exists;
};

// The lanes of a warp on tensor cores stay together: those with no tile left repeat the first.
template <int kWarpWorkers, class Visit>
WS_FUNCTION void for_each_tile(const Walk& walk, const Role& role, Visit visit) {
  if (!role.computes) return;
#pragma unroll 1
  for (u32 next = role.worker; next - role.worker % kWarpWorkers < walk.tiles;
       next += walk.workers.value) {
    Tile tile;
    tile.exists = next < walk.tiles;
    tile.image = tile.exists ? next : 0;
    tile.column = divmod(&tile.image, walk.tile_columns);
    tile.row = divmod(&tile.image, walk.tile_rows);
    tile.plane = kShape.volume ? divmod(&tile.image, walk.tile_planes) : 0;
    visit(tile);
  }
}

}  // namespace warpsmith::conv::grouped
