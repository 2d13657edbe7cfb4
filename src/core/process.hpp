// The one way to run another program. No shell comes between, so words stay words.
#pragma once

#include <string>
#include <vector>

namespace warpsmith {

struct ProcessOptions {
  std::string path;  // Of the program; by default the first word is looked for on PATH.
  bool captures_output = false;
  bool hides_errors = false;  // Its standard error goes nowhere.
  // A signal that asks this process to stop goes to the program instead, so that this one can
  // still report. For a process with one thread, that captures nothing.
  bool relays_signals = false;
};

struct FinishedProcess {
  int status = 0;  // As a shell gives it: 128 plus the signal, if one ended the program.
  int signal = 0;
  std::string output;
};

// The file that a shell would run for `name`. Throws kBadInput if there is none.
std::string find_program(const std::string& name);

// Runs a program to its end, on this process's environment and streams. It dies if this process
// does. Throws kBadInput if it cannot be run.
FinishedProcess run_process(std::vector<std::string> words, const ProcessOptions& options = {});

}  // namespace warpsmith
