// The half of a trial that convolution and GEMM share: the epilogue's data, the float64 reference,
// and the judging of all that a recipe writes.
#pragma once

#include "matmul/check/product.hpp"
#include "matmul/epilogue.hpp"
#include "tune/numeric/compare.hpp"

namespace warpsmith::mm {

class ResultCheck {
 public:
  // `operands` are the problem's, and `result` is one of them.
  ResultCheck(std::vector<Operand> operands, const View& result, const Epilogue& epilogue)
      : operands_(std::move(operands)), result_(result), epilogue_(epilogue) {}

  // All that the epilogue reads. With `integers`, the terms that it adds are small integers.
  void fill(const numeric::Site& site, std::span<void* const> pointers, std::uint64_t seed,
            bool integers) const;
  // An element's scale is the size of its sum or, with `measure_terms` and at twice the cost, the
  // root of the sum of its terms' squares where that is larger.
  void compute_reference(const numeric::Site& site, const Factors& factors,
                         std::span<void* const> pointers, bool measure_terms);
  Finding judge(const numeric::Site& site, std::span<void* const> pointers,
                const numeric::Bounds& bounds) const;

 private:
  Finding judge_statistics(const numeric::Site& site, std::span<void* const> pointers) const;

  std::vector<Operand> operands_;
  View result_;
  Epilogue epilogue_;
  numeric::SiteBuffer expected_, expected_inputs_;
};

}  // namespace warpsmith::mm
