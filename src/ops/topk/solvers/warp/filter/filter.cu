// Top-k in one pass over a row, or over a slice of one, by a block or a cluster. The team estimates
// a floor from a sample and lists what reaches it. If the list turns out too short or too long, it
// selects a floor exactly and lists again. Then it sorts the list.
//
// With -DWRITES_ITEMS=1 the blocks along y take slices of the row and write each one's k best to
// `items`, and a second launch with -DREADS_ITEMS=1 takes those as its rows.
//
// With -DLOADS_AHEAD=1 a ragged row is read whole, while its length is on its way.
// Example options: -DELEMENT=bf16 -DLARGEST=1 -DITEM_BITS=64 -DTHREADS=256 -DBLOCKS=8 -DLOADS=4
// -DHELD=2 -DCONTIGUOUS=1 -DREADS_ITEMS=0 -DWRITES_ITEMS=0 -DLENGTH_BITS=32 -DINDEX_BITS=32
// -DLOADS_AHEAD=1
//
// Example options: -DELEMENT=fp64 -DLARGEST=0 -DITEM_BITS=128 -DTHREADS=512 -DBLOCKS=1 -DLOADS=4
// -DHELD=0 -DCONTIGUOUS=0 -DREADS_ITEMS=0 -DWRITES_ITEMS=1
#include "ops/topk/solvers/row.h"
#include "ops/topk/solvers/warp/filter/team_select.cuh"
#include "ops/topk/solvers/warp/filter/team_sort.cuh"
#include "ops/topk/solvers/warp/filter/threshold.cuh"

#if READS_ITEMS || WRITES_ITEMS
#define LAST_PARAMETER , Item* items
#elif LENGTH_BITS
#define LAST_PARAMETER , const __grid_constant__ SamplePlans table
#else
#define LAST_PARAMETER
#endif

extern __shared__ __align__(16) u8 memory[];

// Out of line, so that the usual path runs straight through the instruction cache. It names the
// shared memory itself, since a parameter would be a generic pointer.
RARE_FUNCTION Item exact_floor(const Segment segment, u32 k, u32 most) {
  block_barrier();
  return select_floor(segment, k, most, *reinterpret_cast<SharedState*>(memory));
}

WS_KERNEL(THREADS, FILTER_THREADS_PER_SM(HELD) / THREADS)
topk_filter(TOPK_PARAMETERS, const FilterParams params LAST_PARAMETER) {
  u8* start = opaque_to_ptxas(memory);
  SharedState& shared = *reinterpret_cast<SharedState*>(start);
  Item* list = reinterpret_cast<Item*>(start + FILTER_COMMON_BYTES(THREADS));
  u32 capacity = params.capacity;
  TO_VECTOR_REGISTERS(capacity);
  shared.histogram.clear();

  const u32 number = block_x() / BLOCKS;
  const Row row = in_vector_registers(ROW_OF_KERNEL(number));
#if LENGTH_BITS
  wait_for_earlier_kernels();
  const u32 length = row_length(&row, layout.n), k = min(length, static_cast<u32>(layout.k));
  Preloaded ahead(Segment(row.x, row.step.x, 0, layout.n, row.index_bits), LOADS_AHEAD);
  write_missing(&row, k + team_thread(), layout.k, kTeamThreads);
  if (length == 0) return;
  const SamplePlan& sampling = plan_for(table, length, layout.n);
  bool samples = sampling.samples != 0 && length > k;
  const auto own_segment = [&] { return Segment(row.x, row.step.x, 0, length, row.index_bits); };
#else
  const u32 k = layout.k;
  const SamplePlan& sampling = params.sampling;
  bool samples = sampling.samples != 0;
#if READS_ITEMS
  const auto own_segment = [&] {
    return Segment(items + number * params.length, 1, 0, params.length, 0);
  };
#else
  // Slices start on whole cache lines.
  const auto start_of = [&](u32 slice) { return slice * params.slice_length / 128 * 128; };
  const i64 first = WRITES_ITEMS ? start_of(block_y()) : 0;
  const bool is_last = !WRITES_ITEMS || block_y() + 1 == gridDim.y;
  const i64 end = is_last ? params.length : start_of(block_y() + 1);
  const auto own_segment = [&] {
    return Segment(row.x, row.step.x, first, end - first, row.index_bits);
  };
#endif
  wait_for_earlier_kernels();
#endif
  let_later_kernels_start();

  Pool pool;
#pragma unroll 1
  for (;; samples = false) {
    // Made in each round, or what follows from it would be hoisted out of the loop and spilled.
    const Segment segment = own_segment();
    if (thread_id() == 0) shared.listed = 0, shared.reaching = 0;
    Item floor = 0;
    if (!samples) [[unlikely]]
      floor = exact_floor(segment, k, capacity - FILTER_LIST_SLACK);
#if LOADS_AHEAD
    const Preloaded preloaded = samples ? ahead.cut_to(segment) : Preloaded(segment);
    ahead = Preloaded(segment, false);
#else
    const Preloaded preloaded(segment);
#endif
    const Cell loose = segment.has_loose() ? segment.cell(segment.loose_place()) : 0;
    if (samples)
      floor = sampled_floor(segment, *REREAD(SamplePlan, &sampling), params.prefetched, preloaded,
                            shared);
    list_candidates(segment, preloaded, loose, floor, list, capacity, shared);
    pool = pool_lists(segment, floor, list, capacity, shared);
    if (pool.reaching >= k || !samples) [[likely]]
      break;
    wait_for_readers();
    team_barrier();
  }

  const u32 index_bits = READS_ITEMS ? 0 : row.index_bits;
  team_sort(pool, k, index_bits, pool.items + capacity, shared, [&](u32 rank, Item item) {
#if WRITES_ITEMS
    // The second launch counts on random order, so the best items must lie neither together nor at
    // the same places in every slice.
    const u32 phase = block_y() * block_y() * kGoldenRatio >> 16;
    items[(u64{number} * gridDim.y + block_y()) * k + (rank * params.scatter + phase) % k] = item;
#else
    write_item(&row, rank, item);
#endif
  });
  wait_for_readers();
}
