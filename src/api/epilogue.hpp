#pragma once

#include "matmul/epilogue.hpp"
#include "warpsmith/fusion.hpp"

namespace warpsmith {

// Of a ConvEpilogue or a Gemm.
template <class Settings>
mm::Epilogue epilogue_of(const Settings& settings) {
  struct : Fusion {
    bool bias, residual;
  } const options{settings.fusion, settings.bias, settings.residual};
#define WS_OPTION(option, flag, help) .option = options.option,
  return {.alpha = settings.alpha,
          .beta = settings.beta,
          WS_EPILOGUE_OPTIONS(WS_OPTION).activation = settings.activation,
          .slope = options.slope,
          .epsilon = options.epsilon};
#undef WS_OPTION
}

}  // namespace warpsmith
