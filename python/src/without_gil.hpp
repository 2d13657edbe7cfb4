// Work in the library while other Python threads run, made safe against fork() and the
// interpreter's exit.
#pragma once

#include <nanobind/nanobind.h>

#include "core/interrupt.hpp"

namespace warpsmith::python {

// For its scope, the thread holds no GIL, and both fork() and the process's exit wait for it: a
// child would inherit the library's locks, and an exit would unload the compiler in mid-use.
// Long work throws Interrupted at that exit, or when a signal's handler raises, as Ctrl-C's does.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  bool should_stop();

  PyThreadState* state_;
  Interruptible interruptible_;
};

using ReleasesGil = nanobind::call_guard<WithoutGil>;

// function(*arguments), for a tuple or null. Safe in a daemon thread while the interpreter ends.
nanobind::object call_python(nanobind::handle function, nanobind::handle arguments = {});

}  // namespace warpsmith::python
