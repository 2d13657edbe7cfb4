/// The part of MIOpen's C API that Warpsmith's libMIOpen.so.1 implements; docs/programs.md is its
/// manual. A program built with AMD's header runs on that library too.
///
/// Dimensions are in the order N, C, (D,) H, W, and strides give the layout. `alpha` and `beta`
/// point to floats on the host: result = alpha * value + beta * result.
#ifndef WARPSMITH_MIOPEN_MIOPEN_H
#define WARPSMITH_MIOPEN_MIOPEN_H
// NOLINTBEGIN: this is C, and the names are MIOpen's.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
// A caller may pass any int.
#define WARPSMITH_MIOPEN_ENUM enum : int
#else
#define WARPSMITH_MIOPEN_ENUM enum
#endif

typedef struct ihipStream_t* miopenAcceleratorQueue_t;
typedef struct miopenHandle* miopenHandle_t;
typedef struct miopenTensorDescriptor* miopenTensorDescriptor_t;
typedef struct miopenConvolutionDescriptor* miopenConvolutionDescriptor_t;
typedef struct miopenActivationDescriptor* miopenActivationDescriptor_t;
typedef struct miopenPoolingDescriptor* miopenPoolingDescriptor_t;
typedef struct miopenLRNDescriptor* miopenLRNDescriptor_t;

// The library and its handles.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenStatusSuccess = 0,          miopenStatusNotInitialized = 1,
    miopenStatusInvalidValue = 2,     miopenStatusBadParm = 3,
    miopenStatusAllocFailed = 4,      miopenStatusInternalError = 5,
    miopenStatusNotImplemented = 6,   miopenStatusUnknownError = 7,
    miopenStatusUnsupportedOp = 8,    miopenStatusGpuOperationsSkipped = 9,
    miopenStatusVersionMismatch = 10,
} miopenStatus_t;

typedef void* (*miopenAllocatorFunction)(void* context, size_t bytes);
typedef void (*miopenDeallocatorFunction)(void* context, void* memory);

const char* miopenGetErrorString(miopenStatus_t status);
miopenStatus_t miopenGetVersion(size_t* major, size_t* minor, size_t* patch);
/// A handle keeps to the device that is current when it is made, and is for one thread at a time.
miopenStatus_t miopenCreate(miopenHandle_t* handle);
miopenStatus_t miopenCreateWithStream(miopenHandle_t* handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenDestroy(miopenHandle_t handle);
miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t* stream);
/// For the memory of calls that take no workspace. Two nulls restore the default.
miopenStatus_t miopenSetAllocator(miopenHandle_t handle, miopenAllocatorFunction allocator,
                                  miopenDeallocatorFunction deallocator, void* context);
/// Only false is implemented.
miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable);

// Tensors.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenHalf = 0,   miopenFloat = 1,  miopenInt32 = 2,   miopenInt8 = 3,  miopenBFloat16 = 5,
    miopenDouble = 6, miopenFloat8 = 7, miopenBFloat8 = 8, miopenInt64 = 9,
} miopenDataType_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenTensorNCHW = 0,   miopenTensorNHWC = 1,   miopenTensorCHWN = 2,
    miopenTensorNCHWc4 = 3, miopenTensorNCHWc8 = 4, miopenTensorCHWNc4 = 5,
    miopenTensorCHWNc8 = 6, miopenTensorNCDHW = 7,  miopenTensorNDHWC = 8,
} miopenTensorLayout_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenTensorOpAdd = 0,
    miopenTensorOpMul = 1,
    miopenTensorOpMin = 2,
    miopenTensorOpMax = 3,
} miopenTensorOp_t;

miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t* desc);
miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t desc);
miopenStatus_t miopenSet4dTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                           int n, int c, int h, int w);
miopenStatus_t miopenSet4dTensorDescriptorEx(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                             int n, int c, int h, int w, int n_stride, int c_stride,
                                             int h_stride, int w_stride);
/// With null strides the tensor is dense and row-major.
miopenStatus_t miopenSetTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                         int rank, const int* sizes, const int* strides);
miopenStatus_t miopenSetTensorDescriptorV2(miopenTensorDescriptor_t desc, miopenDataType_t type,
                                           int rank, const size_t* sizes, const size_t* strides);
