#include "registry/contexts.h"

#include <algorithm>

#include "registry/operator.h"

namespace sard {

size_t NodeInfo::subgraph(std::string_view attribute) const {
  const auto match = std::ranges::find(subgraph_names, attribute);
  SARD_REQUIRE(match != subgraph_names.end(), "graph attribute '{}' is required", attribute);
  return match - subgraph_names.begin();
}

Dims ShapeContext::dims(size_t index) const {
  const Tensor& tensor = value(index);
  if (tensor.size() > kMaxRank) fail_rank_limit(tensor.size());
  if (tensor.type() == DType::kInt64) {
    return {tensor.data<int64_t>(), tensor.data<int64_t>() + tensor.size()};
  }
  const std::vector<int64_t> numbers = to_integers(tensor);
  return {numbers.begin(), numbers.end()};
}

std::vector<ValueInfo> ShapeContext::infer_subgraph(size_t /*subgraph*/,
                                                    std::span<const ValueInfo> /*inputs*/) {
  fail(ErrorCode::kInternal, "an operator with subgraphs must have dynamic outputs");
}

const Graph& ShapeContext::subgraph(size_t /*index*/) const {
  fail(ErrorCode::kInternal, "subgraphs can be looked at only at load");
}

ValueInfo ShapeContext::info(size_t index) const {
  if (!has_shape(index)) return {type(index), std::nullopt};
  return {type(index), shape(index)};
}

Dims ShapeContext::shape(size_t index, int rank, std::string_view what) const {
  if (!has_shape(index)) return Dims::filled(rank, Dim());
  Dims dims = shape(index);
  SARD_REQUIRE(dims.rank() == rank, "{} must have rank {}, but has shape {}", what, rank, dims);
  return dims;
}

Tensor& RunContext::allocate_output(size_t index, DType type, const Shape& shape) const {
  *call_.outputs[index] = Tensor(type, shape);
  return output(index);
}

void RunContext::set_output(size_t index, const Value& value) const {
  if (has_output(index)) *call_.outputs[index] = value.retained();
}

void ViewOperator::run(RunContext& context) const {
  const Tensor& input = context.input(0);
  copy_elements(input.type(), input.bytes(), context.output(0).bytes(), input.size());
}

}  // namespace sard
