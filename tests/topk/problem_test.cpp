// The problem and its text, the reference, the judges, and the public call.
#include "ops/topk/problem.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ops/operations.hpp"
#include "ops/topk/check/judge.hpp"
#include "ops/topk/check/reference.hpp"
#include "support/command.hpp"
#include "tune/choose.hpp"
#include "warpsmith/warpsmith.hpp"

namespace warpsmith::topk {
namespace {

using Indices = std::vector<std::int64_t>;

TopkProblem problem_of(const std::string& flags) {
  const std::string line = flags.starts_with('-') ? "topk " + flags : flags;
  return dynamic_cast<const TopkProblem&>(*parse_problems(line).at(0));
}

TEST(TopkText, ShapesThatMeanTheSameHaveOneLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"--shape 512x10x1x71664 -k 8", "--shape 5120x71664 --dtype fp32 -k 8"},
      {"--shape 1X9x1 --dim=-2 -k 3 --dtype BF16", "--shape 9 --dtype bf16 -k 3"},
      {"--shape 2x3x7x4x5 --dim 2 -k 1 --unsorted", "--shape 6x7x20 --dtype fp32 -k 1 --dim 1"},
      {"--shape 4x6 --strides 1,4 --dim 0 -k 2 --values-strides 1,2 --indices-strides 1,2",
       "--shape 6x4 --dtype fp32 -k 2"},
      {"--shape 4x6 --strides 8,1 -k 2 --smallest --unsorted --alignment 2",
       "--shape 4x6 --dtype fp32 -k 2 --smallest --unsorted --strides 8,1 --alignment 4"},
      {"--shape 5x1 -k 1", "--shape 5x1 --dtype fp32 -k 1"},
      {"--shape 0x9 -k 4", "--shape 0 --dtype fp32 -k 0"},
      {"--shape 3x9 -k 0", "--shape 0 --dtype fp32 -k 0"}};
  for (const auto& [given, canonical] : cases) {
    EXPECT_EQ(problem_of(given).text(), std::string("topk ") + canonical);
    EXPECT_EQ(problem_of(canonical).text(), std::string("topk ") + canonical);
  }
}

TEST(TopkText, OtherSelectionsHaveCanonicalLines) {
  const std::pair<const char*, const char*> cases[] = {
      {"sort --shape 2x3x9", "topk --shape 6x9 --dtype fp32 -k 9 --smallest"},
      {"sort --shape 9x2 --dim 0 --descending --no-values --indices-dtype int32",
       "topk --shape 9x2 --dtype fp32 -k 9 --dim 0 --no-values --indices-dtype int32"},
      {"kthvalue --shape 2x3x9 -k 4", "kthvalue --shape 6x9 --dtype fp32 -k 4"},
      {"kthvalue --shape 9 -k 1", "topk --shape 9 --dtype fp32 -k 1 --smallest"},
      {"median --shape 2x5 --dim 0", "median --shape 2x5 --dtype fp32 --dim 0"},
      {"median --shape 8 --dtype int8", "kthvalue --shape 8 --dtype int8 -k 4"},
      {"topk --shape 2x3x9 -k 2 --ragged", "topk --shape 6x9 --dtype fp32 -k 2 --ragged"},
      {"topk --shape 2x3x9 -k 2 --ragged --lengths-strides 1,0,7",
       "topk --shape 2x3x9 --dtype fp32 -k 2 --ragged --lengths-strides 1,0,1"}};
  for (const auto& [given, canonical] : cases) {
    EXPECT_EQ(problem_of(given).text(), canonical);
    EXPECT_EQ(problem_of(canonical).text(), canonical);
  }
}

