#include "matmul/epilogue.hpp"

#include "matmul/epilogue_params.h"

namespace warpsmith::mm {

static_assert(static_cast<int>(Activation::kRelu) == kActivationRelu &&
              static_cast<int>(Activation::kSilu) == kActivationSilu &&
              static_cast<int>(Activation::kGelu) == kActivationGelu);

void add_epilogue(Launch& launch, const Epilogue& epilogue) {
  const int level = epilogue.is_identity() ? 0 : epilogue.activation <= Activation::kRelu ? 1 : 2;
  launch.kernel.defines.emplace_back("EPILOGUE", level);
  launch.arguments.push_back({"bias", BufferRef{kBias}});
  launch.arguments.push_back({"residual", BufferRef{kResidual}});
  launch.arguments.push_back(
      {"epilogue",
       Value(EpilogueParams{epilogue.alpha, epilogue.beta, epilogue.bias, epilogue.residual,
                            static_cast<u32>(epilogue.activation)})});
}

}  // namespace warpsmith::mm
