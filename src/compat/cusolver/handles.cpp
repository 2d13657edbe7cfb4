// The handle, and the settings that calls take. Every iteration here runs to convergence and sorts,
// so no setting is kept.
#include "compat/cusolver/call.hpp"

// NVIDIA's header declares these types and no more.
struct cusolverDnContext {
  cudaStream_t stream = nullptr;
};
struct cusolverDnParams {};
struct syevjInfo {};
struct gesvdjInfo {};

namespace warpsmith::cusolver {
namespace {

template <class T>
T& live(T* object) {
  return stand_in::Objects<T>::find(object, "the handle", CUBLAS_STATUS_NOT_INITIALIZED);
}

template <class T>
cusolverStatus_t create(T** object, const char* call = __builtin_FUNCTION()) {
  return api_call([&] { *non_null(object, "the result") = stand_in::Objects<T>::create(); }, call);
}

template <class T>
cusolverStatus_t destroy(T* object, const char* call = __builtin_FUNCTION()) {
  return api_call(
      [&] {
        live(object);
        stand_in::Objects<T>::destroy(object);
      },
      call);
}

template <class T>
cusolverStatus_t accept(T* object, const char* call = __builtin_FUNCTION()) {
  return api_call([&] { live(object); }, call);
}

}  // namespace

cusolverStatus_t api_call(const std::function<void()>& body, const char* name) {
  const auto translated = [&] {
    try {
      body();
    } catch (stand_in::Rejection& rejected) {
      rejected.status =
          rejected.status == CUBLAS_STATUS_NOT_INITIALIZED ? CUSOLVER_STATUS_NOT_INITIALIZED
          : rejected.status == CUBLAS_STATUS_NOT_SUPPORTED ? CUSOLVER_STATUS_NOT_SUPPORTED
                                                           : CUSOLVER_STATUS_INVALID_VALUE;
      throw;
    }
  };
  return static_cast<cusolverStatus_t>(stand_in::library_call(
      {CUSOLVER_STATUS_NOT_SUPPORTED, CUSOLVER_STATUS_EXECUTION_FAILED}, translated, name));
}

cusolverStatus_t submit(cusolverDnHandle_t handle, const std::function<Work()>& plan, int* info,
                        const char* name) {
  const auto body = [&] {
    cudaStream_t stream = live(handle).stream;
    stand_in::enqueue(stream, [work = plan(), info](stand_in::Queue& queue) {
      work(queue);
      if (info != nullptr) queue.fill(info, 0, sizeof *info);
    });
  };
  return api_call(body, name);
}

cusolverStatus_t ask_for_workspace(cusolverDnHandle_t handle, int* elements, const char* name) {
  return api_call(
      [&] {
        live(handle);
        *non_null(elements, "lwork") = 1;
      },
      name);
}

cusolverStatus_t ask_for_workspace(cusolverDnHandle_t handle, std::size_t* device_bytes,
                                   std::size_t* host_bytes, const char* name) {
  return api_call(
      [&] {
        live(handle);
        *non_null(device_bytes, "workspaceInBytesOnDevice") = sizeof(cuDoubleComplex);
        *non_null(host_bytes, "workspaceInBytesOnHost") = 0;
      },
      name);
}

bool wants_vectors(cusolverEigMode_t mode) {
  cublas::require_within(mode, CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR, "jobz");
  return mode == CUSOLVER_EIG_MODE_VECTOR;
}

extern "C" {

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) { return create(handle); }
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) { return destroy(handle); }

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  return api_call([&] { live(handle).stream = stream; });
}

cusolverStatus_t cusolverDnGetStream(cusolverDnHandle_t handle, cudaStream_t* stream) {
  return api_call([&] { *non_null(stream, "streamId") = live(handle).stream; });
}

// Those of the headers that this was built with.
cusolverStatus_t cusolverGetVersion(int* version) {
  return api_call([&] { *non_null(version, "version") = CUSOLVER_VERSION; });
}

cusolverStatus_t cusolverGetProperty(libraryPropertyType type, int* value) {
  return api_call([&] {
    cublas::require_within(type, MAJOR_VERSION, PATCH_LEVEL, "type");
    constexpr int kParts[] = {CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH};
    *non_null(value, "value") = kParts[type];
  });
}

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params) { return create(params); }
cusolverStatus_t cusolverDnDestroyParams(cusolverDnParams_t params) { return destroy(params); }

cusolverStatus_t cusolverDnCreateSyevjInfo(syevjInfo_t* info) { return create(info); }
cusolverStatus_t cusolverDnDestroySyevjInfo(syevjInfo_t info) { return destroy(info); }
cusolverStatus_t cusolverDnXsyevjSetTolerance(syevjInfo_t info, double /*tolerance*/) {
  return accept(info);
}
cusolverStatus_t cusolverDnXsyevjSetMaxSweeps(syevjInfo_t info, int /*sweeps*/) {
  return accept(info);
}
cusolverStatus_t cusolverDnXsyevjSetSortEig(syevjInfo_t info, int /*sorts*/) {
  return accept(info);
}

cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* info) { return create(info); }
cusolverStatus_t cusolverDnDestroyGesvdjInfo(gesvdjInfo_t info) { return destroy(info); }
cusolverStatus_t cusolverDnXgesvdjSetTolerance(gesvdjInfo_t info, double /*tolerance*/) {
  return accept(info);
}
cusolverStatus_t cusolverDnXgesvdjSetMaxSweeps(gesvdjInfo_t info, int /*sweeps*/) {
  return accept(info);
}
cusolverStatus_t cusolverDnXgesvdjSetSortEig(gesvdjInfo_t info, int /*sorts*/) {
  return accept(info);
}

}  // extern "C"
}  // namespace warpsmith::cusolver
