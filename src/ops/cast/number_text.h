// Numbers as text, whatever the process's locale.
#pragma once

#include "tensor/convert.h"

namespace sard::ops {

// Both take tensors of equal size.
void numbers_to_text(const Tensor& numbers, Tensor& text);
void text_to_numbers(const Tensor& text, Tensor& numbers, const ConvertOptions& options);

}  // namespace sard::ops
