// The weight gradient of depthwise and grouped convolutions; see params.h. Sums are added in a
// fixed order: within a lane, then across the block, then, by another kernel, across the splits.
//
// Example options: -DELEMENT=bf16 -DENGINE=0 -DSHAPE=.volume=1,
//   .planes={3,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,2},.tile_channels=1,
//   .pack=1,.filter_rows=3,.resident_threads=512,.source={1,2,0,{-1,2,2},{-1,2,2}},
//   .result={1,2,0,{0,1,2},{0,1,2}}
// Example options: -DELEMENT=bf16 -DENGINE=1 -DSHAPE=.volume=0,
//   .planes={1,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,2},.tile_channels=16,
//   .pack=2,.filter_rows=3,.resident_threads=512,.source={8,2,0,{-1,2,2},{-1,2,2}},
//   .result={8,2,0,{0,1,2},{0,1,2}}
// Example options: -DELEMENT=bf16 -DENGINE=2 -DSHAPE=.volume=0,
//   .planes={1,1,1,1,0,1},.rows={3,1,1,1,1,2},.columns={3,1,1,1,1,16},.tile_channels=1,
//   .pack=1,.filter_rows=3,.resident_threads=512,.source={1,2,0,{-1,2,2},{-2,21,16}},
//   .result={1,1,0,{0,1,2},{0,15,16}}
#include "matmul/epilogue.h"
#include "ops/conv/solvers/grouped/weight_engines.cuh"
#include "ops/conv/solvers/grouped/weight_sums.cuh"

namespace warpsmith::conv::grouped {

constexpr u32 kSlotSources = kShape.pack * kShape.source.width,
              kSlotResults = kShape.pack * kShape.result.width;
constexpr u32 kSourceParts = quotient_up(kSlotSources, Engine::kOwnerSources);
constexpr u32 kResultParts = quotient_up(kSlotResults, Engine::kOwnerResults);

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

// Writes a worker's sums, or a warp's, into its copies.
WS_FUNCTION void spill_sums(const Params& p, const Engine& engine, const Role& role,
                            float* copies) {
  const Share share(p.walk, role.owner);
  const u32 first_copy = role.worker / Engine::kWarpWorkers * Engine::kCopies;
  const u32 first_row = share.slice % kBands * kTapsH;
  const u32 first_tap = (share.slice / kBands * kShape.filter_rows + first_row) * kTapsW;
  engine.for_each_sum([&](u32 copy, u32 own_result, u32 own_source, int tap, float sum) {
    const u32 result = share.result + own_result, source = share.source + own_source;
    if (result >= kSlotResults || source / kShape.source.width != result / kShape.result.width)
      return;
    if (kShape.filter_rows % kTapsH != 0 && first_row + tap / kTapsW >= kShape.filter_rows) return;
    const u32 filter = share.slot * kSlotResults + result;
    float* taps = copies + ((first_copy + copy) * p.copy_floats + filter * kFilterElements +
                            filter / 2 + source % kShape.source.width * kSourceStep);
    taps[(first_tap + tap) * kTapStep] = sum;
  });
}

WS_FUNCTION u32 offset_in_dw(const Filter& filter, u32 first_group, u32 element) {
  return (first_group * kShape.result.width + element / kFilterElements) * filter.result +
         element / kSourceStep % kShape.source.width * filter.source +
         tap_offset(filter, element / kTapStep % kFilterTaps);
}

WS_KERNEL(kShape.resident_threads, 1)
grouped_weights(MADE_OPERAND_PARAMETERS const Element* __restrict__ input,
                const Element* __restrict__ dy, Output* dw, float* partials,
                const __grid_constant__ Params p, EPILOGUE_PARAMETERS) {
  extern __shared__ __align__(16) char shared[];
  const SourceTensor x{p, input, MADE_OPERAND_FIELDS};
  write_made_operand(&x.maker, blockDim.x);
  prefetch_inputs(p, x.input, dy);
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
      p, place, shared, x,
      [&](u32 step, u32 stage) {
        fetch_box<kShape.result.chunk_bytes>(p.result_box, shared, dy, step,
                                             stage + p.source_bytes);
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
  auto* copies = reinterpret_cast<float*>(shared);
  block_barrier();
  if (role.computes) spill_sums(p, engine, role, copies);
  total_copies(
      p, place, x, [&](const Position& at) { return load_element(dy + offset_in(p.result, at)); },
      copies);
  if (p.writes_partials) return write_partials(p, place, copies, partials);
#pragma unroll 2
  for (u32 i = thread_id(); i < block_elements(p, place); i += blockDim.x) {
    finish_element(EPILOGUE_OF_KERNEL, dw, offset_in_dw(p.filter, first_group, i), 0,
                   copies[place_in_copy(i)]);
  }
}

}  // namespace warpsmith::conv::grouped
