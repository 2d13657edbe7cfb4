#include "without_gil.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "bindings.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

// Counts the threads that are in the library, and can keep others out.
class Gate {
 public:
  void enter() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closers_ == 0; });
    ++inside_;
  }
  void leave() {
    const std::lock_guard lock(mutex_);
    if (--inside_ == 0 && closers_ > 0) changed_.notify_all();
  }
  // Returns once nobody is inside.
  void close() {
    std::unique_lock lock(mutex_);
    ++closers_;
    changed_.wait(lock, [&] { return inside_ == 0; });
  }
  void open() {
    const std::lock_guard lock(mutex_);
    --closers_;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int inside_ = 0;
  int closers_ = 0;
};

// Never destroyed, since daemon threads wait at it while the process ends.
Gate*& gate() {
  static auto* current = new Gate;
  return current;
}

std::atomic<bool> is_exiting = false;

// An ending interpreter stops a daemon thread that asks for the GIL by unwinding its stack, which
// our frames would not survive. The thread sleeps until the process ends instead.
template <class TakesGil>
auto or_sleep(const TakesGil& takes_gil) {
  try {
    return takes_gil();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

WithoutGil::WithoutGil()
    : state_(PyEval_SaveThread()), interruptible_([this] { return should_stop(); }) {
  gate()->enter();
}

bool WithoutGil::should_stop() {
  if (is_exiting) return true;
  if (gettid() != getpid()) return false;  // Only the main thread handles signals.
  PyEval_RestoreThread(state_);
  const bool has_raised = PyErr_CheckSignals() != 0;
  state_ = PyEval_SaveThread();
  return has_raised;
}

WithoutGil::~WithoutGil() {
  gate()->leave();
  or_sleep([&] { PyEval_RestoreThread(state_); });
}

nb::object call_python(nb::handle function, nb::handle arguments) {
  PyObject* result = or_sleep([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void guard_fork_and_exit() {
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") =
          nb::cpp_function([] { gate()->close(); }, nb::call_guard<nb::gil_scoped_release>()),
      nb::arg("after_in_parent") = nb::cpp_function([] { gate()->open(); }),
      // The old one counts waiters that the child does not have.
      nb::arg("after_in_child") = nb::cpp_function([] { gate() = new Gate; }));
  Py_AtExit([] {
    is_exiting = true;
    gate()->close();
  });
}

}  // namespace warpsmith::python
