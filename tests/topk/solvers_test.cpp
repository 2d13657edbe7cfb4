// Every solver on every kind of data. docs/selection.md lists the settings.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "core/parallel.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/operations.hpp"
#include "ops/topk/problem.hpp"
#include "ops/topk/solvers/list.hpp"
#include "ops/topk/solvers/warp/sort/range_sort.hpp"
#include "ops/topk/solvers/warp/sort/sample_sort.hpp"
#include "tune/choose.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::topk {
namespace {

std::string setting(const std::string& name, const std::string& otherwise) {
  const char* value = std::getenv(("WARPSMITH_TEST_" + name).c_str());
  return value == nullptr ? otherwise : value;
}

Device& test_device() { return open_device(setting("DEVICE", "sim")); }

struct Case {
  std::shared_ptr<const Problem> problem;
  Candidate candidate;
};

void verify(const std::vector<Case>& cases) {
  Device& device = test_device();
  std::vector<Recipe> recipes(cases.size());
  parallel_for(std::ssize(cases), [&](std::int64_t i) {
    const Candidate& candidate = cases[i].candidate;
    recipes[i] = candidate.solver->recipe(*cases[i].problem, device.info(), candidate.config);
    for (const Launch& launch : recipes[i].launches) device.kernel(launch.kernel);
  });
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Verdict verdict = Verifier(device, *cases[i].problem).check(recipes[i]);
    EXPECT_TRUE(verdict.passed) << "warpsmith sweep " << cases[i].problem->text() << " --solver "
                                << cases[i].candidate.text() << "\n"
                                << verdict.detail;
  }
}

// The solver's best config among those whose text has `part`.
void verify(const std::string& solver, const std::string& part,
            const std::vector<std::string>& lines) {
  std::vector<Case> cases;
  for (const std::string& line : lines) {
    const auto problem = parse_problems(line.starts_with('-') ? "topk " + line : line).at(0);
    const auto candidates = list_candidates(*problem, test_device().info(), {.solver = solver});
    const auto found = std::ranges::find_if(candidates, [&](const Candidate& candidate) {
      return candidate.config.text().find(part) != std::string::npos;
    });
    ASSERT_NE(found, candidates.end()) << line << " has no config with " << part;
    cases.push_back({problem, *found});
  }
  verify(cases);
}

// The lines of a test share as few kernels as still reach each of the solver's paths.

TEST(TopkSolvers, RankCount) {
  verify("rank_count", "per_warp=8",
         {"--shape 1 -k 1", "--shape 3x77 -k 77", "--shape 1031 -k 100",
          "--shape 5x33x2 --dim 1 -k 4 --dtype int8 --smallest", "--shape 2x50 -k 9 --dtype fp64"});
}

TEST(TopkSolvers, WarpRows) {
  verify(
      "warp_rows", "",
      {"--shape 5x1024 -k 100 --dtype bf16", "--shape 3x520 -k 128 --dtype bf16",
       "--shape 9x256 -k 8 --smallest", "--shape 4x132 -k 28 --smallest",
       "--shape 2x777x3 --dim 1 -k 40 --dtype fp16 --smallest", "--shape 6x100 -k 3 --dtype uint8",
       "--shape 7x3 -k 3 --dtype int16", "--shape 2x300 -k 200 --dtype int64"});
}

TEST(TopkSolvers, WarpRowsFindsTheBestAlone) {
  verify("warp_rows", "",
         {"--shape 5x346 -k 1 --dtype bf16", "--shape 50x9 --dim 0 -k 1 --dtype fp64 --smallest",
          "--shape 3x1024 -k 1 --smallest", "--shape 6x7 -k 1 --dtype int8"});
}

TEST(TopkSolvers, BlockFilter) {
  verify(
      "block_filter", "threads=128",
      {"--shape 4x9001 -k 8 --dtype bf16", "--shape 2x20000 -k 700 --dtype bf16",
       "--shape 2x2500 -k 2500 --dtype bf16", "--shape 2x6000 -k 3000 --dtype bf16 --alignment 2",
       "--shape 2x5003 -k 50 --smallest", "--shape 3x5 -k 2 --smallest",
       "--shape 3000x2 --dim 0 -k 20 --dtype fp64", "--shape 2x9000 -k 30 --dtype int8"});
}

