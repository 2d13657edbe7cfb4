// Small 2-D windows, fixed when compiling. A thread takes a tile of TILE_H by TILE_W outputs or,
// backward, the inputs at which those windows would start without padding. All its loads are in
// flight together, and overlapping windows share them. Vectors have VECTOR channels, or lie along
// the rows with IN_ALONG and OUT_ALONG elements.
// Example options: -DELEMENT=bf16 -DBACKWARD=1 -DMAXIMUM=1 -DVECTOR=1 -DIN_ALONG=8 -DOUT_ALONG=4
// -DTILE_H=2 -DTILE_W=4 -DWINDOW_H=3 -DWINDOW_W=3 -DSTRIDE_H=2 -DSTRIDE_W=2 -DPAD_H=1 -DPAD_W=1
// Example options: -DELEMENT=fp32 -DBACKWARD=0 -DMAXIMUM=0 -DVECTOR=4 -DIN_ALONG=1 -DOUT_ALONG=1
// -DTILE_H=2 -DTILE_W=1 -DWINDOW_H=2 -DWINDOW_W=2 -DSTRIDE_H=2 -DSTRIDE_W=2 -DPAD_H=0 -DPAD_W=0
#include "ops/nn/pooling/windows.h"

// The windows that a thread needs, counted from its tile, and the patch of x that they cover.
enum {
  kOwnRows = TILE_H * STRIDE_H,
  kOwnColumns = TILE_W * STRIDE_W,
  kAbove = BACKWARD ? (WINDOW_H - 1 - PAD_H) / STRIDE_H : 0,
  kLeft = BACKWARD ? (WINDOW_W - 1 - PAD_W) / STRIDE_W : 0,
  kWindowRows = kAbove + (BACKWARD ? (kOwnRows - 1 + PAD_H) / STRIDE_H + 1 : TILE_H),
  kWindowColumns = kLeft + (BACKWARD ? (kOwnColumns - 1 + PAD_W) / STRIDE_W + 1 : TILE_W),
  kPatchTop = -kAbove * STRIDE_H - PAD_H,
  kPatchLeft = -kLeft * STRIDE_W - PAD_W,
  kPatchRows = (kWindowRows - 1) * STRIDE_H + WINDOW_H,
  kPatchColumns = (kWindowColumns - 1) * STRIDE_W + WINDOW_W
};

// `tile` is the place of the tile's first output, and `row` counts from the tile.
WS_FUNCTION Line row_of(const PoolingParams* p, int tensor, Place tile, int row) {
  const bool is_input = tensor == kOfX || tensor == kOfDx;
  if (is_input) tile.h *= STRIDE_H, tile.w *= STRIDE_W;
  const bool is_inside = (u32)(tile.h + row) < (u32)(is_input ? p->axes[1].in : p->axes[1].out);
  const i32 length = is_input ? p->axes[2].in : p->axes[2].out;
  const int along[] = {OUT_ALONG, IN_ALONG};
  const Line line = {offset_in(&p->grid, tensor, tile) + row * (Offset)p->grid.strides[tensor][3],
                     (Offset)p->grid.strides[tensor][4], (u32)tile.w, is_inside ? (u32)length : 0,
                     along[is_input]};
  return line;
}

WS_FUNCTION float share_in_tile(const PoolingParams* p, Place tile, int row, int column) {
  return fast_reciprocal(counted(p, 1, (tile.h + row) * STRIDE_H - PAD_H) *
                         counted(p, 2, (tile.w + column) * STRIDE_W - PAD_W));
}

WS_FUNCTION Place tile_of(const PoolingParams* p) {
  Place tile = place_in(&p->grid, thread_number());
  tile.c *= VECTOR, tile.h *= TILE_H, tile.w *= TILE_W;
  return tile;
}

WS_FUNCTION void load_patch(const WS_GLOBAL Element* x, const PoolingParams* p, Place tile,
                            float padding, float (*patch)[kPatchColumns][VECTOR]) {
  WS_UNROLL for (int h = 0; h < kPatchRows; ++h) {
    load_line(x, row_of(p, kOfX, tile, kPatchTop + h), kPatchLeft, kPatchColumns, padding,
              patch[h]);
  }
}

#if BACKWARD

