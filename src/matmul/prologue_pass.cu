// The prologue by itself. A thread makes the eight elements of one byte of the mask, VECTOR at
// once.
// clang-format off
// Example options: -DELEMENT=bf16 -DTHREADS=256 -DVECTOR=8 -DPROLOGUE_ADDEND=1
//   -DPROLOGUE_ACTIVATION=3 -DPROLOGUE_MASK=1
// clang-format on
#include "matmul/prologue.h"

WS_KERNEL(THREADS, 4)
prologue_pass(const WS_GLOBAL Element* input, const WS_GLOBAL Element* addend,
              const WS_GLOBAL float* coefficients, u64 count, PROLOGUE_PARAMETERS) {
  wait_for_earlier_kernels();
  let_later_kernels_start();
  for (u64 byte = (u64)block_x() * THREADS + thread_id(); 8 * byte < count;
       byte += (u64)grid_x() * THREADS) {
    u32 bits = 0;
    WS_UNROLL for (int first = 0; first < 8; first += VECTOR) {
      const u64 index = 8 * byte + first;
      if (index >= count) break;
      float values[VECTOR], addends[VECTOR] = {0}, own[kPrologueRows * VECTOR];
      load_elements(input + index, values, VECTOR);
      if (PROLOGUE_ADDEND) load_elements(addend + index, addends, VECTOR);
      WS_UNROLL for (u64 row = 0; row < kPrologueRows; ++row) {
        load_floats(coefficients + row * channels + index % channels, own + row * VECTOR, VECTOR);
      }
      bits |= apply_prologue(values, addends, own, slope, VECTOR) << first;
      store_elements(made + index, values, VECTOR);
    }
    if (PROLOGUE_MASK) prologue_mask[byte] = bits;
  }
}
