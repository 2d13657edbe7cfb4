// The video instructions: arithmetic on the bytes and halves of a word, one at a time or together.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "sim/ptx/exec/instructions/lanewise.hpp"
#include "sim/ptx/exec/instructions/opcodes.hpp"

namespace warpsmith::sim::ptx {
namespace {

using enum Type;

// clang-format off
enum Operation : u32 {
  kAdd, kSub, kAbsDiff, kMin, kMax, kAverage, kShiftLeft, kShiftRight, kMultiplyAdd,
  kEqual, kUnequal, kLess, kAtMost, kGreater, kAtLeast,
};
// clang-format on
enum Secondary : u32 { kMerge, kThenAdd, kThenMin, kThenMax };

// An instruction's mode.
struct Form {
  Operation operation : 4;
  Secondary secondary : 2;
  u32 signed_d : 1, signed_a : 1, signed_b : 1;
  u32 saturates : 1;
  u32 wraps : 1;
  u32 plus_one : 1;
  u32 scale : 4;
  u32 bits : 8;         // Of each part of a SIMD form.
  u32 destination : 8;  // A Part, or a SIMD form's mask.
};

// Of a scalar form's operand: its width, plus its place in units of that.
using Part = u32;
constexpr Part kWholeWord = 32;
constexpr u32 bits_of(Part part) { return part & ~7U; }
constexpr u32 shift_of(Part part) { return bits_of(part) * (part & 7); }

s64 extract(u64 word, u32 shift, u32 bits, bool is_signed) {
  const u64 top = word >> shift << (64 - bits);
  return is_signed ? static_cast<s64>(top) >> (64 - bits) : static_cast<s64>(top >> (64 - bits));
}

u32 insert(u32 word, s64 value, u32 shift, u32 bits) {
  const auto mask = static_cast<u32>(((u64{1} << bits) - 1) << shift);
  return (word & ~mask) | (static_cast<u32>(value) << shift & mask);
}

template <class T>
T saturate(T value, u32 bits, bool is_signed) {
  const s64 range = s64{1} << bits;
  return is_signed ? std::clamp<T>(value, -range / 2, range / 2 - 1)
                   : std::clamp<T>(value, 0, range - 1);
}

s64 apply(Form form, s64 a, s64 b) {
  const s64 distance = form.wraps != 0 ? b & 31 : std::clamp<s64>(b, 0, 32);
  switch (form.operation) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kAbsDiff: return std::abs(a - b);
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kAverage: return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
    case kShiftLeft: return extract(static_cast<u64>(a) << distance, 0, 34, true);
    case kShiftRight: return a >> distance;
    case kEqual: return a == b;
    case kUnequal: return a != b;
    case kLess: return a < b;
    case kAtMost: return a <= b;
    case kGreater: return a > b;
    default: return a >= b;
  }
}

u32 multiply_add(Form form, s64 a, s64 b, u32 c) {
  __extension__ using Wide = __int128;
  const bool is_signed = form.signed_a != 0 || form.signed_b != 0;
  const Wide sum = (Wide{a} * b + extract(c, 0, 32, is_signed) + form.plus_one) >> form.scale;
  return static_cast<u32>(form.saturates != 0 ? saturate(sum, 32, is_signed) : sum);
}

// `parts` is a's in its low half and b's in its high.
u32 scalar(Form form, u32 a, u32 b, u32 c, u32 parts) {
  const s64 x = extract(a, shift_of(parts & 0xFFFF), bits_of(parts & 0xFFFF), form.signed_a);
  const s64 y = extract(b, shift_of(parts >> 16), bits_of(parts >> 16), form.signed_b);
  if (form.operation == kMultiplyAdd) return multiply_add(form, x, y, c);
  s64 result = apply(form, x, y);
  if (form.saturates != 0) result = saturate(result, bits_of(form.destination), form.signed_d);
  const s64 z = extract(c, 0, 32, form.signed_d);
  switch (form.secondary) {
    case kThenAdd: return result + z;
    case kThenMin: return std::min(result, z);
    case kThenMax: return std::max(result, z);
    default: return insert(c, result, shift_of(form.destination), bits_of(form.destination));
  }
}

// `picks` has four bits for each part of a, and then of b: its place in the pair of them.
u32 simd(Form form, u32 a, u32 b, u32 c, u32 picks) {
  const u64 pair = u64{b} << 32 | a;
  for (u32 i = 0; i < 32 / form.bits; ++i, picks >>= 4) {
    if ((form.destination >> i & 1) == 0) continue;
    s64 result = apply(form, extract(pair, (picks & 15) * form.bits, form.bits, form.signed_a),
                       extract(pair, (picks >> 16 & 15) * form.bits, form.bits, form.signed_b));
    if (form.saturates != 0) result = saturate(result, form.bits, form.signed_d);
    c = form.secondary == kThenAdd ? c + result : insert(c, result, i * form.bits, form.bits);
  }
  return c;
}

// "b10" of "%r1.b10".
std::string_view selector_of(const Decoder& d, int place) {
  const std::string_view name = d.operand(place).name;
  const std::size_t dot = name.find('.');
  const bool has_one = d.operand(place).kind == ast::Operand::Kind::kRegister &&
                       dot != std::string_view::npos && name.size() > dot + 2;
  return has_one ? name.substr(dot + 1) : "";
}

Part part_of(const Decoder& d, int place) {
  const std::string_view selector = selector_of(d, place);
  if (selector.empty()) return kWholeWord;
  const u32 bits = selector[0] == 'b' ? 8 : 16;
  const u32 index = selector[1] - '0';
  if (selector.size() != 2 || index >= 32 / bits) d.refuse("a selector names no part of a word");
  return bits + index;
}

// The digits of a SIMD form's selector, four bits each, with the last one lowest.
u32 digits_of(const Decoder& d, int place, u32 bits, std::string_view otherwise) {
  std::string_view selector = selector_of(d, place);
  if (selector.empty()) selector = otherwise;
  const u32 count = 32 / bits;
  const bool is_mask = place == 0;
  if (selector[0] != (bits == 8 ? 'b' : 'h') || (!is_mask && selector.size() != count + 1)) {
    d.refuse("a selector does not suit the instruction");
  }
  u32 digits = 0;
  for (const char character : selector.substr(1)) {
    const u32 digit = character - '0';
    if (digit >= (is_mask ? count : 2 * count))
      d.refuse("a selector names no part of the operands");
    digits = is_mask ? digits | 1U << digit : digits << 4 | digit;
  }
  return digits;
}

template <Operation kOperation>
void decode_video(Decoder& d) {
  const auto take_sign = [&] { return d.take_type_of({kU32, kS32}) == kS32 ? 1 : 0; };
  Form form{.operation = kOperation};
  if (kOperation != kEqual) form.signed_d = take_sign();
  form.signed_a = take_sign();
  form.signed_b = take_sign();
  if (kOperation == kEqual) {
    const int comparison = d.take_one_of({"eq", "ne", "lt", "le", "gt", "ge"});
    if (comparison < 0) d.refuse("the comparison is missing");
    form.operation = static_cast<Operation>(kEqual + comparison);
  }
  form.saturates = d.take("sat");
  form.wraps = d.take_one_of({"clamp", "wrap"}) == 1;
  form.plus_one = d.take("po");
  form.scale = d.take("shr7") ? 7 : d.take("shr15") ? 15 : 0;
  form.secondary = static_cast<Secondary>(d.take_one_of({"add", "min", "max"}) + 1);

  u32 selectors = 0;
  Handler run = nullptr;
  if (const char count = d.opcode().back(); count == '2' || count == '4') {
    const bool bytes = count == '4';
    form.bits = bytes ? 8 : 16;
    form.destination = digits_of(d, 0, form.bits, bytes ? "b3210" : "h10");
    selectors = digits_of(d, 1, form.bits, bytes ? "b3210" : "h10") |
                digits_of(d, 2, form.bits, bytes ? "b7654" : "h32") << 16;
    run = slow([](u32 a, u32 b, u32 c, u32 picks, Mode mode) {
      return simd(std::bit_cast<Form>(mode.bits), a, b, c, picks);
    });
  } else {
    form.destination = part_of(d, 0);
    selectors = part_of(d, 1) | part_of(d, 2) << 16;
    run = slow([](u32 a, u32 b, u32 c, u32 parts, Mode mode) {
      return scalar(std::bit_cast<Form>(mode.bits), a, b, c, parts);
    });
  }
  const Operand c = d.operand_count() > 3 ? d.source(3, kB32) : Operand{};
  d.emit_pure(run, {d.destination(0, kB32), d.source(1, kB32), d.source(2, kB32), c,
                    d.constant(selectors, Width::kWord)})
      .mode = std::bit_cast<u32>(form);
}

}  // namespace

