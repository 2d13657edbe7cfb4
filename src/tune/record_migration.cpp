#include "tune/record_migration.hpp"

#include <string_view>

namespace warpsmith {
namespace {

struct Respelling {
  std::string_view operation, former, current;
};

// 0.1.0 numbered its own activations after MIOpen's, which has since given 10 to its clamp.
constexpr Respelling kRespellings[] = {{"activ", " -m 10 ", " -m silu "},
                                       {"activ", " -m 11 ", " -m gelu "}};

std::string respelt(std::string line, std::string_view Respelling::* from,
                    std::string_view Respelling::* to) {
  for (const Respelling& respelling : kRespellings) {
    if (!line.starts_with(respelling.operation)) continue;
    const std::size_t at = line.find(respelling.*from);
    if (at != std::string::npos) line.replace(at, (respelling.*from).size(), respelling.*to);
  }
  return line;
}

}  // namespace

std::string migrated_problem(std::string stored) {
  return respelt(std::move(stored), &Respelling::former, &Respelling::current);
}

std::optional<std::string> former_problem(const std::string& problem) {
  std::string former = respelt(problem, &Respelling::current, &Respelling::former);
  return former == problem ? std::nullopt : std::optional(std::move(former));
}

}  // namespace warpsmith
