// What the library costs the host, through the public API: the first call in a process, a repeated
// call, and a new shape. It prints CSV, for `bench/interfaces.py --planning`.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <memory>
#include <vector>

#include "warpsmith/conv.hpp"
#include "warpsmith/warpsmith.hpp"

namespace {

using namespace warpsmith;

constexpr std::int64_t kBufferBytes = std::int64_t{64} << 20;
constexpr int kNewShapes = 11;

enum Pass { kForward, kWeights };

// A 3x3 layer with 64 filters.
struct Case {
  const char* name;
  DataType dtype;
  TensorDesc (*layout)(DataType, std::vector<std::int64_t>);
  Pass pass;
  std::int64_t channels = 64;
  std::int64_t groups = 1;

  Operation operation(std::int64_t batch, std::int64_t height, std::int64_t width) const {
    const Convolution convolution{.padding = {1}, .groups = groups};
    const TensorDesc x = layout(dtype, {batch, channels, height, width});
    const TensorDesc w = layout(dtype, {64, channels / groups, 3, 3});
    const TensorDesc y = layout(dtype, {batch, 64, height, width});
    return pass == kForward ? conv_forward(convolution, x, w, y)
                            : conv_backward_weights(convolution, x, w, y);
  }
};

class Bench {
 public:
  Bench() {
    const std::vector<char> ordinary(kBufferBytes, 0x2C);
    for (auto& buffer : buffers_) {
      buffer = context.allocate(kBufferBytes);
      context.copy_to_device(buffer.get(), ordinary.data(), kBufferBytes);
    }
  }

  Plan plan(const Operation& operation) const { return context.plan(operation); }
  void run(const Plan& plan) const {
    plan.run({buffers_[0].get(), buffers_[1].get(), buffers_[2].get()}, buffers_[3].get(),
             kBufferBytes);
  }

  const Context context;

 private:
  std::shared_ptr<void> buffers_[4];
};

template <class Action>
double microseconds(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Operation new_shape(const Case& kind, int index) { return kind.operation(8, 20 + 3 * index, 64); }

double repeated_call_us(const Bench& bench, const Case& kind) {
  // Few enough that the driver's queue never fills and makes the host wait for the GPU.
  constexpr int kCalls = 100;
  const Plan plan = bench.plan(new_shape(kind, 0));
  std::vector<double> times(31);
  for (double& time : times) {
    time = microseconds([&] {
             for (int call = 0; call < kCalls; ++call) bench.run(plan);
           }) /
           kCalls;
    bench.context.synchronize();
  }
  return median(times);
}

// The library keeps kernels, and nothing by shape, so these shapes are still new afterwards.
void compile_new_shapes(const Bench& bench, std::span<const Case> cases) {
  std::vector<std::future<Plan>> plans;
  for (const Case& kind : cases) {
    for (int index = 0; index < kNewShapes; ++index) {
      plans.push_back(std::async(std::launch::async,
                                 [&, index] { return bench.plan(new_shape(kind, index)); }));
    }
  }
  for (auto& plan : plans) plan.get();
}

double new_shape_us(const Bench& bench, const Case& kind) {
  std::vector<double> times(kNewShapes);
  for (int index = 0; index < kNewShapes; ++index) {
    times[index] = microseconds([&] { bench.run(bench.plan(new_shape(kind, index))); });
    bench.context.synchronize();
  }
  return median(times);
}

}  // namespace

int main() try {
  const auto nhwc = TensorDesc::channels_last, nchw = TensorDesc::contiguous;
  const Case cases[] = {{"fp16 NHWC forward", DataType::kFp16, nhwc, kForward},
                        {"fp16 NHWC weight gradient", DataType::kFp16, nhwc, kWeights},
                        {"bf16 NCHW forward", DataType::kBf16, nchw, kForward},
                        {"bf16 NCHW weight gradient", DataType::kBf16, nchw, kWeights},
                        {"fp32 NCHW forward", DataType::kFp32, nchw, kForward},
                        {"bf16 NCHW with 3 channels", DataType::kBf16, nchw, kForward, 3},
                        {"fp16 NHWC with 8 groups", DataType::kFp16, nhwc, kForward, 64, 8},
                        {"bf16 NCHW depthwise", DataType::kBf16, nchw, kForward, 64, 64}};
  if (Context().is_simulated()) throw Error(ErrorKind::kUnavailable, "this benchmark needs a GPU");
  const Bench bench;
  const double first_us = microseconds([&] {
    bench.run(bench.plan(cases[0].operation(32, 56, 56)));
    bench.context.synchronize();
  });
  compile_new_shapes(bench, cases);
  std::printf("layer,solver,repeated_call_us,new_shape_us\n");
  std::printf("the first of a process,,,%.0f\n", first_us);
  for (const Case& kind : cases) {
    const double repeated_us = repeated_call_us(bench, kind);
    std::printf("%s,%s,%.1f,%.0f\n", kind.name,
                bench.plan(new_shape(kind, 0)).solution().name.c_str(), repeated_us,
                new_shape_us(bench, kind));
  }
  return 0;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return static_cast<int>(error.kind());
}
