// What the operators that have subgraphs share.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "registry/operator.h"

namespace sard::ops {

void set_info(ShapeContext& context, size_t output, const ValueInfo& info);

// What two shapes have in common.
std::optional<Dims> common_shape(const std::optional<Dims>& left, const std::optional<Dims>& right);

// Body outputs that are the next iteration's inputs.
struct CarriedValues {
  size_t first_input;
  size_t first_output;
  size_t count;
};

// Analyses a body that runs repeatedly. `inputs` describes the first iteration; on return, it and
// the result hold for every iteration.
std::vector<ValueInfo> infer_repeated_body(ShapeContext& context, size_t body,
                                           std::span<ValueInfo> inputs, CarriedValues carried);

// The shape of what a body gives to a scan output on each iteration, for runs that make no
// iteration.
class SliceShape {
 public:
  // Takes what the analysis has found of the body's output, and returns what holds of the slices'
  // shape whether or not there is an iteration.
  std::optional<Dims> learn(const ShapeContext& context, size_t body, size_t output,
                            const ValueInfo& found);

  DType type() const { return type_; }
  // A dimension that only an iteration could tell is zero. Without a known rank, it is a scalar's
  // shape.
  Shape without_iterations(const RunContext& context) const;

 private:
  // A dimension is that of one of the node's inputs, or else a number.
  struct Source {
    int input = -1;
    int64_t axis_or_number = 0;
  };

  static std::optional<Source> find_source(const ShapeContext& context, Dim dim);

  DType type_ = DType::kUndefined;
  std::optional<Dims> declared_;
  AxisList<Source> sources_;
};

// Throws unless an iteration's slice of a scan output has the shape that the first iteration's had.
void require_same_slice(const Tensor& slice, const Shape& first, size_t output);

// The inputs and results of a body's iterations.
class Iterations {
 public:
  Iterations(SubgraphRunner& body, size_t input_count, size_t result_count, CarriedValues carried);

  // The value must outlive the iterations that read it. A carried one is read by the first
  // iteration only.
  void set_input(size_t index, const Value& value) { inputs_[index] = &value; }
  // For a carried value, this is its latest state.
  const Value& input(size_t index) const { return *inputs_[index]; }
  // Valid until the next iteration.
  std::span<const Value> run() {
    // Two sets of results take turns, so that carried values are never copied.
    std::vector<Value>& results = results_[turn_ ^= 1];
    body_.run(inputs_, results);
    for (size_t index = 0; index < carried_.count; ++index) {
      inputs_[carried_.first_input + index] = &results[carried_.first_output + index];
    }
    return results;
  }

 private:
  SubgraphRunner& body_;
  CarriedValues carried_;
  std::vector<const Value*> inputs_;
  std::array<std::vector<Value>, 2> results_;
  size_t turn_ = 0;
};

}  // namespace sard::ops
