// Tensors, sequences and maps.
#pragma once

#include "ort/table.h"

struct OrtValue {
  OrtValue shared() const { return {sard::Value::share(value), memory}; }

  sard::Value value;
  std::shared_ptr<void> memory;  // that the value borrows from an allocator
};

namespace sard::ort {

// Throws for another kind of value.
ValueRef tensor_in(const OrtValue& value);

// It shares nothing with the original.
Value copy_of(ValueRef value);

}  // namespace sard::ort
