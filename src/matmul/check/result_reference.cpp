#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "matmul/check/epilogue_model.h"
#include "matmul/check/result_check.hpp"
#include "tune/numeric/fill.hpp"

namespace warpsmith::mm {
namespace {

using numeric::Expected;
using numeric::Site;
using numeric::SiteBuffer;
using numeric::Target;

model::Finish finish_of(const View& result, const Epilogue& e) {
  const auto type = [&](bool is_fp32) {
    return is_fp32 ? numeric::kFp32 : static_cast<numeric::Type>(result.dtype);
  };
  model::Finish finish{numeric::view_of(result.desc()),
                       {},
                       {},
                       static_cast<u64>(e.images()),
                       e.alpha,
                       e.beta,
                       e.slope,
                       e.epsilon,
                       static_cast<int>(e.activation),
                       type(e.fp32_bias),
                       type(e.fp32_norm),
                       e.late_residual};
  const TensorDesc dense = numeric::without_gaps(result.desc());
  for (int dim = 0; dim < 5; ++dim) {
    finish.sizes[dim] = dense.shape[dim];
    finish.periods[dim] = std::max<std::int64_t>(dense.strides[dim], 1);
  }
  return finish;
}

// What the epilogue reads, and the result, at a site.
class Inputs {
 public:
  Inputs(const Site& site, std::span<const Operand> operands, std::span<void* const> pointers,
         int result, bool reads_result)
      : site_(site) {
    for (int i = kBias; i < kOperandCount; ++i) {
      const bool is_read = operands[i].access == Access::kRead;
      buffers_[i] = {site, is_read ? pointers[i] : nullptr, operands[i].desc};
    }
    buffers_[0] = {site, reads_result ? pointers[result] : nullptr, operands[result].desc};
  }

#define WS_POINTER(index, name, option, shape, access) buffers_[index].data(),
  model::Operands operands() const { return {WS_EPILOGUE_OPERANDS(WS_POINTER) buffers_[0].data()}; }

  template <class... Rest>
  void launch(const char* kernel, u64 threads, const Rest&... rest) const {
    launch_now(site_.device, {"matmul/check/epilogue.cu", kernel}, site_.shape_for(threads),
               WS_EPILOGUE_OPERANDS(WS_POINTER) buffers_[0].data(), rest...);
    site_.device.synchronize(nullptr);
  }
#undef WS_POINTER

