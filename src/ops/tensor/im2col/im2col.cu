// im2col and col2im. A thread takes every tap of its places, so that the image is reached through
// the cache. The window's size is compiled in; neighbouring threads take neighbouring places or,
// with CHANNELS_FIRST, channels.
// clang-format off
// Example options: -DELEMENT=fp16 -DWIDE=0 -DTAPS_D=1 -DTAPS_H=3 -DTAPS_W=3 -DVECTOR=4
//   -DCHANNELS_FIRST=0
// clang-format on
#include "kernel/element.h"
#include "ops/tensor/index.h"

#define TAPS ((Index)TAPS_D * TAPS_H * TAPS_W)
#if TAPS_D <= 7 && TAPS_H <= 7 && TAPS_W <= 7 && TAPS_D * TAPS_H * TAPS_W <= 49
#define FOR_TAPS(tap, count) WS_UNROLL for (u32 tap = 0; (tap) < (count); ++(tap))
#else
#define FOR_TAPS(tap, count) for (u32 tap = 0; (tap) < (count); ++(tap))
#endif

typedef struct {
  Index place, channel;
  Index image;   // The offsets of its channel,
  Index matrix;  // and of that channel's first row.
} Share;

// For threads that each take `channels` adjacent ones.
WS_FUNCTION Share share_of(const Im2colParams* p, Index index, int channels) {
  Share share;
  if (CHANNELS_FIRST) share.channel = take_digit(&index, p->channel_sets) * channels;
  share.place = take_digit(&index, p->places);
  if (!CHANNELS_FIRST) share.channel = take_digit(&index, p->channel_sets) * channels;
  share.image = index * (Index)p->image_strides[0] + share.channel * (Index)p->image_strides[1];
  share.matrix =
      index * (Index)p->matrix_strides[0] + share.channel * TAPS * (Index)p->matrix_strides[1];
  return share;
}

// Keeps the elements' bits.
WS_FUNCTION void store_run(WS_GLOBAL Element* to, const Element* run) {
#if VECTOR == 1
  *to = run[0];
#elif ELEMENT_IS_FP32
  store_floats(to, run, VECTOR);
#else
  float words[VECTOR / 2];
  WS_UNROLL for (int i = 0; i < VECTOR; i += 2) words[i / 2] =
      bits_float(run[i] | (u32)run[i + 1] << 16);
  store_floats((WS_GLOBAL float*)to, words, VECTOR / 2);
#endif
}

// A place is VECTOR adjacent columns.
WS_KERNEL(kTensorThreads, 2)
im2col(const WS_GLOBAL Element* WS_RESTRICT image, WS_GLOBAL Element* WS_RESTRICT matrix,
       const Im2colParams p) {
  const Index index = block_index() * kTensorThreads + thread_id();
  if (index >= p.count) return;
  const Share share = share_of(&p, index, 1);
  // Coordinates wrap around in the padding before the image, so one comparison finds both edges.
  u32 corners[VECTOR][3];
  Index origins[VECTOR];
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
    Index column = share.place * VECTOR + i;
    origins[i] = share.image;
    WS_UNROLL for (int axis = 2; axis >= 0; --axis) {
      const u32 position = (u32)(axis == 0 ? column : take_digit(&column, p.axes[axis].out));
      corners[i][axis] = position * p.axes[axis].stride.value - p.axes[axis].pad;
      origins[i] += (Index)(i32)corners[i][axis] * (Index)p.axes[axis].image_stride;
    }
  }
  Index to = share.matrix + share.place * VECTOR * (Index)p.matrix_strides[2];
  wait_for_earlier_kernels();
  let_later_kernels_start();

  FOR_TAPS(d, TAPS_D) FOR_TAPS(h, TAPS_H) FOR_TAPS(w, TAPS_W) {
    const u32 steps[3] = {d * p.axes[0].dilation, h * p.axes[1].dilation, w * p.axes[2].dilation};
    const Index shift = steps[0] * (Index)p.axes[0].image_stride +
                        steps[1] * (Index)p.axes[1].image_stride +
                        steps[2] * (Index)p.axes[2].image_stride;
    Element run[VECTOR];
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      bool inside = true;
      WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
        inside &= corners[i][axis] + steps[axis] < (u32)p.axes[axis].in.value;
      }
      run[i] = inside ? image[origins[i] + shift] : (Element)0;
    }
    store_run(matrix + to, run);
    to += (Index)p.matrix_strides[1];
  }
}

// The window that has this tap at this padded coordinate; past the last if none has.
WS_FUNCTION u32 window_of(const PatchAxis* axis, u32 coordinate, u32 tap) {
  u32 start = coordinate - tap * axis->dilation;
  const bool is_after_first = (i32)start >= 0;
  const bool fits = divmod(&start, axis->stride) == 0;
  return is_after_first & fits ? start : ~0u;
}

// A place is one pixel, whose terms are added in the order of the rows. Finding those costs more
// than loading them, so a thread does it for several channels.
WS_KERNEL(kTensorThreads, 2)
col2im(WS_GLOBAL Element* WS_RESTRICT image, const WS_GLOBAL Element* WS_RESTRICT matrix,
       const Im2colParams p) {
  const Index index = block_index() * kTensorThreads + thread_id();
  if (index >= p.count) return;
  Share share = share_of(&p, index, kCol2imChannels);
  u32 padded[3];
  WS_UNROLL for (int axis = 2; axis >= 0; --axis) {
    const u32 position = (u32)(axis == 0 ? share.place : take_digit(&share.place, p.axes[axis].in));
    padded[axis] = position + p.axes[axis].pad;
    share.image += position * (Index)p.axes[axis].image_stride;
  }
  const u32 depth = (u32)p.axes[0].out.value, height = (u32)p.axes[1].out.value,
            width = (u32)p.axes[2].out.value;
  const u32 channels = (u32)min(p.channels - share.channel, (u64)kCol2imChannels);
  const Index channel_stride = TAPS * (Index)p.matrix_strides[1];
  float sums[kCol2imChannels] = {0.0f};
  wait_for_earlier_kernels();
  let_later_kernels_start();

  FOR_TAPS(d, TAPS_D) FOR_TAPS(h, TAPS_H) {
    const u32 z = window_of(&p.axes[0], padded[0], d), y = window_of(&p.axes[1], padded[1], h);
    const Index line = ((Index)z * height + y) * width;
    FOR_TAPS(w, TAPS_W) {
      const u32 x = window_of(&p.axes[2], padded[2], w);
      const bool inside = (z < depth) & (y < height) & (x < width);
      const Index offset = share.matrix + (line + x) * (Index)p.matrix_strides[2];
      WS_UNROLL for (u32 i = 0; i < kCol2imChannels; ++i) {
        const Index own = offset + min(i, channels - 1) * channel_stride;
        sums[i] += element_to_float(inside ? matrix[own] : (Element)0);
      }
      share.matrix += (Index)p.matrix_strides[1];
    }
  }
  WS_UNROLL for (u32 i = 0; i < kCol2imChannels; ++i) {
    if (i < channels) store_element(image + (share.image + i * (Index)p.image_strides[1]), sums[i]);
  }
}
