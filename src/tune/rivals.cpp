#include "tune/rivals.hpp"

#include <algorithm>
#include <map>

namespace warpsmith {
namespace {

// Of the choice's estimate. The cost model is seldom further off than this.
constexpr double kMostEstimate = 1.6;
// Configs of one solver share their errors, so each further one counts as this much slower.
constexpr double kRepeatPenalty = 1.1;

}  // namespace

std::vector<Candidate> rivals_of_choice(Device& device, const Problem& problem, int most) {
  const Choice choice = list_solutions(device, problem).front();
  if (choice.verified()) return {};
  std::map<const Solver*, double> penalties{{choice.candidate.solver, 1}};
  std::vector<std::pair<double, Candidate>> ranked;
  for (Candidate& candidate : list_candidates(problem, device.info())) {
    if (candidate.estimate_us > kMostEstimate * choice.candidate.estimate_us) break;
    if (candidate.text() == choice.candidate.text()) continue;
    const auto [penalty, is_first] = penalties.try_emplace(candidate.solver, 1);
    if (!is_first) penalty->second *= kRepeatPenalty;
    const double rank = candidate.estimate_us * penalty->second;
    ranked.emplace_back(rank, std::move(candidate));
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Candidate>::first);
  std::vector<Candidate> rivals;
  for (auto& [rank, candidate] : ranked) {
    if (std::ssize(rivals) < most) rivals.push_back(std::move(candidate));
  }
  return rivals;
}

}  // namespace warpsmith
