#include <algorithm>
#include <cmath>

#include "cli/driver/driver_flags.hpp"
#include "cli/npy.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "cli/timing.hpp"
#include "core/error.hpp"
#include "core/tensor.hpp"
#include "ops/topk/check/judge.hpp"
#include "ops/topk/check/reference.hpp"
#include "ops/topk/check/trials.hpp"
#include "ops/topk/text.hpp"
#include "tune/routine.hpp"
#include "tune/timer.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::cli {
namespace {

constexpr const char* kNotes = R"(

NaN ranks highest, and the lowest index wins a tie. The result is always checked.
Example: warpsmith topk --shape 8x71664 --dtype bf16 -k 100 --indices top.npy)";

struct Request {
  CommonOptions common;
  std::string input, values, indices, data, solver;
  std::int64_t seed = kDefaultSeed;
  std::vector<std::string> problem_words;
};

Request parse_request(const Invocation& invocation) {
  Request request;
  parse(invocation,
        {.summary = "The k largest or smallest elements along a dimension, and their indices.",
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
         .footer = describe_flags(topk::line_flags()) + kNotes});
  if (!request.input.empty() && !request.data.empty()) {
    throw bad_input("--data cannot be used with --input");
  }
  return request;
}

// A call's three tensors on the device, each with no more than the problem's alignment.
class Tensors {
 public:
  Tensors(Device& device, const topk::TopkProblem& problem) : device_(device) {
    for (const Operand& operand : problem.operands()) {
      const int offset =
          std::max(problem.alignment(), size_of(operand.desc.dtype)) % kFullAlignment;
      const std::int64_t bytes = std::max<std::int64_t>(offset + span_bytes(operand.desc), 1);
      void* start = buffers_.emplace_back(device, bytes, operand.name).data();
      if (span_bytes(operand.desc) > element_count(operand.desc) * size_of(operand.desc.dtype)) {
        device.fill(start, 0, bytes, nullptr);  // The gaps are copied with the elements.
      }
      pointers_.push_back(static_cast<char*>(start) + offset);
    }
  }

  std::span<void* const> pointers() const { return pointers_; }

  // An output's elements in C order.
  std::string download(topk::OperandIndex operand, const TensorDesc& desc) const {
    std::string span(span_bytes(desc), '\0');
    if (span.empty()) return span;
    device_.copy_to_host(span.data(), pointers_[operand], std::ssize(span));
    if (desc == TensorDesc::contiguous(desc.dtype, desc.shape)) return span;
    std::string dense;
    const int size = size_of(desc.dtype);
    for (std::int64_t i = 0, count = element_count(desc); i < count; ++i) {
      std::int64_t offset = 0;
      for (std::int64_t d = std::ssize(desc.shape) - 1, rest = i; d >= 0; rest /= desc.shape[d--]) {
        offset += rest % desc.shape[d] * desc.strides[d];
      }
      dense.append(span, offset * size, size);
    }
    return dense;
  }

  // The start of an output's first row, as text.
  std::string preview(topk::OperandIndex operand, DataType dtype, std::int64_t step,
                      std::int64_t k) const {
    constexpr std::int64_t kShown = 8;
    std::string text;
    for (std::int64_t i = 0; i < std::min(k, kShown); ++i) {
      std::byte element[8];
      device_.copy_to_host(element,
                           static_cast<char*>(pointers_[operand]) + i * step * size_of(dtype),
                           size_of(dtype));
      const long double number = topk::number_at(element, 0, dtype);
      text += is_floating(dtype) ? fmt::format(" {:g}", static_cast<double>(number))
                                 : fmt::format(" {}", static_cast<std::int64_t>(number));
    }
    return k > kShown ? text + " ..." : text;
  }

 private:
  Device& device_;
  std::vector<DeviceBuffer> buffers_;
  std::vector<void*> pointers_;
};

struct Outcome {
  std::string complaint;
  double time_us = NAN;  // Only of a real GPU.
  std::optional<SimulatedTiming> timing;
};

