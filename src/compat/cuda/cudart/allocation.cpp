// Allocating and freeing memory of every kind, and asking about it.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/allocations.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/device.hpp"
#include "compat/runtime/findings.hpp"

namespace warpsmith::cudart {
namespace {

using sim::MemoryKind;

constexpr unsigned kHostMapped = 2;

enum PoolAttribute {
  kReleaseThreshold = 4,  // Those before it are ints, and are on at first.
  kReservedNow,
  kReservedPeak,
  kUsedNow,
  kUsedPeak,
};

void* allocate_now(std::size_t bytes, MemoryKind kind, unsigned host_flags = 0) {
  is_device_stopped();
  require_no_capture();
  return allocate(bytes, kind, {.host_flags = host_flags});
}

void free_now(void* pointer, bool is_host_call) {
  if (pointer == nullptr) return;
  require_no_capture();
  sim::machine().synchronize();
  release(pointer, is_host_call);
  finish_waiting();
}

PitchedPointer allocate_pitched(Size3 extent) {
  constexpr std::size_t kAlignment = 512;
  const std::size_t pitch = (extent.x + kAlignment - 1) / kAlignment * kAlignment;
  std::size_t bytes = 0;
  require(pitch >= extent.x && !__builtin_mul_overflow(pitch, extent.y, &bytes) &&
              !__builtin_mul_overflow(bytes, extent.z, &bytes),
          Status::kMemoryAllocation);
  return {allocate_now(bytes, MemoryKind::kDevice), pitch, extent.x, extent.y};
}

Handle default_pool() {
  Handle& pool = device_settings().default_pool;
  if (pool == Handle::kNull) pool = all<Pool>().add({})->handle;
  return pool;
}

Handle current_pool() {
  const Handle chosen = device_settings().current_pool;
  return all<Pool>().find(chosen) ? chosen : default_pool();
}

Pool& find_pool(Handle pool) { return all<Pool>().at(pool, Status::kInvalidValue); }

void* allocate_in_order(std::size_t bytes, Handle pool, Handle stream) {
  const bool is_captured = find_stream(stream).point.is_active();
  void* pointer = allocate(bytes, MemoryKind::kDevice,
                           {.pool = find_pool(pool).handle, .belongs_to_graph = is_captured});
  submit(stream, GraphAllocation{{.bytes = bytes, .pointer = pointer}});
  return pointer;
}

sim::BufferPtr find_host_buffer(const void* pointer) {
  sim::BufferPtr buffer = sim::machine().memory().find(pointer);
  require(buffer && (buffer->kind == MemoryKind::kPinned || buffer->kind == MemoryKind::kHost));
  return buffer;
}

}  // namespace

CUDART_EXPORT Status cudaMalloc(void** pointer, std::size_t bytes) {
  return api_call([&] {
    at(pointer) = nullptr;
    *pointer = allocate_now(bytes, MemoryKind::kDevice);
  });
}

CUDART_EXPORT Status cudaMallocManaged(void** pointer, std::size_t bytes, unsigned flags) {
  return api_call([&] {
    require(pointer != nullptr && (flags == 1 || flags == 2));
    *pointer = allocate_now(bytes, MemoryKind::kManaged);
  });
}

CUDART_EXPORT Status cudaMallocHost(void** pointer, std::size_t bytes) {
  return api_call([&] {
    require(pointer != nullptr);
    *pointer = allocate_now(bytes, MemoryKind::kPinned);
  });
}

CUDART_EXPORT Status cudaHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return api_call([&] {
    require(pointer != nullptr && flags < 8);
    *pointer = allocate_now(bytes, MemoryKind::kPinned, flags);
  });
}

CUDART_EXPORT Status cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t width,
                                     std::size_t height) {
  return api_call([&] {
    require(pointer != nullptr && pitch != nullptr);
    const PitchedPointer rows = allocate_pitched({width, height, 1});
    *pointer = rows.data;
    *pitch = rows.pitch;
  });
}

