// What the host and the kernels for short rows agree on.
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_WARP_SHORT_ROWS_PARAMS_H
#define WARPSMITH_OPS_TOPK_SOLVERS_WARP_SHORT_ROWS_PARAMS_H

#define RANK_COUNT_THREADS 256
#define WARP_ROWS_PER_BLOCK 4
#define BLOCK_SELECT_DIGITS 256
#define NETWORK_THREADS 128
// The most threads in a block whose rows lie side by side.
#define COLUMNS_THREADS 512

#endif
