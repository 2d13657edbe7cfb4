#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "compat/runtime/arrays.hpp"
#include "compat/runtime/call.hpp"
#include "compat/runtime/code.hpp"
#include "compat/runtime/findings.hpp"
#include "compat/runtime/work.hpp"
#include "core/error.hpp"

namespace warpsmith::runtime {
namespace {

using sim::MemoryKind;

constexpr std::size_t kLargestSpan = std::size_t{1} << 56;

enum class Place { kHost, kDevice, kEither };

void fail_on(std::vector<sim::Report> reports) {
  const bool is_refused = std::ranges::any_of(reports, &sim::Report::is_fault);
  report(std::move(reports));
  if (is_refused) throw Failure{.status = Status::kInvalidValue, .is_explained = true};
}

[[noreturn]] void fail_copy(std::string message, const sim::BufferPtr& buffer = nullptr,
                            std::uint64_t address = 0) {
  sim::Report bad_copy{.defect = sim::Defect::kBadCopy, .message = std::move(message)};
  if (buffer) bad_copy.buffer = buffer->note(address);
  report({std::move(bad_copy)});
  throw Failure{.status = Status::kInvalidValue, .is_explained = true};
}

// a * b + c, held at kLargestSpan: no buffer is that large, so it is refused like any overrun.
std::size_t multiply_add(std::size_t a, std::size_t b, std::size_t c) {
  std::size_t sum = 0;
  const bool overflows = __builtin_mul_overflow(a, b, &sum) || __builtin_add_overflow(sum, c, &sum);
  return overflows ? kLargestSpan : std::min(sum, kLargestSpan);
}

std::size_t offset_of(const CopySide& side, Size3 at) {
  const std::size_t row =
      multiply_add(side.position.z + at.z, side.memory.height, side.position.y + at.y);
  return multiply_add(row, side.memory.pitch, side.position.x + at.x);
}

std::byte* row_of(const CopySide& side, std::size_t y, std::size_t z) {
  return static_cast<std::byte*>(side.memory.data) + offset_of(side, {0, y, z});
}

bool is_mapped(std::uint64_t address, std::size_t bytes) {
  const std::uint64_t start = address - address % getpagesize();
  return msync(reinterpret_cast<void*>(start), address - start + bytes, MS_ASYNC) == 0 ||
         errno != ENOMEM;
}

// Checks a whole side before any row is written. The simulator reports on freed memory itself.
void check_range(std::string_view role, const void* data, std::size_t bytes, Place place) {
  const sim::Memory& memory = sim::machine().memory();
  const auto address = reinterpret_cast<std::uint64_t>(data);
  const sim::BufferPtr buffer = memory.find(data);
  if (!buffer) {
    if (memory.is_device_address(data)) return;
    if (!is_mapped(address, bytes)) {
      fail_copy(
          fmt::format("the {}, {} bytes at {:#x}, is not all in memory", role, bytes, address));
    }
    if (place != Place::kDevice) return;
    fail_copy(fmt::format("the {} is plain host memory, but the call says that it is on the device",
                          role));
  }
  if (!buffer->holds(address, bytes)) {
    fail_copy(fmt::format("the {} has {} bytes, which run {} bytes past the end of {}", role, bytes,
                          address + bytes - (buffer->address + buffer->bytes), buffer->label),
              buffer, address);
  }
  const bool host_can_touch = buffer->kind == MemoryKind::kManaged ||
                              buffer->kind == MemoryKind::kPinned ||
                              buffer->kind == MemoryKind::kHost;
  // NVIDIA calls this undefined, yet its runtime makes the copy, and working programs rely on that.
  if (place == Place::kHost && !host_can_touch) {
    warn_of_call(
        fmt::format("the {} is device memory, but the call says that it is on the host", role));
  }
}

void check_side(std::string_view role, const CopySide& side, Size3 extent, Place place) {
  const std::size_t end = offset_of(side, {extent.x, extent.y - 1, extent.z - 1});
  check_range(role, row_of(side, 0, 0), end - offset_of(side, {}), place);
}

bool is_empty(Size3 extent) { return extent.x == 0 || extent.y == 0 || extent.z == 0; }

std::byte* within_symbol(const void* symbol, std::size_t bytes, std::size_t offset) {
  const sim::BufferPtr buffer = find_symbol(symbol);
  const std::uint64_t address = buffer->address + offset;
  if (!buffer->holds(address, bytes)) {
    fail_copy(
        fmt::format("{} bytes from byte {} do not lie within {}", bytes, offset, buffer->label),
        buffer, address);
  }
  return reinterpret_cast<std::byte*>(address);
}

}  // namespace

NodeType type_of(const Work& work) {
  if (std::holds_alternative<GraphAllocation>(work)) return NodeType::kMemAlloc;
  if (std::holds_alternative<GraphFree>(work)) return NodeType::kMemFree;
  if (std::holds_alternative<Conditional>(work)) return NodeType::kConditional;
  if (std::holds_alternative<LibraryWork>(work)) return NodeType::kKernel;
  return static_cast<NodeType>(work.index());  // Work lists the others in NodeType's order.
}

CopyParameters copy_work(const CopyParameters& given) {
  using enum CopyKind;
  const CopyParameters copy = without_arrays(given);
  require(copy.kind >= kHostToHost && copy.kind <= kDefault, Status::kInvalidMemcpyDirection);
  if (is_empty(copy.extent)) return given;
  for (const CopySide& side : {copy.from, copy.to}) {
    const bool has_rows = copy.extent.y > 1 || copy.extent.z > 1;
    require(!has_rows || side.memory.pitch >= copy.extent.x, Status::kInvalidPitchValue);
    require(copy.extent.z == 1 || side.memory.height >= copy.extent.y);
  }
  const auto place = [&](CopyKind across) {
    if (copy.kind == kDefault) return Place::kEither;
    return copy.kind == across || copy.kind == kDeviceToDevice ? Place::kDevice : Place::kHost;
  };
  check_side("destination", copy.to, copy.extent, place(kHostToDevice));
  check_side("source", copy.from, copy.extent, place(kDeviceToHost));
  return given;
}

CopyParameters copy_work(void* to, const void* from, std::size_t bytes, CopyKind kind) {
  return copy_work({.from = {.memory = {const_cast<void*>(from), bytes, bytes, 1}},
                    .to = {.memory = {to, bytes, bytes, 1}},
                    .extent = {bytes, 1, 1},
                    .kind = kind});
}

CopyParameters copy_to_symbol(const void* symbol, const void* from, std::size_t bytes,
                              std::size_t offset, CopyKind kind) {
  require(kind != CopyKind::kHostToHost && kind != CopyKind::kDeviceToHost,
          Status::kInvalidMemcpyDirection);
  return copy_work(within_symbol(symbol, bytes, offset), from, bytes, kind);
}

CopyParameters copy_from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset,
                                CopyKind kind) {
  require(kind != CopyKind::kHostToHost && kind != CopyKind::kHostToDevice,
          Status::kInvalidMemcpyDirection);
  return copy_work(to, within_symbol(symbol, bytes, offset), bytes, kind);
}