CUDART_EXPORT Status cudaMalloc3D(PitchedPointer* pointer, Size3 extent) {
  return api_call([&] {
    require(pointer != nullptr);
    *pointer = allocate_pitched(extent);
  });
}

CUDART_EXPORT Status cudaFree(void* pointer) {
  return api_call([&] { free_now(pointer, false); });
}

CUDART_EXPORT Status cudaFreeHost(void* pointer) {
  return api_call([&] { free_now(pointer, true); });
}

CUDART_EXPORT Status cudaHostRegister(void* pointer, std::size_t bytes, unsigned flags) {
  return api_call([&] { register_host_memory(pointer, bytes, flags); });
}

CUDART_EXPORT Status cudaHostUnregister(void* pointer) {
  return api_call([&] { unregister_host_memory(pointer); });
}

CUDART_EXPORT Status cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return api_call([&] {
    require(flags == 0);
    find_host_buffer(on_host);
    at(on_device) = on_host;
  });
}

CUDART_EXPORT Status cudaHostGetFlags(unsigned* flags, void* pointer) {
  return api_call(
      [&] { at(flags) = traits_of(*find_host_buffer(pointer)).host_flags | kHostMapped; });
}

CUDART_EXPORT Status cudaPointerGetAttributes(PointerAttributes* attributes, const void* pointer) {
  return api_call([&] {
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    void* same = const_cast<void*>(pointer);
    constexpr int kNoDevice = -2;
    if (!buffer) {
      at(attributes) = {MemoryType::kUnregistered, kNoDevice, nullptr, same};
    } else if (buffer->kind == MemoryKind::kManaged) {
      at(attributes) = {MemoryType::kManaged, 0, same, same};
    } else if (buffer->kind == MemoryKind::kPinned || buffer->kind == MemoryKind::kHost) {
      at(attributes) = {MemoryType::kHost, 0, same, same};
    } else {
      at(attributes) = {MemoryType::kDevice, 0, same, nullptr};
    }
  });
}

// Programs size their work by what is free, so it is no more than the host can give.
CUDART_EXPORT Status cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return api_call([&] {
    const std::int64_t device = sim::machine().gpu().memory_bytes;
    const std::int64_t host = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const std::int64_t left =
        std::min(device, host / 2) - sim::machine().memory().allocated_bytes();
    set_if_wanted(free, std::max<std::int64_t>(left, 0));
    set_if_wanted(total, device);
  });
}

CUDART_EXPORT Status cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return api_call([&] { at(pointer) = reinterpret_cast<void*>(find_symbol(symbol)->address); });
}

CUDART_EXPORT Status cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  return api_call([&] { at(bytes) = find_symbol(symbol)->bytes; });
}

Status hint_on_managed_memory(const void* pointer, std::size_t bytes) {
  return api_call([&] {
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    require(buffer && buffer->kind == MemoryKind::kManaged &&
            buffer->holds(reinterpret_cast<std::uint64_t>(pointer), bytes));
  });
}

CUDART_EXPORT Status cudaStreamAttachMemAsync(Handle /*stream*/, void* pointer, std::size_t bytes,
                                              unsigned /*flags*/) {
  return hint_on_managed_memory(pointer, bytes);
}
PER_THREAD_TWIN(cudaStreamAttachMemAsync, _ptsz)

CUDART_EXPORT Status cudaMallocAsync(void** pointer, std::size_t bytes, Handle stream) {
  return api_call([&] {
    require(pointer != nullptr);
    *pointer = allocate_in_order(bytes, current_pool(), stream);
  });
}
PER_THREAD_TWIN(cudaMallocAsync, _ptsz)

CUDART_EXPORT Status cudaMallocFromPoolAsync(void** pointer, std::size_t bytes, Handle pool,
                                             Handle stream) {
  return api_call([&] {
    require(pointer != nullptr);
    *pointer = allocate_in_order(bytes, pool, stream);
  });
}
PER_THREAD_TWIN(cudaMallocFromPoolAsync, _ptsz)

