// A pointwise pass whose input a prologue makes: a norm's pass over that tensor costs no further
// read.
// clang-format off
// Example options: -DELEMENT=bf16 -DTILE_N=64 -DSLABS=1 -DCONSUMERS=2 -DDEPTH_BYTES=128
//   -DBLOCKS_PER_SM=1 -DSPATIAL=2 -DPRODUCERS=1 -DPRODUCER_REGISTERS=40 -DCONSUMER_REGISTERS=232
//   -DSTAGES=4 -DCHUNK_BUFFERS=2 -DSTORE=0 -DROWS_INNERMOST=0 -DSTORE_VECTOR=4 -DMULTICAST=0
//   -DFILTER_MN_MAJOR=0 -DSPREAD=0 -DPHASES=0 -DPROLOGUE_BYTES=17408
//   -DPROLOGUE_ADDEND=1 -DPROLOGUE_ACTIVATION=3 -DPROLOGUE_MASK=1
// clang-format on
#include "ops/conv/solvers/hopper/kernels/prologue_tile.cuh"

HOPPER_KERNEL hopper_prologue(KERNEL_CONSTANT TensorMap input, KERNEL_CONSTANT TensorMap addend,
                              KERNEL_CONSTANT TensorMap coefficients, PROLOGUE_PARAMETERS,
                              KERNEL_CONSTANT TensorMap filter, KERNEL_CONSTANT ImageTiles tiles,
                              STORE_PARAMETERS) {
  const auto out = STORE_OPERANDS;
  multiply_tiles<SharedOperand<128, 0>, FilterOperand>(input, filter, out, [&](u32 index) {
    return PrologueTile{
        {tiles, out, index}, addend, coefficients, {made, prologue_mask, channels, slope}};
  });
}
