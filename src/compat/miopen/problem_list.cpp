#include "compat/miopen/problem_list.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_set>

#include "compat/miopen/command_list.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"
#include "ops/operations.hpp"
#include "ops/unknown_flag.hpp"

namespace warpsmith::miopen {
namespace {

using Words = std::vector<std::string>;

// A line copied from a shell's history may have these; they are the reading command's to choose.
void drop_common_options(Words& words) {
  std::erase_if(words,
                [](auto& word) { return word == "--json" || word.starts_with("--device="); });
  for (auto at = std::ranges::find(words, "--device"); words.end() - at >= 2;
       at = std::ranges::find(words, "--device")) {
    words.erase(at, at + 2);
  }
}

// For a transposed convolution MIOpen logs -k as the channels of one group.
void correct_logged_channels(Words& words) {
  const auto value_of = [&](std::string_view flag) {
    const auto at = std::ranges::find(words, flag);
    return words.end() - at >= 2 ? &at[1] : nullptr;
  };
  const std::string* mode = value_of("-m");
  const std::string* groups = value_of("-g");
  std::string* channels = value_of("-k");
  if (mode == nullptr || *mode != "trans" || groups == nullptr || channels == nullptr) return;
  std::int64_t total = 0;
  if (!__builtin_mul_overflow(parse_integer(*channels, "-k"), parse_integer(*groups, "-g"),
                              &total)) {
    *channels = std::to_string(total);
  }
}

// MIOpen ends a convolution's line with its direction and -t, so one with neither was cut.
void refuse_cut_convolution(const Words& words) {
  const auto has = [&](std::string_view flag) { return std::ranges::count(words, flag) > 0; };
  if (!words[0].starts_with("conv") || has("-F") || has("-t")) return;
  throw bad_input("this line of MIOpen's is cut short: it ends before -F");
}

bool has_shell_variable(std::string_view word) {
  const std::size_t at = word.find('$');
  return (at != word.npos && at + 1 < word.size() && word[at + 1] != '=') ||
         (word.size() > 2 && word.starts_with('%') && word.ends_with('%'));
}

// The distinct commands of some files. They are counted before any is parsed, which takes far
// longer.
class Commands {
 public:
  // Small, since there may be a million.
  struct Command {
    std::string_view file;
    std::int64_t line;
    std::string text;  // Its complaint, or else its words, parted by line breaks.
    bool is_complaint;
    bool logged_by_miopen;
    ListedCommand::Lead lead;
  };

  void add(std::string_view file, const ListedCommand& found) {
    const bool is_complaint = !found.complaint.empty();
    const Command& command = all_.emplace_back(
        Command{file, found.line, is_complaint ? found.complaint : join(found.words, "\n"),
                is_complaint, found.logged_by_miopen, found.lead});
    // A log repeats a command at each step of training: it is parsed, or reported, once.
    if (!seen_[found.logged_by_miopen ? 1 : 0].insert(command.text).second) return all_.pop_back();
    if (all_.size() > kMaxDistinctCommands) {
      throw bad_input("{}:{}: a list may have at most {} distinct commands", file, found.line,
                      kMaxDistinctCommands);
    }
  }

  const std::deque<Command>& all() const { return all_; }

 private:
  std::deque<Command> all_;
  std::array<std::unordered_set<std::string_view>, 2> seen_;  // By logged_by_miopen.
};

class ListBuilder {
 public:
  void add(const Commands::Command& command) {
    const std::string where = fmt::format("{}:{}", command.file, command.line);
    const std::string complaint =
        command.is_complaint ? command.text : add_problems(where, command);
    if (!complaint.empty()) list_.bad_lines.push_back(where + ": " + complaint);
  }

  ProblemList take() { return std::move(list_); }

 private:
  // Returns what is wrong with the command, if anything.
  std::string add_problems(const std::string& where, const Commands::Command& command) {
    const std::vector<std::string_view> pieces = split(command.text, '\n');
    Words words(pieces.begin(), pieces.end());
    try {
      drop_common_options(words);
      if (command.logged_by_miopen) {
        refuse_cut_convolution(words);
        correct_logged_channels(words);
      }
      for (auto& problem : parse_problems(words)) {
        if (problems_.insert(problem->text()).second) list_.problems.push_back({where, problem});
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      const auto* unknown = dynamic_cast<const UnknownFlag*>(&error);
      if (unknown != nullptr && is_another_programs(command.lead, words, *unknown)) return {};
      const auto variable = std::ranges::find_if(words, has_shell_variable);
      if (variable == words.end()) return error.what();
      return fmt::format(
          "{}; '{:.64}' is a shell variable that was not expanded: run the script "
          "with `sh -x`, and give what it prints",
          error.what(), *variable);
    }
    list_.lines.push_back({where, std::move(words)});
    return {};
  }

  static bool is_another_programs(ListedCommand::Lead lead, const Words& words,
                                  const UnknownFlag& unknown) {
    using enum ListedCommand::Lead;
    return lead == kFlag ||
           (lead == kOtherWord && unknown.place == 1 && words[1].starts_with("--"));
  }

  std::unordered_set<std::string> problems_;
  ProblemList list_;
};

}  // namespace

ProblemList read_problem_lists(std::span<const std::string> paths) {
  Commands commands;
  for (const std::string& path : paths) {
    const std::string_view file = path == "-" ? std::string_view("stdin") : path;
    find_commands(read_text(path, kMaxListBytes), is_operation,
                  [&](const ListedCommand& command) { commands.add(file, command); });
  }
  ListBuilder builder;
  for (const Commands::Command& command : commands.all()) builder.add(command);
  ProblemList list = builder.take();
  if (list.lines.empty() && list.bad_lines.empty()) {
    throw bad_input(
        "{}: no line holds a problem such as 'conv -n 8 -c 64 ...'; for MIOpen's databases, see "
        "`warpsmith db import`",
        join(paths, ", "));
  }
  return list;
}

}  // namespace warpsmith::miopen
