// The frame (params.h) for dense tensors on sm_80 and later. Every access has 16 bytes, whatever
// the size of a plane: a thread keeps to one vector of a slab's columns, with a summary for each
// of its elements, and those are sorted into channels only at the end.
//
// With kWholeGroups a team is one cluster, which holds as much of its slab as fits on the chip
// between the two passes. Otherwise the passes are separate launches.
//
// With RAGGED an image is one run that starts anywhere. Its rows start at its first whole vector,
// and the first p.edges threads of its first row each take one of the elements that they leave out.
#pragma once

#include "kernel/nvidia/cluster.cuh"
#include "ops/nn/groups/lanes.cuh"
#include "ops/nn/groups/ring.cuh"

#if !defined(RAGGED)
#define RAGGED 0
#endif

static_assert(VECTOR * ELEMENT_BYTES == kSlabVectorBytes && sizeof(Group) <= kSlabGroupBytes);

#define FRAME_KERNEL WS_KERNEL(kSlabThreads, 2)
#define FRAME_PARAMETERS                                                           \
  const Element *first, const Element *second, Element *result, Summary *partials, \
      const __grid_constant__ SlabParams p
#define RUN_FRAME(context) reduce_and_map(first, second, result, partials, p, context)

// Where a thread works.
struct Station {
  u32 image, slab, member;
  u32 block_column;  // The block's first, within the slab.
  u32 column;        // Within the slab.
  u32 first_row, rows;
  u32 channels;   // Of the slab.
  i64 parameter;  // Of its first channel.

  __device__ explicit Station(const SlabParams& p) {
    // A second launch starts with what the first one read last.
    image = p.phase == kApplyToSplits ? grid_x() - 1 - block_x() : block_x();
    member = divmod(&image, p.team);
    slab = divmod(&image, p.slabs);
    u32 split = member, row = thread_id();
    block_column = divmod(&split, p.column_splits) * p.width.value;
    column = block_column + divmod(&row, p.width);
    const u32 in_image = slab * p.slab_columns + column;
    first_row = split * p.rows_per_split + row;
    const u32 end = min((split + 1) * p.rows_per_split, p.rows - (in_image >= p.last_row_columns));
    const bool is_live =
        row < p.height.value && column < p.slab_columns && in_image < p.columns && first_row < end;
    rows = is_live ? divide(end - first_row - 1, p.height) + 1 : 0;
    channels = min(p.slab_channels, p.channels - slab * p.slab_channels);
    parameter = i64{image} * p.channels + slab * p.slab_channels;
  }

  // The image's elements before its rows.
  __device__ u32 head(const SlabParams& p) const {
    return RAGGED ? -(image * static_cast<u32>(p.image_strides[kFirst])) % VECTOR : 0;
  }

  __device__ i64 offset(const SlabParams& p, int tensor) const {
    return image * p.image_strides[tensor] + first_row * p.row_strides[tensor] +
           (head(p) + (slab * p.slab_columns + column) * VECTOR);
  }

  __device__ bool has_edge(const SlabParams& p) const {
    return RAGGED && first_row == 0 && column < p.edges;
  }

  __device__ i64 edge_offset(const SlabParams& p, int tensor) const {
    const i64 in_rows = (i64{p.rows - 1} * p.columns + p.last_row_columns) * VECTOR;
    return image * p.image_strides[tensor] + column + (column < head(p) ? 0 : in_rows);
  }

  // Within the slab; past its channels for a thread with no rows.
  __device__ u32 channel_of(const SlabParams& p, int element) const {
    return divide(column * VECTOR + element, p.plane);
  }
};

