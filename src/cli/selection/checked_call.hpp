// What the commands for selections and for sampling share: one call on files or generated data,
// which is checked, timed, reported and saved.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/npy.hpp"
#include "cli/output_file.hpp"
#include "cli/timing.hpp"
#include "tune/routine.hpp"

namespace warpsmith::cli {

struct NamedFile {
  std::string_view flag;
  std::string path;  // Empty if the flag is not given.
};

class OutputFiles {
 public:
  // Throws if an output cannot be written, or would overwrite an input or another output.
  OutputFiles(const std::vector<NamedFile>& outputs, const std::vector<NamedFile>& inputs);

  // Null if the flag is not given.
  const OutputFile* find(std::string_view flag) const;

 private:
  std::map<std::string_view, OutputFile> files_;
};

class CheckedCall {
 public:
  // The tensors have no more than the problem's alignment. `solver` is NAME[:CONFIG], or empty.
  CheckedCall(Device& device, std::shared_ptr<const Problem> problem, const std::string& solver);

  std::span<void* const> pointers() const { return pointers_; }
  void upload(int operand, const NpyArray& array) const;

  // complain() says what is wrong with the outputs, if anything. Only a right call is timed.
  void run(const std::function<std::string()>& complain);
  // `findings` gives the lines that end the text of a right call. Throws kCheckFailed for a wrong
  // one.
  void report(bool as_json, const std::function<std::string()>& findings) const;

  // The first of `count` elements that lie `step` apart, as text.
  std::string preview(int operand, DataType dtype, std::int64_t step, std::int64_t count) const;
  // In C order. Does nothing with no file.
  void save(const OutputFile* file, int operand, const TensorDesc& desc) const;

 private:
  Device& device_;
  std::vector<DeviceBuffer> buffers_;
  std::vector<void*> pointers_;
  std::optional<Routine> routine_;
  std::string complaint_;
  double time_us_ = NAN;  // Only of a real GPU.
  std::optional<SimulatedTiming> timing_;
};

}  // namespace warpsmith::cli
