// The kernels that warpsmith.torch gives PyTorch's dispatcher through the stable C ABI. A signature
// whose answer is settled is served here. Any other goes to Python, by way of a private operator
// with the same parameters, since the ABI has no other way to turn a handle into an object.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <random>
#include <unordered_map>

#include "bindings.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "errors.hpp"
#include "torch/originals.hpp"
#include "torch/replay.hpp"
#include "without_gil.hpp"

// The ABI has no way to raise a Python exception either. PyTorch's bindings catch a class of this
// name and layout, and raise its type; a version with no such class raises RuntimeError.
namespace torch {
struct PyTorchError : std::exception {
  virtual PyObject* python_type() = 0;
  const char* what() const noexcept override { return message.c_str(); }
  std::string message;
};
}  // namespace torch

namespace nb = nanobind;

namespace warpsmith::python::aten {
namespace {

struct Raised final : torch::PyTorchError {
  // Needs the GIL. The type is kept for ever, as nearly all are anyway.
  explicit Raised(const nb::python_error& error) : type(error.type().inc_ref().ptr()) {
    message = nb::str(error.value()).c_str();
  }
  PyObject* python_type() override { return type; }
  PyObject* type;
};

// With no replay, the signature is PyTorch's.
struct Answer {
  std::optional<Replay> replay;
  std::vector<Tally> tallies;
  bool is_stopgap = false;  // Python is asked at each call whether it may still serve.
  Stopwatch age;

  void count() const {
    for (const Tally& tally : tallies) tally.calls->fetch_add(1, std::memory_order_relaxed);
  }
};

// What a call that goes to Python takes along and gets back, beside its arguments and results.
struct Detour {
  bool is_declined = false;  // Settled, but only Python can reach PyTorch's kernel.
  std::shared_ptr<const Answer> answer;
  nb::handle afterwards;  // Owned, but only a thread with the GIL may release it.
  std::optional<Raised> raised;
};
thread_local Detour* current_detour = nullptr;

// PyTorch refuses to hand a named tensor to a Python kernel, in the versions that have names.
Status call_without_names(const std::string& name, Boxed* stack) {
  const bool hides =
      abi().uses_names != nullptr && abi().use_names != nullptr && abi().uses_names();
  if (hides) abi().use_names(false);
  const Status status = abi().call_dispatcher(name.c_str(), "", stack, kAbiVersion);
  if (hides) abi().use_names(true);
  return status;
}

// Guards every kernel's answers, and is held across fork().
std::mutex answers_mutex;
// More than PyTorch keeps of cuDNN's plans, which is 10,000.
constexpr std::size_t kMostAnswers = 16384;

// One operator on one back end. _native.pyi describes the constructor.
class Kernel {
 public:
  Kernel(std::string name, const std::string& backend, std::string detour,
         std::vector<Parameter> parameters, std::size_t results, std::vector<nb::object> switches,
         nb::object pass_over, nb::object keeps_stopgap, nb::object decide,
         nb::object python_original)
      : name_(std::move(name)),
        detour_(std::move(detour)),
        parameters_(std::move(parameters)),
        results_(results),
        switches_(std::move(switches)),
        pass_over_(std::move(pass_over)),
        keeps_stopgap_(std::move(keeps_stopgap)),
        decide_(std::move(decide)),
        python_original_(std::move(python_original)),
        original_(find_original(name_, backend)) {}

  const std::string& name() const { return name_; }

  void forget() {
    const std::lock_guard lock(answers_mutex);
    answers_.clear();
  }

  void call(Boxed* stack) {
    Arguments arguments(parameters_, stack);
    Detour detour;
    try {
      if (arguments.are_plain()) {
        add_switches(arguments.key());
        if (serve(arguments, detour)) return;
      }
    } catch (...) {
      arguments.replace_with({});
      throw;
    }
    Detour* const outer = std::exchange(current_detour, &detour);
    const Status status = call_without_names(detour_, stack);
    current_detour = outer;
    if (status != 0) throw unavailable("PyTorch could not call {}", detour_);
    if (detour.afterwards) finish(detour);
    if (detour.raised) {
      for (const Boxed result : std::span(stack, results_)) {
        abi().delete_tensor(std::bit_cast<TensorHandle>(result));
      }
      throw *detour.raised;  // NOLINT(misc-throw-by-value-catch-by-reference)
    }
    if (arguments.are_plain() && !detour.is_declined) {
      keep(arguments.key().bytes(), std::move(detour.answer));
    }
  }

