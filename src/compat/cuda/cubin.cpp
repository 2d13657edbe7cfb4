#include "compat/cuda/cubin.hpp"

#include <algorithm>

#include "compat/runtime/loader/elf_view.hpp"

namespace warpsmith::cudart {

using runtime::ElfView;

std::vector<std::string> ptx_in_cubin(std::string_view cubin) {
  const ElfView file(cubin);
  std::vector<std::string> texts;
  std::size_t room = cubin.size();  // Sections of a damaged file may overlap.
  file.for_each_section([&](std::string_view name, const Elf64_Shdr& section) {
    const std::string_view lines = file.contents(section);
    if (!name.starts_with(".nv_debug_ptx_txt") || lines.empty() || lines.size() > room) return;
    room -= lines.size();
    std::ranges::replace(texts.emplace_back(lines), '\0', '\n');
  });
  return texts;
}

std::map<std::string, int> registers_in_cubin(std::string_view cubin) {
  struct Attribute {
    std::uint8_t format, kind;
    std::uint16_t bytes;  // Of what follows, in the one format that has more.
  };
  struct Count {
    std::uint32_t symbol, registers;
  };
  constexpr std::uint8_t kSizedFormat = 4;
  constexpr std::uint8_t kRegisterCount = 0x2F;
  constexpr std::uint32_t kMostRegisters = 255;
  const ElfView file(cubin);
  std::string_view attributes;
  file.for_each_section([&](std::string_view name, const Elf64_Shdr& section) {
    if (name == ".nv.info") attributes = file.contents(section);
  });
  std::map<std::size_t, int> by_symbol;
  for (std::size_t at = 0; at < attributes.size();) {
    const auto attribute = ElfView::read<Attribute>(attributes, at);
    at += sizeof attribute;
    if (attribute.format != kSizedFormat) continue;
    const auto count = ElfView::read<Count>(attributes, at);
    if (attribute.kind == kRegisterCount && count.registers <= kMostRegisters) {
      by_symbol[count.symbol] = static_cast<int>(count.registers);
    }
    at += attribute.bytes;
  }
  std::map<std::string, int> by_kernel;
  file.for_each_function(SHT_SYMTAB, [&](std::size_t index, std::string_view name, const auto&) {
    if (const auto found = by_symbol.find(index); found != by_symbol.end()) {
      by_kernel.emplace(name, found->second);
    }
  });
  return by_kernel;
}

}  // namespace warpsmith::cudart