CUDART_EXPORT Status cudaFreeAsync(void* pointer, Handle stream) {
  return api_call([&] {
    if (pointer == nullptr) return;
    if (find_stream(stream).point.is_active()) {
      const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
      require(buffer && traits_of(*buffer).belongs_to_graph);
    }
    submit(stream, GraphFree{pointer});
    release(pointer, false);
  });
}
PER_THREAD_TWIN(cudaFreeAsync, _ptsz)

CUDART_EXPORT Status cudaDeviceGetDefaultMemPool(Handle* pool, int device) {
  return api_call([&] {
    require_device(device);
    at(pool) = default_pool();
  });
}

CUDART_EXPORT Status cudaDeviceGetMemPool(Handle* pool, int device) {
  return api_call([&] {
    require_device(device);
    at(pool) = current_pool();
  });
}

CUDART_EXPORT Status cudaDeviceSetMemPool(int device, Handle pool) {
  return api_call([&] {
    require_device(device);
    device_settings().current_pool = find_pool(pool).handle;
  });
}

CUDART_EXPORT Status cudaMemPoolCreate(Handle* pool, const void* properties) {
  return api_call([&] {
    require(pool != nullptr && properties != nullptr);
    *pool = all<Pool>().add({})->handle;
  });
}

CUDART_EXPORT Status cudaMemPoolDestroy(Handle pool) {
  return api_call([&] {
    require(find_pool(pool).handle != default_pool());
    all<Pool>().remove(pool);
  });
}

CUDART_EXPORT Status cudaMemPoolSetAttribute(Handle handle, int attribute, void* value) {
  return api_call([&] {
    Pool& pool = find_pool(handle);
    require(value != nullptr && attribute > 0 && attribute <= kUsedPeak &&
            attribute != kReservedNow && attribute != kUsedNow);
    if (attribute > kReleaseThreshold) pool.peak_bytes = pool.used_bytes;
    std::memcpy(&pool.settings[attribute], value, attribute < kReleaseThreshold ? 4 : 8);
  });
}

CUDART_EXPORT Status cudaMemPoolGetAttribute(Handle handle, int attribute, void* value) {
  return api_call([&] {
    Pool& pool = find_pool(handle);
    require(value != nullptr && attribute > 0 && attribute <= kUsedPeak);
    const bool is_switch = attribute < kReleaseThreshold;
    std::uint64_t number = pool.settings.try_emplace(attribute, is_switch ? 1 : 0).first->second;
    if (attribute == kReservedNow || attribute == kUsedNow) number = pool.used_bytes;
    if (attribute == kReservedPeak || attribute == kUsedPeak) number = pool.peak_bytes;
    std::memcpy(value, &number, is_switch ? 4 : 8);
  });
}

// A pool holds no spare memory, and the one device can reach all of it.
CUDART_EXPORT Status cudaMemPoolTrimTo(Handle pool, std::size_t /*bytes_to_keep*/) {
  return api_call([&] { find_pool(pool); });
}

CUDART_EXPORT Status cudaMemPoolSetAccess(Handle pool, const void* /*access*/,
                                          std::size_t /*count*/) {
  return api_call([&] { find_pool(pool); });
}

// What graphs allocate is never given back, so all that is used, reserved or ever was is the same.
CUDART_EXPORT Status cudaDeviceGetGraphMemAttribute(int device, int attribute, void* value) {
  return api_call([&] {
    constexpr int kAttributes = 4;
    require_device(device);
    require(attribute >= 0 && attribute < kAttributes);
    std::uint64_t& bytes = at(static_cast<std::uint64_t*>(value)) = 0;
    for (const sim::BufferPtr& buffer : sim::machine().memory().live_buffers()) {
      if (traits_of(*buffer).belongs_to_graph) bytes += buffer->bytes;
    }
  });
}

CUDART_EXPORT Status cudaDeviceGraphMemTrim(int device) {
  return api_call([&] { require_device(device); });
}

}  // namespace warpsmith::cudart
