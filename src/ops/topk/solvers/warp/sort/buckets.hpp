// How a sample cuts a row into buckets.
#pragma once

#include "ops/topk/layout.h"
#include "ops/topk/solvers/warp/sort/params.h"

namespace warpsmith::topk {

// How far a sample's ranks may stray, in standard deviations, before a bucket overflows or the
// edges miss a wanted rank. Either then happens about once in 50 million, on any data. Tests give a
// negative margin, to reach the path that takes over then.
inline constexpr double kSampleMargin = 5.5;

// The most elements between samples that are `samples` ranks apart, over their mean.
double fullest_bucket(double samples, double margin);

// The sample with this spacing, and those of its ranks that enclose the wanted ones. The buckets'
// count and capacity are left to the caller.
sorting::Buckets plan_sample(const Layout& layout, u32 spacing, double margin);

}  // namespace warpsmith::topk
