// What the simulator asks of compat/gpgpu_sim, which defines these: no other part knows that
// simulator's files or output.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/machines/description.hpp"

namespace warpsmith::sim {

struct TimedLaunch;

struct ForeignConfig {
  Description description;  // Its compute capability is raised to 7.5, or lowered to 9.0.
  bool asks_for_timing = true;
  std::vector<std::string> ignored;  // Each name once, in the file's order.
};

// The one name that all its configs have. It looks for that in the working directory.
std::string_view foreign_config_name();
// Nothing if the text is not such a config. What no option describes is `base`'s.
std::optional<ForeignConfig> read_foreign_config(std::string_view text, const std::string& path,
                                                 const Description& base);

// Gives the lines to print after each launch in turn. `host_seconds` is since the first began.
using ForeignStatistics = std::function<std::string(const TimedLaunch&, double host_seconds)>;
ForeignStatistics start_foreign_statistics();

}  // namespace warpsmith::sim
