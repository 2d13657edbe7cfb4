// Running error analysis. A reference is written as its formula, in float64, and each value carries
// the most by which the same steps in fp32 can differ from it.
#pragma once

#include <algorithm>
#include <cmath>

namespace warpsmith::numeric {

inline constexpr double kUnitRoundoff = 0x1p-24;

struct Bounded {
  Bounded(double exact = 0) : value(exact) {}
  Bounded(double value, double error) : value(value), error(error) {}

  double value;
  double error = 0;
};

// A step may also lose whatever is below the smallest normal number.
inline Bounded rounded(double value, double error, double roundings = 1) {
  return {value, error + roundings * kUnitRoundoff * (std::abs(value) + error) + 0x1p-126};
}

inline Bounded operator-(Bounded a) { return {-a.value, a.error}; }
inline Bounded operator+(Bounded a, Bounded b) {
  return rounded(a.value + b.value, a.error + b.error);
}
inline Bounded operator-(Bounded a, Bounded b) { return a + -b; }
inline Bounded operator*(Bounded a, Bounded b) {
  return rounded(a.value * b.value,
                 std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error);
}

// A function of the math library, which is monotonic near `a` and good to 4 ulps.
template <class Function>
Bounded through(const Function& function, Bounded a) {
  const double value = function(a.value);
  const auto change = [&](double step) { return std::abs(function(a.value + step) - value); };
  return rounded(value, a.error == 0 ? 0 : std::fmax(change(a.error), change(-a.error)), 8);
}

inline Bounded exp(Bounded a) {
  return through([](double v) { return std::exp(v); }, a);
}
inline Bounded power(Bounded a, double exponent) {
  return through([=](double v) { return std::pow(v, exponent); }, a);
}
inline Bounded operator/(Bounded a, Bounded b) { return a * power(b, -1); }

// A sum in any order.
class Sum {
 public:
  void add(Bounded term) {
    total_ = {total_.value + term.value, total_.error + term.error};
    magnitude_ += std::abs(term.value) + term.error;
    ++terms_;
  }
  // A term meets at most `depth` additions, each of which is worth `roundings`.
  Bounded total(double depth = HUGE_VAL, double roundings = 1) const {
    const double share = std::expm1(std::min(depth, terms_) * roundings * kUnitRoundoff);
    return {total_.value, total_.error + share * magnitude_};
  }

 private:
  Bounded total_;
  double magnitude_ = 0;
  double terms_ = 0;
};

}  // namespace warpsmith::numeric