FillParameters fill_work(const FillParameters& fill) {
  require(fill.element_bytes == 1 || fill.element_bytes == 2 || fill.element_bytes == 4);
  if (fill.width == 0 || fill.height == 0) return fill;
  const std::size_t row_bytes = multiply_add(fill.width, fill.element_bytes, 0);
  require(fill.height == 1 || fill.pitch >= row_bytes);
  check_range("destination", fill.to, multiply_add(fill.height - 1, fill.pitch, row_bytes),
              Place::kDevice);
  return fill;
}

void run(const CopyParameters& given, sim::StreamId stream) {
  const CopyParameters copy = without_arrays(given);
  Size3 extent = copy.extent;
  if (is_empty(extent)) return;
  if (copy.from.memory.pitch == extent.x && copy.to.memory.pitch == extent.x) {
    extent = {multiply_add(extent.x, extent.y, 0), 1, extent.z};
  }
  const auto bytes = static_cast<std::int64_t>(std::min(extent.x, kLargestSpan));
  const sim::BufferPtr target = sim::machine().memory().find(copy.to.memory.data);
  const bool fetches_results =
      !target || target->kind == MemoryKind::kPinned || target->kind == MemoryKind::kHost;
  for (std::size_t z = 0; z < extent.z; ++z) {
    for (std::size_t y = 0; y < extent.y; ++y) {
      if (fetches_results) report(sim::machine().check_result(row_of(copy.from, y, z), bytes));
      fail_on(sim::machine().copy(row_of(copy.to, y, z), row_of(copy.from, y, z), bytes, stream));
    }
  }
}

void run(const FillParameters& fill, sim::StreamId stream) {
  const auto row_bytes = static_cast<std::int64_t>(multiply_add(fill.width, fill.element_bytes, 0));
  for (std::size_t y = 0; y < fill.height && row_bytes > 0; ++y) {
    std::byte* row = static_cast<std::byte*>(fill.to) + y * fill.pitch;
    fail_on(sim::machine().fill(row, static_cast<std::uint8_t>(fill.value), row_bytes, stream));
    // The simulator fills with a byte, and has now checked and recorded the write.
    for (std::int64_t at = 0; fill.element_bytes > 1 && at < row_bytes; at += fill.element_bytes) {
      std::memcpy(row + at, &fill.value, fill.element_bytes);
    }
  }
}

}  // namespace warpsmith::runtime
