// How a block of the MFMA kernel shares out its work and its LDS, for the host and the kernel.
#pragma once

namespace warpsmith::mm::mfma {

constexpr int kLanes = 64;
constexpr int kSide = 32;        // Of one instruction's tile.
constexpr int kChunkBytes = 16;  // What a lane reads of one row at a time.
constexpr int kRoundRows = 16;   // A wave's results leave through LDS, so many rows at a time.

constexpr int least(int a, int b) { return a < b ? a : b; }
constexpr int greatest(int a, int b) { return a < b ? b : a; }

// In bytes.
struct OperandParams {
  unsigned bytes;     // From its first element to its last.
  unsigned k_stride;  // Within a run.
};

// One step of one operand. LDS has a plane for each chunk along k, with that chunk of every row.
// A thread copies pieces, each of one or a vector of rows, and of at most a chunk of k.
struct OperandShape {
  int rows, k;
  int element_bytes;
  int threads;
  bool along_k;     // Where its vectors run; otherwise along the rows.
  int most_vector;  // In elements.
  int most_run;     // So many k at a time are one stride apart, and all padding or none.

  constexpr int chunk() const { return kChunkBytes / element_bytes; }
  constexpr int planes() const { return k / chunk(); }
  // Eight lanes write at once. Along k they are in several planes, which the padding sets apart.
  constexpr int plane_bytes() const { return rows * kChunkBytes + (along_k ? 128 / planes() : 0); }
  constexpr int bytes() const { return planes() * plane_bytes(); }

  constexpr int each() const { return rows * k / threads; }
  constexpr int vector() const {
    const int in_word = 4 / element_bytes;
    return least(most_vector, along_k ? each() : least(each() / in_word, rows / 8));
  }
  constexpr int piece_rows() const { return along_k ? 1 : vector(); }
  constexpr int piece_k() const { return least(chunk(), each() / piece_rows()); }
  constexpr int pieces() const { return each() / (piece_rows() * piece_k()); }
  // The distance in k between a piece's loads, and their number.
  constexpr int load_k() const { return along_k ? vector() : 1; }
  constexpr int piece_loads() const { return piece_k() / load_k(); }
  // The k that one entry of the ring serves.
  constexpr int run() const { return greatest(least(most_run, piece_k()), load_k()); }
  constexpr int k_lanes() const { return k / piece_k(); }
  constexpr int row_lanes() const { return threads / k_lanes(); }
};

struct BlockShape {
  OperandShape a, b;
  int wave_m, wave_n;

  constexpr int threads() const { return a.threads; }
  constexpr int stage_bytes() const { return a.bytes() + b.bytes(); }
  constexpr int staging_bytes() const { return threads() / kLanes * kRoundRows * wave_n * 4; }

  // A ring in LDS has the offsets of every `grain`th k. One half is filled while the other is used.
  constexpr int grain() const { return least(a.run(), b.run()); }
  constexpr int half_slots() const { return least(threads(), 256); }
  constexpr int half_k() const { return half_slots() * grain(); }

  constexpr int tile_bytes() const { return greatest(2 * stage_bytes(), staging_bytes()); }
  constexpr int shared_bytes(bool is_padded) const {
    return tile_bytes() + 2 * half_slots() * (is_padded ? 12 : 8) + 8 * (a.rows + b.rows) + 16;
  }
  // Loads run two steps ahead, and a barrier must lie between filling a half and using it. Lanes
  // along k read all of a step's slots at once, and more than 32 would meet in the banks.
  constexpr bool is_valid() const {
    return half_k() >= 4 * a.k && least(a.each(), b.each()) * a.element_bytes >= 4 &&
           (a.k / grain() <= 32 || !(a.along_k || b.along_k));
  }
};

}  // namespace warpsmith::mm::mfma
