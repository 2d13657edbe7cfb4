// Finds the runtime's entry points in an x86-64 file that has no symbols. Each one loads the
// address of its own name, for the sake of profilers. Those that register kernels do not, so this
// serves only a file that has none.
#pragma once

#include "compat/runtime/loader/elf_view.hpp"

namespace warpsmith::loader {

// visit(name, start, size), for each function that refers to one string which begins with "cuda".
template <class Visit>
void for_each_self_named_function(const runtime::ElfView& file, const Visit& visit) {
  using runtime::ElfView;
  Elf64_Shdr code{};
  Elf64_Shdr strings{};
  Elf64_Shdr index{};
  file.for_each_section([&](std::string_view name, const Elf64_Shdr& section) {
    if (name == ".text") code = section;
    if (name == ".rodata") strings = section;
    if (name == ".eh_frame_hdr") index = section;
  });
  // The unwinder's index lists where functions start, in order, as offsets from itself.
  constexpr std::size_t kHeaderBytes = 12;
  constexpr std::size_t kEntryBytes = 8;
  const std::string_view table = file.contents(index);
  if (!table.starts_with("\x01\x1B\x03\x3B")) return;
  const auto start_at = [&](std::size_t entry) {
    return index.sh_addr + ElfView::read<std::int32_t>(table, entry);
  };
  const std::string_view bytes = file.contents(code);
  constexpr std::size_t kLeaBytes = 7;  // lea disp32(%rip), %r64
  for (std::size_t entry = kHeaderBytes; entry + 2 * kEntryBytes <= table.size();
       entry += kEntryBytes) {
    const std::uint64_t begin = start_at(entry) - code.sh_addr;
    const std::uint64_t end = start_at(entry + kEntryBytes) - code.sh_addr;
    if (begin >= end || end > bytes.size()) continue;
    std::string_view own;
    bool is_one = true;
    for (std::uint64_t at = begin; at + kLeaBytes <= end; ++at) {
      if ((ElfView::read<std::uint32_t>(bytes, at) & 0xC7FFFB) != 0x058D48) continue;
      const std::uint64_t target =
          code.sh_addr + at + kLeaBytes + ElfView::read<std::int32_t>(bytes, at + 3);
      const std::string_view name =
          ElfView::string_at(file.contents(strings), target - strings.sh_addr);
      if (!name.starts_with("cuda")) continue;
      is_one &= own.empty() || own == name;
      own = name;
    }
    if (is_one && !own.empty()) visit(own, code.sh_addr + begin, end - begin);
  }
}

}  // namespace warpsmith::loader
