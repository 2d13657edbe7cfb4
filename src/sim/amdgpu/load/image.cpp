#include "sim/amdgpu/load/image.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/error.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// A __managed__ variable has this after its name. The name itself is that of a pointer to it.
constexpr std::string_view kManaged = ".managed";

std::map<u64, u64> code_ranges_of(const CodeObject& object) {
  std::map<u64, u64> ranges;
  for (const Section& section : object.sections) {
    if (!section.is_code || section.address % 4 != 0) continue;
    const u64 end = section.address + section.bytes;
    // A function in assembly may not say how long it is.
    std::set<u64> cuts{section.address, end};
    for (const Symbol& symbol : object.symbols) {
      if (!symbol.is_function || symbol.address < section.address || symbol.address >= end)
        continue;
      cuts.insert({symbol.address / 4 * 4, std::min(symbol.address + symbol.bytes, end) / 4 * 4});
    }
    for (auto cut = cuts.begin(); *cut != end; ++cut) ranges[*cut] = *std::next(cut);
  }
  return ranges;
}

}  // namespace

Image::Image(Memory& memory, const std::string& name, std::string bytes)
    : memory_(memory),
      object_(std::move(bytes)),
      base_(static_cast<std::byte*>(memory.allocate(static_cast<s64>(object_.image_bytes),
                                                    MemoryKind::kVariable,
                                                    "the code object of " + name))),
      code_ranges_(code_ranges_of(object_)) {
  std::memset(base_, 0, object_.image_bytes);
  object_.load(base_);
  for (const Symbol& symbol : object_.symbols) symbols_.emplace(symbol.name, &symbol);
  for (const auto& [full_name, storage] : symbols_) {
    if (!full_name.ends_with(kManaged)) continue;
    const Symbol* pointer = find_symbol(full_name.substr(0, full_name.size() - kManaged.size()));
    const u64 address = base() + storage->address;
    if (pointer != nullptr && pointer->bytes == sizeof address)
      std::memcpy(base_ + pointer->address, &address, sizeof address);
  }
  if (object_.has_all_symbols) declare_variables(name);
}

Image::~Image() { memory_.release(base_); }

// Kernels may touch each variable, and what lies between those that have first values, since
// constants with no symbol do.
void Image::declare_variables(const std::string& name) {
  const auto declare = [&](u64 begin, u64 end, std::string label) {
    if (begin < end)
      memory_.declare({base_ + begin, static_cast<s64>(end - begin), std::move(label)});
  };
  const std::string constants = "the constants of " + name;
  for (const Section& section : object_.sections) {
    u64 covered = section.address;
    const u64 end = section.address + section.bytes;
    auto symbol = std::ranges::lower_bound(object_.symbols, section.address, {}, &Symbol::address);
    for (; symbol != object_.symbols.end() && symbol->address < end; ++symbol) {
      if (symbol->is_function || symbol->name.ends_with(".kd") || symbol->name.starts_with('.') ||
          symbol->address < covered)
        continue;
      if (!section.is_zeroed) declare(covered, symbol->address, constants);
      covered = symbol->address + symbol->bytes;
      declare(symbol->address, covered, demangle(symbol->name.substr(0, symbol->name.find('.'))));
    }
    if (!section.is_zeroed) declare(covered, end, constants);
  }
}

const Symbol* Image::find_symbol(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? found->second : nullptr;
}

const Function* Image::function_at(u64 address) const {
  const auto after = code_ranges_.upper_bound(address);
  if (after == code_ranges_.begin() || address >= std::prev(after)->second) return nullptr;
  const auto [start, end] = *std::prev(after);
  {
    const std::shared_lock lock(mutex_);
    if (const auto known = functions_.find(start); known != functions_.end()) return &known->second;
  }
  const std::lock_guard lock(mutex_);
  const std::span words(reinterpret_cast<const u32*>(base_ + start), (end - start) / 4);
  return &functions_.try_emplace(start, words, start, target()).first->second;
}

const Instruction* Image::instruction_at(u64 address) const {
  const Function* function = function_at(address);
  return function != nullptr ? function->at(address) : nullptr;
}

const Hazard* Image::find_hazard(const Instruction& first, const Instruction& second) const {
  const std::vector<Hazard>& all = function_at(second.statement)->hazards;
  const auto found = std::ranges::find_if(
      all, [&](const Hazard& h) { return h.first == &first && h.second == &second; });
  return found != all.end() ? &*found : nullptr;
}

BufferPtr Image::variable(std::string_view name) const {
  const Symbol* symbol = find_symbol(fmt::format("{}{}", name, kManaged));
  if (symbol == nullptr) symbol = find_symbol(name);
  if (symbol == nullptr || symbol->is_function) return nullptr;
  return std::make_shared<const Buffer>(Buffer{base() + symbol->address,
                                               static_cast<s64>(symbol->bytes),
                                               MemoryKind::kVariable, demangle(name)});
}

void Image::locate(u32 statement, Site& site) const {
  site.code_address = statement;
  if (const Instruction* in = instruction_at(statement))
    site.instruction = disassemble(*in, target());
  const std::lock_guard lock(lines_mutex_);
  site.source = object_.source_of(statement);
}

bool Image::may_test_value(u32 statement) const {
  // The checks ask again in every launch.
  const std::lock_guard lock(tested_mutex_);
  const auto [known, is_new] = tested_.try_emplace(statement);
  if (is_new) known->second = amdgpu::may_test_value(*instruction_at(statement));
  return known->second;
}

std::string_view Image::wait_for(u32 statement) const {
  return instruction_at(statement)->to_lds ? "s_waitcnt vmcnt" : "s_waitcnt lgkmcnt";
}

}  // namespace warpsmith::sim::amdgpu
