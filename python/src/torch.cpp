// What warpsmith.torch does on every call, which in Python would cost more than the launch. It asks
// tensors only through their Python attributes, so nothing here depends on PyTorch's build.
#include <nanobind/stl/vector.h>

#include <string>

#include "bindings.hpp"
#include "plan.hpp"
#include "without_gil.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

struct Names {
  PyObject* shape = PyUnicode_InternFromString("shape");
  PyObject* stride = PyUnicode_InternFromString("stride");
  PyObject* dtype = PyUnicode_InternFromString("dtype");
  PyObject* get_device = PyUnicode_InternFromString("get_device");
  PyObject* data_ptr = PyUnicode_InternFromString("data_ptr");
};

const Names& names() {
  static const Names kNames;
  return kNames;
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_method(nb::handle object, PyObject* name) {
  return checked(PyObject_CallMethodNoArgs(object.ptr(), name));
}

template <class Number>
void append(std::string& key, char tag, Number number) {
  key += tag;
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_value(std::string& key, nb::handle value) {
  PyObject* object = value.ptr();
  if (std::int64_t whole = 0; PyBool_Check(object)) {
    key += object == Py_True ? 'T' : 'F';
  } else if (PyLong_Check(object) && nb::try_cast(value, whole)) {
    append(key, 'i', whole);
  } else if (PyFloat_Check(object)) {
    append(key, 'f', PyFloat_AS_DOUBLE(object));
  } else if (PyTuple_Check(object) || PyList_Check(object)) {
    key += '(';
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      append_value(key, PySequence_Fast_GET_ITEM(object, i));
    }
    key += ')';
  } else {
    key += 'r';
    key += nb::repr(value).c_str();
    key += '\0';
  }
}

// Equal only for calls with equal settings, and tensors of equal types, devices and layouts.
nb::bytes signature(nb::handle settings, const nb::tuple& tensors) {
  constexpr std::size_t kUsualBytes = 512;
  std::string key;
  key.reserve(kUsualBytes);
  append_value(key, settings);
  for (const nb::handle tensor : tensors) {
    if (tensor.is_none()) {
      key += 'N';
      continue;
    }
    // PyTorch has one object for each type.
    append(key, 't', reinterpret_cast<std::uintptr_t>(nb::getattr(tensor, names().dtype).ptr()));
    append_value(key, call_method(tensor, names().get_device));
    append_value(key, nb::getattr(tensor, names().shape));
    append_value(key, call_method(tensor, names().stride));
  }
  return nb::bytes(key.data(), key.size());
}

void* address_of(nb::handle tensor) {
  if (tensor.is_none()) return nullptr;
  return to_pointer(nb::cast<std::uintptr_t>(call_method(tensor, names().data_ptr)));
}

// _native.pyi describes the members.
struct Launcher {
  PlanOnDevice plan;
  std::vector<std::size_t> operands;
  nb::object allocate;
  std::vector<nb::tuple> results;
  nb::object workspace;
  nb::object stream;

  nb::object make(nb::handle arguments) const {
    return checked(PyObject_CallObject(allocate.ptr(), arguments.ptr()));
  }

  nb::list run(const nb::args& inputs) const {
    nb::list made;
    for (const nb::tuple& arguments : results) made.append(make(arguments));
    std::vector<void*> pointers(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const std::size_t at = operands[i];
      pointers[i] = at < inputs.size() ? address_of(inputs[at])
                                       : address_of(nb::object(made[at - inputs.size()]));
    }
    // PyTorch's allocator reuses this memory only in stream order, and knows of graphs.
    const nb::object scratch = workspace.is_none() ? nb::none() : make(workspace);
    void* const scratch_data = address_of(scratch);
    const bool waits = stream.is_none();
    void* const queue = waits ? nullptr : to_pointer(nb::cast<std::uintptr_t>(stream()));
    {
      const WithoutGil released;
      plan.plan.run(pointers, scratch_data, plan.plan.workspace_bytes(), queue);
      if (waits) plan.context.synchronize();
    }
    return made;
  }
};

}  // namespace

void bind_torch(nb::module_& module) {
  module.def("signature", signature, nb::arg().none(), nb::arg());
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<PlanOnDevice, std::vector<std::size_t>, nb::object, std::vector<nb::tuple>,
                    nb::object, nb::object>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("run", &Launcher::run);
}

}  // namespace warpsmith::python
