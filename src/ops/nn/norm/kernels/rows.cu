// Layer and RMS norm, reading each input once. A team of threads takes a group, with up to HELD
// vectors each, and with CLUSTER the team is a whole cluster. A thread keeps to its own parameters,
// so their values and the sums of their gradients stay in its registers from tile to tile.
//
// A vector has VECTOR elements of one group or, with ACROSS_GROUPS, one element of VECTOR groups.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=0 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DHELD=3 -DSTAGES=2 -DBLOCKS=2
// -DACROSS_GROUPS=0 -DFLAT=1 -DCLUSTER=1 -DCENTRED=1 -DBIAS=1
// Example options: -DELEMENT=fp16 -DBACKWARD=0 -DX_IS_FP32=0 -DY_IS_FP32=1 -DVECTOR=4
// -DACTIVATION=10 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DHELD=6 -DSTAGES=2 -DBLOCKS=2
// -DACROSS_GROUPS=1 -DFLAT=0 -DCLUSTER=0 -DCENTRED=0 -DBIAS=0
#include "ops/nn/norm/kernels/totals.h"
// After the formulas, which choose the activations' precision.
#include "ops/nn/norm/kernels/row_ring.cuh"
#include "ops/nn/norm/kernels/thread_sums.cuh"

// Of one vector.
constexpr int kGroups = ACROSS_GROUPS ? VECTOR : 1, kParameters = VECTOR / kGroups;

using XRing = RowRing<X_IS_FP32>;
using DyRing = RowRing<Y_IS_FP32>;

// A thread's part of a tile.
struct Part {
  Offsets at;  // Of its first vector.
  u32 vectors;
};

class RowWorker {
 public:
  __device__ RowWorker(const Norm& norm, const RowParams& p, u8* ring, float* scratch,
                       float* mailboxes)
      : norm_(norm),
        p_(p),
        x_(shared_address(ring), norm.x),
        dy_(shared_address(ring) + XRing::kSize, norm.dy),
        scratch_(scratch),
        mailboxes_(mailboxes),
        lanes_(p.team.size << p.cluster_log2),
        lane_((block_x() & ((1u << p.cluster_log2) - 1)) * p.team.size + place_in(p.team)),
        peer_(place_in(p.peers)),
        vectors_(lane_ < p.members ? (p.members - lane_ + lanes_ - 1) / lanes_ : 0) {}

  __device__ void run() {
    const u32 first = block_x() >> p_.cluster_log2, step = grid_x() >> p_.cluster_log2;
    WS_UNROLL for (u32 stage = 0; stage < STAGES; ++stage) fetch(stage, first + stage * step);
    load_parameters();
    Statistics next[kGroups];
    if (BACKWARD) load_statistics(first, next);
    u32 stage = 0;
    _Pragma("unroll 1") for (u32 tile = first; tile < p_.tiles; tile += step) {
      const Part part = part_of(tile);
      Statistics statistics[kGroups];
      if (BACKWARD) {
        WS_UNROLL for (int g = 0; g < kGroups; ++g) statistics[g] = next[g];
        load_statistics(tile + step, next);
      }
      wait_for_copies<STAGES - 1>();
      float sums[2 * kGroups] = {};
      BACKWARD ? sum_gradients(stage, part, statistics, sums)
               : find_statistics(stage, part, statistics);
      finish(stage, part, statistics, sums);
      fetch(stage, tile + STAGES * step);
      stage = stage + 1 == STAGES ? 0 : stage + 1;
    }
    if (BACKWARD && p_.totals.parts > 0) store_parameter_sums(first);
    if (CLUSTER) cluster_arrive_relaxed(), cluster_wait();
  }

 private:
  static __device__ u32 place_in(ThreadSet set) { return thread_id() / set.step & (set.size - 1); }