TEST(TopkText, RefusalsNameTheValueAndTheRule) {
  const std::pair<const char*, const char*> cases[] = {
      {"--shape 4x6 -k 7", "k is 7; it must be from 0 to 6"},
      {"kthvalue --shape 4x6 -k 0", "k is 0; it must be from 1 to 6"},
      {"median --shape 4x0", "a median needs an element"},
      {"sort --shape 3000000000 --indices-dtype int32", "cannot number a dimension"},
      {"--shape 4x6 -k 1 --ragged --lengths-dtype fp32", "lengths is fp32"},
      {"--shape 4x6 -k 1 --lengths-strides 1,1", "needs --ragged"},
      {"--shape 4x6 -k -1", "k is -1"},
      {"--shape 4x6 -k 1 --dim 2", "dim is 2; for a shape of 4x6 it must be from -2 to 1"},
      {"--shape 4x6", "needs -k"},
      {"-k 1", "needs --shape"},
      {"--shape 4x6 -k", "-k needs a value"},
      {"--shape 4x6 -k 1 --dtype bool", "--dtype is 'bool'"},
      {"--shape 4x6 -k 1 --largest", "no flag '--largest'"},
      {"--shape 4x6 -k 1 --strides 1", "2 sizes and 1 strides"},
      {"--shape 4x6 -k 2 --values-strides 1,1", "must not overlap"},
      {"--shape 4x6 -k 2 --alignment 3", "alignment is 3"},
      {"--shape 99999999x99999999x99999999 -k 1", "too large"},
      {"--shape 2x2x2x2x2x2x2x2x2x2 -k 1 --strides 1,2,4,8,16,32,64,128,256,512", "limit is 8"}};
  for (const auto& [flags, part] : cases) {
    try {
      ADD_FAILURE() << "accepted as " << problem_of(flags).text();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kBadInput);
      EXPECT_TRUE(testing::contains(error.what(), part)) << error.what();
    }
  }
}

const std::array<float, 8> kAwkward{-0.0F, -NAN, 2, 0.0F, -INFINITY, NAN, 2, INFINITY};

TEST(TopkReference, RanksNanHighestAndGivesTiesToTheLowestIndex) {
  const auto* x = reinterpret_cast<const std::byte*>(kAwkward.data());
  EXPECT_EQ(reference_indices(problem_of("--shape 8 -k 8"), x), (Indices{1, 5, 7, 2, 6, 0, 3, 4}));
  EXPECT_EQ(reference_indices(problem_of("--shape 8 -k 7 --smallest"), x),
            (Indices{4, 0, 3, 2, 6, 7, 1}));
  EXPECT_EQ(reference_indices(problem_of("--shape 4x2 -k 2 --dim 0"), x), (Indices{1, 3, 0, 2}));

  const std::array<std::int64_t, 3> close{INT64_MAX - 1, INT64_MAX, INT64_MIN};
  EXPECT_EQ(reference_indices(problem_of("--shape 3 -k 3 --dtype int64"),
                              reinterpret_cast<const std::byte*>(close.data())),
            (Indices{1, 0, 2}));
}

template <class T>
DeviceBuffer upload(Device& device, const T& data) {
  DeviceBuffer buffer(device, data.size() * sizeof(data[0]), "data");
  device.copy_to_device(buffer.data(), data.data(), buffer.bytes());
  return buffer;
}

