#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "warpsmith/tensor.hpp"

namespace warpsmith {

class Problem;
class Routine;
class Signature;

enum class Access {
  kUnused,  ///< An optional operand that this operation lacks. Its pointer may be null.
  kRead,
  kWrite,
  kUpdate,  ///< Read, then written, as the result is when beta is not 0.
};

struct Operand {
  std::string name;
  /// The elements that a call touches. Dimensions may be added, merged or reordered.
  TensorDesc desc;
  Access access = Access::kRead;
};

/// What to compute: types, shapes and layouts, with no device and no pointers. Each operation's
/// header has the functions that make one, and gives the order of its operands.
class Operation {
 public:
  /// The canonical line, which the `warpsmith` command accepts.
  std::string text() const;
  /// In the order in which Plan::run() takes their pointers.
  std::span<const Operand> operands() const;

 private:
  friend struct ApiAccess;
  Operation() = default;
  std::shared_ptr<const Problem> problem_;
  std::shared_ptr<const Signature> signature_;
};

enum class FindMode {
  kFast,    ///< The database, else the cost model. Never searches.
  kHybrid,  ///< The database, else a search.
  kNormal,  ///< A search, whatever the database holds.
};

struct PlanOptions {
  /// If empty, WARPSMITH_FIND_MODE, else kFast.
  std::optional<FindMode> find_mode;
  std::int64_t workspace_limit = std::numeric_limits<std::int64_t>::max();
  /// Immediate mode: a solver's name or id, optionally followed by ":" and one of its configs.
  std::string solver;
};

/// One solver's best way to run an operation.
struct Solution {
  int id = 0;
  std::string name;
  std::string config;
  double time_us = 0;
  /// Whether a search verified this very code on this operation. If not, the time is an estimate.
  bool verified = false;
  std::int64_t workspace_bytes = 0;
};

/// An operation compiled for one device. Immutable, cheap to copy, and safe to run from many
/// threads at once, each with its own workspace.
class Plan {
 public:
  Solution solution() const;
  std::int64_t workspace_bytes() const;

  /// Queues the operation on `stream`. Allocates no device memory, never waits for the device, and
  /// can be captured in a CUDA graph. Operands are device pointers in the operation's order, each
  /// aligned to its element; unused ones may be null or, at the end, left out. The workspace needs
  /// no alignment and no particular contents. A result that shares a byte with another operand is
  /// refused, unless the operation's header says that it works in place.
  void run(std::span<void* const> operands, void* workspace = nullptr,
           std::int64_t workspace_bytes = 0, Stream stream = nullptr) const;
  void run(std::initializer_list<void*> operands, void* workspace = nullptr,
           std::int64_t workspace_bytes = 0, Stream stream = nullptr) const {
    run(std::span(operands.begin(), operands.size()), workspace, workspace_bytes, stream);
  }

 private:
  friend struct ApiAccess;
  Plan() = default;
  std::shared_ptr<const Routine> routine_;
  std::shared_ptr<const Signature> signature_;
};

}  // namespace warpsmith
