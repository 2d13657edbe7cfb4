// MIOpenDriver's activ, softmax, pool, lrn and bnorm: run each pass, then verify it.
#include <fmt/core.h>

#include "cli/driver/driver_flags.hpp"
#include "cli/driver/problem_driver.hpp"
#include "ops/nn/common/line.hpp"
#include "ops/nn/layers.hpp"

namespace warpsmith::cli {
namespace {

ProblemDriver::Titles titles_of(const nn::LayerProblem& problem) {
  const nn::Layer& layer = problem.layer();
  const std::string pass =
      fmt::format("{} {}", problem.is_backward() ? "Backward" : "Forward", layer.title);
  if (layer.command != "bnorm") return {pass, pass, layer.command == "activ"};
  return {pass, problem.is_backward() ? "Backwards Prop Batch Norm" : "Forward Batch Norm", true};
}

}  // namespace

int layer_command(const Invocation& invocation) {
  const auto layers = nn::all_layers();
  const nn::Layer& layer = **std::ranges::find_if(
      layers, [&](const nn::Layer* each) { return invocation.name.starts_with(each->command); });
  const auto [common, words] = start_driver(
      invocation, fmt::format("{}: run, time and verify it, as MIOpenDriver does.", layer.title),
      nn::flags_of(layer));
  const nn::Flags flags(layer, words);
  const nn::LayerProblems problems = layer.parse(flags);
  const ProblemDriver driver(flags, common);
  bool all_right = true;
  for (const nn::LayerPointer& problem : problems) {
    all_right &= driver.run(problem, titles_of(*problem));
  }
  return all_right ? kExitOk : kExitCheckFailed;
}

}  // namespace warpsmith::cli
