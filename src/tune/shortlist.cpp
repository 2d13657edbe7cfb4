#include "tune/shortlist.hpp"

#include <algorithm>
#include <map>

namespace warpsmith {
namespace {

bool is_unsplit(const Config& config) {
  return std::ranges::none_of(config.fields(), [](const Config::Field& field) {
    return field.name == "splits" && field.value > 1;
  });
}

}  // namespace

std::vector<Config> shortlist(std::vector<RankedConfig> ranked, const Shortlist& rule) {
  std::ranges::stable_sort(ranked, {}, &RankedConfig::us);
  std::vector<Config> kept;
  std::map<std::vector<std::int64_t>, std::size_t> kept_of_kind;
  for (auto& [config, us, kind] : ranked) {
    if (kept.size() == rule.most || us > rule.within * ranked[0].us) break;
    for (const std::string_view field : rule.kind_fields) kind.push_back(config[field]);
    const auto known = kept_of_kind.find(kind);
    const bool has_room = known == kept_of_kind.end() ? kept_of_kind.size() < rule.most_kinds
                                                      : known->second < rule.most_of_a_kind;
    if (!has_room || std::ranges::count(kept, config) > 0) continue;
    ++kept_of_kind[kind];
    kept.push_back(config);
  }
  if (std::ranges::none_of(kept, is_unsplit)) {
    const auto unsplit = std::ranges::find_if(ranked, is_unsplit, &RankedConfig::config);
    if (unsplit != ranked.end()) kept.push_back(unsplit->config);
  }
  return kept;
}

}  // namespace warpsmith
