// Parses one function, resolving the names of its registers, variables and labels.
#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "sim/ptx/syntax/declaration.hpp"
#include "sim/ptx/syntax/unit.hpp"

namespace warpsmith::sim::ptx::ast {
namespace {

using Kind = Operand::Kind;

// What a name stands for. "%r<8>" is one entry, under "%r", with a count of 8.
struct Meaning {
  Kind kind;
  u32 index;
  u32 count = 0;
  u32 vector = 1;
};

struct Scope {
  std::unordered_map<std::string_view, Meaning> names;
  std::unordered_map<std::string_view, Meaning> ranges;
  // Names that may yet turn out to be labels, as (statement, operand) and (list, entry).
  std::vector<std::pair<u32, u32>> open_operands;
  std::vector<std::tuple<u32, u32, std::string_view>> open_targets;
};

class Parser {
 public:
  Parser(const Unit& unit, const FunctionText& text) : lexer_(unit.name, text.text, text.line) {}

  Function run() {
    scopes_.emplace_back();
    parse_header();
    lexer_.expect("{");
    scopes_.emplace_back();
    while (scopes_.size() > 1) parse_line();
    if (!scopes_[0].open_targets.empty()) lexer_.fail("a branch target is not defined");
    function_.statements.push_back(
        {.text = "ret", .opcode = "ret", .line = lexer_.peek().line, .location = location_});
    return std::move(function_);
  }

 private:
  void parse_header() {
    function_.is_kernel = lexer_.next().text == ".entry";
    if (lexer_.accept(".attribute")) lexer_.skip_past(")");
    function_.result_count = parse_parameters();
    function_.name = lexer_.expect_word();
    function_.parameter_count = parse_parameters();
    while (!lexer_.at("{")) {
      const std::string_view directive = lexer_.next().text;
      if (directive == ".maxntid") function_.max_block = parse_dimensions();
      if (directive == ".reqntid") function_.required_block = parse_dimensions();
      if (directive == ".reqnctapercluster") function_.required_cluster = parse_dimensions();
      if (directive == ".minnctapersm") function_.min_blocks_per_sm = lexer_.count(1 << 16);
      if (directive == ".maxnreg") function_.max_registers = lexer_.count(1 << 16);
    }
  }

  Dim3 parse_dimensions() {
    Dim3 size;
    size.x = lexer_.count(1 << 16);
    if (lexer_.accept(",")) size.y = lexer_.count(1 << 16);
    if (lexer_.accept(",")) size.z = lexer_.count(1 << 16);
    return size;
  }

  u32 parse_parameters() {
    u32 count = 0;
    if (!lexer_.accept("(")) return 0;
    for (; !lexer_.accept(")"); lexer_.accept(","), ++count) {
      Variable variable = parse_declarator(lexer_, parse_variable_kind(lexer_));
      if (variable.space == Space::kRegister) {
        variable.first_register = function_.registers.size();
        declare_registers(variable, variable.name, 0);
        function_.variables.push_back(std::move(variable));
      } else if (variable.space == Space::kParam) {
        declare_variable(std::move(variable));
      } else {
        lexer_.fail("a parameter must be in .param or .reg");
      }
    }
    return count;
  }

  void parse_line() {
    if (lexer_.accept("{")) {
      check_depth(scopes_.size());
      scopes_.emplace_back();
    } else if (lexer_.accept("}")) {
      close_scope();
    } else if (lexer_.accept(".loc")) {
      parse_location();
    } else if (lexer_.accept(".pragma")) {
      forbids_unrolling_ |= lexer_.peek().text.find("nounroll") != std::string_view::npos;
      lexer_.skip_past(";");
    } else if (lexer_.at(Token::Kind::kDirective)) {
      parse_declaration();
    } else if (!lexer_.accept(";")) {
      parse_statement();
    }
  }

  void check_depth(std::size_t depth) const {
    if (depth > kMaxNesting) lexer_.fail(fmt::format("nesting is deeper than {}", kMaxNesting));
  }

  void close_scope() {
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    for (const auto& place : scope.open_operands) {
      Operand& operand = function_.statements[place.first].operands[place.second];
      const auto found = scope.names.find(operand.name);
      if (found == scope.names.end()) {
        scopes_.back().open_operands.push_back(place);
      } else if (found->second.kind == Kind::kLabel || found->second.kind == Kind::kTargets) {
        operand.kind = found->second.kind;
        operand.index = found->second.index;
      }
    }
    for (const auto& [list, entry, name] : scope.open_targets) {
      const auto found = scope.names.find(name);
      if (found != scope.names.end() && found->second.kind == Kind::kLabel) {
        function_.target_lists[list][entry] = found->second.index;
      } else {
        scopes_.back().open_targets.emplace_back(list, entry, name);
      }
    }
  }