TEST(TopkSolvers, ClusterFilter) {
  verify(
      "cluster_filter", "threads=128,blocks=4",
      {"--shape 2x8191 -k 8", "--shape 12000 -k 900", "--shape 6000 -k 2999", "--shape 5000 -k 1"});
  verify("cluster_filter", "threads=128,blocks=16",
         {"--shape 12345 -k 100 --dtype fp16 --smallest"});
}

// So many ties that even the buckets between splitters are crowded.
TEST(TopkSolvers, ClusterFilterSortsByItsLastResort) {
  verify("cluster_filter", "threads=512,blocks=2", {"--shape 20000 -k 20000 --dtype bf16"});
}

TEST(TopkSolvers, SplitFilter) {
  verify("split_filter", "threads=256",
         {"--shape 2x9001 -k 100 --dtype int32", "--shape 70001 -k 8 --dtype bf16"});
}

TEST(TopkSolvers, FiltersTakeRaggedRows) {
  const std::string flags = " --ragged --unsorted --no-values --indices-dtype int32";
  verify("block_filter", "threads=128", {"--shape 8x7001 -k 64" + flags});
  verify("cluster_filter", "threads=128,blocks=2", {"--shape 6x5000 -k 300 --ragged --dtype bf16"});
}

TEST(TopkSolvers, NetworkRows) {
  verify("network_rows", "slots=4,lanes=2,lists=2,rows=0,truncates=1", {"--shape 37x64 -k 8"});
  verify("network_rows", "slots=4,lanes=4",
         {"--shape 9x77 -k 13 --dtype int8 --ragged", "median --shape 21x30 --dtype fp16"});
  verify("network_rows", "lists=4,rows=32", {"--shape 2x50x19 --dim 1 -k 3 --smallest"});
  verify("network_rows", "slots=8,lanes=4,lists=2,rows=32",
         {"--shape 2x70x19 --dim 1 -k 27 --ragged"});
}

TEST(TopkSolvers, BlockSort) {
  verify(
      "block_sort", "slots=8",
      {"sort --shape 2x2000", "sort --shape 3x1100", "kthvalue --shape 3x200 -k 77 --dtype int64",
       "--shape 500x6 --dim 0 -k 300 --dtype bf16 --ragged"});
}

TEST(TopkSolvers, SampleSort) {
  verify("sample_sort", "threads=256,slots=8",
         {"sort --shape 2x3000 --descending", "--shape 40001 -k 2500",
          "kthvalue --shape 12000 -k 7000 --dtype bf16"});
}

// With no margin left, buckets overflow and the edges miss the wanted ranks.
TEST(TopkSolvers, SampleSortRecoversFromAMisleadingSample) {
  for (const char* line :
       {"topk --shape 9000 -k 4500", "kthvalue --shape 12000 -k 7000 --dtype bf16"}) {
    const auto problem = std::dynamic_pointer_cast<const TopkProblem>(parse_problems(line).at(0));
    const Recipe recipe = SampleSort(*problem, test_device().info(), {256, 8}, -3).recipe();
    const Verdict verdict = Verifier(test_device(), *problem).check(recipe);
    EXPECT_TRUE(verdict.passed) << line << ": " << verdict.detail;
  }
}

TEST(TopkSolvers, RangeSort) {
  verify("range_sort", "threads=256,slots=8",
         {"sort --shape 4099 --dtype bf16", "--shape 2x9001 -k 1500 --dtype bf16 --smallest",
          "kthvalue --shape 6001 -k 2000"});
}

// Buckets overflow, and the edges miss the wanted ranks on either side.
TEST(TopkSolvers, RangeSortRecoversFromAMisleadingSample) {
  for (const char* line : {"sort --shape 5000 --dtype bf16", "kthvalue --shape 6001 -k 2000"}) {
    const auto problem = std::dynamic_pointer_cast<const TopkProblem>(parse_problems(line).at(0));
    sorting::Buckets buckets = plan_sample(problem->layout(), 8, -3);
    buckets.count = problem->written() > 1 ? 2 : 1;
    const Recipe recipe = range_sort_recipe(*problem, {256, 8}, buckets);
    const Verdict verdict = Verifier(test_device(), *problem).check(recipe);
    EXPECT_TRUE(verdict.passed) << line << ": " << verdict.detail;
  }
}

TEST(TopkSolvers, RadixSort) {
  verify("radix_sort", "slots=32", {"sort --shape 9001 --dtype fp16"});
  verify("radix_sort", "slots=16", {"--shape 700x3 --dim 0 -k 600 --ragged"});
}

