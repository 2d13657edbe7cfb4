// The float64 reference on a GPU; see product_model.h.
// Example options:
#include "kernel/scalar_registers.h"
#include "matmul/check/atomic_add.h"
#include "matmul/check/product_model.h"

WS_USING_NAMESPACE(warpsmith::mm::model)

#define PRODUCT REREAD(Product, &p)

enum {
  kStep = 16,      // Terms in shared memory at once.
  kLocated = 128,  // Terms whose places are worked out at once.
  kOwnColumns = 8
};

// Each 32 threads take eight columns, so that those past a narrow group's last one can rest.
WS_KERNEL(kCheckThreads, 3)
multiply(const WS_GLOBAL void* a, const WS_GLOBAL void* b, WS_GLOBAL void* sums, const Product p) {
  WS_SHARED_ARRAY Part outer[2][kTile];  // Of a and b at first, and of the sums at the end.
  WS_SHARED_ARRAY Part terms[2][kLocated];
  WS_SHARED_ARRAY double factors[2][kStep][kTile + 4];
  const int thread = thread_id();
  const int row = thread % 32 * 2;
  const int column = thread / 32 * kOwnColumns;

  for (u64 index = block_x(); index < task_count(&p); index += grid_x()) {
    const Task task = task_of(PRODUCT, index);
    const bool works = task.column + column < p.b.first.count;
    const int side = thread / kTile;
    if (side == 0) outer[0][thread] = part_of(&PRODUCT->a.first, task.row + thread);
    if (side == 1)
      outer[1][thread % kTile] = part_of(&PRODUCT->b.first, task.column + thread % kTile);

    double tile[2][kOwnColumns];
    WS_UNROLL for (int i = 0; i < 2 * kOwnColumns; ++i) tile[i % 2][i / 2] = 0;
    for (u64 first = task.first_term; first < task.end_term; first += kStep) {
      const int located = (first - task.first_term) % kLocated;
      const u64 own = first + thread % kLocated;
      if (located == 0 && thread < kLocated) terms[0][thread] = part_of(&PRODUCT->a.second, own);
      if (located == 0 && thread >= kLocated)
        terms[1][thread % kLocated] = part_of(&PRODUCT->b.second, own);
      block_barrier();
      // 32 threads read 8 rows by 4 terms, which is half coalesced whichever is contiguous.
      const int line = thread % 8 + thread / 32 * 8;
      WS_UNROLL for (int i = 0; i < kStep; i += 4) {
        const int term = i + thread / 8 % 4;
        factors[0][term][line] =
            factor_at(PRODUCT, a,
                      place_of(&PRODUCT->a, task.group, outer[0][line], terms[0][located + term]));
        if (!works) continue;
        factors[1][term][line] =
            factor_at(PRODUCT, b,
                      place_of(&PRODUCT->b, task.group, outer[1][line], terms[1][located + term]));
      }
      block_barrier();
      _Pragma("unroll 4") for (int term = 0; term < (works ? kStep : 0); ++term) {
        WS_UNROLL for (int j = 0; j < kOwnColumns; ++j) {
          tile[0][j] += factors[0][term][row] * factors[1][term][column + j];
          tile[1][j] += factors[0][term][row + 1] * factors[1][term][column + j];
        }
      }
    }

    if (side == 0) outer[0][thread] = part_of(&PRODUCT->sums.first, task.row + thread);
    if (side == 1)
      outer[1][thread % kTile] = part_of(&PRODUCT->sums.second, task.column + thread % kTile);
    block_barrier();
    WS_UNROLL for (int i = 0; i < 2 * kOwnColumns; ++i) {
      const double sum = tile[i % 2][i / 2];
      if (sum == 0) continue;
      const i64 offset =
          place_of(&PRODUCT->sums, task.group, outer[0][row + i % 2], outer[1][column + i / 2]);
      if (offset < 0) continue;
      if (p.squares) {
        add_float((WS_GLOBAL float*)sums + offset, (float)sum);
      } else {
        add_double((WS_GLOBAL double*)sums + offset, sum);
      }
    }
    block_barrier();
  }
}
