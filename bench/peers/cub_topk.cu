// cub::DeviceTopK, for one row. With $CCCL the include/cccl of the nvidia-cuda-cccl wheel:
//   nvcc -std=c++20 -O3 -gencode=arch=compute_90a,code=sm_90a --expt-relaxed-constexpr -shared
//        -Xcompiler -fPIC -I $CCCL cub_topk.cu -o cub.so
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cub/device/device_topk.cuh>
#include <cuda/iterator>

#include "peer.hpp"

template <class T>
cudaError_t cub_single(const PeerCall<T>& call) {
  namespace execution = cuda::execution;
  if (call.rows != 1) return cudaErrorNotSupported;
  const cuda::std::execution::env settings{
      cuda::stream_ref{call.stream}, execution::require(execution::determinism::not_guaranteed,
                                                        execution::output_ordering::unsorted)};
  return cub::DeviceTopK::MaxPairs(call.workspace, *call.workspace_bytes, call.x, call.values,
                                   cuda::counting_iterator<std::int32_t>(0), call.indices,
                                   static_cast<std::int32_t>(call.n),
                                   static_cast<std::int32_t>(call.k), settings);
}
EXPORT_PEER(cub_single)