Opcodes video_opcodes() {
  // clang-format off
  static constexpr Opcode kOpcodes[] = {
      {"vadd", decode_video<kAdd>}, {"vadd2", decode_video<kAdd>}, {"vadd4", decode_video<kAdd>},
      {"vsub", decode_video<kSub>}, {"vsub2", decode_video<kSub>}, {"vsub4", decode_video<kSub>},
      {"vmin", decode_video<kMin>}, {"vmin2", decode_video<kMin>}, {"vmin4", decode_video<kMin>},
      {"vmax", decode_video<kMax>}, {"vmax2", decode_video<kMax>}, {"vmax4", decode_video<kMax>},
      {"vset", decode_video<kEqual>}, {"vset2", decode_video<kEqual>},
      {"vset4", decode_video<kEqual>}, {"vabsdiff", decode_video<kAbsDiff>},
      {"vabsdiff2", decode_video<kAbsDiff>}, {"vabsdiff4", decode_video<kAbsDiff>},
      {"vavrg2", decode_video<kAverage>}, {"vavrg4", decode_video<kAverage>},
      {"vshl", decode_video<kShiftLeft>}, {"vshr", decode_video<kShiftRight>},
      {"vmad", decode_video<kMultiplyAdd>}};
  // clang-format on
  return kOpcodes;
}

}  // namespace warpsmith::sim::ptx