miopenStatus_t miopenSetNdTensorDescriptorWithLayout(miopenTensorDescriptor_t desc,
                                                     miopenDataType_t type,
                                                     miopenTensorLayout_t layout, const int* sizes,
                                                     int rank);
miopenStatus_t miopenGet4dTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t* type,
                                           int* n, int* c, int* h, int* w, int* n_stride,
                                           int* c_stride, int* h_stride, int* w_stride);
miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t desc, int* rank);
miopenStatus_t miopenGetTensorDescriptor(miopenTensorDescriptor_t desc, miopenDataType_t* type,
                                         int* sizes, int* strides);
miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t desc, size_t* bytes);

/// c = op(alpha1 * a, alpha2 * b) + beta * c. Sizes of 1 in b are broadcast.
miopenStatus_t miopenOpTensor(miopenHandle_t handle, miopenTensorOp_t op, const void* alpha1,
                              miopenTensorDescriptor_t a_desc, const void* a, const void* alpha2,
                              miopenTensorDescriptor_t b_desc, const void* b, const void* beta,
                              miopenTensorDescriptor_t c_desc, void* c);
miopenStatus_t miopenTransformTensor(miopenHandle_t handle, const void* alpha,
                                     miopenTensorDescriptor_t x_desc, const void* x,
                                     const void* beta, miopenTensorDescriptor_t y_desc, void* y);
/// In these two, the number on the host has the tensor's type.
miopenStatus_t miopenSetTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void* y,
                               const void* value);
miopenStatus_t miopenScaleTensor(miopenHandle_t handle, miopenTensorDescriptor_t y_desc, void* y,
                                 const void* factor);

// Convolution.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolution = 0,
    miopenTranspose = 1,
    miopenGroupConv = 2,
    miopenDepthwise = 3,
} miopenConvolutionMode_t;

typedef WARPSMITH_MIOPEN_ENUM{
    MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL = 0,
    MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC = 1,
    MIOPEN_CONVOLUTION_ATTRIB_FP8_ROUNDING_MODE = 2,
    MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE = 3,
} miopenConvolutionAttrib_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolutionFindModeNormal = 1,      miopenConvolutionFindModeFast = 2,
    miopenConvolutionFindModeHybrid = 3,      miopenConvolutionFindModeDynamicHybrid = 5,
    miopenConvolutionFindModeTrustVerify = 6, miopenConvolutionFindModeTrustVerifyFull = 7,
    miopenConvolutionFindModeDefault = 5,
} miopenConvolutionFindMode_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolutionAlgoGEMM = 0,         miopenConvolutionAlgoDirect = 1,
    miopenConvolutionAlgoFFT = 2,          miopenConvolutionAlgoWinograd = 3,
    miopenConvolutionAlgoImplicitGEMM = 5,
} miopenConvAlgorithm_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolutionFwdAlgoGEMM = 0,         miopenConvolutionFwdAlgoDirect = 1,
    miopenConvolutionFwdAlgoFFT = 2,          miopenConvolutionFwdAlgoWinograd = 3,
    miopenConvolutionFwdAlgoImplicitGEMM = 5,
} miopenConvFwdAlgorithm_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolutionBwdDataAlgoGEMM = 0, miopenConvolutionBwdDataAlgoDirect = 1,
    miopenConvolutionBwdDataAlgoFFT = 2,  miopenConvolutionBwdDataAlgoWinograd = 3,
    miopenTransposeBwdDataAlgoGEMM = 4,   miopenConvolutionBwdDataAlgoImplicitGEMM = 5,
} miopenConvBwdDataAlgorithm_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenConvolutionBwdWeightsAlgoGEMM = 0,
    miopenConvolutionBwdWeightsAlgoDirect = 1,
    miopenConvolutionBwdWeightsAlgoWinograd = 3,
    miopenConvolutionBwdWeightsAlgoImplicitGEMM = 5,
} miopenConvBwdWeightsAlgorithm_t;

typedef struct {
  union {
    miopenConvFwdAlgorithm_t fwd_algo;
    miopenConvBwdWeightsAlgorithm_t bwd_weights_algo;
    miopenConvBwdDataAlgorithm_t bwd_data_algo;
  };
  float time;     ///< In milliseconds: measured if the problem has been tuned, else an estimate.
  size_t memory;  ///< The workspace.
} miopenConvAlgoPerf_t;

