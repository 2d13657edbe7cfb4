// cuBLASLt's descriptors. A program may keep one in its own memory and copy it, so each is plain
// data that fits the opaque struct of NVIDIA's header.
#pragma once

#include <cublasLt.h>

#include <cstring>

#include "compat/cublas/arguments.hpp"

namespace warpsmith::cublas {

struct Layout {
  using Opaque = cublasLtMatrixLayoutOpaque_t;
  static constexpr std::uint32_t kMark = 0x574C'4159;

  std::uint32_t mark = kMark;
  std::int32_t type = 0;
  std::int64_t rows = 0, columns = 0, lead = 0;
  std::int32_t order = CUBLASLT_ORDER_COL;
  std::int32_t batch_count = 1;
  std::int64_t batch_stride = 0, plane_offset = 0;
  std::int32_t is_listed = 0;
};

struct Matmul {
  using Opaque = cublasLtMatmulDescOpaque_t;
  static constexpr std::uint32_t kMark = 0x574D'554C;

  std::uint32_t mark = kMark;
  std::int32_t compute_type = 0, scale_type = 0;
  std::int32_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  std::int32_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N, op_c = CUBLAS_OP_N;
  std::int32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  std::int32_t bias_type = -1;
  const void* bias = nullptr;
  std::int64_t bias_batch_stride = 0;
  // These change no result.
  std::int32_t sm_count = 0;
  std::int8_t accumulates_fast = 0;
};

// None of it changes the choice, since there is one algorithm.
struct Preference {
  using Opaque = cublasLtMatmulPreferenceOpaque_t;
  static constexpr std::uint32_t kMark = 0x5750'5246;

  std::uint32_t mark = kMark;
  std::uint32_t search_mode = CUBLASLT_SEARCH_BEST_FIT;
  std::uint64_t workspace_bytes = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::uint32_t alignment_a = 256, alignment_b = 256, alignment_c = 256, alignment_d = 256;
  float waves = 0;
  std::uint64_t implementations = ~std::uint64_t{0};
};

template <class T>
T read_descriptor(const typename T::Opaque* opaque, const char* name) {
  static_assert(sizeof(T) <= sizeof *opaque);
  T descriptor;
  std::memcpy(static_cast<void*>(&descriptor), non_null(opaque, name), sizeof descriptor);
  if (descriptor.mark == T::kMark) return descriptor;
  throw invalid_value("{} is destroyed, or was never created", name);
}

}  // namespace warpsmith::cublas
