#include "ops/indexing/scattering.h"

#include <algorithm>
#include <numeric>

#include "base/charges.h"
#include "ops/common/element_width.h"
#include "ops/common/strided_copy.h"
#include "tensor/convert.h"

namespace sard::ops {
namespace {

template <ScatterReduction kReduction, class T>
void combine_element(T& target, const T& update) {
  using enum ScatterReduction;
  if constexpr (std::is_same_v<T, std::string>) charge_text(update.size());
  if constexpr (kReduction == kNone) {
    target = update;
  } else if constexpr (kReduction == kMax || kReduction == kMin) {
    const bool wins = kReduction == kMax ? update > target : update < target;
    if constexpr (std::is_floating_point_v<T>) {
      target = wins || std::isnan(update) ? update : target;
    } else if (wins) {
      target = update;
    }
  } else if constexpr (std::is_integral_v<T>) {
    const auto left = static_cast<uint64_t>(target);  // wraps around, where a signed type may not
    const auto right = static_cast<uint64_t>(update);
    target = static_cast<T>(kReduction == kAdd ? left + right : left * right);
  } else if constexpr (kReduction == kAdd) {
    target += update;
  } else {
    target *= update;
  }
}

template <ScatterReduction kReduction, class T>
void combine_slices(const void* updates, std::span<const int64_t> positions, int64_t inner,
                    void* output) {
  const T* from = static_cast<const T*>(updates);
  for (const int64_t position : positions) {
    if (position >= 0) {
      T* to = static_cast<T*>(output) + position * inner;
      if (inner == 1) {
        combine_element<kReduction>(*to, *from);
      } else if constexpr (kReduction == ScatterReduction::kNone) {
        std::copy_n(from, inner, to);
      } else {
        for (int64_t at = 0; at < inner; ++at) combine_element<kReduction>(to[at], from[at]);
      }
    }
    from += inner;
  }
}

// The sums are wide enough never to overflow. An integer mean rounds down.
template <class T>
void average_slices(const void* updates, std::span<const int64_t> positions, int64_t inner,
                    void* output) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  const Array<int64_t> order(std::ssize(positions));
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int64_t left, int64_t right) {
    return std::pair(positions[left], left) < std::pair(positions[right], right);
  });
  for (int64_t first = 0, last = 0; first < order.size(); first = last) {
    const int64_t position = positions[order[first]];
    while (last < order.size() && positions[order[last]] == position) ++last;
    if (position < 0) continue;
    for (int64_t at = 0; at < inner; ++at) {
      T& target = static_cast<T*>(output)[position * inner + at];
      auto sum = static_cast<Sum>(target);
      for (int64_t member = first; member < last; ++member) {
        sum += static_cast<const T*>(updates)[order[member] * inner + at];
      }
      const Sum count = static_cast<Sum>(last - first) + 1;
      if constexpr (std::is_integral_v<T>) sum -= sum < 0 ? count - 1 : 0;
      target = static_cast<T>(sum / count);
    }
  }
}

template <class T>
SliceCombiner reducing_combiner(ScatterReduction reduction) {
  using enum ScatterReduction;
  // Signed and unsigned integers add and multiply alike.
  using Wrapping = typename std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>,
                                               std::make_unsigned<T>, std::type_identity<T>>::type;
  if (reduction == kAdd) return combine_slices<kAdd, Wrapping>;
  if constexpr (!std::is_same_v<T, std::string>) {
    if (reduction == kMul) return combine_slices<kMul, Wrapping>;
  }
  if constexpr (std::totally_ordered<T>) {
    if (reduction == kMax) return combine_slices<kMax, T>;
    if (reduction == kMin) return combine_slices<kMin, T>;
  }
  if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) return average_slices<T>;
  fail("this reduction is not defined for elements of type {}", kDTypeOf<T>);
}

struct ScatterPlan {
  int64_t slices = 0;
  Scratch<int64_t> positions;
};

}  // namespace

SliceCombiner slice_combiner(DType type, ScatterReduction reduction) {
  if (reduction == ScatterReduction::kNone) {
    return dispatch_width(type, []<class T>() -> SliceCombiner {
      return combine_slices<ScatterReduction::kNone, T>;
    });
  }
  return dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                  uint64_t, bool, std::complex<float>, std::complex<double>, std::string>(
      type, [&]<class T>() { return reducing_combiner<T>(reduction); });
}

ScatterOperator::ScatterOperator(const NodeInfo& node, size_t updates_input)
    : updates_input_(updates_input) {
  const auto reduction = node.attributes.get_choice<ScatterReduction>(
      "reduction", {"none", "add", "mul", "max", "min", "mean"});
  widens_ = reduction != ScatterReduction::kNone && kHalfTypes.contains(node.input_type(0));
  combine_ = slice_combiner(widens_ ? DType::kFloat32 : node.input_type(0), reduction);
}

void ScatterOperator::prepare(PrepareContext& context) const {
  const int64_t slices = context.input(updates_input_).size() == 0 ? 0 : slice_count(context);
  context.state<ScatterPlan>() = {slices, context.reserve<int64_t>(slices)};
}

void ScatterOperator::run(RunContext& context) const {
  const ScatterPlan& plan = context.state<ScatterPlan>();
  const Tensor& data = context.input(0);
  Tensor& output = context.output(0);
  // The output may have the memory of any input, so indices and updates are read first.
  const std::span<int64_t> positions(context.scratch(plan.positions), plan.slices);
  if (plan.slices > 0) locate(context, positions);
  Tensor updates = context.input(updates_input_);
  const int64_t inner = plan.slices > 0 ? updates.size() / plan.slices : 0;
  if (widens_) {
    Tensor wide = converted(data, DType::kFloat32);
    combine_(converted(updates, DType::kFloat32).bytes(), positions, inner, wide.bytes());
    convert_elements(wide.type(), wide.bytes(), output.type(), output.bytes(), output.size());
    return;
  }
  if (updates.bytes() == output.bytes()) updates = updates.clone();
  if (data.bytes() != output.bytes()) {
    copy_rows(data.type(), data.bytes(), 0, output.bytes(), 0, 1, data.size(), context.threads());
  }
  combine_(updates.bytes(), positions, inner, output.bytes());
}

}  // namespace sard::ops
