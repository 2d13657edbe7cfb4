// Adds the partial results of a split sum; see split_sum.hpp.
// Example options: -DELEMENT=fp16 -DEPILOGUE=2
#include "matmul/epilogue.h"
#include "matmul/split_sum_params.h"

#define SPLIT_SUM_PARAMETERS                                                                      \
  const WS_GLOBAL float *WS_RESTRICT partials, WS_GLOBAL Element *result, const SplitSumParams p, \
      EPILOGUE_PARAMETERS

typedef struct {
  i64 offset;
  u32 channel;
} Place;

WS_FUNCTION Place locate(const SplitSumParams* p, u32 index) {
  Place place = {0, 0};
  WS_UNROLL for (u32 d = 0; d < kSplitSumDims; ++d) {
    if (d >= p->rank) break;
    const u32 position = divmod(&index, p->dims[d].size);
    place.offset += position * p->dims[d].result_stride;
    place.channel += position * p->dims[d].channel_step;
  }
  return place;
}

WS_FUNCTION u32 splits_of(const SplitSumParams* p, u32 index) {
  return divmod(&index, p->period) < p->head_elements ? p->head_splits : p->splits;
}

// Adds every step-th split, from `split` on. Loads go out in batches, to hide their latency.
WS_FUNCTION void add_splits(const SplitSumParams* p, const WS_GLOBAL float* from, u32 split,
                            u32 step, u32 splits, float* sums, int width) {
  for (; split < splits; split += 4 * step) {
    float parts[4][4];
    WS_UNROLL for (int i = 0; i < 4; ++i) {
      WS_UNROLL for (int j = 0; j < width; ++j) parts[i][j] = 0.0f;
      const u32 mine = split + i * step;
      if (mine < splits) load_floats(from + (u64)mine * p->elements, parts[i], width);
    }
    WS_UNROLL for (int j = 0; j < width; ++j) {
      sums[j] += (parts[0][j] + parts[1][j]) + (parts[2][j] + parts[3][j]);
    }
  }
}

// Walks the partial results in their own order, `width` elements to a thread.
WS_FUNCTION void sum_in_order(const WS_GLOBAL float* partials, WS_GLOBAL Element* result,
                              const SplitSumParams* p, Epilogue epilogue, WS_SHARED float* scratch,
                              int width) {
  const u32 thread = thread_id();
  const u32 columns = 1u << p->column_bits;
  const u32 rows = kSplitSumThreads >> p->column_bits;
  const u32 index = (block_x() * columns + (thread & (columns - 1))) * width;
  const bool inside = index < p->elements;
  const Place place = locate(p, inside ? index : 0);
  const u32 splits = inside ? splits_of(p, index) : 0;
  float sums[4] = {0.0f, 0.0f, 0.0f, 0.0f};
  wait_for_earlier_kernels();
  add_splits(p, partials + index, thread >> p->column_bits, rows, splits, sums, width);

  // One row needs no barrier, but PoCL miscompiles one that stands under a condition.
  WS_UNROLL for (int j = 0; j < width; ++j) scratch[j * kSplitSumThreads + thread] = sums[j];
  block_barrier();
  if (thread >= columns || !inside) return;
  for (u32 row = 1; row < rows; ++row) {
    WS_UNROLL for (int j = 0; j < width; ++j) {
      sums[j] += scratch[j * kSplitSumThreads + row * columns + thread];
    }
  }
  if (width == 1 || p->stores_vector) {
    finish_vector(epilogue, result, place.offset, place.channel, p->dims[0].channel_step, sums,
                  width);
    return;
  }
  WS_UNROLL for (int j = 0; j < width; ++j) {
    const Place own = j == 0 ? place : locate(p, index + j);
    finish_element(epilogue, result, own.offset, own.channel, sums[j]);
  }
}

WS_KERNEL(kSplitSumThreads, 2) split_sum_scalar(SPLIT_SUM_PARAMETERS) {
  WS_SHARED_ARRAY float scratch[kSplitSumThreads];
  sum_in_order(partials, result, &p, EPILOGUE_OF_KERNEL, scratch, 1);
}

WS_KERNEL(kSplitSumThreads, 2) split_sum_vector(SPLIT_SUM_PARAMETERS) {
  WS_SHARED_ARRAY float scratch[4 * kSplitSumThreads];
  sum_in_order(partials, result, &p, EPILOGUE_OF_KERNEL, scratch, 4);
}

// Transposes a tile in shared memory, so that both the reads and the writes are coalesced.
WS_KERNEL(kSplitSumThreads, 2) split_sum_transposed(SPLIT_SUM_PARAMETERS) {
  enum { kEach = kSplitSumTile / kSplitSumThreads };
  WS_SHARED_ARRAY float tile[2 * kSplitSumTile];
  u32 rest = block_x();
  u32 first[2];
  u32 source = 0;
  Place place = {0, 0};
  WS_UNROLL for (u32 d = 0; d < kSplitSumDims; ++d) {
    if (d >= 2 && d >= p.rank) break;
    u32 position = divmod(&rest, p.dims[d].size);
    if (d < 2) position = first[d] = position * p.tile[d].value;
    source += position * p.dims[d].partial_stride;
    place.offset += position * p.dims[d].result_stride;
    place.channel += position * p.dims[d].channel_step;
  }
  const u32 reads = min(p.tile[0].value, p.extent[0] - first[0]);
  const u32 writes = min(p.tile[1].value, p.extent[1] - first[1]);
  const u32 pitch = p.tile[0].value | 1;  // Odd, so that a column meets every bank.

  float sums[kEach];
  u32 from[kEach], slot[kEach], splits[kEach], most_splits = 0;
  WS_UNROLL for (int i = 0; i < kEach; ++i) {
    u32 b = thread_id() + i * kSplitSumThreads;
    const u32 a = divmod(&b, p.tile[0]);
    from[i] = source + a + b * p.dims[1].partial_stride;
    splits[i] = a < reads && b < writes ? splits_of(&p, from[i]) : 0;
    most_splits = max(most_splits, splits[i]);
    slot[i] = b * pitch + a;
    sums[i] = 0.0f;
  }
  wait_for_earlier_kernels();
  _Pragma("unroll 2") for (u32 split = 0; split < most_splits; ++split) {
    WS_UNROLL for (int i = 0; i < kEach; ++i) {
      sums[i] += split < splits[i] ? partials[(u64)split * p.elements + from[i]] : 0.0f;
    }
  }
  WS_UNROLL for (int i = 0; i < kEach; ++i) tile[slot[i]] = sums[i];
  block_barrier();
  WS_UNROLL for (int i = 0; i < kEach; ++i) {
    u32 a = thread_id() + i * kSplitSumThreads;
    const u32 b = divmod(&a, p.tile[1]);
    if (a >= reads || b >= writes) continue;
    finish_element(EPILOGUE_OF_KERNEL, result,
                   place.offset + a * p.dims[0].result_stride + b * p.dims[1].result_stride,
                   place.channel + a * p.dims[0].channel_step + b * p.dims[1].channel_step,
                   tile[b * pitch + a]);
  }
}
