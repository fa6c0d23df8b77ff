// NumPy's C interface, and the correspondence between its element types and Sard's.
#pragma once

#include <nanobind/nanobind.h>

#include <sard/sard.hpp>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL sard_numpy_api
#ifndef SARD_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

namespace sard::python {

namespace nb = nanobind;

static_assert(std::is_same_v<npy_intp, int64_t>, "dimensions are passed on without conversion");

// Takes over the result of a Python call, or throws its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// For a list from PyList_New, whose slots start empty.
inline void fill_slot(nb::handle list, Py_ssize_t index, nb::object item) {
  PyList_SetItem(list.ptr(), index, item.release().ptr());
}

inline PyArrayObject* as_array(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

void import_numpy();

// A new reference, since NumPy's constructors take one. Strings are objects.
PyArray_Descr* new_dtype(SardType type);

// Uses `data` without owning it, or else allocates. Objects start as null pointers.
nb::object new_array(SardType type, std::span<const int64_t> dims, void* data);

// Throws if ONNX has no such type. Text of any kind and objects are SARD_STRING.
SardType element_type_of(PyArray_Descr* dtype);
// The same for whatever `numpy.dtype` accepts.
SardType element_type_named_by(nb::handle dtype_like);

}  // namespace sard::python