TEST(TopkJudge, AcceptsOnlyTheRightAnswerOnTheHostAndOnTheDevice) {
  struct Answer {
    Indices indices;
    bool is_right_sorted, is_right_unsorted;
    int sign_flipped_at = -1;
  };
  const Answer answers[] = {
      {{1, 5, 7, 2, 6, 0}, true, true},     {{5, 1, 7, 2, 6, 0}, false, true},
      {{1, 5, 7, 2, 6, 3}, false, false},  // The later zero.
      {{1, 5, 7, 2, 2, 0}, false, false},   {{1, 5, 2, 6, 0, 3}, false, false},
      {{1, 5, 7, 2, 6, 8}, false, false},   {{1, 5, 7, 2, 6, 0}, false, false, 0},
      {{1, 5, 7, 2, 6, 0}, false, false, 5}};
  Device& device = open_device("sim");
  const DeviceBuffer x = upload(device, kAwkward);
  for (const bool sorted : {true, false}) {
    const TopkProblem problem = problem_of(sorted ? "--shape 8 -k 6" : "--shape 8 -k 6 --unsorted");
    for (const Answer& answer : answers) {
      std::vector<std::uint32_t> bits;
      for (const std::int64_t index : answer.indices) {
        const std::uint32_t flip = std::ssize(bits) == answer.sign_flipped_at ? 1U << 31 : 0;
        bits.push_back(std::bit_cast<std::uint32_t>(kAwkward[index % 8]) ^ flip);
      }
      const DeviceBuffer values = upload(device, bits), indices = upload(device, answer.indices);
      const std::array operands{x.data(), values.data(), indices.data()};
      for (const CheckPlace place : {CheckPlace::kHost, CheckPlace::kDevice}) {
        const std::string complaint = Judge(device, problem, operands, place).complaint(operands);
        EXPECT_EQ(complaint.empty(), sorted ? answer.is_right_sorted : answer.is_right_unsorted)
            << problem.text() << ", answer " << &answer - answers << ": " << complaint;
      }
    }
  }
}

TEST(TopkJudge, HoldsSingleRanksAndRaggedRowsToTheirRules) {
  struct Answer {
    const char* line;
    Indices indices;
    bool is_right;
  };
  const char* ragged = "--shape 8 -k 4 --ragged";
  const Answer answers[] = {
      {"kthvalue --shape 8 -k 3", {3}, true}, {"kthvalue --shape 8 -k 3", {0}, false},
      {"median --shape 8", {1}, true},        {"median --shape 8", {5}, false},
      {"median --shape 8", {2}, false},       {ragged, {1, 2, 0, -1}, true},
      {ragged, {1, 2, 0, 3}, false},          {ragged, {1, 5, 2, -1}, false},
      {ragged, {1, 2, -1, -1}, false}};
  Device& device = open_device("sim");
  const DeviceBuffer x = upload(device, kAwkward), lengths = upload(device, std::array{3});
  for (const Answer& answer : answers) {
    const TopkProblem problem = problem_of(answer.line);
    std::vector<float> numbers;
    numbers.reserve(answer.indices.size());
    for (const std::int64_t index : answer.indices)
      numbers.push_back(index < 0 ? -INFINITY : kAwkward[index]);
    const DeviceBuffer values = upload(device, numbers), indices = upload(device, answer.indices);
    const std::array operands{x.data(), values.data(), indices.data(), lengths.data()};
    for (const CheckPlace place : {CheckPlace::kHost, CheckPlace::kDevice}) {
      const std::string complaint = Judge(device, problem, operands, place).complaint(operands);
      EXPECT_EQ(complaint.empty(), answer.is_right)
          << "answer " << &answer - answers << ": " << complaint;
    }
  }
}

std::vector<float> generate(DataKind kind, CheckPlace place) {
  Device& device = open_device("sim");
  std::vector<float> data(3000);
  const DeviceBuffer x = upload(device, data);
  fill_input(device, problem_of("--shape 3000 -k 200"), x.data(), kind, 1, place);
  device.copy_to_host(data.data(), x.data(), x.bytes());
  return data;
}

TEST(TopkData, IsTheSameFromTheHostAndTheDevice) {
  for (int kind = 0; kind < kDataKindCount; ++kind) {
    const auto host = generate(static_cast<DataKind>(kind), CheckPlace::kHost);
    const auto device = generate(static_cast<DataKind>(kind), CheckPlace::kDevice);
    EXPECT_TRUE(
        std::ranges::equal(std::as_bytes(std::span(host)), std::as_bytes(std::span(device))))
        << kind;
  }
}

