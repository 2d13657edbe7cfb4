#include "sim/core/host_guard.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "core/error.hpp"

namespace warpsmith::sim {
namespace {

// Changing a page's protection takes time, which each small launch on a large buffer would pay. So
// a buffer that is used over and over is closed ever more rarely, but for its start.
constexpr u64 kMostGuardedBytes = u64{64} << 20;
constexpr u64 kAlwaysGuardedBytes = 64 << 10;
constexpr u64 kWholeClosings = 8;
constexpr std::size_t kMostLoans = 32;  // Of one buffer.

u64 page_bytes() { return getpagesize(); }
u64 page_of(u64 address) { return address - address % page_bytes(); }

// No other buffer shares a buffer's first and last pages, so they count as wholly its own.
std::pair<u64, u64> pages_within(const Buffer& buffer, u64 begin, u64 end) {
  const u64 last = buffer.address + std::min<u64>(buffer.bytes, kMostGuardedBytes);
  return {begin == buffer.address ? page_of(begin) : align_up(begin, page_bytes()),
          end >= last ? align_up(last, page_bytes()) : page_of(end)};
}

bool protect(const Buffer& buffer, u64 begin, u64 end, int protection) {
  const auto [first, last] = pages_within(buffer, begin, end);
  return first >= last || mprotect(reinterpret_cast<void*>(first), last - first, protection) == 0;
}

}  // namespace

void HostGuard::enable() {
  const std::lock_guard lock(mutex_);
  is_enabled_ = true;
}

void HostGuard::guard(const BufferPtr& device_buffer) {
  if (device_buffer->is_crowded) return;
  const std::lock_guard lock(mutex_);
  guarded_[device_buffer->address] = {device_buffer};
  open_.insert(device_buffer->address);
}

void HostGuard::lend(Loan loan) {
  const std::lock_guard lock(mutex_);
  const Buffer& buffer = *loan.buffer;
  const auto [first, last] = pages_within(buffer, loan.begin, loan.end);
  if (!is_enabled_ || buffer.is_crowded || first >= last) return;
  std::vector<Loan>& loans =
      guarded_.try_emplace(buffer.address, Guarded{loan.buffer}).first->second.loans;
  lent_.insert(buffer.address);
  open_locked(buffer.address);
  std::erase_if(loans, [&](const Loan& old) {
    return old.stream == loan.stream && old.begin >= loan.begin && old.end <= loan.end &&
           (loan.is_written || !old.is_written);
  });
  if (loans.size() < kMostLoans) loans.push_back(std::move(loan));
}

void HostGuard::end_loans(const Mark& mark) {
  const std::lock_guard lock(mutex_);
  const auto is_over = [&](const Loan& loan) {
    const auto found = mark.find(loan.stream);
    return found != mark.end() && found->second >= loan.piece;
  };
  for (const u64 address : std::exchange(lent_, {})) {
    std::vector<Loan>& loans = guarded_.at(address).loans;
    if (std::erase_if(loans, is_over) != 0) open_locked(address);
    if (!loans.empty()) lent_.insert(address);
  }
}

void HostGuard::forget(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  guarded_.erase(buffer.address);
  lent_.erase(buffer.address);
  open_.erase(buffer.address);
}

void HostGuard::open(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  open_locked(buffer.address);
}

void HostGuard::open_locked(u64 address) {
  const auto found = guarded_.find(address);
  if (found == guarded_.end() || open_.contains(address)) return;
  const Buffer& buffer = *found->second.buffer;
  if (!protect(buffer, address, address + buffer.bytes, PROT_READ | PROT_WRITE))
    throw std::bad_alloc();
  open_.insert(address);
}

// What cannot be closed merely goes unchecked.
void HostGuard::close() {
  const std::lock_guard lock(mutex_);
  for (const u64 address : std::exchange(open_, {})) {
    auto& [buffer, loans, closings] = guarded_.at(address);
    if (buffer->kind == MemoryKind::kDevice) {
      ++closings;
      const bool is_whole = closings <= kWholeClosings || std::has_single_bit(closings);
      protect(*buffer, address, address + (is_whole ? buffer->bytes : kAlwaysGuardedBytes),
              PROT_NONE);
    } else if (loans.empty()) {
      guarded_.erase(address);
    } else {
      for (const bool is_written : {false, true}) {
        for (const Loan& loan : loans) {
          if (loan.is_written != is_written) continue;
          protect(*buffer, loan.begin, loan.end, is_written ? PROT_NONE : PROT_READ);
        }
      }
    }
  }
}

std::optional<Report> HostGuard::admit(u64 address) {
  const std::lock_guard lock(mutex_);
  const auto after = guarded_.lower_bound(page_of(address) + page_bytes());
  if (after == guarded_.begin()) return std::nullopt;
  const auto& [buffer, loans, closings] = std::prev(after)->second;
  if (address >= align_up(buffer->address + buffer->bytes, page_bytes())) return std::nullopt;
  open_locked(buffer->address);
  Report report{.defect = Defect::kHostAccess, .buffer = buffer->note(address)};
  const Loan* culprit = nullptr;
  for (const Loan& loan : loans) {
    const auto [first, last] = pages_within(*buffer, loan.begin, loan.end);
    if (address >= first && address < last && (culprit == nullptr || loan.is_written)) {
      culprit = &loan;
    }
  }
  if (culprit != nullptr) {
    report.message = fmt::format(
        "the host {} {} while the GPU may still be {} it; it must first wait for the stream, an "
        "event or the device",
        culprit->is_written ? "touches" : "writes", buffer->label,
        culprit->is_written ? "writing" : "reading");
    report.sites.push_back(culprit->site);
  } else if (buffer->kind == MemoryKind::kDevice) {
    report.message = fmt::format(
        "the host touches {}, which is device memory; copy it to the host, or allocate managed "
        "memory",
        buffer->label);
  } else {
    report.message =
        fmt::format("the host touches {} before the work on it is done", buffer->label);
  }
  return report;
}

HostGuard& host_guard() {
  static HostGuard& instance = *new HostGuard;
  return instance;
}

}  // namespace warpsmith::sim
