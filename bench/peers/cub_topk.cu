// cub::DeviceTopK, for one row. docs/performance.md gives the command that compiles this.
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
