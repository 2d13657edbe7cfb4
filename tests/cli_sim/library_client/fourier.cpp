#include <cufft.h>

#include "client.hpp"

namespace {

using Z = cufftDoubleComplex;

struct Signals {
  Ints shape;
  Ints embedding;  // Of both sides; empty for the default layout.
  int stride = 1, distance = 0;
  bool is_in_place = false;
};

cufftHandle plan_for(Signals signals, cufftType type) {
  int* const embedding = signals.embedding.empty() ? nullptr : signals.embedding.data();
  cufftHandle plan = 0;
  cufftPlanMany(&plan, static_cast<int>(signals.shape.size()), signals.shape.data(), embedding,
                signals.stride, signals.distance, embedding, signals.stride, signals.distance, type,
                2);
  return plan;
}

void show_transforms(const std::string& name, const Signals& signals) {
  constexpr std::size_t kRoom = 600;
  for (const int direction : {CUFFT_FORWARD, CUFFT_INVERSE}) {
    const Buffer x(kDouble, kRoom, 1), y = signals.is_in_place ? x : Buffer(kDouble, kRoom, 2);
    show(numbered(name + " complex", direction),
         cufftExecZ2Z(plan_for(signals, CUFFT_Z2Z), x.as<Z>(), y.as<Z>(), direction), {y});
  }
  // In place, cuFFT may leave anything in the padding of a real row.
  const Buffer x(kDouble, kRoom, 1), y = signals.is_in_place ? x : Buffer(kDouble, kRoom, 2),
                                     back(kDouble, kRoom, 3);
  show(name + " real", cufftExecD2Z(plan_for(signals, CUFFT_D2Z), x.as<double>(), y.as<Z>()), {y});
  show(name + " back", cufftExecZ2D(plan_for(signals, CUFFT_Z2D), y.as<Z>(), back.as<double>()),
       {back});
}

CASE(fourier) {
  show_transforms("power of two", {{16}});
  show_transforms("prime", {{13}});
  show_transforms("one", {{1}});
  show_transforms("volume", {{3, 4, 6}});
  show_transforms("in place", {.shape = {5, 6}, .is_in_place = true});
  show_transforms("interleaved", {{3, 5}, {4, 7}, 2, 1});
  const Buffer x(kFloat, 24, 1), y(kFloat, 24, 2);
  cufftHandle plan = 0;
  show("plan", cufftPlan1d(&plan, 12, CUFFT_C2C, 1));
  show("float", cufftExecC2C(plan, x.as<cufftComplex>(), y.as<cufftComplex>(), CUFFT_FORWARD), {y});
  show("destroy", cufftDestroy(plan));
  show("destroyed", cufftExecC2C(plan, x.as<cufftComplex>(), y.as<cufftComplex>(), CUFFT_FORWARD));
  show("empty", cufftPlan1d(&plan, 0, CUFFT_C2C, 1));
}

}  // namespace
