// How a host program stops long work in the library, as Python must on Ctrl-C.
#pragma once

#include <chrono>
#include <exception>
#include <functional>

namespace warpsmith {

// Not an Error, so that nothing takes it for one solution's failure and goes on to the next.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// For its scope, this thread's long loops ask `should_stop` a few times a second.
class Interruptible {
 public:
  explicit Interruptible(std::function<bool()> should_stop);
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  friend void check_interrupt();

  std::function<bool()> should_stop_;
  std::chrono::steady_clock::time_point next_check_;
  Interruptible* outer_;
};

// Throws Interrupted if this thread should stop. Cheap enough for any loop that takes microseconds.
void check_interrupt();

}  // namespace warpsmith
