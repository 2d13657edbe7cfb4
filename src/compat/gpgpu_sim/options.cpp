#include "compat/gpgpu_sim/options.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"

namespace warpsmith::gpgpu_sim {
namespace {

constexpr int kMostIncludes = 16;
constexpr std::size_t kMostOptions = 10'000;

struct Word {
  std::string text;
  std::int64_t line = 0;
  bool is_quoted = false;

  // "-1" is a value.
  bool is_name() const {
    return !is_quoted && text.size() > 1 && text[0] == '-' && text[1] != '.' &&
           (text[1] < '0' || text[1] > '9');
  }
};

std::string_view without_comment(std::string_view line) { return line.substr(0, line.find('#')); }

// A quoted value may span lines.
std::vector<Word> words_of(std::string_view text, std::string_view file) {
  std::vector<Word> words;
  bool is_open = false;
  for (LineReader reader(text); reader.next();) {
    for (std::string& piece : split_words(without_comment(reader.line()))) {
      if (is_open) {
        words.back().text += ' ' + piece;
      } else {
        is_open = piece.starts_with('"');
        words.push_back({is_open ? piece.substr(1) : std::move(piece), reader.number(), is_open});
      }
      if (is_open && words.back().text.ends_with('"')) {
        words.back().text.pop_back();
        is_open = false;
      }
    }
  }
  if (is_open) throw bad_input("{}:{}: this quotation is never closed", file, words.back().line);
  return words;
}

class Parser {
 public:
  explicit Parser(const IncludeReader& read_include) : read_include_(read_include) {}

  void parse(std::string_view text, std::string_view file) {
    const std::vector<Word> words = words_of(text, file);
    for (std::size_t i = 0; i < words.size(); ++i) {
      GpgpuOption option{words[i].text, "", fmt::format("{}:{}", file, words[i].line)};
      if (!words[i].is_name()) {
        throw bad_input(
            "{}: '{}' is neither an option, which starts with '-', nor the value of one",
            option.place, excerpt(words[i].text));
      }
      if (options.size() == kMostOptions) {
        throw bad_input("{}: there are more than {} options", option.place, kMostOptions);
      }
      if (i + 1 < words.size() && !words[i + 1].is_name()) option.value = trim(words[++i].text);
      if (option.name == "-config") {
        parse(included_text(option), option.value);
      } else {
        options.push_back(std::move(option));
      }
    }
  }

  std::vector<GpgpuOption> options;

 private:
  std::string included_text(const GpgpuOption& option) {
    try {
      if (option.value.empty()) throw bad_input("-config names no file");
      if (++includes_ > kMostIncludes) {
        throw bad_input("more than {} files are included; does one include itself?", kMostIncludes);
      }
      return read_include_(option.value);
    } catch (const Error& error) {
      throw bad_input("{}: {}", option.place, error.what());
    }
  }

  const IncludeReader& read_include_;
  int includes_ = 0;
};

}  // namespace

bool is_gpgpu_config(std::string_view text) {
  for (LineReader reader(text); reader.next();) {
    if (!without_comment(reader.line()).empty()) return reader.line().starts_with('-');
  }
  return false;
}

std::vector<GpgpuOption> parse_gpgpu_options(std::string_view text, std::string_view file,
                                             const IncludeReader& read_include) {
  Parser parser(read_include);
  parser.parse(text, file);
  return std::move(parser.options);
}

}  // namespace warpsmith::gpgpu_sim
