// `faults NAME` has one planted fault, on the line marked NAME, and `faults NAME fixed` is its
// repaired twin. Each prints "right" if its result is.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <string>
#include <vector>

constexpr int kBlocks = 4, kThreads = 128, kCount = kBlocks * kThreads;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void overrun(int* out, const int* in, bool fixed) {
  const int i = thread_number();
  out[i] = in[fixed ? i : i + 1];  // OVERRUN
}

__global__ void copy(int* out, const int* in, bool) {
  out[thread_number()] = in[thread_number()];  // COPY
}

__device__ int table[kCount];
__global__ void variable(int* out, const int* in, bool fixed) {
  const int i = thread_number();
  table[fixed ? i : i + 4096] = in[i];  // VARIABLE
  out[i] = fixed ? table[i] : i;
}

__global__ void stack(int* out, const int* in, bool fixed) {
  int values[64];
  for (int j = 0; j < 64; ++j)
    values[(j + in[j]) % 64] = values[(j + in[j] + 1) % 64] = thread_number();
  out[thread_number()] = values[in[fixed ? 5 : 500]];  // STACK
}

template <bool kSyncs>
__device__ void reverse_twice(int* out, const int* in, int shift) {
  __shared__ int tile[kThreads];
  const int mirror = kThreads - 1 - threadIdx.x;
  tile[threadIdx.x] = in[blockIdx.x * kThreads + mirror];  // LDS_WRITE
  if (kSyncs) __syncthreads();
  out[thread_number()] = tile[mirror + shift];  // LDS_READ
}
__global__ void lds_overrun(int* out, const int* in, bool fixed) {
  reverse_twice<true>(out, in, fixed ? 0 : 1);
}
template <bool kFixed>
__global__ void lds_race(int* out, const int* in, bool) {
  reverse_twice<kFixed>(out, in, 0);
}

__global__ void lds_unwritten(int* out, const int* in, bool fixed) {
  __shared__ int tile[kThreads];
  if (fixed || threadIdx.x < 100) tile[threadIdx.x] = in[thread_number()];
  __syncthreads();
  out[thread_number()] = tile[threadIdx.x];  // LDS_UNWRITTEN
}

// The last thread's unwritten value goes through arithmetic, LDS and other lanes. The twin drops it.
__global__ void unwritten_travels(int* out, const int* in, bool fixed) {
  __shared__ volatile int tile[kThreads + 1];
  tile[threadIdx.x] = in[thread_number()];
  __syncthreads();
  const int value = tile[threadIdx.x + 1] - 1;  // TRAVELS
  __syncthreads();
  tile[kThreads - 1 - threadIdx.x] = value;
  __syncthreads();
  const int back = __shfl_xor(tile[(kThreads - 1 - threadIdx.x) ^ 1], 1);
  out[thread_number()] = fixed && threadIdx.x == kThreads - 1 ? thread_number() : back;
}

template <bool kFixed>
__global__ void barrier_without_wait(int* out, const int* in, bool) {
  extern __shared__ int dynamic[];
  const int mirror = kThreads - 1 - threadIdx.x, value = in[blockIdx.x * kThreads + mirror];
  const int own = 4 * threadIdx.x;
  asm volatile("ds_write_b32 %0, %1" ::"v"(own), "v"(value) : "memory");  // UNAWAITED_WRITE
  if (kFixed) asm volatile("s_waitcnt lgkmcnt(0)");
  asm volatile("s_barrier" ::: "memory");
  out[thread_number()] = dynamic[mirror];
}

__global__ void global_race(int* out, const int* in, bool fixed) {
  const int i = thread_number();
  out[i] = in[i];
  if (!fixed && i == kCount - 1) out[1] = in[2];  // GLOBAL_RACE
}

__device__ int flag;
__global__ void deadlock(int* out, const int* in, bool fixed) {
  if (fixed && thread_number() == kCount - 1) atomicExch(&flag, 1);
  if (thread_number() == 0) {
    while (atomicAdd(&flag, 0) == 0) {  // DEADLOCK
    }
  }
  out[thread_number()] = in[thread_number()];
}

template <bool kFixed>
__global__ void missing_wait(int* out, const int* in, bool) {
  const int* address = in + thread_number();
  int first, second;
  asm volatile("global_load_dword %0, %1, off" : "=&v"(first) : "v"(address));  // EARLY_LOAD
  asm volatile("global_load_dword %0, %1, off" : "=&v"(second) : "v"(address));
  asm volatile("s_waitcnt vmcnt(%2)" : "+v"(first), "+v"(second) : "n"(kFixed ? 1 : 2));
  asm volatile("v_mov_b32 %0, %0" : "+v"(first));  // MISSING_WAIT
  asm volatile("s_waitcnt vmcnt(0)" : "+v"(second));
  out[thread_number()] = (first + second) / 2;
}

