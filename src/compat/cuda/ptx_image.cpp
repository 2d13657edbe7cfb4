#include "compat/cuda/ptx_image.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "sim/machine.hpp"
#include "sim/ptx/module.hpp"

namespace warpsmith::cudart {

std::string PtxImage::name() const {
  return wrapper_ != nullptr ? object_holding(wrapper_) : name_;
}

std::unique_ptr<sim::Module> PtxImage::load() {
  return std::make_unique<sim::ptx::Module>(sim::machine().memory(), name(), ptx_texts());
}

std::string PtxImage::explain_lack_of_code() const {
  const sim::GpuModel gpu = sim::machine().gpu();
  std::vector<std::string> held;
  for (const FatbinEntry& entry : unusable_) {
    std::string kind = fmt::format("{} for sm_{}{}", entry.is_ptx ? "PTX" : "machine code",
                                   entry.target, entry.is_exact_target ? "a" : "");
    if (std::ranges::find(held, kind) == held.end()) held.push_back(std::move(kind));
  }
  return fmt::format(
      "a kernel of {} has no PTX that the {} can run (it has {}); compile it with "
      "`nvcc -cudart shared -gencode arch=compute_{},code=compute_{}`, and without -dlto",
      name(), gpu.name, held.empty() ? "no code" : join(held, ", "), gpu.compute_capability,
      gpu.compute_capability);
}

std::vector<std::string> PtxImage::ptx_texts() {
  std::vector<std::string_view> containers;
  if (wrapper_ == nullptr) {
    if (is_fatbin(code_)) {
      containers.emplace_back(code_);
    } else if (!code_.starts_with("\177ELF")) {
      return {code_};
    }
  } else if (wrapper_->magic != FatbinWrapper::kMagic) {
    throw bad_input("its fatbin's wrapper begins {:#x}; it must begin {:#x}", wrapper_->magic,
                    FatbinWrapper::kMagic);
  } else if (wrapper_->version == FatbinWrapper::kLinkedVersion) {
    for (const void* const* part = wrapper_->parts; *part != nullptr; ++part) {
      containers.push_back(fatbin_at(*part));
    }
  } else {
    containers.push_back(fatbin_at(wrapper_->container));
  }
  std::vector<std::string> texts;
  unusable_.clear();
  for (const std::string_view container : containers) {
    const std::vector<FatbinEntry> entries = read_fatbin(container);
    if (const FatbinEntry* ptx = choose_ptx(entries, sim::machine().gpu().compute_capability)) {
      texts.push_back(unpack_ptx(*ptx));
    } else {
      unusable_.insert(unusable_.end(), entries.begin(), entries.end());
    }
  }
  if (texts.empty()) refuse_for_lack_of_code();
  return texts;
}

}  // namespace warpsmith::cudart
