// An SM's way to memory: the data path of shared memory and L1, L1's tags, TMA and the port to L2.
#pragma once

#include <array>
#include <vector>

#include "sim/timing/gpu/memory_system.hpp"

namespace warpsmith::sim::timing {

// One warp instruction's access.
struct Request {
  const Op& op;
  Footprint footprint;
  const u32* transfers;  // Its warp's.
  u32 local_line;        // Where its warp's local memory begins.
  double time;
  u32 block = 0;  // Its block's place on the SM.
};

struct Response {
  double done = 0;  // The result is there, or others can see the store.
  double sources_read = 0;
};

class LoadStoreUnit {
 public:
  LoadStoreUnit(const Hardware& hardware, MemorySystem& memory, int sm, s64 l1_bytes);

  // When its queue has room for another instruction.
  double accepts_at() const { return path_.free - kQueueCycles; }
  // Takes the data path for so long, and returns when that starts.
  double occupy(double time, double cycles) { return path_.serve(time, cycles); }

  Response access(const Request& request);
  Response copy_in_bulk(const Request& request);
  double load_constant(ConstantRead read, double time);

  double busy() const { return std::max({path_.busy, constant_port_.busy, texture_unit_.busy}); }
  double port_busy() const { return std::max(read_port_.busy, write_port_.busy); }
  CacheCounts reads, writes;

 private:
  static constexpr double kQueueCycles = 32;

  double read_cycles(Touch touch) const;
  double write_cycles(u32 sectors) const;
  double access_shared(const Request& request);
  double retry_in_shared(const Request& request);
  double pass_texture_unit(const Op& op, const Transfer& transfer, double time);
  double load(Touch touch, bool skips_l1, double time);
  double store(Touch touch, const Transfer& transfer, double time);

  // A store to a part of its sectors, which waits a little for the rest.
  struct OpenStore {
    Touch touch = 0;
    double until = 0;
    double done = 0;
  };

  // A word of shared memory that loops of compare and swap are at work on.
  struct ContendedWord {
    u32 block = 0;
    u32 word = 0;
    double until = 0;
  };

  const Hardware& hardware_;
  MemorySystem& memory_;
  int sm_;
  bool has_l1_;
  Cache l1_, constants_;
  std::array<OpenStore, 512> open_stores_;  // By line.
  std::vector<ContendedWord> contended_;
  Queue path_, read_port_, write_port_, remote_port_, bulk_, constant_port_, texture_unit_;
};

}  // namespace warpsmith::sim::timing
