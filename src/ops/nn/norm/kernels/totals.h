// Reading and writing a tensor of moments or sums (TotalsLayout).
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_TOTALS_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_TOTALS_H

#include "ops/nn/norm/kernels/formulas.h"

// Below, `at` counts channels over all images.

WS_FUNCTION u32 channels_in_part(const TotalsLayout* layout) {
  return layout->images.value * layout->channels.value;
}

WS_FUNCTION float count_in_part(const TotalsLayout* layout, u32 part) {
  const float left = layout->left_count - (float)part * layout->batch_count;
  return layout->least_count + clamped(left, 0.0f, layout->batch_count);
}

WS_FUNCTION Total load_total(const WS_GLOBAL float* totals, const TotalsLayout* layout, u32 part,
                             u32 at) {
  const u32 channels = channels_in_part(layout);
  const WS_GLOBAL float* from = totals + (u64)channels * (2 * part) + at;
  const float count = BACKWARD ? 1.0f : count_in_part(layout, part);
  return make_total(from[0], from[channels] * count, count);
}

WS_FUNCTION void store_total(WS_GLOBAL float* totals, const TotalsLayout* layout, u32 part, u32 at,
                             Total total) {
  const u32 channels = channels_in_part(layout);
  WS_GLOBAL float* to = totals + (u64)channels * (2 * part) + at;
  to[0] = total.first;
  to[channels] = BACKWARD ? total.second : total.second * fast_reciprocal(total.count);
}

WS_FUNCTION Total scaled(Total total, float factor) {
  return make_total(total.first * factor, total.second * factor, total.count);
}

// dscale and dbias of `layout->teams` channels: the sums over all images and parts.
WS_FUNCTION void sum_parameter_gradients(const Norm* norm, const TotalsLayout* layout, u32 block,
                                         WS_SHARED Total* scratch) {
  const u32 teams = layout->teams, channel = block * teams + (thread_id() & (teams - 1));
  const u32 entries = channel < layout->channels.value ? layout->parts * layout->images.value : 0;
  const u32 lanes = kLayerThreads / teams;
  Total own = make_total(0.0f, 0.0f, 0.0f);
  for (u32 first = thread_id() / teams; first < entries; first += kTotalsAtOnce * lanes) {
    Total terms[kTotalsAtOnce];
    float weights[kTotalsAtOnce];
    WS_UNROLL for (u32 i = 0; i < kTotalsAtOnce; ++i) {
      u32 part = min(first + i * lanes, entries - 1);
      const u32 at = divmod(&part, layout->images) * layout->channels.value + channel;
      terms[i] = load_total(norm->totals, layout, part, at);
      weights[i] = layout->is_normalized
                       ? 1.0f
                       : given_statistics(norm, divide(at, layout->group_channels)).inverse_std;
    }
    WS_UNROLL for (u32 i = 0; i < kTotalsAtOnce; ++i) {
      terms[i].second *= weights[i];
      if (first + i * lanes < entries) own = merged(own, terms[i]);
    }
  }
  own = merged_in_team(own, teams, layout->parts * layout->images.value, scratch);
  if (thread_id() < teams && entries > 0) save_parameter_gradients(norm, channel, own);
}

#endif
