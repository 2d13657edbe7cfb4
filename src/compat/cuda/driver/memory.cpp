// Copies, fills, and questions about pointers. A CUdeviceptr is passed as a pointer is.
#include <cstring>

#include "compat/cuda/driver/export.hpp"
#include "compat/runtime/arrays.hpp"
#include "core/error.hpp"

namespace warpsmith::cudart {

CUDART_EXPORT {
  Status cudaMemcpy(void*, const void*, std::size_t, CopyKind);
  Status cudaMemcpyAsync(void*, const void*, std::size_t, CopyKind, Handle);
}

struct CopiedMemory {
  int type;
  void* host;
  void* device;
  Handle array;

  CopySide side(Size3 position, Size3 extent, std::size_t pitch, std::size_t height) const {
    constexpr int kHost = 1;
    constexpr int kArray = 3;
    if (type == kArray) return side_in_array(array, position, extent);
    return {nullptr, position, {type == kHost ? host : device, pitch, pitch, height}};
  }
};

// CUDA_MEMCPY3D
struct Planes {
  struct Side {
    Size3 position;
    std::size_t level;
    CopiedMemory memory;
    void* reserved;
    std::size_t pitch, height;

    CopySide side(Size3 extent) const { return memory.side(position, extent, pitch, height); }
  };
  Side from, to;
  Size3 extent;

  CopyParameters copy() const {
    return {from.side(extent), to.side(extent), extent, CopyKind::kDefault};
  }
};

// CUDA_MEMCPY2D
struct Rows {
  struct Side {
    std::size_t x, y;
    CopiedMemory memory;
    std::size_t pitch;

    CopySide side(Size3 extent) const {
      return memory.side({x, y, 0}, extent, pitch, y + extent.y);
    }
  };
  Side from, to;
  std::size_t width, height;

  CopyParameters copy() const {
    const Size3 extent{width, height, 1};
    return {from.side(extent), to.side(extent), extent, CopyKind::kDefault};
  }
};

namespace {

using sim::MemoryKind;

bool is_on_host(const sim::Buffer& buffer) {
  return buffer.kind == MemoryKind::kPinned || buffer.kind == MemoryKind::kHost;
}

void fill(const FillParameters& parameters, Handle stream, bool may_wait) {
  submit(stream, fill_work(parameters));
  const sim::BufferPtr buffer = sim::machine().memory().find(parameters.to);
  if (may_wait && buffer && buffer->kind != MemoryKind::kDevice) synchronize_stream(stream);
}

// By CUpointer_attribute. What is in no allocation has only zeros.
void write_attribute(void* value, int attribute, void* pointer, const sim::Buffer* buffer) {
  const auto write = [&](auto known) {
    const decltype(known) given = buffer != nullptr ? known : decltype(known){};
    std::memcpy(&at(static_cast<std::byte*>(value)), &given, sizeof given);
  };
  const sim::Buffer none;
  const sim::Buffer& known = buffer != nullptr ? *buffer : none;
  const bool is_managed = known.kind == MemoryKind::kManaged;
  switch (attribute) {
    case 1: return write(kContext);
    case 2: return write(is_on_host(known) ? 1U : 2U);
    case 3: return write(pointer);
    case 4: return write(is_on_host(known) || is_managed ? pointer : nullptr);
    case 7: return write(known.serial);
    case 8: return write(unsigned{is_managed});
    case 9: return write(0);
    case 11: return write(known.address);
    case 12: return write(known.bytes);
    case 13: return write(1U);
    default:
      throw Failure{Status::kNotSupported,
                    fmt::format("attribute {} is not implemented", attribute)};
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define COPY(now, in_order, kind)                                                               \
  DRIVER_EXPORT Status now(void* to, const void* from, std::size_t bytes) {                     \
    return as_driver([&] { return cudaMemcpy(to, from, bytes, CopyKind::kind); });              \
  }                                                                                             \
  DRIVER_EXPORT Status in_order(void* to, const void* from, std::size_t bytes, Handle stream) { \
    return as_driver([&] { return cudaMemcpyAsync(to, from, bytes, CopyKind::kind, stream); }); \
  }
COPY(cuMemcpy, cuMemcpyAsync, kDefault)
COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, kHostToDevice)
COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, kDeviceToHost)
COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, kDeviceToDevice)

#define FILL(bits)                                                                            \
  DRIVER_EXPORT Status cuMemsetD##bits##_v2(void* to, std::uint##bits##_t value,              \
                                            std::size_t count) {                              \
    return driver_call(                                                                       \
        [&] { fill({to, 0, value, sizeof value, count, 1}, Handle::kNull, true); });          \
  }                                                                                           \
  DRIVER_EXPORT Status cuMemsetD##bits##Async(void* to, std::uint##bits##_t value,            \
                                              std::size_t count, Handle stream) {             \
    return driver_call([&] { fill({to, 0, value, sizeof value, count, 1}, stream, false); }); \
  }                                                                                           \
  DRIVER_EXPORT Status cuMemsetD2D##bits##_v2(void* to, std::size_t pitch,                    \
                                              std::uint##bits##_t value, std::size_t width,   \
                                              std::size_t height) {                           \
    return driver_call(                                                                       \
        [&] { fill({to, pitch, value, sizeof value, width, height}, Handle::kNull, true); }); \
  }                                                                                           \
  DRIVER_EXPORT Status cuMemsetD2D##bits##Async(void* to, std::size_t pitch,                  \
                                                std::uint##bits##_t value, std::size_t width, \
                                                std::size_t height, Handle stream) {          \
    return driver_call(                                                                       \
        [&] { fill({to, pitch, value, sizeof value, width, height}, stream, false); });       \
  }
