#include "sim/core/report.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/error.hpp"

namespace warpsmith::sim {
namespace {

bool same_line(const Site& a, const Site& b) {
  const auto same = [](const SourceLine& x, const SourceLine& y) {
    return x.line == y.line && x.file == y.file;
  };
  return a.kernel == b.kernel && std::ranges::equal(a.source, b.source, same) &&
         (!a.source.empty() || (a.ptx_line == b.ptx_line && a.code_address == b.code_address));
}

bool is_repeat(const Report& a, const Report& b) {
  // A race is the same one whichever side came first.
  if (a.defect != b.defect || !std::ranges::is_permutation(a.sites, b.sites, same_line))
    return false;
  // With no line to go by, only the very same words are a repeat.
  const auto origin = [](const Report& report) {
    return report.buffer ? report.buffer->origin : "";
  };
  return std::ranges::any_of(a.sites, &Site::is_instruction) ||
         (a.message == b.message && origin(a) == origin(b));
}

std::string text_of(Dim3 place) { return fmt::format("({},{},{})", place.x, place.y, place.z); }

std::string text_of(const Site& site) {
  std::string text = site.action.empty() ? "" : fmt::format("  {}\n", site.action);
  for (std::size_t i = 0; i < site.source.size(); ++i) {
    const SourceLine& line = site.source[i];
    text += fmt::format("    {} {}{}{}{}\n", i == 0 ? "at" : "from", line.file,
                        line.line > 0 ? fmt::format(":{}", line.line) : "",
                        line.function.empty() ? "" : " in ", line.function);
  }
  if (site.is_instruction()) {
    const std::string place = site.ptx_line != 0 ? fmt::format("PTX line {}", site.ptx_line)
                                                 : fmt::format("address {:#x}", site.code_address);
    text +=
        fmt::format("    {}{}: {}\n", site.source.empty() ? "at " : "", place, site.instruction);
    text += !site.has_thread ? ""
                             : fmt::format("    by thread {} of block {}\n", text_of(site.thread),
                                           text_of(site.block));
  }
  if (!site.kernel.empty()) text += fmt::format("    in {}, launch {}\n", site.kernel, site.launch);
  return text;
}

}  // namespace

std::string_view name_of(Defect defect) {
  constexpr std::string_view kNames[] = {
      "out-of-bounds", "misaligned",    "use-after-free",      "bad-free",
      "bad-copy",      "deadlock",      "illegal-instruction", "trap",
      "assertion",     "missing-wait",  "wait-states",         "bad-call",
      "host-access",   "uninitialized", "shared-race",         "global-race",
      "async-hazard",  "stream-race",   "divergent-barrier",   "undefined-value",
      "leak"};
  return kNames[static_cast<int>(defect)];
}

bool merge_report(std::vector<Report>& reports, Report report) {
  for (Report& earlier : reports) {
    if (!is_repeat(earlier, report)) continue;
    earlier.count += report.count;
    return false;
  }
  reports.push_back(std::move(report));
  return true;
}

std::string to_text(const Report& report) {
  std::string text = fmt::format("{}: {}: {}", report.is_warning() ? "warning" : "error",
                                 name_of(report.defect), report.message);
  text += report.count > 1 ? fmt::format(" ({} times)\n", report.count) : "\n";
  for (const Site& site : report.sites) text += text_of(site);
  if (const auto& buffer = report.buffer) {
    text += fmt::format("  {}: {} bytes of {} memory at {:#x}", buffer->label, buffer->bytes,
                        buffer->space, buffer->address);
    if (!buffer->origin.empty()) text += fmt::format(", allocated at {}", buffer->origin);
    if (!report.is_warning()) text += fmt::format("; the access is at byte {}", buffer->offset);
    text += '\n';
  }
  return text;
}

std::string to_text(std::span<const Report> reports) {
  std::string text;
  for (const Report& report : reports) text += to_text(report);
  return text;
}

std::string demangle(std::string_view name) {
  std::string mangled(name);
  constexpr std::size_t kLongest = 1 << 14;  // The demangler recurses.
  if (!name.starts_with("_Z") || name.size() > kLongest) return mangled;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : mangled;
}

}  // namespace warpsmith::sim