  // The private operator's kernel. An exception would be logged and lost on the way back.
  nb::object call_in_python(const nb::args& arguments, const nb::kwargs& keywords) const {
    Detour* const detour = current_detour;
    if (detour == nullptr) throw bad_input("{} is private to Warpsmith", detour_);
    try {
      if (detour->is_declined) return python_original_(*arguments, **keywords);
      const nb::object decided = call_python(decide_, nb::make_tuple(arguments, keywords));
      if (!decided[1].is_none()) {
        detour->answer = std::make_shared<const Answer>(nb::cast<const Answer&>(decided[1]));
      }
      if (!decided[2].is_none()) detour->afterwards = nb::object(decided[2]).release();
      return decided[0];
    } catch (const nb::python_error& error) {
      detour->raised.emplace(error);
      nb::list nothing;
      for (std::size_t i = 0; i < results_; ++i) nothing.append(nb::none());
      return results_ == 1 ? nb::none() : nb::object(nb::tuple(nothing));
    }
  }

 private:
  static constexpr std::size_t kMostResults = 8;

  static void finish(Detour& detour) {
    const nb::gil_scoped_acquire held;
    try {
      call_python(nb::steal(detour.afterwards));
    } catch (const nb::python_error& error) {
      detour.raised.emplace(error);
    }
  }

  // With no answer, the signature's next call goes to Python too.
  void keep(const std::string& key, std::shared_ptr<const Answer> answer) {
    const std::lock_guard lock(answers_mutex);
    answers_.erase(key);
    if (!answer) return;
    // One at a time, since freeing all their plans would stop the program.
    while (answers_.size() >= kMostAnswers) {
      const std::size_t bucket = random_() % answers_.bucket_count();
      if (answers_.bucket_size(bucket) > 0) {
        answers_.erase(answers_.find(answers_.begin(bucket)->first));
      }
    }
    answers_.emplace(key, std::move(answer));
  }

  void add_switches(Key& key) const {
    if (switches_.empty()) return;
    const nb::gil_scoped_acquire held;
    for (const nb::object& read : switches_) key.add(nb::hash(read()));
  }

  // Null if Python must look at the call.
  std::shared_ptr<const Answer> answer_to(Arguments& arguments) const {
    std::shared_ptr<const Answer> known;
    {
      const std::lock_guard lock(answers_mutex);
      const auto found = answers_.find(arguments.key().bytes());
      if (found != answers_.end()) known = found->second;
    }
    if (known && !known->is_stopgap) return known;
    const nb::gil_scoped_acquire held;
    try {
      if (known) {
        const nb::object serves = call_python(keeps_stopgap_, nb::make_tuple(known->age.seconds()));
        return nb::cast<bool>(serves) ? known : nullptr;
      }
      const nb::object answer = call_python(pass_over_);
      return answer.is_none() ? nullptr : std::make_shared<Answer>(nb::cast<const Answer&>(answer));
    } catch (const nb::python_error& error) {
      throw Raised(error);
    }
  }

  bool serve(Arguments& arguments, Detour& detour) const {
    const std::shared_ptr<const Answer> answer = answer_to(arguments);
    if (!answer) return false;
    if (!answer->replay && !original_) {
      answer->count();
      detour.is_declined = true;
      return false;
    }
    std::array<OwnedTensor, kMostResults> storage;
    const std::span results(storage.data(), results_);
    if (!(answer->replay ? try_replay(*answer->replay, arguments, results)
                         : original_(arguments, results))) {
      return false;
    }
    answer->count();
    arguments.replace_with(results);
    return true;
  }

  static bool try_replay(const Replay& replay, const Arguments& arguments,
                         std::span<OwnedTensor> results) {
    try {
      return replay.run(arguments, results);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadInput) return false;  // Arguments that overlap.
      const nb::gil_scoped_acquire held;
      set_python_error(error);
      throw Raised(nb::python_error());
    } catch (const Interrupted&) {
      const nb::gil_scoped_acquire held;
      throw Raised(nb::python_error());
    }
  }

