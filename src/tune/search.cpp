#include "tune/search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/interrupt.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "device/sim/sim_device.hpp"
#include "tune/database.hpp"
#include "tune/standing.hpp"
#include "tune/timer.hpp"

namespace warpsmith {
namespace {

// A probe is plainly slow past this many times the best, allowing for its own overhead.
constexpr double kSlowFactor = 2;
constexpr double kProbeOverheadUs = 8;
constexpr int kReplays = 3;
// So many configs, within this factor of the best, are timed again and for longer.
constexpr int kFinalists = 3;
constexpr double kFinalistFactor = 1.08;
constexpr int kFinalReplays = 7;
// A call of this length needs no more than one replay after its probe, and a slow one none.
constexpr double kLongCallUs = 1000;
// The rest of the budget is for verifying.
constexpr double kTimingShare = 0.7;

class Search {
 public:
  Search(Device& device, const Problem& problem, const SearchOptions& options,
         SearchObserver& observer)
      : device_(device),
        reuse_(device),
        problem_(problem),
        options_(options),
        observer_(observer) {}

  std::vector<Measurement> run(const std::vector<Candidate>& candidates) {
    for (const Candidate& candidate : candidates) entrants_.push_back({.result = {candidate}});
    if (options_.verify == VerifyScope::kAll) {
      verify_and_time_all();
    } else {
      time_all();
      retime_finalists();
      finish_each_solver();
    }
    std::vector<Measurement> results;
    for (Entrant& entrant : entrants_) {
      if (!entrant.tried) continue;
      settle(entrant);
      results.push_back(std::move(entrant.result));
    }
    return results;
  }

 private:
  struct Entrant {
    Measurement result;
    std::optional<Executable> executable;
    std::optional<Executable> kept_apart;  // See as_timed().
    bool tried = false;
    bool settled = false;

    bool failed() const { return is_failure(result.outcome); }
  };

  bool is_noisy() const { return !device_.info().simulated(); }
  bool is_timed() const { return is_noisy() || models_time(device_.info()); }
  bool has_time(double share = 1) const { return clock_.seconds() < share * options_.seconds; }

  void verify_and_time_all() {
    for (Entrant& entrant : entrants_) {
      if (!has_time()) break;
      verify(entrant);
      if (entrant.result.outcome <= Outcome::kWrong) time(entrant);
      settle(entrant);
    }
  }

  void time_all() {
    const double share = options_.verify == VerifyScope::kWinners ? kTimingShare : 1;
    for (Entrant& entrant : entrants_) {
      if (!has_time(share) && std::isfinite(best_us_)) break;
      time(entrant);
      // With no timing model the simulator goes by estimates, so it is enough to list a config.
      entrant.tried = true;
    }
  }

  // Those that were tried and have not failed, fastest first.
  std::vector<Entrant*> standings() {
    std::vector<Entrant*> order;
    for (Entrant& entrant : entrants_) {
      if (entrant.tried && !entrant.failed()) order.push_back(&entrant);
    }
    std::ranges::stable_sort(order, {}, [](const Entrant* e) { return e->result.ranking_us(); });
    return order;
  }

  void retime_finalists() {
    if (!is_noisy() || !has_time()) return;
    std::vector<Entrant*> finalists = standings();
    finalists.resize(std::min<std::size_t>(finalists.size(), kFinalists));
    std::erase_if(finalists, [&](const Entrant* entrant) {
      return entrant->result.ranking_us() > kFinalistFactor * best_us_;
    });
    if (finalists.size() < 2) return;
    for (Entrant* entrant : finalists) {
      time_closely(*entrant, best_us_ > kLongCallUs ? kReplays : kFinalReplays);
    }
  }

  static bool is_outpaced(const Entrant& entrant, double winner_us) {
    return entrant.result.time_us > kSlowFactor * winner_us;
  }

  void finish_each_solver() {
    const bool wants_winner = options_.verify == VerifyScope::kWinners;
    double winner_us = HUGE_VAL;
    std::vector<const Solver*> finished;
    std::vector<Entrant*> order = standings();
    for (Entrant& entrant : entrants_) {
      if (!entrant.tried) order.push_back(&entrant);
    }
    for (Entrant* entrant : order) {
      const Solver* solver = entrant->result.candidate.solver;
      if (std::ranges::count(finished, solver) > 0) continue;
      const bool owes_result =
          wants_winner ? std::isinf(winner_us) : finished.empty() && entrant->tried;
      if (!owes_result && !(has_time() && entrant->tried)) break;
      if (!owes_result && options_.within > 0 && is_outpaced(*entrant, winner_us)) break;
      if (!entrant->tried) time(*entrant);
      if (entrant->result.is_rough && !entrant->failed()) time_closely(*entrant, kReplays);
      if (options_.verify != VerifyScope::kNone && !entrant->failed()) verify(*entrant);
      if (!entrant->failed()) winner_us = std::min(winner_us, entrant->result.ranking_us());
      if (!wants_winner || !entrant->failed()) finished.push_back(solver);
    }
  }

