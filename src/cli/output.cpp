#include "cli/output.hpp"

#include <cstdio>

#include "core/printable.hpp"

namespace warpsmith::cli {

std::string json_line(const Json& object) {
  return object.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void print_json_line(const Json& object) { print_plain_line(json_line(object)); }

void print_plain_line(std::string_view text) {
  fmt::print("{}\n", printable_line(text));
  std::fflush(stdout);
}

}  // namespace warpsmith::cli
