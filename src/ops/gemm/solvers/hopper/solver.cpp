// GEMM on gemm.cu.
#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "matmul/wgmma/repack.hpp"
#include "matmul/wgmma/tensor_maps.hpp"
#include "matmul/wgmma/tile_launch.hpp"
#include "matmul/wgmma/tiling_list.hpp"
#include "ops/gemm/lower.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/gemm/solvers/hopper/params.h"
#include "tune/planner.hpp"

namespace warpsmith::gemm {
namespace {

using mm::Contraction;
using mm::Index;
using mm::View;
using namespace mm::wgmma;

// For the lines of a box that lie a large power of two apart.
const Fitted kCrowdedLinePrice{1.33};

constexpr int kLeastRounds = 7;  // Fewer cost more than they even out.
constexpr int kDepthBytes = 128;
constexpr std::int64_t kMaxLines = std::int64_t{1} << 30;

constexpr std::array<Tiling, 3> kClusterTilings{{{1, 1, 128, 2}, {1, 1, 64, 2}, {1, 1, 32, 2}}};

// Matrices as images whose planes are their lines in memory, which is how planes_map() reads them.
View planes(const Contraction& c, int tensor, const Index& along, const Index& across) {
  const mm::Tensor& own = c.tensors[tensor];
  const std::int64_t batch_stride = c.groups.stride[tensor];
  return {own.buffer(),
          own.dtype,
          own.alignment,
          {batch_stride == 0 ? 1 : c.groups.extent, across.size(), 1, 1, along.size()},
          {batch_stride, across.offset(tensor, 1), {0, 0, along.offset(tensor, 1)}}};
}

// A factor, and the way round in which TMA reads it.
struct Source {
  Source(const Contraction& c, int factor)
      : k_major(c.is_k_major(factor)),
        view(k_major ? planes(c, factor, c.k, c.rows_of(factor))
                     : planes(c, factor, c.rows_of(factor), c.k)) {}

  // wgmma transposes only 16-bit operands; the left one can come through registers instead.
  bool is_usable(bool on_right) const {
    return view.has_planes() && (k_major || !on_right || view.dtype != DataType::kFp32);
  }

  // Points at a copy that lies along k. The repacker calls those channels.
  void repack(Repacker& repacker) {
    const auto exchanged = [](View other) {
      std::swap(other.shape[1], other.shape[4]);
      std::swap(other.strides.channel, other.strides.spatial[2]);
      return other;
    };
    view = exchanged(repacker.channels_last(k_major ? exchanged(view) : view));
    k_major = true;
  }

  TensorMapRef map(int box_lines, int atom_bytes) const {
    return k_major ? planes_map(view, kDepthBytes, box_lines)
                   : planes_map(view, atom_bytes, kDepthBytes / size_of(view.dtype));
  }

  bool k_major;
  View view;
};

bool is_usable(const Contraction& c) {
  return Source(c, c.a).is_usable(false) && Source(c, c.b).is_usable(true);
}

// c, or a tensor like it.
View result_planes(const Contraction& c, bool rows_innermost) {
  return rows_innermost ? planes(c, kC, c.m, c.n) : planes(c, kC, c.n, c.m);
}

// With splits, of the partial results.
ResultLayout layout_of(const Contraction& whole, std::int64_t splits) {
  constexpr int kSectorBytes = 32;
  const Contraction c = splits > 1 ? into_partials(whole) : whole;
  const int size = size_of(c.tensors[kC].dtype);
  const bool down = c.n.offset(kC, 1) != 1 || c.n.size() < 4;
  const int longest = c.vector_length(kC, down ? c.m : c.n, down ? c.n : c.m, 16 / size);
  // TMA writes whole 16-byte pieces, which is why no line may end within one.
  const bool suits_tma = splits == 1 && longest == 16 / size && result_planes(c, down).has_planes();
  const bool has_rows = suits_tma && !down;
  return {.epilogue = c.epilogue,
          .dtype = c.dtype(),
          .rows_innermost = down,
          .vector = !down         ? longest
                    : longest < 4 ? 1
                                  : 4,
          .suits_tma = suits_tma,
          .has_whole_rows = has_rows,
          .can_prefetch = has_rows,
          .is_dense = has_rows && c.n.counts_channels && c.n.size() % 8 == 0 &&
                      c.tensors[kC].span == c.tensors[kC].elements &&
                      c.m.offset(kC, 1) == c.n.size(),
          .columns_are_channels = c.n.counts_channels,
          .bytes_written = 1.0 * (down && c.m.offset(kC, 1) > 1 ? kSectorBytes : size)};
}

// One config of one problem.
class Plan {
 public:
  Plan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : device_(device),
        sharing_(Sharing::from(config, config["cluster"])),
        size_(size_of(spec.dtype)),
        product_(config["turned"] != 0 ? transposed(lower(spec)) : lower(spec)),
        steps_(ceil_div(spec.k * size_, config["splits"] * kDepthBytes)),
        splits_(ceil_div(spec.k * size_, steps_ * kDepthBytes)),
        down_(ceil_div(product_.m.size(), config["tile_m"] * sharing_.multicast)),
        across_(ceil_div(product_.n.size(), config["tile_n"] * sharing_.row_multicast)),
        layout_(layout_of(product_, splits_)),
        launch_(device, Tiling::from(config), config, sharing_, counts(spec), layout_),
        left_(product_, product_.a),
        right_(product_, product_.b) {
    if (!left_.is_usable(false)) left_.repack(repacker_);
    if (!right_.is_usable(true)) right_.repack(repacker_);
  }

