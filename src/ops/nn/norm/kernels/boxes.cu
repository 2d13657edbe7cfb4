// Any norm of any strides, an element at a time and with no workspace. A team of threads takes each
// box of elements that share statistics, or parameters.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=1 -DVECTOR=1
// -DACTIVATION=3 -DRESIDUAL=0 -DMASK=1 -DDRESIDUAL=1 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1
// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DX_IS_FP32=1 -DY_IS_FP32=1 -DVECTOR=1
// -DACTIVATION=3 -DRESIDUAL=1 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1
#include "kernel/scalar_registers.h"
#include "ops/nn/norm/kernels/totals.h"

typedef struct {
  u32 along[kWalkDims];
} Coordinates;

WS_FUNCTION Coordinates corner_of(const Boxes* boxes, Index box) {
  Coordinates at;
  WS_UNROLL for (int d = kWalkDims - 1; d >= 0; --d) {
    at.along[d] = peel_index(&box, boxes->counts[d]) * boxes->extents[d].value;
  }
  return at;
}

WS_FUNCTION Coordinates member_of(const Boxes* boxes, Coordinates at, Index member,
                                  bool channels_innermost) {
  boxes = REREAD(Boxes, boxes);
  if (channels_innermost) at.along[1] += peel_index(&member, boxes->extents[1]);
  WS_UNROLL for (int d = kWalkDims - 1; d > 1; --d) {
    at.along[d] += peel_index(&member, boxes->extents[d]);
  }
  if (!channels_innermost) at.along[1] += peel_index(&member, boxes->extents[1]);
  at.along[0] += (u32)member;
  return at;
}

WS_FUNCTION Index box_around(const Boxes* boxes, Coordinates at) {
  boxes = REREAD(Boxes, boxes);
  Index box = 0;
  WS_UNROLL for (int d = 0; d < kWalkDims; ++d) {
    box = box * boxes->counts[d].value + divide(at.along[d], boxes->extents[d]);
  }
  return box;
}

WS_FUNCTION Offsets offsets_of(const BoxParams* p, Coordinates at) {
  p = REREAD(BoxParams, p);
  Offsets offsets = {{0, 0, 0, 0}};
  WS_UNROLL for (int t = 0; t < kWalkTensors; ++t) {
    WS_UNROLL for (int d = 0; d < kWalkDims; ++d) {
      offsets.of[t] += (Offset)at.along[d] * (Offset)p->strides[t][d];
    }
  }
  return offsets;
}

// A thread's part of its team's box.
typedef struct {
  Index box, members;  // No members, past the last box.
  Coordinates corner;
  u32 lane, lanes;
  bool is_live;
} Share;

WS_FUNCTION Share share_of(const Boxes* boxes) {
  const Index box = (Index)block_x() * boxes->teams + (thread_id() & (boxes->teams - 1));
  const bool is_live = box < (Index)boxes->count;
  const Share share = {is_live ? box : 0,
                       is_live ? (Index)boxes->members : 0,
                       corner_of(boxes, is_live ? box : 0),
                       thread_id() / boxes->teams,
                       kLayerThreads / boxes->teams,
                       is_live};
  return share;
}

WS_FUNCTION Coefficients coefficients_at(const Norm* norm, const BoxParams* p,
                                         Statistics statistics, u32 image, Index parameter) {
  const u32 at =
      (p->totals.images.value > 1 ? image : 0) * p->totals.channels.value + (u32)parameter;
  return with_extras(
      norm, coefficients_of(statistics, scale_at(norm, parameter), bias_at(norm, parameter)),
      extras_at(norm, at, channels_in_part(&p->totals),
                (Index)image * p->totals.channels.value + parameter));
}

WS_FUNCTION Total total_of_element(const Norm* norm, Offsets at, Coefficients k) {
  const Inputs in = load_inputs(norm, at, 1, false);
  if (!BACKWARD) return make_total(value_in(&in.x, 0, X_IS_FP32), 0.0f, 1.0f);
  const float g = incoming_gradient(norm, &in, 0, k);
  return make_total(g, g * centred(&in, 0, k), 0.0f);
}

// In the backward pass, of g times the scale.
WS_FUNCTION Total total_of_share(const Norm* norm, const BoxParams* p, const Share* share,
                                 Statistics statistics) {
  const u32 channels = p->totals.group_channels.value;
  const bool is_given = p->totals.parts > 0;
  const Index terms = is_given && share->members > 0 ? channels : share->members;
  Total own = make_total(0.0f, 0.0f, 0.0f);
  for (Index term = share->lane; term < terms; term += share->lanes) {
    Index parameter = share->corner.along[1] + term;
    Total total;
    if (is_given) {
      total = load_total(norm->totals, &p->totals, 0, (u32)(share->box * channels + term));
    } else {
      const Coordinates at = member_of(&p->groups, share->corner, term, p->channels_innermost);
      parameter = box_around(&p->sharers, at);
      total = total_of_element(norm, offsets_of(p, at),
                               coefficients_at(norm, p, statistics, at.along[0], parameter));
    }
    own = merged(own, BACKWARD ? scaled(total, scale_at(norm, parameter)) : total);
  }
  return own;
}

