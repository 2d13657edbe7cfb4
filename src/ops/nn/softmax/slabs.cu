// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DLOG=1 -DVECTOR=4 -DRAGGED=1
#include "ops/nn/softmax/terms.h"
// The frame calls the terms.
#include "ops/nn/groups/slabs.cuh"

FRAME_KERNEL softmax_slabs(FRAME_PARAMETERS) {
  const Context context = 0;
  RUN_FRAME(&context);
}
