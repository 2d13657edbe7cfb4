// Faults of a program: `faults CASE` commits one, and `faults CASE fixed` is its twin.
// The tests find the lines by the words in capitals.
#include <cuda_runtime.h>

#include <cassert>

#include "cases.hpp"
#include "warpsmith/extents.hpp"

bool fixed = false;

__global__ void fill(int* data) {
  data[threadIdx.x] = 1;  // STORE
}
__global__ void check(int value) {
  assert(value > 0);  // ASSERT
}
__global__ void fetch(cudaTextureObject_t texture, float* out) {
  asm("txq.num_samples.b32 %0, [%1];" : "=f"(*out) : "l"(texture));
}

__global__ void use_heap(int index, bool frees_early) {
  volatile int* block = (int*)malloc(16);  // HEAP_MALLOC
  if (frees_early) free((void*)block);
  block[index] = 1;  // HEAP_STORE
  if (!frees_early) free((void*)block);
}

template <class T = int>
T* allocate(int count) {
  T* data;
  cudaMalloc(&data, count * sizeof(T));  // MALLOC
  return data;
}

CASE(overrun) {
  int* data = allocate(fixed ? 64 : 32);              // OVERRUN_CALLER
  for (int i = 0; i < 5; ++i) fill<<<1, 64>>>(data);  // OVERRUN_LAUNCH
  EXPECT(cudaDeviceSynchronize(), fixed ? cudaSuccess : cudaErrorIllegalAddress);
  OK(cudaFree(data));
}

CASE(pool) {
  int* pool = allocate(128);
  warpsmith::declare_extent(pool, fixed ? 256 : 128, "the bias");
  warpsmith::declare_extent(pool + 96, 128, "the weights");
  fill<<<1, 64>>>(pool);
  warpsmith::forget_extent(pool);
  cudaFree(pool);
}

CASE(use_after_free) {
  int* data = allocate(32);
  if (!fixed) cudaFree(data);  // EARLY_FREE
  fill<<<1, 32>>>(data);
  if (fixed) cudaFree(data);
}

CASE(double_free) {
  int* data = allocate(32);
  cudaFree(data);
  if (!fixed) cudaFree(data);  // SECOND_FREE
}

CASE(wrong_free) {
  void* pinned;
  cudaMallocHost(&pinned, 4);
  if (!fixed) cudaFree(pinned);  // WRONG_FREE
  cudaFreeHost(pinned);
}

CASE(long_copy) {
  int *data = allocate(32), host[64] = {};
  cudaMemcpy(data, host, fixed ? 128 : 256, cudaMemcpyHostToDevice);  // LONG_COPY
  cudaFree(data);
}

CASE(swapped_copy) {
  int *data = allocate(32), host[32] = {};
  cudaMemcpy(data, host, 128, fixed ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);  // SWAPPED
  cudaFree(data);
}

CASE(leak) {
  int* data = allocate(32);  // LEAK_CALLER
  fill<<<1, 32>>>(data);
  if (fixed) cudaFree(data);
}

CASE(heap_overrun) { use_heap<<<1, 2>>>(fixed ? 3 : 4, false); }
CASE(heap_use_after_free) { use_heap<<<1, 2>>>(0, !fixed); }

CASE(assertion) {
  check<<<1, 1>>>(fixed ? 1 : 0);
  EXPECT(cudaDeviceSynchronize(), fixed ? cudaSuccess : cudaErrorAssert);
  EXPECT(cudaDeviceSynchronize(), fixed ? cudaSuccess : cudaErrorAssert);
  OK(cudaDeviceReset());
  OK(cudaDeviceSynchronize());
}

// The legacy stream orders itself with a blocking stream, and with no other.
CASE(legacy_stream) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, fixed ? cudaStreamDefault : cudaStreamNonBlocking);
  int *data = allocate(32), host[32];
  cudaMemset(data, 0, 128);
  fill<<<1, 32, 0, stream>>>(data);
  cudaStreamDestroy(stream);
  cudaMemcpy(host, data, 128, cudaMemcpyDeviceToHost);
  cudaFree(data);
}

void two_streams(bool captures) {
  cudaStream_t first, second;
  cudaEvent_t event;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  cudaEventCreate(&event);
  int* data = allocate(32);
  if (captures) cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  if (!fixed) cudaEventRecord(event, first);
  fill<<<1, 32, 0, first>>>(data);
  if (fixed) cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event);
  fill<<<1, 32, 0, second>>>(data);
  cudaEventRecord(event, second);
  cudaStreamWaitEvent(first, event);
  if (captures) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamEndCapture(first, &graph);
    cudaGraphInstantiate(&exec, graph);
    OK(cudaGraphLaunch(exec, first));
  }
  cudaFree(data);
}

CASE(early_event) { two_streams(false); }
CASE(missing_edge) { two_streams(true); }

