#include "compat/cublas/lt/descriptors.hpp"

#include <deque>
#include <span>

namespace warpsmith::cublas {
namespace {

using Bytes = std::span<std::byte>;

template <class T>
Bytes bytes_of(T& field) {
  return std::as_writable_bytes(std::span(&field, 1));
}

[[noreturn]] void refuse_attribute(int attribute) {
  throw not_supported("attribute {} is not implemented", attribute);
}

Bytes field_of(Layout& layout, int attribute) {
  constexpr int kBatchMode = 8;  // Older headers do not name it.
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE: return bytes_of(layout.type);
    case CUBLASLT_MATRIX_LAYOUT_ORDER: return bytes_of(layout.order);
    case CUBLASLT_MATRIX_LAYOUT_ROWS: return bytes_of(layout.rows);
    case CUBLASLT_MATRIX_LAYOUT_COLS: return bytes_of(layout.columns);
    case CUBLASLT_MATRIX_LAYOUT_LD: return bytes_of(layout.lead);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return bytes_of(layout.batch_count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return bytes_of(layout.batch_stride);
    case CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: return bytes_of(layout.plane_offset);
    case kBatchMode: return bytes_of(layout.is_listed);
    default: refuse_attribute(attribute);
  }
}

Bytes field_of(Matmul& matmul, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: return bytes_of(matmul.compute_type);
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE: return bytes_of(matmul.scale_type);
    case CUBLASLT_MATMUL_DESC_POINTER_MODE: return bytes_of(matmul.pointer_mode);
    case CUBLASLT_MATMUL_DESC_TRANSA: return bytes_of(matmul.op_a);
    case CUBLASLT_MATMUL_DESC_TRANSB: return bytes_of(matmul.op_b);
    case CUBLASLT_MATMUL_DESC_TRANSC: return bytes_of(matmul.op_c);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return bytes_of(matmul.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return bytes_of(matmul.bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: return bytes_of(matmul.bias_batch_stride);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return bytes_of(matmul.bias_type);
    case CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: return bytes_of(matmul.sm_count);
    case CUBLASLT_MATMUL_DESC_FAST_ACCUM: return bytes_of(matmul.accumulates_fast);
    default: refuse_attribute(attribute);
  }
}

Bytes field_of(Preference& preference, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_SEARCH_MODE: return bytes_of(preference.search_mode);
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return bytes_of(preference.workspace_bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return bytes_of(preference.reductions);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return bytes_of(preference.alignment_a);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return bytes_of(preference.alignment_b);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return bytes_of(preference.alignment_c);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return bytes_of(preference.alignment_d);
    case CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: return bytes_of(preference.waves);
    case CUBLASLT_MATMUL_PREF_IMPL_MASK: return bytes_of(preference.implementations);
    default: refuse_attribute(attribute);
  }
}

// The descriptors that the library made. The last few that were destroyed stay readable, so that a
// use of one is noticed.
template <class T>
struct Created {
  static constexpr std::size_t kRemembered = 1024;
  using Pointer = std::unique_ptr<typename T::Opaque>;
  std::map<const void*, Pointer> live;
  std::deque<Pointer> destroyed;
};

template <class T>
void write_descriptor(typename T::Opaque* opaque, const T& descriptor) {
  std::memcpy(static_cast<void*>(opaque), &descriptor, sizeof descriptor);
}

template <class T>
cublasStatus_t initialize(typename T::Opaque* opaque, std::size_t room, const T& descriptor,
                          const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        require_at_least(static_cast<std::int64_t>(room), sizeof *opaque, "size");
        write_descriptor(non_null(opaque, "the descriptor"), descriptor);
      },
      call);
}

template <class T>
cublasStatus_t create(typename T::Opaque** result, const T& descriptor,
                      const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        auto opaque = std::make_unique<typename T::Opaque>();
        *non_null(result, "the result") = opaque.get();
        write_descriptor(*result, descriptor);
        runtime::lasting<Created<T>>().live[*result] = std::move(opaque);
      },
      call);
}

