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
  mm::Epilogue epilogue{.alpha = settings.alpha,
                        .beta = settings.beta,
                        .activation = settings.activation,
                        .slope = options.slope,
                        .epsilon = options.epsilon};
  // An option is public once Fusion has a field of its name.
#define WS_OPTION(option, flag, help) \
  if constexpr (requires { options.option; }) epilogue.option = options.option;
  WS_EPILOGUE_OPTIONS(WS_OPTION)
#undef WS_OPTION
  return epilogue;
}

}  // namespace warpsmith