// An MFMA of 8 passes needs 10 wait states, and 11 on gfx90a.
template <bool kFixed>
__global__ void wait_states(int* out, const int* in, bool) {
#if defined(__gfx90a__)
  constexpr int kNeeded = 11;
#else
  constexpr int kNeeded = 10;
#endif
  const int value = in[thread_number()];
  float sum;
  asm volatile(".irp n,0,1,2,3\n v_accvgpr_write_b32 a\\n, 0\n .endr" ::: "a0", "a1", "a2", "a3");
  asm volatile("s_nop 1\n v_mfma_f32_16x16x4f32 a[0:3], %0, %0, a[0:3]" ::"v"(1.0F));  // MFMA
  constexpr int kNop = kNeeded - (kFixed ? 1 : 6);
  asm volatile("s_nop %1\n v_accvgpr_read_b32 %0, a0" : "=v"(sum) : "n"(kNop));  // WAIT_STATES
  out[thread_number()] = value + static_cast<int>(sum) - 4;
}

// Each block leaves a part, and the last to finish gathers them all.
enum class Release { kNothing, kBareWait, kFence };
__device__ __attribute__((aligned(128))) int parts[kCount];
__device__ unsigned finished;
template <Release kRelease>
__global__ void hand_off(int* out, const int* in, bool) {
  __shared__ bool is_last;
  parts[thread_number()] = in[thread_number()];  // PART
  if (kRelease == Release::kFence) __threadfence();
  if (kRelease == Release::kBareWait) asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(&finished, 1) == kBlocks - 1;
  __syncthreads();
  if (!is_last) return;
  __threadfence();
  for (int i = threadIdx.x; i < kCount; i += kThreads) out[i] = parts[i];  // GATHER
}

// A block reads a value, and another then writes its neighbour and hands that over.
__device__ int turn;
template <bool kFixed>
__global__ void stale_line(int* out, const int* in, bool) {
  const int i = thread_number();
  if (i >= 2) out[i] = in[i];
  if (threadIdx.x != 0 || blockIdx.x > 1) return;
  if (blockIdx.x == 0) {
    out[0] = parts[threadIdx.y];
    __hip_atomic_store(&turn, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    while (__hip_atomic_load(&turn, kFixed ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED,
                             __HIP_MEMORY_SCOPE_AGENT) != 2) {
    }
    asm volatile("" ::: "memory");
    out[1] = parts[1 + threadIdx.y];  // STALE_READ
  } else {
    while (__hip_atomic_load(&turn, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != 1) {
    }
    parts[1] = in[1];  // STALE_WRITE
    __hip_atomic_store(&turn, 2, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
  }
}

__global__ void assertion(int* out, const int* in, bool fixed) {
  assert(fixed || thread_number() != 77);  // ASSERTION
  out[thread_number()] = in[thread_number()];
}

__global__ void unsupported(int* out, const int* in, bool fixed) {
  float value = in[thread_number()];
  if (!fixed) asm volatile("v_cubeid_f32 %0, %0, %0, %0" : "+v"(value));
  out[thread_number()] = value;
}

int main(int argc, char** argv) {
  using Kernel = void (*)(int*, const int*, bool);
  using enum Release;
  const std::string name = argv[1];
  const bool fixed = argc > 2;
  const struct {
    const char* name;
    Kernel faulty, repaired;
  } cases[] = {{"overrun", overrun, overrun},
               {"freed", copy, copy},
               {"unwritten", copy, copy},
               {"variable", variable, variable},
               {"stack", stack, stack},
               {"lds_overrun", lds_overrun, lds_overrun},
               {"lds_race", lds_race<false>, lds_race<true>},
               {"lds_unwritten", lds_unwritten, lds_unwritten},
               {"unwritten_travels", unwritten_travels, unwritten_travels},
               {"barrier_without_wait", barrier_without_wait<false>, barrier_without_wait<true>},
               {"global_race", global_race, global_race},
               {"deadlock", deadlock, deadlock},
               {"missing_wait", missing_wait<false>, missing_wait<true>},
               {"wait_states", wait_states<false>, wait_states<true>},
               {"no_release", hand_off<kNothing>, hand_off<kFence>},
               {"bare_wait", hand_off<kBareWait>, hand_off<kFence>},
               {"stale_line", stale_line<false>, stale_line<true>},
               {"assertion", assertion, assertion},
               {"unsupported", unsupported, unsupported}};

  std::vector<int> numbers(kCount), result(kCount);
  for (int i = 0; i < kCount; ++i) numbers[i] = i;
  int *in, *out;
  hipMalloc(&in, sizeof(int) * kCount);  // ALLOCATED
  hipMalloc(&out, sizeof(int) * kCount);
  const int written = name == "unwritten" && !fixed ? kCount - 1 : kCount;
  hipMemcpy(in, numbers.data(), sizeof(int) * written, hipMemcpyHostToDevice);
  const bool frees_early = name == "freed" && !fixed;
  if (frees_early) hipFree(in);  // FREED
  for (const auto& [known, faulty, repaired] : cases) {
    const int lds_bytes = name == "barrier_without_wait" ? sizeof(int) * kThreads : 0;
    if (name != known) continue;
    (fixed ? repaired : faulty)<<<kBlocks, kThreads, lds_bytes>>>(out, in, fixed);  // LAUNCHED
  }
  const hipError_t status =
      hipMemcpy(result.data(), out, sizeof(int) * kCount, hipMemcpyDeviceToHost);
  std::puts(status != hipSuccess ? hipGetErrorName(status) : result == numbers ? "right" : "wrong");
  if (!frees_early) hipFree(in);
  hipFree(out);
}
