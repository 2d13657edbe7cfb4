// MFMA: D = A B + C, for one or several blocks at once. It takes no notice of exec.
#include "core/error.hpp"
#include "sim/amdgpu/exec/instructions/matrix_sums.hpp"
#include "sim/amdgpu/exec/instructions/numbers.hpp"
#include "sim/amdgpu/exec/wave.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

enum class Element : u8 { kF32, kF64, kF16, kBf16, kXf32, kI8, kFp8, kBf8 };
using enum Element;

constexpr int bytes_of(Element element) {
  constexpr int kBytes[] = {4, 8, 2, 2, 4, 1, 1, 1};
  return kBytes[static_cast<int>(element)];
}

constexpr float least_normal_of(Element element) {
  return element == kF16   ? 0x1p-14F
         : element == kFp8 ? 0x1p-7F
         : element == kBf8 ? 0x1p-15F
                           : 0x1p-126F;
}

template <Element kElement>
auto element_at(const u32* words, int index, int lane) {
  constexpr int kBytes = bytes_of(kElement);
  const u32 bits = words[index * kBytes / 4 * kLanes + lane] >> index * kBytes % 4 * 8;
  if constexpr (kElement == kF32) return std::bit_cast<float>(bits);
  if constexpr (kElement == kF64) return Lane<double>::read(words, lane);
  if constexpr (kElement == kF16) return fp16_to_float(bits);
  if constexpr (kElement == kBf16) return bf16_to_float(bits);
  if constexpr (kElement == kXf32) return std::bit_cast<float>(bits >> 13 << 13);
  if constexpr (kElement == kI8) return static_cast<u32>(static_cast<s32>(bits << 24) >> 24);
  if constexpr (kElement == kFp8 || kElement == kBf8)
    return fp8_to_float(bits, kElement == kFp8 ? 3 : 2);
}

// A factor's values, by their place in a lane's run and then by lane, and then their powers.
template <class Value>
struct alignas(64) Unpacked {
  Value values[2 * kToPowers + kWidth];
  float largest = 0;  // Infinite if one is not finite. Only where powers are needed.
};

template <class Sums, Element kElement>
void unpack(const u32* words, int run, Unpacked<typename Sums::Value>& __restrict to) {
  constexpr float kLeast = least_normal_of(kElement);
  u32 largest = 0;
  for (int index = 0; index < run; ++index) {
    for (int lane = 0; lane < kLanes; ++lane) {
      auto value = element_at<kElement>(words, index, lane);
      if constexpr (requires { Sums::kFlushesInputs; })
        value = std::abs(value) < kLeast ? 0 : value;
      to.values[index * kLanes + lane] = value;
      if constexpr (requires { Sums::kNeedsPowers; }) {
        to.values[kToPowers + index * kLanes + lane] =
            value == 0 ? 0 : std::max(power_of(value), kLeast);
        largest = std::max(largest, std::bit_cast<u32>(power_of(value)));
      }
    }
  }
  to.largest = std::bit_cast<float>(largest);
}

// Lanes of B may be copies of others.
const u32* arrange_second(const Wave& wave, const Instruction& in, u32* room) {
  const u32 pattern = in.opcode->result == Type::kF64 ? 0 : in.field(61, 3);
  const u32* words = wave.vector(in.sources[1]);
  if (pattern == 0) return words;
  for (int at = 0; at < in.sources[1].words * kLanes; ++at) {
    const u32 lane = at % kLanes;
    const u32 from = pattern <= 2   ? lane % 32 + 32 * (pattern - 1)
                     : pattern == 3 ? (lane + 16) % kLanes
                                    : lane % 16 + 16 * (pattern - 4);
    room[at] = words[at - lane + from];
  }
  return room;
}

// Where an instruction keeps its matrices.
class Layout {
 public:
  explicit Layout(const Instruction& in)
      : shape_(std::bit_cast<MatrixShape>(in.opcode->mode)),
        is_fp64_(in.opcode->result == Type::kF64),
        shared_blocks_(is_fp64_ ? 0 : (1 << in.field(8, 3)) - 1),
        chosen_block_(static_cast<int>(in.field(11, 4)) & shared_blocks_) {}

  int depth() const { return kLanes / shape_.side / shape_.blocks * shape_.run; }
  int registers() const { return shape_.side * shape_.side * shape_.blocks / kLanes; }
  // How many neighbouring lanes of a result share a row.
  int width() const { return std::min<int>(shape_.side, kWidth); }
  // From the first value along k of a row or column, in an Unpacked.
  int offset_of(int k) const {
    return k % shape_.run * kLanes + k / shape_.run * shape_.side * shape_.blocks;
  }

