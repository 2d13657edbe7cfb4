#include "tune/choose.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "tune/database.hpp"
#include "tune/executable.hpp"
#include "tune/offer.hpp"
#include "tune/precompiler.hpp"
#include "tune/search.hpp"
#include "tune/solver_filter.hpp"
#include "tune/standing.hpp"

namespace warpsmith {
namespace {

// Solvers are written to fit real GPUs, but a described one may have smaller SMs than any.
bool fits_described_gpu(const Solver& solver, const Problem& problem, const DeviceInfo& device,
                        const Config& config) {
  const bool is_full_size =
      device.max_threads_per_block >= 1024 && device.shared_bytes_per_block >= 64 << 10;
  if (!device.simulated() || is_full_size) return true;
  return std::ranges::all_of(solver.recipe(problem, device, config).launches,
                             [&](const Launch& launch) {
                               const auto [x, y, z] = launch.shape.block;
                               return std::int64_t{x} * y * z <= device.max_threads_per_block &&
                                      launch.shape.shared_bytes <= device.shared_bytes_per_block;
                             });
}

// Why a config that its solver accepts may not be used.
Refusal config_objection(const Solver& solver, const Config& config, const Problem& problem,
                         const DeviceInfo& device, const SolverFilter& filter,
                         std::int64_t workspace_limit) {
  if (const Refusal objection = filter.objection(solver, config)) {
    return "every config that it lists for this problem is " + *objection;
  }
  if (workspace_limit != PlanOptions().workspace_limit &&
      padded_workspace_bytes(solver.recipe(problem, device, config)) > workspace_limit) {
    return fmt::format("it needs more workspace than the limit of {} bytes", workspace_limit);
  }
  if (!fits_described_gpu(solver, problem, device, config)) {
    return fmt::format("its blocks are too large for an SM of {}", device.model);
  }
  return {};
}

// With any other config that the solver accepts and `requested` spells out in full.
Offer extended_offer(const Solver& solver, const Problem& problem, const DeviceInfo& device,
                     const std::string& requested) {
  Offer offer = offer_of(solver, problem, device);
  if (offer.refusal || requested.find('=') == std::string::npos) return offer;
  std::vector<const Solver*> known = all_solvers();
  known.insert(known.begin(), problem.solvers().begin(), problem.solvers().end());
  for (Selector& selector : parse_selectors(requested, "the requested solution", known)) {
    if (selector.solver == &solver &&
        std::ranges::count(offer.configs, selector.fields, &RankedConfig::config) == 0 &&
        solver.accepts(problem, device, selector.fields)) {
      offer.configs.push_back(
          {selector.fields, solver.estimate_us(problem, device, selector.fields)});
    }
  }
  return offer;
}

// Adds the solver's allowed configs, or says why it has none.
Refusal add_candidates(const Solver& solver, const Problem& problem, const DeviceInfo& device,
                       const SolverFilter& filter, const PlanOptions& options,
                       std::vector<Candidate>& candidates) {
  if (Refusal objection = filter.objection(solver)) return objection;
  Offer offer = extended_offer(solver, problem, device, options.solver);
  if (offer.refusal) return offer.refusal;
  const std::size_t before = candidates.size();
  Refusal reason;
  for (auto& [config, estimate_us, traits] : offer.configs) {
    if (Refusal objection =
            config_objection(solver, config, problem, device, filter, options.workspace_limit)) {
      if (!reason || !filter.objection(solver, config)) reason = std::move(objection);
      continue;
    }
    candidates.push_back({&solver, std::move(config), estimate_us});
  }
  return candidates.size() > before ? std::nullopt : reason;
}

std::vector<Candidate> allowed_candidates(const Problem& problem, const DeviceInfo& device,
                                          const ChooseOptions& options) {
  if (options.plan.workspace_limit < 0) {
    throw bad_input("the workspace limit is {}; it must not be negative",
                    options.plan.workspace_limit);
  }
  const SolverFilter filter(problem, options.plan.solver, options.is_fallback);
  std::vector<Candidate> candidates;
  std::string reasons;
  for (const Solver* solver : problem.solvers()) {
    const Refusal reason =
        add_candidates(*solver, problem, device, filter, options.plan, candidates);
    if (reason) reasons += fmt::format("\n  {}: {}", solver->identity().name, *reason);
  }
  if (candidates.empty()) throw bad_input("no solver is left for {}:{}", problem.text(), reasons);
  std::ranges::stable_sort(candidates, {}, &Candidate::estimate_us);
  return candidates;
}

Database database_of(const ChooseOptions& options) {
  return options.database != nullptr ? *options.database : Database::standard();
}

struct Ranking {
  std::vector<Choice> choices;
  std::optional<Choice> best_recorded;
  bool prefers_untimed = false;