  const TileLaunch& launch() const { return launch_; }
  std::int64_t steps() const { return steps_; }

  std::vector<Config> with_multicast(const Config& config) const {
    return launch_.with_multicast(config, across_, steps_);
  }

  double estimate_us() const {
    const mm::Tensor& c = product_.tensors[kC];
    return repacker_.estimate_us(device_) +
           (splits_ > 1 ? mm::split_sum_us(device_, c.elements, c.dtype, splits_) : 0) +
           launch_.estimate_us(ceil_div(steps_, sharing_.cluster), traffic());
  }

  Traffic traffic() const {
    namespace cost = mm::wgmma::cost;
    const Tiling& tiling = launch_.tiling();
    const mm::Tensor& c = product_.tensors[kC];
    const double written =
        splits_ > 1 ? 4.0 * splits_ * c.elements : 1.0 * c.elements * size_of(c.dtype);
    const double bytes = std::max(product_.bytes_moved(splits_) - written, 0.0) / cost::kReadShare +
                         cost::written_bytes(device_, written);
    const auto pitch = [&](const Source& source) { return source.view.strides.channel * size_; };
    const double depth_share = 1.0 * product_.k.size() * size_ / (steps_ * splits_ * kDepthBytes);
    return {
        .memory_us = warpsmith::cost::memory_us(device_, bytes),
        .row_price = cost::misalignment(pitch(left_)) *
                     cost::box_price(!left_.k_major, kDepthBytes) *
                     (!left_.k_major && pitch(left_) % 4096 == 0 ? kCrowdedLinePrice : 1.0),
        .column_price = cost::sharing(device_, pitch(right_), right_.view.bytes()) *
                        cost::box_price(!right_.k_major, tiling.column_atom_bytes()),
        .row_share = depth_share * product_.m.size() / (down_ * sharing_.multicast * tiling.rows()),
        .column_share =
            depth_share * product_.n.size() / (across_ * sharing_.row_multicast * tiling.columns),
        .filled_share = depth_share < 1 ? 1.0 / (steps_ * splits_) : 0,
        .filled_column_share =
            product_.n.size() % tiling.columns != 0 ? 1.0 / (across_ * sharing_.row_multicast) : 0};
  }

  Recipe build() const {
    Recipe recipe = repacker_.recipe();
    const Contraction c = splits_ > 1 ? into_workspace(recipe, product_, splits_) : product_;
    const Tiling& tiling = launch_.tiling();
    Launch launch = tiling.launch("ops/gemm/solvers/hopper/gemm.cu", layout_.dtype, device_);
    launch.kernel.defines.emplace_back("LEFT_K_MAJOR", left_.k_major);
    launch.kernel.defines.emplace_back("RIGHT_K_MAJOR", right_.k_major);
    launch.arguments = {{"left", left_.map(tiling.rows(), 128)},
                        {"right", right_.map(tiling.columns, tiling.column_atom_bytes())},
                        {"params", Value(params_of(c))}};
    const auto map = [&](int operand, int columns) {
      View view = result_planes(c, layout_.rows_innermost);
      view.buffer = {operand};
      return layout_.rows_innermost ? planes_map(view, 128, columns)
                                    : planes_map(view, columns * size_, 64);
    };
    recipe.arithmetic.longest_sum = ceil_div(steps(), sharing_.cluster) * kDepthBytes / size_;
    launch_.append(recipe, std::move(launch), c.tensors[kC].buffer(), map, map);
    if (splits_ > 1) append_split_sum(recipe, product_, c, splits_);
    return recipe;
  }

