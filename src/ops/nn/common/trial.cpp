// The trials of every layer. References are computed on the host's threads, whatever the device.
#include "tune/trial.hpp"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "core/bulk.hpp"
#include "core/tensor.hpp"
#include "ops/nn/common/places.hpp"
#include "tune/numeric/compare.hpp"
#include "tune/numeric/fill.hpp"

namespace warpsmith::nn {
namespace {

// Beyond a thread's own sum: 7 additions within a vector, and 8 in each of two blocks' trees.
constexpr double kMergingDepth = 23;

bool is_read(const Operand& operand) {
  return operand.access == Access::kRead || operand.access == Access::kUpdate;
}

// Visits each element's row-major index and its offset, on several threads unless elements overlap.
template <class Visit>
void for_each_element(const TensorDesc& desc, const Visit& visit) {
  const std::int64_t width = desc.shape[kW];
  if (element_count(desc) == 0) return;
  // Rows go in memory order, so that in channels-last one thread takes all of a cache line.
  std::vector<std::size_t> order = numeric::memory_order(desc);
  std::erase(order, kW);
  const auto visit_rows = [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t row = first; row < end; ++row) {
      Place place{};
      std::int64_t offset = 0;
      for (std::int64_t rest = row; const std::size_t d : order) {
        place[d] = rest % desc.shape[d];
        rest /= desc.shape[d];
        offset += place[d] * desc.strides[d];
      }
      const std::int64_t index = index_of(place, desc);
      for (std::int64_t w = 0; w < width; ++w) visit(index + w, offset + w * desc.strides[kW]);
    }
  };
  const std::int64_t rows = element_count(desc) / width;
  may_overlap_itself(desc) ? visit_rows(0, rows) : in_parallel(rows, width, visit_rows);
}

numeric::Site host_site(Device& device) {
  numeric::Site site(device);
  site.on_host = true;
  return site;
}

// A mask or indices: dense bytes, which a reference sees as numbers.
bool is_bytes(const TensorDesc& desc) { return desc.dtype == DataType::kUint8; }

std::vector<float> download(Device& device, void* data, const TensorDesc& desc) {
  if (is_bytes(desc)) {
    std::vector<std::uint8_t> bytes(element_count(desc));
    if (!bytes.empty()) device.copy_to_host(bytes.data(), data, bytes.size());
    return {bytes.begin(), bytes.end()};
  }
  const numeric::SiteBuffer copy(host_site(device), data, desc);
  std::vector<float> values = bulk_vector<float>(element_count(desc));
  for_each_element(desc, [&](std::int64_t index, std::int64_t offset) {
    values[index] = numeric::load(static_cast<numeric::Type>(desc.dtype), copy.data(), offset);
  });
  return values;
}

void upload(Device& device, void* data, const TensorDesc& desc, const std::vector<float>& values) {
  if (values.empty()) return;
  if (is_bytes(desc)) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return device.copy_to_device(data, bytes.data(), std::ssize(bytes));
  }
  const numeric::SiteBuffer copy(host_site(device), data, desc);
  for_each_element(desc, [&](std::int64_t index, std::int64_t offset) {
    numeric::store(static_cast<numeric::Type>(desc.dtype), copy.data(), offset, values[index]);
  });
  device.copy_to_device(data, copy.data(), span_bytes(desc));
}

void fill_bytes(Device& device, void* data, const TensorDesc& desc, std::uint64_t seed) {
  std::vector<std::uint8_t> bytes(element_count(desc));
  std::ranges::generate(bytes, std::mt19937_64(seed));
  if (!bytes.empty()) device.copy_to_device(data, bytes.data(), bytes.size());
}

Finding compare_bytes(std::string_view name, const std::vector<float>& bytes,
                      const std::vector<Bounded>& wanted) {
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (std::abs(bytes[i] - wanted[i].value) <= wanted[i].error) continue;
    return {false, HUGE_VAL,
            fmt::format("{}[{}] is {}; it should be {}", name, i, bytes[i], wanted[i].value)};
  }
  return {};
}

class LayerTrial final : public Trial {
 public:
  LayerTrial(const LayerProblem& problem, const DataSet& data, std::uint64_t seed, bool is_typical)
      : problem_(problem),
        operands_(problem.operands()),
        data_(data),
        seed_(seed),
        is_typical_(is_typical) {}

