#include "cli/sim/request.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "cli/options.hpp"
#include "cli/timing.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "sim/journal_format.hpp"
#include "sim/machines/catalog.hpp"
#include "sim/statistics/session.hpp"

namespace warpsmith::cli {

// The program begins after "--", or else at the first word that is no option's.
void parse_request(const Invocation& invocation, SimRequest& request) {
  constexpr std::string_view kOptionsWithValues[] = {
      "--check",        "--gpu",      "--config", "--sample", "--timeline", "--kernel",
      "--max-launches", "--suppress", "--set",    "--csv",    "--plot"};
  Invocation own{invocation.name};
  auto word = invocation.arguments.begin();
  const auto end = invocation.arguments.end();
  const auto is_option = [&] { return word != end && word->starts_with('-'); };
  while (is_option() && *word != "--") {
    const std::string& option = own.arguments.emplace_back(*word++);
    const bool has_value = word != end && !is_option();
    if (option == "--check" && (!has_value || word->find('/') != std::string::npos)) {
      own.arguments.emplace_back("all");
    } else if (std::ranges::count(kOptionsWithValues, option) > 0 && word != end &&
               !word->starts_with("--")) {
      own.arguments.push_back(*word++);
    }
  }
  request.program.assign(is_option() ? word + 1 : word, end);
  request.json = std::ranges::count(own.arguments, "--json") > 0;
  parse(own,
        {.summary = "Run a CUDA or HIP program with no GPU, and report its faults and its timing.",
         .options =
             {{"--check", &request.checks,
               "More checks: all (also if no list follows), or some of "
               "uninit,shared-race,global-race,race,async,stream,barrier,leak"},
              {"--suppress", &request.suppressions,
               "Hide the reports that a file lists, as KIND [KERNEL [FILE:LINE]]"},
              {"--kernel", &request.kernel,
               "Give --check and --timing only to the kernels that a regular expression finds"},
              {"--max-launches", &request.max_launches,
               "End each process after this many of its launches, with status 2"},
              {"--gpu", &request.gpu,
               "h100 (the default), h200, a100, rtx5090, mi100, mi200, mi300, h100-4sm for 4 SMs, "
               "or a "
               "file; by default a HIP program gets one that it was built for"},
              {"--timing", &request.times,
               "Count cycles; on ./gpgpusim.config if there is one and no GPU is named"},
              {"--counts", &request.counts,
               "On an AMD GPU, count each kernel's instructions, MFMA cycles, LDS conflicts and "
               "bytes"},
              {"--config", &request.config,
               "Count cycles on the GPU of a gpgpusim.config or a description"},
              {"--timeline", &request.timeline,
               "Count cycles, and write a trace of kernels and blocks for Perfetto"},
              {"--sample", &request.sample,
               "Warp instructions to time in a launch before extrapolating; 0 for all"},
              {"--cold-caches", &request.cold_caches, "Empty the caches before each timed launch"},
              {"--no-statistics", &request.omits_statistics,
               "Leave out GPGPU-Sim's lines after each timed launch"},
              {"--set", &request.settings,
               "Count cycles with NAME=VALUE changed in the GPU; NAME=A,B,C runs each"},
              {"--csv", &request.csv, "Write the table of --set's runs"},
              {"--plot", &request.plot, "Draw it, as SVG"},
              {"--describe", &request.describes, "Only print the GPU's description"},
              {"--json", &request.json, "End the output with the reports, as one line"}},
         .footer = "After the options: -- PROGRAM [ARGUMENTS...]\n"
                   "Build the program with `nvcc -lineinfo -g`, or `hipcc -g`.\n"
                   "Exit status: 1 if an error was reported, 2 if something was not "
                   "simulated, 3 if the host ran out of memory, "
                   "else the program's own."});
  if (!request.gpu.empty() && !request.config.empty()) {
    throw bad_input("--gpu and --config each name a GPU to simulate; give one");
  }
  if (request.sample.value_or(0) < 0) {
    throw bad_input("--sample is {}; it must not be negative", request.sample.value_or(0));
  }
  if (request.describes && !request.program.empty()) {
    throw bad_input("--describe runs no program, but '{}' is given", request.program.front());
  }
  if (request.program.empty() && !request.describes) {
    throw bad_input("no program is given; use `warpsmith sim [OPTIONS] -- PROGRAM [ARGUMENTS...]`");
  }
  if (request.max_launches.value_or(1) < 1) {
    throw bad_input("--max-launches is {}; it must be at least 1",
                    request.max_launches.value_or(1));
  }
  if (request.settings.empty() && !(request.csv.empty() && request.plot.empty())) {
    throw bad_input("--csv and --plot show a study, so they need --set");
  }
}

void resolve_timing(SimRequest& request) {
  constexpr std::string_view kSimulator = "sim:";
  const sim::TimingOptions inherited = sim::timing_options_from_environment();
  request.times |= !request.timeline.empty() || !request.settings.empty() ||
                   inherited.scope != sim::TimingScope::kOff;
  if (request.timeline.empty()) request.timeline = inherited.timeline;
  const std::string& device = settings().device;
  if (!request.config.empty()) {
    request.gpu = model_of_config(request.config);
    request.times |= sim::read_gpu_file(request.gpu).asks_for_timing;
  } else if (request.gpu.empty() && device.starts_with(kSimulator)) {
    request.gpu = device.substr(kSimulator.size());
  }
  if (request.gpu.empty()) {
    request.gpu = sim::default_gpu_name(request.times);
    setenv(sim::kUnnamedGpuVariable, "1", 1);
  }
  if (!request.times && (request.sample || request.cold_caches || request.omits_statistics)) {
    throw bad_input("--sample, --cold-caches and --no-statistics need --timing");
  }
  if (!sim::is_shipped_gpu(request.gpu) && std::filesystem::exists(request.gpu)) {
    request.gpu = model_of_config(request.gpu);
  }
}

}  // namespace warpsmith::cli
