// Batch, group and instance norm that read their inputs once, by keeping a strip of whole groups in
// the shared memory of a team of blocks, which may be all that the GPU holds. The launch is
// cooperative, and each team takes strip after strip.
//
// A block's batches pass through a ring, in order. Each is fetched, summarized kRingDepth steps
// later, and finished when the ring needs its slot, so the next strip streams in while this one
// streams out. If a tile overflows the ring, its first batches are fetched again after its last.
// Example options: -DELEMENT=bf16 -DBACKWARD=0 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=3 -DRESIDUAL=0 -DMASK=1 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DSTAGE=2 -DVECTORS=0 -DHELD=4 -DROW_DIMS=1 -DBLOCKS=1 -DMERGES=0 -DCLUSTER=0
// -DRING=1 -DSUMS_IMAGES=0 -DEVICTS_INPUTS=1 -DEVICTS_RESULTS=1
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DX_IS_FP32=0 -DY_IS_FP32=0 -DVECTOR=8
// -DACTIVATION=10 -DRESIDUAL=0 -DMASK=0 -DDRESIDUAL=0 -DFROZEN=0 -DFP32_PARAMETERS=1
// -DFP32_STATISTICS=1 -DSTAGE=2 -DVECTORS=2 -DHELD=2 -DROW_DIMS=2 -DBLOCKS=1 -DMERGES=1 -DCLUSTER=0
// -DRING=1 -DSUMS_IMAGES=1
#include "ops/nn/norm/kernels/channels.h"
#include "ops/nn/norm/kernels/mailbox.cuh"
#include "ops/nn/norm/kernels/passes.h"

// A place in the order in which a block's batches pass through its ring.
struct Cursor {
  Tile tile;
  u32 number;     // Of the tile.
  u32 visit = 0;  // Within the tile: first each batch, and then those that overflowed.
  u32 slot = 0;
};

class ResidentWorker {
 public:
  __device__ ResidentWorker(const Norm& norm, const ResidentParams& params, u64* letters,
                            Shared& shared, float* first_table)
      : norm_(norm),
        params_(params),
        p_(params.tile),
        mailbox_(letters, channels_in_part(&p_.totals)),
        shared_(shared),
        first_table_(first_table),
        fetching_{tile_of(&p_, block_x(), true), block_x()},
        summarizing_(fetching_),
        finishing_(fetching_),
        batches_(fetching_.tile.batches),
        overflow_(batches_ - min(batches_, p_.slots.value)) {}

  __device__ void run() {
    // Before any fetch, for which its fence would wait.
    mailbox_.start_clearing(p_.splits.value + 1);
    _Pragma("unroll 1") for (int step = 0; step < kRingDepth; ++step) fetch();
    if (BACKWARD) load_next_channel(summarizing_.tile);
    _Pragma("unroll 1") while (has_more(finishing_)) {
      fetch();
      wait_for_copies<kRingDepth>();
      if (in_flight_ >> kRingDepth & 1) summarize();
      if (must_free_a_slot() && can_finish()) finish();
    }
  }

 private:
  __device__ bool has_more(const Cursor& cursor) const { return cursor.number < params_.tiles; }
  __device__ bool must_free_a_slot() const {
    return occupied_ == p_.slots.value || !has_more(fetching_);
  }
  __device__ bool can_finish() const {
    const bool is_summarized =
        summarizing_.number > finishing_.number || summarizing_.visit >= batches_;
    return arrived_ > 0 && (finishing_.visit < overflow_ || is_summarized);
  }

  // Those that overflowed come back newest first.
  __device__ u32 batch_of(const Cursor& cursor) const {
    return cursor.visit < batches_ ? cursor.visit : batches_ + overflow_ - 1 - cursor.visit;
  }

  // A block keeps its split, so only these differ between its tiles.
  __device__ void move_to_next_tile(Cursor& cursor) const {
    cursor.number += grid_x(), cursor.visit = 0;
    const Tile next = tile_of(&p_, cursor.number, true);
    cursor.tile.image = next.image, cursor.tile.base = next.base, cursor.tile.rows = next.rows;
    cursor.tile.first_channel = next.first_channel, cursor.tile.channels = next.channels;
  }

  __device__ void advance(Cursor& cursor) const {
    cursor.slot = cursor.slot + 1 == p_.slots.value ? 0 : cursor.slot + 1;
    if (++cursor.visit == batches_ + overflow_) move_to_next_tile(cursor);
  }

  static __device__ Batch read(const Cursor& cursor) {
    Batch batch;
    WS_UNROLL for (int k = 0; k < HELD; ++k) batch.rows[k] = InputRing::read(cursor.slot, k);
    return batch;
  }

  // Each step commits a group of copies, which is empty if there is no room or nothing left.
  __device__ void fetch() {
    const bool fetches = !must_free_a_slot();
    in_flight_ = in_flight_ << 1 | (fetches ? 1 : 0);
    if (fetches) {
      WS_UNROLL for (int k = 0; k < HELD; ++k) {
        const Spot spot = spot_of(&p_, &fetching_.tile, batch_of(fetching_), k);
        InputRing::fetch(norm_, fetching_.slot, k, spot.at, spot.elements != 0,
                         fetching_.visit >= overflow_);
      }
      advance(fetching_);
      ++occupied_;
    }
    commit_copies();
  }