  // From the last tile down: what the kernel before wrote last is the most likely to be in L2.
  __device__ Part part_of(u32 tile) const {
    const Index group = static_cast<Index>(p_.tiles - 1 - tile) * p_.peers.size + peer_;
    const bool is_live = tile < p_.tiles && group < static_cast<Index>(p_.groups.count);
    Part part{offsets_at(&p_.groups, FLAT, is_live ? group : 0), is_live ? vectors_ : 0};
    WS_UNROLL for (int t = 0; t < kParameter; ++t) {
      part.at.of[t] += static_cast<Offset>(lane_) * static_cast<Offset>(p_.member_strides[t]);
    }
    return part;
  }

  __device__ Offset step_in(int tensor) const {
    return static_cast<Offset>(lanes_) * static_cast<Offset>(p_.member_strides[tensor]);
  }

  __device__ u32 parameter_of(u32 k, int i) const { return (k * lanes_ + lane_) * kParameters + i; }

  __device__ void fetch(u32 stage, u32 tile) const {
    const Part part = part_of(tile);
    x_.fetch(stage, part.at.of[kFirst], step_in(kFirst), part.vectors);
    if (BACKWARD) dy_.fetch(stage, part.at.of[kSecond], step_in(kSecond), part.vectors);
    commit_copies();
  }

  __device__ Inputs read(u32 stage, u32 k) const {
    Inputs in{x_.read(stage, k)};
    if (BACKWARD) in.dy = dy_.read(stage, k);
    return in;
  }

