#include "cli/selection/checked_call.hpp"

#include <algorithm>

#include "cli/output.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/tensor.hpp"
#include "ops/topk/check/reference.hpp"
#include "tune/timer.hpp"

namespace warpsmith::cli {
OutputFiles::OutputFiles(const std::vector<NamedFile>& outputs,
                         const std::vector<NamedFile>& inputs) {
  for (const NamedFile& output : outputs) {
    const auto keep_apart = [&](const NamedFile& other) {
      require_different(other.path, output.path, fmt::format("{} and {}", other.flag, output.flag));
    };
    std::for_each(outputs.data(), &output, keep_apart);
    std::ranges::for_each(inputs, keep_apart);
    if (!output.path.empty())
      files_.try_emplace(output.flag, output.path, OutputFile::Content::kOther);
  }
}

const OutputFile* OutputFiles::find(std::string_view flag) const {
  const auto found = files_.find(flag);
  return found == files_.end() ? nullptr : &found->second;
}

CheckedCall::CheckedCall(Device& device, std::shared_ptr<const Problem> problem,
                         const std::string& solver)
    : device_(device) {
  for (const Operand& operand : problem->operands()) {
    if (operand.access == Access::kUnused) {
      pointers_.push_back(nullptr);
      continue;
    }
    const int size = size_of(operand.desc.dtype);
    const int offset = std::max(problem->alignment(), size) % kFullAlignment;
    const std::int64_t bytes = std::max<std::int64_t>(offset + span_bytes(operand.desc), 1);
    void* start = buffers_.emplace_back(device, bytes, operand.name).data();
    if (span_bytes(operand.desc) > element_count(operand.desc) * size) {
      device.fill(start, 0, bytes, nullptr);  // The gaps are copied with the elements.
    }
    pointers_.push_back(static_cast<char*>(start) + offset);
  }
  routine_.emplace(device, std::move(problem), ChooseOptions{.plan = {.solver = solver}});
}

void CheckedCall::upload(int operand, const NpyArray& array) const {
  // An empty problem has dropped its inputs' sizes.
  if (element_count(routine_->problem().operands()[operand].desc) == 0) return;
  device_.copy_to_device(pointers_[operand], array.bytes.data(), std::ssize(array.bytes));
}

void CheckedCall::run(const std::function<std::string()>& complain) {
  const DeviceBuffer workspace(device_, routine_->workspace_bytes() + 1, "workspace");
  timing_ = run_with_timing(
      device_, [&] { routine_->run({pointers_, workspace.data(), workspace.bytes()}); });
  device_.synchronize(nullptr);
  complaint_ = complain();
  if (device_.info().simulated() || !complaint_.empty()) return;
  try {
    Timer timer(device_, routine_->problem(), pointers_);
    time_us_ = timer.time_us(routine_->executable(), timer.probe_us(routine_->executable()), 7);
  } catch (const Error& error) {
    // Timing needs a second set of tensors. A right result is not to be lost for want of that.
    if (error.kind() != ErrorKind::kUnavailable) throw;
    warn("the call was not timed: {}", error.what());
  }
}

void CheckedCall::report(bool as_json, const std::function<std::string()>& findings) const {
  const Problem& problem = routine_->problem();
  const Candidate& chosen = routine_->choice().candidate;
  if (as_json) {
    Json line{{"problem", problem.text()},
              {"device", describe(device_.info())},
              {"solver", chosen.solver->identity().name},
              {"config", chosen.config.text()},
              {"workspace_bytes", routine_->workspace_bytes()},
              {"time_us", std::round(time_us_ * 100) / 100},
              {"verdict", complaint_.empty() ? "ok" : "wrong"}};
    if (timing_) timing_->add_to(line);
    if (!complaint_.empty()) line["detail"] = complaint_;
    print_json_line(line);
  } else {
    fmt::print("{}\nDevice: {}\nSolver: {}\n", problem.text(), describe(device_.info()),
               chosen.text());
    if (const Work work = problem.work(); time_us_ > 0) {
      fmt::print("Time: {:.2f} us, {:.0f} GB/s\n", time_us_,
                 (work.bytes_read + work.bytes_written) / time_us_ / 1e3);
    }
    if (timing_) fmt::print("{}\n", timing_->text);
    if (complaint_.empty()) fmt::print("{}\n", findings());
  }
  if (!complaint_.empty()) throw check_failed("the result is wrong: {}", complaint_);
}

std::string CheckedCall::preview(int operand, DataType dtype, std::int64_t step,
                                 std::int64_t count) const {
  constexpr std::int64_t kShown = 8;
  std::string text;
  for (std::int64_t i = 0; i < std::min(count, kShown); ++i) {
    std::byte element[8];
    device_.copy_to_host(element,
                         static_cast<char*>(pointers_[operand]) + i * step * size_of(dtype),
                         size_of(dtype));
    const long double number = topk::number_at(element, 0, dtype);
    text += is_floating(dtype) ? fmt::format(" {:g}", static_cast<double>(number))
                               : fmt::format(" {}", static_cast<std::int64_t>(number));
  }
  return count > kShown ? text + " ..." : text;
}

void CheckedCall::save(const OutputFile* file, int operand, const TensorDesc& desc) const {
  if (file == nullptr) return;
  std::string bytes(span_bytes(desc), '\0');
  if (!bytes.empty()) device_.copy_to_host(bytes.data(), pointers_[operand], std::ssize(bytes));
  if (desc != TensorDesc::contiguous(desc.dtype, desc.shape)) {
    const std::string span = std::exchange(bytes, {});
    const int size = size_of(desc.dtype);
    for (std::int64_t i = 0, count = element_count(desc); i < count; ++i) {
      std::int64_t offset = 0;
      for (std::int64_t d = std::ssize(desc.shape) - 1, rest = i; d >= 0; rest /= desc.shape[d--]) {
        offset += rest % desc.shape[d] * desc.strides[d];
      }
      bytes.append(span, offset * size, size);
    }
  }
  file->write(format_npy(desc, bytes));
}

}  // namespace warpsmith::cli
