#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "sim/core/memory.hpp"
#include "sim/core/module.hpp"
#include "sim/ptx/syntax/unit.hpp"

namespace warpsmith::sim::ptx {

class Program;

// What a name outside a function stands for: a function, a variable or, with neither, nothing.
struct Symbol {
  const ast::Unit* unit = nullptr;
  const ast::FunctionText* function = nullptr;
  const ast::Variable* variable = nullptr;
};

// The state of a Module: its units, and what has been parsed and allocated so far.
class Linker {
 public:
  Linker(Memory& memory, const std::string& name, std::vector<std::string> texts);
  ~Linker();

  // Held around every call but find().
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  const std::deque<ast::Unit>& units() const { return units_; }
  // As seen from `from`; from the host if that is null.
  Symbol find(const ast::Unit* from, std::string_view name) const;
  const ast::Function& parse(const Symbol& function);
  const Kernel& kernel(std::string_view name);
  BufferPtr storage(const ast::Unit& unit, const ast::Variable& variable);

  // Function pointers are numbers that no data address equals.
  u64 address_of(const Symbol& function);
  Symbol function_at(u64 address) const;

 private:
  Memory& memory_;
  std::string name_;
  std::mutex mutex_;
  std::deque<ast::Unit> units_;
  std::map<const ast::FunctionText*, ast::Function> parsed_;
  std::map<const ast::FunctionText*, std::unique_ptr<Program>> programs_;
  std::map<const ast::Variable*, BufferPtr> storage_;
  std::map<u64, Symbol> pointed_to_;
  int initializer_depth_ = 0;
};

}  // namespace warpsmith::sim::ptx
