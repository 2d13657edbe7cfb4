// Merges each channel's partials into its moments or sums.
// Example options: -DELEMENT=fp32 -DSTATISTICS=1
#include "matmul/statistics.h"
#include "matmul/statistics_params.h"

WS_USING_NAMESPACE(warpsmith::mm)

WS_KERNEL(kMergeThreads, 1)
merge_statistics(const WS_GLOBAL float* partials, WS_GLOBAL float* statistics, u32 images,
                 u32 channels, u32 parts, u32 column_bits) {
  enum { kBatch = 5 };
  // So many threads take different channels; the rest share their parts.
  const u32 columns = 1u << column_bits, rows = kMergeThreads >> column_bits;
  WS_SHARED_ARRAY Partial scratch[kMergeThreads];
  const u32 tiles = (channels + columns - 1) >> column_bits;
  const u32 image = block_x() / tiles;
  const u32 channel = block_x() % tiles * columns + (thread_id() & (columns - 1));
  const u32 end = channel < channels ? parts : 0;
  const Partial none = {0.0f, 0.0f, 0.0f};
  Partial own = none;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  for (u32 first = thread_id() >> column_bits; first < end; first += kBatch * rows) {
    Partial batch[kBatch];
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const u32 part = first + i * rows;
      batch[i] = none;
      if (part < end)
        batch[i] = load_partial(partials, (u64)image * parts + part, channels, channel);
    }
    // NOLINTNEXTLINE(modernize-loop-convert): OpenCL C has no other loop.
    WS_UNROLL for (int i = 0; i < kBatch; ++i) own = merged(own, batch[i]);
  }
  own = merge_in_block(own, scratch, kMergeThreads, columns);
  if (thread_id() < columns && channel < channels) {
    store_total(statistics, images, channels, image, channel, own);
  }
}
