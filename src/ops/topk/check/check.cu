// Data and checks for inputs too large to bring to the host. Nothing here selects: k distinct
// elements are the k best if exactly k of the row stand as high as the worst of them.
#include "kernel/atomic.h"
#include "kernel/scalar_registers.h"
#include "ops/topk/check/certificate.h"
#include "ops/topk/check/data.h"

WS_FUNCTION u64 load_bits(const WS_GLOBAL void* base, i64 place, Format format) {
  if (format.bits == 8) return ((const WS_GLOBAL u8*)base)[place];
  if (format.bits == 16) return ((const WS_GLOBAL u16*)base)[place];
  if (format.bits == 32) return ((const WS_GLOBAL u32*)base)[place];
  return ((const WS_GLOBAL u64*)base)[place];
}

WS_FUNCTION Standing standing_of(u64 bits, i64 index, Format format, u32 largest) {
  i64 level = (i64)bits;
  if (format.exponent_bits != 0) {
    const i64 magnitude = (i64)(bits & (sign_of(format) - 1)), infinity = infinity_of(format);
    level = magnitude > infinity ? infinity + 1 : bits & sign_of(format) ? -magnitude : magnitude;
  } else if (!format.is_unsigned) {
    level = (i64)(bits << (64 - format.bits)) >> (64 - format.bits);
  }
  const Standing standing = {largest ? level : ~level, index};
  return standing;
}

WS_FUNCTION bool stands_above(Standing a, Standing b) {
  return a.level != b.level ? a.level > b.level : a.index < b.index;
}

// The rows are cut into chunks, and blocks take turns at those.
typedef struct {
  u64 row;
  i64 start;       // Of the row, in x.
  i64 begin, end;  // Indices.
} Chunk;

WS_FUNCTION bool find_chunk(const Layout* layout, u64 number, Chunk* chunk) {
  const u64 per_row = (layout->n + CHECK_CHUNK - 1) / CHECK_CHUNK;
  chunk->row = number / per_row;
  chunk->start = row_start(layout, chunk->row).x;
  chunk->begin = (i64)(number % per_row) * CHECK_CHUNK;
  chunk->end = chunk->begin + CHECK_CHUNK < layout->n ? chunk->begin + CHECK_CHUNK : layout->n;
  return chunk->row < (u64)layout->rows;
}

WS_KERNEL(CHECK_THREADS, 1) topk_fill(WS_GLOBAL void* x, const Layout layout, const DataSet data) {
  Chunk chunk;
  for (u64 number = block_x(); find_chunk(&layout, number, &chunk); number += grid_x()) {
    for (i64 index = chunk.begin + thread_id(); index < chunk.end; index += CHECK_THREADS) {
      const u64 bits = element_bits(data, &layout, chunk.row, index);
      const i64 place = chunk.start + index * layout.step.x;
      if (data.format.bits == 8) ((WS_GLOBAL u8*)x)[place] = (u8)bits;
      if (data.format.bits == 16) ((WS_GLOBAL u16*)x)[place] = (u16)bits;
      if (data.format.bits == 32) ((WS_GLOBAL u32*)x)[place] = (u32)bits;
      if (data.format.bits == 64) ((WS_GLOBAL u64*)x)[place] = bits;
    }
  }
}

WS_FUNCTION i64 load_signed(const WS_GLOBAL void* base, i64 place, u32 bits) {
  return bits == 32 ? ((const WS_GLOBAL i32*)base)[place] : ((const WS_GLOBAL i64*)base)[place];
}

// Whether a median's element, or one that it is held against, is a NaN.
WS_FUNCTION bool is_preferred(Standing standing, Format format, Demands demands) {
  return demands.prefers_nan && ~standing.level > (i64)infinity_of(format);
}

