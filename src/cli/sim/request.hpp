#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace warpsmith::cli {

// What `warpsmith sim` is asked to do.
struct SimRequest {
  std::string checks;
  std::string gpu;
  std::string config;
  bool times = false;
  bool counts = false;
  bool cold_caches = false;
  bool omits_statistics = false;
  std::optional<std::int64_t> sample;
  std::string timeline;
  std::string kernel;
  std::optional<std::int64_t> max_launches;
  std::string suppressions;  // A file.
  std::vector<std::string> settings;
  std::string csv;
  std::string plot;
  bool describes = false;
  bool json = false;
  std::vector<std::string> program;
};

// Fills `request` as far as it can before it throws.
void parse_request(const Invocation& invocation, SimRequest& request);
// Fills in what the environment and a config's mode say, and leaves `gpu` as any process can open
// it.
void resolve_timing(SimRequest& request);

}  // namespace warpsmith::cli
