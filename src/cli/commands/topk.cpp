// topk, sort, kthvalue and median.
#include "cli/driver/driver_flags.hpp"
#include "cli/options.hpp"
#include "cli/selection/checked_call.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "ops/topk/check/judge.hpp"
#include "ops/topk/check/trials.hpp"
#include "ops/topk/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::cli {
namespace {

struct Help {
  const char* summary;
  const char* example;
};

Help help_for(std::string_view command) {
  if (command == "sort")
    return {"A stable sort along a dimension, with the elements' indices.", "--descending"};
  if (command == "kthvalue")
    return {"The k-th smallest element along a dimension, and its index.", "-k 700"};
  if (command == "median") {
    return {"The lower middle element along a dimension, or its first NaN, and its index.",
            "--dim 0"};
  }
  return {"The k largest or smallest elements along a dimension, and their indices.", "-k 100"};
}

struct Request {
  CommonOptions common;
  std::string input, lengths, values, indices, data, solver;
  std::int64_t seed = kDefaultSeed;
  std::vector<std::string> problem_words;
};

Request parse_request(const Invocation& invocation) {
  Request request;
  const std::string_view command = invocation.name;
  const Help help = help_for(command);
  Syntax line{
      .summary = help.summary,
      .options = {{"--input", &request.input, "A .npy file to read"},
                  {"--data", &request.data,
                   "Generated data: normal (default), equal, masked, low-bits, ascending, "
                   "descending, periodic, ties, zeros, nans or random-bits"},
                  {"--seed", &request.seed, "For generated data"},
                  {"--values", &request.values, "A .npy file to write; bf16 becomes float32"},
                  {"--indices", &request.indices, "A .npy file to write"},
                  {"--solver", &request.solver, "NAME[:CONFIG], in place of the chosen one"}},
      .common = &request.common,
      .takes_timing = true,
      .rest = &request.problem_words,
      .footer =
          fmt::format("{}\n\nNaN ranks highest, and the lowest index wins a tie. The result is "
                      "always checked.\n"
                      "Example: warpsmith {} --shape 8x71664 --dtype bf16 {} --indices where.npy",
                      describe_flags(topk::line_flags(command)), command, help.example)};
  if (command == "topk") {
    line.options.push_back({"--lengths", &request.lengths, "A .npy file with each row's length"});
  }
  parse(invocation, line);
  if (!request.input.empty() && !request.data.empty()) {
    throw bad_input("--data cannot be used with --input");
  }
  return request;
}

std::optional<NpyArray> read_if_given(const std::string& path) {
  return path.empty() ? std::nullopt : std::optional(read_npy(path));
}

std::string first_row(const CheckedCall& call, const topk::TopkProblem& problem) {
  if (problem.is_empty()) return {};
  const auto line = [&](const char* name, int operand, DataType dtype, std::int64_t step) {
    return fmt::format("First row's {}:{}\n", name,
                       call.preview(operand, dtype, step, problem.written()));
  };
  const Offsets& step = problem.layout().step;
  return (problem.spec().has_values ? line("values", topk::kValues, problem.dtype(), step.values)
                                    : "") +
         line("indices", topk::kIndices, problem.spec().indices_dtype, step.indices);
}

}  // namespace

int topk_command(const Invocation& invocation) {
  const Request request = parse_request(invocation);
  const OutputFiles outputs({{"--values", request.values}, {"--indices", request.indices}},
                            {{"--input", request.input}, {"--lengths", request.lengths}});
  const DataKind kind = request.data.empty() ? kNormal : topk::parse_data_kind(request.data);
  std::optional<NpyArray> input = read_if_given(request.input);
  const std::optional<NpyArray> lengths = read_if_given(request.lengths);
  topk::Spec spec =
      topk::parse_flags(invocation.name, request.problem_words, input ? &input->desc : nullptr);
  if (lengths) topk::set_lengths(spec, lengths->desc);
  if (input && spec.lengths_dtype && !lengths)
    throw bad_input("--ragged with --input needs --lengths");
  if (!spec.has_values && !request.values.empty())
    throw bad_input("--values cannot be used with --no-values");
  const auto problem = std::make_shared<topk::TopkProblem>(spec);

  Device& device = open_device(request.common.device);
  CheckedCall call(device, problem, request.solver);
  if (input) {
    call.upload(topk::kX, *input);
    input.reset();
  } else {
    topk::fill_input(device, *problem, call.pointers()[topk::kX], kind, request.seed);
  }
  if (problem->is_ragged() && !problem->is_empty()) {
    lengths
        ? call.upload(topk::kLengths, *lengths)
        : topk::fill_lengths(device, *problem, call.pointers()[topk::kLengths], kind, request.seed);
  }

  const topk::Judge judge(device, *problem, call.pointers());
  call.run([&] { return judge.complaint(call.pointers()); });
  call.report(request.common.json,
              [&] { return first_row(call, *problem) + "Verifies OK: the result is exact"; });
  call.save(outputs.find("--values"), topk::kValues, topk::values_desc(spec));
  call.save(outputs.find("--indices"), topk::kIndices, topk::indices_desc(spec));
  return kExitOk;
}

}  // namespace warpsmith::cli