template <class T>
cublasStatus_t destroy(typename T::Opaque* opaque, const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        if (opaque == nullptr) return;
        auto& [live, destroyed] = runtime::lasting<Created<T>>();
        auto entry = live.extract(opaque);
        if (!entry) throw invalid_value("the descriptor is destroyed, or was never created");
        *opaque = {};
        destroyed.push_back(std::move(entry.mapped()));
        if (destroyed.size() > Created<T>::kRemembered) destroyed.pop_front();
      },
      call);
}

void require_size(int attribute, std::size_t bytes, Bytes field) {
  if (bytes == field.size()) return;
  throw invalid_value("sizeInBytes is {}; attribute {} has {}", bytes, attribute, field.size());
}

template <class T>
cublasStatus_t set(typename T::Opaque* opaque, int attribute, const void* value, std::size_t bytes,
                   const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        T descriptor = read_descriptor<T>(opaque, "the descriptor");
        const Bytes field = field_of(descriptor, attribute);
        require_size(attribute, bytes, field);
        std::memcpy(field.data(), non_null(value, "buf"), bytes);
        write_descriptor(opaque, descriptor);
      },
      call);
}

template <class T>
cublasStatus_t get(typename T::Opaque* opaque, int attribute, void* value, std::size_t bytes,
                   std::size_t* written, const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        T descriptor = read_descriptor<T>(opaque, "the descriptor");
        const Bytes field = field_of(descriptor, attribute);
        if (bytes == 0) {
          non_null(written, "sizeWritten");
        } else {
          require_size(attribute, bytes, field);
          std::memcpy(non_null(value, "buf"), field.data(), bytes);
        }
        runtime::set_if_wanted(written, field.size());
      },
      call);
}

Layout layout_of(cudaDataType type, std::uint64_t rows, std::uint64_t columns, std::int64_t lead) {
  return {.type = type,
          .rows = static_cast<std::int64_t>(rows),
          .columns = static_cast<std::int64_t>(columns),
          .lead = lead};
}

}  // namespace

extern "C" {

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t lead) {
  return create(layout, layout_of(type, rows, columns, lead));
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, std::size_t room,
                                                 cudaDataType type, std::uint64_t rows,
                                                 std::uint64_t columns, std::int64_t lead) {
  return initialize(layout, room, layout_of(type, rows, columns, lead));
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* desc, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(desc, Matmul{.compute_type = compute, .scale_type = scale});
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t desc, std::size_t room,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  return initialize(desc, room, Matmul{.compute_type = compute, .scale_type = scale});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference,
                                                     std::size_t room) {
  return initialize(preference, room, Preference{});
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define ACCESSORS(Name, T, Attribute)                                                              \
  cublasStatus_t cublasLt##Name##Destroy(T::Opaque* opaque) { return destroy<T>(opaque); }         \
  cublasStatus_t cublasLt##Name##SetAttribute(T::Opaque* opaque, Attribute attribute,              \
                                              const void* value, std::size_t bytes) {              \
    return set<T>(opaque, attribute, value, bytes);                                                \
  }                                                                                                \
  cublasStatus_t cublasLt##Name##GetAttribute(T::Opaque* opaque, Attribute attribute, void* value, \
                                              std::size_t bytes, std::size_t* written) {           \
    return get<T>(opaque, attribute, value, bytes, written);                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)
ACCESSORS(MatrixLayout, Layout, cublasLtMatrixLayoutAttribute_t)
ACCESSORS(MatmulDesc, Matmul, cublasLtMatmulDescAttributes_t)
ACCESSORS(MatmulPreference, Preference, cublasLtMatmulPreferenceAttributes_t)
#undef ACCESSORS

}  // extern "C"
}  // namespace warpsmith::cublas
