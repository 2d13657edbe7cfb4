#include "compat/libmiopen/convolution.hpp"

#include <algorithm>

#include "core/math.hpp"
#include "core/settings.hpp"
#include "tune/solver_filter.hpp"

namespace warpsmith::libmiopen {
namespace {

// PyTorch stops with an error if there are more.
constexpr std::size_t kMostSolutions = 10;
// Of the best estimate, within which a search may find the fastest.
constexpr double kRivalsWithin = 2;

// Programs allocate it in elements of their own, and round down.
std::size_t padded(std::int64_t bytes) { return round_up(bytes, 256); }

const Solver* solver_of(std::uint64_t id) {
  const std::vector<const Solver*> solvers = all_solvers();
  const auto found = std::ranges::find(solvers, id, [](const Solver* solver) {
    return static_cast<std::uint64_t>(solver->identity().id);
  });
  if (found != solvers.end()) return *found;
  throw bad_parameter("the solution's id is {}; it must be one that GetSolution gave", id);
}

// Programs older than MIOpen's implicit GEMM stop at its number, so that counts as a GEMM.
miopenConvAlgorithm_t algorithm_of(const Solution& solution) {
  const Family family = solver_of(solution.id)->identity().family;
  return family == Family::kDirect     ? miopenConvolutionAlgoDirect
         : family == Family::kWinograd ? miopenConvolutionAlgoWinograd
                                       : miopenConvolutionAlgoGEMM;
}

float milliseconds(const Solution& solution) { return static_cast<float>(solution.time_us / 1e3); }

std::int64_t usable_bytes(const void* data, std::size_t bytes) {
  return data == nullptr ? 0 : static_cast<std::int64_t>(std::min<std::size_t>(bytes, INT64_MAX));
}

}  // namespace

Sizes output_shape(const Convolution& settings, const Argument& x, const Argument& w) {
  const int rank = static_cast<int>(settings.stride.size()) + 2;
  require_rank(x, rank, rank);
  require_rank(w, rank, rank);
  try {
    return conv_output_shape(settings, x.desc, w.desc);
  } catch (const Error& error) {
    throw bad_parameter("{}", error.what());
  }
}

void require_bias_of(const Argument& y, const Argument& bias) {
  require_rank(y, 2, 5);
  Sizes shape(y.desc.shape.size(), 1);
  shape[1] = y.desc.shape[1];
  require_shape(bias, shape);
  require_type_of(y, bias);
}

dnn::Workspace for_algorithm(int algorithm, void* data, std::size_t bytes) {
  require_within(algorithm, miopenConvolutionAlgoGEMM, miopenConvolutionAlgoImplicitGEMM,
                 "the algorithm");
  return {data, usable_bytes(data, bytes)};
}

dnn::Workspace for_solution(std::uint64_t id, void* data, std::size_t bytes) {
  return {data, usable_bytes(data, bytes), std::string(solver_of(id)->identity().name)};
}

ConvolutionPass::ConvolutionPass(Direction direction, miopenHandle_t handle,
                                 miopenConvolutionDescriptor_t desc, const Argument& x,
                                 const Argument& w, const Argument& y)
    : direction_(direction), handle_(live(handle, "the handle")), call_{.x = x, .w = w, .y = y} {
  const miopenConvolutionDescriptor& given = live(desc, "the convolution's descriptor");
  find_mode_ = given.find_mode;
  call_.settings = given.settings;
  require_type_of(x, w);
  require_type_of(x, y);
  require_shape(y, output_shape(call_.settings, x, w));
}

Operation ConvolutionPass::operation() const {
  const auto& [x, w, y] = std::tie(call_.x.desc, call_.w.desc, call_.y.desc);
  return direction_ == Direction::kForward        ? conv_forward(call_.settings, x, w, y)
         : direction_ == Direction::kBackwardData ? conv_backward_data(call_.settings, x, w, y)
                                                  : conv_backward_weights(call_.settings, x, w, y);
}

std::size_t ConvolutionPass::workspace_bytes() const {
  const std::vector<Solution> all = handle_.plans->solutions(operation());
  std::int64_t bytes = 0;
  for (const Solution& solution : all) {
    if (solution.time_us <= kRivalsWithin * all[0].time_us)
      bytes = std::max(bytes, solution.workspace_bytes);
  }
  return padded(bytes);
}

void ConvolutionPass::find(const dnn::Workspace& workspace, bool is_exhaustive, int room,
                           int* count, miopenConvAlgoPerf_t* results) const {
  require_within(room, 1, INT32_MAX, "the number of results asked for");
  non_null(count, "the count");
  non_null(results, "the list of results");
  // The simulator's times say nothing of a GPU's, so there only the user can ask for a search.
  const bool searches = !handle_.plans->context().is_simulated() &&
                        (is_exhaustive || find_mode_ == miopenConvolutionFindModeNormal ||
                         find_mode_ == miopenConvolutionFindModeHybrid);
  const FindMode mode =
      settings().find_mode.value_or(searches ? FindMode::kHybrid : FindMode::kFast);
  const Solution best = handle_.plans->search(operation(), {mode, workspace.bytes}).solution();
  results[0] = {.fwd_algo = static_cast<miopenConvFwdAlgorithm_t>(algorithm_of(best)),
                .time = milliseconds(best),
                .memory = std::min<std::size_t>(padded(best.workspace_bytes), workspace.bytes)};
  *count = 1;
}

std::vector<miopenConvSolution_t> ConvolutionPass::solutions() const {
  std::vector<miopenConvSolution_t> listed;
  for (const Solution& solution : handle_.plans->solutions(operation())) {
    if (listed.size() == kMostSolutions) break;
    listed.push_back({milliseconds(solution), padded(solution.workspace_bytes),
                      static_cast<std::uint64_t>(solution.id), algorithm_of(solution)});
  }
  return listed;
}

void ConvolutionPass::list_solutions(std::size_t room, std::size_t* count,
                                     miopenConvSolution_t* solutions) const {
  if (room == 0)
    throw bad_parameter("the number of solutions asked for is 0; it must be at least 1");
  const std::vector<miopenConvSolution_t> all = this->solutions();
  *non_null(count, "the count") = std::min(room, all.size());
  std::copy_n(all.begin(), *count, non_null(solutions, "the list of solutions"));
}

Solution ConvolutionPass::solution_of(std::uint64_t id) const {
  const SolverIdentity solver = solver_of(id)->identity();
  for (const Solution& solution : handle_.plans->solutions(operation())) {
    if (solution.id == solver.id) return solution;
  }
  throw bad_parameter("solution {} ({}) does not take this convolution", id, solver.name);
}

std::size_t ConvolutionPass::workspace_bytes(std::uint64_t id) const {
  return padded(solution_of(id).workspace_bytes);
}

void ConvolutionPass::compile(std::uint64_t id) const {
  const Solution solution = solution_of(id);
  handle_.plans->find(
      operation(), {.workspace_limit = static_cast<std::int64_t>(padded(solution.workspace_bytes)),
                    .solver = solution.name});
}

void ConvolutionPass::run(const dnn::Workspace& workspace, Blend blend) const {
  submit(handle_, [call = call_, direction = direction_, workspace, blend](Queue& queue) {
    queue.confine_to(workspace);
    if (direction == Direction::kForward) return call.forward(queue, blend);
    direction == Direction::kBackwardData ? call.backward_data(queue, blend)
                                          : call.backward_filter(queue, blend);
  });
}

void ConvolutionPass::run_fused(const dnn::Workspace& workspace,
                                const dnn::ConvolutionFusion& fusion) const {
  submit(handle_, [call = call_, workspace, fusion](Queue& queue) {
    queue.confine_to(workspace);
    call.forward_fused(queue, fusion);
  });
}

}  // namespace warpsmith::libmiopen
