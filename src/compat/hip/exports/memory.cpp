// Allocations, copies and fills.
#include "compat/cuda/abi.hpp"
#include "compat/hip/exports/export.hpp"
#include "compat/runtime/allocations.hpp"
#include "compat/runtime/streams.hpp"

namespace warpsmith::hip_runtime {

extern "C" {
Status cudaMalloc(void** pointer, std::size_t bytes);
Status cudaHostAlloc(void** pointer, std::size_t bytes, unsigned flags);
Status cudaFree(void* pointer);
Status cudaFreeHost(void* pointer);
Status cudaMemcpy(void* to, const void* from, std::size_t bytes, CopyKind kind);
Status cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, CopyKind kind, Handle stream);
Status cudaStreamSynchronize(Handle stream);
Status cudaEventCreateWithFlags(Handle* event, unsigned flags);
}

struct PointerAttributes {
  int type;
  int device;
  void* device_pointer;
  void* host_pointer;
  int is_managed;
  unsigned flags;
};

namespace {

// The high bits of HIP's flags choose kinds of coherence and of fence, which change no result.
constexpr unsigned kSharedFlags = 7;

bool is_pinned(const void* pointer) {
  const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
  return buffer && buffer->kind == sim::MemoryKind::kPinned;
}

void fill(void* to, unsigned value, unsigned element_bytes, std::size_t count, Handle stream) {
  submit(stream, fill_work({to, count * element_bytes, value, element_bytes, count, 1}));
}

}  // namespace

HIP_EXPORT Status hipHostMalloc(void** pointer, std::size_t bytes, unsigned flags) {
  return as_own_call([&] { return cudaHostAlloc(pointer, bytes, flags & kSharedFlags); });
}

HIP_EXPORT Status hipHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return hipHostMalloc(pointer, bytes, flags);
}

HIP_EXPORT Status hipExtMallocWithFlags(void** pointer, std::size_t bytes, unsigned /*coherence*/) {
  return as_own_call([&] { return cudaMalloc(pointer, bytes); });
}

// Unlike CUDA's, it also frees pinned memory.
HIP_EXPORT Status hipFree(void* pointer) {
  return as_own_call(
      [&] { return is_pinned(pointer) ? cudaFreeHost(pointer) : cudaFree(pointer); });
}

HIP_EXPORT Status hipHostFree(void* pointer) {
  return as_own_call([&] { return cudaFreeHost(pointer); });
}

HIP_EXPORT Status hipEventCreateWithFlags(Handle* event, unsigned flags) {
  return cudaEventCreateWithFlags(event, flags & kSharedFlags);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names.
#define COPY(way, kind)                                                                           \
  HIP_EXPORT Status hipMemcpy##way(void* to, const void* from, std::size_t bytes) {               \
    return as_own_call([&] { return cudaMemcpy(to, from, bytes, CopyKind::kind); });              \
  }                                                                                               \
  HIP_EXPORT Status hipMemcpy##way##Async(void* to, const void* from, std::size_t bytes,          \
                                          Handle stream) {                                        \
    return as_own_call([&] { return cudaMemcpyAsync(to, from, bytes, CopyKind::kind, stream); }); \
  }
#define FILL(bits)                                                                             \
  HIP_EXPORT Status hipMemsetD##bits(void* to, std::uint##bits##_t value, std::size_t count) { \
    return api_call([&] { fill(to, value, (bits) / 8, count, Handle::kNull); });               \
  }                                                                                            \
  HIP_EXPORT Status hipMemsetD##bits##Async(void* to, std::uint##bits##_t value,               \
                                            std::size_t count, Handle stream) {                \
    return api_call([&] { fill(to, value, (bits) / 8, count, stream); });                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
COPY(HtoD, kHostToDevice)
COPY(DtoH, kDeviceToHost)
COPY(DtoD, kDeviceToDevice)
FILL(8)
FILL(16)
FILL(32)

HIP_EXPORT Status hipMemcpyWithStream(void* to, const void* from, std::size_t bytes, CopyKind kind,
                                      Handle stream) {
  return as_own_call([&] {
    const Status status = cudaMemcpyAsync(to, from, bytes, kind, stream);
    return status != Status::kSuccess ? status : cudaStreamSynchronize(stream);
  });
}

HIP_EXPORT Status hipMemGetAddressRange(void** start, std::size_t* bytes, const void* pointer) {
  return api_call([&] {
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    require(buffer != nullptr, Status::kSymbolNotFound);
    set_if_wanted(start, reinterpret_cast<void*>(buffer->address));
    set_if_wanted(bytes, buffer->bytes);
  });
}

// Version 5 numbers the types from the host's, and refuses memory that it does not know.
HIP_EXPORT Status hipPointerGetAttributes(PointerAttributes* attributes, const void* pointer) {
  using enum cudart::MemoryType;
  return api_call([&] {
    const bool is_old = major_version() < 6;
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    require(buffer || !is_old);
    const bool is_managed = buffer && buffer->kind == sim::MemoryKind::kManaged;
    const bool is_host = buffer && (buffer->kind == sim::MemoryKind::kPinned ||
                                    buffer->kind == sim::MemoryKind::kHost);
    const auto type = !buffer                 ? kUnregistered
                      : is_host               ? kHost
                      : is_managed && !is_old ? kManaged
                                              : kDevice;
    void* same = const_cast<void*>(pointer);
    constexpr int kNoDevice = -2;
    at(attributes) = {static_cast<int>(type) - (is_old ? 1 : 0),
                      buffer ? 0 : kNoDevice,
                      buffer ? same : nullptr,
                      is_host || is_managed ? same : nullptr,
                      is_managed ? 1 : 0,
                      buffer ? traits_of(*buffer).host_flags : 0};
  });
}

// Advice and prefetches change no result.
HIP_EXPORT Status hipMemAdvise(const void* pointer, std::size_t /*bytes*/, int /*advice*/,
                               int /*device*/) {
  return api_call([&] { require(pointer != nullptr); });
}

HIP_EXPORT Status hipMemPrefetchAsync(const void* pointer, std::size_t /*bytes*/, int /*device*/,
                                      Handle stream) {
  return api_call([&] {
    find_stream(stream);
    require(pointer != nullptr);
  });
}

}  // namespace warpsmith::hip_runtime
