#include "sim/amdgpu/load/code_object.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "sim/amdgpu/load/elfutils.hpp"
#include "sim/core/simd.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

constexpr u32 kMetadataNote = 32;
enum RelocationType : u32 { kAbsolute64 = 3, kRelative64 = 13 };

template <class T>
T* found(T* result) {
  if (result == nullptr) throw bad_input("its ELF file is damaged: {}", elfutils().elf_errmsg(-1));
  return result;
}

GElf_Shdr header_of(Elf_Scn* section) {
  GElf_Shdr header;
  return *found(elfutils().gelf_getshdr(section, &header));
}

bool fits(u64 start, u64 bytes, u64 limit) { return bytes <= limit && start <= limit - bytes; }

}  // namespace

CodeObject::CodeObject(std::string bytes)
    : bytes_(std::move(bytes)),
      elf_(nullptr, elfutils().elf_end),
      dwarf_(nullptr, elfutils().dwarf_end) {
  if (bytes_.size() > kMaxCodeObjectBytes) {
    throw bad_input("its code object has {} bytes; at most {} are allowed", bytes_.size(),
                    kMaxCodeObjectBytes);
  }
  const std::string name = target_of_code_object(bytes_);
  const std::optional<Target> known = find_target(name);
  if (!known) throw bad_input("its code is for {}; gfx908, gfx90a and gfx942 are simulated", name);
  target = *known;
  elf_.reset(found(elfutils().elf_memory(bytes_.data(), bytes_.size())));
  read_header();
  read_sections();
  std::ranges::stable_sort(symbols, {}, &Symbol::address);
}

void CodeObject::read_header() {
  const Elfutils& api = elfutils();
  GElf_Ehdr header;
  found(api.gelf_getehdr(elf_.get(), &header));
  if (header.e_type != ET_DYN) throw bad_input("its code object has not been linked");
  if (const int version = header.e_ident[EI_ABIVERSION] + 2; version < 3 || version > 6) {
    throw bad_input("its code object is of version {}; it must be from 3 to 6", version);
  }
  std::size_t count = 0;
  api.elf_getphdrnum(elf_.get(), &count);
  for (std::size_t i = 0; i < count; ++i) {
    GElf_Phdr segment;
    found(api.gelf_getphdr(elf_.get(), static_cast<int>(i), &segment));
    if (segment.p_type != PT_LOAD) continue;
    if (!fits(segment.p_offset, segment.p_filesz, bytes_.size()) ||
        segment.p_filesz > segment.p_memsz ||
        !fits(segment.p_vaddr, segment.p_memsz, kMaxCodeObjectBytes)) {
      throw bad_input("its segment {} lies outside the file, or past {} bytes", i,
                      kMaxCodeObjectBytes);
    }
    segments_.push_back(
        {segment.p_vaddr, std::string_view(bytes_).substr(segment.p_offset, segment.p_filesz)});
    image_bytes = std::max<u64>(image_bytes, segment.p_vaddr + segment.p_memsz);
  }
}

