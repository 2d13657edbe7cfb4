// The words of a line that may be a shell's command, or any prose around one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpsmith::miopen {

// A word processor's dashes count, so that a line with them is reported rather than passed over.
bool is_flag(std::string_view word);
bool is_number(std::string_view word);

// Up to the next blank, with no regard for quotes.
std::string_view take_raw_word(std::string_view& text);
// Also without what leads up to an opening quote, as in `command="conv`.
std::string_view without_quotes(std::string_view word);

// Splits as a shell would, up to a comment, a redirection, or the end of quotes around the command.
std::vector<std::string> take_words(std::string_view& text);

// Whether the line ends in a list of quoted words, such as ['conv', '-n', '8'], that `next` goes on
// with.
bool continues_word_list(std::string_view line, std::string_view next);
// The line as Python or JSON meant it: such a list becomes one quoted command, and an escaped line
// break within quotes ends a command.
std::string without_literals(std::string_view line);

}  // namespace warpsmith::miopen
