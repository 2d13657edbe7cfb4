#include "sim/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/text_file.hpp"
#include "sim/journal_format.hpp"

namespace warpsmith::sim {
namespace {

bool fits(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// "void ns::f<1>(int)" gives "ns::f".
std::string bare_name(const std::string& kernel) {
  const std::string head = kernel.substr(0, kernel.find_first_of("<("));
  return head.substr(head.rfind(' ') + 1);
}

}  // namespace

bool Suppression::matches(const Report& report) const {
  const auto has_kernel = [&](const Site& site) {
    return fits(kernel, site.kernel) || fits(kernel, bare_name(site.kernel));
  };
  const auto has_place = [&](const Site& site) {
    return std::ranges::any_of(site.source, [&](const SourceLine& line) {
      const std::string text = fmt::format("{}:{}", line.file, line.line);
      return fits(place, text) || fits("*/" + place, text);
    });
  };
  return report.defect == defect &&
         (kernel == "*" || std::ranges::any_of(report.sites, has_kernel)) &&
         (place == "*" || std::ranges::any_of(report.sites, has_place));
}

std::vector<Suppression> parse_suppressions(std::string_view text, std::string_view file) {
  std::vector<std::string> kinds;
  for (int i = 0; i <= static_cast<int>(Defect::kLeak); ++i) {
    kinds.emplace_back(name_of(static_cast<Defect>(i)));
  }
  std::vector<Suppression> all;
  for (LineReader reader(text); reader.next();) {
    std::vector<std::string> words = split_words(reader.line().substr(0, reader.line().find('#')));
    if (words.empty()) continue;
    const auto kind = std::ranges::find(kinds, to_lower(words[0]));
    if (kind == kinds.end()) {
      throw bad_input("{}:{}: '{}' is no kind of report; use one of {}", file, reader.number(),
                      excerpt(words[0]), join(kinds, ", "));
    }
    if (words.size() > 3) {
      throw bad_input("{}:{}: the line has {} words; it must be KIND [KERNEL [FILE:LINE]]", file,
                      reader.number(), words.size());
    }
    words.resize(3, "*");
    all.push_back({static_cast<Defect>(kind - kinds.begin()), words[1], words[2]});
  }
  return all;
}

bool is_suppressed(const Report& report) {
  const char* text = std::getenv(kSuppressionsVariable);
  if (text == nullptr) return false;
  return std::ranges::any_of(parse_suppressions(text, kSuppressionsVariable),
                             [&](const Suppression& known) { return known.matches(report); });
}

}  // namespace warpsmith::sim
