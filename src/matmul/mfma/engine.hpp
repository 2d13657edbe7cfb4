// The engine on AMD's matrix cores: gfx908, gfx90a and gfx942.
#pragma once

#include "matmul/engine.hpp"
#include "matmul/mfma/counts.hpp"

namespace warpsmith::mm {

Refusal require_mfma(const DeviceInfo& device);

// A config has the block's tile, its step along k, a wave's tile and the widest load in bytes.
class MfmaEngine : public Engine {
 public:
  MfmaEngine(Contraction product, const DeviceInfo& device);

  // The widest loads of a and of b, added up.
  int load_bytes() const { return a_.vector_bytes + b_.vector_bytes; }
  // For a config that it accepts.
  const mfma::Variant& variant_of(const Config& config) const;
  // On one compute unit; 0 if it does not fit.
  std::int64_t resident_blocks(const mfma::Variant& variant) const;
  // All that it accepts with one split, listed or not.
  std::vector<Config> tile_configs() const;

 private:
  // The cheapest way to read an operand.
  struct Reading {
    bool along_k;
    int vector_bytes;
    int run;       // As OperandShape::most_run.
    double waste;  // The bytes of the cache lines that it touches, for each byte that it wants.
  };

  Reading reading_of(int tensor) const;
  void add_tiles(int m, int n, int wave_m, int wave_n, int step_bytes);
  double kernel_us(const Grid& grid) const final;
  Launch launch_of(const Grid& grid) const final;

  Reading a_{}, b_{};
  std::vector<mfma::Variant> variants_;
};

}  // namespace warpsmith::mm
