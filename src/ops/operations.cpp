#include "ops/operations.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "ops/conv/solvers/list.hpp"
#include "ops/conv/text.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/gemm/text.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/layers.hpp"
#include "ops/tensor/elementwise/problem.hpp"
#include "ops/tensor/im2col/problem.hpp"
#include "ops/tensor/text.hpp"
#include "ops/topk/sample/problem.hpp"
#include "ops/topk/sample/text.hpp"
#include "ops/topk/solvers/list.hpp"
#include "ops/topk/text.hpp"

namespace warpsmith {
namespace {

struct OperationRow {
  std::string_view name;  // The first word of its lines, before any suffix for the type.
  Problems (*parse)(std::span<const std::string> words);  // Gets that word too.
  std::span<const Solver* const> (*solvers)();
};

Problems parse_conv(std::span<const std::string> words) {
  auto problems = conv::problems_of(conv::parse_line(words));
  return {std::make_move_iterator(problems.begin()), std::make_move_iterator(problems.end())};
}

Problems parse_gemm(std::span<const std::string> words) {
  return {std::make_shared<gemm::GemmProblem>(gemm::parse_line(words))};
}

template <const nn::Layer& (*layer)()>
OperationRow layer_row() {
  return {layer().command,
          [](std::span<const std::string> words) {
            const nn::LayerProblems problems = layer().parse(nn::Flags(layer(), words));
            return Problems(problems.begin(), problems.end());
          },
          [] { return std::span(layer().solvers); }};
}

std::vector<OperationRow> operations() {
  return {{"conv", parse_conv, conv::every_solver},
          {"topk", topk::parse_line, topk::all_solvers},
          {"sort", topk::parse_line, topk::all_solvers},
          {"kthvalue", topk::parse_line, topk::all_solvers},
          {"median", topk::parse_line, topk::all_solvers},
          {"sample", sampler::parse_line, sampler::all_solvers},
          layer_row<nn::activation_layer>(),
          layer_row<nn::softmax_layer>(),
          layer_row<nn::pooling_layer>(),
          layer_row<nn::lrn_layer>(),
          layer_row<nn::resize_layer>(),
          layer_row<nn::batch_norm_layer>(),
          layer_row<nn::group_norm_layer>(),
          layer_row<nn::layer_norm_layer>(),
          layer_row<nn::rms_norm_layer>(),
          {gemm::kCommand, parse_gemm, gemm::all_solvers},
          {"transform", tensor::parse_line, tensor::elementwise_solvers},
          {"tensor_op", tensor::parse_line, tensor::elementwise_solvers},
          {"im2col", tensor::parse_line, tensor::im2col_solvers},
          {"col2im", tensor::parse_line, tensor::im2col_solvers}};
}

}  // namespace

bool is_operation(std::string_view word) {
  static const std::vector<OperationRow> kOperations = operations();
  for (const OperationRow& operation : kOperations) {
    if (!word.starts_with(operation.name)) continue;
    // Types that we lack are known too, so that the operation can refuse them by name.
    for (const char* type : {"", "fp16", "bfp16", "int8", "fp8", "bfp8", "fp16fp32", "bfp16fp32"}) {
      if (word.substr(operation.name.size()) == type) return true;
    }
  }
  return false;
}

Problems parse_problems(std::span<const std::string> words) {
  const std::string_view first = words.empty() ? std::string_view() : words[0];
  std::vector<std::string> names;
  for (const OperationRow& operation : operations()) {
    if (first.starts_with(operation.name)) return operation.parse(words);
    names.emplace_back(operation.name);
  }
  throw bad_input("a problem starts with '{:.64}'; it must start with an operation: {}", first,
                  join(names, ", "));
}

Problems parse_problems(std::string_view line) { return parse_problems(split_words(line)); }

std::vector<const Solver*> all_solvers() {
  std::vector<const Solver*> solvers;
  for (const OperationRow& operation : operations()) {
    for (const Solver* solver : operation.solvers()) {
      if (std::ranges::count(solvers, solver) == 0) solvers.push_back(solver);
    }
  }
  return solvers;
}

}  // namespace warpsmith
