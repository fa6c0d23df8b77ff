// Shapes as shape rules see them: each dimension is a number or an opaque symbol.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/shape.h"

namespace sard {

// Thrown when a shape rule asks, at load, for what only a run can tell. The engine catches it and
// keeps what the rule has set so far, so rules are written as if everything were known.
struct Undetermined {};

class Dim {
 public:
  constexpr Dim() = default;  // unknown, and equal to nothing
  constexpr Dim(int64_t number) : number_(number), symbol_(kNumber) {}
  static constexpr Dim symbol(int64_t id) {
    Dim dim;
    dim.symbol_ = id;
    return dim;
  }

  bool known() const { return symbol_ == kNumber; }
  bool is_symbol() const { return symbol_ >= 0; }
  int64_t symbol_id() const { return symbol_; }
  int64_t value() const {
    if (!known()) throw Undetermined{};
    return number_;
  }

  // Provably equal; `!a.is(b)` does not mean that they differ.
  bool is(Dim other) const {
    return symbol_ != kUnknown && symbol_ == other.symbol_ && number_ == other.number_;
  }
  // Not provably different: the test for a rule's requirements.
  bool may_be(Dim other) const { return !known() || !other.known() || number_ == other.number_; }

 private:
  static constexpr int64_t kNumber = -1;
  static constexpr int64_t kUnknown = -2;

  int64_t number_ = 0;
  int64_t symbol_ = kUnknown;
};

// Checked for overflow. What cannot be worked out is unknown. Division rounds down.
Dim operator+(Dim left, Dim right);
Dim operator-(Dim left, Dim right);
Dim operator*(Dim left, Dim right);
Dim operator/(Dim left, Dim right);

using Dims = AxisList<Dim>;

Dims to_dims(const Shape& shape);
Shape to_shape(const Dims& dims);  // Throws Undetermined unless all are numbers.
bool all_known(const Dims& dims);
bool provably_equal(const Dims& left, const Dims& right);
bool may_be_equal(const Dims& left, const Dims& right);

Dim product(const Dims& dims, int first, int last);
inline Dim product(const Dims& dims) { return product(dims, 0, dims.rank()); }

// The better known of two dimensions that must be equal; `what` names them in the error.
Dim unify(Dim left, Dim right, std::string_view what);

// NumPy's broadcasting.
Dims broadcast(const Dims& left, const Dims& right);

// Requires that `from` broadcasts to `to` without growing it.
void require_broadcastable(const Dims& from, const Dims& to, std::string_view what);

std::string to_string(Dim dim);
std::string to_string(const Dims& dims);

}  // namespace sard

SARD_FORMAT_WITH_TO_STRING(sard::Dim);
SARD_FORMAT_WITH_TO_STRING(sard::Dims);
