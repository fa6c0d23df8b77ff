// sard._native: the C interface, for the package's Python files to build on.
#include "device_binding.h"
#include "from_python.h"
#include "generator_binding.h"
#include "interruption.h"
#include "python_op.h"
#include "session_binding.h"
#include "to_python.h"
#include "value_binding.h"

namespace sard::python {
namespace {

void translate_error(const std::exception_ptr& exception, void* error_classes) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    if (error.status() == SARD_STOPPED && PyErr_Occurred() != nullptr) return;  // as by Ctrl-C
    const nb::handle classes = static_cast<PyObject*>(error_classes);
    const nb::object error_class = classes[nb::int_(error.status())];
    const std::string_view message = error.what();
    const nb::object text = checked(PyUnicode_DecodeUTF8(
        message.data(), static_cast<Py_ssize_t>(message.size()), "backslashreplace"));
    nb::object raised = error_class(text);
    nb::object cause = take_operator_exception(message);
    if (cause.is_valid() && PyErr_GivenExceptionMatches(cause.ptr(), PyExc_Exception) == 0) {
      raised = cause;  // KeyboardInterrupt and its like are no failures of the model.
    } else if (cause.is_valid()) {
      PyException_SetCause(raised.ptr(), cause.release().ptr());
    }
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

nb::list operator_list() {
  nb::list rows;
  for (size_t i = 0; i < sard_operator_count(); ++i) {
    const auto entries = [i](auto getter) {
      size_t count = 0;
      const SardEntry* first = getter(i, &count);
      return to_python(std::span(first, count));
    };
    rows.append(nb::make_tuple(sard_operator_domain(i), sard_operator_name(i),
                               sard_operator_since(i), sard_operator_signature(i),
                               entries(sard_operator_attributes), entries(sard_operator_types)));
  }
  return rows;
}

template <auto kSetter>
void set_text(Options& options, nb::handle text) {
  (options.*kSetter)(text_from_python(text));
}

template <auto kSetter>
void set_size(Options& options, nb::handle name, int64_t size) {
  (options.*kSetter)(text_from_python(name), size);
}

void bind_options(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set_threads", [](Options& options, int threads) { options.set_threads(threads); })
      .def("set_memory_limit",
           [](Options& options, int64_t bytes) { options.set_memory_limit(bytes); })
      .def("set_cache_folder", set_text<&Options::set_cache_folder>)
      .def("set_cache_limit",
           [](Options& options, int64_t bytes) { options.set_cache_limit(bytes); })
      .def("set_keep_memory", [](Options& options, bool keep) { options.set_keep_memory(keep); })
      .def("set_optimization", [](Options& options, int level) { options.set_optimization(level); })
      .def("set_precision", [](Options& options, int number) { options.set_precision(number); })
      .def("set_device", set_text<&Options::set_device>)
      .def("disable_pass", set_text<&Options::disable_pass>)
      .def("set_data_folder", set_text<&Options::set_data_folder>)
      .def("set_optimized_model_path", set_text<&Options::set_optimized_model_path>)
      .def("enable_profiling", [](Options& options) { options.enable_profiling(); })
      .def("add_output", set_text<&Options::add_output>)
      .def("fix_dim", set_size<&Options::fix_dim>)
      .def("fix_denoted_dim", set_size<&Options::fix_denoted_dim>)
      .def("set_config_entry",
           [](Options& options, nb::handle key, nb::handle value) {
             options.set_config_entry(text_from_python(key), text_from_python(value));
           })
      .def(
          "replace_initializer",
          [](Options& options, nb::handle name, const HeldValue& tensor, bool must_exist) {
            options.replace_initializer(text_from_python(name), tensor.value, must_exist);
          },
          nb::keep_alive<1, 3>())
      .def("load_plugin", set_text<&Options::load_plugin>)
      .def("register_op", register_python_op);
  nb::class_<RunOptions>(module, "RunOptions")
      .def("__init__", [](RunOptions* self) { new (self) RunOptions(interruptible_options()); })
      .def("_set_timeout",
           [](RunOptions& options, double seconds) { options.set_timeout(seconds); })
      .def("_set_keep_memory",
           [](RunOptions& options, bool keep) { options.set_keep_memory(keep); })
      .def("_set_terminate", [](RunOptions& options, bool stops) { options.set_terminate(stops); });
}

}  // namespace
}  // namespace sard::python

NB_MODULE(_native, module) {
  using namespace sard::python;
  nb::set_leak_warnings(false);  // Sessions in module globals outlive the check.
  import_numpy();
  nb::object error_classes = nb::module_::import_("sard.errors").attr("ERROR_OF_STATUS");
  nb::register_exception_translator(translate_error, error_classes.release().ptr());
  module.def("version", sard_version);
  module.def("set_seed", sard_set_seed,
             "Seeds the random nodes that are loaded from now on without a seed.");
  module.def("operators", operator_list);
  module.def("devices", device_list);
  bind_options(module);
  bind_value(module);
  bind_session(module);
  bind_generator(module);
}
