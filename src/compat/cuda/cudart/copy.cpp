// Copies and fills.
#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/device.hpp"

namespace warpsmith::cudart {
namespace {

using sim::MemoryKind;

bool is_pageable(const CopySide& side) {
  return side.array == nullptr && !sim::machine().memory().find(side.memory.data);
}

bool is_on_host(const void* pointer) {
  const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
  return !buffer || buffer->kind == MemoryKind::kPinned || buffer->kind == MemoryKind::kHost ||
         buffer->kind == MemoryKind::kManaged;
}

bool is_on_host(const CopySide& side) {
  return side.array == nullptr && is_on_host(side.memory.data);
}

CopyParameters copy_of_rows(void* to, std::size_t to_pitch, const void* from,
                            std::size_t from_pitch, std::size_t width, std::size_t height,
                            CopyKind kind) {
  return copy_work({.from = {.memory = {const_cast<void*>(from), from_pitch, width, height}},
                    .to = {.memory = {to, to_pitch, width, height}},
                    .extent = {width, height, 1},
                    .kind = kind});
}

void fill_rows(void* to, std::size_t pitch, int value, std::size_t width, std::size_t height,
               Handle stream) {
  submit(stream, fill_work({to, pitch, static_cast<unsigned>(value), 1, width, height}));
}

void fill_planes(const PitchedPointer& to, int value, Size3 extent, Handle stream) {
  for (std::size_t z = 0; z < extent.z && extent.x > 0 && extent.y > 0; ++z) {
    fill_rows(static_cast<std::byte*>(to.data) + z * to.height * to.pitch, to.pitch, value,
              extent.x, extent.y, stream);
  }
}

// Nor for a fill, unless it is of the host's memory.
void finish_fill(const void* to) {
  if (to != nullptr && is_on_host(to)) synchronize_stream(Handle::kNull);
}

}  // namespace

// The host does not wait for a copy within the device, even one that is not called Async.
void copy_now(const CopyParameters& copy) {
  submit(Handle::kNull, copy);
  if (is_on_host(copy.to) || is_on_host(copy.from)) {
    synchronize_stream(Handle::kNull);
  }
}

// It does wait for one into pageable memory, even one that is.
void copy_in_order(const CopyParameters& copy, Handle stream) {
  submit(stream, copy);
  if (is_pageable(copy.to) && !find_stream(stream).point.is_active()) {
    synchronize_stream(stream);
  }
}

CUDART_EXPORT Status cudaMemcpy(void* to, const void* from, std::size_t bytes, CopyKind kind) {
  return api_call([&] { copy_now(copy_work(to, from, bytes, kind)); });
}
PER_THREAD_TWIN(cudaMemcpy, _ptds)

CUDART_EXPORT Status cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, CopyKind kind,
                                     Handle stream) {
  return api_call([&] { copy_in_order(copy_work(to, from, bytes, kind), stream); });
}
PER_THREAD_TWIN(cudaMemcpyAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from,
                                  std::size_t from_pitch, std::size_t width, std::size_t height,
                                  CopyKind kind) {
  return api_call(
      [&] { copy_now(copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind)); });
}
PER_THREAD_TWIN(cudaMemcpy2D, _ptds)

CUDART_EXPORT Status cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                                       std::size_t from_pitch, std::size_t width,
                                       std::size_t height, CopyKind kind, Handle stream) {
  return api_call([&] {
    copy_in_order(copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind), stream);
  });
}
PER_THREAD_TWIN(cudaMemcpy2DAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpy3D(const CopyParameters* copy) {
  return api_call([&] { copy_now(copy_work(at(copy))); });
}
PER_THREAD_TWIN(cudaMemcpy3D, _ptds)

CUDART_EXPORT Status cudaMemcpy3DAsync(const CopyParameters* copy, Handle stream) {
  return api_call([&] { copy_in_order(copy_work(at(copy)), stream); });
}
PER_THREAD_TWIN(cudaMemcpy3DAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                         std::size_t bytes, Handle stream) {
  return api_call([&] {
    require_device(to_device);
    require_device(from_device);
    copy_in_order(copy_work(to, from, bytes, CopyKind::kDeviceToDevice), stream);
  });
}

CUDART_EXPORT Status cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                    std::size_t bytes) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, Handle::kNull);
}

CUDART_EXPORT Status cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                                        std::size_t offset, CopyKind kind) {
  return api_call([&] { copy_now(copy_to_symbol(symbol, from, bytes, offset, kind)); });
}
PER_THREAD_TWIN(cudaMemcpyToSymbol, _ptds)

CUDART_EXPORT Status cudaMemcpyToSymbolAsync(const void* symbol, const void* from,
                                             std::size_t bytes, std::size_t offset, CopyKind kind,
                                             Handle stream) {
  return api_call(
      [&] { copy_in_order(copy_to_symbol(symbol, from, bytes, offset, kind), stream); });
}
PER_THREAD_TWIN(cudaMemcpyToSymbolAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                                          std::size_t offset, CopyKind kind) {
  return api_call([&] { copy_now(copy_from_symbol(to, symbol, bytes, offset, kind)); });
}
PER_THREAD_TWIN(cudaMemcpyFromSymbol, _ptds)

CUDART_EXPORT Status cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                               std::size_t offset, CopyKind kind, Handle stream) {
  return api_call(
      [&] { copy_in_order(copy_from_symbol(to, symbol, bytes, offset, kind), stream); });
}
PER_THREAD_TWIN(cudaMemcpyFromSymbolAsync, _ptsz)

CUDART_EXPORT Status cudaMemset(void* to, int value, std::size_t bytes) {
  return api_call([&] {
    fill_rows(to, bytes, value, bytes, 1, Handle::kNull);
    finish_fill(to);
  });
}
PER_THREAD_TWIN(cudaMemset, _ptds)

CUDART_EXPORT Status cudaMemsetAsync(void* to, int value, std::size_t bytes, Handle stream) {
  return api_call([&] { fill_rows(to, bytes, value, bytes, 1, stream); });
}
PER_THREAD_TWIN(cudaMemsetAsync, _ptsz)

CUDART_EXPORT Status cudaMemset2D(void* to, std::size_t pitch, int value, std::size_t width,
                                  std::size_t height) {
  return api_call([&] {
    fill_rows(to, pitch, value, width, height, Handle::kNull);
    finish_fill(to);
  });
}
PER_THREAD_TWIN(cudaMemset2D, _ptds)

CUDART_EXPORT Status cudaMemset2DAsync(void* to, std::size_t pitch, int value, std::size_t width,
                                       std::size_t height, Handle stream) {
  return api_call([&] { fill_rows(to, pitch, value, width, height, stream); });
}
PER_THREAD_TWIN(cudaMemset2DAsync, _ptsz)

CUDART_EXPORT Status cudaMemset3D(PitchedPointer to, int value, Size3 extent) {
  return api_call([&] {
    fill_planes(to, value, extent, Handle::kNull);
    finish_fill(to.data);
  });
}
PER_THREAD_TWIN(cudaMemset3D, _ptds)

CUDART_EXPORT Status cudaMemset3DAsync(PitchedPointer to, int value, Size3 extent, Handle stream) {
  return api_call([&] { fill_planes(to, value, extent, stream); });
}
PER_THREAD_TWIN(cudaMemset3DAsync, _ptsz)

}  // namespace warpsmith::cudart
