// All passes of channels-last depthwise layers with small filters, straight from global memory.
// A thread has a few channels, and walks down a strip of a few columns with the filter's window in
// registers, while the rows of the next AHEAD steps are on their way. It has no barrier to wait at
// and almost nothing to set up, and a warp reads whole runs of a pixel whatever the channel count.
// With -DONLY_DW the result is dy, which is read, and the kernel finds the weight gradient.
//
// Example options: -DELEMENT=bf16 -DAHEAD=2 -DDILATED=1 -DONLY_DW=0 -DEPILOGUE=15 -DSTATISTICS=1
//   -DSHAPE=.channels_last=1,.planes={1,1,1,1,0,1},.rows={3,1,2,1,1,2},.columns={3,1,2,1,1,4},
//   .tile_channels=2,.resident_threads=512,.with_dw=1
#include "matmul/made_operand.h"
#include "matmul/running_statistics.h"
#include "ops/conv/solvers/grouped/saved_input.cuh"
#include "ops/conv/solvers/grouped/strips_params.h"
#include "ops/conv/solvers/grouped/walk.cuh"

namespace warpsmith::conv::grouped {

constexpr int kChannels = kShape.tile_channels, kTaps = kTapsH * kTapsW;
constexpr int kAhead = AHEAD;
constexpr int kRows = rows().count(), kColumns = columns().count();  // Of the window.
constexpr int kNewRows = rows().advance(), kKeptRows = kRows - kNewRows;
constexpr bool kFindsDw = ONLY_DW || kShape.with_dw != kNoDw;
// The tensors like the result that are read. The factor is dy, or the x of both gradients.
enum Input { kSaved, kResidual, kFactor, kInputs };

using Vector = float[kChannels];

// A thread's channels of one pixel as they lie in memory, so that nothing waits for the load.
struct Packed {
  Chunk<kChannels * ELEMENT_BYTES> bits;

  __device__ __forceinline__ void load(const Element* from, bool wanted) {
    bits = {};
    if (wanted) bits = *reinterpret_cast<const decltype(bits)*>(from);
  }
  __device__ __forceinline__ void unpack(Vector& values) const {
    WS_UNROLL for (int c = 0; c < kChannels; ++c) {
#if ELEMENT_IS_FP32
      values[c] = bits_float(bits.words[c]);
#else
      values[c] = c % 2 == 0 ? pair_low(bits.words[c / 2]) : pair_high(bits.words[c / 2]);
#endif
    }
  }
};

struct SourceRow {
  Packed values[kColumns], addends[kColumns];
};

struct StepLoads {
  SourceRow rows[kNewRows];
  Packed inputs[kInputs][kTileH][kTileW];
};

// A strip's part of the source or of the result. Only the positions that some tile lacks are
// tested.
template <bool kIsSource>
struct Part {
  static WS_CONSTEXPR TensorShape shape() {
    return kIsSource ? Shape{kShape}.source : Shape{kShape}.result;
  }

  // The strip's lattice starts at `corner` of its image.
  __device__ Part(const StripsParams& p, const Position& corner, u32 tile)
      : pixels(kIsSource ? p.source : p.result),
        height(DILATED ? divide(pixels.rows + p.row_dilation.value - 1 - corner.row, p.row_dilation)
                       : pixels.rows),
        width(DILATED ? divide(pixels.columns + p.column_dilation.value - 1 - corner.column,
                               p.column_dilation)
                      : pixels.columns),
        left(tile * shape().across.advance),
        origin(corner.image * pixels.image_stride + corner.row * pixels.row_stride +
               corner.column * pixels.column_stride + left * pixels.lattice_column_stride +
               corner.channel) {}

  __device__ bool has_row(i32 row) const { return static_cast<u32>(row) < height; }
  // Columns count from the window's first.
  __device__ bool has_column(int x) const {
    const int position = shape().across.first + x;
    return !shape().across.doubtful(position) || left + position < width;
  }
  template <class T>
  __device__ T* at(T* tensor, i32 row, int x) const {
    // One instruction. Of a stride that never changed, the compiler would keep the multiples, and
    // take two to add each.
    T* place;
    asm("mad.wide.s32 %0, %1, %2, %3;"
        : "=l"(place)
        : "r"(has_row(row) ? pixels.lattice_column_stride : 0),
          "r"((shape().across.first + x) * ELEMENT_BYTES),
          "l"(tensor + (origin + row * pixels.lattice_row_stride)));
    __builtin_assume(__isGlobal(place));
    return place;
  }

