// The compile-time choices of async.cu, and the shared memory that follows.
#ifndef WARPSMITH_MATMUL_FMA_ASYNC_SHAPE_H
#define WARPSMITH_MATMUL_FMA_ASYNC_SHAPE_H

namespace warpsmith::mm {

struct AsyncShape {
  int m, n, threads;
  int k;  // Of one step.
  int stages;
  int blocks;  // On one SM, as far as registers go.

  // A thread has 8 x 8 accumulators. Sets of warps that the tile has no room for share each step.
  constexpr int slices() const { return threads * 64 / (m * n); }
  constexpr int result_pitch() const { return n + 4; }
  // The results take the stages' place.
  constexpr int shared_bytes() const {
    const int staged = stages * k * (m + n + 8), results = slices() * m * result_pitch();
    return 4 * (staged > results ? staged : results);
  }
  constexpr int table_bytes(bool wide) const { return (16 * (m + n) + 24 * threads + 48) << wide; }
  // Wide offsets take more than 128 registers.
  constexpr int most_blocks(bool wide) const {
    return wide && 384 / threads < blocks ? 384 / threads : blocks;
  }
};

}  // namespace warpsmith::mm

#endif