typedef struct {
  float time;
  size_t workspace_size;
  uint64_t solution_id;  ///< As `warpsmith solvers` lists it.
  miopenConvAlgorithm_t algorithm;
} miopenConvSolution_t;

miopenStatus_t miopenCreateConvolutionDescriptor(miopenConvolutionDescriptor_t* desc);
miopenStatus_t miopenDestroyConvolutionDescriptor(miopenConvolutionDescriptor_t desc);
/// These two reset all that the later functions set.
miopenStatus_t miopenInitConvolutionDescriptor(miopenConvolutionDescriptor_t desc,
                                               miopenConvolutionMode_t mode, int pad_h, int pad_w,
                                               int stride_h, int stride_w, int dilation_h,
                                               int dilation_w);
miopenStatus_t miopenInitConvolutionNdDescriptor(miopenConvolutionDescriptor_t desc, int rank,
                                                 const int* padding, const int* stride,
                                                 const int* dilation, miopenConvolutionMode_t mode);
miopenStatus_t miopenSetConvolutionGroupCount(miopenConvolutionDescriptor_t desc, int groups);
miopenStatus_t miopenSetTransposeConvOutputPadding(miopenConvolutionDescriptor_t desc, int h,
                                                   int w);
miopenStatus_t miopenSetTransposeConvNdOutputPadding(miopenConvolutionDescriptor_t desc, int rank,
                                                     const int* padding);
miopenStatus_t miopenSetConvolutionAttribute(miopenConvolutionDescriptor_t desc,
                                             miopenConvolutionAttrib_t attribute, int value);
miopenStatus_t miopenSetConvolutionFindMode(miopenConvolutionDescriptor_t desc,
                                            miopenConvolutionFindMode_t mode);
miopenStatus_t miopenGetConvolutionDescriptor(miopenConvolutionDescriptor_t desc,
                                              miopenConvolutionMode_t* mode, int* pad_h, int* pad_w,
                                              int* stride_h, int* stride_w, int* dilation_h,
                                              int* dilation_w);
miopenStatus_t miopenGetConvolutionNdDescriptor(miopenConvolutionDescriptor_t desc, int room,
                                                int* rank, int* padding, int* stride, int* dilation,
                                                miopenConvolutionMode_t* mode);
miopenStatus_t miopenGetConvolutionSpatialDim(miopenConvolutionDescriptor_t desc, int* rank);
miopenStatus_t miopenGetConvolutionGroupCount(miopenConvolutionDescriptor_t desc, int* groups);
miopenStatus_t miopenGetConvolutionAttribute(miopenConvolutionDescriptor_t desc,
                                             miopenConvolutionAttrib_t attribute, int* value);
miopenStatus_t miopenGetConvolutionFindMode(miopenConvolutionDescriptor_t desc,
                                            miopenConvolutionFindMode_t* mode);
miopenStatus_t miopenGetConvolutionForwardOutputDim(miopenConvolutionDescriptor_t desc,
                                                    miopenTensorDescriptor_t x_desc,
                                                    miopenTensorDescriptor_t w_desc, int* n, int* c,
                                                    int* h, int* w);
miopenStatus_t miopenGetConvolutionNdForwardOutputDim(miopenConvolutionDescriptor_t desc,
                                                      miopenTensorDescriptor_t x_desc,
                                                      miopenTensorDescriptor_t w_desc, int* rank,
                                                      int* sizes);

miopenStatus_t miopenConvolutionForwardGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, size_t* bytes);
miopenStatus_t miopenFindConvolutionForwardAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t x_desc, const void* x,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t y_desc, void* y, int room, int* count, miopenConvAlgoPerf_t* results,
    void* workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionForward(miopenHandle_t handle, const void* alpha,
                                        miopenTensorDescriptor_t x_desc, const void* x,
                                        miopenTensorDescriptor_t w_desc, const void* w,
                                        miopenConvolutionDescriptor_t conv_desc,
                                        miopenConvFwdAlgorithm_t algorithm, const void* beta,
                                        miopenTensorDescriptor_t y_desc, void* y, void* workspace,
                                        size_t workspace_bytes);
