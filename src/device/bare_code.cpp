#include "device/bare_code.hpp"

#include <algorithm>
#include <cctype>

namespace warpsmith {
namespace {

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Whether two tokens that end and start so might read as others if they touched.
bool needs_space(char before, char after) {
  constexpr std::string_view kLone = "()[]{},;\n";
  const auto is_lone = [&](char c) { return kLone.find(c) != std::string_view::npos; };
  return !is_lone(before) && !is_lone(after) && is_word(before) == is_word(after);
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  return std::min(text.find(end, from), text.size() - end.size()) + end.size();
}

// The length of the white space, line continuation or comment that `text` starts with.
std::size_t blank_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (text.starts_with("\\\n")) return 2;
  return std::isspace(static_cast<unsigned char>(text[0])) != 0 ? 1 : 0;
}

// The length of a word, a number, a literal or one mark.
std::size_t token_length(std::string_view text) {
  std::size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  while (is_word(text[0]) && end < text.size() &&
         (is_word(text[end]) || (is_number && text[end] == '\''))) {
    ++end;
  }
  return end;
}

}  // namespace

std::string bare_code(std::string_view source) {
  std::string code = "\n";
  int place_in_directive = -1;  // Of the next token, from the '#'; -1 outside one.
  bool is_spaced = false;
  while (!source.empty()) {
    if (source[0] == '\n' && place_in_directive >= 0) {
      code += '\n';
      place_in_directive = -1;
    }
    if (const std::size_t blank = blank_length(source)) {
      source.remove_prefix(blank);
      is_spaced = true;
      continue;
    }
    const std::string_view token = source.substr(0, token_length(source));
    source.remove_prefix(token.size());
    if (token == "#" && place_in_directive < 0) place_in_directive = 0;
    const bool is_path = place_in_directive == 2 && code.ends_with("#include");
    const bool is_guard = token.starts_with("WARPSMITH_") && token.ends_with("_H");
    // A space after its name is what tells a plain macro from one with parameters.
    if (is_spaced && (place_in_directive == 3 || needs_space(code.back(), token[0]))) code += ' ';
    if (!is_path && !is_guard) code += token;
    if (place_in_directive >= 0) ++place_in_directive;
    is_spaced = false;
  }
  return code;
}

}  // namespace warpsmith
