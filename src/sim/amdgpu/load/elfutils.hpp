// libelf and libdw, opened when AMD code is first loaded, so that nothing else needs them
// installed.
#pragma once

#include <elfutils/libdw.h>
#include <gelf.h>

namespace warpsmith::sim::amdgpu {

// clang-format off
#define WARPSMITH_ELFUTILS(X) \
  X(elf_version) X(elf_memory) X(elf_end) X(elf_errmsg) X(elf_getphdrnum) X(elf_nextscn) \
  X(elf_getscn) X(elf_getdata) X(elf_strptr) X(gelf_getehdr) X(gelf_getphdr) X(gelf_getshdr) \
  X(gelf_getsym) X(gelf_getrela) X(gelf_getnote) X(dwarf_begin_elf) X(dwarf_end) \
  X(dwarf_get_units) X(dwarf_haspc) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_attr) \
  X(dwarf_formudata) X(dwarf_getsrcfiles) X(dwarf_filesrc) X(dwarf_getsrc_die) X(dwarf_lineno) \
  X(dwarf_linesrc)
// clang-format on

struct Elfutils {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define WARPSMITH_DECLARE(name) decltype(&::name) name;
  WARPSMITH_ELFUTILS(WARPSMITH_DECLARE)
#undef WARPSMITH_DECLARE
};

// Throws kUnavailable.
const Elfutils& elfutils();

}  // namespace warpsmith::sim::amdgpu
