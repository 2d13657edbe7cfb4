// The source, which a prologue may make (matmul/made_operand.h). Each thread then rewrites the
// chunks of the patch that it has copied, so the halo's zeros stay as they are.
#pragma once

#include "matmul/made_operand.h"
#include "matmul/running_statistics.h"
#include "ops/conv/solvers/grouped/window.cuh"

namespace warpsmith::conv::grouped {

WS_FUNCTION i64 offset_in(const View& view, const Position& at) {
  const i64* strides = view.strides;
  return at.image * strides[kImage] + at.channel * strides[kChannel] + at.plane * strides[kPlane] +
         at.row * strides[kRow] + at.column * strides[kColumn];
}

struct SourceTensor {
  const Params& p;
  const Element* input;
  Maker maker;

  __device__ __forceinline__ void fetch(char* shared, u32 step, u32 stage) const {
    fetch_box<kShape.source.chunk_bytes>(p.source_box, shared, input, step, stage);
    if (PROLOGUE_ADDEND)
      fetch_box<kShape.source.chunk_bytes>(p.source_box, shared, maker.addend, step,
                                           stage + p.source_bytes / 2);
  }

  // Once this thread's copies have arrived. The tensor is dense, and an item keeps to its channels.
  __device__ __forceinline__ void make(char* shared, u32 stage) const {
#if MADE_SIDE == 0
    constexpr int kCount = kShape.source.chunk_bytes / ELEMENT_BYTES;
    const Box& box = p.source_box;
#pragma unroll 1
    for (u32 index = thread_id(); index < box.items; index += blockDim.x) {
      const Item item = reinterpret_cast<const Item*>(shared + box.table_offset)[index];
      if (item.trips() == 0) continue;
      float rows[kPrologueRows * kCount];
      const float* own = maker.coefficients + item.global_offset / ELEMENT_BYTES % maker.channels;
      WS_UNROLL for (int r = 0; r < kPrologueRows; ++r) {
        load_floats(own + r * maker.channels, rows + r * kCount, kCount);
      }
      char* at = shared + stage + item.shared_offset();
#pragma unroll 2
      for (i32 trip = 0; trip < item.trips(); ++trip, at += box.loop_shared_bytes) {
        float values[kCount], addends[kCount] = {};
        load_elements(reinterpret_cast<Element*>(at), values, kCount);
        if (PROLOGUE_ADDEND)
          load_elements(reinterpret_cast<Element*>(at + p.source_bytes / 2), addends, kCount);
        apply_prologue(values, addends, rows, maker.slope, kCount);
        store_elements(reinterpret_cast<Element*>(at), values, kCount);
      }
    }
#endif
  }

  // One element, straight from global memory.
  __device__ __forceinline__ float operator()(const Position& at) const {
    const i64 offset = offset_in(p.source, at);
    if (MADE_SIDE != 0) return load_element(input + offset);
    float value;
    make_vector(&maker, offset, at.channel, &value, 1);
    round_elements(&value, 1);
    return value;
  }
};

}  // namespace warpsmith::conv::grouped