  struct Lanes {
    int row;     // The lane that has the start of the row of A,
    int column;  // and of the column of B.
  };
  Lanes factors_of(int result, int lane) const {
    const int side = shape_.side;
    const int group = side == 4 ? lane / 4 : side == 16 ? lane / 16 : lane / 32;
    int block = side == 4 ? group : side == 16 ? result / 4 : result / 16;
    int row = side == 4 ? result : result % 4 + 4 * group + (side == 32 ? result % 16 / 4 * 8 : 0);
    if (is_fp64_) {
      block = side == 4 ? group % 4 : 0;
      row = side == 4 ? group / 4 : group + 4 * result;
    }
    const int block_of_a = ((block & ~shared_blocks_) | chosen_block_) & (shape_.blocks - 1);
    return {block_of_a * side + row, block * side + (lane & (side - 1))};
  }

 private:
  MatrixShape shape_;
  bool is_fp64_;
  int shared_blocks_;  // A mask: these blocks all take one block's A.
  int chosen_block_;
};

template <class Sum>
void read_addend(const Wave& wave, const Operand& addend, int count, Sum* __restrict sums) {
  if (!addend.is_vector()) {
    using Word = std::conditional_t<sizeof(Sum) == 4, u32, u64>;
    return void(
        std::fill_n(sums, count * kLanes, std::bit_cast<Sum>(static_cast<Word>(addend.bits))));
  }
  for (int r = 0; r < count; ++r) {
    const u32* words = wave.vector(addend.code + r * sizeof(Sum) / 4);
    for (int lane = 0; lane < kLanes; ++lane)
      sums[r * kLanes + lane] = Lane<Sum>::read(words, lane);
  }
}

// Truncated sums work in integers, so one with a product that is not finite is made again.
template <class Value>
[[gnu::noinline]] void redo_special_sums(const Layout& layout, const Value* a, const Value* b,
                                         const float* addends, float* sums) {
  for (int at = 0; at < layout.registers() * kLanes; ++at) {
    const auto [row, column] = layout.factors_of(at / kLanes, at % kLanes);
    double special = std::isfinite(addends[at]) ? 0 : addends[at];
    for (int k = 0; k < layout.depth(); ++k) {
      const auto product =
          static_cast<float>(a[row + layout.offset_of(k)] * b[column + layout.offset_of(k)]);
      if (!std::isfinite(product)) special += product;
    }
    if (special != 0) sums[at] = static_cast<float>(special);
  }
}

template <class Sums, Element kFirst, Element kSecond>
void multiply(Wave& wave, const Instruction& in) {
  using Value = typename Sums::Value;
  using Sum = typename Sums::Sum;
  constexpr int kMostSums = (sizeof(Sum) == 4 ? 32 : 4) * kLanes;
  constexpr bool kIsTruncated = requires { Sums::kNeedsPowers; };
  const Layout layout(in);
  const int run = std::bit_cast<MatrixShape>(in.opcode->mode).run;
  const int count = layout.registers();
  Unpacked<Value> a;
  Unpacked<Value> b;
  u32 room[2 * kLanes];
  unpack<Sums, kFirst>(wave.vector(in.sources[0]), run, a);
  unpack<Sums, kSecond>(arrange_second(wave, in, room), run, b);
  alignas(64) Sum sums[kMostSums + kWidth];
  read_addend(wave, in.sources[2], count, sums);
  if constexpr (requires { Sums::kFlushesInputs; }) {
    for (int at = 0; at < count * kLanes; ++at)
      sums[at] = std::abs(sums[at]) < 0x1p-126F ? 0 : sums[at];
  }
  if constexpr (kFirst == kF64) {
    // On gfx942, the bits that would arrange B negate the three sources.
    const u32 negated = wave.target == kGfx942 ? in.field(61, 3) : 0;
    for (int at = 0; at < kLanes && (negated ^ negated >> 1) % 2 != 0; ++at)
      a.values[at] = -a.values[at];
    for (int at = 0; at < count * kLanes && negated >= 4; ++at) sums[at] = -sums[at];
  }
  const int width = layout.width();
  // A row of four is computed as a whole piece, which reads on past the last lane.
  for (int index = 0; width < kWidth && index < kWidth; ++index) {
    b.values[run * kLanes + index] = b.values[kToPowers + run * kLanes + index] = 0;
    sums[count * kLanes + index] = 0;
  }
  [[maybe_unused]] alignas(64) Value powers[kMostSums + kWidth];
  [[maybe_unused]] alignas(64) s32 units[kMostSums + kWidth];
  // Each pass over the sums adds one group, so that the additions in flight are independent.
  for (int first = 0; first < layout.depth(); first += Sums::kGroup) {
    std::array<int, Sums::kGroup> offsets;
    for (int k = 0; k < Sums::kGroup; ++k) offsets[k] = layout.offset_of(first + k);
    for (int at = 0; at < count * kLanes; at += width) {
      const auto [row, column] = layout.factors_of(at / kLanes, at % kLanes);
      Factors<Value, Sums::kGroup> factors;
      for (int k = 0; k < Sums::kGroup; ++k) {
        factors.a[k] = &a.values[row + offsets[k]];
        factors.b[k] = &b.values[column + offsets[k]];
      }
      if constexpr (kIsTruncated) {
        Sums::sum_products(factors, &powers[at], &units[at]);
      } else {
        alignas(64) Sum piece[kWidth];
        std::memcpy(piece, &sums[at], sizeof piece);
        Sums::add(factors, piece);
        width == kWidth ? std::memcpy(&sums[at], piece, sizeof piece)
                        : std::memcpy(&sums[at], piece, 4 * sizeof(Sum));
      }
    }
    if constexpr (kIsTruncated) Sums::add_products(powers, units, count * kLanes, sums);
  }
  if constexpr (kIsTruncated) {
    if (!(a.largest * b.largest < 0x1p126F)) {
      float addends[kMostSums];
      read_addend(wave, in.sources[2], count, addends);
      redo_special_sums(layout, a.values, b.values, addends, sums);
    }
  }
  for (int r = 0; r < count; ++r) {
    u32* words = wave.vector(in.results[0].code + r * sizeof(Sum) / 4);
    for (int lane = 0; lane < kLanes; ++lane)
      Lane<Sum>::write(words, lane, sums[r * kLanes + lane]);
  }
}

