#include "compat/cuda/properties.hpp"

#include <cmath>
#include <cstring>
#include <string_view>

#include "compat/cuda/abi.hpp"
#include "compat/runtime/arrays.hpp"
#include "compat/runtime/call.hpp"
#include "core/math.hpp"
#include "sim/machine.hpp"
#include "sim/machines/description.hpp"

namespace warpsmith::cudart {
namespace {

enum Attribute : int {
#define ATTRIBUTE(name, number, value) k##name = (number),
#include "compat/cuda/device_attributes.def"
#undef ATTRIBUTE
  kLastAttribute = 147,
};

// Writes the fields of a cudaDeviceProp in order, each aligned to its size.
class PropertyWriter {
 public:
  PropertyWriter(void* properties, int major_version)
      : bytes_(static_cast<char*>(properties)), is_12_(major_version == 12) {
    std::memset(properties, 0, is_12_ ? 1032 : 1008);
  }

  void text(std::string_view value, int bytes) {
    value.copy(bytes_ + offset_, bytes - 1);
    offset_ += bytes;
  }
  void size(std::int64_t value) { put(value); }
  void sizes(std::initializer_list<Attribute> attributes) {
    for (const Attribute attribute : attributes) put(device_attribute(attribute));
  }
  void ints(std::initializer_list<Attribute> attributes) {
    for (const Attribute attribute : attributes) put(static_cast<int>(device_attribute(attribute)));
  }
  void int_in_12(Attribute attribute) {
    if (is_12_) ints({attribute});
  }
  void zeros(int count) { offset_ += count * 4; }

 private:
  template <class T>
  void put(T value) {
    offset_ = round_up(offset_, sizeof value);
    std::memcpy(bytes_ + offset_, &value, sizeof value);
    offset_ += sizeof value;
  }

  char* bytes_;
  bool is_12_;
  std::int64_t offset_ = 0;
};

}  // namespace

std::int64_t device_attribute(int attribute) {
  require(attribute > 0 && attribute <= kLastAttribute);
  const sim::GpuModel gpu = sim::machine().gpu();
  const sim::timing::Hardware& hardware = gpu.description->hardware;
  const bool is_hopper = gpu.compute_capability >= 90;
#define ATTRIBUTE(name, number, value) \
  if (attribute == (number)) return (value);
#include "compat/cuda/device_attributes.def"  // NOLINT(readability-duplicate-include)
#undef ATTRIBUTE
  return 0;
}

void write_device_properties(void* properties, int major_version) {
  const sim::GpuModel gpu = sim::machine().gpu();
  PropertyWriter out(properties, major_version);
  out.text(gpu.name, 256);
  out.text(kDeviceUuid, sizeof kDeviceUuid);
  out.zeros(3);  // Windows's LUID.
  out.size(gpu.memory_bytes);
  out.sizes({kMaxSharedMemoryPerBlock});
  out.ints({kMaxRegistersPerBlock, kWarpSize});
  out.sizes({kMaxPitch});
  out.ints({kMaxThreadsPerBlock, kMaxBlockDimX, kMaxBlockDimY, kMaxBlockDimZ, kMaxGridDimX,
            kMaxGridDimY, kMaxGridDimZ});
  out.int_in_12(kClockRate);
  out.sizes({kTotalConstantMemory});
  out.ints({kComputeCapabilityMajor, kComputeCapabilityMinor});
  out.sizes({kTextureAlignment, kTexturePitchAlignment});
  out.int_in_12(kGpuOverlap);
  out.ints({kMultiProcessorCount});
  out.int_in_12(kKernelExecTimeout);
  out.ints({kIntegrated, kCanMapHostMemory});
  out.int_in_12(kComputeMode);
  out.ints({kMaxTexture1DWidth, kMaxTexture1DMipmappedWidth});
  out.int_in_12(kMaxTexture1DLinearWidth);
  out.ints({kMaxTexture2DWidth,
            kMaxTexture2DHeight,
            kMaxTexture2DMipmappedWidth,
            kMaxTexture2DMipmappedHeight,
            kMaxTexture2DLinearWidth,
            kMaxTexture2DLinearHeight,
            kMaxTexture2DLinearPitch,
            kMaxTexture2DGatherWidth,
            kMaxTexture2DGatherHeight,
            kMaxTexture3DWidth,
            kMaxTexture3DHeight,
            kMaxTexture3DDepth,
            kMaxTexture3DWidthAlt,
            kMaxTexture3DHeightAlt,
            kMaxTexture3DDepthAlt,
            kMaxTextureCubemapWidth,
            kMaxTexture1DLayeredWidth,
            kMaxTexture1DLayeredLayers,
            kMaxTexture2DLayeredWidth,
            kMaxTexture2DLayeredHeight,
            kMaxTexture2DLayeredLayers,
            kMaxTextureCubemapLayeredWidth,
            kMaxTextureCubemapLayeredLayers,
            kMaxSurface1DWidth,
            kMaxSurface2DWidth,
            kMaxSurface2DHeight,
            kMaxSurface3DWidth,
            kMaxSurface3DHeight,
            kMaxSurface3DDepth,
            kMaxSurface1DLayeredWidth,
            kMaxSurface1DLayeredLayers,
            kMaxSurface2DLayeredWidth,
            kMaxSurface2DLayeredHeight,
            kMaxSurface2DLayeredLayers,
            kMaxSurfaceCubemapWidth,
            kMaxSurfaceCubemapLayeredWidth,
            kMaxSurfaceCubemapLayeredLayers});
  out.sizes({kSurfaceAlignment});
  out.ints({kConcurrentKernels});
  out.zeros(5);  // ECC, the PCI address and TCC.
  out.ints({kAsyncEngineCount, kUnifiedAddressing});
  out.int_in_12(kMemoryClockRate);
  out.ints({kGlobalMemoryBusWidth, kL2CacheSize, kMaxPersistingL2CacheSize,
            kMaxThreadsPerMultiProcessor, kStreamPrioritiesSupported, kGlobalL1CacheSupported,
            kLocalL1CacheSupported});
  out.sizes({kMaxSharedMemoryPerMultiprocessor});
  out.ints({kMaxRegistersPerMultiprocessor, kManagedMemory});
  out.zeros(3);  // Boards of several GPUs, and the host's atomics.
  out.int_in_12(kSingleToDoublePrecisionPerfRatio);
  out.ints({kPageableMemoryAccess, kConcurrentManagedAccess, kComputePreemptionSupported,
            kCanUseHostPointerForRegisteredMem, kCooperativeLaunch});
  out.zeros(major_version == 12 ? 1 : 0);  // Cooperative launch on several devices.
  out.sizes({kMaxSharedMemoryPerBlockOptin});
  out.zeros(2);  // The host's page tables.
  out.ints({kMaxBlocksPerMultiprocessor, kMaxAccessPolicyWindowSize});
  out.sizes({kReservedSharedMemoryPerBlock});
  out.ints({kHostRegisterSupported});
  out.zeros(3);  // Sparse arrays, read-only registration and semaphores.
  out.ints({kMemoryPoolsSupported});
  out.zeros(6);  // Memory shared with other devices and processes.
  out.ints({kClusterLaunch});
}

}  // namespace warpsmith::cudart
