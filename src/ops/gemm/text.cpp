#include "ops/gemm/text.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/epilogue_flags.hpp"
#include "ops/gemm/problem.hpp"

namespace warpsmith::gemm {
namespace {

constexpr Flag kFlags[] = {
    {'b', "batch_count", "1", "Matrices in each operand"},
    {'m', "a_h", "256", "Rows of a and c"},
    {'n', "b_w", "256", "Columns of b and c"},
    {'k', "a_w", "256", "Terms in each sum"},
    {'u', "transA", "0", "a is stored transposed"},
    {'v', "transB", "0", "b is stored transposed"},
    {'C', "isColMajor", "0", "All three are stored by columns"},
    {'A', "alpha", "1", "Scales the product"},
    {'B', "beta", "0", "Scales the old c"},
    {'F', "forw", "1", "1 or 0; there is only one pass"},
    {'\0', "lda", "", "From one stored line of a to the next; dense by default"},
    {'\0', "ldb", "", "Of b, likewise"},
    {'\0', "ldc", "", "Of c, likewise"},
    {'\0', "stride_a", "", "From one matrix of a to the next; 0 for one that all share"},
    {'\0', "stride_b", "", "Of b, likewise"},
    {'\0', "stride_c", "", "Of c, likewise"},
    {'\0', "a_strides", "", "Instead, any strides of a: BATCHxROWxCOLUMN"},
    {'\0', "b_strides", "", "Of b, likewise"},
    {'\0', "c_strides", "", "Of c, likewise"},
    {'\0', "tf32", "0", "fp32 inputs may be rounded to TF32"},
    {'\0', "alignment", "16", "Of every pointer, in bytes"},
    {'V', "verify", "0", "Verify the result"}};

// A matrix as BLAS stores it: `count` lines of `length` adjacent elements.
struct Lines {
  Lines(const TensorDesc& matrix, bool by_columns)
      : count(matrix.shape[by_columns ? 2 : 1]),
        length(matrix.shape[by_columns ? 1 : 2]),
        pitch(count > 1 ? matrix.strides[by_columns ? 2 : 1] : length),
        fits(length <= 1 || matrix.strides[by_columns ? 1 : 2] == 1) {
    fits = fits && pitch >= length;
  }