Outcome run_and_judge(Device& device, const topk::TopkProblem& problem, const Routine& routine,
                      const Tensors& tensors) {
  const topk::Judge judge(device, problem, tensors.pointers()[topk::kX]);
  const DeviceBuffer workspace(device, routine.workspace_bytes() + 1, "workspace");
  auto timing = run_with_timing(
      device, [&] { routine.run({tensors.pointers(), workspace.data(), workspace.bytes()}); });
  device.synchronize(nullptr);
  Outcome outcome{.complaint = judge.complaint(tensors.pointers()), .timing = std::move(timing)};
  if (!device.info().simulated() && outcome.complaint.empty()) {
    Timer timer(device, problem, tensors.pointers());
    outcome.time_us = timer.time_us(routine.executable(), timer.probe_us(routine.executable()), 7);
  }
  return outcome;
}

void print_json(const Device& device, const Routine& routine, const Outcome& outcome) {
  const Candidate& chosen = routine.choice().candidate;
  Json line{{"problem", routine.problem().text()},
            {"device", describe(device.info())},
            {"solver", chosen.solver->identity().name},
            {"config", chosen.config.text()},
            {"workspace_bytes", routine.workspace_bytes()},
            {"time_us", std::round(outcome.time_us * 100) / 100},
            {"verdict", outcome.complaint.empty() ? "ok" : "wrong"}};
  if (outcome.timing) outcome.timing->add_to(line);
  if (!outcome.complaint.empty()) line["detail"] = outcome.complaint;
  print_json_line(line);
}

void print_text(const Device& device, const topk::TopkProblem& problem, const Routine& routine,
                const Tensors& tensors, const Outcome& outcome) {
  fmt::print("{}\nDevice: {}\nSolver: {}\n", problem.text(), describe(device.info()),
             routine.choice().candidate.text());
  if (outcome.time_us > 0) {
    const Work work = problem.work();
    fmt::print("Time: {:.2f} us, {:.0f} GB/s\n", outcome.time_us,
               (work.bytes_read + work.bytes_written) / outcome.time_us / 1e3);
  }
  if (outcome.timing) fmt::print("{}\n", outcome.timing->text);
  if (!outcome.complaint.empty()) return;
  if (const Layout& layout = problem.layout(); !problem.is_empty()) {
    fmt::print("First row's values:{}\nFirst row's indices:{}\n",
               tensors.preview(topk::kValues, problem.dtype(), layout.step.values, layout.k),
               tensors.preview(topk::kIndices, DataType::kInt64, layout.step.indices, layout.k));
  }
  fmt::print("Verifies OK: the result is exact\n");
}

}  // namespace

int topk_command(const Invocation& invocation) {
  const Request request = parse_request(invocation);
  require_different(request.values, request.indices, "--values and --indices");
  require_different(request.input, request.values, "--input and --values");
  require_different(request.input, request.indices, "--input and --indices");
  const OutputFile values_file(request.values, OutputFile::Content::kOther);
  const OutputFile indices_file(request.indices, OutputFile::Content::kOther);
  const DataKind kind = request.data.empty() ? kNormal : topk::parse_data_kind(request.data);
  std::optional<NpyArray> input;
  if (!request.input.empty()) input = read_npy(request.input);
  const topk::Spec spec = topk::parse_flags(request.problem_words, input ? &input->desc : nullptr);
  const auto problem = std::make_shared<topk::TopkProblem>(spec);

  Device& device = open_device(request.common.device);
  const Tensors tensors(device, *problem);
  const Routine routine(device, problem, {.plan = {.solver = request.solver}});
  void* x = tensors.pointers()[topk::kX];
  if (!input) {
    topk::fill_input(device, *problem, x, kind, request.seed);
  } else if (!problem->is_empty()) {
    device.copy_to_device(x, input->bytes.data(), std::ssize(input->bytes));
  }
  input.reset();

  const Outcome outcome = run_and_judge(device, *problem, routine, tensors);
  request.common.json ? print_json(device, routine, outcome)
                      : print_text(device, *problem, routine, tensors, outcome);
  if (!outcome.complaint.empty()) throw check_failed("the result is wrong: {}", outcome.complaint);

  const auto npy_of = [&](topk::OperandIndex operand, const TensorDesc& desc) {
    return format_npy(desc, tensors.download(operand, desc));
  };
  if (!request.values.empty()) values_file.write(npy_of(topk::kValues, topk::values_desc(spec)));
  if (!request.indices.empty())
    indices_file.write(npy_of(topk::kIndices, topk::indices_desc(spec)));
  return kExitOk;
}

}  // namespace warpsmith::cli
