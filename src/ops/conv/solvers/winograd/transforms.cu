// The transforms before and after Winograd's products, in portable C. A thread takes one tile or
// one filter plane.
// Example options: -DPOINTS_H=1 -DPOINTS_W=6 -DTAPS_H=1 -DTAPS_W=3 -DEPILOGUE=1
#define ELEMENT fp32
#include "matmul/epilogue.h"
#include "ops/conv/solvers/winograd/matrices.h"
#include "ops/conv/solvers/winograd/params.h"

// A tile's values are in the top left corner of a square of POINTS_H x POINTS_W.
enum {
  kOutputsH = POINTS_H - TAPS_H + 1,
  kOutputsW = POINTS_W - TAPS_W + 1,
  kPoints = POINTS_H * POINTS_W,
  kTaps = TAPS_H * TAPS_W,
  kBlocks = kPoints > 36 ? 5 : 6  // As many as leave a thread the registers for its tile.
};

// Along one axis, from positions to points or, with `back`, the transpose.
WS_FUNCTION void transform_axis(float* values, int which, bool back, bool along_width) {
  const int points = along_width ? POINTS_W : POINTS_H;
  const int stride = along_width ? 1 : POINTS_W;
  float matrix[kWinogradMaxPoints][kWinogradMaxPoints];
  WS_UNROLL for (int p = 0; p < kWinogradMaxPoints; ++p) {
    if (p < points) winograd_row(which, points, along_width ? TAPS_W : TAPS_H, p, matrix[p]);
  }
  float sums[kPoints];
  WS_UNROLL for (int at = 0; at < kPoints; ++at) {
    const int i = at / stride % points;
    sums[at] = -0.0f;  // Adding to this changes nothing, so the first addition folds away.
    WS_UNROLL for (int j = 0; j < kWinogradMaxPoints; ++j) {
      const float factor = j >= points ? 0.0f : back ? matrix[j][i] : matrix[i][j];
      if (factor != 0.0f) sums[at] = multiply_add(factor, values[at + (j - i) * stride], sums[at]);
    }
  }
  WS_UNROLL for (int at = 0; at < kPoints; ++at) values[at] = sums[at];
}

WS_FUNCTION void transform(float* values, int which, bool back) {
  transform_axis(values, which, back, true);
  transform_axis(values, which, back, false);
}

WS_FUNCTION void clear(float* values) {
  WS_UNROLL for (int p = 0; p < kPoints; ++p) values[p] = 0.0f;
}

WS_FUNCTION void store_points(const float* values, WS_GLOBAL float* to, u32 point_stride) {
  WS_UNROLL for (int p = 0; p < kPoints; ++p) to[p * point_stride] = values[p];
}

typedef struct {
  bool used;
  u32 channel;
  i32 plane;
  i32 start[2];
} ImageTile;

WS_FUNCTION ImageTile image_tile(const WinogradImage* image, u32 index) {
  ImageTile tile;
  u32 rest = divmod(&index, image->row_length);
  tile.used = rest < image->row_tiles;
  WS_UNROLL for (int axis = 1; axis >= 0; --axis) {
    u32 along = divmod(&rest, image->tiles[axis]);
    const u32 phase = divmod(&along, image->phases[axis]);
    tile.start[axis] =
        phase + along * (axis ? kOutputsW : kOutputsH) * image->dilation[axis] - image->pad[axis];
  }
  rest += divmod(&index, image->rows);
  tile.channel = index;
  tile.plane = divmod(&rest, image->depth) * image->depth_stride + index * image->channel_stride;
  tile.plane += rest * image->image_stride;
  return tile;
}

// Negative outside the image.
WS_FUNCTION i32 offset_in(const WinogradImage* image, const ImageTile* tile, int h, int w) {
  const u32 y = tile->start[0] + h * image->dilation[0];
  const u32 x = tile->start[1] + w * image->dilation[1];
  const bool inside = tile->used && y < image->extent[0] && x < image->extent[1];
  return inside ? (i32)(tile->plane + y * image->stride[0] + x * image->stride[1]) : -1;
}

WS_FUNCTION void image_to_points(const WS_GLOBAL float* from, WS_GLOBAL float* to,
                                 const WinogradImage* image, u32 index, int which) {
  if (index >= image->count) return;
  const ImageTile tile = image_tile(image, index);
  float values[kPoints];
  clear(values);
  wait_for_earlier_kernels();
  WS_UNROLL for (int p = 0; p < kPoints; ++p) {
    const int h = p / POINTS_W, w = p % POINTS_W;
    if (which == kWinogradOutput && (h >= kOutputsH || w >= kOutputsW)) continue;
    const i32 offset = offset_in(image, &tile, h, w);
    if (offset >= 0) values[p] = from[offset];
  }
  transform(values, which, false);
  store_points(values, to + index, image->count);
}

typedef struct {
  i32 offset;
  u32 transformed;
} FilterPlane;

WS_FUNCTION FilterPlane filter_plane(const WinogradFilter* filter, u32 index) {
  FilterPlane plane = {filter->origin, 0};
  WS_UNROLL for (int d = 0; d < 4; ++d) {
    const u32 digit = d < 3 ? divmod(&index, filter->size[d]) : index;
    plane.offset += digit * filter->stride[d];
    plane.transformed += digit * filter->transformed_stride[d];
  }
  return plane;
}

