// GEMM on gemm.cu.
#include <algorithm>
#include <cmath>

#include "core/tensor.hpp"
#include "kernel/divisor.hpp"
#include "matmul/wgmma/repack.hpp"
#include "matmul/wgmma/tensor_maps.hpp"
#include "matmul/wgmma/tile_launch.hpp"
#include "ops/gemm/solvers/product.hpp"
#include "tune/planner.hpp"

namespace warpsmith::gemm {
namespace {

using mm::Extent;
using mm::View;
using namespace mm::wgmma;

constexpr int kDepthBytes = 128;
constexpr std::int64_t kMaxLines = std::int64_t{1} << 30;

constexpr std::array<Tiling, 10> kPersistentTilings{{{2, 1, 256},
                                                     {3, 1, 192},
                                                     {2, 2, 128},
                                                     {3, 1, 128},
                                                     {2, 1, 128},
                                                     {1, 2, 128, 2},
                                                     {1, 1, 128, 2},
                                                     {2, 2, 64},
                                                     {1, 1, 64, 2},
                                                     {2, 2, 32}}};
constexpr std::array<Tiling, 3> kClusterTilings{{{1, 1, 128, 2}, {1, 1, 64, 2}, {1, 1, 32, 2}}};

// Matrices as images whose planes are their lines in memory, which is how planes_map() reads them.
View planes(BufferRef buffer, DataType dtype, int alignment, Extent along, Extent across,
            Extent batch) {
  return {buffer,
          dtype,
          alignment,
          {batch.stride == 0 ? 1 : batch.size, across.size, 1, 1, along.size},
          {batch.stride, across.stride, {0, 0, along.stride}}};
}

// A factor, and the way round in which TMA reads it.
struct Source {
  Source(const Product& product, const Factor& factor)
      : k_major(product.reading(factor, 1).k_major) {
    const Spec& spec = product.spec();
    const Extent lines{factor.lines, factor.strides.line}, terms{spec.k, factor.strides.term};
    view = planes({factor.operand}, spec.dtype, spec.alignment, k_major ? terms : lines,
                  k_major ? lines : terms, {spec.batch, factor.strides.batch});
  }

  // wgmma transposes only 16-bit operands; the left one can come through registers instead.
  bool is_usable(bool on_right) const {
    return view.has_planes() && (k_major || !on_right || view.dtype != DataType::kFp32);
  }

  // Points at a copy that lies along the terms. The repacker calls those channels.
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
  View view{};
};

bool is_usable(const Product& product) {
  return Source(product, product.left()).is_usable(false) &&
         Source(product, product.right()).is_usable(true);
}

Product oriented(const Spec& spec, bool turned) {
  return turned ? Product(spec).transposed() : Product(spec);
}

// c, or a tensor like it.
View result_planes(const Product& product, BufferRef buffer, bool rows_innermost) {
  const GemmParams& p = product.params();
  const Extent rows{p.rows, p.result.row}, columns{p.columns, p.result.column};
  return planes(buffer, product.result_type(), product.spec().alignment,
                rows_innermost ? rows : columns, rows_innermost ? columns : rows,
                {p.batch, p.result.batch});
}

ResultLayout layout_of(const Product& product) {
  constexpr int kSectorBytes = 32;
  const GemmParams& p = product.params();
  const int size = size_of(product.result_type());
  const bool down = p.result.column != 1 || p.columns < 4;
  const int longest = product.result_vector(down, 16 / size);
  // TMA writes whole 16-byte pieces, which is why no line may end within one.
  const bool suits_tma = longest == 16 / size && result_planes(product, {kC}, down).has_planes();
  const bool has_rows = suits_tma && !down;
  return {.epilogue = product.epilogue(),
          .dtype = product.spec().dtype,
          .rows_innermost = down,
          .vector = !down         ? longest
                    : longest < 4 ? 1
                                  : 4,
          .suits_tma = suits_tma,
          .has_whole_rows = has_rows,
          .can_prefetch = has_rows,
          .is_dense = has_rows && !p.result.rows_are_channels && p.columns % 8 == 0 &&
                      p.result.row == p.columns &&
                      (p.batch == 1 || p.result.batch == p.rows * p.result.row),
          .columns_are_channels = !p.result.rows_are_channels,
          .bytes_written = 1.0 * (down && p.result.row > 1 ? kSectorBytes : size)};
}

// One config of one problem.
class Plan {
 public:
  Plan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : device_(device),
        sharing_{config["multicast"], config["cluster"]},
        size_(size_of(spec.dtype)),
        product_(
            oriented(spec, config["turned"] != 0).split(config["splits"], kDepthBytes / size_)),
        down_(ceil_div(product_.params().rows, config["tile_m"] * sharing_.multicast)),
        across_(ceil_div(product_.params().columns, config["tile_n"])),
        layout_(layout_of(product_)),
        launch_(device, Tiling::from(config), config, sharing_,
                {across_, down_ * product_.params().batch * product_.params().splits,
                 product_.params().batch == spec.batch ? down_ : 0},
                layout_),
        left_(product_, product_.left()),
        right_(product_, product_.right()) {
    if (!left_.is_usable(false)) left_.repack(repacker_);
    if (!right_.is_usable(true)) right_.repack(repacker_);
  }

