// One pass of a plain 3-D convolution, y[n,k,o] = sum of x[n,c,o*stride - pad + t*dilation] *
// w[k,c,t] over the channels c of k's group and the taps t. 1-D and 2-D problems have leading axes
// of size 1, and a transposed convolution is the plain one with x and y exchanged.
#pragma once

#include <array>
#include <cstdint>

#include "matmul/epilogue.hpp"
#include "matmul/view.hpp"

namespace warpsmith::conv {

// The result is y, x (as dx) or w (as dw); the other two are the inputs.
enum class Pass { kForward, kBackwardData, kBackwardWeights };

// The first of a call's pointers. Those of the epilogue follow.
enum OperandIndex : int { kX, kW, kY };
using mm::kOperandCount;

struct Axis {
  std::int64_t in = 1;
  std::int64_t out = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad = 0;  // Before the first element. What lies after the last follows from `out`.

  // The input positions that one output covers.
  std::int64_t window() const { return (taps - 1) * dilation + 1; }
  // Negative when the last inputs belong to no window.
  std::int64_t pad_after() const { return (out - 1) * stride + window() - pad - in; }
  // Output position i reads input position i alone.
  bool is_pointwise() const { return taps == 1 && stride == 1 && pad == 0 && in == out; }
  // Whether the windows cover the input exactly once.
  bool windows_tile() const {
    return pad == 0 && window() == taps && in == out * taps && (out == 1 || stride == taps);
  }
  bool operator==(const Axis&) const = default;
};

enum AxisIndex : int { kDepth, kHeight, kWidth };

using mm::Epilogue;
using mm::Strides;

struct Spec {
  Pass pass = Pass::kForward;
  DataType dtype = DataType::kFp32;  // kFp32, kFp16 or kBf16. Sums are fp32.
  bool tf32 = false;                 // With kFp32: inputs may be rounded to TF32.
  std::int64_t batch = 1;
  std::int64_t groups = 1;
  std::int64_t c = 1;  // The channels of x in one group.
  std::int64_t k = 1;  // The channels of y in one group.
  std::array<Axis, 3> axes;
  Strides x, w, y;  // x is [batch, groups*c, in], w [groups*k, c, taps], y [batch, groups*k, out].
  Epilogue epilogue;
  int alignment = 16;

  std::int64_t in_pixels() const { return axes[0].in * axes[1].in * axes[2].in; }
  std::int64_t out_pixels() const { return axes[0].out * axes[1].out * axes[2].out; }
  std::int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  // IEEE fp32, which tensor cores cannot give.
  bool is_strict() const { return dtype == DataType::kFp32 && !tf32; }
  OperandIndex result() const {
    return pass == Pass::kForward ? kY : pass == Pass::kBackwardData ? kX : kW;
  }
  bool operator==(const Spec&) const = default;
};

}  // namespace warpsmith::conv
