#include "sim/ptx/decode/linker.hpp"

#include "core/error.hpp"
#include "sim/ptx/decode/program.hpp"
#include "sim/ptx/syntax/declaration.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr u64 kFunctionWindow = u64{0x7C} << 56;
constexpr int kMaxInitializerChain = 1024;

Symbol find_in(const ast::Unit& unit, std::string_view name) {
  if (const auto found = unit.functions.find(name); found != unit.functions.end()) {
    return {.unit = &unit, .function = &found->second};
  }
  const auto found = unit.variables.find(name);
  if (found == unit.variables.end()) return {};
  // An extern shared array is the launch's dynamic shared memory, which nothing defines.
  if (found->second.is_extern && found->second.space != Space::kShared) return {};
  return {.unit = &unit, .variable = &found->second};
}

}  // namespace

Linker::Linker(Memory& memory, const std::string& name, std::vector<std::string> texts)
    : memory_(memory), name_(name) {
  for (std::string& text : texts) units_.emplace_back(name, std::move(text));
}

Linker::~Linker() {
  for (const auto& [variable, buffer] : storage_) {
    memory_.release(reinterpret_cast<void*>(buffer->address));
  }
}

Symbol Linker::find(const ast::Unit* from, std::string_view name) const {
  const auto is_visible = [](const Symbol& symbol) {
    return symbol.function != nullptr ? symbol.function->is_visible : symbol.variable->is_visible;
  };
  Symbol own = from != nullptr ? find_in(*from, name) : Symbol{};
  if (own.unit != nullptr && !is_visible(own)) return own;
  // The first visible definition stands for all, so that weak ones are shared.
  for (const ast::Unit& unit : units_) {
    const Symbol symbol = find_in(unit, name);
    if (symbol.unit == nullptr) continue;
    if (is_visible(symbol)) return symbol;
    if (from == nullptr && own.unit == nullptr) own = symbol;
  }
  return own;
}

const ast::Function& Linker::parse(const Symbol& function) {
  auto found = parsed_.find(function.function);
  if (found == parsed_.end()) {
    found = parsed_.emplace(function.function, function.unit->parse(*function.function)).first;
  }
  return found->second;
}

const Kernel& Linker::kernel(std::string_view name) {
  const Symbol symbol = find(nullptr, name);
  if (symbol.function == nullptr || !symbol.function->is_kernel) {
    throw bad_input("{} has no kernel called {}", name_, name);
  }
  auto& program = programs_[symbol.function];
  if (!program) program = std::make_unique<Program>(*this, symbol);
  return program->kernel();
}

BufferPtr Linker::storage(const ast::Unit& unit, const ast::Variable& variable) {
  if (const auto found = storage_.find(&variable); found != storage_.end()) return found->second;
  if (variable.space != Space::kGlobal && variable.space != Space::kConst) {
    throw bad_input("{}, PTX line {}: {} has no global address", name_, variable.line,
                    variable.name);
  }
  if (initializer_depth_ == kMaxInitializerChain) {
    throw bad_input("{}, PTX line {}: more than {} initializers refer to each other in a chain",
                    name_, variable.line, kMaxInitializerChain);
  }
  const MemoryKind kind =
      variable.space == Space::kConst ? MemoryKind::kConstant : MemoryKind::kVariable;
  void* data =
      memory_.allocate(static_cast<s64>(variable.bytes), kind, demangle(variable.name), name_);
  // Known before it is filled, since variables may point to each other.
  const BufferPtr buffer = storage_[&variable] = memory_.find(data);
  const auto address_of_name = [&](std::string_view name) {
    const Symbol symbol = find(&unit, name);
    if (symbol.variable != nullptr) return storage(*symbol.unit, *symbol.variable)->address;
    // A table of virtual functions may name one that is never defined, nor called.
    return symbol.function != nullptr ? address_of(symbol) : kFunctionWindow;
  };
  ++initializer_depth_;
  try {
    ast::write_initial_value(name_, variable, {static_cast<std::byte*>(data), variable.bytes},
                             address_of_name);
  } catch (...) {
    --initializer_depth_;
    storage_.erase(&variable);
    memory_.release(data);
    throw;
  }
  --initializer_depth_;
  return buffer;
}

u64 Linker::address_of(const Symbol& function) {
  const u64 address = kFunctionWindow | reinterpret_cast<u64>(function.function);
  pointed_to_[address] = function;
  return address;
}

Symbol Linker::function_at(u64 address) const {
  const auto found = pointed_to_.find(address);
  return found != pointed_to_.end() ? found->second : Symbol{};
}

}  // namespace warpsmith::sim::ptx