miopenStatus_t miopenConvolutionForwardGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, size_t* count);
miopenStatus_t miopenConvolutionForwardGetSolution(miopenHandle_t handle,
                                                   miopenTensorDescriptor_t w_desc,
                                                   miopenTensorDescriptor_t x_desc,
                                                   miopenConvolutionDescriptor_t conv_desc,
                                                   miopenTensorDescriptor_t y_desc, size_t room,
                                                   size_t* count, miopenConvSolution_t* solutions);
miopenStatus_t miopenConvolutionForwardGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, uint64_t id,
    size_t* bytes);
miopenStatus_t miopenConvolutionForwardCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t y_desc, uint64_t id);
miopenStatus_t miopenConvolutionForwardImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t w_desc, const void* w,
    miopenTensorDescriptor_t x_desc, const void* x, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t y_desc, void* y, void* workspace, size_t workspace_bytes, uint64_t id);

miopenStatus_t miopenConvolutionBackwardDataGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, size_t* bytes);
miopenStatus_t miopenFindConvolutionBackwardDataAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dx_desc, void* dx, int room, int* count, miopenConvAlgoPerf_t* results,
    void* workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardData(miopenHandle_t handle, const void* alpha,
                                             miopenTensorDescriptor_t dy_desc, const void* dy,
                                             miopenTensorDescriptor_t w_desc, const void* w,
                                             miopenConvolutionDescriptor_t conv_desc,
                                             miopenConvBwdDataAlgorithm_t algorithm,
                                             const void* beta, miopenTensorDescriptor_t dx_desc,
                                             void* dx, void* workspace, size_t workspace_bytes);
miopenStatus_t miopenConvolutionBackwardDataGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, size_t* count);
miopenStatus_t miopenConvolutionBackwardDataGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, size_t room,
    size_t* count, miopenConvSolution_t* solutions);
miopenStatus_t miopenConvolutionBackwardDataGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, uint64_t id,
    size_t* bytes);
miopenStatus_t miopenConvolutionBackwardDataCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t w_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dx_desc, uint64_t id);
miopenStatus_t miopenConvolutionBackwardDataImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dx_desc, void* dx, void* workspace, size_t workspace_bytes,
    uint64_t id);

miopenStatus_t miopenConvolutionBackwardWeightsGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, size_t* bytes);
miopenStatus_t miopenFindConvolutionBackwardWeightsAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t x_desc, const void* x, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dw_desc, void* dw, int room, int* count, miopenConvAlgoPerf_t* results,
    void* workspace, size_t workspace_bytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardWeights(miopenHandle_t handle, const void* alpha,
                                                miopenTensorDescriptor_t dy_desc, const void* dy,
                                                miopenTensorDescriptor_t x_desc, const void* x,
                                                miopenConvolutionDescriptor_t conv_desc,
                                                miopenConvBwdWeightsAlgorithm_t algorithm,
                                                const void* beta, miopenTensorDescriptor_t dw_desc,
                                                void* dw, void* workspace, size_t workspace_bytes);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, size_t* count);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, size_t room,
    size_t* count, miopenConvSolution_t* solutions);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, uint64_t id,
    size_t* bytes);
miopenStatus_t miopenConvolutionBackwardWeightsCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, miopenTensorDescriptor_t x_desc,
    miopenConvolutionDescriptor_t conv_desc, miopenTensorDescriptor_t dw_desc, uint64_t id);
miopenStatus_t miopenConvolutionBackwardWeightsImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t x_desc, const void* x, miopenConvolutionDescriptor_t conv_desc,
    miopenTensorDescriptor_t dw_desc, void* dw, void* workspace, size_t workspace_bytes,
    uint64_t id);

/// y = alpha * (y + bias) + beta * y.
miopenStatus_t miopenConvolutionForwardBias(miopenHandle_t handle, const void* alpha,
                                            miopenTensorDescriptor_t bias_desc, const void* bias,
                                            const void* beta, miopenTensorDescriptor_t y_desc,
                                            void* y);
miopenStatus_t miopenConvolutionBackwardBias(miopenHandle_t handle, const void* alpha,
                                             miopenTensorDescriptor_t dy_desc, const void* dy,
                                             const void* beta, miopenTensorDescriptor_t db_desc,
                                             void* db);
