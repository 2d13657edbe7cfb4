// Max pooling that keeps each maximum's place in its window. A thread has VECTOR channels of the
// result. The grid's strides for y are, backward, those of the indices; forward, dy's are.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DMAXIMUM=1 -DVECTOR=8
// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DMAXIMUM=1 -DVECTOR=1
#include "ops/nn/common/indices.h"
#include "ops/nn/pooling/windows.h"

WS_FUNCTION u32 place_in_window(const PoolingParams* p, Place out, Place in) {
  const i32 outs[3] = {out.d, out.h, out.w}, ins[3] = {in.d, in.h, in.w};
  i32 place = 0;
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    const PoolingAxis axis = p->axes[i];
    place = place * axis.window + ins[i] + axis.padding - outs[i] * (i32)axis.stride.value;
  }
  return (u32)place;
}

#if BACKWARD

WS_KERNEL(kLayerThreads, 4)
indexed_pooling(const WS_GLOBAL Element* WS_RESTRICT dy, WS_GLOBAL Element* WS_RESTRICT dx,
                const WS_GLOBAL u8* WS_RESTRICT indices, const PoolingParams p) {
  if (thread_number() >= (Index)p.grid.count) return;
  Place in = place_in(&p.grid, thread_number());
  in.c *= VECTOR;
  float sums[VECTOR] = {0.0f};
  const Box outputs = outputs_covering(&p, in);
  Place out = in;
  FOR_EACH_PIXEL(out, outputs) {
    float values[VECTOR];
    load_elements(dy + offset_in(&p.grid, kOfDy, out), values, VECTOR);
    const Indices chosen = load_indices(indices + offset_in(&p.grid, kOfY, out));
    const u32 own = place_in_window(&p, out, in);
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      if (has_index(chosen, i, own)) sums[i] += values[i];
    }
  }
  store_elements(dx + offset_in(&p.grid, kOfDx, in), sums, VECTOR);
}

#else

WS_KERNEL(kLayerThreads, 4)
indexed_pooling(const WS_GLOBAL Element* WS_RESTRICT x, WS_GLOBAL Element* WS_RESTRICT y,
                WS_GLOBAL u8* WS_RESTRICT indices, const PoolingParams p) {
  if (thread_number() >= (Index)p.grid.count) return;
  Place out = place_in(&p.grid, thread_number());
  out.c *= VECTOR;
  const Box window = window_of(&p, out);
  Place in = {out.n, out.c, window.begin[0], window.begin[1], window.begin[2]};
  float largest[VECTOR];
  u32 places[VECTOR];
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
    largest[i] = MINUS_INFINITY, places[i] = place_in_window(&p, out, in);
  }
  FOR_EACH_PIXEL(in, window) {
    float values[VECTOR];
    load_elements(x + offset_in(&p.grid, kOfX, in), values, VECTOR);
    const u32 own = place_in_window(&p, out, in);
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      if (!(values[i] <= largest[i]) && largest[i] == largest[i]) {
        largest[i] = values[i], places[i] = own;
      }
    }
  }
  store_elements(y + offset_in(&p.grid, kOfY, out), largest, VECTOR);
  store_indices(indices + offset_in(&p.grid, kOfDy, out), places);
}

#endif