const Handler kMultiplyFp32 = vectorized<multiply<Chained<float>, kF32, kF32>>();

// v_mfma_f32_32x32x2f32 has so few products that finding them would take most of its time.
void multiply_fp32(Wave& wave, const Instruction& in) {
  constexpr int kSide = 32, kSums = 16;
  const auto shape = std::bit_cast<MatrixShape>(in.opcode->mode);
  if (shape.side != kSide || shape.blocks != 1 || in.field(61, 3) != 0)
    return kMultiplyFp32(wave, in);
  const auto a = read_as<std::array<float, kLanes>>(wave.vector(in.sources[0]));
  const auto b = read_as<std::array<float, kLanes>>(wave.vector(in.sources[1]));
  alignas(64) float sums[kSums * kLanes];
  read_addend(wave, in.sources[2], kSums, sums);
  u32* results = wave.vector(in.results[0]);
  for (int line = 0; line < 2 * kSums; ++line) {
    const int row = line / 2 % 4 + line % 2 * 4 + line / 8 * 8;
    for (int j = 0; j < kSide; ++j) {
      const float first = std::fma(a[row], b[j], sums[line * kSide + j]);
      results[line * kSide + j] = std::bit_cast<u32>(std::fma(a[kSide + row], b[kSide + j], first));
    }
  }
}

// The five shapes of a type, with their passes on gfx908 and gfx90a.
constexpr MatrixShape kShapes[] = {
    {32, 2, 0, 16}, {16, 4, 0, 8}, {4, 16, 0, 2}, {32, 1, 0, 16}, {16, 1, 0, 8}};

struct Family {
  u8 targets;
  Element element;
  u8 run;
  std::array<int, 5> numbers;  // By shape; 0 where it has none.
  const char* type;
  Handler handler;
  Handler short_handler = nullptr;  // For several blocks, if their k is less than a group.
};

void add_opcode(Opcodes& opcodes, const Family& family, int number, MatrixShape shape,
                Target naming, Handler handler) {
  const char* sum = family.element == kI8 ? "i32" : family.element == kF64 ? "f64" : "f32";
  const int depth = kLanes / shape.side / shape.blocks * shape.run;
  const std::string blocks = naming != kGfx942   ? ""
                             : shape.blocks == 1 ? "_"
                                                 : fmt::format("_{}b_", shape.blocks);
  Opcode& opcode = opcodes.add(
      Table::kPacked, number,
      fmt::format("v_mfma_{0}_{1}x{1}x{2}{3}{4}", sum, shape.side, depth, blocks, family.type),
      handler);
  opcode.with(kMatrix).on(family.targets & (naming == kGfx942 ? u8{kGfx942} : kBeforeGfx942));
  opcode.mode = std::bit_cast<u32>(shape);
  opcode.result = family.element == kI8    ? Type::kI32
                  : family.element == kF64 ? Type::kF64
                                           : Type::kF32;
  opcode.sources.fill(family.element == kF32 ? Type::kF32 : Type::kI32);
  opcode.result_words = shape.side * shape.side * shape.blocks / kLanes * words_of(opcode.result);
  const auto factor_words = static_cast<u8>(shape.run * bytes_of(family.element) / 4);
  opcode.source_words = {factor_words, factor_words, opcode.result_words};
}