void CodeObject::read_sections() {
  const Elfutils& api = elfutils();
  Elf* elf = elf_.get();
  const auto symbol_in = [&](Elf_Scn* table, u64 index) {
    GElf_Sym symbol;
    return *found(
        api.gelf_getsym(found(api.elf_getdata(table, nullptr)), static_cast<int>(index), &symbol));
  };
  const auto require_inside = [&](u64 address, u64 bytes, std::string_view what) {
    if (!fits(address, bytes, image_bytes))
      throw bad_input("{} at {:#x} lies outside its segments", what, address);
  };
  for (Elf_Scn* section = nullptr; (section = api.elf_nextscn(elf, section)) != nullptr;) {
    const GElf_Shdr header = header_of(section);
    if ((header.sh_flags & SHF_ALLOC) != 0) {
      require_inside(header.sh_addr, header.sh_size, "a section");
      sections.push_back({header.sh_addr, header.sh_size, (header.sh_flags & SHF_EXECINSTR) != 0,
                          header.sh_type == SHT_NOBITS});
    }
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
      has_all_symbols |= header.sh_type == SHT_SYMTAB;
      for (u64 i = 0; i < header.sh_size / sizeof(Elf64_Sym); ++i) {
        const GElf_Sym symbol = symbol_in(section, i);
        const int type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_OBJECT) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= SHN_LORESERVE)
          continue;
        require_inside(symbol.st_value, symbol.st_size, "a symbol");
        symbols.push_back({found(api.elf_strptr(elf, header.sh_link, symbol.st_name)),
                           symbol.st_value, symbol.st_size, type == STT_FUNC});
      }
    } else if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) != 0) {
      for (u64 i = 0; i < header.sh_size / sizeof(Elf64_Rela); ++i) {
        GElf_Rela entry;
        found(api.gelf_getrela(found(api.elf_getdata(section, nullptr)), static_cast<int>(i),
                               &entry));
        require_inside(entry.r_offset, sizeof(u64), "a relocation");
        u64 value = entry.r_addend;
        if (const u64 type = GELF_R_TYPE(entry.r_info); type == kAbsolute64) {
          Elf_Scn* table = found(api.elf_getscn(elf, header.sh_link));
          const GElf_Sym symbol = symbol_in(table, GELF_R_SYM(entry.r_info));
          if (symbol.st_shndx == SHN_UNDEF) {
            throw bad_input(
                "it uses {}, which it does not define",
                demangle(found(api.elf_strptr(elf, header_of(table).sh_link, symbol.st_name))));
          }
          value += symbol.st_value;
        } else if (type != kRelative64) {
          throw bad_input("it has a relocation of type {}, which is not supported", type);
        }
        relocations_.push_back({entry.r_offset, value});
      }
    } else if (header.sh_type == SHT_NOTE) {
      Elf_Data* data = found(api.elf_getdata(section, nullptr));
      GElf_Nhdr note;
      std::size_t name = 0;
      std::size_t content = 0;
      for (std::size_t at = 0; (at = api.gelf_getnote(data, at, &note, &name, &content)) != 0;) {
        if (note.n_type == kMetadataNote)
          read_metadata({static_cast<const char*>(data->d_buf) + content, note.n_descsz});
      }
    }
  }
}

void CodeObject::load(std::byte* image) const {
  for (const auto& [address, bytes] : segments_)
    std::memcpy(image + address, bytes.data(), bytes.size());
  for (const auto& [address, value] : relocations_) {
    const u64 pointer = reinterpret_cast<u64>(image) + value;
    std::memcpy(image + address, &pointer, sizeof pointer);
  }
}

std::string target_of_code_object(std::string_view header) {
  const auto elf =
      header.size() >= sizeof(Elf64_Ehdr) ? read_as<Elf64_Ehdr>(header.data()) : Elf64_Ehdr();
  if (!header.starts_with(ELFMAG) || elf.e_machine != EM_AMDGPU ||
      elf.e_ident[EI_CLASS] != ELFCLASS64) {
    throw bad_input("it is not a code object for an AMD GPU");
  }
  const auto* known = std::ranges::find(kTargets, elf.e_flags & 0xFF, &TargetInfo::elf_machine);
  return known != kTargets.end() ? std::string(known->name)
                                 : fmt::format("AMD's GPU number {:#x}", elf.e_flags & 0xFF);
}

std::string_view code_object_at(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  const auto header = read_as<Elf64_Ehdr>(start);
  u64 end = header.e_shoff + u64{header.e_shnum} * sizeof(Elf64_Shdr);
  for (int i = 0; i < header.e_shnum && end <= kMaxCodeObjectBytes; ++i) {
    const auto section = read_as<Elf64_Shdr>(bytes + header.e_shoff + i * sizeof(Elf64_Shdr));
    if (section.sh_type != SHT_NOBITS)
      end = std::max<u64>(end, section.sh_offset + section.sh_size);
  }
  if (end > kMaxCodeObjectBytes)
    throw bad_input("its code object claims {} bytes; at most {} are allowed", end,
                    kMaxCodeObjectBytes);
  return {bytes, end};
}

}  // namespace warpsmith::sim::amdgpu
