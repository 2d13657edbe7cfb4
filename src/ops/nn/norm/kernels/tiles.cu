// Batch, group and instance norm, by tiles (tile.h). Between the passes, thread c looks after
// channel c of the strip.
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
#include "ops/nn/norm/kernels/passes.h"

#if defined(POOL_WINDOW)
#include "ops/nn/norm/kernels/pooled.h"
#define POOLS 1
#else
#define POOLS 0
#endif

#if CLUSTER
#include "kernel/nvidia/cluster.cuh"
#endif

enum {
  // A batch norm whose tiles keep to one image each.
  kSharesTotals = GATE || SQUEEZE,
  kSummarizes = STAGE == kSummarizeStage || STAGE == kBothStages,
  kScratchColumns = kSummarizes ? kLayerThreads * kOwnColumns : 1
};

typedef struct {
  float means[kTileChannels], factors[kTileChannels], shifts[kTileChannels];
  float slopes[kTileChannels], offsets[kTileChannels];
  float gates[GATE ? kTileChannels : 1], pulls[GATE ? kTileChannels : 1];
  float firsts[kScratchColumns], seconds[kScratchColumns];
  float counts[kLayerThreads];
  Total channels[kTileChannels];  // The block's, for its cluster.
  Total scratch[kLayerThreads];
} Shared;

// From each channel's thread to the threads that have its columns.
WS_FUNCTION void hand_out(const TileParams* p, const Tile* tile, Coefficients own,
                          WS_SHARED Shared* shared, Coefficients* k) {
  const u32 thread = thread_id();
  shared->means[thread] = own.mean, shared->factors[thread] = own.factor;
  shared->shifts[thread] = own.shift;
  if (BACKWARD || NORMALIZES_RESIDUAL) shared->slopes[thread] = own.slope;
  if (BACKWARD) shared->offsets[thread] = own.offset;
  if (GATE) shared->gates[thread] = own.gate, shared->pulls[thread] = own.pull;
  block_barrier();
  WS_UNROLL for (int i = 0; i < kOwnColumns; ++i) {
    const u32 c = channel_of(p, tile, i);
    k[i].mean = shared->means[c], k[i].factor = shared->factors[c], k[i].shift = shared->shifts[c];
    if (BACKWARD || NORMALIZES_RESIDUAL) k[i].slope = shared->slopes[c];
    if (BACKWARD) k[i].offset = shared->offsets[c];
    if (GATE) k[i].gate = shared->gates[c], k[i].pull = shared->pulls[c];
  }
}

// And back: each channel's thread gets the total of its columns.
WS_FUNCTION Total collect(const TileParams* p, const Tile* tile, const Total* own,
                          WS_SHARED Shared* shared) {
  const u32 row_length = p->width.value * kOwnColumns;
  if (tile->rows > 0) {
    WS_UNROLL for (int i = 0; i < kOwnColumns; ++i) {
      const u32 slot = (tile->row * p->width.value + tile->column) * kOwnColumns + i;
      shared->firsts[slot] = own[i].first, shared->seconds[slot] = own[i].second;
    }
    shared->counts[tile->row * p->width.value + tile->column] = own[0].count;
  }
  block_barrier();
  const u32 teams = p->channel_teams, channel = thread_id() & (teams - 1);
  const u32 entries = channel < tile->channels ? p->height.value * p->plane.value : 0;
  Total total = make_total(0.0f, 0.0f, 0.0f);
  _Pragma("unroll 4") for (u32 entry = thread_id() / teams; entry < entries;
                           entry += kLayerThreads / teams) {
    u32 row = entry;
    const u32 column =
        VECTORS == kAcrossPlanes ? channel * p->plane.value + divmod(&row, p->plane) : channel;
    const u32 slot = row * row_length + column;
    total = merged(total, make_total(shared->firsts[slot], shared->seconds[slot],
                                     shared->counts[slot / kOwnColumns]));
  }
  return merged_in_team(total, teams, p->height.value * p->plane.value, shared->scratch);
}

WS_FUNCTION Total part_of_channel(const Norm* norm, const TileParams* p, const Tile* tile, u32 part,
                                  u32 channel, WS_SHARED Shared* shared) {
  if (!kSummarizes) {
    return load_total(norm->totals, &p->totals, part,
                      (kSharesTotals ? 0 : tile->image) * p->totals.channels.value + channel);
  }
  const WS_SHARED Total* total = &shared->channels[channel - tile->first_channel];
#if CLUSTER
  u32 words[3][1];
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    load_peer(words[i], peer_address(shared_address(total), part) + 4 * i);
  }
  return make_total(bits_float(words[0][0]), bits_float(words[1][0]), bits_float(words[2][0]));
#else
  return *total;
#endif
}

