// A thread for each element. The function is an argument, so that each type compiles once.
// Example options: -DELEMENT=fp16
#include "compat/dnn/pointwise_params.h"
#include "kernel/element.h"

WS_FUNCTION float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

WS_FUNCTION float evaluate(u32 function, float a, float b, float c) {
  switch (function) {
    case kQuotient: return a / b;
    case kSquareRoot: return sqrtf(a);
    case kComplement: return 1.0f - a;
    case kAtLeast: return fmaxf(a, c);
    case kLesserNumber: return fminf(a, b);
    case kGreaterNumber: return fmaxf(a, b);
    case kClippedNumber: return fminf(fmaxf(a, 0.0f), c);
    case kSwish: return a * sigmoid(c * a);
    case kSwishGradient: {
      const float s = sigmoid(c * a);
      return b * s * (1.0f + c * a * (1.0f - s));
    }
    case kClippedGradient: return a > 0.0f && a <= c ? b : 0.0f;
    case kSigmoidGradient: return b * a * (1.0f - a);
    case kTanhGradient: return b * (1.0f - a * a);
    case kEluGradient: return a >= 0.0f ? b : b * (a + c);
    default: return a;
  }
}

WS_KERNEL(kPointwiseThreads, 1)
pointwise(const WS_GLOBAL Element* a, const WS_GLOBAL Element* b, WS_GLOBAL Element* result,
          const PointwiseParams p) {
  u32 index = block_x() * kPointwiseThreads + thread_id();
  if (index >= p.count) return;
  WS_UNROLL for (u32 d = 0; d < kPointwiseDims; ++d) {
    if (d == p.rank) break;
    const i64 place = divmod(&index, p.sizes[d]);
    a += place * p.strides[d][0];
    b += place * p.strides[d][1];
    result += place * p.strides[d][2];
  }
  float value = p.coefficient;
  if (p.function != kConstant) {
    value = evaluate(p.function, p.scale_a * load_element(a), p.scale_b * load_element(b), value);
  }
  value *= p.alpha;
  store_element(result, p.beta == 0.0f ? value : value + p.beta * load_element(result));
}