  const Pixels& pixels;
  u32 height, width;
  u32 left;
  i32 origin;
};
using From = Part<true>;
using To = Part<false>;

class Walker {
 public:
  // `inputs` are those of Input. Without the data gradient, `weights` is unused.
  __device__ Walker(const StripsParams& p, u32 channel, const Element* source, const Maker& maker,
                    const Element* weights, const Element* factor, Element* result,
                    Epilogue epilogue)
      : p_(p),
        channel_(channel),
        source_(source),
        maker_(maker),
        filter_(weights),
        inputs_{static_cast<const Element*>(epilogue.saved),
                static_cast<const Element*>(epilogue.residual), factor},
        result_(result),
        epilogue_(epilogue) {}

  __device__ __forceinline__ void walk(u32 strip) {
    Position corner{.channel = channel_};
    if (DILATED) corner.column = divmod(&strip, p_.column_dilation);
    const u32 tile = divmod(&strip, p_.across), first = divmod(&strip, p_.down) * p_.strip_steps;
    if (DILATED) corner.row = divmod(&strip, p_.row_dilation);
    corner.image = strip;
    const From from(p_, corner, tile);
    const To to(p_, corner, tile);
    const u32 end = min(first + p_.strip_steps, DILATED ? to.height : p_.image_steps);
    // The later lattices may be smaller.
    if (DILATED && (first >= end || to.left >= to.width)) return;

    SourceRow top[kKeptRows > 0 ? kKeptRows : 1];
    WS_UNROLL for (int y = 0; y < kKeptRows; ++y) fetch_row(top[y], from, row_of(first, y), true);
    StepLoads ring[kAhead];
    WS_UNROLL for (u32 i = 0; i < kAhead; ++i) {
      fetch_rows(ring[i], from, first + i, end);
      fetch_inputs(ring[i], to, first + i, end);
    }
    if (!has_constants_) load_constants();
    has_constants_ = true;
    WS_UNROLL for (int y = 0; y < kKeptRows; ++y) {
      make_row(window_[kNewRows + y], top[y], from, row_of(first, y));
    }
#pragma unroll 1
    for (u32 step = first;; step += kAhead) {
      // Without its count this is not always unrolled, which leaves the ring in local memory.
#pragma unroll kAhead
      for (int i = 0; i < kAhead; ++i) {
        StepLoads& loads = ring[i];
        advance_window(loads, from, step + i);
        fetch_rows(loads, from, step + i + kAhead, end);
        WS_UNROLL for (int y = 0; y < kTileH; ++y) compute_row(loads, from, to, step + i, y);
        fetch_inputs(loads, to, step + i + kAhead, end);
        if (step + i + 1 == end) return;
      }
    }
  }

  __device__ Partial statistics(int c) const { return partial_of(statistics_[c], count_); }
  __device__ float gradient(int c, int tap) const { return gradient_[tap][c]; }

 private:
  WS_FUNCTION i32 row_of(u32 step, int in_window) {
    return static_cast<i32>(step) * kNewRows + rows().first() + in_window;
  }
  WS_FUNCTION bool has_pixel(const To& to, u32 step, int y, int x) {
    return (!To::shape().down.doubtful(y) || to.has_row(step * kTileH + y)) & to.has_column(x);
  }
  static WS_CONSTEXPR bool reads(int input) {
    return input == kSaved      ? EPILOGUE_HAS(saved)
           : input == kResidual ? EPILOGUE_HAS(residual)
                                : ONLY_DW || kShape.with_dw == kDwFromX;
  }

  __device__ __forceinline__ void load_constants() {
    WS_UNROLL for (int r = 0; r < (MADE_SIDE == 0 ? kPrologueRows : 0); ++r) {
      load_floats(maker_.coefficients + (r * maker_.channels + channel_),
                  coefficients_ + r * kChannels, kChannels);
    }
    if (ONLY_DW) return;
    WS_UNROLL for (int c = 0; c < kChannels; ++c) {
      terms_[c] = channel_terms(epilogue_, channel_ + c, 0);
      const i32 first = p_.filter.first + (channel_ + c) * p_.filter.group;
      WS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        weights_[tap][c] = load_element(
            filter_ + (first + tap / kTapsW * p_.filter.row + tap % kTapsW * p_.filter.column));
      }
    }
  }

  __device__ __forceinline__ void fetch_row(SourceRow& loads, const From& from, i32 row,
                                            bool wanted) const {
    wanted &= from.has_row(row);
    WS_UNROLL for (int x = 0; x < kColumns; ++x) {
      loads.values[x].load(from.at(source_, row, x), wanted & from.has_column(x));
      if (PROLOGUE_ADDEND)
        loads.addends[x].load(from.at(maker_.addend, row, x), wanted & from.has_column(x));
    }
  }

