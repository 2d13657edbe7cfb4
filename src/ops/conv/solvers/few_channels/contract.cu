// From the wide tensor to the thin one. A block walks down the wide rows and reads each once. It
// multiplies a row by every (filter row, thin channel, filter column), so the tensor cores waste
// little; filter rows are added in the accumulators, which move up by the stride after each row,
// and filter columns in shared memory.
// Example options: -DELEMENT=fp16 -DSTRICT=0 -DEPILOGUE=1 -DSHAPE=.channels=32,.channels_last=1,
//   .copy_bytes=16,.stages=4,.volume=1,.taps_down=7,.stride_down=2,.across={3,7,2,3},.thin_last=1,
//   .thin_vector=2
#include "matmul/epilogue.h"
#include "matmul/mma/accumulators.cuh"
#include "matmul/mma/tile_loader.cuh"
#include "ops/conv/solvers/few_channels/params.h"

namespace warpsmith::conv::few_channels {

using namespace mm;

constexpr ContractShape kShape{SHAPE};
constexpr int kThreads = kContractPixels;
constexpr int kChunk = kShape.channels;
constexpr ContractFilter kAcross = kShape.across;
constexpr int kRowSlots = kAcross.row_slots(), kBefore = kAcross.before(), kAfter = kAcross.after();
constexpr int kSlots = kShape.taps_down * kRowSlots;
constexpr int kDoneSlots = kShape.stride_down * kRowSlots;
constexpr TileShape kWide{kContractPixels, kChunk, ELEMENT_BYTES, kShape.channels_last != 0,
                          kShape.copy_bytes};
constexpr TileShape kFilter{8 * kSlots, kChunk, ELEMENT_BYTES, true, 0};
constexpr int kWideBytes = kWide.bytes();
constexpr int kFilterBytes = kFilter.bytes(), kFilterPitch = kFilter.pitch();

using WarpTile = Accumulators<4, kSlots>;
using WideReader = TileReader<kWide, 4, Side::kLeft>;
using FilterReader = TileReader<kFilter, kSlots, Side::kRight>;

// The stages follow, and then a tile of the filter for each chunk.
struct __align__(128) Shared {
  MaskedOffset pixels[kContractPixels];
  float done[8 * kDoneSlots][kContractPitch];
};

// A block's rows; and its thread's pixel in them, which is also the cell that the thread writes.
struct Share {
  __device__ __forceinline__ explicit Share(const ContractParams& p) {
    u32 rest = block_x(), local_image = thread_id();
    part = divmod(&rest, p.parts);
    const u32 piece = divmod(&rest, p.pieces), local_column = divmod(&local_image, p.segment);
    first_row = p.first_row + divmod(&rest, p.bands) * p.band_rows;
    end_row = min(first_row + p.band_rows, p.end_row);
    plane = kShape.volume ? divmod(&rest, p.planes) : 0;
    image = rest * p.images + local_image;
    column = piece * p.advance + local_column;
    has_image = local_image < p.images && image < p.wide.images;
    // A cell belongs to the segment that has all its terms.
    writes = has_image && (piece == 0 || local_column >= kBefore) &&
             (piece + 1 == p.pieces.value || local_column < kBefore + p.advance);
  }

  u32 part, first_row, end_row, image, plane, column;
  bool has_image, writes;
};

// A chunk of the sum: some wide channels, under one tap of the depth.
struct Chunk {
  __device__ __forceinline__ Chunk(const ContractParams& p, u32 number) : tap(number) {
    first_channel = kChunk * (kShape.volume ? divmod(&tap, p.channel_chunks) : number);
    if (!kShape.volume) tap = 0;
  }

  // The wide plane that reaches this thin one; past the last if none does.
  __device__ __forceinline__ u32 plane(const ContractParams& p, u32 thin_plane) const {
    if (!kShape.volume) return 0;
    u32 wide = thin_plane + p.depth.pad - tap * p.depth.dilation;
    return static_cast<i32>(wide) >= 0 && divmod(&wide, p.depth.stride) == 0 ? wide : ~0u;
  }

