// Each operand first loses the axes that only it has. Then they are multiplied two at a time, and
// transposed only where their axes cannot be read as matrices.
#include <bitset>
#include <cstring>
#include <variant>

#include "base/run_limits.h"
#include "ops/common/reduction_plan.h"
#include "ops/common/strided_copy.h"
#include "ops/linear_algebra/contraction.h"
#include "ops/linear_algebra/einsum_equation.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::einsum_op {

using LabelSet = std::bitset<kLabelCount>;

// Values are numbered: the inputs, and then each step's result.
struct Step {
  std::variant<StridedCopy, ReductionPlan, Contraction> work;
  size_t left;
  size_t right;
  int64_t size;
  Scratch<std::byte> result;  // The last step writes the output instead.
};

using Steps = std::vector<Step>;

// A view of a value, without repeated labels and without axes of size 1.
struct Term {
  size_t value;
  Labels labels;
  Shape strides;

  LabelSet label_set() const {
    LabelSet set;
    for (const Label label : labels) set.set(label);
    return set;
  }
  int64_t position(Label label) const { return std::ranges::find(labels, label) - labels.begin(); }
  int64_t stride(Label label) const { return strides[position(label)]; }
};

Labels among(const Labels& labels, const LabelSet& set) {
  Labels chosen;
  for (const Label label : labels) {
    if (set[label]) chosen.push_back(label);
  }
  return chosen;
}

Labels joined(Labels first, const Labels& second, const Labels& third) {
  first.append(second);
  first.append(third);
  return first;
}

class Planner {
 public:
  Planner(PrepareContext& context, DType type, const LabelledAxes& axes)
      : context_(context), steps_(context.state<Steps>()), type_(type), sizes_(axes.sizes) {
    for (const Label label : axes.output) {
      if (!sizes_[label].is(1)) output_.push_back(label);
    }
    for (size_t input = 0; input < axes.inputs.size(); ++input)
      add_input(input, axes.inputs[input]);
  }

  void plan() {
    for (size_t index = 0; index < terms_.size(); ++index) sum_private_axes(index);
    while (terms_.size() > 1) contract_with_best_partner();
    if (steps_.empty() || terms_[0].labels != output_) rearranged(terms_[0], output_);
    for (size_t index = 0; index + 1 < steps_.size(); ++index) {
      steps_[index].result =
          context_.reserve<std::byte>(checked_mul(steps_[index].size, element_size(type_)));
    }
  }

 private:
  void add_input(size_t input, const Labels& labels) {
    const Shape& shape = context_.input(input).shape();
    const Shape strides = contiguous_strides(shape);
    Term term = {input};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      if (term.position(labels[axis]) == term.labels.rank()) {
        term.labels.push_back(labels[axis]);
        term.strides.push_back(0);
      }
      term.strides[term.position(labels[axis])] += strides[axis];
    }
    terms_.push_back(term);
    for (const Label label : term.labels) ++uses_[label];
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const Label label : labels) shape.push_back(sizes_[label].value());
    return shape;
  }

  // The labels of these terms that the output or another term has too.
  LabelSet needed_beyond(const Term& first, const Term& second = {}) const {
    const LabelSet left = first.label_set();
    const LabelSet right = second.label_set();
    LabelSet needed;
    for (const Label label : output_) needed.set(label);
    for (int label = 0; label < kLabelCount; ++label) {
      if (uses_[label] > int{left[label]} + int{right[label]}) needed.set(label);
    }
    return needed & (left | right);
  }

  template <class Work>
  Term add_step(const Work& work, size_t left, size_t right, const Labels& labels) {
    steps_.push_back({work, left, right, product(shape_of(labels))});
    return {context_.input_count() + steps_.size() - 1, labels,
            contiguous_strides(shape_of(labels))};
  }

  Term rearranged(const Term& term, const Labels& order) {
    Shape strides;
    for (const Label label : order) strides.push_back(term.stride(label));
    StridedCopy copy;
    copy.plan(type_, shape_of(order), strides);
    return add_step(copy, term.value, term.value, order);
  }

  void sum_private_axes(size_t index) {
    Term& term = terms_[index];
    const LabelSet kept = needed_beyond(term);
    if (kept == term.label_set()) return;
    if (term.strides != contiguous_strides(shape_of(term.labels)))
      term = rearranged(term, term.labels);
    AxisSet summed;
    for (int axis = 0; axis < term.labels.rank(); ++axis) summed[axis] = !kept[term.labels[axis]];
    ReductionPlan sum;
    sum.prepare(context_, type_, shape_of(term.labels), summed);
    term = add_step(sum, term.value, term.value, among(term.labels, kept));
  }

  // Multiplies the first term by the one that leaves the smallest result.
  void contract_with_best_partner() {
    check_run_limits();
    const auto partner =
        std::ranges::min_element(terms_.begin() + 1, terms_.end(), {}, [&](const Term& term) {
          const LabelSet kept = needed_beyond(terms_[0], term);
          double size = 1;
          for (int label = 0; label < kLabelCount; ++label) {
            if (kept[label]) size *= static_cast<double>(sizes_[label].value());
          }
          return size;
        });
    const Term result = contract(terms_[0], *partner);
    for (const Label label : terms_[0].labels) --uses_[label];
    for (const Label label : partner->labels) --uses_[label];
    for (const Label label : result.labels) ++uses_[label];
    terms_[0] = result;
    terms_.erase(partner);
  }

  // The stride of several axes taken as one, if they have one.
  std::optional<int64_t> merged_stride(const Term& term, const Labels& labels) const {
    for (int axis = 1; axis < labels.rank(); ++axis) {
      if (term.stride(labels[axis - 1]) != term.stride(labels[axis]) * sizes_[labels[axis]].value())
        return std::nullopt;
    }
    return labels.empty() ? 1 : term.stride(labels.back());
  }

  Term contract(Term a, Term b) {
    const LabelSet kept = needed_beyond(a, b);
    const LabelSet shared = a.label_set() & b.label_set();
    // The side whose own axes the output has last supplies the columns.
    const Labels own = among(output_, kept & ~shared);
    if (!own.empty() && a.label_set()[own.back()] && (b.label_set() & ~shared).any())
      std::swap(a, b);
    // A vector is best on the left, where the matrix can be read in either order.
    if (b.label_set() == shared && merged_stride(a, among(a.labels, ~kept)) != 1) std::swap(a, b);
    const Labels batch = among(a.labels, shared & kept);
    const Labels depth = among(a.labels, shared & ~kept);
    const Labels rows = among(a.labels, ~shared);
    const Labels columns = among(b.labels, ~shared);
    if (!merged_stride(a, rows) || merged_stride(a, depth) != 1)
      a = rearranged(a, joined(batch, rows, depth));
    if (!merged_stride(b, depth) || !merged_stride(b, columns))
      b = rearranged(b, joined(batch, depth, columns));
    Contraction work = {.batch = shape_of(batch),
                        .rows = product(shape_of(rows)),
                        .depth = product(shape_of(depth)),
                        .columns = product(shape_of(columns)),
                        .a_row_stride = merged_stride(a, rows).value_or(0),
                        .b_depth_stride = merged_stride(b, depth).value_or(0),
                        .b_column_stride = merged_stride(b, columns).value_or(0)};
    for (const Label label : batch) {
      work.a_batch_strides.push_back(a.stride(label));
      work.b_batch_strides.push_back(b.stride(label));
    }
    return add_step(work, a.value, b.value, joined(batch, rows, columns));
  }

  PrepareContext& context_;
  Steps& steps_;
  DType type_;
  const std::array<Dim, kLabelCount>& sizes_;
  Labels output_;
  std::vector<Term> terms_;
  std::array<int, kLabelCount> uses_{};  // by the terms
};

