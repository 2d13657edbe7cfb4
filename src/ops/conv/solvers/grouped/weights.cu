// The weight gradient of depthwise and grouped convolutions; see params.h. Sums are added in a
// fixed order: within a lane, then across the block, then, by another kernel, across the splits.
//
// Example options: -DELEMENT=bf16 -DENGINE=0 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=1 -DRESULT_WIDTH=1
//   -DPACK=1 -DTILE_CHANNELS=1 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=2 -DSOURCE_CHUNK=0
//   -DRESULT_CHUNK=0 -DRESIDENT_THREADS=512 -DVOLUME=1 -DFILTER_H=3 -DPLANES=3,1,1,1,0,1
//   -DROWS=3,1,1,1,1,2 -DCOLUMNS=3,1,1,1,1,2 -DSOURCE_DOWN=-1,2,2 -DSOURCE_ACROSS=-1,2,2
//   -DRESULT_DOWN=0,1,2 -DRESULT_ACROSS=0,1,2
// Example options: -DELEMENT=bf16 -DENGINE=1 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=8 -DRESULT_WIDTH=8
//   -DPACK=2 -DTILE_CHANNELS=16 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=2 -DSOURCE_CHUNK=0
//   -DRESULT_CHUNK=0 -DRESIDENT_THREADS=512 -DVOLUME=0 -DFILTER_H=3 -DPLANES=1,1,1,1,0,1
//   -DROWS=3,1,1,1,1,2 -DCOLUMNS=3,1,1,1,1,2 -DSOURCE_DOWN=-1,2,2 -DSOURCE_ACROSS=-1,2,2
//   -DRESULT_DOWN=0,1,2 -DRESULT_ACROSS=0,1,2
// Example options: -DELEMENT=bf16 -DENGINE=2 -DCHANNELS_LAST=0 -DSOURCE_WIDTH=1 -DRESULT_WIDTH=1
//   -DPACK=1 -DTILE_CHANNELS=1 -DSOURCE_VECTOR=2 -DRESULT_VECTOR=1 -DSOURCE_CHUNK=0
//   -DRESULT_CHUNK=0 -DRESIDENT_THREADS=512 -DVOLUME=0 -DFILTER_H=3 -DPLANES=1,1,1,1,0,1
//   -DROWS=3,1,1,1,1,2 -DCOLUMNS=3,1,1,1,1,16 -DSOURCE_DOWN=-1,2,2 -DSOURCE_ACROSS=-2,21,16
//   -DRESULT_DOWN=0,1,2 -DRESULT_ACROSS=0,15,16
#include "matmul/epilogue.h"
#include "ops/conv/solvers/grouped/direct_sums.cuh"
#include "ops/conv/solvers/grouped/weight_engines.cuh"

namespace warpsmith::conv::grouped {

constexpr u32 kSlotSources = PACK * SOURCE_WIDTH, kSlotResults = PACK * RESULT_WIDTH;
constexpr u32 kSourceParts = quotient_up(kSlotSources, Engine::kOwnerSources);
constexpr u32 kResultParts = quotient_up(kSlotResults, Engine::kOwnerResults);
constexpr u32 kFilterElements = SOURCE_WIDTH * kFilterTaps;
constexpr u32 kSourceStep = CHANNELS_LAST ? 1 : kFilterTaps;
constexpr u32 kTapStep = CHANNELS_LAST ? SOURCE_WIDTH : 1;
constexpr u32 kGroupElements = RESULT_WIDTH * kFilterElements;

// An owner's slice of the filter, its slot, and its first channels within that.
struct Share {
  u32 slice = 0, slot, source, result;