  using Position = std::tuple<u64, u64, u64>;

  Position parse_position() {
    return {lexer_.count(1 << 30), lexer_.count(1 << 30), lexer_.count(1 << 30)};
  }

  void parse_location() {
    const Position position = parse_position();
    int inlined_at = -1;
    while (lexer_.accept(",")) {
      if (lexer_.accept("inlined_at")) {
        const Position caller = parse_position();
        const auto known = latest_location_.find(caller);
        inlined_at = known != latest_location_.end() ? known->second : add_location(caller, -1);
      } else {
        lexer_.expect("function_name");
        lexer_.next();
        if (lexer_.accept("+")) lexer_.next();
      }
    }
    location_ = add_location(position, inlined_at);
  }

  int add_location(const Position& position, int inlined_at) {
    function_.locations.push_back({static_cast<int>(std::get<0>(position)),
                                   static_cast<int>(std::get<1>(position)), inlined_at});
    return latest_location_[position] = static_cast<int>(function_.locations.size()) - 1;
  }

  void parse_declaration() {
    const bool is_extern = lexer_.accept(".extern");
    Variable kind = parse_variable_kind(lexer_);
    kind.is_extern = is_extern;
    do {
      if (kind.space != Space::kRegister) {
        declare_variable(parse_declarator(lexer_, kind));
        continue;
      }
      const std::string_view name = lexer_.expect_word();
      u32 count = 0;
      if (lexer_.accept("<")) {
        count = lexer_.count(kMaxRegisters);
        lexer_.expect(">");
      }
      declare_registers(kind, name, count);
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void declare_variable(Variable variable) {
    const auto index = static_cast<u32>(function_.variables.size());
    scopes_.back().names[variable.name] = {Kind::kVariable, index};
    function_.variables.push_back(std::move(variable));
  }

  void declare_registers(const Variable& kind, std::string_view name, u32 count) {
    // A 128-bit register is a vector of two halves.
    const bool split = kind.type == Type::kB128;
    const Meaning meaning{Kind::kRegister, static_cast<u32>(function_.registers.size()), count,
                          split ? 2 : kind.vector};
    const u64 total = meaning.index + u64{std::max(count, 1U)} * meaning.vector;
    if (total > kMaxRegisters) lexer_.fail(fmt::format("more than {} registers", kMaxRegisters));
    function_.registers.resize(total, split ? Type::kB64 : kind.type);
    (count == 0 ? scopes_.back().names : scopes_.back().ranges)[name] = meaning;
  }

  void parse_label(std::string_view name) {
    Scope& scope = scopes_.back();
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_past(";");
    } else if (lexer_.accept(".branchtargets")) {
      const auto list = static_cast<u32>(function_.target_lists.size());
      u32 entries = 0;
      do {
        scope.open_targets.emplace_back(list, entries++, lexer_.expect_word());
      } while (lexer_.accept(","));
      function_.target_lists.emplace_back(entries);
      scope.names[name] = {Kind::kTargets, list};
    } else {
      const Meaning label{Kind::kLabel, static_cast<u32>(function_.labels.size())};
      if (!scope.names.emplace(name, label).second) {
        lexer_.fail(fmt::format("{} is defined twice", name));
      }
      function_.labels.push_back(function_.statements.size());
    }
  }

  void parse_statement() {
    Statement statement{.line = lexer_.peek().line, .location = location_};
    const char* begin = lexer_.peek().text.data();
    if (lexer_.accept("@")) statement.guard = parse_operand(0);
    statement.opcode = lexer_.expect_word();
    if (!statement.guard && lexer_.accept(":")) return parse_label(statement.opcode);
    if (function_.statements.size() >= kMaxStatements) {
      lexer_.fail(fmt::format("more than {} instructions in one function", kMaxStatements));
    }
    // Modifiers may stand apart from their opcode.
    while (lexer_.at(Token::Kind::kDirective)) {
      const std::string_view modifier = lexer_.next().text;
      statement.opcode = {statement.opcode.data(), modifier.data() + modifier.size()};
    }
    in_call_ = statement.opcode.starts_with("call");
    in_video_ = statement.opcode.starts_with('v') && !statement.opcode.starts_with("vote");
    if (!lexer_.at(";")) {
      do {
        statement.operands.push_back(parse_operand(0));
        if (statement.operands.back().kind == Kind::kSymbol) {
          scopes_.back().open_operands.emplace_back(function_.statements.size(),
                                                    statement.operands.size() - 1);
        }
      } while (lexer_.accept(","));
    }
    statement.forbids_unrolling = std::exchange(forbids_unrolling_, false);
    statement.text = {begin, lexer_.peek().text.data()};
    lexer_.expect(";");
    function_.statements.push_back(std::move(statement));
  }

  Operand parse_operand(int depth) {
    check_depth(depth);
    if (lexer_.accept("{")) return paired(parse_items(Kind::kVector, "}", depth), depth);
    if (in_call_ && lexer_.accept("(")) return parse_items(Kind::kList, ")", depth);
    if (lexer_.accept("[")) return parse_address(depth);
    if (lexer_.at_constant() || lexer_.at("(")) return lexer_.constant();
    const bool negated = lexer_.accept("!");
    Operand operand = resolve(lexer_.expect_word());
    operand.negated = negated;
    if (lexer_.at("+") || lexer_.at("-")) {
      operand.value = lexer_.integer();
    } else if (operand.kind == Kind::kVariable && lexer_.accept("[")) {
      const u64 element = size_of(function_.variables[operand.index].type);
      operand.value = static_cast<s64>(element * lexer_.count(kMaxVariableBytes));
      lexer_.expect("]");
    }
    return paired(std::move(operand), depth);
  }

  Operand paired(Operand first, int depth) {
    if (!lexer_.accept("|")) return first;
    return {.kind = Kind::kPair, .items = {std::move(first), parse_operand(depth + 1)}};
  }

  Operand parse_items(Kind kind, std::string_view close, int depth) {
    Operand list{.kind = kind};
    if (lexer_.accept(close)) return list;
    do {
      list.items.push_back(parse_operand(depth + 1));
    } while (lexer_.accept(","));
    lexer_.expect(close);
    return list;
  }

  Operand parse_address(int depth) {
    Operand address = parse_items(Kind::kAddress, "]", depth);
    if (address.items.empty()) lexer_.fail("an address is empty");
    address.value = std::exchange(address.items[0].value, 0);
    return address;
  }

  std::optional<Meaning> look_up(std::string_view name) const {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    for (const Scope* scope = &scopes_.back();; --scope) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) {
        return found->second;
      }
      // The range's own name may end in digits.
      for (std::size_t split = digits; split < name.size() && split < digits + 8; ++split) {
        const auto range = scope->ranges.find(name.substr(0, split));
        u32 number = kMaxRegisters;
        std::from_chars(name.data() + split, name.data() + name.size(), number);
        if (range == scope->ranges.end() || number >= range->second.count) continue;
        Meaning meaning = range->second;
        meaning.index += number * meaning.vector;
        return meaning;
      }
      if (scope == scopes_.data()) return std::nullopt;
    }
  }