  __device__ __forceinline__ void fetch_rows(StepLoads& loads, const From& from, u32 step,
                                             u32 end) const {
    WS_UNROLL for (int y = 0; y < kNewRows; ++y) {
      fetch_row(loads.rows[y], from, row_of(step, kKeptRows + y), step < end);
    }
  }

  __device__ __forceinline__ void fetch_inputs(StepLoads& loads, const To& to, u32 step,
                                               u32 end) const {
    WS_UNROLL for (int y = 0; y < kTileH; ++y) {
      const u32 row = step * kTileH + y;
      WS_UNROLL for (int i = 0; i < kInputs * kTileW; ++i) {
        const int input = i / kTileW, x = i % kTileW;
        if (reads(input))
          loads.inputs[input][y][x].load(to.at(inputs_[input], row, x),
                                         (step < end) & has_pixel(to, step, y, x));
      }
    }
  }

  __device__ __forceinline__ void make_row(Vector (&row)[kColumns], const SourceRow& loads,
                                           const From& from, i32 number) const {
    WS_UNROLL for (int x = 0; x < kColumns; ++x) {
      loads.values[x].unpack(row[x]);
      if (MADE_SIDE != 0) continue;
      Vector addends = {};
      if (PROLOGUE_ADDEND) loads.addends[x].unpack(addends);
      apply_prologue(row[x], addends, coefficients_, maker_.slope, kChannels);
      Packed made;
      store_elements(reinterpret_cast<Element*>(&made), row[x], kChannels);
      if (!(from.has_row(number) & from.has_column(x))) made = {};
      made.unpack(row[x]);
    }
  }

  __device__ __forceinline__ void advance_window(const StepLoads& loads, const From& from,
                                                 u32 step) {
    WS_UNROLL for (int y = 0; y < kKeptRows; ++y) {
      WS_UNROLL for (int i = 0; i < kColumns * kChannels; ++i) {
        window_[y][i / kChannels][i % kChannels] =
            window_[y + kNewRows][i / kChannels][i % kChannels];
      }
    }
    WS_UNROLL for (int y = kKeptRows; y < kRows; ++y) {
      make_row(window_[y], loads.rows[y - kKeptRows], from, row_of(step, y));
    }
  }

  // Calls visit(tap, row, column) for each place in the window that a pixel of the tile reads.
  template <class Visit>
  WS_FUNCTION void for_each_tap(int y, int x, Visit visit) {
    WS_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      const int down = tap / kTapsW, across = tap % kTapsW;
      if (!rows().reads(y, down) || !columns().reads(x, across)) continue;
      visit(tap, rows().number(rows().source(y, down)),
            columns().number(columns().source(x, across)));
    }
  }

  __device__ __forceinline__ void compute_row(const StepLoads& loads, const From& from,
                                              const To& to, u32 step, int y) {
    const u32 row = step * kTileH + y;
    WS_UNROLL for (int x = 0; x < kTileW; ++x) {
      const bool exists = has_pixel(to, step, y, x);
      Vector inputs[kInputs] = {};
      WS_UNROLL for (int input = 0; input < kInputs; ++input) {
        if (reads(input)) loads.inputs[input][y][x].unpack(inputs[input]);
      }
      if (!ONLY_DW) finish_pixel(y, x, inputs, to.at(result_, row, x), exists);
      if (!kFindsDw) continue;
      Vector& factor = inputs[kFactor];
      if (kShape.with_dw == kDwFromSaved) {
        WS_UNROLL for (int c = 0; c < kChannels; ++c) {
          factor[c] = x_of_saved(epilogue_, terms_[c], inputs[kSaved][c]);
        }
        round_elements(factor, kChannels);
      }
      // An infinity must not meet the zeros that stand beyond dy.
      for_each_tap(y, x, [&](int tap, int down, int across) {
        if (!(exists & (ONLY_DW || (from.has_row(row_of(step, down)) & from.has_column(across)))))
          return;
        WS_UNROLL for (int c = 0; c < kChannels; ++c) {
          gradient_[tap][c] = multiply_add(window_[down][across][c], factor[c], gradient_[tap][c]);
        }
      });
    }
  }

  __device__ __forceinline__ void finish_pixel(int y, int x, const Vector (&inputs)[kInputs],
                                               Element* to, bool exists) {
    Vector values = {};
    for_each_tap(y, x, [&](int tap, int down, int across) {
      WS_UNROLL for (int c = 0; c < kChannels; ++c) {
        values[c] = multiply_add(window_[down][across][c], weights_[tap][c], values[c]);
      }
    });
    WS_UNROLL for (int c = 0; c < kChannels; ++c) {
      values[c] = with_early_residual(scaled(terms_[c], values[c]), inputs[kResidual][c]);
      values[c] =
          finished(epilogue_, terms_[c], values[c], inputs[kResidual][c], inputs[kSaved][c], false);
    }
    Packed packed;
    store_elements(reinterpret_cast<Element*>(&packed), values, kChannels);
    if (exists) *reinterpret_cast<Packed*>(to) = packed;
    if (!STATISTICS) return;
    packed.unpack(values);
    WS_UNROLL for (int c = 0; c < kChannels; ++c) {
      // Every step has its first pixel.
      if (y == 0 && x == 0 && count_ == 0) statistics_[c].origin = values[c];
      if (exists) add_element(&statistics_[c], values[c], inputs[kSaved][c] - terms_[c].mean);
    }
    count_ += exists;
  }

  const StripsParams& p_;
  u32 channel_;
  const Element* source_;
  const Maker& maker_;
  const Element* filter_;
  const Element* inputs_[kInputs];
  Element* result_;
  Epilogue epilogue_;

  bool has_constants_ = false;  // They are loaded behind the first strip's rows.
  Vector weights_[kTaps] = {};
  ChannelTerms terms_[kChannels] = {};
  float coefficients_[kPrologueRows * kChannels] = {};
  Vector window_[kRows][kColumns];
  Vector gradient_[kTaps] = {};
  RunningStatistics statistics_[kChannels] = {};
  u32 count_ = 0;
};

