// The definition of convolution that results are checked against, for the host and for GPUs.
//
// Within a group there are three kinds of index: an output pixel of some image, a filter, and a
// column (a channel and a tap). An element of x is named by a pixel and a column, one of w by a
// filter and a column, and one of y by a pixel and a filter. A pass multiplies two tensors and adds
// the product to the third. So backward data scatters here, where every solver gathers.
#ifndef WARPSMITH_OPS_CONV_CHECK_REFERENCE_MODEL_H
#define WARPSMITH_OPS_CONV_CHECK_REFERENCE_MODEL_H

#include "matmul/epilogue_params.h"
#include "tune/numeric/tally.h"

WS_BEGIN_NAMESPACE(warpsmith::conv::model)

WS_USING_NAMESPACE(numeric)

WS_CONSTANT(int, kTile, 64);

// One digit of an index, and what a step in it adds to a place in a tensor.
typedef struct {
  u64 size;
  i64 offset;
  int coordinate;  // For digits 0 to 2 in x: along the width, the height and the depth.
} Digit;

// One kind of index as one tensor sees it. The least significant digit comes first.
typedef struct {
  Digit digits[4];
  u64 count;
} Index;

// The sum of two parts is a place in a tensor.
typedef struct {
  i64 offset;
  int coordinates[3];
  int inside;
} Part;

WS_ANYWHERE Part part_of(const Index* index, u64 value) {
  Part part = {0, {0, 0, 0}, value < index->count};
  WS_UNROLL for (int d = 0; d < 4; ++d) {
    const u64 digit = take_digit(&value, index->digits[d].size);
    part.offset += (i64)digit * index->digits[d].offset;
    if (d < 3) part.coordinates[d] = (int)digit * index->digits[d].coordinate;
  }
  return part;
}

// A tensor as a matrix for each group.
typedef struct {
  Index first, second;
  i64 origin;  // The offset of coordinates (0, 0, 0), which may lie in the padding.
  i64 group_stride;
  u32 pad[3];
  u32 extent[3];
} Matrix;

// An offset; negative in the padding and outside the matrix.
WS_ANYWHERE i64 place_of(const Matrix* m, u64 group, Part a, Part b) {
  bool inside = a.inside && b.inside;
  WS_UNROLL for (int d = 0; d < 3; ++d) {
    inside &= a.coordinates[d] + b.coordinates[d] - m->pad[d] < m->extent[d];
  }
  return inside ? m->origin + (i64)group * m->group_stride + a.offset + b.offset : -1;
}

// sums(row, column) += a(row, term) * b(column, term). The work is cut into tasks.
typedef struct {
  Matrix a, b, sums;
  u64 groups, row_tiles, column_tiles, slices, slice_terms;
  Type type;
  u32 squares;  // Add the products' squares instead, to sums that are floats.
} Product;

typedef struct {
  u64 group, row, column, first_term, end_term;
} Task;

WS_ANYWHERE u64 task_count(const Product* p) {
  return p->groups * p->row_tiles * p->column_tiles * p->slices;
}

WS_ANYWHERE Task task_of(const Product* p, u64 index) {
  Task task;
  task.group = take_digit(&index, p->groups);
  task.column = take_digit(&index, p->column_tiles) * kTile;
  task.row = take_digit(&index, p->row_tiles) * kTile;
  task.first_term = index * p->slice_terms;
  const u64 end = task.first_term + p->slice_terms;
  task.end_term = end < p->a.second.count ? end : p->a.second.count;
  return task;
}

// A null tensor is all ones.
WS_ANYWHERE double factor_at(const Product* p, const WS_GLOBAL void* tensor, i64 offset) {
  if (offset < 0) return 0;
  const double value = tensor ? load(p->type, tensor, offset) : 1;
  return p->squares ? value * value : value;
}

// The epilogue, and each element's share in the error bounds.
typedef struct {
  View result;
  u64 channel_period;  // The channel of an element is index / channel_period % channels.
  u64 channels;
  EpilogueParams epilogue;
} Finish;

WS_ANYWHERE double activated(double value, u32 activation) {
  if (activation == kActivationSilu) return value / (1 + exp(-value));
  if (activation == kActivationGelu) return value * (1 + erf(value / sqrt(2.0))) / 2;
  return activation == kActivationRelu && value < 0 ? 0 : value;
}

// Replaces sums[index] with an Expected. `squares` may be null.
WS_ANYWHERE void finish_sum(const Finish* f, u64 index, WS_GLOBAL double* sums,
                            const WS_GLOBAL float* squares, const WS_GLOBAL void* old,
                            const WS_GLOBAL void* bias, const WS_GLOBAL void* residual) {
  const EpilogueParams epilogue = f->epilogue;
  const Type type = f->result.type;
  const u64 offset = offset_of(&f->result, index);
  const double sum = sums[index];
  const double terms[4] = {
      epilogue.alpha * sum,
      epilogue.has_bias ? load(type, bias, index / f->channel_period % f->channels) : 0.0,
      epilogue.has_residual ? load(type, residual, offset) : 0.0,
      epilogue.beta != 0 ? (double)epilogue.beta * load(type, old, offset) : 0.0};
  const double size = fabs(terms[0]) + fabs(terms[1]) + fabs(terms[2]) + fabs(terms[3]);

  // Each step rounds once. A smooth activation has a slope of up to 1.13, and errors of its own.
  const bool smooth = epilogue.activation > kActivationRelu;
  const double slope = smooth ? 1.13 : 1;
  const u32 roundings = (epilogue.alpha != 1) + epilogue.has_bias + epilogue.has_residual +
                        2 * (epilogue.beta != 0) + 8 * smooth;
  const double root = squares ? sqrtf(squares[index]) : 0;
  const Expected expected = make_expected(
      activated(terms[0] + terms[1] + terms[2] + terms[3], epilogue.activation),
      slope * fabsf(epilogue.alpha) * fmax(root, fabs(sum)), slope * roundings * 0x1p-24 * size);
  ((WS_GLOBAL Expected*)sums)[index] = expected;
}

WS_END_NAMESPACE

#endif
