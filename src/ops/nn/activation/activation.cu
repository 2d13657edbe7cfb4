// A thread takes HELD vectors, a block apart. FUNCTION is the number of an ActivationFunction.
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DVECTOR=8 -DHELD=2 -DFLAT=1 -DFUNCTION=11
#include "kernel/activation.h"
#include "ops/nn/common/walk.h"

WS_KERNEL(kLayerThreads, 4)
activation(const WS_GLOBAL Element* x, const WS_GLOBAL Element* dy, WS_GLOBAL Element* result,
           const Walk walk, const ActivationParams coefficients) {
  const Index first = (Index)block_x() * (HELD * kLayerThreads) + thread_id();
  Packed inputs[HELD], incoming[HELD];
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    // The last block repeats the last vector, so that no load waits for a branch.
    const Offsets at =
        offsets_at(&walk, FLAT, min(first + k * kLayerThreads, (Index)walk.count - 1));
    inputs[k] = load_packed(x + at.of[kFirst], VECTOR);
    if (BACKWARD) incoming[k] = load_packed(dy + at.of[kSecond], VECTOR);
  }
  WS_UNROLL for (int k = 0; k < HELD; ++k) {
    const Index index = first + k * kLayerThreads;
    float values[VECTOR];
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      const float value = unpack(&inputs[k], i);
      values[i] = BACKWARD
                      ? activation_gradient(FUNCTION, value, unpack(&incoming[k], i), coefficients)
                      : activate(FUNCTION, value, coefficients);
    }
    if (index >= (Index)walk.count) continue;
    store_elements(result + offsets_at(&walk, FLAT, index).of[kResult], values, VECTOR);
  }
}
