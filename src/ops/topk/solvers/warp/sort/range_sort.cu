// Any ranks of a few medium rows, in one launch whose blocks never meet. Each of a row's blocks
// sorts the same sample to find the edges of its own bucket. It then reads the whole row, counts
// what lies above the bucket, and lists and sorts what lies within.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=512 -DSLOTS=8 -DLOADS=4
// -DCONTIGUOUS=1
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=256 -DSLOTS=4 -DLOADS=4
// -DCONTIGUOUS=0 -DWINDOWED=1
#include "ops/topk/solvers/warp/floor_test.cuh"
#include "ops/topk/solvers/warp/sort/list_ranks.cuh"

struct Bucket {
  Item ceiling, floor;  // It has the items that reach the floor and not the ceiling.
  u32 above, listed;
};

// Lists the bucket's items as raw candidates, as far as there is room, and returns their ranks. A
// test moves an edge among ties to the end of its vector, alike in the blocks on both its sides.
WS_FUNCTION Range<u32> list_bucket(const Segment& segment, bool has_ceiling, bool has_floor,
                                   Bucket& bucket, Item* list) {
  const Batch first = segment.load(0);
  const Cell loose = segment.has_loose() ? segment.cell(segment.loose_place()) : 0;
  block_barrier();
  const FloorTest ceiling(segment, bucket.ceiling);
  const FloorTest floor(segment,
                        has_floor ? bucket.floor : lowest_item_of(WORST_KEY, segment.index_bits));
  u32 above = 0;
  segment.scan(first, [&](const Batch& batch, u32 start, u32 present) {
    const u32 higher_ones =
        afresh(has_ceiling) ? ceiling.passing(segment, batch, start) & present : 0;
    const u32 mask = floor.passing(segment, batch, start) & present & ~higher_ones;
    above += __popc(higher_ones);
    const u32 count = __popc(mask), slot = add_shared_if(count > 0, &bucket.listed, count);
    if (slot + count <= kCapacity) write_candidates(segment, batch, start, mask, list + slot);
    return true;
  });
  if (segment.has_loose()) {
    const u32 place = segment.loose_place();
    const Item item = segment.item(loose, place);
    if (has_ceiling && item >= bucket.ceiling) {
      ++above;
    } else if (!has_floor || item >= bucket.floor) {
      const u32 slot = atomicAdd(&bucket.listed, 1);
      if (slot < kCapacity) list[slot] = RawCandidate::of(loose, place);
    }
  }
  above = warp_sum(above);
  add_shared_if(afresh(lane_id()) == 0, &bucket.above, above);
  block_barrier();
  return {bucket.above, bucket.above + bucket.listed};
}

WS_KERNEL(THREADS, 1) topk_range_sort(TOPK_PARAMETERS, const sorting::Buckets buckets) {
  extern __shared__ __align__(16) u8 bytes[];
  SortMemory& memory = *reinterpret_cast<SortMemory*>(bytes);
  WS_SHARED_ARRAY Bucket bucket;
  const u32 n = layout.n;
  const Row row = in_vector_registers(ROW_OF_KERNEL(block_x() / buckets.count));
  const Segment segment(row.x, row.step.x, 0, n, row.index_bits);
  if (thread_id() == 0) bucket.above = 0, bucket.listed = 0;
  wait_for_earlier_kernels();
  let_later_kernels_start();

  const auto as_it_is = [](Item item, u32 /*place*/) { return item; };
  HeldItems<Item, decltype(as_it_is)> held{.count = buckets.samples, .make = as_it_is};
  held.load([&](u32 i) { return read_item(&row, sorting::sample_place(i, buckets.spacing)); });
  const u32 number = block_x() % buckets.count;
  segment.prefetch_share(number, buckets.count);

  // One loop serves the sample and the bucket, so that the sort is compiled once.
  Range<u32> wanted{buckets.skipped + sorting::edge_rank(buckets, number),
                    buckets.skipped + sorting::edge_rank(buckets, number + 1) + 1};
  Range<u32> left{0, 0};  // The ranks that the block has yet to write.
  u32 base = 0;           // The rank of the best that it holds.
#pragma unroll 1
  for (bool holds_sample = true;; holds_sample = false) {
    BlockSort(memory, wanted).run(held, held.range(), [&](u32 place, Item item) {
      if (!holds_sample) return write_item(&row, base + place, item);
      if (place == wanted.low) bucket.ceiling = item;
      if (place + 1 == wanted.high) bucket.floor = item;
    });
    Range<u32> listed{0, 0};
    if (holds_sample) {
      const sorting::Buckets& plan = *REREAD(sorting::Buckets, &buckets);
      const u32 first = REREAD(Layout, &layout)->first, k = REREAD(Layout, &layout)->k;
      const bool is_first = afresh(number) == 0, is_last = afresh(number) + 1 == plan.count;
      listed = list_bucket(segment, !is_first || plan.has_ceiling, !is_last || plan.has_floor,
                           bucket, memory.list);
      left = {is_first ? first : max(listed.low, first), is_last ? k : min(listed.high, k)};
    }
    if (left.low >= left.high) return;

    const bool is_listed =
        listed.high - listed.low <= kCapacity && listed.low <= left.low && left.high <= listed.high;
    if (!is_listed) [[unlikely]] {
      listed = {left.low, min(left.high, left.low + kCapacity)};
      list_ranks(row, n, listed, memory);
    }
    base = listed.low;
    held.count = listed.high - base;
    held.load([&](u32 place) {
      return is_listed ? RawCandidate::item(memory.list[place], segment) : memory.list[place];
    });
    wanted = {left.low - base, min(left.high, listed.high) - base};
    left.low = listed.high;
  }
}
