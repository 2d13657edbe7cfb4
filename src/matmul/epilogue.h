// What becomes of a finished sum, in every engine (see epilogue.hpp). A kernel ends its parameters
// with EPILOGUE_PARAMETERS, which add_epilogue() supplies, and passes EPILOGUE_OF_KERNEL to these
// functions. finish_vector() does everything. A kernel that keeps a channel's terms, or fetches the
// tensors ahead, calls scaled() and finished() itself.
#ifndef WARPSMITH_MATMUL_EPILOGUE_H
#define WARPSMITH_MATMUL_EPILOGUE_H

#ifndef EPILOGUE
#define EPILOGUE 0
#endif
#ifndef EPILOGUE_ACTIVATION
#define EPILOGUE_ACTIVATION 0
#endif
#ifndef FP32_RESULT
#define FP32_RESULT 0
#endif
#define PRECISE_ACTIVATIONS (FP32_RESULT || ELEMENT_IS_FP32)
#define SHORT_NORMAL_CDF  // A sum's own error is absolute too.

#include "kernel/activation.h"
#include "matmul/epilogue_params.h"

WS_USING_NAMESPACE(warpsmith::mm)

// Constants. The options are those of epilogue_list.h.
#define EPILOGUE_HAS(option) ((EPILOGUE >> kEpilogueBit_##option & 1) != 0)
#define EPILOGUE_IS_GRADIENT (EPILOGUE_HAS(saved) || EPILOGUE_HAS(mask))

// An element of the result.
#if FP32_RESULT
typedef float Output;
#define load_outputs load_floats
#define store_outputs store_floats
#else
typedef Element Output;
#define load_outputs load_elements
#define store_outputs store_elements
#endif

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WS_OPERAND_FIELD(index, name, option, shape, access) WS_GLOBAL void* name;
#define WS_OPERAND_PARAMETER(index, name, option, shape, access) WS_GLOBAL void *epilogue_##name,
#define WS_OPERAND_ARGUMENT(index, name, option, shape, access) epilogue_##name,

typedef struct {
  WS_EPILOGUE_OPERANDS(WS_OPERAND_FIELD)
  EpilogueParams params;
} Epilogue;

#define EPILOGUE_PARAMETERS \
  WS_EPILOGUE_OPERANDS(WS_OPERAND_PARAMETER) const EpilogueParams epilogue_params
#define EPILOGUE_ARGUMENTS WS_EPILOGUE_OPERANDS(WS_OPERAND_ARGUMENT) epilogue_params
#define EPILOGUE_OF_KERNEL make_epilogue(EPILOGUE_ARGUMENTS)

WS_FUNCTION Epilogue make_epilogue(EPILOGUE_PARAMETERS) {
  const Epilogue epilogue = {EPILOGUE_ARGUMENTS};
  return epilogue;
}

// What is the same for all of a channel's elements in one image. The sum's scale and shift are
// alpha, the bias and the norm together; mean, a and b are the coefficients of the saved tensor.
#define WS_TERM_FIELD(term, varies) float term;
typedef struct {
  WS_EPILOGUE_TERMS(WS_TERM_FIELD, EPILOGUE_HAS)
} ChannelTerms;

#define WS_TERM_VARIES(term, varies) kEpilogueVaries_##term = (varies),
enum { WS_EPILOGUE_TERMS(WS_TERM_VARIES, EPILOGUE_HAS) };

// The terms before any channel has changed them.
WS_FUNCTION ChannelTerms common_terms(Epilogue e) {
  const ChannelTerms terms = {EPILOGUE_HAS(alpha) ? e.params.alpha : 1.0f, -0.0f, 0.0f, 1.0f, 0.0f};
  return terms;
}

WS_FUNCTION float vector_element(const WS_GLOBAL void* vector, u32 channel, bool is_fp32) {
  if (is_fp32) return ((const WS_GLOBAL float*)vector)[channel];
  float value;
  load_outputs((const WS_GLOBAL Output*)vector + channel, &value, 1);
  return value;
}

// `channel` counts over all groups. `image` matters only with the option per_image.
WS_FUNCTION ChannelTerms channel_terms(Epilogue e, u32 channel, u32 image) {
  ChannelTerms terms = common_terms(e);
  if (EPILOGUE_HAS(bias)) terms.shift = vector_element(e.bias, channel, EPILOGUE_HAS(fp32_bias));
  if (EPILOGUE_HAS(norm)) {
    const bool fp32 = EPILOGUE_HAS(fp32_norm), affine = EPILOGUE_HAS(norm_affine);
    const float a = (affine ? vector_element(e.norm_scale, channel, fp32) : 1.0f) /
                    sqrtf(vector_element(e.norm_variance, channel, fp32) + e.params.epsilon);
    terms.scale *= a;
    terms.shift = multiply_add(terms.shift - vector_element(e.norm_mean, channel, fp32), a,
                               affine ? vector_element(e.norm_bias, channel, fp32) : 0.0f);
  }
  if (EPILOGUE_HAS(coefficients)) {
    const u64 channels = e.params.result.channels, row = channels * e.params.result.images;
    const WS_GLOBAL float* own = (const WS_GLOBAL float*)e.coefficients + channel +
                                 (EPILOGUE_HAS(per_image) ? image * channels : 0);
    terms.mean = own[0], terms.a = own[row], terms.b = own[2 * row];
  }
  return terms;
}

