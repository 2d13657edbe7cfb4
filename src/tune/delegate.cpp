#include "tune/delegate.hpp"

#include "core/error.hpp"
#include "tune/offer.hpp"

namespace warpsmith {

namespace {

template <class Visit>
void for_each_config(const Problem& problem, const DeviceInfo& device, Visit visit) {
  for (const Solver* solver : problem.solvers()) {
    if (solver->identity().family == Family::kWinograd) continue;
    for (const RankedConfig& each : offer_of(*solver, problem, device).configs) {
      visit(*solver, each.config, each.us);
    }
  }
}

}  // namespace

std::vector<Config> Delegate::configs(const Problem& problem, const DeviceInfo& device,
                                      Shortlist rule) {
  std::vector<RankedConfig> ranked;
  for_each_config(problem, device, [&](const Solver& solver, const Config& config, double us) {
    // A config has room to name one solver, so those of another delegating solver are left out.
    if (!config.has("solver")) ranked.push_back({config.with("solver", solver.identity().id), us});
  });
  rule.kind_fields = {"solver"};
  return shortlist(std::move(ranked), rule);
}

bool Delegate::accepts(const Problem& problem, const DeviceInfo& device, const Config& config) {
  const auto [solver, own] = Delegate(problem, config);
  return solver != nullptr && solver->identity().family != Family::kWinograd &&
         !solver->refusal(problem, device) && solver->accepts(problem, device, own);
}

Delegate::Delegate(const Problem& problem, const Config& whole) {
  for (const auto& [name, value] : whole.fields()) {
    if (name != "solver") config = config.with(name, value);
    for (const Solver* each : problem.solvers()) {
      if (name == "solver" && each->identity().id == value) solver = each;
    }
  }
}

Delegate::Delegate(const Problem& problem, const DeviceInfo& device) {
  double least_us = 0;
  for_each_config(problem, device, [&](const Solver& each, const Config& own, double us) {
    if (solver == nullptr || us < least_us) solver = &each, config = own, least_us = us;
  });
  if (solver == nullptr) throw bad_input("no solver takes {}", problem.text());
}

void append_recipe(Recipe& whole, Recipe part, const std::map<int, BufferRef>& moved) {
  std::map<int, BufferRef> places = moved;
  if (part.workspace_bytes > 0) {
    places.try_emplace(BufferRef::kWorkspace, whole.reserve_workspace(part.workspace_bytes));
  }
  for (Launch& launch : part.launches) {
    for (Argument& argument : launch.arguments) {
      auto* map = std::get_if<TensorMapRef>(&argument.content);
      BufferRef* buffer = map != nullptr ? &map->base : std::get_if<BufferRef>(&argument.content);
      if (buffer != nullptr && places.contains(buffer->operand)) {
        *buffer = places[buffer->operand] + buffer->byte_offset;
      }
    }
    whole.launches.push_back(std::move(launch));
  }
}

}  // namespace warpsmith