  std::int64_t count, length, pitch;
  bool fits;  // Whether the matrix is stored so.
};

// Saturates, so that the problem can refuse what would have overflowed.
std::int64_t dense_batch_stride(std::int64_t lines, std::int64_t pitch) {
  return pitch > 0 && lines > kMaxTensorExtent / pitch ? kMaxTensorExtent : lines * pitch;
}

Strides read_strides(const FlagValues& flags, const Spec& spec, OperandIndex matrix,
                     bool by_columns) {
  const std::string name(kOperandNames[matrix]);
  const std::string pitch_flag = "ld" + name, batch_flag = "stride_" + name;
  if (const std::string all = name + "_strides"; flags.is_given(all)) {
    if (flags.is_given(pitch_flag) || flags.is_given(batch_flag)) {
      throw bad_input("--{} replaces --{} and --{}; give one or the other", all, pitch_flag,
                      batch_flag);
    }
    const auto strides = parse_integers(to_lower(flags.value(all)), 'x', "--" + all);
    if (strides.size() == 3) return {strides[0], strides[1], strides[2]};
    throw bad_input("--{} is '{:.64}'; it must have 3 numbers", all, flags.value(all));
  }
  const Lines lines(describe(spec, matrix), by_columns);
  const std::int64_t pitch = flags.is_given(pitch_flag)
                                 ? flags.integer(pitch_flag, lines.length, kMaxTensorExtent)
                                 : lines.length;
  const std::int64_t batch = flags.is_given(batch_flag)
                                 ? flags.integer(batch_flag, 0, kMaxTensorExtent)
                                 : dense_batch_stride(lines.count, pitch);
  return by_columns ? Strides{batch, 1, pitch} : Strides{batch, pitch, 1};
}

// A row or a column can be read either way: then the way that needs the fewest flags.
bool is_by_columns(const TensorDesc& matrix, bool usual) {
  const Lines as_usual(matrix, usual), transposed(matrix, !usual);
  const bool transposes =
      transposed.fits && (!as_usual.fits || (as_usual.pitch != as_usual.length &&
                                             transposed.pitch == transposed.length));
  return usual != (transposes && element_count(matrix) > 0);
}

std::string stride_flags(const TensorDesc& matrix, std::string_view name, bool by_columns) {
  if (element_count(matrix) == 0) return {};
  const Lines lines(matrix, by_columns);
  if (!lines.fits) return fmt::format(" --{}_strides {}", name, join(matrix.strides, "x"));
  std::string text;
  if (lines.pitch != lines.length) text += fmt::format(" --ld{} {}", name, lines.pitch);
  if (matrix.shape[0] > 1 && matrix.strides[0] != dense_batch_stride(lines.count, lines.pitch)) {
    text += fmt::format(" --stride_{} {}", name, matrix.strides[0]);
  }
  return text;
}

}  // namespace

std::vector<Flag> line_flags() { return merged(merged(kFlags, epilogue_flags()), kDriverFlags); }

Spec parse_line(std::span<const std::string> words) {
  std::string_view command = words[0];
  const bool widens = command == "gemmfp16fp32" || command == "gemmbfp16fp32";
  if (widens) command.remove_suffix(4);
  const DataType dtype = type_in(command, kCommand);
  const FlagValues flags(kCommand, line_flags(), words);
  const auto is_set = [&](std::string_view name) { return flags.integer(name, 0, 1) != 0; };
  is_set("forw");
  Spec spec{.dtype = dtype,
            .result_type = widens ? DataType::kFp32 : dtype,
            .tf32 = is_set("tf32"),
            .batch = flags.integer("batch_count"),
            .m = flags.integer("a_h"),
            .n = flags.integer("b_w"),
            .k = flags.integer("a_w"),
            .epilogue = read_epilogue(flags, flags.real("alpha"), flags.real("beta")),
            .alignment = static_cast<int>(flags.integer("alignment", 1, kFullAlignment))};
  const bool by_columns = is_set("isColMajor");
  spec.a = read_strides(flags, spec, kA, by_columns != is_set("transA"));
  spec.b = read_strides(flags, spec, kB, by_columns != is_set("transB"));
  spec.c = read_strides(flags, spec, kC, by_columns);
  return spec;
}

std::string canonical_line(const Spec& spec) {
  const TensorDesc a = describe(spec, kA), b = describe(spec, kB), c = describe(spec, kC);
  const bool by_columns = is_by_columns(c, false);
  const bool a_by_columns = is_by_columns(a, by_columns);
  const bool b_by_columns = is_by_columns(b, by_columns);
  std::string line = fmt::format("{}{}{}", kCommand, kTypeSuffixes[static_cast<int>(spec.dtype)],
                                 spec.result_type != spec.dtype ? "fp32" : "");
  if (spec.batch != 1) line += fmt::format(" -b {}", spec.batch);
  line += fmt::format(" -m {} -n {} -k {} -u {:d} -v {:d}", spec.m, spec.n, spec.k,
                      a_by_columns != by_columns, b_by_columns != by_columns);
  if (by_columns) line += " -C 1";
  if (spec.epilogue.alpha != 1) line += fmt::format(" -A {}", spec.epilogue.alpha);
  if (spec.epilogue.beta != 0) line += fmt::format(" -B {}", spec.epilogue.beta);
  line += stride_flags(a, "a", a_by_columns) + stride_flags(b, "b", b_by_columns) +
          stride_flags(c, "c", by_columns);
  line += epilogue_text(spec.epilogue);
  if (spec.tf32) line += " --tf32 1";
  if (spec.alignment != kFullAlignment) line += fmt::format(" --alignment {}", spec.alignment);
  return line;
}

}  // namespace warpsmith::gemm
