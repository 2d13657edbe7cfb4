// The driver's interface, run-time compilers, and Hopper's corners, in a program with the static
// runtime and machine code, as nvcc builds it by default.
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <cstring>

#include "cases.hpp"

#define DRIVER(call) EXPECT(call, CUDA_SUCCESS)

constexpr const char* kSource = R"(
extern "C" __global__ void scale(int* data, int factor) { data[threadIdx.x] *= factor; })";

template <class Size, class Get>
std::string compile(const char* target, Size size_of, Get get) {
  nvrtcProgram program;
  nvrtcCreateProgram(&program, kSource, "scale.cu", 0, nullptr, nullptr);
  EXPECT(nvrtcCompileProgram(program, 1, &target), NVRTC_SUCCESS);
  size_t size = 0;
  size_of(program, &size);
  std::string code(size, 0);
  get(program, code.data());
  nvrtcDestroyProgram(&program);
  return code;
}

void run_scale(const std::string& code) {
  CUcontext context;
  CUmodule module;
  CUfunction scale;
  CUdeviceptr data;
  DRIVER(cuInit(0));
  DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
  DRIVER(cuCtxSetCurrent(context));
  DRIVER(cuModuleLoadData(&module, code.data()));
  EXPECT(cuModuleGetFunction(&scale, module, "absent"), CUDA_ERROR_NOT_FOUND);
  OK(cudaGetLastError());
  DRIVER(cuModuleGetFunction(&scale, module, "scale"));
  DRIVER(cuMemAlloc(&data, 32));
  DRIVER(cuMemsetD32(data, 7, 8));
  struct {
    CUdeviceptr data;
    int factor;
  } packed{data, 2};
  size_t bytes = sizeof packed;
  void* arguments[] = {&packed.data, &packed.factor};
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   nullptr};
  DRIVER(cuLaunchKernel(scale, 1, 1, 1, 8, 1, 1, 0, nullptr, nullptr, extra));

  CUstream stream;
  CUgraph graph;
  CUgraphExec exec;
  DRIVER(cuStreamCreate(&stream, 0));
  DRIVER(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  const CUlaunchConfig config{1, 1, 1, 4, 1, 1, 0, stream};
  DRIVER(cuLaunchKernelEx(&config, scale, arguments, nullptr));
  DRIVER(cuStreamEndCapture(stream, &graph));
  DRIVER(cuGraphInstantiate(&exec, graph, 0));
  DRIVER(cuGraphLaunch(exec, stream));

  int column[2] = {};
  CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                     .srcDevice = data,
                     .srcPitch = 16,
                     .dstMemoryType = CU_MEMORYTYPE_HOST,
                     .dstHost = column,
                     .dstPitch = 4,
                     .WidthInBytes = 4,
                     .Height = 2};
  DRIVER(cuMemcpy2D(&rows));
  EXPECT(column[0], 28), EXPECT(column[1], 14);
  OK(cudaFree(reinterpret_cast<void*>(data)));
  DRIVER(cuModuleUnload(module));
}

CASE(nvrtc_cubin) { run_scale(compile("-arch=sm_90", nvrtcGetCUBINSize, nvrtcGetCUBIN)); }

CASE(linked_cubin) {
  const std::string ptx = compile("-arch=compute_90", nvrtcGetPTXSize, nvrtcGetPTX);
  nvJitLinkHandle link;
  const char* target = "-arch=sm_90";
  EXPECT(nvJitLinkCreate(&link, 1, &target), NVJITLINK_SUCCESS);
  nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx.data(), ptx.size(), "scale");
  EXPECT(nvJitLinkComplete(link), NVJITLINK_SUCCESS);
  size_t size = 0;
  nvJitLinkGetLinkedCubinSize(link, &size);
  std::string cubin(size, 0);
  nvJitLinkGetLinkedCubin(link, cubin.data());
  run_scale(cubin);
}

__global__ void straddle(int* middle) {
  middle[static_cast<int>(threadIdx.x) - 1] = threadIdx.x + 1;
}