/// y = activation(alpha1 * convolution + alpha2 * z + bias), for a ReLU or no activation.
miopenStatus_t miopenConvolutionBiasActivationForward(
    miopenHandle_t handle, const void* alpha1, miopenTensorDescriptor_t x_desc, const void* x,
    miopenTensorDescriptor_t w_desc, const void* w, miopenConvolutionDescriptor_t conv_desc,
    miopenConvFwdAlgorithm_t algorithm, void* workspace, size_t workspace_bytes, const void* alpha2,
    miopenTensorDescriptor_t z_desc, const void* z, miopenTensorDescriptor_t bias_desc,
    const void* bias, miopenActivationDescriptor_t activation_desc, miopenTensorDescriptor_t y_desc,
    void* y);

// Batch norm. Each _V2 describes the scale, the bias, the means and the variances apart.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenBNPerActivation = 0,
    miopenBNSpatial = 1,
} miopenBatchNormMode_t;

miopenStatus_t miopenDeriveBNTensorDescriptor(miopenTensorDescriptor_t derived,
                                              miopenTensorDescriptor_t x_desc,
                                              miopenBatchNormMode_t mode);
miopenStatus_t miopenBatchNormalizationForwardTraining(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t parameter_desc, void* scale, void* bias, double factor,
    void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse_std);
miopenStatus_t miopenBatchNormalizationForwardInference(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t parameter_desc, void* scale, void* bias, void* mean, void* variance,
    double epsilon);
miopenStatus_t miopenBatchNormalizationBackward(
    miopenHandle_t handle, miopenBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, miopenTensorDescriptor_t x_desc,
    const void* x, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t dx_desc, void* dx, miopenTensorDescriptor_t parameter_desc,
    const void* scale, void* dscale, void* dbias, double epsilon, const void* saved_mean,
    const void* saved_inverse_std);
miopenStatus_t miopenBatchNormalizationForwardTraining_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t scale_desc, miopenTensorDescriptor_t bias_desc,
    miopenTensorDescriptor_t mean_desc, miopenTensorDescriptor_t variance_desc, void* scale,
    void* bias, double factor, void* running_mean, void* running_variance, double epsilon,
    void* saved_mean, void* saved_inverse_std);
miopenStatus_t miopenBatchNormalizationForwardInference_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, void* alpha, void* beta,
    miopenTensorDescriptor_t x_desc, const void* x, miopenTensorDescriptor_t y_desc, void* y,
    miopenTensorDescriptor_t scale_desc, miopenTensorDescriptor_t bias_desc,
    miopenTensorDescriptor_t mean_desc, miopenTensorDescriptor_t variance_desc, void* scale,
    void* bias, void* mean, void* variance, double epsilon);
miopenStatus_t miopenBatchNormalizationBackward_V2(
    miopenHandle_t handle, miopenBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, miopenTensorDescriptor_t x_desc,
    const void* x, miopenTensorDescriptor_t dy_desc, const void* dy,
    miopenTensorDescriptor_t dx_desc, void* dx, miopenTensorDescriptor_t scale_desc,
    miopenTensorDescriptor_t bias_desc, miopenTensorDescriptor_t mean_desc,
    miopenTensorDescriptor_t variance_desc, const void* scale, void* dscale, void* dbias,
    double epsilon, const void* saved_mean, const void* saved_inverse_std);

// Activations.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenActivationPASTHRU = 0, miopenActivationLOGISTIC = 1,    miopenActivationTANH = 2,
    miopenActivationRELU = 3,    miopenActivationSOFTRELU = 4,    miopenActivationABS = 5,
    miopenActivationPOWER = 6,   miopenActivationCLIPPEDRELU = 7, miopenActivationLEAKYRELU = 8,
    miopenActivationELU = 9,     miopenActivationCLAMP = 10,
} miopenActivationMode_t;

miopenStatus_t miopenCreateActivationDescriptor(miopenActivationDescriptor_t* desc);
miopenStatus_t miopenDestroyActivationDescriptor(miopenActivationDescriptor_t desc);
miopenStatus_t miopenSetActivationDescriptor(miopenActivationDescriptor_t desc,
                                             miopenActivationMode_t mode, double alpha, double beta,
                                             double gamma);
miopenStatus_t miopenGetActivationDescriptor(miopenActivationDescriptor_t desc,
                                             miopenActivationMode_t* mode, double* alpha,
                                             double* beta, double* gamma);
