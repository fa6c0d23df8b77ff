// Which scale and zero point each element of a quantized tensor has.
#pragma once

#include <array>

#include "ops/common/byte_coding.h"
#include "ops/common/lines.h"
#include "registry/operator.h"

namespace sard::ops {

inline constexpr TypeSet kQuantizedIntegerTypes = kByteTypes | DType::kInt16 | DType::kUint16 |
                                                  DType::kInt4 | DType::kUint4 | DType::kInt2 |
                                                  DType::kUint2;
inline constexpr TypeSet kQuantizedTypes = kQuantizedIntegerTypes | kFloat8Types |
                                           DType::kFloat4E2M1 | DType::kFloat6E2M3 |
                                           DType::kFloat6E3M2;

// The attributes of a node whose inputs are the data, the scales and perhaps the zero points.
struct Granularity {
  explicit Granularity(const NodeInfo& node);

  // Gives the output the data's shape, and checks the other two against it.
  void infer(ShapeContext& context) const;

  int64_t axis;
  int64_t block_size;
};

// Consecutive elements, with one scale and zero point for all, or with one for each.
struct ScaledRun {
  static constexpr int64_t kMostVarying = 1024;

  int64_t first;
  int64_t count;  // at most kMostVarying unless `shared`
  bool shared;
  const float* scales;
  const float* zero_points;
};

class ScaleLayout {
 public:
  void prepare(PrepareContext& context, const Granularity& granularity);

  // Calls the body, on several threads, with runs that together cover the data.
  void for_each_run(RunContext& context, FunctionRef<void(const ScaledRun&)> body) const;

 private:
  struct Stretch {
    int64_t count;
    int64_t parameter;
    bool shared;
  };

  Stretch stretch_at(int64_t position) const;
  void walk(int64_t first, int64_t last, const float* scales, const float* zero_points,
            FunctionRef<void(const ScaledRun&)> body) const;

  Lines lines_;
  int64_t block_size_ = 0;
  Scratch<float> scales_;
  Scratch<float> zero_points_;
};

// What QuantizeLinear and DequantizeLinear share.
class ScalingOperator : public Operator {
 public:
  void infer(ShapeContext& context) const final {
    context.set_type(0, {to_});
    granularity_.infer(context);
  }

  void prepare(PrepareContext& context) const final {
    context.state<ScaleLayout>().prepare(context, granularity_);
  }

  void run(RunContext& context) const final {
    context.state<ScaleLayout>().for_each_run(context, [&](const ScaledRun& run) {
      convert(run, context.input(0).bytes() + run.first * element_size(from_),
              context.output(0).bytes() + run.first * element_size(to_));
    });
  }

 protected:
  ScalingOperator(const NodeInfo& node, DType to)
      : from_(node.input_type(0)), to_(to), granularity_(node) {}

  // The pointers are to the run's first elements.
  virtual void convert(const ScaledRun& run, const std::byte* input, std::byte* output) const = 0;

  const DType from_;
  const DType to_;

 private:
  Granularity granularity_;
};

}  // namespace sard::ops