TEST(TopkSolvers, SelectRank) {
  verify("select_rank", "threads=32,",
         {"kthvalue --shape 3x3001 -k 700", "kthvalue --shape 2x5 -k 5 --dtype uint8"});
  verify("select_rank", "threads=512,blocks=2", {"kthvalue --shape 9000 -k 6000 --dtype bf16"});
}

TEST(TopkSolvers, BlockSelect) {
  verify(
      "block_select", "slots=16",
      {"--shape 9x1000 -k 300 --unsorted --ragged --dtype bf16", "--shape 2x999 -k 5 --unsorted",
       "kthvalue --shape 3x275 -k 225 --dtype bf16", "--shape 2x301 -k 9 --unsorted --dtype int8",
       "kthvalue --shape 3x300 -k 77 --dtype int64"});
  verify("block_select", "threads=512,slots=8,blocks=4",
         {"--shape 5x9000 -k 3000 --unsorted --ragged --dtype fp16 --smallest",
          "kthvalue --shape 13001 -k 9000"});
}

TEST(TopkSolvers, Transposed) {
  verify("transposed", "outputs=1", {"--shape 2x70x67 --dim 1 -k 33 --dtype fp16"});
  verify("transposed", "outputs=0", {"median --shape 300x3 --dim 0 --dtype fp16"});
}

TEST(TopkSolvers, ThreadRows) {
  verify("thread_rows", "",
         {"--shape 300x7 -k 3", "--shape 2x40x9 --dim 1 -k 4",
          "--shape 19x20 --dim 0 -k 16 --dtype int64 --smallest"});
}

TEST(TopkSolvers, RadixSelect) {
  verify("radix_select", "",
         {"--shape 2x5000 -k 2500", "--shape 6500 -k 7 --unsorted", "--shape 3x500 -k 499",
          "kthvalue --shape 2x5000 -k 1700", "--shape 2500 -k 800 --dtype fp64 --smallest"});
}

TEST(TopkSolvers, MergeSort) {
  verify("merge_sort", "",
         {"--shape 2x4000 -k 4000", "--shape 9000 -k 2000", "--shape 3x10 -k 1",
          "--shape 2500 -k 800 --dtype fp64 --smallest"});
}

TEST(TopkSolvers, InPlace) {
  verify("in_place", "",
         {"--shape 2100 -k 1900", "--shape 4x0 -k 0", "--shape 0x4 -k 2", "--shape 4x4 -k 0",
          "--shape 2x3x300 -k 17 --strides 2000,1,5 --values-strides 1,2,7",
          "--shape 3x50 -k 5 --strides 1,0", "--shape 9x300 -k 20 --ragged --no-values",
          "--shape 2x3000 -k 70 --dtype uint8 --unsorted"});
}

// Narrow elements share a register, and an odd row allows no vector load. Solvers take a path of
// their own for that, which the lines above may leave out. tests/cases/selection.txt has more.
TEST(TopkSolvers, EverySolverTakesOddRowsOfANarrowType) {
  std::vector<Case> cases;
  for (const Solver* solver : all_solvers()) {
    const std::size_t before = cases.size();
    for (const char* line : {"topk --shape 2x275 -k 9 --unsorted", "topk --shape 9001 -k 1100",
                             "kthvalue --shape 275x3 --dim 0 -k 99"}) {
      const auto problem = parse_problems(std::string(line) + " --dtype bf16").at(0);
      if (cases.size() > before || solver->refusal(*problem, test_device().info())) continue;
      cases.push_back({problem, {solver, solver->configs(*problem, test_device().info()).front()}});
    }
    EXPECT_GT(cases.size(), before) << solver->identity().name << " takes none of the lines";
  }
  verify(cases);
}

class RandomProblems {
 public:
  explicit RandomProblems(std::uint64_t seed) : engine_(seed) {}

  // Small numbers are as likely as large ones.
  std::int64_t up_to(std::int64_t most) {
    const double exponent = std::uniform_real_distribution<>(0, 1)(engine_);
    return std::min(static_cast<std::int64_t>(std::pow(most + 1.0, exponent)), most);
  }
  bool one_in(std::uint64_t count) { return engine_() % count == 0; }
  std::size_t pick(std::size_t count) { return engine_() % count; }

