#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/core/program.hpp"
#include "sim/ptx/decode/linker.hpp"
#include "sim/ptx/exec/code.hpp"

namespace warpsmith::sim::ptx {

class Program final : public sim::Program {
 public:
  // The linker's lock is held.
  Program(Linker& linker, const Symbol& kernel);

  const Code& entry() const { return *entry_; }
  Linker& linker() const { return linker_; }

  std::string refusal(const GpuModel& gpu) const override;
  std::unique_ptr<sim::Warp> make_warp(Block& block, int index, Lanes lanes,
                                       std::byte* local) override;

  // For the decoder. The code that callee() returns is filled in later.
  const Code& callee(const Symbol& function);
  std::optional<u32> shared_address(const ast::Variable& variable) const;

  // For a call through a pointer; null if it points to no function. Takes the linker's lock.
  const Code* code_at(u64 address);
  // The same for a device-side launch; empty if it points to no kernel.
  std::string_view kernel_name_at(u64 address) const;

 private:
  void lay_out_parameters(const ast::Function& function);
  void lay_out_shared(const Symbol& kernel);
  void decode_pending();

  Linker& linker_;
  CodeTarget target_;
  const Code* entry_ = nullptr;
  std::map<const ast::FunctionText*, Code> functions_;
  std::vector<const ast::FunctionText*> pending_;
  std::map<const ast::Variable*, u32> shared_addresses_;
};

}  // namespace warpsmith::sim::ptx
