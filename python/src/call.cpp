// The path of every operation's Python function. A call that was seen before never leaves this
// file; warpsmith/_call.py prepares the others. _native.pyi describes the classes' members.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_map>

#include "api/signature.hpp"
#include "bindings.hpp"
#include "key.hpp"
#include "plan.hpp"
#include "view.hpp"
#include "without_gil.hpp"

namespace nb = nanobind;

namespace warpsmith::python {
namespace {

// False for anything but None, a bool, an int, a float, a str, and tuples and lists of those.
bool add_plain(Key& key, nb::handle value) {
  PyObject* object = value.ptr();
  if (value.is_none() || PyBool_Check(object)) {
    key.add('o', object);
  } else if (PyLong_Check(object)) {
    int overflow = 0;
    key.add('i', PyLong_AsLongLongAndOverflow(object, &overflow));
    return overflow == 0;
  } else if (PyFloat_Check(object)) {
    key.add('f', PyFloat_AsDouble(object));
  } else if (std::string_view text; PyUnicode_Check(object) && nb::try_cast(value, text)) {
    key.add('s');
    key.add(text);
  } else if (PyTuple_Check(object)) {
    const auto items = nb::borrow<nb::tuple>(value);
    key.add('(', items.size());
    for (const nb::handle item : items) {
      if (!add_plain(key, item)) return false;
    }
  } else {
    return PyList_Check(object) && add_plain(key, nb::tuple(value));
  }
  return true;
}

class Reader {
 public:
  explicit Reader(nb::object view) : view_(std::move(view)) {}

  void take_tensors_directly(std::vector<nb::object> types, nb::handle exchange,
                             nb::object is_grad_enabled, nb::dict forward_ad) {
    exchange_ = Exchange::of(exchange);
    if (exchange_) tensor_types_ = std::move(types);
    is_grad_enabled_ = std::move(is_grad_enabled);
    forward_ad_ = std::move(forward_ad);
  }

  View read(nb::handle array) const {
    if (is_direct(array) && is_only_data(array)) {
      if (std::optional<View> view = exchange_->view(array)) return std::move(*view);
    }
    return nb::cast<View>(call_python(view_, nb::make_tuple(array)));
  }

  // Of an array that the framework has just made.
  void* address_of_new(nb::handle array) const {
    const std::optional<void*> address =
        is_direct(array) ? exchange_->address(array) : std::nullopt;
    return address ? *address : read(array).data;
  }

 private:
  bool is_direct(nb::handle array) const {
    return std::ranges::any_of(tensor_types_,
                               [&](nb::handle type) { return type.is(array.type()); });
  }

  // Whether none of the Python reader's refusals can apply.
  bool is_only_data(nb::handle tensor) const {
    const bool wants_gradient =
        tensor.attr(requires_grad_).is(Py_True) && is_grad_enabled_().is(Py_True);
    return !wants_gradient && tensor.attr(is_neg_)().is(Py_False) &&
           nb::cast<int>(forward_ad_[level_]) < 0;
  }

  static nb::object interned(const char* name) {
    return nb::steal(PyUnicode_InternFromString(name));
  }

  nb::object view_;
  std::vector<nb::object> tensor_types_;
  std::optional<Exchange> exchange_;
  nb::object is_grad_enabled_;
  nb::dict forward_ad_;
  nb::object requires_grad_ = interned("requires_grad");
  nb::object is_neg_ = interned("is_neg");
  nb::object level_ = interned("_current_level");
};

struct PreparedCall {
  PlanOnDevice plan;
  std::vector<std::optional<std::size_t>> operands;
  std::vector<std::size_t> written;
  std::vector<std::size_t> results;
  std::vector<nb::object> allocators;
  std::optional<nb::callable> workspace;
  std::optional<nb::callable> stream;
  nb::object claim;
  std::optional<nb::callable> wrap;
  std::optional<nb::callable> count;

