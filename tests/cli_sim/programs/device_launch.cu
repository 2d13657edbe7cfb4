// Kernels that launch kernels, or steer a graph. The cases pass on an H100 too; those whose names
// begin with "faulty" are for the checks.
#include <cuda_runtime.h>

#include "cases.hpp"

struct Step {
  char tag;
  double scale;
};

__global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

__global__ void scale(int* data, Step step, short offset) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = data[blockIdx.y * blockDim.x + threadIdx.x];  // CHILD_LOAD
  __syncthreads();
  data[blockIdx.y * blockDim.x + threadIdx.x] =
      tile[blockDim.x - 1 - threadIdx.x] * step.scale + step.tag + offset;
}

__global__ void fill_and_scale(int* data, unsigned rows) {
  data[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) scale<<<{1, rows}, 32, 128>>>(data, {3, 2}, 100);  // CHILD_LAUNCH
}

CASE(arguments_and_shapes) {
  int* data = managed<int>(64);
  fill_and_scale<<<1, 64>>>(data, 2);
  append<<<1, 1>>>(data, 7);
  OK(cudaDeviceSynchronize());
  EXPECT(data[0], 1657);
  EXPECT(data[63], 167);
  OK(cudaFree(data));
}

__global__ void count_tree(int* count, int depth) {
  atomicAdd(count, 1);
  if (depth > 0) count_tree<<<1, 2, 0, cudaStreamFireAndForget>>>(count, depth - 1);
}

__global__ void count_chain(int* count, int left) {
  ++*count;
  if (left > 0) count_chain<<<1, 1, 0, cudaStreamTailLaunch>>>(count, left - 1);
}

CASE(recursion) {
  int* counts = managed<int>(2);
  count_tree<<<1, 2>>>(counts, 6);
  count_chain<<<1, 1>>>(counts + 1, 3000);
  OK(cudaDeviceSynchronize());
  EXPECT(counts[0], 254);
  EXPECT(counts[1], 3001);
  OK(cudaFree(counts));
}

__global__ void append_twice(int* number, int digit) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, digit + 1);
  append<<<1, 1>>>(number, digit);
}

__global__ void append_in_order(int* number, bool waits) {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  append_twice<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 5);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 7);
  append_twice<<<1, 1, 0, first>>>(number, 1);
  append<<<1, 1, 0, first>>>(number, 3);
  cudaEventRecord(event, first);
  if (waits) cudaStreamWaitEvent(second, event);
  append<<<1, 1, 0, second>>>(number, 4);
  cudaEventDestroy(event);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
}

CASE(streams_and_tails) {
  int* number = managed<int>(1);
  append_in_order<<<1, 1>>>(number, true);
  OK(cudaDeviceSynchronize());
  EXPECT(*number, 1234567);
  OK(cudaFree(number));
}

__global__ void release(int* buffer) { cudaFree(buffer); }

__global__ void copy_around(int* data) {
  int* buffer = nullptr;
  cudaMalloc(&buffer, 32);
  cudaMemsetAsync(buffer, 0, 32);
  cudaMemcpyAsync(data, buffer, 8, cudaMemcpyDeviceToDevice);
  cudaMemset2DAsync(buffer, 16, 0, 4, 2);
  append<<<1, 1>>>(buffer + 4, 9);
  cudaMemcpy2DAsync(data + 2, 4, buffer, 16, 4, 2, cudaMemcpyDeviceToDevice);
  release<<<1, 1>>>(buffer);
}

CASE(copies_and_fills) {
  int* data = managed<int>(4, 5);
  copy_around<<<1, 1>>>(data);
  OK(cudaDeviceSynchronize());
  EXPECT(data[1], 0);
  EXPECT(data[2], 0);
  EXPECT(data[3], 9);
  OK(cudaFree(data));
}

__global__ void ask(int* answers, unsigned threads) {
  cudaDeviceGetAttribute(&answers[0], cudaDevAttrWarpSize, 0);
  cudaGetDeviceCount(&answers[1]);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, append);
  answers[2] = attributes.maxThreadsPerBlock;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&answers[3], append, 512, 0);
  size_t limit = 0;
  cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount);
  answers[4] = limit;
  append<<<1, threads>>>(answers + 8, 1);  // REFUSED_LAUNCH
  answers[5] = cudaPeekAtLastError();
  answers[6] = cudaGetErrorName(cudaGetLastError())[4];
  answers[7] = cudaGetLastError();
}

