// Mistakes that the simulator must report. These cases run only when they are named.
#include "blas.hpp"

namespace {

const Ints kShape{2, 3, 5, 7};

int add(cudnnHandle_t handle, const Tensor& like, const void* from, void* to) {
  return cudnnAddTensor(handle, &kAlpha, like.desc, from, &kBeta, like.desc, to);  // add
}

CASE(faulty_size) {
  const Cudnn handle;
  const Tensor x(kShape, 1);
  const Buffer small(kFloat, x.count - 1, 2);
  show("call", add(handle, x, x, small), {small});
  show("next call", add(handle, x, x, x), {x});
}

CASE(faulty_host_tensor) {
  const Cudnn handle;
  const Tensor y(kShape, 1);
  const Floats host(y.count);
  show("call", add(handle, y, host.data(), y), {y});
}

CASE(faulty_freed_tensor) {
  const Cudnn handle;
  const Tensor y(kShape, 1);
  const void* freed = Buffer(kFloat, y.count, 2);
  show("call", add(handle, y, freed, y), {y});
}

CASE(faulty_unwritten_result) {
  const Cudnn handle;
  const Tensor x(kShape, 1);
  void* y = nullptr;
  cudaMalloc(&y, x.count * sizeof(float));
  show("call", add(handle, x, x, y));
  cudaFree(y);
}

// cuBLAS reads what cuDNN writes on another stream.
void share_between_streams(bool waits) {
  const Cudnn cudnn;
  const Cublas cublas;
  const Tensor x(kShape, 1), y(kShape, 2), z(kShape, 3);
  cudaStream_t first = nullptr, second = nullptr;
  cudaEvent_t done = nullptr;
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&done);
  cudnnSetStream(cudnn, first), cublasSetStream(cublas, second);
  add(cudnn, x, x, y);
  cudaEventRecord(done, first);
  if (waits) cudaStreamWaitEvent(second, done);
  show("call", cublasSaxpy(cublas, 8, &kOne, y.as(), 1, z.as(), 1), {z});
}
CASE(faulty_streams) { share_between_streams(false); }
CASE(faulty_streams_repaired) { share_between_streams(true); }

CASE(faulty_host_array) {
  const Cublas handle;
  const Buffer a(kFloat, 4, 1), c(kFloat, 4, 2);
  float *as[] = {a.as()}, *cs[] = {c.as()};
  show("call", cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &kOne, as, 2, as, 2,
                                  &kOne, cs, 2, 1));
}

CASE(faulty_workspace) {
  const Cudnn handle;
  const Tensor x({1, 1, 2, 2}, 1), y({1, 1, 2, 2}, 2);
  cudnnFilterDescriptor_t filter = nullptr;
  cudnnConvolutionDescriptor_t settings = nullptr;
  cudnnCreateFilterDescriptor(&filter), cudnnCreateConvolutionDescriptor(&settings);
  cudnnSetFilter4dDescriptor(filter, kFloat, kNchw, 1, 1, 1, 1);
  cudnnSetConvolution2dDescriptor(settings, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, kFloat);
  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
  std::size_t bytes = 0;
  cudnnGetConvolutionForwardWorkspaceSize(handle, x.desc, filter, settings, y.desc, algorithm,
                                          &bytes);
  void* too_small = nullptr;
  cudaMalloc(&too_small, bytes - 1);
  for (void* workspace : {too_small, static_cast<void*>(nullptr)}) {
    cudnnConvolutionForward(handle, &kOne, x.desc, x, filter, x, settings, algorithm, workspace,
                            bytes, &kZero, y.desc, y);
  }
}

CASE(faulty_unimplemented) {
  const Cublas handle;
  double norm = 0;
  cublasDznrm2(handle, 0, nullptr, 1, &norm);
}

CASE(faulty_arguments) {
  const Cudnn handle;
  const Tensor x(kShape, 1);
  show("alpha on the device", cudnnScaleTensor(handle, x.desc, x, x));
  cudnnTensorDescriptor_t gone = nullptr;
  cudnnCreateTensorDescriptor(&gone);
  cudnnDestroyTensorDescriptor(gone);
  const TensorDescriptor newer;
  show("destroyed descriptor", cudnnScaleTensor(handle, gone, x, &kOne));
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream), cudaStreamDestroy(stream);
  cudnnSetStream(handle, stream);
  show("destroyed stream", add(handle, x, x, x));
  std::size_t bytes = 0;
  show("dropout", cudnnDropoutGetStatesSize(handle, &bytes));
}

}  // namespace
