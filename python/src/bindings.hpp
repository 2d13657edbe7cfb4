// The extension module, warpsmith._native. Each operation binds the function that describes it;
// planning and running are the same for all. python/warpsmith/_native.pyi lists what is bound.
#pragma once

#include <nanobind/nanobind.h>

namespace warpsmith::python {

void guard_fork_and_exit();

void bind_plans(nanobind::module_& module);
void bind_arrays(nanobind::module_& module);
void bind_call(nanobind::module_& module);
void bind_conv(nanobind::module_& module);
void bind_gemm(nanobind::module_& module);
void bind_nn(nanobind::module_& module);
void bind_norm(nanobind::module_& module);
void bind_tensor_ops(nanobind::module_& module);
void bind_topk(nanobind::module_& module);
void bind_torch(nanobind::module_& module);

}  // namespace warpsmith::python
