#include "value_binding.h"

#include "from_python.h"
#include "to_python.h"

namespace sard::python {
namespace {

using namespace nb::literals;

HeldValue hold(nb::handle source) {
  if (nb::isinstance<HeldValue>(source)) {
    const auto& other = nb::cast<const HeldValue&>(source);
    return {Value::share(other.value), other.lenders};
  }
  Lenders lenders;
  Value tensor = tensor_from_python(source, SARD_UNDEFINED, lenders);
  return {std::move(tensor), {lenders.begin(), lenders.end()}};
}

std::vector<int64_t> dims_from_python(const nb::list& shape) {
  std::vector<int64_t> dims;
  for (const nb::handle dim : shape) {
    dims.push_back(PyNumber_AsSsize_t(dim.ptr(), PyExc_OverflowError));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }
  return dims;
}

HeldValue borrow_memory(SardType type, const nb::list& shape, uintptr_t address, nb::handle owner) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python has no other form for an address.
  const auto* data = reinterpret_cast<const void*>(address);
  return {Value::borrow(type, dims_from_python(shape), data), {nb::borrow(owner)}};
}

// A tensor of numbers becomes a view, which keeps its holder alive.
nb::object content(nb::pointer_and_handle<HeldValue> self) {
  const Value& value = self.p->value;
  if (value.kind() != SARD_TENSOR || value.type() == SARD_STRING) return to_python(value);
  nb::object array = new_array(value.type(), value.dims(), value.bytes().data());
  if (PyArray_SetBaseObject(as_array(array), self.h.inc_ref().ptr()) < 0) throw nb::python_error();
  return array;
}

HeldValue copied_to(const HeldValue& self, nb::handle device) {
  Value copy = Value::copied_to(self.value, text_from_python(device));
  if (copy.device() != self.value.device()) return {std::move(copy)};
  return {std::move(copy), self.lenders};
}

// As ONNX spells it. An empty sequence does not know its items' type.
std::string type_text(ValueRef value) {
  const auto name = [](ValueRef tensor) { return std::string(sard_type_name(tensor.type())); };
  switch (value.kind()) {
    case SARD_DEVICE_TENSOR:
    case SARD_TENSOR: return "tensor(" + name(value) + ")";
    case SARD_SEQUENCE: return "seq(" + type_text(value.item(0)) + ")";
    case SARD_MAP:
      return "map(" + name(value.map_keys()) + "," + type_text(value.map_values()) + ")";
    default: return "undefined";
  }
}

}  // namespace

void bind_value(nb::module_& module) {
  module.def("element_type", element_type_named_by);
  module.def("zeros", [](SardType type, const nb::list& shape) {
    return HeldValue{Value::zeros(type, dims_from_python(shape))};
  });
  module.def("borrow", borrow_memory, "type"_a, "shape"_a, "address"_a, "owner"_a.none());
  nb::class_<HeldValue>(module, "Value")
      .def("__init__",
           [](HeldValue* self, nb::handle source) { new (self) HeldValue(hold(source)); })
      .def("_content", content)
      .def("_device", [](const HeldValue& self) { return to_python(self.value.device()); })
      .def("_copied_to", copied_to)
      .def("_swap", [](HeldValue& self, HeldValue& other) { std::swap(self, other); })
      .def("_kind", [](const HeldValue& self) { return self.value.kind(); })
      .def("_type", [](const HeldValue& self) { return self.value.type(); })
      .def("_type_text", [](const HeldValue& self) { return to_python(type_text(self.value)); })
      .def("_shape",
           [](const HeldValue& self) {
             nb::list shape;
             for (const int64_t dim : self.value.dims()) shape.append(dim);
             return shape;
           })
      .def("_memory", [](const HeldValue& self) {
        return nb::make_tuple(reinterpret_cast<uintptr_t>(sard_tensor_data(self.value.handle())),
                              self.value.size() * sard_type_size(self.value.type()));
      });
}

}  // namespace sard::python
