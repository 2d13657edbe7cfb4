#include "core/printable.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/json.hpp"

namespace warpsmith {
namespace {

std::string spell_controls(std::string_view raw, bool keeps_lines) {
  if (std::ranges::all_of(raw, [](char c) { return c >= ' ' && c <= '~'; }))
    return std::string(raw);
  const std::string text = valid_utf8(raw);
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F, which some terminals obey too.
    if (byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if ((byte < ' ' || byte == 0x7f) && (byte != '\n' || !keeps_lines)) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

}  // namespace

std::string printable(std::string_view text) { return spell_controls(text, true); }

std::string printable_line(std::string_view text) { return spell_controls(text, false); }

}  // namespace warpsmith
