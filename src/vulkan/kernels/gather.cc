// Gather, GatherElements and GatherND.
#include "ops/indexing/gather_attributes.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::gather_kernel {

// The output is a grid of slices. Each lies in the data at a place that depends on its position in
// the grid and on a tuple of indices.
struct Selection {
  struct Axis {
    int64_t size;
    int64_t stride;  // in the data's elements
  };

  int64_t slice;
  std::vector<Axis> grid;  // innermost first
  std::vector<Axis> indexed;
};

void encode_selection(Encoder& encoder, const Selection& selection) {
  if (std::max(selection.grid.size(), selection.indexed.size()) > codes::kGatherAxes)
    throw Unfit{"it gathers along too many axes"};
  if (selection.indexed.empty()) throw Unfit{"its tuples of indices are empty"};
  const Tensor& indices = encoder.input(1);
  const int64_t words = element_words(encoder.output().type());
  std::vector<Word> geometry = {selection.slice * words,
                                indices.size() / std::ssize(selection.indexed)};
  for (std::vector<Selection::Axis> axes : {selection.grid, selection.indexed}) {
    axes.resize(codes::kGatherAxes);
    for (const auto& [size, stride] : axes) geometry.insert(geometry.end(), {size, stride * words});
  }
  const Span data = encoder.source(0);
  const Span output = encoder.target();
  const Span status = encoder.status();
  // With a table that is too large to bind, each part of it fills in the slices that it holds.
  for (const Part written : encoder.parts(output.size, {1})) {
    for (const Part held : encoder.parts(data.size, {1})) {
      std::vector<Word> parameters = {written.first, written.count, held.first, held.count};
      parameters.insert(parameters.end(), geometry.begin(), geometry.end());
      encoder.launch(
          {.shader = "gather",
           .constants = {selection.grid.size(), selection.indexed.size(),
                         indices.type() == DType::kInt64},
           .parameters = std::move(parameters),
           .bindings = {written.of(output, 1), status, held.of(data, 1), encoder.source(1)},
           .groups = groups_for(written.count),
           .written = 2});
    }
  }
}

class Gather final : public Kernel {
 public:
  explicit Gather(const KernelInfo& node) : axis_(ops::gathered_axis(node)) {}

  void encode(Encoder& encoder) const override {
    const Shape& data = encoder.input(0).shape();
    const int axis = normalize_axis(axis_, data.rank());
    const int64_t inner = product(data, axis + 1, data.rank());
    encode_selection(encoder,
                     {inner,
                      {{encoder.input(1).size(), 0}, {product(data, 0, axis), data[axis] * inner}},
                      {{data[axis], inner}}});
  }

 private:
  int64_t axis_;
};

class GatherElements final : public Kernel {
 public:
  explicit GatherElements(const KernelInfo& node) : axis_(ops::gathered_axis(node)) {}

  void encode(Encoder& encoder) const override {
    const Shape& data = encoder.input(0).shape();
    const Shape strides = contiguous_strides(data);
    const int indexed = normalize_axis(axis_, data.rank());
    Selection selection = {1, {}, {{data[indexed], strides[indexed]}}};
    for (int axis = data.rank() - 1; axis >= 0; --axis)
      selection.grid.push_back({encoder.input(1).dim(axis), axis == indexed ? 0 : strides[axis]});
    encode_selection(encoder, selection);
  }

 private:
  int64_t axis_;
};

class GatherNd final : public Kernel {
 public:
  explicit GatherNd(const KernelInfo& node)
      : batch_axes_(static_cast<int>(ops::gather_batch_axes(node))) {}

  void encode(Encoder& encoder) const override {
    const Shape& data = encoder.input(0).shape();
    const Shape& indices = encoder.input(1).shape();
    const Shape strides = contiguous_strides(data);
    const int end = batch_axes_ + static_cast<int>(indices.back());
    Selection selection = {
        product(data, end, data.rank()),
        {{product(indices, batch_axes_, indices.rank() - 1), 0},
         {product(data, 0, batch_axes_), product(data, batch_axes_, data.rank())}}};
    for (int axis = batch_axes_; axis < end; ++axis)
      selection.indexed.push_back({data[axis], strides[axis]});
    encode_selection(encoder, selection);
  }

 private:
  int batch_axes_;
};

template <class K>
KernelDef row(std::string_view name, std::string_view attributes) {
  return {.name = name,
          .attributes = attributes,
          .inputs = 2,
          .types = kDeviceTypes,
          .create = make<K>};
}

std::vector<KernelDef> definitions() {
  return {row<Gather>("Gather", "axis"), row<GatherElements>("GatherElements", "axis"),
          row<GatherNd>("GatherND", "batch_dims")};
}

}  // namespace sard::vulkan::gather_kernel
