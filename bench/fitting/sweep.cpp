// Times the configs that the cost models rank near the best, for bench/fit.py.
//
//     fit_sweep compile LIST MOST          fills the kernel cache, and names each kernel
//     fit_sweep time LIST MOST [KERNELS]   prints the sweep, a problem at a time
//     fit_sweep explore LIST DRAWS         prints a list that also names the models' blind spots
//
// LIST has a problem on each line, and MOST limits the configs of each. Indented lines under a
// problem name its configs instead, so a sweep is a list too. Compiling takes far longer than
// timing, so the most wanted kernels come first, and it may be cut short. Given what it printed as
// KERNELS, the sweep keeps to those.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "device/kernel_source.hpp"
#include "ops/conv/solvers/corrections/corrected.hpp"
#include "ops/operations.hpp"
#include "tune/choose.hpp"
#include "tune/cost.hpp"
#include "tune/precompiler.hpp"
#include "tune/solver_filter.hpp"
#include "tune/timer.hpp"

namespace warpsmith {
namespace {

// The pick, the best of the first few solvers however slow they seem, and the rest of the nearest.
std::vector<Candidate> candidates_of(Device& device, const Problem& problem, std::size_t most) {
  constexpr std::size_t kSolvers = 3;
  constexpr std::array kWithinByRank{1.6, 1.5, 1.4, 1.4, 1.3, 1.3, 1.3, 1.3, 1.25, 1.25, 1.2, 1.2};
  std::vector<Candidate> all = list_candidates(problem, device.info());
  // A correction must not hide the config that would show it wrong.
  for (Candidate& each : all) {
    const Solver& model = conv::uncorrected(*each.solver);
    each.estimate_us =
        std::min(each.estimate_us, model.estimate_us(problem, device.info(), each.config));
  }
  std::ranges::stable_sort(all, {}, &Candidate::estimate_us);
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
  std::fflush(stdout);
}

std::vector<std::string> lines_of(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw bad_input("cannot read {}", path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

std::string name_of(const KernelSpec& kernel) {
  return fmt::format("{} {}", kernel.file, fmt::join(macro_options(kernel), " "));
}

using Kernels = std::set<std::string>;

struct Job {
  std::shared_ptr<const Problem> problem;
  std::vector<std::string> named;  // Configs.
  std::vector<Candidate> candidates;
  std::vector<std::vector<KernelSpec>> kernels;  // Of each candidate.
};

// Those that their solvers still accept.
std::vector<Candidate> named_candidates(const DeviceInfo& device, const Job& job) {
  std::vector<Candidate> accepted;
  for (const std::string& name : job.named) {
    const auto [solver, dtype, config] =
        parse_selectors(name, "the list", job.problem->solvers()).at(0);
    if (!solver->refusal(*job.problem, device) && solver->accepts(*job.problem, device, config))
      accepted.push_back({solver, config});
  }
  return accepted;
}

// Where only some kernels are `compiled`, lesser configs take the places of those that lack one,
// unless they are hopeless.
std::vector<Job> jobs_of(Device& device, const std::string& list, std::size_t most,
                         const std::optional<Kernels>& compiled) {
  constexpr double kHopeless = 2.5;
  std::vector<Job> jobs;
  for (const std::string& line : lines_of(list)) {
    if (line.starts_with(' ') && !jobs.empty()) {
      jobs.back().named.push_back(line.substr(line.rfind(' ') + 1));
    } else {
      jobs.push_back({parse_problems(line).at(0)});
    }
  }
  parallel_for(std::ssize(jobs), [&](std::int64_t i) {
    Job& job = jobs[i];
    std::vector<Candidate> listed =
        job.named.empty() ? candidates_of(device, *job.problem, compiled ? 4 * most : most)
                          : named_candidates(device.info(), job);
    const double pick_us = listed.empty() ? 0 : listed[0].estimate_us;
    for (Candidate& candidate : listed) {
      if (compiled && candidate.estimate_us > kHopeless * pick_us) continue;
      std::vector<KernelSpec> kernels;
      for (Launch& launch :
           candidate.solver->recipe(*job.problem, device.info(), candidate.config).launches) {
        kernels.push_back(std::move(launch.kernel));
      }
      const auto is_missing = [&](const KernelSpec& kernel) {
        return compiled && !compiled->contains(name_of(kernel));
      };
      if (job.candidates.size() == most || std::ranges::any_of(kernels, is_missing)) continue;
      job.candidates.push_back(std::move(candidate));
      job.kernels.push_back(std::move(kernels));
    }
  });
  std::erase_if(jobs, [](const Job& job) { return job.candidates.empty(); });
  return jobs;
}

// A sweep of a model's own favourites cannot show what it underrates. So each draw moves every
// constant at random, and adds the favourites of that model.
void explore(const DeviceInfo& device, std::vector<Job> jobs, int draws) {
  constexpr std::size_t kOfEachDraw = 2;
  const std::vector<double> values = [] {
    std::vector<double> all;
    for (const Fitted* constant : Fitted::all()) all.push_back(*constant);
    return all;
  }();
  for (int draw = 0; draw < draws; ++draw) {
    std::mt19937 random(draw);
    std::lognormal_distribution<double> factor(0, 0.6);
    for (std::size_t i = 0; i < values.size(); ++i)
      Fitted::all()[i]->try_value(values[i] * factor(random));
    parallel_for(std::ssize(jobs), [&](std::int64_t i) {
      std::vector<Candidate>& kept = jobs[i].candidates;
      std::vector<Candidate> favourites = list_candidates(*jobs[i].problem, device);
      favourites.resize(std::min(favourites.size(), kOfEachDraw));
      for (const Candidate& each : favourites) {
        if (std::ranges::count(kept, each.text(), &Candidate::text) == 0) kept.push_back(each);
      }
    });
  }
  for (const Job& job : jobs) {
    fmt::print("{}\n", job.problem->text());
    for (const Candidate& candidate : job.candidates) fmt::print(" {}\n", candidate.text());
  }
}

// Early problems, and their first configs, count for more.
void compile(Device& device, const std::vector<Job>& jobs) {
  struct Wanted {
    KernelSpec kernel;
    double weight = 0;
  };
  std::map<std::string, Wanted> by_name;
  for (std::size_t place = 0; place < jobs.size(); ++place) {
    for (std::size_t rank = 0; rank < jobs[place].kernels.size(); ++rank) {
      for (const KernelSpec& kernel : jobs[place].kernels[rank]) {
        by_name.try_emplace(name_of(kernel), kernel).first->second.weight +=
            1 / (std::sqrt(place + 50.0) * (rank + 2.0));
      }
    }
  }
  std::vector<Wanted> wanted;
  wanted.reserve(by_name.size());
  for (auto& [name, each] : by_name) wanted.push_back(std::move(each));
  std::ranges::stable_sort(wanted, std::greater{}, &Wanted::weight);
  fmt::print(stderr, "{} problems need {} kernels\n", jobs.size(), wanted.size());
  const Precompiler precompiler(device, wanted.size(),
                                [&](std::size_t i) { return std::vector{wanted[i].kernel}; });
  for (const Wanted& each : wanted) {
    try {
      device.precompile(each.kernel);
      fmt::print("{}\n", name_of(each.kernel));
      std::fflush(stdout);
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
  }
}

void time(Device& device, const std::vector<Job>& jobs) {
  const Precompiler precompiler(device, jobs.size(), [&](std::size_t i) {
    std::vector<KernelSpec> all;
    for (const auto& kernels : jobs[i].kernels)
      all.insert(all.end(), kernels.begin(), kernels.end());
    return all;
  });
  const MemoryReuse reuse(device);
  for (const Job& job : jobs) {
    try {
      print_times(device, *job.problem, job.candidates);
    } catch (const Error& error) {
      fmt::print(stderr, "{}: {}\n", job.problem->text(), error.what());
      if (device.is_lost()) throw;
    }
  }
}

void run(const std::vector<std::string>& words) {
  constexpr std::size_t kUsualMost = 8;
  const std::string verb = words.empty() ? "" : words[0];
  const bool times = verb == "time";
  if ((words.size() != 3 && (words.size() != 4 || !times)) ||
      (!times && verb != "compile" && verb != "explore")) {
    throw bad_input(
        "usage: fit_sweep compile LIST MOST | time LIST MOST [KERNELS] | explore LIST DRAWS");
  }
  std::optional<Kernels> compiled;
  if (words.size() == 4) {
    const std::vector<std::string> names = lines_of(words[3]);
    compiled.emplace(names.begin(), names.end());
  }
  Device& device = open_device();
  if (verb == "explore") {
    return explore(device.info(), jobs_of(device, words[1], kUsualMost, {}), std::stoi(words[2]));
  }
  const std::vector<Job> jobs = jobs_of(device, words[1], std::stoul(words[2]), compiled);
  times ? time(device, jobs) : compile(device, jobs);
}

}  // namespace
}  // namespace warpsmith

int main(int argc, char** argv) try {
  warpsmith::run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
