#pragma once

#include "kernel/portable.h"
#include "ops/conv/solvers/hopper/kernels/params.h"

using namespace warpsmith::conv::hopper;

constexpr int kSpatial = SPATIAL;  // The axes that count: 2, or 3 with a depth.

// The pixel in one of the PixelRows.
struct Pixel {
  u32 image;
  u32 position[3];  // In a padded image's last rows, position[0] is past the end.

  __device__ Pixel(const PixelRows& rows, u32 row) : image(row) {
    position[0] = divmod(&image, rows.pitch);
    position[2] = divmod(&position[0], rows.positions[2]);
    position[1] = divmod(&position[0], rows.positions[1]);
  }
};
