#include "compat/miopen/command_list.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "compat/miopen/shell_words.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace warpsmith::miopen {
namespace {

using IsOperation = bool (*)(std::string_view);
using Words = std::vector<std::string>;
using Lead = ListedCommand::Lead;

bool names_driver(std::string_view word) {
  const std::string name = to_lower(without_quotes(word));
  return name.ends_with("miopendriver") || name.ends_with("miopendriver.exe");
}

Lead lead_of(std::string_view previous) {
  if (previous.empty() || previous == "--" || previous.ends_with(';') ||
      previous.starts_with('$') || previous.starts_with("\"$") || previous.ends_with("warpsmith") ||
      names_driver(previous)) {
    return Lead::kOurs;
  }
  return is_flag(previous) ? Lead::kFlag : Lead::kOtherWord;
}

struct Start {
  std::string_view text;  // From the operation on.
  Lead lead;
};

// Of the first command. After the driver's name any word that a flag follows counts as an
// operation, so that one we lack is reported rather than passed over.
std::optional<Start> find_start(std::string_view text, IsOperation is_operation) {
  const char* const end = text.data() + text.size();
  std::string_view previous;
  std::string_view word = take_raw_word(text);
  while (!word.empty() && word[0] != '#') {
    const std::string_view next = take_raw_word(text);
    const std::string_view name = without_quotes(word);
    const bool has_flags = is_flag(without_quotes(next)) || next == "\\";
    if (!name.empty() && !is_flag(name) && previous != "-m" && previous != "--mode") {
      const bool after_driver = names_driver(previous);
      if ((has_flags && after_driver) ||
          ((has_flags || after_driver) && is_operation(to_lower(name)))) {
        return Start{{name.data(), end}, lead_of(previous)};
      }
    }
    previous = word;
    word = next;
  }
  return std::nullopt;
}

// An operation with a type that does not exist, or with one slip of the fingers.
bool resembles_operation(const std::string& word, IsOperation is_operation) {
  constexpr std::size_t kLongest = 24;
  if (word.size() > kLongest ||
      !std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0; })) {
    return false;
  }
  for (std::size_t i = 0; i <= word.size(); ++i) {
    const auto is_with = [&](std::size_t removed, std::string_view added) {
      return is_operation(std::string(word).replace(i, removed, added));
    };
    if (is_with(word.size(), "") || is_with(1, "")) return true;
    if (i + 1 < word.size() && is_with(2, std::string{word[i + 1], word[i]})) return true;
    for (char c = 'a'; c <= 'z'; ++c) {
      if (is_with(0, {&c, 1}) || is_with(1, {&c, 1})) return true;
    }
  }
  return false;
}

// The flags, each with its value, in which a line ends.
struct FlagRow {
  explicit FlagRow(std::string_view line) {
    for (auto word = take_raw_word(line); !word.empty() && word[0] != '#';) {
      const std::string_view next = take_raw_word(line);
      ++words;
      if (!is_spelt_as_flag(word)) {
        words_before = words;
        flags.clear();
        numbered_letters = 0;
        word = next;
        continue;
      }
      flags.push_back(word.substr(0, word.find('=')));
      numbered_letters += word.size() == 2 && is_number(next) ? 1 : 0;
      const bool has_value = word == flags.back() && !is_spelt_as_flag(next);
      word = has_value ? take_raw_word(line) : next;
    }
  }

  // "-n" or "--name", and not "-1", "-bash:" or "----".
  static bool is_spelt_as_flag(std::string_view word) {
    if (word.size() == 2) return word[0] == '-' && word[1] != '-' && !is_number(word.substr(1));
    return word.size() > 2 && word.starts_with("--") &&
           std::isalpha(static_cast<unsigned char>(word[2])) != 0;
  }

  std::vector<std::string_view> flags;
  int numbered_letters = 0;  // Flags such as "-n 8".
  std::size_t words = 0;
  std::size_t words_before = 0;
};

// What is wrong with a line that has no command, if it was meant as one.
std::string complaint_about(std::string_view line, IsOperation is_operation) {
  if (line.find('-') == line.npos) return {};
  const FlagRow row(line);
  std::string_view rest = line;
  const std::string first = to_lower(take_raw_word(rest));
  const bool has_number = row.numbered_letters > 0 || line.find("--shape") != line.npos;
  if (row.words_before == 1 && has_number && resembles_operation(first, is_operation)) {
    return fmt::format("'{}' is no operation; `warpsmith --help` lists them", first);
  }
  // A lost continuation, or an operation past recognition.
  if (row.numbered_letters < (row.words_before == 0 ? 1 : 3)) return {};
  return fmt::format("'{}' has flags but no operation, such as conv, before them", excerpt(line));
}

