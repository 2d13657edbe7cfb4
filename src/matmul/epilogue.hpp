// What becomes of a finished sum. warpsmith/fusion.hpp defines each option; a GEMM's channels are
// its columns, and its images the matrices of its batch.
#pragma once

#include <vector>

#include "matmul/epilogue_params.h"
#include "matmul/view.hpp"
#include "tune/problem.hpp"
#include "warpsmith/activation.hpp"

namespace warpsmith::mm {

// A call passes its two factors and its result, and then these.
#define WS_INDEX(index, name, option, shape, access) index,
enum EpilogueOperand : int { kLastTensor = 2, WS_EPILOGUE_OPERANDS(WS_INDEX) kOperandCount };
#undef WS_INDEX

// result = activation(norm(alpha * sum + bias) + residual + beta * result), in fp32, rounded once.
// With `saved` or `mask`, the activation's derivative multiplies instead. A late residual is added
// last.
struct Epilogue {
  float alpha = 1;
  float beta = 0;
#define WS_FIELD(option, flag, help) bool option = false;
  WS_EPILOGUE_OPTIONS(WS_FIELD)
#undef WS_FIELD
  ActivationFunction activation = ActivationFunction::kIdentity;
  float slope = 0.01F;    // Of a leaky ReLU.
  float epsilon = 1e-5F;  // Of the norm.
  // Whatever the factors are: for partial sums, and for a GEMM that widens.
  bool fp32_result = false;
  // Set by checked(), and only if an option needs them.
  Dims result_shape{};
  Strides result_strides;

  // Whether each sum is only rounded. There may still be statistics.
  bool is_identity() const;
  // The terms that differ from channel to channel. With any, a kernel must say which channel each
  // element is of.
  int channel_terms() const;
  bool uses_channels() const { return channel_terms() > 0; }
  bool is_gradient() const { return saved || mask; }
  bool has_statistics() const { return moments || sums; }
  // The tensors like the result that it reads, and that it writes, the result included.
  int tensors_read() const { return (beta != 0) + residual + saved; }
  int tensors_written() const { return 1 + preactivation; }
  // The M of [2, M, C] and [3, M, C].
  std::int64_t images() const { return per_image ? result_shape[0] : 1; }

  bool operator==(const Epilogue&) const = default;
};

// In canonical form, and bound to its result. Throws kBadInput, naming the option and the rule.
Epilogue checked(Epilogue epilogue, const View& result);

// A problem's operands from kBias on. Those like the result are described as `like_result` is.
std::vector<Operand> epilogue_operands(const Epilogue& epilogue, const TensorDesc& like_result,
                                       std::int64_t channels);

// Sets the options of epilogue.h, and appends the arguments of its EPILOGUE_PARAMETERS. A launch
// that writes partial sums passes an empty epilogue, and leaves the real one to the split sum.
void add_epilogue(Launch& launch, const Epilogue& epilogue);

}  // namespace warpsmith::mm
