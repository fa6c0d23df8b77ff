#include "ops/ml/key_index.h"
#include "ops/ml/ml_attributes.h"
#include "ops/ml/sparse_rows.h"
#include "tensor/convert.h"

namespace sard::ops::one_hot_encoder_op {

class Categories : public Operator {
 public:
  explicit Categories(const NodeInfo& node)
      : index_(required_list(node.attributes, {"cats_int64s", "cats_strings"})),
        allows_unknown_(node.attributes.get_flag("zeros", true)) {
    index_.require_type(node.input_type(0), "the categories");
    SARD_REQUIRE(index_.size() > 0, "there must be at least one category");
  }

 protected:
  int64_t count() const { return index_.size(); }

  // Calls visit(element, category), with a negative category for an unknown one.
  template <class Visit>
  void for_each(const Tensor& input, int64_t first, int64_t last, const Visit& visit) const {
    index_.for_each(input, first, last, [&](int64_t at, int32_t category) {
      if (!allows_unknown_ && category == KeyIndex::kNotFound) fail_unknown(input.part(at, {}));
      visit(at, category);
    });
  }

 private:
  [[noreturn]] static void fail_unknown(const Tensor& value) {
    fail("'{}' is not among the categories",
         value.type() == DType::kString  ? *value.data<std::string>()
         : value.type() == DType::kInt64 ? fmt::to_string(*value.data<int64_t>())
                                         : fmt::to_string(to_double(value, "X")));
  }

  KeyIndex index_;
  bool allows_unknown_;
};

class OneHotEncoder final : public Categories {
 public:
  using Categories::Categories;

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    shape.push_back(count());
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    auto* output = context.output(0).data<float>();
    const int64_t grain = std::min(KeyIndex::kGrain, rows_per_task(count()));
    context.threads().for_range(input.size(), grain, [&](int64_t first, int64_t last) {
      std::fill(output + first * count(), output + last * count(), 0.0F);
      for_each(input, first, last, [&](int64_t at, int32_t category) {
        if (category >= 0) output[at * count() + category] = 1;
      });
    });
  }
};

// Each element of X makes a row of one entry.
class SparseOneHotEncoder final : public Categories {
 public:
  using Categories::Categories;

  void infer(ShapeContext& context) const override {
    const Dims shape = {context.has_shape(0) ? product(context.shape(0)) : Dim()};
    context.set_shape(0, shape);
    context.set_shape(1, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    auto* entries = context.output(0).data<SparseEntry>();
    auto* ends = context.output(1).data<int64_t>();
    context.threads().for_range(input.size(), KeyIndex::kGrain, [&](int64_t first, int64_t last) {
      for_each(input, first, last, [&](int64_t at, int32_t category) {
        entries[at] = category >= 0 ? SparseEntry{category, 1} : SparseEntry{0, 0};
        ends[at] = at + 1;
      });
    });
  }
};

constexpr std::string_view kAttributes = "cats_int64s:ints, cats_strings:strings, zeros:int";

std::unique_ptr<Operator> make_sparse(const NodeInfo& node) {
  return make<SparseOneHotEncoder>(node);
}

SARD_OPERATORS({.name = "OneHotEncoder",
                .domain = kMlDomain,
                .signature = "X:T -> Y:float",
                .types = {{{"T", kFeatureTypes | DType::kString}}},
                .attributes = kAttributes,
                .create = make<OneHotEncoder>})

}  // namespace sard::ops::one_hot_encoder_op
