#include "ops/common/matrix_product.h"
#include "registry/operator.h"

namespace sard::ops::matmul_op {

class MatMul final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    context.set_shape(0, matmul_dims(context.shape(0), context.shape(1)));
  }

  void pack(PackContext& context) override { packed_ = prepack_weights(context, 1); }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    MatMulBatches& batches = state.batches;
    const Tensor& b = context.input(1);
    batches = MatMulBatches(context.input(0).shape(), b.shape());
    if (b.rank() <= 2) batches.rows *= std::exchange(batches.count, 1);
    if (b.type() != DType::kFloat32 || packed_) {
      state.splits_batch = false;
      state.work =
          context.reserve<std::byte>(gemm_scratch_size(batches.rows, packed_, context.threads()));
      return;
    }
    state.splits_batch = batches.count >= int64_t{2} * context.threads().count() &&
                         context.output(0).size() > kStreamingGrain / (batches.depth / 8 + 1);
    state.panel_floats = round_up(kernels::float_panels_size(batches.depth, batches.columns), 16);
    state.rounding =
        kernels::rounding_for(context.precision(), batches.rows, batches.depth, batches.columns);
    state.work_bytes = gemm_scratch_size(
        batches.rows, view_panels(state.rounding, nullptr, batches.depth, batches.columns),
        state.splits_batch ? Threads() : context.threads());
    const int copies = state.splits_batch ? context.threads().count() : 1;
    state.panels = context.reserve<float>(checked_mul(state.panel_floats, copies));
    state.work = context.reserve<std::byte>(checked_mul(state.work_bytes, copies));
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    const Threads outer = state.splits_batch ? context.threads() : Threads();
    const Threads inner = state.splits_batch ? Threads() : context.threads();
    outer.for_each(state.batches.count, [&](int64_t batch, int worker) {
      dispatch<float, double, int32_t, int64_t, uint32_t, uint64_t>(
          context.input(0).type(),
          [&]<class T>() { multiply_one<T>(context, batch, worker, inner); });
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(call.input(0).shape().back());
  }

 private:
  struct State {
    MatMulBatches batches;
    bool splits_batch = false;
    kernels::Rounding rounding = kernels::Rounding::kNone;
    int64_t panel_floats = 0;  // of each worker
    int64_t work_bytes = 0;
    Scratch<float> panels;
    Scratch<std::byte> work;
  };

  template <class T>
  void multiply_one(RunContext& context, int64_t batch, int worker, Threads threads) const {
    const State& state = context.state<State>();
    const int64_t rows = state.batches.rows;
    const int64_t depth = state.batches.depth;
    const int64_t columns = state.batches.columns;
    const T* a = context.input(0).data<T>() + state.batches.a_matrix(batch) * rows * depth;
    const T* b = context.input(1).data<T>() + state.batches.b_matrix(batch) * depth * columns;
    T* c = context.output(0).data<T>() + batch * rows * columns;
    if constexpr (std::is_same_v<T, float>) {
      if (packed_)
        return gemm(a, depth, rows, packed_, c, columns, {}, threads, context.scratch(state.work));
      float* panels = context.scratch(state.panels) + worker * state.panel_floats;
      gemm(a, depth, rows,
           pack_panels(state.rounding, kernels::MatrixView::dense(b, depth, columns), panels,
                       threads),
           c, columns, {}, threads, context.scratch(state.work) + worker * state.work_bytes);
    } else {
      multiply<T>({a, depth}, {b, columns}, c, rows, depth, columns, threads);
    }
  }

  kernels::PackedMatrix packed_;
};

SARD_OPERATORS({.name = "MatMul",
                .signature = "A:T, B:T -> Y:T",
                .types = {{{"T", kMatrixTypes}}},
                .traits = kWidensHalves,
                .create = make<MatMul>})

}  // namespace sard::ops::matmul_op
