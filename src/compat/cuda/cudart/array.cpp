// Arrays, and copies to and from them.
#include "compat/cuda/cudart/export.hpp"
#include "compat/runtime/arrays.hpp"

namespace warpsmith::cudart {
namespace {

// An array is on the device, so `across` is the one other direction that a copy may have.
CopyKind direction(CopyKind kind, CopyKind across) {
  require(kind == across || kind == CopyKind::kDeviceToDevice || kind == CopyKind::kDefault,
          Status::kInvalidMemcpyDirection);
  return kind;
}

CopyParameters rows_to_array(Handle array, Size3 at, const void* from, std::size_t pitch,
                             Size3 extent, CopyKind kind) {
  return copy_work({{.memory = {const_cast<void*>(from), pitch, extent.x, extent.y}},
                    side_in_array(array, at, extent),
                    extent,
                    direction(kind, CopyKind::kHostToDevice)});
}

CopyParameters rows_from_array(void* to, std::size_t pitch, Handle array, Size3 at, Size3 extent,
                               CopyKind kind) {
  return copy_work({side_in_array(array, at, extent),
                    {.memory = {to, pitch, extent.x, extent.y}},
                    extent,
                    direction(kind, CopyKind::kDeviceToHost)});
}

CopyParameters bytes_to_array(Handle array, std::size_t x, std::size_t y, const void* from,
                              std::size_t bytes, CopyKind kind) {
  return copy_work(place_in_array(array, x, y, bytes), from, bytes,
                   direction(kind, CopyKind::kHostToDevice));
}

CopyParameters bytes_from_array(void* to, Handle array, std::size_t x, std::size_t y,
                                std::size_t bytes, CopyKind kind) {
  return copy_work(to, place_in_array(array, x, y, bytes), bytes,
                   direction(kind, CopyKind::kDeviceToHost));
}

}  // namespace

CUDART_EXPORT ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, int kind) {
  return {x, y, z, w, kind};
}

CUDART_EXPORT Status cudaMalloc3DArray(Handle* array, const ChannelFormat* format, Size3 size,
                                       unsigned flags) {
  return api_call([&] {
    require_no_capture();
    require(array != nullptr);
    *array = create_array(at(format), size, flags);
  });
}

CUDART_EXPORT Status cudaMallocArray(Handle* array, const ChannelFormat* format, std::size_t width,
                                     std::size_t height, unsigned flags) {
  return api_call([&] {
    require_no_capture();
    require(array != nullptr);
    *array = create_array(at(format), {width, height, 0}, flags);
  });
}

CUDART_EXPORT Status cudaMallocMipmappedArray(Handle* array, const ChannelFormat* format,
                                              Size3 size, unsigned levels, unsigned flags) {
  return api_call([&] {
    require_no_capture();
    require(array != nullptr);
    *array = create_mipmapped_array(at(format), size, levels, flags);
  });
}

CUDART_EXPORT Status cudaFreeArray(Handle array) {
  return api_call([&] {
    destroy_array(array);
    synchronize_device();
  });
}

CUDART_EXPORT Status cudaFreeMipmappedArray(Handle array) {
  return api_call([&] {
    destroy_mipmapped_array(array);
    synchronize_device();
  });
}

CUDART_EXPORT Status cudaGetMipmappedArrayLevel(Handle* level, Handle array, unsigned number) {
  return api_call([&] {
    const std::vector<Handle>& levels = all<MipmappedArray>().at(array).levels;
    require(number < levels.size());
    at(level) = levels[number];
  });
}

CUDART_EXPORT Status cudaArrayGetInfo(ChannelFormat* format, Size3* size, unsigned* flags,
                                      Handle handle) {
  return api_call([&] {
    const Array& array = find_array(handle);
    set_if_wanted(format, array.format);
    set_if_wanted(size, array.size);
    set_if_wanted(flags, array.flags);
  });
}

CUDART_EXPORT Status cudaGetChannelDesc(ChannelFormat* format, Handle array) {
  return api_call([&] { at(format) = find_array(array).format; });
}

CUDART_EXPORT Status cudaMemcpy2DToArray(Handle to, std::size_t x, std::size_t y, const void* from,
                                         std::size_t pitch, std::size_t width, std::size_t height,
                                         CopyKind kind) {
  return api_call(
      [&] { copy_now(rows_to_array(to, {x, y, 0}, from, pitch, {width, height, 1}, kind)); });
}
PER_THREAD_TWIN(cudaMemcpy2DToArray, _ptds)