// One piece of memory, mapped twice in a row.
CASE(virtual_memory) {
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  size_t bytes = 0;
  CUdeviceptr start;
  CUmemGenericAllocationHandle memory;
  DRIVER(cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  DRIVER(cuMemAddressReserve(&start, 4 * bytes, 0, 0, 0));
  DRIVER(cuMemCreate(&memory, bytes, &properties, 0));
  for (const CUdeviceptr at : {start, start + bytes}) DRIVER(cuMemMap(at, bytes, 0, memory, 0));
  DRIVER(cuMemRelease(memory));
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  DRIVER(cuMemSetAccess(start, 2 * bytes, &access, 1));
  straddle<<<1, 2>>>(reinterpret_cast<int*>(start + bytes));
  int firsts[2] = {};
  const CUDA_MEMCPY3D planes{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                             .srcDevice = start,
                             .srcPitch = bytes,
                             .srcHeight = 1,
                             .dstMemoryType = CU_MEMORYTYPE_HOST,
                             .dstHost = firsts,
                             .dstPitch = 4,
                             .dstHeight = 1,
                             .WidthInBytes = 4,
                             .Height = 1,
                             .Depth = 2};
  DRIVER(cuMemcpy3D(&planes));
  EXPECT(firsts[0], 2), EXPECT(firsts[1], 2);
  DRIVER(cuMemUnmap(start, 2 * bytes));
  DRIVER(cuMemAddressFree(start, 4 * bytes));
}

CASE(linked_by_the_driver) {
  const std::string head = ".version 8.0\n.target sm_80\n.address_size 64\n";
  std::string parts[] = {head + ".visible .global .u32 seven = 7;",
                         head + R"(.extern .global .u32 seven;
      .visible .entry fetch(.param .u64 out) {
        .reg .u64 %place; .reg .u32 %value;
        ld.param.u64 %place, [out]; ld.global.u32 %value, [seven]; st.u32 [%place], %value; })"};
  int* out = managed<int>(1);
  CUlinkState link;
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  for (std::string& part : parts) {
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, part.data(), part.size() + 1, "part", 0, nullptr,
                     nullptr));
  }
  void* code = nullptr;
  size_t bytes = 0;
  CUmodule module;
  CUfunction fetch;
  void* arguments[] = {&out};
  OK(cuLinkComplete(link, &code, &bytes));
  OK(cuModuleLoadData(&module, code));
  OK(cuLinkDestroy(link));
  OK(cuModuleGetFunction(&fetch, module, "fetch"));
  OK(cuLaunchKernel(fetch, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  OK(cudaDeviceSynchronize());
  EXPECT(*out, 7);
  OK(cudaFree(out));
}

CASE(look_ups) {
  const auto find = [](const char* name, int version) {
    void* function = nullptr;
    DRIVER(cuGetProcAddress(name, &function, version, 0, nullptr));
    return function;
  };
  EXPECT(find("cuMemAlloc", 12000), &cuMemAlloc_v2);
  EXPECT(find("cuCtxCreate", 13000), &cuCtxCreate_v4);
  EXPECT(find("cuCtxCreate", 12000) != find("cuCtxCreate", 13000), true);
  EXPECT(find("cuNothing", 13000), 0);
  const char* name = nullptr;
  DRIVER(cuGetErrorName(CUDA_ERROR_INVALID_PTX, &name));
  EXPECT(std::strcmp(name, "CUDA_ERROR_INVALID_PTX"), 0);
}

__global__ void load_box(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ alignas(128) int tile[32];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), at = __cvta_generic_to_shared(&barrier);
  asm volatile(R"({ .reg .pred p; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;
    mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;
    cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {0}], [%1];
    W: mbarrier.try_wait.parity.shared.b64 p, [%1], 0; @!p bra W; })" ::"r"(to),
               "r"(at), "l"(&map)
               : "memory");
  *out = tile[31];
}

// CuTe clears bit 21 of a map's second word. Half of all addresses have it.
CASE(tensor_map_of_cute) {
  int *pool = managed<int>(1 << 20, 5), *out = managed<int>(1);
  for (int* base : {pool, pool + (1 << 19)}) {
    CUtensorMap map;
    const cuuint64_t extent = 32, stride = 0;
    const cuuint32_t box = 32, step = 1;
    DRIVER(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, base, &extent, &stride,
                                  &box, &step, {}, {}, {}, {}));
    reinterpret_cast<unsigned long long*>(&map)[1] &= ~(1ULL << 21);
    load_box<<<1, 1>>>(map, out);
    OK(cudaDeviceSynchronize());
    EXPECT(*out, 5);
  }
  cudaFree(pool), cudaFree(out);
}

__global__ void __cluster_dims__(2) release_both() {
  __shared__ unsigned long long barrier;
  const unsigned at = __cvta_generic_to_shared(&barrier);
  asm volatile(
      "mbarrier.init.shared.b64 [%0], 2; barrier.cluster.arrive; barrier.cluster.wait;" ::"r"(at));
  for (unsigned rank = 0; rank < 2; ++rank) {
    asm volatile(R"({ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1;
      mbarrier.arrive.shared::cluster.b64 _, [a]; })" ::"r"(at),
                 "r"(rank));
  }
}

CASE(arrival_after_exit) {
  release_both<<<2, 1>>>();
  OK(cudaDeviceSynchronize());
}

__global__ void hoard(volatile float* data) {
  float held[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 100; ++i) data[i] = held[99 - i];
}

CASE(too_many_registers) {
  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, hoard));
  EXPECT(attributes.numRegs >= 100, true);
  float* data = managed<float>(100);
  hoard<<<1, attributes.maxThreadsPerBlock>>>(data);
  OK(cudaGetLastError());
  hoard<<<1, 1024>>>(data);
  EXPECT(cudaGetLastError(), cudaErrorLaunchOutOfResources);
}

int main(int argc, char** argv) { return run_cases(argc, argv); }
