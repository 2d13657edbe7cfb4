// cuSOLVER's dense functions are another face of cuBLAS's solvers.
#pragma once

#include <cusolverDn.h>

#include "compat/cublas/solvers.hpp"
#include "compat/cublas/typed.hpp"

namespace warpsmith::cusolver {

using cublas::Batch, cublas::Matrix, cublas::matrix, cublas::non_null, cublas::Work;

// `body` throws cuBLAS's statuses.
cusolverStatus_t api_call(const std::function<void()>& body,
                          const char* name = __builtin_FUNCTION());

// Puts the work that `plan` gives on the handle's stream. If that work sets no info, give it here.
cusolverStatus_t submit(cusolverDnHandle_t handle, const std::function<Work()>& plan,
                        int* info = nullptr, const char* name = __builtin_FUNCTION());

// No call uses a workspace. Each asks for a little, since programs take a null one for a failure.
cusolverStatus_t ask_for_workspace(cusolverDnHandle_t handle, int* elements,
                                   const char* name = __builtin_FUNCTION());
cusolverStatus_t ask_for_workspace(cusolverDnHandle_t handle, std::size_t* device_bytes,
                                   std::size_t* host_bytes,
                                   const char* name = __builtin_FUNCTION());

bool wants_vectors(cusolverEigMode_t mode);

}  // namespace warpsmith::cusolver
