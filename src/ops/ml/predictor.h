// The frame of every classifier and regressor: blocks of rows in, scores and labels out.
#pragma once

#include <optional>
#include <vector>

#include "ops/ml/feature_rows.h"
#include "ops/ml/ml_attributes.h"
#include "ops/ml/post_transform.h"

namespace sard::ops {

struct ScoreForm;

// The part that differs between kinds of model.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // Throws unless rows may have this many features.
  virtual void require_width(int64_t width) const = 0;
  // Raw scores per row.
  virtual int64_t columns(int64_t width) const = 0;

  // The most rows to score in one call, and to read at once from the block.
  virtual int64_t block_rows() const = 0;
  virtual int64_t read_rows() const { return block_rows(); }
  virtual int64_t scratch_bytes(int64_t rows) const = 0;

  // Returns the raw scores, as [row][column], in `scratch`. A model that elects each row's class
  // itself writes `classes`; otherwise the highest score wins.
  virtual double* score(FeatureRows& rows, std::byte* scratch, int32_t* classes) const = 0;
  virtual bool elects() const { return false; }
  // As Operator's.
  virtual void remember(const ScoreForm& /*form*/, Attributes& /*attributes*/) const {}
};

// What a two-class model with one raw score s gives for the first class.
enum class FirstClass { kNegated, kComplement };

struct ScoreForm {
  std::optional<Tensor> labels;  // of a classifier
  std::vector<double> offsets;   // one per raw score, or none
  FirstClass first_class = FirstClass::kNegated;
  PostTransform transform = PostTransform::kNone;
};

// Whether the node is the form for sparse rows, and the type in which it reads rows.
bool reads_sparse_rows(const NodeInfo& node);
DType row_type(const NodeInfo& node);

Tensor class_labels(const Attributes& attributes, std::string_view integers_name);

void require_feature_count(int64_t width, int64_t expected);

std::unique_ptr<Operator> make_predictor(const NodeInfo& node, std::unique_ptr<Scorer> scorer,
                                         ScoreForm form);

constexpr OperatorDef classifier_definition(std::string_view name, std::string_view attributes,
                                            decltype(OperatorDef::create) create) {
  return {.name = name,
          .domain = kMlDomain,
          .signature = "X:T1 -> Y:T2, Z:float",
          .types = {{{"T1", kFeatureTypes}, {"T2", DType::kString | DType::kInt64}}},
          .attributes = attributes,
          .create = create};
}

constexpr OperatorDef regressor_definition(std::string_view name, std::string_view attributes,
                                           decltype(OperatorDef::create) create) {
  return {.name = name,
          .domain = kMlDomain,
          .signature = "X:T -> Y:float",
          .types = {{{"T", kFeatureTypes}}},
          .attributes = attributes,
          .create = create};
}

}  // namespace sard::ops
