#include "core/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"

namespace warpsmith {
namespace {

bool is_runnable(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISREG(info.st_mode) && access(path.c_str(), X_OK) == 0;
}

// Returns the child's id, or -1 with `error` set. Not fork(), which copies the page tables and runs
// the program's fork handlers, nor posix_spawn(), which cannot ask for a signal at our death.
pid_t start(const char* path, char* const* words, int output, bool hides_errors,
            const sigset_t& mask, volatile int& error) {
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*fork)
  const pid_t child = vfork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (output >= 0) dup2(output, STDOUT_FILENO);
    if (hides_errors) dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(path, words);
    error = errno;
    _exit(EXIT_FAILURE);
  }
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*fork)
  if (child < 0) error = errno;
  return child;
}

std::string read_to_end(int file) {
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(file, piece.data(), piece.size()))) > 0;) {
    text.append(piece.data(), got);
  }
  return text;
}

int wait_and_relay_signals(pid_t child, const sigset_t& signals) {
  for (int status = 0;;) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals, &info);
    if (signal == SIGCHLD && waitpid(child, &status, WNOHANG) == child) return status;
    // The terminal signals the program by itself.
    if (signal > 0 && signal != SIGCHLD && info.si_code != SI_KERNEL) kill(child, signal);
  }
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (is_runnable(name)) return name;
    throw bad_input(
        "cannot run '{}': {}", name,
        access(name.c_str(), F_OK) == 0 ? "it is not an executable file" : "there is no such file");
  }
  const char* search_path = std::getenv("PATH");
  for (const std::string_view folder : split(search_path != nullptr ? search_path : "/bin", ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_runnable(path)) return path;
  }
  throw bad_input("there is no program '{}' on PATH{}", name,
                  is_runnable(name) ? fmt::format("; the one in this folder is ./{}", name) : "");
}

FinishedProcess run_process(std::vector<std::string> words, const ProcessOptions& options) {
  const std::string& path = options.path.empty() ? words.at(0) : options.path;
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  std::array<int, 2> pipe_ends{-1, -1};
  if (options.captures_output && pipe2(pipe_ends.data(), O_CLOEXEC) != 0) {
    throw unavailable("cannot start a process: {}", std::strerror(errno));
  }
  sigset_t relayed;
  sigemptyset(&relayed);
  if (options.relays_signals) {
    for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
      sigaddset(&relayed, signal);
    }
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the status would be lost.
  }
  // They stay blocked, so that a second Ctrl-C does not cut the report short.
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &relayed, &before);
  volatile int failure = 0;
  const pid_t child =
      start(path.c_str(), pointers.data(), pipe_ends[1], options.hides_errors, before, failure);

  FinishedProcess finished;
  if (options.captures_output) {
    close(pipe_ends[1]);
    finished.output = read_to_end(pipe_ends[0]);
    close(pipe_ends[0]);
  }
  if (child < 0) throw unavailable("cannot start a process: {}", std::strerror(failure));
  int status = 0;
  if (options.relays_signals) {
    status = wait_and_relay_signals(child, relayed);
  } else {
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  }
  if (failure != 0) throw bad_input("cannot run '{}': {}", path, std::strerror(failure));
  finished.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  finished.status = finished.signal != 0 ? 128 + finished.signal : WEXITSTATUS(status);
  return finished;
}

}  // namespace warpsmith
