#include "tensor/dims.h"

#include <algorithm>

namespace sard {

Dim operator+(Dim left, Dim right) {
  if (left.known() && right.known()) return checked_add(left.value(), right.value());
  if (left.is(0)) return right;
  return right.is(0) ? left : Dim();
}

Dim operator-(Dim left, Dim right) {
  if (left.known() && right.known()) return checked_sub(left.value(), right.value());
  return right.is(0) ? left : Dim();
}

Dim operator*(Dim left, Dim right) {
  if (left.known() && right.known()) return checked_mul(left.value(), right.value());
  if (left.is(1) || right.is(0)) return right;
  return right.is(1) || left.is(0) ? left : Dim();
}

Dim operator/(Dim left, Dim right) {
  if (right.is(1)) return left;
  if (!left.known() || !right.known()) return {};
  SARD_REQUIRE(right.value() > 0, "cannot divide a dimension by {}", right);
  return left.value() / right.value() - (left.value() % right.value() < 0 ? 1 : 0);
}

Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }

Shape to_shape(const Dims& dims) {
  Shape shape = Shape::filled(dims.rank(), 0);
  for (int axis = 0; axis < dims.rank(); ++axis) shape[axis] = dims[axis].value();
  return shape;
}

bool all_known(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](Dim dim) { return dim.known(); });
}

bool provably_equal(const Dims& left, const Dims& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](Dim a, Dim b) { return a.is(b); });
}

bool may_be_equal(const Dims& left, const Dims& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](Dim a, Dim b) { return a.may_be(b); });
}

Dim product(const Dims& dims, int first, int last) {
  Dim result = 1;
  for (int axis = first; axis < last; ++axis) result = result * dims[axis];
  return result;
}

Dim unify(Dim left, Dim right, std::string_view what) {
  SARD_REQUIRE(left.may_be(right), "{} must be equal, but are {} and {}", what, left, right);
  return left.known() || (left.is_symbol() && !right.known()) ? left : right;
}

Dims broadcast(const Dims& left, const Dims& right) {
  const bool left_longer = left.rank() >= right.rank();
  Dims result = left_longer ? left : right;
  const Dims& shorter = left_longer ? right : left;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    Dim& merged = result[axis + result.rank() - shorter.rank()];
    const Dim other = shorter[axis];
    if (other.is(1) || other.is(merged)) continue;
    SARD_REQUIRE(merged.is(1) || merged.may_be(other), "shapes {} and {} do not broadcast", left,
                 right);
    if (merged.is(1) || other.known()) {
      merged = other;
    } else if (!merged.known()) {
      merged = Dim();  // Either of two symbols may turn out to be 1.
    }
  }
  return result;
}

void require_broadcastable(const Dims& from, const Dims& to, std::string_view what) {
  bool fits = from.rank() <= to.rank();
  for (int axis = 0; fits && axis < from.rank(); ++axis) {
    fits = from[axis].may_be(1) || from[axis].may_be(to[axis + to.rank() - from.rank()]);
  }
  SARD_REQUIRE(fits, "{} has shape {}, which does not broadcast to {}", what, from, to);
}

std::string to_string(Dim dim) { return dim.known() ? std::to_string(dim.value()) : "?"; }

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (const Dim dim : dims) text += (text.size() > 1 ? ", " : "") + to_string(dim);
  return text + "]";
}

}  // namespace sard
