#include "tune/numeric/fill.hpp"

#include <algorithm>

#include "core/tensor.hpp"
#include "tune/numeric/data.h"

namespace warpsmith::numeric {
namespace {

void fill(const Target& target, DataRule rule) {
  const Site& site = target.site;
  const View view = view_of(target.desc);
  if (view.count == 0) return;
  rule.seed = scramble(0, target.seed);
  if (!site.on_host) {
    launch_now(site.device, {"tune/numeric/numeric.cu", "fill_tensor"}, site.shape_for(view.count),
               target.data, view, rule);
    return;
  }
  const SiteBuffer copy(site, target.data, target.desc);
  for_host_pieces(view.count, [&](u64 first, u64 end) {
    for (u64 index = first; index < end; ++index) fill_element(&view, &rule, copy.data(), index);
  });
  site.device.copy_to_device(target.data, copy.data(), span_bytes(target.desc));
}

}  // namespace

void fill_integers(const Target& target, int largest, double density) {
  fill(target, {.kind = DataKind::kIntegers,
                .scale = static_cast<float>(largest),
                .density = static_cast<float>(density)});
}

void fill_normal(const Target& target, double deviation) {
  fill(target, {.kind = DataKind::kNormal, .scale = static_cast<float>(deviation)});
}

void scatter_non_finite(const Target& target, double density) {
  fill(target, {.kind = DataKind::kNonFinite, .density = static_cast<float>(density)});
}

void fill_one_hot(const Target& target, std::span<const Cell> cells) {
  DataRule rule{.kind = DataKind::kOneHot};
  int d = 0;
  for (const std::size_t dim : memory_order(target.desc)) {
    rule.cell[d] = std::min(cells[dim].size, target.desc.shape[dim]);
    rule.varies[d++] = cells[dim].varies;
  }
  fill(target, rule);
}

}  // namespace warpsmith::numeric
