#include "sim/amdgpu/exec/counters.hpp"

#include "sim/core/warp.hpp"

namespace warpsmith::sim::amdgpu {
namespace {

// Loads of one ordered queue may write the same register, since the later one wins.
bool follows_in_order(const Instruction& in, Queue queue) {
  if (in.encoding == Encoding::kFlat) return queue != kScalarQueue;
  return queue == kVectorQueue ? in.is_vector_memory()
                               : queue == kLdsQueue && in.encoding == Encoding::kDs;
}

}  // namespace

void Counters::clear() {
  results_ = stores_ = 0;
  has_shared_results_ = false;
  pending_ = {};
  for (Ring& ring : queues_) ring.begin = ring.end = 0;
}

void Counters::start(Warp& wave, Queue queue, const Operation& operation) {
  Ring& ring = queues_[queue];
  const u32 most = queue == kLdsQueue ? kNoCounts.lds : kNoCounts.vector;
  if (ring.end - ring.begin == most) complete(wave, queue, most - 1);
  ring[ring.end++] = operation;
  stores_ += operation.stores;
  if (!operation.has_result) return;
  const Operand& result = operation.instruction->results[0];
  has_shared_results_ |= pending_.common(result) != 0;
  pending_.add(result);
  ++results_;
}

void Counters::wait(Warp& wave, Counts counts) {
  complete(wave, kVectorQueue, counts.vector);
  complete(wave, kLdsQueue, counts.lds);
  if (counts.lds == 0) complete(wave, kScalarQueue, 0);
}

void Counters::complete(Warp& wave, Queue queue, u32 left) {
  Ring& ring = queues_[queue];
  if (ring.end - ring.begin <= left) return;
  while (ring.end - ring.begin > left) {
    const Operation& done = ring[ring.begin++];
    stores_ -= done.stores;
    results_ -= done.has_result;
    if (done.has_result) pending_.remove(done.instruction->results[0]);
    if (done.ticket != 0) wave.observer->on_awaited(done.ticket, wave, kEveryLane);
  }
  has_shared_results_ &= results_ != 0;
  if (!has_shared_results_) return;
  for (const Ring& other : queues_) {
    for (u32 number = other.begin; number != other.end; ++number) {
      if (other[number].has_result) pending_.add(other[number].instruction->results[0]);
    }
  }
}

Counters::Conflict Counters::find_conflict(const Instruction& in) const {
  for (const Queue queue : {kVectorQueue, kLdsQueue, kScalarQueue}) {
    const Ring& ring = queues_[queue];
    for (u32 later = 0; later < ring.end - ring.begin; ++later) {
      const Operation& operation = ring[ring.end - 1 - later];
      if (!operation.has_result) continue;
      const Operand& loaded = operation.instruction->results[0];
      for (const Operand& source : in.sources) {
        if (source.overlaps(loaded)) return {operation.instruction, queue, later, source};
      }
      for (const Operand& result : in.results) {
        if (result.overlaps(loaded) && !follows_in_order(in, queue)) {
          return {operation.instruction, queue, later, result, true};
        }
      }
    }
  }
  return {};
}

}  // namespace warpsmith::sim::amdgpu
