#define SARD_DEFINES_NUMPY_API
#include "numpy_api.h"

#include <array>

namespace sard::python {
namespace {

// By SardType. From bfloat16 on they belong to ml_dtypes, which is imported on first need.
constexpr std::array kDtypeNames = {"",
                                    "float32",
                                    "uint8",
                                    "int8",
                                    "uint16",
                                    "int16",
                                    "int32",
                                    "int64",
                                    "object",
                                    "bool",
                                    "float16",
                                    "float64",
                                    "uint32",
                                    "uint64",
                                    "complex64",
                                    "complex128",
                                    "bfloat16",
                                    "float8_e4m3fn",
                                    "float8_e4m3fnuz",
                                    "float8_e5m2",
                                    "float8_e5m2fnuz",
                                    "uint4",
                                    "int4",
                                    "float4_e2m1fn",
                                    "float8_e8m0fnu",
                                    "uint2",
                                    "int2",
                                    "float6_e2m3fn",
                                    "float6_e3m2fn"};

constexpr int kStringDtypeNumber = 2056;  // NumPy 2's StringDType

PyArray_Descr* cached_dtype(SardType type) {
  static std::array<PyArray_Descr*, kDtypeNames.size()> dtypes = {};
  PyArray_Descr*& dtype = dtypes.at(type);
  if (dtype == nullptr) {
    nb::object name = nb::str(kDtypeNames[type]);
    if (type >= SARD_BFLOAT16) name = nb::module_::import_("ml_dtypes").attr(name);
    if (PyArray_DescrConverter(name.ptr(), &dtype) == 0) throw nb::python_error();
  }
  return dtype;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

PyArray_Descr* new_dtype(SardType type) {
  PyArray_Descr* dtype = cached_dtype(type);
  Py_INCREF(reinterpret_cast<PyObject*>(dtype));
  return dtype;
}

nb::object new_array(SardType type, std::span<const int64_t> dims, void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_dtype(type), static_cast<int>(dims.size()),
                                      dims.data(), nullptr, data,
                                      data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

SardType element_type_of(PyArray_Descr* dtype) {
  switch (dtype->type_num) {
    case NPY_FLOAT: return SARD_FLOAT;
    case NPY_LONG:
    case NPY_LONGLONG: return SARD_INT64;
    case NPY_ULONGLONG: return SARD_UINT64;
    case NPY_STRING:
    case NPY_UNICODE:
    case kStringDtypeNumber: return SARD_STRING;
    default: break;
  }
  for (SardType type = 1; std::cmp_less(type, kDtypeNames.size()); ++type) {
    if (cached_dtype(type)->type_num == dtype->type_num) return type;
  }
  const nb::str name(nb::handle(reinterpret_cast<PyObject*>(dtype)));
  throw Error(SARD_INVALID_ARGUMENT,
              std::string("ONNX has no element type for NumPy's ") + name.c_str());
}

SardType element_type_named_by(nb::handle dtype_like) {
  PyArray_Descr* dtype = nullptr;
  if (PyArray_DescrConverter(dtype_like.ptr(), &dtype) == 0) throw nb::python_error();
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(dtype));
  return element_type_of(dtype);
}

}  // namespace sard::python