// Each of the block's threads has kCount values of own(i). Calls use(index, total) for the first
// `count` of its lanes' values, each added over the workers in their order.
template <class T, int kCount, class Own, class Add, class Use>
WS_FUNCTION void total_over_workers(const StripsParams& p, char* shared, u32 count, Own own,
                                    Add add, Use use) {
  constexpr int kPitch = kCount | 1;
  auto* values = reinterpret_cast<T*>(shared);
  WS_UNROLL for (int i = 0; i < kCount; ++i) values[thread_id() * kPitch + i] = own(i);
  block_barrier();
#pragma unroll 1
  for (u32 index = thread_id(); index < count; index += blockDim.x) {
    const T* first = values + index / kCount * kPitch + index % kCount;
    T total = *first;
    for (u32 worker = 1; worker < p.workers; ++worker) {
      total = add(total, first[worker * p.lanes.value * kPitch]);
    }
    use(index, total);
  }
}

WS_KERNEL(kShape.resident_threads, 1)
depthwise_strips(MADE_OPERAND_PARAMETERS const Element* __restrict__ input,
                 const Element* __restrict__ second, Element* result,
#if !ONLY_DW
                 float* partials, const Element* __restrict__ x,
#endif
                 float* dw_partials, const __grid_constant__ StripsParams p, EPILOGUE_PARAMETERS) {
#if ONLY_DW
  float* partials = nullptr;
  const Element* x = second;
#endif
  extern __shared__ __align__(16) char shared[];
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, blockDim.x);
  if (thread_id() == 0) {
    prefetch_piece(second, p.prefetches[1]);
    prefetch_piece(input, p.prefetches[0]);
  }
  u32 split = block_x(), worker = thread_id();
  const u32 first_channel = divmod(&split, p.channel_blocks) * p.filter.block_groups;
  const u32 channel = first_channel + divmod(&worker, p.lanes) * kChannels;
  const u32 first =
      worker < p.workers && channel < p.filter.groups ? split * p.workers + worker : p.strips;
  Walker walker(p, channel, input, maker, second, x, result, EPILOGUE_OF_KERNEL);
  wait_for_earlier_kernels();
  let_later_kernels_start();
#pragma unroll 1
  for (u32 strip = first; strip < p.strips; strip += p.all_workers) {
    walker.walk(strip);
  }

  const u32 own_channels = min(p.filter.block_groups, p.filter.groups - first_channel);
  if constexpr (STATISTICS) {
    total_over_workers<Partial, kChannels>(
        p, shared, own_channels, [&](int c) { return walker.statistics(c); },
        [](Partial a, Partial b) { return merged(a, b); },
        [&](u32 c, Partial total) {
          store_partial(partials, split, p.filter.groups, first_channel + c, total);
        });
    if (kFindsDw) block_barrier();
  }
  if constexpr (kFindsDw) {
    // The data gradient meets the taps in reverse.
    const auto own = [&](int i) {
      return walker.gradient(i / kTaps, ONLY_DW ? i % kTaps : kTaps - 1 - i % kTaps);
    };
    float* sums = dw_partials + (u64{split} * p.filter.groups + first_channel) * kTaps;
    total_over_workers<float, kChannels * kTaps>(
        p, shared, own_channels * kTaps, own, [](float a, float b) { return a + b; },
        [&](u32 index, float total) { sums[index] = total; });
  }
}

}  // namespace warpsmith::conv::grouped
