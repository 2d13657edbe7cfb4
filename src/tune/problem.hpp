// A problem, as the tuner and the verifier see it: they know no particular operation.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "warpsmith/plan.hpp"

namespace warpsmith {

class Solver;
class Trial;

// The least that any direct method must do.
struct Work {
  double flops = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

// The most alignment that a solver may ask of an operand's pointer, and a problem's default.
inline constexpr int kFullAlignment = 16;

// Immutable, and valid by construction.
class Problem {
 public:
  virtual ~Problem() = default;

  // The canonical line, which parses back to the same problem: the key in logs and databases.
  virtual std::string text() const = 0;
  // In the order in which a call passes its pointers.
  virtual std::vector<Operand> operands() const = 0;
  // Whether every solver is right when these two operands have the same pointer. No other overlap
  // of a result is allowed.
  virtual bool works_in_place(int /*result*/, int /*input*/) const { return false; }
  virtual Work work() const = 0;

  // Every pointer is a multiple of this many bytes, and of its own element's size.
  virtual int alignment() const = 0;
  virtual std::unique_ptr<Problem> with_alignment(int bytes) const = 0;

  // The operation's solvers. One of them takes every problem with no workspace.
  virtual std::span<const Solver* const> solvers() const = 0;
  // The data sets that a recipe must get right. They may refer to this problem.
  virtual std::vector<std::unique_ptr<Trial>> trials(std::uint64_t seed) const = 0;
};

}  // namespace warpsmith