void ask_with(unsigned threads, cudaError_t status) {
  int* answers = managed<int>(9);
  ask<<<1, 1>>>(answers, threads);
  OK(cudaDeviceSynchronize());
  const int wanted[] = {32, 1, 1024, 4, 2048, status, status ? 'E' : 'S', 0, status ? 0 : 1};
  for (int i = 0; i < 9; ++i) EXPECT(answers[i], wanted[i]);
  OK(cudaFree(answers));
}

CASE(queries) { ask_with(1, cudaSuccess); }
CASE(faulty_shape) { ask_with(2048, cudaErrorInvalidConfiguration); }

__global__ void flood(int* counts, int launches) {
  for (int i = 0; i < launches; ++i) {
    count_tree<<<1, 1, 0, cudaStreamTailLaunch>>>(counts, 0);
    if (const cudaError_t status = cudaGetLastError()) counts[1] = status;
  }
}

CASE(faulty_flood) {
  int* counts = managed<int>(2);
  flood<<<1, 1>>>(counts, 2100);
  OK(cudaDeviceSynchronize());
  EXPECT(counts[0], 2048);
  EXPECT(counts[1], cudaErrorLaunchPendingCountExceeded);
  OK(cudaFree(counts));
}

__global__ void decide(cudaGraphConditionalHandle condition, const int* number, int bound) {
  cudaGraphSetConditional(condition, *number < bound);
}

template <class... Arguments>
cudaGraphNode_t add_kernel(cudaGraph_t graph, cudaGraphNode_t before, void (*kernel)(Arguments...),
                           Arguments... values) {
  void* arguments[] = {&values...};
  cudaGraphNodeParams parameters{cudaGraphNodeTypeKernel};
  parameters.kernel = {reinterpret_cast<void*>(kernel), 1, 1};
  parameters.kernel.kernelParams = arguments;
  cudaGraphNode_t node = nullptr;
  OK(cudaGraphAddNode(&node, graph, &before, nullptr, before != nullptr, &parameters));
  return node;
}

CASE(conditional_nodes) {
  int* number = managed<int>(1);
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  cudaGraphNode_t last = nullptr;
  unsigned bodies_count = 0;
  const unsigned first_values[] = {1, 0, 2};
  for (const auto type : {cudaGraphCondTypeWhile, cudaGraphCondTypeIf, cudaGraphCondTypeSwitch}) {
    cudaGraphNodeParams parameters{cudaGraphNodeTypeConditional};
    auto& [condition, kind, count, bodies] = parameters.conditional = {0, type, ++bodies_count};
    OK(cudaGraphConditionalHandleCreate(&condition, graph, first_values[count - 1],
                                        cudaGraphCondAssignDefault));
    const cudaGraphNode_t before = last;
    OK(cudaGraphAddNode(&last, graph, &before, nullptr, before != nullptr, &parameters));
    for (unsigned i = 0; i < count; ++i) {
      const cudaGraphNode_t first =
          add_kernel(bodies[i], nullptr, append, number, static_cast<int>(i + 1));
      if (count == 1)
        add_kernel<cudaGraphConditionalHandle, const int*>(bodies[i], first, decide, condition,
                                                           number, 100);
    }
  }
  cudaGraphExec_t exec;
  OK(cudaGraphInstantiate(&exec, graph));
  OK(cudaGraphDestroy(graph));
  for (int launch = 0; launch < 2; ++launch) OK(cudaGraphLaunch(exec, nullptr));
  OK(cudaDeviceSynchronize());
  EXPECT(*number, 11123123);
  OK(cudaFree(number));
}

CASE(faulty_order) { append_in_order<<<1, 1>>>(managed<int>(1), false); }
CASE(faulty_child) { fill_and_scale<<<1, 64>>>(managed<int>(64), 3); }

int main(int argc, char** argv) { return run_cases(argc, argv); }
