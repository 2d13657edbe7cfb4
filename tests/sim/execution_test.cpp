// Control flow, scheduling, and the PTX reader.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <fstream>
#include <iterator>
#include <random>

#include "sim/harness.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"

namespace warpsmith::sim {
namespace {

using testing::message_of;

// Compiled for the host too, where it gives the expected values.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is not an expression.
#define BRANCHY(qualifiers)                                     \
  qualifiers unsigned fibonacci(unsigned n) {                   \
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2) * 3; \
  }                                                             \
  qualifiers unsigned twice(unsigned n) { return 2 * n; }       \
  qualifiers unsigned branchy(unsigned x) {                     \
    unsigned (*const calls[])(unsigned) = {fibonacci, twice};   \
    unsigned own[7] = {};                                       \
    unsigned long sum = 0;                                      \
    for (unsigned i = 0; i < x % 11; ++i) {                     \
      x = x * 1664525 + 1013904223;                             \
      if (x >> 29 == 0) continue;                               \
      switch (x >> 8 & 7) {                                     \
        case 0: sum += calls[x >> 20 & 1](x >> 12 & 7); break;  \
        case 1: own[x % 7] += i; break;                         \
        case 2:                                                 \
          while ((x >>= 1) % 4 != 0) sum += x;                  \
          break;                                                \
        case 3:                                                 \
          if (sum % 3 == 1) return sum + i;                     \
          break;                                                \
        default: sum = sum * 5 + own[i % 7];                    \
      }                                                         \
    }                                                           \
    return sum ^ sum >> 32;                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
BRANCHY()
#define TEXT_NOW(...) #__VA_ARGS__
#define TEXT(...) TEXT_NOW(__VA_ARGS__)

const std::string& kernels() {
  static const std::string ptx = Bench::compile(TEXT(BRANCHY(__device__ __noinline__)) R"cuda(
#define KERNEL(name) extern "C" __global__ void name(int* data, int number)
#define T threadIdx.x
KERNEL(diverge) {
  const int i = blockIdx.x * blockDim.x + T;
  data[i] = branchy(data[i]);
  data[2048 + i] = __popc(__activemask());
}
KERNEL(shuffle_apart) {
  if (T % 2 == number) asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(data[T]) : "r"(T + 100));
  else asm volatile("shfl.sync.bfly.b32 %0, %1, 3, 31, -1; membar.cta;" : "=r"(data[T]) : "r"(T + 200));
}
KERNEL(lock) {
  while (atomicCAS(data, 0, 1) != 0) {}
  __threadfence();
  data[1] += 1;
  __threadfence();
  atomicExch(data, 0);
}
KERNEL(last_block_first) {
  volatile int* turn = data;
  __shared__ int seen;
  do {
    __syncthreads();
    if (T == 0) seen = *turn;
    __syncthreads();
  } while (seen != gridDim.x - 1 - blockIdx.x);
  if (T == 0) *turn = seen + 1;
}
__constant__ int weights[3] = {2, 3, 5};
__device__ int total = 10;
__device__ int* to_total = &total;
KERNEL(variables) { atomicAdd(to_total, weights[(T + number) % 3]); }
KERNEL(strides) {
  __shared__ __align__(16) int tile[2048];
  for (int i = T; i < 2048; i += 64) tile[i] = i;
  __syncthreads();
  const int4 four = ((int4*)tile)[T * number % 512];
  data[T] = tile[T * number] + 3 * tile[T / 16 * number] + 5 * four.y + 7 * four.w;
}
KERNEL(stack) {
  volatile int* own;
  asm volatile("alloca.u64 %0, %1, 16; cvta.local.u64 %0, %0;" : "=l"(own) : "l"(4L * (T + number)));
  for (int i = 0; i < T + number; ++i) own[i] = twice(i);
  data[T] = own[T];
}
KERNEL(approximate) {
  float* out = (float*)data + 8 * T;
  const float x = 0.25f + T * 0.1f;
  out[0] = __expf(x), out[1] = __logf(x), out[2] = __sinf(x), out[3] = rsqrtf(x);
  out[4] = __fdividef(3, x), out[5] = tanhf(x), out[6] = erff(x), out[7] = pow((double)x, 2.5);
})cuda");
  return ptx;
}

TEST(Execution, DivergentLanesComputeWhatTheHostDoesAndReconverge) {
  for (const int threads : {1, 3}) {
    Bench bench(kernels(), "none", threads);
    std::mt19937 random(threads);
    std::vector<unsigned> expected(2000);
    for (int i = 0; i < 2000; ++i)
      expected[i] = branchy(bench.data[i] = static_cast<int>(random()));
    EXPECT_EQ(to_text(bench.run("diverge", {.grid = {25}, .block = {80}}).reports), "");
    EXPECT_EQ(std::vector<unsigned>(bench.data, bench.data + 2000), expected);
    for (int i = 0; i < 2000; ++i) ASSERT_EQ(bench.data[2048 + i], i % 80 < 64 ? 32 : 16) << i;
  }
}

TEST(Execution, LanesMeetAcrossTwoShuffles) {
  Bench bench(kernels());
  EXPECT_EQ(to_text(bench.run("shuffle_apart", {.block = {32}}).reports), "");
  for (int t = 0; t < 32; ++t) EXPECT_EQ(bench.data[t], t % 2 == 0 ? (t ^ 1) + 200 : (t ^ 3) + 100);
}

TEST(Execution, LanesOfOneWarpCanShareALock) {
  for (const char* checks : {"none", "all"}) {
    Bench bench(kernels(), checks);
    EXPECT_EQ(to_text(bench.run("lock", {.grid = {4}, .block = {64}}).reports), "");
    EXPECT_EQ(bench.data[1], 256);
  }
}

TEST(Execution, BlocksMayWaitForLaterBlocks) {
  Bench bench(kernels());
  EXPECT_EQ(to_text(bench.run("last_block_first", {.grid = {40}, .block = {64}}).reports), "");
  EXPECT_EQ(bench.data[0], 40);
}

TEST(Execution, VariablesStartWithTheirValues) {
  Bench bench(kernels());
  bench.run("variables", {.block = {4}});
  EXPECT_EQ(*reinterpret_cast<int*>(bench.module->variable("total")->address), 22);
  EXPECT_EQ(bench.module->variable("absent"), nullptr);
}

TEST(Execution, SharedLoadsAtEveryStride) {
  Bench bench(kernels());
  for (int stride = 0; stride <= 32; ++stride) {
    EXPECT_EQ(to_text(bench.run("strides", {.block = {64}}, stride).reports), "");
    for (int t = 0; t < 64; ++t) {
      ASSERT_EQ(bench.data[t], t * stride + 3 * (t / 16 * stride) + 48 * (t * stride % 512) + 26)
          << stride;
    }
  }
  EXPECT_CONTAINS(to_text(bench.run("strides", {.block = {64}}, 33).reports),
                  "124 bytes past the end");
}

TEST(Execution, TheStackGrowsUntilItOverflows) {
  Bench bench(kernels());
  EXPECT_EQ(to_text(bench.run("stack", {.block = {40}}, 1).reports), "");
  for (int t = 0; t < 40; ++t) EXPECT_EQ(bench.data[t], 2 * t);
  EXPECT_CONTAINS(to_text(bench.run("stack", {}, 1 << 20).reports), "overflows the stack");
}

TEST(Execution, ApproximateInstructionsAreClose) {
  Bench bench(kernels());
  bench.run("approximate", {.block = {32}});
  for (int t = 0; t < 32; ++t) {
    const double x = 0.25 + t * 0.1;
    const double expected[] = {std::exp(x), std::log(x),  std::sin(x), 1 / std::sqrt(x),
                               3 / x,       std::tanh(x), std::erf(x), std::pow(x, 2.5)};
    for (int i = 0; i < 8; ++i) {
      EXPECT_NEAR(std::bit_cast<float>(bench.data[8 * t + i]), expected[i],
                  2e-6 * (1 + std::abs(expected[i])));
    }
  }
}

TEST(Execution, RefusesLaunchesThatTheGpuWould) {
  Bench bench(kernels());
  const auto refusal = [&](const Launch& launch) {
    return message_of(ErrorKind::kBadInput, [&] { bench.run("variables", launch); });
  };
  EXPECT_CONTAINS(refusal({.grid = {0}}), "the grid is 0x1x1");
  EXPECT_CONTAINS(refusal({.block = {33, 32}}), "1 to 1024 threads");
  EXPECT_CONTAINS(refusal({.grid = {3}, .cluster = {2}}), "must divide the grid");
  EXPECT_CONTAINS(refusal({.dynamic_shared_bytes = 232449}), "a block can have 232448");
  EXPECT_CONTAINS(refusal({.grid = {265}, .block = {1024}, .cooperative = true}), "only 264 fit");
}

std::string kernel_text(std::string_view name, std::string_view body) {
  return fmt::format(
      ".entry {}(.param .u64 data, .param .u32 number) {{\n.reg .b32 %r<4>; .reg .b64 %rd<2>;\n"
      "ld.param.u64 %rd0, [data];\n{}\n}}\n",
      name, body);
}

TEST(Execution, TheHostsRoundingModeDoesNotLeakInOrOut) {
  Bench bench(kernel_text("k", "add.f32 %r0, 1.0, 1e-9; st.u32 [%rd0], %r0;"));
  bench.module->kernel("k");
  std::fesetround(FE_UPWARD);
  bench.run("k", {});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(std::bit_cast<float>(bench.data[0]), 1.0F);
}

TEST(Execution, LoopsThatNothingCanEndAreReported) {
  for (const char* loop : {"again: bra again;", "again: bar.sync 0; nanosleep.u32 9; bra again;"}) {
    Bench bench(kernel_text("k", loop));
    EXPECT_CONTAINS(to_text(bench.run("k", {.block = {64}}).reports), "deadlock");
  }
}

// A and B are one matrix, whose row r holds one element, at k = r % 3; so D is sparse too.
TEST(Execution, WgmmaOfBytesAndIntoHalves) {
  const struct {
    const char* form;
    const char* flags;
    int size, element, product;
  } forms[] = {
      {"k32.s32.s8.u8 {%d0,%d1,%d2,%d3}", "", 1, 0xFE, -2 * 254},
      {"k32.f32.e4m3.e5m2 {%d0,%d1,%d2,%d3}", ", 1, -1", 1, 0x44, std::bit_cast<int>(-3.0F * 4)},
      {"k16.f16.f16.f16 {%d0,%d1}", ", 1, 1, 0, 0", 2, 0x4200, 0x4880}};
  for (const auto& [form, flags, size, element, product] : forms) {
    Bench bench(kernel_text("k", fmt::format(R"(
      .shared .align 128 .b8 tile[2048]; .reg .b32 %d<4>;
      mov.u32 %r0, %tid.x; mad.lo.u32 %r1, %r0, 16, tile; st.shared.v4.u32 [%r1], {{0, 0, 0, 0}};
      rem.u32 %r2, %r0, 3; mad.lo.u32 %r2, %r2, {0}, %r1; st.shared.u{1} [%r2], {2};
      .reg .pred %p; setp.ge.u32 %p, %r0, 64; @%p st.shared.u{1} [%r2], 0; bar.sync 0;
      mov.u64 %rd1, tile; shr.u64 %rd1, %rd1, 4; or.b64 %rd1, %rd1, 8 << 32 | 64 << 16;
      wgmma.mma_async.sync.aligned.m64n8{3}, %rd1, %rd1, 0{4};
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      mad.wide.u32 %rd0, %r0, 16, %rd0; st.v4.u32 [%rd0], {{%d0, %d1, %d2, %d3}};)",
                                             size, 8 * size, element, form, flags)));
    EXPECT_EQ(to_text(bench.run("k", {.block = {128}}).reports), "");
    for (int i = 0; i < 512; ++i) {
      const int row = i / 128 * 16 + i % 128 / 16 + i / 2 % 2 * 8;
      const int column = i / 4 % 4 * 2 + i % 2;
      const int found =
          size == 1 ? bench.data[i] : bench.data[i / 4 * 4 + i / 2 % 2] >> i % 2 * 16 & 0xFFFF;
      ASSERT_EQ(found, row % 3 == column % 3 ? product : 0) << form << ' ' << i;
    }
  }
}

