// Up to 32 cells in one thread's registers, and the set of them that pass a threshold, as a bit
// mask. A test costs two instructions for each 32-bit word, so one for each 16-bit element.
#pragma once

#include "ops/topk/solvers/warp/cells.cuh"
#include "ops/topk/solvers/warp/tuned_instructions.cuh"

// The instructions that treat NaN as the highest number, as the keys do.
#if LARGEST
#define TOPK_BETTER "max.NaN"
#define TOPK_PASSES "gtu"
#else
#define TOPK_BETTER "min"
#define TOPK_PASSES "le"
#endif
#if COMPARES_SINGLES
#define TOPK_WORD "f32"
#elif EXPONENT_BITS == 5
#define TOPK_WORD "f16x2"
#else
#define TOPK_WORD "bf16x2"
#endif

#if COMPARES_NUMBERS
#include "kernel/element.h"

WS_FUNCTION float number_of(Cell cell) {
  return element_to_float(__builtin_bit_cast(Element, cell));
}
#endif

// A test of cells against a score.
struct Threshold {
  Score operand;
  u32 allowed = ~0u;  // No comparison fails a NaN in TOPK_PASSES for the largest,
  u32 forced = 0;     // and none passes one for the smallest.

  static __device__ Threshold at_least(Score score) {
#if COMPARES_NUMBERS
    // Just below the key of -inf lies a NaN, which everything is "greater than or unordered with".
    const u32 number = bits_of(LARGEST ? score - 1 : score);
    return {COMPARES_PAIRS ? number * 0x10001 : number, ~0u,
            !LARGEST && score == kWorstScore ? ~0u : 0u};
#else
    return {score};
#endif
  }

  static __device__ Threshold above(Score score) {
    return score == kBestScore ? Threshold{0, 0, 0} : at_least(score + 1);
  }
};

template <int kCells>
struct Tile {
  static constexpr int kWords = kCells * sizeof(Cell) / 4;
  static constexpr int kPerWord = sizeof(Cell) < 4 ? 4 / sizeof(Cell) : 1;
  static_assert(kCells <= 32 && kWords >= 1);

  u32 words[kWords];

  // Packed comparisons put the second cell of each word 16 bits above the first.
  static constexpr __device__ u32 bit_of(u32 cell) {
    return COMPARES_PAIRS ? cell / 2 + cell % 2 * 16 : cell;
  }
  static __device__ u32 cell_at_bit(u32 bit) {
    return COMPARES_PAIRS ? bit % 16 * 2 + bit / 16 : bit;
  }

  template <class Test>
  static __device__ __forceinline__ u32 mask_where(Test test) {
    u32 mask = 0;
    WS_UNROLL for (int i = 0; i < kCells; ++i) mask |= test(i) ? 1u << bit_of(i) : 0;
    return mask;
  }

  // The cells fall into runs of kRun neighbours, each from one load.
  template <int kRun>
  static __device__ __forceinline__ u32 mask_of_run(u32 run) {
    return mask_where([&](u32 i) { return i / kRun == run; });
  }

  template <int kRun, class Test>
  static __device__ __forceinline__ u32 mask_of_runs_where(Test test) {
    u32 mask = 0;
    WS_UNROLL for (u32 run = 0; run < kCells / kRun; ++run) {
      mask |= test(run) ? mask_of_run<kRun>(run) : 0;
    }
    return mask;
  }

  // For a constant `i`, as are the places below.
  __device__ __forceinline__ Cell operator[](int i) const {
    if constexpr (sizeof(Cell) <= 4) {
      return static_cast<Cell>(words[i / kPerWord] >> (i % kPerWord * 8 * sizeof(Cell)));
    } else {
      Cell cell = 0;
      WS_UNROLL for (int w = 0; w < sizeof(Cell) / 4; ++w) {
        cell |= Cell{words[i * sizeof(Cell) / 4 + w]} << (32 * w);
      }
      return cell;
    }
  }

  // It clears the later cells of the same word, so those are to be set afterwards.
  __device__ __forceinline__ void set(int i, Cell cell) {
    if constexpr (sizeof(Cell) <= 4) {
      const u32 shift = i % kPerWord * 8 * sizeof(Cell);
      const u32 earlier = shift == 0 ? 0 : words[i / kPerWord] & ((1u << shift) - 1);
      words[i / kPerWord] = earlier | static_cast<u32>(cell) << shift;
    } else {
      WS_UNROLL for (int w = 0; w < sizeof(Cell) / 4; ++w) {
        words[i * sizeof(Cell) / 4 + w] = static_cast<u32>(cell >> (32 * w));
      }
    }
  }

  template <int kCount>
  __device__ __forceinline__ void set_worst(int first) {
    WS_UNROLL for (int i = 0; i < kCount; ++i) set(first + i, cell_of(kWorstScore));
  }

  __device__ __forceinline__ void stream(int first, const Cell* from) {
    stream_vector(words + first * sizeof(Cell) / 4, from);
  }

