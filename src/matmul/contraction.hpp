// result[m, n] = the sum over k of a[m, k] * b[n, k], on tensors as they lie. Each of m, n and k is
// a number of five digits, and a tensor has a stride for every digit. One operand, the image, may
// be read through sliding windows; a plain GEMM has none.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "matmul/contraction_params.h"
#include "matmul/prologue.hpp"
#include "matmul/split_sum.hpp"
#include "tune/solver.hpp"

namespace warpsmith::mm {

// In elements, by a tensor's place in Contraction::tensors.
using PerTensor = std::array<std::int64_t, 3>;

struct Digit {
  std::int64_t extent = 1;
  PerTensor stride{};
};

struct Index {
  // The fastest first: an inner one, one for each window, and an outer one.
  std::array<Digit, kDigits> digits;
  int kind = kPlainIndex;  // What the middle three count.
  // Whether the inner or the outer digit, of which the other is 0, is the epilogue's channel.
  bool counts_channels = false;

  std::int64_t size() const;
  std::int64_t offset(int tensor, std::int64_t value) const;
  // The pieces of `bytes` that 32 lanes touch, each with the next `vector` elements of this size.
  double pieces_touched(int tensor, std::int64_t vector, int element_bytes, int bytes) const;
  // Of the fastest digit that counts anything, without its sign; huge if none does.
  std::int64_t least_stride(int tensor) const;
};

// Along one axis, the image is read at (position * stride + tap * dilation + origin) / inflation.
// It is zero outside [0, size), and where that does not divide.
//
// An inflation above 1, which needs a stride of 1, is a transposed convolution's. The positions
// that are equal modulo it are a phase, and meet every period()-th tap, so no zero is multiplied.
// The digits of an Index count the positions and the taps of one phase.
struct Window {
  std::int64_t size = 1, positions = 1, taps = 1;
  std::int64_t stride = 1, dilation = 1, origin = 0;
  std::int64_t inflation = 1;
  // With inflation: of a position in the result, a tap in the filter, and the image's coordinate.
  PerTensor unit_stride{};

  std::int64_t phases() const { return std::min(inflation, positions); }
  std::int64_t period() const;
  // In a phase: the most that it has, and how far apart its taps are in the image.
  std::int64_t phase_positions() const { return ceil_div(positions, inflation); }
  std::int64_t phase_taps() const { return ceil_div(taps, period()); }
  std::int64_t tap_step() const { return dilation * period() / inflation; }
  // Whether anything is read outside the image.
  bool is_padded() const;
};

struct Tensor {
  Argument argument;
  DataType dtype;
  int alignment;
  std::int64_t elements, span;  // Those that it has, and those from its first to its last.

  BufferRef buffer() const { return std::get<BufferRef>(argument.content); }
};
Tensor tensor_of(Argument argument, const TensorDesc& desc, int alignment);

// A factor that a prologue makes as it is loaded (made_operand.h).
struct MadeOperand {
  int tensor;  // Its place in Contraction::tensors.
  Prologue prologue;
  View view;
};

struct Contraction {
  std::array<Tensor, 3> tensors;
  int a, b, result;  // Places in `tensors`.
  Index m, n, k;
  std::array<Window, 3> windows;
  Digit groups;  // Independent products.
  std::int64_t group_channels = 0;
  PerTensor origin{};  // With that of each window that has no inflation.
  // From each result to others that no product reaches, and which get the epilogue of a zero.
  std::vector<std::int64_t> zero_offsets;
  std::vector<SplitResult::Dim> result_dims;  // In any order.
  Epilogue epilogue;
  bool tf32 = false;
  std::optional<MadeOperand> made;  // See with_prologue().

  DataType dtype() const { return tensors[a].dtype; }
  // IEEE fp32, which tensor cores cannot give.
  bool is_strict() const { return dtype() == DataType::kFp32 && !tf32; }
  int image() const { return m.kind == kPlainIndex ? b : a; }
  const Index& rows_of(int factor) const { return factor == a ? m : n; }
  // Whether a factor's memory runs along k, and not along its rows.
  bool is_k_major(int factor) const;
  // To and from DRAM, if each tensor or partial result moves once.
  double bytes_moved(std::int64_t splits) const;
  std::int64_t phases() const;
  // The taps of the padded windows: kernels give each a bit of a mask.
  std::int64_t mask_bits() const;

  // The farthest that an offset from a tensor's start goes, or that m, n or k counts.
  double span() const;
  // The same for an offset from a group's origin, on its way through the padding too.
  double reach() const;
  // For a kernel whose masks have this many bits.
  Refusal refuse_padding(int most_bits) const;
  // The longest aligned vector of `tensor`, up to `most` elements, that runs along `along` and is
  // wholly inside or outside. `across` is the tensor's other index.
  std::int64_t vector_length(int tensor, const Index& along, const Index& across, int most) const;
};

// With m and n exchanged: always, or if that makes the result more nearly contiguous in n, along
// which kernels store.
Contraction transposed(Contraction product);
Contraction oriented(Contraction product);

// The same product, of which a prologue makes the factor that `made` describes.
Contraction with_prologue(Contraction product, const Prologue& prologue, const View& made);

// The same product into a dense fp32 result, whose dimensions keep their order.
Contraction into_partials(Contraction product);
// That, into new workspace with room for each split, and the launch that then adds them.
Contraction into_workspace(Recipe& recipe, const Contraction& whole, std::int64_t splits);
void append_split_sum(Recipe& recipe, const Contraction& whole, const Contraction& partial,
                      std::int64_t splits);

}  // namespace warpsmith::mm
