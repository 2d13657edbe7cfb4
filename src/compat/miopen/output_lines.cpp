#include "compat/miopen/output_lines.hpp"

#include <fmt/core.h>

#include <limits>

#include "core/text.hpp"

namespace warpsmith::miopen {

std::string_view OutputLines::direction() const {
  constexpr std::string_view kNames[] = {"Forward", "Backward Data", "Backward Weights",
                                         "Backward Bias"};
  return kNames[static_cast<int>(stage_)];
}

std::string_view OutputLines::clock() const { return on_host_ ? "Simulator Host" : "GPU Kernel"; }

std::string OutputLines::solutions(std::span<const Choice> choices) const {
  std::string lines = fmt::format("{} Conv solutions available: {}", direction(), choices.size());
  for (const Choice& choice : choices) {
    const SolverIdentity solver = choice.candidate.solver->identity();
    lines += fmt::format("\n- id: {} algo: {}, time: {:g} ms, ws: {}, name: {}", solver.id,
                         static_cast<int>(solver.family), choice.time_us / 1000,
                         choice.workspace_bytes, solver.name);
  }
  return lines;
}

std::string OutputLines::wall_time(double call_ms, double auxiliary_ms,
                                   double workspace_query_ms) const {
  return fmt::format(
      "Wall-clock Time {} Conv. Elapsed: {:g} ms, Auxiliary API calls: {:g} ms (GWSS: {:g})",
      direction(), call_ms, auxiliary_ms, workspace_query_ms);
}

std::string OutputLines::algorithm(const Choice& choice) const {
  const SolverIdentity solver = choice.candidate.solver->identity();
  return fmt::format("MIOpen {} Conv. Algorithm: {}, Solution: {}/{}", direction(),
                     static_cast<int>(solver.family), solver.id, solver.name);
}

std::string OutputLines::time(double ms) const {
  return fmt::format("{} Time {} Conv. Elapsed: {:f} ms{}", clock(), direction(), ms,
                     stage_ == Stage::kBackwardBias ? "" : " (average)");
}

std::string OutputLines::fused_bias_time() const {
  return fmt::format("{} Time Forward Conv. Bias Elapsed: {:f} ms", clock(), 0.0);
}

std::string OutputLines::stats(const conv::Line& line, const Work& work, double ms) const {
  const bool is_3d = line.spatial_dims == 3;
  std::vector<std::int64_t> filter;
  std::vector<std::int64_t> out;
  for (const conv::Axis& axis : std::span(line.common.axes).last(line.spatial_dims)) {
    filter.push_back(axis.taps);
    out.push_back(line.transposed ? axis.in : axis.out);
  }
  const std::int64_t k = line.flags.any_integer("out_channels");
  // The backward-data row contradicts its header, but scripts read it by position.
  const std::string sizes = stage_ == Stage::kBackwardData
                                ? fmt::format("{}, {}, {}", join(filter, ", "), k, join(out, ", "))
                                : fmt::format("{}, {}, {}", join(out, ", "), join(filter, ", "), k);
  const std::string_view header = !is_3d ? "name, n, c, ho, wo, x, y, k"
                                  : stage_ == Stage::kForward
                                      ? "name  , n, c, do, ho, wo, z, y, x, k"
                                      : "name, n, c, do, ho, wo, z, x, y, k";
  constexpr std::string_view kNames[] = {"fwd", "bwdd", "bwdw"};
  const auto rate = [&](double count) { return ms > 0 ? count / ms / 1e6 : 0; };
  return fmt::format(
      "stats: {}, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs\n"
      "stats: {}-conv{}u{}, {}, {}, {},  {:.0f}, {}, {}, {:.0f}, {:.0f}, {:f}",
      header, kNames[static_cast<int>(stage_)], join(filter, "x"),
      line.flags.any_integer(is_3d ? "conv_stride_d" : "conv_stride_h"), line.common.batch,
      line.flags.any_integer("in_channels"), sizes, work.flops, work.bytes_read, work.bytes_written,
      rate(work.flops), rate(static_cast<double>(work.bytes_read + work.bytes_written)), ms);
}

std::string OutputLines::verdict(const Verdict& verdict) const {
  constexpr std::string_view kNames[] = {"Forward Convolution", "Backward Convolution Data",
                                         "Backward Convolution Weights",
                                         "Backward Convolution Bias"};
  const std::string_view name = kNames[static_cast<int>(stage_)];
  // The figure is a share of the bound, so the tolerance is always 1.
  if (!verdict.passed) {
    // Some faults, such as a write past the end, have no size.
    const double error =
        verdict.error > 1 ? verdict.error : std::numeric_limits<double>::infinity();
    return fmt::format("{} FAILED: {:g} > 1", name, error);
  }
  return fmt::format("{} Verifies OK on {} reference ({:g}{})", name, on_host_ ? "CPU" : "GPU",
                     verdict.error, stage_ == Stage::kBackwardBias ? "" : " < 1");
}

std::string OutputLines::run_failure(ErrorKind kind) const {
  // MIOpen's BadParm, AllocFailed and InternalError.
  const int status = kind == ErrorKind::kBadInput ? 3 : (kind == ErrorKind::kUnavailable ? 4 : 5);
  return fmt::format("Run{}GPU() FAILED, rc = {:#x}",
                     stage_ == Stage::kForward ? "Forward" : "Backward", status);
}

}  // namespace warpsmith::miopen