  __device__ Share(const Walk& walk, u32 owner) {
    if constexpr (kSlices > 1) {
      slice = owner;
      owner = divmod(&slice, walk.slice_owners);
    }
    slot = owner / (kSourceParts * kResultParts);
    source = owner % kSourceParts * Engine::kOwnerSources;
    result = owner / kSourceParts % kResultParts * Engine::kOwnerResults;
  }
};

// A copy of the block's part of dw is in KCRS order, or KRSC. A float is left out after every
// second filter, so that the quads of a warp write to different banks.
WS_FUNCTION u32 place_in_copy(u32 element) { return element + element / (2 * kFilterElements); }

// Writes a worker's sums, or a warp's, into its copies.
WS_FUNCTION void spill_sums(const Params& p, const Engine& engine, const Role& role,
                            float* copies) {
  const Share share(p.walk, role.owner);
  const u32 first_copy = role.worker / Engine::kWarpWorkers * Engine::kCopies;
  const u32 first_row = share.slice % kBands * kTapsH;
  const u32 first_tap = (share.slice / kBands * FILTER_H + first_row) * kTapsW;
  engine.for_each_sum([&](u32 copy, u32 own_result, u32 own_source, int tap, float sum) {
    const u32 result = share.result + own_result, source = share.source + own_source;
    if (result >= kSlotResults || source / SOURCE_WIDTH != result / RESULT_WIDTH) return;
    if (FILTER_H % kTapsH != 0 && first_row + tap / kTapsW >= FILTER_H) return;
    const u32 filter = share.slot * kSlotResults + result;
    float* taps = copies + ((first_copy + copy) * p.copy_floats + filter * kFilterElements +
                            filter / 2 + source % SOURCE_WIDTH * kSourceStep);
    taps[(first_tap + tap) * kTapStep] = sum;
  });
}

// Sums are added for this many elements at once, to hide the latency of shared memory.
constexpr int kBatch = 4;

// Leaves the sum of all the copies in the first. A team of lanes shares each element.
WS_FUNCTION void add_copies(const Params& p, u32 elements, float* copies) {
  const u32 team = 1u << p.team_bits, member = thread_id() & (team - 1);
  const u32 teams = blockDim.x >> p.team_bits;
#pragma unroll 1
  for (u32 start = 0; start < elements; start += kBatch * teams) {
    const u32 first = start + (thread_id() >> p.team_bits);
    float sums[kBatch] = {};
#pragma unroll 2
    for (u32 copy = member; copy < p.copies; copy += team) {
      WS_UNROLL for (int i = 0; i < kBatch; ++i) {
        const u32 element = first + i * teams;
        if (element < elements) sums[i] += copies[copy * p.copy_floats + place_in_copy(element)];
      }
    }
#pragma unroll 1
    for (u32 apart = team / 2; apart > 0; apart /= 2) {
      WS_UNROLL for (float& sum : sums) sum += __shfl_xor_sync(~0u, sum, apart);
    }
    WS_UNROLL for (int i = 0; i < kBatch; ++i) {
      const u32 element = first + i * teams;
      if (element < elements && member == 0) copies[place_in_copy(element)] = sums[i];
    }
  }
}

WS_FUNCTION u32 offset_in_dw(const Filter& filter, u32 first_group, u32 element) {
  return (first_group * RESULT_WIDTH + element / kFilterElements) * filter.result +
         element / kSourceStep % SOURCE_WIDTH * filter.source +
         tap_offset(filter, element / kTapStep % kFilterTaps);
}

WS_KERNEL(RESIDENT_THREADS, 1)
grouped_weights(const Element* __restrict__ x, const Element* __restrict__ dy, Output* dw,
                float* partials, const __grid_constant__ Params p, EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(16) char shared[];
  prefetch_inputs(p, x, dy);
  const Position place = place_of_block(p.walk);
  const Role role = role_of_thread<Engine::kWarpWorkers>(p.walk, Engine::worker_in_warp());
  const Share share(p.walk, role.owner);
  // Lanes past the slot's last channel read its last again, and their sums are dropped.
  const u32 lane_source =
      share.slot * kSlotSources + min(share.source + Engine::channel_lane() * Engine::kLaneSources,
                                      kSlotSources - Engine::kLaneSources);
  const u32 lane_result =
      share.slot * kSlotResults + min(share.result + Engine::channel_lane() * Engine::kLaneResults,
                                      kSlotResults - Engine::kLaneResults);
  Engine engine;
  walk_steps(
      p, place, shared,
      [&](u32 step, u32 stage) {
        fetch_box<SOURCE_CHUNK>(p.source_box, shared, x, step, stage);
        fetch_box<RESULT_CHUNK>(p.result_box, shared, dy, step, stage + p.source_bytes);
      },
      [] {},
      [&](u32 /*step*/, u32 stage) {
        for_each_tile<Engine::kWarpWorkers>(p.walk, role, [&](const Tile& tile) {
          engine.add({p.source, shared + stage,
                      Source::corner(tile, 0, lane_source, Engine::source_shift(), share.slice)},
                     {p.result, shared + stage + p.source_bytes,
                      Result::corner(tile, 0, lane_result, Engine::result_shift())},
                     tile.exists);
        });
      });

  const u32 first_group = place.channel * p.filter.block_groups;
  const u32 elements = min(p.filter.block_groups, p.filter.groups - first_group) * kGroupElements;
  auto* copies = reinterpret_cast<float*>(shared);
  block_barrier();
  if (role.computes) spill_sums(p, engine, role, copies);
  if (p.copies > 1) {
    block_barrier();
    add_copies(p, elements, copies);
  }
  block_barrier();
  float total = 0;
#pragma unroll 4
  for (u32 i = thread_id(); i < elements; i += blockDim.x) total += copies[place_in_copy(i)];
#pragma unroll 1
  for (u32 i = thread_id(); total != total && i < elements; i += blockDim.x) {
    float& sum = copies[place_in_copy(i)];
    if (sum == sum) continue;
    const u32 result = first_group * RESULT_WIDTH + i / kFilterElements;
    const u32 source = result / RESULT_WIDTH * SOURCE_WIDTH + i / kSourceStep % SOURCE_WIDTH;
    sum = direct_gradient(p, place, x, dy, source, result, i / kTapStep % kFilterTaps);
  }
  if (p.writes_partials) {
    const u64 split = divide(block_x(), p.walk.channel_blocks);
    float* own = partials + (split * p.filter.groups + first_group) * kGroupElements;
#pragma unroll 4
    for (u32 i = thread_id(); i < elements; i += blockDim.x) own[i] = copies[place_in_copy(i)];
    return;
  }
#pragma unroll 2
  for (u32 i = thread_id(); i < elements; i += blockDim.x) {
    finish_element(EPILOGUE_OF_KERNEL, dw, offset_in_dw(p.filter, first_group, i), 0,
                   copies[place_in_copy(i)]);
  }
}

}  // namespace warpsmith::conv::grouped
