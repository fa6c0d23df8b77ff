#include "ops/common/matrix_product.h"
#include "ops/common/strided_copy.h"
#include "ops/linear_algebra/gemm_attributes.h"
#include "tensor/convert.h"

namespace sard::ops::gemm_op {

class Gemm final : public Operator {
 public:
  explicit Gemm(const NodeInfo& node) : attributes_(node), any_rank_(node.opset >= 29) {}

  void infer(ShapeContext& context) const override {
    Dims a = any_rank_ ? context.shape(0) : context.shape(0, 2, "A");
    Dims b = context.shape(1, 2, "B");
    if (attributes_.transposes_a && a.rank() > 1) std::swap(a[a.rank() - 2], a.back());
    if (attributes_.transposes_b) std::swap(b[0], b[1]);
    const Dims y = matmul_dims(a, b);
    context.set_shape(0, y);
    if (context.has_input(2)) require_broadcastable(context.shape(2), y, "C");
  }

  void pack(PackContext& context) override {
    packed_ = prepack_weights(context, 1, attributes_.transposes_b);
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    const Tensor& a = context.input(0);
    const Tensor& y = context.output(0);
    state.work = context.reserve<std::byte>(
        gemm_scratch_size(y.size() / y.shape().back(), packed_, context.threads()));
    if (swaps_axes_of(a)) {
      state.swapped_a = context.reserve<std::byte>(a.byte_size());
      const int64_t depth = a.dim(a.rank() - 2);
      const int64_t rows = a.shape().back();
      state.swap.plan_transpose(a.type(), {a.size() / depth / rows, depth, rows}, Shape{0, 2, 1});
    }
    if (!attributes_.adds_c) return;
    state.full_c = context.reserve<std::byte>(y.byte_size());
    state.expand.plan(y.type(), y.shape(), broadcast_strides(context.input(2).shape(), y.rank()));
  }

  void run(RunContext& context) const override {
    dispatch<float, double, int32_t, int64_t, uint32_t, uint64_t>(
        context.input(0).type(), [&]<class T>() {
          multiply_into_output<T>(context);
          if (attributes_.adds_c || attributes_.alpha != 1) scale_and_add<T>(context);
        });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(call.input(1).dim(attributes_.transposes_b ? 1 : 0));
  }

 private:
  struct State {
    StridedCopy swap;
    StridedCopy expand;
    Scratch<std::byte> swapped_a;
    Scratch<std::byte> full_c;
    Scratch<std::byte> work;
  };

  bool swaps_axes_of(const Tensor& a) const {
    return attributes_.transposes_a && a.rank() > 1 && a.size() > 0;
  }

  template <class T>
  void multiply_into_output(RunContext& context) const {
    const State& state = context.state<State>();
    const T* a = context.input(0).data<T>();
    if (swaps_axes_of(context.input(0))) {
      state.swap.run(a, context.scratch(state.swapped_a), context.threads());
      a = reinterpret_cast<const T*>(context.scratch(state.swapped_a));
    }
    const Tensor& b = context.input(1);
    Tensor& y = context.output(0);
    const int64_t depth = b.dim(attributes_.transposes_b ? 1 : 0);
    const int64_t columns = y.shape().back();
    if constexpr (std::is_same_v<T, float>) {
      if (packed_) {
        return kernels::gemm(a, depth, y.size() / columns, packed_, y.data<T>(), columns, {},
                             context.threads(), context.scratch(state.work));
      }
    }
    const Matrix<T> right = attributes_.transposes_b ? Matrix<T>{b.data<T>(), 1, depth}
                                                     : Matrix<T>{b.data<T>(), columns};
    multiply<T>({a, depth}, right, y.data<T>(), y.size() / columns, depth, columns,
                context.threads(), context.precision());
  }

  // Integers stay exact, and wrap around, as long as both factors are whole.
  template <class T>
  T combine(T product, T term) const {
    if constexpr (std::is_floating_point_v<T>) {
      return attributes_.alpha * product + attributes_.beta * term;
    } else if (attributes_.alpha == std::trunc(attributes_.alpha) &&
               attributes_.beta == std::trunc(attributes_.beta)) {
      const auto times = [](float factor, T value) {
        return static_cast<uint64_t>(convert_number<int64_t>(factor)) *
               static_cast<uint64_t>(value);
      };
      return static_cast<T>(times(attributes_.alpha, product) + times(attributes_.beta, term));
    } else {
      return convert_number<T>(attributes_.alpha * static_cast<double>(product) +
                               attributes_.beta * static_cast<double>(term));
    }
  }

  template <class T>
  void scale_and_add(RunContext& context) const {
    const std::span<T> y = context.output(0).elements<T>();
    if (!attributes_.adds_c) {
      for (T& value : y) value = combine<T>(value, 0);
      return;
    }
    const State& state = context.state<State>();
    auto* c = reinterpret_cast<T*>(context.scratch(state.full_c));
    state.expand.run(context.input(2).bytes(), c, context.threads());
    for (size_t index = 0; index < y.size(); ++index) y[index] = combine(y[index], c[index]);
  }

  GemmAttributes attributes_;
  bool any_rank_;
  kernels::PackedMatrix packed_;
};

constexpr OperatorDef definition(int since, std::string_view signature,
                                 std::string_view attributes) {
  return {.name = "Gemm",
          .since = since,
          .signature = signature,
          .types = {{{"T", kMatrixTypes}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make<Gemm>};
}

SARD_OPERATORS(definition(1, "A:T, B:T, C:T -> Y:T",
                          "alpha:float, beta:float, transA:int, transB:int, broadcast:int"),
               definition(11, "A:T, B:T, C?:T -> Y:T",
                          "alpha:float, beta:float, transA:int, transB:int"))

}  // namespace sard::ops::gemm_op
