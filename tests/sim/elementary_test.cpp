#include "sim/ptx/exec/instructions/elementary.hpp"

#include <gtest/gtest.h>

#include <random>

namespace warpsmith::sim::ptx {
namespace {

void expect_rounded(float got, double exact, float argument) {
  if (std::isnan(exact)) {
    ASSERT_TRUE(std::isnan(got)) << argument;
    return;
  }
  ASSERT_EQ(std::signbit(got), std::signbit(exact)) << argument;
  constexpr double kSlack = 1e-10;
  ASSERT_TRUE(got == static_cast<float>(exact * (1 - kSlack)) ||
              got == static_cast<float>(exact * (1 + kSlack)))
      << argument << " gives " << got << ", not " << exact;
}

TEST(Elementary, ResultsAreTheTrueOnesRounded) {
  std::vector<float> arguments{0,    -0.0F, 1,        -1,        128, -149,
                               -150, NAN,   INFINITY, -INFINITY, 10,  0x1p-149F};
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same every time
  for (int i = 0; i < 20'000; ++i) {
    arguments.push_back(std::bit_cast<float>(static_cast<u32>(random())));
    arguments.push_back(std::uniform_real_distribution<float>(-12, 12)(random));
  }
  for (const float x : arguments) {
    expect_rounded(static_cast<float>(power_of_two(x)), std::exp2(double{x}), x);
    expect_rounded(binary_logarithm(x), std::log2(double{x}), x);
    if (std::abs(x) > 0x1p-11F) expect_rounded(hyperbolic_tangent(x), std::tanh(double{x}), x);
    if (std::isfinite(x) && std::abs(x) > 0x1p20F) {
      EXPECT_LE(std::abs(sine(x, 0)), 1) << x;
    } else {
      expect_rounded(sine(x, 0), std::sin(double{x}), x);
      expect_rounded(sine(x, 0.5), std::cos(double{x}), x);
    }
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace warpsmith::sim::ptx