TEST(TopkData, EachKindIsWhatItsNameSays) {
  const auto data = [](DataKind kind) { return generate(kind, CheckPlace::kHost); };
  const auto count = [&](DataKind kind, auto test) {
    return std::ranges::count_if(data(kind), test);
  };
  EXPECT_NEAR(count(kNormal, [](float v) { return v > 1; }), 0.159 * 3000, 70);
  EXPECT_EQ(count(kEqual, [](float v) { return v == 1; }), 3000);
  EXPECT_NEAR(count(kMasked, [](float v) { return v != -INFINITY; }), 100, 40);
  EXPECT_EQ(count(kLowBits, [](float v) { return v >= 1 && v < 1 + 0x1p-15F; }), 3000);
  EXPECT_TRUE(std::ranges::is_sorted(data(kAscending), std::less_equal{}));
  EXPECT_TRUE(std::ranges::is_sorted(data(kDescending), std::greater_equal{}));
  EXPECT_EQ(count(kPeriodic, [](float v) { return v == -4; }), 3);
  EXPECT_LT(count(kTies, [](float v) { return v > 1; }), 200);
  EXPECT_GT(count(kTies, [](float v) { return v == 1; }), 800);
  for (const bool sign : {false, true}) {
    EXPECT_GT(count(kZeros, [&](float v) { return v == 0 && std::signbit(v) == sign; }), 1000);
    EXPECT_GT(count(kNans, [&](float v) { return std::isnan(v) && std::signbit(v) == sign; }), 20);
  }
}

TEST(TopkCostModel, ChoosesEachRegimesSolver) {
  const std::pair<const char*, const char*> cases[] = {
      {"--shape 700 -k 50", "rank_count"},
      {"--shape 100000x512 -k 16", "warp_rows"},
      {"--shape 4000x50000 -k 50", "block_filter"},
      {"--shape 4x128000 -k 50", "cluster_filter"},
      {"--shape 3000000000 -k 50", "split_filter"},
      {"--shape 1000000x64 -k 8", "network_rows"},
      {"--shape 20000x1000 -k 300 --dim 0", "transposed"},
      {"--shape 50000000 -k 1000000", "sample_sort"},
      {"sort --shape 3000x4000", "block_sort"},
      {"kthvalue --shape 3000x9000 -k 5000", "select_rank"},
      {"--shape 4294967296 -k 4294967000 --dtype uint8", "radix_sort"}};
  for (const auto& [flags, solver] : cases) {
    const auto candidates = list_candidates(problem_of(flags), open_device("sim").info());
    EXPECT_EQ(candidates[0].solver->identity().name, solver) << flags;
  }
}

TEST(TopkApi, RunsAPlanAndKeepsTheBitsOfValues) {
  const TopK settings{.k = 6};
  const auto x = TensorDesc::contiguous(DataType::kFp32, {1, 8});
  const auto shape = top_k_output_shape(settings, x);
  const auto values = TensorDesc::contiguous(DataType::kFp32, shape);
  const auto indices = TensorDesc::contiguous(DataType::kInt64, shape);
  EXPECT_THROW(top_k(settings, x, values, values), Error);
  EXPECT_THROW(top_k(settings, x, x, indices), Error);

  const Context context("sim");
  const Plan plan = context.plan(top_k(settings, x, values, indices), {.workspace_limit = 0});
  const auto in = context.allocate(32), top = context.allocate(24), where = context.allocate(48);
  context.copy_to_device(in.get(), kAwkward.data(), 32);
  plan.run({in.get(), top.get(), where.get()});
  Indices found(6);
  std::array<std::uint32_t, 6> bits{};
  context.copy_to_host(found.data(), where.get(), 48);
  context.copy_to_host(bits.data(), top.get(), 24);
  EXPECT_EQ(found, (Indices{1, 5, 7, 2, 6, 0}));
  EXPECT_EQ(bits[0], std::bit_cast<std::uint32_t>(kAwkward[1]));
  EXPECT_EQ(bits[5], 0x80000000);
}

}  // namespace
}  // namespace warpsmith::topk
