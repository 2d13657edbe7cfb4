#include "core/text_file.hpp"

#include <iconv.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace warpsmith {
namespace {

using namespace std::string_view_literals;

void refuse_binary_formats(std::string_view bytes, std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kFormats[] = {
      {"BZh91AY&SY", "compressed; unpack it with bunzip2"},
      {"\x1f\x8b", "compressed; unpack it with gunzip"},
      {"\xfd\x37zXZ", "compressed; unpack it with unxz"},
      {"\x28\xb5\x2f\xfd", "compressed; unpack it with unzstd"},
      {"PK\x03\x04", "a zip archive; unpack it first"},
      {"SQLite format 3", "an SQLite database; only MIOpen's text databases can be read"}};
  for (const auto& [magic, advice] : kFormats) {
    if (bytes.starts_with(magic)) throw bad_input("{} is {}", file, advice);
  }
}

// `encoding` takes its byte order from the text's mark. What is no character is left out.
std::string to_utf8(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw unavailable("this system's iconv cannot read {}", encoding);
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t bytes_left = bytes.size(), room = text.size();
  iconv(converter, &from, &bytes_left, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

// The length of the terminal's colour code, such as "\e[1;31m", that `text` starts with, or 0.
std::size_t colour_code_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const std::size_t end = text.substr(0, 32).find_first_not_of("0123456789;", 2);
  return end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K') ? end + 1 : 0;
}

std::string normalise(std::string_view text) {
  // A BOM may be anywhere in files that were joined; the spaces come from web pages; zeros are what
  // wider encodings add to ASCII.
  constexpr std::pair<std::string_view, std::string_view> kReplacements[] = {
      {"\r\r\n", "\n"},  {"\r\n", "\n"},       {"\r", "\n"}, {"\xef\xbb\xbf", ""},
      {"\xc2\xa0", " "}, {"\xe2\x80\x8b", ""}, {"\x1a", ""}, {"\0"sv, ""}};
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
    const std::size_t plain = std::find_if_not(text.begin(), text.end(), is_plain) - text.begin();
    result += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;

    const auto* found = std::ranges::find_if(kReplacements, [&](const auto& replacement) {
      return text.starts_with(replacement.first);
    });
    if (found != std::end(kReplacements)) {
      result += found->second;
      text.remove_prefix(found->first.size());
    } else if (const std::size_t length = colour_code_length(text)) {
      text.remove_prefix(length);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view file) {
  refuse_binary_formats(bytes, file);
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  return is_utf16 ? normalise(to_utf8(bytes, "UTF-16")) : normalise(bytes);
}

std::string read_text(const std::string& path, std::int64_t max_bytes) {
  return decode_text(read_file(path == "-" ? "/dev/stdin" : path, max_bytes), path);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLength = 120;
  std::string shown(text.substr(0, kLength));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.size() > kLength ? shown + "..." : shown;
}

bool LineReader::next() {
  if (rest_.empty()) return false;
  const std::size_t end = std::min(rest_.find('\n'), rest_.size());
  line_ = trim(rest_.substr(0, end));
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  ++number_;
  return true;
}

}  // namespace warpsmith
