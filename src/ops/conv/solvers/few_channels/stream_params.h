// What the host tells stream.cu. The source is the thin tensor and the result the wide one,
// whatever their channels. An image is one row of pixels.
#ifndef WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_STREAM_PARAMS_H
#define WARPSMITH_OPS_CONV_SOLVERS_FEW_CHANNELS_STREAM_PARAMS_H

#include "kernel/scalars.h"
#include "matmul/l2_prefetch.h"

namespace warpsmith::conv::few_channels {

constexpr int kStreamThreads = 256;

struct StreamShape {
  int channels;  // Of the result, in a warp's job.
  int pairs;     // Whether two terms are one aligned word of the source.
};

// What a line is: a run of a tile that is contiguous in global memory.
enum LineKind : u32 { kLineIsPlane, kLineIsPixel, kLineIsTile };

// A tile of one tensor. In shared memory each line starts at the same place within 16 bytes as it
// does in global memory, so it moves in aligned vectors whatever the tensor's strides.
struct Lines {
  LineKind kind;
  u32 count;        // In a whole tile.
  Divisor vectors;  // That a line may touch.
  u32 channels;
  u32 image_stride, pixel_stride, line_stride;  // In elements.
  u32 pixel_bytes, channel_bytes, line_bytes;   // In shared memory.
  u32 bytes;
};

struct StreamParams {
  Lines source, result;  // The source's pixels are those where the result's windows start.
  u32 source_elements;
  u32 pixels;  // Of one image of the result.
  u32 tiles;
  Divisor image_tiles;
  // From one tile to the next, and the pixels that both compute. With those, each plane can pass
  // from one tile to the next between two sectors.
  u32 advance, overlap;
  u32 has_ragged_lines;  // The result's may start or end within a vector.
  u32 stores_pairs;      // Of the result's pixels, which are then adjacent and aligned.

  Divisor channel_blocks;  // That a block takes.
  Divisor taps;
  u32 tap_bytes;
  u32 terms;
  Divisor steps;
  i32 origin, result_stride, source_stride, tap_stride;  // Of the filter.
  mm::L2Prefetch source_prefetch, filter_prefetch;
};

}  // namespace warpsmith::conv::few_channels

#endif
