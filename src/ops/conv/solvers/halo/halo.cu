// Small filters on NCHW images, forward or backward. Where mma_igemm gathers a pixel once for each
// tap, this transposes the run of pixels that a tile reads once, to [pixel][channel], and a tap is
// then a shift of ldmatrix's row addresses. The filter is copied as it lies, taps innermost.
// Example options: -DELEMENT=bf16 -DSTRICT=0 -DTILE_M=64 -DTILE_N=64 -DWARP_ROWS=32 -DTAPS=9
// -DBACKWARD=0 -DVECTORS=2 -DSCATTERS=0 -DEPILOGUE=4
#include "matmul/l2_prefetch.h"
#include "matmul/mma/block.cuh"
#include "ops/conv/solvers/halo/params.h"

using namespace warpsmith::mm;
using namespace warpsmith::conv::halo;

constexpr HaloShape kShape{{TILE_M, TILE_N, WARP_ROWS}, TAPS, ELEMENT_BYTES, BACKWARD};
constexpr int kVectors = VECTORS;
using Block = MmaBlock<kShape.block>;
constexpr int kK = kShape.k();
constexpr int kVector = 16 / ELEMENT_BYTES;
constexpr int kFilterBytes = kShape.filter_bytes(), kFilterPitch = kShape.filter_pitch();
constexpr TileShape kPatchRow = kShape.patch(1);
constexpr int kPatchPitch = kPatchRow.pitch();
static_assert(kShape.block.warp_rows == 32 && !kStrict);

// Two stages follow, each a tile of the filter, the zeros and a patch.
struct __align__(32) Tables {
  Block::Places places;
  MaskedOffset pixels[kShape.block.n];
};
static_assert(sizeof(Tables) == kShape.table_bytes());

// A warp reads four of the filter's lines at once going backward, which in 16 bits are every other
// one and so are dealt out. Forward it reads eight, and half of them swap the halves of each
// sector.
WS_FUNCTION u32 line_offset(u32 line) {
  return (kShape.backward && !ELEMENT_IS_FP32 ? line / 8 * 8 + line % 2 * 4 + line % 8 / 2 : line) *
         kFilterPitch;
}
WS_FUNCTION u32 line_swap(u32 line) { return kShape.backward ? 0 : line / 4 % 2 * 16; }

// `done` counts from the task's first k.
WS_FUNCTION void copy_filter(u32 to, const Element* filter, const ContractionParams& p,
                             const HaloParams& halo, const Task& task, u32 done) {
  constexpr int kLines = kShape.backward ? kK : kShape.block.m;
  constexpr int kCopies = (kShape.backward ? kShape.block.m : kK) * kShape.taps / kVector;
  const u32 first_m = task.first_row[kSideA], first_k = task.first_k + done;
  const u32 rows = static_cast<u32>(p.rows[kSideA].size) - first_m, k_left = task.end_k - first_k;
  const u32 lines = kShape.backward ? k_left : rows,
            copies = (kShape.backward ? rows : k_left) / kVector * kShape.taps;
  const Element* corner =
      opaque(filter + (kShape.backward ? first_k : first_m) * halo.filter_stride +
             (kShape.backward ? first_m : first_k) * kShape.taps);
  WS_UNROLL for (u32 first = 0; first < kLines * kCopies; first += kMmaThreads) {
    const u32 line = (first + thread_id()) / kCopies, copy = (first + thread_id()) % kCopies;
    if (first + kMmaThreads > kLines * kCopies && line >= kLines) break;
    copy_async<16>(to + line_offset(line) + (16 * copy ^ line_swap(line)),
                   corner + (line * halo.filter_stride + copy * kVector),
                   line < lines && copy < copies);
  }
}

// Each thread gathers kVectors times 16 bytes of a pixel's channels, through its registers.
class PatchLoader {
 public:
  __device__ __forceinline__ PatchLoader(const HaloParams& halo, u32 first_pixel) {
    WS_UNROLL for (int v = 0; v < kVectors; ++v) {
      u32 vector = thread_id() + v * kMmaThreads;
      const u32 row = divmod(&vector, halo.length);
      u32 image = first_pixel + row;
      const bool inside = vector < kK / kVector && image < halo.all_pixels;
      const u32 pixel = divmod(&image, halo.image_pixels);
      from_[v] = image * halo.image_stride + pixel + vector * kVector * halo.channel_stride;
      to_[v] = kHaloZeroBytes + row * kPatchPitch + 16 * vector;
      k_[v] = inside ? vector * kVector : kOutside;
    }
  }

