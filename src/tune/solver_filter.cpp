#include "tune/solver_filter.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith {
namespace {

// Commas part both selectors and fields; a piece is a further field if it has '=' and no ':'.
std::vector<std::string> split_selectors(std::string_view text) {
  std::vector<std::string> selectors;
  for (const std::string_view group : split(text, ';')) {
    bool in_config = false;
    for (const std::string_view piece : split(group, ',')) {
      const bool has_colon = piece.find(':') != std::string_view::npos;
      if (in_config && !has_colon && piece.find('=') != std::string_view::npos) {
        selectors.back().append(",").append(piece);
      } else if (!trim(piece).empty()) {
        selectors.emplace_back(piece);
        in_config = has_colon;
      }
    }
  }
  return selectors;
}

const Solver* find_solver(std::string_view word, std::string_view what,
                          std::span<const Solver* const> solvers) {
  std::vector<std::string> ours;
  for (const Solver* solver : solvers) {
    const auto [name, id, family] = solver->identity();
    if (to_lower(word) == name || word == std::to_string(id)) return solver;
    ours.push_back(fmt::format("{} {}", id, name));
  }
  const bool is_miopens = (word.size() <= 3 && word.find_first_not_of("0123456789") == word.npos) ||
                          word.starts_with("Conv") || word.starts_with("Gemm") || word == "fft";
  throw bad_input("{} names '{:.64}', which is {}; ours are: {}", what, word,
                  is_miopens ? "one of MIOpen's solvers" : "not a solver", join(ours, ", "));
}

DataType element_type(const Problem& problem) {
  for (const Operand& operand : problem.operands()) {
    if (operand.access != Access::kUnused) return operand.desc.dtype;
  }
  return DataType::kFp32;
}

bool has_fields(const Config& config, const Selector& selector, const std::string& source) {
  return std::ranges::all_of(selector.fields.fields(), [&](const Config::Field& wanted) {
    if (!config.has(wanted.name)) {
      warn_once(fmt::format("{} names the field '{}', which a config of {} lacks", source,
                            wanted.name, selector.solver->identity().name));
      return false;
    }
    return config[wanted.name] == wanted.value;
  });
}

}  // namespace

std::string every_solver() {
  std::string names;
  for (const Solver* solver : all_solvers()) names.append(solver->identity().name).append(";");
  return names;
}

std::vector<Selector> parse_selectors(std::string_view text, std::string_view what,
                                      std::span<const Solver* const> solvers) {
  std::vector<Selector> selectors;
  for (const std::string_view written : split_selectors(text)) {
    const std::size_t colon = written.find(':');
    const std::string_view head = written.substr(0, colon);
    const std::size_t at = head.find('@');
    Selector selector{.solver = find_solver(trim(head.substr(0, at)), what, solvers)};
    if (at != std::string_view::npos) {
      selector.dtype = parse_data_type(to_lower(trim(head.substr(at + 1))));
      if (!selector.dtype) {
        throw bad_input("{} names the type '{:.64}'; it must be one such as fp32, fp16 or bf16",
                        what, head.substr(at + 1));
      }
    }
    try {
      if (colon != written.npos) selector.fields = Config::parse(written.substr(colon + 1));
    } catch (const Error& error) {
      throw bad_input("in {}: {}", what, error.what());
    }
    selectors.push_back(std::move(selector));
  }
  return selectors;
}

SolverFilter::SolverFilter(const Problem& problem, const std::string& requested, bool denials_only)
    : heeds_families_(!denials_only && requested.empty() && settings().solver.text.empty()) {
  const auto own = problem.solvers();
  // A setting holds for a whole program, so it passes over the operations and types it is not
  // about.
  const auto add = [&](const NamedText& list, bool denies, bool is_setting) {
    if (list.text.empty()) return;
    std::vector<const Solver*> known(own.begin(), own.end());
    for (const Solver* solver : all_solvers()) {
      if (std::ranges::count(own, solver) == 0) known.push_back(solver);
    }
    std::vector<Selector> selectors = parse_selectors(list.text, list.variable, known);
    std::erase_if(selectors, [&](const Selector& selector) {
      return std::ranges::count(own, selector.solver) == 0 ||
             (selector.dtype && *selector.dtype != element_type(problem));
    });
    if (!selectors.empty() || !is_setting) {
      rules_.push_back({list.variable, denies, std::move(selectors)});
    }
  };
  add(settings().deny, true, true);
  if (denials_only) return;
  if (!requested.empty()) {
    add({"the requested solution", requested}, false, false);
  } else {
    add(settings().solver.text.empty() ? settings().only_solvers : settings().solver, false, true);
  }
}

Refusal SolverFilter::objection(const Solver& solver) const {
  bool is_named = false;
  for (const Rule& rule : rules_) {
    const bool selected = std::ranges::any_of(rule.selectors, [&](const Selector& selector) {
      return selector.solver == &solver && (!rule.denies || selector.fields.fields().empty());
    });
    if (selected == rule.denies) return "ruled out by " + rule.source;
    is_named |= selected;
  }
  const auto family = static_cast<int>(solver.identity().family);
  if (heeds_families_ && std::ranges::count(settings().disabled_families, family) > 0) {
    return "its family is switched off by a MIOPEN_DEBUG_CONV_* variable";
  }
  if (solver.identity().family == Family::kWinograd && !is_named &&
      std::ranges::count(settings().enabled_families, family) == 0) {
    return "Winograd mixes the windows of a tile, so it runs only when it is asked for by name or "
           "by MIOPEN_DEBUG_CONV_WINOGRAD=1";
  }
  return std::nullopt;
}

Refusal SolverFilter::objection(const Solver& solver, const Config& config) const {
  for (const Rule& rule : rules_) {
    const bool selected = std::ranges::any_of(rule.selectors, [&](const Selector& selector) {
      return selector.solver == &solver && has_fields(config, selector, rule.source);
    });
    if (selected == rule.denies) return "ruled out by " + rule.source;
  }
  return std::nullopt;
}

}  // namespace warpsmith
