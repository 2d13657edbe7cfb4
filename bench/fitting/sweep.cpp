// Times the configs that the cost models rank near the best, for bench/fit.py.
//   fit_sweep compile LIST MOST   fills the kernel cache with the GPU idle; prints each line when
//   done fit_sweep time LIST MOST      prints the sweep, a problem at a time
// LIST has a problem on each line, and MOST limits the configs of each. Compiling takes far longer
// than timing, so problems that share their kernels come first, and a run may be cut short.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "device/kernel_source.hpp"
#include "ops/operations.hpp"
#include "tune/choose.hpp"
#include "tune/precompiler.hpp"
#include "tune/timer.hpp"

namespace warpsmith {
namespace {

// The pick, the best of the first few solvers however slow they seem, and the rest of the nearest.
std::vector<Candidate> candidates_of(Device& device, const Problem& problem, std::size_t most) {
  constexpr std::size_t kSolvers = 3;
  constexpr std::array kWithinByRank{1.5, 1.5, 1.4, 1.4, 1.3, 1.3};
  const std::vector<Candidate> all = list_candidates(problem, device.info());
  std::vector<Candidate> kept{list_solutions(device, problem)[0].candidate};
  for (std::size_t rank = 0; rank < kWithinByRank.size(); ++rank) {
    std::map<const Solver*, std::size_t> seen;
    for (const Candidate& candidate : all) {
      if (seen[candidate.solver]++ != rank || candidate.text() == kept[0].text()) continue;
      const bool is_rival = rank == 0 && seen.size() <= kSolvers &&
                            !candidate.solver->identity().name.starts_with("portable");
      const bool is_near = candidate.estimate_us <= kWithinByRank[rank] * all[0].estimate_us;
      if (kept.size() < most && (is_rival || is_near)) kept.push_back(candidate);
    }
  }
  return kept;
}

// As in the benchmarks, a small kernel keeps each call from overlapping the next.
Launch separator() {
  return {{"separator.cu", "separate", {}, R"(extern "C" __global__ void separate() {})"},
          {.grid = {1}, .block = {32}}};
}

void print_times(Device& device, const Problem& problem, const std::vector<Candidate>& candidates) {
  constexpr int kReplays = 3;
  Timer timer(device, problem);
  const auto time_us = [&](Recipe recipe) {
    recipe.launches.push_back(separator());
    const Executable executable(device, problem, std::move(recipe));
    const double rough_us = timer.probe_us(executable);
    return rough_us > 1000 ? rough_us : timer.time_us(executable, rough_us, kReplays);
  };
  static const double kSeparatorUs = time_us({});
  std::string rows = problem.text() + '\n';
  for (const Candidate& candidate : candidates) {
    const double us = time_us(candidate.solver->recipe(problem, device.info(), candidate.config));
    rows += fmt::format(" {:.4g} {}\n", us - kSeparatorUs, candidate.text());
  }
  fmt::print("{}", rows);
}

struct Job {
  std::shared_ptr<const Problem> problem;
  std::vector<Candidate> candidates;
  std::vector<KernelSpec> kernels;
  double turn = 0;
};

std::vector<Job> jobs_of(Device& device, const std::string& list, std::size_t most) {
  std::vector<Job> jobs;
  std::ifstream file(list);
  if (!file) throw bad_input("cannot read {}", list);
  for (std::string line; std::getline(file, line);) jobs.push_back({parse_problems(line).at(0)});
  parallel_for(std::ssize(jobs), [&](std::int64_t i) {
    Job& job = jobs[i];
    job.candidates = candidates_of(device, *job.problem, most);
    for (const auto& [solver, config, us] : job.candidates) {
      for (Launch& launch : solver->recipe(*job.problem, device.info(), config).launches) {
        job.kernels.push_back(std::move(launch.kernel));
      }
    }
  });
  std::map<std::string, double> uses;
  for (const Job& job : jobs) {
    for (const KernelSpec& kernel : job.kernels) ++uses[module_key(kernel)];
  }
  // A job's share of the compiling, times its place in the list.
  double place = 0;
  for (Job& job : jobs) {
    ++place;
    for (const KernelSpec& kernel : job.kernels) job.turn += place / uses[module_key(kernel)];
  }
  std::ranges::stable_sort(jobs, {}, &Job::turn);
  fmt::print(stderr, "{} problems need {} kernels\n", jobs.size(), uses.size());
  return jobs;
}

void run(bool times, const std::string& list, std::size_t most) {
  Device& device = open_device();
  const std::vector<Job> jobs = jobs_of(device, list, most);
  const Precompiler precompiler(device, jobs.size(),
                                [&](std::size_t i) { return jobs[i].kernels; });
  const MemoryReuse reuse(device);
  for (const Job& job : jobs) {
    try {
      for (const KernelSpec& kernel : job.kernels) device.precompile(kernel);
      if (times) {
        print_times(device, *job.problem, job.candidates);
      } else {
        fmt::print("{}\n", job.problem->text());
      }
      std::fflush(stdout);
    } catch (const Error& error) {
      fmt::print(stderr, "{}: {}\n", job.problem->text(), error.what());
      if (device.is_lost()) throw;
    }
  }
}

}  // namespace
}  // namespace warpsmith

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 3 || (words[0] != "compile" && words[0] != "time")) {
    throw std::invalid_argument("usage: fit_sweep compile|time LIST MOST");
  }
  warpsmith::run(words[0] == "time", words[1], std::stoul(words[2]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
