// Layer and RMS norm, reading each input once. A team of threads takes a group, with up to HELD
// vectors each, and with CLUSTER the team is a whole cluster. A thread keeps to its own parameters,
// so their values and the sums of their gradients stay in its registers from tile to tile.
// With COLUMNS, blocks of their own find those gradients.
//
// A vector has VECTOR elements of one group or, with ACROSS_GROUPS, one element of VECTOR groups.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=0 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DHELD=3 -DSTAGES=2 -DBLOCKS=2 -DACROSS_GROUPS=0 -DFLAT=1 -DCLUSTER=1
// -DCENTRED=1 -DBIAS=1 -DRING=1 -DCOLUMNS=1
// Example options: -DELEMENT=fp16 -DBACKWARD=0 -DX_IS_FP32=0 -DY_IS_FP32=1 -DVECTOR=4
// -DACTIVATION=10 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DHELD=6 -DSTAGES=1 -DBLOCKS=2 -DACROSS_GROUPS=1 -DFLAT=0 -DCLUSTER=0
// -DCENTRED=0 -DBIAS=0 -DRING=0 -DCOLUMNS=0
#include "ops/nn/norm/kernels/parameter_columns.cuh"
#include "ops/nn/norm/kernels/row_stages.cuh"
#include "ops/nn/norm/kernels/thread_sums.cuh"
#include "ops/nn/norm/kernels/totals.h"

#if defined(__CUDA_ARCH__)
#define WS_GRID_CONSTANT __grid_constant__
#else
#define WS_GRID_CONSTANT
#endif

// Of one vector.
constexpr int kGroups = ACROSS_GROUPS ? VECTOR : 1, kParameters = VECTOR / kGroups;

// A thread's part of a tile. Past the last group it has zeros, and stores nothing.
struct Part {
  Offsets at;  // Of its first vector.
  bool is_live;
};

class RowWorker {
 public:
  __device__ RowWorker(const Norm& norm, const RowParams& p, float* scratch, float* mailboxes)
      : norm_(norm),
        p_(p),
        scratch_(scratch),
        mailboxes_(mailboxes),
        worker_((block_x() - (COLUMNS ? p.column_blocks : 0)) >> p.cluster_log2),
        end_(min(worker_ * p.worker_step + p.worker_tiles, p.tiles)),
        lanes_(p.team.size << p.cluster_log2),
        lane_((block_x() & ((1u << p.cluster_log2) - 1)) * p.team.size + place_in(p.team)),
        peer_(place_in(p.peers)),
        has_last_((HELD - 1) * lanes_ + lane_ < p.members) {}

  __device__ void run() {
    const u32 first = worker_ * p_.worker_step, step = p_.tile_step;
    WS_UNROLL for (u32 stage = 0; stage < STAGES; ++stage) fetch(stage, first + stage * step);
    load_parameters(norm_.scale, norm_.settings.has_scale, 1.0f, scales_);
    const bool needs_bias = BIAS && (!BACKWARD || ACTIVATION != kActivationIdentity);
    load_parameters(norm_.bias, needs_bias && norm_.settings.has_bias, 0.0f, biases_);
    Statistics statistics[kGroups], next[kGroups];
    if (BACKWARD) load_statistics(first, next);
    u32 stage = 0;
    _Pragma("unroll 1") for (u32 tile = first; tile < end_; tile += step) {
      const Part part = part_of(tile);
      if (BACKWARD) {
        WS_UNROLL for (int g = 0; g < kGroups; ++g) statistics[g] = next[g];
        load_statistics(tile + step, next);
      }
      RowStages::wait_for_oldest();
      float sums[2 * kGroups] = {};
      BACKWARD ? sum_gradients(stage, statistics, sums) : find_statistics(stage, part, statistics);
      if (part.is_live) finish(stage, part.at, statistics, sums);
      fetch(stage, tile + STAGES * step);
      stage = stage + 1 == STAGES ? 0 : stage + 1;
    }
    if (BACKWARD && !COLUMNS && p_.totals.parts > 0) store_parameter_sums();
#if CLUSTER
    cluster_arrive_relaxed(), cluster_wait();
#endif
  }

 private:
  static __device__ u32 place_in(ThreadSet set) {
    return thread_id() >> (__ffs(set.step) - 1) & (set.size - 1);
  }

  __device__ bool has_vector(int k) const { return k + 1 < HELD || has_last_; }

  // From the last tile down: what the kernel before wrote last is the most likely to be in L2.
  __device__ Part part_of(u32 tile) const {
    const Index group = static_cast<Index>(p_.tiles - 1 - tile) * p_.peers.size + peer_;
    const bool is_live = tile < end_ && group < static_cast<Index>(p_.groups.count);
    Part part{offsets_at(&p_.groups, FLAT, is_live ? group : 0), is_live};
    part.at = advanced(part.at, lane_);
    return part;
  }

