// The search for a threshold that a wanted number of things reach.
#pragma once

#include "ops/topk/solvers/warp/cells.cuh"

// How many are to reach the threshold.
struct Window {
  u32 least, most;
};

// `reaching` is at least the window's least. If it is past its most, the window falls among ties at
// `threshold`, and `beyond` is the number that are higher.
template <class T>
struct Cut {
  T threshold;
  u32 reaching;
  u32 beyond = 0;
};

// Starts from a cut that enough reach, when nothing is higher than `top`. count(t) is the number
// that reach t. The first probe is `guess`. Half of a float's keys lie close to zero, where few
// data do, so later probes move down from the top in growing strides until halving is the shorter.
template <class T, class Count>
WS_FUNCTION Cut<T> bisect(Cut<T> cut, T top, T guess, Window window, Count count) {
  T stride = (top - guess) / 2 + 1;
  T probe = guess > cut.threshold ? guess : top;
  while (cut.reaching > window.most && cut.threshold < top) {
    const u32 reaching = count(probe);
    if (reaching >= window.least) {
      cut.threshold = probe;
      cut.reaching = reaching;
    } else {
      top = probe - 1;
      cut.beyond = reaching;
    }
    stride = lower<T>(stride, (top - cut.threshold) / 2);
    probe = top - stride;
    stride = 2 * stride + 1;
  }
  return cut;
}
