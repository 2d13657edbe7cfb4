// The index arithmetic of a contraction, in portable C for every engine: where a block's tile
// lies, the offsets and padding masks of its rows and of k, and where its results go.
//
// -DSCATTERS=1 compiles phases and zero offsets in, and -DWIDE=1 gives offsets 64 bits.
#ifndef WARPSMITH_MATMUL_CONTRACTION_H
#define WARPSMITH_MATMUL_CONTRACTION_H

#include "matmul/contraction_params.h"
#include "matmul/epilogue.h"

WS_BEGIN_NAMESPACE(warpsmith::mm)

// Offsets wrap around on the way through the padding, so they are unsigned.
#if WIDE
typedef u64 Offset;
WS_FUNCTION Offset block_number(void) { return (u64)block_y() * grid_x() + block_x(); }
WS_FUNCTION u32 take_digit(Offset* number, Divisor base) {
  const u32 digit = (u32)(*number % base.value);
  *number /= base.value;
  return digit;
}
#else
#define WIDE 0
typedef u32 Offset;
WS_FUNCTION Offset block_number(void) { return block_x(); }
WS_FUNCTION u32 take_digit(Offset* number, Divisor base) { return divmod(number, base); }
#endif

// What one block computes.
typedef struct {
  Offset first_row[2];  // By side.
  Offset first_k, end_k;
  u32 rank, group;
  bool is_spare;  // It only rounds the grid up, and has no rows and no k.
  i64 origin[3];  // In a, b and the result.
  u32 phase[3];
  i32 window_shift[3];  // From the window's own origin to its phase's.
  u32 short_axes;       // A bit for each on which the phase has fewer taps.
} Task;

// Returns the taps of the phase with this number, or 0 if it has none.
WS_FUNCTION u32 enter_phase(Task* task, const ContractionParams* p, int axis, u32 number) {
  const PhaseParams* phases = &p->phases[axis];
  const u32 phase = phases->longest - number + (number > phases->longest ? phases->count.value : 0);
  const i32 origin = p->windows[axis].origin;
  task->phase[axis] = phase;
  task->origin[2] += phase * phases->unit_stride[2];
  _Pragma("unroll 1") for (u32 tap = 0; tap < phases->period; ++tap) {
    const i32 inflated = (i32)(phase + tap * phases->dilation + origin);
    u32 distance = inflated < 0 ? -(u32)inflated : inflated;
    if (divmod(&distance, phases->inflation) != 0) continue;
    const i32 start = inflated < 0 ? -(i32)distance : (i32)distance;
    const bool a_is_image = p->rows[kSideA].kind != kPlainIndex;
    task->origin[kSideA] += (a_is_image ? start : (i32)tap) * phases->unit_stride[kSideA];
    task->origin[kSideB] += (a_is_image ? (i32)tap : start) * phases->unit_stride[kSideB];
    task->window_shift[axis] = start - origin;
    if (tap <= phases->last_long_tap) return p->k.extent[1 + axis].value;
    task->short_axes |= 1u << axis;
    return phases->fewer_taps.value;
  }
  return 0;
}

// `k_step` is a power of two, and each part of k starts at a multiple of it.
WS_FUNCTION Task task_of_block(const ContractionParams* p, u32 tile_m, u32 tile_n, u32 k_step) {
  Task task;
  Offset tile = block_number(), k = (Offset)p->k.size;
  task.rank = take_digit(&tile, p->cluster);
  task.short_axes = 0;
  WS_UNROLL for (int i = 0; i < 3; ++i) {
    task.origin[i] = p->origin[i];
    task.phase[i] = task.window_shift[i] = 0;
  }
  if (SCATTERS) {
    const u32 in_chunk = take_digit(&tile, p->chunk_tiles);
    WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
      if (p->phases[axis].inflation.value == 1) continue;
      take_digit(&k, p->k.extent[1 + axis]);
      k *= enter_phase(&task, p, axis, take_digit(&tile, p->phases[axis].count));
    }
    tile = tile * p->chunk_tiles.value + in_chunk;
  }
  Offset along = take_digit(&tile, p->band_tiles);
  const Offset across = take_digit(&tile, p->across_tiles);
  along += (Offset)take_digit(&tile, p->bands) * p->band_tiles.value;
  task.group = take_digit(&tile, p->groups);
  const Offset split = tile;
  task.first_row[kSideA] = (p->bands_cut_m ? along : across) * tile_m;
  task.first_row[kSideB] = (p->bands_cut_m ? across : along) * tile_n;
  task.is_spare = split >= p->splits || task.first_row[kSideA] >= (Offset)p->rows[kSideA].size ||
                  task.first_row[kSideB] >= (Offset)p->rows[kSideB].size;
  WS_UNROLL for (int i = 0; i < 3; ++i) task.origin[i] += task.group * p->group_stride[i];
  task.origin[2] += (i64)split * p->split_stride;

  Offset each = k + p->k_parts.value - 1;
  take_digit(&each, p->k_parts);
  each = task.is_spare ? 0 : (each + k_step - 1) / k_step * k_step;
  const Offset first_k = (split * p->cluster.value + task.rank) * each;
  task.first_k = first_k < k ? first_k : k;
  task.end_k = first_k + each < k ? first_k + each : k;
  return task;
}

typedef struct {
  Offset digit[kDigits];
} Digits;

// `short_axes` is a task's for k, and otherwise 0.
WS_FUNCTION Digits digits_of(const ContractionParams* p, const IndexParams* index, Offset number,
                             u32 short_axes) {
  Digits digits;
  digits.digit[0] = take_digit(&number, index->extent[0]);
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
    Divisor extent = index->extent[1 + axis];
    if (SCATTERS && (short_axes >> axis & 1)) extent = p->phases[axis].fewer_taps;
    digits.digit[1 + axis] = take_digit(&number, extent);
  }
  digits.digit[kDigits - 1] = number;
  return digits;
}

