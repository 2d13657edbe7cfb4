#include <fmt/core.h>

#include "cli/back_ends.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "core/settings.hpp"
#include "device/device.hpp"
#include "tune/database.hpp"

namespace warpsmith::cli {
namespace {

void print_json(const ListedDevice& device) {
  const DeviceInfo& info = device.info;
  Json line{{"device", device.name},           {"model", info.model},
            {"simulated", info.simulated()},   {"compute_capability", info.compute_capability},
            {"sm_count", info.sm_count},       {"memory_bytes", info.memory_bytes},
            {"database_key", device_key(info)}};
  if (!device.refusal.empty()) line["refusal"] = device.refusal;
  print_json_line(line);
}

}  // namespace

int devices_command(const Invocation& invocation) {
  bool json = false;
  parse(invocation,
        {.summary = "List each back end's devices by their --device names, or why it has none.",
         .options = {{"--json", &json, "Print JSON, one object on each line"}}});
  const std::vector<BackEnd> back_ends = list_back_ends();
  if (json) {
    for (const BackEnd& back_end : back_ends) {
      for (const ListedDevice& device : back_end.devices) print_json(device);
    }
    return kExitOk;
  }

  const std::vector<std::string> gpus = gpu_names();
  const auto or_none = [](const std::string& path) { return path.empty() ? "none" : path; };
  fmt::print("{}\n", describe(back_ends));
  print_line("Default device:  {}", !settings().device.empty() ? settings().device
                                    : gpus.empty()             ? "sim:h100"
                                                               : gpus[0]);
  print_line("Kernel cache:    {}", or_none(settings().cache_disabled ? "" : settings().cache_dir));
  print_line("Your records:    {}", or_none(settings().db_dir));
  print_line("Shipped records: {}", or_none(Database::shipped_dir()));
  return kExitOk;
}

}  // namespace warpsmith::cli
