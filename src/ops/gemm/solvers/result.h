// Where a GEMM kernel's sums go.
#ifndef WARPSMITH_OPS_GEMM_SOLVERS_RESULT_H
#define WARPSMITH_OPS_GEMM_SOLVERS_RESULT_H

#include "matmul/epilogue.h"
#include "ops/gemm/solvers/params.h"

// One matrix of the result.
typedef struct {
  WS_GLOBAL Output* result;
  i64 origin;
  GemmResult params;
  Epilogue epilogue;
} Destination;

WS_FUNCTION Destination destination_of(WS_GLOBAL Output* result, Epilogue epilogue,
                                       GemmResult params, u32 split, u32 batch) {
  const Destination to = {result, split * params.split + batch * params.batch, params, epilogue};
  return to;
}

// Writes `count` adjacent results, down a column or across a row. `count` and the alignment are
// those of load_elements().
WS_FUNCTION void finish_results(Destination to, u32 row, u32 column, bool down, float* sums,
                                int count) {
  const bool rows_are_channels = to.params.rows_are_channels;
  finish_vector(to.epilogue, to.result, to.origin + row * to.params.row + column * to.params.column,
                rows_are_channels ? row : column, down == rows_are_channels, sums, count);
}

#endif