std::string_view peek(LineReader reader) { return reader.next() ? reader.line() : ""; }

// The marks of sh, PowerShell and cmd.
bool is_continued(std::string_view line) {
  return line.ends_with('\\') || line.ends_with(" `") || line.ends_with(" ^");
}

// Past the limit a line only has to be known to be too long.
void append_bounded(std::string& line, std::string_view more) {
  if (line.size() <= kMaxCommandBytes) line.append(" ").append(more.substr(0, kMaxCommandBytes));
}

class Finder {
 public:
  Finder(std::string_view text, IsOperation is_operation,
         const std::function<void(ListedCommand)>& visit)
      : reader_(text), is_operation_(is_operation), visit_(visit) {}

  void run() {
    while (reader_.next()) {
      number_ = reader_.number();
      std::string line = take_unquoted_line();
      if (!find_start(line, is_operation_)) {
        if (auto complaint = complaint_about(line, is_operation_); !complaint.empty()) {
          complain(std::move(complaint));
        }
        continue;
      }
      while (is_continued(line)) {
        line.pop_back();
        if (reader_.next()) line.append(" ").append(reader_.line());
      }
      if (line.size() > kMaxCommandBytes) {
        complain(fmt::format("the command is longer than {} bytes", kMaxCommandBytes));
      } else {
        find_in(line);
      }
    }
  }

 private:
  void complain(std::string complaint) const {
    visit_({.line = number_, .complaint = std::move(complaint)});
  }

  std::string take_unquoted_line() {
    std::string line(reader_.line());
    if (line.find('"') == line.npos && line.find('\'') == line.npos) return line;
    while (continues_word_list(reader_.line(), peek(reader_)) && reader_.next()) {
      append_bounded(line, reader_.line());
    }
    return without_literals(line);
  }

  void find_in(const std::string& line) {
    const bool logged = line.find("MIOpen(") != line.npos && line.find("[LogCmd") != line.npos;
    for (auto start = find_start(line, is_operation_); start;
         start = find_start(start->text, is_operation_)) {
      const std::size_t length = start->text.size();
      Words words = take_words(start->text);
      if (start->text.size() == length) break;
      if (words.empty()) continue;
      words[0] = to_lower(words[0]);
      if (start->text.empty() && !take_wrapped_lines(words, logged)) {
        return complain("the command seems to be cut within a word, and to go on in the next line");
      }
      visit_({.line = number_,
              .words = std::move(words),
              .logged_by_miopen = logged,
              .lead = start->lead});
    }
  }

  // A console or a mail program breaks a long line and leaves no mark. Returns false if the break
  // may be within a word, since the first part alone would be another problem.
  bool take_wrapped_lines(Words& words, bool logged) {
    while (words.size() < kMaxCommandBytes) {
      std::string_view next = peek(reader_);
      if (next.empty() || next[0] == '#' || next.size() > kMaxCommandBytes) break;
      // A long flag may be a switch, though none of MIOpen's is.
      const bool lacks_value =
          FlagRow::is_spelt_as_flag(words.back()) && (logged || words.back().size() == 2);
      const bool gives_mode = words.back() == "-m" && next.starts_with("conv ");
      if (!gives_mode && find_start(next, is_operation_)) break;
      const FlagRow row(next);
      const auto is_repeat = [&](std::string_view flag) {
        return std::ranges::count(words, flag) > 0;
      };
      if (row.words_before > 1 || std::ranges::any_of(row.flags, is_repeat)) break;
      if (row.words_before == 1 && !lacks_value) {
        const bool is_fragment = logged && row.flags.size() > 1;
        if (row.flags.empty() || !(is_fragment || is_number(next.substr(0, 1)))) break;
        reader_.next();
        return false;
      }
      reader_.next();
      std::ranges::move(take_words(next), std::back_inserter(words));
    }
    return true;
  }

  LineReader reader_;
  IsOperation is_operation_;
  const std::function<void(ListedCommand)>& visit_;
  std::int64_t number_ = 0;  // The first line of the command in hand.
};

}  // namespace

void find_commands(std::string_view text, IsOperation is_operation,
                   const std::function<void(ListedCommand)>& visit) {
  Finder(text, is_operation, visit).run();
}

}  // namespace warpsmith::miopen
