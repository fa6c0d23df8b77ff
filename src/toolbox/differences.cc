#include "toolbox/differences.h"

#include "tensor/convert.h"
#include "toolbox/report.h"

namespace sard::toolbox {
namespace {

// Converters to float16 replace the lowest float by this, or by -65504.
constexpr double kMaskFill = -1e4;

std::string position_text(const Shape& shape, int64_t index) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return to_string(position);
}

// The parts of complex numbers become a further axis.
Tensor as_real(const Tensor& tensor) {
  if (!kComplexTypes.contains(tensor.type())) return tensor;
  Shape shape = tensor.shape();
  shape.push_back(2);
  return Tensor::borrow(tensor.type() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64,
                        shape, tensor.bytes());
}

bool is_float(DType type) { return to_string(type).find("float") != std::string_view::npos; }

class Comparer {
 public:
  explicit Comparer(Tolerance tolerance) : tolerance_(tolerance) {}

  // Describes the first difference; empty if there is none.
  std::string values(const Value& actual, const Value& expected) {
    const bool alike = actual.kind() == expected.kind() &&
                       (actual.is_tensor() ? are_comparable(actual.tensor(), expected.tensor())
                                           : actual.item_count() == expected.item_count());
    differs_without_measure |= !alike;
    if (!alike) return fmt::format("{} against {}", to_string(actual), to_string(expected));
    if (actual.is_tensor()) return tensors(as_real(actual.tensor()), as_real(expected.tensor()));
    std::string first;
    for (size_t index = 0; index < actual.item_count(); ++index) {
      const std::string found = values(actual.items()[index], expected.items()[index]);
      if (found.empty() || !first.empty()) continue;
      first = actual.kind() == Value::Kind::kMap
                  ? fmt::format("{}: {}", index == 0 ? "keys" : "values", found)
                  : fmt::format("item {}: {}", index, found);
    }
    return first;
  }

  bool ignores_mask_fills = false;

  // These are among finite numbers.
  double largest = 0;  // difference
  double largest_expected = 0;
  double squares = 0;  // of the differences
  double expected_squares = 0;
  bool differs_without_measure = false;  // in type, shape, text, or being finite

 private:
  bool are_comparable(const Tensor& actual, const Tensor& expected) const {
    return actual.shape() == expected.shape() &&
           (actual.type() == expected.type() ||
            (tolerance_.across_types && kNumberTypes.contains(actual.type()) &&
             kNumberTypes.contains(expected.type())));
  }

  std::string tensors(const Tensor& actual, const Tensor& expected) {
    const DType type = actual.type();
    if (type != expected.type()) {
      return is_float(type) || is_float(expected.type()) ? elements<double>(actual, expected)
                                                         : elements<int64_t>(actual, expected);
    }
    if (type == DType::kString) return elements<std::string>(actual, expected);
    if (type == DType::kUint64) return elements<uint64_t>(actual, expected);
    if (type == DType::kFloat64) return elements<double>(actual, expected);
    return is_float(type) ? elements<float>(actual, expected) : elements<int64_t>(actual, expected);
  }

  template <class T>
  bool agree(const T& actual, const T& expected) {
    if constexpr (std::is_arithmetic_v<T>) {
      const auto [left, right] = std::pair<double, double>(actual, expected);
      if (std::isnan(left) && std::isnan(right)) return true;
      if (ignores_mask_fills && std::max(left, right) <= kMaskFill && !std::isnan(left + right))
        return true;
      if (std::isfinite(left) && std::isfinite(right)) {
        const double distance = std::abs(left - right);
        largest = std::max(largest, distance);
        largest_expected = std::max(largest_expected, std::abs(right));
        squares += distance * distance;
        expected_squares += right * right;
        return std::is_floating_point_v<T>
                   ? distance <= tolerance_.absolute + tolerance_.relative * std::abs(right)
                   : actual == expected;
      }
    }
    differs_without_measure |= actual != expected;
    return actual == expected;
  }

  template <class T>
  std::string elements(const Tensor& actual, const Tensor& expected) {
    const Tensor left = converted(actual, kDTypeOf<T>);
    const Tensor right = converted(expected, kDTypeOf<T>);
    int64_t count = 0;
    int64_t first = 0;
    for (int64_t index = 0; index < left.size(); ++index) {
      if (!agree(left.data<T>()[index], right.data<T>()[index]) && count++ == 0) first = index;
    }
    if (count == 0) return "";
    return fmt::format("{} of {} elements differ, the first at {}: {} against {}", count,
                       left.size(), position_text(left.shape(), first), left.data<T>()[first],
                       right.data<T>()[first]);
  }

  Tolerance tolerance_;
};

}  // namespace

Json compare_values(const Value& actual, const Value& expected, Tolerance tolerance) {
  Comparer comparer(tolerance);
  const std::string difference = comparer.values(actual, expected);
  Json result = {{"same", difference.empty()}, {"largest_difference", comparer.largest}};
  if (!difference.empty()) result["difference"] = difference;
  return result;
}

double relative_error(const Value& actual, const Value& expected) {
  Comparer comparer({0, 0, true});
  comparer.values(actual, expected);
  if (comparer.differs_without_measure) return INFINITY;
  return comparer.largest > 0 ? comparer.largest / comparer.largest_expected : 0;
}

double typical_error(const Value& actual, const Value& expected) {
  Comparer comparer({0, 0, true});
  comparer.ignores_mask_fills = true;
  comparer.values(actual, expected);
  if (comparer.differs_without_measure) return INFINITY;
  return comparer.squares > 0 ? std::sqrt(comparer.squares / comparer.expected_squares) : 0;
}

bool is_all_nan(const Value& value) {
  if (!value.is_tensor() || !is_float(value.tensor().type()) || value.tensor().size() == 0)
    return false;
  const Tensor floats = converted(value.tensor(), DType::kFloat32);
  return std::ranges::all_of(std::span(floats.data<float>(), floats.size()),
                             [](float number) { return std::isnan(number); });
}

}  // namespace sard::toolbox
