// Pad, Resize and Upsample: one axis at a time, by a table of positions that the host works out.
#include "ops/common/lines.h"
#include "ops/image/resizing_operator.h"
#include "ops/movement/movement_attributes.h"
#include "tensor/convert.h"
#include "vulkan/encoding/copies.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::resampling_kernel {

struct Pass {
  int axis;
  Tensor starts;     // int64, for each output position; negative for the filling element
  int64_t taps = 0;  // 0 where elements are only moved
  Span extra;        // the weights, or the filling element
};

void encode_passes(Encoder& encoder, const std::vector<Pass>& passes) {
  const int64_t words = element_words(encoder.output().type());
  Shape shape = encoder.input(0).shape();
  Span from = encoder.source(0);
  if (passes.empty()) return encode_copy(encoder, from, encoder.target(), {{{from.size, 1, 1}}});
  for (const Pass& pass : passes) {
    const ops::Lines lines = ops::Lines::along(shape, pass.axis);
    shape[pass.axis] = pass.starts.size();
    const Span to = &pass == &passes.back() ? encoder.target()
                                            : encoder.temporary(checked_mul(product(shape), words));
    const Span starts = encoder.table(converted(pass.starts, DType::kInt32));
    const int64_t inner = lines.inner * words;
    const int64_t from_words = lines.length * inner;
    const int64_t to_words = pass.starts.size() * inner;
    for (const Part part : encoder.parts(lines.outer, {from_words, to_words})) {
      const int64_t count = part.count * to_words;
      encoder.launch(
          {.shader = "resample",
           .constants = {pass.taps > 0},
           .parameters = {count, inner, pass.starts.size(), lines.length, pass.taps, words},
           .bindings = {part.of(to, to_words), part.of(from, from_words), starts, pass.extra},
           .groups = groups_for(count),
           .loop_iterations = pass.taps});
    }
    from = to;
  }
}

class Pad final : public Kernel {
 public:
  explicit Pad(const KernelInfo& node) : attributes_(node) {}

  void encode(Encoder& encoder) const override {
    encoder.prepare_on_cpu();  // refuses to repeat the elements of an axis that has none
    const Shape& input = encoder.input(0).shape();
    const Shape& output = encoder.output().shape();
    const Shape before = attributes_.before(encoder);
    const Span value = filling(encoder);
    std::vector<Pass> passes;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (before[axis] != 0 || input[axis] != output[axis])
        passes.push_back({axis, starts(input[axis], output[axis], before[axis]), 0, value});
    }
    encode_passes(encoder, passes);
  }

 private:
  Span filling(Encoder& encoder) const {
    const Span given = encoder.source(ops::PadAttributes::kValue);
    if (given.size > 0) return given;
    return encoder.table(attributes_.value.size() > 0 ? attributes_.value
                                                      : Tensor::zeros(encoder.output().type(), {}));
  }

  // A negative amount crops, as in ops::Padding.
  Tensor starts(int64_t input, int64_t output, int64_t before) const {
    const int64_t added = std::max<int64_t>(before, 0);
    const int64_t cropped = checked_sub(added, before);
    const int64_t kept = std::min(input - cropped, output - added);
    Tensor table(DType::kInt64, {output});
    int64_t position = -added;
    for (int64_t& start : table.elements<int64_t>()) {
      if (position >= 0 && position < kept) {
        start = cropped + position;
      } else if (attributes_.mode == ops::PadMode::kConstant) {
        start = -1;
      } else if (attributes_.mode == ops::PadMode::kReflect) {
        start = ops::repeated_position(attributes_.mode, cropped + position, input);
      } else {
        start = cropped + ops::repeated_position(attributes_.mode, position, kept);
      }
      ++position;
    }
    return table;
  }

  ops::PadAttributes attributes_;
};

class Resize final : public Kernel {
 public:
  explicit Resize(const KernelInfo& node) {
    const ops::SamplingOptions& sampling = resizer(node.cpu_operator).sampling();
    if (sampling.coordinates == ops::CoordinateMap::kCropAndResize)
      throw Unfit{"the GPU does not extrapolate"};
    if (sampling.interpolation != ops::Interpolation::kNearest &&
        node.output_type != DType::kFloat32)
      throw Unfit{"the GPU interpolates only floats"};
  }

  void encode(Encoder& encoder) const override {
    if (encoder.input(0).size() == 0) throw Unfit{"its input is empty"};
    const ops::ResizingOperator& op = resizer(encoder.cpu_operator());
    const ops::ResizedAxes axes = op.resized_axes(encoder);
    std::vector<Pass> passes;
    for (int axis = axes.rank() - 1; axis >= 0; --axis) {
      if (axes[axis].unchanged()) continue;
      const ops::Taps taps = ops::sampling_taps(axes[axis], op.sampling());
      Pass& pass = passes.emplace_back(Pass{axis, Tensor::vector<int64_t>(taps.starts)});
      if (taps.weights.empty()) continue;
      pass.taps = taps.count;
      pass.extra = encoder.table(converted(Tensor::vector<double>(taps.weights), DType::kFloat32));
    }
    encode_passes(encoder, passes);
  }

 private:
  static const ops::ResizingOperator& resizer(const Operator& op) {
    return dynamic_cast<const ops::ResizingOperator&>(op);
  }
};

std::vector<KernelDef> definitions() {
  return {{.name = "Pad",
           .attributes = "mode paddings pads value",
           .inputs = 4,
           .types = kDeviceTypes,
           .create = make<Pad>},
          {.name = "Upsample",
           .attributes = "height_scale mode scales width_scale",
           .inputs = 2,
           .types = kDeviceTypes,
           .create = make<Resize>},
          {.name = "Resize",
           .attributes = "antialias axes coordinate_transformation_mode cubic_coeff_a "
                         "exclude_outside extrapolation_value keep_aspect_ratio_policy mode "
                         "nearest_mode",
           .inputs = 4,
           .types = kDeviceTypes,
           .create = make<Resize>}};
}

}  // namespace sard::vulkan::resampling_kernel
