// What becomes of a model's raw scores.
#pragma once

#include "ir/attributes.h"

namespace sard::ops {

// Numbered as in TreeEnsemble, but for the last: 1 above zero, and otherwise -1.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit, kSide };

// From the string attribute `post_transform`.
PostTransform post_transform_of(const Attributes& attributes);

// In place. Defined for float and double.
template <class T>
void apply_post_transform(PostTransform transform, T* scores, int64_t rows, int64_t columns);

}  // namespace sard::ops
