#include "ops/conv/solvers/few_channels/patch_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernel/defines.hpp"
#include "kernel/divisor.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::conv::few_channels {
namespace {

constexpr std::int64_t kMaxPatchBytes = 1 << 16;
constexpr std::int64_t kMaxTileWidth = 128;

// A filter row's terms in one plane, with the dummies that make them whole, aligned words.
struct Run {
  Run(const View& view, bool pairs)
      : terms(view.across.taps * interleaved(view.thin)),
        lead(pairs ? view.across.pad * interleaved(view.thin) % 2 : 0),
        length(round_up(lead + terms, pairs ? 2 : 1)) {}

  std::int64_t terms, lead, length;
};

std::int64_t patch_planes(const View& view) {
  return view.thin.channels / interleaved(view.thin) * view.deep.taps;
}

std::int64_t pixel_bytes(const View& view) {
  return view.across.stride * interleaved(view.thin) * view.element_bytes;
}

PixelTiles plan_tiles(const View& view, std::int64_t pixels) {
  const ImageParams& wide = view.wide;
  const std::int64_t octets = ceil_div(wide.width, 8);
  const std::int64_t widest = std::min(pixels, std::max(kMaxTileWidth, pixels / wide.height)) / 8;
  const std::int64_t across = ceil_div(octets, widest), width = ceil_div(octets, across);
  const std::int64_t down = ceil_div(wide.height, pixels / (8 * width));
  return {static_cast<u32>(wide.images * wide.depth * down * across),
          make_divisor(across),
          make_divisor(down),
          make_divisor(wide.depth),
          static_cast<u32>(ceil_div(wide.height, down)),
          make_divisor(width)};
}

// `skipped` elements of each of the patch's rows lie before the first pixel's window.
KTable fill_k_table(const View& view, const PatchParams& patch, std::int64_t skipped, bool pairs) {
  KTable table = make_k_table(view);
  const std::int64_t shared = interleaved(view.thin);
  const Run run(view, pairs);
  for (std::int64_t plane = 0; plane < patch_planes(view); ++plane) {
    for (std::int64_t row = 0; row < view.down.taps; ++row) {
      const std::int64_t start =
          (plane * patch.rows.value + row * view.down.dilation) * patch.pitch;
      for (std::int64_t i = -run.lead; i < run.length - run.lead; ++i, ++table.count) {
        const std::int64_t element =
            pairs ? i : i / shared * view.across.dilation * shared + i % shared;
        table.patch[table.count] = start + (skipped + element) * view.element_bytes;
        if (i >= 0 && i < run.terms)
          table.filter[table.count] = view.filter_offset(plane / view.deep.taps + i % shared,
                                                         plane % view.deep.taps, row, i / shared);
      }
    }
  }
  return table;
}

}  // namespace

Refusal require_patches(const Spec& spec, const DeviceInfo& device, OperandIndex thin) {
  if (Refusal refusal = require_view(spec, device, thin)) return refusal;
  const View view = view_of(spec, thin);
  if (!has_contiguous_rows(view.thin)) {
    return fmt::format("the columns of {} are {} elements apart; its rows must be contiguous",
                       operand_name(spec, thin), view.thin.column_stride);
  }
  if (view.window_elements() > kMaxK) {
    return fmt::format("the channels of {} times the taps are {}; the most is {}",
                       operand_name(spec, thin), view.window_elements(), kMaxK);
  }
  return {};
}

Define patch_define(const View& view) {
  return struct_define("PATCH", PatchShape{view.is_volume(), static_cast<int>(pixel_bytes(view))});
}

bool reads_pairs(const View& view) {
  const std::int64_t terms = patch_planes(view) * view.down.taps * Run(view, true).length;
  return view.element_bytes == 2 && pixel_bytes(view) % 4 == 0 && view.across.dilation == 1 &&
         terms <= std::min<std::int64_t>(kMaxK, view.window_elements() * 3 / 2);
}

std::optional<PatchKernelParams> plan_patches(const View& view, std::int64_t pixels, bool pairs) {
  const PixelTiles tiles = plan_tiles(view, pixels);
  const std::int64_t shared = interleaved(view.thin), aligned = thin_vector_length(view);
  const bool is_ragged = aligned * view.element_bytes < 4;
  const std::int64_t length = is_ragged ? 8 : aligned;
  const std::int64_t before =
      round_up(view.across.pad * shared, std::max<std::int64_t>(aligned, 2));
  const std::int64_t skipped = before - view.across.pad * shared;
  const std::int64_t span =
      ((8 * tiles.octets.value - 1) * view.across.stride + view.across.window()) * shared;
  const std::int64_t copies = ceil_div(round_up(skipped + span, 2), length);
  const std::int64_t rows = (tiles.height - 1) * view.down.stride + view.down.window();
  const std::int64_t planes = patch_planes(view);
  // A warp reads about a dozen words from each of a few rows: 20 banks apart, they seldom meet.
  const std::int64_t pitch = round_up(copies * length * view.element_bytes + 48, 128) - 48;
  if (planes * rows * pitch > kMaxPatchBytes) return {};

  const PatchParams patch{.copies = make_divisor(copies),
                          .rows = make_divisor(rows),
                          .total_copies = static_cast<u32>(planes * rows * copies),
                          .copy_bytes = static_cast<u16>(length * view.element_bytes),
                          .is_ragged = is_ragged,
                          .pitch = static_cast<u32>(pitch),
                          .bytes = static_cast<u32>(round_up(planes * rows * pitch, 128)),
                          .row_elements = static_cast<u32>(view.thin.width * shared),
                          .row_step = static_cast<i32>(view.down.stride),
                          .first_row = static_cast<i32>(-view.down.pad),
                          .element_step = static_cast<i32>(view.across.stride * shared),
                          .first_element = static_cast<i32>(-before)};
  return PatchKernelParams{.thin = view.thin,
                           .wide = view.wide,
                           .depth = view.depth_params(),
                           .tiles = tiles,
                           .patch = patch,
                           .k_table = fill_k_table(view, patch, skipped, pairs)};
}

}  // namespace warpsmith::conv::few_channels