TEST(Ptx, AKernelThatCannotBeReadSpoilsNoOther) {
  const std::pair<std::string, const char*> broken[] = {
      {"frobnicate.u32 %r0;", "PTX line 9: cannot simulate 'frobnicate.u32 %r0'"},
      {"add.odd.u32 %r0, %r1, 1;", "the modifier .odd is not supported"},
      {"add.u32 %r0, %r4, 1;", "%r4 is not defined"},
      {"add.u32 %r0, %r1;", "too few operands"},
      {"add.u64 %r0, %rd0, 1;", "%r0 cannot hold a .u64"},
      {"bra nowhere;", "not a label"},
      {"tex.2d.v4.s32.s32 {%r0,%r1,%r2,%r3}, [%rd0, {%r0}];", "too few elements"},
      {"mov.u32 %r0, 1 / 0;", "division by zero"},
      {"mov.u64 %rd0, 0x10000000000000000;", "fits 64 bits"},
      {".reg .b32 %x<5000000>;", "past the limit of 4194304"},
      {".local .b8 deep[600000];", "more than 524288 bytes of local memory"},
      {".shared .b8 wide[300000];", "more than 232448 bytes of shared memory"},
      {std::string(70, '{') + std::string(70, '}'), "nesting is deeper than 64"},
      {"mov.u32 %r0, " + std::string(70, '(') + "1;", "nesting is deeper than 64"},
  };
  for (const auto& [body, words] : broken) {
    Bench bench(kernel_text("good", "st.u32 [%rd0+4], 2*3+1;") + kernel_text("bad", body));
    EXPECT_CONTAINS(message_of(ErrorKind::kBadInput, [&] { bench.run("bad", {}); }), words);
    bench.run("good", {});
    EXPECT_EQ(bench.data[1], 7);
  }
}