  // Keeps memory busy while the block waits for its team.
  __device__ void prefetch() const {
    Cursor cursor = fetching_;
    if (cursor.visit >= batches_) move_to_next_tile(cursor);
    WS_UNROLL for (int k = 0; k < HELD; ++k) {
      const Spot spot = spot_of(&p_, &cursor.tile, cursor.visit, k);
      if (has_more(cursor) && spot.elements != 0) InputRing::prefetch(norm_, spot.at);
    }
  }

  __device__ void load_next_channel(const Tile& tile) {
    next_channel_ = channel_at(&p_, &tile);
    load_channel(&norm_, &p_, &next_channel_);
  }

  __device__ void start_tile() {
    start_totals(&norm_, &summarizing_.tile, own_);
    if (!BACKWARD) return;
    post_coefficients(forward_coefficients(&norm_, &next_channel_), first_table_, kForwardRows);
    const u32 next = summarizing_.number + grid_x();
    if (next < params_.tiles) load_next_channel(tile_of(&p_, next, true));
  }

  __device__ void summarize() {
    const Tile& tile = summarizing_.tile;
    if (summarizing_.visit == 0) start_tile();
    if (summarizing_.visit < batches_) {
      Coefficients k[kOwnColumns];
      if (BACKWARD) read_coefficients(&p_, &tile, first_table_, kForwardRows, k);
      const Batch batch = read(summarizing_);
      summarize_batch(&norm_, &p_, &tile, summarizing_.visit, k, &batch, own_);
    }
    if (summarizing_.visit + 1 == batches_) {
      prefetch();
      const Total total = collect(&p_, &tile, own_, &shared_);
      const Channel channel = channel_at(&p_, &tile);
      if (summarizing_.number == block_x()) mailbox_.wait_until_clear();
      if (channel.is_there) mailbox_.send(tile.split, channel.at, total);
    }
    advance(summarizing_);
    ++arrived_;
  }

  // Each channel's thread gets its total over the team. In a large team, each block first merges a
  // few channels for all, and sends them as one more part.
  __device__ Total total_of_channel(const Tile& tile) const {
    const u32 first = tile.image * p_.totals.channels.value + tile.first_channel;
    const u32 splits = p_.splits.value, before = tile.split * params_.owned;
    if (params_.owned > 0 && before < tile.channels) {
      const u32 count = min(params_.owned, tile.channels - before);
      const Total total =
          mailbox_.gather(0, splits, first + before, count, params_.owner_teams, shared_.scratch);
      if (thread_id() < count) mailbox_.send(splits, first + before + thread_id(), total);
    }
    return mailbox_.gather(params_.owned > 0 ? splits : 0, params_.owned > 0 ? 1 : splits, first,
                           tile.channels, p_.channel_teams, shared_.scratch);
  }

  __device__ void conclude_tile() {
    const Tile& tile = finishing_.tile;
    Channel channel = channel_at(&p_, &tile);
    load_channel(&norm_, &p_, &channel);
    Total total = total_of_channel(tile);
    if (BACKWARD && !SUMS_IMAGES) record_parameter_gradients(&norm_, &channel, total);
    if (SUMS_IMAGES && channel.records) store_total(norm_.totals, &p_.totals, 0, channel.at, total);
    if (MERGES) {
      shared_.channels[thread_id()] = total;
      block_barrier();
      total = total_of_group(&norm_, &p_, &tile, channel.number, &shared_);
    }
    post_coefficients(conclude(&norm_, &p_, &channel, total), shared_.table, kTableRows);
  }

  // The coefficients are read anew for each batch, so that the passes need no registers at once.
  __device__ void finish() {
    if (finishing_.visit == overflow_) conclude_tile();
    if (finishing_.visit >= overflow_) {
      Coefficients k[kOwnColumns];
      read_coefficients(&p_, &finishing_.tile, shared_.table, kTableRows, k);
      const Batch batch = read(finishing_);
      finish_batch(&norm_, &p_, &finishing_.tile, batch_of(finishing_), k, &batch);
    }
    advance(finishing_);
    --occupied_, --arrived_;
  }

  const Norm& norm_;
  const ResidentParams& params_;
  const TileParams& p_;
  Mailbox mailbox_;
  Shared& shared_;
  float* first_table_;  // For the backward pass's sums.
  Cursor fetching_, summarizing_, finishing_;
  const u32 batches_, overflow_;    // Of each tile.
  u32 occupied_ = 0, arrived_ = 0;  // Slots.
  u32 in_flight_ = 0;               // Bit i: the step that was i steps ago fetched.
  Total own_[kOwnColumns];
  Channel next_channel_;
};

WS_KERNEL(kLayerThreads, BLOCKS)
norm_resident(NORM_PARAMETERS, const __grid_constant__ ResidentParams params, u64* letters) {
  WS_SHARED_ARRAY Shared shared;
  WS_SHARED_ARRAY float first_table[kForwardRows * kTileChannels];
  const Norm norm = NORM_OF_KERNEL;
  ResidentWorker worker(norm, params, letters, shared, first_table);
  let_later_kernels_start();
  wait_for_earlier_kernels();
  worker.run();
}
