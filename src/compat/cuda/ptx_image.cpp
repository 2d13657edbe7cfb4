#include "compat/cuda/ptx_image.hpp"

#include <algorithm>
#include <ranges>

#include "compat/cuda/cubin.hpp"
#include "compat/runtime/loader/elf_view.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "sim/machine.hpp"
#include "sim/machines/catalog.hpp"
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
  if (ElfView::is_elf(code_)) {
    return fmt::format("{} is a cubin with no PTX in it; compile it with -lineinfo, or to PTX",
                       name());
  }
  std::vector<std::string> held;
  std::string_view other_gpu;
  for (const FatbinEntry& entry : unusable_) {
    std::string kind =
        fmt::format("{} for {}", entry.is_ptx ? "PTX" : "machine code", entry.target.name());
    if (std::ranges::find(held, kind) == held.end()) held.push_back(std::move(kind));
    if (entry.is_ptx && other_gpu.empty()) other_gpu = sim::shipped_gpu_for(entry.target);
  }
  // The same for each of its many images, so that it is shown once.
  if (name().starts_with("libtorch")) {
    if (!other_gpu.empty()) {
      return fmt::format("this build of PyTorch has no PTX that the {} can run; use --gpu {}",
                         gpu.name, other_gpu);
    }
    return "this build of PyTorch has no PTX for its own kernels, so only copies, Triton's kernels "
           "and compiled graphs run; install conda-forge's build (`pytorch=2.10=cuda129*`) and use "
           "--gpu rtx5090, or make one with TORCH_CUDA_ARCH_LIST=8.0+PTX";
  }
  return fmt::format(
      "a kernel of {} has no PTX that the {} can run (it has {}); {}compile it with "
      "`nvcc -gencode arch=compute_{},code=compute_{}`, and without -dlto",
      name(), gpu.name, held.empty() ? "no code" : join(held, ", "),
      other_gpu.empty() ? "" : fmt::format("use --gpu {}, or ", other_gpu), gpu.compute_capability,
      gpu.compute_capability);
}

std::vector<std::string_view> PtxImage::containers() const {
  std::vector<std::string_view> all;
  if (wrapper_ == nullptr) {
    if (is_fatbin(code_)) all.emplace_back(code_);
  } else if (wrapper_->magic != FatbinWrapper::kMagic) {
    throw bad_input("its fatbin's wrapper begins {:#x}; it must begin {:#x}", wrapper_->magic,
                    FatbinWrapper::kMagic);
  } else if (wrapper_->version == FatbinWrapper::kLinkedVersion) {
    for (const void* const* part = wrapper_->parts; *part != nullptr; ++part) {
      all.push_back(fatbin_at(*part));
    }
  } else {
    all.push_back(fatbin_at(wrapper_->container));
  }
  return all;
}

std::vector<std::string> PtxImage::ptx_texts() {
  if (wrapper_ == nullptr && !is_fatbin(code_) && !ElfView::is_elf(code_)) {
    std::vector<std::string> linked;
    for (const auto text : std::views::split(code_, kBetweenLinkedTexts))
      linked.emplace_back(text.begin(), text.end());
    return linked;
  }
  const int capability = sim::machine().gpu().compute_capability;
  std::vector<std::string> texts = ptx_in_cubin(code_);
  unusable_.clear();
  for (const std::string_view container : containers()) {
    const std::vector<FatbinEntry> entries = read_fatbin(container);
    const std::size_t before = texts.size();
    if (const FatbinEntry* ptx = choose_ptx(entries, capability)) {
      texts.push_back(unpack_ptx(*ptx));
    } else if (const FatbinEntry* cubin = choose_cubin(entries, capability)) {
      std::ranges::move(ptx_in_cubin(unpack(*cubin)), std::back_inserter(texts));
    }
    if (texts.size() == before) unusable_.insert(unusable_.end(), entries.begin(), entries.end());
  }
  if (texts.empty()) refuse_for_lack_of_code();
  return texts;
}

int PtxImage::registers_of(const std::string& kernel) {
  if (!registers_) {
    registers_ = registers_in_cubin(code_);
    for (const std::string_view container : containers()) {
      const std::vector<FatbinEntry> entries = read_fatbin(container);
      if (const auto* cubin = choose_cubin(entries, sim::machine().gpu().compute_capability)) {
        registers_->merge(registers_in_cubin(unpack(*cubin)));
      }
    }
  }
  const auto found = registers_->find(kernel);
  return found != registers_->end() ? found->second : 0;
}

}  // namespace warpsmith::cudart