TEST(Ptx, ReadsTextAsEditorsSaveIt) {
  std::string text = "\xEF\xBB\xBF/* { */ // }\n\n";
  for (const char c : kernel_text("k", "// }\nst.u32 [%rd0], 9;"))
    text += c == '\n' ? "\r\n" : std::string(1, c);
  Bench bench(text + '\0');
  bench.run("k", {});
  EXPECT_EQ(bench.data[0], 9);
}

TEST(Ptx, DamagedTextIsRefusedAsBadInput) {
  std::ifstream file(testing::source_dir() / "fuzz/seeds/ptx/mixed.ptx");
  const std::string sound(std::istreambuf_iterator<char>(file), {});
  std::mt19937 random(7);
  Memory memory;
  EXPECT_EQ(ptx::Module(memory, "sound", sound).kernel("k").parameters.size(), 2);
  for (int round = 0; round < 400; ++round) {
    std::string text = sound;
    const std::string piece = sound.substr(random() % sound.size(), random() % 6);
    text.replace(random() % text.size(), random() % 6, piece);
    EXPECT_NE(
        message_of(ErrorKind::kBadInput, [&] { ptx::Module(memory, "damaged", text).kernel("k"); }),
        "(an error of another kind)");
  }
}

TEST(Execution, EightWordsMoveAtOnceAndFloatsComeInPairs) {
  Bench bench(R"(.version 8.8
    .target sm_90
    .address_size 64
    .entry wide(.param .u64 data, .param .u32 unused) {
      .reg .f32 %f<8>;
      .reg .b64 %rd<4>;
      ld.param.u64 %rd0, [data];
      ld.global.v8.f32 {%f0, %f1, %f2, %f3, %f4, %f5, %f6, %f7}, [%rd0];
      mov.b64 %rd1, {%f0, %f1};
      mov.b64 %rd2, {%f2, %f3};
      mul.f32x2 %rd3, %rd1, %rd2;
      sub.f32x2 %rd2, %rd2, %rd3;
      fma.rz.ftz.f32x2 %rd1, %rd1, %rd3, %rd2;
      mov.b64 {%f0, %f1}, %rd1;
      st.global.v8.f32 [%rd0+32], {%f7, %f6, %f5, %f4, %f3, %f2, %f1, %f0};
    })");
  auto* values = reinterpret_cast<float*>(bench.data);
  for (int i = 0; i < 8; ++i) values[i] = static_cast<float>(i + 2);
  EXPECT_TRUE(bench.run("wide", {}).reports.empty());
  EXPECT_EQ(std::vector(values + 8, values + 16), (std::vector<float>{9, 8, 7, 6, 5, 4, 35, 12}));
  EXPECT_EQ(bench.run("wide", {}, 0, bench.data + 4).reports.at(0).defect, Defect::kMisaligned);
}

}  // namespace
}  // namespace warpsmith::sim
