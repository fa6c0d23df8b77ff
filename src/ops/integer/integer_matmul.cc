// MatMulInteger, and QLinearMatMul, which scales the same sums back to 8 bits.
#include <cmath>

#include "kernels/gemm/integer_gemm.h"
#include "ops/common/byte_coding.h"
#include "ops/common/matrix_product.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::integer_matmul_op {

constexpr size_t kOutputScale = 6;
constexpr size_t kOutputZeroPoint = 7;

// One side of the product, and where its inputs are. It has parameters for each of its lines: the
// rows of the left side, or the columns of the right.
struct Side {
  size_t data;
  size_t zero_point;
  size_t scale;
  bool is_left;

  template <class D>
  AxisList<D> line_shape(AxisList<D> shape) const {
    shape[is_left || shape.rank() == 1 ? shape.rank() - 1 : shape.rank() - 2] = 1;
    return shape;
  }

  template <class D>
  AxisList<D> aligned(AxisList<D> parameter, int data_rank) const {
    if (is_left && parameter.rank() == 1 && data_rank > 1) parameter.push_back(1);
    return parameter;
  }

  void check(const ShapeContext& context, size_t parameter, std::string_view what) const {
    if (!context.has_input(parameter) || product(context.shape(parameter)).may_be(1)) return;
    const Dims shape = context.shape(data);
    require_broadcastable(aligned(context.shape(parameter), shape.rank()), line_shape(shape), what);
  }

  // A value for each line of each matrix; zeros for an absent input.
  template <class T>
  Array<T> expand(const RunContext& context, size_t parameter) const {
    const Shape lines = line_shape(context.input(data).shape());
    Array<T> values(product(lines));
    const Tensor* given = context.optional_input(parameter);
    if (given == nullptr || given->size() == 1) {
      std::ranges::fill(values,
                        given != nullptr ? static_cast<T>(to_double(*given, "a parameter")) : 0);
    } else if (given->size() == values.size()) {
      convert_elements(given->type(), given->bytes(), kDTypeOf<T>, values.data(), values.size());
    } else {
      const Tensor source = converted(*given, kDTypeOf<T>);
      const Shape shape = aligned(given->shape(), lines.rank());
      const Shape strides = contiguous_strides(shape);
      for (int64_t at = 0; at < values.size(); ++at) {
        int64_t offset = 0;
        int64_t rest = at;
        for (int axis = shape.rank() - 1, own = lines.rank() - 1; axis >= 0;
             --axis, rest /= lines[own--]) {
          if (shape[axis] != 1) offset += rest % lines[own] * strides[axis];
        }
        values[at] = source.data<T>()[offset];
      }
    }
    return values;
  }
};

kernels::ByteMatrix byte_matrix(const Tensor& tensor, int64_t index, int64_t rows,
                                int64_t columns) {
  return {tensor.data<uint8_t>() + index * rows * columns, tensor.type() == DType::kInt8, rows,
          columns, columns};
}

