// Merges each channel's partials into its moments or sums.
// Example options: -DELEMENT=fp32 -DSTATISTICS=1
#include "matmul/statistics.h"
#include "matmul/statistics_params.h"

WS_USING_NAMESPACE(warpsmith::mm)

WS_KERNEL(kMergeThreads, 1)
merge_statistics(const WS_GLOBAL float* partials, WS_GLOBAL float* statistics, u32 images,
                 u32 channels, u32 parts) {
  enum { kRows = kMergeThreads / kMergedChannels, kBatch = 5 };
  WS_SHARED_ARRAY Partial scratch[kMergeThreads];
  const u32 tiles = (channels + kMergedChannels - 1) / kMergedChannels;
  const u32 image = block_x() / tiles;
  const u32 channel = block_x() % tiles * kMergedChannels + thread_id() % kMergedChannels;
  const u32 end = channel < channels ? parts : 0;
  const Partial none = {0.0f, 0.0f, 0.0f};
  Partial own = none;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  for (u32 first = thread_id() / kMergedChannels; first < end; first += kBatch * kRows) {
    Partial batch[kBatch];
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const u32 part = first + i * kRows;
      batch[i] = none;
      if (part < end)
        batch[i] = load_partial(partials, (u64)image * parts + part, channels, channel);
    }
    // NOLINTNEXTLINE(modernize-loop-convert): OpenCL C has no other loop.
    WS_UNROLL for (int i = 0; i < kBatch; ++i) own = merged(own, batch[i]);
  }
  own = merge_in_block(own, scratch, kMergeThreads, kMergedChannels);
  if (thread_id() < kMergedChannels && channel < channels) {
    store_total(statistics, images, channels, image, channel, own);
  }
}