WS_FUNCTION i32 tap_offset(const WinogradFilter* filter, int tap) {
  return tap / TAPS_W * filter->tap_stride[0] + tap % TAPS_W * filter->tap_stride[1];
}

WS_FUNCTION u32 thread_index(u32 first_block) {
  return (block_x() - first_block) * kWinogradThreads + thread_id();
}

// In these two, the blocks from `x_blocks` on take the second tensor.
WS_KERNEL(kWinogradThreads, kBlocks)
transform_image_and_filter(const WS_GLOBAL float* x, WS_GLOBAL float* x_points,
                           const WinogradImage image, u32 x_blocks, const WS_GLOBAL float* w,
                           WS_GLOBAL float* w_points, const WinogradFilter filter) {
  if (block_x() < x_blocks) {
    image_to_points(x, x_points, &image, thread_index(0), kWinogradInput);
    return;
  }
  if (thread_index(x_blocks) >= filter.count) return;
  const FilterPlane plane = filter_plane(&filter, thread_index(x_blocks));
  float values[kPoints];
  clear(values);
  wait_for_earlier_kernels();
  WS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
    values[tap / TAPS_W * POINTS_W + tap % TAPS_W] = w[plane.offset + tap_offset(&filter, tap)];
  }
  transform(values, kWinogradFilter, false);
  store_points(values, w_points + plane.transformed, filter.point_stride);
}

WS_KERNEL(kWinogradThreads, kBlocks)
transform_images(const WS_GLOBAL float* x, WS_GLOBAL float* x_points, const WinogradImage image,
                 u32 x_blocks, const WS_GLOBAL float* dy, WS_GLOBAL float* dy_points,
                 const WinogradImage gradient) {
  if (block_x() < x_blocks) {
    image_to_points(x, x_points, &image, thread_index(0), kWinogradInput);
  } else {
    image_to_points(dy, dy_points, &gradient, thread_index(x_blocks), kWinogradOutput);
  }
}

WS_KERNEL(kWinogradThreads, kBlocks)
finish_image(const WS_GLOBAL float* points, WS_GLOBAL float* result, const WinogradImage image,
             EPILOGUE_PARAMETERS) {
  const u32 index = thread_index(0);
  if (index >= image.count) return;
  const ImageTile tile = image_tile(&image, index);
  float values[kPoints];
  clear(values);
  wait_for_earlier_kernels();
  points += index;
  WS_UNROLL for (int p = 0; p < kPoints; ++p) values[p] += points[p * image.count];
  transform(values, kWinogradOutput, true);
  WS_UNROLL for (int h = 0; h < kOutputsH; ++h) {
    float* row = values + h * POINTS_W;
    if ((kOutputsW == 2 || kOutputsW == 4) && image.by_vector) {
      const i32 offset = offset_in(&image, &tile, h, 0);
      if (offset < 0) continue;
      finish_vector(EPILOGUE_OF_KERNEL, result, offset, tile.channel, 0, row, kOutputsW);
      continue;
    }
    WS_UNROLL for (int w = 0; w < kOutputsW; ++w) {
      const i32 offset = offset_in(&image, &tile, h, w);
      if (offset >= 0) finish_element(EPILOGUE_OF_KERNEL, result, offset, tile.channel, row[w]);
    }
  }
}

WS_KERNEL(kWinogradThreads, 3)
finish_filter(const WS_GLOBAL float* points, WS_GLOBAL float* result, const WinogradFilter filter,
              EPILOGUE_PARAMETERS) {
  // Through shared memory, neighbouring threads come to write neighbouring taps.
  WS_SHARED_ARRAY float taps[kWinogradThreads * kTaps];
  WS_SHARED_ARRAY i32 offsets[kWinogradThreads];
  const bool used = thread_index(0) < filter.count;
  const FilterPlane plane = filter_plane(&filter, used ? thread_index(0) : 0);
  float values[kPoints];
  clear(values);
  wait_for_earlier_kernels();
  for (u32 split = 0; split < filter.splits; ++split) {
    // A running offset: the strides' multiples would not fit in AMD's scalar registers.
    u64 at = (u64)split * kPoints * filter.count + plane.transformed;
    WS_UNROLL for (int p = 0; p < kPoints; ++p, at += filter.point_stride) values[p] += points[at];
  }
  transform(values, kWinogradFilter, true);
  offsets[thread_id()] = used ? plane.offset : -1;
  WS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
    taps[thread_id() * kTaps + tap] = values[tap / TAPS_W * POINTS_W + tap % TAPS_W];
  }
  block_barrier();
  WS_UNROLL for (int i = 0; i < kTaps; ++i) {
    const u32 slot = thread_id() + i * kWinogradThreads;
    if (offsets[slot / kTaps] < 0) break;
    finish_element(EPILOGUE_OF_KERNEL, result,
                   offsets[slot / kTaps] + tap_offset(&filter, slot % kTaps), 0, taps[slot]);
  }
}
