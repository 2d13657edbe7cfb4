#include "sim/machines/catalog.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"
#include "sim/machines/foreign.hpp"

namespace warpsmith::sim {
namespace {

constexpr std::int64_t kKiB = 1024;
// What PTX and its matrix descriptors can address.
constexpr std::int64_t kMostSharedBytesPerBlock = 227 * kKiB;

struct ShippedFile {
  std::string_view name;
  std::string_view text;
};

constexpr ShippedFile kShipped[] = {
#include "shipped_machines.inc"
};

// The file for a name such as "H100" or "h100-4sm".
const ShippedFile* find_shipped(std::string_view name) {
  const std::string lower = name.empty() ? "h100" : to_lower(name);
  const std::vector<std::string_view> parts = split(lower, '-');
  const bool is_path = lower.find_first_of("./") != std::string::npos;
  if (is_path || parts.size() > 2 || (parts.size() == 2 && !parts[1].ends_with("sm"))) {
    return nullptr;
  }
  const auto* found = std::ranges::find(kShipped, parts[0], &ShippedFile::name);
  return found != std::end(kShipped) ? found : nullptr;
}

Error unknown_gpu(std::string_view name, std::string_view other_choice) {
  std::vector<std::string> names;
  for (const ShippedFile& file : kShipped) names.emplace_back(file.name);
  return bad_input("the simulated GPU '{}' is unknown; use {}, or as in h100-4sm{}", excerpt(name),
                   join(names, " or "), other_choice);
}

Description shipped_description(std::string_view name) {
  const ShippedFile* file = find_shipped(name);
  if (file == nullptr) throw unknown_gpu(name, "");
  Description description = parse_description(file->text, file->name, [](std::string_view base) {
    return base.empty() ? Description() : shipped_description(base);
  });
  if (const std::size_t dash = name.find('-'); dash != std::string_view::npos) {
    const std::int64_t count =
        parse_integer(name.substr(dash + 1, name.size() - dash - 3), "the number of SMs");
    if (count < 1 || count > kMostSms) {
      throw bad_input("the number of SMs is {}; it must be from 1 to {}", count, kMostSms);
    }
    description.hardware.sm_count = static_cast<int>(count);
  }
  return description;
}

// `limits` says what a program may use.
GpuModel model_of(const Description& description, const Description& limits) {
  const timing::Hardware& hardware = description.hardware;
  const std::int64_t shared = limits.hardware.shared_bytes_per_sm;
  const bool is_amd = limits.instruction_set != "ptx";
  const int capability = is_amd ? 0 : limits.compute_capability;
  return {.name = hardware.name,
          .compute_capability = capability,
          .amd_target = is_amd ? limits.instruction_set : "",
          .sm_count = hardware.sm_count,
          .max_threads_per_block = std::min(1024, limits.hardware.threads_per_sm),
          .max_threads_per_sm = limits.hardware.threads_per_sm,
          .max_blocks_per_sm = limits.hardware.blocks_per_sm,
          .max_cluster_blocks = capability == 90  ? 16
                                : capability > 90 ? 8
                                                  : 1,
          .shared_bytes_per_block = std::clamp<std::int64_t>(
              shared - limits.hardware.shared_bytes_reserved, 0, kMostSharedBytesPerBlock),
          .shared_bytes_per_sm = shared,
          .l2_bytes = hardware.l2_bytes,
          .memory_bytes = description.memory_bytes,
          .description = std::make_shared<Description>(description)};
}

// Another simulator's configs all have one name, so there the folder's tells them apart.
std::string name_of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::absolute(path, ignored).lexically_normal().parent_path().filename();
  std::string name = excerpt(
      (path.filename() == foreign_config_name() ? folder / path.filename() : path.filename())
          .string());
  std::ranges::replace(name, '#', '?');
  return name;
}

}  // namespace

bool is_shipped_gpu(std::string_view name) { return find_shipped(name) != nullptr; }

std::string_view shipped_gpu_for(ptx::CodeTarget target) {
  for (const ShippedFile& file : kShipped) {
    const GpuModel gpu = find_gpu_model(file.name);
    if (!gpu.is_amd() && target.runs_on(gpu.compute_capability)) return file.name;
  }
  return {};
}

GpuModel find_gpu_model(std::string_view name) {
  if (is_shipped_gpu(name)) {
    const Description description = shipped_description(name);
    return model_of(description, description);
  }
  return read_gpu_file(std::string(name)).model;
}

GpuFile read_gpu_file(const std::string& path, int depth) {
  constexpr int kMostBases = 8;
  std::error_code ignored;
  if (path.find_first_of("./") == std::string::npos && !std::filesystem::exists(path, ignored)) {
    throw unknown_gpu(path, ", or the path of a description");
  }
  const std::string text = decode_text(read_file(path, kMaxDescriptionBytes), path);
  Description h100 = shipped_description("");
  h100.hardware.name = name_of_file(path);
  if (std::optional<ForeignConfig> config = read_foreign_config(text, path, h100)) {
    return {model_of(config->description, h100), config->asks_for_timing,
            std::move(config->ignored), true};
  }
  bool is_foreign = false;
  const Description description = parse_description(text, path, [&](std::string_view name) {
    Description base;
    if (is_shipped_gpu(name) || name.find_first_of("./") == std::string_view::npos) {
      base = shipped_description(name);
    } else {
      if (depth == kMostBases) throw bad_input("there are {} bases; is one its own?", kMostBases);
      const GpuFile file =
          read_gpu_file(std::filesystem::path(path).parent_path() / name, depth + 1);
      base = *file.model.description;
      is_foreign = file.is_foreign;
    }
    base.hardware.name = name_of_file(path);
    return base;
  });
  return {.model = model_of(description, is_foreign ? h100 : description),
          .is_foreign = is_foreign};
}

}  // namespace warpsmith::sim
