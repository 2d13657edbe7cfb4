// One operand's tile on its way from global memory, through registers, to shared memory, where the
// rows of one k lie side by side. The kernel defines THREADS first.
#ifndef WARPSMITH_MATMUL_FMA_TILED_COPIER_H
#define WARPSMITH_MATMUL_FMA_TILED_COPIER_H

#include "matmul/contraction.h"
#include "matmul/fma/params.h"
#include "matmul/made_operand.h"

WS_USING_NAMESPACE(warpsmith::mm)

// The padding spreads the k of one row over the banks.
#define PITCH(tile) ((tile) + 4)
#define STAGED(tile) ((tile) * kTiledStep / THREADS)
// Loops run to this and skip the rest. AMD's compiler unrolls a function's loops before it knows
// their arguments, and would leave the arrays in memory.
enum { kMostStaged = 16 };

// The same value, in a form that a compiler keeps in a register. It would rather work addresses out
// from the thread's id in every step, and each such instruction displaces a multiplication.
WS_FUNCTION u32 in_register(u32 value, WS_SHARED float* scratch) {
  volatile WS_SHARED float* own = scratch + thread_id();
  *own = bits_float(value);
  return float_bits(*own);
}

// A thread copies `k_each` neighbouring k of `rows` rows, which are `row_lanes` apart. With
// vectors, each of those stands for four. Only the last three fields are not constants.
typedef struct {
  int side, tile, padded;
  int row_width, k_width;
  int row_lanes, rows, k_each;
  u32 own_rows, first_k, corner;  // In the table of rows, in a step, and in the tile.
} Copier;

WS_FUNCTION Copier make_copier(int side, int tile, int copy, int padded, WS_SHARED float* scratch) {
  Copier c;
  c.side = side;
  c.tile = tile;
  c.padded = padded;
  c.row_width = copy == kCopyRowVectors ? 4 : 1;
  c.k_width = copy == kCopyKVectors ? 4 : 1;
  // Neighbouring threads read neighbouring addresses.
  const bool along_k = copy == kCopyAlongK || copy == kCopyKVectors;
  const int slots = tile / c.row_width;
  const int widest = slots < THREADS ? slots : THREADS;
  c.row_lanes = along_k ? THREADS * c.k_width / kTiledStep : widest;
  const int k_lanes = THREADS / c.row_lanes;
  c.rows = slots / c.row_lanes;
  c.k_each = kTiledStep / c.k_width / k_lanes;
  const u32 row_lane = along_k ? thread_id() / k_lanes : thread_id() % c.row_lanes;
  c.first_k =
      (along_k ? thread_id() % k_lanes : thread_id() / c.row_lanes) * (kTiledStep / k_lanes);
  c.own_rows = row_lane * c.rows;
  c.corner = in_register(c.first_k * PITCH(tile) + row_lane * c.row_width, scratch);
  return c;
}

// The table has the rows' offsets and then their masks, each thread's side by side.
WS_FUNCTION void set_row(const Copier* c, WS_SHARED u32* table, u32 row, u32 offset, u32 mask) {
  if (row % c->row_width != 0) return;
  row /= c->row_width;
  const u32 slot = row % c->row_lanes * c->rows + row / c->row_lanes;
  table[slot] = offset;
  if (c->padded) table[c->tile + slot] = mask;
}

// In the widest loads that an alignment of `count` words allows.
WS_FUNCTION void read_words(const WS_SHARED u32* from, u32* words, int count) {
  if (count == 1) words[0] = *from;
  if (count == 2) {
    const uint2 vector = *(const WS_SHARED uint2*)from;
    words[0] = vector.x, words[1] = vector.y;
  }
  WS_UNROLL for (int i = 0; i + 4 <= kMostStaged; i += 4) {
    if (i >= count || count < 4) continue;
    const uint4 vector = *(const WS_SHARED uint4*)(from + i);
    words[i] = vector.x, words[i + 1] = vector.y, words[i + 2] = vector.z, words[i + 3] = vector.w;
  }
}

// Elements stay as they are in memory, since converting one would wait for its load.
WS_FUNCTION void load_raw(const WS_GLOBAL Element* from, float* raw, int count) {
#if ELEMENT_IS_FP32
  load_floats(from, raw, count);
#else
  if (count == 1) raw[0] = bits_float(*from);
  load_floats((const WS_GLOBAL float*)from, raw, count / 2);
#endif
}

WS_FUNCTION float value_of_raw(const Copier* c, const float* raw, int index) {
  if (c->side == MADE_SIDE) return raw[index];
#if ELEMENT_IS_FP32
  return raw[index];
#else
  const u32 pair = float_bits(raw[index / 2]);
  return index % 2 ? pair_high(pair) : pair_low(pair);
#endif
}

// `k_offsets` and `k_masks` start at the step's first k.
WS_FUNCTION void fetch(const Copier* c, const Maker* maker, const WS_GLOBAL Element* data,
                       const WS_SHARED u32* rows, const WS_SHARED u32* k_offsets,
                       const WS_SHARED u32* k_masks, float* staged, int count) {
  u32 row_offset[kMostStaged], row_masks[kMostStaged];
  u32 k_offset[kMostStaged], own_k_masks[kMostStaged];
  read_words(rows + c->own_rows, row_offset, c->rows);
  if (c->padded) read_words(rows + c->tile + c->own_rows, row_masks, c->rows);
  read_words(k_offsets + c->first_k, k_offset, c->k_each);
  read_words(k_masks + c->first_k, own_k_masks, c->k_each);

  const int width = c->row_width * c->k_width;
  WS_UNROLL for (int i = 0; i < kMostStaged; ++i) {
    if (i < count) staged[i] = 0.0f;
  }
  WS_UNROLL for (int i = 0; i < kMostStaged; ++i) {
    if (i >= count || i % width != 0) continue;
    const int row = i / width % c->rows, k = i / width / c->rows;
    const bool is_padding = (own_k_masks[k] & (c->padded ? row_masks[row] : PAST_K_BIT)) != 0;
    const WS_GLOBAL Element* from = data + (row_offset[row] + k_offset[k]);
    if (c->side == MADE_SIDE) {
      load_made_or_zeros(maker, from, is_padding, staged + i, width);
    } else if (!is_padding) {
      load_raw(from, staged + i, width);
    }
  }
}

WS_FUNCTION void stash(const Copier* c, const float* staged, int count, WS_SHARED float* tile) {
  const int width = c->row_width * c->k_width;
  tile += c->corner;
  WS_UNROLL for (int i = 0; i < kMostStaged; ++i) {
    if (i >= count) continue;
    const int row = i / width % c->rows, k = i / width / c->rows + i % c->k_width;
    WS_SHARED float* to = tile + k * PITCH(c->tile) + row * c->row_lanes * c->row_width;
    if (c->row_width == 1) {
      *to = value_of_raw(c, staged + i / width * width, i % width);
    } else if (i % 4 == 0) {
      float4 vector;
      vector.x = value_of_raw(c, staged + i, 0), vector.y = value_of_raw(c, staged + i, 1);
      vector.z = value_of_raw(c, staged + i, 2), vector.w = value_of_raw(c, staged + i, 3);
      *(WS_SHARED float4*)to = vector;
    }
  }
}

#endif
