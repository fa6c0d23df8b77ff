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

// Owns the handles of one run.
struct Handles : std::pmr::vector<SardValue*> {
  using vector::vector;
  ~Handles() { std::ranges::for_each(*this, sard_value_release); }
};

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

  nb::object run(nb::handle output_names, nb::handle feeds, nb::handle run_options) const {
    return run_as<to_python>(output_names, feeds, run_options, nb::none());
  }

  // `device_names` lists the outputs that stay on the GPU.
  template <nb::object (*kWrapResult)(ValueRef)>
  nb::object run_as(nb::handle output_names, nb::handle feeds, nb::handle run_options,
                    nb::handle device_names) const {
    const SardRunOptions* limits = limits_of(run_options);
    std::array<std::byte, 1024> stack;  // Enough for most models' lists.
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    Lenders lenders(&memory);
    Handles inputs(session_.inputs().size(), &memory);
    Handles outputs(session_.outputs().size(), &memory);
    std::pmr::vector<size_t> wanted(&memory);
    std::pmr::vector<size_t> staying(&memory);
    find_outputs(output_names, wanted);
    find_outputs(device_names, staying);
    convert_feeds(feeds, inputs, lenders);

    {
      const Unlocked unlocked;
      check(sard_session_run_to_device(session_.handle(), limits, inputs.data(), inputs.size(),
                                       outputs.data(), outputs.size(), staying.data(),
                                       staying.size()));
    }

    const auto count = static_cast<Py_ssize_t>(wanted.empty() ? outputs.size() : wanted.size());
    nb::object results = checked(PyList_New(count));
    for (Py_ssize_t i = 0; i < count; ++i) {
      const ValueRef output(outputs[wanted.empty() ? i : wanted[i]]);
      fill_slot(results, i, kWrapResult(output));
    }
    return results;
  }

 private:
  // A name that the dict lacks is left to the engine, whose error lists the names that exist.
  size_t find(nb::handle name, const nb::dict& indices,
              size_t (Session::*search)(const std::string&) const) const {
    if (!PyUnicode_Check(name.ptr())) throw nb::type_error("input and output names must be str");
    PyObject* index = PyDict_GetItem(indices.ptr(), name.ptr());
    return index != nullptr ? PyLong_AsSize_t(index) : (session_.*search)(text_from_python(name));
  }

  void find_outputs(nb::handle names, std::pmr::vector<size_t>& wanted) const {
    if (names.is_none()) return;
    if (PyUnicode_Check(names.ptr())) {
      throw nb::type_error("output_names must be a list of names, or None for all");
    }
    for (const nb::handle name : names) {
      wanted.push_back(find(name, output_indices_, &Session::output_index));
    }
  }

  void convert_feeds(nb::handle feeds, Handles& inputs, Lenders& lenders) const {
    nb::object dict = nb::borrow(feeds);
    if (!PyDict_Check(feeds.ptr())) {
      if (!nb::hasattr(feeds, "keys")) throw nb::type_error("input_feed must map names to values");
      dict = nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(feeds);
    }
    PyObject* name = nullptr;
    PyObject* object = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dict.ptr(), &position, &name, &object) != 0;) {
      const size_t index = find(name, input_indices_, &Session::input_index);
      Value value = convert(nb::borrow(object), session_.inputs()[index], lenders);
      sard_value_release(std::exchange(inputs[index], value.release()));
    }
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
      .def("run", &NativeSession::run, "output_names"_a.none(), "input_feed"_a,
           "run_options"_a = nb::none(),
           "Returns the named outputs, or all of them for None. Safe from many threads at once.")
      .def("_run_to_values", &NativeSession::run_as<held_value>, "output_names"_a.none(),
           "input_feed"_a, "run_options"_a.none(), "device_names"_a = nb::none())
      .def("_device", [](const NativeSession& self) { return to_python(self.session().device()); })
      .def("_placement", [](const NativeSession& self) { return placement_list(self.session()); })
      .def("_counters", [](const NativeSession& self) { return counter_dict(self.session()); })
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
