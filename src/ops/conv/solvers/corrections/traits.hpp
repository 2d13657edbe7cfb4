// What a correction may depend on besides a config's fields. A convolution is seen as a product of
// rows by columns, whose source is the image that it reads (x, for the weight gradient).
#pragma once

#include "device/device_info.hpp"
#include "ops/conv/spec.hpp"
#include "tune/config.hpp"

namespace warpsmith::conv {

#define WS_CONV_TRAITS(X)                                                              \
  X(element_bytes)                                                                     \
  X(is_strict)                                                                         \
  X(pass) /* 0 forward, 1 backward data, 2 backward weights. */                        \
  X(channels_last)                                                                     \
  X(is_volume)                                                                         \
  X(groups)                                                                            \
  X(taps)                                                                              \
  X(stride) /* The product over the axes, as is the dilation. */                       \
  X(dilation)                                                                          \
  X(row_stride) /* That along the width. */                                            \
  X(padding)    /* Over the size, along the axis where that is largest. */             \
  X(overlap)    /* The taps over the stride. */                                        \
  X(width)      /* Of y, as are the pixels. */                                         \
  X(image_pixels)                                                                      \
  X(pixels)                                                                            \
  X(source_bytes) /* Of one group of one pixel. */                                     \
  X(result_bytes)                                                                      \
  X(narrower_bytes)                                                                    \
  X(source_alignment) /* Of its rows or planes, up to 128 bytes. */                    \
  X(result_alignment)                                                                  \
  X(row_alignment)     /* Of the rows of x. */                                         \
  X(channel_alignment) /* That of source_bytes. */                                     \
  X(filter_bytes)                                                                      \
  X(bytes)                                                                             \
  X(result_share) /* Of the bytes. */                                                  \
  X(terms)                                                                             \
  X(tensors_read) /* By the epilogue. */                                               \
  X(has_statistics)                                                                    \
  X(modelled_us)                                                                       \
  X(memory_share) /* Of modelled_us, that the bytes and the products need at least. */ \
  X(product_share)                                                                     \
  /* The rest are 0 for a config with no tile_m and tile_n. */                         \
  X(tile_area)                                                                         \
  X(tiles_down)                                                                        \
  X(tiles_across)                                                                      \
  X(parts) /* Of each sum. */                                                          \
  X(part_bytes)                                                                        \
  X(cluster_blocks)                                                                    \
  X(waves)                                                                             \
  X(wave_fill)                                                                         \
  X(row_fill)                                                                          \
  X(column_fill)                                                                       \
  X(depth_fill)                                                                        \
  X(tile_alignment) /* That of tile_n. */

struct Traits {
#define WS_FIELD(name) double name = 0;
  WS_CONV_TRAITS(WS_FIELD)
#undef WS_FIELD
};

Traits traits_of(const Spec& spec, const DeviceInfo& device, const Config& config,
                 double modelled_us);

}  // namespace warpsmith::conv
