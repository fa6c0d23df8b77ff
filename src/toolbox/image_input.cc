#include "toolbox/image_input.h"

#include "base/paths.h"
#include "onnx/input_file.h"
#include "ops/builtin.h"
#include "passes/framework/analysis.h"
#include "registry/invoke.h"
#include "tensor/convert.h"

namespace sard::toolbox {
namespace {

// For an operator whose output has its first input's type. An input that is none is absent.
Tensor apply_operator(std::string op_type, Attributes attributes, std::vector<Value> inputs) {
  constexpr int kOpset = 20;
  Graph graph;
  Node node = {.op_type = std::move(op_type), .opset = kOpset, .attributes = std::move(attributes)};
  std::vector<Value*> operands;
  for (Value& input : inputs) {
    node.inputs.push_back(input.is_none() ? kAbsent : graph.add_constant(input.tensor()));
    operands.push_back(input.is_none() ? nullptr : &input);
  }
  node.outputs = {graph.add_value()};
  const Node& added = graph.node(graph.add_node(std::move(node)));
  PassContext context = {builtin_registry()};
  analyze(graph, context);
  Value output = Tensor::borrow(inputs[0].tensor().type(), {0}, nullptr);
  const std::array results = {&output};
  Call call = {.inputs = operands, .outputs = results};
  if ((added.signature->definition.traits & kDynamicOutputs) != 0) {
    RunContext run(call);
    added.op->run(run);
  } else {
    infer_outputs(*added.op, call);
    run_on_heap(*added.op, call);
  }
  return output.tensor();
}

struct ImageLayout {
  bool has_batch = true;
  bool channels_last = false;
  int64_t channels = 3;
  int64_t height = 0;  // 0 if it is free
  int64_t width = 0;
};

ImageLayout layout_of(const ValueInfo& input) {
  SARD_REQUIRE(input.type.is_tensor() && kNumberTypes.contains(input.type.element),
               ErrorCode::kInvalidArgument, "an image cannot be an input of type {}", input.type);
  if (!input.shape) return {};
  const Dims& shape = *input.shape;
  SARD_REQUIRE(shape.rank() == 3 || shape.rank() == 4, ErrorCode::kInvalidArgument,
               "an image needs an input of 3 or 4 dimensions, but this one is {}", shape);
  const Dims image = shape.from(shape.rank() - 3);
  const auto size = [&](int axis) { return image[axis].known() ? image[axis].value() : 0; };
  const bool last = size(0) != 3 && (size(2) == 3 || (size(0) != 1 && size(2) == 1));
  const int64_t channels = size(last ? 2 : 0);
  SARD_REQUIRE(channels == 0 || channels == 1 || channels == 3, ErrorCode::kInvalidArgument,
               "an image has 1 or 3 channels, first or last, but the input is {}", shape);
  return {shape.rank() == 4, last, channels == 1 ? 1 : 3, size(last ? 0 : 1), size(last ? 1 : 2)};
}

// Height, width and channels, as floats from 0 to 255.
Tensor decode_image(const std::filesystem::path& path, std::string format) {
  const onnx::InputFile file(path);
  Tensor stream(DType::kUint8, {file.size()});
  file.read(0, file.size(), stream.bytes());
  file.require_unchanged();
  const Tensor image =
      apply_operator("ImageDecoder", {{"pixel_format", std::move(format)}}, {stream});
  SARD_REQUIRE(image.size() > 0, ErrorCode::kInvalidArgument,
               "cannot read '{}': it is no image, or is damaged", utf8_of(path));
  return converted(image, DType::kFloat32);
}

// At least `height` by `width`. Like Pillow's bilinear filter, this averages when it shrinks.
Tensor scale_image(const Tensor& image, int64_t height, int64_t width,
                   const ImageOptions& options) {
  Shape shape = {height, width, image.dim(2)};
  if (!options.stretches) {
    const auto rows = static_cast<double>(image.dim(0));
    const auto columns = static_cast<double>(image.dim(1));
    const double factor =
        options.short_side > 0
            ? static_cast<double>(options.short_side) / std::min(rows, columns)
            : std::max(static_cast<double>(height) / rows, static_cast<double>(width) / columns);
    constexpr double kRounding = 1e-6;
    shape[0] = convert_number<int64_t>(rows * factor + kRounding);
    shape[1] = convert_number<int64_t>(columns * factor + kRounding);
    SARD_REQUIRE(shape[0] >= height && shape[1] >= width, ErrorCode::kInvalidArgument,
                 "scaled to {}x{}, the image is too small to be cropped to {}x{}", shape[0],
                 shape[1], height, width);
  }
  if (shape == image.shape()) return image;
  return apply_operator(
      "Resize",
      {{"mode", std::string("linear")}, {"antialias", int64_t{1}}, {"exclude_outside", int64_t{1}}},
      {image, Value(), Value(), Tensor::vector<int64_t>({shape.begin(), shape.end()})});
}

}  // namespace

Tensor read_image(const std::filesystem::path& path, const ValueInfo& input,
                  const ImageOptions& options) {
  const ImageLayout layout = layout_of(input);
  const int64_t channels = layout.channels;
  const bool is_float = kFloatTypes.contains(input.type.element);
  const ImageOptions plain;
  SARD_REQUIRE(is_float || (options.mean == plain.mean && options.deviation == plain.deviation),
               ErrorCode::kInvalidArgument, "an input of type {} cannot be normalized", input.type);
  Tensor image = decode_image(path, channels == 1 ? "Grayscale" : options.is_bgr ? "BGR" : "RGB");
  int64_t height = options.height > 0 ? options.height : layout.height;
  int64_t width = options.width > 0 ? options.width : layout.width;
  if (height == 0 && width == 0 && options.short_side > 0) {
    image = scale_image(image, 0, 0, options);
  } else if (height > 0 || width > 0) {
    // A side that is free keeps the image's proportions.
    const auto in_proportion = [&](int64_t other, int axis) {
      return std::max<int64_t>(checked_mul(other, image.dim(axis)) / image.dim(1 - axis), 1);
    };
    if (height == 0) height = in_proportion(width, 0);
    if (width == 0) width = in_proportion(height, 1);
    image = scale_image(image, height, width, options);
  }
  if (height == 0) std::tie(height, width) = std::pair(image.dim(0), image.dim(1));

  Shape shape =
      layout.channels_last ? Shape{height, width, channels} : Shape{channels, height, width};
  if (layout.has_batch) shape.insert(0, 1);
  Tensor result(DType::kFloat32, shape);
  const int64_t corner = (image.dim(0) - height) / 2 * image.dim(1) + (image.dim(1) - width) / 2;
  for (int64_t pixel = 0; pixel < height * width; ++pixel) {
    const float* from =
        image.data<float>() + (corner + pixel / width * image.dim(1) + pixel % width) * channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t to =
          layout.channels_last ? pixel * channels + channel : channel * height * width + pixel;
      result.data<float>()[to] =
          is_float ? (from[channel] / 255 - options.mean[channel]) / options.deviation[channel]
                   : std::round(from[channel]);
    }
  }
  return converted(result, input.type.element);
}

}  // namespace sard::toolbox
