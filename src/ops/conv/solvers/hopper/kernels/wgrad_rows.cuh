// The rows of a weight gradient whose tiles are (tap, channel) by filters, and x's boxes for them.
#pragma once

#include "matmul/wgmma/store.cuh"
#include "ops/conv/solvers/hopper/kernels/pixel.cuh"

// A row's channel within its group, and its tap along each axis.
struct Row {
  u32 channel;
  u32 tap[3];

  __device__ Row(const WgradParams& p, u32 row) {
    channel = divmod(&row, p.tap_rows);
    tap[2] = divmod(&row, p.taps[2]);
    tap[1] = divmod(&row, p.taps[1]);
    tap[0] = row;
  }
};

// Within one filter.
WS_FUNCTION i64 offset_of_row(const WgradParams& p, u32 row) {
  Row place(p, row);
  if (place.channel >= p.moved_from) {
    if (place.channel < p.moved_from + p.moved_by) return kNoRow;
    place.channel -= p.moved_by;
  }
  i64 offset = place.channel * p.result.channel_stride;
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) offset += place.tap[axis] * p.tap_strides[axis];
  return row < p.rows && place.channel < p.channels ? offset : kNoRow;
}

// Rows past the last read the first again: an offset must lie within the window.
WS_FUNCTION Row row_to_load(const WgradParams& p, u32 row) {
  Row place(p, row < p.rows ? row : 0);
  if (place.channel >= p.moved_from) place.channel -= p.moved_by;
  return place;
}

// The windows of one step's pixels, of x with its channels last.
struct StepWindows {
  const WgradParams& p;
  u32 image;
  i32 base[3] = {0, 0, 0};

  __device__ StepWindows(const WgradParams& p, u32 step) : p(p), image(step * kStepK) {
    WS_UNROLL for (int axis = 2; axis >= 3 - kSpatial; --axis) {
      base[axis] = p.lower[axis] + divmod(&image, p.out[axis]) * p.stride[axis];
    }
  }

  // The box that starts at `row`, `skipped` channels on.
  template <class AnyFeed>
  __device__ void load(const AnyFeed& feed, u32 offset, const TensorMap& map, const Row& row,
                       u32 skipped) const {
    i32 offsets[3];
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) offsets[axis] = row.tap[axis] * p.dilation[axis];
    feed.template im2col<kSpatial>(offset, map, skipped + row.channel, base, image, offsets);
  }
};
