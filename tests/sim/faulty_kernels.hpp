// Each kernel has a defect when `faulty` is set, on the line that names it, and is right otherwise.
#pragma once

namespace warpsmith::sim {

constexpr const char* kFaultyKernels = R"cuda(
#define KERNEL(name) extern "C" __global__ void name(int* data, int faulty)
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define T threadIdx.x
#define B blockIdx.x
__device__ unsigned near(const void* p) { return __cvta_generic_to_shared(p); }
__device__ __forceinline__ void put(int* p, int value) { *p = value; }
__device__ __forceinline__ void set_up(long* barrier, int count) {
  if (T == 0) ASM("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" :: "r"(near(barrier)), "r"(count));
  __syncthreads();
}
__device__ __forceinline__ void await(long* barrier, int parity) {
  ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
      :: "r"(near(barrier)), "r"(parity));
}
__device__ __forceinline__ void fetch(int* to, int* from, long* barrier, int expected) {
  ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%2], %3;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
      :: "r"(near(to)), "l"(from), "r"(near(barrier)), "r"(expected));
}
__device__ __forceinline__ void send(int* to, int* from) {
  ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;"
      :: "l"(to), "r"(near(from)));
}
__device__ __forceinline__ int* in_peer(int* p) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(p) : "r"(B ^ 1));
  return p;
}
#define CLUSTER_SYNC ASM("barrier.cluster.arrive; barrier.cluster.wait;" ::)
#define CLUSTER_SYNC_RELAXED ASM("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::)
#define WGMMA(d, tile) ASM("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16" \
    "{%0,%1,%2,%3}, %4, %4, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;" \
    : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) : "l"(near(tile) / 16 | 8L << 16 | 16L << 32))
#define WGMMA_WAIT(d) ASM("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]) :)

