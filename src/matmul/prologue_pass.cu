// The prologue by itself.
// clang-format off
// Example options: -DELEMENT=bf16 -DTHREADS=256 -DMADE_VECTOR=8 -DPROLOGUE_ADDEND=1
//   -DPROLOGUE_ACTIVATION=3 -DPROLOGUE_MASK=1
// clang-format on
#include "matmul/prologue.h"

WS_KERNEL(THREADS, 4) prologue_pass(MAKER_PARAMETERS) {
  const Maker maker = MAKER_FIELDS;
  wait_for_earlier_kernels();
  let_later_kernels_start();
  write_made_tensor(&maker, THREADS, MADE_VECTOR, false);
}
