// The backward pass within a channel, where rows are contiguous. A thread takes ROWS by RUN
// elements, and a block takes consecutive bands of ROWS whole rows, so it reads memory in one
// piece. Threads pass their borders through shared memory, and only a block's first and last band,
// which it does not write, are computed twice. kAfter is at most ROWS, which is at most RUN.
// Example options: -DELEMENT=fp16 -DBACKWARD=1 -DSIZE=5 -DROWS=4 -DRUN=8 -DVECTOR=1 -DALONG=8
//   -DMILD=1 -DWITHIN=1
#include "ops/nn/lrn/window.h"

enum { kVectors = RUN / ALONG };

typedef struct {
  Packed vectors[kVectors];
} Row;

WS_FUNCTION Row load_row(const WS_GLOBAL Element* data, Line line) {
  Row row;
  WS_UNROLL for (int i = 0; i < kVectors; ++i) {
    row.vectors[i] = packed_copies(0.0f);
    if (is_on(line, i * ALONG)) row.vectors[i] = load_packed(data + line.offset + i * ALONG, ALONG);
  }
  return row;
}

WS_FUNCTION float element_of(const Row* row, int i) {
  return unpack(&row->vectors[i / ALONG], i % ALONG);
}

// The windows that start at terms[0] and terms[1], which share all but one term each.
WS_FUNCTION void sum_two_windows(const float* terms, float* first, float* second) {
  float shared = terms[1];
  WS_UNROLL for (int j = 2; j < SIZE; ++j) shared += terms[j];
  *first = terms[0] + shared;
  *second = shared + terms[SIZE];
}

// Replaces each value by the sum of SIZE neighbours, `left` of them to its left. `border` is the
// thread's own place in shared memory. The whole block calls this.
WS_FUNCTION void sum_across(float (*values)[RUN], int left, const Run* tile,
                            WS_SHARED float* border) {
  WS_UNROLL for (int row = 0; row < ROWS; ++row) {
    WS_UNROLL for (int j = 0; j < SIZE - 1; ++j) {
      border[(j * ROWS + row) * kLayerThreads] = values[row][j < left ? RUN - left + j : j - left];
    }
  }
  block_barrier();
  const bool has_left = tile->start.w > 0, has_right = (u32)tile->start.w + RUN < tile->length;
  WS_UNROLL for (int row = 0; row < ROWS; ++row) {
    float terms[RUN + SIZE - 1];
    WS_UNROLL for (int i = 0; i < RUN + SIZE - 1; ++i) {
      if (i < left) {
        terms[i] = has_left ? border[(i * ROWS + row) * kLayerThreads - 1] : 0.0f;
      } else if (i < left + RUN) {
        terms[i] = values[row][i - left];
      } else {
        terms[i] = has_right ? border[((i - RUN) * ROWS + row) * kLayerThreads + 1] : 0.0f;
      }
    }
    WS_UNROLL for (int i = 0; i < RUN; i += 2) {
      sum_two_windows(terms + i, &values[row][i], &values[row][i + 1]);
    }
  }
}

// The same down the columns, with kAfter of the neighbours above.
WS_FUNCTION void sum_down(float (*values)[RUN], WS_SHARED float* border, u32 band_threads,
                          bool has_above, bool has_below) {
  WS_UNROLL for (int i = 0; i < RUN; ++i) {
    WS_UNROLL for (int j = 0; j < SIZE - 1; ++j) {
      border[(j * RUN + i) * kLayerThreads] =
          values[j < kAfter ? ROWS - kAfter + j : j - kAfter][i];
    }
  }
  block_barrier();
  const WS_SHARED float* above = has_above ? border - band_threads : border;
  const WS_SHARED float* below = has_below ? border + band_threads : border;
  WS_UNROLL for (int i = 0; i < RUN; ++i) {
    float terms[ROWS + SIZE - 1];
    WS_UNROLL for (int j = 0; j < ROWS + SIZE - 1; ++j) {
      if (j < kAfter) {
        terms[j] = has_above ? above[(j * RUN + i) * kLayerThreads] : 0.0f;
      } else if (j < kAfter + ROWS) {
        terms[j] = values[j - kAfter][i];
      } else {
        terms[j] = has_below ? below[((j - ROWS) * RUN + i) * kLayerThreads] : 0.0f;
      }
    }
    WS_UNROLL for (int row = 0; row < ROWS; row += 2) {
      sum_two_windows(terms + row, &values[row][i], &values[row + 1][i]);
    }
  }
}

