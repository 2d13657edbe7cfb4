// Comparisons and selections.
#include <algorithm>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"
#include "sim/ptx/exec/instructions/plumbing.hpp"
#include "sim/ptx/exec/instructions/reals.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

// Every comparison is one of these, perhaps with its operands swapped or its result inverted.
enum class Relation { kEqual, kLess, kLessOrEqual, kLessOrGreater, kUnordered };

struct Comparison {
  std::string_view name;
  Relation relation;
  bool swaps = false;
  bool inverts = false;
};

constexpr Comparison kComparisons[] = {
    {"eq", Relation::kEqual},
    {"ne", Relation::kLessOrGreater},
    {"lt", Relation::kLess},
    {"le", Relation::kLessOrEqual},
    {"gt", Relation::kLess, true},
    {"ge", Relation::kLessOrEqual, true},
    {"lo", Relation::kLess},
    {"ls", Relation::kLessOrEqual},
    {"hi", Relation::kLess, true},
    {"hs", Relation::kLessOrEqual, true},
    {"equ", Relation::kLessOrGreater, false, true},
    {"neu", Relation::kEqual, false, true},
    {"ltu", Relation::kLessOrEqual, true, true},
    {"leu", Relation::kLess, true, true},
    {"gtu", Relation::kLessOrEqual, false, true},
    {"geu", Relation::kLess, false, true},
    {"num", Relation::kUnordered, false, true},
    {"nan", Relation::kUnordered},
};

class Comparer {
 public:
  Comparer(Decoder& d, Type type) : d_(d), type_(type) {
    const auto* named =
        std::ranges::find_if(kComparisons, [&](const auto& c) { return d.take(c.name); });
    if (named == std::end(kComparisons) || type == kPred || type > kBf16x2 ||
        (!is_float(type) && named->relation == Relation::kUnordered)) {
      d.refuse("it names no comparison of this type");
    }
    how_ = *named;
    a_ = is_float(type) ? d.source(1, type) : d.extended_source(1, type);
    b_ = is_float(type) ? d.source(2, type) : d.extended_source(2, type);
    if (is_float(type) && d.take("ftz")) {
      a_ = flushed(d, a_, type);
      b_ = flushed(d, b_, type);
    }
    if (how_.swaps) std::swap(a_, b_);
    logic_ = d.take_one_of({"and", "or", "xor"});
    if (logic_ >= 0)
      other_ = d.compute(copy_handler(Width::kPredicate), Width::kPredicate, {d.source(3, kPred)});
  }

  bool is_pair() const { return type_ == kF16x2 || type_ == kBf16x2; }

  // The second result is that of the upper halves, or else the opposite of the first.
  void emit(Operand result, bool second) {
    const bool high = second && is_pair();
    const Operand a = is_half(type_) ? widened_half(d_, a_, type_, high) : a_;
    const Operand b = is_half(type_) ? widened_half(d_, b_, type_, high) : b_;
    const bool inverts = how_.inverts != (second && !high);
    d_.emit_pure(handler(), {result, a, b}).offset = inverts ? kAllLanes : 0;
    if (logic_ >= 0) d_.emit_pure(combine, {result, read(result), other_}).mode = logic_;
  }

  Operand select(bool second, Operand if_true) {
    const Operand outcome = d_.temporary(Width::kPredicate);
    emit(outcome, second);
    return d_.compute(select_handler(kB32), Width::kWord, {if_true, {}, read(outcome)});
  }

 private:
  static void combine(Warp& warp, const Instruction& in) {
    const u32 a = warp.predicate(in.op[1]);
    const u32 b = warp.predicate(in.op[2]);
    warp.predicate(in.op[0]) = in.mode == 0 ? a & b : in.mode == 1 ? a | b : a ^ b;
  }

  Handler handler() const {
    const auto equal = []<class T>(T) { return fast([](T a, T b) { return a == b; }); };
    const auto ordered = [&]<class T>(T) {
      return how_.relation == Relation::kLess ? fast([](T a, T b) { return a < b; })
                                              : fast([](T a, T b) { return a <= b; });
    };
    const bool real = is_float(type_);
    switch (how_.relation) {
      case Relation::kEqual: return real ? by_float(type_, equal) : by_width(type_, equal);
      case Relation::kLessOrGreater:
        if (!real)
          return by_width(type_, []<class T>(T) { return fast([](T a, T b) { return a != b; }); });
        return by_float(type_, []<class T>(T) {
          return fast([](T a, T b) -> bool { return (a < b) | (a > b); });
        });
      case Relation::kUnordered:
        return by_float(type_, []<class T>(T) {
          return fast([](T a, T b) { return std::isunordered(a, b); });
        });
      default: return real ? by_float(type_, ordered) : by_integer(type_, ordered);
    }
  }

  Decoder& d_;
  Type type_;
  Comparison how_;
  Operand a_, b_, other_;
  int logic_ = -1;
};

void decode_setp(Decoder& d) {
  Comparer comparer(d, d.take_type());
  const auto [first, second] = d.destinations(0, kPred);
  comparer.emit(first, false);
  if (d.operand(0).kind == ast::Operand::Kind::kPair) comparer.emit(second, true);
}

void decode_set(Decoder& d) {
  const Type type = d.take_type_of({kU16, kS16, kU32, kS32, kF32, kF16, kF16x2, kBf16, kBf16x2});
  Comparer comparer(d, d.take_type());
  const u32 one = type == kF32      ? 0x3F800000
                  : is_bfloat(type) ? 0x3F80
                  : is_half(type)   ? 0x3C00
                                    : ~0U;
  const Operand if_true = d.constant(one, Width::kWord);
  const Operand low = comparer.select(false, if_true);
  if (!comparer.is_pair()) return d.emit_copy(d.destination(0, type), low);
  d.emit_pure(pack_halves_handler(), {d.destination(0, type), low, comparer.select(true, if_true)});
}

void decode_selp(Decoder& d) {
  const Type type = d.take_type();
  if (type == kPred) d.refuse("predicates cannot be selected");
  emit_operation(d, select_handler(type), type, {type, type, kPred});
}

void decode_slct(Decoder& d) {
  const Type type = d.take_type();
  if (type == kPred) d.refuse("predicates cannot be selected");
  const Type tested = d.take_type_of({kS32, kF32});
  Operand c = d.source(3, tested);
  if (tested == kF32 && d.take("ftz")) c = flushed(d, c, kF32);
  const Handler test =
      tested == kF32 ? slow([](float x) { return x >= 0; }) : slow([](s32 x) { return x >= 0; });
  d.emit_pure(select_handler(type), {d.destination(0, type), d.source(1, type), d.source(2, type),
                                     d.compute(test, Width::kPredicate, {c})});
}

}  // namespace

Handler select_handler(Type type) {
  return by_width(
      type, []<class T>(T) { return fast([](T a, T b, bool first) { return first ? a : b; }); });
}

Handler predicate_to_word_handler() {
  return fast([](bool set) { return set ? 1U : 0U; });
}

Opcodes compare_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"setp", decode_setp}, {"set", decode_set}, {"selp", decode_selp}, {"slct", decode_slct}};
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