 private:
  TileCounts counts(const Spec& spec) const {
    const std::int64_t matrices = product_.groups.extent * splits_;
    TileCounts counts{across_, down_ * matrices, product_.groups.extent == spec.batch ? down_ : 0};
    // A tall product with a short sum is a stream of rows past the same few columns.
    if (matrices > 1 || down_ * across_ < 3 * device_.sm_count) return counts;
    const mm::Epilogue& e = spec.epilogue;
    const int tensors = e.tensors_read() + e.tensors_written();
    // The shortest plain sums gain more from bands of tiles.
    if (tensors > 1 || steps_ > 3) counts.common_steps = steps_;
    const double results = 1.0 * spec.m * spec.n;
    const double bytes =
        (spec.m + spec.n) * spec.k * size_ + results * layout_.bytes_written * tensors;
    const std::int64_t rounds = rounds_for(device_, bytes, results * spec.k * size_);
    if (rounds >= kLeastRounds && layout_.has_whole_rows && spec.n * size_ % 128 == 0 &&
        !e.has_statistics())
      counts.rounds = rounds;
    return counts;
  }

  // The rows of tiles that are walked together (params.h).
  std::int64_t band_rows() const {
    // Statistics and images are told by the row of tiles, and resident columns by the block, so
    // those need plain row-major order.
    const Tiling& tiling = launch_.tiling();
    if (launch_.finds_statistics() || layout_.epilogue.per_image || tiling.resident_steps > 0)
      return 1;
    if (launch_.tiles() > launch_.slots() || sharing_.tiles() > 1) {
      return std::lround(std::sqrt(1.0 * launch_.slots() * tiling.columns * sharing_.row_multicast /
                                   (tiling.rows() * sharing_.multicast)));
    }
    // L2 holds all that one wave reads. What counts is that it can answer a few neighbouring blocks
    // at once.
    constexpr std::int64_t kNeighbours = 6;
    if (tiling.rows() > tiling.columns) return 2;
    return down_ <= kNeighbours ? down_ : across_ <= kNeighbours ? 1 : 4;
  }

  GemmParams params_of(const Contraction& c) const {
    const std::int64_t band = std::clamp<std::int64_t>(band_rows(), 1, down_);
    const std::int64_t last_band = (down_ - 1) / band;
    return {.split_stride = c.tensors[kC].elements,
            .batch_stride = c.groups.stride[kC],
            .row_stride = c.m.offset(kC, 1),
            .column_stride = c.n.offset(kC, 1),
            .rows_are_channels = c.m.counts_channels,
            .left_is_shared = c.groups.stride[c.a] == 0,
            .right_is_shared = c.groups.stride[c.b] == 0,
            .rows = static_cast<u32>(c.m.size()),
            .columns = static_cast<u32>(c.n.size()),
            .k = static_cast<u32>(c.k.size()),
            .k_per_split = static_cast<u32>(steps_ * kDepthBytes / size_),
            .splits = make_divisor(splits_),
            .matrix_tiles = make_divisor(down_ * across_),
            .band_tiles = make_divisor(band * across_),
            .band_rows = make_divisor(band),
            .last_band_rows = make_divisor(down_ - last_band * band),
            .last_band = static_cast<u32>(last_band)};
  }

  const DeviceInfo& device_;
  Sharing sharing_;
  int size_;
  Contraction product_;
  std::int64_t steps_, splits_;
  std::int64_t down_, across_;  // The tiles of one matrix.
  ResultLayout layout_;
  TileLaunch launch_;
  Source left_, right_;
  Repacker repacker_;
};

struct HopperGemm {
  HopperGemm(const Spec& spec, const DeviceInfo& device, bool repacks)
      : spec(spec), device(device), repacks(repacks) {}

