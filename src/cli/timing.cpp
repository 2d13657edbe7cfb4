#include "cli/timing.hpp"

#include <filesystem>

#include "cli/output.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "device/sim/sim_device.hpp"
#include "sim/statistics/session.hpp"
#include "sim/statistics/table.hpp"

namespace warpsmith::cli {
namespace {

bool is_simulator(const std::string& name) {
  const std::string lower = to_lower(trim(name));
  return lower == "sim" || lower.starts_with("sim:");
}

}  // namespace

std::string model_of_config(const std::string& config) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(config, error)) {
    throw bad_input(
        "the config '{}' {}", config,
        std::filesystem::exists(config, error) ? "is not a regular file" : "does not exist");
  }
  return std::filesystem::absolute(config).string();
}

std::string request_timing(const std::string& device, const std::string& config) {
  if (!device.empty() && !is_simulator(device)) {
    throw bad_input("--timing and --config are for the simulator, but the device is '{:.64}'",
                    device);
  }
  if (!config.empty() && device.find(':') != std::string::npos) {
    throw bad_input("--config and --device {:.64} each name a GPU to simulate; give one", device);
  }
  sim::TimingOptions options = sim::timing_options();
  if (options.scope == sim::TimingScope::kOff) options.scope = sim::TimingScope::kOnRequest;
  sim::set_timing_options(options);
  std::string name = !config.empty()                   ? "sim:" + model_of_config(config)
                     : !device.empty()                 ? device
                     : is_simulator(settings().device) ? settings().device
                                                       : "sim";
  // A bad description is refused now, and once, however many processes will read it.
  open_device(name);
  return name;
}

std::optional<double> timed_clock_mhz(const std::string& device) {
  if (sim::timing_options().scope == sim::TimingScope::kOff) return std::nullopt;
  const std::string& name = device.empty() ? settings().device : device;
  // Without starting a GPU's driver, which the workers that are forked later could then not use.
  if (!is_simulator(name)) return std::nullopt;
  return simulated_clock_mhz(open_device(name));
}

void SimulatedTiming::add_to(Json& line) const {
  line["simulated_time_us"] = microseconds;
  line["timing"] = Json::parse(launches_json);
}

std::optional<SimulatedTiming> run_with_timing(const Device& device,
                                               const std::function<void()>& work) {
  if (!models_time(device.info())) {
    work();
    return std::nullopt;
  }
  const sim::TimedWork timed = sim::time_work(work);
  sim::TimingTable table;
  for (const sim::TimedLaunch& launch : timed.launches) table.add(launch);
  const std::string text = table.text();
  return SimulatedTiming{
      timed.microseconds,
      text.empty() ? "Simulated timing: no kernel was needed" : std::string(trim(text)),
      sim::to_json(timed.launches)};
}

}  // namespace warpsmith::cli
