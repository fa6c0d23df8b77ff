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

// A classifier's maps all have the same keys. Their objects and hash table are made once, and each
// dict starts as a copy.
class DictMaker {
 public:
  nb::object make(ValueRef map) {
    use_keys(map.map_keys());
    nb::object dict = checked(PyDict_Copy(blank_.ptr()));
    const ValueRef values = map.map_values();
    if (values.type() == SARD_FLOAT) {
      const auto* numbers = static_cast<const float*>(sard_tensor_data(values.handle()));
      for (size_t i = 0; i < keys_.size(); ++i) {
        set(dict, keys_[i], checked(PyFloat_FromDouble(numbers[i])));
      }
    } else {
      const nb::object items = element_list(values);
      for (size_t i = 0; i < keys_.size(); ++i) set(dict, keys_[i], items[i]);
    }
    return dict;
  }

 private:
  static void set(nb::handle dict, nb::handle key, nb::handle value) {
    if (PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()) < 0) throw nb::python_error();
  }

  void use_keys(ValueRef keys) {
    const void* address = sard_tensor_data(keys.handle());
    if (address == nullptr) address = sard_tensor_string(keys.handle(), 0, nullptr);
    if (blank_.is_valid() && address == address_ && keys.size() == keys_.size()) return;
    address_ = address;
    blank_ = nb::dict();
    keys_.clear();
    for (const nb::handle key : element_list(keys)) {
      keys_.push_back(nb::borrow(key));
      set(blank_, key, nb::none());
    }
  }

  const void* address_ = nullptr;
  std::vector<nb::object> keys_;
  nb::object blank_;
};

nb::object item_list(ValueRef sequence) {
  const auto count = static_cast<Py_ssize_t>(sequence.item_count());
  nb::object list = checked(PyList_New(count));
  DictMaker dicts;
  for (Py_ssize_t i = 0; i < count; ++i) {
    const ValueRef item = sequence.item(i);
    nb::object converted = item.kind() == SARD_MAP ? dicts.make(item) : to_python(item);
    PyList_SET_ITEM(list.ptr(), i, converted.release().ptr());
  }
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
    case SARD_MAP: return DictMaker().make(value);
    default: return nb::none();
  }
}

nb::dict to_python(std::span<const SardEntry> entries) {
  nb::dict dict;
  for (const SardEntry& entry : entries) dict[to_python(entry.key)] = to_python(entry.value);
  return dict;
}

}  // namespace sard::python