  __device__ void load_vector_of(const u8* parameters, bool is_there, float otherwise,
                                 float (&to)[HELD][kParameters]) const {
    WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
      WS_UNROLL for (float& value : to[k]) value = otherwise;
    }
    if (!is_there) return;
    // One branch for all, so that no load waits for another.
    const auto at = [&](u32 k) { return k < vectors_ ? parameter_of(k, 0) : 0; };
    if (norm_.settings.has_fp32_parameters) {
      WS_UNROLL for (u32 k = 0; k < HELD; ++k)
          load_floats(reinterpret_cast<const float*>(parameters) + at(k), to[k], kParameters);
    } else {
      WS_UNROLL for (u32 k = 0; k < HELD; ++k)
          load_elements(reinterpret_cast<const Element*>(parameters) + at(k), to[k], kParameters);
    }
  }

  __device__ void load_parameters() {
    load_vector_of(norm_.scale, norm_.settings.has_scale, 1.0f, scales_);
    const bool needs_bias = BIAS && (!BACKWARD || ACTIVATION != kActivationIdentity);
    load_vector_of(norm_.bias, needs_bias && norm_.settings.has_bias, 0.0f, biases_);
  }

  __device__ void load_statistics(u32 tile, Statistics (&statistics)[kGroups]) const {
    const Offset first = part_of(tile).at.of[kParameter];
    WS_UNROLL for (int g = 0; g < kGroups; ++g) {
      statistics[g] = {CENTRED ? norm_.mean[first + g] : 0.0f, norm_.inverse_std[first + g]};
    }
  }

  template <int kCount>
  __device__ void sum_in_team(float (&values)[kCount]) {
    sum_in_block(values, p_.team, scratch_);
    if constexpr (CLUSTER && kCount <= 2)
      sum_in_cluster(values, 1u << p_.cluster_log2, mailboxes_ + 2 * (turn_++ % 2));
  }

  __device__ void find_statistics(u32 stage, const Part& part, Statistics (&statistics)[kGroups]) {
    float means[kGroups] = {}, squares[kGroups] = {};
    const auto for_each_element = [&](const auto& visit) {
      WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
        if (k >= part.vectors) break;
        const Vector x = x_.read(stage, k);
        WS_UNROLL for (int i = 0; i < VECTOR; ++i) visit(i % kGroups, value_in(&x, i, X_IS_FP32));
      }
    };
    if (CENTRED) {
      for_each_element([&](int g, float x) { means[g] += x; });
      sum_in_team(means);
      WS_UNROLL for (float& mean : means) mean /= norm_.settings.count;
    }
    for_each_element(
        [&](int g, float x) { squares[g] = multiply_add(x - means[g], x - means[g], squares[g]); });
    sum_in_team(squares);
    WS_UNROLL for (int g = 0; g < kGroups; ++g) {
      statistics[g] = {means[g], inverse_std_of(&norm_, squares[g] / norm_.settings.count)};
      if (lane_ == 0 && part.vectors > 0)
        save_statistics(&norm_, part.at.of[kParameter] + g, statistics[g]);
    }
  }

  __device__ Coefficients coefficients(u32 k, int i,
                                       const Statistics (&statistics)[kGroups]) const {
    return coefficients_of(statistics[i % kGroups], scales_[k][i % kParameters],
                           biases_[k][i % kParameters]);
  }

  __device__ void sum_gradients(u32 stage, const Part& part,
                                const Statistics (&statistics)[kGroups],
                                float (&sums)[2 * kGroups]) {
    WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
      if (k >= part.vectors) break;
      const Inputs in = read(stage, k);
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
    sum_in_team(sums);
  }

  __device__ void finish(u32 stage, Part part, const Statistics (&statistics)[kGroups],
                         const float (&sums)[2 * kGroups]) const {
    Coefficients groups[kGroups] = {};
    WS_UNROLL for (int g = 0; BACKWARD && g < kGroups; ++g) {
      groups[g] = with_group_gradient(&norm_, {}, statistics[g].inverse_std,
                                      {sums[2 * g], sums[2 * g + 1]});
    }
    WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
      if (k >= part.vectors) break;
      const Inputs in = read(stage, k);
      Coefficients own[VECTOR];
      WS_UNROLL for (int i = 0; i < VECTOR; ++i) {
        own[i] = coefficients(k, i, statistics);
        own[i].slope = groups[i % kGroups].slope, own[i].offset = groups[i % kGroups].offset;
      }
      finish_vector(&norm_, &in, part.at, own, 1);
      part.at.of[kResult] += step_in(kResult);
    }
  }

  __device__ void store_parameter_sums(u32 part) {
    WS_UNROLL for (u32 k = 0; k < HELD; ++k) {
      sum_in_block(parameter_sums_[k], p_.peers, scratch_);
      if (peer_ != 0 || k >= vectors_) continue;
      WS_UNROLL for (int plane = 0; plane < 2; ++plane) {
        float sums[kParameters];
        WS_UNROLL for (int i = 0; i < kParameters; ++i) sums[i] = parameter_sums_[k][2 * i + plane];
        store_floats(norm_.totals +
                         static_cast<u64>(p_.totals.channels.value) * (2 * part + plane) +
                         parameter_of(k, 0),
                     sums, kParameters);
      }
    }
  }

  const Norm& norm_;
  const RowParams& p_;
  XRing x_;
  DyRing dy_;
  float *scratch_, *mailboxes_;
  u32 lanes_, lane_, peer_;
  u32 vectors_;  // The thread's, in each group.
  u32 turn_ = 0;
  float scales_[HELD][kParameters], biases_[HELD][kParameters];
  float parameter_sums_[HELD][2 * kParameters] = {};  // dbias and dscale, in turn.
};

WS_KERNEL(kLayerThreads, BLOCKS) norm_rows(NORM_PARAMETERS, const __grid_constant__ RowParams p) {
  extern __shared__ __align__(16) u8 ring[];
  WS_SHARED_ARRAY float scratch[(BACKWARD ? 2 * VECTOR : kGroups) * kLayerThreads];
  WS_SHARED_ARRAY float mailboxes[4];
  const Norm norm = NORM_OF_KERNEL;
  RowWorker worker(norm, p, ring, scratch, mailboxes);
  let_later_kernels_start();
  wait_for_earlier_kernels();
  worker.run();
}
