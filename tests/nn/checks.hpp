// What the layers' tests share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/text.hpp"
#include "ops/flags.hpp"
#include "ops/operations.hpp"
#include "tune/choose.hpp"
#include "tune/verifier.hpp"

namespace warpsmith {

inline Device& device() { return open_device("sim:h100-4sm"); }

inline int setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : static_cast<int>(parse_integer(text, name));
}

// The portable solver's, with no workspace.
inline Recipe plain_recipe(const Problem& problem) {
  const Solver& solver = **std::ranges::find_if(problem.solvers(), [&](const Solver* each) {
    return !each->refusal(problem, device().info());
  });
  return solver.recipe(problem, device().info(), solver.configs(problem, device().info())[0]);
}

// Returns the candidates that it verified.
inline std::vector<Candidate> verify_all(const Problem& problem, const DeviceInfo& info,
                                         const std::string& solver = {}) {
  Verifier verifier(device(), problem);
  std::vector<Candidate> candidates = list_candidates(problem, info, {.solver = solver});
  for (const Candidate& candidate : candidates) {
    const Verdict verdict =
        verifier.check(candidate.solver->recipe(problem, info, candidate.config));
    EXPECT_TRUE(verdict.passed) << problem.text() << " " << candidate.text() << ": "
                                << verdict.detail;
  }
  return candidates;
}

// The canonical line reads back as the same problem, which the portable solver takes.
inline void check_text(const Problem& problem) {
  const Problems again = parse_problems(problem.text());
  ASSERT_EQ(again.size(), 1U);
  EXPECT_EQ(again[0]->text(), problem.text());
  const std::vector<Operand> operands = problem.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    EXPECT_EQ(again[0]->operands()[i].access, operands[i].access) << problem.text();
    if (operands[i].access == Access::kUnused) continue;
    EXPECT_TRUE(again[0]->operands()[i].desc == operands[i].desc) << problem.text();
  }
  EXPECT_EQ(plain_recipe(problem).workspace_bytes, 0);
}

// Verifies every config of each problem.
inline void check(const std::string& line) {
  SCOPED_TRACE(line);
  for (const auto& problem : parse_problems(line)) {
    check_text(*problem);
    verify_all(*problem, device().info());
  }
}

}  // namespace warpsmith
