#include <unordered_set>

#include "cli/db/source.hpp"
#include "cli/db/subcommands.hpp"
#include "cli/options.hpp"
#include "cli/output_file.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "ops/operations.hpp"

namespace warpsmith::cli {

int db_import(const Invocation& invocation) {
  std::vector<std::string> paths;
  std::string output;
  parse(invocation,
        {.summary = "Print the problems in MIOpen's databases, as a list that `tune` takes. Their "
                    "times are of AMD's kernels and cannot rank ours.",
         .options = {{"FILE", &paths, "Find-db or perf-db text files, or their folders", kRequired},
                     {"-o,--output", &output, "Write the list here"}}});
  const OutputFile target(output, OutputFile::Content::kOther, paths);
  std::string list;
  std::unordered_set<std::string> seen;
  std::size_t fault_count = 0;
  std::size_t refused_count = 0;
  for (const Source& source : load_sources(paths)) {
    const std::string& path = source.path;
    if (!source.lines.empty()) throw bad_input("{} is a database of ours; use `db merge`", path);
    if (!source.miopen) continue;
    for (const std::string& fault : source.faults()) {
      log(LogLevel::kError, "{}", fault);
      ++fault_count;
    }
    for (const auto& record : source.miopen->records) {
      try {
        const std::string line = command_of(record.key);
        if (seen.insert(parse_problems(line).front()->text()).second) list += line + '\n';
      } catch (const Error& error) {
        warn("{}:{}: {}: {}", path, record.line, record.key_text, error.what());
        ++refused_count;
      }
    }
  }
  target.write(list);
  std::fflush(stdout);
  fmt::print(stderr, "{} problems; {} keys are of problems that we do not offer; {} faults\n",
             seen.size(), refused_count, fault_count);
  return fault_count == 0 ? kExitOk : kExitCheckFailed;
}

}  // namespace warpsmith::cli