// A sorted result's order shows its indices to be distinct. Another's are marked in `taken`, which
// has a clear bit for each element of x. The blocks along y share a row's results, and each
// reports.
WS_KERNEL(CHECK_THREADS, 1)
topk_inspect(const WS_GLOBAL void* x, const WS_GLOBAL void* values, const WS_GLOBAL void* indices,
             const WS_GLOBAL void* lengths, const Layout layout, const Format format,
             const Demands demands, const u32 shares, WS_GLOBAL u64* taken,
             WS_GLOBAL RowReport* reports) {
  WS_SHARED_ARRAY RowReport parts[CHECK_THREADS];
  TO_VECTOR_REGISTERS(x);
  TO_VECTOR_REGISTERS(values);
  TO_VECTOR_REGISTERS(indices);
  TO_VECTOR_REGISTERS(lengths);
  TO_VECTOR_REGISTERS(taken);
  TO_VECTOR_REGISTERS(reports);
  for (u64 row = block_x(); row < (u64)layout.rows; row += grid_x()) {
    const Offsets start = row_start(REREAD(Layout, &layout), row);
    i64 n = layout.n;
    if (demands.length_width != 0) {
      n = max(min(load_signed(lengths, start.lengths, demands.length_width), n), (i64)0);
    }
    RowReport own = {{0x7FFFFFFFFFFFFFFF, -1}, 0, (u64)min(layout.k, n), n, kNoFlaw, 0};
    for (i64 place = block_y() * CHECK_THREADS + thread_id();
         place < layout.k - layout.first && !own.flaw; place += shares * CHECK_THREADS) {
      const i64 index_place = start.indices + place * layout.step.indices;
      const i64 index = load_signed(indices, index_place, demands.index_width);
      const bool exists = index >= 0 && index < n;
      const u64 bits =
          exists ? load_bits(x, start.x + index * layout.step.x, format) : demands.missing_value;
      const Standing standing = standing_of(bits, index, format, demands.largest);
      own.flawed_place = place;
      if (place >= n ? index != -1 : !exists) {
        own.flaw = place >= n ? kNotMissing : kIndexOutOfRange;
      } else if (demands.has_values &&
                 bits != load_bits(values, start.values + place * layout.step.values, format)) {
        own.flaw = kValueDiffers;
      } else if (exists && !demands.sorted) {
        const u64 flat = row * layout.n + index, bit = (u64)1 << flat % 64;
        if (add_global(taken + flat / 64, bit) & bit) own.flaw = kIndexRepeated;
      } else if (exists && place > 0) {
        // If the earlier index is out of range, its own thread says so.
        const i64 earlier =
            load_signed(indices, index_place - layout.step.indices, demands.index_width);
        const u64 its_bits =
            load_bits(x, start.x + max(min(earlier, n - 1), (i64)0) * layout.step.x, format);
        if (!stands_above(standing_of(its_bits, earlier, format, demands.largest), standing)) {
          own.flaw = kOutOfOrder;
        }
      }
      if (exists && stands_above(own.worst, standing)) own.worst = standing;
    }
    parts[thread_id()] = own;
    block_barrier();
    if (thread_id() == 0) {
      for (u32 i = 1; i < CHECK_THREADS && i < layout.k && !own.flaw; ++i) {
        if (parts[i].flaw || stands_above(own.worst, parts[i].worst)) own = parts[i];
      }
      reports[block_y() * layout.rows + row] = own;
    }
    block_barrier();
  }
}

// Leaves each row's report in its first share's.
WS_KERNEL(CHECK_THREADS, 1)
topk_join_reports(const Layout layout, const Format format, const Demands demands, const u32 shares,
                  WS_GLOBAL RowReport* reports) {
  for (u64 row = (u64)block_x() * CHECK_THREADS + thread_id(); row < (u64)layout.rows;
       row += (u64)grid_x() * CHECK_THREADS) {
    RowReport whole = reports[row];
    for (u32 share = 1; share < shares && !whole.flaw; ++share) {
      const RowReport part = reports[share * layout.rows + row];
      if (part.flaw || stands_above(whole.worst, part.worst)) whole = part;
    }
    if (is_preferred(whole.worst, format, demands)) whole.expected = 1;
    reports[row] = whole;
  }
}

// A median that is a NaN is to be the only NaN up to its index. Any other is to have none in its
// row, so each counts for more than the row could.
WS_KERNEL(CHECK_THREADS, 1)
topk_count_reaching(const WS_GLOBAL void* x, const Layout layout, const Format format,
                    const Demands demands, WS_GLOBAL RowReport* reports) {
  Chunk chunk;
  for (u64 number = block_x(); find_chunk(&layout, number, &chunk); number += grid_x()) {
    const Standing worst = reports[chunk.row].worst;
    const i64 end = min(chunk.end, reports[chunk.row].length);
    u64 reaching = 0;
    for (i64 index = chunk.begin + thread_id(); index < end; index += CHECK_THREADS) {
      const u64 bits = load_bits(x, chunk.start + index * layout.step.x, format);
      const Standing standing = standing_of(bits, index, format, demands.largest);
      const bool is_nan = is_preferred(standing, format, demands);
      if (is_preferred(worst, format, demands)) {
        reaching += is_nan && index <= worst.index;
      } else {
        reaching += is_nan ? layout.n + 1 : !stands_above(worst, standing);
      }
    }
    if (reaching != 0) add_global(&reports[chunk.row].reaching, reaching);
  }
}
