// One row of the input, with its rows of the outputs. Beside the options of keys.h:
//   -DUNIT_STEPS=1     a row's elements are neighbours in every tensor
//   -DWINDOWED=1       the first ranks are left out
//   -DWRITES_VALUES=0  only indices are written
//   -DINDEX_BITS=32    of an index in the output
//   -DLENGTH_BITS=32|64  rows are ragged
#ifndef WARPSMITH_OPS_TOPK_SOLVERS_ROW_H
#define WARPSMITH_OPS_TOPK_SOLVERS_ROW_H

#include "kernel/scalar_registers.h"
#include "ops/topk/solvers/keys.h"
// After the prelude, which makes its function a kernel's.
#include "ops/topk/layout.h"

#ifndef UNIT_STEPS
#define UNIT_STEPS 0
#endif
#ifndef WINDOWED
#define WINDOWED 0
#endif
#ifndef WRITES_VALUES
#define WRITES_VALUES 1
#endif
// A kernel that only compares items may define this, if its rows are shorter than 2^32. The key
// then lies at a constant place in the item, which saves the shifts.
#ifndef SHORT_ROWS
#define SHORT_ROWS 0
#endif
#define SHORT_ROW_INDEX_BITS (ITEM_BITS == 32 ? 32 - KEY_BITS : 32)
#ifndef INDEX_BITS
#define INDEX_BITS 64
#endif
typedef WS_PASTE(i, INDEX_BITS) OutputIndex;

#ifdef LENGTH_BITS
typedef WS_PASTE(i, LENGTH_BITS) Length;
#define LENGTHS_PARAMETER , const WS_GLOBAL Length* lengths
#define LENGTHS_OF_KERNEL lengths
#else
typedef i32 Length;
#define LENGTH_BITS 0
#define LENGTHS_PARAMETER
#define LENGTHS_OF_KERNEL ((const WS_GLOBAL Length*)x)
#endif

// The first parameters of every kernel; topk::start_launch() passes them.
#define TOPK_PARAMETERS                                                            \
  const WS_GLOBAL Bits *x, WS_GLOBAL Bits *values, WS_GLOBAL OutputIndex *indices, \
      const Layout layout LENGTHS_PARAMETER
#define ROW_OF_KERNEL(number) find_row(x, values, indices, LENGTHS_OF_KERNEL, &layout, number)

typedef struct {
  const WS_GLOBAL Bits* x;
  WS_GLOBAL Bits* values;
  WS_GLOBAL OutputIndex* indices;
  const WS_GLOBAL Length* length;
  Offsets step;
  i64 first;
  u32 index_bits;
} Row;

WS_FUNCTION Row find_row(const WS_GLOBAL Bits* x, WS_GLOBAL Bits* values,
                         WS_GLOBAL OutputIndex* indices, const WS_GLOBAL Length* lengths,
                         const Layout* layout, u64 number) {
  const Offsets start = row_start(layout, number);
  const Offsets unit = {1, 1, 1, 0};
  const Row row = {x + start.x,
                   values + start.values,
                   indices + start.indices,
                   lengths + start.lengths,
                   UNIT_STEPS ? unit : layout->step,
                   WINDOWED ? layout->first : 0,
                   SHORT_ROWS ? SHORT_ROW_INDEX_BITS : layout->index_bits};
  return row;
}

// For a long kernel, which on AMD has no scalar registers to spare.
WS_FUNCTION Row in_vector_registers(Row row) {
  TO_VECTOR_REGISTERS(row.x);
  TO_VECTOR_REGISTERS(row.values);
  TO_VECTOR_REGISTERS(row.indices);
  if (WINDOWED) TO_VECTOR_REGISTERS(row.first);
  TO_VECTOR_REGISTERS(row.index_bits);
  return row;
}

// For a layout whose rows follow one another at one stride.
WS_FUNCTION Row row_after(const Row* row, const Layout* layout, u32 rows) {
  Row later = *row;
  later.x += rows * layout->outer.x;
  later.values += rows * layout->outer.values;
  later.indices += rows * layout->outer.indices;
  later.length += rows * layout->outer.lengths;
  return later;
}

// A ragged row's own length, kept within the dimension's size `n`. It reads global memory.
WS_FUNCTION i64 row_length(const Row* row, i64 n) {
  const i64 length = LENGTH_BITS ? *row->length : n;
  return !LENGTH_BITS || length > n ? n : length < 0 ? 0 : length;
}

WS_FUNCTION Bits read_bits(const Row* row, i64 index) { return row->x[index * row->step.x]; }

WS_FUNCTION Item read_item(const Row* row, Index index) {
  return make_item(key_of(read_bits(row, index)), index, row->index_bits);
}

WS_FUNCTION void write_result(const Row* row, i64 rank, Bits bits, i64 index) {
  if (WINDOWED && rank < row->first) return;
  if (WRITES_VALUES) row->values[(rank - row->first) * row->step.values] = bits;
  row->indices[(rank - row->first) * row->step.indices] = (OutputIndex)index;
}

// Only a zero's sign and a NaN's payload have to be read again.
WS_FUNCTION void write_item(const Row* row, i64 rank, Item item) {
  const Key key = item_key(item, row->index_bits);
  const Index index = item_index(item, row->index_bits);
  Bits bits = bits_of(key);
#if EXPONENT_BITS && WRITES_VALUES
  if (key == SIGN_BIT || key == NAN_KEY) bits = read_bits(row, index);
#endif
  write_result(row, rank, bits, index);
}

// Marks every `step`-th rank from `rank` up to k as one that a ragged row lacks.
WS_FUNCTION void write_missing(const Row* row, i64 rank, i64 k, u32 step) {
  const Bits worst_number = bits_of(WORST_KEY + (EXPONENT_BITS && !LARGEST));
  for (; LENGTH_BITS && rank < k; rank += step) write_result(row, rank, worst_number, -1);
}

// For a kernel that has ranked padding beyond the row's length.
WS_FUNCTION void write_rank(const Row* row, i64 rank, i64 length, Item item) {
  if (!LENGTH_BITS || rank < length) {
    write_item(row, rank, item);
  } else {
    write_missing(row, rank, rank + 1, 1);
  }
}

// The item at a place of the outputs, for kernels that sort what is already there.
WS_FUNCTION Item read_result(const Row* row, i64 rank) {
  const Index index = (Index)row->indices[rank * row->step.indices];
  const Bits bits = WRITES_VALUES ? row->values[rank * row->step.values] : read_bits(row, index);
  return make_item(key_of(bits), index, row->index_bits);
}

#endif
