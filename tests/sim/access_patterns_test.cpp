// Random patterns of loads, stores and atomics, of every width, against a plain model of them.
#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "sim/core/integers.hpp"
#include "sim/harness.hpp"
#include "support/environment.hpp"

namespace warpsmith::sim {
namespace {

constexpr const char* kKernels = R"(
enum { kLoad, kStore, kAdd };
struct Step { int kind, bytes, share, stride, first, every, from, to, waits; };
constexpr int kArena = 8192;

template <class T>
__device__ __forceinline__ unsigned touch(char* place, int kind, unsigned word, unsigned sum) {
  union { T value; unsigned words[4]; } held = {};
  if (kind == kLoad) {
    held.value = *(T*)place;
    return sum * 31 + held.words[0] + 3 * held.words[1] + 5 * held.words[2] + 7 * held.words[3];
  }
  for (unsigned& each : held.words) each = word;
  *(T*)place = held.value;
  return sum;
}

template <bool kShared>
__device__ __forceinline__ void walk(int* data, char* arena, int idle) {
  const int thread = kShared ? threadIdx.x : blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned word = (thread + 1) * 0x01010101;
  unsigned sum = 0;
  for (int i = 0; i < idle; ++i) asm volatile("add.u32 %0, %0, 0;" : "+r"(sum));
#pragma unroll 1
  for (int i = 0; i < 3; ++i) {
    const Step step = ((Step*)data)[i];
    if (step.waits) __syncthreads();
    if (thread % step.every != 0 || thread < step.from || thread >= step.to) continue;
    char* place = arena + (step.first + thread / step.share * step.stride) * step.bytes % kArena;
    if (step.kind == kAdd) atomicAdd((int*)place, 0);
    else if (step.bytes == 1) sum = touch<char>(place, step.kind, word, sum);
    else if (step.bytes == 2) sum = touch<short>(place, step.kind, word, sum);
    else if (step.bytes == 4) sum = touch<int>(place, step.kind, word, sum);
    else if (step.bytes == 16) sum = touch<int4>(place, step.kind, word, sum);
    else if (step.first % 2) sum = touch<int2>(place, step.kind, word, sum);
    else sum = touch<long>(place, step.kind, word, sum);
  }
  data[256 + blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

extern "C" __global__ void in_global(int* data, int idle) {
  walk<false>(data, (char*)(data + 1024), idle);
}
extern "C" __global__ void in_shared(int* data, int idle) {
  __shared__ int4 arena[kArena / 16];
  for (int i = threadIdx.x; i < kArena / 16; i += blockDim.x) arena[i] = {};
  __syncthreads();
  walk<true>(data, (char*)arena, idle);
}
)";

enum Kind { kLoad, kStore, kAdd };
constexpr int kArena = 8192;
constexpr int kThreads = 240;  // Each stores a byte of its own.
constexpr int kSums = 256;     // Where they lie in the buffer.

struct Step {
  int kind, bytes, share, stride, first, every, from, to, waits;

  bool runs(int thread) const { return thread % every == 0 && thread >= from && thread < to; }
  int place(int thread) const { return (first + thread / share * stride) * bytes % kArena; }
};
using Steps = std::array<Step, 3>;

// Later steps mostly resemble the one before, so that about half of the kernels have a race.
Steps draw(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<int> all) {
    return all.begin()[random() % all.size()];
  };
  Steps steps{};
  Step step{};
  for (Step& next : steps) {
    const auto changes = [&] { return &next == steps.data() || random() % 6 == 0; };
    step.kind = one_of({kLoad, kLoad, kLoad, kStore, kStore, kAdd});
    if (changes()) step.bytes = one_of({1, 2, 4, 4, 8, 16});
    if (changes()) step.share = one_of({1, 1, 1, 1, 1, 1, 2, 16});
    if (changes()) step.stride = one_of({1, 1, 1, 2, 33});
    if (changes()) step.first = one_of({0, 1, 7, 32, 239, 480});
    if (changes()) step.every = one_of({1, 1, 1, 3});
    if (changes()) step.from = one_of({0, 0, 5, 100, 239});
    if (changes()) step.to = one_of({kThreads, kThreads, 1, 77, 161});
    if (step.kind == kAdd) step.bytes = 4;
    step.waits = one_of({0, 1});
    next = step;
  }
  return steps;
}

bool has_race(const Steps& steps, int block_threads) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    bool has_waited = false;
    for (std::size_t j = i; j < steps.size(); ++j) {
      const Step& a = steps[i];
      const Step& b = steps[j];
      has_waited |= j > i && b.waits != 0;
      if (a.kind == b.kind && a.kind != kStore) continue;
      for (int x = 0; x < kThreads; ++x) {
        for (int y = 0; y < kThreads && a.runs(x); ++y) {
          const bool is_ordered = x == y || (has_waited && x / block_threads == y / block_threads);
          if (!is_ordered && b.runs(y) && a.place(x) < b.place(y) + b.bytes &&
              b.place(y) < a.place(x) + a.bytes) {
            return true;
          }
        }
      }
    }
  }
  return false;
}