WS_FUNCTION Offset offset_of(const ContractionParams* p, int strides, const Digits* digits) {
  Offset sum = 0;
  WS_UNROLL for (int d = 0; d < kDigits; ++d) {
    const u64 high = WIDE ? (u64)p->high_strides[strides][d] << 32 : 0;
    sum += digits->digit[d] * (Offset)(high | p->strides[strides][d]);
  }
  return sum;
}

// A bit for each of the taps that start at `first` and fall before `edge`.
WS_FUNCTION u32 taps_before(const WindowParams* window, i32 first, i32 edge) {
  const u32 count = edge > first ? divide(edge - first - 1, window->tap_step) + 1 : 0;
  return (1u << min(count, window->mask_bits)) - 1;
}

// A tap's mask has its own bit of each padded axis, and a position's those of the taps that miss
// the image. So an element is padding if its row's mask and its k's have a bit in common.
WS_FUNCTION u32 padding_mask(const ContractionParams* p, u32 kind, const Digits* digits,
                             const i32* window_shift) {
  if (kind == kPlainIndex || p->mask_bits == 0) return 0;
  u32 mask = 0;
  WS_UNROLL for (int axis = 0; axis < 3; ++axis) {
    const WindowParams* window = &p->windows[axis];
    if (window->mask_bits == 0) continue;
    const u32 digit = (u32)digits->digit[1 + axis];
    if (kind == kTapIndex) {
      mask |= 1u << (window->first_bit + digit);
    } else {
      const i32 first = (i32)(digit * window->stride + window->origin + window_shift[axis]);
      const u32 inside = taps_before(window, first, window->size) & ~taps_before(window, first, 0);
      mask |= (inside ^ ((1u << window->mask_bits) - 1)) << window->first_bit;
    }
  }
  return mask;
}

// In the mask of every row, and of each k past the end.
#define PAST_K_BIT (1u << 31)

// A row's or a column's share of a result's offset and channel.
typedef struct __attribute__((aligned(8))) {
  Offset offset;
  i32 channel;  // Negative outside the result.
} OutputPlace;

// A row of a or b. One past the last stands for the first, so reading it needs no test.
typedef struct {
  Digits digits;
  Offset offset;
  u32 mask;
  bool is_inside;
  OutputPlace result;
} RowPlace;

// `row` counts from the tile's first.
WS_FUNCTION RowPlace locate_row(const ContractionParams* p, const Task* task, int side, u32 row,
                                bool is_padded) {
  const IndexParams* index = &p->rows[side];
  const Offset number = task->first_row[side] + row;
  RowPlace place;
  place.is_inside = number < (Offset)index->size && !task->is_spare;
  place.digits = digits_of(p, index, place.is_inside ? number : 0, 0);
  place.offset = offset_of(p, kRowStrides + side, &place.digits);
  place.mask = PAST_K_BIT;
  if (is_padded) place.mask |= padding_mask(p, index->kind, &place.digits, task->window_shift);

  bool is_stored = place.is_inside;
  WS_UNROLL for (int axis = 0; axis < (SCATTERS ? 3 : 0); ++axis) {
    const PhaseParams* phases = &p->phases[axis];
    const Offset position = place.digits.digit[1 + axis] * phases->inflation.value;
    is_stored &= index->kind != kPositionIndex || position + task->phase[axis] < phases->positions;
  }
  const u32 channel = (u32)(place.digits.digit[0] + place.digits.digit[kDigits - 1]) +
                      task->group * p->group_channels;
  place.result.offset = offset_of(p, kResultStrides + side, &place.digits);
  place.result.channel = !is_stored ? -1 : index->counts_channels ? (i32)channel : 0;
  return place;
}

typedef struct {
  Digits digits;
  Offset offset[2];  // By side.
  u32 mask;
} KPlace;

// `k` counts from the task's first.
WS_FUNCTION KPlace locate_k(const ContractionParams* p, const Task* task, Offset k,
                            bool is_padded) {
  const i32 no_shift[3] = {0, 0, 0};  // With phases k counts taps, which no shift moves.
  const bool is_inside = task->first_k + k < task->end_k;
  KPlace place;
  place.digits = digits_of(p, &p->k, is_inside ? task->first_k + k : 0, task->short_axes);
  place.offset[kSideA] = offset_of(p, kKStrides + kSideA, &place.digits);
  place.offset[kSideB] = offset_of(p, kKStrides + kSideB, &place.digits);
  const u32 mask = is_padded ? padding_mask(p, p->k.kind, &place.digits, no_shift) : 0;
  place.mask = is_inside ? mask : PAST_K_BIT;
  return place;
}

// `store` is p->store as a constant, and `values` has room for four.
WS_FUNCTION void store_results_at(const ContractionParams* p, Epilogue epilogue,
                                  WS_GLOBAL Output* result, i64 origin, OutputPlace row,
                                  OutputPlace column, float* values, int store) {
  if ((row.channel | column.channel) < 0) return;
  const i64 offset = origin + (row.offset + column.offset);
  const u32 channel = row.channel + column.channel;
  const int count = store == kStoreVectors ? 4 : store == kStorePairs ? 2 : 1;
  const u32 step = store == kStoreVectors ? p->channel_step : 0;
  if (store == kStorePairs) values[1] = 0.0f;
  finish_vector(epilogue, result, offset, channel, step, values, count);
  _Pragma("unroll 1") for (u32 i = 0; SCATTERS && i < p->zero_count; ++i) {
    float zeros[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    finish_vector(epilogue, result, offset + p->zero_offsets[i], channel, step, zeros, count);
  }
}

WS_END_NAMESPACE

#endif
