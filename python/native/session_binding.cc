#include "session_binding.h"
#include "interruption.h"

#include <array>

#include "device_binding.h"
#include "from_python.h"
#include "table_binding.h"
#include "to_python.h"
#include "value_binding.h"

namespace sard::python {
namespace {

using namespace nb::literals;

nb::dict index_by_name(const std::vector<Port>& ports) {
  nb::dict indices;
  for (size_t i = ports.size(); i-- > 0;) indices[to_python(ports[i].name)] = i;
  return indices;
}

nb::object shape_list(const Port& port) {
  if (!port.shape) return nb::none();
  nb::list shape;
  for (const Dimension& dim : *port.shape) {
    if (dim.size >= 0) {
      shape.append(dim.size);
    } else {
      shape.append(dim.name.empty() ? nb::none() : to_python(dim.name));
    }
  }
  return shape;
}

nb::list port_list(const std::vector<Port>& ports) {
  nb::list list;
  for (const Port& port : ports) {
    list.append(nb::make_tuple(to_python(port.name), to_python(port.type_text), shape_list(port),
                               port.has_default));
  }
  return list;
}

Session load(nb::handle source, bool is_path, const Options& options) {
  Py_buffer view;
  if (PyObject_GetBuffer(source.ptr(), &view, PyBUF_SIMPLE) < 0) throw nb::python_error();
  const detail::Owned<Py_buffer, PyBuffer_Release> held(&view);
  const std::string_view bytes(static_cast<const char*>(view.buf), view.len);
  const Unlocked unlocked;
  return is_path ? Session(bytes, options) : Session(std::as_bytes(std::span(bytes)), options);
}

// The binding of one run. It owns the handles, and keeps the arrays that they borrow alive.
struct RunBinding {
  ~RunBinding() {
    for (const SardBoundInput& input : inputs)
      sard_value_release(const_cast<SardValue*>(input.value));
    for (const SardBoundOutput& output : outputs) {
      if (output.memory != nullptr) sard_value_release(const_cast<SardValue*>(output.memory));
      sard_value_release(output.result);
    }
  }

  std::array<std::byte, 2048> stack;  // Enough for most models' lists.
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  Lenders lenders{&memory};
  std::pmr::vector<SardBoundInput> inputs{&memory};
  std::pmr::vector<SardBoundOutput> outputs{&memory};
};

nb::object as_dict(nb::handle mapping, const char* complaint) {
  if (PyDict_Check(mapping.ptr())) return nb::borrow(mapping);
  if (!nb::hasattr(mapping, "keys")) throw nb::type_error(complaint);
  return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(mapping);
}

// Whether a run that writes to the object's value writes to the object, and is allowed to.
bool is_writable(nb::handle object) {
  return PyArray_Check(object.ptr()) ? PyArray_ISCARRAY(as_array(object))
                                     : nb::isinstance<HeldValue>(object);
}

const SardRunOptions* limits_of(nb::handle run_options) {
  if (run_options.is_none()) return default_run_options().handle();
  RunOptions* options = nullptr;
  if (!nb::try_cast(run_options, options)) {
    throw nb::type_error("run_options must be a RunOptions, or None");
  }
  return options->handle();
}

nb::object held_value(ValueRef value) { return nb::cast(HeldValue{Value::share(value)}); }

class NativeSession {
 public:
  NativeSession(nb::handle source, bool is_path, const Options& options)
      : session_(load(source, is_path, options)),
        input_indices_(index_by_name(session_.inputs())),
        output_indices_(index_by_name(session_.outputs())) {}

  const Session& session() const { return session_; }

  // Flattened, since function calls are much of a tiny model's time.
  template <nb::object (*kWrapResult)(ValueRef)>
  [[gnu::flatten]] nb::object run(nb::handle output_names, nb::handle feeds,
                                  nb::handle run_options) const {
    RunBinding binding;
    bind_names(output_names, binding);
    bind_feeds(feeds, binding);
    return execute<kWrapResult>(binding, run_options);
  }

  // `places` maps each name to None, to memory, or to True for the session's GPU. The result is
  // None for an output that has memory.
  template <nb::object (*kWrapResult)(ValueRef)>
  nb::object run_bound(nb::handle places, nb::handle feeds, nb::handle run_options,
                       nb::handle overwritable) const {
    RunBinding binding;
    bind_places(places, binding);
    bind_feeds(feeds, binding);
    allow_overwriting(overwritable, feeds, binding);
    return execute<kWrapResult>(binding, run_options);
  }

 private:
  // A name that the dict lacks is left to the engine, whose error lists the names that exist.
  size_t find(nb::handle name, const nb::dict& indices,
              size_t (Session::*search)(const std::string&) const) const {
    if (!PyUnicode_Check(name.ptr())) throw nb::type_error("input and output names must be str");
    PyObject* index = PyDict_GetItem(indices.ptr(), name.ptr());
    return index != nullptr ? PyLong_AsSize_t(index) : (session_.*search)(text_from_python(name));
  }

  void bind_names(nb::handle names, RunBinding& binding) const {
    if (PyUnicode_Check(names.ptr())) {
      throw nb::type_error("output_names must be a list of names, or None for all");
    }
    if (!names.is_none()) {
      for (const nb::handle name : names)
        binding.outputs.push_back({find(name, output_indices_, &Session::output_index)});
    }
    if (!binding.outputs.empty()) return;
    binding.outputs.resize(session_.outputs().size());
    for (size_t index = 0; index < binding.outputs.size(); ++index)
      binding.outputs[index].index = index;
  }

