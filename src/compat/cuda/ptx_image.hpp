#pragma once

#include <map>

#include "compat/cuda/abi.hpp"
#include "compat/cuda/fatbin.hpp"
#include "compat/runtime/code.hpp"

namespace warpsmith::cudart {

// Code as NVIDIA's compilers pack it, of which the PTX is run.
class PtxImage final : public Image {
 public:
  explicit PtxImage(const FatbinWrapper& wrapper) : wrapper_(&wrapper) {}
  // A fatbin, a cubin or PTX text.
  PtxImage(std::string name, std::string code) : name_(std::move(name)), code_(std::move(code)) {}

  int registers_of(const std::string& kernel) override;
  // Those that the GPU can run. Refuses code that has none.
  std::vector<std::string> ptx_texts();

  // In what the driver's linker returns.
  static constexpr std::string_view kBetweenLinkedTexts = "\n// The next linked text.\n";

 private:
  std::string name() const override;
  std::unique_ptr<sim::Module> load() override;
  std::string explain_lack_of_code() const override;
  std::vector<std::string_view> containers() const;

  std::string name_;
  const FatbinWrapper* wrapper_ = nullptr;
  std::string code_;
  std::optional<std::map<std::string, int>> registers_;
  std::vector<FatbinEntry> unusable_;  // The entries of the containers that have no PTX to run.
};

}  // namespace warpsmith::cudart
