// What the commands print. Each line is flushed, so that a reader of a long run sees it as it
// comes.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace warpsmith::cli {

using Json = nlohmann::ordered_json;

// One line of ASCII. Invalid UTF-8 is replaced, and a number that is not finite is null.
std::string json_line(const Json& object);
// `print_json_line({{"solver", name}, {"time_us", 4.5}});`
void print_json_line(const Json& object);

// For a line that may hold a user's text: it is printed as printable_line() makes it.
void print_plain_line(std::string_view text);
template <class... Args>
void print_line(fmt::format_string<Args...> format, Args&&... args) {
  print_plain_line(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace warpsmith::cli