  // The new arrays are added to both lists.
  nb::tuple run(const Reader& reader, std::vector<nb::object>& arrays,
                std::vector<View>& views) const {
    const std::size_t given = arrays.size();
    for (const std::size_t place : written) call_python(claim, nb::make_tuple(arrays[place]));
    for (const nb::object& allocate : allocators) {
      arrays.push_back(call_python(allocate));
      views.push_back({reader.address_of_new(arrays.back())});
    }
    Signature::Pointers pointers;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      pointers.at(i) = operands[i] ? views[*operands[i]].data : nullptr;
    }
    // The framework's allocator reuses this memory only in stream order, and knows of graphs.
    const nb::object scratch = workspace ? call_python(*workspace) : nb::object();
    void* const scratch_data = workspace ? reader.address_of_new(scratch) : nullptr;
    void* const queue =
        stream ? to_pointer(nb::cast<std::uintptr_t>(call_python(*stream))) : nullptr;
    {
      const WithoutGil released;
      plan.plan.run({pointers.data(), operands.size()}, scratch_data, plan.plan.workspace_bytes(),
                    queue);
      if (!stream) plan.context.synchronize();
    }
    if (count) call_python(*count);
    auto returned = nb::steal<nb::tuple>(PyTuple_New(std::ssize(results)));
    if (!returned.is_valid()) throw nb::python_error();
    for (Py_ssize_t i = 0; const std::size_t place : results) {
      nb::object array = arrays[place];
      if (wrap && place >= given) array = call_python(*wrap, nb::make_tuple(array));
      PyTuple_SetItem(returned.ptr(), i++, array.release().ptr());
    }
    return returned;
  }
};

// The GIL guards its tables.
class Caller {
 public:
  Caller(nb::object reader_of, nb::object plain, nb::object prepare, std::size_t capacity)
      : reader_of_(std::move(reader_of)),
        plain_(std::move(plain)),
        prepare_(std::move(prepare)),
        capacity_(capacity) {}

  nb::tuple call(nb::handle describe, nb::handle given_options, const nb::kwargs& named) {
    Key key;
    nb::object options = nb::borrow(given_options);
    bool has_key = add_plain(key, options);
    if (!has_key) {
      key = {};
      options = call_python(plain_, nb::make_tuple(options));
      has_key = add_plain(key, options);
    }
    const nb::handle first = (*named.begin()).second;
    const Reader& reader = reader_for(first);
    key.add(describe.ptr(), first.type().ptr());

    std::vector<nb::object> arrays;
    std::vector<View> views;
    arrays.reserve(named.size() + kUsualNewArrays);
    views.reserve(named.size() + kUsualNewArrays);
    for (const auto [name, array] : named) {
      const bool is_absent = array.is_none() && !arrays.empty();
      arrays.push_back(nb::borrow(array));
      const View& view = views.emplace_back(is_absent ? View{} : reader.read(array));
      key.add(name.ptr(), is_absent, view.desc.dtype, view.device.first, view.device.second);
      key.add(view.desc.shape);
      key.add(view.desc.strides);
    }

    nb::object prepared;
    if (const auto found = calls_.find(key.bytes()); has_key && found != calls_.end()) {
      prepared = found->second.prepared;
    } else {
      prepared = call_python(prepare_, nb::make_tuple(describe, options, named, views));
      // Plans have a cache of their own, so a call that was dropped is quick to prepare again.
      if (calls_.size() >= capacity_) std::exchange(calls_, {});
      if (has_key) calls_[key.bytes()] = {prepared, nb::make_tuple(describe, named.keys())};
    }
    return nb::cast<const PreparedCall&>(prepared).run(reader, arrays, views);
  }

 private:
  static constexpr std::size_t kUsualNewArrays = 4;

  struct Entry {
    nb::object prepared;
    nb::object keyed;  // What the key names by its address.
  };

  const Reader& reader_for(nb::handle array) {
    auto found = readers_.find(array.type().ptr());
    if (found == readers_.end()) {
      nb::object reader = call_python(reader_of_, nb::make_tuple(array));
      found = readers_.emplace(array.type().inc_ref().ptr(), std::move(reader)).first;
    }
    return nb::cast<const Reader&>(found->second);
  }

  nb::object reader_of_, plain_, prepare_;
  std::size_t capacity_;
  std::unordered_map<PyObject*, nb::object> readers_;  // By the array's type.
  std::unordered_map<std::string, Entry> calls_;
};

}  // namespace

void bind_call(nb::module_& module) {
  using Places = std::vector<std::size_t>;
  using Hook = std::optional<nb::callable>;
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<nb::object>())
      .def("take_tensors_directly", &Reader::take_tensors_directly);
  nb::class_<PreparedCall>(module, "PreparedCall")
      .def(nb::init<PlanOnDevice, std::vector<std::optional<std::size_t>>, Places, Places,
                    std::vector<nb::object>, Hook, Hook, nb::object, Hook, Hook>(),
           nb::arg("plan"), nb::arg("operands"), nb::arg("written"), nb::arg("results"),
           nb::arg("allocators"), nb::arg("workspace").none(), nb::arg("stream").none(),
           nb::arg("claim"), nb::arg("wrap").none(), nb::arg("count").none());
  nb::class_<Caller>(module, "Caller")
      .def(nb::init<nb::object, nb::object, nb::object, std::size_t>())
      .def("call", &Caller::call);
}

}  // namespace warpsmith::python
