#include "ops/topk/sample/text.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"
#include "ops/topk/sample/problem.hpp"
#include "ops/topk/text.hpp"

namespace warpsmith::sampler {
namespace {

constexpr Flag kFlags[] = {
    {'\0', "shape", "", "Rows and vocabulary, as 64x151936"},
    {'\0', "dtype", "fp32", "fp32, fp16 or bf16"},
    {'\0', "strides", "", "In elements, as A,B; contiguous by default"},
    {'\0', "temperature", "1", "0 takes the highest logit"},
    {'k', "top-k", "0", "0 for no limit"},
    {'\0', "top-p", "1", "From 0 to 1"},
    {'\0', "min-p", "0", "From 0 to 1"},
    {'\0', "order", "vllm", "Whose order of filters: vllm or sglang"},
    {'\0', "arrays", "", "What has an element for each row, as NAME[:TYPE[:STRIDE]],..."},
    {'\0', "alignment", "16", "Of every pointer, in bytes"}};

constexpr std::array<std::string_view, 2> kOrders{"vllm", "sglang"};

Column usual_column(std::size_t operand) {
  if (operand == kTemperature || operand >= kTopP) return {DataType::kFp32};
  return {operand == kTopK ? DataType::kInt32 : DataType::kInt64};
}

void parse_column(std::string_view entry, Spec& spec) {
  const auto parts = split(entry, ':');
  const auto* name =
      std::find(kOperandNames.begin() + 1, kOperandNames.end(), parts.empty() ? "" : parts[0]);
  const std::optional<DataType> dtype =
      parts.size() > 1 ? parse_data_type(parts[1]) : DataType::kFp32;
  if (name == kOperandNames.end() || !dtype || parts.size() > 3) {
    throw bad_input(
        "--arrays has '{:.64}'; each entry must be NAME[:TYPE[:STRIDE]], with a name among {}",
        entry,
        join(std::vector<std::string>(kOperandNames.begin() + 1, kOperandNames.end()), ", "));
  }
  Column& column = spec.columns[name - kOperandNames.begin()].emplace(
      usual_column(name - kOperandNames.begin()));
  if (parts.size() > 1) column.dtype = *dtype;
  if (parts.size() > 2) column.stride = parse_integer(parts[2], "a stride in --arrays");
}

}  // namespace

std::string format_line(const Spec& spec) {
  const Sampling& settings = spec.settings;
  std::string line = fmt::format("sample --shape {} --dtype {}", join(spec.logits.shape, "x"),
                                 name_of(spec.logits.dtype));
  line += topk::strides_flag("--strides", spec.logits);
  if (settings.temperature != 1) line += fmt::format(" --temperature {}", settings.temperature);
  if (settings.top_k != 0) line += fmt::format(" --top-k {}", settings.top_k);
  if (settings.top_p != 1) line += fmt::format(" --top-p {}", settings.top_p);
  if (settings.min_p != 0) line += fmt::format(" --min-p {}", settings.min_p);
  if (settings.order == FilterOrder::kSglang) line += " --order sglang";
  std::vector<std::string> entries;
  for (std::size_t i = kTokens; i < kOperandCount; ++i) {
    const std::optional<Column>& column = spec.columns[i];
    if (!column || (i <= kSeed && column == usual_column(i))) continue;
    std::string& entry = entries.emplace_back(kOperandNames[i]);
    if (column != usual_column(i)) entry += fmt::format(":{}", name_of(column->dtype));
    if (column->stride != 1) entry += fmt::format(":{}", column->stride);
  }
  if (!entries.empty()) line += " --arrays " + join(entries, ",");
  if (spec.alignment != kFullAlignment) line += fmt::format(" --alignment {}", spec.alignment);
  return line;
}

std::vector<Flag> line_flags() { return {std::begin(kFlags), std::end(kFlags)}; }

Spec parse_flags(std::span<const std::string> words, const TensorDesc* logits) {
  const FlagValues flags = topk::read_flags("sample", line_flags(), words);
  Spec spec{
      .logits = topk::input_of(flags, logits),
      .settings = {flags.real("temperature"), flags.any_integer("top-k"), flags.real("top-p"),
                   flags.real("min-p"), static_cast<FilterOrder>(flags.choice("order", kOrders))},
      .alignment = static_cast<int>(flags.integer("alignment", 1, kFullAlignment))};
  if (flags.is_given("arrays")) {
    for (const auto& entry : split(flags.value("arrays"), ',')) parse_column(entry, spec);
  }
  return spec;
}

Problems parse_line(std::span<const std::string> words) {
  if (words[0] != "sample") {
    throw bad_input("there is no operation '{:.64}'; sample takes its type from --dtype", words[0]);
  }
  return {std::make_shared<SampleProblem>(parse_flags(words.subspan(1)))};
}

}  // namespace warpsmith::sampler