  // As in "%r1.b0" and "%r1.h10". The instruction reads it from the operand's name.
  bool is_video_selector(std::string_view suffix) const {
    return in_video_ && suffix.size() > 1 && (suffix[0] == 'b' || suffix[0] == 'h');
  }

  Operand resolve(std::string_view name) const {
    if (name == "_") return {};
    const std::size_t dot = name.find('.');
    const auto meaning = look_up(name.substr(0, dot));
    // An inner scope may still define a label of this name, so labels wait for their scope's end.
    if (!meaning || meaning->kind == Kind::kLabel) return {.kind = Kind::kSymbol, .name = name};
    Operand operand{.kind = meaning->kind, .index = meaning->index, .name = name};
    if (dot != std::string_view::npos && is_video_selector(name.substr(dot + 1))) return operand;
    if (dot != std::string_view::npos) {
      const std::size_t element = std::string_view("xyzwrgba").find(name.back());
      if (dot + 2 != name.size() || element == std::string_view::npos ||
          element % 4 >= meaning->vector) {
        lexer_.fail(fmt::format("{} is not an element of a vector", name));
      }
      operand.index += element % 4;
    } else if (meaning->vector > 1) {
      operand.kind = Kind::kVector;
      for (u32 i = 0; i < meaning->vector; ++i) {
        operand.items.push_back({.kind = Kind::kRegister, .index = meaning->index + i});
      }
    }
    return operand;
  }

  Lexer lexer_;
  Function function_;
  std::vector<Scope> scopes_;
  std::map<Position, int> latest_location_;
  int location_ = -1;
  bool forbids_unrolling_ = false;
  bool in_call_ = false;
  bool in_video_ = false;
};

}  // namespace

Function Unit::parse(const FunctionText& function) const { return Parser(*this, function).run(); }

}  // namespace warpsmith::sim::ptx::ast
