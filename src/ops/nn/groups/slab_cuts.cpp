// The ways to cut a problem into slabs and teams.
#include <numeric>
#include <set>

#include "ops/nn/groups/slab_plan.hpp"

namespace warpsmith::nn {
namespace {

constexpr std::int64_t kMostSlabChannels = 512;
constexpr std::int64_t kLargestCluster = 16;

// Slabs start on whole vectors. Wider ones pay only while their rows are short.
std::vector<std::int64_t> slab_sizes(const Matrices& m) {
  constexpr std::int64_t kWideEnough = 128, kSector = 2;
  const auto columns_of = [&](std::int64_t channels) { return channels * m.plane / m.vector; };
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = m.vector / std::gcd(m.vector, m.plane); size <= kMostSlabChannels;
       size *= 2) {
    const std::int64_t channels = std::min(size, m.channels);
    if (columns_of(channels) >= kSector || channels == m.channels) sizes.push_back(channels);
    if (columns_of(channels) >= kWideEnough || channels == m.channels) break;
  }
  return sizes;
}

class Cuts {
 public:
  Cuts(const Matrices& matrices, Method method, const DeviceInfo& device)
      : m_(matrices), method_(method), device_(device), depth_(kSlabVectorsInFlight / m_.inputs) {
    for (const std::int64_t channels : slab_sizes(m_)) {
      for (const std::int64_t threads : {128, 256, 512}) {
        method == Method::kCluster ? add_clusters(channels, threads)
                                   : add_streams(channels, threads);
      }
    }
  }

  std::vector<std::pair<double, Cut>> timed;

 private:
  SlabPlan plan_of(const Cut& cut) const { return {m_, cut, method_}; }

  // Gives the block as many rows at once as `threads` allow, and the fewest slots.
  std::optional<Cut> filled(Cut cut, std::int64_t threads) const {
    const SlabPlan one_row = plan_of(cut);
    if (one_row.width > threads || cut.row_splits > m_.rows) return {};
    cut.height = std::min(threads / one_row.width, one_row.rows_per_split);
    cut.slots = std::min(plan_of(cut).steps, depth_);
    return cut;
  }

  void add(Cut cut) {
    const SlabPlan plan = plan_of(cut);
    if (plan.room(device_) == 0 || plan.blocks >> 31 != 0) return;
    // A cluster must fit in one of the eight groups of SMs, which CUDA promises only up to 8
    // blocks.
    if (method_ == Method::kCluster && plan.team > 8 &&
        plan.team > plan.room(device_) * (device_.sm_count / 8)) {
      return;
    }
    const bool reads_twice = method_ == Method::kStreamed || cut.slots < plan.steps;
    cut.spares_cache = reads_twice && m_.inputs * m_.tensor_bytes() > device_.l2_bytes / 3.0;
    timed.emplace_back(slab_time_us(plan_of(cut), device_), cut);
  }

  void add_clusters(std::int64_t channels, std::int64_t threads) {
    for (std::int64_t team = 1; team <= (device_.is_hopper() ? kLargestCluster : 1); team *= 2) {
      std::optional<Cut> cut;
      for (std::int64_t splits = 1; splits <= team && !cut; splits *= 2) {
        cut = filled({channels, splits, team / splits, 1, 1}, threads);
      }
      if (!cut) continue;
      const SlabPlan least = plan_of(*cut);
      for (std::int64_t room = least.room(device_); room >= 1; --room) {
        const std::int64_t spare = std::min(device_.shared_bytes_per_sm / room / 128 * 128 - 1024,
                                            device_.shared_bytes_per_block) -
                                   least.shared_bytes;
        cut->slots = std::min(least.cut.slots + spare / least.slot_bytes, least.steps);
        add(*cut);
        if (cut->slots == least.steps) break;
      }
    }
  }

  void add_streams(std::int64_t channels, std::int64_t threads) {
    const std::int64_t column_splits = ceil_div(channels * m_.plane / m_.vector, threads);
    const std::optional<Cut> whole = filled({channels, column_splits, 1, 1, 1}, threads);
    if (!whole) return;
    const SlabPlan plan = plan_of(*whole);
    for (const std::int64_t quarter_waves : {2, 4, 8, 32}) {
      // Half a wave saves merging, which pays only for small tensors.
      if (quarter_waves == 2 && m_.tensor_bytes() > device_.l2_bytes / 4.0) continue;
      const std::int64_t blocks = quarter_waves * plan.room(device_) * device_.sm_count / 4;
      const std::int64_t most =
          std::clamp<std::int64_t>(blocks / plan.blocks, 1, ceil_div(plan.steps, 2));
      const std::int64_t row_splits = ceil_div(m_.rows, ceil_div(m_.rows, most));
      if (const auto cut = filled({channels, column_splits, row_splits, 1, 1}, threads)) add(*cut);
    }
  }

  const Matrices& m_;
  Method method_;
  const DeviceInfo& device_;
  std::int64_t depth_;
};

}  // namespace

std::vector<Cut> promising_cuts(const Matrices& matrices, Method method, const DeviceInfo& device) {
  const std::size_t most = method == Method::kCluster ? 16 : 8;
  auto timed = Cuts(matrices, method, device).timed;
  std::ranges::stable_sort(timed, {}, [](const auto& pair) { return pair.first; });
  // The best of each kind, so that a search can make up for what the model misses.
  std::set<std::array<std::int64_t, 4>> kinds;
  std::vector<Cut> cuts;
  for (const auto& [time_us, cut] : timed) {
    if (cuts.size() == most || time_us > 2 * timed[0].first) break;
    const SlabPlan plan(matrices, cut, method);
    if (kinds
            .insert({cut.channels, plan.team, std::min<std::int64_t>(plan.room(device), 3),
                     plan.threads > kSlabThreads / 2})
            .second) {
      cuts.push_back(cut);
    }
  }
  if (!cuts.empty() && matrices.tensor_bytes() > device.l2_bytes / 8.0) {
    cuts.push_back(cuts[0]);
    cuts.back().spares_cache = !cuts[0].spares_cache;
  }
  return cuts;
}

}  // namespace warpsmith::nn
