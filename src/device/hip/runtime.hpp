// HIP's module API in the shape of CUDA's driver API, which it mirrors, so that one device class
// serves both. tests/hip checks these declarations against HIP's header where there is one.
#pragma once

#include <string>

#include "device/cuda/driver.hpp"

namespace warpsmith::hip {

using cuda::Handle;
using cuda::Result;

enum DeviceAttribute : int {
  kClockKilohertz = 5,
  kL2Bytes = 19,
  kMaxThreadsPerBlock = 56,
  kMaxThreadsPerSm = 57,
  kMemoryBusBits = 59,
  kMemoryClockKilohertz = 60,
  kSmCount = 63,
  kSharedBytesPerBlock = 74,
};
inline constexpr Result kInvalidConfiguration = 9;
inline constexpr Result kInvalidDevice = 101;

// Each of CUDA's calls with HIP's that has the same parameters.
#define WARPSMITH_HIP_MIRRORS(F)                                           \
  F(cuInit, hipInit)                                                       \
  F(cuDriverGetVersion, hipRuntimeGetVersion)                              \
  F(cuDeviceGetCount, hipGetDeviceCount)                                   \
  F(cuDeviceGet, hipDeviceGet)                                             \
  F(cuDeviceGetName, hipDeviceGetName)                                     \
  F(cuDeviceTotalMem_v2, hipDeviceTotalMem)                                \
  F(cuMemFree_v2, hipFree)                                                 \
  F(cuMemGetInfo_v2, hipMemGetInfo)                                        \
  F(cuMemcpyHtoD_v2, hipMemcpyHtoD)                                        \
  F(cuMemcpyDtoH_v2, hipMemcpyDtoH)                                        \
  F(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)                              \
  F(cuMemsetD8Async, hipMemsetD8Async)                                     \
  F(cuModuleLoadData, hipModuleLoadData)                                   \
  F(cuModuleGetFunction, hipModuleGetFunction)                             \
  F(cuStreamCreate, hipStreamCreateWithFlags)                              \
  F(cuStreamDestroy_v2, hipStreamDestroy)                                  \
  F(cuStreamSynchronize, hipStreamSynchronize)                             \
  F(cuStreamIsCapturing, hipStreamIsCapturing)                             \
  F(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode) \
  F(cuEventCreate, hipEventCreateWithFlags)                                \
  F(cuEventDestroy_v2, hipEventDestroy)                                    \
  F(cuEventRecord, hipEventRecord)                                         \
  F(cuEventElapsedTime, hipEventElapsedTime)

// The calls that differ, each with its result and its parameters.
#define WARPSMITH_HIP_FUNCTIONS(F)                                                           \
  F(hipGetErrorString, const char*, Result)                                                  \
  F(hipGetLastError, Result)                                                                 \
  F(hipMalloc, Result, void**, std::size_t)                                                  \
  F(hipGetDevice, Result, int*)                                                              \
  F(hipSetDevice, Result, int)                                                               \
  F(hipDeviceGetAttribute, Result, int*, DeviceAttribute, int)                               \
  F(hipGetDeviceProperties, Result, void*, int)                                              \
  F(hipMemGetAddressRange, Result, void**, std::size_t*, const void*)                        \
  F(hipModuleLaunchKernel, Result, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, Handle, void**, void**)

struct Runtime : cuda::Driver {
#define WARPSMITH_DECLARE(name, Returned, ...) Returned (*name)(__VA_ARGS__) = nullptr;
  WARPSMITH_HIP_FUNCTIONS(WARPSMITH_DECLARE)
#undef WARPSMITH_DECLARE
};

// Opened and started on first use. It has no tensor maps, graphs or function attributes.
const Runtime& driver();

// One of ROCm's libraries, such as "amdhip64": the copy that the process has already, else one
// under ROCM_PATH, on the library path or under /opt/rocm. Null if there is none.
void* open_rocm_library(const std::string& name);

}  // namespace warpsmith::hip