WS_KERNEL(kLayerThreads, 2) norm_boxes(NORM_PARAMETERS, const BoxParams p) {
  WS_SHARED_ARRAY Total scratch[kLayerThreads];
  const Norm norm = NORM_OF_KERNEL;
  const Share share = share_of(&p.groups);

  Statistics statistics = {0.0f, 0.0f};
  if (!kFindsStatistics) statistics = given_statistics(&norm, share.box);
  Total total = make_total(0.0f, 0.0f, 0.0f);
  if (!FROZEN) total = total_of_share(&norm, &p, &share, statistics);
  scratch[thread_id()] = merged_in_team(total, p.groups.teams, kLayerThreads, scratch);
  block_barrier();
  total = scratch[thread_id() & (p.groups.teams - 1)];
  if (!share.is_live) return;

  if (kFindsStatistics) statistics = statistics_of(&norm, total);
  if (kFindsStatistics && share.lane == 0) {
    save_statistics(&norm, share.box, statistics);
    update_running_statistics(&norm, share.box, running_statistics(&norm, share.box, true), total);
  }
  const u32 channels = settings.writes_coefficients ? p.totals.group_channels.value : 0;
  for (u32 channel = share.lane; channel < channels; channel += share.lanes) {
    Coefficients k = coefficients_at(&norm, &p, statistics, share.corner.along[0],
                                     share.corner.along[1] + channel);
    if (BACKWARD) k = with_group_gradient(&norm, k, statistics.inverse_std, total);
    save_coefficients(&norm, (u32)share.box * channels + channel, channels_in_part(&p.totals), k);
  }
  for (Index member = share.lane; p.applies && member < share.members; member += share.lanes) {
    const Coordinates at = member_of(&p.groups, share.corner, member, p.channels_innermost);
    const Offsets offsets = offsets_of(&p, at);
    const Inputs in = load_inputs(&norm, offsets, 1, true);
    Coefficients k =
        coefficients_at(&norm, &p, statistics, at.along[0], box_around(&p.sharers, at));
    if (BACKWARD) k = with_group_gradient(&norm, k, statistics.inverse_std, total);
    finish_vector(&norm, &in, offsets, kWholeVector, &k, 0);
  }
}

#if BACKWARD

WS_KERNEL(kLayerThreads, 2) norm_box_gradients(NORM_PARAMETERS, const BoxParams p) {
  WS_SHARED_ARRAY Total scratch[kLayerThreads];
  const Norm norm = NORM_OF_KERNEL;
  const Share share = share_of(&p.sharers);
  Total own = make_total(0.0f, 0.0f, 0.0f);
  for (Index member = share.lane; member < share.members; member += share.lanes) {
    const Coordinates at = member_of(&p.sharers, share.corner, member, p.channels_innermost);
    const Statistics statistics = given_statistics(&norm, box_around(&p.groups, at));
    Total total = total_of_element(&norm, offsets_of(&p, at),
                                   coefficients_at(&norm, &p, statistics, at.along[0], share.box));
    total.second *= statistics.inverse_std;
    own = merged(own, total);
  }
  own = merged_in_team(own, p.sharers.teams, kLayerThreads, scratch);
  if (share.lane == 0 && share.is_live) save_parameter_gradients(&norm, share.box, own);
}

#if SQUEEZE
WS_KERNEL(kLayerThreads, 2) norm_box_squeeze(NORM_PARAMETERS, const BoxParams p) {
  WS_SHARED_ARRAY Total scratch[kLayerThreads];
  const Norm norm = NORM_OF_KERNEL;
  const Share share = share_of(&p.sharers);
  const u32 channel = share.corner.along[1];
  const Coefficients k = coefficients_at(&norm, &p, given_statistics(&norm, channel), 0, channel);
  Total own = make_total(0.0f, 0.0f, 0.0f);
  for (Index member = share.lane; member < share.members; member += share.lanes) {
    const Coordinates at = member_of(&p.sharers, share.corner, member, p.channels_innermost);
    own = merged(own, total_of_element(&norm, offsets_of(&p, at), k));
  }
  own = merged_in_team(own, p.sharers.teams, kLayerThreads, scratch);
  if (share.lane == 0 && share.is_live) save_squeezed(&norm, share.box, own);
}
#endif

#else

// A thread takes one byte of the mask. It follows a kernel that saved the statistics.
WS_KERNEL(kLayerThreads, 2) norm_box_mask(NORM_PARAMETERS, const BoxParams p) {
  const Norm norm = NORM_OF_KERNEL;
  const Index byte = thread_number(), count = (Index)p.whole.members;
  if (byte * 8 >= count) return;
  u32 bits = 0;
  for (u32 bit = 0; bit < 8 && byte * 8 + bit < count; ++bit) {
    const Coordinates at = member_of(&p.whole, corner_of(&p.whole, 0), byte * 8 + bit, true);
    const Index group = box_around(&p.groups, at);
    const Statistics statistics = given_statistics(&norm, group);
    const Inputs in = load_inputs(&norm, offsets_of(&p, at), 1, true);
    const float input =
        activation_input(&in, 0, coefficients_at(&norm, &p, statistics, at.along[0], at.along[1]));
    if (activation_passes(ACTIVATION, input, settings.activation)) bits |= 1u << bit;
  }
  mask[byte] = (u8)bits;
}

#endif