FILL(8)
FILL(16)
FILL(32)

#define COPY_OF_PARTS(now, in_order, Parts)                                          \
  DRIVER_EXPORT Status now(const Parts* parts) {                                     \
    return driver_call([&] { copy_now(copy_work(at(parts).copy())); });              \
  }                                                                                  \
  DRIVER_EXPORT Status in_order(const Parts* parts, Handle stream) {                 \
    return driver_call([&] { copy_in_order(copy_work(at(parts).copy()), stream); }); \
  }
COPY_OF_PARTS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, Rows)
COPY_OF_PARTS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, Planes)
// NOLINTEND(bugprone-macro-parentheses)

DRIVER_EXPORT Status cuMemcpy2DUnaligned_v2(const Rows* rows) { return cuMemcpy2D_v2(rows); }

DRIVER_EXPORT Status cuMemcpyHtoA_v2(Handle to, std::size_t offset, const void* from,
                                     std::size_t bytes) {
  return driver_call([&] {
    copy_now(copy_work(place_in_array(to, offset, 0, bytes), from, bytes, CopyKind::kDefault));
  });
}

DRIVER_EXPORT Status cuMemcpyAtoH_v2(void* to, Handle from, std::size_t offset, std::size_t bytes) {
  return driver_call([&] {
    copy_now(copy_work(to, place_in_array(from, offset, 0, bytes), bytes, CopyKind::kDefault));
  });
}

DRIVER_EXPORT Status cuMemcpyDtoA_v2(Handle to, std::size_t offset, const void* from,
                                     std::size_t bytes) {
  return driver_call([&] {
    copy_now(
        copy_work(place_in_array(to, offset, 0, bytes), from, bytes, CopyKind::kDeviceToDevice));
  });
}

DRIVER_EXPORT Status cuMemcpyAtoD_v2(void* to, Handle from, std::size_t offset, std::size_t bytes) {
  return driver_call([&] {
    copy_now(
        copy_work(to, place_in_array(from, offset, 0, bytes), bytes, CopyKind::kDeviceToDevice));
  });
}

DRIVER_EXPORT Status cuMemcpyAtoA_v2(Handle to, std::size_t to_offset, Handle from,
                                     std::size_t from_offset, std::size_t bytes) {
  return driver_call([&] {
    copy_now(copy_work(place_in_array(to, to_offset, 0, bytes),
                       place_in_array(from, from_offset, 0, bytes), bytes,
                       CopyKind::kDeviceToDevice));
  });
}

DRIVER_EXPORT Status cuMemcpyHtoAAsync_v2(Handle to, std::size_t offset, const void* from,
                                          std::size_t bytes, Handle stream) {
  return driver_call([&] {
    copy_in_order(copy_work(place_in_array(to, offset, 0, bytes), from, bytes, CopyKind::kDefault),
                  stream);
  });
}

DRIVER_EXPORT Status cuMemcpyAtoHAsync_v2(void* to, Handle from, std::size_t offset,
                                          std::size_t bytes, Handle stream) {
  return driver_call([&] {
    copy_in_order(copy_work(to, place_in_array(from, offset, 0, bytes), bytes, CopyKind::kDefault),
                  stream);
  });
}

DRIVER_EXPORT Status cuMemGetAddressRange_v2(std::uint64_t* base, std::size_t* bytes,
                                             void* pointer) {
  return driver_call([&] {
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    require(buffer != nullptr, Status::kSymbolNotFound);
    set_if_wanted(base, buffer->address);
    set_if_wanted(bytes, buffer->bytes);
  });
}

DRIVER_EXPORT Status cuPointerGetAttribute(void* value, int attribute, void* pointer) {
  return driver_call([&] {
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    require(buffer != nullptr);
    write_attribute(value, attribute, pointer, buffer.get());
  });
}

DRIVER_EXPORT Status cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                                            void* pointer) {
  return driver_call([&] {
    require(attributes != nullptr && values != nullptr);
    const sim::BufferPtr buffer = sim::machine().memory().find(pointer);
    for (unsigned i = 0; i < count; ++i)
      write_attribute(values[i], attributes[i], pointer, buffer.get());
  });
}

}  // namespace warpsmith::cudart
