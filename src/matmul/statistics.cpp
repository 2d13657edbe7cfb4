#include "matmul/statistics.hpp"

#include <algorithm>
#include <bit>

#include "kernel/defines.hpp"
#include "matmul/channel_walk.hpp"
#include "matmul/statistics_params.h"
#include "tune/cost.hpp"

namespace warpsmith::mm {
namespace {

const Fitted kPassUs{4.54};
const Fitted kPassPrice{1.41};
const Fitted kMergeUs{1.94};

using Output = SolversWithStatistics::Output;

constexpr std::string_view kOnePart = "one_part";

BufferRef totals_of(const Epilogue& epilogue) { return {epilogue.moments ? kMoments : kSums}; }

// The launch of statistics_pass.cu.
class Pass {
 public:
  Pass(const Output& output, const DeviceInfo& device, bool one_part)
      : result_(output.result),
        epilogue_(output.epilogue),
        device_(device),
        walk_(result_, epilogue_.per_image) {
    params_ = {.image_stride = epilogue_.per_image ? result_.strides.outer : 0,
               .channel_stride = result_.strides.channel,
               .channels = static_cast<u32>(result_.shape[1]),
               .images = static_cast<u32>(epilogue_.images())};
    params_.vectors = walk_.vectors;
    for (const Extent& dim : walk_.summed) {
      params_.dims[params_.rank++] = {static_cast<u64>(dim.size), dim.stride};
    }
    const u64 columns = walk_.along_channels ? walk_.columns : 1;
    params_.column_bits = std::min<u32>(std::bit_width(columns - 1), one_part ? 2 : 5);
    params_.channel_tiles = ceil_div(walk_.columns, std::int64_t{1} << params_.column_bits);
    constexpr std::int64_t kBlocksPerSm = 4, kLeastLoads = 8;
    const std::int64_t rows = kStatisticsThreads >> params_.column_bits;
    const std::int64_t parts =
        std::min<std::int64_t>(kBlocksPerSm * device.sm_count / std::max<std::int64_t>(tiles(), 1),
                               params_.vectors / (rows * kLeastLoads));
    params_.parts = one_part ? 1 : std::max<std::int64_t>(parts, 1);
  }

  double estimate_us() const {
    const double busy_share =
        std::min(1.0, static_cast<double>(tiles() * params_.parts + 1) / device_.sm_count);
    const double bytes = static_cast<double>(result_.bytes()) * (1 + reads_saved());
    return kPassUs + kPassPrice * cost::memory_us(device_, bytes) / busy_share +
           (params_.parts > 1 ? statistics_merge_us(device_, epilogue_, params_.parts) : 0);
  }

  void append(Recipe& recipe) const {
    if (tiles() == 0) return;
    const BufferRef out = params_.parts > 1 ? reserve_statistics(recipe, epilogue_, params_.parts)
                                            : totals_of(epilogue_);
    recipe.launches.push_back({{"matmul/statistics_pass.cu",
                                "find_statistics",
                                {element_define(result_.dtype),
                                 statistics_define(epilogue_),
                                 {"VECTOR", walk_.vector},
                                 {"ALONG_CHANNELS", walk_.along_channels},
                                 {"SAVED", reads_saved()}}},
                               {.grid = {static_cast<u32>(tiles() * params_.parts)},
                                .block = {kStatisticsThreads},
                                .starts_early = true},
                               {{"result", result_.buffer},
                                {"saved", BufferRef{kSaved}},
                                {"coefficients", BufferRef{kCoefficients}},
                                {"out", out},
                                {"params", Value(params_)},
                                {"has_coefficients", Value(u32{epilogue_.coefficients})}}});
    if (params_.parts > 1) append_statistics_merge(recipe, epilogue_, out, params_.parts);
  }

 private:
  std::int64_t tiles() const { return std::int64_t{params_.channel_tiles} * params_.images; }
  bool reads_saved() const { return epilogue_.sums && epilogue_.saved; }

  View result_;
  const Epilogue& epilogue_;
  const DeviceInfo& device_;
  ChannelWalk walk_;
  StatisticsParams params_{};
};

bool writes_statistics(const Recipe& recipe) {
  return std::ranges::any_of(recipe.launches, [](const Launch& launch) {
    return launch.kernel.file.starts_with("matmul/statistics_");
  });
}

class WithStatistics final : public Solver {
 public:
  WithStatistics(const Solver& solver, Output (*output_of)(const Problem&))
      : solver_(solver), output_of_(output_of) {}

