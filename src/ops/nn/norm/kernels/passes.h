// A thread's two passes over its rows of a tile.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_PASSES_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_PASSES_H

#include "ops/nn/norm/kernels/tile.h"

WS_FUNCTION bool has_element(u32 elements, int i) {
  return (kIsRagged ? elements >> i & 1 : elements) != 0;
}

// Welford's method, a batch at a time: distances are from the mean so far, or at first from an
// element. `is_full` is a constant, which spares the usual batch its tests.
WS_FUNCTION void add_moments(const Batch* batch, const u32* elements, bool is_full, Total* own) {
  int added = 0;
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    WS_UNROLL for (int i = 0; i < VECTOR; i += kOwnColumns) added +=
        is_full || has_element(elements[k], i);
  }
  if (added == 0) return;
  const float count = own[0].count + (float)added, share = fast_reciprocal(count);
  const bool has_centre = kIsRagged || own[0].count > 0.0f;
  WS_UNROLL for (int c = 0; c < kOwnColumns; ++c) {
    const float mean = has_centre ? own[c].first : value_in(&batch->rows[0].x, c, X_IS_FP32);
    const float centre = finite_or_zero(mean);
    float sum = 0.0f, squares = 0.0f;
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      WS_UNROLL for (int i = c; i < VECTOR; i += kOwnColumns) {
        const float x = value_in(&batch->rows[k].x, i, X_IS_FP32);
        const float distance = is_full || has_element(elements[k], i) ? x - centre : 0.0f;
        sum += distance;
        squares = multiply_add(distance, distance, squares);
      }
    }
    const float shift = sum * share;
    own[c].first = mean + shift;
    own[c].second += multiply_add(-sum, shift, squares);
  }
  own[0].count = count;
}

WS_FUNCTION void add_sums(const Norm* norm, const Batch* batch, const u32* elements, bool is_full,
                          const Coefficients* k, Total* own) {
  WS_UNROLL for (int row = 0; row < HELD; ++row) {
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      if (!is_full && !has_element(elements[row], i)) continue;
      const int c = i * kColumnStep;
      const float g = incoming_gradient(norm, &batch->rows[row], i, k[c]);
      own[c].first += g;
      if (!SQUEEZE)
        own[c].second = multiply_add(g, centred(&batch->rows[row], i, k[c]), own[c].second);
    }
  }
}

// The totals of the thread's own columns, whose one count is own[0]'s.
WS_FUNCTION void start_totals(const Norm* norm, const Tile* tile, Total* own) {
  WS_UNROLL for (int c = 0; c < kOwnColumns; ++c) own[c] = make_total(0.0f, 0.0f, 0.0f);
  if (kIsRagged && !BACKWARD && tile->rows > 0) {
    own[0].first = load_number(norm->x, (Index)tile->base.of[kFirst], X_IS_FP32);
  }
}

WS_FUNCTION void summarize_batch(const Norm* norm, const TileParams* p, const Tile* tile,
                                 u32 number, const Coefficients* k, const Batch* batch,
                                 Total* own) {
  u32 elements[HELD];
  WS_UNROLL for (int i = 0; i < HELD; ++i) elements[i] = spot_of(p, tile, number, i).elements;
  if (!kIsRagged && elements[HELD - 1] != 0) {
    BACKWARD ? add_sums(norm, batch, elements, true, k, own)
             : add_moments(batch, elements, true, own);
  } else {
    BACKWARD ? add_sums(norm, batch, elements, false, k, own)
             : add_moments(batch, elements, false, own);
  }
}

WS_FUNCTION void finish_batch(const Norm* norm, const TileParams* p, const Tile* tile, u32 number,
                              const Coefficients* k, const Batch* batch) {
  WS_UNROLL for (int i = 0; i < HELD; ++i) {
    const Spot spot = spot_of(p, tile, number, i);
    if (spot.elements == 0) continue;
    finish_vector(norm, &batch->rows[i], spot.at, kIsRagged ? spot.elements : kWholeVector, k,
                  kColumnStep);
  }
}

// The first kBatchesAhead batches have been requested.
WS_FUNCTION void summarize_rows(const Norm* norm, const TileParams* p, const Tile* tile,
                                const Coefficients* k, Batch* batch, Total* own) {
  start_totals(norm, tile, own);
  _Pragma("unroll 1") for (u32 number = 0; number < tile->batches; ++number) {
    receive_batch(p, number, batch);
    summarize_batch(norm, p, tile, number, k, batch, own);
    if (RING || number + 1 < tile->batches)
      request_batch(norm, p, tile, number + kBatchesAhead, false, batch);
  }
}

// The last batch has been requested. Going up finds in L2 what the kernel before wrote last, and
// leaves there what the next one reads first.
WS_FUNCTION void finish_rows(const Norm* norm, const TileParams* p, const Tile* tile,
                             const Coefficients* k, Batch* batch) {
  _Pragma("unroll 1") for (u32 number = tile->batches - 1;; --number) {
    receive_batch(p, number, batch);
    finish_batch(norm, p, tile, number, k, batch);
    if (number == 0) break;
    request_batch(norm, p, tile, number - (RING ? p->slots.value : 1), true, batch);
  }
}

#endif