  __device__ Offsets advanced(Offsets at, u32 vectors) const {
    WS_UNROLL for (int t = 0; t < kParameter; ++t) {
      at.of[t] += static_cast<Offset>(vectors) * static_cast<Offset>(p_.member_strides[t]);
    }
    return at;
  }

  __device__ u32 parameter_of(int k) const { return (k * lanes_ + lane_) * kParameters; }

  __device__ void fetch(u32 stage, u32 tile) {
    if (tile < end_) {
      const Part part = part_of(tile);
      WS_UNROLL for (int k = 0; k < HELD; ++k) {
        stages_.fetch(norm_, stage, k, advanced(part.at, k * lanes_),
                      part.is_live && has_vector(k));
      }
    }
    RowStages::commit();
  }

  __device__ void load_parameters(const u8* from, bool is_there, float otherwise,
                                  float (&to)[HELD][kParameters]) const {
    WS_UNROLL for (auto& vector : to) { WS_UNROLL for (float& value : vector) value = otherwise; }
    if (!is_there) return;
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const u32 at = has_vector(k) ? parameter_of(k) : 0;
      FP32_PARAMETERS
      ? load_floats(reinterpret_cast<const float*>(from) + at, to[k], kParameters)
      : load_elements(reinterpret_cast<const Element*>(from) + at, to[k], kParameters);
    }
  }

  __device__ void load_statistics(u32 tile, Statistics (&statistics)[kGroups]) const {
    const Offset first = part_of(tile).at.of[kParameter];
    WS_UNROLL for (int g = 0; g < kGroups; ++g) {
      statistics[g] = {CENTRED ? load_number(norm_.mean, first + g, true) : 0.0f,
                       load_number(norm_.spread, first + g, true)};
    }
  }

  // A group's elements in one block of the cluster.
  __device__ float count_in_block(u32 rank) const {
    const u32 before = (HELD - 1) * lanes_ + rank * kLayerThreads;
    const u32 last = min(p_.members - min(before, p_.members), static_cast<u32>(kLayerThreads));
    return static_cast<float>(((HELD - 1) * kLayerThreads + last) * VECTOR);
  }

#if CLUSTER
  __device__ ThreadSet blocks_in_warp() const { return {1, 1u << p_.cluster_log2}; }

  __device__ void exchange(float (&values)[2]) {
    exchange_in_cluster(values, blocks_in_warp().size, mailboxes_ + 2 * (turn_++ % 2));
  }

  // From the block's moments to the cluster's, with one exchange.
  __device__ void merge_moments(float& mean, float& squares) {
    float peer[2] = {mean, squares};
    exchange(peer);
    const float count = count_in_block(thread_id() & (blocks_in_warp().size - 1));
    const float first = from_lane(peer[0], 0);
    float sum[1] = {count * (peer[0] - first)};
    sum_in_warp(sum, blocks_in_warp());
    mean = multiply_add(sum[0], norm_.settings.inverse_count, first);
    sum[0] = multiply_add(count * (peer[0] - mean), peer[0] - mean, peer[1]);
    sum_in_warp(sum, blocks_in_warp());
    squares = sum[0];
  }
#endif

  // Of term(x, group) over the block's part of each group. Each vector has its own sum, so that
  // they overlap in time.
  template <class Term>
  __device__ void sum_over_groups(u32 stage, const Term& add_term, float (&sums)[kGroups]) {
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const Vector x = stages_.read(stage, k).x;
      float own[kGroups] = {};
      WS_UNROLL for (int i = 0; i < VECTOR; ++i)
          add_term(own[i % kGroups], value_in(&x, i, X_IS_FP32), i % kGroups);
      WS_UNROLL for (int g = 0; g < kGroups; ++g) sums[g] += has_vector(k) ? own[g] : 0.0f;
    }
    sum_in_block(sums, p_.team, scratch_);
    RowStages::forget_reads();
  }

  __device__ void find_statistics(u32 stage, const Part& part, Statistics (&statistics)[kGroups]) {
    float means[kGroups] = {}, squares[kGroups] = {};
    if (CENTRED) {
      sum_over_groups(stage, [](float& sum, float x, int) { sum += x; }, means);
      WS_UNROLL for (float& mean : means) mean = quotient(mean);
    }
    sum_over_groups(
        stage,
        [&](float& sum, float x, int g) { sum = multiply_add(x - means[g], x - means[g], sum); },
        squares);
#if CLUSTER
    merge_moments(means[0], squares[0]);
#endif
    WS_UNROLL for (int g = 0; g < kGroups; ++g) {
      statistics[g] = {means[g], inverse_std_of(&norm_, squares[g] * norm_.settings.inverse_count)};
      if (lane_ == 0 && part.is_live)
        save_statistics(&norm_, part.at.of[kParameter] + g, statistics[g]);
    }
  }

  // sum / count, with a step of Newton's method, so that a constant group has its value as its
  // mean.
  __device__ float quotient(float sum) const {
    const float count =
        CLUSTER ? fmaxf(count_in_block(lane_ / kLayerThreads), 1.0f) : norm_.settings.count;
    const float inverse = CLUSTER ? fast_reciprocal(count) : norm_.settings.inverse_count,
                estimate = sum * inverse;
    return multiply_add(multiply_add(-estimate, count, sum), inverse, estimate);
  }

  __device__ Coefficients coefficients(int k, int i,
                                       const Statistics (&statistics)[kGroups]) const {
    return coefficients_of(statistics[i % kGroups], scales_[k][i % kParameters],
                           biases_[k][i % kParameters]);
  }

  __device__ void sum_gradients(u32 stage, const Statistics (&statistics)[kGroups],
                                float (&sums)[2 * kGroups]) {
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const Inputs in = stages_.read(stage, k);
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        const int g = i % kGroups, own = i % kParameters;
        const Coefficients c = coefficients(k, i, statistics);
        const float gradient = incoming_gradient(&norm_, &in, i, c),
                    product = gradient * centred(&in, i, c);
        if (CENTRED) sums[2 * g] = multiply_add(gradient, scales_[k][own], sums[2 * g]);
        sums[2 * g + 1] = multiply_add(product, scales_[k][own], sums[2 * g + 1]);
        if (BIAS) parameter_sums_[k][2 * own] += gradient;
        parameter_sums_[k][2 * own + 1] =
            multiply_add(product, statistics[g].inverse_std, parameter_sums_[k][2 * own + 1]);
      }
    }
    sum_in_block(sums, p_.team, scratch_);
