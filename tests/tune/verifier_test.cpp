// A convolution solver with deliberately wrong configs, on the simulator.
#include "tune/verifier.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "core/tensor.hpp"
#include "ops/operations.hpp"
#include "support/environment.hpp"
#include "tune/campaign/campaign.hpp"
#include "tune/guarded_buffer.hpp"

namespace warpsmith::testing {
namespace {

enum Flaw : int {
  kNone,
  kSplitSum,  // Right, but in another order.
  kOneWrongElement,
  kUnwrittenTail,
  kWritePastTheEnd,
  kTf32,
  kSumsInFp16,
  kDroppedSplit,
  kReadPastTheEnd,
  kChangedInput,
  kWriteInAGap,
  kTrustsTheWorkspace,
  kAssumesAlignment,
  kUnrepeatable,
  kWildWrite,
  kTakesSeconds,  // On a GPU.
  kFlawCount
};

// A 1x1 forward convolution of one NCHW image, in one block.
constexpr const char* kSource = R"(
#include "kernel/element.h"
enum { kNone, kSplitSum, kOneWrongElement, kUnwrittenTail, kWritePastTheEnd, kTf32, kSumsInFp16,
       kDroppedSplit, kReadPastTheEnd, kChangedInput, kWriteInAGap, kTrustsTheWorkspace,
       kAssumesAlignment, kUnrepeatable, kWildWrite, kTakesSeconds };
float tf32(float value) {
  return value != value ? value : bits_float((float_bits(value) + 0x1000) & ~0x1FFFu);
}
float fp16(float value) {
  asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(value));
  return value;
}
extern "C" __global__ void pointwise(Element* x, const Element* w, Element* y, const u32* workspace,
                                     int c, int k, int pixels, int y_pitch, int flaw, i64 spin) {
  const int count = k * pixels;
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const bool is_last = i == count - 1;
    // The unrepeatable config takes its order from whatever the workspace held.
    const bool splits = flaw == kSplitSum || flaw == kDroppedSplit ||
                        (flaw == kUnrepeatable && *workspace >> 31);
    float sums[2] = {0, 0};
    for (int j = 0; j < c; ++j) {
      float a = load_element(x + j * pixels + i % pixels), b = load_element(w + i / pixels * c + j);
      if (flaw == kTf32) a = tf32(a), b = tf32(b);
      if (splits && j >= c - 8) sums[1] += a * b; else sums[0] += a * b;
      if (flaw == kSumsInFp16) sums[0] = fp16(sums[0]);
    }
    float sum = flaw == kDroppedSplit ? sums[0] : sums[0] + sums[1];
    if (flaw == kOneWrongElement && i == 77) sum += 1;
    if (flaw == kTrustsTheWorkspace) sum += bits_float(*workspace);
    if (flaw == kReadPastTheEnd && is_last && *(volatile Element*)(x + c * pixels) == 1) sum = 0;
    if (flaw == kAssumesAlignment && i == 0 && (u64)x % 32 != 0) sum += 1;
    Element* result = y + i / pixels * y_pitch + i % pixels;
    if (!(flaw == kUnwrittenTail && is_last)) store_element(result, sum);
    if (flaw == kWritePastTheEnd && is_last) store_element(result + 1, 0);
    if (flaw == kWriteInAGap && i == pixels - 1) store_element(result + 1, 0);
  }
  if (flaw == kWildWrite) store_element(y + (1L << 44), 0);
  for (const i64 start = clock64(); flaw == kTakesSeconds && clock64() - start < spin;) {}
  __syncthreads();
  if (flaw == kChangedInput && threadIdx.x == 0) store_element(x + 5, 0.3f);
})";

