// A what-if study: runs of one program on GPUs that differ as --set says.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warpsmith::cli {

class Study {
 public:
  // Each is "NAME=A,B,C". There is a run for each combination, with the first name changing
  // fastest. Throws kBadInput.
  explicit Study(const std::vector<std::string>& settings);

  std::size_t size() const { return runs_.size(); }
  // The text of the run's GPU, given the name or path of the one that it changes.
  std::string description(std::size_t run, const std::string& base) const;
  // "sm_count=66, l2_bytes=8MiB"
  std::string title(std::size_t run) const { return title(run, 0); }
  void record(std::size_t run, std::uint64_t cycles, double seconds, int status);

  std::string table() const;
  std::string csv() const;
  // Time against the first name, with a line for each combination of the others.
  std::string svg() const;

 private:
  struct Run {
    std::vector<std::string> values;
    std::uint64_t cycles = 0;
    double microseconds = 0;
    int status = 0;
  };

  std::string title(std::size_t run, std::size_t first_name) const;
  std::vector<std::vector<std::string>> cells() const;

  std::vector<std::string> names_;
  std::size_t points_ = 1;  // The values of the first name.
  std::vector<Run> runs_;
};

}  // namespace warpsmith::cli