// For each of `channels`, some lanes merge entry(channel, 0) to entry(channel, count(channel) - 1)
// in a fixed order, and the first of them calls finish(channel, total).
template <class Count, class Entry, class Finish>
WS_FUNCTION void merge_by_channel(u32 channels, u32 sharers_log2, Count count, Entry entry,
                                  Finish finish) {
  const u32 sharers = 1u << sharers_log2, lane = thread_id() % 32;
  _Pragma("unroll 1") for (u32 warp = thread_id() - lane; warp >> sharers_log2 < channels;
                           warp += blockDim.x) {
    const u32 channel = (warp + lane) >> sharers_log2;
    const u32 entries = channel < channels ? count(channel) : 0;
    Summary total = empty_summary();
    // In batches, so that their loads overlap.
    constexpr int kBatch = 4;
    _Pragma("unroll 1") for (u32 i = lane & (sharers - 1); i < entries; i += kBatch * sharers) {
      Summary batch[kBatch];
      WS_UNROLL for (int k = 0; k < kBatch; ++k) {
        batch[k] = entry(channel, min(i + k * sharers, entries - 1));
      }
      WS_UNROLL for (int k = 1; k < kBatch; ++k) {
        if (i + k * sharers >= entries) batch[k] = empty_summary();
      }
      total = merge(total, merge(merge(batch[0], batch[1]), merge(batch[2], batch[3])));
    }
    total = merge_lanes(total, sharers);
    if (channel < channels && (lane & (sharers - 1)) == 0) finish(channel, total);
  }
}

// Each thread leaves a piece for each channel that its vector meets, and those are then merged.
template <class Finish>
WS_FUNCTION void merge_block(const SlabParams& p, const Station& at, Summary (&own)[VECTOR],
                             Summary* pieces, Finish finish) {
  const u32 threads = p.width.value * p.height.value, pitch = threads | 1;
  if (thread_id() < threads) {
    Summary* piece = pieces + thread_id();
    WS_UNROLL for (int i = 0; i + 1 < VECTOR; ++i) {
      if (at.channel_of(p, i) == at.channel_of(p, i + 1)) {
        own[i + 1] = merge(own[i], own[i + 1]);
      } else {
        *piece = own[i];
        piece += pitch;
      }
    }
    *piece = own[VECTOR - 1];
  }
  block_barrier();
  const auto first_column = [&](u32 channel) {
    return max(channel * p.plane.value / VECTOR, at.block_column);
  };
  const auto count = [&](u32 channel) {
    const u32 end =
        min(((channel + 1) * p.plane.value + VECTOR - 1) / VECTOR, at.block_column + p.width.value);
    return (end - min(end, first_column(channel))) * p.height.value;
  };
  const auto entry = [&](u32 channel, u32 i) {
    const u32 row = divmod(&i, p.height), column = first_column(channel) + i;
    const u32 piece = channel - divide(column * VECTOR, p.plane);
    return pieces[piece * pitch + row * p.width.value + column - at.block_column];
  };
  merge_by_channel(at.channels, p.sharers_log2, count, entry, finish);
}

#if __CUDA_ARCH__ >= 900
// Every block merges its peers' totals, in the same order. The caller must end with cluster_wait().
template <class Finish>
WS_FUNCTION void merge_cluster(const SlabParams& p, const Station& at, const Summary* totals,
                               Finish finish) {
  cluster_barrier_for_shared();
  const auto entry = [&](u32 channel, u32 rank) {
    u32 words[2];
    load_peer(words, peer_address(shared_address(totals + channel), rank));
    return Summary{bits_float(words[0]), bits_float(words[1])};
  };
  merge_by_channel(
      at.channels, min(p.sharers_log2, 2u), [&](u32) { return p.team.value; }, entry, finish);
}
#endif

WS_FUNCTION void store_vector(Element* to, const float (&values)[VECTOR], bool spares_cache) {
#if ELEMENT_IS_FP32
  const float4 words{values[0], values[1], values[2], values[3]};
#else
  const auto pair = [&](int i) { return bits_float(pack_pair(values[i], values[i + 1])); };
  const float4 words{pair(0), pair(2), pair(4), pair(6)};
#endif
  if (spares_cache) {
    __stcs(reinterpret_cast<float4*>(to), words);
  } else {
    *reinterpret_cast<float4*>(to) = words;
  }
}

