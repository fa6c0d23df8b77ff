#include <algorithm>

#include "ops/common/integer_list.h"
#include "ops/indexing/scattering.h"

namespace sard::ops::col2im_op {

// How blocks lie along one axis of the image.
struct BlockAxis {
  int64_t image;
  int64_t block;
  int64_t dilation;
  int64_t stride;
  int64_t pad;
  int64_t blocks;
};

using Geometry = AxisList<BlockAxis>;

// Appends, for one place within a block, the pixel that it falls on in each block; -1 in the
// padding.
int64_t* locate_pixels(const Geometry& geometry, const Shape& place, int index, int64_t pixel,
                       int64_t* positions) {
  const BlockAxis& axis = geometry[index];
  for (int64_t block = 0; block < axis.blocks; ++block) {
    const int64_t at = block * axis.stride + place[index] * axis.dilation - axis.pad;
    const int64_t inner = pixel < 0 || at < 0 || at >= axis.image ? -1 : pixel * axis.image + at;
    if (index + 1 == geometry.rank()) {
      *positions++ = inner;
    } else {
      positions = locate_pixels(geometry, place, index + 1, inner, positions);
    }
  }
  return positions;
}

class Col2Im final : public Operator {
 public:
  explicit Col2Im(const NodeInfo& node)
      : dilations_(node.attributes.get_ints("dilations")),
        strides_(node.attributes.get_ints("strides")),
        pads_(node.attributes.get_ints("pads")),
        add_(slice_combiner(node.input_type(0), ScatterReduction::kAdd)) {}

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0, 3, "input");
    const Dims image = context.dims(1);
    const Dims block = context.dims(2);
    const Dim block_size = product(block);
    Dims output = {input[0], Dim()};
    output.append(image);
    if (all_known(image) && all_known(block)) {
      Dim blocks = 1;
      for (const BlockAxis& axis : geometry(context.value(1), context.value(2))) {
        blocks = blocks * axis.blocks;
      }
      unify(input[2], blocks, "the input's last dimension and the number of blocks");
    }
    output[1] = input[1] / block_size;
    SARD_REQUIRE((output[1] * block_size).may_be(input[1]),
                 "the input's {} rows are not a multiple of a block's {} elements", input[1],
                 block_size);
    context.set_shape(0, output);
  }

  void prepare(PrepareContext& context) const override {
    const Geometry axes = geometry(context.input(1), context.input(2));
    const Shape& output = context.output(0).shape();
    Array<int64_t>& positions = context.state<Array<int64_t>>();
    positions = Array<int64_t>(context.input(0).size() / (output[0] * output[1]));
    Shape place = Shape::filled(axes.rank(), 0);
    for (int64_t* next = positions.begin(); next < positions.end();) {
      next = locate_pixels(axes, place, 0, 0, next);
      for (int axis = axes.rank() - 1; axis >= 0 && ++place[axis] == axes[axis].block; --axis) {
        place[axis] = 0;
      }
    }
  }

  void run(RunContext& context) const override {
    const Array<int64_t>& positions = context.state<Array<int64_t>>();
    Tensor& output = context.output(0);
    const int64_t planes = output.dim(0) * output.dim(1);
    const int64_t pixels = output.size() / planes;
    const int64_t width = element_size(output.type());
    const auto add_planes = [&](int64_t first, int64_t last) {
      for (int64_t plane = first; plane < last; ++plane) {
        std::byte* image = output.bytes() + plane * pixels * width;
        if (output.type() == DType::kString) {
          std::fill_n(output.data<std::string>() + plane * pixels, pixels, "");
        } else {
          std::fill_n(image, pixels * width, std::byte{0});
        }
        add_(context.input(0).bytes() + plane * positions.size() * width, positions, 1, image);
      }
    };
    context.threads().for_range(planes, rows_per_task(positions.size()), add_planes);
  }

 private:
  Geometry geometry(IntegerList image, IntegerList block) const {
    const int64_t rank = image.size();
    SARD_REQUIRE(rank > 0 && block.size() == rank,
                 "image_shape and block_shape must be equally long, but have {} and {} entries",
                 rank, block.size());
    const auto entry = [](const Ints& list, std::string_view name, int64_t size, int64_t index,
                          int64_t least) {
      if (list.empty()) return least;
      SARD_REQUIRE(std::ssize(list) == size && list[index] >= least,
                   "{} must have {} entries of at least {}", name, size, least);
      return list[index];
    };
    Geometry axes;
    for (int64_t index = 0; index < rank; ++index) {
      BlockAxis axis = {image[index], block[index], entry(dilations_, "dilations", rank, index, 1),
                        entry(strides_, "strides", rank, index, 1),
                        entry(pads_, "pads", 2 * rank, index, 0)};
      SARD_REQUIRE(axis.image > 0 && axis.block > 0,
                   "image_shape and block_shape must be positive");
      const int64_t padded = checked_add(checked_add(axis.image, axis.pad),
                                         entry(pads_, "pads", 2 * rank, rank + index, 0));
      const int64_t reach = checked_mul(axis.block - 1, axis.dilation);
      SARD_REQUIRE(reach < padded, "a block does not fit the padded image's length, {}, on axis {}",
                   padded, index);
      axis.blocks = (padded - reach - 1) / axis.stride + 1;
      axes.push_back(axis);
    }
    return axes;
  }

  Ints dilations_;
  Ints strides_;
  Ints pads_;
  SliceCombiner add_;
};

SARD_OPERATORS({.name = "Col2Im",
                .since = 18,
                .signature = "input:T, image_shape:int64, block_shape:int64 -> output:T",
                .types = {{{"T", kNumberTypes | kComplexTypes | DType::kBool | DType::kString}}},
                .attributes = "dilations:ints, pads:ints, strides:ints",
                .shape_inputs = inputs_at(1, 2),
                .traits = kWidensHalves,
                .create = make<Col2Im>})

}  // namespace sard::ops::col2im_op
