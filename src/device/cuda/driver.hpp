// The part of CUDA's driver API that we call, declared here so that building needs no toolkit.
// tests/cuda checks these declarations against cuda.h where there is one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace warpsmith::cuda {

using Result = int;
using Handle = void*;  // A context, module, function, stream, event or graph.
using Address = void*;

inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kStubLibrary = 34;
inline constexpr Result kNoDevice = 100;

enum DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kClockKilohertz = 13,
  kSmCount = 16,
  kMemoryClockKilohertz = 36,
  kMemoryBusBits = 37,
  kL2Bytes = 38,
  kMaxThreadsPerSm = 39,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kSharedBytesPerSm = 81,
  kSharedBytesPerBlock = 97,
};
enum FunctionAttribute : int {
  kFunctionMaxThreads = 0,
  kStaticSharedBytes = 1,
  kMaxDynamicSharedBytes = 8,
  kLargeClustersAllowed = 14,
};
enum PointerAttribute : int { kRangeStart = 11, kRangeBytes = 12 };
enum LaunchAttributeId : int { kCooperative = 2, kClusterShape = 4, kStartsEarly = 6 };
enum MapElement : int {
  kMapUint8 = 0,
  kMapInt64 = 5,
  kMapFp16 = 6,
  kMapFp32 = 7,
  kMapBf16 = 9,
  kMapTf32 = 11,
};
inline constexpr unsigned char kProgrammaticPort = 1;
inline constexpr unsigned char kProgrammaticEdge = 1;
inline constexpr int kRelaxedCapture = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr std::uintptr_t kPerThreadStream = 2;
inline constexpr std::size_t kMaxParameterBytes = 32764;

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNodeParams {
  Handle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  Handle kernel;
  Handle context;
};

struct EdgeData {
  unsigned char from_port;
  unsigned char to_port;
  unsigned char type;
  unsigned char reserved[5];
};

// Each exported name, with its parameters.
#define WARPSMITH_CUDA_FUNCTIONS(F)                                                                \
  F(cuInit, unsigned)                                                                              \
  F(cuDriverGetVersion, int*)                                                                      \
  F(cuGetErrorString, Result, const char**)                                                        \
  F(cuDeviceGetCount, int*)                                                                        \
  F(cuDeviceGet, int*, int)                                                                        \
  F(cuDeviceGetName, char*, int, int)                                                              \
  F(cuDeviceGetAttribute, int*, DeviceAttribute, int)                                              \
  F(cuDeviceTotalMem_v2, std::size_t*, int)                                                        \
  F(cuDevicePrimaryCtxRetain, Handle*, int)                                                        \
  F(cuCtxGetId, Handle, unsigned long long*)                                                       \
  F(cuCtxGetCurrent, Handle*)                                                                      \
  F(cuCtxPushCurrent_v2, Handle)                                                                   \
  F(cuCtxPopCurrent_v2, Handle*)                                                                   \
  F(cuMemAlloc_v2, Address*, std::size_t)                                                          \
  F(cuMemFree_v2, Address)                                                                         \
  F(cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                   \
  F(cuMemcpyHtoD_v2, Address, const void*, std::size_t)                                            \
  F(cuMemcpyDtoH_v2, void*, const void*, std::size_t)                                              \
  F(cuMemcpyDtoDAsync_v2, Address, const void*, std::size_t, Handle)                               \
  F(cuMemsetD8Async, Address, unsigned char, std::size_t, Handle)                                  \
  F(cuPointerGetAttribute, void*, PointerAttribute, const void*)                                   \
  F(cuModuleLoadData, Handle*, const void*)                                                        \
  F(cuModuleGetFunction, Handle*, Handle, const char*)                                             \
  F(cuFuncGetAttribute, int*, FunctionAttribute, Handle)                                           \
  F(cuFuncSetAttribute, Handle, FunctionAttribute, int)                                            \
  F(cuOccupancyMaxActiveClusters, int*, Handle, const LaunchConfig*)                               \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, std::size_t)                   \
  F(cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**)                                 \
  F(cuStreamCreate, Handle*, unsigned)                                                             \
  F(cuStreamDestroy_v2, Handle)                                                                    \
  F(cuStreamSynchronize, Handle)                                                                   \
  F(cuStreamIsCapturing, Handle, int*)                                                             \
  F(cuThreadExchangeStreamCaptureMode, int*)                                                       \
  F(cuEventCreate, Handle*, unsigned)                                                              \
  F(cuEventDestroy_v2, Handle)                                                                     \
  F(cuEventRecord, Handle, Handle)                                                                 \
  F(cuEventElapsedTime, float*, Handle, Handle)                                                    \
  F(cuGraphCreate, Handle*, unsigned)                                                              \
  F(cuGraphAddKernelNode_v2, Handle*, Handle, const Handle*, std::size_t, const KernelNodeParams*) \
  F(cuGraphKernelNodeSetAttribute, Handle, LaunchAttributeId, const void*)                         \
  F(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long)                              \
  F(cuGraphUpload, Handle, Handle)                                                                 \
  F(cuGraphLaunch, Handle, Handle)                                                                 \
  F(cuGraphExecKernelNodeSetParams_v2, Handle, Handle, const KernelNodeParams*)                    \
  F(cuGraphExecDestroy, Handle)                                                                    \
  F(cuGraphDestroy, Handle)                                                                        \
  F(cuTensorMapEncodeTiled, void*, MapElement, std::uint32_t, const void*, const std::uint64_t*,   \
    const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int, int, int, int)          \
  F(cuTensorMapEncodeIm2col, void*, MapElement, std::uint32_t, const void*, const std::uint64_t*,  \
    const std::uint64_t*, const int*, const int*, std::uint32_t, std::uint32_t,                    \
    const std::uint32_t*, int, int, int, int)

// These are null in a driver from before CUDA 12.3.
#define WARPSMITH_NEWER_CUDA_FUNCTIONS(F) \
  F(cuGraphAddDependencies_v2, Handle, const Handle*, const Handle*, const EdgeData*, std::size_t)

struct Driver {
  std::string absence;     // Why there is no GPU; if not empty, nothing below may be used.
  bool is_broken = false;  // There is a driver, and probably a GPU, but it would not start.
  int version = 0;         // 13000 for CUDA 13.0.
  int device_count = 0;
  const char* family = "CUDA";  // For messages. HIP's mirror of this API fills the same table.

#define WARPSMITH_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  WARPSMITH_CUDA_FUNCTIONS(WARPSMITH_DECLARE)
  WARPSMITH_NEWER_CUDA_FUNCTIONS(WARPSMITH_DECLARE)
#undef WARPSMITH_DECLARE

  std::string error_text(Result result) const;
  // Throws kCheckFailed for a fault, else kUnavailable. `action` completes "cannot ...".
  [[noreturn]] void fail(Result result, std::string_view action) const;
  void check(Result result, std::string_view action) const {
    if (result != 0) fail(result, action);
  }
};

// Opened and started on first use.
const Driver& driver();

// A kernel's fault, after which every call in the context fails in the same way.
bool is_fault(Result result);
inline void check(Result result, std::string_view action) { driver().check(result, action); }

}  // namespace warpsmith::cuda
