// What the simulator found wrong, as data, as text and as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dim3.hpp"

namespace warpsmith::sim {

enum class Defect {
  // Always looked for.
  kOutOfBounds,
  kMisaligned,
  kUseAfterFree,
  kBadFree,
  kBadCopy,
  kDeadlock,
  kIllegalInstruction,
  kTrap,
  kAssertion,
  kMissingWait,
  kWaitStates,
  kBadCall,
  kHostAccess,
  // Looked for on request (Checks).
  kUninitialized,
  kSharedRace,
  kGlobalRace,
  kAsyncHazard,
  kStreamRace,
  kDivergentBarrier,
  kUndefinedValue,
  kLeak,
};

// As in reports: "out-of-bounds".
std::string_view name_of(Defect defect);

struct SourceLine {
  std::string file;
  int line = 0;
  std::string function;  // Where known.
};

// One party to a defect: a faulting thread, a side of a race, a stuck warp.
struct Site {
  std::string action;       // "write of 4 bytes", "waits at barrier 0 (64 of 128 threads arrived)"
  std::string kernel;       // Demangled; empty for the host.
  std::int64_t launch = 0;  // Counted from 1 over the process.
  Dim3 block{0, 0, 0};
  Dim3 thread{0, 0, 0};
  bool has_thread = true;  // False where only the instruction is remembered.
  int ptx_line = 0;
  std::int64_t code_address = 0;  // Of machine code, in its code object.
  std::string instruction;
  std::vector<SourceLine> source;  // Innermost call first; empty without -lineinfo or -g.

  bool is_instruction() const { return ptx_line != 0 || code_address != 0; }
};

// The buffer that an access hit, or came nearest to.
struct BufferNote {
  std::string space;  // "global", "shared", "local", ...
  std::string label;
  std::string origin;  // Where it was allocated.
  std::uint64_t address = 0;
  std::int64_t bytes = 0;
  std::int64_t offset = 0;  // Of the access, from `address`.
};

struct Report {
  Defect defect = Defect::kOutOfBounds;
  std::string message;
  std::vector<Site> sites;
  std::optional<BufferNote> buffer;
  std::int64_t count = 1;  // Repeats on the same lines; the other fields describe the first.

  bool is_warning() const { return defect == Defect::kLeak; }
  // Whether a GPU would have stopped the kernel or hung, had it noticed.
  bool is_fault() const { return defect >= Defect::kOutOfBounds && defect <= Defect::kAssertion; }
};

// Adds `report` to the count of an earlier one of the same defect on the same lines, or else
// appends it and returns true.
bool merge_report(std::vector<Report>& reports, Report report);

// Several lines, each ending in a newline.
std::string to_text(const Report& report);
std::string to_text(std::span<const Report> reports);
// One array.
std::string to_json(std::span<const Report> reports);

// The name itself where it is not a mangled one.
std::string demangle(std::string_view name);

}  // namespace warpsmith::sim
