// A SardValue is a sard::Value, so that the items of a sequence have handles too.
#pragma once

#include <sard/sard.h>

#include "tensor/value.h"

namespace sard::capi {

inline const Value* unwrap(const SardValue* handle) {
  return reinterpret_cast<const Value*>(handle);
}
inline Value* unwrap(SardValue* handle) { return reinterpret_cast<Value*>(handle); }
inline const SardValue* wrap(const Value* value) {
  return reinterpret_cast<const SardValue*>(value);
}
inline SardValue* new_handle(Value&& value) {
  return reinterpret_cast<SardValue*>(new Value(std::move(value)));
}

// Both throw kInvalidArgument.
DType checked_type(SardType type);
Shape checked_shape(const int64_t* dims, size_t rank);

}  // namespace sard::capi
