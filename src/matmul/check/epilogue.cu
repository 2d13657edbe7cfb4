// The float64 epilogue on a GPU; see epilogue_model.h.
// Example options:
#include "matmul/check/atomic_add.h"
#include "matmul/check/epilogue_model.h"

WS_USING_NAMESPACE(warpsmith::mm::model)

// OpenCL takes no struct of pointers.
#define PARAMETER(index, name, option, shape, access) const WS_GLOBAL void *name,
#define ARGUMENT(index, name, option, shape, access) name,
#define OPERANDS WS_EPILOGUE_OPERANDS(PARAMETER) const WS_GLOBAL void* result

WS_KERNEL(kCheckThreads, 1)
finish(OPERANDS, const Finish f, WS_GLOBAL double* products, const WS_GLOBAL float* squares,
       WS_GLOBAL Expected* inputs) {
  const Operands operands = {WS_EPILOGUE_OPERANDS(ARGUMENT) result};
  const u64 threads = (u64)grid_x() * kCheckThreads;
  for (u64 i = (u64)block_x() * kCheckThreads + thread_id(); i < f.result.count; i += threads) {
    finish_sum(&f, &operands, i, products, squares, inputs);
  }
}

WS_KERNEL(kCheckThreads, 1) add_statistics(OPERANDS, const Finish f, WS_GLOBAL double* totals) {
  const Operands operands = {WS_EPILOGUE_OPERANDS(ARGUMENT) result};
  const u64 threads = (u64)grid_x() * kCheckThreads;
  for (u64 i = (u64)block_x() * kCheckThreads + thread_id(); i < statistics_tasks(&f);
       i += threads) {
    double own[4] = {0, 0, 0, 0};
    const u64 statistic = add_run(&f, &operands, i, own);
    for (int j = 0; j < 4; ++j) add_double(totals + 4 * statistic + j, own[j]);
  }
}
