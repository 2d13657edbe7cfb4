// Our declarations of the driver API against the toolkit's, where there is one. This file has
// passed if it compiles.
#if __has_include(<cuda.h>)

#include <cuda.h>

#include <cstddef>

#include "device/cuda/driver.hpp"
#include "support/declarations.hpp"

namespace warpsmith::cuda {
namespace {

using testing::is_alike;

#define CHECK(name, ...) \
  static_assert(is_alike(static_cast<Result (*)(__VA_ARGS__)>(nullptr), &::name));
WARPSMITH_CUDA_FUNCTIONS(CHECK)
#if CUDA_VERSION >= 12030
WARPSMITH_NEWER_CUDA_FUNCTIONS(CHECK)
#endif

SAME(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
SAME(kStubLibrary, CUDA_ERROR_STUB_LIBRARY);
SAME(kNoDevice, CUDA_ERROR_NO_DEVICE);
SAME(kMaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(kClockKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
SAME(kSmCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(kMemoryClockKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME(kMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME(kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(kMaxThreadsPerSm, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
SAME(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(kSharedBytesPerSm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
SAME(kSharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME(kFunctionMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
SAME(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(kLargeClustersAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
SAME(kRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
SAME(kRangeBytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
SAME(kClusterShape, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME(kStartsEarly, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(kMapUint8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(kMapInt64, CU_TENSOR_MAP_DATA_TYPE_INT64);
SAME(kMapFp16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
SAME(kMapFp32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
SAME(kMapBf16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
SAME(kMapTf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
SAME(kProgrammaticPort, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
SAME(kProgrammaticEdge, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
SAME(sizeof(EdgeData), sizeof(CUgraphEdgeData));
SAME(offsetof(EdgeData, type), offsetof(CUgraphEdgeData, type));
SAME(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(kNonBlockingStream, CU_STREAM_NON_BLOCKING);
SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
SAME(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
SAME(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
SAME(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
SAME(sizeof(KernelNodeParams), sizeof(CUDA_KERNEL_NODE_PARAMS));
SAME(offsetof(KernelNodeParams, block), offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
SAME(offsetof(KernelNodeParams, shared_bytes), offsetof(CUDA_KERNEL_NODE_PARAMS, sharedMemBytes));
SAME(offsetof(KernelNodeParams, arguments), offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));

}  // namespace
}  // namespace warpsmith::cuda

#endif
