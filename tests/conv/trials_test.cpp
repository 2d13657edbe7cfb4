// The checks themselves: they must pass right answers and catch each kind of wrong one.
#include "ops/conv/check/trials.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "conv/random_spec.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "matmul/check/result_check.hpp"
#include "ops/conv/check/reference.hpp"
#include "ops/conv/launch.hpp"
#include "ops/conv/layout.hpp"
#include "ops/conv/problem.hpp"
#include "ops/conv/split_sum.hpp"
#include "ops/conv/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::conv {
namespace {

Device& simulator() { return open_device("sim"); }

Spec spec_of(std::string_view line) { return parse_line(split_words(line)).steps.at(0).spec; }

enum Fault {
  kNoFault,
  kOneWrongElement,
  kUnwrittenTail,
  kWritePastEnd,
  kRoundsToTf32,
  kTruncatesToTf32,
  kSumsInFp16,
  kDroppedSplit,
};

// y[k][pixel] for a 1x1 filter over one NCHW image, in four parts.
constexpr const char* kFaultyKernel = R"(
#include "kernel/element.h"
WS_KERNEL(64, 1) faulty(const Element* x, const Element* w, Element* y, int c, int k, int pixels,
                        int fault) {
  const int index = block_x() * 64 + thread_id(), count = k * pixels;
  if (index >= count + (fault == 3) - (fault == 2)) return;
  float sum = 0;
  for (int i = 0; i < (fault == 7 ? c - c / 4 : c) && index < count; ++i) {
    float a = load_element(x + i * pixels + index % pixels);
    float b = load_element(w + index / pixels * c + i);
    if ((fault == 4 || fault == 5) && a == a && b == b) {  // Rounding would carry out of a NaN.
      a = bits_float((float_bits(a) + (fault == 4) * 0x1000) & ~0x1FFFu);
      b = bits_float((float_bits(b) + (fault == 4) * 0x1000) & ~0x1FFFu);
    }
    sum = multiply_add(a, b, sum);
    if (fault == 6) sum = element_to_float(float_to_element(sum));
  }
  store_element(y + index, fault == 1 && index == count / 2 ? sum * 1.01f + 0.01f : sum);
})";

Verdict verdict_on(std::string_view line, Fault fault) {
  const ConvProblem problem(spec_of(line));
  const Spec& spec = problem.spec();
  const auto number = [](std::int64_t value) {
    return Argument{"", Value(static_cast<int>(value))};
  };
  Recipe recipe;
  recipe.launches.push_back(
      {{"faulty.cu", "faulty", {element_define(spec.dtype)}, kFaultyKernel},
       {.grid = {static_cast<std::uint32_t>(element_count(spec, kY) / 64 + 1)}, .block = {64}},
       {operand_argument(spec, kX), operand_argument(spec, kW), operand_argument(spec, kY),
        number(spec.c), number(spec.k), number(spec.out_pixels()), number(fault)}});
  return Verifier(simulator(), problem).check(recipe);
}

TEST(ConvTrials, CatchExactlyTheWrongRecipes) {
  const std::string shape = " -n 1 -c 1200 -H 5 -W 7 -k 9 -y 1 -x 1 -F 1";
  for (const std::string command : {"conv", "convfp16", "conv --tf32 1"}) {
    const std::string line = command + shape;
    const Verdict right = verdict_on(line, kNoFault);
    EXPECT_TRUE(right.passed) << line << right.detail;
    for (const Fault fault : {kOneWrongElement, kUnwrittenTail, kWritePastEnd, kDroppedSplit}) {
      EXPECT_FALSE(verdict_on(line, fault).passed) << line << ", fault " << fault;
    }
  }
  EXPECT_FALSE(verdict_on("conv" + shape, kRoundsToTf32).passed);
  const Verdict rounded = verdict_on("conv --tf32 1" + shape, kRoundsToTf32);
  EXPECT_TRUE(rounded.passed) << rounded.detail;
  EXPECT_FALSE(verdict_on("conv --tf32 1" + shape, kTruncatesToTf32).passed);
  EXPECT_FALSE(verdict_on("convfp16" + shape, kSumsInFp16).passed);
  EXPECT_FALSE(verdict_on("convfp16 -n 1 -c 3 -H 5 -W 7 -k 9 -y 1 -x 1 -F 1", kSumsInFp16).passed);
}