WS_KERNEL(kLayerThreads, 2)
tiled_pooling(const WS_GLOBAL Element* WS_RESTRICT x, const WS_GLOBAL Element* WS_RESTRICT y,
              const WS_GLOBAL Element* WS_RESTRICT dy, WS_GLOBAL Element* WS_RESTRICT dx,
              const PoolingParams p) {
  if (thread_number() >= (Index)p.grid.count) return;
  const Place tile = tile_of(&p);
  float patch[kPatchRows][kPatchColumns][VECTOR];
  float largest[kWindowRows][kWindowColumns][VECTOR];
  float incoming[kWindowRows][kWindowColumns][VECTOR];
  // Padding is NaN, which equals no maximum.
  if (MAXIMUM) load_patch(x, &p, tile, bits_float(0x7FFFFFFFu), patch);
  WS_UNROLL for (int i = 0; i < kWindowRows; ++i) {
    if (MAXIMUM) {
      load_line(y, row_of(&p, kOfY, tile, i - kAbove), -kLeft, kWindowColumns, 0.0f, largest[i]);
    }
    load_line(dy, row_of(&p, kOfDy, tile, i - kAbove), -kLeft, kWindowColumns, 0.0f, incoming[i]);
  }

  float sums[kOwnRows][kOwnColumns][VECTOR] = {{{0.0f}}};
  float any = 0.0f;  // NaN if a maximum is.
  WS_UNROLL for (int window = 0; window < kWindowRows * kWindowColumns; ++window) {
    const int i = window / kWindowColumns, j = window % kWindowColumns;
    const float share = MAXIMUM ? 1.0f : share_in_tile(&p, tile, i - kAbove, j - kLeft);
    WS_UNROLL for (int v = 0; v < VECTOR; ++v) {
      if (MAXIMUM) any = larger(any, largest[i][j][v]);
      bool is_taken = false;
      WS_UNROLL for (int tap = 0; tap < WINDOW_H * WINDOW_W; ++tap) {
        const int h = i * STRIDE_H + tap / WINDOW_W, w = j * STRIDE_W + tap % WINDOW_W;
        const int row = kPatchTop + h, column = kPatchLeft + w;
        const bool is_largest = !MAXIMUM || patch[h][w][v] == largest[i][j][v];
        const bool is_own = row >= 0 && row < kOwnRows && column >= 0 && column < kOwnColumns;
        if (is_own && is_largest && !is_taken) {
          sums[row][column][v] = multiply_add(incoming[i][j][v], share, sums[row][column][v]);
        }
        is_taken = MAXIMUM && (is_taken || is_largest);
      }
    }
  }
  WS_UNROLL for (int h = 0; h < kOwnRows; ++h) {
    store_line(dx, row_of(&p, kOfDx, tile, h), kOwnColumns, sums[h]);
  }
  if (any == any) return;

  // Looking for NaNs in every comparison would take half as long again.
  _Pragma("unroll 1") for (u32 own = 0; own < kOwnRows * kOwnColumns; ++own) {
    Place in = tile;
    in.h = tile.h * STRIDE_H + (i32)(own / kOwnColumns);
    in.w = tile.w * STRIDE_W + (i32)(own % kOwnColumns);
    if (in.h < p.axes[1].in && in.w < p.axes[2].in)
      write_gradient(x, y, dy, dx, REREAD(PoolingParams, &p), in);
  }
}

#else

WS_FUNCTION float combine(float a, float b) { return MAXIMUM ? larger(a, b) : a + b; }

WS_KERNEL(kLayerThreads, 3)
tiled_pooling(const WS_GLOBAL Element* WS_RESTRICT x, WS_GLOBAL Element* WS_RESTRICT y,
              const PoolingParams p) {
  if (thread_number() >= (Index)p.grid.count) return;
  const Place tile = tile_of(&p);
  float patch[kPatchRows][kPatchColumns][VECTOR];
  load_patch(x, &p, tile, MAXIMUM ? MINUS_INFINITY : 0.0f, patch);
  WS_UNROLL for (int i = 0; i < TILE_H; ++i) {
    float results[TILE_W][VECTOR];
    WS_UNROLL for (int each = 0; each < TILE_W * VECTOR; ++each) {
      const int j = each / VECTOR, v = each % VECTOR;
      // Row by row, so that the compiler finds the rows that windows have in common.
      float all = 0.0f;
      WS_UNROLL for (int r = 0; r < WINDOW_H; ++r) {
        float row = patch[i * STRIDE_H + r][j * STRIDE_W][v];
        WS_UNROLL for (int s = 1; s < WINDOW_W; ++s) {
          row = combine(row, patch[i * STRIDE_H + r][j * STRIDE_W + s][v]);
        }
        all = r == 0 ? row : combine(all, row);
      }
      results[j][v] = MAXIMUM ? all : all * share_in_tile(&p, tile, i, j);
    }
    store_line(y, row_of(&p, kOfY, tile, i), TILE_W, results);
  }
}

#endif
