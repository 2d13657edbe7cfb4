// From an address to its source lines, by DWARF.
#include <dwarf.h>

#include <algorithm>

#include "sim/amdgpu/load/code_object.hpp"
#include "sim/amdgpu/load/elfutils.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  elfutils().dwarf_formudata(elfutils().dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

// Adds the places from which the code at `address` was inlined, the outermost first. Returns
// whether a child of `parent` holds it.
bool add_calls(Dwarf_Die& parent, Dwarf_Files* files, u64 address, int depth,
               std::vector<SourceLine>& calls) {
  constexpr int kDeepest = 256;
  const Elfutils& api = elfutils();
  Dwarf_Die entry;
  if (depth > kDeepest || api.dwarf_child(&parent, &entry) != 0) return false;
  do {
    const int tag = api.dwarf_tag(&entry);
    if (tag == DW_TAG_namespace && add_calls(entry, files, address, depth + 1, calls)) return true;
    if (api.dwarf_haspc(&entry, address) != 1) continue;
    if (tag == DW_TAG_inlined_subroutine) {
      const char* file =
          api.dwarf_filesrc(files, number_of(entry, DW_AT_call_file), nullptr, nullptr);
      const auto line = static_cast<int>(number_of(entry, DW_AT_call_line));
      if (file != nullptr && line != 0) calls.push_back({file, line});
    }
    add_calls(entry, files, address, depth + 1, calls);
    return true;
  } while (api.dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

}  // namespace

std::vector<SourceLine> CodeObject::source_of(u64 address) const {
  const Elfutils& api = elfutils();
  if (!dwarf_) dwarf_.reset(api.dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  std::vector<SourceLine> lines;
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr; dwarf_ && api.dwarf_get_units(dwarf_.get(), at, &at, nullptr,
                                                             nullptr, &unit, nullptr) == 0;) {
    Dwarf_Files* files = nullptr;
    if (api.dwarf_haspc(&unit, address) != 1 || api.dwarf_getsrcfiles(&unit, &files, nullptr) != 0)
      continue;
    add_calls(unit, files, address, 0, lines);
    // An instruction that serves several lines has none. Without a call to name, one just before it
    // is the best guide.
    constexpr u64 kFarthest = 256;
    for (u64 back = 0; back <= (lines.empty() ? std::min(kFarthest, address) : 0); back += 4) {
      Dwarf_Line* row = api.dwarf_getsrc_die(&unit, address - back);
      int line = 0;
      if (row == nullptr || api.dwarf_lineno(row, &line) != 0 || line == 0) continue;
      if (const char* file = api.dwarf_linesrc(row, nullptr, nullptr))
        lines.push_back({file, line});
    }
    break;
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace warpsmith::sim::amdgpu
