// What an epilogue can be made of. The host's struct, the flags of a problem's line, the operands
// of a call and the options and parameters of a kernel all follow from these lists.
#ifndef WARPSMITH_MATMUL_EPILOGUE_LIST_H
#define WARPSMITH_MATMUL_EPILOGUE_LIST_H

// X(option, its flag, the flag's help)
#define WS_EPILOGUE_OPTIONS(X)                                                                    \
  X(bias, "add_bias", "1 adds a bias to each channel")                                            \
  X(residual, "residual", "1 adds a tensor like the result")                                      \
  X(fp32_bias, "fp32_bias", "1 makes the bias fp32")                                              \
  X(norm, "norm", "1 normalises by a mean and a variance for each channel, before the residual")  \
  X(norm_affine, "norm_affine", "1 gives the norm a scale and a bias")                            \
  X(fp32_norm, "fp32_norm", "1 makes the norm's vectors fp32")                                    \
  X(preactivation, "preactivation", "1 also writes the activation's input")                       \
  X(saved, "saved", "1 multiplies by the activation's derivative at a saved tensor")              \
  X(coefficients, "coefficients", "1 normalises the saved tensor by a mean and two coefficients") \
  X(mask, "mask", "1 takes the activation's derivative from a bit for each element")              \
  X(moments, "moments", "1 also writes each channel's mean and variance")                         \
  X(sums, "sums", "1 also writes the two sums for each channel that a norm's gradient needs")     \
  X(per_image, "per_image", "1 keeps coefficients, moments and sums for each image")              \
  X(late_residual, "late_residual", "1 adds the residual after the activation or its derivative")

// X(index, name, the option that brings it, its shape, its access), in the order of a call.
#define WS_EPILOGUE_OPERANDS(X)                                        \
  X(kBias, bias, bias, bias_vector, kRead)                             \
  X(kResidual, residual, residual, like_result, kRead)                 \
  X(kNormMean, norm_mean, norm, norm_vector, kRead)                    \
  X(kNormVariance, norm_variance, norm, norm_vector, kRead)            \
  X(kNormScale, norm_scale, norm_affine, norm_vector, kRead)           \
  X(kNormBias, norm_bias, norm_affine, norm_vector, kRead)             \
  X(kPreactivation, preactivation, preactivation, like_result, kWrite) \
  X(kSaved, saved, saved, like_result, kRead)                          \
  X(kCoefficients, coefficients, coefficients, rows(3), kRead)         \
  X(kMask, mask, mask, bits, kRead)                                    \
  X(kMoments, moments, moments, rows(2), kWrite)                       \
  X(kSums, sums, sums, rows(2), kWrite)

// X(term, when it differs from channel to channel). These are the fields of ChannelTerms, the rows
// of the Hopper kernels' table of them, and what makes a kernel find each element's channel.
#define WS_EPILOGUE_TERMS(X, HAS)                          \
  X(scale, HAS(norm))                                      \
  X(shift, HAS(norm) || HAS(bias))                         \
  X(mean, HAS(coefficients))                               \
  X(a, HAS(coefficients) && HAS(activation) && !HAS(mask)) \
  X(b, HAS(coefficients) && HAS(activation) && !HAS(mask))

#endif
