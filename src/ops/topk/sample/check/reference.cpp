#include "ops/topk/sample/check/reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace warpsmith::sampler {
namespace {

// What float32 may lose: of a logarithm of a weight or a score, beside a share of its size; and of
// each token's weight, where the highest is 1.
constexpr double kLogError = 2e-5;
constexpr double kRelativeError = 0x1p-21;
constexpr double kWeightError = 0x1p-32;

struct Token {
  std::int64_t id;
  double logit;
  double log_weight = 0;
};

std::uint32_t murmur3(std::initializer_list<std::uint32_t> words) {
  std::uint32_t hash = 0;
  for (const std::uint32_t word : words) {
    hash =
        std::rotl(hash ^ (std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U), 13) * 5 + 0xE6546B64U;
  }
  hash ^= 4 * words.size();
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

double score_of(const Token& token, const RowRequest& request) {
  const auto word = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  const double uniform = (murmur3({word(request.seed), word(request.seed >> 32),
                                   word(request.position), word(token.id)}) +
                          0.5) *
                         0x1p-32;
  return token.log_weight - std::log(-std::log1p(-uniform));
}

// Those that have any probability, the likeliest first.
std::vector<Token> ranked_tokens(std::span<const float> logits, double temperature) {
  std::vector<Token> tokens;
  for (std::int64_t id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] > -INFINITY) tokens.push_back({id, logits[id]});
  }
  std::ranges::stable_sort(tokens, std::greater{}, &Token::logit);
  const double highest = tokens[0].logit;
  for (Token& token : tokens) {
    if (token.logit < highest) token.log_weight = (token.logit - highest) / temperature;
  }
  return tokens;
}

double mass_of(std::span<const Token> tokens) {
  double mass = 0;
  for (const Token& token : tokens) mass += std::exp(token.log_weight);
  return mass;
}

// How many of the ranked tokens are kept, when every rounding goes against them (`lean` is -1) or
// their way (1).
std::int64_t kept_count(std::span<const Token> tokens, const Sampling& settings, double lean) {
  if (!(settings.temperature > 0)) return 1;
  const bool is_vllm = settings.order == FilterOrder::kVllm;
  std::int64_t count = std::ssize(tokens);
  if (settings.top_k > 0 && settings.top_k < count) {
    count = settings.top_k;
    while (is_vllm && count < std::ssize(tokens) && tokens[count].logit == tokens[count - 1].logit)
      ++count;
  }
  if (settings.min_p > 0) {
    const double least = std::log(std::min<double>(settings.min_p, 1)) - lean * kLogError;
    while (tokens[count - 1].logit < tokens[0].logit && tokens[count - 1].log_weight < least)
      --count;
  }
  if (!(settings.top_p < 1)) return count;
  const std::span<const Token> whole = is_vllm ? tokens.first(count) : tokens;
  const double mass = mass_of(whole);
  // Equal weights are summed exactly, so there the rule for a mass of exactly p can be checked.
  const double doubt = whole.back().logit == whole[0].logit
                           ? 0
                           : kLogError * mass + kWeightError * std::ssize(whole);
  const double limit = settings.top_p * mass + lean * doubt;
  std::int64_t kept = 1;
  for (double before = 1; kept < count && (is_vllm ? before < limit : before <= limit); ++kept) {
    before += std::exp(tokens[kept].log_weight);
  }
  return kept;
}

bool is_unfiltered(const Sampling& settings, std::int64_t vocabulary) {
  return settings.temperature > 0 && (settings.top_k <= 0 || settings.top_k >= vocabulary) &&
         !(settings.top_p < 1) && !(settings.min_p > 0);
}

std::int64_t group_of(std::int64_t token) { return token / 1024 * 32 + token / 8 % 32; }

// Each group of an unfiltered row as one token, by the group's number.
std::vector<Token> groups_of(std::span<const Token> tokens, std::int64_t vocabulary) {
  std::vector<Token> groups((vocabulary + 1023) / 1024 * 32);
  std::vector<double> masses(groups.size());
  for (const Token& token : tokens) masses[group_of(token.id)] += std::exp(token.log_weight);
  for (std::int64_t i = 0; i < std::ssize(groups); ++i)
    groups[i] = {(std::int64_t{1} << 31) + i, 0, std::log(masses[i])};
  return groups;
}

double doubt_about(const Token& token) {
  return 2 * (kLogError + kRelativeError * std::abs(token.log_weight));
}

// One that clearly scores higher, if there is any.
const Token* better_rival(const Token& drawn, std::span<const Token> rivals,
                          const RowRequest& request) {
  const double score = score_of(drawn, request) + doubt_about(drawn);
  const auto found = std::ranges::find_if(
      rivals, [&](const Token& rival) { return !(score_of(rival, request) <= score); });
  return found == rivals.end() ? nullptr : &*found;
}

}  // namespace

std::string complaint_about(std::span<const float> logits, const RowRequest& request,
                            const RowResult& result) {
  if (std::ranges::none_of(logits, [](float logit) { return std::isfinite(logit); })) {
    if (result.token == -1 && result.log_probability.value_or(-INFINITY) == -INFINITY) return {};
    return fmt::format("no logit is finite, but the result is not -1 with -inf: the token is {}",
                       result.token);
  }
  const double temperature = request.settings.temperature;
  const std::vector<Token> all =
      ranked_tokens(logits, temperature > 0 ? std::min(temperature, 1e30) : 1);
  const std::span<const Token> sure = std::span(all).first(kept_count(all, request.settings, -1));
  const std::span<const Token> possible =
      std::span(all).first(kept_count(all, request.settings, 1));
  const auto drawn = std::ranges::find(possible, result.token, &Token::id);
  if (drawn == possible.end() || drawn->log_weight == -INFINITY) {
    return fmt::format("token {} is not among the {} that the filters keep", result.token,
                       possible.size());
  }
  std::vector<Token> rivals(all.begin(),
                            all.begin() + std::max(std::ssize(sure), drawn - possible.begin()));
  if (is_unfiltered(request.settings, std::ssize(logits))) {
    const std::vector<Token> groups = groups_of(all, std::ssize(logits));
    if (better_rival(groups[group_of(drawn->id)], groups, request) != nullptr) {
      return fmt::format("token {} was drawn, but another group than its own scores higher",
                         result.token);
    }
    std::erase_if(rivals,
                  [&](const Token& rival) { return group_of(rival.id) != group_of(drawn->id); });
  }
  if (const Token* rival = better_rival(*drawn, rivals, request)) {
    return fmt::format("token {} was drawn, but token {} scores higher", result.token, rival->id);
  }
  if (!result.log_probability) return {};
  const double slack = doubt_about(*drawn) + kWeightError * std::ssize(possible);
  const double least = drawn->log_weight - std::log(mass_of(possible)) - slack;
  const double most = drawn->log_weight - std::log(mass_of(sure)) + slack;
  if (*result.log_probability >= least && *result.log_probability <= most) return {};
  return fmt::format("token {}'s log-probability is {}; it should be from {} to {}", result.token,
                     *result.log_probability, least, most);
}

}  // namespace warpsmith::sampler
