#include "sim/ptx/decode/program.hpp"
#include "sim/machines/catalog.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "core/error.hpp"
#include "sim/ptx/decode/decoder.hpp"
#include "sim/ptx/decode/independence.hpp"
#include "sim/ptx/exec/warp.hpp"

namespace warpsmith::sim::ptx {
namespace {

constexpr u64 kMaxParameterBytes = 32764;
constexpr u64 kMaxSharedBytes = 227 * 1024;
constexpr u32 kReservedSharedBytes = 1024;  // As on a GPU, where the system has them.
constexpr u32 kSwizzlePeriod = 1024;
constexpr u32 kDescriptorReach = 1 << 18;  // wgmma can name no shared address beyond it.
constexpr u32 kWidestGap = 256 * 1024;
constexpr u32 kCallStackBytes = 16 * 1024;

// What a kernel and the functions that it names use.
class Survey {
 public:
  Survey(Linker& linker, const Symbol& kernel) : linker_(linker) {
    add(kernel);
    while (!pending_.empty()) {
      const Symbol symbol = pending_.back();
      pending_.pop_back();
      const ast::Function& function = linker.parse(symbol);
      for (const ast::Variable& variable : function.variables) add({.variable = &variable});
      for (const ast::Statement& statement : function.statements) {
        uses_wgmma |= statement.opcode.starts_with("wgmma");
        for (const ast::Operand& operand : statement.operands) visit(*symbol.unit, operand);
      }
    }
  }

  std::vector<const ast::Variable*> shared;
  bool uses_wgmma = false;

 private:
  void visit(const ast::Unit& unit, const ast::Operand& operand) {
    if (operand.kind == ast::Operand::Kind::kSymbol) {
      // A kernel that it launches has shared memory of its own.
      const Symbol symbol = linker_.find(&unit, operand.name);
      if (symbol.function == nullptr || !symbol.function->is_kernel) add(symbol);
    }
    for (const ast::Operand& item : operand.items) visit(unit, item);
  }

  void add(const Symbol& symbol) {
    if (symbol.function != nullptr && seen_.insert(symbol.function).second) {
      pending_.push_back(symbol);
    }
    if (symbol.variable != nullptr && is_shared(symbol.variable->space) &&
        seen_.insert(symbol.variable).second) {
      shared.push_back(symbol.variable);
    }
  }