  // A call that starts early would overlap its own last run, which hides the set-up of some configs
  // and not of others. In a program, the kernel before it is seldom one that lets it.
  const Executable& as_timed(Entrant& entrant) {
    const std::vector<Launch>& launches = entrant.executable->recipe().launches;
    if (!is_noisy() || launches.empty() || !launches[0].shape.starts_early) {
      return *entrant.executable;
    }
    if (!entrant.kept_apart) {
      Recipe recipe = entrant.executable->recipe();
      recipe.launches[0].shape.starts_early = false;
      entrant.kept_apart.emplace(device_, problem_, std::move(recipe));
    }
    return *entrant.kept_apart;
  }

  void time(Entrant& entrant) {
    if (!is_timed()) return;
    Measurement& result = entrant.result;
    if (!timer_) timer_.emplace(device_, problem_);
    attempt(entrant, [&] {
      observer_.running(&result.candidate);
      result.time_us = timer_->probe_us(as_timed(entrant));
      result.is_rough = is_noisy();
    });
    if (!result.time_us) return;
    if (is_noisy() && *result.time_us <= kSlowFactor * best_us_ + kProbeOverheadUs)
      time_closely(entrant, kReplays);
    if (!entrant.failed()) best_us_ = std::min(best_us_, *result.time_us);
  }

  void time_closely(Entrant& entrant, int replays) {
    Measurement& result = entrant.result;
    const bool is_long = result.is_rough && *result.time_us > kLongCallUs;
    result.is_rough = false;
    if (is_long && *result.time_us > kSlowFactor * best_us_) return;
    attempt(entrant, [&] {
      observer_.running(&result.candidate);
      result.time_us = timer_->time_us(as_timed(entrant), *result.time_us, is_long ? 1 : replays);
    });
  }

  void verify(Entrant& entrant) {
    Measurement& result = entrant.result;
    if (!verifier_) verifier_.emplace(device_, problem_);
    verifier_->watch([&](bool on) { observer_.running(on ? &result.candidate : nullptr); });
    attempt(entrant, [&] {
      result.verdict = verifier_->check(*entrant.executable);
      result.outcome = result.verdict.passed    ? Outcome::kOk
                       : result.verdict.faulted ? Outcome::kFault
                                                : Outcome::kWrong;
    });
  }

  // Compiles if need be and runs `action`. What goes wrong is that config's failure alone.
  void attempt(Entrant& entrant, const std::function<void()>& action) {
    Measurement& result = entrant.result;
    check_interrupt();
    entrant.tried = true;
    try {
      if (!entrant.executable) {
        const auto& [solver, config, estimate_us] = result.candidate;
        entrant.executable.emplace(device_, problem_,
                                   solver->recipe(problem_, device_.info(), config));
        result.workspace_bytes = entrant.executable->workspace_bytes();
      }
      action();
    } catch (const Error& error) {
      if (device_.is_lost()) throw;
      result.outcome = error.kind() == ErrorKind::kCheckFailed ? Outcome::kFault : Outcome::kError;
      result.verdict = {.passed = false, .detail = error.what()};
    }
    observer_.running(nullptr);
    // A failure is told at once, lest a later crash lose it. A sweep times a wrong config first.
    if (entrant.failed() && options_.verify != VerifyScope::kAll) settle(entrant);
  }

  void settle(Entrant& entrant) {
    if (!std::exchange(entrant.settled, true)) observer_.settled(problem_, entrant.result);
  }

