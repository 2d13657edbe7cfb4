#include "sim/machines/foreign.hpp"

#include <filesystem>

#include "compat/gpgpu_sim/config.hpp"
#include "compat/gpgpu_sim/statistics.hpp"
#include "core/files.hpp"
#include "core/text_file.hpp"

namespace warpsmith::sim {

std::string_view foreign_config_name() { return "gpgpusim.config"; }

std::optional<ForeignConfig> read_foreign_config(std::string_view text, const std::string& path,
                                                 const Description& base) {
  if (!gpgpu_sim::is_gpgpu_config(text)) return std::nullopt;
  // GPGPU-Sim looks in the working directory, which is also where its config is.
  const auto read_include = [&](const std::string& name) {
    std::error_code ignored;
    const std::filesystem::path beside = std::filesystem::path(path).parent_path() / name;
    const std::string found = std::filesystem::exists(beside, ignored) ? beside.string() : name;
    return decode_text(read_file(found, kMaxDescriptionBytes), found);
  };
  return gpgpu_sim::interpret_gpgpu_options(
      gpgpu_sim::parse_gpgpu_options(text, path, read_include), base);
}

ForeignStatistics start_foreign_statistics() {
  return [lines = gpgpu_sim::GpgpuLines()](const TimedLaunch& launch, double host_seconds) mutable {
    return lines.after(launch, host_seconds);
  };
}

}  // namespace warpsmith::sim
