// cuFFT's functions. No plan needs a work area.
#include <cufftXt.h>

#include <optional>

#include "compat/cufft/plan.hpp"

namespace warpsmith::cufft {
namespace {

using runtime::set_if_wanted;
using stand_in::rejection;
using Types = std::pair<NumberType, NumberType>;

struct Handle {
  std::optional<Plan> plan;
  cudaStream_t stream = nullptr;
};

struct Handles {
  std::map<cufftHandle, Handle> live;
  cufftHandle last = 0;
};

cufftResult api_call(const std::function<void()>& body, const char* name = __builtin_FUNCTION()) {
  return static_cast<cufftResult>(
      stand_in::library_call({CUFFT_NOT_SUPPORTED, CUFFT_EXEC_FAILED}, body, name));
}

template <class T>
T* non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw rejection(CUFFT_INVALID_VALUE, "{} is null", name);
  return pointer;
}

Handle& live(cufftHandle handle) {
  auto& all = runtime::lasting<Handles>().live;
  if (all.contains(handle)) return all.at(handle);
  throw rejection(CUFFT_INVALID_PLAN, "plan {} is destroyed, or was never created", handle);
}

void create(cufftHandle* handle, const std::optional<Plan>& plan) {
  auto& [all, last] = runtime::lasting<Handles>();
  all[*non_null(handle, "plan") = ++last].plan = plan;
}

void make(cufftHandle handle, const Plan& plan, std::size_t* work_bytes) {
  live(handle).plan = plan;
  set_if_wanted(work_bytes, 0);
}

Types types_of(cufftType type) {
  const DataType real = type == CUFFT_D2Z || type == CUFFT_Z2D || type == CUFFT_Z2Z
                            ? DataType::kFp64
                            : DataType::kFp32;
  if (real == DataType::kFp32 && type != CUFFT_R2C && type != CUFFT_C2R && type != CUFFT_C2C)
    throw rejection(CUFFT_INVALID_TYPE, "type is {}, which is no cufftType",
                    static_cast<int>(type));
  return {{real, type != CUFFT_R2C && type != CUFFT_D2Z},
          {real, type != CUFFT_C2R && type != CUFFT_Z2D}};
}

Plan simple_plan(const Sizes& shape, cufftType type, int batch = 1) {
  Plan plan{shape, batch, {types_of(type).first}, {types_of(type).second}};
  plan.check();
  return plan;
}

template <class Int>
struct Layout {
  const Int* embedding;
  Int stride, distance;
};

template <class Int>
Plan general_plan(int rank, const Int* sizes, Layout<Int> input, Layout<Int> output, Types types,
                  Int batch) {
  if (rank < 1 || rank > 3)
    throw rejection(CUFFT_INVALID_SIZE, "rank is {}; it must be from 1 to 3", rank);
  const auto side = [&](NumberType type, Layout<Int> layout) -> Side {
    if (layout.embedding == nullptr) return {type};
    return {type, Sizes(layout.embedding, layout.embedding + rank), layout.stride, layout.distance};
  };
  non_null(sizes, "n");
  Plan plan{Sizes(sizes, sizes + rank), batch, side(types.first, input),
            side(types.second, output)};
  plan.check();
  return plan;
}

cufftResult execute(cufftHandle handle, std::optional<cufftType> type, const void* from, void* to,
                    int direction, const char* call = __builtin_FUNCTION()) {
  const auto body = [&] {
    const Handle& state = live(handle);
    if (!state.plan) throw rejection(CUFFT_INVALID_PLAN, "plan {} has not been made", handle);
    const Plan& plan = *state.plan;
    if (type && types_of(*type) != Types(plan.input.type, plan.output.type)) {
      throw rejection(CUFFT_INVALID_VALUE, "the plan is from {} to {}", plan.input.type.name(),
                      plan.output.type.name());
    }
    if (plan.input.type == plan.output.type && direction != CUFFT_FORWARD &&
        direction != CUFFT_INVERSE)
      throw rejection(CUFFT_INVALID_VALUE, "direction is {}; it must be -1 or 1", direction);
    non_null(from, "idata");
    non_null(to, "odata");
    stand_in::enqueue(state.stream, [=](Queue& queue) { plan.run(queue, from, to, direction); });
  };
  return api_call(body, call);
}

}  // namespace

