#include "ops/nn/common/problem.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/tensor.hpp"
#include "core/text.hpp"

namespace warpsmith::nn {
namespace {

void check(const TensorDesc& tensor, std::string_view name, DataType dtype,
           const std::vector<std::int64_t>& shape) {
  validate(tensor, name);
  if (tensor.dtype > DataType::kBf16 || tensor.dtype != dtype) {
    throw bad_input("{} is {}; the tensors must be fp32, fp16 or bf16 alike", name,
                    name_of(tensor.dtype));
  }
  if (tensor.shape != shape) {
    throw bad_input("{} has shape {}; it must have {}", name, join(tensor.shape, "x"),
                    join(shape, "x"));
  }
  if (std::ranges::max(shape) >> 31 != 0 || element_count(tensor) >> 38 != 0) {
    throw bad_input("{} has shape {}; each size must be below 2^31, and their product below 2^38",
                    name, join(shape, "x"));
  }
}

}  // namespace

LayerProblem::LayerProblem(const Layer& layer, Tensors tensors, std::vector<Role> roles,
                           const std::vector<std::int64_t>& y_shape)
    : layer_(&layer), tensors_(std::move(tensors)), roles_(std::move(roles)) {
  if (alignment() > kFullAlignment || !std::has_single_bit(static_cast<unsigned>(alignment()))) {
    throw bad_input("the alignment is {}; it must be 1, 2, 4, 8 or 16", alignment());
  }
  tensors_.alignment = std::max(alignment(), size_of(dtype()));
  for (const Role role : roles_) {
    TensorDesc& desc = tensors_.by_role[role];
    const bool is_like_y = role == kY || role == kDy;
    const bool may_differ = is_like_y && layer.mixes_types &&
                            (desc.dtype == DataType::kFp32 || dtype() == DataType::kFp32);
    check(desc, kRoleNames[role], may_differ ? desc.dtype : dtype(),
          is_like_y && !y_shape.empty() ? y_shape : tensor(kX).shape);
    if (role == result() && may_overlap_itself(desc)) {
      throw bad_input("{} has shape {} and strides {}; an output's elements must not overlap",
                      kRoleNames[role], join(desc.shape, "x"), join(desc.strides, ","));
    }
    desc = canonical(desc);
    operands_.push_back(
        {std::string(kRoleNames[role]), desc, role == result() ? Access::kWrite : Access::kRead});
  }
}

BufferRef LayerProblem::buffer(Role role) const {
  return {static_cast<int>(std::ranges::find(roles_, role) - roles_.begin())};
}

bool LayerProblem::is_empty() const { return element_count(tensor(result())) == 0; }

bool LayerProblem::uses(Role role) const {
  const int index = buffer(role).operand;
  return index < std::ssize(roles_) && operands_[index].access != Access::kUnused;
}

Work LayerProblem::work() const {
  Work work;
  for (const auto& [name, desc, access] : operands_) {
    const std::int64_t bytes = element_count(desc) * size_of(desc.dtype);
    if (access == Access::kRead || access == Access::kUpdate) work.bytes_read += bytes;
    if (access == Access::kWrite || access == Access::kUpdate) work.bytes_written += bytes;
  }
  return work;
}

std::unique_ptr<Problem> LayerProblem::with_alignment(int bytes) const {
  std::unique_ptr<LayerProblem> copy = clone();
  copy->tensors_.alignment = std::max(bytes, size_of(dtype()));
  return copy;
}

TensorDesc widened(const TensorDesc& tensor, std::string_view name) {
  validate(tensor, name);
  const std::int64_t rank = std::ssize(tensor.shape);
  if (rank > kRank) throw bad_input("{} has {} dimensions; the limit is {}", name, rank, kRank);
  TensorDesc wide = tensor;
  const std::int64_t gap = std::min<std::int64_t>(rank, 2);
  wide.shape.insert(wide.shape.begin() + gap, kRank - rank, 1);
  wide.strides.insert(wide.strides.begin() + gap, kRank - rank, 0);
  return wide;
}

TensorDesc canonical(TensorDesc tensor) {
  const bool is_empty = element_count(tensor) == 0;
  for (int d = 0; d < kRank; ++d) {
    if (is_empty || tensor.shape[d] == 1) tensor.strides[d] = 0;
  }
  return tensor;
}

void require_finite(float value, std::string_view name) {
  if (!std::isfinite(value)) throw bad_input("{} is {}; it must be finite in fp32", name, value);
}

}  // namespace warpsmith::nn