// `written_threads` are those of all a block's bands but two.
WS_KERNEL(kLayerThreads, 2)
lrn_rows(const WS_GLOBAL Element* WS_RESTRICT x, const WS_GLOBAL Element* WS_RESTRICT dy,
         WS_GLOBAL Element* WS_RESTRICT dx, const Grid grid, u32 width, u32 height, float weight,
         float beta, float k, u32 written_threads) {
  WS_SHARED_ARRAY float borders[(SIZE - 1) * RUN * kLayerThreads];
  WS_SHARED float* border = borders + thread_id();
  const u32 band_threads = grid.sizes[4].value;
  // The first block's first band wraps around, and so has no work.
  const Index number = (Index)block_x() * written_threads + thread_id() - band_threads;
  const bool is_busy =
      thread_id() < written_threads + 2 * band_threads && number < (Index)grid.count;
  const bool writes = is_busy && thread_id() - band_threads < written_threads;
  Run tile = {
      &grid, place_in(&grid, is_busy ? number : 0), is_busy ? width : 0, height, weight, beta, k};
  tile.start.w *= RUN;
  tile.start.h *= ROWS;

  Row inputs[ROWS + SIZE - 1], gradients[ROWS];
  WS_UNROLL for (int j = 0; j < ROWS + SIZE - 1; ++j) {
    inputs[j] = load_row(x, line_of(&tile, kOfX, j - kBefore));
  }
  WS_UNROLL for (int row = 0; row < ROWS; ++row) {
    gradients[row] = load_row(dy, line_of(&tile, kOfDy, row));
  }

  // They are sums of squares first, and then each window's pull on its elements.
  float sums[ROWS][RUN], direct[ROWS][RUN];
  WS_UNROLL for (int i = 0; i < RUN; ++i) {
    float squares[ROWS + SIZE - 1];
    WS_UNROLL for (int j = 0; j < ROWS + SIZE - 1; ++j) {
      squares[j] = element_of(&inputs[j], i) * element_of(&inputs[j], i);
    }
    WS_UNROLL for (int row = 0; row < ROWS; row += 2) {
      sum_two_windows(squares + row, &sums[row][i], &sums[row + 1][i]);
    }
  }
  sum_across(sums, kBefore, &tile, border);
  WS_UNROLL for (int row = 0; row < ROWS; ++row) {
    const Line line = line_of(&tile, kOfX, row);
    WS_UNROLL for (int i = 0; i < RUN; ++i) {
      const float base = multiply_add(weight, sums[row][i], k);
      direct[row][i] = element_of(&gradients[row], i) * inverse_power(base, beta);
      sums[row][i] =
          pull_of(direct[row][i], element_of(&inputs[kBefore + row], i), base, is_on(line, i));
    }
  }
  block_barrier();
  sum_down(sums, border, band_threads, writes && tile.start.h > 0,
           writes && (u32)tile.start.h + ROWS < height);
  block_barrier();
  sum_across(sums, kAfter, &tile, border);

  if (!writes) return;
  WS_UNROLL for (int row = 0; row < ROWS; ++row) {
    float results[RUN][VECTOR];
    WS_UNROLL for (int i = 0; i < RUN; ++i) {
      const float input = element_of(&inputs[kBefore + row], i);
      results[i][0] = direct[row][i] - 2.0f * weight * beta * input * sums[row][i];
    }
    store_line(dx, line_of(&tile, kOfDx, row), RUN, results);
  }
}