  // kCount neighbours in one load, so `from` must be aligned to their size.
  template <int kCount>
  __device__ __forceinline__ void load(int first, const Cell* from) {
    constexpr int kBytes = kCount * sizeof(Cell);
    u32* to = words + first * sizeof(Cell) / 4;
    if constexpr (kCount == 1) {
      set(first, *from);
    } else if constexpr (kBytes == 16) {
      const uint4 vector = *reinterpret_cast<const uint4*>(from);
      to[0] = vector.x, to[1] = vector.y, to[2] = vector.z, to[3] = vector.w;
    } else if constexpr (kBytes == 8) {
      const uint2 vector = *reinterpret_cast<const uint2*>(from);
      to[0] = vector.x, to[1] = vector.y;
    } else {
      static_assert(kBytes == 4);
      to[0] = *reinterpret_cast<const u32*>(from);
    }
  }

  // The cell at a place known only at run time. Registers cannot be indexed, so it halves them.
  __device__ __forceinline__ Cell at_bit(u32 bit) const {
    const u32 place = cell_at_bit(bit);
    if constexpr (sizeof(Cell) <= 4) {
      const u32 word =
          pick<0, kWords>(COMPARES_PAIRS ? bit : place / kPerWord, [&](int i) { return words[i]; });
      return static_cast<Cell>(word >> (place % kPerWord * 8 * sizeof(Cell)));
    } else {
      return pick<0, kCells>(place, [&](int i) { return (*this)[i]; });
    }
  }

  __device__ __forceinline__ Score best() const {
#if COMPARES_SINGLES || COMPARES_PAIRS
    const u32 word = best_word<0, kWords>();
    return score_of(static_cast<Cell>(COMPARES_PAIRS ? better(word, word >> 16) : word));
#else
    Score best = kWorstScore;
    WS_UNROLL for (int i = 0; i < kCells; ++i) best = higher(best, score_of((*this)[i]));
    return best;
#endif
  }

  __device__ __forceinline__ u32 passing(const Threshold& threshold) const {
    u32 mask = 0;
#if COMPARES_PAIRS
    WS_UNROLL for (int i = 0; i < kWords; ++i) {
      u32 halves;
      asm("set." TOPK_PASSES ".u32." TOPK_WORD " %0, %1, %2;"
          : "=r"(halves)
          : "r"(words[i]), "r"(threshold.operand));
      mask |= halves & (0x10001u << i);
    }
#elif COMPARES_SINGLES
    WS_UNROLL for (int i = 0; i < kWords; ++i) {
      asm("{ .reg .pred p; setp." TOPK_PASSES ".f32 p, %1, %2; @p add.u32 %0, %0, %3; }"
          : "+r"(mask)
          : "f"(bits_float(words[i])), "f"(bits_float(threshold.operand)), "r"(1u << i));
    }
#elif COMPARES_NUMBERS
    const float bound = number_of(threshold.operand);
    mask = mask_where([&](int i) { return (number_of((*this)[i]) <= bound) != LARGEST; });
#else
    mask = mask_where([&](int i) { return score_of((*this)[i]) >= threshold.operand; });
#endif
    return (mask & threshold.allowed) | (threshold.forced & mask_where([](int) { return true; }));
  }

  // Numbers of KEY_BITS that are in the opposite order of the scores, and tie where they do.
  __device__ __forceinline__ void find_depths(Score (&depths)[kCells]) const {
#if COMPARES_SINGLES || COMPARES_PAIRS
    constexpr u32 kLowest = COMPARES_PAIRS ? 0x10001 : 1, kMagnitudes = kLowest * (SIGN_BIT - 1);
    WS_UNROLL for (int i = 0; i < kWords; ++i) {
      const u32 word = canonical(words[i]);
      const u32 deep = word ^ (~sign_masks(word) & kMagnitudes) ^ (LARGEST ? 0 : ~0u);
      depths[i * kPerWord] = deep & KEY_MASK;
      if (COMPARES_PAIRS) depths[(i + 1) * kPerWord - 1] = deep >> 16;
    }
#else
    WS_UNROLL for (int i = 0; i < kCells; ++i) depths[i] = kBestScore - score_of((*this)[i]);
#endif
  }

 private:
  template <int kFirst, int kCount, class Get>
  static __device__ __forceinline__ auto pick(u32 place, Get get) {
    if constexpr (kCount == 1) {
      return get(kFirst);
    } else {
      const auto early = pick<kFirst, kCount / 2>(place, get);
      const auto late = pick<kFirst + kCount / 2, kCount / 2>(place, get);
      return (place & (kCount / 2)) != 0 ? late : early;
    }
  }

#if COMPARES_SINGLES || COMPARES_PAIRS
  static __device__ __forceinline__ u32 better(u32 a, u32 b) {
    asm(TOPK_BETTER "." TOPK_WORD " %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }

  // Adding 0 makes a zero positive, and the maximum of a NaN is the highest positive one.
  static __device__ __forceinline__ u32 canonical(u32 word) {
    asm("add.rn." TOPK_WORD " %0, %0, %1; max.NaN." TOPK_WORD " %0, %0, %0;" : "+r"(word) : "r"(0));
    return word;
  }

  // Each cell's sign in all of its bits.
  static __device__ __forceinline__ u32 sign_masks(u32 word) {
    asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "n"(COMPARES_PAIRS ? 0xBB99 : 0xBBBB));
    return word;
  }

  template <int kFirst, int kCount>
  __device__ __forceinline__ u32 best_word() const {
    if constexpr (kCount == 1) {
      return words[kFirst];
    } else {
      return better(best_word<kFirst, kCount / 2>(), best_word<kFirst + kCount / 2, kCount / 2>());
    }
  }
#endif
};
