#include "rig.hpp"

namespace warpsmith::sim::timing {
namespace {

constexpr const char* kKernels = R"(
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define TRIPS _Pragma("unroll 1") for (int trip = 0; trip < n; ++trip)
#define REPEAT(count) _Pragma("unroll") for (int j = 0; j < count; ++j)
__device__ unsigned shared_address(const void* p) { return (unsigned)__cvta_generic_to_shared(p); }

KERNEL read_all(int* data, int n) {
  const int4 v = ((const int4*)data)[THREAD];
  if (v.x + v.y + v.z + v.w == 12345) data[0] = 1;
}
KERNEL strided(int* data, int n) { data[THREAD * n] += 1; }
KERNEL chase(int* data, int n) {
  int at = 0;
  TRIPS REPEAT(4) at += __ldcg(data + at) + 64;
  data[1] = at;
}
KERNEL chain(int* data, int n) {
  float x = threadIdx.x;
  TRIPS REPEAT(128) x = x * x + 0.25f;
  data[THREAD] = x;
}
KERNEL ffma(int* data, int n) {
  float x[8];
  REPEAT(8) x[j] = threadIdx.x + j;
  TRIPS REPEAT(128) x[j % 8] = x[j % 8] * x[j % 8] + 0.25f;
  REPEAT(7) x[0] += x[j + 1];
  if (x[0] == 5) data[0] = 1;
}
KERNEL dfma(int* data, int n) {
  double x[8];
  REPEAT(8) x[j] = threadIdx.x + j;
  TRIPS REPEAT(128) x[j % 8] = x[j % 8] * x[j % 8] + 0.25;
  REPEAT(7) x[0] += x[j + 1];
  if (x[0] == 5) data[0] = 1;
}
template <class T> __device__ void fresh_operands(int* data, int n) {
  T x[12];
  for (int i = 0; i < 12; ++i) x[i] = THREAD + i;
#pragma unroll 1
  for (int trip = 0; trip < n; ++trip) {
#pragma unroll
    for (int i = 0; i < 96; ++i) x[i % 12] = x[(i + 3) % 12] * x[(i + 7) % 12] + x[i % 12];
  }
  for (int i = 0; i < 12; ++i) if (x[i] == -1) data[i] = 0;
}
KERNEL fresh_floats(int* data, int n) { fresh_operands<float>(data, n); }
KERNEL fresh_doubles(int* data, int n) { fresh_operands<double>(data, n); }
KERNEL three_fields(int* data, int n) { for (int i = 0; i < 3; ++i) data[THREAD * 3 + i] = n; }
KERNEL add_scattered(int* data, int n) { atomicAdd(data + (THREAD * 0x9E3779B9u >> 8) % n, 1); }
KERNEL shared_sums(int* data, int n) {
  __shared__ float sums[8];
  if (threadIdx.x < 8) sums[threadIdx.x] = 0;
  __syncthreads();
  data[THREAD] = atomicAdd(sums + threadIdx.x / 32 * n, 1.0f);
}
KERNEL banks(int* data, int n) {
  __shared__ int words[2048];
  int sum = 0;
  REPEAT(32) sum += ((volatile int*)words)[threadIdx.x % 32 * n + j];
  if (sum == 5) data[0] = 1;
}
// Each lane reads its own word of data[] as an index.
KERNEL gather_shared(int* data, int n) {
  __shared__ int words[1024];
  data[32 + threadIdx.x] = ((volatile int*)words)[data[threadIdx.x]];
}
KERNEL gather_global(int* data, int n) {
  if (data[1024 + data[threadIdx.x]] == 5) data[0] = 1;
}
KERNEL neighbours(int* data, int n) {
  __shared__ int words[1024];
  int sum = 0;
  REPEAT(16) sum ^= words[threadIdx.y * 16 + j];
  data[THREAD] = sum;
}
KERNEL independent_loads(int* data, int n) {
  int sum = 0;
  REPEAT(8) sum = sum * 3 + data[4096 * j];
  data[1] = sum;
}
KERNEL loads_between_stores(int* data, int n) {
  REPEAT(8) data[n + j] = data[4096 * (j + 1)];
}
KERNEL __launch_bounds__(256) many_registers(int* data, int n) {
  float x[100];
  REPEAT(100) x[j] = threadIdx.x + j;
  TRIPS REPEAT(100) x[j] = x[j] * x[(j + 1) % 100] + 1;
  REPEAT(99) x[0] += x[j + 1];
  data[THREAD] = x[0];
}
KERNEL histogram(int* data, int n) { atomicAdd((float*)data + THREAD % n, 1.0f); }

__device__ __noinline__ float work(int n) {
  float x = threadIdx.x;
  TRIPS REPEAT(16) x = x * x + 0.25f;
  return x;
}
// Warp 0 works, then warp 1.
KERNEL barrier_relay(int* data, int n) {
  if (threadIdx.x < 32) data[threadIdx.x] = work(n);
  __syncthreads();
  if (threadIdx.x >= 32) data[threadIdx.x] = work(n);
}
// Warp 1 works, then warp 0, which the interpreter runs first.
KERNEL mbarrier_relay(int* data, int n) {
  __shared__ unsigned long long barrier;
  const unsigned at = shared_address(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(at));
  __syncthreads();
  if (threadIdx.x < 32)
    asm volatile("{.reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W;}" ::"r"(at) : "memory");
  data[threadIdx.x] = work(n);
  if (threadIdx.x >= 32) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at) : "memory");
}
// Each block works after the one that follows it.
KERNEL flag_relay(int* data, int n) {
  volatile int* flags = data + 1024;
  if (blockIdx.x + 1 < gridDim.x) while (flags[blockIdx.x + 1] == 0) {}
  data[threadIdx.x] = work(n);
  flags[blockIdx.x] = 1;
}
KERNEL __cluster_dims__(2) cluster_relay(int* data, int n) {
  if (blockIdx.x == 1) data[threadIdx.x] = work(n);
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  if (blockIdx.x == 0) data[threadIdx.x] = work(n);
}
// Each lane reads a bank of its own, from one of eight blocks.
KERNEL __cluster_dims__(8) cluster_gather(int* data, int n) {
  __shared__ int words[40];
  words[threadIdx.x] = n;
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  const int* word = (int*)__cluster_map_shared_rank(words + threadIdx.x, threadIdx.x / 4);
  int sum = 0;
  for (int i = 0; i < n; ++i) sum += *(volatile int*)word;
  data[blockIdx.x * 32 + threadIdx.x] = sum;
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
KERNEL grid_barrier(int* data, int n) {
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(data, 1);
    while (*(volatile int*)data < gridDim.x) {}
  }
  __syncthreads();
}
KERNEL work_queue(int* data, int n) {
  __shared__ int drawn;
  for (;;) {
    if (threadIdx.x == 0) drawn = atomicAdd(data, 1);
    __syncthreads();
    const int item = drawn;
    __syncthreads();
    if (item >= n) return;
    data[32 + item] = work(32);
  }
}
KERNEL stuck(int* data, int n) { while (*(volatile int*)data == 0) {} }
KERNEL nap(int* data, int n) { __nanosleep(n); }

