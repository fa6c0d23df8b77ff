#include <algorithm>
#include <cmath>
#include <optional>

#include "ops/common/integer_list.h"
#include "ops/image/resizing_operator.h"
#include "tensor/convert.h"

namespace sard::ops::resize_op {

enum Input : size_t { kData, kRegion, kScales, kSizes };

enum class AspectPolicy { kStretch, kNotLarger, kNotSmaller };

SamplingOptions parse_sampling(const NodeInfo& node) {
  const Attributes& attributes = node.attributes;
  SamplingOptions options;
  options.interpolation =
      attributes.get_string("mode", "") == "bilinear"  // as opset 1 spells it
          ? Interpolation::kLinear
          : attributes.get_choice<Interpolation>("mode", {"nearest", "linear", "cubic"});
  options.cubic_a = attributes.get_float("cubic_coeff_a", -0.75F);
  SARD_REQUIRE(options.interpolation == Interpolation::kNearest ||
                   !(DType::kBool | DType::kString).contains(node.input_type(kData)),
               "elements of type {} can be resized in mode 'nearest' only", node.input_type(kData));
  if (node.definition.since < 11) return options;
  options.coordinates = attributes.get_choice<CoordinateMap>(
      "coordinate_transformation_mode",
      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
       "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  options.rounding = attributes.get_choice<NearestRounding>(
      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  options.antialias = attributes.get_flag("antialias");
  options.exclude_outside = attributes.get_flag("exclude_outside");
  return options;
}

// Upsample's, before they became an input.
Tensor attribute_scales(const Attributes& attributes) {
  if (!attributes.has("height_scale")) {
    return Tensor::vector<float>(attributes.get_floats("scales"));
  }
  return Tensor::vector<float>(
      Floats{1, 1, attributes.get_float("height_scale"), attributes.get_float("width_scale")});
}

Tensor extrapolation_value(float value, DType type) {
  Tensor scalar = Tensor::zeros(type, {});
  if (type == DType::kString) return scalar;
  const DType part = type == DType::kComplex64    ? DType::kFloat32
                     : type == DType::kComplex128 ? DType::kFloat64
                                                  : type;
  convert_elements(DType::kFloat32, &value, part, scalar.bytes(), 1);
  return scalar;
}

int64_t whole_length(double length) {
  SARD_REQUIRE(length >= 0 && length < 0x1p62, "an axis cannot be resized to a length of {}",
               length);
  return static_cast<int64_t>(length);
}

// The product is rounded to float, the scale's type, so that 0.7 times 10 is 7.
int64_t scaled_length(const ResizedAxis& axis) {
  const double length = static_cast<double>(axis.input) *
                        std::abs(axis.region_end - axis.region_start) * axis.scale.value();
  return whole_length(length < 0x1p22 ? static_cast<float>(length) : length);
}

class Resize final : public ResizingOperator {
 public:
  explicit Resize(const NodeInfo& node)
      : options_(parse_sampling(node)),
        policy_(node.attributes.get_choice<AspectPolicy>("keep_aspect_ratio_policy",
                                                         {"stretch", "not_larger", "not_smaller"})),
        axes_(node.attributes.get_ints("axes")),
        scales_input_(node.definition.since < 11 ? size_t{1} : size_t{kScales}),
        scales_(attribute_scales(node.attributes)),
        extrapolation_(extrapolation_value(node.attributes.get_float("extrapolation_value", 0),
                                           node.input_type(kData))) {
    SARD_REQUIRE(!crops() || node.has_input(kRegion), "tf_crop_and_resize needs input 'roi'");
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(kData);
    const Shape listed = listed_axes(shape.rank());
    const Dims input = shape;
    // What a value that is not known yet leaves of the shape.
    for (const int64_t axis : listed) shape[axis] = Dim();
    try {
      const Dims sizes = context.has_input(kSizes) ? context.dims(kSizes) : Dims();
      const Tensor& scales =
          context.has_input(scales_input_) ? context.value(scales_input_) : scales_;
      check_target(sizes, scales, listed.rank());
      if (sizes.empty()) {
        infer_scaled(input, scales, crops() ? &context.value(kRegion) : nullptr, shape);
      } else if (policy_ == AspectPolicy::kStretch) {
        for (int index = 0; index < listed.rank(); ++index) shape[listed[index]] = sizes[index];
      } else {
        const ResizedAxes axes = resolve(input, scales, to_shape(sizes), nullptr);
        for (const int64_t axis : listed) shape[axis] = axes[axis].output;
      }
    } catch (const Undetermined&) {
      return context.set_shape(0, shape);
    }
    context.set_shape(0, shape);
  }

  const SamplingOptions& sampling() const override { return options_; }

  ResizedAxes resized_axes(const CallView& context) const override {
    const IntegerList given = given_list(context, kSizes);
    Shape sizes;
    for (int64_t index = 0; index < given.size(); ++index) sizes.push_back(given[index]);
    const Tensor& scales =
        context.has_input(scales_input_) ? context.input(scales_input_) : scales_;
    ResizedAxes axes = resolve(to_dims(context.input(kData).shape()), scales, sizes,
                               crops() ? &context.input(kRegion) : nullptr);
    if (is_copied(axes)) {
      for (ResizedAxis& axis : axes) axis.scale = {};
    }
    return axes;
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(kData);
    SARD_REQUIRE(input.size() > 0, "an empty input cannot be resized to shape {}",
                 context.output(0).shape());
    context.state<Resampler>().plan(input.type(), resized_axes(context), options_,
                                    context.threads().count());
  }

  void run(RunContext& context) const override {
    const Resampler& resampler = context.state<Resampler>();
    resampler.run(context.input(kData), context.output(0), context.threads());
    if (crops()) resampler.extrapolate(extrapolation_, context.output(0));
  }

 private:
  bool crops() const { return options_.coordinates == CoordinateMap::kCropAndResize; }

  // Given images, and scales too near 1 to change any length, PyTorch and ONNX Runtime both copy
  // the input, where the standard's formula would stretch it.
  bool is_copied(const ResizedAxes& axes) const {
    const auto keeps_length = [](const ResizedAxis& axis) { return axis.output == axis.input; };
    return !crops() && options_.interpolation != Interpolation::kCubic && axes.rank() > 2 &&
           axes[0].unchanged() && axes[1].unchanged() && std::ranges::all_of(axes, keeps_length);
  }

  Shape listed_axes(int rank) const {
    return axes_.empty() ? all_axes(rank) : distinct_axes(axes_, rank);
  }

  // An empty tensor stands for an absent one, since opset 11 cannot leave `scales` out.
  static void check_target(const Dims& sizes, const Tensor& scales, int axes) {
    SARD_REQUIRE(sizes.empty() || scales.size() == 0, "give either scales or sizes, not both");
    SARD_REQUIRE(sizes.rank() + scales.size() == axes,
                 "scales or sizes must have {} entries, but they have {} and {}", axes,
                 scales.size(), sizes.rank());
    for (const float scale : scales.elements<float>()) {
      SARD_REQUIRE(scale > 0 && std::isfinite(scale), "a scale is {}, but must be positive", scale);
    }
    for (const Dim size : sizes) {
      SARD_REQUIRE(!size.known() || size.value() >= 0, "sizes {} has a negative entry", sizes);
    }
  }

  void infer_scaled(const Dims& input, const Tensor& scales, const Tensor* region,
                    Dims& output) const {
    Dims stand_in = input;
    for (Dim& dim : stand_in) dim = dim.known() ? dim : 0;
    const ResizedAxes axes = resolve(stand_in, scales, {}, region);
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (input[axis].known()) {
        output[axis] = axes[axis].output;
      } else if (axes[axis].unchanged()) {
        output[axis] = input[axis];
      }
    }
  }

  // For a target that check_target has accepted.
  ResizedAxes resolve(const Dims& input, const Tensor& scales, const Shape& sizes,
                      const Tensor* region) const {
    const Shape listed = listed_axes(input.rank());
    ResizedAxes axes = ResizedAxes::filled(input.rank(), {});
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (input[axis].known()) axes[axis].input = axes[axis].output = input[axis].value();
    }
    if (region != nullptr) read_region(*region, listed, axes);
    for (int index = 0; index < listed.rank(); ++index) {
      ResizedAxis& axis = axes[listed[index]];
      const auto length = static_cast<double>(input[listed[index]].value());
      axis.scale = sizes.empty() ? ResizeScale{scales.data<float>()[index], 1, true}
                                 : ResizeScale{static_cast<double>(sizes[index]), length};
      axis.output = sizes.empty() ? scaled_length(axis) : sizes[index];
    }
    if (!sizes.empty() && policy_ != AspectPolicy::kStretch) keep_aspect_ratio(listed, axes);
    return axes;
  }