  bool needs_search(Device& device, const Problem& problem) {
    if (!best_recorded || prefers_untimed) return true;
    complete(device, problem, *best_recorded);
    return !best_recorded->verified();
  }
};

std::vector<Choice> completed(Device& device, const Problem& problem, std::vector<Choice> choices) {
  for (Choice& choice : choices) complete(device, problem, choice);
  return choices;
}

// The solver's recorded config if it is still accepted and allowed, else `modelled`.
Choice choose_config(const DeviceInfo& info, const Problem& problem, const Candidate& modelled,
                     const ChooseOptions& options, const Entry* entry) {
  Choice choice{.candidate = modelled, .time_us = modelled.estimate_us};
  if (entry != nullptr) {
    const Solver& solver = *modelled.solver;
    const Config config = Config::parse(entry->config);
    const SolverFilter filter(problem, options.plan.solver, options.is_fallback);
    if (solver.accepts(problem, info, config) &&
        !config_objection(solver, config, problem, info, filter, options.plan.workspace_limit)) {
      const Candidate recorded{&solver, config, solver.estimate_us(problem, info, config)};
      choice = {recorded, Basis::kStaleHint, entry->time_us, 0, entry->fingerprint};
    }
  }
  return choice;
}

// Measured times are compared only with each other. A solver that was not timed goes
// ahead of those that were only if the cost model prefers it to all of them.
Ranking rank(Device& device, const Problem& problem, const ChooseOptions& options) {
  const std::vector<Candidate> candidates = allowed_candidates(problem, device.info(), options);
  const Record record = find_record(database_of(options), device, problem).value_or(Record{});
  enum Tier { kPreferred, kRecorded, kOther, kRejected };
  std::array<std::vector<Choice>, 4> tiers;
  std::vector<const Solver*> seen;
  bool met_a_timed_one = false;
  for (const Candidate& candidate : candidates) {
    if (std::ranges::count(seen, candidate.solver) > 0) continue;
    seen.push_back(candidate.solver);
    const std::string_view name = candidate.solver->identity().name;
    Choice choice =
        choose_config(device.info(), problem, candidate, options, record.entry_of(name));
    met_a_timed_one |=
        choice.basis != Basis::kCostModel || std::ranges::count(record.outpaced, name) > 0;
    const Tier tier = choice.basis != Basis::kCostModel               ? kRecorded
                      : std::ranges::count(record.rejected, name) > 0 ? kRejected
                      : met_a_timed_one                               ? kOther
                                                                      : kPreferred;
    tiers[tier].push_back(std::move(choice));
  }
  std::ranges::stable_sort(tiers[kRecorded], {}, &Choice::time_us);

  Ranking ranking;
  if (!tiers[kRecorded].empty()) ranking.best_recorded = tiers[kRecorded][0];
  ranking.prefers_untimed = std::ranges::any_of(tiers[kPreferred], [&](const Choice& choice) {
    return !record.entry_of(choice.candidate.solver->identity().name);
  });
  for (auto& tier : tiers) std::ranges::move(tier, std::back_inserter(ranking.choices));
  return ranking;
}

std::vector<Choice> search_and_store(Device& device, const Problem& problem,
                                     const ChooseOptions& options) {
  const Database database = database_of(options);
  const SearchOptions search_options{
      .plan = options.plan,
      .seconds = std::min(settings().search_seconds, options.max_search_seconds)};
  const std::vector<Candidate> candidates =
      search_order(device, problem, search_options, &database);
  SearchObserver observer;
  std::vector<Measurement> measurements;
  {
    Precompiler precompiler(device, 1, [&](std::size_t) {
      return kernels_to_search(problem, device.info(), candidates, search_options);
    });
    measurements = search(device, problem, candidates, search_options, observer);
  }
  try {
    store_search(database, device, problem, measurements, search_options);
  } catch (const Error& error) {
    warn("the search's result is not saved: {}", error.what());
  }
  std::vector<Choice> choices;
  for (const Measurement& found : winners(measurements)) {
    choices.push_back({found.candidate, Basis::kSearch, found.ranking_us(), found.workspace_bytes});
  }
  if (choices.empty()) throw check_failed("no config verified for {}", problem.text());
  return choices;
}

}  // namespace

std::string Candidate::text() const {
  const std::string fields = config.text();
  return fmt::format("{}{}{}", solver->identity().name, fields.empty() ? "" : ":", fields);
}

std::string_view name_of(Basis basis) {
  constexpr std::array<std::string_view, 4> kNames{"cost model", "stale record, unverified",
                                                   "record", "search"};
  return kNames.at(static_cast<std::size_t>(basis));
}

std::vector<Candidate> list_candidates(const Problem& problem, const DeviceInfo& device,
                                       const PlanOptions& options) {
  return allowed_candidates(problem, device, {.plan = options});
}

std::vector<Choice> list_solutions(Device& device, const Problem& problem,
                                   const ChooseOptions& options) {
  return completed(device, problem, rank(device, problem, options).choices);
}

bool needs_search(Device& device, const Problem& problem, const ChooseOptions& options) {
  return rank(device, problem, options).needs_search(device, problem);
}

Recipe complete(Device& device, const Problem& problem, Choice& choice) {
  Recipe recipe = choice.candidate.solver->recipe(problem, device.info(), choice.candidate.config);
  choice.workspace_bytes = padded_workspace_bytes(recipe);
  if (choice.basis == Basis::kStaleHint &&
      choice.recorded_fingerprint == recipe_fingerprint(device, recipe)) {
    choice.basis = Basis::kRecord;
  }
  return recipe;
}

std::optional<Choice> adopt(Device& device, const Problem& problem, const Candidate& chosen) {
  const Solver& solver = *chosen.solver;
  const DeviceInfo& info = device.info();
  const PlanOptions usual;
  const SolverFilter filter(problem, usual.solver);
  if (std::ranges::count(problem.solvers(), &solver) == 0 || filter.objection(solver) ||
      solver.refusal(problem, info) || !solver.accepts(problem, info, chosen.config) ||
      config_objection(solver, chosen.config, problem, info, filter, usual.workspace_limit) ||
      find_record(Database::standard(), device, problem)) {
    return std::nullopt;
  }
  return Choice{.candidate = {&solver, chosen.config}};
}

std::vector<Choice> find_solutions(Device& device, const Problem& problem,
                                   const ChooseOptions& options) {
  return completed(device, problem, find_incomplete_solutions(device, problem, options));
}

std::vector<Choice> find_incomplete_solutions(Device& device, const Problem& problem,
                                              const ChooseOptions& options) {
  // Immediate mode names its solver in order to have no search.
  const bool is_immediate = !options.plan.solver.empty() && !options.plan.find_mode;
  if (options.is_fallback || is_immediate) return rank(device, problem, options).choices;

  FindMode mode = options.plan.find_mode.value_or(settings().find_mode.value_or(FindMode::kFast));
  const FindEnforce enforce = settings().find_enforce;
  if (enforce == FindEnforce::kSearch && mode == FindMode::kFast) mode = FindMode::kHybrid;
  if (enforce == FindEnforce::kSearchDbUpdate) mode = FindMode::kNormal;
  if (enforce == FindEnforce::kDbClean) {
    database_of(options).store({device_key(device.info()), problem.text()});
    mode = FindMode::kFast;
  }
  if (mode != FindMode::kNormal) {
    Ranking ranking = rank(device, problem, options);
    if (mode == FindMode::kFast || !ranking.needs_search(device, problem))
      return std::move(ranking.choices);
  }
  return search_and_store(device, problem, options);
}

}  // namespace warpsmith
