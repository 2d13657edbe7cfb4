// Batch, group and instance norm, by tiles (tile.h).
//
// STAGE says which passes a launch makes. With both, a cluster's blocks (CLUSTER) share a strip of
// whole groups. MERGES says that a group's total is made of several: of channels, parts or both.
// Example options: -DELEMENT=bf16 -DBACKWARD=0 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=3 -DRESIDUAL=1 -DMASK=1 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DSTAGE=1 -DVECTORS=0 -DHELD=4 -DROW_DIMS=1 -DBLOCKS=3 -DMERGES=0 -DCLUSTER=0
// -DRING=0 -DSUMS_IMAGES=0
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=10 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DSTAGE=2 -DVECTORS=2 -DHELD=4 -DROW_DIMS=2 -DBLOCKS=3 -DMERGES=1 -DCLUSTER=1
// -DRING=1 -DSUMS_IMAGES=1
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=3 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DSTAGE=1 -DVECTORS=0 -DHELD=1 -DROW_DIMS=3 -DBLOCKS=2 -DMERGES=0 -DCLUSTER=0
// -DRING=0 -DSUMS_IMAGES=0 -DPOOL_WINDOW=3 -DPOOL_STRIDE=2 -DPOOL_PADDING=1 -DSAVES_SELECTION=1
#include "ops/nn/norm/kernels/channels.h"
#include "ops/nn/norm/kernels/passes.h"

#if defined(POOL_WINDOW)
#include "ops/nn/norm/kernels/pooled.h"
#define POOLS 1
#else
#define POOLS 0
#endif

WS_KERNEL(kLayerThreads, BLOCKS) norm_tiles(NORM_PARAMETERS, const TileParams p) {
  WS_SHARED_ARRAY Shared shared;
  const Norm norm = NORM_OF_KERNEL;
  const Tile tile =
      tile_of(&p, STAGE == kSummarizeStage ? block_x() : grid_x() - 1 - block_x(), CLUSTER);
  Channel channel = channel_at(&p, &tile);
  let_later_kernels_start();
  wait_for_earlier_kernels();

  // Everything is asked for at once, so that the block waits for memory only once.
  Batch batch;
  if (STAGE == kApplyStage && !POOLS) {
    request_batch(&norm, &p, &tile, tile.batches - 1, true, &batch);
  }
  WS_UNROLL for (u32 number = 0; kSummarizes && number < kBatchesAhead; ++number) {
    request_batch(&norm, &p, &tile, number, false, &batch);
  }
  const bool has_totals = !FROZEN || (BACKWARD && p.totals.parts > 0);
  Total total = make_total(0.0f, 0.0f, 0.0f);
  if (!kSummarizes && !MERGES && has_totals) total = load_total(totals, &p.totals, 0, channel.at);
  load_channel(&norm, &p, &channel);

  Coefficients k[kOwnColumns];
  if (kSummarizes) {
    if (BACKWARD) {
      post_coefficients(forward_coefficients(&norm, &channel), shared.table, kTableRows);
      read_coefficients(&p, &tile, shared.table, kTableRows, k);
    }
    Total own[kOwnColumns];
    summarize_rows(&norm, &p, &tile, k, &batch, own);
    total = collect(&p, &tile, own, &shared);
    if (channel.is_there && (STAGE == kSummarizeStage || SUMS_IMAGES)) {
      store_total(totals, &p.totals, (GATE ? tile.image * p.splits.value : 0) + tile.split,
                  channel.at, total);
    }
    if (STAGE == kSummarizeStage) return;
    if (MERGES) shared.channels[thread_id()] = total;
#if CLUSTER
    cluster_barrier_for_shared();
#else
    if (MERGES) block_barrier();
#endif
  }
  if (MERGES) total = total_of_group(&norm, &p, &tile, channel.number, &shared);
#if CLUSTER
  cluster_arrive_relaxed();
#endif

  post_coefficients(conclude(&norm, &p, &channel, total), shared.table, kTableRows);
  read_coefficients(&p, &tile, shared.table, kTableRows, k);
  if (BACKWARD && !SUMS_IMAGES) record_parameter_gradients(&norm, &channel, total);
#if POOLS
  finish_pooled_rows(&norm, &p, &tile, k);
#else
  if (STAGE != kConcludeStage && !SQUEEZE) finish_rows(&norm, &p, &tile, k, &batch);
#endif

#if CLUSTER
  cluster_wait();
#endif
  if (SUMS_IMAGES && !kSummarizes) {
    for (u32 block = block_x(); block * p.totals.teams < p.totals.channels.value;
         block += grid_x()) {
      sum_parameter_gradients(&norm, &p.totals, block, shared.scratch);
    }
  }
}
