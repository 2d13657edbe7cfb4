#include "cli/driver/driver_flags.hpp"
#include "cli/options.hpp"
#include "cli/selection/checked_call.hpp"
#include "core/error.hpp"
#include "ops/topk/check/trials.hpp"
#include "ops/topk/sample/check/trials.hpp"
#include "ops/topk/sample/text.hpp"
#include "tune/verifier.hpp"

namespace warpsmith::cli {
namespace {

using sampler::kOperandCount;

constexpr const char* kNotes = R"(

Row r has the seed --seed + r, unless --seeds gives them. An array that --arrays names and no file
gives is generated. The result is always checked.
Example: warpsmith sample --shape 64x151936 --dtype bf16 --top-k 50 --top-p 0.9 --tokens next.npy)";

constexpr std::array<const char*, kOperandCount> kFileFlags{
    "--input",  "--tokens", "--seeds",  "--positions",        "--temperatures",
    "--top-ks", "--top-ps", "--min-ps", "--log-probabilities"};

bool is_output(int operand) {
  return operand == sampler::kTokens || operand == sampler::kLogProbabilities;
}

struct Request {
  CommonOptions common;
  std::array<std::string, kOperandCount> paths;
  std::string data, solver;
  std::int64_t seed = kDefaultSeed;
  std::vector<std::string> problem_words;
};

Request parse_request(const Invocation& invocation) {
  Request request;
  Syntax syntax{
      .summary = "A token from each row of logits, after temperature, top-k, top-p and min-p.",
      .options = {{"--data", &request.data, "The kind of generated logits, as for topk"},
                  {"--seed", &request.seed, "For generated data, and for the first row's draw"},
                  {"--solver", &request.solver, "NAME[:CONFIG], in place of the chosen one"}},
      .common = &request.common,
      .takes_timing = true,
      .rest = &request.problem_words,
      .footer = describe_flags(sampler::line_flags()) + kNotes};
  for (int i = 0; i < kOperandCount; ++i) {
    syntax.options.push_back({kFileFlags[i], &request.paths[i],
                              is_output(i)            ? "A .npy file to write"
                              : i == sampler::kLogits ? "A .npy file of logits"
                                                      : "A .npy file with one for each row"});
  }
  parse(invocation, syntax);
  if (!request.paths[sampler::kLogits].empty() && !request.data.empty()) {
    throw bad_input("--data cannot be used with --input");
  }
  return request;
}

OutputFiles outputs_of(const Request& request) {
  std::vector<NamedFile> inputs, outputs;
  for (int i = 0; i < kOperandCount; ++i)
    (is_output(i) ? outputs : inputs).push_back({kFileFlags[i], request.paths[i]});
  return {outputs, inputs};
}

NpyArray counted_seeds(std::uint64_t first, std::int64_t rows) {
  NpyArray seeds{TensorDesc::contiguous(DataType::kInt64, {rows}), {}};
  for (std::uint64_t seed = first; seed != first + rows; ++seed) {
    seeds.bytes.append(reinterpret_cast<const char*>(&seed), sizeof(seed));
  }
  return seeds;
}

}  // namespace

int sample_command(const Invocation& invocation) {
  const Request request = parse_request(invocation);
  const OutputFiles outputs = outputs_of(request);
  const DataKind kind = request.data.empty() ? kNormal : topk::parse_data_kind(request.data);
  std::array<std::optional<NpyArray>, kOperandCount> files;
  for (int i = 0; i < kOperandCount; ++i) {
    if (!is_output(i) && !request.paths[i].empty()) files[i] = read_npy(request.paths[i]);
  }
  const std::optional<NpyArray>& logits = files[sampler::kLogits];
  sampler::Spec spec =
      sampler::parse_flags(request.problem_words, logits ? &logits->desc : nullptr);
  const std::int64_t rows = sampler::as_rows(spec.logits).shape[0];
  for (int i = sampler::kSeed; i <= sampler::kMinP; ++i) {
    if (files[i]) spec.columns[i] = sampler::as_column(files[i]->desc, spec.logits, kFileFlags[i]);
  }
  std::optional<sampler::Column>& probabilities = spec.columns[sampler::kLogProbabilities];
  if (!probabilities && !request.paths[sampler::kLogProbabilities].empty())
    probabilities = {DataType::kFp32};
  const auto problem = std::make_shared<sampler::SampleProblem>(spec);

  Device& device = open_device(request.common.device);
  CheckedCall call(device, problem, request.solver);
  if (!files[sampler::kSeed] && spec.columns[sampler::kSeed] == sampler::Column{}) {
    files[sampler::kSeed] = counted_seeds(request.seed, rows);
  }
  for (int i = 0; i < kOperandCount; ++i) {
    if (files[i]) {
      call.upload(i, *files[i]);
    } else if (i == sampler::kLogits) {
      sampler::fill_logits(device, *problem, call.pointers()[i], kind, request.seed);
    } else if (!is_output(i)) {
      sampler::fill_column(device, *problem, call.pointers(), static_cast<sampler::OperandIndex>(i),
                           kind, request.seed);
    }
  }

  call.run([&] { return sampler::complaint_about(device, *problem, call.pointers()); });
  const sampler::Column tokens = *problem->spec().columns[sampler::kTokens];
  call.report(request.common.json, [&] {
    return fmt::format("Tokens:{}\nVerifies OK: each token is the one that the rules give",
                       call.preview(sampler::kTokens, tokens.dtype, tokens.stride, rows));
  });
  for (const int output : {sampler::kTokens, sampler::kLogProbabilities}) {
    call.save(outputs.find(kFileFlags[output]), output, problem->operands()[output].desc);
  }
  return kExitOk;
}

}  // namespace warpsmith::cli
