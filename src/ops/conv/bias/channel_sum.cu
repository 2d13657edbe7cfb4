// Sums a tensor over all but its channels. Block (x, y) takes some channels and split y of the sum.
// Example options: -DELEMENT=bf16 -DVECTOR=8 -DPARTIAL=0 -DEPILOGUE=1
#include "kernel/reduce.h"
#include "matmul/epilogue.h"
#include "ops/conv/bias/channel_sum_params.h"

WS_FUNCTION i64 offset_of(const ChannelSumParams* p, u64 term) {
  i64 offset = 0;
  if (p->terms >> 31) {
    WS_UNROLL for (int d = 0; d < 3; ++d) {
      offset += (i64)(term % p->sizes[d].value) * p->strides[d];
      term /= p->sizes[d].value;
    }
    return offset + (i64)term * p->strides[3];
  }
  u32 rest = (u32)term;
  WS_UNROLL for (int d = 0; d < 3; ++d) offset += divmod(&rest, p->sizes[d]) * p->strides[d];
  return offset + rest * p->strides[3];
}

WS_KERNEL(kChannelSumThreads, 4)
channel_sum(const WS_GLOBAL Element* WS_RESTRICT dy, WS_GLOBAL void* out, const ChannelSumParams p,
            EPILOGUE_PARAMETERS) {
  WS_SHARED_ARRAY float scratch[kChannelSumThreads];
  let_later_kernels_start();
  const u32 rows = kChannelSumThreads / p.columns;
  const u32 column = block_x() * p.columns + thread_id() % p.columns;
  const u32 channel = p.channel_step ? column * VECTOR : column;
  const u64 first = block_y() * p.terms_per_split;
  const u64 end = channel < p.channels ? min(first + p.terms_per_split, p.terms) : 0;

  float sums[VECTOR] = {0.0f};
  _Pragma("unroll 4") for (u64 term = first + thread_id() / p.columns; term < end; term += rows) {
    float values[VECTOR];
    load_elements(dy + channel * p.channel_stride + offset_of(&p, term), values, VECTOR);
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) sums[i] += values[i];
  }
  if (!p.channel_step) {
    WS_UNROLL for (int i = 1; i < VECTOR; ++i) sums[0] += sums[i];
  }
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
    if (i > 0 && !p.channel_step) break;
    const float sum = column_sum(sums[i], scratch, kChannelSumThreads, p.columns);
    if (thread_id() >= p.columns || channel >= p.channels) continue;
#if PARTIAL
    ((WS_GLOBAL float*)out)[(u64)block_y() * p.channels + channel + i] = sum;
#else
    finish_element(EPILOGUE_OF_KERNEL, (WS_GLOBAL Element*)out, channel + i, 0, sum);
#endif
  }
}
