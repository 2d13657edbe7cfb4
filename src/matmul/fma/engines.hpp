// The engines that multiply in IEEE fp32, with no matrix cores.
#pragma once

#include "matmul/engine.hpp"

namespace warpsmith::mm {

// One of the kCopy... of params.h.
int copy_of(const Contraction& product, int tensor, bool has_k_vectors);

// Strict fp32 through a cp.async pipeline: sm_80 and later.
class AsyncFmaEngine : public Engine {
 public:
  AsyncFmaEngine(Contraction product, const DeviceInfo& device);

 private:
  double kernel_us(const Grid& grid) const final;
  Launch launch_of(const Grid& grid) const final;

  int a_copy_, b_copy_;
};

// The same tables and inner loop in portable C, for any type.
class TiledFmaEngine : public Engine {
 public:
  TiledFmaEngine(Contraction product, const DeviceInfo& device);

 private:
  double kernel_us(const Grid& grid) const final;
  Launch launch_of(const Grid& grid) const final;

  int a_copy_, b_copy_;
};

// In portable C, and with no limit on the padding or the size: it takes every contraction.
class GeneralFmaEngine : public Engine {
 public:
  GeneralFmaEngine(Contraction product, const DeviceInfo& device);

 private:
  double kernel_us(const Grid& grid) const final;
  Launch launch_of(const Grid& grid) const final;
};

// A matrix times a few vectors, in portable C. k must have one digit, and no window any padding.
class GemvEngine : public Engine {
 public:
  GemvEngine(Contraction product, const DeviceInfo& device);

 private:
  double kernel_us(const Grid& grid) const final;
  Launch launch_of(const Grid& grid) const final;

  bool k_major_;
  int vector_;
};

}  // namespace warpsmith::mm
