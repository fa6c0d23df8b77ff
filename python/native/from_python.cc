#include "from_python.h"

#include "value_binding.h"

namespace sard::python {
namespace {

constexpr int kBorrowable = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED;

// `holder` keeps the bytes alive where they had to be made.
std::string_view utf8_of(nb::handle text, nb::object& holder) {
  if (!PyBytes_Check(text.ptr())) {
    if (!PyUnicode_Check(text.ptr())) text = holder = nb::str(text);
    Py_ssize_t size = 0;
    if (const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {data, data + size};
    PyErr_Clear();
    text = holder = checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  }
  return {PyBytes_AsString(text.ptr()), static_cast<size_t>(PyBytes_Size(text.ptr()))};
}

nb::object converted(nb::handle object, PyArray_Descr* dtype) {
  return checked(PyArray_FromAny(object.ptr(), dtype, 0, 0, kBorrowable, nullptr));
}

std::span<const int64_t> dims_of(nb::handle array) {
  return {PyArray_DIMS(as_array(array)), static_cast<size_t>(PyArray_NDIM(as_array(array)))};
}

Value string_tensor(nb::handle array) {
  const nb::object objects = converted(array, new_dtype(SARD_STRING));
  auto* const* items = static_cast<PyObject**>(PyArray_DATA(as_array(objects)));
  Value tensor = Value::zeros(SARD_STRING, dims_of(objects));
  nb::object holder;
  for (size_t i = 0, size = tensor.size(); i < size; ++i) {
    if (items[i] != nullptr) tensor.set_string(i, utf8_of(items[i], holder));
  }
  return tensor;
}

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

bool differ(nb::handle left, nb::handle right) {
  const nb::object unequal = checked(PyObject_RichCompare(left.ptr(), right.ptr(), Py_NE));
  return PyObject_IsTrue(unequal.attr("any")().ptr()) == 1;
}

// Plain numbers have no element type of their own, but are never cut down to integers, or wrapped.
nb::object array_from_plain(nb::handle object, SardType wanted) {
  if (wanted == SARD_UNDEFINED) return converted(object, nullptr);
  if (wanted == SARD_STRING) return converted(object, new_dtype(wanted));
  nb::object natural = converted(object, nullptr);
  if (!PyArray_ISNUMBER(as_array(natural))) return natural;
  nb::object array = converted(object, new_dtype(wanted));
  const bool integral = PyArray_ISINTEGER(as_array(array)) || PyArray_ISBOOL(as_array(array));
  const bool cut = integral && PyArray_ISFLOAT(as_array(natural)) && PyArray_Size(array.ptr()) > 0;
  // NumPy refuses Python's integers if they do not fit, but wraps its own.
  const bool narrowed = PyArray_ISINTEGER(as_array(array)) &&
                        PyArray_ISINTEGER(as_array(natural)) &&
                        PyArray_TYPE(as_array(array)) != PyArray_TYPE(as_array(natural));
  return cut || (narrowed && differ(array, natural)) ? natural : array;
}

Value map_from_python(nb::handle dict, const Port& port, Lenders& lenders) {
  const Value keys = tensor_from_python(checked(PyDict_Keys(dict.ptr())), port.key_type, lenders);
  const Value values =
      tensor_from_python(checked(PyDict_Values(dict.ptr())), port.element_type, lenders);
  return Value::map(keys, values);
}

Value item_from_python(nb::handle object, const Port& port, Lenders& lenders) {
  if (!PyArray_Check(object.ptr()) && nb::isinstance<HeldValue>(object)) {
    lenders.push_back(nb::borrow(object));
    return Value::share(nb::cast<const HeldValue&>(object).value);
  }
  return PyDict_Check(object.ptr()) ? map_from_python(object, port, lenders)
                                    : tensor_from_python(object, port.element_type, lenders);
}

}  // namespace

std::string text_from_python(nb::handle text) {
  nb::object holder;
  return std::string(utf8_of(text, holder));
}

Value tensor_from_python(nb::handle object, SardType wanted, Lenders& lenders) {
  nb::object array = nb::borrow(object);
  if (!PyArray_Check(object.ptr())) {
    const bool plain = is_list(object) || (PyArray_IsPythonScalar(object.ptr()) &&
                                           !PyArray_IsScalar(object.ptr(), Generic));
    array = array_from_plain(object, plain ? wanted : SARD_UNDEFINED);
  }
  PyArray_Descr* dtype = PyArray_DESCR(as_array(array));
  const SardType type = element_type_of(dtype);
  if (type == SARD_STRING) {
    if (wanted == SARD_STRING || wanted == SARD_UNDEFINED || dtype->type_num != NPY_OBJECT) {
      return string_tensor(array);
    }
    throw Error(SARD_INVALID_ARGUMENT, std::string("expected an array of ") +
                                           sard_type_name(wanted) + ", but got Python objects (" +
                                           nb::inst_name(object).c_str() + ")");
  }
  if (!PyArray_ISCARRAY_RO(as_array(array))) array = converted(array, new_dtype(type));
  lenders.push_back(array);
  return Value::borrow(type, dims_of(array), PyArray_DATA(as_array(array)));
}

Value from_python(nb::handle object, const Port& port, Lenders& lenders) {
  if (object.is_none()) return Value::none();
  if (port.kind == SARD_SEQUENCE && is_list(object)) {
    std::vector<Value> items;
    for (const nb::handle item : object) items.push_back(item_from_python(item, port, lenders));
    return Value::sequence(items);
  }
  // ONNX Runtime takes a map in a list of one, and callers of DictVectorizer rely on that.
  if (port.kind == SARD_MAP && is_list(object) && nb::len(object) == 1) {
    return item_from_python(nb::object(object[0]), port, lenders);
  }
  return item_from_python(object, port, lenders);
}

}  // namespace sard::python
