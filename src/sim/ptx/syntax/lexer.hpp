#pragma once

#include <string>
#include <string_view>

#include "sim/ptx/syntax/syntax.hpp"

namespace warpsmith::sim::ptx::ast {

struct Token {
  enum class Kind : u8 { kEnd, kWord, kDirective, kNumber, kString, kPunctuation };

  Kind kind = Kind::kEnd;
  std::string_view text;
  int line = 0;
};

// Reads tokens, one ahead, and the constant expressions made of them.
class Lexer {
 public:
  // `text` starts on `line` of the file called `name`.
  Lexer(std::string_view name, std::string_view text, int line);

  const Token& peek() const { return token_; }
  bool at(Token::Kind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect_word();

  bool at_constant() const;
  // An operand of kind kInteger, kFloat32 or kFloat64.
  Operand constant() { return expression(0, 0); }
  s64 integer();
  // A single literal, at most `limit`.
  u64 count(u64 limit);

  // At "{": moves past the matching "}" at the speed of a scan, and returns where that ends.
  const char* skip_braces();
  void skip_line();
  void skip_past(std::string_view text);

  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  void advance();
  void skip_blanks();
  bool skip_comment();
  void skip_string();
  Operand expression(int precedence, int depth);
  Operand primary(int depth);
  Operand literal();

  std::string_view name_;
  const char* position_;
  const char* end_;
  int line_;
  Token token_;
};

}  // namespace warpsmith::sim::ptx::ast
