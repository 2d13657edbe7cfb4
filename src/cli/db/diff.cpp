#include "cli/db/diff.hpp"

#include "cli/db/subcommands.hpp"
#include "cli/options.hpp"
#include "cli/output_file.hpp"
#include "core/error.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"

namespace warpsmith::cli {

int db_diff(const Invocation& invocation) {
  CommonOptions common;
  std::string path_a, path_b, markdown, html;
  std::vector<std::string> lists;
  std::string mode_names = "fast,hybrid";
  std::int64_t limit = 20;
  parse(invocation,
        {.summary = "Compare two databases: keys lost and gained, winners changed, recorded times.",
         .options = {{"A", &path_a, "The old one: ours or MIOpen's", kRequired},
                     {"B", &path_b, "The new one, of the same library", kRequired},
                     {"--problems", &lists, "Also run this list under both of ours"},
                     {"--find-modes", &mode_names, "The modes to run it in"},
                     {"--markdown", &markdown, "Write Markdown to this file, or - for the output"},
                     {"--html", &html, "Likewise, one page with plots"},
                     {"--limit", &limit, "The most rows in each list; 0 for all"}},
         .common = &common});
  if (limit < 0) throw bad_input("--limit is {}; it must not be negative", limit);
  std::vector<FindMode> modes;
  for (const std::string_view name : split(mode_names, ',')) {
    modes.push_back(parse_find_mode(name, "--find-modes"));
  }
  std::vector<std::string> inputs{path_a, path_b};
  inputs.insert(inputs.end(), lists.begin(), lists.end());
  require_different(markdown, html, "--markdown and --html");
  const OutputFile markdown_file(markdown, OutputFile::Content::kOther, inputs);
  const OutputFile html_file(html, OutputFile::Content::kOther, inputs);
  const auto load = lists.empty() ? load_source : load_our_source;
  const Source a = load(path_a);
  const Source b = load(path_b);
  warn_of_faults(a);
  warn_of_faults(b);
  Report report{fmt::format("A: {}, B: {}", path_a, path_b), compare_records(a, b)};

  ExitStatus status;
  if (!lists.empty()) {
    const miopen::ProblemList list = read_lists(lists, status);
    const std::vector<Section> runs =
        compare_runs(open_device(common.device), a, b, list, modes, status);
    report.sections.insert(report.sections.begin(), runs.begin(), runs.end());
  }

  const std::string json = common.json ? to_json_lines(report) : "";
  if (limit > 0) report.cut_lists(limit);
  if (markdown != "-" && html != "-") fmt::print("{}", common.json ? json : to_text(report));
  if (!markdown.empty()) markdown_file.write(to_markdown(report));
  if (!html.empty()) html_file.write(to_html(report));
  return status.value();
}

}  // namespace warpsmith::cli
