// Sorting networks over a list that kLanes neighbouring lanes hold in registers, highest first.
// Each lane has kSlots neighbouring places, and both numbers are powers of two.
#pragma once

#include "kernel/warp.cuh"

// Else the higher. Each form is the one that compiles to the fewest instructions for its width.
template <class T>
WS_FUNCTION T lower_if(bool wants_lower, T a, T b) {
  if constexpr (sizeof(T) == 4) {
    return wants_lower ? min(a, b) : max(a, b);
  } else {
    return (b > a) != wants_lower ? b : a;
  }
}

template <class T>
WS_FUNCTION void put_in_order(T& early, T& late) {
  const T a = early, b = late;
  if constexpr (sizeof(T) == 4) {
    early = max(a, b), late = min(a, b);
  } else if (b > a) {
    early = b, late = a;
  }
}

// Compares each place with the one that differs from it in the bits of kFlip, of which kDistance is
// the highest.
template <u32 kFlip, u32 kDistance, u32 kSlots, class T>
WS_FUNCTION void compare_places(T (&items)[kSlots]) {
  if constexpr (kDistance < kSlots) {
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
      if ((i & kDistance) == 0) put_in_order(items[i], items[i ^ kFlip]);
    }
  } else {
    T theirs[kSlots];
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
      theirs[i] = from_partner(items[i ^ (kFlip % kSlots)], kFlip / kSlots);
    }
    const bool is_late = (lane_id() & (kDistance / kSlots)) != 0;
    WS_UNROLL for (u32 i = 0; i < kSlots; ++i) items[i] = lower_if(is_late, items[i], theirs[i]);
  }
}

// Sorts each run of kRun places, which is bitonic.
template <u32 kRun, u32 kSlots, class T>
WS_FUNCTION void sort_bitonic_runs(T (&items)[kSlots]) {
  if constexpr (kRun > 1) {
    compare_places<kRun / 2, kRun / 2>(items);
    sort_bitonic_runs<kRun / 2>(items);
  }
}

// Batcher's odd-even merge of the two sorted halves of the places kFirst, kFirst + kStep, ...
template <u32 kFirst, u32 kCount, u32 kStep, u32 kSlots, class T>
WS_FUNCTION void merge_odd_even(T (&items)[kSlots]) {
  if constexpr (kCount == 2) {
    put_in_order(items[kFirst], items[kFirst + kStep]);
  } else {
    merge_odd_even<kFirst, kCount / 2, 2 * kStep>(items);
    merge_odd_even<kFirst + kStep, kCount / 2, 2 * kStep>(items);
    WS_UNROLL for (u32 i = 1; i + 1 < kCount; i += 2) {
      put_in_order(items[kFirst + i * kStep], items[kFirst + (i + 1) * kStep]);
    }
  }
}

// Within a lane, odd-even merges need a fifth fewer comparisons than bitonic ones.
template <u32 kFirst, u32 kCount, u32 kSlots, class T>
WS_FUNCTION void sort_own(T (&items)[kSlots]) {
  if constexpr (kCount > 1) {
    sort_own<kFirst, kCount / 2>(items);
    sort_own<kFirst + kCount / 2, kCount / 2>(items);
    merge_odd_even<kFirst, kCount, 1>(items);
  }
}

// A merge starts by comparing mirror images, so that every exchange is in the same direction.
template <u32 kLanes, u32 kSlots, class T>
WS_FUNCTION void sort_items(T (&items)[kSlots]) {
  if constexpr (kLanes == 1) {
    sort_own<0, kSlots>(items);
  } else {
    constexpr u32 kLength = kLanes * kSlots;
    sort_items<kLanes / 2>(items);
    compare_places<kLength - 1, kLength / 2>(items);
    sort_bitonic_runs<kLength / 2>(items);
  }
}

// Leaves in `best` the better half of two sorted lists. mirrored(i) is the other list's item that
// is as far from its end as this lane's slot i is from the start. Returns the best that this lane
// dropped.
template <u32 kLanes, u32 kSlots, class T, class Mirrored>
WS_FUNCTION T keep_better_half(T (&best)[kSlots], Mirrored mirrored) {
  T theirs[kSlots];
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) theirs[i] = mirrored(i);
  T dropped = 0;
  WS_UNROLL for (u32 i = 0; i < kSlots; ++i) {
    put_in_order(best[i], theirs[i]);
    dropped = lower_if(false, dropped, theirs[i]);
  }
  sort_bitonic_runs<kLanes * kSlots>(best);
  return dropped;
}