  Device& device_;
  MemoryReuse reuse_;
  const Problem& problem_;
  const SearchOptions& options_;
  SearchObserver& observer_;
  Stopwatch clock_;
  std::vector<Entrant> entrants_;
  std::optional<Timer> timer_;
  std::optional<Verifier> verifier_;
  double best_us_ = std::numeric_limits<double>::infinity();
};

double to_digits(double value, int digits) {
  return parse_real(fmt::format("{:.{}g}", value, digits), "a measurement");
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  constexpr std::array<std::string_view, 6> kNames{"unchecked", "ok",   "wrong",
                                                   "fault",     "hang", "error"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

void SearchObserver::settled(const Problem& problem, const Measurement& measurement) {
  if (!is_failure(measurement.outcome)) return;
  warn("passing over {} for {}: {}: {}", measurement.candidate.text(), problem.text(),
       name_of(measurement.outcome), measurement.verdict.detail);
}

std::vector<Candidate> search_order(Device& device, const Problem& problem,
                                    const SearchOptions& options, const Database* database) {
  std::optional<Record> record;
  if (database != nullptr) record = find_record(*database, device, problem);
  std::vector<Candidate> first;
  std::vector<Candidate> rest;
  std::map<const Solver*, std::int64_t> places;
  std::vector<Candidate> candidates = list_candidates(problem, device.info(), options.plan);
  const double most_us = options.within > 0 ? options.within * candidates[0].estimate_us : HUGE_VAL;
  if (record) {  // A refit may have unlisted a recorded config.
    for (Choice& choice :
         list_solutions(device, problem, {.plan = options.plan, .database = database})) {
      if (std::ranges::count(candidates, choice.candidate.text(), &Candidate::text) == 0)
        candidates.push_back(std::move(choice.candidate));
    }
  }
  for (Candidate& candidate : candidates) {
    const std::int64_t place = places[candidate.solver]++;
    const Entry* entry = record ? record->entry_of(candidate.solver->identity().name) : nullptr;
    const bool is_recorded = entry != nullptr && Config::parse(entry->config) == candidate.config;
    const bool is_wanted =
        candidate.estimate_us <= most_us && (options.top == 0 || place < options.top);
    if (is_recorded || is_wanted)
      (is_recorded || place == 0 ? first : rest).push_back(std::move(candidate));
  }
  std::ranges::move(rest, std::back_inserter(first));
  return first;
}

std::vector<KernelSpec> kernels_to_search(const Problem& problem, const DeviceInfo& device,
                                          const std::vector<Candidate>& candidates,
                                          const SearchOptions& options) {
  const bool runs_all =
      !device.simulated() || models_time(device) || options.verify == VerifyScope::kAll;
  if (!runs_all && options.verify == VerifyScope::kNone) return {};
  std::vector<KernelSpec> kernels;
  std::map<const Solver*, int> places;
  for (const auto& [solver, config, estimate_us] : candidates) {
    if (places[solver]++ > 0 && !runs_all) continue;
    for (Launch& launch : solver->recipe(problem, device, config).launches) {
      kernels.push_back(std::move(launch.kernel));
    }
  }
  return kernels;
}

std::vector<Measurement> search(Device& device, const Problem& problem,
                                const std::vector<Candidate>& candidates,
                                const SearchOptions& options, SearchObserver& observer) {
  return Search(device, problem, options, observer).run(candidates);
}

std::vector<Measurement> winners(const std::vector<Measurement>& measurements) {
  std::vector<Measurement> verified;
  std::ranges::copy_if(measurements, std::back_inserter(verified),
                       [](const Measurement& each) { return each.outcome == Outcome::kOk; });
  std::ranges::stable_sort(verified, {}, &Measurement::ranking_us);
  std::map<const Solver*, int> places;
  std::erase_if(verified,
                [&](const Measurement& each) { return places[each.candidate.solver]++ > 0; });
  return verified;
}

void store_search(const Database& database, Device& device, const Problem& problem,
                  const std::vector<Measurement>& measurements, const SearchOptions& options) {
  if (database.paths().empty()) return;
  const Record blank{device_key(device.info()), problem.text()};
  Record record = find_record(Database({database.paths()[0]}), device, problem).value_or(blank);
  for (const Measurement& measurement : measurements) {
    // An error says something of this machine, and nothing of the solver.
    if (!is_failure(measurement.outcome) || measurement.outcome == Outcome::kError) continue;
    const std::string solver(measurement.candidate.solver->identity().name);
    std::erase_if(record.entries, [&](const Entry& entry) {
      return entry.solver == solver && Config::parse(entry.config) == measurement.candidate.config;
    });
    record.rejected.push_back(solver);
  }
  const std::vector<Measurement> verified = winners(measurements);
  for (const Measurement& measurement : measurements) {
    if (verified.empty() || measurement.outcome != Outcome::kUnchecked || !measurement.time_us)
      continue;
    const std::string solver(measurement.candidate.solver->identity().name);
    // An old time that it no longer reaches would outrank the winner.
    std::erase_if(record.entries, [&](const Entry& entry) {
      return entry.solver == solver && entry.time_us < verified[0].ranking_us() &&
             Config::parse(entry.config) == measurement.candidate.config;
    });
    record.outpaced.push_back(solver);
  }
  for (const Measurement& winner : verified) {
    const auto& [solver, config, estimate_us] = winner.candidate;
    const std::string name(solver->identity().name);
    // One caller's workspace limit should not cost the others a faster config.
    if (const Entry* old = record.entry_of(name);
        old != nullptr && old->workspace_bytes > options.plan.workspace_limit &&
        old->time_us < winner.ranking_us()) {
      continue;
    }
    std::erase_if(record.entries, [&](const Entry& entry) { return entry.solver == name; });
    record.entries.push_back(
        {name, config.text(), to_digits(winner.ranking_us(), 4), winner.workspace_bytes,
         winner.verdict.trials, to_digits(winner.verdict.error, 2),
         recipe_fingerprint(device, solver->recipe(problem, device.info(), config))});
  }
  database.store(record);
}

}  // namespace warpsmith
