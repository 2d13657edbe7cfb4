// Variables: their declarations, in a module or a function, and their initial values.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "sim/ptx/syntax/lexer.hpp"

namespace warpsmith::sim::ptx::ast {

// Whether the next token is a state space.
bool at_declaration(const Lexer& lexer);
// The directives before the name, as in ".global .align 4 .b8".
Variable parse_variable_kind(Lexer& lexer);
// The name, with its dimensions and initializer.
Variable parse_declarator(Lexer& lexer, Variable kind);

// The bits of a constant operand as a value of `type`.
u64 constant_bits(const Operand& constant, Type type);

using AddressOf = std::function<u64(std::string_view symbol)>;
// `storage` starts zeroed. `file` names the text in errors.
void write_initial_value(std::string_view file, const Variable& variable,
                         std::span<std::byte> storage, const AddressOf& address_of);

}  // namespace warpsmith::sim::ptx::ast
