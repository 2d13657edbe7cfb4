// Activations with cuDNN's meanings, which batch norm's fused forms use too.
#pragma once

#include "compat/cudnn/arguments.hpp"
#include "compat/dnn/activation.hpp"

namespace warpsmith::cudnn {

dnn::ActivationCall activation_call(const cudnnActivationStruct& settings);

}  // namespace warpsmith::cudnn
