// The OpenCL back end on PoCL, and the commands that show it.
#include <gtest/gtest.h>

#include <cstdlib>
#include <numeric>
#include <random>
#include <set>
#include <utility>

#include "core/files.hpp"
#include "core/tensor.hpp"
#include "device/kernel_source.hpp"
#include "device/opencl/api.hpp"
#include "device/opencl/opencl_device.hpp"
#include "ops/conv/check/trials.hpp"
#include "ops/conv/problem.hpp"
#include "ops/selftest_lines.hpp"
#include "support/command.hpp"
#include "support/environment.hpp"
#include "support/paths.hpp"
#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith::testing {
namespace {

const KernelSpec kAdd{"add.cu", "add", {{"AMOUNT", 5}}, R"(#include "kernel/portable.h"
WS_KERNEL(4, 1) add(WS_GLOBAL i32* values, const WS_GLOBAL i32* absent, const i32 factor) {
  if (absent == 0) values[(block_y() * grid_x() + block_x()) * 4 + thread_id()] += AMOUNT * factor;
})"};

class OpenCl : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    // PoCL would otherwise compile each kernel again at its first launch.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 0);
    setenv("POCL_CACHE_DIR", (binary_dir() / "test-cache/pocl").c_str(), 0);
  }

  void SetUp() override {
    for (int i = 0; i < std::ssize(opencl::api().devices); ++i) {
      if (opencl::query_device(i).driver.starts_with("Portable"))
        name_ = "opencl:" + std::to_string(i);
    }
    if (name_.empty()) GTEST_SKIP() << "needs PoCL, which `make test` installs";
  }

  CommandResult run(const std::string& line) const { return run_shell(line, folder_.path()); }
  std::string file(const char* name) const { return read_file(folder_.path() / name, 1 << 20); }

  std::string name_;
  ScratchDir folder_;
};

TEST_F(OpenCl, SelftestVerifiesEveryPortableSolver) {
  const CommandResult result = run("warpsmith selftest --quick --device " + name_);
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  const std::string report = file("warpsmith-selftest.txt");
  EXPECT_CONTAINS(report, "Passed: 0 of");
  EXPECT_CONTAINS(report, "Portable Computing Language");
  for (const auto& problem : selftest_problems(true)) {
    EXPECT_CONTAINS(report, problem->text() + "\n  ok ");
    for (const Candidate& candidate : list_candidates(*problem, open_device(name_).info())) {
      EXPECT_CONTAINS(report, "ok     " + std::string(candidate.solver->identity().name) + ':');
    }
  }
}

TEST_F(OpenCl, SelftestReportsADriverThatFails) {
  // PoCL adds these options to ours, and the kernel then finds one element of each row, not k.
  const CommandResult result =
      run("WARPSMITH_CACHE_DIR=cache POCL_EXTRA_BUILD_FLAGS=-DSLOTS=1 "
          "warpsmith selftest --quick --solver thread_rows -o report.txt --device " +
          name_);
  EXPECT_EQ(result.status, 1) << result.out << result.err;
  EXPECT_CONTAINS(file("report.txt"), "wrong  thread_rows");
  EXPECT_CONTAINS(file("report.txt"), "FAILED: 2 of");
}

TEST_F(OpenCl, TunesUnderItsOwnKeyFromCachedBinaries) {
  const std::string line =
      "echo topk --shape 3x5000 --dtype fp16 -k 8 | WARPSMITH_DB_DIR=db warpsmith tune - -o "
      "out.jsonl --solver thread_rows --device " +
      name_;
  ASSERT_EQ(run(line).status, 0);
  EXPECT_CONTAINS(file("out.jsonl"), R"("device":"OpenCL )");
  const CommandResult again = run("rm -r db; export WARPSMITH_LOG_LEVEL=5; " + line);
  EXPECT_EQ(again.status, 0);
  EXPECT_FALSE(contains(again.err, "compiled") || contains(again.err, "refused")) << again.err;
}

