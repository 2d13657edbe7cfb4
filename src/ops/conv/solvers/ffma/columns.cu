// im2col and col2im, in portable C.
// Example options: -DEPILOGUE=1
#define ELEMENT fp32
#include "matmul/epilogue.h"
#include "ops/conv/solvers/ffma/columns_params.h"

WS_KERNEL(kColumnsThreads, 8)
image_to_columns(const WS_GLOBAL float* x, WS_GLOBAL float* columns, const ColumnsParams p) {
  const u32 index = block_x() * kColumnsThreads + thread_id();
  if (index >= p.count) return;
  u32 rest = index, position[3], offset = 0;
  bool inside = true;
  WS_UNROLL for (int a = 2; a >= 0; --a) position[a] =
      peel(&rest, p.axes[a].out) * p.axes[a].stride.value;
  WS_UNROLL for (int a = 2; a >= 0; --a) {
    position[a] += peel(&rest, p.axes[a].taps) * p.axes[a].dilation - p.axes[a].pad;
    inside &= position[a] < p.axes[a].in.value;
    offset += position[a] * p.axes[a].x_stride;
  }
  offset += peel(&rest, p.channels) * p.x_channel_stride;
  offset += rest * p.x_image_stride;
  wait_for_earlier_kernels();
  columns[index] = inside ? x[offset] : 0.0f;
}

// The columns' entries for one input position along one axis.
typedef struct {
  u32 count, first, step;
} Entries;

WS_FUNCTION Entries entries_of(const ColumnsAxis* axis, u32 position) {
  Entries entries = {
      0, 0,
      axis->tap_step * axis->column_tap_stride - axis->output_step * axis->column_output_stride};
  u32 tap = 0;
  i32 reach = position + axis->pad;
  for (; tap < axis->taps.value && reach >= 0; ++tap, reach -= axis->dilation) {
    u32 output = reach;
    if (peel(&output, axis->stride) != 0 || output >= axis->out.value) continue;
    entries.first = tap * axis->column_tap_stride + output * axis->column_output_stride;
    for (; tap < axis->taps.value && (i32)output >= 0;
         tap += axis->tap_step, output -= axis->output_step) {
      ++entries.count;
    }
    break;
  }
  return entries;
}

// Each thread gathers one element of dx, so no sum needs an atomic.
WS_KERNEL(kColumnsThreads, 4)
columns_to_image(const WS_GLOBAL float* columns, WS_GLOBAL float* dx, const ColumnsParams p,
                 EPILOGUE_PARAMETERS) {
  u32 rest = block_x() * kColumnsThreads + thread_id();
  if (rest >= p.count) return;
  Entries along[3];
  u32 offset = 0, first = 0;
  WS_UNROLL for (int a = 2; a >= 0; --a) {
    const u32 position = peel(&rest, p.axes[a].in);
    offset += position * p.axes[a].x_stride;
    along[a] = entries_of(&p.axes[a], position);
    first += along[a].first;
  }
  first += rest * p.column_channel_stride;
  const u32 channel = peel(&rest, p.channels);
  offset += channel * p.x_channel_stride + rest * p.x_image_stride;

  wait_for_earlier_kernels();
  // Sixteen loads at a time, to hide their latency.
  float sum = 0;
  for (u32 d = 0; d < along[0].count; ++d) {
    for (u32 top = 0; top < along[1].count; top += 4) {
      for (u32 left = 0; left < along[2].count; left += 4) {
        float terms[16];
        WS_UNROLL for (u32 i = 0; i < 16; ++i) {
          const u32 h = top + i / 4, w = left + i % 4;
          const u32 at = first + d * along[0].step + h * along[1].step + w * along[2].step;
          terms[i] = h < along[1].count && w < along[2].count ? columns[at] : 0.0f;
        }
        // NOLINTNEXTLINE(modernize-loop-convert): this is C.
        WS_UNROLL for (int i = 0; i < 16; ++i) sum += terms[i];
      }
    }
  }
  finish_element(EPILOGUE_OF_KERNEL, dx, offset, channel, sum);
}
