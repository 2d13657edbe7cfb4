// A prologue (matmul/prologue.h) that makes the source, with -DPROLOGUE. Each thread rewrites the
// chunks of the patch that it has copied, so the halo's zeros stay as they are.
#pragma once

#ifndef PROLOGUE
#define PROLOGUE 0
#define PROLOGUE_ADDEND 0
#define PROLOGUE_ACTIVATION 0
#endif

#include "matmul/epilogue.h"
#include "matmul/prologue.h"
#include "matmul/running_statistics.h"
#include "ops/conv/solvers/grouped/window.cuh"

#define SOURCE_PARAMETERS                                                              \
  const Element* __restrict__ source_input, const Element* __restrict__ source_addend, \
      const float* __restrict__ source_coefficients
#define SOURCE_OF_KERNEL \
  SourceTensor { p, source_input, source_addend, source_coefficients }

namespace warpsmith::conv::grouped {

WS_FUNCTION i64 offset_in(const View& view, const Position& at) {
  const i64* strides = view.strides;
  return at.image * strides[kImage] + at.channel * strides[kChannel] + at.plane * strides[kPlane] +
         at.row * strides[kRow] + at.column * strides[kColumn];
}

struct SourceTensor {
  const Params& p;
  const Element *input, *addend;
  const float* coefficients;

  __device__ __forceinline__ void fetch(char* shared, u32 step, u32 stage) const {
    fetch_box<kShape.source.chunk_bytes>(p.source_box, shared, input, step, stage);
    if (PROLOGUE_ADDEND)
      fetch_box<kShape.source.chunk_bytes>(p.source_box, shared, addend, step,
                                           stage + p.source_bytes / 2);
  }

  // Once this thread's copies have arrived. The tensor is dense, and an item keeps to its channels.
  __device__ __forceinline__ void make(char* shared, u32 stage) const {
#if PROLOGUE
    constexpr int kCount = kShape.source.chunk_bytes / ELEMENT_BYTES;
    const Box& box = p.source_box;
#pragma unroll 1
    for (u32 index = thread_id(); index < box.items; index += blockDim.x) {
      const Item item = reinterpret_cast<const Item*>(shared + box.table_offset)[index];
      if (item.trips() == 0) continue;
      float rows[kPrologueRows * kCount];
      load_coefficients(item.global_offset / ELEMENT_BYTES % p.source.size[kChannel], rows, kCount);
      char* at = shared + stage + item.shared_offset();
#pragma unroll 2
      for (i32 trip = 0; trip < item.trips(); ++trip, at += box.loop_shared_bytes) {
        float values[kCount], addends[kCount] = {};
        load_elements(reinterpret_cast<Element*>(at), values, kCount);
        if (PROLOGUE_ADDEND)
          load_elements(reinterpret_cast<Element*>(at + p.source_bytes / 2), addends, kCount);
        apply_prologue(values, addends, rows, bits_float(p.prologue_slope_bits), kCount);
        store_elements(reinterpret_cast<Element*>(at), values, kCount);
      }
    }
#endif
  }

  // One element, straight from global memory.
  __device__ __forceinline__ float operator()(const Position& at) const {
    float value = load_element(input + offset_in(p.source, at));
    if constexpr (PROLOGUE) {
      const float term = PROLOGUE_ADDEND ? load_element(addend + offset_in(p.source, at)) : 0;
      float rows[kPrologueRows];
      load_coefficients(at.channel, rows, 1);
      apply_prologue(&value, &term, rows, bits_float(p.prologue_slope_bits), 1);
      round_elements(&value, 1);
    }
    return value;
  }

  __device__ __forceinline__ void load_coefficients(u32 channel, float* rows, int count) const {
    WS_UNROLL for (int r = 0; r < kPrologueRows; ++r) {
      load_floats(coefficients + r * p.source.size[kChannel] + channel, rows + r * count, count);
    }
  }
};

}  // namespace warpsmith::conv::grouped
