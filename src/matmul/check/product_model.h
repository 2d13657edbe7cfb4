// The float64 product that results are checked against, for the host and for GPUs. It is defined
// as a convolution, of which a GEMM is the case with one tap.
//
// Within a group there are three kinds of index: an output pixel of some image, a filter, and a
// column (a channel and a tap). An element of x is named by a pixel and a column, one of w by a
// filter and a column, and one of y by a pixel and a filter. A pass multiplies two tensors and adds
// the product to the third. So backward data scatters here, where every solver gathers.
#ifndef WARPSMITH_MATMUL_CHECK_PRODUCT_MODEL_H
#define WARPSMITH_MATMUL_CHECK_PRODUCT_MODEL_H

#include "tune/numeric/tally.h"

WS_BEGIN_NAMESPACE(warpsmith::mm::model)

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

WS_END_NAMESPACE

#endif
