// Builds the programs in programs/, once each, in a folder that lasts as long as the tests.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <string>

#include "support/command.hpp"
#include "support/paths.hpp"

namespace warpsmith::testing {

inline const std::filesystem::path& build_folder() {
  static const ScratchDir kFolder;
  return kFolder.path();
}

// In that folder, with $P for programs/, $S for the checkout and $B for its build.
inline CommandResult shell(const std::string& line) {
  return run_shell("S='" + source_dir().string() + "' B='" + binary_dir().string() +
                       "'; P=$S/tests/cli_sim/programs; " + line,
                   build_folder());
}

inline void build(const std::string& command) {
  static std::set<std::string> done;
  if (!done.insert(command).second) return;
  const CommandResult result = shell(command);
  ASSERT_EQ(result.status, 0) << command << '\n' << result.out << result.err;
}

inline void nvcc(const std::string& arguments) {
  build(R"(nvcc -std=c++20 -Werror all-warnings -cudart shared -lineinfo -g -I"$S/include" )" +
        arguments);
}

// "faults.cu:12" for the line that ends in "// MARK".
inline std::string marked_line(const std::string& file, const std::string& mark,
                               const char* folder = "tests/cli_sim/programs") {
  std::ifstream source(source_dir() / folder / file);
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.ends_with("// " + mark)) return file + ':' + std::to_string(number);
  }
  return "no line is marked " + mark;
}

class WithNvcc : public ::testing::Test {
  void SetUp() override {
    static const bool kHasNvcc = shell("command -v nvcc").status == 0;
    if (!kHasNvcc) GTEST_SKIP() << "nvcc is not on PATH";
  }
};

#define EXPECT_HAS(text, part) \
  EXPECT_TRUE(contains(text, part)) << (part) << " is not in\n" << (text)

}  // namespace warpsmith::testing
