#include "to_python.h"

#include <cstring>

namespace sard::python {
namespace {

// Up to here, copying into NumPy's cached memory is cheaper than an owner for Sard's.
constexpr size_t kLargestCopiedBytes = 1024;

nb::object string_array(ValueRef tensor) {
  nb::object array = new_array(SARD_STRING, tensor.dims(), nullptr);
  auto* items = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (size_t i = 0, size = tensor.size(); i < size; ++i) {
    items[i] = to_python(tensor.string(i)).release().ptr();
  }
  return array;
}

nb::object tensor_array(ValueRef tensor) {
  const SardType type = tensor.type();
  if (type == SARD_STRING) return string_array(tensor);
  const std::span<std::byte> bytes = tensor.bytes();
  if (bytes.size() <= kLargestCopiedBytes) {
    nb::object array = new_array(type, tensor.dims(), nullptr);
    if (!bytes.empty()) std::memcpy(PyArray_DATA(as_array(array)), bytes.data(), bytes.size());
    return array;
  }
  nb::object array = new_array(type, tensor.dims(), bytes.data());
  nb::capsule owner(Value::share(tensor).release(), [](void* handle) noexcept {
    sard_value_release(static_cast<SardValue*>(handle));
  });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object element_list(ValueRef tensor) {
  return checked(PyArray_ToList(as_array(tensor_array(tensor))));
}

void set_item(nb::handle dict, nb::handle key, nb::handle value) {
  if (PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()) < 0) throw nb::python_error();
}

nb::object map_dict(ValueRef map) {
  nb::dict dict;
  const nb::object keys = element_list(map.map_keys());
  const nb::object values = element_list(map.map_values());
  for (size_t i = 0; i < nb::len(keys); ++i) set_item(dict, keys[i], values[i]);
  return dict;
}

// A classifier's maps all have the same keys. Their objects and hash table are made once, and each
// dict starts as a copy.
void fill_with_dicts(nb::handle list, ValueRef sequence) {
  const nb::object key_list = element_list(sequence.shared_map_keys());
  std::vector<nb::handle> keys;
  for (const nb::handle key : key_list) keys.push_back(key);
  const nb::dict blank;
  for (const nb::handle key : keys) set_item(blank, key, nb::none());
  const float* score = sequence.map_rows().elements<const float>().data();
  for (Py_ssize_t row = 0, rows = PyList_Size(list.ptr()); row < rows; ++row) {
    nb::object dict = checked(PyDict_Copy(blank.ptr()));
    for (const nb::handle key : keys) set_item(dict, key, checked(PyFloat_FromDouble(*score++)));
    fill_slot(list, row, std::move(dict));
  }
}

nb::object item_list(ValueRef sequence) {
  const auto count = static_cast<Py_ssize_t>(sequence.item_count());
  nb::object list = checked(PyList_New(count));
  if (sequence.map_rows().type() == SARD_FLOAT) {
    fill_with_dicts(list, sequence);
    return list;
  }
  for (Py_ssize_t i = 0; i < count; ++i) fill_slot(list, i, to_python(sequence.item(i)));
  return list;
}

}  // namespace

nb::object to_python(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

nb::object to_python(ValueRef value) {
  switch (value.kind()) {
    case SARD_TENSOR: return tensor_array(value);
    case SARD_SEQUENCE: return item_list(value);
    case SARD_MAP: return map_dict(value);
    default: return nb::none();
  }
}

nb::dict to_python(std::span<const SardEntry> entries) {
  nb::dict dict;
  for (const SardEntry& entry : entries) dict[to_python(entry.key)] = to_python(entry.value);
  return dict;
}

}  // namespace sard::python
