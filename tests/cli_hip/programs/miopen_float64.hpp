// The layers of miopen_train.hip on the host, in float64 and as plainly as possible.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

namespace float64 {

using Shape = std::array<int, 4>;

struct Array {
  explicit Array(Shape shape, double value = 0)
      : shape(shape),
        values(static_cast<std::size_t>(shape[0]) * shape[1] * shape[2] * shape[3], value) {}

  std::size_t index(int n, int c, int h, int w) const {
    return ((static_cast<std::size_t>(n) * shape[1] + c) * shape[2] + h) * shape[3] + w;
  }
  int channel_of(std::size_t i) const {
    return static_cast<int>(i / shape[3] / shape[2] % shape[1]);
  }
  std::size_t size() const { return values.size(); }
  double& operator[](std::size_t i) { return values[i]; }
  double operator[](std::size_t i) const { return values[i]; }

  Shape shape;
  std::vector<double> values;
};

template <class Visit>
void for_each_place(const Shape& shape, Visit visit) {
  for (int n = 0; n < shape[0]; ++n)
    for (int c = 0; c < shape[1]; ++c)
      for (int h = 0; h < shape[2]; ++h)
        for (int w = 0; w < shape[3]; ++w) visit(n, c, h, w);
}

// Visits the indices in x, w and y of each product of a convolution with a stride of 1.
template <class Visit>
void for_each_product(const Array& x, const Array& filter, const Array& y, int padding,
                      Visit visit) {
  for_each_place(y.shape, [&](int n, int k, int p, int q) {
    for_each_place({1, filter.shape[1], filter.shape[2], filter.shape[3]},
                   [&](int, int c, int r, int s) {
                     const int h = p + r - padding, w = q + s - padding;
                     if (h < 0 || h >= x.shape[2] || w < 0 || w >= x.shape[3]) return;
                     visit(x.index(n, c, h, w), filter.index(k, c, r, s), y.index(n, k, p, q));
                   });
  });
}

inline Array convolve(const Array& x, const Array& w, int padding) {
  Array y({x.shape[0], w.shape[0], x.shape[2] + 2 * padding - w.shape[2] + 1,
           x.shape[3] + 2 * padding - w.shape[3] + 1});
  for_each_product(x, w, y, padding, [&](auto i, auto j, auto k) { y[k] += x[i] * w[j]; });
  return y;
}

// dx and dw.
inline std::array<Array, 2> convolve_backward(const Array& x, const Array& w, const Array& dy,
                                              int padding) {
  Array dx(x.shape), dw(w.shape);
  for_each_product(x, w, dy, padding, [&](auto i, auto j, auto k) {
    dx[i] += w[j] * dy[k];
    dw[j] += x[i] * dy[k];
  });
  return {dx, dw};
}

// Of term(i), over the elements of each channel.
template <class Term>
Array channel_sums(const Array& like, Term term) {
  Array sums({1, like.shape[1], 1, 1});
  for (std::size_t i = 0; i < like.size(); ++i) sums[like.channel_of(i)] += term(i);
  return sums;
}

template <class Value>
Array map(const Array& like, Value value) {
  Array result(like.shape);
  for (std::size_t i = 0; i < like.size(); ++i) result[i] = value(i, like.channel_of(i));
  return result;
}

// For each element of a 2x2 max pooling's result, its index in x.
inline std::vector<std::size_t> maxima(const Array& x) {
  std::vector<std::size_t> places;
  for_each_place(
      {x.shape[0], x.shape[1], x.shape[2] / 2, x.shape[3] / 2}, [&](int n, int c, int h, int w) {
        places.push_back(
            std::max({x.index(n, c, 2 * h, 2 * w), x.index(n, c, 2 * h, 2 * w + 1),
                      x.index(n, c, 2 * h + 1, 2 * w), x.index(n, c, 2 * h + 1, 2 * w + 1)},
                     [&](std::size_t a, std::size_t b) { return x[a] < x[b]; }));
      });
  return places;
}

// Of [N, C, 1, 1].
inline Array log_softmax(const Array& x) {
  return map(x, [&](std::size_t i, int c) {
    double sum = 0;
    for (int other = 0; other < x.shape[1]; ++other) sum += std::exp(x[i - c + other]);
    return x[i] - std::log(sum);
  });
}

}  // namespace float64
