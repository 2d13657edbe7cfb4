// A pass of a grouped convolution in the terms of params.h.
#pragma once

#include <array>
#include <cstdint>

#include "ops/conv/solvers/grouped/params.h"
#include "ops/conv/spec.hpp"
#include "tune/solver.hpp"
#include "warpsmith/prologue.hpp"

namespace warpsmith::conv::grouped {

using Int = std::int64_t;
using PerAxis = std::array<Int, kBoxAxes>;

struct Images {
  PerAxis size;
  PerAxis stride;  // In elements.
  Int width;       // The channels of one group.

  Int pixels() const { return size[kPlane] * size[kRow] * size[kColumn]; }
  // From an image's first element to just past its last.
  Int image_span() const;
};

struct Geometry {
  // For a problem that refuse_geometry() takes.
  explicit Geometry(const Spec& spec);

  bool weight_gradient;
  bool channels_last;
  bool tensor_cores;  // The precision asked for allows them.
  bool volume;        // There are several planes, or the filter has.
  Epilogue epilogue;  // That of the tiles; the weight gradient has none there.
  Int element_bytes;
  Int alignment;
  Int groups;
  Images source, result;
  std::array<int, kBoxAxes> innermost_first{};
  // Set by the solvers that fuse these.
  std::optional<Prologue> prologue;
  WithDw with_dw = kNoDw;

  Slide planes, rows, columns;  // With no tile yet.
  Filter filter;                // With no block_groups yet.

  bool depthwise() const { return source.width == 1 && result.width == 1; }
  // Square images are nearly always of one size. Others are whole pictures or signals.
  bool size_may_vary() const { return result.size[kRow] != result.size[kColumn]; }
  Int batch() const { return source.size[kImage]; }
  int sources_read() const { return prologue && prologue->addend ? 2 : 1; }
  // The tensors like the result that a step reads, and that it writes.
  int results_read() const {
    return weight_gradient ? 1 : epilogue.tensors_read() + (with_dw == kDwFromX);
  }
  int results_written() const { return weight_gradient ? 0 : epilogue.tensors_written(); }
  double tensor_bytes() const {
    return 1.0 * batch() * element_bytes *
           (sources_read() * source.size[kChannel] * source.pixels() +
            (results_read() + results_written()) * result.size[kChannel] * result.pixels());
  }
  int taps() const { return planes.taps * rows.taps * columns.taps; }
};

// The limits that all these solvers share.
Refusal refuse_geometry(const Spec& spec);
Refusal require_depthwise(const Geometry& geometry);

}  // namespace warpsmith::conv::grouped
