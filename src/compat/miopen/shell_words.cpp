#include "compat/miopen/shell_words.hpp"

#include <algorithm>

namespace warpsmith::miopen {
namespace {

// Not by searches of a set, since these see each byte of a log several times.
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text[0])) text.remove_prefix(1);
}

bool ends_command(std::string_view text) {
  return text.empty() || is_one_of(text[0], "#|&;<>`") || text.starts_with("2>") ||
         text.starts_with("1>");
}

// Whether `before` ends, and `after` starts, with an item of a list that is one word in `quote`s.
// Neither has the quote that faces the other.
bool are_listed_words(std::string_view before, std::string_view after, char quote) {
  const auto is_edge = [&](char c) { return c == quote || is_blank(c); };
  const auto opening = std::find_if(before.rbegin(), before.rend(), is_edge);
  const auto* closing = std::ranges::find_if(after, is_edge);
  return opening != before.rend() && *opening == quote && closing != after.end() &&
         *closing == quote && !std::string_view(closing + 1, after.end()).starts_with(':');
}

}  // namespace

bool is_flag(std::string_view word) {
  return (word.size() > 1 && word[0] == '-') || word.starts_with("\u2013") ||
         word.starts_with("\u2014") || word.starts_with("\u2212");
}

bool is_number(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) { return c >= '0' && c <= '9'; });
}

std::string_view take_raw_word(std::string_view& text) {
  skip_blanks(text);
  const std::string_view word(text.begin(), std::ranges::find_if(text, is_blank));
  text.remove_prefix(word.size());
  return word;
}

std::string_view without_quotes(std::string_view word) {
  while (!word.empty() && is_quote(word.back())) word.remove_suffix(1);
  return {std::find_if(word.rbegin(), word.rend(), is_quote).base(), word.end()};
}

std::vector<std::string> take_words(std::string_view& text) {
  std::vector<std::string> words;
  for (skip_blanks(text); !ends_command(text); skip_blanks(text)) {
    std::string& word = words.emplace_back();
    while (!text.empty() && !is_blank(text[0])) {
      const char c = text[0];
      const bool may_open = word.empty() || word.back() == '=' || word == "-";
      const std::size_t close = may_open && (c == '"' || c == '\'') ? text.find(c, 1) : text.npos;
      if (close != text.npos) {
        word += text.substr(1, close - 1);
        text.remove_prefix(close + 1);
      } else if (is_quote(c) || c == ';' || c == '|' || c == '>') {
        if (word.empty()) words.pop_back();
        return words;
      } else {
        if (c == '\\' && text.size() > 1) text.remove_prefix(1);
        word += text[0];
        text.remove_prefix(1);
      }
    }
  }
  return words;
}

bool continues_word_list(std::string_view line, std::string_view next) {
  if (next.empty() || !is_one_of(next[0], "\"'") || !line.ends_with(std::string{next[0], ','})) {
    return false;
  }
  return are_listed_words(line.substr(0, line.size() - 2), next.substr(1), next[0]);
}

std::string without_literals(std::string_view line) {
  std::string plain;
  char open = '\0';
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (is_one_of(c, "\"'") && next == ',') {
      const std::size_t item = line.find_first_not_of(' ', i + 2);
      if (item != line.npos && line[item] == c &&
          are_listed_words(line.substr(0, i), line.substr(item + 1), c)) {
        plain += ' ';
        i = item;
        continue;
      }
    }
    if (open != '\0' && c == '\\' && is_one_of(next, "nrt\\\"")) {
      plain += next == 'n' || next == 'r' ? " ; " : next == 't' ? " " : next == '"' ? "\"" : "\\\\";
      ++i;
      continue;
    }
    if (is_one_of(c, "\"'") && (open == '\0' || open == c)) open = open == c ? '\0' : c;
    plain += c;
  }
  return plain;
}

}  // namespace warpsmith::miopen