  static void read_region(const Tensor& region, const Shape& listed, ResizedAxes& axes) {
    SARD_REQUIRE(region.size() == int64_t{2} * listed.rank(),
                 "roi must have 2 entries for each of {} axes, but has {}", listed.rank(),
                 region.size());
    const Tensor bounds = converted(region, DType::kFloat64);
    for (int index = 0; index < listed.rank(); ++index) {
      axes[listed[index]].region_start = bounds.data<double>()[index];
      axes[listed[index]].region_end = bounds.data<double>()[listed.rank() + index];
    }
  }

  void keep_aspect_ratio(const Shape& listed, ResizedAxes& axes) const {
    ResizeScale common = axes[listed[0]].scale;
    for (const int64_t axis : listed) {
      SARD_REQUIRE(axes[axis].input > 0, "axis {} is empty, so there is no aspect ratio", axis);
      const bool smaller = axes[axis].scale.value() < common.value();
      if (smaller == (policy_ == AspectPolicy::kNotLarger)) common = axes[axis].scale;
    }
    for (const int64_t axis : listed) {
      const auto length = static_cast<double>(axes[axis].input);
      axes[axis].scale = common;
      axes[axis].output = whole_length(length * common.numerator / common.denominator + 0.5);
    }
  }

  SamplingOptions options_;
  AspectPolicy policy_;
  Ints axes_;
  size_t scales_input_;
  Tensor scales_;
  Tensor extrapolation_;
};

