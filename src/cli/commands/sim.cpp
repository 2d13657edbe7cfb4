// warpsmith sim: runs a CUDA program on the simulator.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/sim/elf.hpp"
#include "cli/sim/journal_reader.hpp"
#include "cli/timing.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/process.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "sim/core/options.hpp"
#include "sim/journal_format.hpp"
#include "sim/machines/catalog.hpp"
#include "sim/machines/description.hpp"
#include "sim/statistics/session.hpp"
#include "sim/statistics/table.hpp"
#include "sim/statistics/timeline.hpp"

namespace warpsmith::cli {
namespace {

struct Request {
  std::string checks;
  std::string gpu;
  std::string config;
  bool times = false;
  bool cold_caches = false;
  bool omits_statistics = false;
  std::optional<std::int64_t> sample;
  std::string timeline;
  bool describes = false;
  bool json = false;
  std::vector<std::string> program;
};

constexpr std::array<std::string_view, 5> kOptionsWithValues{"--check", "--gpu", "--config",
                                                             "--sample", "--timeline"};

// The program begins after "--", or else at the first word that is no option's.
Request parse_request(const Invocation& invocation) {
  Request request;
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
  parse(
      own,
      {.summary = "Run a CUDA or HIP program with no GPU, and report its faults and its timing.",
       .options = {{"--check", &request.checks,
                    "More checks: all (also if no list follows), or some of "
                    "uninit,shared-race,global-race,race,async,stream,leak"},
                   {"--gpu", &request.gpu,
                    "h100 (the default), h200, a100, mi100, mi200, mi300, h100-4sm for 4 SMs, or a "
                    "file; by default a HIP program gets one that it was built for"},
                   {"--timing", &request.times,
                    "Count cycles; on ./gpgpusim.config if there is one and no GPU is named"},
                   {"--config", &request.config,
                    "Count cycles on the GPU of a gpgpusim.config or a description"},
                   {"--timeline", &request.timeline,
                    "Count cycles, and write a trace of kernels and blocks for Perfetto"},
                   {"--sample", &request.sample,
                    "Warp instructions to time in a launch before extrapolating; 0 for all"},
                   {"--cold-caches", &request.cold_caches,
                    "Empty the caches before each timed launch"},
                   {"--no-statistics", &request.omits_statistics,
                    "Leave out GPGPU-Sim's lines after each timed launch"},
                   {"--describe", &request.describes, "Only print the GPU's description"},
                   {"--json", &request.json, "End the output with the reports, as one line"}},
       .footer = "After the options: -- PROGRAM [ARGUMENTS...]\n"
                 "Build the program with `nvcc -cudart shared -lineinfo -g`, or `hipcc -g`.\n"
                 "Exit status: 1 if an error was reported, 2 if a kernel could not be simulated, "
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
  return request;
}

std::string static_runtime_message(const std::string& path) {
  return fmt::format(
      "{} has the CUDA runtime linked statically, so it cannot be replaced; link it with "
      "`nvcc -cudart shared` (in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)",
      path);
}

// Fills in what the environment and a config's mode say, and leaves `gpu` as any process can open
// it.
void resolve_timing(Request& request) {
  constexpr std::string_view kSimulator = "sim:";
  const sim::TimingOptions inherited = sim::timing_options_from_environment();
  request.times |= !request.timeline.empty() || inherited.scope != sim::TimingScope::kOff;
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

void set_timing_environment(const Request& request) {
  if (!request.times) return;
  setenv("WARPSMITH_SIM_TIMING", "1", 1);
  setenv("WARPSMITH_SIM_STATISTICS", request.omits_statistics ? "0" : "1",
         request.omits_statistics ? 1 : 0);
  if (request.cold_caches) setenv("WARPSMITH_SIM_COLD_CACHES", "1", 1);
  if (request.sample) setenv("WARPSMITH_SIM_SAMPLE", std::to_string(*request.sample).c_str(), 1);
  if (request.timeline.empty()) return;
  setenv("WARPSMITH_SIM_TIMELINE", request.timeline.c_str(), 1);
  // A long run must not end by finding that it cannot be saved.
  const std::filesystem::path folder = std::filesystem::absolute(request.timeline).parent_path();
  if (access(folder.c_str(), W_OK) != 0 || std::filesystem::is_directory(request.timeline)) {
    throw bad_input("the timeline '{}' cannot be written", request.timeline);
  }
}

// Bad settings are refused here, before the program has done anything.
void set_environment(const Request& request, const Journal& journal) {
  setenv("WARPSMITH_DEVICE", ("sim:" + request.gpu).c_str(), 1);
  set_timing_environment(request);
  if (!request.checks.empty()) {
    sim::parse_checks(request.checks);
    setenv("WARPSMITH_SIM_CHECK", request.checks.c_str(), 1);
  }
  sim::options_from_environment();

  const std::string folder = library_dir() + "/warpsmith";
  std::string audit = folder + "/libwarpsmith_audit.so";
  if (access(audit.c_str(), R_OK) != 0) throw unavailable("{} is not installed", audit);
  if (audit.find(':') != std::string::npos) {
    throw unavailable("the dynamic loader cannot be given {}, which has a colon in it", audit);
  }
  if (const char* others = std::getenv("LD_AUDIT")) audit += fmt::format(":{}", others);
  setenv("LD_AUDIT", audit.c_str(), 1);
  // Under an audit library glibc puts thread-local storage where LeakSanitizer, if the program has
  // it, can misread its header and crash.
  const char* sanitizer = std::getenv("ASAN_OPTIONS");
  setenv("ASAN_OPTIONS",
         fmt::format("intercept_tls_get_addr=0:{}", sanitizer != nullptr ? sanitizer : "").c_str(),
         1);
  setenv(sim::kStandInsVariable, folder.c_str(), 1);
  setenv(sim::kJournalVariable, journal.path().c_str(), 1);
}

// Why `requester` wanted `library`, and whether its kernels are sure to have been missed.
std::pair<std::string, bool> explain(const std::string& library, const std::string& requester,
                                     std::string_view name) {
  if (library.starts_with("libamdhip64")) {
    return {fmt::format("{} needs {}; only ROCm 5 to 7 are simulated", requester, library), false};
  }
  if (!library.starts_with("libcuda.")) {
    return {fmt::format("{} needs {}; only CUDA 12 and 13 are simulated", requester, library),
            false};
  }
  if (name.starts_with("libcudnn") || name.starts_with("libcublas")) {
    return {fmt::format("{} has no stand-in here, so its calls fail; libcudnn.so.9 and cuBLAS 12 "
                        "and 13 have one if Warpsmith was built with their headers installed",
                        name),
            false};
  }
  for (const char* prefix :
       {"libcufft", "libcurand", "libcusolver", "libcusparse", "libnccl", "libnpp"}) {
    if (name.starts_with(prefix)) {
      return {fmt::format("{} works only with NVIDIA's driver, so its calls fail", name), false};
    }
  }
  if (has_static_cuda_runtime(requester)) return {static_runtime_message(requester), true};
  return {fmt::format("{} uses the driver API ({}), which is not simulated", requester, library),
          false};
}

// Says why each file that asked for the driver or another runtime did not get it.
void explain_withheld_libraries(RunSummary& run) {
  for (const auto& [library, requester] : run.withheld) {
    const std::string name = requester.substr(requester.rfind('/') + 1);
    // These only look for a driver, and work without one.
    if (name.starts_with("libwarpsmith") || name.starts_with("libnvrtc")) continue;
    const auto [message, is_certain] = explain(library, requester, name);
    // A program may ask for the driver and then do without.
    const bool is_refusal = is_certain || run.launches == 0;
    std::vector<std::string>& messages = is_refusal ? run.refusals : run.warnings;
    if (std::ranges::find(messages, message) != messages.end()) continue;
    fmt::print(stderr, "warpsmith: {}: {}\n", is_refusal ? "error" : "warning", message);
    messages.push_back(message);
  }
}

std::string counted(std::int64_t count, std::string_view noun, std::string_view plural = "s") {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

void print_summary(const RunSummary& run, const FinishedProcess& ending) {
  if (ending.signal != 0) {
    fmt::print(stderr, "warpsmith: the program ended on signal {} ({})\n", ending.signal,
               strsignal(ending.signal));
  }
  if (run.launches == 0) fmt::print(stderr, "warpsmith: warning: no kernel was simulated\n");
  if (run.reports.empty()) return;
  fmt::print(stderr, "warpsmith: {} and {} in {}\n", counted(run.errors, "error"),
             counted(std::ssize(run.reports) - run.errors, "warning"),
             counted(run.launches, "launch", "es"));
}

void print_timing(const RunSummary& run) {
  sim::TimingTable table;
  for (const sim::TimedLaunch& launch : run.timed) table.add(launch);
  fmt::print(stderr, "{}", table.text());
}

void write_timeline(const RunSummary& run, const std::string& path) {
  sim::Timeline timeline;
  for (const sim::TimedLaunch& launch : run.timed) timeline.add(launch);
  timeline.write(path);
}

void print_json(const RunSummary& run, bool times, const FinishedProcess& ending, int status) {
  const auto strings = [](std::vector<std::string> texts) {
    for (std::string& text : texts) text = json_string(text);
    return join(texts, ",");
  };
  // The program's own output may have stopped within a line.
  fmt::print(
      "\n"
      R"({{"status":{},"program_status":{},"launches":{},"thread_instructions":{},)"
      R"("reports":[{}],"refusals":[{}],"warnings":[{}]{}}})"
      "\n",
      status, ending.status, run.launches, run.thread_instructions, join(run.reports, ","),
      strings(run.refusals), strings(run.warnings),
      times ? R"(,"timing":)" + sim::to_json(run.timed) : "");
}

}  // namespace

int sim_command(const Invocation& invocation) {
  Request request = parse_request(invocation);
  resolve_timing(request);
  const sim::GpuModel gpu = sim::open_gpu_model(request.gpu);
  if (request.describes) {
    fmt::print("{}", sim::to_text(*gpu.description));
    return kExitOk;
  }
  const Journal journal;
  set_environment(request, journal);
  const std::string path = find_program(request.program.front());
  if (has_static_cuda_runtime(path)) throw bad_input("{}", static_runtime_message(path));

  const FinishedProcess ending =
      run_process(request.program, {.path = path, .relays_signals = true});
  RunSummary run = journal.read();
  explain_withheld_libraries(run);
  print_timing(run);
  print_summary(run, ending);
  const int status = run.errors > 0          ? kExitCheckFailed
                     : !run.refusals.empty() ? kExitBadInput
                                             : ending.status;
  if (request.json) print_json(run, request.times, ending, status);
  if (request.times && !request.timeline.empty()) write_timeline(run, request.timeline);
  return status;
}

}  // namespace warpsmith::cli
