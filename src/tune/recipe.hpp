// What a solver makes of a problem: plain data that says which kernels to launch, and with what.
// Compiling, fingerprinting, tracing and running are then the same for every solver.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <variant>
#include <vector>

#include "core/math.hpp"
#include "core/tensor_map.hpp"
#include "device/kernel_spec.hpp"

namespace warpsmith {

// A place in one of the call's buffers. The pointer is known only at launch.
struct BufferRef {
  static constexpr int kWorkspace = -1;

  int operand = 0;  // An index into Problem::operands(), or kWorkspace.
  std::int64_t byte_offset = 0;

  BufferRef operator+(std::int64_t bytes) const { return {operand, byte_offset + bytes}; }
};

// A tensor map, encoded at launch and passed by value.
struct TensorMapRef {
  BufferRef base;
  TensorMapDesc desc;
};

// A number or a struct, passed by value.
struct Value {
  template <class T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>)
  explicit Value(const T& value) : bytes(sizeof(T)), type(&typeid(T)) {
    // Padding is fingerprinted too, but GCC 12's __builtin_clear_padding also clears some members.
    std::memcpy(bytes.data(), &value, sizeof(T));
  }

  std::vector<std::byte> bytes;
  const std::type_info* type;  // For traces.
};

struct Argument {
  std::string name;  // For traces.
  std::variant<BufferRef, TensorMapRef, Value> content;
};

struct Launch {
  KernelSpec kernel;
  LaunchShape shape;
  std::vector<Argument> arguments;
};

// How a recipe's sums round. The verifier derives its bounds from this.
struct Arithmetic {
  // Tensor cores truncate at each step, so their error grows with the length and not its root.
  bool truncates = false;
  // The most terms that one accumulator takes before pieces are added; 0 for the whole sum.
  std::int64_t longest_sum = 0;
  // Above 1 for a transform such as Winograd's, which is not exact on integers: the factor by which
  // its error may exceed a direct sum's.
  double transform_error = 1;
};

struct Recipe {
  std::vector<Launch> launches;  // In stream order; none for an empty result.
  std::int64_t workspace_bytes = 0;
  Arithmetic arithmetic;

  // A new piece of the workspace, aligned to 256 bytes. It holds anything at all on entry.
  BufferRef reserve_workspace(std::int64_t bytes) {
    const std::int64_t offset = round_up(workspace_bytes, 256);
    workspace_bytes = offset + bytes;
    return {BufferRef::kWorkspace, offset};
  }
};

}  // namespace warpsmith
