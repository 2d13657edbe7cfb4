// The x of both gradients, which the forward pass's prologue made of the saved tensor.
#pragma once

#include "matmul/epilogue.h"

namespace warpsmith::conv::grouped {

WS_FUNCTION float x_of_saved(const Epilogue& epilogue, const ChannelTerms& terms, float saved) {
  return activate(EPILOGUE_ACTIVATION, multiply_add(saved - terms.mean, terms.a, terms.b),
                  {epilogue.params.slope, 1.0f, 1.0f});
}

}  // namespace warpsmith::conv::grouped
