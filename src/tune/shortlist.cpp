#include "tune/shortlist.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace warpsmith {
namespace {

bool is_unsplit(const Config& config) {
  return std::ranges::none_of(config.fields(), [](const Config::Field& field) {
    return field.name == "splits" && field.value > 1;
  });
}

}  // namespace

std::vector<Config> configs_of(std::vector<RankedConfig> ranked) {
  std::vector<Config> configs;
  configs.reserve(ranked.size());
  for (RankedConfig& each : ranked) configs.push_back(std::move(each.config));
  return configs;
}

std::vector<RankedConfig> ranked_shortlist(std::vector<RankedConfig> ranked,
                                           const Shortlist& rule) {
  std::vector<RankedConfig*> order(ranked.size());
  std::ranges::transform(ranked, order.begin(), [](RankedConfig& each) { return &each; });
  std::ranges::stable_sort(order, {}, &RankedConfig::us);
  std::vector<RankedConfig> kept;
  std::map<std::vector<std::int64_t>, std::size_t> kept_of_kind;
  for (RankedConfig*& each : order) {
    auto& [config, us, kind] = *each;
    if (kept.size() == rule.most || (!kept.empty() && us > rule.within * kept[0].us)) break;
    for (const std::string_view field : rule.kind_fields) kind.push_back(config[field]);
    const auto known = kept_of_kind.find(kind);
    const bool has_room = known == kept_of_kind.end() ? kept_of_kind.size() < rule.most_kinds
                                                      : known->second < rule.most_of_a_kind;
    // Equal configs have equal estimates, which are quicker to compare.
    const auto is_same = [&](const RankedConfig& other) {
      return other.us == each->us && other.config == each->config;
    };
    if (!has_room || std::ranges::any_of(kept, is_same)) continue;
    ++kept_of_kind[kind];
    kept.push_back(std::move(*std::exchange(each, nullptr)));
  }
  if (std::ranges::none_of(kept, is_unsplit, &RankedConfig::config)) {
    const auto unsplit = std::ranges::find_if(order, [](const RankedConfig* each) {
      return each != nullptr && is_unsplit(each->config);
    });
    if (unsplit != order.end()) kept.push_back(std::move(**unsplit));
  }
  return kept;
}

}  // namespace warpsmith
