#include "ops/ml/predictor.h"

#include <limits>

#include "base/charges.h"

namespace sard::ops {
namespace {

class Predictor final : public Operator {
 public:
  Predictor(const NodeInfo& node, std::unique_ptr<Scorer> scorer, ScoreForm form)
      : scorer_(std::move(scorer)),
        form_(std::move(form)),
        sparse_(reads_sparse_rows(node)),
        copies_rows_(sparse_ || node.input_type(0) != row_type(node)),
        read_width_(element_size(row_type(node))),
        scores_output_(form_.labels ? 1 : 0) {}

  void remember(Attributes& attributes) const override { scorer_->remember(form_, attributes); }

  void infer(ShapeContext& context) const override {
    if (form_.labels) context.set_type(0, {form_.labels->type()});
    Dims shape = sparse_ ? Dims{context.shape(1, 1, "ends")[0], *context.value(2).data<int64_t>()}
                 : context.has_shape(0) ? context.shape(0)
                                        : Dims{Dim(), Dim()};
    SARD_REQUIRE(shape.rank() == 1 || shape.rank() == 2,
                 "X must have shape [N, F] or [F], but has {}", shape);
    if (shape.rank() == 1) shape.insert(0, 1);
    if (shape[1].known()) scorer_->require_width(shape[1].value());
    const int64_t raw = scorer_->columns(shape[1].known() ? shape[1].value() : -1);
    if (form_.labels) context.set_shape(0, {shape[0]});
    context.set_shape(scores_output_, {shape[0], is_paired(raw) ? 2 : raw});
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    plan.rows = context.output(scores_output_).dim(0);
    plan.width = sparse_ ? *context.input(2).data<int64_t>() : context.input(0).shape().back();
    plan.raw_columns = scorer_->columns(plan.width);
    plan.block_rows = std::min(scorer_->block_rows(), plan.rows);
    const auto aligned = [](int64_t bytes) { return round_up(bytes, kBufferAlignment); };
    const int64_t read_rows = copies_rows_ ? std::min(scorer_->read_rows(), plan.rows) : 0;
    plan.room_offset = aligned(scorer_->scratch_bytes(plan.block_rows));
    plan.classes_offset =
        checked_add(plan.room_offset, aligned(checked_mul(read_rows, plan.width, read_width_)));
    plan.worker_bytes =
        checked_add(plan.classes_offset, aligned(checked_mul(plan.block_rows, sizeof(int32_t))));
    const int64_t workers = plan.rows > plan.block_rows ? context.threads().count() : 1;
    plan.scratch = context.reserve<std::byte>(checked_mul(plan.worker_bytes, workers));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    context.threads().for_each(ceil_div(plan.rows, plan.block_rows), [&](int64_t task, int worker) {
      const int64_t first = task * plan.block_rows;
      run_block(context, first, std::min(plan.block_rows, plan.rows - first),
                context.scratch(plan.scratch) + worker * plan.worker_bytes);
    });
  }

 private:
  struct Plan {
    int64_t rows;
    int64_t width;
    int64_t raw_columns;
    int64_t block_rows;
    // Each worker has the scorer's scratch, then room for rows, then the rows' classes.
    int64_t room_offset;
    int64_t classes_offset;
    int64_t worker_bytes;
    Scratch<std::byte> scratch;
  };

  bool is_paired(int64_t raw_columns) const {
    return raw_columns == 1 && form_.labels && form_.labels->size() == 2;
  }

  void run_block(RunContext& context, int64_t first, int64_t count, std::byte* scratch) const {
    const Plan& plan = context.state<Plan>();
    std::byte* room = scratch + plan.room_offset;
    auto* classes = reinterpret_cast<int32_t*>(scratch + plan.classes_offset);
    FeatureRows rows = sparse_ ? FeatureRows(SparseRows(context.input(0), context.input(1)),
                                             plan.width, first, count, room)
                               : FeatureRows(context.input(0), plan.width, first, count, room);
    double* raw = scorer_->score(rows, scratch, classes);
    for (size_t column = 0; column < form_.offsets.size(); ++column) {
      for (int64_t row = 0; row < count; ++row) {
        raw[row * plan.raw_columns + column] += form_.offsets[column];
      }
    }
    Tensor& output = context.output(scores_output_);
    const int64_t columns = output.dim(1);
    dispatch<float, double>(output.type(), [&]<class T>() {
      T* scores = output.data<T>() + first * columns;
      round_scores(raw, count, plan.raw_columns, scores);
      if (form_.labels && !scorer_->elects()) {
        for (int64_t row = 0; row < count; ++row) {
          classes[row] = highest(scores + row * columns, columns);
        }
      }
      apply_post_transform(form_.transform, scores, count, columns);
    });
    if (!form_.labels) return;
    const auto write_labels = [&]<class T>() {
      T* labels = context.output(0).data<T>() + first;
      for (int64_t row = 0; row < count; ++row) labels[row] = form_.labels->data<T>()[classes[row]];
    };
    if (form_.labels->type() == DType::kString)
      return write_labels.template operator()<ChargedText>();
    write_labels.template operator()<int64_t>();
  }

  // Classes are compared after rounding, which brings back the ties that a forest's weights lost
  // when they were stored as floats.
  template <class T>
  void round_scores(const double* raw, int64_t rows, int64_t raw_columns, T* scores) const {
    if (!is_paired(raw_columns)) {
      for (int64_t at = 0; at < rows * raw_columns; ++at) scores[at] = static_cast<T>(raw[at]);
      return;
    }
    const T sum = form_.first_class == FirstClass::kComplement ? 1 : 0;
    for (int64_t row = 0; row < rows; ++row) {
      scores[2 * row + 1] = static_cast<T>(raw[row]);
      scores[2 * row] = sum - scores[2 * row + 1];
    }
  }

  template <class T>
  static int32_t highest(const T* scores, int64_t columns) {
    int32_t best = 0;
    T peak = scores[0];
    for (int32_t column = 1; column < columns; ++column) {
      best += (column - best) & -static_cast<int32_t>(scores[column] > peak);
      peak = std::max(peak, scores[column]);
    }
    return best;
  }

  std::unique_ptr<Scorer> scorer_;
  ScoreForm form_;
  bool sparse_;
  bool copies_rows_;
  int64_t read_width_;
  size_t scores_output_;
};

}  // namespace

bool reads_sparse_rows(const NodeInfo& node) { return node.definition.domain == kFusedDomain; }

DType row_type(const NodeInfo& node) {
  const bool floats = reads_sparse_rows(node) || kHalfTypes.contains(node.input_type(0));
  return floats ? DType::kFloat32 : FeatureRows::read_type(node.input_type(0));
}

Tensor class_labels(const Attributes& attributes, std::string_view integers_name) {
  Tensor labels = required_list(attributes, {integers_name, "classlabels_strings"});
  SARD_REQUIRE(labels.size() > 0 && labels.size() <= std::numeric_limits<int32_t>::max(),
               "a classifier cannot have {} class labels", labels.size());
  return labels;
}

void require_feature_count(int64_t width, int64_t expected) {
  SARD_REQUIRE(width == expected, "X has {} features, but the model has {}", width, expected);
}

std::unique_ptr<Operator> make_predictor(const NodeInfo& node, std::unique_ptr<Scorer> scorer,
                                         ScoreForm form) {
  return std::make_unique<Predictor>(node, std::move(scorer), std::move(form));
}

}  // namespace sard::ops