WS_FUNCTION float scaled(ChannelTerms terms, float sum) {
  if (EPILOGUE_HAS(alpha) || kEpilogueVaries_scale)
    return multiply_add(terms.scale, sum, terms.shift);
  return kEpilogueVaries_shift ? sum + terms.shift : sum;
}

WS_FUNCTION float with_early_residual(float value, float residual) {
  return EPILOGUE_HAS(residual) && !EPILOGUE_HAS(late_residual) ? value + residual : value;
}

// The activation of `value`, or `value` times its derivative.
WS_FUNCTION float activated(Epilogue e, ChannelTerms terms, float value, float saved, bool passes) {
  const ActivationParams p = {e.params.slope, 1.0f, 1.0f};
  if (EPILOGUE_HAS(mask)) return masked_gradient(EPILOGUE_ACTIVATION, passes, value, p);
  if (!EPILOGUE_HAS(saved)) return activate(EPILOGUE_ACTIVATION, value, p);
  if (EPILOGUE_HAS(coefficients)) saved = multiply_add(saved - terms.mean, terms.a, terms.b);
  return activation_gradient(EPILOGUE_ACTIVATION, saved, value, p);
}

// `value` is scaled(), and with_early_residual(). The other three are read only if the epilogue has
// them; `passes` is the mask's bit.
WS_FUNCTION float finished(Epilogue e, ChannelTerms terms, float value, float residual, float saved,
                           bool passes) {
  value = activated(e, terms, value, saved, passes);
  return EPILOGUE_HAS(late_residual) ? value + residual : value;
}

typedef struct {
  u64 index;  // In channels-last order, which is the mask's.
  u32 image;
} ResultPlace;

WS_FUNCTION ResultPlace place_in_result(Epilogue e, u64 offset) {
  ResultPlace place = {0, 0};
  const bool needed = EPILOGUE_HAS(mask) || EPILOGUE_HAS(per_image);
  WS_UNROLL for (u32 d = 0; d < 5; ++d) {
    if (!needed || d >= e.params.result.rank) break;
    const ResultDigit digit = e.params.result.digits[d];
    const u64 position = digit.stride == 1 ? offset : offset / digit.stride;
    offset -= position * digit.stride;
    place.index += position * digit.index_step;
    if (d == e.params.result.image_digit) place.image = (u32)position;
  }
  return place;
}

// As finish_vector(), for values that are already scaled().
WS_FUNCTION void finish_scaled_vector(Epilogue e, WS_GLOBAL Output* result, i64 offset, u32 channel,
                                      u32 channel_step, float* values, int count) {
  float residual[8] = {0}, old[8] = {0}, saved[8] = {0}, inputs[8];
  if (EPILOGUE_HAS(residual)) load_outputs((WS_GLOBAL Output*)e.residual + offset, residual, count);
  if (EPILOGUE_HAS(beta)) load_outputs(result + offset, old, count);
  if (EPILOGUE_HAS(saved)) load_outputs((WS_GLOBAL Output*)e.saved + offset, saved, count);
  WS_UNROLL for (int i = 0; i < count; ++i) {
    const ResultPlace place = place_in_result(e, offset + i);
    const ChannelTerms terms = channel_terms(e, channel + i * channel_step, place.image);
    const bool passes =
        EPILOGUE_HAS(mask) && (((WS_GLOBAL u8*)e.mask)[place.index / 8] >> place.index % 8 & 1);
    inputs[i] = with_early_residual(values[i], residual[i]);
    if (EPILOGUE_HAS(beta)) inputs[i] = multiply_add(e.params.beta, old[i], inputs[i]);
    values[i] = finished(e, terms, inputs[i], residual[i], saved[i], passes);
  }
  if (EPILOGUE_HAS(preactivation)) {
    store_outputs((WS_GLOBAL Output*)e.preactivation + offset, inputs, count);
  }
#if HAS_RECTIFYING_STORE && !FP32_RESULT
  const bool is_last = !EPILOGUE_IS_GRADIENT && !EPILOGUE_HAS(late_residual);
  if (EPILOGUE_ACTIVATION == kActivationRelu && is_last && count > 1) {
    return store_rectified(result + offset, inputs, count);
  }
#endif
  store_outputs(result + offset, values, count);
}

// Turns the sums of `count` adjacent elements into their final values, and stores them from
// result[offset] on. `result` is the start of the whole tensor. `count` and the alignment are those
// of load_elements(). The first element belongs to `channel`; `channel_step` is 1 if the vector
// runs along the channels, else 0. Those two are read only if Epilogue::uses_channels().
WS_FUNCTION void finish_vector(Epilogue e, WS_GLOBAL Output* result, i64 offset, u32 channel,
                               u32 channel_step, float* values, int count) {
  WS_UNROLL for (int i = 0; i < count; ++i) {
    values[i] = scaled(channel_terms(e, channel + i * channel_step, 0), values[i]);
  }
  finish_scaled_vector(e, result, offset, channel, channel_step, values, count);
}

WS_FUNCTION void finish_element(Epilogue epilogue, WS_GLOBAL Output* result, i64 offset,
                                u32 channel, float sum) {
  finish_vector(epilogue, result, offset, channel, 0, &sum, 1);
}

#endif