  __device__ __forceinline__ void start(const Element* channels, i32 channel_stride, u32 k_left) {
    WS_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Element* from = opaque(channels + from_[v]);
      WS_UNROLL for (int i = 0; i < kVector; ++i) {
        held_[v][i] = load_unless(from + i * channel_stride, k_[v] >= k_left);
      }
    }
  }

  __device__ __forceinline__ void finish(u32 patch) const {
    WS_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto word = [&](int i) {
        if constexpr (ELEMENT_IS_FP32) {
          return as_operand(held_[v][i]);
        } else {
          return __byte_perm(held_[v][2 * i % kVector], held_[v][(2 * i + 1) % kVector], 0x5410);
        }
      };
      if (k_[v] != kOutside) store_shared(patch + to_[v], word(0), word(1), word(2), word(3));
    }
  }

 private:
  u32 from_[kVectors], to_[kVectors], k_[kVectors];
  u32 held_[kVectors][kVector];
};

// Picks each tap's operand out of the filter, word by word. Lanes are a multiple of the taps, in
// words, apart, so all want the same half of a word, and an odd number of taps spreads them over
// the banks.
class FilterReader {
 public:
  static __device__ u32 row(int slot, u32 g) {
    return kShape.backward && !ELEMENT_IS_FP32 ? slot / 2 * 16 + 2 * g + slot % 2 : 8 * slot + g;
  }

  __device__ __forceinline__ FilterReader()
      : lane_(opaque(offset(Block::warp_m() + row(0, lane_group()),
                            Block::slice() * kStepK + lane_in_group() * 4 / ELEMENT_BYTES, 0))) {}

  // Plain loads, so that the compiler reads a word once for both of its halves.
  __device__ __forceinline__ void load_words(u32 (&words)[4][2], const char* stages, u32 tile,
                                             int tap) const {
    const auto word = [&](u32 at) {
      const u32 swapped = (tile + lane_ + at % kFilterPitch / 4 * 4) ^ line_swap(lane_group());
      return *reinterpret_cast<const u32*>(stages + swapped + at / kFilterPitch * kFilterPitch);
    };
    WS_UNROLL for (int slot = 0; slot < 4; ++slot) {
      WS_UNROLL for (int h = 0; h < 2; ++h) {
        const u32 low = offset(row(slot, 0), h * kStepK / 2, tap);
        const u32 high = offset(row(slot, 0), h * kStepK / 2 + 1, tap);
        words[slot][h] = ELEMENT_IS_FP32 ? as_operand(word(low))
                                         : __byte_perm(word(low), word(high),
                                                       0x5410 + low % 4 * 0x11 + high % 4 * 0x1100);
      }
    }
  }

 private:
  static __device__ u32 offset(u32 row, u32 k, u32 tap) {
    return line_offset(kShape.backward ? k : row) +
           ((kShape.backward ? row : k) * kShape.taps + tap) * ELEMENT_BYTES;
  }

  u32 lane_;
};

class PatchReader {
 public:
  static constexpr bool kInterleaved = false;
  static __device__ u32 row(int slot, u32 g) { return 8 * slot + g; }

  __device__ __forceinline__ PatchReader(const MaskedOffset* pixels, const HaloParams& halo,
                                         u32 first_pixel) {
    const u32 lane = thread_id() % 32;
    WS_UNROLL for (int pair = 0; pair < 2; ++pair) {
      const MaskedOffset pixel = pixels[Block::warp_n() + row(2 * pair + lane / 16, lane % 8)];
      WS_UNROLL for (int tap = 0; tap < kShape.taps; ++tap) {
        const u32 at = (pixel.offset + halo.tap_offset[tap] - first_pixel) * kPatchPitch +
                       32 * Block::slice() + lane / 8 % 2 * 16;
        from_[tap][pair] = opaque((pixel.mask & halo.tap_mask[tap]) != 0 ? at % kHaloZeroBytes
                                                                         : kHaloZeroBytes + at);
      }
    }
  }

