// GEMM on gemm.cu, with the tilings, tensor maps and cost constants of the Hopper convolutions.
#include <fmt/core.h>

#include <algorithm>

#include "core/tensor.hpp"
#include "matmul/wgmma/repack.hpp"
#include "matmul/wgmma/tensor_maps.hpp"
#include "matmul/wgmma/tiling.hpp"
#include "ops/gemm/solvers/product.hpp"

namespace warpsmith::gemm {
namespace {

using mm::Extent;
using mm::View;
using namespace mm::wgmma;

constexpr int kDepthBytes = 128;
constexpr std::int64_t kMaxLines = std::int64_t{1} << 30;

constexpr std::array<Tiling, 9> kPersistentTilings{{{2, 1, 256},
                                                    {3, 1, 192},
                                                    {2, 2, 128},
                                                    {3, 1, 128},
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
      : along_terms(product.reading(factor, 1).along_terms) {
    const Spec& spec = product.spec();
    const Extent lines{factor.lines, factor.strides.line}, terms{spec.k, factor.strides.term};
    view = planes({factor.operand}, spec.dtype, spec.alignment, along_terms ? terms : lines,
                  along_terms ? lines : terms, {spec.batch, factor.strides.batch});
  }

  // wgmma transposes only 16-bit operands; the left one can come through registers instead.
  bool is_usable(bool on_right) const {
    return view.has_planes() && (along_terms || !on_right || view.dtype != DataType::kFp32);
  }

  // Points at a copy that lies along the terms. The repacker calls those channels.
  void repack(Repacker& repacker) {
    const auto exchanged = [](View other) {
      std::swap(other.shape[1], other.shape[4]);
      std::swap(other.strides.channel, other.strides.spatial[2]);
      return other;
    };
    view = exchanged(repacker.channels_last(along_terms ? exchanged(view) : view));
    along_terms = true;
  }

  TensorMapRef map(int box_lines, int atom_bytes) const {
    return along_terms ? planes_map(view, kDepthBytes, box_lines)
                       : planes_map(view, atom_bytes, kDepthBytes / size_of(view.dtype));
  }

  bool along_terms;
  View view{};
};

bool is_usable(const Product& product) {
  return Source(product, product.left()).is_usable(false) &&
         Source(product, product.right()).is_usable(true);
}

Product oriented(const Spec& spec, bool turned) {
  return turned ? Product(spec).turned() : Product(spec);
}

// One config of one problem.
class Plan {
 public:
  Plan(const Spec& spec, const DeviceInfo& device, const Config& config)
      : device_(device),
        tiling_(Tiling::from(config)),
        multicast_(config["multicast"]),
        cluster_(config["cluster"]),
        size_(size_of(spec.dtype)),
        product_(
            oriented(spec, config["turned"] != 0).split(config["splits"], kDepthBytes / size_)),
        left_(product_, product_.left()),
        right_(product_, product_.right()) {
    if (!left_.is_usable(false)) left_.repack(repacker_);
    if (!right_.is_usable(true)) right_.repack(repacker_);
    choose_store();
  }

  // Of one cluster, or of one block where there are none.
  std::int64_t tiles() const {
    return product_.tile_count(tiling_.rows() * multicast_, tiling_.columns);
  }
  std::int64_t steps() const {
    return ceil_div(std::int64_t{product_.params().terms_per_split} * size_, kDepthBytes);
  }
  std::int64_t slots() const {
    return usable_sms(device_, blocks()) * tiling_.blocks_per_sm / blocks();
  }
  bool can_split() const { return product_.can_split(); }

  // Each block of a pair loads half of the right factor's boxes, which pays once the sum is long.
  bool can_multicast() const {
    return tiling_.blocks_per_sm == 1 && tiling_.columns >= 128 && steps() >= 4 &&
           (right_.along_terms || tiling_.columns % 128 == 0) &&
           product_.left().lines > tiling_.rows();
  }

  double estimate_us() const {
    const double per_sm = ceil_div(tiles() * blocks(), usable_sms(device_, blocks()));
    const bool has_company = tiling_.blocks_per_sm > 1 && per_sm >= 2;
    const double loaded_lines = tiling_.rows() + static_cast<double>(tiling_.columns) / multicast_;
    const double sum =
        tiling_.fed_step_clocks(loaded_lines, has_company) * ceil_div(steps(), cluster_);
    const double stores = has_company ? 1 + (per_sm - 1) * cost::kExposedStoreShare : per_sm;
    const double busy_us = cost::clocks_to_us(device_, per_sm * sum + stores * store_clocks());
    return repacker_.estimate_us(device_) + cost::kLaunchUs +
           (multicast_ - 1) * cost::kMulticastUs +
           cost::overlapped(busy_us, product_.memory_us(device_) / cost::kReadShare) +
           product_.split_sum_us(device_);
  }

  Recipe build() && {
    const TileOrder order =
        product_.tile_order(tiling_.rows() * multicast_, tiling_.columns, slots());
    Launch launch =
        tiling_.launch("ops/gemm/solvers/hopper/gemm.cu", product_.spec().dtype, device_);
    launch.kernel.defines.insert(launch.kernel.defines.end(),
                                 {{"STORE", store_},
                                  {"ROWS_INNERMOST", rows_innermost_},
                                  {"STORE_VECTOR", store_ == STORE_TMA ? 4 : vector_},

                                  {"MULTICAST", multicast_},
                                  {"LEFT_ALONG_TERMS", left_.along_terms},
                                  {"RIGHT_ALONG_TERMS", right_.along_terms}});
    launch.shape.cluster = blocks();
    launch.shape.grid = store_ == STORE_REDUCED
                            ? Dim3{launch.shape.cluster, order.count}
                            : Dim3{static_cast<u32>(std::min(tiles(), slots()) * multicast_)};
    launch.arguments = {
        {"left", left_.map(tiling_.rows(), 128)},
        {"right", right_.map(tiling_.columns / multicast_, tiling_.column_atom_bytes())},
        result_map(),
        {"order", Value(order)}};
    repacker_.append_launch();
    recipe_.arithmetic = {.truncates = true,
                          .longest_sum = ceil_div(steps(), cluster_) * kDepthBytes / size_};
    const BufferRef result = product_.reserve_result(recipe_);
    product_.append(recipe_, std::move(launch), result);
    return std::move(recipe_);
  }

 private:
  std::int64_t blocks() const { return multicast_ * cluster_; }

  View result_view() const {
    const GemmParams& p = product_.params();
    const Extent rows{p.rows, p.result.row}, columns{p.columns, p.result.column};
    return planes({kC}, product_.result_type(), product_.spec().alignment,
                  rows_innermost_ ? rows : columns, rows_innermost_ ? columns : rows,
                  {p.batch, p.result.batch});
  }

  Argument result_map() const {
    if (store_ != STORE_TMA) return {"result_map", Value(TensorMap{})};
    const int chunk_columns = size_ == 2 && tiling_.columns % 64 == 0 ? 64 : 32;
    return {"result_map", rows_innermost_ ? planes_map(result_view(), 128, chunk_columns)
                                          : planes_map(result_view(), chunk_columns * size_, 64)};
  }

  void choose_store() {
    const GemmParams& p = product_.params();
    const int whole = 16 / size_of(product_.result_type());
    // store.cuh writes across the columns only in vectors, and single elements down the rows.
    rows_innermost_ = product_.result_vector(false, whole) < 4;
    const int longest = product_.result_vector(rows_innermost_, whole);
    vector_ = longest < 4 ? 1 : rows_innermost_ || cluster_ > 1 ? 4 : longest;
    // TMA writes whole 16-byte pieces, which is why no line may end within one.
    const bool by_tma = longest == whole && p.splits == 1 && product_.epilogue().is_identity() &&
                        product_.result_type() == product_.spec().dtype &&
                        result_view().has_planes();
    store_ = cluster_ > 1 ? STORE_REDUCED : by_tma ? STORE_TMA : STORE_DIRECT;
    if (store_ == STORE_REDUCED) return;
    tiling_.chunk_buffers = 2;
    // What the stages leave over lets more stores run behind the next tile's products.
    const std::int64_t spare = tiling_.room(device_) % tiling_.stage_bytes();
    if (store_ == STORE_TMA) tiling_.chunk_buffers += spare / (tiling_.consumers * kChunkBytes);
  }

  double store_clocks() const {
    constexpr double kSectorBytes = 32;
    const GemmResult& to = product_.params().result;
    const double sums = tiling_.rows() * tiling_.columns;
    const bool scatters = rows_innermost_ && to.row > 1;
    const double bytes = sums * (scatters ? kSectorBytes : size_of(product_.result_type())) *
                         (1 + product_.epilogue().tensors_read());
    if (store_ == STORE_TMA) return cost::kTmaStoreClocks + bytes * cost::kTmaStoreClocksPerByte;
    const double writes = bytes * cost::kDirectStoreClocksPerByte +
                          sums / 32 / vector_ * cost::kClocksPerStoreInstruction;
    if (store_ == STORE_DIRECT) return cost::kDirectStoreClocks + writes;
    return cost::kClusterClocks + sums * cost::kClusterClocksPerSum + writes / cluster_;
  }

  const DeviceInfo& device_;
  Tiling tiling_;
  std::int64_t multicast_, cluster_;
  int size_;
  Product product_;
  Source left_, right_;
  Recipe recipe_;
  Repacker repacker_{recipe_};
  int store_ = STORE_DIRECT;
  bool rows_innermost_ = false;
  int vector_ = 1;
};

class HopperGemm final : public GemmSolver {
 public:
  explicit HopperGemm(bool repacks) : repacks_(repacks) {}

  SolverIdentity identity() const override {
    return {repacks_ ? "hopper_gemm_repacked" : "hopper_gemm", repacks_ ? 1303 : 1302,
            Family::kOther};
  }

  Refusal refuse(const GemmProblem& problem, const DeviceInfo& device) const override {
    const Spec& spec = problem.spec();
    if (Refusal refusal = require_terms(spec)) return refusal;
    if (Refusal refusal = refuse_engine(device, spec.dtype, spec.tf32)) return refusal;
    const Product product(spec);
    if (std::max({spec.batch * std::max(spec.m, spec.n), spec.k, product.tile_count(32, 32)}) >
        kMaxLines) {
      return "the batch's rows, its columns, its tiles and the terms may each number at most 2^30";
    }
    const bool as_it_is = is_usable(product) || is_usable(product.turned());
    if (repacks_ && as_it_is) return "hopper_gemm takes a and b as they are";
    if (!repacks_ && !as_it_is) {
      return "TMA needs the pointers and leading dimensions of a and b in multiples of 16 bytes, "
             "and TF32 needs one of them to lie along the terms";
    }
    return {};
  }

  std::vector<Config> list_configs(const GemmProblem& problem,
                                   const DeviceInfo& device) const override {
    const Spec& spec = problem.spec();
    std::vector<std::pair<double, Config>> all;
    const auto add = [&](const Config& config) {
      all.emplace_back(estimate(problem, device, config), config);
    };
    for (const bool turned : {false, true}) {
      if (!repacks_ && !is_usable(oriented(spec, turned))) continue;
      const auto plain = [&](const Tiling& tiling) {
        return tiling.config()
            .with("turned", turned)
            .with("multicast", 1)
            .with("cluster", 1)
            .with("splits", 1);
      };
      for (const Tiling& tiling : kPersistentTilings) {
        const Config config = plain(tiling);
        const Plan plan(spec, device, config);
        add(config);
        if (plan.can_multicast()) add(config.with("multicast", 2));
        const std::int64_t splits = std::min(plan.slots() / plan.tiles(), plan.steps() / 4);
        if (splits > 1 && plan.can_split()) add(config.with("splits", splits));
      }
      for (const Tiling& tiling : kClusterTilings) {
        for (const std::int64_t cluster : {2, 3, 4, 6, 8}) {
          const Config config = plain(tiling).with("cluster", cluster);
          const Plan plan(spec, device, config);
          if (plan.tiles() <= plan.slots() && plan.steps() >= 2 * cluster) add(config);
        }
      }
    }
    return shortlist(std::move(all), 6);
  }

  double estimate(const GemmProblem& problem, const DeviceInfo& device,
                  const Config& config) const override {
    return Plan(problem.spec(), device, config).estimate_us();
  }

  Recipe build(const GemmProblem& problem, const DeviceInfo& device,
               const Config& config) const override {
    return Plan(problem.spec(), device, config).build();
  }

 private:
  bool repacks_;
};

}  // namespace

const Solver& hopper_solver() {
  static const HopperGemm kSolver(false);
  return kSolver;
}

const Solver& hopper_repacked_solver() {
  static const HopperGemm kSolver(true);
  return kSolver;
}

}  // namespace warpsmith::gemm
