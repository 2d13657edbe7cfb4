// The first launch of a sample sort: it gathers each row's sample, and clears its buckets' counts.
// Example options: -DELEMENT=fp32 -DLARGEST=1 -DITEM_BITS=64
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/sort/params.h"

WS_KERNEL(DRAW_THREADS, 1)
topk_draw_sample(TOPK_PARAMETERS, const sorting::Buckets buckets, u32* counts, Bits* samples) {
  const u32 blocks = (buckets.samples + DRAW_THREADS - 1) / DRAW_THREADS;
  const u64 number = block_x() / blocks;
  const u32 i = block_x() % blocks * DRAW_THREADS + thread_id();
  const Row row = ROW_OF_KERNEL(number);
  wait_for_earlier_kernels();
  let_later_kernels_start();

  if (i <= buckets.count) counts[number * (buckets.count + 1) + i] = 0;
  if (i >= buckets.samples) return;
  // Past a ragged row's end lie items that are below all of the row's own.
  const u32 place = sorting::sample_place(i, buckets.spacing);
  samples[number * buckets.samples + i] =
      place < row_length(&row, layout.n) ? read_bits(&row, place) : bits_of(WORST_KEY);
}