  Spec spec(std::int64_t most_elements) {
    const std::int64_t n = std::max(up_to(most_elements), up_to(most_elements));
    std::vector<std::int64_t> shape;
    for (std::int64_t rows = most_elements / n; shape.size() < 3 && !one_in(3);) {
      rows /= shape.emplace_back(up_to(rows));
    }
    const std::size_t dim = one_in(3) ? pick(shape.size() + 1) : shape.size();
    shape.insert(shape.begin() + dim, n);
    Spec spec{.x = {static_cast<DataType>(pick(9)), shape, strides(shape)},
              .k = one_in(6) ? n + 1 - up_to(n) : up_to(n),
              .dim = static_cast<std::int64_t>(dim),
              .largest = !one_in(3),
              .sorted = !one_in(4),
              .alignment = one_in(4) ? 1 << pick(4) : 16};
    if (one_in(4)) {
      spec = one_in(3) ? median_spec(spec.x, spec.dim) : kth_value_spec(spec.x, spec.k, spec.dim);
    } else if (one_in(3)) {
      spec.has_values = one_in(2);
      if (n < INT32_MAX && one_in(2)) spec.indices_dtype = DataType::kInt32;
      if (!one_in(3)) spec.lengths_dtype = one_in(2) ? DataType::kInt32 : DataType::kInt64;
    }
    shape[dim] = spec.k - spec.first;
    spec.values_strides = strides(shape);
    spec.indices_strides = strides(shape);
    shape[dim] = 1;
    spec.lengths_strides = strides(shape);
    return spec;
  }

 private:
  std::vector<std::int64_t> strides(const std::vector<std::int64_t>& shape) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(6)) std::ranges::shuffle(order, engine_);
    std::vector<std::int64_t> strides(shape.size());
    std::int64_t stride = 1;
    for (const std::size_t d : order) {
      strides[d] = stride + (one_in(8) ? up_to(3) : 0);
      stride = strides[d] * shape[d];
    }
    return strides;
  }

  std::mt19937_64 engine_;
};

TEST(TopkSolvers, RandomConfigsOfRandomProblems) {
  RandomProblems random(parse_integer(setting("SEED", "1"), "SEED"));
  const std::int64_t most_elements = parse_integer(setting("ELEMENTS", "6000"), "ELEMENTS");
  std::vector<Case> cases;
  while (std::ssize(cases) < parse_integer(setting("COUNT", "5"), "COUNT")) {
    const auto problem = std::make_shared<TopkProblem>(random.spec(most_elements));
    const Solver* solver = all_solvers()[random.pick(all_solvers().size())];
    if (solver->refusal(*problem, test_device().info())) continue;
    const std::vector<Config> configs = solver->configs(*problem, test_device().info());
    cases.push_back({problem, {solver, configs[random.pick(configs.size())]}});
  }
  verify(cases);
}

// Nothing runs here, so the problems can be of any size.
TEST(TopkSolvers, EveryListedConfigHasALaunchableRecipe) {
  RandomProblems random(7);
  for (int i = 0; i < 400; ++i) {
    const DeviceInfo& device = open_device(i % 3 == 0 ? "sim:mi300" : "sim").info();
    const TopkProblem problem(random.spec(std::int64_t{1} << (i % 2 == 0 ? 36 : 20)));
    SCOPED_TRACE(problem.text());
    EXPECT_EQ(parse_problems(problem.text()).at(0)->text(), problem.text());
    bool needs_no_workspace = false;
    for (const Candidate& candidate : list_candidates(problem, device)) {
      SCOPED_TRACE(candidate.text());
      EXPECT_TRUE(std::isfinite(candidate.estimate_us) && candidate.estimate_us > 0);
      const Recipe recipe = candidate.solver->recipe(problem, device, candidate.config);
      needs_no_workspace |= recipe.workspace_bytes == 0;
      for (const Launch& launch : recipe.launches) {
        const LaunchShape& shape = launch.shape;
        EXPECT_TRUE(shape.grid.count() > 0 && shape.grid.x < 1U << 31 && shape.grid.y < 1U << 16);
        EXPECT_TRUE(shape.cluster == 1 || device.is_hopper());
        EXPECT_LE(shape.shared_bytes, device.shared_bytes_per_block);
      }
    }
    EXPECT_TRUE(needs_no_workspace || (problem.spec().sorted && problem.written() > 1 << 22));
  }
}

}  // namespace
}  // namespace warpsmith::topk