CASE(refused_launch) {
  int* data = allocate(32);
  fill<<<1, fixed ? 32 : 2048>>>(data);  // REFUSED_LAUNCH
  cudaFree(data);
}

CASE(host_reads_device) {
  int *data = allocate(32), first = 0;
  fill<<<1, 32>>>(data);
  cudaMemcpy(&first, data, 4, cudaMemcpyDeviceToHost);
  if (!fixed) first = data[0];  // DEVICE_READ
  EXPECT(first, 1);
  cudaFree(data);
}

// The other half of the pinned buffer is the host's to use meanwhile.
void copy_with_pinned(bool is_download) {
  constexpr int kHalf = 1 << 15;
  int *data = allocate(kHalf), *pinned = nullptr;
  cudaMallocHost(&pinned, 2 * kHalf * sizeof(int));
  cudaMemset(data, 0, kHalf * sizeof(int));
  pinned[0] = 0;
  cudaMemcpyAsync(is_download ? pinned : data, is_download ? data : pinned, kHalf * sizeof(int),
                  cudaMemcpyDefault);
  pinned[kHalf] = is_download ? 1 : pinned[0];
  if (fixed) cudaStreamSynchronize(0);
  if (is_download) EXPECT(pinned[0], 0);  // EARLY_READ
  if (!is_download) pinned[0] = 1;        // EARLY_WRITE
  cudaFree(data);
  cudaFreeHost(pinned);
}

CASE(early_read) { copy_with_pinned(true); }
CASE(early_write) { copy_with_pinned(false); }

CASE(early_managed) {
  int* data = managed<int>(32);
  fill<<<1, 32>>>(data);
  if (fixed) cudaDeviceSynchronize();
  EXPECT(data[0], 1);  // MANAGED_READ
  cudaFree(data);
}

__global__ void count_in(int* count, bool is_system_wide) {
  is_system_wide ? atomicAdd_system(count, 1) : atomicAdd(count, 1);
}

CASE(host_atomic) {
  int* count = managed<int>(1);
  count_in<<<1, 32>>>(count, fixed);
  __sync_fetch_and_add(count, 1);  // HOST_ATOMIC
  cudaDeviceSynchronize();
  EXPECT(*count, 33);
  cudaFree(count);
}

template <class T = int, class... Arguments>
void run_on_zeros(void (*kernel)(T*, Arguments...), int threads, Arguments... arguments) {
  T* data = allocate<T>(128);
  cudaMemset(data, 0, 128 * sizeof(T));
  kernel<<<1, threads>>>(data, arguments...);
  cudaFree(data);
}

__global__ void meet_apart(int* data, int split) {
  if (threadIdx.x < split) {
    data[threadIdx.x] = 1;
    __syncthreads();  // FIRST_BARRIER
    data[threadIdx.x + 64] = 2;
  } else {
    atomicAdd(data + threadIdx.x, 1);
    __syncthreads();  // SECOND_BARRIER
    atomicAdd(data + threadIdx.x, 2);
  }
}

__global__ void go_around(int* data, bool returns) {
  if (returns && threadIdx.x >= 16) return;
  if (threadIdx.x < 16) __syncthreads();  // SKIPPED_BARRIER
  data[threadIdx.x] = 1;
}

// The threads that skip it touch no memory afterwards.
__global__ void gather(int* data, int writers) {
  if (threadIdx.x < writers) {
    data[threadIdx.x] = 1;
    __syncthreads();  // WRITERS_BARRIER
  }
  if (threadIdx.x == 0) data[64] = data[1];
}

CASE(idle_after_skipping) { run_on_zeros(gather, 32, fixed ? 32 : 16); }
CASE(split_block) { run_on_zeros(meet_apart, 64, fixed ? 64 : 32); }
CASE(split_warp) { run_on_zeros(meet_apart, 32, fixed ? 64 : 16); }
CASE(skipped_barrier) { run_on_zeros(go_around, 64, fixed); }

// Repaired, it still reads the lanes that are missing, and drops their values.
__global__ void count_lanes(int* data, int live, bool selects) {
  if (threadIdx.x >= live) return;
  int count = 1;
  for (int step = 16; step > 0; step /= 2) {
    const int other = __shfl_down_sync(~0U, count, step);  // SHUFFLE
    count += !selects || threadIdx.x + step < live ? other : 0;
  }
  if (threadIdx.x == 0) *data = count;
}

CASE(exited_lanes) { run_on_zeros(count_lanes, 32, 20, fixed); }
CASE(unlaunched_lanes) { run_on_zeros(count_lanes, 13, 13, fixed); }

struct alignas(16) Padded {
  double value;
  int tag;
};
__global__ void write_padded(Padded* data) { data[threadIdx.x].value = data[threadIdx.x].tag = 1; }

CASE(unwritten_results) {
  Padded *data = allocate<Padded>(40), host[40];
  write_padded<<<1, fixed ? 40 : 39>>>(data);
  cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost);  // FETCH
  cudaFree(data);
}

