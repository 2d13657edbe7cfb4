// An Activation (warpsmith/activation.hpp) as a kernel receives it.
#ifndef WARPSMITH_KERNEL_ACTIVATION_PARAMS_H
#define WARPSMITH_KERNEL_ACTIVATION_PARAMS_H

#include "kernel/anywhere.h"

WS_BEGIN_NAMESPACE(warpsmith::kernel)

// The values of ActivationFunction.
enum {
  kActivationIdentity,
  kActivationSigmoid,
  kActivationTanh,
  kActivationRelu,
  kActivationSoftplus,
  kActivationAbs,
  kActivationPower,
  kActivationClippedRelu,
  kActivationLeakyRelu,
  kActivationElu,
  kActivationSilu,
  kActivationGelu,
  kActivationGeluTanh,
  kActivationRelu6,
  kActivationHardSigmoid,
  kActivationHardSwish,
  kActivationClamp,
};

typedef struct {
  float alpha, beta, gamma;
} ActivationParams;

WS_END_NAMESPACE

#endif
