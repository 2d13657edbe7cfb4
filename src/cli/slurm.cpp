#include "cli/slurm.hpp"

#include <cstdio>
#include <cstring>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace warpsmith::cli {
namespace {

namespace fs = std::filesystem;

std::string shell_words(std::vector<std::string> words) {
  for (std::string& word : words) {
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    word = quoted + "'";
  }
  return join(words, " ");
}

FinishedProcess run_slurm(const std::vector<std::string>& words) {
  try {
    return run_process(words, {.captures_output = true});
  } catch (const Error& error) {
    throw unavailable("--slurm needs Slurm's {} on the PATH: {}", words[0], error.what());
  }
}

// Asking for a GPU is an error on a cluster that does not schedule them.
bool should_ask_for_gpu(const SlurmCampaign& campaign) {
  for (const std::string& option : campaign.sbatch_options) {
    if (option.starts_with("--gres") || option.starts_with("--gpus") || option.starts_with("-G")) {
      return false;
    }
  }
  return campaign.wants_gpu &&
         run_slurm({"sinfo", "--noheader", "--format=%G"}).output.find("gpu") != std::string::npos;
}

std::string job_script(const std::string& folder, std::int64_t tasks,
                       const std::vector<std::string>& tune_words) {
  return fmt::format(
      "#!/bin/sh\n"
      "shard={folder}/shard-$SLURM_ARRAY_TASK_ID-of-{tasks}\n"
      "exec {program} tune {folder}/problems.txt --shard \"$SLURM_ARRAY_TASK_ID/{tasks}\" \\\n"
      "  --output \"$shard.jsonl\" {words} >\"$shard.log\" 2>&1\n",
      fmt::arg("folder", shell_words({folder})), fmt::arg("tasks", tasks),
      fmt::arg("program", shell_words({fs::read_symlink("/proc/self/exe")})),
      fmt::arg("words", shell_words(tune_words)));
}

}  // namespace

std::vector<RecordLine> tune_on_slurm(const Problems& problems, const SlurmCampaign& campaign,
                                      ExitStatus& status) {
  const std::int64_t tasks = std::min(campaign.tasks, std::ssize(problems));
  if (tasks == 0) return {};
  std::vector<std::string> sbatch{"sbatch",
                                  "--wait",
                                  "--parsable",
                                  "--job-name=warpsmith-tune",
                                  "--output=/dev/null",
                                  fmt::format("--array=1-{}", tasks)};
  if (should_ask_for_gpu(campaign)) sbatch.emplace_back("--gres=gpu:1");
  sbatch.insert(sbatch.end(), campaign.sbatch_options.begin(), campaign.sbatch_options.end());
  run_slurm({"sbatch", "--version"});

  std::string folder = fs::current_path() / "warpsmith-campaign-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw unavailable("cannot create {}: {}", folder, std::strerror(errno));
  }
  std::string list;
  for (const auto& problem : problems) list += problem->text() + '\n';
  publish_file(folder + "/problems.txt", list);
  sbatch.push_back(folder + "/job.sh");
  publish_file(sbatch.back(), job_script(folder, tasks, campaign.tune_words));

  fmt::print(stderr, "Submitting {} problems as {} tasks, and waiting; their logs are in {}\n",
             problems.size(), tasks, folder);
  const FinishedProcess job = run_slurm(sbatch);
  if (job.status != 0 && trim(job.output).empty()) {
    fs::remove_all(folder);
    throw unavailable("sbatch did not accept the job");
  }

  std::vector<RecordLine> lines;
  bool is_whole = true;
  for (std::int64_t task = 1; task <= tasks; ++task) {
    const std::string shard = fmt::format("{}/shard-{}-of-{}", folder, task, tasks);
    if (const auto text = read_file_if_present(shard + ".jsonl", kMaxDatabaseFileBytes)) {
      std::ranges::move(parse_record_lines(*text, shard + ".jsonl"), std::back_inserter(lines));
    } else {
      log(LogLevel::kError, "shard {}/{} is missing; see {}.log", task, tasks, shard);
      is_whole = false;
    }
  }
  if (job.status != 0) {
    log(LogLevel::kError, "a task of job {} ended with status {}; see the logs in {}",
        trim(job.output), job.status, folder);
  }
  if (is_whole && job.status == 0) {
    fs::remove_all(folder);
  } else {
    status.note(ErrorKind::kCheckFailed);
  }
  return lines;
}

}  // namespace warpsmith::cli