// Each channel's thread gets its group's total. In the backward pass, channels that share a group
// are weighted by their scales.
WS_FUNCTION Total total_of_group(const Norm* norm, const TileParams* p, const Tile* tile,
                                 u32 own_channel, WS_SHARED Shared* shared) {
  const Divisor channels = p->totals.group_channels;
  const u32 teams = p->group_teams, first_group = divide(tile->first_channel, channels);
  const u32 first = (first_group + (thread_id() & (teams - 1))) * channels.value;
  const u32 entries =
      first < tile->first_channel + tile->channels ? p->totals.parts * channels.value : 0;
  Total total = make_total(0.0f, 0.0f, 0.0f);
  const u32 lanes = kLayerThreads / teams;
  const bool is_weighted = BACKWARD && channels.value > 1 && norm->settings.has_scale;
  enum { kAtOnce = kTotalsAtOnce / 2 };  // The thread's rows are in registers too.
  for (u32 entry = thread_id() / teams; entry < entries; entry += kAtOnce * lanes) {
    Total terms[kAtOnce];
    float weights[kAtOnce];
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      u32 part = entry + i * lanes;
      if (part >= entries) break;
      const u32 channel = first + divmod(&part, channels);
      terms[i] = part_of_channel(norm, p, tile, part, channel, shared);
      weights[i] = parameter_or(1.0f, is_weighted, norm->scale, channel);
    }
    WS_UNROLL for (u32 i = 0; i < kAtOnce; ++i) {
      if (entry + i * lanes < entries) total = merged(total, scaled(terms[i], weights[i]));
    }
  }
  shared->scratch[thread_id()] =
      merged_in_team(total, teams, p->totals.parts * channels.value, shared->scratch);
  block_barrier();
  return shared->scratch[divide(own_channel, channels) - first_group];
}

WS_KERNEL(kLayerThreads, BLOCKS) norm_tiles(NORM_PARAMETERS, const TileParams p) {
  WS_SHARED_ARRAY Shared shared;
  const Norm norm = NORM_OF_KERNEL;
  const Tile tile =
      tile_of(&p, STAGE == kSummarizeStage ? block_x() : grid_x() - 1 - block_x(), CLUSTER);
  const bool has_channel = thread_id() < tile.channels;
  const u32 channel = tile.first_channel + (has_channel ? thread_id() : 0);
  const u32 plane = tile.image * p.totals.channels.value + channel;
  const u32 at = kSharesTotals ? channel : plane;
  const u32 group = divide(at, p.totals.group_channels);
  // The split whose blocks start first also writes what is not of x's shape.
  const bool records =
      has_channel && tile.split + 1 == p.splits.value && (!GATE || tile.image + 1 == p.images);
  const bool records_group =
      records && kFindsStatistics && at == group * p.totals.group_channels.value;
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
  if (!kSummarizes && !MERGES && has_totals) total = load_total(totals, &p.totals, 0, at);
  const float own_scale = scale_at(&norm, channel), own_bias = bias_at(&norm, channel);
  const Coefficients extras = extras_at(&norm, at, channels_in_part(&p.totals), plane);
  const Running running = running_statistics(&norm, group, records_group);
  Statistics statistics = {0.0f, 0.0f};
  if (!kFindsStatistics) statistics = given_statistics(&norm, group);

  Coefficients k[kOwnColumns];
  if (kSummarizes) {
    const Coefficients forward = coefficients_of(statistics, own_scale, own_bias);
    if (BACKWARD) hand_out(&p, &tile, with_extras(&norm, forward, extras), &shared, k);
    Total own[kOwnColumns];
    summarize_rows(&norm, &p, &tile, k, &batch, own);
    total = collect(&p, &tile, own, &shared);
    if (has_channel && (STAGE == kSummarizeStage || SUMS_IMAGES)) {
      store_total(totals, &p.totals, (GATE ? tile.image * p.splits.value : 0) + tile.split, at,
                  total);
    }
    if (STAGE == kSummarizeStage) return;
    if (MERGES) shared.channels[thread_id()] = total;
#if CLUSTER
    cluster_barrier_for_shared();
#else
    if (MERGES) block_barrier();
#endif
  }
  if (MERGES) total = total_of_group(&norm, &p, &tile, channel, &shared);
#if CLUSTER
  cluster_arrive_relaxed();
#endif

  if (kFindsStatistics) statistics = statistics_of(&norm, total);
  Coefficients own = with_extras(&norm, coefficients_of(statistics, own_scale, own_bias), extras);
  if (BACKWARD) {
    const float weight = p.totals.group_channels.value == 1 ? own_scale : 1.0f;
    own = with_group_gradient(&norm, own, statistics.inverse_std, scaled(total, weight));
  }
  if (records_group) {
    save_statistics(&norm, group, statistics);
    update_running_statistics(&norm, group, running, total);
  }
  total.second *= statistics.inverse_std;
  if (records && (!BACKWARD || STAGE == kConcludeStage)) {
    save_coefficients(&norm, at, channels_in_part(&p.totals), own);
  }
  if (records && SQUEEZE) save_squeezed(&norm, plane, total);
  if (records && BACKWARD && !SUMS_IMAGES) save_parameter_gradients(&norm, channel, total);
  hand_out(&p, &tile, own, &shared, k);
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
