#include "tune/numeric/activation.hpp"

#include <numbers>

namespace warpsmith::numeric {
namespace {

using enum ActivationFunction;

Bounded constant(double value) { return rounded(value, 0); }

// The hardware's exponential takes x times a rounded log2(e).
Bounded sigmoid(Bounded x, bool is_precise) {
  if (x.value + x.error < -100) return rounded(0, 0);  // Further out, float64 overflows too.
  return 1 / (1 + exp(is_precise ? -x : rounded(-x.value, x.error, 2)));
}

Bounded normal_cdf(Bounded x) {
  return 0.5 * through([](double v) { return std::erfc(v); }, x * constant(-std::sqrt(0.5)));
}

Bounded tanh(Bounded x) {
  return through([](double v) { return std::tanh(v); }, x);
}

Bounded clamped(Bounded x, double least, double most = HUGE_VAL) {
  const bool is_outside = x.value + x.error < least || x.value - x.error > most;
  return {std::clamp(x.value, least, most), is_outside ? 0 : x.error};
}

Bounded hard_sigmoid(Bounded x) { return clamped(x + 3, 0, 6) * constant(1.0 / 6); }

// Times x, the argument of the sigmoid in GELU's approximation; with a `cubic` of 3, its
// derivative.
Bounded gelu_factor(Bounded x, double cubic = 1) {
  const double scale = std::sqrt(8 / std::numbers::pi);
  return x * x * constant(cubic * 0.044715 * scale) + constant(scale);
}

Bounded power_base(const Activation& a, Bounded x) {
  return rounded(a.alpha + a.beta * x.value, std::abs(a.beta) * x.error);
}

// A function in pieces. piece(v) is the formula that holds at v, applied to x.
template <class Piece>
Bounded piecewise(Bounded x, const Piece& piece) {
  Bounded result = piece(x.value);
  if (x.error == 0) return result;
  for (const double side : {x.value - x.error, x.value + x.error}) {
    const Bounded other = piece(side);
    result.error = std::fmax(result.error, std::abs(other.value - result.value) + other.error);
  }
  return result;
}

bool passes_at(const Activation& a, double x) {
  switch (a.function) {
    case kRelu:
    case kLeakyRelu: return x > 0;
    case kClippedRelu: return x > 0 && x < a.alpha;
    case kRelu6: return x > 0 && x < 6;
    case kClamp: return x > a.alpha && x < a.beta;
    default: return true;
  }
}

}  // namespace

Bounded ActivationReference::activate(Bounded x) const {
  const Activation& a = settings;
  switch (a.function) {
    case kSigmoid: return sigmoid(x, is_precise);
    case kTanh: return a.beta * tanh(a.alpha * x);
    case kRelu: return clamped(x, 0);
    case kSoftplus:
      return clamped(x, 0) +
             through([](double v) { return std::log1p(v); }, exp({-std::abs(x.value), x.error}));
    case kAbs: return {std::abs(x.value), x.error};
    case kPower: return power(power_base(a, x), a.gamma);
    case kClippedRelu: return clamped(x, 0, a.alpha);
    case kLeakyRelu: return piecewise(x, [&](double v) { return v > 0 ? x : a.alpha * x; });
    case kElu:
      return piecewise(x, [&](double v) {
        return v > 0 ? x : a.alpha * through([](double u) { return std::expm1(u); }, x);
      });
    case kSilu: return x * sigmoid(x, is_precise);
    case kGelu: return x * normal_cdf(x);
    case kGeluTanh: return x * sigmoid(x * gelu_factor(x), is_precise);
    case kRelu6: return clamped(x, 0, 6);
    case kHardSigmoid: return hard_sigmoid(x);
    case kHardSwish: return x * hard_sigmoid(x);
    case kClamp: return clamped(x, a.alpha, a.beta);
    default: return x;
  }
}

Bounded ActivationReference::gradient(Bounded x, Bounded dy) const {
  const Activation& a = settings;
  switch (a.function) {
    case kSigmoid: return dy * sigmoid(x, is_precise) * sigmoid(-x, is_precise);
    case kTanh: return dy * a.alpha * a.beta * (1 - tanh(a.alpha * x) * tanh(a.alpha * x));
    case kSoftplus: return dy * sigmoid(x, is_precise);
    case kAbs: return piecewise(x, [&](double v) { return v == 0 ? 0 : (v > 0 ? dy : -dy); });
    case kPower:
      return a.gamma == 0 ? 0 : dy * a.gamma * a.beta * power(power_base(a, x), a.gamma - 1);
    case kElu: return piecewise(x, [&](double v) { return v <= 0 ? dy * a.alpha * exp(x) : dy; });
    case kSilu: {
      const Bounded s = sigmoid(x, is_precise);
      return dy * s * (1 + x * (1 - s));
    }
    case kGelu:
      return dy * (normal_cdf(x) +
                   x * constant(1 / std::sqrt(2 * std::numbers::pi)) * exp(-0.5 * x * x));
    case kGeluTanh: {
      const Bounded s = sigmoid(x * gelu_factor(x), is_precise);
      return dy * s * (1 + x * (1 - s) * gelu_factor(x, 3));
    }
    case kHardSigmoid:
      return piecewise(x, [&](double v) { return std::abs(v) < 3 ? dy * constant(1.0 / 6) : 0; });
    case kHardSwish:
      return piecewise(x, [&](double v) {
        return v <= -3 ? 0 : (v < 3 ? dy * (x * constant(1.0 / 3) + 0.5) : dy);
      });
    default: return piecewise(x, [&](double v) { return masked_gradient(passes_at(a, v), dy); });
  }
}

Bounded ActivationReference::passes(Bounded x) const {
  return piecewise(x, [&](double v) { return Bounded(passes_at(settings, v) ? 1 : 0); });
}

Bounded ActivationReference::masked_gradient(bool passes, Bounded dy) const {
  if (passes) return dy;
  return settings.function == kLeakyRelu ? dy * settings.alpha : 0;
}

}  // namespace warpsmith::numeric
