// ConvInteger, and QLinearConv, which scales the same sums back to 8 bits. The image is padded and
// turned channels-last, so that a patch is a few long runs, and each block of results is turned
// back.
#include <cstring>

#include "kernels/integer_gemm.h"
#include "kernels/transpose.h"
#include "ops/common/window.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::integer_conv_op {

constexpr TypeSet kByteTypes = DType::kInt8 | DType::kUint8;
constexpr int64_t kBlockPixels = 96;

enum Input : uint8_t {
  kX,
  kXScale,
  kXZeroPoint,
  kW,
  kWScale,
  kWZeroPoint,
  kYScale,
  kYZeroPoint,
  kBias
};

struct Plan {
  kernels::Window window;    // on the padded image
  Shape image_strides;       // of the padded image's batch and spatial axes
  int64_t image_offset = 0;  // of its first real pixel
  int64_t image_bytes = 0;
  Array<int64_t> tap_offsets;  // if depthwise
  int64_t block = 0;           // output pixels of one task
  int64_t patch_bytes = 0;     // of a block, like the next
  int64_t result_bytes = 0;
  Scratch<uint8_t> image;
  Scratch<uint8_t> patches;  // for each worker, like the next
  Scratch<uint8_t> results;
};

// Moves the window's padding into the image.
void plan_padded_image(const Shape& x, Plan& plan) {
  Shape padded = {x[0]};
  for (const kernels::WindowAxis& axis : plan.window)
    padded.push_back(axis.input + axis.pad_begin + axis.pad_end);
  padded.push_back(x[1]);
  plan.image_bytes = product(padded);
  plan.image_strides = contiguous_strides(padded);
  plan.image_offset = 0;
  for (int index = 0; index < plan.window.rank(); ++index) {
    kernels::WindowAxis& axis = plan.window[index];
    plan.image_offset += axis.pad_begin * plan.image_strides[index + 1];
    axis.input = padded[index + 1];
    axis.pad_begin = axis.pad_end = 0;
  }
}

Array<int64_t> list_tap_offsets(const Plan& plan) {
  Array<int64_t> offsets(kernels::tap_count(plan.window), 0);
  for (int64_t tap = 0; tap < offsets.size(); ++tap) {
    for (int64_t axis = plan.window.rank() - 1, rest = tap; axis >= 0;
         rest /= plan.window[axis--].kernel) {
      offsets[tap] += rest % plan.window[axis].kernel * plan.window[axis].dilation *
                      plan.image_strides[axis + 1];
    }
  }
  return offsets;
}

void fill_padded_image(const Tensor& x, const Plan& plan, int32_t padding, uint8_t* image,
                       Threads threads) {
  if (plan.image_bytes != x.size()) std::memset(image, padding, plan.image_bytes);
  if (x.size() == 0) return;
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.size() / x.dim(0) / channels;
  const int64_t line = plan.image_bytes == x.size() ? pixels : x.shape().back();
  threads.for_range(
      x.dim(0) * pixels, round_up(rows_per_task(channels), std::min<int64_t>(line, 256)),
      [&](int64_t first, int64_t last) {
        for (int64_t count = 0; first < last; first += count) {
          count = std::min(last - first, line - first % line);
          int64_t offset = plan.image_offset + first / pixels * plan.image_strides[0];
          for (int64_t axis = x.rank() - 1, rest = first; axis >= 2; rest /= x.shape()[axis--]) {
            offset += rest % x.shape()[axis] * plan.image_strides[axis - 1];
          }
          kernels::transpose_2d(x.bytes() + first / pixels * pixels * channels + first % pixels,
                                pixels, image + offset, channels, channels, count, 1);
        }
      });
}

// What one run's blocks share.
struct Operands {
  int32_t x_zero = 0;
  Array<int32_t> w_zeros;
  Array<float> scales;
  Array<int32_t> channel_weights;                 // if depthwise
  std::span<const kernels::PackedBytes> filters;  // otherwise, for each group
  kernels::IntegerOutput output;
};