void add_family(Opcodes& opcodes, const Family& family) {
  for (std::size_t i = 0; i < family.numbers.size(); ++i) {
    for (const Target naming : {kGfx90a, kGfx942}) {
      if (family.numbers[i] == 0 ||
          (family.targets & (naming == kGfx942 ? u8{kGfx942} : kBeforeGfx942)) == 0)
        continue;
      MatrixShape shape = kShapes[i];
      shape.run = family.run;
      if (family.element == kF64 && shape.side == 4) shape = {4, 4, 1, 4};
      if (naming == kGfx942 && shape.blocks == 1 && family.element != kF32 &&
          family.element != kF64)
        shape.passes /= 2;
      const bool is_short = shape.blocks > 1 && family.short_handler != nullptr;
      add_opcode(opcodes, family, family.numbers[i], shape, naming,
                 is_short ? family.short_handler : family.handler);
    }
  }
}

template <class Sums, Element kFirst, Element kSecond = kFirst>
Handler fast() {
  return vectorized<multiply<Sums, kFirst, kSecond>>();
}

}  // namespace

void add_matrix_opcodes(Opcodes& opcodes) {
  using Bytes = Truncated<float, 16, true>;
  const Family families[] = {
      {kEveryTarget, kF32, 1, {64, 65, 66, 68, 69}, "f32", vectorized<multiply_fp32>()},
      {kFromGfx90a, kF64, 1, {0, 0, 111, 0, 110}, "f64", fast<Chained<double>, kF64>()},
      {kBeforeGfx942, kI8, 4, {80, 81, 82, 84, 85}, "i8", fast<Chained<u32>, kI8>()},
      {kGfx942, kI8, 4, {80, 81, 82}, "i8", fast<Chained<u32>, kI8>()},
      {kGfx942, kI8, 8, {0, 0, 0, 86, 87}, "i8", fast<Chained<u32>, kI8>()},
      {kGfx908, kF16, 4, {72, 73, 74, 76, 77}, "f16", fast<Exact<4>, kF16>()},
      {kGfx90a, kF16, 4, {72, 73, 74, 76, 77}, "f16", fast<Pairwise<4, false>, kF16>()},
      {kGfx942,
       kF16,
       4,
       {72, 73, 74, 76, 77},
       "f16",
       fast<Truncated<float, 8>, kF16>(),
       multiply<Truncated<float, 4>, kF16, kF16>},
      {kGfx908, kBf16, 2, {104, 105, 107, 108, 109}, "bf16", fast<Exact<2>, kBf16>()},
      {kGfx90a,
       kBf16,
       2,
       {104, 105, 107, 108, 109},
       "bf16",
       multiply<Pairwise<2, true>, kBf16, kBf16>},
      {kGfx90a, kBf16, 4, {99, 100, 101, 102, 103}, "bf16_1k", fast<Pairwise<4, true>, kBf16>()},
      {kGfx942,
       kBf16,
       4,
       {93, 94, 95, 96, 97},
       "bf16",
       fast<Truncated<double, 8>, kBf16>(),
       multiply<Truncated<double, 4>, kBf16, kBf16>},
      {kGfx942, kXf32, 2, {0, 0, 0, 63, 62}, "xf32", multiply<Truncated<double, 4>, kXf32, kXf32>},
      {kGfx942, kBf8, 8, {0, 0, 0, 116, 112}, "bf8_bf8", multiply<Bytes, kBf8, kBf8>},
      {kGfx942, kBf8, 8, {0, 0, 0, 117, 113}, "bf8_fp8", multiply<Bytes, kBf8, kFp8>},
      {kGfx942, kFp8, 8, {0, 0, 0, 118, 114}, "fp8_bf8", multiply<Bytes, kFp8, kBf8>},
      {kGfx942, kFp8, 8, {0, 0, 0, 119, 115}, "fp8_fp8", fast<Bytes, kFp8>()}};
  for (const Family& family : families) add_family(opcodes, family);

  const auto add_sparse = [&](int number, const std::string& name) {
    opcodes.add(Table::kPacked, number, "v_smfmac_" + name).with(kMatrix).on(kGfx942);
  };
  for (int number = 98;
       const char* name : {"f32_16x16x32_f16", "f32_32x32x16_f16", "f32_16x16x32_bf16",
                           "f32_32x32x16_bf16", "i32_16x16x64_i8", "i32_32x32x32_i8"}) {
    add_sparse(std::exchange(number, number + 2), name);
  }
  for (int number = 120; const char* shape : {"16x16x64", "32x32x32"}) {
    for (const char* types : {"bf8_bf8", "bf8_fp8", "fp8_bf8", "fp8_fp8"})
      add_sparse(number++, fmt::format("f32_{}_{}", shape, types));
  }
}

}  // namespace warpsmith::sim::amdgpu