 private:
  const Site& site_;
  std::array<SiteBuffer, kOperandCount> buffers_;
};

// Random bits, or variances from 1/4 to 4, made on the host.
void fill_dense(const Target& target) {
  std::mt19937_64 random(target.seed);
  std::vector<std::uint64_t> words(ceil_div(span_bytes(target.desc), 8));
  if (target.desc.dtype == DataType::kUint8) {
    std::ranges::generate(words, std::ref(random));
  } else {
    for (std::int64_t i = 0; i < target.desc.shape[0]; ++i) {
      numeric::store(static_cast<numeric::Type>(target.desc.dtype), words.data(), i,
                     std::exp2(std::uniform_real_distribution<float>(-2, 2)(random)));
    }
  }
  target.site.device.copy_to_device(target.data, words.data(), span_bytes(target.desc));
}

// An error of a few roundings in each term, which add up as a random walk; more in a long chain.
// A mean's rounding also moves the distances whose squares are added.
std::array<Expected, 2> expected_statistics(const double* totals, double count, bool moments) {
  const double error = 0x1p-20 * (1 + std::sqrt(count) / 256);
  if (!moments) {
    const double walk = error * std::max(std::sqrt(count) / 8, 2.0);
    return {numeric::make_expected(totals[0], 0,
                                   walk * std::sqrt(totals[2]) + error * std::abs(totals[0])),
            numeric::make_expected(totals[1], 0,
                                   walk * std::sqrt(totals[3]) + error * std::abs(totals[1]))};
  }
  const double mean = totals[0] / std::max(count, 1.0);
  const double variance = std::max(totals[2] / std::max(count, 1.0) - mean * mean, 0.0);
  // Where a result is subnormal, its rounding is no longer in proportion to it.
  const double underflow = 0x1p-149 * std::sqrt(count);
  const double mean_error = error * (std::abs(mean) + std::sqrt(variance)) + underflow;
  return {numeric::make_expected(mean, 0, mean_error),
          numeric::make_expected(variance, 0,
                                 mean_error * (2 * std::sqrt(variance) + mean_error) + underflow)};
}

}  // namespace

void ResultCheck::fill(const Site& site, std::span<void* const> pointers, std::uint64_t seed,
                       bool integers) const {
  for (int i = 0; i < kOperandCount; ++i) {
    const Operand& operand = operands_[i];
    const bool is_own = operand.access == (i < kBias ? Access::kUpdate : Access::kRead);
    if (!is_own || element_count(operand.desc) == 0) continue;
    const Target target{site, pointers[i], operand.desc, seed * kOperandCount + i};
    if (i == kMask || i == kNormVariance) {
      fill_dense(target);
    } else if (integers) {
      fill_integers(target, 8, 1);
    } else {
      // A large mean must not spoil the variance.
      fill_normal(target, i == kBias && epilogue_.moments ? 64 : 1);
    }
  }
}

void ResultCheck::compute_reference(const Site& site, const Factors& factors,
                                    std::span<void* const> pointers, bool measure_terms) {
  expected_ = {}, expected_inputs_ = {};
  const std::int64_t count = element_count(result_.desc());
  if (count == 0) return;
  expected_ = {site, count * 8, "reference"};
  if (epilogue_.preactivation) expected_inputs_ = {site, count * 8, "reference's preactivation"};
  SiteBuffer squares;
  if (measure_terms) squares = {site, count * 4, "reference's squares"};
  add_product(site, factors, pointers, expected_.data(), squares.data());

  const model::Finish finish = finish_of(result_, epilogue_);
  const Inputs inputs(site, operands_, pointers, result_.buffer.operand, epilogue_.beta != 0);
  if (!site.on_host) {
    return inputs.launch("finish", count, finish, expected_.data(), squares.data(),
                         expected_inputs_.data());
  }
  const model::Operands operands = inputs.operands();
  numeric::for_host_pieces(count, [&](u64 first, u64 end) {
    for (u64 i = first; i < end; ++i) {
      finish_sum(&finish, &operands, i, expected_.data<double>(), squares.data<float>(),
                 expected_inputs_.data<Expected>());
    }
  });
}

Finding ResultCheck::judge(const Site& site, std::span<void* const> pointers,
                           const numeric::Bounds& bounds) const {
  const auto compare = [&](int i, const SiteBuffer& expected) {
    return numeric::compare(site, operands_[i].name, pointers[i], operands_[i].desc,
                            expected.data<Expected>(), bounds);
  };
  Finding finding = compare(result_.buffer.operand, expected_);
  const auto add = [&](Finding next) {
    if (!next.passed || next.error > finding.error) finding = std::move(next);
  };
  if (finding.passed && epilogue_.preactivation) add(compare(kPreactivation, expected_inputs_));
  if (finding.passed && epilogue_.has_statistics()) add(judge_statistics(site, pointers));
  return finding;
}

Finding ResultCheck::judge_statistics(const Site& site, std::span<void* const> pointers) const {
  const std::int64_t count = epilogue_.images() * result_.shape[1];
  if (count == 0) return {};
  const model::Finish finish = finish_of(result_, epilogue_);
  const Inputs inputs(site, operands_, pointers, result_.buffer.operand, true);
  std::vector<double> totals(4 * count);
  if (site.on_host) {
    const model::Operands operands = inputs.operands();
    parallel_for(statistics_tasks(&finish), [&](u64 task) {
      std::array<double, 4> own{};
      const u64 statistic = add_run(&finish, &operands, task, own.data());
      for (int j = 0; j < 4; ++j) std::atomic_ref(totals[4 * statistic + j]) += own[j];
    });
  } else if (finish.result.count > 0) {
    const SiteBuffer on_device(site, 32 * count, "reference's statistics");
    inputs.launch("add_statistics", statistics_tasks(&finish), finish, on_device.data());
    site.device.copy_to_host(totals.data(), on_device.data(), 32 * count);
  }
  std::vector<Expected> expected(2 * count);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto both = expected_statistics(
        &totals[4 * i], static_cast<double>(elements_of_statistic(&finish)), epilogue_.moments);
    expected[i] = both[0], expected[count + i] = both[1];
  }
  Site host = site;
  host.on_host = true;
  const int i = epilogue_.moments ? kMoments : kSums;
  return compare(host, operands_[i].name, pointers[i], operands_[i].desc, expected.data(), {});
}

}  // namespace warpsmith::mm