class FlawedSolver final : public Solver {
 public:
  SolverIdentity identity() const override { return {"flawed", 2000, Family::kDirect}; }
  Refusal refusal(const Problem&, const DeviceInfo&) const override { return std::nullopt; }
  std::vector<Config> configs(const Problem&, const DeviceInfo&) const override {
    std::vector<Config> configs(kFlawCount);
    for (int flaw = 0; flaw < kFlawCount; ++flaw) configs[flaw] = {{"flaw", flaw}};
    return configs;
  }
  double estimate_us(const Problem&, const DeviceInfo&, const Config&) const override { return 1; }
  Recipe recipe(const Problem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const TensorDesc x = problem.operands()[0].desc;
    const TensorDesc y = problem.operands()[2].desc;
    const auto number = [](std::int64_t value) { return Value(static_cast<int>(value)); };
    Recipe recipe;
    recipe.launches = {{{"flawed.cu", "pointwise", {{"ELEMENT", name_of(x.dtype)}}, kSource},
                        {.block = {128}},
                        {{"x", BufferRef{0}},
                         {"w", BufferRef{1}},
                         {"y", BufferRef{2}},
                         {"workspace", recipe.reserve_workspace(4)},
                         {"c", number(x.shape[1])},
                         {"k", number(y.shape[1])},
                         {"pixels", number(x.shape.back())},
                         {"y_pitch", number(y.strides[1])},
                         {"flaw", number(config["flaw"])},
                         {"spin", Value(std::int64_t{device.simulated() ? 0 : 4'000'000'000})}}}};
    return recipe;
  }
};

// A real convolution, with its own trials, that has only the flawed solver.
class FlawedProblem final : public Problem {
 public:
  explicit FlawedProblem(const std::string& line) : real_(parse_problems(line).at(0)) {}

  std::string text() const override { return real_->text(); }
  std::vector<Operand> operands() const override { return real_->operands(); }
  Work work() const override { return real_->work(); }
  int alignment() const override { return real_->alignment(); }
  std::unique_ptr<Problem> with_alignment(int bytes) const override {
    return real_->with_alignment(bytes);
  }
  std::span<const Solver* const> solvers() const override { return {&list_, 1}; }
  std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const override {
    return real_->trials(seed);
  }

 private:
  std::shared_ptr<const Problem> real_;
  FlawedSolver solver_;
  const Solver* list_ = &solver_;
};

// What sweep says of each config that it fails.
std::map<int, std::string> caught_in(const std::string& line, const std::string& device = "sim") {
  struct Listener final : CampaignListener {
    void started(const WorkerInfo&) override {}
    void measured(const Row& row) override {
      ++rows;
      if (row.outcome != Outcome::kOk)
        caught[static_cast<int>(Config::parse(row.config)["flaw"])] = row.detail;
    }
    void finished(const ProblemResult& result) override { EXPECT_EQ(result.message, ""); }
    int rows = 0;
    std::map<int, std::string> caught;
  } listener;
  const std::shared_ptr<const Problem> problems[] = {std::make_shared<FlawedProblem>(line)};
  run_campaign(problems,
               {.device = device,
                .search = {.verify = VerifyScope::kAll},
                .hang_seconds = device == "sim" ? 0.0 : 1.0},
               listener);
  EXPECT_EQ(listener.rows, kFlawCount);
  return listener.caught;
}

std::vector<int> passed(const std::map<int, std::string>& caught) {
  std::vector<int> flaws;
  for (int flaw = 0; flaw < kFlawCount; ++flaw) {
    if (!caught.contains(flaw)) flaws.push_back(flaw);
  }
  return flaws;
}

constexpr const char* kShape =
    " -n 1 -c 200 -H 1 -W 37 -k 9 -y 1 -x 1 -F 1 --out_strides 360x40x40x1";

TEST(Sweep, CatchesExactlyTheWrongConfigsInFp32) {
  auto caught = caught_in(std::string("conv") + kShape);
  EXPECT_EQ(passed(caught), (std::vector<int>{kNone, kSplitSum, kTakesSeconds}));
  EXPECT_CONTAINS(caught[kOneWrongElement], "indexing");
  EXPECT_CONTAINS(caught[kTf32], "precision");
  EXPECT_CONTAINS(caught[kWritePastTheEnd], "flawed.cu:");
  EXPECT_CONTAINS(caught[kChangedInput], "changed its input x");
  EXPECT_CONTAINS(caught[kWriteInAGap], "in a gap between the elements of y: at byte 148");
  EXPECT_CONTAINS(caught[kUnrepeatable], "y differs between two runs");
}

// Every fp16 value is a TF32 value, and 16-bit results seldom show the order of an fp32 sum.
TEST(Sweep, CatchesExactlyTheWrongConfigsInFp16) {
  auto caught = caught_in(std::string("convfp16") + kShape);
  caught.erase(kUnrepeatable);
  EXPECT_EQ(passed(caught),
            (std::vector<int>{kNone, kSplitSum, kTf32, kUnrepeatable, kTakesSeconds}));
}

// Hardware cannot see a stray read whose value is not used.
TEST(Sweep, CatchesTheWrongConfigsOnAGpuAndOutlivesAFaultAndAHang) {
  const char* device = std::getenv("WARPSMITH_TEST_DEVICE");
  if (device == nullptr || !std::string_view(device).starts_with("cuda")) {
    GTEST_SKIP() << "needs a GPU and WARPSMITH_TEST_DEVICE=cuda";
  }
  auto caught = caught_in(std::string("conv") + kShape, device);
  EXPECT_EQ(passed(caught), (std::vector<int>{kNone, kSplitSum, kReadPastTheEnd}));
  EXPECT_CONTAINS(caught[kWritePastTheEnd], "wrote past the end of y");
  EXPECT_CONTAINS(caught[kWildWrite], "illegal memory access");
  EXPECT_CONTAINS(caught[kTakesSeconds], "still running after 1.0 s");
}

// Random views: the host's scan and the kernel's both tell each element from each other byte.
TEST(GuardedBuffer, TellsElementsFromGapsAndBands) {
  Device& device = open_device("sim:h100-4sm");
  std::mt19937 random(7);
  for (int round = 0; round < 60; ++round) {
    TensorDesc view{round % 2 == 0 ? DataType::kFp16 : DataType::kUint8, {1, 1, 1}, {0, 0, 0}};
    std::vector<int> order{0, 1, 2};
    std::ranges::shuffle(order, random);
    std::int64_t extent = 1;
    for (const int d : order) {
      view.shape[d] = 1 + static_cast<int>(random() % 7);
      view.strides[d] = extent + (random() % 2 == 0 ? 0 : static_cast<int>(random() % 3));
      extent = view.shape[d] * view.strides[d];
    }
    const int size = size_of(view.dtype);
    GuardedBuffer buffer(device, view, size << (round % 4), "t");
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % (size << (round % 4 + 1)),
              size << (round % 4));
    buffer.poison(0xFF);
    const GuardedBuffer* const list[] = {&buffer};
    const std::uint64_t digest = GuardedBuffer::scan(device, list, true)[0].digest;

    const std::int64_t byte = static_cast<std::int64_t>(random() % (span_bytes(view) + 20)) - 10;
    bool is_element = false;
    for (std::int64_t i = 0; i < element_count(view); ++i) {
      const std::int64_t start = size * (i % view.shape[0] * view.strides[0] +
                                         i / view.shape[0] % view.shape[1] * view.strides[1] +
                                         i / view.shape[0] / view.shape[1] * view.strides[2]);
      is_element |= byte >= start && byte < start + size;
    }
    device.fill(static_cast<char*>(buffer.data()) + byte, 0, 1, nullptr);
    const auto on_host = GuardedBuffer::scan(device, list, true)[0];
    const auto on_device = GuardedBuffer::scan(device, list, false)[0];
    EXPECT_EQ(on_host.damage.empty(), is_element) << round;
    EXPECT_EQ(on_host.digest != digest, is_element) << round;
    EXPECT_EQ(on_device.damage, on_host.damage);
    EXPECT_EQ(on_device.digest, on_host.digest);
  }
}

}  // namespace
}  // namespace warpsmith::testing