  std::string name_, detour_;
  std::vector<Parameter> parameters_;
  std::size_t results_;
  std::vector<nb::object> switches_;
  nb::object pass_over_, keeps_stopgap_, decide_, python_original_;
  Original original_;
  std::unordered_map<std::string, std::shared_ptr<const Answer>> answers_;
  std::minstd_rand random_{std::random_device()()};
};

// The ABI passes a kernel no context, so each needs a function of its own.
constexpr std::size_t kMostKernels = 96;
std::array<Kernel*, kMostKernels> kernels;

template <std::size_t... kIndex>
constexpr std::array<BoxedKernel, kMostKernels> entry_points(std::index_sequence<kIndex...>) {
  return {[](Boxed* stack, std::uint64_t, std::uint64_t) { kernels[kIndex]->call(stack); }...};
}

// Registrations, which last until close().
class Library {
 public:
  explicit Library(const std::string& key) {
    if (abi().library_init_impl("aten", key.c_str(), "warpsmith", 0, &library_) != 0) {
      throw unavailable("PyTorch has no dispatch key {}", key);
    }
  }

  void add(nb::handle object) {
    static constexpr auto kEntryPoints = entry_points(std::make_index_sequence<kMostKernels>());
    auto* const kernel = nb::cast<Kernel*>(object);
    const std::size_t index =
        std::ranges::find_if(kernels, [&](Kernel* k) { return k == kernel || k == nullptr; }) -
        kernels.begin();
    // Another thread may still be in it after close(), so it is never destroyed.
    if (std::exchange(kernels.at(index), kernel) == nullptr) object.inc_ref();
    if (abi().library_impl(library_, kernel->name().c_str(), kEntryPoints[index], kAbiVersion) !=
        0) {
      throw unavailable("PyTorch refused a kernel for {}", kernel->name());
    }
  }

  void close() { abi().delete_library(std::exchange(library_, nullptr)); }

 private:
  OpaqueLibrary* library_ = nullptr;
};

void bind(nb::module_& module) {
  using Slot = Replay::Slot;
  const auto unlock = [] { answers_mutex.unlock(); };
  pthread_atfork([] { answers_mutex.lock(); }, unlock, unlock);
  module.attr("MOST_PARAMETERS") = Arguments::kMost;
  module.attr("MOST_ANSWERS") = kMostAnswers;
  module.def("load_torch_abi", &Abi::load);
  nb::class_<Tally>(module, "Tally")
      .def(nb::init())
      .def("add", [](const Tally& self) { ++*self.calls; })
      .def("read", [](const Tally& self, bool reset) {
        return reset ? self.calls->exchange(0) : self.calls->load();
      });
  nb::class_<Replay>(module, "Replay")
      .def(nb::init<std::optional<int>, std::vector<TensorDesc>, std::vector<Replay::Launch>,
                    std::vector<std::size_t>, std::vector<Slot>>(),
           nb::arg("gpu").none(), nb::arg("news"), nb::arg("launches"), nb::arg("written"),
           nb::arg("results"));
  nb::class_<Answer>(module, "Answer")
      .def(nb::init<std::optional<Replay>, std::vector<Tally>, bool>(), nb::arg("replay").none(),
           nb::arg("tallies"), nb::arg("is_stopgap") = false);
  nb::enum_<Parameter::Kind>(module, "ParameterKind")
      .value("tensor", Parameter::Kind::kTensor)
      .value("number", Parameter::Kind::kNumber)
      .value("bool", Parameter::Kind::kBool);
  nb::class_<Parameter>(module, "Parameter").def(nb::init<Parameter::Kind, bool, bool>());
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<std::string, std::string, std::string, std::vector<Parameter>, std::size_t,
                    std::vector<nb::object>, nb::object, nb::object, nb::object, nb::object>())
      .def("__call__", &Kernel::call_in_python)
      .def("forget", &Kernel::forget);
  nb::class_<Library>(module, "Library")
      .def(nb::init<std::string>())
      .def("add", &Library::add)
      .def("close", &Library::close);
}

}  // namespace
}  // namespace warpsmith::python::aten

void warpsmith::python::bind_torch(nb::module_& module) { aten::bind(module); }
