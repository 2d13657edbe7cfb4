// What a kernel scans: a cell in memory, and the score by which it ranks. These are elements and
// their keys or, with -DREADS_ITEMS=1, the items that an earlier kernel has written.
#pragma once

#include "ops/topk/solvers/keys.h"

#ifndef READS_ITEMS
#define READS_ITEMS 0
#endif

#if READS_ITEMS

using Cell = Item;
using Score = Item;
constexpr Score kWorstScore = 0;
constexpr Score kBestScore = ~Score{0};

WS_FUNCTION Score score_of(Cell cell) { return cell; }
WS_FUNCTION Cell cell_of(Score score) { return score; }
WS_FUNCTION Item item_of(Score score, Index /*index*/, u32 /*index_bits*/) { return score; }
WS_FUNCTION Item lowest_item_scoring(Score score, u32 /*index_bits*/) { return score; }
WS_FUNCTION Score score_in(Item item, u32 /*index_bits*/) { return item; }

#else

using Cell = Bits;
using Score = Key;
constexpr Score kWorstScore = WORST_KEY;
constexpr Score kBestScore = BEST_KEY;

WS_FUNCTION Score score_of(Cell cell) { return key_of(cell); }
WS_FUNCTION Cell cell_of(Score score) { return bits_of(score); }
WS_FUNCTION Item item_of(Score score, Index index, u32 index_bits) {
  return make_item(score, index, index_bits);
}
WS_FUNCTION Item lowest_item_scoring(Score score, u32 index_bits) {
  return lowest_item_of(score, index_bits);
}
WS_FUNCTION Score score_in(Item item, u32 index_bits) { return item_key(item, index_bits); }

#endif

// Where the hardware compares the type, a cell is tested without being turned into a score.
#define COMPARES_NUMBERS (!READS_ITEMS && EXPONENT_BITS && KEY_BITS <= 32)
// NVIDIA's also has a maximum that keeps NaNs, and takes two 16-bit numbers at once.
#if defined(__CUDA_ARCH__)
#define COMPARES_SINGLES (COMPARES_NUMBERS && KEY_BITS == 32)
#define COMPARES_PAIRS \
  (COMPARES_NUMBERS && KEY_BITS == 16 && (EXPONENT_BITS == 5 || __CUDA_ARCH__ >= 900))
#else
#define COMPARES_SINGLES 0
#define COMPARES_PAIRS 0
#endif

template <class T>
WS_FUNCTION T higher(T a, T b) {
  return a > b ? a : b;
}

template <class T>
WS_FUNCTION T lower(T a, T b) {
  return a < b ? a : b;
}

constexpr u32 log2_of(u32 power) { return power > 1 ? 1 + log2_of(power / 2) : 0; }

template <class T>
WS_FUNCTION u32 bit_width(T value) {
  if constexpr (sizeof(T) == 4) {
    return 32 - __clz(static_cast<i32>(value));
  } else if constexpr (sizeof(T) == 8) {
    return 64 - __clzll(static_cast<long long>(value));
  } else {
    const u64 high = value >> 64;
    return high != 0 ? 64 + bit_width(high) : bit_width(static_cast<u64>(value));
  }
}
