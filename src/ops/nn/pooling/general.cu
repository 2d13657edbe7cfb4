// Any window. A thread for each VECTOR channels of the result.
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DMAXIMUM=1 -DVECTOR=8
// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DMAXIMUM=0 -DVECTOR=1
#include "ops/nn/pooling/windows.h"

#if BACKWARD

WS_KERNEL(kLayerThreads, 2)
pooling(const WS_GLOBAL Element* x, const WS_GLOBAL Element* y, const WS_GLOBAL Element* dy,
        WS_GLOBAL Element* dx, const PoolingParams p) {
  const Index index = thread_number();
  if (index >= (Index)p.grid.count) return;
  Place in = place_in(&p.grid, index);
  in.c *= VECTOR;
  write_gradient(x, y, dy, dx, &p, in);
}

#else

WS_KERNEL(kLayerThreads, 2)
pooling(const WS_GLOBAL Element* x, WS_GLOBAL Element* y, const PoolingParams p) {
  const Index index = thread_number();
  if (index >= (Index)p.grid.count) return;
  Place out = place_in(&p.grid, index);
  out.c *= VECTOR;
  float results[VECTOR];
  // NOLINTNEXTLINE(modernize-loop-convert): OpenCL C has no such loop.
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) results[i] = MAXIMUM ? MINUS_INFINITY : 0.0f;
  const Box window = window_of(&p, out);
  Place in = out;
  FOR_EACH_PIXEL(in, window) {
    float values[VECTOR];
    load_elements(x + offset_in(&p.grid, kOfX, in), values, VECTOR);
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      results[i] = MAXIMUM ? larger(results[i], values[i]) : results[i] + values[i];
    }
  }
  const float share = MAXIMUM ? 1.0f : share_of_each(&p, out);
  // NOLINTNEXTLINE(modernize-loop-convert): OpenCL C has no such loop.
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) results[i] *= share;
  store_elements(y + offset_in(&p.grid, kOfY, out), results, VECTOR);
}

#endif