  void bind_places(nb::handle places, RunBinding& binding) const {
    for (const auto [name, place] :
         nb::borrow<nb::dict>(as_dict(places, "outputs must map names to arrays or None"))) {
      SardBoundOutput& output = binding.outputs.emplace_back(
          SardBoundOutput{find(name, output_indices_, &Session::output_index)});
      if (place.ptr() == Py_True) {
        output.flags = SARD_OUTPUT_ON_DEVICE;
      } else if (is_writable(place)) {
        output.memory = tensor_or_value(place, binding.lenders).release();
      } else if (!place.is_none()) {
        throw Error(SARD_INVALID_ARGUMENT,
                    "output '" + text_from_python(name) +
                        "' must be bound to None, an OrtValue, or an array that is writable, "
                        "C-contiguous and in native byte order");
      }
    }
  }

  void bind_feeds(nb::handle feeds, RunBinding& binding) const {
    const nb::object dict = as_dict(feeds, "input_feed must map names to values");
    binding.inputs.reserve(session_.inputs().size());
    PyObject* name = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dict.ptr(), &position, &name, &object) != 0;) {
      const size_t index = find(name, input_indices_, &Session::input_index);
      SardBoundInput& input = binding.inputs.emplace_back(SardBoundInput{index});
      input.value =
          convert(nb::borrow(object), session_.inputs()[index], binding.lenders).release();
    }
  }

  void allow_overwriting(nb::handle names, nb::handle feeds, RunBinding& binding) const {
    if (PyUnicode_Check(names.ptr())) throw nb::type_error("overwritable must be a list of names");
    for (const nb::handle name : names) {
      const size_t index = find(name, input_indices_, &Session::input_index);
      const auto input = std::ranges::find(binding.inputs, index, &SardBoundInput::index);
      if (input != binding.inputs.end() && is_writable(nb::object(feeds[name])))
        input->flags = SARD_INPUT_OVERWRITABLE;
    }
  }

  template <nb::object (*kWrapResult)(ValueRef)>
  nb::object execute(RunBinding& binding, nb::handle run_options) const {
    const SardRunOptions* limits = limits_of(run_options);
    {
      const Unlocked unlocked;
      check(sard_session_run_bound(session_.handle(), limits, binding.inputs.data(),
                                   binding.inputs.size(), binding.outputs.data(),
                                   binding.outputs.size()));
    }
    nb::object results = checked(PyList_New(std::ssize(binding.outputs)));
    for (Py_ssize_t i = 0; i < std::ssize(binding.outputs); ++i) {
      const SardValue* result = binding.outputs[i].result;
      fill_slot(results, i, result != nullptr ? kWrapResult(ValueRef(result)) : nb::none());
    }
    return results;
  }

  static Value tensor_or_value(nb::handle object, Lenders& lenders) {
    if (PyArray_Check(object.ptr())) return tensor_from_python(object, SARD_UNDEFINED, lenders);
    lenders.push_back(nb::borrow(object));
    return Value::share(nb::cast<const HeldValue&>(object).value);
  }

  static Value convert(nb::handle object, const Port& port, Lenders& lenders) {
    try {
      return from_python(object, port, lenders);
    } catch (const Error& error) {
      throw Error(error.status(), "input '" + port.name + "': " + error.what());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
      throw Error(SARD_INVALID_ARGUMENT,
                  "input '" + port.name + "': " + text_from_python(error.value()));
    }
  }

  Session session_;
  nb::dict input_indices_;
  nb::dict output_indices_;
};

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<NativeSession>(module, "Session")
      .def(nb::init<nb::handle, bool, const Options&>())
      .def("run", &NativeSession::run<to_python>, "output_names"_a.none(), "input_feed"_a,
           "run_options"_a = nb::none(),
           "Returns the named outputs, or all of them for None. Safe from many threads at once.")
      .def("_run_to_values", &NativeSession::run<held_value>, "output_names"_a.none(),
           "input_feed"_a, "run_options"_a.none())
      .def("_run_bound", &NativeSession::run_bound<to_python>, "places"_a, "input_feed"_a,
           "run_options"_a.none(), "overwritable"_a)
      .def("_run_bound_to_values", &NativeSession::run_bound<held_value>, "places"_a,
           "input_feed"_a, "run_options"_a.none(), "overwritable"_a)
      .def("_device", [](const NativeSession& self) { return to_python(self.session().device()); })
      .def("_placement", [](const NativeSession& self) { return placement_list(self.session()); })
      .def("_counters",
           [](const NativeSession& self) { return counter_dict(self.session().counters()); })
      .def("_take_profile",
           [](const NativeSession& self) { return to_python(self.session().take_profile()); })
      .def("_plan_table",
           [](const NativeSession& self, nb::handle header, nb::handle listed, nb::handle spare) {
             return plan_table(self.session(), header, listed, spare);
           })
      .def("_run_table",
           [](const NativeSession& self, const nb::dict& feeds, nb::handle wanted, int64_t rows) {
             return run_table(self.session(), feeds, wanted, rows);
           })
      .def("_inputs", [](const NativeSession& self) { return port_list(self.session().inputs()); })
      .def("_outputs",
           [](const NativeSession& self) { return port_list(self.session().outputs()); })
      .def("_data_files",
           [](const NativeSession& self) {
             return to_python(self.session().table(SARD_TABLE_DATA_FILES));
           })
      .def("_header",
           [](const NativeSession& self) {
             return to_python(self.session().table(SARD_TABLE_HEADER));
           })
      .def("_properties", [](const NativeSession& self) {
        return to_python(self.session().table(SARD_TABLE_PROPERTIES));
      });
}

}  // namespace sard::python
