// Parsed PTX. Every string_view points into the text of its Unit.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "core/dim3.hpp"
#include "sim/ptx/types.hpp"

namespace warpsmith::sim::ptx::ast {

// Input past a limit is refused.
constexpr u64 kMaxTextBytes = u64{1} << 30;
constexpr int kMaxNesting = 64;                  // Of scopes, brackets and expressions.
constexpr u32 kMaxRegisters = 1 << 22;           // In one function.
constexpr u32 kMaxStatements = 1 << 22;          // In one function.
constexpr u64 kMaxVariableBytes = u64{1} << 36;  // Of one variable.

struct Variable {
  std::string_view name;
  Space space = Space::kGlobal;
  Type type = Type::kB8;
  u32 vector = 1;
  u32 alignment = 1;
  u64 bytes = 0;                // 0 for an array of unstated size.
  std::vector<u64> dimensions;  // Outermost first.
  bool is_extern = false;
  bool is_visible = false;  // To other units.
  bool is_managed = false;
  std::string_view initializer;  // Unparsed.
  u32 first_register = 0;        // For a parameter in Space::kRegister.
  int line = 0;
};

struct Operand {
  enum class Kind : u8 {
    kRegister,  // index
    kInteger,   // value
    kFloat32,   // value holds the bits
    kFloat64,
    kVariable,  // index into Function::variables, plus value
    kSymbol,    // name, plus value: a special register, or something outside the function
    kLabel,     // index into Function::labels
    kTargets,   // index into Function::target_lists
    kSink,      // _
    kVector,    // {items}
    kPair,      // items[0] | items[1]
    kList,      // (items)
    kAddress,   // [items[0] + value, items[1]...]
  };

  Kind kind = Kind::kSink;
  bool negated = false;
  u32 index = 0;
  s64 value = 0;
  std::string_view name;
  std::vector<Operand> items;
};

// A .loc directive.
struct Location {
  int file = 0;
  int line = 0;
  int inlined_at = -1;  // An earlier location.
};

struct Statement {
  std::string_view text;
  std::string_view opcode;  // With its modifiers: "ld.global.f32".
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  int line = 0;
  int location = -1;
  bool forbids_unrolling = false;  // It follows .pragma "nounroll".
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  // The results, then the parameters, then what the body declares.
  std::vector<Variable> variables;
  u32 result_count = 0;
  u32 parameter_count = 0;
  std::vector<Type> registers;
  std::vector<Statement> statements;           // The last is always a plain `ret`.
  std::vector<u32> labels;                     // The statement that each one marks.
  std::vector<std::vector<u32>> target_lists;  // Labels, for brx.idx.
  std::vector<Location> locations;
  std::optional<Dim3> max_block;
  std::optional<Dim3> required_block;
  std::optional<Dim3> required_cluster;
  u32 min_blocks_per_sm = 0;
  u32 max_registers = 0;
};

}  // namespace warpsmith::sim::ptx::ast
