// Of cuSPARSE there is only the handle, which MAGMA makes for its dense routines too. Every other
// function is refused by its name.
#include <cusparse.h>

#include "compat/stand_in/call.hpp"

// NVIDIA's header declares this type and no more.
struct cusparseContext {};

namespace warpsmith::cusparse {
namespace {

using Handles = stand_in::Objects<cusparseContext>;

cusparseStatus_t api_call(const std::function<void()>& body,
                          const char* name = __builtin_FUNCTION()) {
  return static_cast<cusparseStatus_t>(stand_in::library_call(
      {CUSPARSE_STATUS_NOT_SUPPORTED, CUSPARSE_STATUS_EXECUTION_FAILED}, body, name));
}

void require_live(cusparseHandle_t handle) {
  Handles::find(handle, "the handle", CUSPARSE_STATUS_NOT_INITIALIZED);
}

}  // namespace

extern "C" {

cusparseStatus_t cusparseCreate(cusparseHandle_t* handle) {
  return api_call([&] {
    if (handle == nullptr)
      throw stand_in::rejection(CUSPARSE_STATUS_INVALID_VALUE, "handle is null");
    *handle = Handles::create();
  });
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) {
  return api_call([&] {
    require_live(handle);
    Handles::destroy(handle);
  });
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t /*stream*/) {
  return api_call([&] { require_live(handle); });
}

const char* cusparseGetErrorName(cusparseStatus_t status) {
  switch (status) {
    case CUSPARSE_STATUS_SUCCESS: return "CUSPARSE_STATUS_SUCCESS";
    case CUSPARSE_STATUS_NOT_INITIALIZED: return "CUSPARSE_STATUS_NOT_INITIALIZED";
    case CUSPARSE_STATUS_INVALID_VALUE: return "CUSPARSE_STATUS_INVALID_VALUE";
    case CUSPARSE_STATUS_NOT_SUPPORTED: return "CUSPARSE_STATUS_NOT_SUPPORTED";
    default: return "unrecognized error code";
  }
}

const char* cusparseGetErrorString(cusparseStatus_t status) { return cusparseGetErrorName(status); }

}  // extern "C"
}  // namespace warpsmith::cusparse
