#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>
#include <string_view>

#include "cli/command.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"
#include "warpsmith/version.hpp"

namespace warpsmith::cli {
namespace {

struct Command {
  int (*run)(const Invocation&);
  std::string_view names;
  std::string_view summary;
};

constexpr Command kCommands[] = {
#define COMMAND(function, names, summary) {function, names, summary},
#include "cli/commands.def"
#undef COMMAND
};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: warpsmith COMMAND [OPTIONS]\n\nCommands:\n");
  for (const Command& command : kCommands) {
    if (command.summary.empty()) continue;
    fmt::print(stream, "  {:<27} {}\n", command.names, command.summary);
  }
  fmt::print(stream,
             "\n`warpsmith COMMAND --help` lists a command's options.\n"
             "Exit status: 0 fine, 1 a check found something, 2 bad input, "
             "3 the machine fell short.\n");
}

int dispatch(const Invocation& invocation) {
  for (const Command& command : kCommands) {
    const auto names = split(command.names, '|');
    if (std::find(names.begin(), names.end(), invocation.name) != names.end()) {
      return command.run(invocation);
    }
  }
  throw bad_input("there is no command '{}'; `warpsmith --help` lists them", invocation.name);
}

int report(const char* message, ErrorKind kind) {
  std::fflush(stdout);
  write_log(LogLevel::kError, message);
  return static_cast<int>(kind);
}

int run(int argc, char** argv) noexcept {
  try {
    if (argc < 2) {
      print_usage(stderr);
      return kExitBadInput;
    }
    const int status = dispatch({argv[1], {argv + 2, argv + argc}});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw unavailable("cannot write the output: {}", std::strerror(errno));
    }
    return status;
  } catch (const HelpShown&) {
    return kExitOk;
  } catch (const Error& error) {
    return report(error.what(), error.kind());
  } catch (const std::bad_alloc&) {
    return report("the host is out of memory", ErrorKind::kUnavailable);
  } catch (const std::exception& error) {
    return report(error.what(), ErrorKind::kUnavailable);
  }
}

}  // namespace

int help_command(const Invocation& invocation) {
  if (!invocation.arguments.empty()) return dispatch({invocation.arguments.front(), {"--help"}});
  print_usage(stdout);
  return kExitOk;
}

int version_command(const Invocation& /*invocation*/) {
  fmt::print("Warpsmith (version: {})\n", version());
  return kExitOk;
}

}  // namespace warpsmith::cli

int main(int argc, char** argv) { return warpsmith::cli::run(argc, argv); }
