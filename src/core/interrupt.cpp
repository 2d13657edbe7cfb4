#include "core/interrupt.hpp"

#include <utility>

namespace warpsmith {
namespace {

constexpr std::chrono::milliseconds kInterval{100};

thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void check_interrupt() {
  Interruptible* const scope = innermost;
  if (scope == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < scope->next_check_) return;
  // The first check only starts the clock, so that short work is never asked about.
  const bool is_first = std::exchange(scope->next_check_, now + kInterval) == decltype(now){};
  if (!is_first && scope->should_stop_()) throw Interrupted();
}

}  // namespace warpsmith
