// The small kernels that follow one which left its totals in parts.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=1
// -DACTIVATION=0 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1
#include "ops/nn/norm/kernels/totals.h"

WS_KERNEL(kLayerThreads, 4)
norm_merge_parts(const WS_GLOBAL float* parts, WS_GLOBAL float* whole, const TotalsLayout layout) {
  WS_SHARED_ARRAY Total scratch[kLayerThreads];
  const u32 teams = layout.teams, at = block_x() * teams + (thread_id() & (teams - 1));
  const u32 count = at < channels_in_part(&layout) ? layout.parts : 0;
  let_later_kernels_start();
  wait_for_earlier_kernels();
  Total own = make_total(0.0f, 0.0f, 0.0f);
  const u32 lanes = kLayerThreads / teams;
  for (u32 first = thread_id() / teams; first < count; first += kTotalsAtOnce * lanes) {
    Total terms[kTotalsAtOnce];
    WS_UNROLL for (u32 i = 0; i < kTotalsAtOnce; ++i) terms[i] =
        load_total(parts, &layout, min(first + i * lanes, count - 1), at);
    WS_UNROLL for (u32 i = 0; i < kTotalsAtOnce; ++i) {
      if (first + i * lanes < count) own = merged(own, terms[i]);
    }
  }
  own = merged_in_team(own, teams, layout.parts, scratch);
  if (thread_id() < teams && count > 0) store_total(whole, &layout, 0, at, own);
}

#if BACKWARD
WS_KERNEL(kLayerThreads, 4) norm_parameter_gradients(NORM_PARAMETERS, const TotalsLayout layout) {
  WS_SHARED_ARRAY Total scratch[kLayerThreads];
  const Norm norm = NORM_OF_KERNEL;
  let_later_kernels_start();
  wait_for_earlier_kernels();
  sum_parameter_gradients(&norm, &layout, block_x(), scratch);
}
#endif
