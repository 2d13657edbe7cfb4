// Compiles only if the stand-in's declarations agree with the toolkit's, and then checks the
// fields of cudaDeviceProp. It is plain C++. The test writes the two files that it includes.
#define CUDART_EXPORT inline
#define PER_THREAD_TWIN(name, suffix)
#include "export_sources.inc"
// NVIDIA's header comes last, since its macros rename functions.
#include <cuda_runtime_api.h>

#include <type_traits>

#include "cases.hpp"

namespace ours = warpsmith::cudart;

template <class T>
concept Complete = requires { sizeof(T); };

// We leave out the reserved fields at the end of these.
template <class T>
constexpr bool kIsPrefix =
    std::is_same_v<T, ours::FunctionAttributes> || std::is_same_v<T, ours::PointerAttributes> ||
    std::is_same_v<T, ours::Resource> || std::is_same_v<T, ours::ResourceView>;

template <class A, class B>
constexpr bool is_passed_alike() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) {
    return std::is_void_v<A> && std::is_void_v<B>;
  } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    using X = std::remove_cv_t<std::remove_pointer_t<A>>;
    using Y = std::remove_pointer_t<B>;
    if constexpr (Complete<X> && Complete<Y>) {
      return kIsPrefix<X> ? sizeof(X) <= sizeof(Y) : is_passed_alike<X, Y>();
    }
    return true;
  } else {
    return sizeof(A) == sizeof(B) && std::is_floating_point_v<A> == std::is_floating_point_v<B> &&
           std::is_class_v<A> == std::is_class_v<B>;
  }
}

template <class R, class... A, class S, class... B>
constexpr bool is_called_alike(R (*)(A...), S (*)(B...)) {
  return is_passed_alike<R, S>() && (is_passed_alike<A, B>() && ...);
}

#include "export_checks.inc"

#define SAME(ours_value, theirs) static_assert((int)ours::ours_value == (int)(theirs))
#define FIELD(Ours, field, Theirs, theirs) \
  static_assert(offsetof(ours::Ours, field) == offsetof(Theirs, theirs))

#if CUDART_VERSION >= 13000
#define STATUS(name, value, text) SAME(Status::k##name, cudaError##name);
#include "compat/runtime/status.def"
#endif
#define ATTRIBUTE(name, number, value) static_assert(cudaDevAttr##name == (number));
#include "compat/cuda/device_attributes.def"

SAME(kStreamNonBlocking, cudaStreamNonBlocking);
SAME(kEventDisableTiming, cudaEventDisableTiming);
SAME(kEventExternal, cudaEventRecordExternal);
SAME(kEventExternal, cudaEventWaitExternal);
SAME(CopyKind::kDeviceToHost, cudaMemcpyDeviceToHost);
SAME(CopyKind::kDefault, cudaMemcpyDefault);
SAME(MemoryType::kManaged, cudaMemoryTypeManaged);
SAME(CaptureMode::kRelaxed, cudaStreamCaptureModeRelaxed);
SAME(CaptureStatus::kInvalidated, cudaStreamCaptureStatusInvalidated);
SAME(NodeType::kGraph, cudaGraphNodeTypeGraph);
SAME(NodeType::kEventRecord, cudaGraphNodeTypeEventRecord);
SAME(NodeType::kMemFree, cudaGraphNodeTypeMemFree);
SAME(FunctionAttribute::kClusterSchedulingPolicyPreference,
     cudaFuncAttributeClusterSchedulingPolicyPreference);
SAME(LaunchAttributeId::kCooperative, cudaLaunchAttributeCooperative);
SAME(LaunchAttributeId::kClusterDimension, cudaLaunchAttributeClusterDimension);
SAME(LaunchAttributeId::kPriority, cudaLaunchAttributePriority);
SAME(LaunchAttributeId::kLaunchCompletionEvent, cudaLaunchAttributeLaunchCompletionEvent);
SAME(UpdateResult::kNodeTypeChanged, cudaGraphExecUpdateErrorNodeTypeChanged);
SAME(kReleaseThreshold, cudaMemPoolAttrReleaseThreshold);
SAME(kUsedPeak, cudaMemPoolAttrUsedMemHigh);

