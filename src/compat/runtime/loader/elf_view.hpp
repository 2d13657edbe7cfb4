// The sections and symbols of a 64-bit ELF file in memory, which may be damaged. It needs nothing
// of libstdc++ at run time, so the audit library can use it.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace warpsmith::runtime {

class ElfView {
 public:
  static bool is_elf(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

  explicit ElfView(std::string_view bytes) : bytes_(bytes) {
    if (is_elf(bytes)) header_ = read<Elf64_Ehdr>(bytes, 0);
    if (header_.e_ident[EI_CLASS] != ELFCLASS64) header_ = {};
  }

  // A file that a program hands over with no size, for as long as its headers say that it is.
  static std::string_view file_at(const void* start) {
    const ElfView unbounded({static_cast<const char*>(start), std::size_t{1} << 32});
    const Elf64_Ehdr& header = unbounded.header_;
    std::uint64_t end = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                 header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    unbounded.for_each_section([&](std::string_view /*name*/, const Elf64_Shdr& section) {
      if (section.sh_type == SHT_PROGBITS) end = std::max(end, section.sh_offset + section.sh_size);
    });
    return unbounded.range(0, end);
  }

  // Zeros if it is not all there.
  template <class T>
  static T read(std::string_view bytes, std::uint64_t offset) {
    T value{};
    if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
      std::memcpy(&value, bytes.data() + offset, sizeof value);
    }
    return value;
  }

  static std::string_view string_at(std::string_view table, std::uint64_t offset) {
    if (offset >= table.size()) return {};
    return {table.data() + offset, strnlen(table.data() + offset, table.size() - offset)};
  }

  // Empty if it is not all in the file.
  std::string_view contents(const Elf64_Shdr& section) const {
    return range(section.sh_offset, section.sh_size);
  }

  // visit(name, section)
  template <class Visit>
  void for_each_section(const Visit& visit) const {
    const std::string_view names = contents(section_at(header_.e_shstrndx));
    for (unsigned i = 0; i < header_.e_shnum; ++i) {
      const Elf64_Shdr section = section_at(i);
      visit(string_at(names, section.sh_name), section);
    }
  }

  // visit(index, name, symbol), for the functions that the table of this type defines.
  template <class Visit>
  void for_each_function(std::uint32_t table_type, const Visit& visit) const {
    for_each_section([&](std::string_view /*name*/, const Elf64_Shdr& section) {
      if (section.sh_type != table_type) return;
      const std::string_view table = contents(section);
      const std::string_view names = contents(section_at(section.sh_link));
      for (std::size_t i = 0; i < table.size() / sizeof(Elf64_Sym); ++i) {
        const auto symbol = read<Elf64_Sym>(table, i * sizeof(Elf64_Sym));
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF) {
          visit(i, string_at(names, symbol.st_name), symbol);
        }
      }
    });
  }

 private:
  std::string_view range(std::uint64_t offset, std::uint64_t size) const {
    if (offset > bytes_.size() || size > bytes_.size() - offset) return {};
    return {bytes_.data() + offset, size};
  }
  Elf64_Shdr section_at(std::uint64_t index) const {
    if (index >= header_.e_shnum) return {};
    return read<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  std::string_view bytes_;
  Elf64_Ehdr header_{};
};

}  // namespace warpsmith::runtime
