#include "ops/nn/norm/matrix.hpp"

#include <bit>
#include <numeric>

#include "core/tensor.hpp"

namespace warpsmith::nn {
namespace {

// Planes of fewer vectors than this are better read several at a time.
constexpr std::int64_t kSmallPlaneVectors = 16;

Dims joined(Dims first, std::initializer_list<Dim> more) {
  first.insert(first.end(), more);
  return first;
}

// Then any aligned vector that has one of a tensor's elements lies within it.
bool are_whole_vectors(const NormProblem& problem, int vector) {
  const WalkStrides strides = strides_of(problem, kX);
  const TensorDesc& x = problem.tensor(kX);
  return strides[kFirst] == strides[kSecond] && strides[kFirst] == strides[kResult] &&
         span_bytes(x) == element_count(x) * size_of(x.dtype) && element_count(x) % vector == 0;
}

// Rows are left out for the caller to count.
NormMatrix with_vectors(const NormProblem& problem, NormMatrix m, bool may_be_ragged) {
  int widest = widest_norm_vector(problem);
  const bool has_mask = problem.has(NormOperand::kMask);
  Dims& rows = m.row_dims;
  if (m.channels > 1 && (rows.empty() || m.column.strides[kResult] < rows[0].strides[kResult])) {
    // A byte of the mask is one thread's.
    if (has_mask && !problem.is_backward() && problem.alignment() == kFullAlignment) widest = 8;
    m.least_channels = m.vector = vector_along(m.column, joined(rows, {m.image}), widest);
    m.column = in_vectors(m.column, m.vector);
    return m;
  }
  m.vectors = kAlongPlane;
  if (rows.empty()) return m;
  Dim plane = rows[0];
  const Dims outer(rows.begin() + 1, rows.end());
  m.vector = vector_along(plane, joined(outer, {m.image, m.column}), widest);
  const Dim planes{plane.size * m.channels, plane.strides};
  const int across = vector_along(planes, joined(outer, {m.image}), widest);
  const std::int64_t least = across / std::gcd(std::int64_t{across}, plane.size);
  const bool is_better =
      across > m.vector || (across == m.vector && plane.size < kSmallPlaneVectors * across);
  if (is_better && !has_mask && !outer.empty() && has_stride(plane, 1) &&
      has_stride(m.column, plane.size) &&
      least * plane.size <= std::int64_t{kLayerThreads} * across && planes.size >> 31 == 0) {
    return {kAcrossPlanes,
            across,
            m.image,
            in_vectors(planes, across),
            outer,
            m.channels,
            plane.size,
            1,
            0,
            least};
  }
  if (may_be_ragged && !has_mask && m.vector * 2 < widest && has_stride(plane, 1) &&
      plane.size >= 2 * widest && are_whole_vectors(problem, widest)) {
    m.vectors = kAlongRaggedPlane;
    m.vector = widest;
    m.ragged_plane = plane.size;
    // As many as a plane touches that starts at a vector's last element.
    plane.size = round_up(plane.size + widest - 1, widest);
  }
  rows[0] = in_vectors(plane, m.vector);
  return m;
}

}  // namespace

std::optional<NormMatrix> NormMatrix::of(const NormProblem& problem, bool may_be_ragged) {
  if (!problem.applies()) {
    const std::int64_t channels = problem.parameters()[kC];
    return NormMatrix{
        .image = {problem.groups()[kN], {}}, .column = {channels, {}}, .channels = channels};
  }
  WalkStrides strides = norm_strides(problem);
  const bool per_activation = problem.spec().per_activation,
             per_image = problem.norm().kind != NormKind::kBatch || problem.norm().gate ||
                         problem.squeezes();
  const Dims images = dims_of(problem, strides, {per_image}, true);
  const Dims rows =
      dims_of(problem, strides,
              {!per_image, false, !per_activation, !per_activation, !per_activation}, true);
  // Joined axes must be in the parameters' order.
  strides[kParameter] = TensorDesc::contiguous(DataType::kFp32, problem.tensor(kX).shape).strides;
  Dims channels = dims_of(problem, strides,
                          {false, true, per_activation, per_activation, per_activation}, true);
  if (channels.size() > 1) return {};

  NormMatrix matrix{.row_dims = rows};
  if (!images.empty()) matrix.image = images[0];
  if (!channels.empty()) matrix.column = channels[0];
  matrix.column.strides[kParameter] = 1;
  matrix.channels = matrix.column.size;
  matrix = with_vectors(problem, matrix, may_be_ragged);
  for (const Dim& dim : matrix.row_dims) matrix.rows *= dim.size;
  if (matrix.rows >> 30 != 0) return {};
  return matrix;
}

NormMatrix NormMatrix::of_pooled(const NormProblem& problem) {
  const std::vector<std::int64_t>& x = problem.tensor(kX).shape;
  const std::vector<std::int64_t>& y = problem.tensor(problem.is_backward() ? kDy : kY).shape;
  WalkStrides strides = strides_of(problem, kX);
  strides[kParameter] = TensorDesc::channels_last(DataType::kUint8, y).strides;
  const auto dim = [&](Axis d, std::int64_t size) {
    return Dim{size, {strides[0][d], strides[1][d], strides[2][d], strides[3][d]}};
  };
  const auto pixels = [&](Axis d) {
    return dim(d, problem.is_backward() ? ceil_div(x[d], problem.norm().pooling.stride) : y[d]);
  };
  const std::int64_t images = problem.groups()[kN];
  NormMatrix m{.image = dim(kN, images),
               .row_dims = {pixels(kW), pixels(kH), dim(kN, x[kN] / images)},
               .channels = x[kC]};
  m.least_channels = m.vector =
      vector_along(dim(kC, x[kC]), m.row_dims, widest_norm_vector(problem));
  m.column = in_vectors(dim(kC, x[kC]), m.vector);
  for (const Dim& each : m.row_dims) m.rows *= each.size;
  return m;
}

}  // namespace warpsmith::nn
