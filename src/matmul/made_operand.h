// How every engine takes a prologue (Contraction::made). The kernel has MADE_OPERAND_PARAMETERS
// before its ContractionParams, begins with a Maker of MADE_OPERAND_FIELDS and
// write_made_operand(), and loads through load_operand(). Without -DMADE_SIDE those come to nothing
// but a plain load.
#ifndef WARPSMITH_MATMUL_MADE_OPERAND_H
#define WARPSMITH_MATMUL_MADE_OPERAND_H

#include "matmul/epilogue.h"

#ifdef MADE_SIDE
#define MADE_OPERAND_PARAMETERS MAKER_PARAMETERS,
#define MADE_OPERAND_FIELDS MAKER_FIELDS
#else
#define MADE_SIDE (-1)
#define MADE_OPERAND_PARAMETERS
#define MADE_OPERAND_FIELDS {0}
#define MADE_VECTOR 1
#define PROLOGUE_WRITES 0
#define PROLOGUE_ADDEND 0
#define PROLOGUE_ACTIVATION 0
#endif

#include "matmul/prologue.h"

// Windows may overlap or leave gaps, so what is made is written apart from the tiles' loads. Every
// thread of the grid calls this, those of spare blocks too.
WS_FUNCTION void write_made_operand(const Maker* maker, u32 threads) {
  if (PROLOGUE_WRITES + PROLOGUE_MASK == 0) return;
  wait_for_earlier_kernels();
  write_made_tensor(maker, threads, MADE_VECTOR, !PROLOGUE_WRITES);
}

// As load_elements(), from the operand of this side. What is made is rounded, as if it were stored.
WS_FUNCTION void load_operand(const Maker* maker, int side, const WS_GLOBAL Element* from,
                              float* values, int count) {
  if (side != MADE_SIDE) {
    load_elements(from, values, count);
    return;
  }
  const u32 index = (u32)(from - maker->input);
  make_vector(maker, index, index % maker->channels, values, count);
  WS_UNROLL for (int i = 0; i < count; ++i) values[i] =
      element_to_float(float_to_element(values[i]));
}

// The same for the made operand, or zeros in the padding. It has no branch, so that the loads of
// several calls overlap.
WS_FUNCTION void load_made_or_zeros(const Maker* maker, const WS_GLOBAL Element* from,
                                    bool is_padding, float* values, int count) {
  load_operand(maker, MADE_SIDE, is_padding ? maker->input : from, values, count);
  WS_UNROLL for (int i = 0; i < count; ++i) values[i] = is_padding ? 0.0f : values[i];
}

#ifdef __CUDA_ARCH__
// In place of a cp.async of kBytes to this address in shared memory.
template <int kBytes>
WS_FUNCTION void copy_made(const Maker& maker, u32 to, const void* from, bool is_padding) {
  float values[kBytes / ELEMENT_BYTES];
  load_made_or_zeros(&maker, static_cast<const Element*>(from), is_padding, values,
                     kBytes / ELEMENT_BYTES);
  store_elements(static_cast<Element*>(__cvta_shared_to_generic(to)), values,
                 kBytes / ELEMENT_BYTES);
}
#endif

#endif
