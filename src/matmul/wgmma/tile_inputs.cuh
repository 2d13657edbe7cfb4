// What the epilogue reads, brought near before a tile's products are done: layers that have such
// inputs are bound by memory, so none of them may be waited for.
#pragma once

#include "matmul/epilogue.h"
#include "matmul/wgmma/chunk.cuh"

// Else the saved tensor serves only the sums.
constexpr bool kSavedGivesDerivative =
    EPILOGUE_HAS(saved) && !EPILOGUE_HAS(mask) && EPILOGUE_ACTIVATION != kActivationIdentity;

// The residual and the saved tensor come by TMA, through a ring of their own. A stage holds one
// chunk of each for every consumer.
struct InputRing : Ring<> {
  static constexpr int kTensors = EPILOGUE_HAS(residual) + EPILOGUE_HAS(saved);
  static constexpr int kStageBytes = Block::kConsumers * kTensors * Chunk::kBytes;
  static constexpr bool kExists = Block::kInputBytes != 0;

  __device__ InputRing()
      : Ring<>{barriers_address() + kMaxStages * kBarrierBytesPerStage,
               Block::kInputBytes / (kExists ? kStageBytes : 1)} {}

  __device__ Chunk residual(u32 consumer) const {
    return {inputs_address() + stage * kStageBytes + consumer * kTensors * Chunk::kBytes};
  }
  __device__ Chunk saved(u32 consumer) const {
    return {residual(consumer).address + (EPILOGUE_HAS(residual) ? Chunk::kBytes : 0)};
  }
};

// The ChannelTerms of a tile's columns, in shared memory. Within each 16 columns, the four that a
// thread's accumulators hold lie together.
class ChannelTable {
 public:
  // By all consumers. Persistent blocks mostly keep their columns, and then there is nothing to do.
  __device__ void fill(const Epilogue& epilogue, u32 channel, u32 columns, u32 image) {
    static_assert(kRows == 0 || Block::kColumns <= 128 * Block::kConsumers);
    if (kRows == 0) return;
    if (channel == channel_ && (!EPILOGUE_HAS(per_image) || image == image_)) return;
    channel_ = channel, image_ = image;
    const u32 column = thread_id();
    const ChannelTerms terms = channel_terms(epilogue, channel + min(column, columns - 1), image);
    sync_consumers();
#define WS_STORE_TERM(term, varies) \
  if (varies)                       \
    store_shared(barriers_address() + offset(kRow_##term, column), float_bits(terms.term));
    if (column < Block::kColumns) {
      WS_EPILOGUE_TERMS(WS_STORE_TERM, EPILOGUE_HAS)
    }
    sync_consumers();
  }

  // This thread's four of the 16 columns from `first` on. The loads are plain ones, so that those
  // of terms that the caller does not use are dropped.
  __device__ static void read(ChannelTerms (&terms)[4], const Epilogue& epilogue, u32 first) {
    const auto read_row = [&](int row, float ChannelTerms::* term) {
      float values[4];
      load_floats(reinterpret_cast<float*>(shared_memory + offset(row, first)) + lane_id() % 4 * 4,
                  values, 4);
      WS_UNROLL for (int i = 0; i < 4; ++i) terms[i].*term = values[i];
    };
    WS_UNROLL for (ChannelTerms& each : terms) each = common_terms(epilogue);
#define WS_READ_TERM(term, varies) \
  if (varies) read_row(kRow_##term, &ChannelTerms::term);
    WS_EPILOGUE_TERMS(WS_READ_TERM, EPILOGUE_HAS)
  }

  // Of one column, or of two that start at an even one.
  template <int kCount>
  __device__ static void read_means(float (&means)[kCount], u32 column) {
    u32 words[kCount] = {};
    if (kEpilogueVaries_mean) load_shared(words, barriers_address() + offset(kRow_mean, column));
    WS_UNROLL for (int i = 0; i < kCount; ++i) means[i] = bits_float(words[i]);
  }

 private:
  // Only a term that varies takes a row.
#define WS_TERM_ROW(term, varies) kRow_##term, kLastRow_##term = kRow_##term + (varies) - 1,
  enum { WS_EPILOGUE_TERMS(WS_TERM_ROW, EPILOGUE_HAS) kRows };

  __device__ static u32 offset(int row, u32 column) {
    const u32 place = column / 16 * 16 + column % 8 / 2 * 4 + column / 8 % 2 * 2 + column % 2;
    return kBarrierBytes + 4 * (row * Block::kColumns + place);
  }

  u32 channel_ = ~0u;
  u32 image_ = 0;
};

// The mask of a warp's 16 rows of a slab, in registers. Lanes l and l + 16 hold half of row l each.
class SlabMask {
 public:
  // `first` is the index of the row's first bit, a multiple of 8 as `columns` is.
  __device__ void load(const void* mask, i64 first, u32 columns) {
    const u32 skipped = lane_id() / 16 * 32 * kWords;
    const u8* bytes = static_cast<const u8*>(mask) + (first + skipped) / 8;
    const i32 left = first == kNoRow ? 0 : min(columns, Block::kColumns) - skipped;
    const bool in_words = (first | columns) % 32 == 0;
    WS_UNROLL for (int i = 0; i < kWords; ++i) {
      words_[i] = 0;
      if (in_words && 32 * i < left) words_[i] = reinterpret_cast<const u32*>(bytes)[i];
    }
    if (in_words) return;
    WS_UNROLL for (int i = 0; i < 4 * kWords; ++i) {
      if (8 * i < left) words_[i / 4] |= u32{bytes[i]} << i % 4 * 8;
    }
  }

  // For 32 columns of this thread's upper or lower row, shifted so that its first column is bit 0.
  __device__ u32 word(int index, int lower) const {
    const u32 holder = lane_id() / 4 + 8 * lower + index / kWords * 16;
    return __shfl_sync(kAllLanes, words_[index % kWords], holder) >> lane_id() % 4 * 2;
  }

 private:
  static constexpr int kWords = (Block::kColumns + 63) / 64;

  u32 words_[kWords];
};
