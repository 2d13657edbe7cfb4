#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sim/ptx/syntax/syntax.hpp"
#include "sim/ptx/target.hpp"

namespace warpsmith::sim::ptx::ast {

// A function that has been found but not parsed.
struct FunctionText {
  std::string_view name;
  std::string_view text;  // From .entry or .func to the closing brace.
  int line = 0;
  bool is_kernel = false;
  bool is_visible = false;
};

// One PTX text, with an index of what it defines. Building it does not look inside functions.
struct Unit {
  Unit(std::string name, std::string text);
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  Function parse(const FunctionText& function) const;

  std::string name;
  std::string text;
  int version = 0;  // 90 for 9.0.
  CodeTarget target;
  std::unordered_map<std::string_view, FunctionText> functions;
  std::unordered_map<std::string_view, Variable> variables;
  std::map<int, std::string_view> files;
};

}  // namespace warpsmith::sim::ptx::ast