#if CLUSTER
    exchange(sums);
    sum_in_warp(sums, blocks_in_warp());
#endif
    RowStages::forget_reads();
  }

  __device__ void finish(u32 stage, Offsets at, const Statistics (&statistics)[kGroups],
                         const float (&sums)[2 * kGroups]) const {
    Coefficients groups[kGroups] = {};
    WS_UNROLL for (int g = 0; BACKWARD && g < kGroups; ++g) {
      groups[g] = with_group_gradient(&norm_, {}, statistics[g].inverse_std,
                                      {sums[2 * g], sums[2 * g + 1]});
    }
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const Inputs in = stages_.read(stage, k);
      Coefficients own[VECTOR];
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        own[i] = coefficients(k, i, statistics);
        own[i].slope = groups[i % kGroups].slope, own[i].offset = groups[i % kGroups].offset;
      }
      if (has_vector(k)) finish_vector(&norm_, &in, advanced(at, k * lanes_), kWholeVector, own, 1);
    }
  }

  // Each of the block's sums is one thread's to add up, over the peers.
  __device__ void store_parameter_sums() const {
    const u32 channels = p_.totals.channels.value, in_plane = p_.team.size * kParameters;
    float* const planes = norm_.totals + static_cast<u64>(channels) * (2 * worker_);
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      block_barrier();
      WS_UNROLL for (int i = 0; i < 2 * kParameters; ++i) scratch_[i * kSumsPitch + thread_id()] =
          parameter_sums_[k][i];
      block_barrier();
      const u32 first = parameter_of(k) - place_in(p_.team) * kParameters;
      _Pragma("unroll 1") for (u32 sum = thread_id(); sum < 2 * in_plane; sum += kLayerThreads) {
        const u32 plane = sum >= in_plane ? 1 : 0, own = sum - plane * in_plane;
        const float* terms = scratch_ + (2 * (own % kParameters) + plane) * kSumsPitch +
                             own / kParameters * p_.team.step;
        float total = 0.0f;
        _Pragma("unroll 4") for (u32 peer = 0; peer < p_.peers.size; ++peer) total +=
            terms[peer * p_.peers.step];
        if (first + own < channels) planes[plane * channels + first + own] = total;
      }
    }
  }

  const Norm& norm_;
  const RowParams& p_;
  float *scratch_, *mailboxes_;
  u32 worker_, end_;  // A worker is a block, or a cluster.
  u32 lanes_, lane_, peer_;
  bool has_last_;  // Of the HELD vectors; all threads have the others.
  u32 turn_ = 0;
  RowStages stages_;
  float scales_[HELD][kParameters], biases_[HELD][kParameters];
  float parameter_sums_[HELD][2 * kParameters] = {};  // dbias and dscale, in turn.
};

WS_KERNEL(kLayerThreads, BLOCKS) norm_rows(NORM_PARAMETERS, const WS_GRID_CONSTANT RowParams p) {
  WS_SHARED_ARRAY float scratch[(BACKWARD ? 2 * VECTOR : kGroups) * kSumsPitch];
  WS_SHARED_ARRAY float mailboxes[4];
  const Norm norm = NORM_OF_KERNEL;
  RowWorker worker(norm, p, scratch, mailboxes);
  let_later_kernels_start();
  wait_for_earlier_kernels();
#if COLUMNS
  if (block_x() < p.column_blocks) return sum_parameter_columns(norm, p, scratch);
#endif
  worker.run();
}
