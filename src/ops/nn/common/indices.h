// A byte for each element of a vector: the place of a maximum in its window, in row-major order.
#ifndef WARPSMITH_OPS_NN_COMMON_INDICES_H
#define WARPSMITH_OPS_NN_COMMON_INDICES_H

#include "ops/nn/common/vector.h"

typedef struct {
  u32 words[2];
} Indices;

WS_FUNCTION bool has_index(Indices indices, int element, u32 place) {
  const u32 differences = indices.words[element / 4] ^ place * 0x01010101u;
  return (differences & 0xFFu << element % 4 * 8) == 0;
}

WS_FUNCTION Indices load_indices(const WS_GLOBAL u8* from) {
  Indices indices = {{0, 0}};
  float words[2];
  load_floats((const WS_GLOBAL float*)from, words, VECTOR / 4);
  WS_UNROLL for (int i = 0; i < VECTOR / 4; ++i) indices.words[i] = float_bits(words[i]);
  WS_UNROLL for (int i = 0; VECTOR < 4 && i < VECTOR; ++i) {
    indices.words[0] |= (u32)from[i] << 8 * i;
  }
  return indices;
}

WS_FUNCTION void store_indices(WS_GLOBAL u8* to, const u32* places) {
  u32 packed[2] = {0, 0};
  WS_UNROLL for (int i = 0; i < VECTOR; ++i) packed[i / 4] |= places[i] << i % 4 * 8;
  const float words[2] = {bits_float(packed[0]), bits_float(packed[1])};
  store_floats((WS_GLOBAL float*)to, words, VECTOR / 4);
  WS_UNROLL for (int i = 0; VECTOR < 4 && i < VECTOR; ++i) to[i] = (u8)places[i];
}

#endif
