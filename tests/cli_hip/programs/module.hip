// What api.hip loads at run time.
#include <hip/hip_runtime.h>

extern "C" __global__ void add(int* values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}
