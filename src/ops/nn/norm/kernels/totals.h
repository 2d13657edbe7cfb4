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
  Total own = make_total(0.0f, 0.0f, 0.0f);
  _Pragma("unroll 4") for (u32 entry = thread_id() / teams; entry < entries;
                           entry += kLayerThreads / teams) {
    u32 part = entry;
    const u32 at = divmod(&part, layout->images) * layout->channels.value + channel;
    Total total = load_total(norm->totals, layout, part, at);
    if (!layout->is_normalized) {
      total.second *= given_statistics(norm, divide(at, layout->group_channels)).inverse_std;
    }
    own = merged(own, total);
  }
  own = merged_in_team(own, teams, scratch);
  if (thread_id() < teams && entries > 0) save_parameter_gradients(norm, channel, own);
}

#endif
