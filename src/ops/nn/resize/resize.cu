// Resizing by the nearest input or linearly. A thread has RUN places of a row of the result, each
// of VECTOR channels. The backward pass gathers, so it needs no atomics and repeats bit for bit.
// Where channels are not adjacent, it takes PLANES of them, which share the work of finding terms.
// Bit i of AXES says that axis i of D, H and W changes its size.
// Example options: -DELEMENT=bf16 -DBACKWARD=0 -DLINEAR=1 -DAXES=6 -DVECTOR=8 -DRUN=2 -DALONG=1
// -DPLANES=1
// Example options: -DELEMENT=fp32 -DBACKWARD=1 -DLINEAR=0 -DAXES=7 -DVECTOR=1 -DRUN=1 -DALONG=1
// -DPLANES=3
#include "ops/nn/common/walk.h"
#include "ops/nn/resize/params.h"

#define CHANGES(axis) ((AXES >> (axis) & 1) != 0)
#define TAPS(axis) (LINEAR && CHANGES(axis) ? 2 : 1)

// The two inputs of an output along one axis, and the second's weight.
typedef struct {
  i32 inputs[2];
  float weight;
} Source;

WS_FUNCTION Source source_of(const ResizeParams* p, int axis, i32 out) {
  Source source = {{out, out}, 0.0f};
  if (!CHANGES(axis)) return source;
  const ResizeAxis a = p->axes[axis];
  const float place = larger(multiply_add(a.step, (float)out + a.centre, -a.centre), 0.0f);
  const i32 below = (i32)place, last = a.in - 1;
  source.inputs[0] = below < last ? below : last;
  source.inputs[1] = below < last ? below + 1 : last;
  source.weight = place - (float)below;
  return source;
}

WS_FUNCTION float weight_of(Source source, int axis, int tap) {
  if (TAPS(axis) == 1) return 1.0f;
  return tap == 0 ? 1.0f - source.weight : source.weight;
}

// Where each plane starts in the input, and its sums for one place.
typedef struct {
  const WS_GLOBAL Element* inputs[PLANES];
  float sums[PLANES][VECTOR];
} Planes;

WS_FUNCTION void add_weighted(Planes* planes, Offset offset, float weight) {
  WS_UNROLL for (int i = 0; i < PLANES; ++i) {
    float values[VECTOR];
    load_elements(planes->inputs[i] + offset, values, VECTOR);
    WS_UNROLL for (int v = 0; v < VECTOR; ++v) {
      planes->sums[i][v] = multiply_add(weight, values[v], planes->sums[i][v]);
    }
  }
}

#if BACKWARD

// The first output whose first input is `in` or a later one. Rounding may put the guess off by one.
WS_FUNCTION i32 first_output(const ResizeParams* p, int axis, i32 in) {
  const ResizeAxis a = p->axes[axis];
  if (!CHANGES(axis)) return in;
  if (in <= 0 || in >= a.in) return in <= 0 ? 0 : a.out;
  i32 out =
      (i32)smaller(((float)in + a.centre) * a.inverse_step + (0.999f - a.centre), (float)a.out);
  while (out > 0 && source_of(p, axis, out - 1).inputs[0] >= in) --out;
  while (out < a.out && source_of(p, axis, out).inputs[0] < in) ++out;
  return out;
}

WS_FUNCTION float share_of(const ResizeParams* p, int axis, i32 out, i32 in) {
  if (TAPS(axis) == 1) return 1.0f;
  const Source source = source_of(p, axis, out);
  if (source.inputs[0] == source.inputs[1]) return 1.0f;
  return weight_of(source, axis, source.inputs[1] == in);
}

WS_FUNCTION void find_result(Planes* planes, const ResizeParams* p, Place in) {
  const i32 ins[3] = {in.d, in.h, in.w};
  i32 begin[3], end[3];
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
    begin[axis] = first_output(p, axis, ins[axis] + 1 - TAPS(axis));
    end[axis] = first_output(p, axis, ins[axis] + 1);
  }
  Place out = {0, 0, 0, 0, 0};
  for (out.d = begin[0]; out.d < end[0]; ++out.d) {
    for (out.h = begin[1]; out.h < end[1]; ++out.h) {
      const float share = share_of(p, 0, out.d, in.d) * share_of(p, 1, out.h, in.h);
      const Offset row = offset_in(&p->grid, kOfDy, out);
#pragma unroll 2
      for (i32 w = begin[2]; w < end[2]; ++w) {
        add_weighted(planes, row + w * (Offset)p->grid.strides[kOfDy][4],
                     share * share_of(p, 2, w, in.w));
      }
    }
  }
}

#else

WS_FUNCTION void find_result(Planes* planes, const ResizeParams* p, Place out) {
  const Source d = source_of(p, 0, out.d), h = source_of(p, 1, out.h), w = source_of(p, 2, out.w);
  WS_UNROLL for (int tap = 0; tap < TAPS(0) * TAPS(1) * TAPS(2); ++tap) {
    const int i = tap / (TAPS(1) * TAPS(2)), j = tap / TAPS(2) % TAPS(1), k = tap % TAPS(2);
    const Place in = {0, 0, d.inputs[i], h.inputs[j], w.inputs[k]};
    add_weighted(planes, offset_in(&p->grid, kOfX, in),
                 weight_of(d, 0, i) * weight_of(h, 1, j) * weight_of(w, 2, k));
  }
}

#endif

WS_KERNEL(kLayerThreads, 4)
resize(const WS_GLOBAL Element* WS_RESTRICT input, WS_GLOBAL Element* WS_RESTRICT result,
       const ResizeParams p) {
  if (thread_number() >= (Index)p.grid.count) return;
  const int tensor = BACKWARD ? kOfDx : kOfY;
  const i32 width = BACKWARD ? p.axes[2].in : p.axes[2].out;
  Place first = place_in(&p.grid, thread_number());
  first.c *= VECTOR * PLANES, first.w *= RUN;
  Planes planes;
  WS_UNROLL for (int i = 0; i < PLANES; ++i) {
    const i32 channel = first.c + i;
    const Place start = {first.n, channel < p.channels ? channel : first.c, 0, 0, 0};
    planes.inputs[i] = input + offset_in(&p.grid, BACKWARD ? kOfDy : kOfX, start);
  }
  float rows[PLANES][RUN][VECTOR];
  WS_UNROLL for (int j = 0; j < RUN; ++j) {
    WS_UNROLL for (int i = 0; i < PLANES * VECTOR; ++i) {
      planes.sums[i / VECTOR][i % VECTOR] = BACKWARD ? 0.0f : -0.0f;  // A copied -0 stays so.
    }
    Place at = first;
    at.w = first.w + j < width ? first.w + j : width - 1;
    find_result(&planes, &p, at);
    WS_UNROLL for (int i = 0; i < PLANES * VECTOR; ++i) {
      rows[i / VECTOR][j][i % VECTOR] = planes.sums[i / VECTOR][i % VECTOR];
    }
  }
  WS_UNROLL for (int i = 0; i < PLANES; ++i, ++first.c) {
    const Line row = {offset_in(&p.grid, tensor, first), (Offset)p.grid.strides[tensor][4],
                      (u32)first.w, first.c < p.channels ? (u32)width : 0, ALONG};
    store_line(result, row, RUN, rows[i]);
  }
}
