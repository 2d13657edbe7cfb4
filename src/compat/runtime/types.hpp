// The values and layouts that the runtime works in. They are those that CUDA's and HIP's interfaces
// have in common, so that an export layer converts only where its own differ.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dim3.hpp"

namespace warpsmith::runtime {

enum class Status : int {
  kSuccess = 0,
#define STATUS(name, value, text) k##name = (value),
#include "compat/runtime/status.def"
#undef STATUS
};

// A stream, event, graph, node, pool or library. Programs see a pointer; it is a number that is
// never used twice, so a stale one is always noticed.
enum class Handle : std::uintptr_t { kNull = 0, kLegacyStream = 1, kPerThreadStream = 2 };

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kEventExternal = 1;  // In a capture, make a node and not an edge.

enum class CopyKind : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kDefault };
enum class CaptureMode : int { kGlobal, kThreadLocal, kRelaxed };
enum class CaptureStatus : int { kNone, kActive, kInvalidated };

enum class NodeType : int {
  kKernel,
  kMemcpy,
  kMemset,
  kHost,
  kGraph,
  kEmpty,
  kWaitEvent,
  kEventRecord,
  kMemAlloc = 10,
  kMemFree,
  kConditional = 13,
};

// The others are hints, which change no result.
enum class LaunchAttributeId : int {
  kCooperative = 2,
  kClusterDimension = 4,
  kProgrammaticStreamSerialization = 6,
  kProgrammaticEvent,
  kPriority,
  kLaunchCompletionEvent = 12,
};

union LaunchAttributeValue {
  std::byte bytes[64];
  int number;
  std::uint32_t cluster[3];
  Handle event;
};

struct LaunchAttribute {
  LaunchAttributeId id;
  LaunchAttributeValue value;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
  Handle stream = Handle::kNull;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct PitchedPointer {
  void* data;
  std::size_t pitch;
  std::size_t width;
  std::size_t height;
};

// A position or a size; x is in bytes.
struct Size3 {
  std::size_t x, y, z;
};

struct CopySide {
  void* array;
  Size3 position;
  PitchedPointer memory;
};

struct CopyParameters {
  CopySide from;
  CopySide to;
  Size3 extent;
  CopyKind kind;
};

struct FillParameters {
  void* to;
  std::size_t pitch;
  unsigned value;
  unsigned element_bytes;
  std::size_t width;  // In elements.
  std::size_t height;
};

struct HostParameters {
  void (*function)(void*);
  void* data;
};

struct AllocationParameters {
  std::byte pool_and_access[104];
  std::size_t bytes;
  void* pointer;
};

// All zeros is a full dependency. Every edge is run as one.
struct EdgeData {
  std::byte bytes[8];
};

}  // namespace warpsmith::runtime