miopenStatus_t miopenActivationForward(miopenHandle_t handle, miopenActivationDescriptor_t desc,
                                       const void* alpha, miopenTensorDescriptor_t x_desc,
                                       const void* x, const void* beta,
                                       miopenTensorDescriptor_t y_desc, void* y);
miopenStatus_t miopenActivationBackward(miopenHandle_t handle, miopenActivationDescriptor_t desc,
                                        const void* alpha, miopenTensorDescriptor_t y_desc,
                                        const void* y, miopenTensorDescriptor_t dy_desc,
                                        const void* dy, miopenTensorDescriptor_t x_desc,
                                        const void* x, const void* beta,
                                        miopenTensorDescriptor_t dx_desc, void* dx);

// Softmax. The plain forms are over the channels of each pixel.

typedef WARPSMITH_MIOPEN_ENUM{
    MIOPEN_SOFTMAX_FAST = 0,
    MIOPEN_SOFTMAX_ACCURATE = 1,
    MIOPEN_SOFTMAX_LOG = 2,
} miopenSoftmaxAlgorithm_t;

typedef WARPSMITH_MIOPEN_ENUM{
    MIOPEN_SOFTMAX_MODE_INSTANCE = 0,
    MIOPEN_SOFTMAX_MODE_CHANNEL = 1,
} miopenSoftmaxMode_t;

miopenStatus_t miopenSoftmaxForward(miopenHandle_t handle, const void* alpha,
                                    miopenTensorDescriptor_t x_desc, const void* x,
                                    const void* beta, miopenTensorDescriptor_t y_desc, void* y);
miopenStatus_t miopenSoftmaxBackward(miopenHandle_t handle, const void* alpha,
                                     miopenTensorDescriptor_t y_desc, const void* y,
                                     miopenTensorDescriptor_t dy_desc, const void* dy,
                                     const void* beta, miopenTensorDescriptor_t dx_desc, void* dx);
miopenStatus_t miopenSoftmaxForward_V2(miopenHandle_t handle, const void* alpha,
                                       miopenTensorDescriptor_t x_desc, const void* x,
                                       const void* beta, miopenTensorDescriptor_t y_desc, void* y,
                                       miopenSoftmaxAlgorithm_t algorithm,
                                       miopenSoftmaxMode_t mode);
miopenStatus_t miopenSoftmaxBackward_V2(miopenHandle_t handle, const void* alpha,
                                        miopenTensorDescriptor_t y_desc, const void* y,
                                        miopenTensorDescriptor_t dy_desc, const void* dy,
                                        const void* beta, miopenTensorDescriptor_t dx_desc,
                                        void* dx, miopenSoftmaxAlgorithm_t algorithm,
                                        miopenSoftmaxMode_t mode);

// Pooling. The backward pass finds each maximum from x, so there are no indices and no workspace.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenPoolingMax = 0,
    miopenPoolingAverage = 1,
    miopenPoolingAverageInclusive = 2,
} miopenPoolingMode_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenIndexUint8 = 0,
    miopenIndexUint16 = 1,
    miopenIndexUint32 = 2,
    miopenIndexUint64 = 3,
} miopenIndexType_t;

typedef WARPSMITH_MIOPEN_ENUM{
    miopenPoolingWorkspaceIndexMask = 0,
    miopenPoolingWorkspaceIndexImage = 1,
} miopenPoolingWorkspaceIndexMode_t;

miopenStatus_t miopenCreatePoolingDescriptor(miopenPoolingDescriptor_t* desc);
miopenStatus_t miopenDestroyPoolingDescriptor(miopenPoolingDescriptor_t desc);
miopenStatus_t miopenSet2dPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t mode, int window_h, int window_w,
                                            int pad_h, int pad_w, int stride_h, int stride_w);
miopenStatus_t miopenSetNdPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t mode, int rank, const int* window,
                                            const int* padding, const int* stride);
miopenStatus_t miopenSetPoolingIndexType(miopenPoolingDescriptor_t desc, miopenIndexType_t type);
miopenStatus_t miopenSetPoolingWorkSpaceIndexMode(miopenPoolingDescriptor_t desc,
                                                  miopenPoolingWorkspaceIndexMode_t mode);
