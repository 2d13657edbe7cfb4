#include "sim/ptx/syntax/declaration.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.hpp"
#include "core/half.hpp"

namespace warpsmith::sim::ptx::ast {
namespace {

constexpr u64 kMaxAlignment = 1 << 16;

class InitialValue {
 public:
  InitialValue(std::string_view file, const Variable& variable, std::span<std::byte> storage,
               const AddressOf& address_of)
      : lexer_(file, variable.initializer, variable.line),
        variable_(variable),
        storage_(storage),
        address_of_(address_of) {}

  // Writes from `offset`, within an aggregate of `bytes`, and returns where it stopped.
  u64 write(u64 offset, u64 bytes, std::size_t depth) {
    if (depth > kMaxNesting) lexer_.fail(fmt::format("nesting is deeper than {}", kMaxNesting));
    if (!lexer_.accept("{")) return write_scalar(offset);
    const auto& dimensions = variable_.dimensions;
    const u64 inner = bytes / (depth < dimensions.size() ? std::max<u64>(dimensions[depth], 1) : 1);
    for (u64 next = offset; !lexer_.accept("}"); lexer_.accept(",")) {
      next = write(next, inner, depth + 1);
    }
    return offset + bytes;
  }

 private:
  u64 write_scalar(u64 offset) {
    const u64 bits = scalar();
    const u32 bytes = size_of(variable_.type);
    if (offset + bytes > storage_.size()) {
      lexer_.fail(fmt::format("{} has more initial values than elements", variable_.name));
    }
    std::memcpy(&storage_[offset], &bits, std::min<u32>(bytes, sizeof(bits)));
    return offset + bytes;
  }

  u64 scalar() {
    if (lexer_.at(Token::Kind::kWord)) return address();
    const Operand value = lexer_.constant();
    if (!lexer_.accept("(")) return constant_bits(value, variable_.type);
    // "0xFF00(symbol)" is one byte of an address.
    const auto mask = static_cast<u64>(value.value);
    const u64 whole = lexer_.at(Token::Kind::kWord) ? address() : lexer_.integer();
    lexer_.expect(")");
    return mask == 0 ? 0 : (whole & mask) >> std::countr_zero(mask);
  }

  u64 address() {
    const bool generic = lexer_.accept("generic");
    if (generic) lexer_.expect("(");
    const u64 base = address_of_(lexer_.expect_word());
    if (generic) lexer_.expect(")");
    return lexer_.at_constant() ? base + lexer_.integer() : base;
  }

  Lexer lexer_;
  const Variable& variable_;
  std::span<std::byte> storage_;
  const AddressOf& address_of_;
};

std::string_view take_initializer(Lexer& lexer) {
  const char* begin = lexer.peek().text.data();
  if (lexer.at("{")) return {begin, lexer.skip_braces()};
  while (!lexer.at(";") && !lexer.at(",")) lexer.next();
  return {begin, lexer.peek().text.data()};
}

}  // namespace

bool at_declaration(const Lexer& lexer) {
  return lexer.at(Token::Kind::kDirective) && find_space(lexer.peek().text.substr(1));
}

Variable parse_variable_kind(Lexer& lexer) {
  if (!at_declaration(lexer)) lexer.fail_expecting("a state space");
  Variable variable{.line = lexer.peek().line};
  variable.space = *find_space(lexer.next().text.substr(1));
  bool typed = false;
  bool pointee = false;  // What follows .ptr describes the memory pointed to.
  while (lexer.at(Token::Kind::kDirective)) {
    const std::string_view word = lexer.next().text.substr(1);
    if (word == "align") {
      const u64 alignment = lexer.count(kMaxAlignment);
      if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
      if (!pointee) variable.alignment = alignment;
    } else if (word == "v2" || word == "v4") {
      variable.vector = word[1] - '0';
    } else if (word == "attribute") {
      lexer.expect("(");
      variable.is_managed = lexer.at(".managed");
      lexer.skip_past(")");
    } else if (word == "texref" || word == "samplerref" || word == "surfref") {
      variable.type = Type::kB64;
      typed = true;
    } else if (const auto type = find_type(word)) {
      variable.type = *type;
      typed = true;
    } else if (word == "ptr" || (pointee && find_space(word))) {
      pointee = true;
    } else {
      lexer.fail(fmt::format("unknown attribute .{}", word));
    }
  }
  if (!typed) lexer.fail_expecting("a type");
  variable.bytes = size_of(variable.type) * variable.vector;
  variable.alignment = std::max<u32>(variable.alignment, variable.bytes);
  return variable;
}

Variable parse_declarator(Lexer& lexer, Variable kind) {
  Variable variable = std::move(kind);
  variable.name = lexer.expect_word();
  const u64 element_bytes = variable.bytes;
  while (lexer.accept("[")) {
    const u64 extent = lexer.at("]") ? 0 : lexer.integer();
    lexer.expect("]");
    if (u128{variable.bytes} * extent > kMaxVariableBytes) {
      lexer.fail(fmt::format("{} is larger than {} bytes", variable.name, kMaxVariableBytes));
    }
    variable.bytes *= extent;
    variable.dimensions.push_back(extent);
  }
  if (lexer.accept("=")) {
    variable.initializer = take_initializer(lexer);
    if (variable.bytes == 0) {
      variable.bytes = element_bytes * (std::ranges::count(variable.initializer, ',') + 1);
    }
  }
  return variable;
}

u64 constant_bits(const Operand& constant, Type type) {
  const auto bits = static_cast<u64>(constant.value);
  auto real = static_cast<double>(constant.value);
  if (constant.kind == Operand::Kind::kFloat32) {
    if (size_of(type) == 4) return bits;
    real = std::bit_cast<float>(static_cast<u32>(bits));
  } else if (constant.kind == Operand::Kind::kFloat64) {
    if (size_of(type) == 8) return bits;
    real = std::bit_cast<double>(bits);
  } else if (type != Type::kF32 && type != Type::kF64) {
    return bits;
  }
  if (size_of(type) == 8) return std::bit_cast<u64>(real);
  const auto single = static_cast<float>(real);
  if (size_of(type) == 4) return std::bit_cast<u32>(single);
  return type == Type::kBf16 ? float_to_bf16(single) : float_to_fp16(single);
}

void write_initial_value(std::string_view file, const Variable& variable,
                         std::span<std::byte> storage, const AddressOf& address_of) {
  if (variable.initializer.empty()) return;
  InitialValue(file, variable, storage, address_of).write(0, storage.size(), 0);
}

}  // namespace warpsmith::sim::ptx::ast