struct Tensors {
  explicit Tensors(const Problem& problem) {
    for (const Operand& operand : problem.operands()) {
      buffers.emplace_back(simulator(), span_bytes(operand.desc), operand.name);
      pointers.push_back(buffers.back().data());
      simulator().fill(pointers.back(), 0, buffers.back().bytes(), nullptr);
    }
  }

  template <class T>
  std::vector<T> get(OperandIndex operand) const {
    std::vector<T> values(buffers[operand].bytes() / sizeof(T));
    simulator().copy_to_host(values.data(), pointers[operand], buffers[operand].bytes());
    return values;
  }
  void set(OperandIndex operand, const std::vector<float>& values) const {
    simulator().copy_to_device(pointers[operand], values.data(), buffers[operand].bytes());
  }

  std::vector<DeviceBuffer> buffers;
  std::vector<void*> pointers;
};

TEST(ConvTrials, JudgeASumOfFourMillionTerms) {
  const ConvProblem problem(spec_of("conv -n 1 -c 1 -H 2048 -W 2048 -k 1 -y 1 -x 1 -F 4"));
  const Tensors tensors(problem);
  for (const auto& trial : problem.trials(3)) {
    if (trial->name().starts_with("precision")) continue;
    trial->fill(simulator(), tensors.pointers);
    trial->compute_reference(simulator(), tensors.pointers);
    const auto x = tensors.get<float>(kX);
    const auto dy = tensors.get<float>(kY);
    float sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += x[i] * dy[i];
    tensors.set(kW, {sum});
    EXPECT_TRUE(trial->judge(simulator(), tensors.pointers, {}).passed) << trial->name();
    tensors.set(kW, {0});
    EXPECT_FALSE(trial->judge(simulator(), tensors.pointers, {}).passed) << trial->name();
  }
}

TEST(ConvReference, GivesAnswersWorkedOutByHand) {
  const auto is_expected = [](const std::string& flags, const std::vector<float>& answer) {
    const ConvProblem problem(
        spec_of("conv -n 1 -c 1 -H 1 -W 5 -k 1 -y 1 -x 2 -q 1 -v 2 -j 2 " + flags));
    const Tensors tensors(problem);
    tensors.set(kX, {1, 2, 3, 4, 5});
    tensors.set(kW, {10, -1});
    tensors.set(kY, {1, 2, 3});
    const Spec& spec = problem.spec();
    const numeric::Site site(simulator());
    mm::ResultCheck check(problem.operands(), tensor_view(spec, spec.result()), spec.epilogue);
    check.compute_reference(site, factors_for_reference(spec), tensors.pointers, false);
    tensors.set(spec.result(), answer);
    if (spec.epilogue.moments) tensors.set(static_cast<OperandIndex>(mm::kMoments), {18, 296});
    return check.judge(site, tensors.pointers, {}).passed;
  };
  EXPECT_TRUE(is_expected("-F 1", {-2, 16, 40}));
  EXPECT_FALSE(is_expected("-F 1", {-2, 16, 41}));
  EXPECT_TRUE(is_expected("-F 2", {0, 19, 0, 28, 0}));
  EXPECT_TRUE(is_expected("-F 4", {16, 10}));
  EXPECT_TRUE(is_expected("-F 1 --alpha 2 --beta 3 --activation relu", {0, 38, 89}));
  EXPECT_TRUE(is_expected("-F 1 --moments 1", {-2, 16, 40}));
  EXPECT_TRUE(is_expected("-F 1 --activation relu", {0, 16, 40}));
  EXPECT_FALSE(is_expected("-F 1 --activation relu --moments 1", {0, 16, 40}));
}

