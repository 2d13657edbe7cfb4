#include "sim/ptx/syntax/unit.hpp"

#include <charconv>
#include <utility>

#include "core/error.hpp"
#include "sim/ptx/syntax/declaration.hpp"

namespace warpsmith::sim::ptx::ast {
namespace {

// The number that `text` starts with, or 0.
int leading_number(std::string_view text) {
  u16 number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

class Indexer {
 public:
  Indexer(Unit& unit, std::string_view text) : unit_(unit), lexer_(unit.name, text, 1) {}

  void run() {
    while (!lexer_.at(Token::Kind::kEnd)) {
      is_extern_ = lexer_.accept(".extern");
      is_visible_ = lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".common");
      if (lexer_.at(".entry") || lexer_.at(".func")) {
        index_function();
      } else if (at_declaration(lexer_)) {
        index_variables();
      } else {
        read_directive();
      }
    }
  }

 private:
  void read_directive() {
    if (lexer_.accept(".version")) {
      const std::string_view text = lexer_.next().text;
      unit_.version = leading_number(text) * 10 + leading_number(text.substr(text.find('.') + 1));
    } else if (lexer_.accept(".target")) {
      do {
        const std::string_view word = lexer_.expect_word();
        if (!word.starts_with("sm_")) continue;
        unit_.target = {leading_number(word.substr(3))};
        if (word.ends_with('a')) unit_.target.reach = CodeTarget::Reach::kExact;
        if (word.ends_with('f')) unit_.target.reach = CodeTarget::Reach::kFamily;
      } while (lexer_.accept(","));
    } else if (lexer_.accept(".address_size")) {
      if (lexer_.count(64) != 64) lexer_.fail("only 64-bit addresses are supported");
    } else if (lexer_.accept(".file")) {
      const auto index = static_cast<int>(lexer_.count(1 << 30));
      if (!lexer_.at(Token::Kind::kString)) lexer_.fail_expecting("a file name");
      const std::string_view quoted = lexer_.peek().text;
      unit_.files[index] = quoted.substr(1, quoted.size() - 2);
      lexer_.skip_line();
    } else if (lexer_.accept(".section")) {
      lexer_.next();
      lexer_.skip_braces();
    } else if (lexer_.accept(".alias")) {
      const std::string_view alias = lexer_.expect_word();
      lexer_.expect(",");
      const auto original = unit_.functions.find(lexer_.expect_word());
      if (original != unit_.functions.end()) unit_.functions.emplace(alias, original->second);
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (!lexer_.accept(";")) {
      lexer_.fail_expecting("a declaration");
    }
  }

  void index_function() {
    const Token first = lexer_.next();
    FunctionText function{
        .line = first.line, .is_kernel = first.text == ".entry", .is_visible = is_visible_};
    if (lexer_.accept(".attribute")) lexer_.skip_past(")");
    if (lexer_.accept("(")) lexer_.skip_past(")");
    function.name = lexer_.expect_word();
    while (!lexer_.at("{")) {
      if (lexer_.accept(";")) return;  // Only a prototype.
      if (lexer_.next().text == ".pragma") lexer_.skip_past(";");
    }
    function.text = {first.text.data(), lexer_.skip_braces()};
    unit_.functions.emplace(function.name, function);
  }

  void index_variables() {
    Variable kind = parse_variable_kind(lexer_);
    kind.is_extern = is_extern_;
    kind.is_visible = is_visible_;
    do {
      Variable variable = parse_declarator(lexer_, kind);
      const auto [known, added] = unit_.variables.emplace(variable.name, variable);
      if (!added && known->second.is_extern) known->second = std::move(variable);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  Unit& unit_;
  Lexer lexer_;
  bool is_extern_ = false;
  bool is_visible_ = false;
};

}  // namespace

Unit::Unit(std::string name, std::string text) : name(std::move(name)), text(std::move(text)) {
  std::string_view rest = this->text;
  if (rest.size() > kMaxTextBytes) {
    throw bad_input("{} has {} bytes of PTX; the limit is {}", this->name, rest.size(),
                    kMaxTextBytes);
  }
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  Indexer(*this, rest).run();
}

}  // namespace warpsmith::sim::ptx::ast
