#include "ops/topk/text.hpp"

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/problem.hpp"

namespace warpsmith::topk {
namespace {

constexpr Flag kCommonFlags[] = {
    {'\0', "shape", "", "Sizes, as 8x71664"},
    {'\0', "dtype", "fp32", "fp32, fp16, bf16, fp64, uint8, int8, int16, int32 or int64"},
    {'\0', "strides", "", "In elements, as A,B; contiguous by default"},
    {'\0', "dim", "-1", "The dimension; -1 is the last"},
    {'\0', "values-strides", "", "As --strides"},
    {'\0', "indices-strides", "", "As --strides"},
    {'\0', "alignment", "16", "Of every pointer, in bytes"}};

constexpr Flag kNoValues{'\0', "no-values", "", "Write only the indices", true};
constexpr Flag kIndicesType{'\0', "indices-dtype", "int64", "int64 or int32"};

constexpr Flag kTopkFlags[] = {
    {'k', "k", "", "How many to take, from 0 to the size of the dimension"},
    {'\0', "smallest", "", "Take the smallest", true},
    {'\0', "unsorted", "", "Any order will do", true},
    kNoValues,
    kIndicesType,
    {'\0', "ragged", "", "Each row has a length of its own", true},
    {'\0', "lengths-dtype", "int32", "int32 or int64"},
    {'\0', "lengths-strides", "", "As --strides"}};
constexpr Flag kSortFlags[] = {
    {'\0', "descending", "", "The largest first", true}, kNoValues, kIndicesType};
constexpr Flag kKthValueFlags[] = {{'k', "k", "", "Which of the smallest to take, from 1"}};

Spec top_k_spec(const FlagValues& flags, const TensorDesc& x, std::int64_t dim) {
  Spec spec{.x = x,
            .k = flags.any_integer("k"),
            .dim = dim,
            .largest = !flags.is_given("smallest"),
            .sorted = !flags.is_given("unsorted"),
            .lengths_strides = flags.integers("lengths-strides", ',')};
  if (flags.is_given("ragged")) spec.lengths_dtype = flags.data_type("lengths-dtype");
  for (const std::string_view name : {"lengths-dtype", "lengths-strides"}) {
    if (!spec.lengths_dtype && flags.is_given(name)) throw bad_input("--{} needs --ragged", name);
  }
  return spec;
}

}  // namespace

std::string strides_flag(std::string_view name, const TensorDesc& tensor) {
  if (tensor == TensorDesc::contiguous(tensor.dtype, tensor.shape)) return "";
  return fmt::format(" {} {}", name, join(tensor.strides, ","));
}

FlagValues read_flags(std::string_view command, std::vector<Flag> flags,
                      std::span<const std::string> words) {
  std::vector<std::string> line{std::string(command)};
  line.insert(line.end(), words.begin(), words.end());
  return {command, std::move(flags), line};
}

TensorDesc input_of(const FlagValues& flags, const TensorDesc* x) {
  for (const std::string_view name : {"shape", "dtype", "strides"}) {
    if (x != nullptr && flags.is_given(name)) {
      throw bad_input("--{} cannot be used with an input file, which describes itself", name);
    }
  }
  if (x != nullptr) return *x;
  flags.require("shape");
  TensorDesc input = TensorDesc::contiguous(flags.data_type("dtype"), flags.integers("shape"));
  if (flags.is_given("strides")) input.strides = flags.integers("strides", ',');
  return input;
}

std::string format_line(const Spec& spec) {
  const bool is_top_k = spec.first == 0 && !spec.prefers_nan;
  std::string line = fmt::format("{} --shape {} --dtype {}",
                                 is_top_k           ? "topk"
                                 : spec.prefers_nan ? "median"
                                                    : "kthvalue",
                                 join(spec.x.shape, "x"), name_of(spec.x.dtype));
  if (!spec.prefers_nan) line += fmt::format(" -k {}", spec.k);
  if (spec.dim != std::ssize(spec.x.shape) - 1) line += fmt::format(" --dim {}", spec.dim);
  if (is_top_k && !spec.largest) line += " --smallest";
  if (!spec.sorted) line += " --unsorted";
  line += strides_flag("--strides", spec.x);
  line += spec.has_values ? strides_flag("--values-strides", values_desc(spec)) : " --no-values";
  if (spec.indices_dtype == DataType::kInt32) line += " --indices-dtype int32";
  line += strides_flag("--indices-strides", indices_desc(spec));
  if (spec.lengths_dtype) {
    line +=
        spec.lengths_dtype == DataType::kInt64 ? " --ragged --lengths-dtype int64" : " --ragged";
    line += strides_flag("--lengths-strides", lengths_desc(spec));
  }
  if (spec.alignment != kFullAlignment) line += fmt::format(" --alignment {}", spec.alignment);
  return line;
}

std::vector<Flag> line_flags(std::string_view command) {
  if (command == "topk") return merged(kCommonFlags, kTopkFlags);
  if (command == "sort") return merged(kCommonFlags, kSortFlags);
  if (command == "kthvalue") return merged(kCommonFlags, kKthValueFlags);
  if (command == "median") return merged(kCommonFlags, {});
  throw bad_input("there is no operation '{:.64}'; a selection takes its type from --dtype",
                  command);
}

Spec parse_flags(std::string_view command, std::span<const std::string> words,
                 const TensorDesc* x) {
  const FlagValues flags = read_flags(command, line_flags(command), words);
  const TensorDesc input = input_of(flags, x);
  if (flags.has_flag("k")) flags.require("k");
  const std::int64_t dim = flags.any_integer("dim");
  Spec spec = command == "topk"     ? top_k_spec(flags, input, dim)
              : command == "sort"   ? sort_spec(input, dim, flags.is_given("descending"))
              : command == "median" ? median_spec(input, dim)
                                    : kth_value_spec(input, flags.any_integer("k"), dim);
  if (flags.has_flag("no-values")) {
    spec.has_values = !flags.is_given("no-values");
    spec.indices_dtype = flags.data_type("indices-dtype");
  }
  spec.values_strides = flags.integers("values-strides", ',');
  spec.indices_strides = flags.integers("indices-strides", ',');
  spec.alignment = static_cast<int>(flags.integer("alignment", 1, kFullAlignment));
  return spec;
}

Problems parse_line(std::span<const std::string> words) {
  return {std::make_shared<TopkProblem>(parse_flags(words[0], words.subspan(1)))};
}

}  // namespace warpsmith::topk
