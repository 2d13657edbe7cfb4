// A merge sort of each row that keeps only the best k of every run. The first launch sorts tiles,
// and each later one merges pairs of runs. The launch that leaves one run writes the outputs.
// Example options: -DELEMENT=fp64 -DLARGEST=1 -DITEM_BITS=128
#include "ops/topk/solvers/portable/merge.h"
#include "ops/topk/solvers/row.h"

WS_FUNCTION i64 run_length(Runs runs, i64 run, i64 k) {
  const i64 rest = runs.inputs - run * runs.span;
  const i64 length = rest < runs.span ? rest : runs.span;
  return length < 0 ? 0 : length < k ? length : k;
}

// A row's runs follow one another without gaps.
WS_FUNCTION i64 run_start(Runs runs, u64 row, i64 run, i64 k) {
  const i64 full = run_length(runs, 0, k);
  return row * ((runs.count - 1) * full + run_length(runs, runs.count - 1, k)) + run * full;
}

// Writes the first `count` items of the tile from `rank` on, to a run or, if it is the only one, to
// the outputs.
WS_FUNCTION void write_tile(const Row* row, i64 n, Runs runs, WS_GLOBAL Item* to, i64 rank,
                            const WS_SHARED Item* tile, u32 count) {
  for (u32 i = thread_id(); i < count; i += PORTABLE_THREADS) {
    if (runs.count > 1) {
      to[rank + i] = tile[i];
    } else {
      write_rank(row, rank + i, row_length(row, n), tile[i]);
    }
  }
}

// The inputs are the row's elements or, if `of_outputs`, what a select has left in the outputs.
WS_KERNEL(PORTABLE_THREADS, 4)
topk_sort_tiles(TOPK_PARAMETERS, const Runs runs, WS_GLOBAL Item* to, const u32 of_outputs) {
  WS_SHARED_ARRAY Item tile[TILE];
  const u32 number = block_x() / runs.count, run = block_x() % runs.count;
  const Row row = ROW_OF_KERNEL(number);
  const i64 first = run * runs.span;
  const u32 count = (u32)run_length(runs, run, TILE);
  wait_for_earlier_kernels();
  Item own[PER_THREAD];
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) {
    const i64 place = first + at_most(i * PORTABLE_THREADS + thread_id(), count - 1);
    own[i] = of_outputs ? read_result(&row, place) : read_item(&row, (Index)place);
    if (LENGTH_BITS && place >= row_length(&row, layout.n)) own[i] = LOWEST_ITEM;
  }
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) tile[i * PORTABLE_THREADS + thread_id()] = own[i];
  sort_tile(tile, count);
  write_tile(&row, layout.n, runs, to + run_start(runs, number, run, layout.k), 0, tile,
             (u32)run_length(runs, run, layout.k));
}

// A block makes one tile of one of `runs`, from two of `earlier`.
WS_KERNEL(PORTABLE_THREADS, 4)
topk_merge_runs(TOPK_PARAMETERS, const Runs runs, WS_GLOBAL Item* to, const Runs earlier,
                const WS_GLOBAL Item* from) {
  WS_SHARED_ARRAY Item tile[TILE];
  WS_SHARED_ARRAY i64 splits[2];
  const u32 number = block_x() / runs.tiles / runs.count, run = block_x() / runs.tiles % runs.count;
  const i64 k = layout.k, length = run_length(runs, run, k);
  const i64 rank = min((i64)(block_x() % runs.tiles) * TILE, length);
  wait_for_earlier_kernels();
  // A block past the run's end goes on with nothing to merge: PoCL miscompiles barriers that a
  // block may skip.
  const u32 count = (u32)min(length - rank, (i64)TILE);

  const i64 a_length = run_length(earlier, 2 * (i64)run, k);
  const i64 b_length = run_length(earlier, 2 * (i64)run + 1, k);
  const WS_GLOBAL Item* a = from + run_start(earlier, number, 2 * (i64)run, k);
  const WS_GLOBAL Item* b = a + a_length;
  if (thread_id() < 2) {
    splits[thread_id()] = split_in_global(a, a_length, b, b_length, rank + thread_id() * count);
  }
  block_barrier();
  const u32 from_a = (u32)(splits[1] - splits[0]);
  a += splits[0];
  b += rank - splits[0];
  WS_UNROLL for (u32 i = 0; i < PER_THREAD; ++i) {
    const u32 place = i * PORTABLE_THREADS + thread_id();
    if (place < count) tile[place] = *(place < from_a ? a + place : b + (place - from_a));
  }
  block_barrier();
  merge_in_tile(tile, 0, from_a, count);
  const Row row = ROW_OF_KERNEL(number);
  write_tile(&row, layout.n, runs, to + run_start(runs, number, run, k), rank, tile, count);
}
