// libcublasLt's handle, and what it says of itself.
#include "compat/cublas/identity.hpp"

namespace warpsmith::cublas {
extern "C" {

int cublasLtCreate(const void** handle) {
  static const char kHandle = 0;  // No call reads it.
  if (handle == nullptr) return kInvalidValue;
  *handle = &kHandle;
  return 0;
}

int cublasLtDestroy(const void* /*handle*/) { return 0; }

std::size_t cublasLtGetVersion() { return version_number(CUBLAS_MAJOR_VERSION); }
std::size_t cublasLtGetCudartVersion() { return runtime_version(CUBLAS_MAJOR_VERSION); }

int cublasLtGetProperty(int property, int* value) {
  return write_property(CUBLAS_MAJOR_VERSION, property, value);
}

const char* cublasLtGetStatusName(int status) { return text_of(status).name; }
const char* cublasLtGetStatusString(int status) { return text_of(status).meaning; }

}  // extern "C"
}  // namespace warpsmith::cublas
