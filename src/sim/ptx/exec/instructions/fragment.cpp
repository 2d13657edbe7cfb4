#include "sim/ptx/exec/instructions/fragment.hpp"

#include <bit>
#include <charconv>

namespace warpsmith::sim::ptx {

Fragment::Fragment(MatrixShape shape, MatrixRole role, MatrixElement element) : element(element) {
  constexpr u32 kBits[] = {16, 16, 32, 32, 64, 32, 8, 8, 4, 4, 1, 8, 8};
  bits = kBits[static_cast<u32>(element)];
  const bool is_accumulator = role == MatrixRole::kAccumulator;
  // A product of 8 by 32 is computed as its transpose.
  const bool is_transposed = shape.log_n > shape.log_m;
  lines_are_rows = is_accumulator ? !is_transposed : role == MatrixRole::kA;
  lines = 1U << (lines_are_rows ? shape.log_m : shape.log_n);
  length = 1U << (!is_accumulator ? shape.log_k : is_transposed ? shape.log_m : shape.log_n);
  run = is_accumulator ? 2 : per_register();
  tiles_go_along = role == MatrixRole::kB && !is_transposed;
}

Fragment::Place Fragment::place_of(int lane, u32 index) const {
  // All the sizes are powers of two.
  const int log_run = std::countr_zero(run);
  const u32 tile = index >> log_run;
  const u32 period = tiles_go_along ? length / 4 >> log_run : lines / 8;
  const u32 quick = tile & (period - 1);
  const u32 slow = tile >> std::countr_zero(period);
  const Place corner = tiles_go_along ? Place{slow, quick} : Place{quick, slow};
  return {corner.line * 8 + lane / 4, (corner.along * 4 + lane % 4) * run + (index & (run - 1))};
}

MatrixShape take_matrix_shape(Decoder& decoder) {
  std::string_view text = decoder.take_starting("m");
  const auto take_size = [&](char letter, u32 least, u32 most) {
    u32 size = 0;
    if (text.starts_with(letter)) {
      text = {std::from_chars(text.data() + 1, text.data() + text.size(), size).ptr,
              text.data() + text.size()};
    }
    if (!std::has_single_bit(size) || size < least || size > most) {
      decoder.refuse("its shape is not supported");
    }
    return static_cast<u32>(std::countr_zero(size));
  };
  const MatrixShape shape{take_size('m', 8, 32), take_size('n', 8, 32), take_size('k', 4, 256)};
  if (!text.empty() || shape.log_m + shape.log_n > 8) decoder.refuse("its shape is not supported");
  return shape;
}

std::vector<MatrixElement> take_matrix_elements(Decoder& decoder) {
  std::vector<MatrixElement> elements;
  for (int found = 0;
       (found = decoder.take_one_of({"f16", "bf16", "tf32", "f32", "f64", "s32", "s8", "u8", "s4",
                                     "u4", "b1", "e4m3", "e5m2"})) >= 0;) {
    elements.push_back(static_cast<MatrixElement>(found));
  }
  return elements;
}

}  // namespace warpsmith::sim::ptx
