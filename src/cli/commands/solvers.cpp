#include <fmt/core.h>

#include <algorithm>

#include "cli/options.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"
#include "ops/operations.hpp"
#include "tune/choose.hpp"
#include "tune/executable.hpp"

namespace warpsmith::cli {
namespace {

struct ListedConfig {
  std::string text;
  double estimate_us;
  std::int64_t workspace_bytes;
  std::string note;
};

// In the cost model's order.
std::vector<ListedConfig> list_configs(const Solver& solver, const Problem& problem,
                                       const DeviceInfo& device, const SolverFilter& filter,
                                       const std::vector<Choice>& choices) {
  std::vector<ListedConfig> listed;
  for (const Config& config : solver.configs(problem, device)) {
    std::string note = filter.objection(solver, config).value_or("");
    for (const Choice& choice : choices) {
      if (choice.candidate.solver != &solver || choice.candidate.config != config) continue;
      note = fmt::format("{} ({})", &choice == choices.data() ? "chosen" : "this solver's best",
                         name_of(choice.basis));
      if (choice.basis != Basis::kCostModel && !device.simulated()) {
        note += fmt::format(", measured {:.1f} us", choice.time_us);
      }
    }
    listed.push_back({config.text(), solver.estimate_us(problem, device, config),
                      padded_workspace_bytes(solver.recipe(problem, device, config)), note});
  }
  std::ranges::stable_sort(listed, {}, &ListedConfig::estimate_us);
  return listed;
}

void print_json(const Problem& problem, const DeviceInfo& device, const SolverIdentity& solver,
                const Refusal& refusal, const std::vector<ListedConfig>& configs) {
  std::vector<Json> objects(configs.size(), Json::object());
  for (std::size_t i = 0; i < configs.size(); ++i) {
    objects[i].update({{"config", configs[i].text},
                       {"estimate_us", configs[i].estimate_us},
                       {"workspace_bytes", configs[i].workspace_bytes}});
    if (!configs[i].note.empty()) objects[i]["note"] = configs[i].note;
  }
  Json line{{"problem", problem.text()}, {"device", describe(device)}};
  line.update({{"solver", solver.name}, {"id", solver.id}, {"applicable", !refusal}});
  if (refusal) line["refusal"] = *refusal;
  line["configs"] = std::move(objects);
  print_json_line(line);
}

void print_text(const SolverIdentity& solver, const Refusal& refusal,
                const std::vector<ListedConfig>& configs) {
  if (refusal) return fmt::print("{} {}: refuses: {}\n", solver.id, solver.name, *refusal);
  fmt::print("{} {}: {} config{}\n", solver.id, solver.name, configs.size(),
             configs.size() == 1 ? "" : "s");
  for (const auto& [text, estimate_us, workspace_bytes, note] : configs) {
    fmt::print("  estimate {:9.1f} us  workspace {:>10}  {}{}{}\n", estimate_us, workspace_bytes,
               text, note.empty() ? "" : "  <- ", note);
  }
}

void print_solvers(Device& device, const Problem& problem, bool json) {
  const SolverFilter filter(problem, "");
  std::vector<Choice> choices;
  try {
    choices = list_solutions(device, problem);
  } catch (const Error& error) {
    // With no solver left, the reasons below are just what is wanted.
    if (error.kind() != ErrorKind::kBadInput) throw;
  }
  if (!json) fmt::print("\n{}\n", problem.text());
  for (const Solver* solver : problem.solvers()) {
    Refusal refusal = solver->refusal(problem, device.info());
    if (!refusal) refusal = filter.objection(*solver);
    const auto configs = refusal ? std::vector<ListedConfig>()
                                 : list_configs(*solver, problem, device.info(), filter, choices);
    if (json) {
      print_json(problem, device.info(), solver->identity(), refusal, configs);
    } else {
      print_text(solver->identity(), refusal, configs);
    }
  }
}

}  // namespace

int solvers_command(const Invocation& invocation) {
  CommonOptions common;
  std::vector<std::string> words;
  parse(invocation, {.summary = "List each solver's configs for a problem, or its reason for "
                                "refusing. With no problem, list all solvers.",
                     .common = &common,
                     .rest = &words,
                     .footer = "Example: warpsmith solvers convfp16 -n 8 -c 64 -k 64 -F 1"});
  if (words.empty()) {
    for (const Solver* solver : all_solvers()) {
      const auto [name, id, family] = solver->identity();
      if (common.json) {
        print_json_line({{"solver", name}, {"id", id}});
      } else {
        fmt::print("{} {}\n", id, name);
      }
    }
    return kExitOk;
  }
  const Problems problems = words.size() == 1 ? parse_problems(words[0]) : parse_problems(words);
  Device& device = open_device(common.device);
  if (!common.json) fmt::print("Device: {}\n", describe(device.info()));
  for (const auto& problem : problems) print_solvers(device, *problem, common.json);
  return kExitOk;
}

}  // namespace warpsmith::cli
