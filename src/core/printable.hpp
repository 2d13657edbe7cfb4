// Text from users' files and command lines, made fit for a terminal or a report.
#pragma once

#include <string>
#include <string_view>

namespace warpsmith {

// Valid UTF-8, in which each control character but the line break is spelt out, as \x1b.
std::string printable(std::string_view text);
// The same with line breaks spelt out too, so that the text cannot start a line of its own.
std::string printable_line(std::string_view text);

}  // namespace warpsmith
