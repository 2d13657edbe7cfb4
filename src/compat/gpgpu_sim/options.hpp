// The grammar of GPGPU-Sim's gpgpusim.config: one stream of `-name value` pairs.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace warpsmith::gpgpu_sim {

struct GpgpuOption {
  std::string name;   // With its dash.
  std::string value;  // Empty for a switch that has none.
  std::string place;  // "FILE:LINE"
};

// The text of the file that a `-config` names.
using IncludeReader = std::function<std::string(const std::string& path)>;

// Whether the first word that is no comment starts with a dash.
bool is_gpgpu_config(std::string_view text);

// In order, with each included file's in its place. Throws kBadInput with the file and line.
std::vector<GpgpuOption> parse_gpgpu_options(std::string_view text, std::string_view file,
                                             const IncludeReader& read_include);

}  // namespace warpsmith::gpgpu_sim
