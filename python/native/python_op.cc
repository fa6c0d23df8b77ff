#include "python_op.h"

#include <sard/plugin.h>

#include <cstring>

#include "from_python.h"
#include "interpreter_lock.h"
#include "to_python.h"

namespace sard::python {
namespace {

// Any of so many first inputs may be left out. The ones after them repeat without gaps.
constexpr size_t kOptionalInputs = 32;

// An operator runs on the thread that called into the engine, so its exception can wait here.
thread_local PyObject* pending_exception = nullptr;

std::string describe(nb::handle exception) {
  return text_from_python(exception.type().attr("__name__")) + ": " + text_from_python(exception);
}

// A copy, so that the function may keep it or change it.
nb::object array_of(const SardView& view) {
  const std::span dims(view.dims, view.rank);
  nb::object array = new_array(view.type, dims, nullptr);
  void* data = PyArray_DATA(as_array(array));
  if (view.type != SARD_STRING) {
    std::memcpy(data, view.data, view.size * sard_type_size(view.type));
    return array;
  }
  const auto* strings = static_cast<const SardString*>(view.data);
  for (size_t i = 0; i < view.size; ++i) {
    static_cast<PyObject**>(data)[i] =
        to_python(std::string_view(strings[i].text, strings[i].length)).release().ptr();
  }
  return array;
}

nb::list inputs_of(SardKernel* k) {
  nb::list inputs;
  for (size_t i = 0; i < sard_input_count(k); ++i) {
    const SardView* view = sard_input(k, i);
    inputs.append(view != nullptr ? array_of(*view) : nb::none());
  }
  return inputs;
}

nb::dict attributes_of(SardKernel* k) {
  nb::dict attributes;
  SardAttributeKind kind = 0;
  for (size_t i = 0; const char* name = sard_attribute_name(k, i, &kind); ++i) {
    const nb::object array = array_of(*sard_attribute(k, name, kind));
    attributes[to_python(name)] =
        kind == SARD_ATTRIBUTE_TENSOR ? array : checked(PyArray_ToList(as_array(array)));
  }
  return attributes;
}

SardStatus produce(SardKernel* k, size_t index, nb::handle result) {
  const SardType type = sard_output_type(k, index);
  Lenders lenders;
  const Value tensor = tensor_from_python(result, type, lenders);
  if (tensor.type() != type) {
    return sard_fail(
        k,
        "output %zu must have elements of type %s, but the function returned %s; convert "
        "the result, or name its type in output_types",
        index, sard_type_name(type), sard_type_name(tensor.type()));
  }
  void* data = sard_output(k, index, tensor.dims().data(), tensor.dims().size());
  if (data == nullptr) return SARD_FAILED;
  std::ranges::copy(tensor.bytes(), static_cast<std::byte*>(data));
  for (size_t i = 0; type == SARD_STRING && i < tensor.size(); ++i) {
    const std::string_view text = tensor.string(i);
    if (sard_copy_string(k, static_cast<SardString*>(data) + i, text.data(), text.size()) !=
        SARD_OK)
      return SARD_FAILED;
  }
  return SARD_OK;
}

SardStatus compute(SardKernel* k) {
  const Locked locked;
  try {
    auto* function = static_cast<PyObject*>(sard_context(k));
    const nb::tuple arguments =
        nb::make_tuple(inputs_of(k), attributes_of(k), sard_output_count(k));
    const nb::object results =
        checked(without_unwinding([&] { return PyObject_CallObject(function, arguments.ptr()); }));
    for (size_t i = 0; i < sard_output_count(k); ++i) {
      if (sard_has_output(k, i) != 0 && produce(k, i, nb::object(results[i])) != SARD_OK)
        return SARD_FAILED;
    }
    return SARD_OK;
  } catch (const nb::python_error& error) {
    nb::handle(std::exchange(pending_exception, error.value().inc_ref().ptr())).dec_ref();
    return sard_fail(k, "%s", describe(error.value()).c_str());
  }
}

}  // namespace

void register_python_op(Options& options, nb::handle domain, nb::handle name, nb::handle function,
                        const nb::list& output_dtypes, bool pure, bool replaces_builtin) {
  std::vector<SardType> types;
  for (const nb::handle dtype : output_dtypes) types.push_back(element_type_named_by(dtype));
  const std::string name_text = text_from_python(name);
  const std::string domain_text = text_from_python(domain);
  SardOp row = {.name = name_text.c_str(),
                .inputs = {.count = kOptionalInputs,
                           .type = SARD_ANY,
                           .optional = kOptionalInputs,
                           .variadic = 1},
                .outputs = {.count = 1, .type = SARD_ANY, .variadic = 1},
                .compute = compute,
                .context = function.ptr()};
  if (!types.empty()) row.outputs = {.count = types.size(), .types = types.data()};
  if (pure) row.flags |= SARD_PURE;
  if (replaces_builtin) row.flags |= SARD_REPLACES_BUILTIN;
  options.register_ops(SARD_OP_LIST(domain_text.c_str(), &row, 1));
}

nb::object take_operator_exception(std::string_view message) {
  // Folding swallows failures, so the exception may have nothing to do with this error.
  nb::object exception = nb::steal(std::exchange(pending_exception, nullptr));
  const bool reported = exception.is_valid() && message.ends_with(describe(exception));
  return reported ? exception : nb::object();
}

}  // namespace sard::python