KERNEL(global_overrun) {
  put(data + 4032 + T + 8 * faulty, 1);  // global_overrun
}
KERNEL(shared_overrun) {
  __shared__ int first[64], second[64];
  first[T] = second[T] = 1;
  __syncthreads();
  data[T] = first[T + faulty] + second[63 - T];  // shared_overrun
}
KERNEL(local_overrun) {
  volatile int own[8];
  for (int i = 0; i < 8 + faulty; ++i) own[i] = i;  // local_overrun
  data[T] = own[T % 8];
}
KERNEL(misaligned) {
  *(int2*)(data + 2 * T + faulty) = make_int2(T, B);  // misaligned
}
KERNEL(exited_peer) {
  __shared__ int value;
  if (T == 0) value = 5;
  CLUSTER_SYNC;
  if (B == 1) for (int i = 0; i < 9; ++i) __syncthreads();
  data[B * 64 + T] = *in_peer(&value);  // exited_peer
  if (!faulty) CLUSTER_SYNC;
}
KERNEL(trapped) {
  if (faulty && T == 3) __trap();  // trapped
}
KERNEL(two_barriers) {
  ASM("bar.sync %0, 64;" :: "r"(faulty ? T / 32 : 1));  // two_barriers
}
KERNEL(lane_astray) {
  if (T % 32 != 0 || !faulty) data[T] = __shfl_xor_sync(~0u, T, 1);
  __syncthreads();  // lane_astray
}
KERNEL(bytes_never_come) {
  __shared__ __align__(16) int tile[64];
  __shared__ long barrier;
  set_up(&barrier, 1);
  if (T == 0) fetch(tile, data, &barrier, 256 + 16 * faulty);
  await(&barrier, 0);  // bytes_never_come
}
KERNEL(endless_spin) {
  if (B == 1 && T == 0 && !faulty) atomicExch(data, 1);
  if (B == 0) while (*(volatile int*)data == 0) {}  // endless_spin
}
KERNEL(too_many_blocks) {
  const int wanted = faulty ? gridDim.x : 2;
  if (T == 0) atomicAdd(data, 1);
  while (T == 0 && *(volatile int*)data < wanted) {}  // too_many_blocks
}
KERNEL(unwritten_shared) {
  __shared__ int tile[64];
  if (T < 63 || !faulty) tile[T] = T;
  __syncthreads();
  data[T] = tile[63 - T];  // unwritten_shared
}
KERNEL(missing_barrier) {
  __shared__ int tile[64];
  tile[T] = T;  // missing_barrier
  if (!faulty) __syncthreads();
  data[T] = tile[T % 32];  // missing_barrier
}
KERNEL(overwritten_early) {
  __shared__ int tile[64];
  for (int i = 0; i < 2; ++i) {
    tile[T] = T + i;  // overwritten_early
    __syncthreads();
    data[T] += tile[T ^ 32];  // overwritten_early
    if (!faulty) __syncthreads();
  }
}
KERNEL(missing_syncwarp) {
  __shared__ short tile[64];
  tile[T] = T;  // missing_syncwarp
  if (!faulty) __syncwarp();
  data[T] = tile[T ^ 1];  // missing_syncwarp
}
KERNEL(peer_race) {
  __shared__ int tile[64];
  CLUSTER_SYNC;
  in_peer(tile)[T] = T;  // peer_race
  if (faulty) __syncthreads(); else CLUSTER_SYNC;
  if (B == 0) data[T] = tile[T];  // peer_race
  CLUSTER_SYNC;
}
KERNEL(peer_load_unused) {
  __shared__ int tile[64];
  tile[T] = T;
  CLUSTER_SYNC;
  const int value = in_peer(tile)[T];  // peer_load_unused
  if (!faulty) data[B * 64 + T] = value + 1;
  CLUSTER_SYNC_RELAXED;
  data[128 + B * 64 + T] = value;
}
KERNEL(peer_load_dropped) {
  __shared__ int tile[64];
  tile[T] = T;
  CLUSTER_SYNC;
  const int value = ((volatile int*)in_peer(tile))[T];  // peer_load_dropped
  if (T < 32) data[B * 64 + T] = value;
  if (faulty) CLUSTER_SYNC_RELAXED; else CLUSTER_SYNC;
}
KERNEL(peer_store_unreleased) {
  __shared__ int tile[64];
  CLUSTER_SYNC;
  ASM("st.b32 [%0], 1;" :: "l"(in_peer(tile) + T));  // peer_store_unreleased
  if (!faulty) ASM("fence.acq_rel.cluster;" ::);
  CLUSTER_SYNC_RELAXED;
}
KERNEL(blocks_collide) {
  if (T == 0 && faulty) data[0] = B + 1;  // blocks_collide
  data[1] = 7;
  atomicAdd(data + 2, 1);
}
KERNEL(missing_fence) {
  __shared__ bool is_last;
  data[64 + B * 64 + T] = B;  // missing_fence
  if (faulty) __threadfence_block(); else __threadfence();
  __syncthreads();
  if (T == 0) is_last = atomicAdd(data, 1) == gridDim.x - 1;
  __syncthreads();
  if (is_last) data[2048 + T] = data[64 + T] + data[128 + T];  // missing_fence
}
KERNEL(volatile_data) {
  volatile int* shared = data;
  if (B == 1 && T == 0) {
    shared[1] = 5;  // volatile_data
    if (!faulty) __threadfence();
    shared[0] = 1;
  } else if (B == 0 && T == 0) {
    while (shared[0] == 0) {}
    data[2] = shared[1];  // volatile_data
  }
}
KERNEL(volatile_writes) {
  volatile int* shared = data;
  if (T == 0) shared[faulty ? 0 : B] = B + 1;  // volatile_writes
}
KERNEL(stale_lock) {
  if (T >= 2) return;
  for (bool done = false; !done;) {
    if (atomicCAS(data, 0, 1) != 0) continue;
    if (!faulty) __threadfence();
    data[1] += 1;  // stale_lock
    __threadfence();
    atomicExch(data, 0);
    done = true;
  }
}
KERNEL(narrow_atomic) {
  if (faulty) atomicAdd_block(data, 1); else atomicAdd(data, 1);  // narrow_atomic
}
KERNEL(relaxed_flag) {
  if (B == 1 && T == 0) {
    data[1] = 5;  // relaxed_flag
    if (faulty) ASM("st.relaxed.gpu.b32 [%0], 1;" :: "l"(data));
    else ASM("st.release.gpu.b32 [%0], 1;" :: "l"(data));
  } else if (B == 0) {
    for (int flag = 0; T == 0 && flag == 0;) ASM("ld.acquire.gpu.b32 %0, [%1];" : "=r"(flag) : "l"(data));
    __syncthreads();
    data[64 + T] = data[1];  // relaxed_flag
  }
}
KERNEL(copy_not_awaited) {
  __shared__ int tile[64];
  ASM("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" :: "r"(near(tile + T)), "l"(data + T));  // copy_not_awaited
  if (faulty) ASM("cp.async.wait_group 1;" ::); else ASM("cp.async.wait_group 0;" ::);
  __syncthreads();
  data[64 + T] = tile[63 - T];  // copy_not_awaited
}
KERNEL(bulk_not_awaited) {
  __shared__ __align__(16) int tile[64];
  __shared__ long barrier;
  set_up(&barrier, 1);
  if (T == 0) fetch(tile, data, &barrier, 256);  // bulk_not_awaited
  __syncthreads();
  if (T < 32 || !faulty) await(&barrier, 0);
  data[64 + T] = tile[T];  // bulk_not_awaited
}
KERNEL(refilled_early) {
  __shared__ __align__(16) int tile[64];
  __shared__ long barrier;
  set_up(&barrier, 1);
  if (T == 0) fetch(tile, data, &barrier, 256);
  await(&barrier, 0);
  data[64 + T] = tile[T];  // refilled_early
  if (!faulty) __syncthreads();
  if (T == 63) tile[0] = 1;  // refilled_early
}
KERNEL(missing_proxy_fence) {
  __shared__ __align__(16) int tile[64];
  tile[T] = T;  // missing_proxy_fence
  if (!faulty) ASM("fence.proxy.async;" ::);
  __syncthreads();
  if (T == 0) send(data, tile);  // missing_proxy_fence
  ASM("cp.async.bulk.wait_group.read 0;" ::);
}
KERNEL(exit_in_flight) {
  __shared__ __align__(16) int tile[64];
  tile[T] = T;
  ASM("fence.proxy.async; bar.sync 0;" ::);
  if (T == 0) send(data, tile);  // exit_in_flight
  if (!faulty) ASM("cp.async.bulk.wait_group.read 0;" ::);
}
KERNEL(accumulator_early) {
  __shared__ __align__(128) int tile[512];
  for (int i = T; i < 512; i += 128) tile[i] = 0;
  ASM("fence.proxy.async; bar.sync 0;" ::);
  float d[4];
  WGMMA(d, tile);  // accumulator_early
  if (!faulty) WGMMA_WAIT(d);
  data[T] = d[0] * 3;  // accumulator_early
  WGMMA_WAIT(d);
}
KERNEL(operand_overwritten) {
  __shared__ __align__(128) int tile[512];
  for (int i = T; i < 512; i += 128) tile[i] = 0;
  ASM("fence.proxy.async; bar.sync 0;" ::);
  float d[4];
  WGMMA(d, tile);  // operand_overwritten
  if (!faulty) WGMMA_WAIT(d);
  __syncthreads();
  tile[T] = 1;  // operand_overwritten
  WGMMA_WAIT(d);
  data[T] = d[0];
}

KERNEL(increment) {
  data[2048 + faulty * 64 + T] = data[T] + 1;  // increment
}
KERNEL(dependent) {
  if (!faulty) ASM("griddepcontrol.wait;" ::);
  data[1024 + T] = data[2048 + T];  // dependent
}
)cuda";

}  // namespace warpsmith::sim
