#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/db/report.hpp"
#include "core/printable.hpp"

namespace warpsmith::cli {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --rule: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 2rem 0 .4rem; }
p { margin: .4rem 0; }
table { border-collapse: collapse; }
th, td { border-bottom: 1px solid var(--rule); padding: .25rem .7rem; text-align: left; vertical-align: top; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
td.code { font: 13px/1.6 ui-monospace, monospace; overflow-wrap: anywhere; }
svg { width: 100%; max-width: 50rem; display: block; margin-top: 1rem; font-size: 12px; }
svg text { fill: currentColor; }
svg line { stroke: var(--rule); }
svg line.even { stroke: currentColor; }
circle { fill-opacity: .65; fill: #888; }
circle.faster { fill: #0072b2; }
circle.slower { fill: #d55e00; }
)";

// More would only slow the browser. Those that changed most are kept.
constexpr std::size_t kMaxPoints = 4000;
constexpr double kWidth = 800, kHeight = 380, kLeft = 64, kRight = 28, kTop = 12, kBottom = 46;

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : printable_line(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

// From logarithms to pixels.
struct Scale {
  double low, high, first_pixel, last_pixel;

  double operator()(double value) const {
    return first_pixel + (value - low) / (high - low) * (last_pixel - first_pixel);
  }
  int step() const { return static_cast<int>(std::ceil((high - low) / 10)); }
};

double log_time(const Point& point) { return std::log10(point.before_us); }
double log_gain(const Point& point) {
  return std::log2(point.before_us) - std::log2(point.after_us);
}

std::string grid(const Scale& x, const Scale& y) {
  std::string svg;
  for (int power = static_cast<int>(x.low); power <= x.high; power += x.step()) {
    svg += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                       R"(<text x="{0:.1f}" y="{3}" text-anchor="middle">{4:.8g}</text>)",
                       x(power), kTop, kHeight - kBottom, kHeight - kBottom + 16,
                       std::pow(10.0, power));
  }
  const int top = static_cast<int>(y.high) / y.step() * y.step();
  for (int power = -top; power <= top; power += y.step()) {
    svg += fmt::format(R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3:.1f}" y2="{3:.1f}"/>)"
                       R"(<text x="{4}" y="{3:.1f}" dy="4" text-anchor="end">{5}{6:g}</text>)",
                       power == 0 ? "even" : "", kLeft, kWidth - kRight, y(power), kLeft - 8,
                       power < 0 ? "1/" : "", std::exp2(std::abs(power)));
  }
  return svg +
         fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">time in A (µs)</text>)"
                     R"x(<text transform="translate(14 {}) rotate(-90)" text-anchor="middle">)x"
                     "gain: above 1, B is faster</text>\n",
                     (kLeft + kWidth - kRight) / 2, kHeight - 8, (kTop + kHeight - kBottom) / 2);
}

std::string plot(std::vector<Point> points) {
  const std::size_t total = points.size();
  std::ranges::stable_sort(points, std::greater{},
                           [](const Point& p) { return std::abs(log_gain(p)); });
  points.resize(std::min(total, kMaxPoints));
  const auto [quickest, slowest] = std::ranges::minmax(points, {}, log_time);
  const double reach = std::floor(std::abs(log_gain(points.front()))) + 1;
  const Scale x{std::floor(log_time(quickest)), std::floor(log_time(slowest)) + 1, kLeft,
                kWidth - kRight};
  const Scale y{-reach, reach, kHeight - kBottom, kTop};

  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="The gain of each problem">)",
                  kWidth, kHeight);
  svg += grid(x, y);
  for (const Point& point : points) {
    const double gain = log_gain(point);
    svg += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3.5">)"
                       "<title>{}: {:.2f} to {:.2f} µs</title></circle>\n",
                       gain > 0 ? "faster" : (gain < 0 ? "slower" : ""), x(log_time(point)),
                       y(gain), escape(point.label), point.before_us, point.after_us);
  }
  svg += "</svg>\n";
  if (total == points.size()) return svg;
  return svg + fmt::format("<p>The {} of {} that changed most.</p>\n", points.size(), total);
}

std::string table(const Section& section) {
  const auto cell = [&](std::string_view tag, std::size_t column, std::string_view text) {
    constexpr std::string_view kClasses[] = {"", R"( class="number")", R"( class="code")"};
    return fmt::format("<{0}{1}>{2}</{0}>", tag,
                       kClasses[static_cast<int>(section.columns[column].kind)], escape(text));
  };
  std::string html = "<table>\n<tr>";
  for (std::size_t i = 0; i < section.columns.size(); ++i) {
    html += cell("th", i, section.columns[i].name);
  }
  for (const auto& row : section.rows) {
    html += "</tr>\n<tr>";
    for (std::size_t i = 0; i < row.size(); ++i) html += cell("td", i, row[i]);
  }
  return html + "</tr>\n</table>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  std::string html = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n",
      escape(report.title), kStyle);
  for (const Section& section : report.sections) {
    html += fmt::format("<h2>{}</h2>\n", escape(section.title));
    if (!section.note.empty()) html += fmt::format("<p>{}</p>\n", escape(section.note));
    if (!section.rows.empty()) html += table(section);
    if (!section.points.empty()) html += plot(section.points);
  }
  return html + "</body>\n</html>\n";
}

}  // namespace warpsmith::cli
