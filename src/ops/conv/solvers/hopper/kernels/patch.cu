// Forward and backward data from patches (patch_source.cuh): the pixels are multiplied from
// registers, and the filters stream through a ring of their own, one tap at a time.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=256 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=2 -DPRODUCER_REGISTERS=56 -DCONSUMER_REGISTERS=200
//   -DCHUNK_BUFFERS=2 -DSTORE=1 -DROWS_INNERMOST=1 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=0 -DSOURCE=2 -DGATHER_PIXELS=2 -DPATCH_ROW_BYTES=128 -DSPREAD=0 -DPHASES=0
// clang-format on
#include "matmul/wgmma/pieces.cuh"
#include "ops/conv/solvers/hopper/kernels/image_tile.cuh"
#include "ops/conv/solvers/hopper/kernels/patch_source.cuh"

static_assert(Patch::kRowBytes == Block::kStepBytes);

// The patches follow the filters' stages.
WS_FUNCTION u32 patch_address(const PatchParams& p, u32 stage) {
  return stages_address() + p.filter_stages * kColumnOperandBytes + stage * Patch::bytes(p.source);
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
        WS_UNROLL for (u32 piece = 0; piece < Block::kPieces; ++piece) {
          feed.begin_step(kColumnOperandBytes);
          tile.feed_filters(feed, 0, map, p.source.taps[tap].filter_tap,
                            (chunk * Block::kPieces + piece) * kStepK, p.source.channels);
          feed.end_step();
        }
      }
    }
  });
  let_later_kernels_start();
}

// A consumer's walk over a tile's taps, and then its chunks of channels.
class TapWalk {
 public:
  u32 rows[Block::kSlabs];  // That this lane gives to ldmatrix in this step.

  __device__ TapWalk(const PatchParams& p, const ImageTile& tile, Ring<>& patches, u32 warp)
      : p_(p),
        patches_(patches),
        first_(p.source, Pixel(p.tiles.rows, tile.row)),
        first_tap_(p.first_tap[tile.phase]),
        end_tap_(p.first_tap[tile.phase + 1]),
        tap_(steps() > 0 ? first_tap_ : 0) {
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      const u32 row =
          tile.row + warp / 4 * kConsumerRows + slab * kSlabRows + warp % 4 * 16 + lane_id() % 16;
      pixels_[slab] = {p.source, Pixel(p.tiles.rows, row < p.tiles.rows.count ? row : tile.row)};
    }
    find_rows();
  }

  __device__ u32 steps() const { return p_.chunks * (end_tap_ - first_tap_); }

  __device__ void wait_for_rows() const {
    if (p_.source.taps[tap_].starts_patch) patches_.wait_until_full();
  }

  // Once this step's rows have been read.
  __device__ void advance() {
    if (p_.source.taps[tap_].ends_patch) patches_.advance(), patches_.release_previous();
    tap_ = tap_ + 1 == end_tap_ ? first_tap_ : tap_ + 1;
    find_rows();
  }

 private:
  __device__ void find_rows() {
    const PatchTap& tap = p_.source.taps[tap_];
    WS_UNROLL for (int slab = 0; slab < Block::kSlabs; ++slab) {
      rows[slab] = pixels_[slab].address(p_.source, tap, patch_address(p_, patches_.stage),
                                         first_.patch_start(tap.lead), lane_id() / 16 * 16);
    }
  }

  const PatchParams& p_;
  Ring<>& patches_;
  GridPixel first_, pixels_[Block::kSlabs];
  u32 first_tap_, end_tap_, tap_;
};

WS_FUNCTION void multiply_patches(Accumulators& accumulators, TapWalk& walk, Ring<>& filters) {
  const u32 steps = walk.steps();
  accumulators.clear();
  _Pragma("unroll 1") for (u32 step = 0; step < steps; ++step) {
    const FilterOperand filter(stages_address() + filters.stage * kColumnOperandBytes);
    walk.wait_for_rows();
    filters.wait_until_full();
    // Each step finds the next one's rows while its own products run.
    multiply_fragments(
        accumulators, filter,
        [&](u32(&fragment)[4], int slab, int slice) {
          load_matrices(fragment, walk.rows[slab] ^ 32 * slice);
        },
        [&] {
          if (step > 0) filters.release_previous();
        },
        [&] { walk.advance(); });
    filters.advance();
  }
  accumulators.wait();
  if (steps > 0) filters.release_previous();
}

// The operands of multiply_pieces().
struct PatchPieces : StagedColumnPieces<FilterOperand, Ring<>, kColumnOperandBytes, 0> {
  const PatchSource& source;
  TapWalk& walk;

  __device__ void load(RowPiece& rows, Piece piece, u32 /*stage*/) const {
    if (piece == kHigh) walk.wait_for_rows();
    rows.load<false>(
        [&](int slab, int slice) { return in_plane(source, walk.rows[slab], piece) ^ 32 * slice; });
  }
  __device__ void finish_rows() const { walk.advance(); }
};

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
      TapWalk walk(p, tile, patches, warp);
      if constexpr (Block::kPieces > 1) {
        multiply_pieces(accumulators, PatchPieces{{filters}, p.source, walk}, walk.steps());
      } else {
        multiply_patches(accumulators, walk, filters);
      }
      store.store(accumulators, tile);
    });
    store.finish();
  }
}
