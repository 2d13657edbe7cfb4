// What the instructions that touch memory share.
#pragma once

#include "sim/ptx/decode/decoder.hpp"

namespace warpsmith::sim::ptx {

// Takes the modifiers that only advise a cache. True if an operand holds a cache policy.
bool take_cache_hints(Decoder& decoder);
// 1, or the length that .v2, .v4 or .v8 gives.
int take_vector_length(Decoder& decoder);

enum class AtomicOperation : u8 {
  kAdd,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kInc,
  kDec,
  kExchange,
  kCompareAndSwap
};

struct AtomicUpdate {
  AtomicOperation operation;
  Type type;

  static AtomicUpdate take(Decoder& decoder, bool has_type = true);
  // Returns what was there. Only global memory is shared between host threads.
  u64 apply(void* host, Space space, u64 operand, u64 replacement = 0) const;
};

}  // namespace warpsmith::sim::ptx
