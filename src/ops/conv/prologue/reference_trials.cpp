// The prologue is defined in fp32, so what it makes has one right value. That is computed on the
// host, and the pass's own trial then takes it as its input.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/half.hpp"
#include "core/tensor.hpp"
#include "ops/conv/prologue/problem.hpp"
#include "tune/numeric/fill.hpp"
#include "tune/trial.hpp"

namespace warpsmith::conv {
namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes download(Device& device, const void* pointer, const Operand& operand) {
  Bytes bytes(operand.access == Access::kUnused ? 0 : span_bytes(operand.desc));
  if (!bytes.empty()) device.copy_to_host(bytes.data(), pointer, std::ssize(bytes));
  return bytes;
}

void store_rounded(DataType dtype, Bytes& bytes, std::uint64_t index, float value) {
  const std::uint32_t bits = dtype == DataType::kFp32   ? float_bits(value)
                             : dtype == DataType::kFp16 ? float_to_fp16(value)
                                                        : float_to_bf16(value);
  std::memcpy(&bytes[index * size_of(dtype)], &bits, size_of(dtype));
}

class PrologueTrial final : public Trial {
 public:
  PrologueTrial(const PrologueProblem& problem, std::unique_ptr<Trial> pass, std::uint64_t seed)
      : prologue_(problem.prologue()),
        made_(problem.made()),
        operands_(problem.operands()),
        pass_(std::move(pass)),
        seed_(seed) {}

  std::string name() const override { return pass_->name(); }
  bool applies_to(const Arithmetic& arithmetic) const override {
    return pass_->applies_to(arithmetic);
  }
  bool is_typical() const override { return pass_->is_typical(); }

  void fill(Device& device, std::span<void* const> pointers) const override {
    const DeviceBuffer unwritten = room_for_made(device);
    pass_->fill(device, with_made(pointers, unwritten));
    device.synchronize(nullptr);
    const numeric::Site site(device);
    for (int i = mm::kPrologueInput; i < mm::kPrologueMask; ++i) {
      if (operands_[i].access == Access::kUnused) continue;
      const numeric::Target target{site, pointers[i], operands_[i].desc,
                                   ~seed_ * mm::kOperandCountWithPrologue + i};
      if (is_typical()) {
        fill_normal(target, i == mm::kPrologueCoefficients ? 0.25 : 1);
      } else {
        fill_integers(target, i == mm::kPrologueCoefficients ? 1 : 2, 1);
      }
    }
  }

  void compute_reference(Device& device, std::span<void* const> pointers) override {
    const auto read = [&](int i) { return download(device, pointers[i], operands_[i]); };
    const Bytes input = read(mm::kPrologueInput), addend = read(mm::kPrologueAddend);
    const Bytes coefficients = read(mm::kPrologueCoefficients);
    const auto type = static_cast<numeric::Type>(made_.dtype);
    const std::uint64_t count = element_count(made_.desc()), channels = made_.shape[1];
    expected_.assign(input.size(), 0);
    expected_mask_.assign(ceil_div(count, 8), 0);
    numeric::for_host_pieces(count, [&](std::uint64_t first, std::uint64_t end) {
      for (std::uint64_t i = first; i < end; ++i) {
        const auto row = [&](int r) {
          return numeric::load(numeric::kFp32, coefficients.data(), r * channels + i % channels);
        };
        float value = std::fma(load(type, input.data(), i) - row(0), row(1), row(2));
        if (prologue_.addend) {
          value =
              std::fma(prologue_.scales_addend ? row(3) : 1, load(type, addend.data(), i), value);
        }
        const auto [result, passes] = activated(value);
        store_rounded(made_.dtype, expected_, i, result);
        expected_mask_[i / 8] |= passes << i % 8;
      }
    });
    unwritten_ = room_for_made(device);
    const std::vector<void*> own = with_made(pointers, unwritten_);
    device.copy_to_device(own[made_.buffer.operand], expected_.data(), std::ssize(expected_));
    pass_->compute_reference(device, own);
  }

  Finding judge(Device& device, std::span<void* const> pointers,
                const Arithmetic& arithmetic) const override {
    const int made = made_.buffer.operand;
    const auto type = static_cast<numeric::Type>(made_.dtype);
    const Bytes got = download(device, pointers[made], operands_[made]);
    // Only a zero's sign may differ.
    for (std::uint64_t i = 0; i < got.size() / size_of(made_.dtype); ++i) {
      const float is = load(type, got.data(), i), should = load(type, expected_.data(), i);
      if (is == should) continue;
      return {.passed = false,
              .detail = fmt::format("element {} of {} is {}; it should be {}", i,
                                    operands_[made].name, is, should)};
    }
    const Bytes mask = download(device, pointers[mm::kPrologueMask], operands_[mm::kPrologueMask]);
    if (const auto wrong = std::ranges::mismatch(mask, expected_mask_); wrong.in1 != mask.end()) {
      return {.passed = false,
              .detail = fmt::format("byte {} of prologue_mask is {}; it should be {}",
                                    wrong.in1 - mask.begin(), *wrong.in1, *wrong.in2)};
    }
    return pass_->judge(device, with_made(pointers, unwritten_), arithmetic);
  }

 private:
  // Where the prologue writes nothing, the pass's trial gets an input of its own.
  DeviceBuffer room_for_made(Device& device) const {
    return prologue_.writes ? DeviceBuffer()
                            : DeviceBuffer(device, made_.bytes(), "reference's input");
  }
  std::vector<void*> with_made(std::span<void* const> pointers, const DeviceBuffer& room) const {
    std::vector<void*> own(pointers.begin(), pointers.end());
    if (!prologue_.writes) own[made_.buffer.operand] = room.data();
    return own;
  }

  std::pair<float, bool> activated(float value) const {
    using enum ActivationFunction;
    if (prologue_.activation == kIdentity) return {value, true};
    if (prologue_.activation == kRelu6 && value >= 6) return {6, false};
    if (value > 0) return {value, true};
    return {prologue_.activation == kLeakyRelu ? prologue_.slope * value : 0, false};
  }

  Prologue prologue_;
  mm::View made_;
  std::vector<Operand> operands_;
  std::unique_ptr<Trial> pass_;
  std::uint64_t seed_;
  DeviceBuffer unwritten_;
  Bytes expected_, expected_mask_;
};

}  // namespace

// The pass's other trials need an input that no prologue makes. A leak is no integer.
std::vector<std::unique_ptr<Trial>> PrologueProblem::trials(std::uint64_t seed) const {
  const bool is_exact = prologue_.activation != ActivationFunction::kLeakyRelu;
  std::vector<std::unique_ptr<Trial>> trials;
  for (std::unique_ptr<Trial>& trial : pass_.trials(seed)) {
    if (!trial->is_typical() && !(is_exact && trial->name() == "indexing")) continue;
    trials.push_back(std::make_unique<PrologueTrial>(*this, std::move(trial), seed));
  }
  return trials;
}

}  // namespace warpsmith::conv
