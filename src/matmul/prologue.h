// What makes a product's input (prologue.hpp). -DPROLOGUE_ADDEND is 1 with an addend, and 2 if a
// fourth coefficient scales it.
#ifndef WARPSMITH_MATMUL_PROLOGUE_H
#define WARPSMITH_MATMUL_PROLOGUE_H

#include "kernel/activation.h"

#ifndef PROLOGUE_MASK
#define PROLOGUE_MASK 0
#endif

// `made` is the product's input, which is dense with its channels last.
#define PROLOGUE_PARAMETERS \
  WS_GLOBAL Element *made, WS_GLOBAL u8 *prologue_mask, u32 channels, float slope

enum { kPrologueRows = PROLOGUE_ADDEND == 2 ? 4 : 3 };

// Turns `count` inputs into what is made of them, and returns their bits of the mask. Row r of the
// coefficients of inputs[i] is coefficients[r * count + i].
WS_FUNCTION u32 apply_prologue(float* inputs, const float* addends, const float* coefficients,
                               float slope, int count) {
  const ActivationParams p = {slope, 1.0f, 1.0f};
  u32 bits = 0;
  WS_UNROLL for (int i = 0; i < count; ++i) {
    const float* own = coefficients + i;
    float value = multiply_add(inputs[i] - own[0], own[count], own[2 * count]);
    if (PROLOGUE_ADDEND == 1) value += addends[i];
    if (PROLOGUE_ADDEND == 2)
      value = multiply_add(own[(kPrologueRows - 1) * count], addends[i], value);
    if (activation_passes(PROLOGUE_ACTIVATION, value, p)) bits |= 1u << i;
    inputs[i] = activate(PROLOGUE_ACTIVATION, value, p);
  }
  return bits;
}

// For a kernel that reads the prologue's tensors with plain loads; add_maker() supplies them.
#define MAKER_PARAMETERS                                                    \
  const WS_GLOBAL Element *prologue_input, const WS_GLOBAL Element *addend, \
      const WS_GLOBAL float *coefficients, u64 made_count, PROLOGUE_PARAMETERS
#define MAKER_FIELDS \
  {prologue_input, addend, coefficients, made_count, made, prologue_mask, channels, slope}

typedef struct {
  const WS_GLOBAL Element *input, *addend;
  const WS_GLOBAL float* coefficients;
  u64 count;
  WS_GLOBAL Element* made;
  WS_GLOBAL u8* mask;
  u32 channels;
  float slope;
} Maker;

// Makes a vector of `count` elements, which lies within one pixel, and returns its bits of the
// mask.
WS_FUNCTION u32 make_vector(const Maker* maker, u64 index, u32 channel, float* values, int count) {
  float addends[8] = {0}, own[kPrologueRows * 8];
  load_elements(maker->input + index, values, count);
  if (PROLOGUE_ADDEND) load_elements(maker->addend + index, addends, count);
  WS_UNROLL for (u64 row = 0; row < kPrologueRows; ++row) {
    load_floats(maker->coefficients + row * maker->channels + channel, own + row * count, count);
  }
  return apply_prologue(values, addends, own, maker->slope, count);
}

// The whole grid writes the whole tensor. A thread makes the eight elements of one byte of the
// mask, `vector` at once.
WS_FUNCTION void write_made_tensor(const Maker* maker, u32 threads, int vector, bool only_mask) {
  for (u64 byte = (u64)block_x() * threads + thread_id(); 8 * byte < maker->count;
       byte += (u64)grid_x() * threads) {
    u32 bits = 0;
    WS_UNROLL for (int first = 0; first < 8; ++first) {
      const u64 index = 8 * byte + first;
      if (first % vector != 0 || index >= maker->count) continue;
      float values[8];
      bits |= make_vector(maker, index, index % maker->channels, values, vector) << first;
      if (!only_mask) store_elements(maker->made + index, values, vector);
    }
    if (PROLOGUE_MASK) maker->mask[byte] = bits;
  }
}

#endif