// Copies data[] in, and works meanwhile.
KERNEL async_copy(int* data, int n) {
  __shared__ int4 tile[32];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(tile + threadIdx.x)), "l"(data + 4096 + 4 * threadIdx.x) : "memory");
  const float x = work(n);
  asm volatile("cp.async.wait_all;" ::: "memory");
  data[threadIdx.x] = tile[threadIdx.x].x + x;
}
KERNEL bulk_copy(int* data, int n) {
  __shared__ __align__(128) int tile[8192];
  __shared__ unsigned long long barrier;
  const unsigned at = shared_address(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at), "r"(n) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(shared_address(tile)), "l"(data), "r"(n), "r"(at) : "memory");
  asm volatile("{.reg .pred p; W: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra W;}" ::"r"(at) : "memory");
  if (tile[0] == 5) data[0] = 1;
}
KERNEL mma(int* data, int n) {
  float d[8][4] = {};
  const int a = threadIdx.x;
  TRIPS REPEAT(8) asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};"
      : "+f"(d[j][0]), "+f"(d[j][1]), "+f"(d[j][2]), "+f"(d[j][3]) : "r"(a));
  REPEAT(7) d[0][0] += d[j + 1][0];
  data[THREAD] = d[0][0];
}
KERNEL wgmma(int* data, int n) {
  __shared__ __align__(1024) char tile[4096];
  const unsigned long long b = shared_address(tile) >> 4 | 8 << 16 | 16ull << 32;
  float d[16] = {};
  const int a = 0;
  TRIPS {
    asm volatile("wgmma.fence.sync.aligned;");
    REPEAT(16) asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%16,%16,%16}, %17, 1, 1, 1, 0;"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7]), "+f"(d[8]), "+f"(d[9]), "+f"(d[10]), "+f"(d[11]), "+f"(d[12]), "+f"(d[13]), "+f"(d[14]), "+f"(d[15])
        : "r"(a), "l"(b));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;");
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]));
  data[THREAD] = d[0];
}
// Lane 5's dividend is n.
template <class T> __device__ void divide(int* data, T odd) {
  const T dividend = threadIdx.x == 5 ? odd : 3;
  T sum = 0;
  _Pragma("unroll 1") for (int trip = 1; trip < 100; ++trip) sum += dividend / (T)trip;
  data[THREAD] = sum;
}
KERNEL divide_floats(int* data, int n) { divide<float>(data, n); }
KERNEL divide_doubles(int* data, int n) { divide<double>(data, n); }
KERNEL divide_longs(int* data, int n) { divide<long>(data, 1L << n); }
// One lane of each warp adds to the place that n warps share.
KERNEL swap_sum(int* data, int n) {
  if (threadIdx.x % 32 != 0) return;
  int* sum = data + THREAD / 32 / n * 32;
  for (int seen = *sum, found; (found = atomicCAS(sum, seen, seen + 1)) != seen;) seen = found;
}
KERNEL write_tile(int* data, int n) { data[blockIdx.x * n + threadIdx.x] = n; }
// Each element doubles its reach along a list, by that of the one it points to.
KERNEL jump_pointers(int* data, int n) {
  const int own = THREAD;
  for (int ahead = data[own]; own + ahead < n; data[own] = ahead) ahead += data[own + ahead];
}
)";

}  // namespace

const std::string& kernels_ptx() {
  static const std::string kPtx = Bench::compile(kKernels);
  return kPtx;
}

}  // namespace warpsmith::sim::timing