// `partials` has p.partials summaries for each channel.
WS_FUNCTION void reduce_and_map(const Element* first, const Element* second, Element* result,
                                Summary* partials, const SlabParams& p, const Context* context) {
  extern __shared__ __align__(16) u8 memory[];
  // Neighbouring threads may want groups a vector apart, which the padding puts in different banks.
  const auto group_of = [&](u32 channel) -> Group& {
    return reinterpret_cast<Group*>(memory + p.groups_offset)[channel + channel / VECTOR];
  };
  auto* const block_totals = reinterpret_cast<Summary*>(memory + p.totals_offset);
  const Station at(p);
  const bool summarizes = p.phase != kApplyToSplits;
  const bool is_clustered = p.phase == kWholeGroups && p.team.value > 1;

  Ring ring(p, shared_address(memory), first + at.offset(p, kFirst), second + at.offset(p, kSecond),
            at.rows);

  // A second launch starts only once the first has waited, so then only the partials are unready.
  if (summarizes) wait_for_earlier_kernels();
  summarizes ? ring.start_down() : ring.start_up();
  Packed edge[2] = {};
  if (at.has_edge(p)) {
    edge[0] = load_packed(first + at.edge_offset(p, kFirst), 1);
    if (BACKWARD) edge[1] = load_packed(second + at.edge_offset(p, kSecond), 1);
  }
  const auto conclude_channel = [&](u32 channel, Summary total) {
    conclude(context, &group_of(channel), total);
  };
  if (summarizes) {
    Summary own[VECTOR];
    WS_UNROLL for (Summary& summary : own) summary = empty_summary();

    ring.go_down([&](const Packed& a, const Packed& b) {
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        own[i] = add_term(own[i], unpack(&a, i), unpack(&b, i));
      }
    });
    if (at.has_edge(p)) {
      own[0] = add_term(own[0], unpack(&edge[0], 0), unpack(&edge[1], 0));
    }
    let_later_kernels_start();
    // With no second pass here, the pieces take the ring's place.
    if (p.phase == kSummarizeSplits) block_barrier();
    merge_block(p, at, own, reinterpret_cast<Summary*>(memory + p.pieces_offset),
                [&](u32 channel, Summary total) {
                  if (p.phase == kSummarizeSplits) {
                    partials[(at.parameter + channel) * p.partials + at.member] = total;
                  } else if (is_clustered) {
                    block_totals[channel] = total;
                  } else {
                    conclude_channel(channel, total);
                  }
                });
    if (p.phase == kSummarizeSplits) return;
#if __CUDA_ARCH__ >= 900
    if (is_clustered) merge_cluster(p, at, block_totals, conclude_channel);
#endif
    ring.turn_round();
  } else {
    wait_for_earlier_kernels();
    let_later_kernels_start();
    const auto entry = [&](u32 channel, u32 i) {
      return partials[(at.parameter + channel) * p.partials + i];
    };
    merge_by_channel(
        at.channels, p.sharers_log2, [&](u32) { return p.partials; }, entry, conclude_channel);
  }

  block_barrier();
#if __CUDA_ARCH__ >= 900
  // What was read from the peers has been used by now, so they may leave.
  if (is_clustered) cluster_arrive_relaxed();
#endif
  Group own_groups[VECTOR];
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) own_groups[i] =
      group_of(min(at.channel_of(p, i), at.channels - 1));
  if (at.has_edge(p)) {
    store_element(result + at.edge_offset(p, kResult),
                  map_term(own_groups, unpack(&edge[0], 0), unpack(&edge[1], 0)));
  }
  Element* to = advanced(result + at.offset(p, kResult), at.rows * p.step_bytes[kResult]);
  ring.go_up([&](const Packed& a, const Packed& b) {
    float values[VECTOR];
    WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
      values[i] = map_term(&own_groups[i], unpack(&a, i), unpack(&b, i));
    }
    to = advanced(to, -p.step_bytes[kResult]);
    store_vector(to, values, p.spares_cache != 0);
  });

#if __CUDA_ARCH__ >= 900
  if (is_clustered) cluster_wait();
#endif
}

// A warp for each channel, for when the partials are too many for every block to merge them.
WS_KERNEL(kLayerThreads, 1)
merge_partials(const Summary* partials, Summary* totals, u32 channels, u32 count) {
  constexpr u32 kChannels = kLayerThreads / 32;
  const u32 first = block_x() * kChannels;
  let_later_kernels_start();
  wait_for_earlier_kernels();
  merge_by_channel(
      min(kChannels, channels - first), 5, [&](u32) { return count; },
      [&](u32 channel, u32 i) { return partials[u64{first + channel} * count + i]; },
      [&](u32 channel, Summary total) { totals[first + channel] = total; });
}