static_assert(sizeof(ours::LaunchAttribute) == sizeof(cudaLaunchAttribute));
static_assert(sizeof(cudaDeviceProp) == (CUDART_VERSION >= 13000 ? 1008 : 1032));
FIELD(LaunchAttribute, value, cudaLaunchAttribute, val);
FIELD(LaunchConfig, stream, cudaLaunchConfig_t, stream);
FIELD(LaunchConfig, attribute_count, cudaLaunchConfig_t, numAttrs);
FIELD(FunctionAttributes, ptx_version, cudaFuncAttributes, ptxVersion);
FIELD(FunctionAttributes, max_dynamic_shared_bytes, cudaFuncAttributes, maxDynamicSharedSizeBytes);
FIELD(FunctionAttributes, large_clusters_allowed, cudaFuncAttributes,
      nonPortableClusterSizeAllowed);
FIELD(PointerAttributes, host_pointer, cudaPointerAttributes, hostPointer);
FIELD(CopyParameters, from.memory.height, cudaMemcpy3DParms, srcPtr.ysize);
FIELD(CopyParameters, to.position.z, cudaMemcpy3DParms, dstPos.z);
FIELD(CopyParameters, kind, cudaMemcpy3DParms, kind);
FIELD(FillParameters, element_bytes, cudaMemsetParams, elementSize);
FIELD(FillParameters, height, cudaMemsetParams, height);
FIELD(KernelParameters, arguments, cudaKernelNodeParams, kernelParams);
FIELD(AllocationParameters, bytes, cudaMemAllocNodeParams, bytesize);
FIELD(InstantiateParameters, result, cudaGraphInstantiateParams, result_out);
FIELD(Resource, format, cudaResourceDesc, res.pitch2D.desc);
FIELD(Resource, width, cudaResourceDesc, res.linear.sizeInBytes);
FIELD(Resource, pitch, cudaResourceDesc, res.pitch2D.pitchInBytes);
FIELD(Sampling, border, cudaTextureDesc, borderColor);
FIELD(Sampling, is_seamless, cudaTextureDesc, seamlessCubemap);
FIELD(ResourceView, last_layer, cudaResourceViewDesc, lastLayer);
FIELD(NodeParameters, copy.parameters, cudaGraphNodeParams, memcpy.copyParams);
FIELD(NodeParameters, conditional.bodies, cudaGraphNodeParams, conditional.phGraph_out);
FIELD(UpdateInfo, error_node, cudaGraphExecUpdateResultInfo, errorNode);

CASE(properties) {
  cudaDeviceProp p;
  OK(cudaGetDeviceProperties(&p, 0));
  const auto attribute = [](cudaDeviceAttr which) {
    int value = 0;
    OK(cudaDeviceGetAttribute(&value, which, 0));
    EXPECT(value != 0, true);
    return value;
  };
#define PROPERTY(field, name) EXPECT(p.field, attribute(cudaDevAttr##name))
  EXPECT(p.totalGlobalMem, 85017493504);
  PROPERTY(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  PROPERTY(warpSize, WarpSize);
  PROPERTY(maxThreadsDim[2], MaxBlockDimZ);
  PROPERTY(totalConstMem, TotalConstantMemory);
  PROPERTY(major, ComputeCapabilityMajor);
  PROPERTY(texturePitchAlignment, TexturePitchAlignment);
  PROPERTY(multiProcessorCount, MultiProcessorCount);
  PROPERTY(canMapHostMemory, CanMapHostMemory);
  PROPERTY(surfaceAlignment, SurfaceAlignment);
  PROPERTY(asyncEngineCount, AsyncEngineCount);
  PROPERTY(l2CacheSize, L2CacheSize);
  PROPERTY(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  PROPERTY(managedMemory, ManagedMemory);
  PROPERTY(concurrentManagedAccess, ConcurrentManagedAccess);
  PROPERTY(cooperativeLaunch, CooperativeLaunch);
  PROPERTY(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  PROPERTY(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
  PROPERTY(hostRegisterSupported, HostRegisterSupported);
  PROPERTY(memoryPoolsSupported, MemoryPoolsSupported);
  PROPERTY(clusterLaunch, ClusterLaunch);
#if CUDART_VERSION < 13000
  PROPERTY(clockRate, ClockRate);
  PROPERTY(memoryClockRate, MemoryClockRate);
#endif
}

int main(int argc, char** argv) { return run_cases(argc, argv); }
