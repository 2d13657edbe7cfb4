// The two back ends between which flashinfer.top_k chooses on Hopper: its own radix kernels, and
// the cub::DeviceBatchedTopK that it ships. It compiles as cub_topk.cu does, but with these folders
// of the flashinfer-python wheel's flashinfer/data: include, cccl/cub, cccl/libcudacxx/include and
// cccl/thrust.
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cub/device/device_batched_topk.cuh>
#include <cuda/argument>
#include <cuda/iterator>
#include <flashinfer/math.cuh>
#include <flashinfer/topk.cuh>

#include "peer.hpp"

template <class T>
cudaError_t flashinfer_radix(const PeerCall<T>& call) {
  using namespace flashinfer::sampling;
  if (call.rows == 1) return cudaErrorNotSupported;
  *call.workspace_bytes = 1 << 20;
  if (call.workspace == nullptr) return cudaSuccess;
  return TopKDispatch<T, std::int32_t>(call.x, call.indices, call.values, call.rows, call.k, call.n,
                                       static_cast<RadixRowState*>(call.workspace), false, false,
                                       TopKTieBreak::None, call.stream);
}
EXPORT_PEER(flashinfer_radix)

template <class T>
auto rows_of(T* first, std::int64_t length) {
  return cuda::make_strided_iterator(cuda::make_counting_iterator(first), length);
}

// CUB picks its kernel by this bound on the rows' length.
template <std::int64_t kLongest, class T>
cudaError_t batched_up_to(const PeerCall<T>& call) {
  namespace execution = cuda::execution;
  const auto bounded = [](std::int64_t size) {
    return cuda::args::immediate{size, cuda::args::bounds<std::int64_t{1}, kLongest>()};
  };
  const cuda::std::execution::env settings{
      cuda::stream_ref{call.stream},
      execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                         execution::output_ordering::unsorted)};
  return cub::DeviceBatchedTopK::MaxPairs(
      call.workspace, *call.workspace_bytes, rows_of(call.x, call.n), rows_of(call.values, call.k),
      cuda::make_constant_iterator(cuda::counting_iterator<std::int32_t>(0)),
      rows_of(call.indices, call.k), bounded(call.n), bounded(call.k),
      cuda::args::immediate{call.rows}, settings);
}

template <class T>
cudaError_t flashinfer_cub(const PeerCall<T>& call) {
  if (call.n > 1 << 21) return cudaErrorNotSupported;
  return call.n <= 8192 ? batched_up_to<8192>(call) : batched_up_to<1 << 21>(call);
}
EXPORT_PEER(flashinfer_cub)
