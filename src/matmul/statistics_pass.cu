// Moments or sums from a result that is already in memory, with any strides. A thread loads VECTOR
// elements at once, which are of different channels if ALONG_CHANNELS. With one part, it writes the
// totals themselves.
// Example options: -DELEMENT=bf16 -DSTATISTICS=1 -DVECTOR=8 -DALONG_CHANNELS=1 -DSAVED=0
// Example options: -DELEMENT=fp32 -DSTATISTICS=2 -DVECTOR=4 -DALONG_CHANNELS=0 -DSAVED=1
#include "matmul/statistics.h"
#include "matmul/statistics_params.h"

WS_USING_NAMESPACE(warpsmith::mm)

enum { kChannels = ALONG_CHANNELS ? VECTOR : 1, kBatch = SAVED ? 2 : 4 };

WS_FUNCTION i64 offset_of(const StatisticsParams* p, u64 vector) {
  i64 offset = 0;
  WS_UNROLL for (u32 d = 0; d < 4; ++d) {
    if (d + 1 >= p->rank) return offset + vector * p->dims[d].stride;
    const u64 rest = vector / p->dims[d].size;
    offset += (vector - rest * p->dims[d].size) * p->dims[d].stride;
    vector = rest;
  }
  return offset;
}

// Welford's update, for moments. This is the count-th element.
WS_FUNCTION void add_element(Partial* to, float count, float value, float centred_saved) {
  if (STATISTICS_ARE_MOMENTS) {
    const float distance = value - to->first;
    to->count = count;
    to->first = multiply_add(distance, fast_reciprocal(count), to->first);
    to->second = multiply_add(distance, value - to->first, to->second);
  } else {
    to->first += value;
    if (SAVED) to->second = multiply_add(value, centred_saved, to->second);
  }
}

WS_KERNEL(kStatisticsThreads, 2)
find_statistics(const WS_GLOBAL Element* result, const WS_GLOBAL Element* saved,
                const WS_GLOBAL float* coefficients, WS_GLOBAL float* out, const StatisticsParams p,
                u32 has_coefficients) {
  WS_SHARED_ARRAY Partial scratch[kChannels][kStatisticsThreads];
  const u32 columns = 1u << p.column_bits, rows = kStatisticsThreads >> p.column_bits;
  const u32 column = block_x() % p.channel_tiles * columns + (thread_id() & (columns - 1));
  const u32 channel = column * kChannels;
  const u32 part = block_x() / p.channel_tiles % p.parts;
  const u32 image = block_x() / p.channel_tiles / p.parts;
  const u64 end = channel < p.channels ? p.vectors : 0, step = (u64)p.parts * rows;
  const i64 origin = image * p.image_stride + channel * p.channel_stride;
  wait_for_earlier_kernels();

  Partial own[kChannels];
  float means[kChannels], count = 0.0f;
  WS_UNROLL for (int c = 0; c < kChannels; ++c) {
    own[c].first = own[c].second = own[c].count = means[c] = 0.0f;
    if (has_coefficients && end > 0) means[c] = coefficients[(u64)image * p.channels + channel + c];
  }
  for (u64 first = (u64)part * rows + (thread_id() >> p.column_bits); first < end;
       first += kBatch * step) {
    // A load past the end repeats the first, so that none has a branch before it.
    float values[kBatch][VECTOR], inputs[kBatch][VECTOR] = {{0}};
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const i64 offset = origin + offset_of(&p, first + i * step < end ? first + i * step : first);
      load_elements(result + offset, values[i], VECTOR);
      if (SAVED) load_elements(saved + offset, inputs[i], VECTOR);
    }
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      if (first + i * step >= end) continue;
      WS_UNROLL for (int j = 0; j < VECTOR; ++j) {
        if (j % kChannels == 0) count += 1.0f;
        add_element(&own[j % kChannels], count, values[i][j], inputs[i][j] - means[j % kChannels]);
      }
    }
  }
  let_later_kernels_start();

  WS_UNROLL for (int c = 0; c < kChannels; ++c) {
    own[c] = merge_in_block(own[c], scratch[c], kStatisticsThreads, columns);
  }
  WS_UNROLL for (int c = 0; c < kChannels; ++c) {
    if (thread_id() >= columns || channel >= p.channels) continue;
    if (p.parts == 1) {
      store_total(out, p.images, p.channels, image, channel + c, own[c]);
    } else {
      store_partial(out, (u64)image * p.parts + part, p.channels, channel + c, own[c]);
    }
  }
}
