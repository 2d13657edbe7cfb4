// Runs, times and verifies one problem at a time, with MIOpenDriver's lines of output.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/options.hpp"
#include "ops/flags.hpp"
#include "tune/routine.hpp"

namespace warpsmith::cli {

class ProblemDriver {
 public:
  // What MIOpenDriver calls a problem beside its time, and beside its verdict.
  struct Titles {
    std::string timed;
    std::string verified;
    bool says_average = false;
  };

  // `flags` include kDriverFlags.
  ProblemDriver(const FlagValues& flags, const CommonOptions& common);

  // Returns false if the result is found to be wrong.
  bool run(const std::shared_ptr<const Problem>& problem, const Titles& titles) const;

 private:
  void say(const std::string& text) const;
  void time(const Routine& routine, const Titles& titles, nlohmann::ordered_json& json) const;
  bool verify(const Routine& routine, const std::string& title, nlohmann::ordered_json& json) const;

  std::int64_t iterations_;
  bool times_;
  bool wall_;
  bool verifies_;
  bool json_;
  std::uint64_t seed_;
  Device& device_;
};

// The whole of a command whose words are a line of parse_problems(). Returns its exit status.
int drive_line(const Invocation& invocation, std::string summary, const std::vector<Flag>& flags,
               const ProblemDriver::Titles& titles);

}  // namespace warpsmith::cli