  Linker& linker_;
  std::vector<Symbol> pending_;
  std::set<const void*> seen_;
};

}  // namespace

Program::Program(Linker& linker, const Symbol& kernel)
    : sim::Program(kLanes,
                   {.release_fence = "fence of wide enough scope, such as __threadfence(),",
                    .acquire_fence = "fence of wide enough scope, such as __threadfence(),"}),
      linker_(linker),
      target_(kernel.unit->target) {
  const ast::Function& function = linker.parse(kernel);
  kernel_ = {.name = std::string(function.name),
             .max_threads = function.max_block ? static_cast<u32>(function.max_block->count()) : 0,
             .required_block = function.required_block,
             .required_cluster = function.required_cluster,
             .target = target_.capability,
             .ptx_version = kernel.unit->version,
             .program = this};
  lay_out_parameters(function);
  lay_out_shared(kernel);
  entry_ = &callee(kernel);
  decode_pending();
  has_independent_clusters_ = are_clusters_independent(*entry_);
  kernel_.local_bytes = entry_->local_bytes;
  const bool allocates = std::ranges::any_of(function.statements, [](const auto& statement) {
    return statement.opcode.starts_with("alloca");
  });
  u64 stack = entry_->calls.empty() && !allocates ? 0 : kCallStackBytes;
  for (const auto& [text, code] : functions_) stack += code.local_bytes;
  stack_bytes_ = std::min<u64>(stack, kMaxLocalBytes);
}

void Program::lay_out_parameters(const ast::Function& function) {
  u64 end = 0;
  for (u32 i = 0; i < function.parameter_count; ++i) {
    const ast::Variable& variable = function.variables[function.result_count + i];
    const u64 offset = align_up(end, variable.alignment);
    end = offset + variable.bytes;
    if (end > kMaxParameterBytes) {
      throw bad_input("the parameters of {} take more than {} bytes", function.name,
                      kMaxParameterBytes);
    }
    kernel_.parameters.push_back({static_cast<u32>(offset), static_cast<u32>(variable.bytes),
                                  std::string(name_of(variable.type))});
  }
  kernel_.parameter_bytes = end;
}

void Program::lay_out_shared(const Symbol& kernel) {
  const Survey survey(linker_, kernel);
  const auto is_dynamic = [](const ast::Variable* variable) { return variable->bytes == 0; };
  const u32 room = survey.uses_wgmma ? kDescriptorReach : kSharedOffsetMask;
  const u64 share = (room - kMaxSharedBytes - 2 * kReservedSharedBytes) /
                    (1 + std::ranges::count_if(survey.shared, std::not_fn(is_dynamic)));
  // Whole periods, so that every array keeps the alignment that it would have on a GPU.
  const u32 gap = std::min<u64>(share, kWidestGap) / kSwizzlePeriod * kSwizzlePeriod;
  u64 packed = 0;
  const auto place = [&](std::string name, u64 bytes, u32 alignment) {
    packed = align_up(packed, alignment);
    if (packed + bytes > kMaxSharedBytes) {
      throw bad_input("{} declares more than {} bytes of shared memory", kernel_.name,
                      kMaxSharedBytes);
    }
    const u64 address = kReservedSharedBytes + packed + gap * (shared_arrays_.size() + 1);
    shared_arrays_.push_back({std::move(name), static_cast<u32>(address), static_cast<u32>(packed),
                              static_cast<u32>(bytes)});
    packed += bytes;
    return static_cast<u32>(address);
  };
  u32 dynamic_alignment = 16;
  for (const ast::Variable* variable : survey.shared) {
    if (is_dynamic(variable)) {
      dynamic_alignment = std::max(dynamic_alignment, variable->alignment);
    } else {
      shared_addresses_[variable] =
          place(demangle(variable->name), variable->bytes, variable->alignment);
    }
  }
  place("dynamic shared memory", 0, dynamic_alignment);
  kernel_.static_shared_bytes = packed;
}

std::optional<u32> Program::shared_address(const ast::Variable& variable) const {
  if (variable.bytes == 0) return shared_arrays_.back().address;
  const auto found = shared_addresses_.find(&variable);
  if (found == shared_addresses_.end()) return std::nullopt;
  return found->second;
}

std::string Program::refusal(const GpuModel& gpu) const {
  if (target_.runs_on(gpu.compute_capability)) return {};
  const std::string_view other = shipped_gpu_for(target_);
  return fmt::format("it is for {}, but the GPU is {}{}{}", target_.name(), gpu.target_name(),
                     other.empty() ? "" : "; use --gpu ", other);
}

std::unique_ptr<sim::Warp> Program::make_warp(Block& block, int index, Lanes lanes,
                                              std::byte* local) {
  return std::make_unique<Warp>(*this, block, index, lanes, local);
}

const Code& Program::callee(const Symbol& function) {
  const ast::Function& syntax = linker_.parse(function);
  const auto [found, added] = functions_.try_emplace(function.function, function.unit, &syntax);
  if (added) pending_.push_back(function.function);
  return found->second;
}

void Program::decode_pending() {
  while (!pending_.empty()) {
    // It stays pending if it fails, so that it is never run half decoded.
    const ast::FunctionText* text = pending_.back();
    Code& blank = functions_.at(text);
    Code code(blank.unit, blank.syntax);
    Decoder(*this, code).run();
    blank = std::move(code);
    std::erase(pending_, text);
  }
}

std::string_view Program::kernel_name_at(u64 address) const {
  const auto lock = linker_.lock();
  const ast::FunctionText* function = linker_.function_at(address).function;
  return function != nullptr && function->is_kernel ? function->name : "";
}

const Code* Program::code_at(u64 address) {
  const auto lock = linker_.lock();
  const Symbol symbol = linker_.function_at(address);
  if (symbol.function == nullptr || symbol.function->is_kernel) return nullptr;
  const Code& code = callee(symbol);
  decode_pending();
  return &code;
}

}  // namespace warpsmith::sim::ptx
