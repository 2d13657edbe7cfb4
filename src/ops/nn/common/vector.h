// Vectors as they lie in memory. A kernel that keeps them so until it needs their values uses half
// the registers in the 16-bit types, and can have many loads in flight.
#ifndef WARPSMITH_OPS_NN_COMMON_VECTOR_H
#define WARPSMITH_OPS_NN_COMMON_VECTOR_H

#include "kernel/math.h"
#include "ops/nn/common/params.h"

WS_USING_NAMESPACE(warpsmith::nn)

// WIDE is for tensors too large for 32 bits: of offsets, or of the numbers of threads and vectors.
#if defined(WIDE)
typedef i64 Offset;
typedef u64 Index;
#else
typedef i32 Offset;
typedef u32 Index;
#endif

// Up to 16 bytes. Each `count` below is a constant, and a power of two.
typedef struct {
  float words[4];
} Packed;

WS_FUNCTION Packed packed_copies(float value) {
#if !ELEMENT_IS_FP32
  value = bits_float(pack_pair(value, value));
#endif
  const Packed packed = {{value, value, value, value}};
  return packed;
}

WS_FUNCTION Packed load_packed(const WS_GLOBAL Element* from, int count) {
  Packed packed = {{0.0f, 0.0f, 0.0f, 0.0f}};
#if !ELEMENT_IS_FP32
  if (count == 1) packed.words[0] = bits_float(*from);
#endif
  load_floats((const WS_GLOBAL float*)from, packed.words, count * ELEMENT_BYTES / 4);
  return packed;
}

WS_FUNCTION float unpack(const Packed* packed, int i) {
#if ELEMENT_IS_FP32
  return packed->words[i];
#else
  const u32 pair = float_bits(packed->words[i / 2]);
  return i % 2 == 0 ? pair_low(pair) : pair_high(pair);
#endif
}

// Consecutive places along one axis, of which each has VECTOR elements along another. Or, if VECTOR
// is 1, `along` places make a vector; that then divides `start` and `length`.
typedef struct {
  Offset offset;  // Of the place `start`.
  Offset stride;
  u32 start;
  u32 length;  // Of the axis; 0 if the line lies outside the tensor.
  int along;
} Line;

WS_FUNCTION bool is_on(Line line, int place) { return line.start + place < line.length; }

// A constant step then becomes part of the access, and any other takes one wide multiply-add.
#define ADDRESS_ON(data, line, place)                  \
  ((line).along > 1 ? (data) + (line).offset + (place) \
                    : (data) + ((line).offset + (place) * (line).stride))

// `count` places from `first` on, both constants that count from the line's start. Those outside
// the tensor get `fill`.
WS_FUNCTION void load_line(const WS_GLOBAL Element* data, Line line, int first, int count,
                           float fill, float (*values)[VECTOR]) {
  Packed packed = packed_copies(fill);
  WS_UNROLL for (int i = 0; i < count; ++i) {
    const int within = (first + i) & (line.along - 1);
    // A whole vector costs the cache no more than one of its elements.
    const bool is_alone = (i == 0 || within == 0) && (i + 1 == count || within + 1 == line.along);
    const int skipped = is_alone ? 0 : within;
    if (i == 0 || within == 0) {
      packed = packed_copies(fill);
      if (is_on(line, first + i)) {
        packed = load_packed(ADDRESS_ON(data, line, first + i - skipped),
                             is_alone ? VECTOR : line.along);
      }
    }
    WS_UNROLL for (int v = 0; v < VECTOR; ++v) values[i][v] = unpack(&packed, skipped + v);
  }
}

// From the line's start on; `along` divides `count`.
WS_FUNCTION void store_line(WS_GLOBAL Element* data, Line line, int count,
                            float (*values)[VECTOR]) {
  WS_UNROLL for (int i = 0; i < count; i += line.along) {
    float vector[16 / ELEMENT_BYTES];
    WS_UNROLL for (int v = 0; v < line.along * VECTOR; ++v) {
      vector[v] = values[i + v / VECTOR][v % VECTOR];
    }
    if (is_on(line, i)) store_elements(ADDRESS_ON(data, line, i), vector, line.along * VECTOR);
  }
}

#endif
