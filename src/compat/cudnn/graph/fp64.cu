// Any pass of a convolution in fp64, with a thread for each element of the result.
#include "compat/cudnn/graph/fp64_params.h"

namespace warpsmith::cudnn {

// Takes `number` apart into an index, from dimension `first` on.
static __device__ void unravel(i64 number, const i64 (&shape)[5], int first, i64 (&index)[5]) {
  for (int d = 4; d >= first; number /= shape[d--]) index[d] = number % shape[d];
}

extern "C" __global__ void fp64_convolution(double* x, double* w, double* y, const Fp64Params p) {
  const i64 item = i64{blockIdx.x} * blockDim.x + threadIdx.x;
  if (item >= p.count) return;
  i64 at[3][5] = {};
  const auto element = [&](Role role) {
    double* pointer = role == kX ? x : role == kW ? w : y;
    for (int d = 0; d < 5; ++d) pointer += at[role][d] * p.strides[role][d];
    return pointer;
  };
  unravel(item, p.shapes[p.result], 0, at[p.result]);
  double* const result = element(p.result);
  const i64 channels = p.shapes[kW][1], filters = p.shapes[kW][0] / p.groups;
  // The sum runs over the channels, the filters or the images, and over the places of `walked`.
  const i64 terms = p.result == kY ? channels : p.result == kX ? filters : p.shapes[kX][0];
  const Role walked = p.result == kW ? kY : kW;
  const i64 places = p.shapes[walked][2] * p.shapes[walked][3] * p.shapes[walked][4];
  double sum = 0;
  for (i64 term = 0; term < terms; ++term) {
    if (p.result == kX) {
      at[kY][0] = at[kX][0];
      at[kY][1] = at[kW][0] = at[kX][1] / channels * filters + term;
      at[kW][1] = at[kX][1] % channels;
    } else {
      if (p.result == kY) at[kW][0] = at[kY][1], at[kW][1] = term;
      if (p.result == kW) at[kY][0] = term, at[kY][1] = at[kW][0];
      at[kX][0] = at[kY][0];
      at[kX][1] = at[kW][0] / filters * channels + at[kW][1];
    }
    for (i64 place = 0; place < places; ++place) {
      unravel(place, p.shapes[walked], 2, at[walked]);
      bool is_inside = true;
      for (int d = 2; d < 5; ++d) {
        const i64 shift = at[kW][d] * p.dilation[d - 2] - p.padding[d - 2];
        if (p.result == kX) at[kY][d] = (at[kX][d] - shift) / p.stride[d - 2];
        const i64 input = at[kY][d] * p.stride[d - 2] + shift;
        if (p.result != kX) at[kX][d] = input;
        is_inside &= at[kX][d] == input && input >= 0 && input < p.shapes[kX][d] &&
                     at[kY][d] >= 0 && at[kY][d] < p.shapes[kY][d];
      }
      if (is_inside) sum += *element(p.result == kX ? kY : kX) * *element(p.result == kW ? kY : kW);
    }
  }
  *result = p.alpha * sum + (p.beta == 0 ? 0 : p.beta * *result);
}

}  // namespace warpsmith::cudnn
