/// The whole of the public API.
#pragma once

#include "warpsmith/context.hpp"
#include "warpsmith/conv.hpp"
#include "warpsmith/error.hpp"
#include "warpsmith/gemm.hpp"
#include "warpsmith/nn.hpp"
#include "warpsmith/norm.hpp"
#include "warpsmith/plan.hpp"
#include "warpsmith/prologue.hpp"
#include "warpsmith/sample.hpp"
#include "warpsmith/tensor.hpp"
#include "warpsmith/tensor_ops.hpp"
#include "warpsmith/topk.hpp"
#include "warpsmith/version.hpp"
