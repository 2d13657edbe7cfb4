#include "cli/driver/raw_files.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/tensor.hpp"
#include "ops/conv/bias/problem.hpp"
#include "ops/conv/layout.hpp"

namespace warpsmith::cli {
namespace {

std::optional<std::string> read_tensor(const conv::Line& line, std::string_view flag,
                                       const TensorDesc& tensor) {
  const std::string path(line.flags.value(flag));
  if (path.empty()) return std::nullopt;
  validate(tensor, flag);
  const std::int64_t needed = span_bytes(tensor);
  const auto check_length = [&](std::int64_t bytes) {
    if (bytes == needed) return;
    throw bad_input("--{} {} has {} bytes; {} elements of {} need {}", flag, path, bytes,
                    needed / size_of(tensor.dtype), name_of(tensor.dtype), needed);
  };
  // A pipe has no length until it has been read.
  std::error_code unknown;
  const std::uintmax_t length = std::filesystem::file_size(path, unknown);
  if (!unknown) check_length(static_cast<std::int64_t>(length));
  std::string bytes = read_file(path, needed);
  check_length(std::ssize(bytes));
  return bytes;
}

std::string download(Device& device, const Operand& operand, const void* pointer) {
  std::string bytes(span_bytes(operand.desc), '\0');
  if (!bytes.empty()) device.copy_to_host(bytes.data(), pointer, std::ssize(bytes));
  return bytes;
}

// An epilogue's operands have no names of MIOpenDriver's.
std::string dump_name(const char* name, const Operand& operand) {
  return name != nullptr ? name : "dump_" + operand.name + ".bin";
}

}  // namespace

RawFiles::RawFiles(const conv::Line& line) : dumps_(line.flags.any_integer("dump_output") != 0) {
  input_names_ = {nullptr, "dump_wei.bin"};
  input_names_[line.input()] = "dump_in.bin";
  input_names_[line.output()] = "dump_dout.bin";
  result_names_[line.input()] = "dump_bwd_din_gpu.bin";
  result_names_[conv::kW] = "dump_bwd_dwei_gpu.bin";
  result_names_[line.output()] = "dump_fwd_out_gpu.bin";
  if (dumps_) require_writable(input_names_[conv::kW]);
  for (const std::string_view flag : {"in_data", "weights", "dout_data", "in_bias"}) {
    const std::string_view path = line.flags.value(flag);
    if (!path.empty()) paths_.append(paths_.empty() ? "" : ", ").append(path);
  }

  const std::pair<conv::OperandIndex, std::string_view> flags[] = {
      {line.input(), "in_data"}, {conv::kW, "weights"}, {line.output(), "dout_data"}};
  for (const auto& [tensor, flag] : flags) {
    contents_[tensor] = read_tensor(line, flag, conv::describe(line.common, tensor));
  }
  if (line.flags.value("in_bias").empty()) return;
  const auto biased = std::ranges::find_if(
      line.steps, [](const conv::Line::Step& step) { return step.spec.epilogue.bias; });
  if (biased == line.steps.end() && !line.bias)
    throw bad_input("--in_bias is given; it needs -b 1");
  if (biased == line.steps.end()) return;
  contents_[mm::kBias] =
      read_tensor(line, "in_bias", conv::operands_of(biased->spec)[mm::kBias].desc);
}

void RawFiles::prepare_inputs(Device& device, const Problem& problem, const Workload& workload) {
  const std::vector<Operand> operands = problem.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].access != Access::kRead) continue;
    std::optional<std::string>& content = contents_[i];
    if (content && !content->empty()) {
      device.copy_to_device(workload.operand(i), content->data(), std::ssize(*content));
    }
    if (!dumps_) continue;
    if (!content) content = download(device, operands[i], workload.operand(i));
    publish_file(dump_name(input_names_[i], operands[i]), *content, Durability::kUnsynced);
  }
}

void RawFiles::dump_result(Device& device, const Problem& problem, const Workload& workload) const {
  if (!dumps_) return;
  const bool is_bias_gradient = dynamic_cast<const conv::BiasGradientProblem*>(&problem) != nullptr;
  const std::vector<Operand> operands = problem.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].access != Access::kWrite && operands[i].access != Access::kUpdate) continue;
    publish_file(
        dump_name(is_bias_gradient ? "dump_bwd_db_gpu.bin" : result_names_[i], operands[i]),
        download(device, operands[i], workload.operand(i)), Durability::kUnsynced);
  }
}

}  // namespace warpsmith::cli
