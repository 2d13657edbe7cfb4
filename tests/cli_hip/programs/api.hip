// Calls the runtime through HIP's own header, which so checks the stand-in's layouts and numbers.
// Its argument is a code object with the kernel of module.hip.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <string>

#define EXPECT(...) ((__VA_ARGS__) ? 0 : std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__))
#define OK(...) EXPECT((__VA_ARGS__) == hipSuccess)

__constant__ int factors[2] = {2, 3};
__device__ int total = 5;
__managed__ int shared_with_host = 7;

__global__ void scale(int* values) {
  values[threadIdx.x] *= factors[threadIdx.x % 2];
  atomicAdd(&total, 1);
  if (threadIdx.x == 0) shared_with_host += 1;
}

__global__ void greet(const char* name) {
  printf("%s of lane %d: %.2f %#x %lld, and more words than one packet of a message can hold\n",
         name, threadIdx.x, 0.5 * threadIdx.x, 255, 1LL << 40);
}

std::string check_device() {
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 0));
  EXPECT(properties.warpSize == 64 && properties.sharedMemPerBlock == 65536 &&
         properties.major == 9);
  EXPECT(properties.maxThreadsDim[2] == 1024 && properties.arch.hasWarpShuffle &&
         !properties.arch.hasDynamicParallelism);
  int units = 0;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  EXPECT(units == properties.multiProcessorCount && units > 100);
  EXPECT(hipSetDevice(1) == hipErrorInvalidDevice && hipGetLastError() == hipErrorInvalidDevice);
  EXPECT(std::strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory") == 0);
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(scale)));
  EXPECT(attributes.numRegs > 0 && attributes.maxThreadsPerBlock == 1024 &&
         attributes.maxDynamicSharedSizeBytes == 65536);
  int blocks = 0, threads = 0;
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &threads, scale));
  EXPECT(blocks >= units && threads % 64 == 0);
  return properties.gcnArchName;
}

int main(int, char** argv) {
  std::puts(check_device().c_str());
  int *device, *host;
  OK(hipMalloc(&device, 4 * sizeof(int)));
  OK(hipHostMalloc(&host, 4 * sizeof(int), hipHostMallocCoherent));
  hipPointerAttribute_t about;
  OK(hipPointerGetAttributes(&about, host));
  EXPECT(about.type == hipMemoryTypeHost && about.hostPointer == host);

  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t exec;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(hipMemsetD32Async(device, 1, 4, stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  scale<<<1, 4, 0, stream>>>(device);
  OK(hipStreamEndCapture(stream, &graph));
  hipGraphNode_t first, second;
  size_t count = 1;
  OK(hipGraphGetNodes(graph, &first, &count));
  void* arguments[] = {&device};
  const hipKernelNodeParams node{.blockDim = 4,
                                 .func = reinterpret_cast<void*>(scale),
                                 .gridDim = 1,
                                 .kernelParams = arguments};
  OK(hipGraphAddKernelNode(&second, graph, &first, 1, &node));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(exec, stream));

  hipModule_t module;
  hipFunction_t add;
  OK(hipModuleLoad(&module, argv[1]));
  EXPECT(hipModuleGetFunction(&add, module, "absent") == hipErrorNotFound);
  OK(hipModuleGetFunction(&add, module, "add"));
  struct {
    int* values;
    int amount;
  } packed{device, 100};
  size_t bytes = sizeof packed;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(add, 2, 1, 1, 2, 1, 1, 0, stream, nullptr, extra));
  OK(hipMemcpyWithStream(host, device, 4 * sizeof(int), hipMemcpyDeviceToHost, stream));
  EXPECT(host[0] == 104 && host[1] == 109 && host[3] == 109 && shared_with_host == 9);
  OK(hipMemcpyFromSymbol(host, total, sizeof(int)));
  EXPECT(host[0] == 13);

  OK(hipMemcpyHtoD(device, const_cast<char*>("Hello"), 6));
  greet<<<1, 2>>>(reinterpret_cast<const char*>(device));
  OK(hipDeviceSynchronize());
  OK(hipModuleUnload(module));
  OK(hipFree(device));
  OK(hipFree(host));
}