  const TileLaunch& launch() const { return launch_; }
  bool can_split() const { return product_.can_split(); }
  std::int64_t steps() const {
    return ceil_div(std::int64_t{product_.params().k_per_split} * size_, kDepthBytes);
  }

  // Each block of a pair loads half of the right factor's boxes, which pays once the sum is long.
  bool can_multicast() const {
    const Tiling& tiling = launch_.tiling();
    return tiling.blocks_per_sm == 1 && tiling.columns >= 128 && steps() >= 4 &&
           (right_.k_major || tiling.columns % 128 == 0) && down_ > 1;
  }

  double estimate_us() const {
    return repacker_.estimate_us(device_) + product_.split_sum_us(device_) +
           launch_.estimate_us(ceil_div(steps(), sharing_.cluster),
                               product_.memory_us(device_) / mm::wgmma::cost::kReadShare);
  }

  Recipe build() const {
    const Tiling& tiling = launch_.tiling();
    Launch launch = tiling.launch("ops/gemm/solvers/hopper/gemm.cu", layout_.dtype, device_);
    launch.kernel.defines.emplace_back("LEFT_K_MAJOR", left_.k_major);
    launch.kernel.defines.emplace_back("RIGHT_K_MAJOR", right_.k_major);
    launch.arguments = {
        {"left", left_.map(tiling.rows(), 128)},
        {"right", right_.map(tiling.columns / sharing_.multicast, tiling.column_atom_bytes())},
        {"order", Value(order())},
        {"params", Value(product_.params())}};
    const auto map = [&](int operand, int columns) {
      const View view = result_planes(product_, {operand}, layout_.rows_innermost);
      return layout_.rows_innermost ? planes_map(view, 128, columns)
                                    : planes_map(view, columns * size_, 64);
    };
    Recipe recipe = repacker_.recipe();
    recipe.arithmetic.longest_sum = ceil_div(steps(), sharing_.cluster) * kDepthBytes / size_;
    const BufferRef result = product_.reserve_result(recipe);
    launch_.append(recipe, std::move(launch), result, map, map);
    product_.append_split_sum(recipe, result);
    return recipe;
  }

 private:
  // Statistics and images are told by the row of tiles, so those need plain row-major order.
  TileOrder order() const {
    const Tiling& tiling = launch_.tiling();
    const double square = std::sqrt(static_cast<double>(launch_.slots() * tiling.columns) /
                                    static_cast<double>(tiling.rows() * sharing_.multicast));
    const std::int64_t band = launch_.finds_statistics() || layout_.epilogue.per_image
                                  ? 1
                                  : std::clamp<std::int64_t>(std::lround(square), 1, down_);
    const std::int64_t last_band = (down_ - 1) / band;
    return {.splits = make_divisor(product_.params().splits),
            .matrix_tiles = make_divisor(down_ * across_),
            .band_tiles = make_divisor(band * across_),
            .band_rows = make_divisor(band),
            .last_band_rows = make_divisor(down_ - last_band * band),
            .last_band = static_cast<u32>(last_band)};
  }

  const DeviceInfo& device_;
  Sharing sharing_;
  int size_;
  Product product_;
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
    if (Refusal refusal = require_terms(spec)) return refusal;
    if (Refusal refusal = refuse_engine(device, spec.dtype, spec.tf32)) return refusal;
    const Product product(spec);
    if (std::max({spec.batch * std::max(spec.m, spec.n), spec.k, product.tile_count(32, 32)}) >
        kMaxLines) {
      return "the batch's rows, its columns, its tiles and the terms may each number at most 2^30";
    }
    const bool as_it_is = is_usable(product) || is_usable(product.transposed());
    if (repacks && as_it_is) return "hopper_gemm takes a and b as they are";
    if (!repacks && !as_it_is) {
      return "TMA needs the pointers and leading dimensions of a and b in multiples of 16 bytes, "
             "and TF32 needs one of them to lie along the terms";
    }
    return {};
  }

  std::vector<Config> candidates() const {
    std::vector<Config> all;
    const auto add = [&](const Config& config) {
      Plan(spec, device, config).launch().add_configs(all, config);
    };
    for (const bool turned : {false, true}) {
      if (!repacks && !is_usable(oriented(spec, turned))) continue;
      const auto plain = [&](const Tiling& tiling) {
        return tiling.config()
            .with("turned", turned)
            .with("multicast", 1)
            .with("cluster", 1)
            .with("splits", 1);
      };
      for (const Tiling& tiling : kPersistentTilings) {
        // Small stages leave room for the epilogue's inputs.
        const bool is_small = tiling.consumers == 2 && tiling.slabs == 1 && tiling.columns == 128;
        if (is_small && spec.epilogue.tensors_read() == 0) continue;
        const Config config = plain(tiling);
        const Plan plan(spec, device, config);
        add(config);
        if (plan.can_multicast()) add(config.with("multicast", 2));
        const std::int64_t splits =
            std::min(plan.launch().slots() / plan.launch().tiles(), plan.steps() / 4);
        if (splits > 1 && plan.can_split()) add(config.with("splits", splits));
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