  std::string name() const override { return std::string(data_.name); }
  bool is_typical() const override { return is_typical_; }

  void fill(Device& device, std::span<void* const> pointers) const override {
    const InputEditor inputs{
        [&](int i) { return download(device, pointers[i], operands_[i].desc); },
        [&](int i, const std::vector<float>& values) {
          upload(device, pointers[i], operands_[i].desc, values);
        }};
    const numeric::Site site(device);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (!is_read(operands_[i])) continue;
      const std::uint64_t seed = seed_ * operands_.size() + i;
      if (is_bytes(operands_[i].desc)) {
        fill_bytes(device, pointers[i], operands_[i].desc, seed);
      } else {
        numeric::fill_normal({site, pointers[i], operands_[i].desc, seed},
                             i == 0 ? data_.deviation : 1);
      }
    }
    if (is_read(operands_[0]) && (data_.mean != 0 || data_.whole_numbers)) {
      std::vector<float> x = inputs.read(0);
      for (float& value : x) {
        value = data_.whole_numbers ? std::round(value + data_.mean) : value + data_.mean;
      }
      inputs.write(0, x);
    }
    problem_.derive_inputs(data_, inputs);
  }

  // The bounds depend on the recipe, and are derived along with the values, in judge().
  void compute_reference(Device& device, std::span<void* const> pointers) override {
    tensors_.assign(operands_.size(), {});
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_read(operands_[i])) {
        tensors_[i].given = download(device, pointers[i], operands_[i].desc);
      }
    }
  }

  Finding judge(Device& device, std::span<void* const> pointers,
                const Arithmetic& arithmetic) const override {
    if (longest_sum_ != arithmetic.longest_sum) expect(arithmetic.longest_sum);
    Finding worst;
    for (std::size_t i = 0; i < operands_.size() && worst.passed; ++i) {
      if (expected_[i].empty()) continue;
      Finding finding =
          is_bytes(operands_[i].desc)
              ? compare_bytes(operands_[i].name, download(device, pointers[i], operands_[i].desc),
                              tensors_[i].wanted)
              : numeric::compare(host_site(device), operands_[i].name, pointers[i],
                                 operands_[i].desc, expected_[i].data(),
                                 {.worst = 1, .deviation = 1});
      if (finding.error > worst.error) worst = std::move(finding);
    }
    return worst;
  }

 private:
  void expect(std::int64_t longest_sum) const {
    expected_.resize(operands_.size());
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const auto& [name, desc, access] = operands_[i];
      if (access != Access::kWrite && access != Access::kUpdate) continue;
      tensors_[i].wanted = bulk_vector<Bounded>(element_count(desc));
      if (expected_[i].empty()) expected_[i] = bulk_vector<numeric::Expected>(element_count(desc));
    }
    problem_.reference(tensors_, longest_sum == 0 ? HUGE_VAL : longest_sum + kMergingDepth);
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if (is_bytes(operands_[i].desc)) continue;
      const std::vector<Bounded> wanted = std::exchange(tensors_[i].wanted, {});
      if (wanted.empty()) continue;
      for_each_element(numeric::without_gaps(operands_[i].desc), [&](auto index, auto offset) {
        expected_[i][offset] = numeric::make_expected(wanted[index].value, wanted[index].error, 0);
      });
    }
    longest_sum_ = longest_sum;
  }

  const LayerProblem& problem_;
  std::vector<Operand> operands_;
  DataSet data_;
  std::uint64_t seed_;
  bool is_typical_;
  mutable HostTensors tensors_;
  // By operand, for the last recipe's longest sum.
  mutable std::vector<std::vector<numeric::Expected>> expected_;
  mutable std::optional<std::int64_t> longest_sum_;
};

}  // namespace

std::vector<std::unique_ptr<Trial>> LayerProblem::trials(std::uint64_t seed) const {
  std::vector<std::unique_ptr<Trial>> trials;
  for (const DataSet& data : data_sets()) {
    trials.push_back(std::make_unique<LayerTrial>(*this, data, seed++, trials.empty()));
  }
  return trials;
}

}  // namespace warpsmith::nn
