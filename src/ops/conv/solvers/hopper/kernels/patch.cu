// Forward and backward data from patches (patch_source.cuh): the pixels are multiplied from
// registers, and the filters stream through a ring of their own, one tap at a time.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=2 -DPRODUCER_REGISTERS=56 -DCONSUMER_REGISTERS=200
//   -DCHUNK_BUFFERS=2 -DSTORE=1 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=0 -DSOURCE=2 -DGATHER_PIXELS=2 -DPATCH_ROW_BYTES=128 -DSPREAD=0 -DPHASES=0
// clang-format on
#include "ops/conv/solvers/hopper/kernels/image_tile.cuh"
#include "ops/conv/solvers/hopper/kernels/patch_source.cuh"

static_assert(Patch::kRowBytes == Block::kStepBytes);

// The patches follow the filters' stages.
WS_FUNCTION u32 patch_address(const PatchParams& p, u32 stage) {
  return stages_address() + p.filter_stages * kColumnOperandBytes +
         stage * p.source.rows * Block::kStepBytes;
}

// Calls visit(order) for each patch that this block needs, to be put in the ring's next stage.
template <class Visit>
WS_FUNCTION void for_each_patch(const PatchParams& p, const StoreOperands& out, const Ring<>& ring,
                                const Visit& visit) {
  for_each_tile(out.schedule, [&](u32 index) {
    const ImageTile tile(p.tiles, out, index);
    const GridPixel first(p.source, Pixel(p.tiles.rows, tile.row));
    const u32 begin = p.first_segment[tile.phase], end = p.first_segment[tile.phase + 1];
    _Pragma("unroll 1") for (u32 chunk = 0; chunk < p.chunks; ++chunk) {
      _Pragma("unroll 1") for (u32 i = begin; i < end; ++i) {
        const PatchSegment& segment = p.source.segments[i];
        visit(PatchOrder{segment, tile.group, chunk, first.patch_start(segment.lead),
                         patch_address(p, ring.stage)});
      }
    }
  });
}

WS_FUNCTION void load_filters(const PatchParams& p, const StoreOperands& out, const TensorMap& map,
                              Ring<> ring) {
  Feed<kColumnOperandBytes> feed{ring};
  for_each_tile(out.schedule, [&](u32 index) {
    const ImageTile tile(p.tiles, out, index);
    const u32 begin = p.first_tap[tile.phase], end = p.first_tap[tile.phase + 1];
    _Pragma("unroll 1") for (u32 chunk = 0; chunk < p.chunks; ++chunk) {
      _Pragma("unroll 1") for (u32 tap = begin; tap < end; ++tap) {
        feed.begin_step(kColumnOperandBytes);
        tile.feed_filters(feed, 0, map, p.source.taps[tap].filter_tap, chunk * kStepK,
                          p.source.channels);
        feed.end_step();
      }
    }
  });
  let_later_kernels_start();
}

WS_FUNCTION void multiply_patches(Accumulators& accumulators, const PatchParams& p,
                                  const ImageTile& tile, Ring<>& patches, Ring<>& filters,
                                  u32 warp) {
  GridPixel pixels[Block::kSlabs];
  WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
    const u32 row =
        tile.row + warp / 4 * kConsumerRows + slab * kSlabRows + warp % 4 * 16 + lane_id() % 16;
    pixels[slab] = {p.source, Pixel(p.tiles.rows, row < p.tiles.rows.count ? row : tile.row)};
  }
  const GridPixel first(p.source, Pixel(p.tiles.rows, tile.row));
  const u32 first_tap = p.first_tap[tile.phase], end_tap = p.first_tap[tile.phase + 1];
  const u32 steps = p.chunks * (end_tap - first_tap);

  // Each step finds the next one's rows while its own products run.
  u32 rows[Block::kSlabs];
  const auto find_rows = [&](const PatchTap& tap, u32 stage) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      rows[slab] = pixels[slab].address(p.source, tap, patch_address(p, stage),
                                        first.patch_start(tap.lead), lane_id() / 16 * 16);
    }
  };
  u32 tap = steps > 0 ? first_tap : 0;
  find_rows(p.source.taps[tap], patches.stage);

  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const FilterOperand filter(stages_address() + filters.stage * kColumnOperandBytes);
    const bool ends_patch = p.source.taps[tap].ends_patch;
    if (p.source.taps[tap].starts_patch) patches.wait_until_full();
    filters.wait_until_full();
    multiply_fragments(
        accumulators, filter,
        [&](u32(&fragment)[4], int slab, int slice) {
          load_matrices(fragment, rows[slab] ^ 32 * slice);
        },
        [&] {
          if (step > 0) filters.release_previous();
        },
        [&] {
          if (ends_patch) patches.advance(), patches.release_previous();
          tap = tap + 1 == end_tap ? first_tap : tap + 1;
          find_rows(p.source.taps[tap], patches.stage);
        });
    filters.advance();
  }
  accumulators.wait();
  if (steps > 0) filters.release_previous();
}

HOPPER_KERNEL hopper_patch(KERNEL_CONSTANT TensorMap source_map, const Element* source,
                           KERNEL_CONSTANT TensorMap filter, KERNEL_CONSTANT PatchParams p,
                           STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  const u32 warp = uniform_warp_id();
  Ring<> patches{barriers_address(), p.patch_stages};
  Ring<> filters{patch_barriers_address(), p.filter_stages};
  make_ring(patches, warp, Patch::kIsGathered ? kGatherWarps : 1);
  make_ring(filters, warp);
  if (warp == kConsumerWarps + 1) write_zeros();
  prepare_store(out, warp);
  if (warp == kConsumerWarps && elect_one()) {
    if constexpr (!Patch::kIsGathered) prefetch_map(source_map);
    prefetch_map(filter);
  }
  start_block();

  if (warp >= kConsumerWarps) {
    become_producer();
    const u32 loader = warp - kConsumerWarps;
    if (loader == 4 * Block::kProducers - 1) {
      if (elect_one()) load_filters(p, out, filter, filters);
    } else if constexpr (Patch::kIsGathered) {
      PatchGatherer gatherer{p.source, source, loader};
      for_each_patch(p, out, patches,
                     [&](const PatchOrder& order) { gatherer.gather(order, patches); });
    } else if (loader == 1) {
      load_inputs(out, [&](u32 index) { return ImageTile(p.tiles, out, index); });
    } else if (loader == 0 && elect_one()) {
      for_each_patch(p, out, patches, [&](const PatchOrder& order) {
        load_patch(p.source, source_map, order, patches);
      });
    }
  } else {
    become_consumer();
    TileStore store(out, warp / 4);
    for_each_tile(out.schedule, [&](u32 index) {
      const ImageTile tile(p.tiles, out, index);
      Accumulators accumulators{};
      store.begin(tile);
      multiply_patches(accumulators, p, tile, patches, filters, warp);
      store.store(accumulators, tile);
    });
    store.finish();
  }
}