class Einsum final : public Operator {
 public:
  explicit Einsum(const NodeInfo& node)
      : equation_(node.attributes.get_string("equation"), node.input_types.size()),
        type_(kIntegerTypes.contains(node.input_type(0)) ? DType::kInt64 : node.input_type(0)) {}

  void infer(ShapeContext& context) const override {
    std::vector<Dims> shapes(context.input_count());
    for (size_t index = 0; index < shapes.size(); ++index) shapes[index] = context.shape(index);
    const LabelledAxes axes = equation_.label(shapes);
    Dims shape;
    for (const Label label : axes.output) shape.push_back(axes.sizes[label]);
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Steps>().clear();
    std::vector<Dims> shapes;
    for (size_t index = 0; index < context.input_count(); ++index) {
      if (context.input(index).size() == 0) return;
      shapes.push_back(to_dims(context.input(index).shape()));
    }
    Planner(context, type_, equation_.label(shapes)).plan();
  }

  void run(RunContext& context) const override {
    const Steps& steps = context.state<Steps>();
    Tensor& output = context.output(0);
    if (steps.empty()) {  // a sum of nothing
      std::memset(output.bytes(), 0, output.byte_size());
      return;
    }
    std::vector<Tensor> inputs(context.input_count());
    for (size_t index = 0; index < inputs.size(); ++index)
      inputs[index] = converted(context.input(index), type_);
    Tensor result = output.type() == type_ ? output : Tensor(type_, output.shape());
    const auto place = [&](size_t value) {
      if (value < inputs.size()) return inputs[value].bytes();
      value -= inputs.size();
      return value + 1 == steps.size() ? result.bytes() : context.scratch(steps[value].result);
    };
    for (size_t index = 0; index < steps.size(); ++index) {
      perform(context, steps[index], place(steps[index].left), place(steps[index].right),
              place(inputs.size() + index));
    }
    if (output.type() != type_)
      convert_elements(type_, result.bytes(), output.type(), output.bytes(), output.size());
  }

 private:
  void perform(RunContext& context, const Step& step, const void* left, const void* right,
               void* result) const {
    if (const auto* copy = std::get_if<StridedCopy>(&step.work))
      return copy->run(left, result, context.threads());
    if (const auto* sum = std::get_if<ReductionPlan>(&step.work))
      return sum->run(context, kernels::Fold::kSum, left, result);
    dispatch<float, double, int64_t>(type_, [&]<class T>() {
      std::get<Contraction>(step.work).run(static_cast<const T*>(left),
                                           static_cast<const T*>(right), static_cast<T*>(result),
                                           context.threads(), context.precision());
    });
  }

  EinsumEquation equation_;
  DType type_;  // of the arithmetic
};

SARD_OPERATORS({.name = "Einsum",
                .since = 12,
                .signature = "Inputs...:T -> Output:T",
                .types = {{{"T", kNumberTypes}}},
                .attributes = "equation:string",
                .traits = kWidensHalves,
                .create = make<Einsum>})

}  // namespace sard::ops::einsum_op
