#include "cli/db/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "cli/output.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"

namespace warpsmith::cli {
namespace {

using Kind = Column::Kind;

std::vector<std::string> names_of(const Section& section) {
  std::vector<std::string> names;
  names.reserve(section.columns.size());
  for (const Column& column : section.columns) names.push_back(column.name);
  return names;
}

std::string text_table(const Section& section) {
  std::vector<std::vector<std::string>> rows{names_of(section)};
  rows.insert(rows.end(), section.rows.begin(), section.rows.end());
  std::vector<std::size_t> widths(section.columns.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line +=
          "  " + (section.columns[i].kind == Kind::kNumber ? padding + row[i] : row[i] + padding);
    }
    table += printable_line(line.erase(line.find_last_not_of(' ') + 1)) + '\n';
  }
  return table;
}

std::string markdown_text(const std::string& text) {
  std::string escaped;
  for (const char c : printable_line(text)) {
    if (std::string_view("\\`*_[]<>|&~#@$!").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string markdown_cell(const std::string& text, Kind kind) {
  // A code span has no escapes, so it can hold only harmless text.
  const bool fits_span = !text.empty() && text.find_first_of("`|\\") == std::string::npos;
  return kind == Kind::kCode && fits_span ? '`' + printable_line(text) + '`' : markdown_text(text);
}

std::string markdown_table(const Section& section) {
  std::string table = "| " + join(names_of(section), " | ") + " |\n";
  for (const Column& column : section.columns) {
    table += column.kind == Kind::kNumber ? "|---:" : "|---";
  }
  table += "|\n";
  for (const auto& row : section.rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      table += "| " + markdown_cell(row[i], section.columns[i].kind) + ' ';
    }
    table += "|\n";
  }
  return table;
}

}  // namespace

void Report::cut_lists(std::size_t limit) {
  for (Section& section : sections) {
    if (!section.is_list || section.rows.size() <= limit) continue;
    section.note += fmt::format("{}The first {} of {}.", section.note.empty() ? "" : " ", limit,
                                section.rows.size());
    section.rows.resize(limit);
  }
}

std::string to_text(const Report& report) {
  std::string text = printable_line(report.title) + '\n';
  for (const Section& section : report.sections) {
    text += '\n' + section.title + '\n';
    if (!section.note.empty()) text += "  " + printable_line(section.note) + '\n';
    if (!section.rows.empty()) text += text_table(section);
  }
  return text;
}

std::string to_markdown(const Report& report) {
  std::string text = "## " + markdown_text(report.title) + '\n';
  for (const Section& section : report.sections) {
    text += "\n### " + section.title + '\n';
    if (!section.note.empty()) text += '\n' + markdown_text(section.note) + '\n';
    if (!section.rows.empty()) text += '\n' + markdown_table(section);
  }
  return text;
}

std::string to_json_lines(const Report& report) {
  std::string text;
  for (const Section& section : report.sections) {
    for (const auto& row : section.rows) {
      Json line{{"section", section.title}};
      for (std::size_t i = 0; i < row.size(); ++i) {
        const Column& column = section.columns[i];
        if (column.kind != Kind::kNumber) {
          line[column.name] = row[i];
        } else if (!row[i].empty()) {
          line[column.name] = std::strtod(row[i].c_str(), nullptr);
        }
      }
      text += json_line(line) + '\n';
    }
  }
  return text;
}

}  // namespace warpsmith::cli
