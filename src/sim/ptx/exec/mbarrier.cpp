#include "sim/ptx/exec/mbarrier.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "sim/core/bad_access.hpp"
#include "sim/ptx/exec/access.hpp"

namespace warpsmith::sim::ptx {

Mbarrier::Mbarrier(Warp& warp, const Instruction& instruction, int lane, u32 address)
    : warp_(&warp), code_(warp.frame->code), instruction_(&instruction), lane_(lane) {
  const Range range =
      require_range(warp, instruction, lane, Space::kCluster, address, sizeof(MbarrierState),
                    sizeof(MbarrierState), AccessKind::kAtomic);
  block_ = range.target.block;
  state_ = reinterpret_cast<MbarrierState*>(range.host);
  if (state_->validity != MbarrierState::kValid)
    fail("is not initialised, or has been overwritten");
}

void Mbarrier::fail(const std::string& message) const {
  warp_->grid().report(
      {.defect = Defect::kIllegalInstruction,
       .message = fmt::format("the mbarrier at {} in block {} of the cluster {}",
                              describe_place(block_->cluster, reinterpret_cast<u64>(state_)),
                              block_->rank, message),
       .sites = {site_of(*warp_, {code_, instruction_->statement}, lane_)}});
  throw KernelStopped();
}

void Mbarrier::arrive(u32 count) const {
  if (state_->pending == 0) drain();
  if (count > state_->pending) {
    fail(fmt::format("gets {} arrivals, but its phase lacks only {} and {} bytes", count,
                     u64{state_->pending}, s64{state_->bytes}));
  }
  state_->pending -= count;
  end_phase_if_complete();
}

void Mbarrier::expect_bytes(s64 bytes) const {
  const s64 total = state_->bytes + bytes;
  if (std::abs(total) > MbarrierState::kMaxCount)
    fail(fmt::format("would expect {} bytes, which is out of range", total));
  state_->bytes = total;
  end_phase_if_complete();
}

void Mbarrier::end_phase_if_complete() const {
  if (state_->pending != 0 || state_->bytes != 0) return;
  state_->phase ^= 1;
  state_->pending = state_->expected;
  if (warp_->observer != nullptr) warp_->observer->on_phase_end(block_->cluster, state_);
}

void Mbarrier::add_transfer(std::function<void()> complete) const {
  block_->transfers.push_back({state_, std::move(complete), warp_, code_, instruction_, lane_});
  ++warp_->worker->effects;
  if (warp_->tracer != nullptr) warp_->tracer->on_signal(*instruction_, state_);
}

void Mbarrier::note_signal(Ticket ticket) const {
  if (warp_->observer != nullptr) warp_->observer->on_signalled(block_->cluster, ticket, state_);
}

void Mbarrier::drain() const {
  std::vector<PendingTransfer>& transfers = block_->transfers;
  for (const u64 phase = state_->phase; state_->phase == phase;) {
    const auto oldest = std::ranges::find(transfers, state_, &PendingTransfer::barrier);
    if (oldest == transfers.end()) return;
    const std::function<void()> complete = std::move(oldest->complete);
    transfers.erase(oldest);
    complete();
  }
}

}  // namespace warpsmith::sim::ptx
