// --timing and --config, for the commands that run the library's own operations.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "device/device.hpp"

namespace warpsmith::cli {

// Turns timing on for this process, and returns the name of the device to open.
std::string request_timing(const std::string& device, const std::string& config);
// What --config names, as a model that any process can open from any folder.
std::string model_of_config(const std::string& config);

// The clock of the device of this name, if it is the simulator and its timing model is on.
std::optional<double> timed_clock_mhz(const std::string& device);

struct SimulatedTiming {
  double microseconds = 0;
  std::string text;  // The table, with no line break at its end.
  std::string launches_json;

  void add_to(nlohmann::ordered_json& line) const;
};

// Runs `work`, once. There is a result if the device has the timing model on.
std::optional<SimulatedTiming> run_with_timing(const Device& device,
                                               const std::function<void()>& work);

}  // namespace warpsmith::cli
