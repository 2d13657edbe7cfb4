#include "cli/sim/study.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace warpsmith::cli {
namespace {

constexpr std::size_t kMostRuns = 1024;

// So a name or value needs no escaping in a description, in CSV or in SVG.
std::string plain_word(std::string_view text, const std::string& setting) {
  std::string word(trim(text));
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.+- ").find(c) != std::string_view::npos;
  };
  if (word.empty() || !std::ranges::all_of(word, is_plain)) {
    throw bad_input("--set '{}' must be NAME=VALUE or NAME=A,B,C", setting);
  }
  return word;
}

}  // namespace

Study::Study(const std::vector<std::string>& settings) : runs_(1) {
  for (const std::string& setting : settings) {
    const std::size_t equals = std::min(setting.find('='), setting.size());
    names_.push_back(plain_word(setting.substr(0, equals), setting));
    const std::string list = setting.substr(std::min(equals + 1, setting.size()));
    std::vector<Run> wider;
    for (const std::string_view value : split(list.empty() ? " " : std::string_view(list), ',')) {
      for (const Run& run : runs_)
        wider.emplace_back(run).values.push_back(plain_word(value, setting));
      if (wider.size() > kMostRuns) throw bad_input("--set asks for more than {} runs", kMostRuns);
    }
    runs_ = std::move(wider);
    if (names_.size() == 1) points_ = runs_.size();
  }
}

std::string Study::title(std::size_t run, std::size_t first_name) const {
  std::vector<std::string> parts;
  for (std::size_t i = first_name; i < names_.size(); ++i) {
    parts.push_back(fmt::format("{}={}", names_[i], runs_[run].values[i]));
  }
  return join(parts, ", ");
}

std::string Study::description(std::size_t run, const std::string& base) const {
  std::string text = fmt::format("base = {}\nname = {:.40} with {:.150}\n", base,
                                 base.substr(base.rfind('/') + 1), title(run));
  for (std::size_t i = 0; i < names_.size(); ++i) {
    text += fmt::format("{} = {}\n", names_[i], runs_[run].values[i]);
  }
  return text;
}

void Study::record(std::size_t run, std::uint64_t cycles, double seconds, int status) {
  runs_[run] = {runs_[run].values, cycles, seconds * 1e6, status};
}

std::vector<std::vector<std::string>> Study::cells() const {
  std::vector<std::vector<std::string>> rows{names_};
  rows[0].insert(rows[0].end(), {"cycles", "microseconds", "speedup", "status"});
  for (const Run& run : runs_) {
    std::vector<std::string>& row = rows.emplace_back(run.values);
    const double speedup = run.microseconds > 0 ? runs_[0].microseconds / run.microseconds : 0;
    row.insert(row.end(), {std::to_string(run.cycles), fmt::format("{:.3f}", run.microseconds),
                           fmt::format("{:.3f}", speedup), std::to_string(run.status)});
  }
  return rows;
}

std::string Study::table() const {
  const std::vector<std::vector<std::string>> rows = cells();
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += fmt::format("{:>{}}", row[i], widths[i] + 2);
    text += '\n';
  }
  return text;
}

std::string Study::csv() const {
  std::string text;
  for (const auto& row : cells()) text += join(row, ",") + '\n';
  return text;
}

std::string Study::svg() const {
  constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73",
                                      "#cc79a7", "#e69f00", "#000"};
  constexpr double kLeft = 80, kTop = 20, kWidth = 540, kHeight = 300, kLine = 18;
  constexpr int kTicks = 4;
  const double slowest =
      std::max(std::ranges::max(runs_, {}, &Run::microseconds).microseconds, 1e-3);
  const auto x = [&](std::size_t run) {
    return kLeft +
           kWidth * (static_cast<double>(run % points_) + 0.5) / static_cast<double>(points_);
  };
  const auto y = [&](double time) { return kTop + kHeight * (1 - time / slowest); };
  std::string body;
  const auto label = [&](double at_x, double at_y, const char* anchor, const std::string& words,
                         const char* colour = "#000") {
    body += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                        "\n",
                        at_x, at_y, anchor, colour, words);
  };
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double time = slowest * tick / kTicks;
    body += fmt::format(R"(<path d="M{} {:.1f}h{}" stroke="#ddd"/>)"
                        "\n",
                        kLeft, y(time), kWidth);
    label(kLeft - 6, y(time) + 4, "end", fmt::format("{:.4g} us", time));
  }
  double bottom = y(0) + kLine;
  for (std::size_t run = 0; run < points_; ++run)
    label(x(run), bottom, "middle", runs_[run].values[0]);
  label(kLeft + kWidth / 2, bottom += kLine, "middle", names_[0]);
  for (std::size_t first = 0; first < runs_.size(); first += points_) {
    const char* colour = kColours[first / points_ % std::size(kColours)];
    std::string corners;
    for (std::size_t run = first; run < first + points_; ++run) {
      corners += fmt::format("{:.1f},{:.1f} ", x(run), y(runs_[run].microseconds));
      body += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"/>)"
                          "\n",
                          x(run), y(runs_[run].microseconds), colour);
    }
    body += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}"/>)"
                        "\n",
                        corners, colour);
    if (names_.size() > 1) label(kLeft, bottom += kLine, "start", title(first, 1), colour);
  }
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{}" )"
                     R"(font-family="sans-serif" font-size="12" style="background:#fff">)"
                     "\n{}</svg>\n",
                     bottom + kLine, body);
}

}  // namespace warpsmith::cli