std::vector<u32> sums_of(const Steps& steps) {
  std::vector<u8> arena(kArena);
  std::vector<u32> sums(kThreads);
  for (const Step& step : steps) {
    for (int thread = 0; thread < kThreads; ++thread) {
      if (!step.runs(thread) || step.kind == kAdd) continue;
      u8* place = &arena[step.place(thread)];
      if (step.kind == kStore) {
        std::memset(place, thread + 1, step.bytes);
        continue;
      }
      std::array<u32, 4> words{};
      std::memcpy(words.data(), place, step.bytes);
      sums[thread] = sums[thread] * 31 + words[0] + 3 * words[1] + 5 * words[2] + 7 * words[3];
    }
  }
  return sums;
}

void expect_as_modelled(const char* kernel, u32 blocks, int host_threads, int kernels) {
  static const std::string ptx = Bench::compile(kKernels);
  Bench bench(ptx, "all", host_threads);
  // Long enough for the launch to be spread over the threads.
  const int idle = host_threads > 1 ? 4000 : 0;
  int racy = 0;
  for (int seed = 0; seed < kernels; ++seed) {
    std::mt19937 random(seed);
    const Steps steps = draw(random);
    bench.machine.fill(bench.data, 0, kDataWords * sizeof(int), 0);
    bench.machine.copy(bench.data, steps.data(), sizeof(steps), 0);
    const std::vector<Report> reports =
        bench.run(kernel, {.grid = {blocks}, .block = {kThreads / blocks}}, idle).reports;
    const bool races = has_race(steps, static_cast<int>(kThreads / blocks));
    racy += races ? 1 : 0;
    ASSERT_EQ(!reports.empty(), races) << "seed " << seed << '\n' << to_text(reports);
    if (races) continue;
    ASSERT_EQ(std::vector<u32>(bench.data + kSums, bench.data + kSums + kThreads), sums_of(steps))
        << "seed " << seed;
  }
  EXPECT_GT(racy, kernels / 5);
  EXPECT_LT(racy, kernels * 4 / 5);
}

TEST(AccessPatterns, InSharedMemory) { expect_as_modelled("in_shared", 1, 1, 600); }

TEST(AccessPatterns, InGlobalMemory) { expect_as_modelled("in_global", 3, 1, 600); }

TEST(AccessPatterns, OnSeveralHostThreads) { expect_as_modelled("in_global", 6, 4, 300); }

constexpr const char* kSpreadKernels = R"(
__device__ void idle() {
  int count = 0;
  for (int i = 0; i < 20000; ++i) asm volatile("add.u32 %0, %0, 1;" : "+r"(count));
}
// The first block is innocent, so that no report keeps the launch on one thread.
#define KERNEL(name, body) \
  extern "C" __global__ void name(int* data, int n) { idle(); if (blockIdx.x > 0) { body; } }
KERNEL(one_value, data[0] = 7)
KERNEL(lost_update, if (threadIdx.x == 0 && blockIdx.x % 14 == 1) data[0] += 1)
KERNEL(two_values, if (threadIdx.x == 0 && blockIdx.x % 14 == 1) { data[0] = 1; asm volatile("" ::: "memory"); data[0] = 2; })
KERNEL(narrow_atomic, if (blockIdx.x % 14 == 1) atomicAdd_block(data, 1))
KERNEL(fill, data[blockIdx.x * 32 + threadIdx.x] = n)
KERNEL(read, if (data[(blockIdx.x + n) * 32 + threadIdx.x] == 99) __trap())
)";

TEST(SpreadChecks, FindWhatOneThreadFinds) {
  const std::string ptx = Bench::compile(kSpreadKernels);
  const Launch launch{.grid = {16}, .block = {32}};
  for (const int threads : {1, 4}) {
    Bench bench(ptx, "all", threads);
    const auto text = [&](const LaunchResult& result) { return to_text(result.reports); };
    EXPECT_EQ(text(bench.run("one_value", launch)), "");
    EXPECT_CONTAINS(text(bench.run("lost_update", launch)), "one update can be lost");
    EXPECT_CONTAINS(text(bench.run("two_values", launch)), "nothing orders the two blocks");
    EXPECT_CONTAINS(text(bench.run("narrow_atomic", launch)), "scope");

    int* fresh = bench.allocate("fresh");
    EXPECT_EQ(text(bench.run("fill", launch, 1, fresh)), "");
    EXPECT_EQ(text(bench.run("read", launch, 0, fresh)), "");
    EXPECT_CONTAINS(text(bench.run("read", launch, 1, fresh)), "nothing has written (32 times)");
    // Every thread's accesses are remembered for other streams.
    for (int block = 1; block < 16; ++block) {
      const std::vector<Report> reports = bench.machine.fill(fresh + 32 * block, 0, 4, 1);
      EXPECT_CONTAINS(to_text(reports), "different streams");
    }
  }
}

}  // namespace
}  // namespace warpsmith::sim
