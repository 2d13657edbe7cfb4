// dscale and dbias of a layer or RMS norm, straight from x and dy: a block takes a few parameters,
// down all the groups. They need no group's sums, so these blocks run beside those that find dx.
// That spares a small problem a second launch, and one with few long groups its partial sums.
#pragma once

#include "ops/nn/norm/kernels/formulas.h"
#include "ops/nn/norm/kernels/thread_sums.cuh"

// Between the rows of the scratch space: the sums of adjacent parameters lie in different banks.
constexpr int kSumsPitch = kLayerThreads + 2;

// `scratch` has 2 * VECTOR rows.
WS_FUNCTION void sum_parameter_columns(const Norm& norm, const RowParams& p, float* scratch) {
  constexpr u32 kAtOnce = 4;
  const u32 width = p.column_peers.step, rows = p.column_peers.size;
  const u32 member = block_x() * width + (thread_id() & (width - 1));
  const u32 end = member < p.members ? static_cast<u32>(p.groups.count) : 0;
  float scales[VECTOR], biases[VECTOR];
  WS_UNROLL for (u32 i = 0; i < VECTOR; ++i) {
    const bool recomputes = ACTIVATION != kActivationIdentity && end > 0;
    scales[i] = recomputes ? scale_at(&norm, member * VECTOR + i) : 1.0f;
    biases[i] = recomputes ? bias_at(&norm, member * VECTOR + i) : 0.0f;
  }

  float sums[2 * VECTOR] = {};
  _Pragma("unroll 1") for (u32 first = thread_id() / width; first < end; first += kAtOnce * rows) {
    // From the last group down, as the other blocks go. A load past the end repeats the first.
    Inputs inputs[kAtOnce];
    Statistics statistics[kAtOnce];
    WS_UNROLL for (u32 r = 0; r < kAtOnce; ++r) {
      const u32 place = first + r * rows;
      Offsets at = offsets_at(&p.groups, FLAT, end - 1 - (place < end ? place : first));
      statistics[r] = given_statistics(&norm, at.of[kParameter]);
      WS_UNROLL for (int t = 0; t < kParameter; ++t) {
        at.of[t] += static_cast<Offset>(member) * static_cast<Offset>(p.member_strides[t]);
      }
      inputs[r] = load_inputs(&norm, at, 1, false);
    }
    WS_UNROLL for (u32 r = 0; r < kAtOnce; ++r) {
      if (first + r * rows >= end) continue;
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        const Coefficients k = coefficients_of(statistics[r], scales[i], biases[i]);
        const float gradient = incoming_gradient(&norm, &inputs[r], i, k);
        sums[2 * i] += gradient;
        sums[2 * i + 1] = multiply_add(gradient * centred(&inputs[r], i, k),
                                       statistics[r].inverse_std, sums[2 * i + 1]);
      }
    }
  }

  // Each warp's sums, and then a thread for each parameter.
  sum_in_warp(sums, p.column_peers);
  WS_UNROLL for (int i = 0; i < 2 * VECTOR; ++i) scratch[i * kSumsPitch + thread_id()] = sums[i];
  block_barrier();
  const u32 first = block_x() * width * VECTOR;
  const u32 count = min(first + width * VECTOR, p.members * VECTOR);
  for (u32 own = thread_id(); first + own < count; own += kLayerThreads) {
    const float* terms = scratch + 2 * (own % VECTOR) * kSumsPitch;
    Total total = make_total(0.0f, 0.0f, 0.0f);
    for (u32 peer = own / VECTOR; peer < kLayerThreads; peer += max(width, kWarpSize)) {
      total = merged(total, make_total(terms[peer], terms[kSumsPitch + peer], 0.0f));
    }
    save_parameter_gradients(&norm, first + own, total);
  }
}