template <class T>
Array<T> per_channel(const Tensor* parameter, int64_t channels) {
  if (parameter == nullptr || parameter->size() == 1) {
    return {channels,
            parameter != nullptr ? static_cast<T>(to_double(*parameter, "a parameter")) : 0};
  }
  Array<T> values(channels);
  convert_elements(parameter->type(), parameter->bytes(), kDTypeOf<T>, values.data(), channels);
  return values;
}

class IntegerConv final : public Operator {
 public:
  explicit IntegerConv(const NodeInfo& node)
      : scales_(node.definition.name == "QLinearConv"),
        w_(scales_ ? kW : 1),
        w_zero_point_(scales_ ? kWZeroPoint : 3),
        groups_(node.attributes.get_int("group", 1)),
        window_(node.attributes) {
    SARD_REQUIRE(groups_ > 0, "group must be positive, but is {}", groups_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX);
    SARD_REQUIRE(x.rank() >= 3, "x must have a batch, a channel and a spatial axis");
    const Dims w = context.shape(w_, x.rank(), "w");
    unify(x[1], w[1] * groups_, "the channels of x and those of w in all groups");
    SARD_REQUIRE(!w[0].known() || w[0].value() % groups_ == 0,
                 "{} filters do not divide into {} groups", w[0], groups_);
    Dims shape = {x[0], w[0]};
    shape.append(window_.output_dims(x.from(2), w.from(2)));
    context.set_shape(0, shape);
    const auto require_size = [&](size_t input, std::string_view name, Dim size) {
      if (!context.has_input(input)) return;
      const Dim count = product(context.shape(input));
      SARD_REQUIRE(count.may_be(1) || count.may_be(size), "{} must hold {}, but holds {}", name,
                   size.is(1) ? "one number" : "one number, or one for each filter", count);
    };
    require_size(kXZeroPoint, "x_zero_point", 1);
    require_size(w_zero_point_, "w_zero_point", w[0]);
    if (!scales_) return;
    require_size(kXScale, "x_scale", 1);
    require_size(kWScale, "w_scale", w[0]);
    require_size(kYScale, "y_scale", 1);
    require_size(kYZeroPoint, "y_zero_point", 1);
    if (context.has_input(kBias))
      unify(context.shape(kBias, 1, "B")[0], w[0], "the length of B and the number of filters");
  }

  void pack(PackContext& context) override {
    const Tensor* w = context.constant(w_);
    if (w == nullptr || w->rank() < 3 || w->size() == 0 || w->dim(0) % groups_ != 0 ||
        is_depthwise(*w))
      return;
    packed_ = pack_filters(*w);
    for (kernels::PackedBytes& filters : packed_) kernels::tame_weights(filters);
    context.release(w_);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& x = context.input(kX);
    const Tensor& w = context.input(w_);
    Plan& plan = context.state<Plan>();
    plan.window = window_.resolve(x.shape().from(2), w.shape().from(2));
    plan_padded_image(x.shape(), plan);
    if (is_depthwise(w)) plan.tap_offsets = list_tap_offsets(plan);
    const int64_t patch = is_depthwise(w) ? 0 : product(w.shape(), 1, w.rank());
    const int64_t line = plan.window.back().output;
    plan.block = std::min(
        is_depthwise(w) && line < 4 * kBlockPixels ? round_up(kBlockPixels, line) : kBlockPixels,
        kernels::output_pixels(plan.window));
    plan.patch_bytes = round_up(checked_mul(plan.block, patch), kBufferAlignment);
    plan.result_bytes =
        round_up(checked_mul(plan.block, w.dim(0), element_size(context.output(0).type())),
                 kBufferAlignment);
    plan.image = context.reserve<uint8_t>(plan.image_bytes);
    plan.patches =
        context.reserve<uint8_t>(checked_mul(plan.patch_bytes, context.threads().count()));
    plan.results =
        context.reserve<uint8_t>(checked_mul(plan.result_bytes, context.threads().count()));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor& x = context.input(kX);
    const Tensor& w = context.input(w_);
    Operands operands = read_parameters(context);
    std::vector<kernels::PackedBytes> filters;
    if (is_depthwise(w)) {
      operands.channel_weights = arrange_channels(w, operands.w_zeros);
    } else {
      if (packed_.empty()) filters = pack_filters(w);
      operands.filters = packed_.empty() ? filters : packed_;
    }
    fill_padded_image(x, plan, operands.x_zero, context.scratch(plan.image), context.threads());
    const int64_t blocks = ceil_div(kernels::output_pixels(plan.window), plan.block);
    // With few blocks, each product is shared out instead.
    const bool by_blocks = x.dim(0) * blocks >= 2 * context.threads().count() || is_depthwise(w);
    (by_blocks ? context.threads() : Threads())
        .for_each(x.dim(0) * blocks, [&](int64_t task, int worker) {
          convolve_block(context, operands, task / blocks, task % blocks * plan.block, worker,
                         by_blocks ? Threads() : context.threads());
        });
  }

