// Reads and checks the two ways in which attributes describe trees.
#pragma once

#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "kernels/forest/forest_source.h"

namespace sard::ops {

// The floats of the attribute `name`, or the tensor `name`_as_tensor.
class RealList {
 public:
  RealList(const Attributes& attributes, const std::string& name);

  int64_t size() const { return floats_.empty() ? doubles_.size() : std::ssize(floats_); }
  double operator[](int64_t index) const {
    return floats_.empty() ? doubles_.data<double>()[index] : floats_[index];
  }

 private:
  const Floats& floats_;
  Tensor doubles_;
};

// TreeEnsembleClassifier's and TreeEnsembleRegressor's, where nodes have ids, and the names of the
// votes' attributes start with `prefix`. The source's target count and aggregate must be set.
void read_numbered_trees(const Attributes& attributes, const std::string& prefix,
                         kernels::ForestSource& source);

// TreeEnsemble's, where splits and leaves are known by position. The target count must be set.
void read_indexed_trees(const Attributes& attributes, kernels::ForestSource& source);

}  // namespace sard::ops
