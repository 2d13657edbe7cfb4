// A GEMM as its kernels see it (params.h), and what their solvers' recipes have in common.
#pragma once

#include "ops/gemm/problem.hpp"
#include "ops/gemm/solvers/params.h"

namespace warpsmith::gemm {

struct Factor {
  OperandIndex operand;
  std::int64_t lines;
  GemmFactor strides;
};

// How a kernel best reads a factor.
struct Reading {
  bool k_major;
  int vector;  // Adjacent elements that are always aligned, and all inside or all outside.
};

class Product {
 public:
  // The result's innermost dimension runs across the columns. A batch that shares b becomes more
  // rows of a, where the strides allow.
  explicit Product(const Spec& original);
  // With rows for columns.
  Product transposed() const;
  // With the terms cut into at most `splits` pieces, each a multiple of `step`. More than one go to
  // the workspace as fp32, and a second launch adds them.
  Product split(std::int64_t splits, std::int64_t step) const;

  const Spec& spec() const { return spec_; }
  const GemmParams& params() const { return params_; }
  Factor left() const { return {is_transposed_ ? kB : kA, params_.rows, params_.left}; }
  Factor right() const { return {is_transposed_ ? kA : kB, params_.columns, params_.right}; }
  // These two are the kernel's own, and not those of a split sum after it.
  DataType result_type() const;
  mm::Epilogue epilogue() const;
  bool can_split() const;

  // These two give vectors of up to `most` elements.
  Reading reading(const Factor& factor, int most) const;
  int result_vector(bool down, int most) const;

  // Over all matrices and splits.
  std::int64_t tile_count(std::int64_t tile_rows, std::int64_t tile_columns) const;

  // The time in which DRAM moves each operand once, and that of the launch that adds any splits.
  double memory_us(const DeviceInfo& device) const;
  double split_sum_us(const DeviceInfo& device) const;

  // Where the kernel writes: c, or else a new piece of the workspace.
  BufferRef reserve_result(Recipe& recipe) const;
  // Unless the terms are whole.
  void append_split_sum(Recipe& recipe, BufferRef result) const;

 private:
  Spec spec_;
  GemmParams params_{};
  bool is_transposed_ = false;
};

Argument argument_of(OperandIndex operand);

// Empty if there is something to multiply.
Refusal require_terms(const Spec& spec);

}  // namespace warpsmith::gemm
