#include "compat/linalg/fourier.hpp"

#include <bit>
#include <numbers>
#include <numeric>

namespace warpsmith::linalg {
namespace {

// The forward transform of one length. Any length but a power of two becomes a convolution, as
// Bluestein's, of a length that is.
class Transform {
 public:
  explicit Transform(Index length) : length_(length) {
    const auto size = static_cast<std::uint64_t>(length);
    const auto padded =
        static_cast<Index>(std::has_single_bit(size) ? size : std::bit_ceil(2 * size));
    for (Index k = 0; k < padded / 2; ++k) roots_.push_back(root(k, padded));
    if (padded == length) return;
    filter_.resize(padded);
    for (Index k = 0; k < length; ++k) {
      chirp_.push_back(root(k * k % (2 * length), 2 * length));
      filter_[k] = filter_[(padded - k) % padded] = conj(chirp_[k]) / static_cast<double>(padded);
    }
    by_halves(filter_);
  }

  void operator()(Numbers& line) const {
    if (chirp_.empty()) return by_halves(line);
    for (Index k = 0; k < length_; ++k) line[k] *= chirp_[k];
    line.resize(filter_.size());
    by_halves(line);
    for (std::size_t k = 0; k < line.size(); ++k) line[k] = conj(line[k] * filter_[k]);
    by_halves(line);
    line.resize(length_);
    for (Index k = 0; k < length_; ++k) line[k] = conj(line[k]) * chirp_[k];
  }

 private:
  static Number root(Index k, Index n) {
    return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
  }

  // Stockham's order of butterflies, which needs no sorting.
  void by_halves(Numbers& line) const {
    const Index half = std::ssize(line) / 2;
    Numbers next(line.size());
    for (Index span = 1; span <= half; span *= 2) {
      for (Index i = 0; i < half; ++i) {
        const Index group = i / span * span;
        next[i + group] = line[i] + line[i + half];
        next[i + group + span] = (line[i] - line[i + half]) * roots_[group];
      }
      line.swap(next);
    }
  }

  Index length_;
  Numbers roots_, chirp_, filter_;
};

}  // namespace

void fourier_transform(Numbers& values, const std::vector<Index>& shape, std::size_t axis,
                       int sign) {
  const Index length = shape[axis];
  const Index step = std::accumulate(shape.begin() + static_cast<Index>(axis) + 1, shape.end(),
                                     Index{1}, std::multiplies{});
  const auto oriented = [&](Number value) { return sign > 0 ? conj(value) : value; };
  const Transform transform(length);
  Numbers line(length);
  for (Index number = 0; number < std::ssize(values) / length; ++number) {
    const Index start = number / step * step * length + number % step;
    for (Index k = 0; k < length; ++k) line[k] = oriented(values[start + k * step]);
    transform(line);
    for (Index k = 0; k < length; ++k) values[start + k * step] = oriented(line[k]);
  }
}

}  // namespace warpsmith::linalg
