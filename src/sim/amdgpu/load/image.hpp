// A code object in the simulated memory. Each function is decoded when a wave first goes there.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "sim/amdgpu/decode/function.hpp"
#include "sim/amdgpu/load/code_object.hpp"
#include "sim/core/memory.hpp"

namespace warpsmith::sim::amdgpu {

// Its statements are addresses from its base. Every method may be called from any thread.
class Image final : public Code {
 public:
  Image(Memory& memory, const std::string& name, std::string bytes);
  ~Image() override;
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  const CodeObject& object() const { return object_; }
  Target target() const { return object_.target; }
  u64 base() const { return reinterpret_cast<u64>(base_); }
  // Null if there is none.
  const Symbol* find_symbol(std::string_view name) const;
  const Function* function_at(u64 address) const;
  const Instruction* instruction_at(u64 address) const;
  const Hazard* find_hazard(const Instruction& first, const Instruction& second) const;
  BufferPtr variable(std::string_view name) const;

  void locate(u32 statement, Site& site) const override;
  bool may_test_value(u32 statement) const override;
  std::string_view wait_for(u32 statement) const override;

 private:
  void declare_variables(const std::string& name);

  Memory& memory_;
  CodeObject object_;
  std::byte* base_;
  std::map<std::string_view, const Symbol*> symbols_;
  std::map<u64, u64> code_ranges_;  // The ends of functions and of what lies between, by start.
  mutable std::shared_mutex mutex_;
  mutable std::map<u64, Function> functions_;
  mutable std::mutex lines_mutex_;
  mutable std::mutex tested_mutex_;
  mutable std::map<u32, bool> tested_;  // By statement.
};

}  // namespace warpsmith::sim::amdgpu
