// What makes a product's input (prologue.hpp). -DPROLOGUE_ADDEND is 1 with an addend, and 2 if a
// fourth coefficient scales it.
#ifndef WARPSMITH_MATMUL_PROLOGUE_H
#define WARPSMITH_MATMUL_PROLOGUE_H

#include "kernel/activation.h"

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

#endif
