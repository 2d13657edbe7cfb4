// The backward pass of a 3x3 convolution sums its columns back into an image. The column buffer is
// sized for an output without padding, but the convolution is padded.
//
//   hipcc -g --offload-arch=gfx942 col2im.hip -o col2im
//   warpsmith sim -- ./col2im           reports the overrun
//   warpsmith sim -- ./col2im fixed     passes
#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kChannels = 4, kSide = 16, kFilter = 3, kPad = 1;
constexpr int kOutputSide = kSide + 2 * kPad - kFilter + 1;

__global__ void col2im(const float* columns, float* image) {
  const int c = blockIdx.x, y = threadIdx.y, x = threadIdx.x;
  float sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < kFilter * kFilter; ++tap) {
    const int row = y + kPad - tap / kFilter, column = x + kPad - tap % kFilter;
    if (row < 0 || row >= kOutputSide || column < 0 || column >= kOutputSide) continue;
    sum += columns[((c * kFilter * kFilter + tap) * kOutputSide + row) * kOutputSide + column];
  }
  image[(c * kSide + y) * kSide + x] = sum;
}

int main(int argc, char**) {
  const int side = argc > 1 ? kOutputSide : kSide - kFilter + 1;
  const size_t column_bytes = sizeof(float) * kChannels * kFilter * kFilter * side * side;
  float *columns, *image;
  hipMalloc(&columns, column_bytes);
  hipMalloc(&image, sizeof(float) * kChannels * kSide * kSide);
  hipMemset(columns, 0, column_bytes);
  col2im<<<kChannels, dim3(kSide, kSide)>>>(columns, image);
  std::printf("col2im: %s\n", hipGetErrorString(hipDeviceSynchronize()));
  hipFree(columns);
  hipFree(image);
}