__global__ void add_parts(int4* data, bool only_first) {
  const int4 parts = data[0];  // WIDE_LOAD
  data[1] = parts;
  data[2].x = parts.x + (only_first ? 1 : parts.w);
}

CASE(wide_load) {
  int4* data = allocate<int4>(3);
  fill<<<1, 1>>>(&data->x);
  add_parts<<<1, 1>>>(data, fixed);
  cudaFree(data);
}

// Thread 0's store waits for the other lanes' loads only if its value comes from them.
template <bool kDepends>
__global__ void sum_in_place(int* data) {
  __shared__ int sums[32];
  sums[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const int loaded = sums[31 - threadIdx.x];
  int sum = kDepends ? loaded : threadIdx.x;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x == 0) sums[1] = sum;  // SUM_STORE
  __syncthreads();
  data[threadIdx.x] = sums[1] + loaded;
}

CASE(independent_store) { run_on_zeros(fixed ? sum_in_place<true> : sum_in_place<false>, 32); }

__global__ void tally(int* data, bool is_atomic) {
  if (is_atomic) atomicAdd(data, 1);
  if (!is_atomic) *data += 1;  // TALLY
}

CASE(lost_update) { run_on_zeros(tally, 128, fixed); }

// The warp that lacks its fence happens to take the lock first.
__global__ void write_under_lock(int* data, bool both_fence) {
  if (threadIdx.x % 32 != 0) return;
  while (atomicCAS(data, 0, 1) != 0) {
  }
  if (both_fence || threadIdx.x != 0) __threadfence();
  data[1] = threadIdx.x;  // LOCKED_STORE
  __threadfence();
  atomicExch(data, 0);
}

CASE(unfenced_lock) { run_on_zeros(write_under_lock, 64, fixed); }

// The rest have no twin.
CASE(poison) {
  for (const int count : {1, 40 << 20}) {
    int *data = allocate(count), ends[2] = {};
    cudaMemcpy(ends, data + count / 2, 4, cudaMemcpyDeviceToHost);
    cudaMemcpy(ends + 1, data + count - 1, 4, cudaMemcpyDeviceToHost);
    EXPECT(ends[0] & ends[1], -1);
  }
}

__global__ void increment(int* data) { ++data[blockIdx.x * blockDim.x + threadIdx.x]; }

CASE(large) {
  int* data = allocate(20 << 20);
  cudaMemset(data, 0, 80 << 20);
  increment<<<80 << 10, 256>>>(data);
}

CASE(many_objects) {
  int* data = nullptr;
  for (int i = 0; i < 20000; ++i) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    increment<<<1, 1, 0, stream>>>(data = data != nullptr ? data : allocate(1));
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
  for (int i = 0; i < 100000; ++i) OK(i % 2 == 0 ? cudaMalloc(&data, 4) : cudaMallocHost(&data, 4));
}

// Repaired, it keeps only the bytes that the fill reached.
__global__ void double_first(int* data, bool is_narrow) {
  const int twice = *data * 2;  // DOUBLING
  if (is_narrow) *reinterpret_cast<volatile short*>(data + 1) = twice;
  if (!is_narrow) data[2] = twice;
}

CASE(short_fill) {
  int* data = nullptr;
  cudaMalloc(&data, 12);
  cudaMemset(data, 0, 3);
  double_first<<<1, 1>>>(data, fixed);
  cudaFree(data);
}

// As in a merge, the last thread reads a key that is not there. Repaired, its bound decides.
template <int kUse>
__global__ void take_smaller(int* data, unsigned bound) {
  __shared__ int keys[33];
  const int own = keys[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  const int next = *static_cast<volatile int*>(&keys[threadIdx.x + 1]);  // NEXT_KEY
  const bool is_there = threadIdx.x + 1 < bound;
  if (kUse == 0) data[threadIdx.x] = is_there & (next < own) ? next : 7;
  if (kUse == 1 && is_there & (next > own)) data[threadIdx.x] = 1;
  if (kUse == 2) data[threadIdx.x] = is_there ? next : own;
}

CASE(spare_key_chosen) { run_on_zeros(take_smaller<0>, 32, fixed ? 32U : 33U); }
CASE(spare_key_tested) { run_on_zeros(take_smaller<1>, 32, fixed ? 32U : 33U); }
CASE(spare_key_stored) { run_on_zeros(take_smaller<2>, 32, fixed ? 32U : 33U); }

CASE(unimplemented) {
  cudaIpcMemHandle_t handle;
  EXPECT(cudaIpcGetMemHandle(&handle, nullptr), cudaErrorNotSupported);
}

CASE(unsupported) {
  int* data = allocate(32);
  if (!fixed) fetch<<<1, 1>>>(0, (float*)data);
  fill<<<1, 32>>>(data);
  cudaFree(data);
}

int main(int argc, char** argv) {
  fixed = argc > 2;
  return run_cases(argc, argv);
}
