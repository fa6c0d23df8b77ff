// What the operators of ai.onnx.ml share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "registry/operator.h"

namespace sard::ops {

inline constexpr TypeSet kFeatureTypes = DType::kFloat32 | DType::kFloat64 | kIndexTypes;

// The elements of whichever of these lists or tensors has any, in one axis. At most one may.
std::optional<Tensor> optional_list(const Attributes& attributes,
                                    std::initializer_list<std::string_view> names);
Tensor required_list(const Attributes& attributes, std::initializer_list<std::string_view> names);

// Requires a list of one entry, or of one per feature on the last axis of `shape`.
void require_per_feature(std::string_view name, int64_t entries, const Dims& shape);

// Writes map(x[i], feature) to y[i], where `features` is the length of the last axis.
template <class In, class Out, class Map>
void map_features(RunContext& context, int64_t features, const Map& map) {
  const In* x = context.input(0).data<In>();
  Out* y = context.output(0).data<Out>();
  const auto map_rows = [&](int64_t first, int64_t last) {
    if (features == 1) {
      for (int64_t at = first; at < last; ++at) y[at] = map(x[at], 0);
      return;
    }
    for (int64_t at = first * features; at < last * features; at += features) {
      for (int64_t feature = 0; feature < features; ++feature) {
        y[at + feature] = map(x[at + feature], feature);
      }
    }
  };
  context.threads().for_range(context.input(0).size() / features, rows_per_task(features),
                              map_rows);
}

}  // namespace sard::ops