TEST_F(OpenCl, IsListedButNeverTheDefault) {
  const std::string out = run("env -u WARPSMITH_DEVICE warpsmith devices").out;
  EXPECT_CONTAINS(out, "  " + name_ + " ");
  EXPECT_CONTAINS(out, "has not been run on hardware");
  EXPECT_FALSE(contains(out, "Default device:  opencl"));
  const CommandResult none =
      run("mkdir none; export OCL_ICD_VENDORS=$PWD/none; warpsmith devices; warpsmith selftest "
          "--device opencl");
  EXPECT_EQ(none.status, 3);
  EXPECT_CONTAINS(none.out, "OpenCL: no device, since the OpenCL loader finds no driver");
  EXPECT_FALSE(std::filesystem::exists(folder_.path() / "warpsmith-selftest.txt"));
  EXPECT_EQ(run("warpsmith selftest --top -1").status, 2);
  EXPECT_EQ(run("warpsmith selftest --device opencl:x").status, 2);
  EXPECT_CONTAINS(run("warpsmith selftest --device opencl:99").err, "the last is opencl:");
}

TEST_F(OpenCl, TakesPlainPointers) {
  Device& device = open_device(name_);
  std::vector<int> values(20);
  std::iota(values.begin(), values.end(), 0);
  const DeviceBuffer buffer(device, 80, "values");
  int* data = static_cast<int*>(buffer.data());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data) % 256, 0U);
  EXPECT_EQ(device.allocation_at(data + 19)->start, data);
  EXPECT_FALSE(device.allocation_at(data + 20));

  device.copy_to_device(data, values.data(), 80);
  launch_now(device, kAdd, {.grid = {2, 2}, .block = {4}}, data + 1, static_cast<int*>(nullptr),
             20);
  device.fill(data + 17, 0xFF, 4, nullptr);
  device.copy_on_device(data + 18, data + 1, 4, nullptr);
  device.copy_to_host(values.data(), data, 80);
  for (int i = 0; i < 17; ++i) EXPECT_EQ(values[i], i == 0 ? 0 : i + 100);
  EXPECT_EQ(std::vector(values.begin() + 17, values.end()), (std::vector{-1, 101, 19}));
}

// NVIDIA's driver would refuse every later launch.
TEST_F(OpenCl, NeverMakesANullBufferOfAnArgumentThatHeldAPointer) {
  using opencl::Handle;
  auto& cl = const_cast<opencl::Api&>(opencl::api());
  static const auto kSetValue = cl.clSetKernelArg;
  static const auto kSetPointer = cl.clSetKernelArgSVMPointer;
  static std::set<std::pair<Handle, unsigned>> pointers;
  cl.clSetKernelArgSVMPointer = [](Handle kernel, unsigned index, const void* pointer) {
    pointers.emplace(kernel, index);
    return kSetPointer(kernel, index, pointer);
  };
  cl.clSetKernelArg = [](Handle kernel, unsigned index, std::size_t size, const void* value) {
    EXPECT_FALSE(pointers.contains({kernel, index})) << "argument " << index;
    return kSetValue(kernel, index, size, value);
  };
  Device& device = open_device(name_);
  const DeviceBuffer buffer(device, 16, "values");
  device.fill(buffer.data(), 0, 16, nullptr);
  for (int turn = 0; turn < 4; ++turn) {
    launch_now(device, kAdd, {.block = {4}}, buffer.data(), turn % 2 == 0 ? buffer.data() : nullptr,
               1);
  }
  cl.clSetKernelArg = kSetValue;
  cl.clSetKernelArgSVMPointer = kSetPointer;
  int value = 0;
  device.copy_to_host(&value, buffer.data(), sizeof value);
  EXPECT_EQ(value, 10);
}

