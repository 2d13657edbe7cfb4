// What happens between the passes over a tile, where thread c looks after channel c of the strip.
#ifndef WARPSMITH_OPS_NN_NORM_KERNELS_CHANNELS_H
#define WARPSMITH_OPS_NN_NORM_KERNELS_CHANNELS_H

#include "ops/nn/norm/kernels/tile.h"

#if CLUSTER
#include "kernel/nvidia/cluster.cuh"
#endif

enum {
  // A batch norm whose tiles keep to one image each.
  kSharesTotals = GATE || SQUEEZE,
  kSummarizes = STAGE == kSummarizeStage || STAGE == kBothStages,
  kScratchColumns = kSummarizes ? kLayerThreads * kOwnColumns : 1
};

// A table has a row for each of the first few fields of Coefficients, and a column for each
// channel.
enum {
  kForwardRows = 3,
  kTableRows = GATE       ? 7
               : BACKWARD ? 5
                          : kForwardRows + NORMALIZES_RESIDUAL
};

typedef struct {
  float table[kTableRows * kTileChannels];
  float firsts[kScratchColumns], seconds[kScratchColumns];
  float counts[kLayerThreads];
  Total channels[kTileChannels];  // The block's, for its cluster.
  Total scratch[kLayerThreads];
} Shared;

// Coefficients go from each channel's thread, through a table, to the threads that have its
// columns.
WS_FUNCTION void post_coefficients(Coefficients own, WS_SHARED float* table, int rows) {
  const float fields[] = {own.mean,   own.factor, own.shift, own.slope,
                          own.offset, own.gate,   own.pull};
  WS_UNROLL for (int row = 0; row < rows; ++row) table[row * kTileChannels + thread_id()] =
      fields[row];
  block_barrier();
}

WS_FUNCTION void read_coefficients(const TileParams* p, const Tile* tile,
                                   const WS_SHARED float* table, int rows, Coefficients* k) {
  WS_UNROLL for (int i = 0; i < kOwnColumns; ++i) {
    float f[7] = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f};
    WS_UNROLL for (int row = 0; row < rows; ++row) f[row] =
        table[row * kTileChannels + channel_of(p, tile, i)];
    const Coefficients own = {f[0], f[1], f[2], f[3], f[4], f[5], f[6]};
    k[i] = own;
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

// A channel's thread knows this of it before any total.
typedef struct {
  bool is_there;
  bool records, records_group;  // It writes the channel's small results, or its group's too.
  u32 number, plane;            // Within an image, and over all images.
  u32 at, group;                // Among the totals, and among the statistics.
  float scale, bias;
  Coefficients extras;
  Running running;
  Statistics statistics;  // Unless the pass finds them.
} Channel;

WS_FUNCTION Channel channel_at(const TileParams* p, const Tile* tile) {
  Channel c;
  c.is_there = thread_id() < tile->channels;
  c.number = tile->first_channel + (c.is_there ? thread_id() : 0);
  c.plane = tile->image * p->totals.channels.value + c.number;
  c.at = kSharesTotals ? c.number : c.plane;
  c.group = divide(c.at, p->totals.group_channels);
  // The split whose blocks start first.
  c.records =
      c.is_there && tile->split + 1 == p->splits.value && (!GATE || tile->image + 1 == p->images);
  c.records_group =
      c.records && kFindsStatistics && c.at == c.group * p->totals.group_channels.value;
  return c;
}

WS_FUNCTION void load_channel(const Norm* norm, const TileParams* p, Channel* c) {
  c->scale = scale_at(norm, c->number), c->bias = bias_at(norm, c->number);
  c->extras = extras_at(norm, c->at, channels_in_part(&p->totals), c->plane);
  c->running = running_statistics(norm, c->group, c->records_group);
  if (!kFindsStatistics) c->statistics = given_statistics(norm, c->group);
}

WS_FUNCTION Coefficients forward_coefficients(const Norm* norm, const Channel* c) {
  return with_extras(norm, coefficients_of(c->statistics, c->scale, c->bias), c->extras);
}

// From its group's total to the channel's coefficients, and to the small results but dscale and
// dbias.
WS_FUNCTION Coefficients conclude(const Norm* norm, const TileParams* p, Channel* c, Total total) {
  if (kFindsStatistics) c->statistics = statistics_of(norm, total);
  Coefficients own = forward_coefficients(norm, c);
  if (BACKWARD) {
    const float weight = p->totals.group_channels.value == 1 ? c->scale : 1.0f;
    own = with_group_gradient(norm, own, c->statistics.inverse_std, scaled(total, weight));
  }
  if (c->records_group) {
    save_statistics(norm, c->group, c->statistics);
    update_running_statistics(norm, c->group, c->running, total);
  }
  if (c->records && (!BACKWARD || STAGE == kConcludeStage)) {
    save_coefficients(norm, c->at, channels_in_part(&p->totals), own);
  }
  if (c->records && SQUEEZE) save_squeezed(norm, c->plane, total);
  return own;
}

// `total` is the channel's own, over all images.
WS_FUNCTION void record_parameter_gradients(const Norm* norm, const Channel* c, Total total) {
  total.second *= c->statistics.inverse_std;
  if (c->records) save_parameter_gradients(norm, c->number, total);
}

#endif
