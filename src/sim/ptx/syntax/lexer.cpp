#include "sim/ptx/syntax/lexer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/error.hpp"

namespace warpsmith::sim::ptx::ast {
namespace {

using Kind = Token::Kind;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

// What skip_braces() must look at.
constexpr auto kStopsScan = [] {
  std::array<bool, 256> stops{};
  for (const char c : std::string_view("{}/\"\n")) stops[static_cast<u8>(c)] = true;
  return stops;
}();

int precedence_of(std::string_view op) {
  if (op == "*" || op == "/") return 6;
  if (op == "+" || op == "-") return 5;
  if (op == "<<" || op == ">>") return 4;
  if (op == "&") return 3;
  if (op == "^") return 2;
  return op == "|" ? 1 : 0;
}

u64 combine(char op, u64 a, u64 b) {
  switch (op) {
    case '*': return a * b;
    case '/': return static_cast<u64>(s128{static_cast<s64>(a)} / static_cast<s64>(b));
    case '+': return a + b;
    case '-': return a - b;
    case '<': return a << (b & 63);
    case '>': return static_cast<s64>(a) >> (b & 63);
    case '&': return a & b;
    case '^': return a ^ b;
    default: return a | b;
  }
}

}  // namespace

Lexer::Lexer(std::string_view name, std::string_view text, int line)
    : name_(name), position_(text.data()), end_(text.data() + text.size()), line_(line) {
  advance();
}

Token Lexer::next() {
  const Token token = token_;
  if (token.kind == Kind::kEnd) fail("the text ends too early");
  advance();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

std::string_view Lexer::expect_word() {
  if (!at(Kind::kWord)) fail_expecting("a name");
  return next().text;
}

void Lexer::fail(const std::string& message) const {
  throw bad_input("{}, PTX line {}: {}", name_, token_.line, message);
}

void Lexer::fail_expecting(std::string_view what) const {
  if (at(Kind::kEnd)) fail(fmt::format("expected {}, but the text ends", what));
  fail(fmt::format("expected {}, found '{}'", what, token_.text.substr(0, 80)));
}

bool Lexer::skip_comment() {
  const std::string_view rest(position_, end_);
  if (rest.starts_with("//")) {
    position_ += std::min(rest.find('\n'), rest.size());
    return true;
  }
  if (!rest.starts_with("/*")) return false;
  const std::size_t close = rest.find("*/", 2);
  if (close == std::string_view::npos) fail("a comment is never closed");
  line_ += static_cast<int>(std::count(position_, position_ + close, '\n'));
  position_ += close + 2;
  return true;
}

void Lexer::skip_blanks() {
  while (position_ != end_) {
    const char c = *position_;
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\0' || c == '\f') {
      line_ += c == '\n';
      ++position_;
    } else if (c != '/' || !skip_comment()) {
      return;
    }
  }
}

void Lexer::skip_string() {
  for (++position_; position_ != end_ && *position_ != '\n'; ++position_) {
    if (*position_ == '"') {
      ++position_;
      return;
    }
    if (*position_ == '\\' && position_ + 1 != end_) ++position_;
  }
  fail("a string is never closed");
}

void Lexer::advance() {
  skip_blanks();
  const char* start = position_;
  token_ = {Kind::kEnd, {start, start}, line_};
  if (position_ == end_) return;
  const auto ahead = [&](int by) { return end_ - position_ > by ? position_[by] : '\0'; };
  const char first = *position_;
  if (first == '"') {
    token_.kind = Kind::kString;
    skip_string();
  } else if (is_digit(first) || (first == '.' && is_digit(ahead(1)))) {
    token_.kind = Kind::kNumber;
    const bool decimal = first != '0' || !is_letter(ahead(1)) || (ahead(1) | 0x20) == 'e';
    while (is_digit(ahead(0)) || is_letter(ahead(0)) || ahead(0) == '.') {
      const bool exponent = decimal && (ahead(0) | 0x20) == 'e';
      position_ += exponent && (ahead(1) == '-' || ahead(1) == '+') ? 2 : 1;
    }
  } else if (is_letter(first) || first == '%' || first == '.') {
    // An opcode keeps its modifiers, but ".reg.b32" is two directives.
    token_.kind = first == '.' ? Kind::kDirective : Kind::kWord;
    for (++position_;; ++position_) {
      const char c = ahead(0);
      if (c == ':' && ahead(1) == ':') {
        ++position_;
      } else if (!is_letter(c) && !is_digit(c) && (c != '.' || first == '.')) {
        break;
      }
    }
  } else {
    token_.kind = Kind::kPunctuation;
    position_ += (first == '<' || first == '>') && ahead(1) == first ? 2 : 1;
  }
  token_.text = {start, position_};
}

const char* Lexer::skip_braces() {
  if (!at("{")) fail_expecting("'{'");
  for (int depth = 1; depth > 0;) {
    while (position_ != end_ && !kStopsScan[static_cast<u8>(*position_)]) ++position_;
    if (position_ == end_) fail("this '{' is never closed");
    const char c = *position_;
    if (c == '"') {
      skip_string();
    } else if (c != '/' || !skip_comment()) {
      line_ += c == '\n';
      depth += (c == '{') - (c == '}');
      ++position_;
    }
  }
  const char* end = position_;
  advance();
  return end;
}

void Lexer::skip_line() {
  for (const int line = token_.line; !at(Kind::kEnd) && token_.line == line;) advance();
}

void Lexer::skip_past(std::string_view text) {
  while (next().text != text) {
  }
}

bool Lexer::at_constant() const {
  return at(Kind::kNumber) || at("-") || at("+") || at("~") || at("WARP_SZ");
}

s64 Lexer::integer() {
  const Operand value = constant();
  if (value.kind != Operand::Kind::kInteger) fail("expected an integer");
  return value.value;
}

u64 Lexer::count(u64 limit) {
  const Operand value = literal();
  if (value.kind != Operand::Kind::kInteger) fail("expected an integer");
  if (static_cast<u64>(value.value) > limit) {
    fail(fmt::format("{} is past the limit of {}", static_cast<u64>(value.value), limit));
  }
  return value.value;
}

Operand Lexer::expression(int precedence, int depth) {
  Operand left = primary(depth);
  while (at(Kind::kPunctuation) && precedence_of(token_.text) > precedence) {
    const std::string_view op = next().text;
    const Operand right = expression(precedence_of(op), depth + 1);
    if (left.kind != Operand::Kind::kInteger || right.kind != Operand::Kind::kInteger) {
      fail("constant expressions are supported on integers only");
    }
    if (op == "/" && right.value == 0) fail("division by zero");
    left.value = static_cast<s64>(combine(op[0], left.value, right.value));
  }
  return left;
}

Operand Lexer::primary(int depth) {
  if (depth > kMaxNesting) fail(fmt::format("nesting is deeper than {}", kMaxNesting));
  if (accept("WARP_SZ")) return {.kind = Operand::Kind::kInteger, .value = 32};
  if (accept("+")) return primary(depth + 1);
  if (accept("(")) {
    Operand inner = expression(0, depth + 1);
    expect(")");
    return inner;
  }
  if (!at("-") && !at("~")) return literal();
  const bool minus = next().text == "-";
  Operand inner = primary(depth + 1);
  const auto bits = static_cast<u64>(inner.value);
  if (inner.kind == Operand::Kind::kInteger) {
    inner.value = static_cast<s64>(~bits + minus);
  } else {
    inner.value =
        static_cast<s64>(bits ^ u64{1} << (inner.kind == Operand::Kind::kFloat32 ? 31 : 63));
  }
  return inner;
}

Operand Lexer::literal() {
  if (!at(Kind::kNumber)) fail_expecting("a number");
  std::string_view digits = token_.text;
  const int prefix = digits.size() > 2 && digits[0] == '0' ? digits[1] | 0x20 : 0;
  Operand result{.kind = Operand::Kind::kInteger};
  int base = digits[0] == '0' ? 8 : 10;
  if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
    base = prefix == 'b' ? 2 : 16;
    if (prefix == 'f') result.kind = Operand::Kind::kFloat32;
    if (prefix == 'd') result.kind = Operand::Kind::kFloat64;
    digits.remove_prefix(2);
  } else if (digits.find_first_of(".eE") != std::string_view::npos) {
    base = 0;
  }
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const char* end = digits.data() + digits.size();
  u64 bits = 0;
  std::from_chars_result parsed{};
  if (base == 0) {
    double real = 0;
    parsed = std::from_chars(digits.data(), end, real);
    bits = std::bit_cast<u64>(real);
    result.kind = Operand::Kind::kFloat64;
  } else {
    parsed = std::from_chars(digits.data(), end, bits, base);
  }
  if (parsed.ec != std::errc() || parsed.ptr != end) fail_expecting("a number that fits 64 bits");
  result.value = static_cast<s64>(bits);
  advance();
  return result;
}

}  // namespace warpsmith::sim::ptx::ast