miopenStatus_t miopenGet2dPoolingDescriptor(miopenPoolingDescriptor_t desc,
                                            miopenPoolingMode_t* mode, int* window_h, int* window_w,
                                            int* pad_h, int* pad_w, int* stride_h, int* stride_w);
miopenStatus_t miopenGetNdPoolingDescriptor(miopenPoolingDescriptor_t desc, int room,
                                            miopenPoolingMode_t* mode, int* rank, int* window,
                                            int* padding, int* stride);
miopenStatus_t miopenGetPoolingIndexType(miopenPoolingDescriptor_t desc, miopenIndexType_t* type);
miopenStatus_t miopenGetPoolingWorkSpaceIndexMode(miopenPoolingDescriptor_t desc,
                                                  miopenPoolingWorkspaceIndexMode_t* mode);
miopenStatus_t miopenGetPoolingForwardOutputDim(miopenPoolingDescriptor_t desc,
                                                miopenTensorDescriptor_t x_desc, int* n, int* c,
                                                int* h, int* w);
miopenStatus_t miopenGetPoolingNdForwardOutputDim(miopenPoolingDescriptor_t desc,
                                                  miopenTensorDescriptor_t x_desc, int rank,
                                                  int* sizes);
miopenStatus_t miopenPoolingGetWorkSpaceSize(miopenTensorDescriptor_t y_desc, size_t* bytes);
miopenStatus_t miopenPoolingGetWorkSpaceSizeV2(miopenPoolingDescriptor_t desc,
                                               miopenTensorDescriptor_t y_desc, size_t* bytes);
miopenStatus_t miopenPoolingForward(miopenHandle_t handle, miopenPoolingDescriptor_t desc,
                                    const void* alpha, miopenTensorDescriptor_t x_desc,
                                    const void* x, const void* beta,
                                    miopenTensorDescriptor_t y_desc, void* y, bool will_go_backward,
                                    void* workspace, size_t workspace_bytes);
miopenStatus_t miopenPoolingBackward(miopenHandle_t handle, miopenPoolingDescriptor_t desc,
                                     const void* alpha, miopenTensorDescriptor_t y_desc,
                                     const void* y, miopenTensorDescriptor_t dy_desc,
                                     const void* dy, miopenTensorDescriptor_t x_desc, const void* x,
                                     const void* beta, miopenTensorDescriptor_t dx_desc, void* dx,
                                     void* workspace);

// Local response normalisation, which needs no workspace either.

typedef WARPSMITH_MIOPEN_ENUM{
    miopenLRNWithinChannel = 0,
    miopenLRNCrossChannel = 1,
} miopenLRNMode_t;

miopenStatus_t miopenCreateLRNDescriptor(miopenLRNDescriptor_t* desc);
miopenStatus_t miopenDestroyLRNDescriptor(miopenLRNDescriptor_t desc);
miopenStatus_t miopenSetLRNDescriptor(miopenLRNDescriptor_t desc, miopenLRNMode_t mode,
                                      unsigned size, double alpha, double beta, double k);
miopenStatus_t miopenGetLRNDescriptor(miopenLRNDescriptor_t desc, miopenLRNMode_t* mode,
                                      unsigned* size, double* alpha, double* beta, double* k);
miopenStatus_t miopenLRNGetWorkSpaceSize(miopenTensorDescriptor_t y_desc, size_t* bytes);
miopenStatus_t miopenLRNForward(miopenHandle_t handle, miopenLRNDescriptor_t desc,
                                const void* alpha, miopenTensorDescriptor_t x_desc, const void* x,
                                const void* beta, miopenTensorDescriptor_t y_desc, void* y,
                                bool will_go_backward, void* workspace);
miopenStatus_t miopenLRNBackward(miopenHandle_t handle, miopenLRNDescriptor_t desc,
                                 const void* alpha, miopenTensorDescriptor_t y_desc, const void* y,
                                 miopenTensorDescriptor_t dy_desc, const void* dy,
                                 miopenTensorDescriptor_t x_desc, const void* x, const void* beta,
                                 miopenTensorDescriptor_t dx_desc, void* dx, const void* workspace);

#undef WARPSMITH_MIOPEN_ENUM
#ifdef __cplusplus
}
#endif

// NOLINTEND
#endif