CUDART_EXPORT Status cudaMemcpy2DToArrayAsync(Handle to, std::size_t x, std::size_t y,
                                              const void* from, std::size_t pitch,
                                              std::size_t width, std::size_t height, CopyKind kind,
                                              Handle stream) {
  return api_call([&] {
    copy_in_order(rows_to_array(to, {x, y, 0}, from, pitch, {width, height, 1}, kind), stream);
  });
}
PER_THREAD_TWIN(cudaMemcpy2DToArrayAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpy2DFromArray(void* to, std::size_t pitch, Handle from, std::size_t x,
                                           std::size_t y, std::size_t width, std::size_t height,
                                           CopyKind kind) {
  return api_call(
      [&] { copy_now(rows_from_array(to, pitch, from, {x, y, 0}, {width, height, 1}, kind)); });
}
PER_THREAD_TWIN(cudaMemcpy2DFromArray, _ptds)

CUDART_EXPORT Status cudaMemcpy2DFromArrayAsync(void* to, std::size_t pitch, Handle from,
                                                std::size_t x, std::size_t y, std::size_t width,
                                                std::size_t height, CopyKind kind, Handle stream) {
  return api_call([&] {
    copy_in_order(rows_from_array(to, pitch, from, {x, y, 0}, {width, height, 1}, kind), stream);
  });
}
PER_THREAD_TWIN(cudaMemcpy2DFromArrayAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpy2DArrayToArray(Handle to, std::size_t to_x, std::size_t to_y,
                                              Handle from, std::size_t from_x, std::size_t from_y,
                                              std::size_t width, std::size_t height,
                                              CopyKind kind) {
  return api_call([&] {
    const Size3 extent{width, height, 1};
    copy_now(copy_work({side_in_array(from, {from_x, from_y, 0}, extent),
                        side_in_array(to, {to_x, to_y, 0}, extent), extent,
                        direction(kind, CopyKind::kDefault)}));
  });
}
PER_THREAD_TWIN(cudaMemcpy2DArrayToArray, _ptds)

CUDART_EXPORT Status cudaMemcpyToArray(Handle to, std::size_t x, std::size_t y, const void* from,
                                       std::size_t bytes, CopyKind kind) {
  return api_call([&] { copy_now(bytes_to_array(to, x, y, from, bytes, kind)); });
}
PER_THREAD_TWIN(cudaMemcpyToArray, _ptds)

CUDART_EXPORT Status cudaMemcpyToArrayAsync(Handle to, std::size_t x, std::size_t y,
                                            const void* from, std::size_t bytes, CopyKind kind,
                                            Handle stream) {
  return api_call([&] { copy_in_order(bytes_to_array(to, x, y, from, bytes, kind), stream); });
}
PER_THREAD_TWIN(cudaMemcpyToArrayAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpyFromArray(void* to, Handle from, std::size_t x, std::size_t y,
                                         std::size_t bytes, CopyKind kind) {
  return api_call([&] { copy_now(bytes_from_array(to, from, x, y, bytes, kind)); });
}
PER_THREAD_TWIN(cudaMemcpyFromArray, _ptds)

CUDART_EXPORT Status cudaMemcpyFromArrayAsync(void* to, Handle from, std::size_t x, std::size_t y,
                                              std::size_t bytes, CopyKind kind, Handle stream) {
  return api_call([&] { copy_in_order(bytes_from_array(to, from, x, y, bytes, kind), stream); });
}
PER_THREAD_TWIN(cudaMemcpyFromArrayAsync, _ptsz)

CUDART_EXPORT Status cudaMemcpyArrayToArray(Handle to, std::size_t to_x, std::size_t to_y,
                                            Handle from, std::size_t from_x, std::size_t from_y,
                                            std::size_t bytes, CopyKind kind) {
  return api_call([&] {
    copy_now(bytes_to_array(to, to_x, to_y, place_in_array(from, from_x, from_y, bytes), bytes,
                            direction(kind, CopyKind::kDefault)));
  });
}
PER_THREAD_TWIN(cudaMemcpyArrayToArray, _ptds)

}  // namespace warpsmith::cudart
