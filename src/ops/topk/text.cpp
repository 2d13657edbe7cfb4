#include "ops/topk/text.hpp"

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/problem.hpp"

namespace warpsmith::topk {
namespace {

constexpr Flag kFlags[] = {
    {'\0', "shape", "", "Sizes, as 8x71664"},
    {'\0', "dtype", "fp32", "fp32, fp16, bf16, fp64, uint8, int8, int16, int32 or int64"},
    {'\0', "strides", "", "In elements, as A,B; contiguous by default"},
    {'k', "k", "", "How many to take, from 0 to the size of the dimension"},
    {'\0', "dim", "-1", "The dimension; -1 is the last"},
    {'\0', "smallest", "", "Take the smallest", true},
    {'\0', "unsorted", "", "Any order will do", true},
    {'\0', "values-strides", "", "As --strides"},
    {'\0', "indices-strides", "", "As --strides"},
    {'\0', "alignment", "16", "Of every pointer, in bytes"}};

TensorDesc described_input(const FlagValues& flags) {
  flags.require("shape");
  TensorDesc x = TensorDesc::contiguous(flags.data_type("dtype"), flags.integers("shape"));
  if (flags.is_given("strides")) x.strides = flags.integers("strides", ',');
  return x;
}

std::string strides_flag(std::string_view name, const TensorDesc& tensor) {
  if (tensor == TensorDesc::contiguous(tensor.dtype, tensor.shape)) return "";
  return fmt::format(" {} {}", name, join(tensor.strides, ","));
}

}  // namespace

std::string format_line(const Spec& spec) {
  std::string line = fmt::format("topk --shape {} --dtype {} -k {}", join(spec.x.shape, "x"),
                                 name_of(spec.x.dtype), spec.k);
  if (spec.dim != std::ssize(spec.x.shape) - 1) line += fmt::format(" --dim {}", spec.dim);
  if (!spec.largest) line += " --smallest";
  if (!spec.sorted) line += " --unsorted";
  line += strides_flag("--strides", spec.x);
  line += strides_flag("--values-strides", values_desc(spec));
  line += strides_flag("--indices-strides", indices_desc(spec));
  if (spec.alignment != kFullAlignment) line += fmt::format(" --alignment {}", spec.alignment);
  return line;
}

std::vector<Flag> line_flags() { return {std::begin(kFlags), std::end(kFlags)}; }

Spec parse_flags(std::span<const std::string> words, const TensorDesc* x) {
  std::vector<std::string> line{"topk"};
  line.insert(line.end(), words.begin(), words.end());
  const FlagValues flags("topk", line_flags(), line);
  for (const std::string_view name : {"shape", "dtype", "strides"}) {
    if (x != nullptr && flags.is_given(name)) {
      throw bad_input("--{} cannot be used with an input file, which describes itself", name);
    }
  }
  TensorDesc input = x != nullptr ? *x : described_input(flags);
  flags.require("k");
  return {.x = std::move(input),
          .k = flags.any_integer("k"),
          .dim = flags.any_integer("dim"),
          .largest = !flags.is_given("smallest"),
          .sorted = !flags.is_given("unsorted"),
          .values_strides = flags.integers("values-strides", ','),
          .indices_strides = flags.integers("indices-strides", ','),
          .alignment = static_cast<int>(flags.integer("alignment", 1, kFullAlignment))};
}

Problems parse_line(std::span<const std::string> words) {
  if (words[0] != "topk") {
    throw bad_input("there is no operation '{:.64}'; topk takes its type from --dtype", words[0]);
  }
  return {std::make_shared<TopkProblem>(parse_flags(words.subspan(1)))};
}

}  // namespace warpsmith::topk
