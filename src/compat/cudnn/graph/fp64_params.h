#ifndef WARPSMITH_COMPAT_CUDNN_GRAPH_FP64_PARAMS_H
#define WARPSMITH_COMPAT_CUDNN_GRAPH_FP64_PARAMS_H

#include "kernel/scalars.h"

namespace warpsmith::cudnn {

// Which tensor a pass writes.
enum Role : i64 { kX, kW, kY };

// Each tensor has three spatial dimensions here, of which the last may have a size of 1.
struct Fp64Params {
  i64 shapes[3][5], strides[3][5];  // By role.
  i64 stride[3], padding[3], dilation[3];
  double alpha, beta;
  i64 groups, count;
  Role result;
};

}  // namespace warpsmith::cudnn

#endif