TEST(ConvTrials, TheCudaKernelsAgreeWithTheHost) {
  Random random(4);
  for (int done = 0; done < 6;) {
    const ConvProblem problem(random_spec(random, static_cast<Pass>(done % 3)));
    if (problem.work().flops > 3e5 || problem.spec().groups > 4) continue;
    ++done;
    const Solver& solver = *problem.solvers().back();
    const DeviceInfo& info = simulator().info();
    const Executable executable(simulator(), problem,
                                solver.recipe(problem, info, solver.configs(problem, info)[0]));
    const DeviceBuffer workspace(simulator(), executable.workspace_bytes() + 1, "workspace");
    const auto on_host = make_trials(problem.spec(), {.seed = 5});
    const auto on_device = make_trials(problem.spec(), {.seed = 5, .always_device = true});
    for (std::size_t i = 0; i < on_host.size(); ++i) {
      const Tensors first(problem);
      const Tensors second(problem);
      on_host[i]->fill(simulator(), first.pointers);
      on_device[i]->fill(simulator(), second.pointers);
      for (const OperandIndex operand : {kX, kW, kY}) {
        EXPECT_TRUE(first.get<char>(operand) == second.get<char>(operand)) << problem.text();
      }
      on_device[i]->compute_reference(simulator(), second.pointers);
      if (on_device[i]->is_typical()) {
        EXPECT_FALSE(on_device[i]->judge(simulator(), second.pointers, {}).passed);
      }
      executable.run({second.pointers, workspace.data(), workspace.bytes()});
      const Finding finding = on_device[i]->judge(simulator(), second.pointers, {});
      EXPECT_TRUE(finding.passed) << problem.text() << "\n" << finding.detail;
    }
  }
}

// Empty batches, bias gradients and each kernel of the split sum: the random problems miss them.
TEST(ConvSolvers, AreRightOnSpecialProblems) {
  for (const std::string_view line : {
           "conv -n 0 -b 1",
           "conv -n 0 -F 4 --beta 0.5 --fil_layout NHWC",
           "convfp16 -n 9 -k 24 -H 34 -W 30 -O NHWC --only_bias_gradient 1 --alpha 2 --beta 1",
           "convfp16 -n 9 -k 3 -H 66 -W 62 --only_bias_gradient 1",
           "conv -n 70 -k 5 -H 9 -W 9 --out_strides 500x90x12x1 --only_bias_gradient 1",
           "conv -n 2 -c 2 -H 60 -W 60 -k 3 -F 4 --in_strides 0x1x1x1",
       }) {
    for (const auto& problem : problems_of(parse_line(split_words(line)))) {
      const Solver& solver = *problem->solvers().back();
      Verifier verifier(simulator(), *problem);
      for (const Config& config : solver.configs(*problem, simulator().info())) {
        const Verdict verdict = verifier.check(solver.recipe(*problem, simulator().info(), config));
        EXPECT_TRUE(verdict.passed) << problem->text() << "\n" << verdict.detail;
      }
    }
  }
}

TEST(SplitSum, WritesAnyOrderThroughAnyStrides) {
  Random random(6);
  for (int done = 0; done < 40;) {
    Spec spec = ConvProblem(random_spec(random, static_cast<Pass>(done % 3))).spec();
    const TensorDesc result = describe(spec, spec.result());
    const std::int64_t count = warpsmith::element_count(result);
    if (count > 20'000) continue;
    ++done;
    spec.dtype = DataType::kFp32;
    spec.epilogue = {};
    const bool last = random.percent(50);
    const std::int64_t splits = count < 1000 ? random.between(1, 130) : random.between(1, 6);

    // Split s holds s + 1 times the element's index in the order of the partial results.
    std::vector<float> partials(splits * count);
    for (std::int64_t i = 0; i < splits * count; ++i) {
      const std::int64_t split = i / count;
      partials[i] = static_cast<float>((split + 1) * (i % count));
    }
    Recipe recipe;
    append_split_sum(recipe, spec, reserve_partials(recipe, spec, splits), splits, last);
    const ConvProblem problem(spec);
    const Executable executable(simulator(), problem, recipe);
    const DeviceBuffer workspace(simulator(), executable.workspace_bytes(), "workspace");
    simulator().copy_to_device(workspace.data(), partials.data(), splits * count * 4);
    const Tensors tensors(problem);
    executable.run({tensors.pointers, workspace.data(), workspace.bytes()});

    const auto got = tensors.get<float>(spec.result());
    std::vector<float> wanted(got.size());
    for (std::int64_t index = 0; index < count; ++index) {
      std::int64_t offset = 0;
      std::int64_t rest = index;
      for (const int dim : last ? Dims{1, 4, 3, 2, 0} : Dims{4, 3, 2, 1, 0}) {
        offset += rest % result.shape[dim] * result.strides[dim];
        rest /= result.shape[dim];
      }
      const std::int64_t weight = splits * (splits + 1) / 2;
      wanted[offset] = static_cast<float>(index * weight);
    }
    EXPECT_TRUE(got == wanted) << problem.text() << ", " << splits << " splits";
  }
}

}  // namespace
}  // namespace warpsmith::conv