extern "C" {

cufftResult cufftCreate(cufftHandle* handle) {
  return api_call([&] { create(handle, std::nullopt); });
}

cufftResult cufftDestroy(cufftHandle handle) {
  return api_call([&] {
    live(handle);
    runtime::lasting<Handles>().live.erase(handle);
  });
}

cufftResult cufftPlan1d(cufftHandle* handle, int nx, cufftType type, int batch) {
  return api_call([&] { create(handle, simple_plan({nx}, type, batch)); });
}

cufftResult cufftPlan2d(cufftHandle* handle, int nx, int ny, cufftType type) {
  return api_call([&] { create(handle, simple_plan({nx, ny}, type)); });
}

cufftResult cufftPlan3d(cufftHandle* handle, int nx, int ny, int nz, cufftType type) {
  return api_call([&] { create(handle, simple_plan({nx, ny, nz}, type)); });
}

cufftResult cufftPlanMany(cufftHandle* handle, int rank, int* n, int* inembed, int istride,
                          int idist, int* onembed, int ostride, int odist, cufftType type,
                          int batch) {
  return api_call([&] {
    create(handle, general_plan<int>(rank, n, {inembed, istride, idist}, {onembed, ostride, odist},
                                     types_of(type), batch));
  });
}

cufftResult cufftMakePlan1d(cufftHandle handle, int nx, cufftType type, int batch,
                            std::size_t* bytes) {
  return api_call([&] { make(handle, simple_plan({nx}, type, batch), bytes); });
}

cufftResult cufftMakePlan2d(cufftHandle handle, int nx, int ny, cufftType type,
                            std::size_t* bytes) {
  return api_call([&] { make(handle, simple_plan({nx, ny}, type), bytes); });
}

cufftResult cufftMakePlan3d(cufftHandle handle, int nx, int ny, int nz, cufftType type,
                            std::size_t* bytes) {
  return api_call([&] { make(handle, simple_plan({nx, ny, nz}, type), bytes); });
}

cufftResult cufftMakePlanMany(cufftHandle handle, int rank, int* n, int* inembed, int istride,
                              int idist, int* onembed, int ostride, int odist, cufftType type,
                              int batch, std::size_t* bytes) {
  return api_call([&] {
    make(handle,
         general_plan<int>(rank, n, {inembed, istride, idist}, {onembed, ostride, odist},
                           types_of(type), batch),
         bytes);
  });
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* n, long long* inembed,
                                long long istride, long long idist, long long* onembed,
                                long long ostride, long long odist, cufftType type, long long batch,
                                std::size_t* bytes) {
  return api_call([&] {
    make(handle,
         general_plan<long long>(rank, n, {inembed, istride, idist}, {onembed, ostride, odist},
                                 types_of(type), batch),
         bytes);
  });
}

cufftResult cufftXtMakePlanMany(cufftHandle handle, int rank, long long* n, long long* inembed,
                                long long istride, long long idist, cudaDataType input,
                                long long* onembed, long long ostride, long long odist,
                                cudaDataType output, long long batch, std::size_t* bytes,
                                cudaDataType /*arithmetic*/) {
  return api_call([&] {
    const Types types({input, "the input", CUFFT_INVALID_TYPE},
                      {output, "the output", CUFFT_INVALID_TYPE});
    make(handle,
         general_plan<long long>(rank, n, {inembed, istride, idist}, {onembed, ostride, odist},
                                 types, batch),
         bytes);
  });
}

cufftResult cufftGetSize(cufftHandle handle, std::size_t* bytes) {
  return api_call([&] {
    live(handle);
    *non_null(bytes, "workSize") = 0;
  });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int /*allocates*/) {
  return api_call([&] { live(handle); });
}
cufftResult cufftSetWorkArea(cufftHandle handle, void* /*area*/) {
  return api_call([&] { live(handle); });
}
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return api_call([&] { live(handle).stream = stream; });
}

// That of the headers that this was built with.
cufftResult cufftGetVersion(int* version) {
  return api_call([&] { *non_null(version, "version") = CUFFT_VERSION; });
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* from, cufftComplex* to, int direction) {
  return execute(handle, CUFFT_C2C, from, to, direction);
}
cufftResult cufftExecR2C(cufftHandle handle, cufftReal* from, cufftComplex* to) {
  return execute(handle, CUFFT_R2C, from, to, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* from, cufftReal* to) {
  return execute(handle, CUFFT_C2R, from, to, CUFFT_INVERSE);
}
cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* from, cufftDoubleComplex* to,
                         int direction) {
  return execute(handle, CUFFT_Z2Z, from, to, direction);
}
cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal* from, cufftDoubleComplex* to) {
  return execute(handle, CUFFT_D2Z, from, to, CUFFT_FORWARD);
}
cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex* from, cufftDoubleReal* to) {
  return execute(handle, CUFFT_Z2D, from, to, CUFFT_INVERSE);
}
cufftResult cufftXtExec(cufftHandle handle, void* from, void* to, int direction) {
  return execute(handle, std::nullopt, from, to, direction);
}

}  // extern "C"
}  // namespace warpsmith::cufft