constexpr TypeSet kResizedTypes = kNumberTypes | kComplexTypes | DType::kBool | DType::kString;

constexpr OperatorDef scaled_by_input(std::string_view name, int since) {
  return {.name = name,
          .since = since,
          .signature = "X:T, scales:float -> Y:T",
          .types = {{{"T", kResizedTypes}}},
          .attributes = "mode:string",
          .shape_inputs = inputs_at(1),
          .traits = kWidensHalves,
          .create = make<Resize>};
}

SARD_OPERATORS({.name = "Upsample",
                .signature = "X:T -> Y:T",
                .types = {{{"T", kResizedTypes}}},
                .attributes = "height_scale:float, mode:string, scales:floats, width_scale:float",
                .traits = kWidensHalves,
                .create = make<Resize>},
               scaled_by_input("Upsample", 9), scaled_by_input("Resize", 10),
               {.name = "Resize",
                .since = 11,
                .signature = "X:T1, roi?:T2, scales?:float, sizes?:int64 -> Y:T1",
                .types = {{{"T1", kResizedTypes}, {"T2", kFloatTypes}}},
                .attributes = "antialias:int, axes:ints, coordinate_transformation_mode:string, "
                              "cubic_coeff_a:float, exclude_outside:int, "
                              "extrapolation_value:float, keep_aspect_ratio_policy:string, "
                              "mode:string, nearest_mode:string",
                .shape_inputs = inputs_at(kRegion, kScales, kSizes),
                .traits = kWidensHalves,
                .create = make<Resize>})

}  // namespace sard::ops::resize_op