  u32 tap, first_channel;
};

WS_FUNCTION void copy_filter(Element* to, const Element* filter, const ContractParams& p) {
  for (u32 row = thread_id() % 32; row < 8 * kSlots; row += 32) {
    const i32 offset = p.k_table.filter[row];
    // Lanes take neighbouring terms, and each warp a quarter of the chunk.
    constexpr int kEach = kChunk / 4;
#pragma unroll 2
    for (u32 chunk = 0; chunk < p.chunks; ++chunk) {
      const u32 first = thread_id() / 32 * kEach;
      const Chunk part(p, chunk);
      struct __align__(16) Vector {
        Element element[kEach];
      } vector;
      WS_UNROLL for (int i = 0; i < kEach; ++i) {
        const u32 channel = part.first_channel + first + i;
        const bool inside = offset != kPadding && channel < p.wide.channels;
        vector.element[i] =
            inside ? filter[channel * p.k_table.channel_stride + part.tap * p.tap_stride + offset]
                   : 0;
      }
      *reinterpret_cast<Vector*>(to + (chunk * kFilterBytes + row * kFilterPitch) / ELEMENT_BYTES +
                                 first) = vector;
    }
  }
}

WS_FUNCTION void store_done_rows(WarpTile& accumulators, Shared& shared) {
  WS_UNROLL for (int n = 0; n < 2 * kDoneSlots; ++n) {
    if (n % 2 == 1 && !ContractFilter{kAcross}.has_odd_places(n / 2 % kRowSlots)) continue;
    float* row = shared.done[n / 2 * 8 + 2 * lane_in_group() + n % 2] + thread_id() / 32 * 32;
    float values[4];
    WS_UNROLL for (int m = 0; m < 4; ++m) values[m] = accumulators.at(m, n / 2, n % 2);
    if constexpr (WideReader::kInterleaved) {
      store_four(shared_address(row + WideReader::row(0, lane_group())), values);
    } else {
      WS_UNROLL for (int m = 0; m < 4; ++m) row[WideReader::row(m, lane_group())] = values[m];
    }
  }
}

WS_FUNCTION void move_rows_up(WarpTile& accumulators) {
  WS_UNROLL for (int n = 0; n < 2 * kSlots; ++n) {
    WS_UNROLL for (int m = 0; m < 4; ++m) {
      accumulators.at(m, n / 2, n % 2) =
          n / 2 + kDoneSlots < kSlots ? accumulators.at(m, n / 2 + kDoneSlots, n % 2) : 0;
    }
  }
}

WS_FUNCTION void write_cell(const Shared& shared, Element* thin, const ContractParams& p,
                            const Share& share, u32 wide_row, Epilogue epilogue) {
  constexpr int kCell = kAcross.channels * kAcross.stride;
  const auto channel_of = [](int i) {
    return kShape.thin_last ? i % kAcross.channels : i / kAcross.stride;
  };
  const auto column_of = [](int i) {
    return kShape.thin_last ? i / kAcross.channels : i % kAcross.stride;
  };
  const u32 left = share.column * kAcross.stride;
  WS_UNROLL for (int r = 0; r < kShape.stride_down; ++r) {
    const u32 y = wide_row * kShape.stride_down + r - p.pad_top;
    if (y >= p.thin.height) continue;
    float totals[kCell] = {};
    WS_UNROLL for (int shift = -kBefore; shift <= kAfter; ++shift) {
      const bool inside = share.column + shift < p.wide.width;
      const u32 pixel = inside ? thread_id() + shift : thread_id();
      WS_UNROLL for (int i = 0; i < kCell; ++i) {
        const int tap = column_of(i) + kAcross.pad - shift * kAcross.stride;
        if (tap < 0 || tap >= kAcross.taps) continue;
        const float term =
            shared
                .done[8 * r * kRowSlots + ContractFilter{kAcross}.place(channel_of(i), tap)][pixel];
        if (inside) totals[i] += term;
      }
    }
    const u32 corner = share.image * p.thin.image_stride + share.plane * p.thin.plane_stride +
                       y * p.thin.row_stride + left * p.thin.column_stride;
    WS_UNROLL for (int i = 0; i < kCell; i += kShape.thin_vector) {
      if (left + column_of(i) >= p.thin.width) continue;
      const u32 channel = share.part * kAcross.channels + channel_of(i);
      const u32 offset =
          corner + channel * p.thin.channel_stride + column_of(i) * p.thin.column_stride;
      finish_vector(epilogue, thin, offset, channel, 0, totals + i, kShape.thin_vector);
    }
  }
}

WS_KERNEL(kThreads, kSlots <= 8 ? 4 : 2)
contract(MADE_OPERAND_PARAMETERS const Element* wide, const Element* filter, Element* thin,
         const __grid_constant__ ContractParams p, EPILOGUE_PARAMETERS) {
  extern __shared__ Shared shared_memory[];
  Shared& shared = shared_memory[0];
  const u32 stages = shared_address(&shared + 1);
  Element* filters =
      reinterpret_cast<Element*>(&shared + 1) + kShape.stages * kWideBytes / ELEMENT_BYTES;
  if (thread_id() == 0) prefetch_piece(wide, p.wide_prefetch);
  const Maker maker = MADE_OPERAND_FIELDS;
  write_made_operand(&maker, kThreads);

  const Share share(p);
  shared.pixels[thread_id()] = {
      static_cast<i32>(share.image * p.wide.image_stride + share.column * p.wide.column_stride),
      share.has_image && share.column < p.wide.width ? kInsideRow : kOutside};

  // The rows above the band's first that reach into it.
  const u32 top =
      share.first_row - min(share.first_row, u32{(kShape.taps_down - 1) / kShape.stride_down});
  const u32 bottom = min(share.end_row, p.wide.height);
  TileLoader<kWide, kThreads, MADE_SIDE == kWideSide> loader;
  u32 next_row = top, next_chunk = 0, next_stage = 0;
  const auto copy_next = [&] {
    if (next_row < bottom) {
      const u32 to = stages + next_stage * kWideBytes;
      const Chunk part(p, next_chunk);
      const u32 plane = part.plane(p, share.plane);
      const bool exists = !kShape.volume || plane < p.wide.depth;
      loader.start(
          to, wide + ((exists ? plane : 0) * p.wide.plane_stride + next_row * p.wide.row_stride),
          [&](u32 i) { return shared.pixels[i]; },
          [&](u32 depth) {
            const u32 channel = part.first_channel + depth;
            return MaskedOffset{static_cast<i32>(channel * p.wide.channel_stride),
                                exists && channel < p.wide.channels ? kInsideK : kOutside};
          },
          maker);
      loader.finish(to);
    }
    commit_copies();
    if (++next_chunk == p.chunks) next_chunk = 0, ++next_row;
    if (++next_stage == kShape.stages) next_stage = 0;
  };
  block_barrier();
  wait_for_earlier_kernels();
  let_later_kernels_start();
#pragma unroll 1
  for (int i = 0; i < kShape.stages - 1; ++i) copy_next();
  copy_filter(filters, filter + static_cast<i32>(share.part * p.part_stride), p);

  WarpTile accumulators;
  const WideReader left(stages, thread_id() / 32 * 32);
  const FilterReader right(shared_address(filters), 0);
  for (u32 row = top; row < share.end_row; ++row) {
    if (row >= bottom) block_barrier();
#pragma unroll 1
    for (u32 chunk = 0; row < bottom && chunk < p.chunks; ++chunk) {
      wait_for_copies<kShape.stages - 2>();
      block_barrier();
      copy_next();  // Which leaves next_stage at the oldest stage, the one that has just arrived.
      accumulators.add_product<kChunk / kStepK>(left.moved(next_stage * kWideBytes),
                                                right.moved(chunk * kFilterBytes));
    }
    const bool is_own = row >= share.first_row;
    if (is_own) store_done_rows(accumulators, shared);
    move_rows_up(accumulators);
    if (is_own) {
      block_barrier();
      if (share.writes) write_cell(shared, thin, p, share, row, EPILOGUE_OF_KERNEL);
    }
  }
}

}  // namespace warpsmith::conv::few_channels