  __device__ __forceinline__ void load_words(u32 (&words)[4][2], u32 patch, int tap) const {
    WS_UNROLL for (int pair = 0; pair < 2; ++pair) {
      u32 four[4];
      load_matrices(four, patch + from_[tap][pair]);
      WS_UNROLL for (int j = 0; j < 4; ++j) words[2 * pair + j / 2][j % 2] = four[j];
    }
  }

 private:
  u32 from_[kShape.taps][2];
};

WS_KERNEL(kMmaThreads, kVectors* kVector <= 24 ? 2 : 1)
halo_gemm(const Element* filter, const Element* image, Output* result, L2Prefetch filter_prefetch,
          L2Prefetch image_prefetch, const __grid_constant__ HaloParams halo,
          const __grid_constant__ ContractionParams p, EPILOGUE_PARAMETERS) {
  extern __shared__ Tables shared_tables[];
  Tables& tables = shared_tables[0];
  const char* stages = reinterpret_cast<const char*>(&tables + 1);
  const u32 stage_bytes =
      kFilterBytes + kHaloZeroBytes + (halo.length.value + 1) / 2 * 2 * kPatchPitch;
  const auto filter_tile = [&](u32 round) {
    return shared_address(stages) + round % 2 * stage_bytes;
  };
  const auto patch_tile = [&](u32 round) { return filter_tile(round) + kFilterBytes; };
  if (thread_id() == kMmaThreads - 1)
    prefetch_piece(filter, filter_prefetch), prefetch_piece(image, image_prefetch);

  const Task task = task_of_block(&p, kShape.block.m, kShape.block.n, kK);
  if (task.is_spare) return;
  const u32 k_count = task.end_k - task.first_k, rounds = (k_count + kK - 1) / kK;
  tables.places.locate(p, task, false, true, [&](int side, u32 row, const RowPlace& place) {
    if (side == kSideB) tables.pixels[row] = entry_of(place);
  });
  if (thread_id() < kHaloZeroBytes / 2)
    store_shared(patch_tile(thread_id()) + thread_id() / 2 * 4, 0);
  block_barrier();
  const u32 first_pixel = max(tables.pixels[0].offset + halo.least_tap_offset, 0);
  const FilterReader filter_reader;
  const PatchReader patch_reader(tables.pixels, halo, first_pixel);
  PatchLoader loader(halo, first_pixel);
  filter += task.origin[kSideA];
  image += task.origin[kSideB] + task.first_k * halo.channel_stride;
  const auto copy = [&](u32 round) {
    if (round < rounds) copy_filter(filter_tile(round), filter, p, halo, task, round * kK);
    commit_copies();
  };
  const auto gather = [&](u32 round) {
    if (round >= rounds) return;
    loader.start(image + round * kK * halo.channel_stride, halo.channel_stride,
                 k_count - round * kK);
  };

  wait_for_earlier_kernels();
  let_later_kernels_start();
  gather(0);
  copy(0);
  copy(1);
  Block::Warp warp;
#pragma unroll 1
  for (u32 round = 0; round < rounds; ++round) {
    loader.finish(patch_tile(round));
    gather(round + 1);
    wait_for_copies<1>();
    block_barrier();
    u32 a[kShape.taps][4][2];
    WS_UNROLL for (int tap = 0; tap < kShape.taps; ++tap)
        filter_reader.load_words(a[tap], stages, round % 2 * stage_bytes, tap);
    WS_UNROLL for (int tap = 0; tap < kShape.taps; ++tap) {
      u32 b[4][2];
      patch_reader.load_words(b, patch_tile(round), tap);
      warp.add_words(a[tap], b);
    }
    if (round + 2 < rounds) block_barrier();
    copy(round + 2);
  }
  Block::finish<FilterReader, PatchReader>(warp, reinterpret_cast<float*>(&tables + 1),
                                           tables.places, p, result, EPILOGUE_OF_KERNEL);
}