  static Refusal refusal(const Spec& spec, const DeviceInfo& device, bool repacks) {
    if (std::min({spec.batch, spec.m, spec.n, spec.k}) == 0) return "there is nothing to multiply";
    if (Refusal refusal = refuse_engine(device, spec.dtype, spec.tf32)) return refusal;
    const Contraction product = lower(spec);
    const double tiles = 1.0 * product.groups.extent * ceil_div(product.m.size(), 32) *
                         ceil_div(product.n.size(), 32);
    if (std::max(spec.batch * std::max(spec.m, spec.n), spec.k) > kMaxLines || tiles > kMaxLines) {
      return "the batch's rows, its columns, its tiles and k may each be at most 2^30";
    }
    const bool as_it_is = is_usable(product) || is_usable(transposed(product));
    if (repacks && as_it_is) return "hopper_gemm takes a and b as they are";
    if (!repacks && !as_it_is) {
      return "TMA needs the pointers and leading dimensions of a and b in multiples of 16 bytes, "
             "and TF32 needs one of them to lie along k";
    }
    return {};
  }

  std::vector<Config> candidates() const {
    std::vector<Config> all;
    const auto add = [&](const Config& config) {
      Plan(spec, device, config).launch().add_configs(all, config);
    };
    const auto add_with_multicast = [&](const Plan& plan, const Config& config) {
      plan.launch().add_configs(all, config);
      std::ranges::for_each(plan.with_multicast(config), add);
    };
    for (const bool transposes : {false, true}) {
      const Contraction product = transposes ? transposed(lower(spec)) : lower(spec);
      if (!repacks && !is_usable(product)) continue;
      const auto plain = [&](const Tiling& tiling) {
        return tiling.config()
            .with("turned", transposes)
            .with("multicast", 1)
            .with("cluster", 1)
            .with("splits", 1);
      };
      for (const Tiling& tiling : persistent_tilings(product.n.size())) {
        // TF32 across k is multiplied from registers, and three consumers have none to spare.
        if (spec.tf32 && tiling.consumers == 3 && tiling.columns > 192) continue;
        const Config config = plain(tiling);
        const Plan plan(spec, device, config);
        const bool is_narrow =
            tiling.columns < 128 && tiling.columns != 64 && product.n.size() > 16 * tiling.columns;
        if (is_narrow && plan.launch().tiles() > device.sm_count) continue;
        add_with_multicast(plan, config);
        const std::int64_t splits =
            std::min(plan.launch().slots() / plan.launch().tiles(), plan.steps() / 4);
        if (splits > 1 && spec.batch * spec.m * spec.n <= kMaxSize) {
          const Config split = config.with("splits", splits);
          add_with_multicast(Plan(spec, device, split), split);
        }
      }
      // A small result fills more SMs in tiles of one slab, each with all its SM's stages.
      for (Tiling tiling{1, 1, 64}; tiling.columns <= (spec.epilogue.is_identity() ? 192 : 128);
           tiling.columns += 32) {
        const std::int64_t tiles = product.groups.extent * ceil_div(product.m.size(), 64) *
                                   ceil_div(product.n.size(), tiling.columns);
        if (tiles > device.sm_count || 3 * tiles < 2 * device.sm_count) continue;
        add_with_multicast(Plan(spec, device, plain(tiling)), plain(tiling));
      }
      for (const Tiling& tiling : kClusterTilings) {
        for (const std::int64_t cluster : {2, 3, 4, 6, 8}) {
          const Config config = plain(tiling).with("cluster", cluster);
          const Plan plan(spec, device, config);
          if (plan.launch().tiles() <= plan.launch().slots() && plan.steps() >= 2 * cluster)
            add(config);
        }
      }
    }
    return all;
  }

  Shortlist shortlist() const {
    return {.most = spec.epilogue.is_identity() ? 6U : 12U, .within = 1.5};
  }
  double estimate_us(const Config& config) const {
    return Plan(spec, device, config).estimate_us();
  }
  Recipe build(const Config& config) const { return Plan(spec, device, config).build(); }

  const Spec& spec;
  const DeviceInfo& device;
  bool repacks;
};

using HopperSolver = PlannerSolver<GemmProblem, HopperGemm, bool>;

}  // namespace

const Solver& hopper_solver() {
  static const HopperSolver kSolver({"hopper_gemm", 1302, Family::kOther}, false);
  return kSolver;
}

const Solver& hopper_repacked_solver() {
  static const HopperSolver kSolver({"hopper_gemm_repacked", 1303, Family::kOther}, true);
  return kSolver;
}

}  // namespace warpsmith::gemm
