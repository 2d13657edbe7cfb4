#include "sim/ptx/exec/code.hpp"

#include "core/text.hpp"
#include "sim/core/report.hpp"
#include "sim/ptx/syntax/unit.hpp"

namespace warpsmith::sim::ptx {

void Code::locate(u32 statement, Site& site) const {
  const ast::Statement& parsed = syntax->statements[statement];
  site.ptx_line = parsed.line;
  site.instruction = join(split_words(parsed.text.substr(0, 120)), " ");
  for (int at = parsed.location; at >= 0; at = syntax->locations[at].inlined_at) {
    const ast::Location& location = syntax->locations[at];
    const auto file = unit->files.find(location.file);
    if (file != unit->files.end() && location.line != 0) {
      site.source.push_back({std::string(file->second), location.line});
    }
  }
}

std::string_view Code::wait_for(u32 statement) const {
  const std::string_view opcode = syntax->statements[statement].opcode;
  if (opcode.starts_with("wgmma")) return "wgmma.wait_group";
  if (opcode.find("bulk_group") != std::string_view::npos) return "cp.async.bulk.wait_group";
  return opcode.find("mbarrier") != std::string_view::npos ? "a wait on its mbarrier"
                                                           : "cp.async.wait_group";
}

}  // namespace warpsmith::sim::ptx
