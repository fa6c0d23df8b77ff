// What the operators on sequences share.
#pragma once

#include "registry/operator.h"

namespace sard::ops {

// A place among `length` items, where a negative one counts from the end. It may be `length` itself
// if `allow_end`.
inline int64_t sequence_position(const Tensor& position, int64_t length, bool allow_end = false) {
  const int64_t given = to_integer(position, "the position");
  SARD_REQUIRE(given >= -length && given < length + (allow_end ? 1 : 0),
               "position {} is out of range for a sequence of {} items", given, length);
  return given < 0 ? given + length : given;
}

// Base of the operators whose outputs' types follow from the signature, with no shapes to tell.
class SequenceOperator : public Operator {
 public:
  void infer(ShapeContext& /*context*/) const override {}
};

}  // namespace sard::ops
