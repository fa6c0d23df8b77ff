#include "ops/ml/linear_scorer.h"

#include "kernels/gemm/gemm.h"
#include "kernels/reduce/distances.h"

namespace sard::ops {
namespace {

// A matrix product pays from this many columns on.
constexpr int64_t kLeastProductColumns = 5;

class LinearScorer final : public Scorer {
 public:
  LinearScorer(const NodeInfo& node, const Floats& weights, int64_t columns)
      : columns_(columns),
        width_(std::ssize(weights) / columns),
        sparse_(reads_sparse_rows(node)),
        doubles_(row_type(node) == DType::kFloat64) {
    if (!sparse_ && !doubles_ && columns >= kLeastProductColumns) {
      packed_ = kernels::pack_float_panels(
          kernels::MatrixView::dense(weights.data(), columns, width_).transposed());
      return;
    }
    weights_ = Array<float>(std::ssize(weights));
    for (int64_t at = 0; at < weights_.size(); ++at) {
      weights_[sparse_ ? at % width_ * columns + at / width_ : at] = weights[at];
    }
  }

  void require_width(int64_t width) const override { require_feature_count(width, width_); }
  int64_t columns(int64_t /*width*/) const override { return columns_; }

  int64_t block_rows() const override {
    constexpr int64_t kTileRows = 12;
    const int64_t cost = sparse_ ? 32 * columns_ : width_ + columns_;
    return std::min(round_up(rows_per_task(cost), kTileRows), 40 * kTileRows);
  }
  int64_t read_rows() const override { return sparse_ ? 0 : block_rows(); }
  int64_t scratch_bytes(int64_t rows) const override {
    return checked_mul(rows, columns_, sizeof(double) + sizeof(float));
  }

  double* score(FeatureRows& rows, std::byte* scratch, int32_t* /*classes*/) const override {
    auto* totals = reinterpret_cast<double*>(scratch);
    const int64_t count = rows.count();
    if (packed_) {
      auto* products = reinterpret_cast<float*>(totals + count * columns_);
      kernels::gemm(static_cast<const float*>(rows.read(0, count)), width_, count, packed_,
                    products, columns_);
      std::copy_n(products, count * columns_, totals);
      return totals;
    }
    std::fill_n(totals, count * columns_, 0.0);
    if (sparse_) {
      for (int64_t row = 0; row < count; ++row) {
        add_entries(rows.sparse_row(row), totals + row * columns_);
      }
      return totals;
    }
    const void* x = rows.read(0, count);
    for (int64_t column = 0; column < columns_; ++column) {
      const float* weights = &weights_[column * width_];
      doubles_ ? add_dot_products(static_cast<const double*>(x), width_, count, weights, width_,
                                  totals + column, columns_)
               : kernels::add_dot_products(static_cast<const float*>(x), width_, count, weights,
                                           width_, totals + column, columns_);
    }
    return totals;
  }

 private:
  void add_entries(std::span<const SparseEntry> entries, double* totals) const {
    const float* weights = weights_.data();
    if (columns_ < kLeastProductColumns) {
      for (int64_t column = 0; column < columns_; ++column) {
        double total = 0;
        for (const SparseEntry entry : entries) {
          total += double{entry.value} * weights[entry.column * columns_ + column];
        }
        totals[column] = total;
      }
      return;
    }
    for (const SparseEntry entry : entries) {
      const float* own = weights + entry.column * columns_;
      for (int64_t column = 0; column < columns_; ++column) {
        totals[column] += double{entry.value} * own[column];
      }
    }
  }

  int64_t columns_;
  int64_t width_;
  bool sparse_;
  bool doubles_;
  Array<float> weights_;  // [feature][column] for sparse rows, otherwise [column][feature]
  kernels::PackedMatrix packed_;
};

}  // namespace

std::unique_ptr<Scorer> make_linear_scorer(const NodeInfo& node, const Floats& weights,
                                           int64_t columns) {
  SARD_REQUIRE(columns > 0 && !weights.empty() && std::ssize(weights) % columns == 0,
               "{} coefficients cannot be shared equally among {} scores", weights.size(), columns);
  return std::make_unique<LinearScorer>(node, weights, columns);
}

void add_dot_products(const double* rows, int64_t row_stride, int64_t count, const float* weights,
                      int64_t depth, double* totals, int64_t totals_stride) {
  for (int64_t row = 0; row < count; ++row, rows += row_stride) {
    double even = 0;
    double odd = 0;
    for (int64_t at = 0; at + 1 < depth; at += 2) {
      even += rows[at] * weights[at];
      odd += rows[at + 1] * weights[at + 1];
    }
    if (depth % 2 != 0) even += rows[depth - 1] * weights[depth - 1];
    totals[row * totals_stride] += even + odd;
  }
}

}  // namespace sard::ops
