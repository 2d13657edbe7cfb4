// A GPU as data. Its text has a `name = value` on each line; docs/timing.md lists the names.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "sim/timing/hardware.hpp"

namespace warpsmith::sim {

inline constexpr std::int64_t kMaxDescriptionBytes = 1 << 20;
inline constexpr int kMostSms = 1024;
// The targets that NVRTC and the simulator share.
inline constexpr std::array kCapabilities{75, 80, 86, 87, 89, 90, 120};

struct Description {
  timing::Hardware hardware;
  std::string instruction_set = "ptx";  // Or an AMD target, such as "gfx942".
  int compute_capability = 90;
  std::int64_t memory_bytes = std::int64_t{80} << 30;

  bool operator==(const Description&) const = default;
};

// Sets a number by its name in the text. Throws kBadInput for one that no GPU could have.
void set_number(Description& description, std::string_view name, double value);

// What the text leaves out comes from `find_base`, which gets the value of `base`, or "".
// Throws kBadInput with the file and line.
Description parse_description(std::string_view text, std::string_view file,
                              const std::function<Description(std::string_view)>& find_base);

// Every value, in a form that parses back to the same.
std::string to_text(const Description& description);

}  // namespace warpsmith::sim