class IntegerMatMul final : public Operator {
 public:
  explicit IntegerMatMul(const NodeInfo& node)
      : scales_(node.definition.name == "QLinearMatMul"),
        a_(scales_ ? Side{0, 2, 1, true} : Side{0, 2, 0, true}),
        b_(scales_ ? Side{3, 5, 4, false} : Side{1, 3, 0, false}),
        has_float8_(std::ranges::any_of(node.input_types, [](const Type& type) {
          return kFloat8Types.contains(type.element);
        })) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, matmul_dims(context.shape(a_.data), context.shape(b_.data)));
    a_.check(context, a_.zero_point, "a_zero_point");
    b_.check(context, b_.zero_point, "b_zero_point");
    if (!scales_) return;
    a_.check(context, a_.scale, "a_scale");
    b_.check(context, b_.scale, "b_scale");
    SARD_REQUIRE(product(context.shape(kOutputScale)).may_be(1) &&
                     product(context.shape(kOutputZeroPoint)).may_be(1),
                 "y_scale and y_zero_point must each hold one number");
  }

  void pack(PackContext& context) override {
    const Tensor* b = context.constant(b_.data);
    if (b == nullptr || b->rank() != 2 || b->size() == 0 || has_float8_) return;
    packed_ = context.prepack(
        {b_.data}, "GEMM", [&] { return prepack(byte_matrix(*b, 0, b->dim(0), b->dim(1)), true); });
  }

  void prepare(PrepareContext& context) const override {
    auto& batches = context.state<MatMulBatches>() = {context.input(a_.data).shape(),
                                                      context.input(b_.data).shape()};
    if (context.input(b_.data).rank() <= 2) batches.rows *= std::exchange(batches.count, 1);
  }

  void run(RunContext& context) const override {
    if (has_float8_) return multiply_as_doubles(context);
    const auto& batches = context.state<MatMulBatches>();
    const Array<int32_t> a_zeros = a_.expand<int32_t>(context, a_.zero_point);
    const Array<int32_t> b_zeros = b_.expand<int32_t>(context, b_.zero_point);
    const auto [row_scales, column_scales] = read_scales(context);
    Tensor& output = context.output(0);
    kernels::IntegerOutput common = {.row_stride = batches.columns};
    if (scales_) {
      common.kind = kernels::IntegerOutput::Kind::kBytes;
      common.coding = {
          1, static_cast<int32_t>(to_integer(context.input(kOutputZeroPoint), "y_zero_point")),
          output.type() == DType::kInt8};
    }
    const int64_t zero_step =
        context.has_input(a_.zero_point) && context.input(a_.zero_point).size() > 1 ? 1 : 0;
    const Threads threads = context.threads();
    (batches.count >= threads.count() ? threads : Threads())
        .for_each(batches.count, [&](int64_t batch, int) {
          const int64_t left = batches.a_matrix(batch);
          const int64_t right = batches.b_matrix(batch);
          kernels::IntegerOutput results = common;
          results.data =
              output.bytes() + batch * batches.rows * batches.columns * element_size(output.type());
          if (scales_) results.scales = &column_scales[right * batches.columns];
          if (!row_scales.empty()) results.row_scales = &row_scales[left * batches.rows];
          kernels::integer_gemm(
              byte_matrix(context.input(a_.data), left, batches.rows, batches.depth),
              packed_ ? packed_
                      : prepack(byte_matrix(context.input(b_.data), right, batches.depth,
                                            batches.columns),
                                false),
              {&a_zeros[left * batches.rows], zero_step, &b_zeros[right * batches.columns]},
              results, threads);
        });
  }

 private:
  // The factors from a sum to a step of the output, by row and by column. A single one for all rows
  // goes into those of the columns.
  std::pair<Array<float>, Array<float>> read_scales(const RunContext& context) const {
    if (!scales_) return {};
    const bool by_row = context.input(a_.scale).size() != 1;
    const auto shared =
        static_cast<float>(by_row ? 1 : to_double(context.input(a_.scale), "a_scale"));
    const auto step = static_cast<float>(to_double(context.input(kOutputScale), "y_scale"));
    const Array<float> columns = b_.expand<float>(context, b_.scale);
    for (float& scale : columns) scale = shared * scale / step;
    return {by_row ? a_.expand<float>(context, a_.scale) : Array<float>(), columns};
  }

  Tensor dequantized(const RunContext& context, const Side& side) const {
    const auto& batches = context.state<MatMulBatches>();
    Tensor values = converted(context.input(side.data), DType::kFloat64);
    const Array<double> zeros = side.expand<double>(context, side.zero_point);
    const Array<double> scales = side.expand<double>(context, side.scale);
    for (int64_t at = 0; at < values.size(); ++at) {
      const int64_t line = side.is_left ? at / batches.depth
                                        : at / batches.columns / batches.depth * batches.columns +
                                              at % batches.columns;
      values.data<double>()[at] = (values.data<double>()[at] - zeros[line]) * scales[line];
    }
    return values;
  }

  void multiply_as_doubles(RunContext& context) const {
    const auto& batches = context.state<MatMulBatches>();
    const Tensor a = dequantized(context, a_);
    const Tensor b = dequantized(context, b_);
    Tensor& output = context.output(0);
    const Array<double> results(output.size());
    for (int64_t batch = 0; batch < batches.count; ++batch) {
      multiply<double>(
          {a.data<double>() + batches.a_matrix(batch) * batches.rows * batches.depth,
           batches.depth},
          {b.data<double>() + batches.b_matrix(batch) * batches.depth * batches.columns,
           batches.columns},
          &results[batch * batches.rows * batches.columns], batches.rows, batches.depth,
          batches.columns, context.threads());
    }
    const double step = to_double(context.input(kOutputScale), "y_scale");
    const double zero = to_double(context.input(kOutputZeroPoint), "y_zero_point");
    const bool rounds = kByteTypes.contains(output.type());
    const double low = output.type() == DType::kInt8 ? -128 : 0;
    for (double& result : results) {
      result = rounds ? std::clamp(std::nearbyint(result / step) + zero, low, low + 255)
                      : result / step + zero;
    }
    convert_elements(DType::kFloat64, results.data(), output.type(), output.bytes(), output.size());
  }

  bool scales_;
  Side a_;
  Side b_;
  bool has_float8_;
  kernels::PackedMatrix packed_;
};

SARD_OPERATORS(
    {.name = "MatMulInteger",
     .since = 10,
     .signature = "A:T1, B:T2, a_zero_point?:T1, b_zero_point?:T2 -> Y:int32",
     .types = {{{"T1", kByteTypes}, {"T2", kByteTypes}}},
     .create = make<IntegerMatMul>},
    {.name = "QLinearMatMul",
     .since = 10,
     .signature = "a:T1, a_scale:TS, a_zero_point:T1, b:T2, b_scale:TS, b_zero_point:T2, "
                  "y_scale:TS, y_zero_point:T3 -> y:T3",
     .types = {{{"TS", kHalfTypes | DType::kFloat32},
                {"T1", kByteTypes | kFloat8Types},
                {"T2", kByteTypes | kFloat8Types},
                {"T3", kByteTypes | kFloat8Types}}},
     .create = make<IntegerMatMul>})

}  // namespace sard::ops::integer_matmul_op