TEST_F(OpenCl, FillsAndCopiesAnyBytesOfReusedBlocks) {
  Device& device = open_device(name_);
  const MemoryReuse reuse(device);
  constexpr int kHalf = 5000;
  const void* first = DeviceBuffer(device, 2 * kHalf + 1, "released").data();
  const DeviceBuffer buffer(device, 2 * kHalf, "bytes");
  EXPECT_EQ(buffer.data(), first);
  auto* data = static_cast<std::uint8_t*>(buffer.data());
  std::vector<std::uint8_t> expected(2 * kHalf), found(2 * kHalf);
  device.fill(data, 0, 2 * kHalf, nullptr);
  std::mt19937 random(1);
  for (int turn = 0; turn < 40; ++turn) {
    const std::size_t unit = turn % 2 == 0 ? 16 : 1;
    const std::size_t from = random() % 50 * unit, to = 5008 + random() % 50 * unit;
    const int bytes = static_cast<int>(random() % 4200);
    device.fill(data + from, turn + 1, bytes / 2, nullptr);
    device.copy_on_device(data + to, data + from, bytes, nullptr);
    std::fill_n(&expected[from], bytes / 2, turn + 1);
    std::copy_n(&expected[from], bytes, &expected[to]);
    device.copy_to_host(found.data(), data, 2 * kHalf);
    ASSERT_EQ(found, expected) << "turn " << turn;
  }
}

// On a CPU the verifier works on the host, so here its kernels are asked for.
TEST_F(OpenCl, JudgesAConvolutionWithTheKernelsThatAGpuWouldUse) {
  Device& device = open_device(name_);
  const Problems problems = selftest_problems(true);
  const auto& problem = dynamic_cast<const conv::ConvProblem&>(*problems.at(0));
  const auto [solver, config, us] = list_candidates(problem, device.info()).at(0);
  const Executable executable(device, problem, solver->recipe(problem, device.info(), config));
  const DeviceBuffer workspace(device, executable.workspace_bytes() + 1, "workspace");
  std::vector<DeviceBuffer> buffers;
  std::vector<void*> pointers;
  for (const Operand& operand : problem.operands()) {
    pointers.push_back(buffers.emplace_back(device, span_bytes(operand.desc), operand.name).data());
  }
  for (const auto& trial : conv::make_trials(problem.spec(), {.seed = 5, .always_device = true})) {
    for (const DeviceBuffer& buffer : buffers)
      device.fill(buffer.data(), 0, buffer.bytes(), nullptr);
    trial->fill(device, pointers);
    trial->compute_reference(device, pointers);
    EXPECT_FALSE(trial->judge(device, pointers, {}).passed) << trial->name();
    executable.run({pointers, workspace.data(), workspace.bytes()});
    const Finding finding = trial->judge(device, pointers, {});
    EXPECT_TRUE(finding.passed) << trial->name() << ": " << finding.detail;
  }
}

// PoCL allows them, but OpenCL C 1.2 and NVIDIA's compiler do not.
TEST_F(OpenCl, NoPortableKernelHasAVariadicMacro) {
  const DeviceInfo& info = open_device(name_).info();
  for (const auto& problem : selftest_problems(true)) {
    for (const auto& [solver, config, us] : list_candidates(*problem, info)) {
      for (const Launch& launch : solver->recipe(*problem, info, config).launches) {
        ASSERT_FALSE(contains(with_headers_inlined(launch.kernel), "__VA_ARGS__"))
            << launch.kernel.file;
      }
    }
  }
}

TEST_F(OpenCl, SaysWhatItCannotDo) {
  Device& device = open_device(name_);
  const auto refusal = [](const auto& action) {
    return message_of(ErrorKind::kUnavailable, action);
  };
  EXPECT_CONTAINS(refusal([&] { device.allocate(std::int64_t{1} << 60, "x"); }), "cannot allocate");
  EXPECT_CONTAINS(refusal([&] { launch_now(device, kAdd, {.shared_bytes = 4}); }),
                  "dynamic shared");
  EXPECT_CONTAINS(
      refusal([&] {
        device.kernel({"bad.cu", "f", {}, "#include \"kernel/reduce.h\"\n\nnonsense x;"});
      }),
      "bad.cu:3:");
  const DeviceBuffer buffer(device, 4, "buffer");
  EXPECT_CONTAINS(message_of(ErrorKind::kBadInput, [&] { device.fill(buffer.data(), 0, 4, this); }),
                  "on OpenCL it must be null");
}

}  // namespace
}  // namespace warpsmith::testing
