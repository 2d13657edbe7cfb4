// c = epilogue(a b), for each of a batch of matrices: a is m x k, and b is k x n.
#pragma once

#include <cstdint>

#include "matmul/epilogue.hpp"

namespace warpsmith::gemm {

// The first of a call's pointers. Those of the epilogue follow.
enum OperandIndex : int { kA, kB, kC };

// In elements. They say what is transposed, and hold the leading dimension.
struct Strides {
  std::int64_t batch = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
  bool operator==(const Strides&) const = default;
};

struct Spec {
  DataType dtype = DataType::kFp32;        // Of a and b.
  DataType result_type = DataType::kFp32;  // Of c: the same, or fp32.
  bool tf32 = false;
  std::int64_t batch = 1;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  Strides a, b, c;
  mm::Epilogue epilogue;
  int alignment = 16;

  bool operator==(const Spec&) const = default;
};

// [batch, rows, columns].
TensorDesc describe(const Spec& spec, OperandIndex operand);
// c as the epilogue sees it: its columns are channels, and its rows lie along the width.
mm::View result_view(const Spec& spec);

}  // namespace warpsmith::gemm