 private:
  bool is_depthwise(const Tensor& w) const {
    return groups_ > 1 && w.dim(0) == groups_ && w.dim(1) == 1;
  }

  // Each group's filters as columns, with a patch's order: by tap, and then by channel.
  std::vector<kernels::PackedBytes> pack_filters(const Tensor& w) const {
    const int64_t count = w.dim(0) / groups_;
    const int64_t channels = w.dim(1);
    const int64_t taps = product(w.shape(), 2, w.rank());
    const int64_t depth = channels * taps;
    const Array<uint8_t> rows(count * depth);
    const Array<uint8_t> columns(count * depth);
    std::vector<kernels::PackedBytes> filters;
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t start = 0; start < rows.size(); start += depth) {
        kernels::transpose_2d(w.bytes() + group * rows.size() + start, taps, &rows[start], channels,
                              channels, taps, 1);
      }
      kernels::transpose_2d(rows.data(), depth, columns.data(), count, count, depth, 1);
      filters.push_back(
          kernels::pack_bytes({columns.data(), w.type() == DType::kInt8, depth, count, count}));
    }
    return filters;
  }

  static Array<int32_t> arrange_channels(const Tensor& w, const Array<int32_t>& zeros) {
    const Tensor wide = converted(w, DType::kInt32);
    const int64_t channels = w.dim(0);
    const int64_t taps = w.size() / channels;
    Array<int32_t> weights(w.size());
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        weights[tap * channels + channel] =
            wide.data<int32_t>()[channel * taps + tap] - zeros[channel];
      }
    }
    return weights;
  }

  Operands read_parameters(const RunContext& context) const {
    const int64_t filters = context.output(0).dim(1);
    Operands operands = {
        .w_zeros = per_channel<int32_t>(context.optional_input(w_zero_point_), filters),
        .output = {.row_stride = filters}};
    if (context.has_input(kXZeroPoint))
      operands.x_zero =
          static_cast<int32_t>(to_integer(context.input(kXZeroPoint), "x_zero_point"));
    if (!scales_) return operands;
    const float x_scale = *context.input(kXScale).data<float>();
    const float y_scale = *context.input(kYScale).data<float>();
    operands.scales = per_channel<float>(&context.input(kWScale), filters);
    for (float& scale : operands.scales) scale = x_scale * scale / y_scale;
    operands.output.scales = operands.scales.data();
    if (context.has_input(kBias)) operands.output.bias = context.input(kBias).data<int32_t>();
    operands.output.zero_point =
        static_cast<int32_t>(to_integer(context.input(kYZeroPoint), "y_zero_point"));
    operands.output.is_signed = context.output(0).type() == DType::kInt8;
    return operands;
  }

  // Output pixels are counted through the batch, here and in the next function.
  static void multiply_patches(RunContext& context, const Operands& operands, int64_t first,
                               int64_t count, uint8_t* patches, kernels::IntegerOutput output,
                               Threads threads) {
    const Plan& plan = context.state<Plan>();
    const int64_t pixel_bytes = context.input(kX).dim(1);
    const int64_t channels = pixel_bytes / std::ssize(operands.filters);
    const uint8_t* image = context.scratch(plan.image);
    const int32_t* w_zeros = operands.w_zeros.data();
    for (const kernels::PackedBytes& filters : operands.filters) {
      kernels::ByteMatrix rows = {patches, context.input(kX).type() == DType::kInt8, count,
                                  filters.depth, filters.depth};
      if (kernels::is_pointwise(plan.window)) {
        rows.data = image + first * pixel_bytes;
        rows.row_stride = pixel_bytes;
      } else {
        kernels::gather_patches(plan.window, {image, pixel_bytes, channels}, first, first + count,
                                patches);
      }
      kernels::integer_gemm(rows, filters, {&operands.x_zero, 0, w_zeros}, output, threads);
      image += channels;
      w_zeros += filters.columns;
      output.data = static_cast<std::byte*>(output.data) +
                    filters.columns * element_size(context.output(0).type());
      if (output.bias != nullptr) output.bias += filters.columns;
      if (output.scales != nullptr) output.scales += filters.columns;
    }
  }

  static void multiply_channels(RunContext& context, const Operands& operands, int64_t first,
                                int64_t count, kernels::IntegerOutput output) {
    const Plan& plan = context.state<Plan>();
    const Tensor& x = context.input(kX);
    const kernels::WindowAxis& across = plan.window.back();
    const uint8_t* image = context.scratch(plan.image) +
                           first / kernels::output_pixels(plan.window) * plan.image_strides[0];
    while (count > 0) {
      const Shape position = kernels::output_position(plan.window, first);
      const int64_t pixels = std::min(count, across.output - position.back());
      int64_t offset = 0;
      for (int axis = 0; axis < position.rank(); ++axis)
        offset += plan.window[axis].source(position[axis], 0) * plan.image_strides[axis + 1];
      kernels::integer_channel_products({image + offset,
                                         x.type() == DType::kInt8,
                                         operands.x_zero,
                                         pixels,
                                         pixels > 1 ? across.stride * x.dim(1) : 0,
                                         x.dim(1),
                                         {plan.tap_offsets.begin(), plan.tap_offsets.end()},
                                         operands.channel_weights.data()},
                                        output);
      output.data = static_cast<std::byte*>(output.data) +
                    pixels * x.dim(1) * element_size(context.output(0).type());
      first += pixels;
      count -= pixels;
    }
  }

  static void convolve_block(RunContext& context, const Operands& operands, int64_t image,
                             int64_t first, int worker, Threads threads) {
    const Plan& plan = context.state<Plan>();
    Tensor& y = context.output(0);
    const int64_t width = element_size(y.type());
    const int64_t pixels = kernels::output_pixels(plan.window);
    const int64_t count = std::min(plan.block, pixels - first);
    kernels::IntegerOutput output = operands.output;
    output.data = context.scratch(plan.results) + worker * plan.result_bytes;
    if (operands.filters.empty()) {
      multiply_channels(context, operands, image * pixels + first, count, output);
    } else {
      multiply_patches(context, operands, image * pixels + first, count,
                       context.scratch(plan.patches) + worker * plan.patch_bytes, output, threads);
    }
    kernels::transpose_2d(output.data, y.dim(1),
                          y.bytes() + (image * y.dim(1) * pixels + first) * width, pixels, count,
                          y.dim(1), width);
  }

  bool scales_;
  size_t w_;
  size_t w_zero_point_;
  int64_t groups_;
  WindowAttributes window_;
  std::vector<kernels::PackedBytes> packed_;
};

constexpr std::string_view kAttributes =
    "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, pads:ints, strides:ints";

SARD_OPERATORS(
    {.name = "ConvInteger",
     .since = 10,
     .signature = "x:T1, w:T2, x_zero_point?:T1, w_zero_point?:T2 -> y:int32",
     .types = {{{"T1", kByteTypes}, {"T2", kByteTypes}}},
     .attributes = kAttributes,
     .create = make<IntegerConv>},
    {.name = "QLinearConv",
     .since = 10,
     .signature = "x:T1, x_scale:float, x_zero_point:T1, w:T2, w_scale:float, w_zero_point:T2, "
                  "y_scale:float, y_zero_point:T3, B?:int32 -> y:T3",
     .types = {{{"T1", kByteTypes}, {"T2", kByteTypes}, {"T3", kByteTypes}}},
     .attributes = kAttributes,
     .create = make<IntegerConv>})

}  // namespace sard::ops::integer_conv_op