  SolverIdentity identity() const override { return solver_.identity(); }
  Refusal refusal(const Problem& problem, const DeviceInfo& device) const override {
    return solver_.refusal(problem, device);
  }

  std::vector<Config> configs(const Problem& problem, const DeviceInfo& device) const override {
    std::vector<Config> configs = solver_.configs(problem, device);
    const auto first = std::ranges::find_if(
        configs, [&](const Config& config) { return has_twin(problem, device, config); });
    if (first != configs.end()) configs.push_back(first->with(kOnePart, 1));
    return configs;
  }

  bool accepts(const Problem& problem, const DeviceInfo& device,
               const Config& config) const override {
    const Config own = without_twin_field(config);
    return solver_.accepts(problem, device, own) &&
           (own == config || (config[kOnePart] == 1 && has_twin(problem, device, own)));
  }

  double estimate_us(const Problem& problem, const DeviceInfo& device,
                     const Config& config) const override {
    const Output output = output_of_(problem);
    const Config own = without_twin_field(config);
    const bool needs_pass = !writes_statistics(solver_.recipe(problem, device, own));
    return solver_.estimate_us(problem, device, own) +
           (needs_pass ? Pass(output, device, own != config).estimate_us() : 0);
  }

  Recipe recipe(const Problem& problem, const DeviceInfo& device,
                const Config& config) const override {
    const Output output = output_of_(problem);
    const Config own = without_twin_field(config);
    Recipe recipe = solver_.recipe(problem, device, own);
    if (!writes_statistics(recipe)) {
      Pass(output, device, own != config).append(recipe);
    }
    return recipe;
  }

 private:
  static Config without_twin_field(const Config& config) {
    if (!config.has(kOnePart)) return config;
    Config own;
    for (const Config::Field& field : config.fields()) {
      if (field.name != kOnePart) own = own.with(field.name, field.value);
    }
    return own;
  }

  bool has_twin(const Problem& problem, const DeviceInfo& device, const Config& config) const {
    const Recipe own = solver_.recipe(problem, device, config);
    return own.workspace_bytes == 0 && !writes_statistics(own);
  }

  const Solver& solver_;
  Output (*output_of_)(const Problem&);
};

}  // namespace

Define statistics_define(const Epilogue& epilogue) {
  return {"STATISTICS", epilogue.moments ? 1 : epilogue.sums ? 2 : 0};
}

BufferRef reserve_statistics(Recipe& recipe, const Epilogue& epilogue, std::int64_t parts) {
  return recipe.reserve_workspace(epilogue.images() * parts * 3 * epilogue.result_shape[1] * 4);
}

void append_statistics_merge(Recipe& recipe, const Epilogue& epilogue, BufferRef partials,
                             std::int64_t parts) {
  const std::int64_t channels = epilogue.result_shape[1];
  const auto blocks_with = [&](u32 column_bits) {
    return static_cast<u32>(epilogue.images() * ceil_div(channels, std::int64_t{1} << column_bits));
  };
  // Many images have few parts each, and narrow blocks would be mostly idle, in many waves.
  constexpr u32 kEnoughBlocks = 256;
  u32 column_bits = 3;
  while (blocks_with(column_bits) > kEnoughBlocks &&
         1 << column_bits < std::min<std::int64_t>(channels, kMergeThreads)) {
    ++column_bits;
  }
  recipe.launches.push_back(
      {{"matmul/statistics_merge.cu",
        "merge_statistics",
        {element_define(DataType::kFp32), statistics_define(epilogue)}},
       {.grid = {blocks_with(column_bits)}, .block = {kMergeThreads}, .starts_early = true},
       {{"partials", partials},
        {"statistics", totals_of(epilogue)},
        {"images", Value(static_cast<u32>(epilogue.images()))},
        {"channels", Value(static_cast<u32>(channels))},
        {"parts", Value(static_cast<u32>(parts))},
        {"column_bits", Value(column_bits)}}});
}

double statistics_merge_us(const DeviceInfo& device, const Epilogue& epilogue, std::int64_t parts) {
  const auto partials = static_cast<double>(epilogue.images() * parts * epilogue.result_shape[1]);
  return kMergeUs + cost::memory_us(device, 12 * partials);
}

SolversWithStatistics::SolversWithStatistics(std::span<const Solver* const> solvers,
                                             Output (*output_of)(const Problem&),
                                             const Solver* delegating) {
  for (const Solver* solver : solvers) {
    solvers_.push_back(std::make_unique<WithStatistics>(*solver, output_of));
    pointers_.push_back(solver == delegating ? solver : solvers_.back().get());
  }
}

}  // namespace warpsmith::mm
